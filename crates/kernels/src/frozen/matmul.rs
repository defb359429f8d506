//! The integer matmul of quantised input rows with one tile of weights.

use std::ops::Range;

use super::format::{CODEBOOK, GROUP, TILE, get_block_bytes, get_weight_bytes};
use super::quantise::InputGroup;
use crate::output::Output;
use crate::simd::{Aligned, LANES, Simd};

/// How far ahead the first pass over a block prefetches weights, in bytes. Decoding is bound by memory.
const PREFETCH_DISTANCE: usize = 4096;
/// Rows that are multiplied by one block of weights while it is in the L1 cache, which holds their totals too. It is a
/// multiple of each instruction set's rows per pass.
pub(super) const PANEL_ROWS: usize = 48;
const TILE_VECTORS: usize = TILE / LANES;

/// Four bytes for each output of a tile.
type WeightLine = [[u8; 4 * LANES]; TILE_VECTORS];
type RowTotals = [[f32; LANES]; TILE_VECTORS];

pub(super) struct TileMatmul<'a> {
    /// `[panel][group][row]`. The last panel is padded to the size of the first.
    pub inputs: &'a [InputGroup],
    pub row_count: usize,
    pub tile: &'a [u8],
    pub bias: &'a [f32; TILE],
    pub output: &'a Output,
    /// The tile's columns in the output; fewer than `TILE` for a padded last tile.
    pub columns: Range<usize>,
}

impl TileMatmul<'_> {
    #[inline(always)]
    pub(super) fn run<S: Simd, const FOUR_BITS: bool>(&self, simd: S) {
        // Initialising the buffers of a whole panel would be a large part of decoding's time.
        match self.row_count {
            ..=6 => self.run_panels::<S, FOUR_BITS, 6, 0>(simd),
            _ => self.run_panels::<S, FOUR_BITS, PANEL_ROWS, { GROUP / 4 }>(simd),
        }
    }

    /// With `UNPACKED_LINES`, 4-bit weights are looked up once for each panel, and otherwise once for each pass.
    #[inline(always)]
    fn run_panels<S: Simd, const FOUR_BITS: bool, const MAX_ROWS: usize, const UNPACKED_LINES: usize>(
        &self,
        simd: S,
    ) {
        let bits = if FOUR_BITS { 4 } else { 8 };
        let (blocks, panel_rows) =
            (self.tile.chunks_exact(get_block_bytes(bits)), self.row_count.min(MAX_ROWS));
        let mut unpacked = Aligned([[[0; 4 * LANES]; TILE_VECTORS]; UNPACKED_LINES]);
        for (first_row, panel) in
            (0..self.row_count).step_by(MAX_ROWS).zip(self.inputs.chunks_exact(panel_rows * blocks.len()))
        {
            let mut totals = Aligned([bytemuck::cast::<_, RowTotals>(*self.bias); MAX_ROWS]);
            let totals = &mut totals.0[..panel_rows.min(self.row_count - first_row)];
            for (block, inputs) in blocks.clone().zip(panel.chunks_exact(panel_rows)) {
                let (weights, scales) = block.split_at(get_weight_bytes(bits));
                let lines: &[WeightLine] = weights.as_chunks().0.as_chunks().0;
                if FOUR_BITS && UNPACKED_LINES > 0 {
                    unpack_lines(simd, lines, &mut unpacked.0);
                    Block::<false> { lines: &unpacked.0, scales }.multiply::<S, false>(simd, inputs, totals);
                } else {
                    Block::<FOUR_BITS> { lines, scales }.multiply::<S, true>(simd, inputs, totals);
                }
            }
            for (row, totals) in (first_row..).zip(totals) {
                match totals.as_flattened() {
                    whole if self.columns.len() == TILE => self.output.write(row, self.columns.start, whole),
                    padded => self.output.write(row, self.columns.start, &padded[..self.columns.len()]),
                }
            }
        }
    }
}

/// Writes 4-bit weights in the layout of 8-bit ones.
#[inline(always)]
fn unpack_lines(simd: impl Simd, packed: &[WeightLine], unpacked: &mut [WeightLine]) {
    for (packed, [low, high]) in packed.iter().zip(unpacked.as_chunks_mut().0) {
        for ((packed, low), high) in packed.iter().zip(low).zip(high) {
            simd.prefetch(packed.as_ptr().wrapping_add(PREFETCH_DISTANCE));
            *low = simd.store_weights(simd.look_up_weights(packed, false, &CODEBOOK));
            *high = simd.store_weights(simd.look_up_weights(packed, true, &CODEBOOK));
        }
    }
}

/// One group of inputs for each output of a tile.
struct Block<'a, const FOUR_BITS: bool> {
    lines: &'a [WeightLine],
    /// A bf16 for each output.
    scales: &'a [u8],
}

