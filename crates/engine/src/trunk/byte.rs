//! The byte trunk, after mini-AGI: two dense blocks, then one recurrent block whose feed-forward is the pool.
//! Each position goes round it, a row at a time, until it chooses to halt.

use std::sync::Arc;

use candle_core::{DType, Device, Tensor};
use kernels::{
    Attention, HaltingState, KvCache, PonderLoss, Rotary, checkpoint, choose_rows, cross_entropy, linear,
    linear_add, rms_norm, sigmoid, swiglu,
};
use rand::prelude::*;
use serde::{Deserialize, Serialize};

use crate::pool::{Pass, Seed, normal};
use crate::{Error, Result};

/// 256 bytes, four pairs of markers, and the end of a text.
const SYMBOLS: usize = 265;
const HEAD_SIZE: usize = 64;
const PRELUDE: usize = 2;
const EPSILON: f32 = 1e-6;
const DEVIATION: f32 = 0.02;
/// The prior's chance of stopping at a row that is sure and right. It falls to one in `mean_rows` as the row's
/// loss rises: under a prior that is the same for every byte, the hard ones learn to stop first.
const SURE_STOP: f64 = 0.8;
/// The share of the loss that is taken at the row where a position halted, which scoring and writing use.
const HALTED_SHARE: f64 = 0.5;
/// A position halts once its probabilities of having stopped sum to this.
const HALTING_THRESHOLD: f32 = 0.9;
/// Asking a GPU whether every position has halted makes the host wait, so it is asked only after this many rows. The
/// rows that it runs in vain change nothing.
const GPU_POLL_INTERVAL: usize = 4;
/// A training pass with more than this many state values in all of its rows recomputes attention in the backward pass.
/// That keeps the `reference` preset within an 8 GB GPU at its longest context.
const MAX_STORED_STATES: usize = 26_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(deny_unknown_fields)]
pub struct ByteShape {
    /// A multiple of 64, the size of a head.
    pub width: usize,
    pub dense_hidden: usize,
    pub mean_rows: f64,
    pub most_rows: usize,
    /// Where it starts, and the most that it grows to.
    pub context: [usize; 2],
}

/// How many rows a pass may take, and whether positions may halt before that.
#[derive(Clone, Copy)]
pub(crate) struct Depth {
    pub rows: usize,
    pub halting: bool,
    /// Whether the pass ends once every position has halted, which the host has to read from the device.
    pub early_exit: bool,
}

pub(crate) struct ByteTrunk {
    pub shape: ByteShape,
    attention: Attention,
}

