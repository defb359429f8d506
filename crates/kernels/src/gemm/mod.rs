//! Floating-point matrix products on one thread. The right side is read row by row and
//! the left side a value at a time, so the left side may have any strides.

mod packed;
mod prepared;

use half::{bf16, f16};

pub(crate) use self::prepared::{Prepared, Rounding};
use crate::simd::{Isa, LANES, Simd, dispatch};

/// Rows of the right side in one pass: with 64 columns they stay in the first-level cache.
const DEPTH: usize = 96;

/// A type in which the right side may be stored.
pub(crate) trait Element: Copy + Default + Send + Sync + 'static {
    fn load<S: Simd>(simd: S, from: &[Self; LANES]) -> S::Floats;
}

impl Element for f32 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, from: &[f32; LANES]) -> S::Floats {
        simd.load(from)
    }
}

impl Element for bf16 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, from: &[bf16; LANES]) -> S::Floats {
        simd.load_bf16(from)
    }
}

impl Element for f16 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, from: &[f16; LANES]) -> S::Floats {
        simd.load_f16(from)
    }
}

/// The left side of a product: `rows` by `depth` values.
#[derive(Clone, Copy)]
pub(crate) struct Left<'a> {
    values: &'a [f32],
    rows: usize,
    depth: usize,
    row_stride: usize,
    depth_stride: usize,
}

impl<'a> Left<'a> {
    pub(crate) fn new(values: &'a [f32], width: usize) -> Self {
        Self::strided(values, values.len() / width, width, width)
    }

    pub(crate) fn strided(values: &'a [f32], rows: usize, depth: usize, row_stride: usize) -> Self {
        Self { values, rows, depth, row_stride, depth_stride: 1 }
    }

    pub(crate) fn transposed(self) -> Self {
        let Self { values, rows, depth, row_stride, depth_stride } = self;
        Self { values, rows: depth, depth: rows, row_stride: depth_stride, depth_stride: row_stride }
    }

    pub(crate) fn rows(self, range: std::ops::Range<usize>) -> Self {
        Self { values: &self.values[range.start * self.row_stride..], rows: range.len(), ..self }
    }
}

/// `out += left * right`, where `right` is row-major with `width` columns and `out` has rows `out_stride` apart.
pub(crate) fn add_product<E: Element>(
    out: &mut [f32],
    out_stride: usize,
    left: Left,
    right: &[E],
    width: usize,
) {
    add_product_on(Isa::current(), out, out_stride, left, right, width);
}

/// `left * right`, where `right` is row-major with `width` columns.
pub(crate) fn product<E: Element>(left: Left, right: &[E], width: usize) -> Vec<f32> {
    let mut out = vec![0.0; left.rows * width];
    add_product(&mut out, width, left, right, width);
    out
}

fn add_product_on<E: Element>(
    isa: Isa,
    out: &mut [f32],
    out_stride: usize,
    left: Left,
    right: &[E],
    width: usize,
) {
    let Some(mut product) = Product::<E, false>::new(out, out_stride, left, (right, width), width) else {
        return;
    };
    dispatch!(isa, |simd| product.run(simd));

    // Columns that do not fill a vector are padded to one.
    let (ragged, whole) = (width % LANES, width - width % LANES);
    if ragged > 0 {
        let mut padded = vec![E::default(); left.depth * LANES];
        for (to, from) in padded.as_chunks_mut::<LANES>().0.iter_mut().zip(right.chunks_exact(width)) {
            to[..ragged].copy_from_slice(&from[whole..]);
        }
        let mut sums = vec![0.0; left.rows * LANES];
        add_product_on(isa, &mut sums, LANES, left, &padded, LANES);
        for (row, sums) in sums.as_chunks::<LANES>().0.iter().enumerate() {
            crate::math::add_scaled(&mut out[row * out_stride + whole..][..ragged], 1.0, sums);
        }
    }
}

/// With `PAIRS`, each value on both sides holds two bf16 values of neighbouring depths.
struct Product<'a, E, const PAIRS: bool> {
    out: &'a mut [f32],
    out_stride: usize,
    left: Left<'a>,
    right: &'a [E],
    right_stride: usize,
    width: usize,
}

impl<'a, E: Element, const PAIRS: bool> Product<'a, E, PAIRS> {
    /// None if there is nothing to compute.
    fn new(
        out: &'a mut [f32],
        out_stride: usize,
        left: Left<'a>,
        (right, right_stride): (&'a [E], usize),
        width: usize,
    ) -> Option<Self> {
        let (last_row, last_depth) = (left.rows.checked_sub(1)?, left.depth.checked_sub(1)?);
        assert!(last_row * left.row_stride + last_depth * left.depth_stride < left.values.len());
        assert!(
            last_depth * right_stride + width <= right.len() && last_row * out_stride + width <= out.len()
        );
        Some(Self { out, out_stride, left, right, right_stride, width })
    }

    /// Computes the columns that fill whole vectors.
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S) {
        if !S::WIDE && self.benefits_from_packing() {
            return self.run_packed(simd);
        }
        let mut column = 0;
        while column + LANES <= self.width {
            column += match (self.width - column) / LANES {
                4.. if S::WIDE => self.columns::<S, 4>(simd, column),
                2.. if S::WIDE => self.columns::<S, 2>(simd, column),
                _ => self.columns::<S, 1>(simd, column),
            };
        }
    }

