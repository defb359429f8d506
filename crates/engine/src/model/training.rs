//! Scoring an excerpt, and taking a step on one.

use candle_core::Tensor;
use kernels::{Target, head_losses};

use super::context::Context;
use super::{Excerpt, Model, Network};
use crate::pool::{Pass, WorkingSet};
use crate::trunk::{ByteTrunk, Caches, Depth};
use crate::{Growth, Optimiser, Result};

/// The context grows by a sixteenth while the last quarter of a window is this much easier, in nats per
/// byte, than the quarter before it, on average over at least this many windows.
const FAR_GAIN: (f64, u32) = (0.015, 200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Predict the excerpt's own text.
    Learn,
    /// Predict what the untouched trunk does, at every position. A byte trunk has none, and learns instead.
    Keep,
}

/// How a step is taken.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub optimiser: Optimiser,
    pub rate: f64,
    /// A new model's rate rises from zero over this many steps.
    pub warm_up: u64,
    /// The share of the rate at which a byte trunk learns.
    pub trunk_share: f64,
    /// Whether the text chooses its experts. Without, every step trains the same ones.
    pub swapping: bool,
}

/// A forward pass that is ready for its backward.
pub(crate) struct Forward {
    pub pass: Pass,
    pub objective: Tensor,
    losses: Vec<f32>,
}

impl Model {
    /// The loss on an excerpt, in nats. Scoring changes nothing, and no token affects an earlier one's loss.
    pub fn loss(&mut self, excerpt: &Excerpt) -> Result<f64> {
        Ok(self.token_losses(excerpt)?.into_iter().map(f64::from).sum())
    }

    /// The loss before any learning: a pretrained trunk's without its pool, and for bytes that of guessing.
    pub fn untouched_loss(&self, excerpt: &Excerpt) -> Result<f64> {
        Ok(self.untouched_losses(excerpt)?.into_iter().map(f64::from).sum())
    }

    /// For each token of a document's excerpt, the bytes that it completes and the nats that learning saves.
    pub fn savings(&mut self, excerpt: &Excerpt) -> Result<Vec<(usize, f32)>> {
        let before = self.untouched_losses(excerpt)?.into_iter();
        let saved = before.zip(self.token_losses(excerpt)?).map(|(before, now)| before - now);
        Ok(excerpt.widths.iter().copied().zip(saved).collect())
    }

    /// For each token of an excerpt, its loss and the rows taken to predict it. A pretrained trunk takes none.
    pub fn effort(&mut self, excerpt: &Excerpt) -> Result<Vec<(f32, u8)>> {
        let mut context = Context::new(&self.trunk);
        let losses = self.losses_in(&mut context, excerpt)?;
        let rows = context
            .depths
            .into_iter()
            .skip(excerpt.inputs().len() - losses.len())
            .chain(std::iter::repeat(0));
        Ok(losses.into_iter().zip(rows).collect())
    }

    pub(crate) fn token_losses(&mut self, excerpt: &Excerpt) -> Result<Vec<f32>> {
        self.losses_in(&mut Context::new(&self.trunk), excerpt)
    }

    fn losses_in(&mut self, context: &mut Context, excerpt: &Excerpt) -> Result<Vec<f32>> {
        let states = self.read(context, excerpt.inputs(), self.lower_of(excerpt)?.as_ref())?;
        Ok(self.losses(&excerpt.predicting(&states)?, excerpt.targets())?.to_vec1()?)
    }

    fn untouched_losses(&self, excerpt: &Excerpt) -> Result<Vec<f32>> {
        let Network::Pretrained(sited) = self.network() else {
            return Ok(vec![256f32.ln(); excerpt.targets().len()]);
        };
        Ok(self.losses(&excerpt.predicting(&sited.untouched(excerpt)?)?, excerpt.targets())?.to_vec1()?)
    }

    fn lower_of(&self, excerpt: &Excerpt) -> Result<Option<Tensor>> {
        let Network::Pretrained(sited) = self.network() else { return Ok(None) };
        sited.lower_of(excerpt).map(Some)
    }

