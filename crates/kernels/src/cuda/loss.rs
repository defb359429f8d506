//! Losses over a softmax: `loss.cuh`.

use candle_core::{DType, Result, Tensor};

use super::elementwise::scale_runs;
use super::launch::{Grid, NULL, alloc_uninit, launch};
use super::op::{record_inference_op, record_op, to_operand};
use crate::threads::give_way;
use crate::{BalanceLoss, OutputLayer, Router, Target};

/// The most logits that exist at once.
const MAX_LOGITS: usize = 32 << 20;

/// One loss for each row of `x`, and the gradient of each with respect to its row if `x` is tracked. A kernel has
/// yet to fill both.
fn record_losses(x: &Tensor) -> Result<(Tensor, Option<Tensor>)> {
    let (row_count, width) = x.dims2()?;
    if !x.track_op() {
        return Ok((record_inference_op("losses", x, row_count)?, None));
    }
    let gradients = alloc_uninit(x.shape(), DType::F32)?;
    let saved = gradients.clone();
    let losses =
        record_op("losses", [x], row_count, move |_, _, dy| Ok([Some(scale_runs(&saved, dy, width)?)]))?;
    Ok((losses, Some(gradients)))
}

pub(crate) fn cross_entropy(logits: &Tensor, tokens: &[u32]) -> Result<Tensor> {
    let ((row_count, width), (losses, gradients)) = (logits.dims2()?, record_losses(logits)?);
    let (logits, tokens) = (to_operand(logits)?, Tensor::new(tokens, logits.device())?);
    launch!("softmax_loss", [row_count, 1, 1]; logits, tokens, NULL, losses, gradients, width, 0f32)?;
    Ok(losses)
}

pub(crate) fn head_losses(states: &Tensor, head: &OutputLayer, target: Target) -> Result<Tensor> {
    let (row_count, OutputLayer { matrix, cap }) = (states.dim(0)?, head);
    let ((losses, gradients), vocabulary_size) = (record_losses(states)?, matrix.shape().0);
    let batch_size = MAX_LOGITS.div_ceil(vocabulary_size);
    for first in (0..row_count).step_by(batch_size) {
        give_way()?;
        let count = batch_size.min(row_count - first);
        let get_batch = |tensor: &Tensor| tensor.detach().narrow(0, first, count);
        let (tokens, teacher_logits) = match target {
            Target::Tokens(tokens) => (Some(Tensor::new(&tokens[first..][..count], states.device())?), None),
            Target::Teacher(teacher) => (None, Some(matrix.forward(&get_batch(teacher)?)?)),
        };
        let logits = matrix.forward(&get_batch(states)?)?;
        let dlogits = gradients.as_ref().map(|_| alloc_uninit(logits.shape(), DType::F32)).transpose()?;
        launch!("softmax_loss", [count, 1, 1];
            logits, tokens, teacher_logits, get_batch(&losses)?, dlogits, vocabulary_size, cap.unwrap_or(0.0))?;
        if let Some((gradients, dlogits)) = gradients.as_ref().zip(dlogits) {
            gradients.slice_set(&matrix.transposed().forward(&dlogits)?, 0, first)?;
        }
    }
    Ok(losses)
}

pub(crate) fn balance_loss(loss: &BalanceLoss, scores: &Tensor) -> Result<Tensor> {
    let ((row_count, width), (losses, gradients)) = (scores.dims2()?, record_losses(scores)?);
    let gradients = gradients.map_or_else(|| alloc_uninit(scores.shape(), DType::F32), Ok)?;
    let (loads, row_weights) =
        (Tensor::new(loss.loads, scores.device())?, Tensor::new(loss.row_weights, scores.device())?);
    launch!("balance_loss", Grid::for_warps(row_count);
        to_operand(scores)?, loss.router.map(Router::places), loads, row_weights, losses, gradients,
        row_count, width, loss.loads.len(), loss.z_weight as f32)?;
    losses.sum_all()
}
