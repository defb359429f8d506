//! Ops on each value by itself: `elementwise.cuh`.

use candle_core::{DType, Result, Tensor};

use super::abi::WARP_SIZE;
use super::launch::{Grid, NULL, alloc_uninit, launch};
use super::op::{record_op, to_operand};
use crate::GatedActivation;

pub(crate) fn add(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let y = record_op("add", [a, b], a.shape(), |_, _, dy| Ok([Some(dy.clone()), Some(dy.clone())]))?;
    let count = y.elem_count();
    launch!("add", Grid::for_threads(count); to_operand(a)?, to_operand(b)?, y, count, count)?;
    Ok(y)
}

/// Fills `target` with copies of `source`.
pub(super) fn broadcast_into(source: &Tensor, target: &Tensor) -> Result<()> {
    let count = target.elem_count();
    launch!("add", Grid::for_threads(count); source, NULL, target, count, source.elem_count())
}

/// Multiplies each run of `run_length` values by the next of `factors`, which repeat. It records no gradient.
pub(crate) fn scale_runs(x: &Tensor, factors: &Tensor, run_length: usize) -> Result<Tensor> {
    let (y, count, factors) = (alloc_uninit(x.shape(), DType::F32)?, x.elem_count(), to_operand(factors)?);
    launch!("scale", Grid::for_threads(count); to_operand(x)?, factors, y, count, run_length, factors.elem_count())?;
    Ok(y)
}

/// The sum over the rows of each of the first `column_count` columns.
pub(super) fn sum_rows(x: &Tensor, column_count: usize) -> Result<Tensor> {
    let ((row_count, width), y) = (x.dims2()?, alloc_uninit(column_count, DType::F32)?);
    launch!("sum_rows", [column_count.div_ceil(WARP_SIZE), 1, 1]; x, y, row_count, width, column_count)?;
    Ok(y)
}

pub(crate) fn sigmoid(x: &Tensor) -> Result<Tensor> {
    let (count, grid) = (x.elem_count(), Grid::for_threads(x.elem_count()));
    let y = record_op("sigmoid", [x], x.shape(), move |_, y, dy| {
        let dx = alloc_uninit(y.shape(), DType::F32)?;
        launch!("logistic_backward", grid; y, dy, dx, count)?;
        Ok([Some(dx)])
    })?;
    launch!("logistic", grid; to_operand(x)?, y, count)?;
    Ok(y)
}

pub(crate) fn apply_gated_activation(x: &Tensor, activation: GatedActivation) -> Result<Tensor> {
    let (row_count, half_width, (linear, cubic)) = (x.dim(0)?, x.dim(1)? / 2, activation.get_coefficients());
    let (count, grid) = (row_count * half_width, Grid::for_threads(row_count * half_width));
    let y = record_op("gated_activation", [x], (row_count, half_width), move |[x], _, dy| {
        let dx = alloc_uninit(x.shape(), DType::F32)?;
        launch!("gated_activation_backward", grid; x, dy, dx, count, half_width, linear, cubic)?;
        Ok([Some(dx)])
    })?;
    launch!("gated_activation", grid; to_operand(x)?, y, count, half_width, linear, cubic)?;
    Ok(y)
}

pub(crate) fn select_rows(mask: &Tensor, on_true: &Tensor, on_false: &Tensor) -> Result<Tensor> {
    let (mask, count, width) = (mask.contiguous()?, on_true.elem_count(), on_true.dim(1)?);
    let select = move |on_true: Option<&Tensor>, on_false: Option<&Tensor>, y: Tensor| {
        launch!("select_rows", Grid::for_threads(count); mask, on_true, on_false, y, count, width).map(|()| y)
    };
    let select_gradient = select.clone();
    let y = record_op("select_rows", [on_true, on_false], on_true.shape(), move |_, _, dy| {
        let mask_gradient =
            |on_true, on_false| select_gradient(on_true, on_false, alloc_uninit(dy.shape(), DType::F32)?);
        Ok([Some(mask_gradient(Some(dy), None)?), Some(mask_gradient(None, Some(dy))?)])
    })?;
    select(Some(&to_operand(on_true)?), Some(&to_operand(on_false)?), y)
}