    #[inline(always)]
    fn columns<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize) -> usize {
        for depth in (0..self.left.depth).step_by(DEPTH) {
            let mut row = 0;
            while row < self.left.rows {
                row += match self.left.rows - row {
                    6.. => self.tile::<S, 6, VECTORS>(simd, row, column, depth),
                    4.. => self.tile::<S, 4, VECTORS>(simd, row, column, depth),
                    2.. => self.tile::<S, 2, VECTORS>(simd, row, column, depth),
                    _ => self.tile::<S, 1, VECTORS>(simd, row, column, depth),
                };
            }
        }
        VECTORS * LANES
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
        depth: usize,
    ) -> usize {
        let Left { values, row_stride, depth_stride, .. } = self.left;
        // SAFETY: `new` checked the last value of all three matrices against its slice, and the
        // callers keep `row + ROWS` and `column + VECTORS * LANES` within the product's shape.
        unsafe {
            let out = self.out.as_mut_ptr().add(row * self.out_stride + column);
            let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
            for r in 0..ROWS {
                for v in 0..VECTORS {
                    sums[r][v] = simd.load(&*out.add(r * self.out_stride + v * LANES).cast());
                }
            }
            for k in depth..self.left.depth.min(depth + DEPTH) {
                let left = values.as_ptr().add(row * row_stride + k * depth_stride);
                let mut right = [simd.splat(0.0); VECTORS];
                for v in 0..VECTORS {
                    right[v] = E::load(
                        simd,
                        &*self.right.as_ptr().add(k * self.right_stride + column + v * LANES).cast(),
                    );
                }
                for r in 0..ROWS {
                    let factor = simd.splat(*left.add(r * row_stride));
                    for v in 0..VECTORS {
                        sums[r][v] = match PAIRS {
                            true => simd.mul_add_pairs(factor, right[v], sums[r][v]),
                            false => simd.mul_add(factor, right[v], sums[r][v]),
                        };
                    }
                }
            }
            for r in 0..ROWS {
                for v in 0..VECTORS {
                    *out.add(r * self.out_stride + v * LANES).cast() = simd.store(sums[r][v]);
                }
            }
        }
        ROWS
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn every_instruction_set_multiplies_any_shape() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..30 {
            let [rows, depth, width] = [70, 220, 250].map(|most| random.random_range(1..most));
            // Sixteenths are exact in every element type, and so are their sums.
            let mut draw = |count| (0..count).map(|_| random.random_range(-32..32) as f32 / 16.0).collect();
            let (left, right): (Vec<f32>, Vec<f32>) = (draw(rows * depth), draw(depth * width));
            let cell = |i: usize| {
                (0..depth).map(|k| left[i / width * depth + k] * right[k * width + i % width]).sum()
            };
            let expected: Vec<f32> = (0..rows * width).map(cell).collect();
            let turned: Vec<f32> = (0..rows * depth).map(|i| left[i % rows * depth + i / rows]).collect();
            let halves: Vec<_> = right.iter().map(|value| f16::from_f32(*value)).collect();
            let brains: Vec<_> = right.iter().map(|value| bf16::from_f32(*value)).collect();
            let right_turned: Vec<f32> =
                (0..depth * width).map(|i| right[i % depth * width + i / depth]).collect();
            for rounding in [Rounding::Exact, Rounding::Pairs] {
                for right in [
                    Prepared::new(&right, width, rounding),
                    Prepared::transposed(&right_turned, depth, rounding),
                ] {
                    assert_eq!(right.after(Left::new(&left, depth)), expected);
                    assert_eq!(right.after(Left::new(&turned, rows).transposed()), expected);
                }
            }
            for isa in Isa::available() {
                let mut out = [(); 3].map(|()| vec![0.0; rows * width]);
                add_product_on(isa, &mut out[0], width, Left::new(&turned, rows).transposed(), &right, width);
                add_product_on(isa, &mut out[1], width, Left::new(&left, depth), &halves, width);
                add_product_on(isa, &mut out[2], width, Left::new(&left, depth), &brains, width);
                assert!(out.iter().all(|out| *out == expected), "{} on {rows}x{depth}x{width}", isa.name());
            }
        }
    }
}
