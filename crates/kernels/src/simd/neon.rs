//! NEON with the dot-product extension (Armv8.2 and later), and with i8mm where there is that: sixteen lanes as four registers.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};
use std::mem::transmute;

use half::{bf16, f16};

use super::{LANES, Simd};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Neon<const I8MM: bool>(());

impl Neon<false> {
    pub(super) fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("dotprod").then_some(Self(()))
    }

    pub(crate) fn run<T>(self, kernel: impl FnOnce(Self) -> T) -> T {
        #[target_feature(enable = "neon,dotprod")]
        fn enabled<T>(set: Neon<false>, kernel: impl FnOnce(Neon<false>) -> T) -> T {
            kernel(set)
        }
        // SAFETY: `self` exists only where `detect` found the extension, and NEON is part of the target.
        unsafe { enabled(self, kernel) }
    }

    pub(super) fn with_i8mm(self) -> Option<Neon<true>> {
        is_aarch64_feature_detected!("i8mm").then_some(Neon(()))
    }
}

impl Neon<true> {
    pub(crate) fn run<T>(self, kernel: impl FnOnce(Self) -> T) -> T {
        #[target_feature(enable = "neon,dotprod,i8mm")]
        fn enabled<T>(set: Neon<true>, kernel: impl FnOnce(Neon<true>) -> T) -> T {
            kernel(set)
        }
        // SAFETY: `self` exists only where `detect` and `with_i8mm` found the extensions.
        unsafe { enabled(self, kernel) }
    }
}

/// Adds the products of two rows of 8 bytes with two columns, as `[row][column]`.
#[inline]
#[target_feature(enable = "neon,i8mm")]
fn multiply_matrices(mut sums: int32x4_t, rows: int32x4_t, columns: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction touches only its three registers.
    unsafe {
        asm!("smmla {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) rows, in(vreg) columns, options(pure, nomem, nostack))
    };
    sums
}

/// Stable Rust has no intrinsic for this instruction, nor for the next.
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn signed_dot(mut sums: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches only its three registers.
    unsafe {
        asm!("sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack))
    };
    sums
}

#[inline(always)]
fn widen(halves: uint16x4_t) -> float32x4_t {
    let floats;
    // SAFETY: the instruction touches only its two registers.
    unsafe {
        asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) floats, in(vreg) halves, options(pure, nomem, nostack))
    };
    floats
}

/// Evaluates an expression for each four lanes. A closure would lose the target features.
macro_rules! quarters {
    (|$part:ident| $value:expr) => {
        quarters!(|$part| $value; 0 1 2 3)
    };
    (|$part:ident| $value:expr; $($index:literal)*) => {
        [$({ let $part = $index; $value }),*]
    };
}

// Every block below is sound for the same two reasons: `self` proves that the instructions exist, and each
// load or transmute stays within the array that it is given.
#[expect(clippy::undocumented_unsafe_blocks)]
impl<const I8MM: bool> Simd for Neon<I8MM> {
    const WIDE: bool = false;
    const HAS_MATRIX_DOT: bool = I8MM;
    type Floats = [float32x4_t; 4];
    type Sums = [int32x4_t; 4];
    /// Signed, as the instruction takes them.
    type Weights = [int8x16_t; 4];

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        unsafe { [vdupq_n_f32(value); 4] }
    }
    #[inline(always)]
    fn load(self, from: &[f32; LANES]) -> Self::Floats {
        unsafe { transmute(*from) }
    }
    #[inline(always)]
    fn load_bf16(self, from: &[bf16; LANES]) -> Self::Floats {
        unsafe {
            quarters!(|part| vreinterpretq_f32_u32(vshll_n_u16::<16>(vld1_u16(
                from[4 * part..].as_ptr().cast()
            ))))
        }
    }
    #[inline(always)]
    fn load_f16(self, from: &[f16; LANES]) -> Self::Floats {
        unsafe { quarters!(|part| widen(vld1_u16(from[4 * part..].as_ptr().cast()))) }
    }
    #[inline(always)]
    fn store(self, value: Self::Floats) -> [f32; LANES] {
        unsafe { transmute(value) }
    }
    #[inline(always)]
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        unsafe { quarters!(|part| vmulq_f32(a[part], b[part])) }
    }
    #[inline(always)]
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats {
        unsafe { quarters!(|part| vfmaq_f32(c[part], a[part], b[part])) }
    }
    #[inline(always)]
    fn load_weights(self, from: &[u8; 64]) -> Self::Weights {
        unsafe { quarters!(|part| veorq_s8(vld1q_s8(from[16 * part..].as_ptr().cast()), vdupq_n_s8(-128))) }
    }
    #[inline(always)]
    fn store_weights(self, weights: Self::Weights) -> [u8; 64] {
        unsafe { transmute(quarters!(|part| veorq_s8(weights[part], vdupq_n_s8(-128)))) }
    }
    #[inline(always)]
    fn look_up_weights(self, from: &[u8; 64], high: bool, table: &[u8; 16]) -> Self::Weights {
        unsafe {
            let table = veorq_s8(vld1q_s8(table.as_ptr().cast()), vdupq_n_s8(-128));
            let bytes = quarters!(|part| vld1q_u8(from[16 * part..].as_ptr()));
            let codes = quarters!(|part| if high {
                vshrq_n_u8::<4>(bytes[part])
            } else {
                vandq_u8(bytes[part], vdupq_n_u8(15))
            });
            quarters!(|part| vqtbl1q_s8(table, codes[part]))
        }
    }
    #[inline(always)]
    fn start_sums(self, _correction: i32) -> Self::Sums {
        unsafe { [vdupq_n_s32(0); 4] }
    }
    #[inline(always)]
    fn dot(self, sums: Self::Sums, weights: Self::Weights, four: i32) -> Self::Sums {
        unsafe {
            quarters!(|part| signed_dot(sums[part], weights[part], vreinterpretq_s8_s32(vdupq_n_s32(four))))
        }
    }
    /// Of each four outputs, `sums[0]` holds both rows' sums for the first two, and `sums[1]` for the last two.
    #[inline(always)]
    fn dot_row_pair(
        self,
        sums: [Self::Sums; 2],
        weights: [Self::Weights; 2],
        fours: [[i32; 2]; 2],
    ) -> [Self::Sums; 2] {
        assert!(I8MM);
        unsafe {
            let rows = transmute::<[[i32; 2]; 2], int32x4_t>(fours);
            let [first, second] = transmute::<[Self::Weights; 2], [Self::Sums; 2]>(weights);
            [
                quarters!(|part| multiply_matrices(
                    sums[0][part],
                    rows,
                    vzip1q_s32(first[part], second[part])
                )),
                quarters!(|part| multiply_matrices(
                    sums[1][part],
                    rows,
                    vzip2q_s32(first[part], second[part])
                )),
            ]
        }
    }
    #[inline(always)]
    fn separate_rows(self, [first, second]: [Self::Sums; 2]) -> [Self::Sums; 2] {
        unsafe {
            [
                quarters!(|part| vcombine_s32(vget_low_s32(first[part]), vget_low_s32(second[part]))),
                quarters!(|part| vcombine_s32(vget_high_s32(first[part]), vget_high_s32(second[part]))),
            ]
        }
    }
    #[inline(always)]
    fn to_floats(self, sums: Self::Sums) -> Self::Floats {
        unsafe { quarters!(|part| vcvtq_f32_s32(sums[part])) }
    }
}
