//! The fused optimiser step, and the fixed memory in which an expert takes it: `optimiser.cuh`.

use candle_core::{DType, Result, Tensor};
use parking_lot::Mutex;

use super::launch::{Grid, alloc_uninit, launch};
use super::op::to_operand;
use super::transfer::{self, CopyEvent, TensorList};
use crate::AdamW;

/// Blocks that share the sum of one tensor's squares.
const BLOCKS_PER_TENSOR: usize = 32;

/// Writes the updated weights to `updated`, and to `rounded` in bf16, and returns the new moments.
fn step_into(
    (updated, rounded): (&Tensor, Option<&Tensor>),
    weights: &Tensor,
    moments: &[Tensor; 2],
    gradient: &Tensor,
    config: AdamW,
) -> Result<[Tensor; 2]> {
    let (AdamW { rate, betas, epsilon, decay, clip, .. }, biases) = (config, config.bias_corrections());
    let new = [alloc_uninit(weights.shape(), DType::F32)?, alloc_uninit(weights.shape(), DType::F32)?];
    launch!("adamw", Grid::for_threads(weights.elem_count());
        to_operand(weights)?, to_operand(&moments[0])?, to_operand(&moments[1])?, to_operand(gradient)?,
        updated, new[0], new[1], rounded, weights.elem_count(),
        rate, betas[0], betas[1], biases[0], biases[1], epsilon, decay, clip)?;
    Ok(new)
}

pub(crate) fn adamw(
    weights: &Tensor,
    moments: &[Tensor; 2],
    gradient: &Tensor,
    config: AdamW,
) -> Result<(Tensor, [Tensor; 2])> {
    let updated = alloc_uninit(weights.shape(), DType::F32)?;
    let moments = step_into((&updated, None), weights, moments, gradient, config)?;
    Ok((updated, moments))
}

/// One launch and one synchronisation serve all of the tensors.
pub(crate) fn squared_norm(tensors: &[&Tensor]) -> Result<f32> {
    let tensors = tensors.iter().map(|tensor| to_operand(tensor)).collect::<Result<Vec<_>>>()?;
    let (list, sums) =
        (TensorList::upload(&tensors)?, alloc_uninit(tensors.len() * BLOCKS_PER_TENSOR, DType::F32)?);
    launch!("sum_squares", [BLOCKS_PER_TENSOR, tensors.len(), 1]; list.addresses, list.offsets, sums)?;
    Ok(sums.to_vec1::<f32>()?.iter().sum())
}

/// The memory of one slot. It is allocated once, and each expert that is paged in overwrites the last.
pub(crate) struct GpuSlot {
    /// Declared first, so that a copy under way is waited for before its target is freed.
    pending_copy: Mutex<Option<CopyEvent>>,
    weights: Tensor,
    /// The bf16 copy that the GEMMs read.
    rounded: Tensor,
    gradient: Mutex<Option<Tensor>>,
}

impl GpuSlot {
    pub(crate) fn new(weight_count: usize) -> Result<Self> {
        let ((pending_copy, gradient), weights) =
            (Default::default(), alloc_uninit(weight_count, DType::F32)?);
        Ok(Self { pending_copy, weights, rounded: alloc_uninit(weight_count, DType::BF16)?, gradient })
    }

    pub(crate) fn len(&self) -> usize {
        self.weights.elem_count()
    }

    /// Starts the copy. Kernels that are queued before the first use of this slot overlap with it.
    pub(crate) fn fill(&mut self, weights: &Tensor) -> Result<()> {
        *self.gradient.get_mut() = None;
        *self.pending_copy.get_mut() = Some(transfer::upload(weights, &self.weights)?);
        Ok(())
    }

    pub(crate) fn get_weights(&self) -> Result<&Tensor> {
        if let Some(copy) = self.pending_copy.lock().take() {
            copy.wait()?;
            launch!("round_weights", Grid::for_threads(self.len()); self.weights, self.rounded, self.len())?;
        }
        Ok(&self.weights)
    }

    pub(super) fn get_rounded_weights(&self) -> Result<Tensor> {
        self.get_weights().map(|_| self.rounded.clone())
    }

    /// The buffer in which the backward pass accumulates.
    pub(super) fn get_gradient(&self) -> Result<Tensor> {
        match &mut *self.gradient.lock() {
            Some(gradient) => Ok(gradient.clone()),
            none => Ok(none.insert(self.weights.zeros_like()?).clone()),
        }
    }

    pub(crate) fn take_gradient(&self) -> Option<Tensor> {
        self.gradient.lock().take()
    }

    pub(crate) fn step(
        &mut self,
        moments: &[Tensor; 2],
        gradient: &Tensor,
        config: AdamW,
    ) -> Result<[Tensor; 2]> {
        let weights = self.get_weights()?;
        step_into((weights, Some(&self.rounded)), weights, moments, gradient, config)
    }
}
