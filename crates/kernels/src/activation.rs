//! Activation functions.

use candle_core::{Result, Tensor};

use crate::hardware::dispatch_cuda;
use crate::math::{self, exp};
use crate::op::{inference_only, row, unary, values};
use crate::output::{by_rows, by_stretches};
use crate::simd::dispatch;

/// The tanh form of GELU is `a * sigmoid(a * (GELU.0 + GELU.1 * a * a))`.
const GELU: (f32, f32) = (1.595_769, 0.071_354_814);

/// The function by which the first half of each row gates the second.
#[derive(Clone, Copy)]
pub enum GatedActivation {
    Silu,
    GeluTanh,
}

impl GatedActivation {
    pub fn apply(self, x: &Tensor) -> Result<Tensor> {
        match self {
            Self::Silu => swiglu(x),
            Self::GeluTanh => geglu(x),
        }
    }

    /// `linear` and `cubic` in `a * sigmoid(a * (linear + cubic * a * a))`.
    #[cfg(feature = "cuda")]
    pub(crate) fn get_coefficients(self) -> (f32, f32) {
        match self {
            Self::Silu => (1.0, 0.0),
            Self::GeluTanh => GELU,
        }
    }
}

pub fn sigmoid(x: &Tensor) -> Result<Tensor> {
    dispatch_cuda!(x, crate::cuda::elementwise::sigmoid(x));
    (x.neg()?.exp()? + 1.0)?.recip()
}

/// `silu(a) * b`, where `a` and `b` are the two halves of each row.
pub fn swiglu(x: &Tensor) -> Result<Tensor> {
    dispatch_cuda!(x, crate::cuda::elementwise::apply_gated_activation(x, GatedActivation::Silu));
    gated(
        "swiglu",
        x,
        |x, y| dispatch!(swiglu_row(x, y)),
        |x, dy, dx| dispatch!(swiglu_row_backward(x, dy, dx)),
    )
}

/// `gelu(a) * b` for the two halves of each row, with GELU in its tanh form.
pub fn geglu(x: &Tensor) -> Result<Tensor> {
    dispatch_cuda!(x, crate::cuda::elementwise::apply_gated_activation(x, GatedActivation::GeluTanh));
    gated("geglu", x, |x, y| dispatch!(geglu_row(x, y)), |x, dy, dx| dispatch!(geglu_row_backward(x, dy, dx)))
}

fn gated(
    name: &'static str,
    x: &Tensor,
    forward: fn(&[f32], &mut [f32]),
    backward: fn(&[f32], &[f32], &mut [f32]),
) -> Result<Tensor> {
    let (rows, width) = x.dims2()?;
    let input = &*values(x)?;
    let y = by_rows(rows, width / 2, |index, y| forward(row(input, width, index), y));
    unary(name, x, (y, (rows, width / 2)), move |x, dy| {
        Ok(by_rows(rows, width, |index, dx| backward(row(x, width, index), row(dy, width / 2, index), dx)))
    })
}

#[inline(always)]
fn gelu_opening(a: f32) -> f32 {
    // The cube would soon reach the subnormals, which are slow.
    math::sigmoid((a * (GELU.0 + GELU.1 * a * a)).max(-30.0))
}

#[inline(always)]
fn geglu_row(x: &[f32], y: &mut [f32]) {
    let (a, b) = x.split_at(y.len());
    for ((y, a), b) in y.iter_mut().zip(a).zip(b) {
        *y = a * gelu_opening(*a) * b;
    }
}

#[inline(always)]
fn geglu_row_backward(x: &[f32], dy: &[f32], dx: &mut [f32]) {
    let ((a, b), (da, db)) = (x.split_at(dy.len()), dx.split_at_mut(dy.len()));
    for ((((da, db), a), b), dy) in da.iter_mut().zip(db).zip(a).zip(b).zip(dy) {
        let open = gelu_opening(*a);
        *da = dy * b * open * (1.0 + a * (1.0 - open) * (GELU.0 + 3.0 * GELU.1 * a * a));
        *db = dy * a * open;
    }
}

#[inline(always)]
pub(crate) fn swiglu_row(x: &[f32], y: &mut [f32]) {
    let (a, b) = x.split_at(y.len());
    for ((y, a), b) in y.iter_mut().zip(a).zip(b) {
        *y = a * math::sigmoid(*a) * b;
    }
}

#[inline(always)]
pub(crate) fn swiglu_row_backward(x: &[f32], dy: &[f32], dx: &mut [f32]) {
    let ((a, b), (da, db)) = (x.split_at(dy.len()), dx.split_at_mut(dy.len()));
    for ((((da, db), a), b), dy) in da.iter_mut().zip(db).zip(a).zip(b).zip(dy) {
        let open = math::sigmoid(*a);
        *da = dy * b * open * (1.0 + a * (1.0 - open));
        *db = dy * a * open;
    }
}

/// `x` times the normal distribution's cumulative probability at `x`.
pub fn gelu(x: &Tensor) -> Result<Tensor> {
    dispatch_cuda!(x, x.gelu_erf());
    let input = &*values(x)?;
    let y = by_stretches(input.len(), |range, y| {
        dispatch!(for (y, x) in y.iter_mut().zip(&input[range.clone()]) {
            // The normal tail by Abramowitz and Stegun's 26.2.17, within 1e-7.
            let t = 1.0 / (1.0 + 0.231_641_9 * x.abs());
            let series = t
                * (0.319_381_53
                    + t * (-0.356_563_78 + t * (1.781_477_9 + t * (-1.821_256 + t * 1.330_274_5))));
            *y = x.max(0.0) - x.abs() * 0.398_942_3 * exp(-0.5 * x * x) * series;
        })
    });
    inference_only("gelu", x, (y, x.shape()))
}
