//! Scalar functions and reductions, written so that the compiler can vectorise them.

use crate::simd::LANES;

/// Adding this leaves a small float's nearest integer in the low bits.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// `e^x` within 3e-7 relative, saturating near the ends of the `f32` range. NaN stays NaN.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // ln 2 in two parts, so that the first product is exact.
    const LN_2: (f32, f32) = (0.693_359_4, -2.121_944_4e-4);
    // Softmax weights are multiplied further: a floor well above the subnormals keeps that fast.
    let x = x.clamp(-60.0, 88.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let r = x - twos * LN_2.0 - twos * LN_2.1;
    let series = 1.0
        + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0))))));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
pub(crate) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// Folds `a` and `b` lane by lane. The order is fixed, so every instruction set gives the same result.
#[inline(always)]
fn fold_lanes(a: &[f32], b: &[f32], start: f32, step: impl Fn(f32, f32, f32) -> f32) -> [f32; LANES] {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [start; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] = step(lanes[lane], a[lane], b[lane]);
        }
    }
    // Hidden from the optimiser, which otherwise splits the loop above into narrow vectors.
    let mut lanes = std::hint::black_box(lanes);
    for ((lane, a), b) in lanes.iter_mut().zip(a_rest).zip(b_rest) {
        *lane = step(*lane, *a, *b);
    }
    lanes
}

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    fold_lanes(a, b, 0.0, |sum, a, b| sum + a * b).iter().sum()
}

#[inline(always)]
pub(crate) fn sum(values: &[f32]) -> f32 {
    fold_lanes(values, values, 0.0, |sum, value, _| sum + value).iter().sum()
}

/// `target += factor * values`.
#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f32], factor: f32, values: &[f32]) {
    for (target, value) in target.iter_mut().zip(values) {
        *target += factor * value;
    }
}

#[inline(always)]
pub(crate) fn scale(values: &mut [f32], factor: f32) {
    for value in values {
        *value *= factor;
    }
}

/// Turns scores into probabilities, and returns the log of the sum of their exponentials.
#[inline(always)]
pub(crate) fn softmax(scores: &mut [f32]) -> f32 {
    let larger = |a: f32, b: f32| if b > a { b } else { a };
    let peak = fold_lanes(scores, scores, f32::MIN, |peak, score, _| larger(peak, score));
    let peak = peak.into_iter().fold(f32::MIN, larger);
    for score in scores.iter_mut() {
        *score = exp(*score - peak);
    }
    let total = sum(scores);
    scale(scores, 1.0 / total);
    peak + total.ln()
}
