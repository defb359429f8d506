//! The product with a matrix that learns.

use candle_core::{Result, Tensor, bail};

use crate::gemm::{Left, Prepared, Rounding};
use crate::hardware::dispatch_cuda;
use crate::op::{add, binary, values};
use crate::output::by_bands;
use crate::threads;

const BAND: usize = 48;

/// The numbers of rows, inputs and outputs.
fn get_sizes(x: &Tensor, weights: &Tensor) -> Result<(usize, usize, usize)> {
    let ((row_count, width), (input_count, output_count)) = (x.dims2()?, weights.dims2()?);
    if width != input_count {
        bail!("rows of {width} do not fit a matrix of {input_count} inputs");
    }
    Ok((row_count, input_count, output_count))
}

/// `x W + addend`, for a residual of `[rows, outputs]` or a bias of `[outputs]`. On a GPU it is one op.
pub fn linear_add(x: &Tensor, weights: &Tensor, addend: &Tensor) -> Result<Tensor> {
    let (row_count, _, output_count) = get_sizes(x, weights)?;
    let is_bias = addend.dims() == [output_count];
    if !is_bias && addend.dims() != [row_count, output_count] {
        bail!("cannot add {:?} to {row_count} rows of {output_count}", addend.shape());
    }
    dispatch_cuda!(x, crate::cuda::matmul::linear(x, weights, Some(addend)));
    let y = linear(x, weights)?;
    if is_bias { y.broadcast_add(addend) } else { add(addend, &y) }
}

/// `x W` for `x` of `[rows, inputs]` and `W` of `[inputs, outputs]`.
pub fn linear(x: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let (rows, inputs, outputs) = get_sizes(x, weights)?;
    dispatch_cuda!(x, crate::cuda::matmul::linear(x, weights, None));
    let (rounding, x_learns) = (Rounding::of(weights.track_op(), rows), x.track_op());
    let y = in_parallel(
        Left::new(&values(x)?, inputs),
        rows,
        &Prepared::new(&values(weights)?, outputs, rounding),
    );
    binary("linear", [x, weights], (y, (rows, outputs)), move |x, weights, dy| {
        let sides = threads::map([false, true], |for_x| match for_x {
            true => x_learns.then(|| Prepared::transposed(weights, outputs, rounding)),
            false => Some(Prepared::new(dy, outputs, rounding)),
        });
        let gradient = |side: &Option<Prepared>, left, rows| {
            side.as_ref().map_or(Vec::new(), |side| in_parallel(left, rows, side))
        };
        Ok([
            gradient(&sides[1], Left::new(dy, outputs), rows),
            gradient(&sides[0], Left::new(x, inputs).transposed(), inputs),
        ])
    })
}

fn in_parallel(left: Left, rows: usize, right: &Prepared) -> Vec<f32> {
    by_bands(rows, right.width(), BAND, |band, out| right.add_after(left.rows(band), out))
}