impl<const FOUR_BITS: bool> Block<'_, FOUR_BITS> {
    /// Adds the block's terms to each row of `totals`, in passes of as many rows as the registers hold.
    #[inline(always)]
    fn multiply<S: Simd, const PREFETCH: bool>(
        &self,
        simd: S,
        mut inputs: &[InputGroup],
        mut totals: &mut [RowTotals],
    ) {
        let mut is_first_pass = true;
        while !totals.is_empty() {
            let row_count = match (totals.len(), S::ROWS_PER_PASS) {
                (6.., 6) if !is_first_pass => self.run_pass::<S, 6, 4, false>(simd, inputs, totals),
                (6.., 6) => self.run_pass::<S, 6, 4, PREFETCH>(simd, inputs, totals),
                (5, 6) => self.run_pass::<S, 5, 4, PREFETCH>(simd, inputs, totals),
                (4, 6) => self.run_pass::<S, 4, 4, PREFETCH>(simd, inputs, totals),
                (3, 6) => self.run_pass::<S, 3, 4, PREFETCH>(simd, inputs, totals),
                (2, 6) => self.run_pass::<S, 2, 4, PREFETCH>(simd, inputs, totals),
                (4.., 4) if !is_first_pass => self.run_pass::<S, 4, 1, false>(simd, inputs, totals),
                (4.., 4) => self.run_pass::<S, 4, 1, PREFETCH>(simd, inputs, totals),
                (3.., _) if !is_first_pass => self.run_pass::<S, 3, 1, false>(simd, inputs, totals),
                (3.., _) => self.run_pass::<S, 3, 1, PREFETCH>(simd, inputs, totals),
                (2, _) => self.run_pass::<S, 2, 1, PREFETCH>(simd, inputs, totals),
                _ => self.run_pass::<S, 1, 4, PREFETCH>(simd, inputs, totals),
            };
            (inputs, totals, is_first_pass) = (&inputs[row_count..], &mut totals[row_count..], false);
        }
    }

    /// One vector of outputs' weights for the first or second four of the eight inputs at `step`.
    #[inline(always)]
    fn load_weights<S: Simd, const PREFETCH: bool>(
        simd: S,
        lines: &[WeightLine],
        (step, half): (usize, usize),
        vector: usize,
    ) -> S::Weights {
        let stored = &lines[if FOUR_BITS { step } else { 2 * step + half }][vector];
        if PREFETCH && (!FOUR_BITS || half == 0) {
            simd.prefetch(stored.as_ptr().wrapping_add(PREFETCH_DISTANCE));
        }
        if FOUR_BITS { simd.look_up_weights(stored, half == 1, &CODEBOOK) } else { simd.load_weights(stored) }
    }

    /// Computes the first `ROWS` rows, `VECTORS` vectors of outputs at a time, and returns `ROWS`.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
    fn run_pass<S: Simd, const ROWS: usize, const VECTORS: usize, const PREFETCH: bool>(
        &self,
        simd: S,
        inputs: &[InputGroup],
        totals: &mut [RowTotals],
    ) -> usize {
        let lines = &self.lines[..GROUP / if FOUR_BITS { 8 } else { 4 }];
        let scales = self.scales[..2 * TILE].as_chunks::<{ 2 * LANES }>().0;
        let (inputs, totals) = (&inputs[..ROWS], &mut totals[..ROWS]);
        let uses_row_pairs = S::HAS_MATRIX_DOT && ROWS.is_multiple_of(2);
        for first_vector in (0..TILE_VECTORS).step_by(VECTORS) {
            let mut sums = [[simd.start_sums(0); VECTORS]; ROWS];
            for r in 0..ROWS {
                sums[r] = [simd.start_sums(inputs[r].correction); VECTORS];
            }
            for step in 0..GROUP / 8 {
                if uses_row_pairs {
                    for v in 0..VECTORS {
                        let weights = [
                            Self::load_weights::<S, PREFETCH>(simd, lines, (step, 0), first_vector + v),
                            Self::load_weights::<S, PREFETCH>(simd, lines, (step, 1), first_vector + v),
                        ];
                        for r in (1..ROWS).step_by(2) {
                            let fours = [inputs[r - 1].fours[step], inputs[r].fours[step]];
                            [sums[r - 1][v], sums[r][v]] =
                                simd.dot_row_pair([sums[r - 1][v], sums[r][v]], weights, fours);
                        }
                    }
                    continue;
                }
                for half in 0..2 {
                    let mut weights = [simd.load_weights(&lines[0][0]); VECTORS];
                    for v in 0..VECTORS {
                        weights[v] =
                            Self::load_weights::<S, PREFETCH>(simd, lines, (step, half), first_vector + v);
                    }
                    for r in 0..ROWS {
                        for v in 0..VECTORS {
                            sums[r][v] = simd.dot(sums[r][v], weights[v], inputs[r].fours[step][half]);
                        }
                    }
                }
                for r in 0..ROWS {
                    for v in 0..VECTORS {
                        sums[r][v] = simd.widen_sums(sums[r][v]);
                    }
                }
            }
            for v in 0..VECTORS {
                for r in (1..if uses_row_pairs { ROWS } else { 0 }).step_by(2) {
                    [sums[r - 1][v], sums[r][v]] = simd.separate_rows([sums[r - 1][v], sums[r][v]]);
                }
                let scales = simd.load_bf16(&bytemuck::cast(scales[first_vector + v]));
                for r in 0..ROWS {
                    let (scale, total) =
                        (simd.mul(scales, simd.splat(inputs[r].step)), &mut totals[r][first_vector + v]);
                    *total = simd.store(simd.mul_add(simd.to_floats(sums[r][v]), scale, simd.load(total)));
                }
            }
        }
        ROWS
    }
}
