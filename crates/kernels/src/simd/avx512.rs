//! AVX-512 with VNNI: Intel since Cascade Lake, AMD since Zen 4.

use std::arch::x86_64::*;
use std::mem::transmute;

use half::{bf16, f16};

use super::{LANES, Simd};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx512<const BF16: bool = false>(());

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni");
        present.then_some(Self(()))
    }

    pub(crate) fn run<T>(self, kernel: impl FnOnce(Self) -> T) -> T {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        fn enabled<T>(set: Avx512, kernel: impl FnOnce(Avx512) -> T) -> T {
            kernel(set)
        }
        // SAFETY: `self` exists only where `detect` found these features.
        unsafe { enabled(self, kernel) }
    }

    pub(crate) fn with_bf16(self) -> Option<Avx512<true>> {
        is_x86_feature_detected!("avx512bf16").then_some(Avx512(()))
    }
}

impl Avx512<true> {
    pub(crate) fn run_bf16<T>(self, kernel: impl FnOnce(Self) -> T) -> T {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx512bf16")]
        fn enabled<T>(set: Avx512<true>, kernel: impl FnOnce(Avx512<true>) -> T) -> T {
            kernel(set)
        }
        // SAFETY: `self` exists only where `detect` and `with_bf16` found these features.
        unsafe { enabled(self, kernel) }
    }
}

// Every block below is sound for the same two reasons: `self` proves that the instructions exist, and each
// load or transmute covers exactly the array that it is given.
#[expect(clippy::undocumented_unsafe_blocks)]
impl<const BF16: bool> Simd for Avx512<BF16> {
    const WIDE: bool = true;
    type Floats = __m512;
    type Sums = __m512i;
    type Weights = __m512i;

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        unsafe { _mm512_set1_ps(value) }
    }
    #[inline(always)]
    fn load(self, from: &[f32; LANES]) -> __m512 {
        unsafe { _mm512_loadu_ps(from.as_ptr()) }
    }
    #[inline(always)]
    fn load_bf16(self, from: &[bf16; LANES]) -> __m512 {
        unsafe {
            let widened = _mm512_cvtepu16_epi32(_mm256_loadu_si256(from.as_ptr().cast()));
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(widened))
        }
    }
    #[inline(always)]
    fn load_f16(self, from: &[f16; LANES]) -> __m512 {
        unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(from.as_ptr().cast())) }
    }
    #[inline(always)]
    fn store(self, value: __m512) -> [f32; LANES] {
        unsafe { transmute(value) }
    }
    #[inline(always)]
    fn mul(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_mul_ps(a, b) }
    }
    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }
    #[inline(always)]
    fn swap(self, value: __m512, stride: usize) -> __m512 {
        unsafe {
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            _mm512_permutexvar_ps(_mm512_xor_si512(lanes, _mm512_set1_epi32(stride as i32)), value)
        }
    }
    #[inline(always)]
    fn mul_add_pairs(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        assert!(BF16);
        unsafe { _mm512_dpbf16_ps(c, transmute::<__m512, __m512bh>(a), transmute::<__m512, __m512bh>(b)) }
    }
    #[inline(always)]
    fn load_weights(self, from: &[u8; 64]) -> __m512i {
        unsafe { _mm512_loadu_si512(from.as_ptr().cast()) }
    }
    #[inline(always)]
    fn store_weights(self, weights: __m512i) -> [u8; 64] {
        unsafe { transmute(weights) }
    }
    #[inline(always)]
    fn look_up_weights(self, from: &[u8; 64], high: bool, table: &[u8; 16]) -> __m512i {
        unsafe {
            let bytes = self.load_weights(from);
            let shifted = if high { _mm512_srli_epi16::<4>(bytes) } else { bytes };
            let table = _mm512_broadcast_i32x4(_mm_loadu_si128(table.as_ptr().cast()));
            _mm512_shuffle_epi8(table, _mm512_and_si512(shifted, _mm512_set1_epi8(15)))
        }
    }
    #[inline(always)]
    fn start_sums(self, correction: i32) -> __m512i {
        unsafe { _mm512_set1_epi32(correction) }
    }
    #[inline(always)]
    fn dot(self, sums: __m512i, weights: __m512i, four: i32) -> __m512i {
        unsafe { _mm512_dpbusd_epi32(sums, weights, _mm512_set1_epi32(four)) }
    }
    #[inline(always)]
    fn to_floats(self, sums: __m512i) -> __m512 {
        unsafe { _mm512_cvtepi32_ps(sums) }
    }
    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}
