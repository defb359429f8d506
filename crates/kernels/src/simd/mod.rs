//! One vector vocabulary, sixteen lanes wide, with an implementation for each instruction set.
//!
//! A kernel is written once against [`Simd`], marked `#[inline(always)]`, and entered through
//! [`dispatch!`], which compiles it for each set. Plain loops inside `dispatch!` are vectorised too.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
pub(crate) mod portable;

use std::sync::LazyLock;

use half::{bf16, f16};

pub(crate) const LANES: usize = 16;

/// Keeps each vector load and store of its contents within one cache line.
#[repr(align(64))]
pub(crate) struct Aligned<T>(pub T);

/// A value of an implementing type proves that the processor has its instructions.
pub(crate) trait Simd: Copy {
    /// Whether there are registers for 24 accumulators.
    const WIDE: bool;
    /// Rows in one pass of the integer matmul: 3, 4 or 6.
    const ROWS_PER_PASS: usize = if Self::WIDE { 6 } else { 4 };
    /// Whether `dot` accumulates in 16 bits until `widen_sums`, which follows every second call. Each lane then has two such sums, of the first two and of
    /// the last two bytes of every four. In the inputs of either, the positive values must total at most 128 and the
    /// negative ones at least -128, so that it cannot overflow with any weights.
    const HAS_16_BIT_SUMS: bool = false;
    /// Whether `dot_row_pair` is faster than `dot`.
    const HAS_MATRIX_DOT: bool = false;
    type Floats: Copy;
    type Sums: Copy;
    /// Four 8-bit weights for each lane.
    type Weights: Copy;

    fn splat(self, value: f32) -> Self::Floats;
    fn load(self, from: &[f32; LANES]) -> Self::Floats;
    fn load_bf16(self, from: &[bf16; LANES]) -> Self::Floats;
    fn load_f16(self, from: &[f16; LANES]) -> Self::Floats;
    fn store(self, value: Self::Floats) -> [f32; LANES];
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;

    /// Exchanges the lanes whose numbers differ by the one bit `stride`.
    #[inline(always)]
    fn swap(self, value: Self::Floats, stride: usize) -> Self::Floats {
        let lanes = self.store(value);
        self.load(&std::array::from_fn(|lane| lanes[lane ^ stride]))
    }

    /// As `mul_add`, where each lane of `a` and `b` holds two bf16 values and both products are added.
    #[inline(always)]
    fn mul_add_pairs(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats {
        let half = |pairs, shift: u32| {
            self.load(&self.store(pairs).map(|pair| f32::from_bits(pair.to_bits() >> shift << 16)))
        };
        self.mul_add(half(a, 0), half(b, 0), self.mul_add(half(a, 16), half(b, 16), c))
    }

    /// Loads weights that are stored plus 128.
    fn load_weights(self, from: &[u8; 64]) -> Self::Weights;
    /// The inverse of `load_weights`.
    fn store_weights(self, weights: Self::Weights) -> [u8; 64];
    /// Looks up the low or high half of each byte in a table of weights plus 128.
    fn look_up_weights(self, from: &[u8; 64], high: bool, table: &[u8; 16]) -> Self::Weights;
    /// `correction` cancels the 128, for sets that multiply by the stored bytes as they are.
    fn start_sums(self, correction: i32) -> Self::Sums;
    /// Adds to each lane the dot product of its four weights with four signed bytes.
    fn dot(self, sums: Self::Sums, weights: Self::Weights, four: i32) -> Self::Sums;
    #[inline(always)]
    fn widen_sums(self, sums: Self::Sums) -> Self::Sums {
        sums
    }
    /// As `dot`, for two rows and two consecutive fours of each. The sums may be in another order until `separate_rows`.
    #[inline(always)]
    fn dot_row_pair(
        self,
        sums: [Self::Sums; 2],
        weights: [Self::Weights; 2],
        fours: [[i32; 2]; 2],
    ) -> [Self::Sums; 2] {
        [0, 1].map(|row| self.dot(self.dot(sums[row], weights[0], fours[row][0]), weights[1], fours[row][1]))
    }
    #[inline(always)]
    fn separate_rows(self, sums: [Self::Sums; 2]) -> [Self::Sums; 2] {
        sums
    }
    fn to_floats(self, sums: Self::Sums) -> Self::Floats;
    fn prefetch(self, _address: *const u8) {}
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Isa(pub(crate) Set);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Set {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    AvxVnni(avx2::Avx2<true>),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2<false>),
    #[cfg(target_arch = "aarch64")]
    NeonI8mm(neon::Neon<true>),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon<false>),
    Portable,
}

impl Isa {
    /// Every set that this processor can run, fastest first.
    pub(crate) fn available() -> Vec<Isa> {
        let sets = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Set::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().and_then(avx2::Avx2::with_vnni).map(Set::AvxVnni),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Set::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().and_then(neon::Neon::with_i8mm).map(Set::NeonI8mm),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Set::Neon),
            Some(Set::Portable),
        ];
        sets.into_iter().flatten().map(Isa).collect()
    }

    /// The fastest available set, or the available one that `PERENNIAL_ISA` names.
    pub fn current() -> Isa {
        static CURRENT: LazyLock<Isa> = LazyLock::new(|| {
            let (sets, wanted) = (Isa::available(), std::env::var("PERENNIAL_ISA").unwrap_or_default());
            *sets.iter().find(|isa| isa.name() == wanted).unwrap_or(&sets[0])
        });
        *CURRENT
    }

    pub(crate) fn has_16_bit_sums(self) -> bool {
        fn get_constant<S: Simd>(_: S) -> bool {
            S::HAS_16_BIT_SUMS
        }
        dispatch!(self, |simd| get_constant(simd))
    }

    pub(crate) fn has_bf16(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if let Set::Avx512(set) = self.0 {
            return set.with_bf16().is_some();
        }
        false
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Set::AvxVnni(_) => "avx-vnni",
            #[cfg(target_arch = "x86_64")]
            Set::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Set::NeonI8mm(_) => "neon-i8mm",
            #[cfg(target_arch = "aarch64")]
            Set::Neon(_) => "neon",
            Set::Portable => "portable",
        }
    }
}

/// Evaluates an expression with an instruction set's features enabled.
macro_rules! dispatch {
    ($isa:expr, |$simd:pat_param| $body:expr) => {
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Set::Avx512(set) => set.run(
                #[inline(always)]
                |$simd| $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Set::AvxVnni(set) => set.run(
                #[inline(always)]
                |$simd| $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Set::Avx2(set) => set.run(
                #[inline(always)]
                |$simd| $body,
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Set::NeonI8mm(set) => set.run(
                #[inline(always)]
                |$simd| $body,
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Set::Neon(set) => set.run(
                #[inline(always)]
                |$simd| $body,
            ),
            $crate::simd::Set::Portable => $crate::simd::portable::Portable.run(|$simd| $body),
        }
    };
    ($body:expr) => {
        $crate::simd::dispatch!($crate::simd::Isa::current(), |_| $body)
    };
}
pub(crate) use dispatch;
