//! Plain Rust: the reference for the other sets, and what the compiler vectorises elsewhere.

use std::array::from_fn;

use half::{bf16, f16};

use super::{LANES, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Portable {
    pub(crate) fn run<T>(self, kernel: impl FnOnce(Self) -> T) -> T {
        kernel(self)
    }
}

impl Simd for Portable {
    const WIDE: bool = false;
    type Floats = [f32; LANES];
    type Sums = [i32; LANES];
    type Weights = [u8; 64];

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        [value; LANES]
    }
    #[inline(always)]
    fn load(self, from: &[f32; LANES]) -> Self::Floats {
        *from
    }
    #[inline(always)]
    fn load_bf16(self, from: &[bf16; LANES]) -> Self::Floats {
        from.map(|value| f32::from_bits(u32::from(value.to_bits()) << 16))
    }
    #[inline(always)]
    fn load_f16(self, from: &[f16; LANES]) -> Self::Floats {
        from.map(f16::to_f32)
    }
    #[inline(always)]
    fn store(self, value: Self::Floats) -> [f32; LANES] {
        value
    }
    #[inline(always)]
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        from_fn(|lane| a[lane] * b[lane])
    }
    #[inline(always)]
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats {
        from_fn(|lane| a[lane] * b[lane] + c[lane])
    }
    #[inline(always)]
    fn load_weights(self, from: &[u8; 64]) -> Self::Weights {
        *from
    }
    #[inline(always)]
    fn store_weights(self, weights: Self::Weights) -> [u8; 64] {
        weights
    }
    #[inline(always)]
    fn look_up_weights(self, from: &[u8; 64], high: bool, table: &[u8; 16]) -> Self::Weights {
        from.map(|byte| table[usize::from(if high { byte >> 4 } else { byte & 15 })])
    }
    #[inline(always)]
    fn start_sums(self, correction: i32) -> Self::Sums {
        [correction; LANES]
    }
    #[inline(always)]
    fn dot(self, sums: Self::Sums, weights: Self::Weights, four: i32) -> Self::Sums {
        let four = four.to_ne_bytes().map(|byte| i32::from(byte.cast_signed()));
        from_fn(|lane| sums[lane] + (0..4).map(|i| i32::from(weights[4 * lane + i]) * four[i]).sum::<i32>())
    }
    #[inline(always)]
    fn to_floats(self, sums: Self::Sums) -> Self::Floats {
        sums.map(|sum| sum as f32)
    }
}
