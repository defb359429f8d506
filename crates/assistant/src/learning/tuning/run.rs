//! One course, from its first step to the gate, and from there into a snapshot or away.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use engine::corpus::{self, Piece};
use engine::{Example, Tuner};
use memory::Learned;
use rand::prelude::*;
use snapshots::{Manifest, Source};

use super::course::{Course, Exercise, count_cases};
use super::types::{TuneMethod, TuneReport, TuneRequest};
use crate::learning::candidate::Candidate;
use crate::learning::gate::{self, Scored};
use crate::learning::permit::Permit;
use crate::learning::stored::{Marks, State};
use crate::learning::{Activity, Verdict};
use crate::{Assistant, Error, Result};

/// The rate rises over this many steps, while the moments settle, and then falls evenly to this share.
const WARM_UP: f64 = 8.0;
/// Distillation samples the replies for this many steps at once, so a reply is at most seven steps off-policy.
const SAMPLING_BATCH: usize = 8;
const LAST_SHARE: f64 = 0.1;
/// Tokens in a step of replay. Short ones can be taken often.
pub(super) const REPLAY_WINDOW: usize = 64;

pub(super) struct Run<'a> {
    pub assistant: &'a Assistant,
    pub permit: &'a Permit,
    pub request: &'a TuneRequest,
    pub course: &'a Course<'a>,
    pub report: &'a mut TuneReport,
}

/// A candidate that has been trained.
struct Tuned {
    candidate: Arc<Candidate>,
    /// The cases that it had time for.
    trained: BTreeSet<usize>,
    /// The held-out exercises, before and after. None if a step's loss was not finite.
    scored: Option<Vec<Scored>>,
}

