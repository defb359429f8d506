//! AVX2 with FMA and F16C, and with AVX-VNNI on Intel since Alder Lake: sixteen lanes as a pair of registers.

use std::arch::x86_64::*;
use std::mem::transmute;

use half::{bf16, f16};

use super::{LANES, Simd};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx2<const VNNI: bool>(());

impl Avx2<false> {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        present.then_some(Self(()))
    }

    pub(crate) fn run<T>(self, kernel: impl FnOnce(Self) -> T) -> T {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn enabled<T>(set: Avx2<false>, kernel: impl FnOnce(Avx2<false>) -> T) -> T {
            kernel(set)
        }
        // SAFETY: `self` exists only where `detect` found these features.
        unsafe { enabled(self, kernel) }
    }

    pub(super) fn with_vnni(self) -> Option<Avx2<true>> {
        is_x86_feature_detected!("avxvnni").then_some(Avx2(()))
    }
}

impl Avx2<true> {
    pub(crate) fn run<T>(self, kernel: impl FnOnce(Self) -> T) -> T {
        #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
        fn enabled<T>(set: Avx2<true>, kernel: impl FnOnce(Avx2<true>) -> T) -> T {
            kernel(set)
        }
        // SAFETY: `self` exists only where `detect` and `with_vnni` found these features.
        unsafe { enabled(self, kernel) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Sums {
    wide: [__m256i; 2],
    /// Without VNNI, the 16-bit sums since the last widening.
    narrow: [__m256i; 2],
}

/// Evaluates an expression for the low and the high eight lanes. A closure would lose the target features.
macro_rules! both {
    (|$half:ident| $value:expr) => {
        [
            {
                let $half = 0;
                $value
            },
            {
                let $half = 1;
                $value
            },
        ]
    };
}

// Every block below is sound for the same two reasons: `self` proves that the instructions exist, and each
// load or transmute stays within the array that it is given.
#[expect(clippy::undocumented_unsafe_blocks)]
impl<const VNNI: bool> Simd for Avx2<VNNI> {
    const WIDE: bool = false;
    const ROWS_PER_PASS: usize = if VNNI { 4 } else { 3 };
    const HAS_16_BIT_SUMS: bool = !VNNI;
    type Floats = [__m256; 2];
    type Sums = Sums;
    type Weights = [__m256i; 2];

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        unsafe { [_mm256_set1_ps(value); 2] }
    }
    #[inline(always)]
    fn load(self, from: &[f32; LANES]) -> Self::Floats {
        unsafe { both!(|half| _mm256_loadu_ps(from[8 * half..].as_ptr())) }
    }
    #[inline(always)]
    fn load_bf16(self, from: &[bf16; LANES]) -> Self::Floats {
        unsafe {
            let wide = both!(|half| _mm256_cvtepu16_epi32(_mm_loadu_si128(from[8 * half..].as_ptr().cast())));
            both!(|half| _mm256_castsi256_ps(_mm256_slli_epi32::<16>(wide[half])))
        }
    }
    #[inline(always)]
    fn load_f16(self, from: &[f16; LANES]) -> Self::Floats {
        unsafe { both!(|half| _mm256_cvtph_ps(_mm_loadu_si128(from[8 * half..].as_ptr().cast()))) }
    }
    #[inline(always)]
    fn store(self, value: Self::Floats) -> [f32; LANES] {
        unsafe { transmute(value) }
    }
    #[inline(always)]
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        unsafe { both!(|half| _mm256_mul_ps(a[half], b[half])) }
    }
    #[inline(always)]
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats {
        unsafe { both!(|half| _mm256_fmadd_ps(a[half], b[half], c[half])) }
    }
    #[inline(always)]
    fn swap(self, value: Self::Floats, stride: usize) -> Self::Floats {
        unsafe {
            let lanes = _mm256_xor_si256(
                _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                _mm256_set1_epi32(stride as i32 % 8),
            );
            both!(|half| _mm256_permutevar8x32_ps(value[half ^ (stride / 8)], lanes))
        }
    }
    #[inline(always)]
    fn load_weights(self, from: &[u8; 64]) -> Self::Weights {
        unsafe { both!(|half| _mm256_loadu_si256(from[32 * half..].as_ptr().cast())) }
    }
    #[inline(always)]
    fn store_weights(self, weights: Self::Weights) -> [u8; 64] {
        unsafe { transmute(weights) }
    }
    #[inline(always)]
    fn look_up_weights(self, from: &[u8; 64], high: bool, table: &[u8; 16]) -> Self::Weights {
        unsafe {
            let table = _mm256_broadcastsi128_si256(_mm_loadu_si128(table.as_ptr().cast()));
            let bytes = both!(|half| _mm256_loadu_si256(from[32 * half..].as_ptr().cast()));
            let shifted = if high { both!(|half| _mm256_srli_epi16::<4>(bytes[half])) } else { bytes };
            both!(|half| _mm256_shuffle_epi8(table, _mm256_and_si256(shifted[half], _mm256_set1_epi8(15))))
        }
    }
    #[inline(always)]
    fn start_sums(self, correction: i32) -> Sums {
        unsafe { Sums { wide: [_mm256_set1_epi32(correction); 2], narrow: [_mm256_setzero_si256(); 2] } }
    }
    #[inline(always)]
    fn dot(self, Sums { wide, narrow }: Sums, weights: Self::Weights, four: i32) -> Sums {
        unsafe {
            let four = _mm256_set1_epi32(four);
            if VNNI {
                Sums { wide: both!(|half| _mm256_dpbusd_avx_epi32(wide[half], weights[half], four)), narrow }
            } else {
                Sums {
                    wide,
                    narrow: both!(|half| _mm256_add_epi16(
                        narrow[half],
                        _mm256_maddubs_epi16(weights[half], four)
                    )),
                }
            }
        }
    }
    #[inline(always)]
    fn widen_sums(self, Sums { wide, narrow }: Sums) -> Sums {
        unsafe {
            let widened = both!(|half| _mm256_madd_epi16(narrow[half], _mm256_set1_epi16(1)));
            Sums {
                wide: both!(|half| _mm256_add_epi32(wide[half], widened[half])),
                narrow: [_mm256_setzero_si256(); 2],
            }
        }
    }
    #[inline(always)]
    fn to_floats(self, sums: Self::Sums) -> Self::Floats {
        unsafe { both!(|half| _mm256_cvtepi32_ps(sums.wide[half])) }
    }
    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}
