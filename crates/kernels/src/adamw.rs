//! One fused optimiser step.

use candle_core::{Device, Result, Tensor, bail};

use crate::hardware::dispatch_cuda;
use crate::math::dot;
use crate::op::values;
use crate::output::by_stretches;
use crate::simd::dispatch;

#[derive(Clone, Copy, Debug)]
pub struct AdamW {
    pub rate: f32,
    pub betas: [f32; 2],
    pub epsilon: f32,
    pub decay: f32,
    /// What the gradient is multiplied by first.
    pub clip: f32,
    /// This step's number for these weights, from 1.
    pub step: u64,
}

impl AdamW {
    /// What makes up for each moment's start at zero.
    pub(crate) fn bias_corrections(self) -> [f32; 2] {
        self.betas.map(|beta| 1.0 / (1.0 - beta.powf(self.step as f32)))
    }
}

pub(crate) fn check_sizes(weights: usize, moments: &[Tensor; 2], gradient: &Tensor) -> Result<()> {
    if moments.iter().chain([gradient]).any(|tensor| tensor.elem_count() != weights) {
        bail!("moments and gradient must have a value for each of {weights} weights");
    }
    Ok(())
}

/// The weights and their two moments after one step. Nothing is changed in place, so tensors can be shared
/// between a candidate and the snapshot that it came from.
pub fn adamw(
    weights: &Tensor,
    moments: &[Tensor; 2],
    gradient: &Tensor,
    by: AdamW,
) -> Result<(Tensor, [Tensor; 2])> {
    check_sizes(weights.elem_count(), moments, gradient)?;
    dispatch_cuda!(weights, crate::cuda::optimiser::adamw(weights, moments, gradient, by));
    let gradient = &*values(gradient)?;
    let average = |old: &[f32], beta: f32, squared: bool| {
        by_stretches(old.len(), |range, new| {
            dispatch!(for ((new, old), g) in
                new.iter_mut().zip(&old[range.clone()]).zip(&gradient[range.clone()])
            {
                let g = g * by.clip;
                *new = beta * old + (1.0 - beta) * if squared { g * g } else { g };
            })
        })
    };
    let first = average(&values(&moments[0])?, by.betas[0], false);
    let second = average(&values(&moments[1])?, by.betas[1], true);
    let [first_bias, second_bias] = by.bias_corrections();
    let old = &*values(weights)?;
    let stepped = by_stretches(old.len(), |range, new| {
        let moments = first[range.clone()].iter().zip(&second[range.clone()]);
        dispatch!(for ((new, old), (first, second)) in new.iter_mut().zip(&old[range.clone()]).zip(moments) {
            let direction = first * first_bias / ((second * second_bias).sqrt() + by.epsilon);
            *new = old - by.rate * (direction + by.decay * old);
        })
    });
    let tensor = |values| Tensor::from_vec(values, weights.shape(), &Device::Cpu);
    Ok((tensor(stepped)?, [tensor(first)?, tensor(second)?]))
}

/// The sum of the squares of all of these tensors' values.
pub fn squared_norm<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Result<f32> {
    let (hosted, on_gpu): (Vec<_>, Vec<_>) = tensors.into_iter().partition(|tensor| tensor.device().is_cpu());
    let mut sum = 0.0;
    for tensor in hosted {
        let values = &*values(tensor)?;
        sum += dispatch!(dot(values, values));
    }
    if !on_gpu.is_empty() {
        #[cfg(feature = "cuda")]
        return Ok(sum + crate::cuda::optimiser::squared_norm(&on_gpu)?);
    }
    Ok(sum)
}