impl Run<'_> {
    /// Fills in the report, and gives its reason. A candidate that improves at its examples and harms other
    /// subjects is trained again at half the rate, unless a rate or a time was ordered.
    pub(super) fn settle(&mut self) -> Result<String> {
        let Course { training, held_out, skipped, .. } = self.course;
        (self.report.examples, self.report.held_out) = (count_cases(training), count_cases(held_out));
        self.report.learned.skipped.clone_from(skipped);
        if let Some(reason) = self.course.shortfall(self.request) {
            return Ok(reason);
        }
        let once = self.request.rate.is_some() || self.request.minutes.is_some();
        let mut retries = if once { 0 } else { self.assistant.settings().gate.retries };
        loop {
            let Verdict { accepted, reason, gain, drift, bytes, .. } = self.attempt()?;
            let report = &mut self.report.learned;
            (report.accepted, report.saves, report.bytes) = (accepted, accepted.into(), bytes);
            (report.gain, report.drift) = (gain.map(|gain| gain.value), drift.map(|drift| drift.value));
            if accepted || retries == 0 || drift.is_none() {
                return Ok(reason);
            }
            (retries, report.rate) = (retries - 1, report.rate / 2.0);
        }
    }

    fn attempt(&mut self) -> Result<Verdict> {
        let (assistant, parent) = (self.assistant, self.assistant.current_snapshot()?);
        let Tuned { candidate, trained, scored } = self.train(&parent)?;
        let mut verdict = scored.as_deref().map_or_else(gate::broken, gate::judge_examples);
        self.report.before = verdict.loss_before.take();
        self.report.after = self.report.before.zip(verdict.gain).map(|(before, gain)| before - gain.value);

        let mut marks = Marks::default();
        if verdict.accepted {
            // Whatever is kept there is for adapters that this one is about to replace.
            assistant.home.clear_tuned_states()?;
            let settings = assistant.settings();
            let others;
            (others, marks) = assistant.check(
                &mut assistant.open_on(&parent, candidate.clone())?,
                &parent,
                &[],
                |scored| gate::is_tuned_inconclusive(scored, &settings),
            )?;
            verdict = Verdict { gain: verdict.gain, ..gate::judge_tuned(&others, &settings) };
        }
        let read = self.course.training.iter().filter(|exercise| trained.contains(&exercise.case));
        let (bytes, rate) = (read.map(|exercise| exercise.bytes).sum(), self.report.learned.rate);
        let verdict = Verdict { tuning: Some(self.course.method), rate, bytes, ..verdict };
        tracing::info!(accepted = verdict.accepted, rate, bytes, "tuned candidate checked");
        if !verdict.accepted {
            assistant.home.clear_tuned_states()?;
            return assistant.record_rejection(&parent, verdict);
        }
        // With no references, the next check takes them from this snapshot.
        marks.reference.clear();
        let state = State { marks, ..State::of(&parent)? };
        assistant.save(self.permit, &parent, &candidate, (&state, &verdict), || self.record(&trained))?;
        Ok(verdict)
    }

    fn train(&mut self, parent: &Manifest) -> Result<Tuned> {
        let (assistant, course) = (self.assistant, self.course);
        let candidate = Candidate::new(assistant, parent.objects.clone())?;
        let settings = assistant.settings().tuning;
        let mut tuner = Tuner::begin(assistant.open_snapshot(parent)?, settings.rank, settings.reach)?;
        let before = match course.method {
            // The model is its own reference until it has taken a step.
            TuneMethod::Dpo => vec![2f64.ln(); course.held_out.len()],
            _ => self.held_out_losses(&mut tuner)?,
        };
        let mut trained = BTreeSet::new();
        if !self.take_steps(&mut tuner, &mut trained)? {
            return Ok(Tuned { candidate, trained, scored: None });
        }
        let after = self.held_out_losses(&mut tuner)?;
        tuner.finish(&*candidate)?;

        let score = |(exercise, (before, after)): (&Exercise, (f64, f64))| {
            let (times, bytes) = exercise.weight();
            let [parent, candidate] = [before, after].map(|loss| loss * times as f64);
            Scored {
                subject: String::new(),
                read: true,
                fresh: true,
                bytes,
                reference: parent,
                parent,
                candidate,
            }
        };
        let scored = course.held_out.iter().zip(before.into_iter().zip(after)).map(score).collect();
        Ok(Tuned { candidate, trained, scored: Some(scored) })
    }

    fn held_out_losses(&self, tuner: &mut Tuner) -> Result<Vec<f64>> {
        let total = self.course.held_out.len();
        self.assistant.announce(Activity::Checking { done: 0, total });
        tuner.sample_replies(&list_examples(&self.course.held_out), false)?;
        let loss = |(done, exercise): (usize, &Exercise)| {
            self.assistant.announce(Activity::Checking { done, total });
            Ok(tuner.loss(&exercise.example)?)
        };
        self.course.held_out.iter().enumerate().map(loss).collect()
    }

    /// An example a step, in a new order on each pass, with replay in between. Tells whether every loss was finite.
    fn take_steps(&mut self, tuner: &mut Tuner, trained: &mut BTreeSet<usize>) -> Result<bool> {
        let (settings, mut random) = (self.assistant.settings(), StdRng::seed_from_u64(0));
        let (replay, mut owed, mut draw) = (self.replay()?, 0f64, StdRng::seed_from_u64(1));
        let pass = |_| {
            let mut order: Vec<&Exercise> = self.course.training.iter().collect();
            order.shuffle(&mut random);
            order
        };
        let (steps, began) = (self.course.passes * self.course.training.len(), Instant::now());
        let (mut timed_from, mut tokens) = (began, 0);
        let order: Vec<_> = (0..self.course.passes).flat_map(pass).collect();
        for (done, exercise) in order.iter().enumerate() {
            // With a time limit, the run is as far along as its steps or its minutes, whichever is further.
            let spent =
                self.request.minutes.map_or(0.0, |minutes| began.elapsed().as_secs_f64() / 60.0 / minutes);
            let progress = if done == 0 { 0.0 } else { spent.max(done as f64 / steps as f64) };
            if progress >= 1.0 {
                break;
            }
            let total = if done == 0 { steps } else { (done as f64 / progress).round() as usize };
            self.assistant.announce(Activity::Tuning { done, total });
            let share = ((done + 1) as f64 / WARM_UP).min(1.0) * (1.0 - (1.0 - LAST_SHARE) * progress);
            trained.insert(exercise.case);
            if done.is_multiple_of(SAMPLING_BATCH) {
                let batch = order[done..].iter().take(SAMPLING_BATCH);
                tuner.sample_replies(&list_examples(batch.copied()), true)?;
            }
            owed += settings.tuning.replay;
            let due: Vec<_> = (0..owed as usize).filter_map(|_| replay.choose(&mut draw)).collect();
            owed = owed.fract();
            for example in [&exercise.example].into_iter().chain(due) {
                if !tuner.step(example, settings.learning.optimiser, self.report.learned.rate * share)? {
                    return Ok(false);
                }
            }
            // The first step also packs the trunk's matrices for going backward.
            (timed_from, tokens) =
                if done == 0 { (Instant::now(), 0) } else { (timed_from, tokens + exercise.tokens) };
            self.report.tokens_per_s = tokens as f64 / timed_from.elapsed().as_secs_f64().max(f64::EPSILON);
        }
        Ok(true)
    }

    /// General prose, on which the model is held to what it predicted before. Not chats: those are to change.
    fn replay(&self) -> Result<Vec<Example<'static>>> {
        let (trunk, mut windows) =
            (self.assistant.trunk_for(&self.assistant.current_snapshot()?.base)?, Vec::new());
        for (_, piece) in corpus::replay() {
            if let Piece::Prose(text) = piece {
                windows.extend(trunk.excerpts(text, REPLAY_WINDOW)?.into_iter().map(Example::Replay));
            }
        }
        Ok(windows)
    }

    /// Notes what was trained on, and gives its sources, unless feedback was taken back in the meantime.
    fn record(&self, trained: &BTreeSet<usize>) -> Result<Vec<Source>> {
        let (assistant, method) = (self.assistant, self.course.method);
        let cases = || trained.iter().map(|index| &self.course.cases[*index]);
        if self.request.file.is_none() {
            let standing = assistant.feedback(method)?;
            if !cases().all(|case| standing.contains(case)) {
                return Err(Error::Cancelled);
            }
        }
        let paragraphs =
            cases().map(|case| (case.fingerprint(method), case.sources[0].hash.as_str())).collect();
        let learned = Learned { paragraphs, ..Learned::default() };
        assistant.database.record_learned(&learned, assistant.settings().learning.replay_samples)?;
        Ok(cases().flat_map(|case| case.sources.clone()).collect::<BTreeSet<_>>().into_iter().collect())
    }
}

fn list_examples<'a, 'b>(exercises: impl IntoIterator<Item = &'a Exercise<'b>>) -> Vec<&'a Example<'b>> {
    exercises.into_iter().map(|exercise| &exercise.example).collect()
}