/// The trunk's tensors, in the order of [`ByteTrunk::seed`]. Matrices are `[inputs, outputs]`. Before them comes the
/// table, `[width, symbols]`, which is the head and by its columns the embedding.
struct Weights<'a> {
    final_norm: &'a Tensor,
    stop: [&'a Tensor; 2],
    /// The two halves of the adapter: for the state, and for the prelude's output.
    adapter: [&'a Tensor; 2],
    /// Norm, queries-keys-values, output and second norm.
    core: &'a [Tensor; 4],
    /// The same four, then the two matrices of SwiGLU.
    prelude: &'a [[Tensor; 6]],
}

impl<'a> Weights<'a> {
    fn of(tensors: &'a [Tensor]) -> Result<Self> {
        if let [_table, final_norm, stop, stop_bias, from_state, from_input, blocks @ ..] = tensors
            && let Some((core, prelude)) = blocks.split_first_chunk()
            && prelude.len() == 6 * PRELUDE
        {
            let (stop, adapter) = ([stop, stop_bias], [from_state, from_input]);
            return Ok(Self { final_norm, stop, adapter, core, prelude: prelude.as_chunks().0 });
        }
        Err(Error::Mismatch("it does not hold a byte trunk".into()))
    }
}

/// What a pass made of each position.
pub(crate) struct Rows {
    /// For each row that ran: the head's input `[positions, width]`, and the chance to stop `[positions, 1]`.
    /// A position that has halted keeps both as they were.
    rows: Vec<(Tensor, Tensor)>,
    /// The rows that each position took, as `u8`. `None` without halting.
    pub taken: Option<Tensor>,
}

impl ByteTrunk {
    pub(super) fn new(shape: ByteShape) -> Result<Self> {
        let ByteShape { width, dense_hidden, mean_rows, most_rows, context: [shortest, longest] } = shape;
        let possible = width.is_multiple_of(HEAD_SIZE)
            && (1..=8192).contains(&width)
            && (1..=65_536).contains(&dense_hidden)
            && (1..=255).contains(&most_rows)
            && mean_rows > 1.0
            && (16..=longest).contains(&shortest)
            && longest <= 65_536;
        if !possible {
            return Err(Error::Unsupported(format!("no byte trunk has the shape {shape:?}")));
        }
        let frequencies: Vec<f32> = (0..32).map(|pair| 10_000f32.powf(-(pair as f32) / 32.0)).collect();
        let (heads, rotary) = (width / HEAD_SIZE, Some(Arc::new(Rotary::new(&frequencies, longest))));
        Ok(Self {
            shape,
            attention: Attention {
                heads,
                kv_heads: heads,
                head_size: HEAD_SIZE,
                rotary,
                causal: true,
                window: None,
            },
        })
    }

    pub(super) fn caches(&self) -> usize {
        PRELUDE + self.shape.most_rows
    }

    pub(crate) fn seed(&self) -> Result<Seed> {
        let (ByteShape { width, dense_hidden, .. }, cpu) = (self.shape, &Device::Cpu);
        // What is added to the residual stream starts smaller, as there are six such terms in a row's path.
        let small = DEVIATION / 6f32.sqrt();
        let random = &mut StdRng::seed_from_u64(1);
        let mut matrix = |rows, columns, deviation| {
            Tensor::from_vec(normal(random, rows * columns, deviation), (rows, columns), cpu)
        };
        let (ones, identity) = (Tensor::ones(width, DType::F32, cpu)?, Tensor::eye(width, DType::F32, cpu)?);
        let mut trunk = vec![matrix(width, SYMBOLS, DEVIATION)?, ones.clone(), matrix(width, 1, 0.0002)?];
        trunk.extend([Tensor::new(&[-2f32], cpu)?, identity.clone(), identity]);
        for block in 0..=PRELUDE {
            trunk.extend([
                ones.clone(),
                matrix(width, 3 * width, DEVIATION)?,
                matrix(width, width, small)?,
                ones.clone(),
            ]);
            if block > 0 {
                trunk.extend([
                    matrix(width, 2 * dense_hidden, DEVIATION)?,
                    matrix(dense_hidden, width, small)?,
                ]);
            }
        }
        Ok(Seed { sites: 1, width, deviations: [DEVIATION, small], trunk, context: self.shape.context[0] })
    }

    /// The number of rows for a training step: one more than a Poisson draw.
    pub(crate) fn draw_rows(&self, step: u64) -> usize {
        let poisson = rand_distr::Poisson::new(self.shape.mean_rows - 1.0);
        let extra = poisson.map_or(0.0, |poisson| poisson.sample(&mut StdRng::seed_from_u64(step)));
        self.shape.most_rows.min(1 + extra as usize)
    }

    pub(crate) fn embed(symbols: &[u32], table: &Tensor) -> Result<Tensor> {
        Ok(table.index_select(&Tensor::new(symbols, table.device())?, 1)?.t()?.contiguous()?)
    }

    /// The one forward pass, from the embeddings `x`. With `caches`, its positions follow those in them; without,
    /// gradients can flow.
    pub(crate) fn forward(
        &self,
        mut x: Tensor,
        mut caches: Option<&mut [KvCache]>,
        depth: Depth,
        pass: &mut Pass,
    ) -> Result<Rows> {
        let tensors = pass.trunk.clone();
        let Weights { final_norm, stop, adapter, core: [norm, qkv, out, second_norm], prelude } =
            Weights::of(&tensors)?;
        let recomputes = x.elem_count() * depth.rows > MAX_STORED_STATES;
        let attend = |inputs: [&Tensor; 3], cache: Option<&mut KvCache>| match cache {
            None if recomputes => {
                let attention = self.attention.clone();
                checkpoint(inputs, move |inputs| attention.forward(&project_heads(inputs)?))
            }
            cache => self.attention.run(&project_heads(inputs)?, cache),
        };
        for (block, [norm, qkv, out, second_norm, up, down]) in prelude.iter().enumerate() {
            x = linear_add(&attend([&x, norm, qkv], caches.as_mut().map(|all| &mut all[block]))?, out, &x)?;
            x = linear_add(&swiglu(&linear(&rms_norm(&x, second_norm, EPSILON)?, up)?)?, down, &x)?;
        }

        let from_input = linear(&x, adapter[1])?;
        let poll_interval = if x.device().is_cpu() { 1 } else { GPU_POLL_INTERVAL };
        let (mut state, mut halting, mut rows) = (None, None::<HaltingState>, Vec::new());
        for row in 0..depth.rows {
            let u = state
                .as_ref()
                .map_or(Ok(from_input.clone()), |state| linear_add(state, adapter[0], &from_input))?;
            let active = halting.as_ref().map(|halting| &halting.active);
            if let Some(active) = active.filter(|_| depth.early_exit && row.is_multiple_of(poll_interval))
                && !active.to_vec1::<u8>()?.contains(&1)
            {
                // Later positions may go deeper, and attend to these there: every state is frozen, so
                // each remaining row sees the same keys and values.
                if let Some(caches) = caches {
                    let heads = project_heads([&u, norm, qkv])?;
                    caches[PRELUDE + row..]
                        .iter_mut()
                        .try_for_each(|cache| self.attention.remember(&heads, cache))?;
                }
                break;
            }
            let attended = attend([&u, norm, qkv], caches.as_mut().map(|all| &mut all[PRELUDE + row]))?;
            let u = linear_add(&attended, out, &u)?;
            let next = pass.mix(0, &rms_norm(&u, second_norm, EPSILON)?, &u, None, active)?;
            let next = active
                .zip(state.as_ref())
                .map_or(Ok(next.clone()), |(active, state)| choose_rows(active, &next, state))?;

            let y = rms_norm(state.insert(next), final_norm, EPSILON)?;
            let probabilities = sigmoid(&linear_add(&y, stop[0], stop[1])?)?;
            if depth.halting {
                halting =
                    Some(HaltingState::update(halting.as_ref(), &probabilities, 1.0 - HALTING_THRESHOLD)?);
            }
            rows.push((y, probabilities));
        }
        Ok(Rows { rows, taken: halting.map(|halting| halting.step_counts) })
    }

    pub(crate) fn logits(states: &Tensor, table: &Tensor) -> Result<Tensor> {
        Ok(linear(states, table)?)
    }

    /// For each of the last positions, which predict `targets`: its loss, over the rows by the probability of stopping
    /// at each and at the row where it halted, and that loss plus `prior_weight` times the divergence from the prior.
    pub(crate) fn ponder(
        &self,
        Rows { rows, .. }: &Rows,
        targets: &[u32],
        (max_rows, prior_weight): (usize, f64),
        table: &Tensor,
    ) -> Result<(Tensor, Tensor)> {
        let concatenate_tails = |tensors: Vec<&Tensor>| {
            let tails =
                tensors.iter().map(|tensor| tensor.narrow(0, tensor.dim(0)? - targets.len(), targets.len()));
            Tensor::cat(&tails.collect::<Result<Vec<_>, _>>()?, 0)
        };
        let ((states, probabilities), shape) =
            (rows.iter().map(|(y, stop)| (y, stop)).unzip(), (rows.len(), targets.len()));
        let losses =
            cross_entropy(&linear(&concatenate_tails(states)?, table)?, &targets.repeat(rows.len()))?;
        let loss = PonderLoss {
            step_count: max_rows,
            min_prior: 1.0 / self.shape.mean_rows,
            max_prior: SURE_STOP,
            halted_share: HALTED_SHARE,
            prior_weight,
        };
        Ok(loss.forward(&losses.reshape(shape)?, &concatenate_tails(probabilities)?.reshape(shape)?)?)
    }
}

/// The queries, keys and values of `x`.
fn project_heads([x, norm, qkv]: [&Tensor; 3]) -> candle_core::Result<Tensor> {
    linear(&rms_norm(x, norm, EPSILON)?, qkv)
}

impl Rows {
    /// What the head reads at the row where each position halted.
    pub(crate) fn states(&self) -> Tensor {
        self.rows[self.rows.len() - 1].0.clone()
    }
}
