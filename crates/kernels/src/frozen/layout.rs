//! How packed weights lie in memory.
//!
//! A matrix is a run of tiles of 64 outputs, and a tile a run of blocks of 64 inputs; both are padded with
//! zeros. A 16-bit block is `[input][output]`. A quantised block is `[inputs / 4][output][4]`, the order in
//! which dot-product instructions take it, then one bf16 step for each output. At 4 bits, two such rows of
//! fours share their bytes, the earlier in the low halves.

use half::bf16;

use super::Precision;
use super::format::{CODEBOOK, GROUP, TILE, ZERO_POINT, get_block_bytes, get_weight_bytes};
use super::quantise::{to_eight_bits, to_four_bits, turn};

use crate::simd::Simd;

impl Precision {
    /// Where a quantised block's steps begin.
    pub(super) const fn weight_bytes(self) -> usize {
        get_weight_bytes(self as usize)
    }

    pub(super) const fn block_bytes(self) -> usize {
        get_block_bytes(self as usize)
    }

    /// Stores one output's weights in a zeroed block.
    #[inline(always)]
    pub(super) fn write(self, simd: impl Simd, block: &mut [u8], output: usize, weights: &[f32; GROUP]) {
        let (codes, step) = match self {
            Precision::Four => to_four_bits(&turn(simd, weights)),
            Precision::Eight => to_eight_bits(&turn(simd, weights)),
            Precision::Sixteen => {
                for (input, weight) in weights.iter().enumerate() {
                    block.as_chunks_mut().0[input * TILE + output] = bf16::from_f32(*weight).to_ne_bytes();
                }
                return;
            }
        };
        let (stored, steps) = block.split_at_mut(self.weight_bytes());
        for (four, codes) in codes.as_chunks().0.iter().enumerate() {
            let (at, shift) = self.place(four, output);
            let bytes = &mut stored.as_chunks_mut().0[at];
            *bytes = (u32::from_ne_bytes(*bytes) | u32::from_ne_bytes(*codes) << shift).to_ne_bytes();
        }
        steps.as_chunks_mut().0[output] = step.to_ne_bytes();
    }

    /// One output's weights, as they are after rounding.
    #[inline(always)]
    pub(super) fn read(self, simd: impl Simd, block: &[u8], output: usize) -> [f32; GROUP] {
        let half_at = |bytes: &[u8], index: usize| bf16::from_ne_bytes(bytes.as_chunks().0[index]).to_f32();
        if self == Precision::Sixteen {
            return std::array::from_fn(|input| half_at(block, input * TILE + output));
        }
        let mut codes = [0; GROUP];
        for (four, codes) in codes.as_chunks_mut().0.iter_mut().enumerate() {
            let (at, shift) = self.place(four, output);
            *codes = (u32::from_ne_bytes(block.as_chunks().0[at]) >> shift).to_ne_bytes();
        }
        if self == Precision::Four {
            codes = codes.map(|code| CODEBOOK[usize::from(code & 15)]);
        }
        let (step, mut weights) = (half_at(&block[self.weight_bytes()..], output), [0.0; GROUP]);
        for (weight, code) in weights.iter_mut().zip(codes) {
            *weight = (f32::from(code) - f32::from(ZERO_POINT)) * step;
        }
        turn(simd, &weights)
    }

    /// The 32-bit word and the shift within its bytes at which four weights are kept.
    #[inline(always)]
    fn place(self, four: usize, output: usize) -> (usize, usize) {
        match self {
            Precision::Four => (four / 2 * TILE + output, four % 2 * 4),
            _ => (four * TILE + output, 0),
        }
    }
}
