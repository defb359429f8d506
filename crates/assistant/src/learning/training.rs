//! The steps of one candidate: the lessons, with replay in between.

use std::sync::Arc;

use engine::corpus::{self, Piece};
use engine::{Excerpt, Goal, Model, Trunk};
use memory::Block;
use rand::prelude::*;
use snapshots::Manifest;

use super::blocks;
use super::candidate::Candidate;
use super::lessons::Lesson;
use super::regimen::Regimen;
use super::stored::{State, verdict_of};
use crate::{Assistant, Result};

pub(super) struct Training {
    pub model: Model,
    pub candidate: Arc<Candidate>,
    /// The caller may change its pace and replay before the first step.
    pub regimen: Regimen,
    /// Replay steps that are due.
    pub owed: f64,
    trunk: Arc<Trunk>,
    /// Earlier text of the owner's that the parent holds.
    samples: Vec<Block>,
    /// Empty on a byte trunk, which reads nothing that its owner did not give it.
    general: Vec<(&'static str, Piece)>,
    held_out_loss: Option<f64>,
    random: StdRng,
}

impl Training {
    /// A candidate that begins as `parent`, and replays `samples`.
    pub(super) fn begin(assistant: &Assistant, parent: &Manifest, samples: Vec<Block>) -> Result<Self> {
        let regimen = Regimen::of(parent, &assistant.settings())?;
        let candidate = Candidate::new(assistant, parent.objects.clone())?;
        Ok(Self {
            model: assistant.open_on(parent, candidate.clone())?,
            candidate,
            general: if regimen.byte { Vec::new() } else { corpus::replay() },
            regimen,
            owed: 0.0,
            trunk: assistant.trunk_for(&parent.base)?,
            samples,
            held_out_loss: verdict_of(parent)
                .and_then(|verdict| Some(verdict.loss_before? - verdict.gain?.value)),
            random: StdRng::seed_from_u64(State::of(parent)?.pool.steps),
        })
    }

    /// Learns these lessons' windows in a random order, and tells whether every loss was finite.
    pub(super) fn learn(&mut self, lessons: &[Lesson]) -> Result<bool> {
        let mut excerpts = Vec::new();
        for Lesson { block, .. } in lessons.iter().filter(|lesson| !lesson.block.text.trim().is_empty()) {
            excerpts.extend(blocks::excerpts(&self.trunk, block, self.window())?);
        }
        excerpts.shuffle(&mut self.random);
        for excerpt in excerpts {
            self.owed += self.regimen.replay;
            if !(self.step(&excerpt, Goal::Learn)? && self.pay(1.0)?) {
                return Ok(false);
            }
            self.model.tend(&self.regimen.growth, self.held_out_loss)?;
        }
        Ok(true)
    }

    /// Takes the replay steps still owed, so that even one short note is followed by one.
    pub(super) fn finish(&mut self) -> Result<bool> {
        self.pay(0.01)
    }

    fn window(&self) -> usize {
        self.regimen.window.min(self.model.context_limit())
    }

    fn pay(&mut self, from: f64) -> Result<bool> {
        while self.owed >= from {
            self.owed -= 1.0;
            if let Some((excerpt, goal)) = self.draw_replay()?
                && !self.step(&excerpt, goal)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn draw_replay(&mut self) -> Result<Option<(Excerpt, Goal)>> {
        let (own, window) = (self.random.random_bool(self.regimen.own_replay), self.window());
        if let Some(sample) = self.samples.choose(&mut self.random).filter(|_| own) {
            let excerpt = blocks::excerpts(&self.trunk, sample, window)?.into_iter().choose(&mut self.random);
            return Ok(excerpt.map(|excerpt| (excerpt, Goal::Learn)));
        }
        let Some((_, piece)) = self.general.choose(&mut self.random) else { return Ok(None) };
        Ok(self.trunk.built_in_excerpt(piece, window)?.map(|excerpt| (excerpt, Goal::Keep)))
    }

    fn step(&mut self, excerpt: &Excerpt, goal: Goal) -> Result<bool> {
        Ok(self.model.step(excerpt, goal, &self.regimen.pace)?)
    }
}
