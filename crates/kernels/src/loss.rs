//! The output layer and its loss in one op, so that a window's logits never exist all at once.

use candle_core::{Result, Tensor, bail};

use crate::hardware::dispatch_cuda;
use crate::math::{add_scaled, dot, sigmoid, softmax};
use crate::op::{row, unary, values};
use crate::output::{by_rows, by_stretches};
use crate::simd::dispatch;
use crate::{Frozen, threads};

/// Rows whose logits are held together.
const BAND: usize = 96;

/// From the last states to logits.
#[derive(Clone)]
pub struct OutputLayer {
    pub matrix: Frozen,
    /// Each logit `z` becomes `cap * tanh(z / cap)`.
    pub cap: Option<f32>,
}

impl OutputLayer {
    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let raw = self.matrix.forward(states)?;
        let Some(cap) = self.cap else { return Ok(raw) };
        dispatch_cuda!(raw, (raw / f64::from(cap))?.tanh()? * f64::from(cap));
        let logits = capped(&values(&raw)?, cap);
        unary("soft_cap", &raw, (logits, raw.shape()), move |raw, dy| {
            Ok(before_cap(&capped(raw, cap), cap, dy))
        })
    }

    fn logits(&self, states: &[f32]) -> Vec<f32> {
        let raw = self.matrix.multiply(states);
        self.cap.map(|cap| capped(&raw, cap)).unwrap_or(raw)
    }
}

fn capped(raw: &[f32], cap: f32) -> Vec<f32> {
    by_stretches(raw.len(), |range, logits| {
        dispatch!(for (logit, raw) in logits.iter_mut().zip(&raw[range.clone()]) {
            *logit = cap * (2.0 * sigmoid(raw * (2.0 / cap)) - 1.0);
        })
    })
}

/// The gradient of the raw logits, from that of the capped ones.
fn before_cap(capped: &[f32], cap: f32, dy: &[f32]) -> Vec<f32> {
    by_stretches(dy.len(), |range, dx| {
        dispatch!(
            for ((dx, dy), logit) in dx.iter_mut().zip(&dy[range.clone()]).zip(&capped[range.clone()]) {
                *dx = dy * (1.0 - (logit / cap).powi(2));
            }
        )
    })
}

/// What each position should predict.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// The loss is the cross-entropy of this token.
    Tokens(&'a [u32]),
    /// The loss is the divergence from what `head` predicts from these states.
    Teacher(&'a Tensor),
}

/// One loss for each row of `states`, in nats.
pub fn head_losses(states: &Tensor, head: &OutputLayer, target: Target) -> Result<Tensor> {
    let (rows, (vocabulary, width)) = (head.matrix.rows_of(states)?, head.matrix.shape());
    let fits = match target {
        Target::Tokens(tokens) => {
            tokens.len() == rows && tokens.iter().all(|token| (*token as usize) < vocabulary)
        }
        Target::Teacher(teacher) => teacher.shape() == states.shape(),
    };
    if !fits {
        bail!("the targets do not fit {rows} positions and {vocabulary} tokens");
    }
    dispatch_cuda!(states, crate::cuda::loss::head_losses(states, head, target));
    let (mut losses, mut slopes) = (Vec::with_capacity(rows), Vec::new());
    for (band, inputs) in values(states)?.chunks(BAND * width).enumerate() {
        threads::give_way()?;
        let mut logits = head.logits(inputs);
        let kept = head.cap.filter(|_| states.track_op()).map(|cap| (logits.clone(), cap));
        // Each row of logits becomes its own gradient.
        let positions = logits.chunks_exact_mut(vocabulary);
        losses.extend(match target {
            Target::Tokens(tokens) => {
                threads::map(positions.zip(&tokens[band * BAND..]), |(logits, token)| {
                    dispatch!(surprise(logits, *token as usize))
                })
            }
            Target::Teacher(teacher) => {
                let mut taught = head.logits(&values(teacher)?[band * BAND * width..][..inputs.len()]);
                threads::map(positions.zip(taught.chunks_exact_mut(vocabulary)), |(logits, taught)| {
                    dispatch!(divergence(logits, taught))
                })
            }
        });
        if states.track_op() {
            let gradient = kept.map(|(capped, cap)| before_cap(&capped, cap, &logits)).unwrap_or(logits);
            slopes.extend(head.matrix.transposed().multiply(&gradient));
        }
    }
    with_slopes("head_losses", states, losses, slopes)
}

/// The nats that each row of `logits` spends on its target.
pub fn cross_entropy(logits: &Tensor, targets: &[u32]) -> Result<Tensor> {
    let (rows, width) = logits.dims2()?;
    if targets.len() != rows || targets.iter().any(|target| *target as usize >= width) {
        bail!("the targets do not fit {rows} positions and {width} tokens");
    }
    dispatch_cuda!(logits, crate::cuda::loss::cross_entropy(logits, targets));
    let (mut slopes, mut losses) = (values(logits)?.to_vec(), Vec::with_capacity(rows));
    dispatch!(for (logits, target) in slopes.chunks_exact_mut(width).zip(targets) {
        losses.push(surprise(logits, *target as usize));
    });
    with_slopes("cross_entropy", logits, losses, slopes)
}

/// Records one loss for each row of `x`, whose gradients are already known.
fn with_slopes(name: &'static str, x: &Tensor, losses: Vec<f32>, slopes: Vec<f32>) -> Result<Tensor> {
    let (rows, width) = x.dims2()?;
    unary(name, x, (losses, rows), move |_, dy| {
        Ok(by_rows(rows, width, |index, dx| dispatch!(add_scaled(dx, dy[index], row(&slopes, width, index)))))
    })
}

#[inline(always)]
fn surprise(logits: &mut [f32], token: usize) -> f32 {
    let wanted = logits[token];
    let loss = softmax(logits) - wanted;
    logits[token] -= 1.0;
    loss
}

#[inline(always)]
fn divergence(logits: &mut [f32], taught: &mut [f32]) -> f32 {
    let mut gaps = taught.to_vec();
    add_scaled(&mut gaps, -1.0, logits);
    let loss = softmax(logits) - softmax(taught) + dot(taught, &gaps);
    add_scaled(logits, -1.0, taught);
    loss
}
