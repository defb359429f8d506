//! Adaptive depth: `halting.cuh`.

use candle_core::{DType, Result, Tensor};

use super::elementwise::scale_runs;
use super::launch::{Grid, alloc_uninit, launch};
use super::op::{record_op, to_operand};
use crate::halting::LOG_EPSILON;
use crate::{HaltingState, PonderLoss};

pub(crate) fn update_halting(
    old: Option<&HaltingState>,
    probabilities: &Tensor,
    min_remaining: f32,
) -> Result<HaltingState> {
    let count = probabilities.elem_count();
    let [remaining, active, step_counts] =
        [DType::F32, DType::U8, DType::U8].map(|dtype| alloc_uninit(count, dtype));
    let new = HaltingState { remaining: remaining?, active: active?, step_counts: step_counts? };
    launch!("update_halting", Grid::for_threads(count);
        to_operand(probabilities)?,
        old.map(|old| &old.remaining), old.map(|old| &old.active), old.map(|old| &old.step_counts),
        new.remaining, new.active, new.step_counts, count, min_remaining)?;
    Ok(new)
}

pub(crate) fn ponder_loss(
    loss: &PonderLoss,
    losses: &Tensor,
    probabilities: &Tensor,
) -> Result<(Tensor, Tensor)> {
    let PonderLoss { step_count, min_prior, max_prior, halted_share, prior_weight } = *loss;
    let ((computed_steps, count), expected) = (losses.dims2()?, alloc_uninit(losses.dim(1)?, DType::F32)?);
    let gradients = [alloc_uninit(losses.shape(), DType::F32)?, alloc_uninit(losses.shape(), DType::F32)?];
    let saved = gradients.clone();
    let objectives = record_op("ponder_loss", [losses, probabilities], count, move |_, _, dy| {
        Ok([Some(scale_runs(&saved[0], dy, 1)?), Some(scale_runs(&saved[1], dy, 1)?)])
    })?;
    launch!("ponder_loss", Grid::for_threads(count);
        to_operand(losses)?, to_operand(probabilities)?, expected, objectives, gradients[0], gradients[1],
        alloc_uninit((step_count, count, 2), DType::F32)?, count, computed_steps, step_count,
        min_prior as f32, max_prior as f32, halted_share as f32, prior_weight as f32, LOG_EPSILON as f32)?;
    Ok((expected, objectives))
}
