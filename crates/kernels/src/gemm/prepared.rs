//! The right side of a product, laid out once for many left sides.
//!
//! In training, and where the processor multiplies bf16 at twice the speed of `f32`, both sides are rounded
//! to bf16 and sums stay `f32`. Two values of neighbouring depths then share the 32 bits of one, so the same
//! kernel runs over half the depth.

use std::borrow::Cow;

use super::{Left, Product, add_product};
use crate::math::add_scaled;
use crate::simd::{Isa, LANES, dispatch};

/// With fewer rows than this, rounding the right side costs more than it saves.
const ROWS_TO_ROUND: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Exact,
    Pairs,
}

impl Rounding {
    /// Scoring and writing are never rounded, so that a row's result does not depend on the number of rows.
    pub(crate) fn of(training: bool, rows: usize) -> Self {
        if training && rows >= ROWS_TO_ROUND && Isa::current().has_bf16() { Self::Pairs } else { Self::Exact }
    }
}

pub(crate) struct Prepared<'a> {
    values: Cow<'a, [f32]>,
    width: usize,
    rounding: Rounding,
}

#[inline(always)]
fn pair(first: f32, second: f32) -> f32 {
    let rounded = |value: f32| value.to_bits().wrapping_add(0x8000);
    f32::from_bits(rounded(first) >> 16 | rounded(second) & 0xffff_0000)
}

/// Rows of pairs are an odd number of cache lines apart, so that a column of them spreads over the cache.
fn padded(width: usize) -> usize {
    (width.div_ceil(LANES) | 1) * LANES
}

/// Pairs each of `count` lines with the next, value by value.
fn pair_lines(values: &[f32], count: usize, stride: usize, width: usize) -> Vec<f32> {
    let mut pairs = vec![0.0; count.div_ceil(2) * padded(width)];
    dispatch!(for (line, pairs) in (0..).step_by(2).zip(pairs.chunks_exact_mut(padded(width))) {
        let pairs = pairs.iter_mut().zip(&values[line * stride..][..width]);
        if line + 1 < count {
            pairs.zip(&values[(line + 1) * stride..][..width]).for_each(|((out, a), b)| *out = pair(*a, *b));
        } else {
            pairs.for_each(|(out, a)| *out = pair(*a, 0.0));
        }
    });
    pairs
}

/// Pairs neighbours within each of `count` lines.
fn pair_neighbours(values: &[f32], count: usize, stride: usize, width: usize) -> Vec<f32> {
    let mut pairs = vec![0.0; count * width.div_ceil(2)];
    dispatch!(for (line, pairs) in pairs.chunks_exact_mut(width.div_ceil(2)).enumerate() {
        let (twos, odd) = values[line * stride..][..width].as_chunks();
        pairs.iter_mut().zip(twos).for_each(|(out, [a, b])| *out = pair(*a, *b));
        if let [last] = odd {
            pairs[twos.len()] = pair(*last, 0.0);
        }
    });
    pairs
}

/// Transposes rows of `width` into rows that are `stride` apart.
fn transpose(matrix: &[f32], width: usize, stride: usize) -> Vec<f32> {
    let mut out = vec![0.0; width * stride];
    // In strips, so that each cache line of the result is written whole.
    for (strip, values) in matrix.chunks(LANES * width).enumerate() {
        for (column, out) in out.chunks_exact_mut(stride).enumerate() {
            for (out, row) in out[strip * LANES..].iter_mut().zip(values.chunks_exact(width)) {
                *out = row[column];
            }
        }
    }
    out
}

impl<'a> Prepared<'a> {
    /// A row-major matrix of `width` columns.
    pub(crate) fn new(matrix: &'a [f32], width: usize, rounding: Rounding) -> Self {
        let values = match rounding {
            Rounding::Exact => Cow::Borrowed(matrix),
            Rounding::Pairs => Cow::Owned(pair_lines(matrix, matrix.len() / width, width, width)),
        };
        Self { values, width, rounding }
    }

    /// The transpose of a row-major matrix of `depth` columns.
    pub(crate) fn transposed(matrix: &[f32], depth: usize, rounding: Rounding) -> Prepared<'static> {
        let width = matrix.len() / depth;
        let values = match rounding {
            Rounding::Exact => transpose(matrix, depth, width),
            Rounding::Pairs => {
                transpose(&pair_neighbours(matrix, width, depth, depth), depth.div_ceil(2), padded(width))
            }
        };
        Prepared { values: Cow::Owned(values), width, rounding }
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// `left` times this.
    pub(crate) fn after(&self, left: Left) -> Vec<f32> {
        let mut out = vec![0.0; left.rows * self.width];
        self.add_after(left, &mut out);
        out
    }

    /// Adds `left` times this to `out`.
    pub(crate) fn add_after(&self, left: Left, out: &mut [f32]) {
        if self.rounding == Rounding::Exact {
            return add_product(out, self.width, left, &self.values, self.width);
        }
        let (Left { values, rows, depth, row_stride, depth_stride }, half) = (left, left.depth.div_ceil(2));
        let (pairs, row_stride, depth_stride) = match depth_stride {
            1 => (pair_neighbours(values, rows, row_stride, depth), half, 1),
            _ => (pair_lines(values, depth, depth_stride, rows), 1, padded(rows)),
        };
        let left = Left { values: &pairs, rows, depth: half, row_stride, depth_stride };
        if self.width.is_multiple_of(LANES) {
            return self.add_pairs(left, out, self.width);
        }
        let wider = self.width.next_multiple_of(LANES);
        let mut sums = vec![0.0; rows * wider];
        self.add_pairs(left, &mut sums, wider);
        for (out, sums) in out.chunks_exact_mut(self.width).zip(sums.chunks_exact(wider)) {
            add_scaled(out, 1.0, sums);
        }
    }

    fn add_pairs(&self, left: Left, out: &mut [f32], width: usize) {
        let right = (&*self.values, padded(self.width));
        let Some(mut product) = Product::<f32, true>::new(out, width, left, right, width) else { return };
        #[cfg(target_arch = "x86_64")]
        if let crate::simd::Set::Avx512(set) = Isa::current().0
            && let Some(set) = set.with_bf16()
        {
            return set.run_bf16(
                #[inline(always)]
                |simd| product.run(simd),
            );
        }
        product.run(crate::simd::portable::Portable);
    }
}
