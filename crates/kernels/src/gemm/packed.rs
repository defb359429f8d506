//! The same matmul through contiguous copies of its operands, for instruction sets with 16 registers. Their kernel reads
//! one cache line from each row of the right side, and rows that lie far apart compete for a few sets of the L1 cache.
//! Each sum keeps its order, so the result is the same to the bit.

use super::{DEPTH, Element, Left, Product};
use crate::simd::{Aligned, LANES, Simd};

/// With fewer rows on the left, copying the right side costs more than it saves.
const MIN_ROWS: usize = 12;
/// Rows of the right side that are at most this many values apart stay in the cache as they are.
const MAX_UNPACKED_STRIDE: usize = 128;
/// The rows of a transposed left side, and the vectors of each row of the right side, that are copied at once.
const PANEL_ROWS: usize = 48;
const PANEL_VECTORS: usize = 4;

impl<E: Element, const PAIRS: bool> Product<'_, E, PAIRS> {
    pub(super) fn benefits_from_packing(&self) -> bool {
        self.left.rows >= MIN_ROWS && self.right_stride > MAX_UNPACKED_STRIDE
    }

    #[inline(always)]
    pub(super) fn run_packed<S: Simd>(&mut self, simd: S) {
        let mut right_panel = Aligned([[[0.0; LANES]; DEPTH]; PANEL_VECTORS]);
        let mut left_panel = Aligned([[0.0; PANEL_ROWS]; DEPTH]);
        let vector_count = self.width / LANES;
        for first_vector in (0..vector_count).step_by(PANEL_VECTORS) {
            let strips = &mut right_panel.0[..PANEL_VECTORS.min(vector_count - first_vector)];
            for first_depth in (0..self.left.depth).step_by(DEPTH) {
                let depth = DEPTH.min(self.left.depth - first_depth);
                for index in 0..depth {
                    let row = &self.right[(first_depth + index) * self.right_stride + first_vector * LANES..];
                    for (strip, vector) in strips.iter_mut().zip(row.as_chunks().0) {
                        strip[index] = simd.store(E::load(simd, vector));
                    }
                }
                for first_row in (0..self.left.rows).step_by(PANEL_ROWS) {
                    let left = self.left.rows(first_row..self.left.rows.min(first_row + PANEL_ROWS));
                    let left =
                        Left { values: &left.values[first_depth * left.depth_stride..], depth, ..left };
                    let left = pack_transposed(left, &mut left_panel.0);
                    for (vector, strip) in (first_vector..).zip(&*strips) {
                        let out = &mut self.out[first_row * self.out_stride + vector * LANES..];
                        let right = (strip.as_flattened(), LANES);
                        if let Some(mut product) =
                            Product::<f32, PAIRS>::new(out, self.out_stride, left, right, LANES)
                        {
                            product.columns::<S, 1>(simd, 0);
                        }
                    }
                }
            }
        }
    }
}

/// Copies a transposed `left` to `panel`. Any other is returned as it is.
#[inline(always)]
fn pack_transposed<'a>(left: Left<'a>, panel: &'a mut [[f32; PANEL_ROWS]; DEPTH]) -> Left<'a> {
    if left.row_stride != 1 || left.depth_stride <= PANEL_ROWS {
        return left;
    }
    for (line, source) in panel.iter_mut().zip(left.values.chunks(left.depth_stride)).take(left.depth) {
        match source.first_chunk() {
            Some(whole) => *line = *whole,
            None => line[..left.rows].copy_from_slice(&source[..left.rows]),
        }
    }
    Left { values: panel.as_flattened(), depth_stride: PANEL_ROWS, ..left }
}