    /// Takes one step, and tells whether the loss was finite.
    pub fn step(&mut self, excerpt: &Excerpt, goal: Goal, pace: &Pace) -> Result<bool> {
        let set = if pace.swapping { self.set_for(excerpt)? } else { self.pool.first_set() };
        let Forward { pass, objective, losses } = self.forward(excerpt, goal, &set, &pace.optimiser)?;
        let (gradients, finite) =
            (self.pool.gradients(&pass, &objective)?, objective.to_scalar::<f32>()?.is_finite());
        // The graph holds the experts as they were; without it, each is freed as it is stepped.
        drop(objective);
        if goal == Goal::Learn {
            self.pool.state.note_reading(excerpt.bytes(), &losses);
        }
        self.pool.step(pass, gradients, pace)?;
        self.forget_prompt();
        Ok(finite)
    }

    /// Prunes the pool, grows it and lengthens the context, when enough has been read since the last time.
    /// `held_out_loss` is the latest mean on unseen text, per byte.
    pub fn tend(&mut self, growth: &Growth, held_out_loss: Option<f64>) -> Result<()> {
        if self.pool.tend(growth, held_out_loss)? {
            self.forget_prompt();
            let state = &mut self.pool.state;
            if state.far_gain.1 >= FAR_GAIN.1 {
                let (sum, windows) = std::mem::take(&mut state.far_gain);
                let more = if sum / f64::from(windows) >= FAR_GAIN.0 { state.context / 16 } else { 0 };
                state.context = self.trunk.longest_context().min(state.context + more);
            }
        }
        Ok(())
    }

    /// Slots are fixed from a forward pass to its step, so the whole excerpt trains the experts that its
    /// first chunk asks for: those that would serve the rest of it.
    pub(crate) fn set_for(&mut self, excerpt: &Excerpt) -> Result<WorkingSet> {
        let mut context = Context::new(&self.trunk);
        let first = excerpt.inputs().len().min(self.pool.state.shape.first_chunk);
        self.read(&mut context, &excerpt.inputs()[..first], self.lower_of(excerpt)?.as_ref())?;
        Ok(self.pool.with_guest(self.set_after(&context)))
    }

    pub(crate) fn forward(
        &mut self,
        excerpt: &Excerpt,
        goal: Goal,
        set: &WorkingSet,
        optimiser: &Optimiser,
    ) -> Result<Forward> {
        let mut pass = self.pool.begin(set, true)?;
        let (losses, total) = match self.network() {
            Network::Pretrained(sited) => {
                let states = sited.upper(
                    excerpt.inputs(),
                    sited.lower_of(excerpt)?,
                    &mut Caches::None,
                    Some(&mut pass),
                )?;
                let losses = match goal {
                    Goal::Learn => self.losses(&excerpt.predicting(&states)?, excerpt.targets())?,
                    Goal::Keep => head_losses(
                        &states,
                        &sited.decoder.head,
                        Target::Teacher(&sited.untouched(excerpt)?),
                    )?,
                };
                (losses.clone(), losses)
            }
            Network::Byte(byte) => {
                let rows = self.fixed_rows.unwrap_or_else(|| byte.draw_rows(self.pool.state.steps));
                let (table, depth) = (
                    pass.trunk[0].clone(),
                    Depth { rows, halting: self.fixed_rows.is_none(), early_exit: true },
                );
                let ran =
                    byte.forward(ByteTrunk::embed(excerpt.inputs(), &table)?, None, depth, &mut pass)?;
                byte.ponder(&ran, excerpt.targets(), (rows, optimiser.halting_prior), &table)?
            }
        };
        // Over a fixed count, so that a token weighs the same in a short excerpt as in a long one.
        let loss = (total.sum_all()? / self.pool.state.shape.chunk as f64)?;
        Ok(Forward {
            objective: self.pool.objective(&pass, &loss, optimiser)?,
            pass,
            losses: losses.to_vec1()?,
        })
    }
}
