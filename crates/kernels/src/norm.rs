//! Normalisation of rows.

use candle_core::{Result, Tensor, bail};

use crate::hardware::dispatch_cuda;
use crate::math::{add_scaled, dot, sum};
use crate::op::{binary, inference_only, row, unary, values};
use crate::output::by_rows;
use crate::simd::dispatch;

#[inline(always)]
fn size(row: &[f32], epsilon: f32) -> f32 {
    (dot(row, row) / row.len() as f32 + epsilon).sqrt()
}

#[inline(always)]
fn normalise(x: &[f32], gains: &[f32], epsilon: f32, y: &mut [f32]) {
    let inverse = 1.0 / size(x, epsilon);
    y.iter_mut().zip(x).zip(gains).for_each(|((y, x), gain)| *y = x * inverse * gain);
}

#[inline(always)]
fn normalise_backward(x: &[f32], gains: &[f32], epsilon: f32, dy: &[f32], dx: &mut [f32]) {
    let inverse = 1.0 / size(x, epsilon);
    dx.iter_mut().zip(dy).zip(gains).for_each(|((dx, dy), gain)| *dx = dy * gain * inverse);
    let along = dot(dx, x) * inverse * inverse / x.len() as f32;
    add_scaled(dx, -along, x);
}

fn shape_with(x: &Tensor, gain: &Tensor) -> Result<(usize, usize)> {
    let (rows, width) = x.dims2()?;
    if gain.dims1()? != width {
        bail!("a norm of {:?} does not fit rows of {width}", gain.shape());
    }
    Ok((rows, width))
}

/// Each row divided by its root mean square, times `gain`.
pub fn rms_norm(x: &Tensor, gain: &Tensor, epsilon: f32) -> Result<Tensor> {
    let (rows, width) = shape_with(x, gain)?;
    dispatch_cuda!(x, crate::cuda::norm::rms_norm(x, width, gain, epsilon));
    let (input, gains) = (values(x)?, values(gain)?);
    let (input, gains) = (&*input, &*gains);
    let y =
        by_rows(rows, width, |index, y| dispatch!(normalise(row(input, width, index), gains, epsilon, y)));
    let gain_learns = gain.track_op();
    binary("rms_norm", [x, gain], (y, x.shape()), move |x, gain, dy| {
        let dx = by_rows(rows, width, |index, dx| {
            dispatch!(normalise_backward(row(x, width, index), gain, epsilon, row(dy, width, index), dx))
        });
        let mut dgain = vec![0.0; width];
        if gain_learns {
            dispatch!(for (x, dy) in x.chunks_exact(width).zip(dy.chunks_exact(width)) {
                let inverse = 1.0 / size(x, epsilon);
                dgain.iter_mut().zip(x).zip(dy).for_each(|((sum, x), dy)| *sum += x * inverse * dy);
            });
        }
        Ok([dx, dgain])
    })
}

/// [`rms_norm`] on each head of `size` values by itself, as far along the row as `gains` reaches. The rest of
/// the row stays as it is. The gains do not learn.
pub fn rms_norm_heads(x: &Tensor, size: usize, gains: &Tensor, epsilon: f32) -> Result<Tensor> {
    let ((rows, width), normed) = (x.dims2()?, gains.dims1()?);
    if size == 0 || normed > width || !normed.is_multiple_of(size) {
        bail!("{normed} gains for heads of {size} do not fit rows of {width}");
    }
    dispatch_cuda!(x, crate::cuda::norm::rms_norm(x, size, gains, epsilon));
    let (input, gains) = (&*values(x)?, gains.to_vec1::<f32>()?);
    let y = by_rows(rows, width, |index, y| {
        let x = row(input, width, index);
        y.copy_from_slice(x);
        dispatch!(for (head, (y, gains)) in y.chunks_mut(size).zip(gains.chunks(size)).enumerate() {
            normalise(row(x, size, head), gains, epsilon, y);
        })
    });
    unary("rms_norm_heads", x, (y, x.shape()), move |x, dy| {
        Ok(by_rows(rows, width, |index, dx| {
            let (x, dy) = (row(x, width, index), row(dy, width, index));
            dx.copy_from_slice(dy);
            dispatch!(for (head, (dx, gains)) in dx.chunks_mut(size).zip(gains.chunks(size)).enumerate() {
                normalise_backward(row(x, size, head), gains, epsilon, row(dy, size, head), dx);
            })
        }))
    })
}

/// Each row's root mean square, as `[rows, 1]`.
pub fn root_mean_square(x: &Tensor, epsilon: f32) -> Result<Tensor> {
    let (rows, width) = x.dims2()?;
    dispatch_cuda!(x, crate::cuda::norm::root_mean_square(x, epsilon));
    let input = values(x)?;
    let mut sizes = Vec::with_capacity(rows);
    dispatch!(for row in input.chunks_exact(width) {
        sizes.push(size(row, epsilon));
    });
    unary("root_mean_square", x, (sizes.clone(), (rows, 1)), move |x, dy| {
        let slope = |index: usize| dy[index] / (sizes[index] * width as f32);
        Ok(by_rows(rows, width, |index, dx| dispatch!(add_scaled(dx, slope(index), row(x, width, index)))))
    })
}

/// Each row less its mean, over its deviation, times `gain`, plus `bias`.
pub fn layer_norm(x: &Tensor, gain: &Tensor, bias: &Tensor, epsilon: f32) -> Result<Tensor> {
    let (rows, width) = shape_with(x, gain).and(shape_with(x, bias))?;
    dispatch_cuda!(x, crate::cuda::norm::layer_norm(x, gain, bias, epsilon));
    let (input, gains, biases) = (values(x)?, values(gain)?, values(bias)?);
    let (input, gains, biases) = (&*input, &*gains, &*biases);
    let y = by_rows(rows, width, |index, y| {
        dispatch!({
            let x = row(input, width, index);
            let mean = sum(x) / width as f32;
            y.iter_mut().zip(x).for_each(|(y, x)| *y = x - mean);
            let inverse = 1.0 / size(y, epsilon);
            y.iter_mut().zip(gains).zip(biases).for_each(|((y, gain), bias)| *y = *y * inverse * gain + bias);
        })
    });
    inference_only("layer_norm", x, (y, x.shape()))
}
