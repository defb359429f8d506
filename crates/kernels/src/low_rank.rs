//! A frozen product with a low-rank term that learns. As one op, the wide result is written and kept once.

use candle_core::{Result, Tensor, bail};

use crate::gemm::{Left, Prepared, Rounding, add_product};
use crate::hardware::dispatch_cuda;
use crate::op::{binary, values};
use crate::output::by_bands;
use crate::{Frozen, threads};

/// Rows in one task.
const BAND: usize = 24;

/// `matrix.forward(x) + (x A) B`. `factors` holds `A` of `[inputs, rank]` and then `B` of `[rank, outputs]`.
pub fn low_rank(x: &Tensor, matrix: &Frozen, factors: &Tensor) -> Result<Tensor> {
    let (rows, (outputs, inputs)) = (matrix.rows_of(x)?, matrix.shape());
    let rank = factors.elem_count() / (inputs + outputs);
    if rank == 0 || factors.elem_count() != rank * (inputs + outputs) {
        bail!("{} factors do not fit a matrix of {outputs} by {inputs}", factors.elem_count());
    }
    dispatch_cuda!(x, {
        let a = factors.narrow(0, 0, inputs * rank)?.reshape((inputs, rank))?;
        let b = factors.narrow(0, inputs * rank, rank * outputs)?.reshape((rank, outputs))?;
        crate::linear_add(&crate::linear(x, &a)?, &b, &matrix.forward(x)?)
    });
    let (input, weights) = (&*values(x)?, &*values(factors)?);
    let (a, b) = weights.split_at(inputs * rank);
    let mut y = matrix.multiply(input);
    let sides = [(a, rank), (b, outputs)].map(|(side, width)| Prepared::new(side, width, Rounding::Exact));
    let narrow = add_through(input, inputs, &sides, &mut y);

    let (matrix, x_learns) = (matrix.clone(), x.track_op());
    binary("low_rank", [x, factors], (y, (rows, outputs)), move |x, weights, dy| {
        let (a, b) = weights.split_at(inputs * rank);
        let sides = threads::map([(b, outputs), (a, rank)], |(side, depth)| {
            Prepared::transposed(side, depth, Rounding::Exact)
        });
        let mut dx = if x_learns { matrix.transposed().multiply(dy) } else { vec![0.0; x.len()] };
        let dnarrow = add_through(dy, outputs, &sides, &mut dx);
        let da = transposed_product((x, inputs), (&dnarrow, rank), BAND);
        let db = transposed_product((&narrow, rank), (dy, outputs), rank.div_ceil(4));
        Ok([dx, [da, db].concat()])
    })
}

/// Adds `x` times both sides to `out`, and gives `x` times the first.
fn add_through(x: &[f32], width: usize, sides: &[Prepared], out: &mut [f32]) -> Vec<f32> {
    let bands = x.chunks(BAND * width).zip(out.chunks_mut(BAND * sides[1].width()));
    let narrow = threads::map(bands, |(x, out)| {
        let narrow = sides[0].after(Left::new(x, width));
        sides[1].add_after(Left::new(&narrow, sides[0].width()), out);
        narrow
    });
    narrow.concat()
}

/// The transpose of `left` times `right`, each given with its width.
fn transposed_product(
    (left, rows): (&[f32], usize),
    (right, width): (&[f32], usize),
    band: usize,
) -> Vec<f32> {
    let left = Left::new(left, rows).transposed();
    by_bands(rows, width, band, |band, out| add_product(out, width, left.rows(band), right, width))
}
