//! Rounding groups of 64 values to 8 or 4 bits.
//!
//! Language models have a few huge activations, and one would take a group's whole range. So weights and
//! inputs are both turned by a Hadamard matrix first: dot products are unchanged, an outlier is spread over
//! its group, and the weights become near enough Gaussian for one fixed 4-bit codebook.

use half::bf16;

use super::format::{GROUP, LEVELS, ZERO_POINT};
use crate::math::{ROUNDER, dot};
use crate::simd::{LANES, Simd};

/// One standard deviation in the units of `LEVELS`.
const DEVIATION: f32 = 46.5;

/// The orthonormal Hadamard transform, which is its own inverse.
#[inline(always)]
pub(super) fn turn<S: Simd>(simd: S, values: &[f32; GROUP]) -> [f32; GROUP] {
    /// Replaces each pair of lanes `STRIDE` apart by its sum and its difference.
    #[inline(always)]
    fn butterfly<S: Simd, const STRIDE: usize>(simd: S, x: S::Floats) -> S::Floats {
        let signs = const {
            let (mut signs, mut lane) = ([1.0; LANES], 0);
            while lane < LANES {
                signs[lane] = if lane & STRIDE == 0 { 1.0 } else { -1.0 };
                lane += 1;
            }
            signs
        };
        simd.mul_add(x, simd.load(&signs), simd.swap(x, STRIDE))
    }
    let (plus, minus) = (simd.splat(1.0), simd.splat(-1.0));
    let mut parts = [plus; 4];
    for (part, values) in parts.iter_mut().zip(values.as_chunks().0) {
        let x = butterfly::<S, 2>(simd, butterfly::<S, 1>(simd, simd.load(values)));
        *part = simd.mul(butterfly::<S, 8>(simd, butterfly::<S, 4>(simd, x)), simd.splat(0.125));
    }
    for (a, b) in [(0, 1), (2, 3), (0, 2), (1, 3)] {
        (parts[a], parts[b]) =
            (simd.mul_add(parts[b], plus, parts[a]), simd.mul_add(parts[b], minus, parts[a]));
    }
    bytemuck::cast([simd.store(parts[0]), simd.store(parts[1]), simd.store(parts[2]), simd.store(parts[3])])
}

/// The largest magnitude. Compared as integers, so that a NaN wins and reaches the loss.
#[inline(always)]
fn peak(values: &[f32; GROUP]) -> f32 {
    f32::from_bits(values.iter().fold(0, |peak, value| peak.max(value.abs().to_bits())))
}

/// The limit of `Simd::HAS_16_BIT_SUMS`, less what rounding may add to the sum's four inputs.
const MAX_PARTIAL_SUM: f32 = 126.0;

/// The largest total of the positive inputs of one 16-bit sum, or of the magnitudes of its negative ones.
#[inline(always)]
fn find_max_partial_sum(values: &[f32; GROUP]) -> f32 {
    // Twice the larger total is the sum of the magnitudes plus the magnitude of the sum. Each value gets its own sum's.
    let (mut sums, mut magnitudes) = ([0.0; GROUP], [0.0; GROUP]);
    for index in 0..GROUP {
        let (value, neighbour) = (values[index], values[index ^ 1]);
        (sums[index], magnitudes[index]) = (value + neighbour, value.abs() + neighbour.abs());
    }
    let mut doubled = [0.0; GROUP];
    for index in 0..GROUP {
        doubled[index] = magnitudes[index] + magnitudes[index ^ 4] + (sums[index] + sums[index ^ 4]).abs();
    }
    peak(&doubled) / 2.0
}

#[inline(always)]
fn round_to_bytes(values: &[f32; GROUP], step: f32) -> [i8; GROUP] {
    let inverse = if step >= f32::MIN_POSITIVE { 1.0 / step } else { 0.0 };
    let mut bytes = [0; GROUP];
    for (byte, value) in bytes.iter_mut().zip(values) {
        *byte = (value * inverse + ROUNDER).to_bits() as i8;
    }
    bytes
}

/// A turned group of one input row.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct InputGroup {
    /// Signed bytes, four to a word, in the pairs of words that a matmul takes at once.
    pub fours: [[i32; 2]; GROUP / 8],
    pub step: f32,
    pub correction: i32,
}

impl InputGroup {
    #[inline(always)]
    pub(super) fn new(simd: impl Simd, values: &[f32; GROUP], for_16_bit_sums: bool) -> Self {
        let turned = turn(simd, values);
        let step = if for_16_bit_sums {
            find_max_partial_sum(&turned) / MAX_PARTIAL_SUM
        } else {
            peak(&turned) / 127.0
        };
        let bytes = round_to_bytes(&turned, step);
        let correction = -i32::from(ZERO_POINT) * bytes.iter().map(|byte| i32::from(*byte)).sum::<i32>();
        Self { fours: bytemuck::cast(bytes), step, correction }
    }
}

/// Weights plus 128, and their step.
#[inline(always)]
pub(super) fn to_eight_bits(turned: &[f32; GROUP]) -> ([u8; GROUP], bf16) {
    // A little over, so that rounding the step to bf16 cannot push a weight past 127.
    let step = bf16::from_f32(peak(turned) / 126.5);
    (round_to_bytes(turned, step.to_f32()).map(|byte| byte.cast_unsigned() ^ ZERO_POINT), step)
}

/// Codes into `CODEBOOK`, and the step that fits best among several tried.
#[inline(always)]
pub(super) fn to_four_bits(turned: &[f32; GROUP]) -> ([u8; GROUP], bf16) {
    let sizes = turned.map(f32::abs);
    let typical = (dot(&sizes, &sizes) / GROUP as f32).sqrt() / DEVIATION;
    let (mut best_fit, mut best_step) = (0.0, 0.0);
    for stretch in [0.8, 0.86, 0.92, 0.98, 1.04, 1.1, 1.17, 1.25, 1.35] {
        let (_, levels) = nearest_levels(&sizes, typical * stretch);
        let along = dot(&sizes, &levels);
        let step = along / dot(&levels, &levels);
        if along * step > best_fit {
            (best_fit, best_step) = (along * step, step);
        }
    }
    let step = bf16::from_f32(best_step);
    let (ranks, _) = nearest_levels(&sizes, step.to_f32());
    (std::array::from_fn(|i| ranks[i] as u8 | if turned[i] < 0.0 { 8 } else { 0 }), step)
}

#[inline(always)]
fn nearest_levels(sizes: &[f32; GROUP], step: f32) -> ([u32; GROUP], [f32; GROUP]) {
    let (mut ranks, mut levels) = ([0; GROUP], [f32::from(LEVELS[0]); GROUP]);
    for pair in LEVELS.windows(2) {
        let (above, boundary) = (f32::from(pair[1]), step * 0.5 * f32::from(pair[0] + pair[1]));
        for i in 0..GROUP {
            ranks[i] += u32::from(sizes[i] > boundary);
            levels[i] = if sizes[i] > boundary { above } else { levels[i] };
        }
    }
    (ranks, levels)
}
