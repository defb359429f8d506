//! Normalisation: `norm.cuh`.

use candle_core::{DType, Result, Tensor};

use super::elementwise::{scale_runs, sum_rows};
use super::launch::{NULL, alloc_uninit, launch};
use super::op::{record_inference_op, record_op, to_operand};

/// Normalises each segment of `segment_size` values, as far along the row as `weight` reaches.
pub(crate) fn rms_norm(x: &Tensor, segment_size: usize, weight: &Tensor, epsilon: f32) -> Result<Tensor> {
    let ((row_count, width), weight_count, weight_is_tracked) =
        (x.dims2()?, weight.elem_count(), weight.track_op());
    let grid = [row_count, width.div_ceil(segment_size), 1];
    let y = record_op("rms_norm", [x, weight], x.shape(), move |[x, weight], _, dy| {
        let dx = alloc_uninit(x.shape(), DType::F32)?;
        let terms = weight_is_tracked.then(|| alloc_uninit(x.shape(), DType::F32)).transpose()?;
        launch!("rms_norm_backward", grid; x, weight, dy, dx, terms, width, segment_size, weight_count, epsilon)?;
        Ok([Some(dx), terms.map(|terms| sum_rows(&terms, weight_count)).transpose()?])
    })?;
    let (x, weight) = (to_operand(x)?, to_operand(weight)?);
    launch!("normalize", grid; x, weight, NULL, y, width, segment_size, weight_count, epsilon)?;
    Ok(y)
}

pub(crate) fn layer_norm(x: &Tensor, weight: &Tensor, bias: &Tensor, epsilon: f32) -> Result<Tensor> {
    let ((row_count, width), y) = (x.dims2()?, record_inference_op("layer_norm", x, x.shape())?);
    let (x, weight, bias) = (to_operand(x)?, to_operand(weight)?, to_operand(bias)?);
    launch!("normalize", [row_count, 1, 1]; x, weight, bias, y, width, width, width, epsilon)?;
    Ok(y)
}

pub(crate) fn root_mean_square(x: &Tensor, epsilon: f32) -> Result<Tensor> {
    let (row_count, width) = x.dims2()?;
    let y = record_op("root_mean_square", [x], (row_count, 1), move |[x], y, dy| {
        Ok([Some(scale_runs(x, &((dy / y)? / width as f64)?, width)?)])
    })?;
    launch!("root_mean_square", [row_count, 1, 1]; to_operand(x)?, y, width, epsilon)?;
    Ok(y)
}
