//! Adaptive depth: each position of a recurrence halts by its own probabilities, after PonderNet.

use candle_core::{DType, Result, Tensor, bail};

use crate::hardware::dispatch_cuda;

/// Added to a probability before its logarithm is taken.
pub(crate) const LOG_EPSILON: f64 = 1e-9;

/// One value for each position. It stays on the device, so that a GPU need not wait for the host after each step.
pub struct HaltingState {
    /// The probability of not having stopped.
    pub(crate) remaining: Tensor,
    /// As `u8`: whether the position takes the next step.
    pub active: Tensor,
    /// As `u8`: the steps that it has taken.
    pub step_counts: Tensor,
}

impl HaltingState {
    /// The state after a step that had these `probabilities` of stopping. `old` is `None` for the first step. A position
    /// halts once its probability of not having stopped is at most `min_remaining`.
    pub fn update(old: Option<&Self>, probabilities: &Tensor, min_remaining: f32) -> Result<Self> {
        let count = probabilities.elem_count();
        if old.is_some_and(|old| old.remaining.elem_count() != count) {
            bail!("{count} probabilities do not fit the halting state");
        }
        dispatch_cuda!(
            probabilities,
            crate::cuda::halting::update_halting(old, probabilities, min_remaining)
        );
        let continuing = probabilities.detach().flatten_all()?.affine(-1.0, 1.0)?;
        let (remaining, step_counts) = match old {
            Some(old) => ((&old.remaining * continuing)?, (&old.step_counts + &old.active)?),
            None => (continuing, Tensor::ones(count, DType::U8, probabilities.device())?),
        };
        Ok(Self { active: remaining.gt(min_remaining)?, remaining, step_counts })
    }
}

/// The loss of a recurrence whose positions may stop after any step.
#[derive(Clone, Copy)]
pub struct PonderLoss {
    /// The steps allowed. All probability that remains stops at the last.
    pub step_count: usize,
    /// The prior's probability of stopping at a step is `min_prior + (max_prior - min_prior) * exp(-loss)`.
    pub min_prior: f64,
    pub max_prior: f64,
    /// The share of the loss that is taken at the last computed step. The rest is the expectation over all steps.
    pub halted_share: f64,
    /// The weight in the objective of the KL divergence from the prior.
    pub prior_weight: f64,
}

impl PonderLoss {
    /// Each position's loss, which has no gradient, and its objective. `losses` and the `probabilities` of stopping are
    /// `[computed steps, positions]`, and their last row stands for every step that was not computed.
    pub fn forward(&self, losses: &Tensor, probabilities: &Tensor) -> Result<(Tensor, Tensor)> {
        let (computed_steps, count) = losses.dims2()?;
        if losses.shape() != probabilities.shape() || !(1..=self.step_count).contains(&computed_steps) {
            bail!(
                "{:?} and {:?} do not fit {} steps",
                losses.shape(),
                probabilities.shape(),
                self.step_count
            );
        }
        dispatch_cuda!(losses, crate::cuda::halting::ponder_loss(self, losses, probabilities));
        let mut remaining = Tensor::ones(count, DType::F32, losses.device())?;
        let mut prior_remaining = remaining.clone();
        let (mut expected, mut divergence) = (remaining.zeros_like()?, remaining.zeros_like()?);
        for step in 0..self.step_count {
            let row = step.min(computed_steps - 1);
            let loss = losses.get(row)?;
            let prior =
                loss.detach().neg()?.exp()?.affine(self.max_prior - self.min_prior, self.min_prior)?;
            let (stop, prior_stop) = match step + 1 == self.step_count {
                true => (remaining.clone(), prior_remaining.clone()),
                false => ((&remaining * probabilities.get(row)?)?, (&prior_remaining * prior)?),
            };
            let log = |probabilities: &Tensor| (probabilities + LOG_EPSILON)?.log();
            expected = (expected + (&stop * loss)?)?;
            divergence = (divergence + (&stop * (log(&stop)? - log(&prior_stop)?)?)?)?;
            (remaining, prior_remaining) = ((remaining - stop)?, (prior_remaining - prior_stop)?);
        }
        let halted = (losses.get(computed_steps - 1)? * self.halted_share)?;
        let loss = ((expected * (1.0 - self.halted_share))? + halted)?;
        Ok((loss.detach(), (loss + (divergence * self.prior_weight)?)?))
    }
}
