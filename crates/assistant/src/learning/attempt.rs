//! One candidate, from its parent to the gate, and from there into a snapshot or away.

use std::collections::HashSet;

use memory::{Block, Learned};

use snapshots::{Manifest, Source};

use super::lessons::{Lesson, whole};

use super::run::Run;
use super::stored::{Bookmark, State, verdict_of};
use super::training::Training;
use super::{LearningEvent, Verdict, blocks, gate};
use crate::{Error, Event, Result};

/// Replay-only steps that open a candidate whose parent is near a budget, and its multiple of the usual replay.
const REPAIR: (f64, f64) = (8.0, 3.0);

/// How much a byte trunk writes after a save, to show how far it has come.
const SAMPLE_BYTES: usize = 160;

/// The steps of a candidate that only repairs.
const REPAIR_ALONE: f64 = 64.0;

/// Which try at a batch this is.
#[derive(Clone, Copy, Default)]
pub(super) struct Try {
    /// Each retry halves the rate, unless one was ordered, and doubles the replay.
    pub retry: u32,
    /// Whether the batch is a part of one that failed every retry. Then a source is at fault, not the rate.
    pub isolating: bool,
    /// Whether to read nothing and only replay, because the parent is itself over a budget.
    pub repairing: bool,
}

impl Run<'_> {
    /// Trains a candidate on `lessons`, cutting them short if time is up, and saves it if the gate agrees.
    /// Beside a rejection, it tells whether the parent would have been rejected too.
    pub(super) fn attempt(
        &self,
        lessons: &mut Vec<Lesson>,
        Try { retry, isolating, repairing }: Try,
    ) -> Result<(Verdict, bool)> {
        let (assistant, settings) = (self.assistant, self.assistant.settings());
        let parent = assistant.current_snapshot()?;
        let State { mut controller, mut bookmark, .. } = State::of(&parent)?;

        let unread = HashSet::new();
        let samples = assistant.replayable(
            &parent,
            lessons,
            if repairing { &unread } else { &self.origins },
            self.order.is_some(),
        )?;
        let mut training = Training::begin(assistant, &parent, samples)?;

        let (ceiling, caution) = (training.regimen.pace.rate, 2f64.powi(retry as i32));
        let rate = self.request.rate.unwrap_or(ceiling * controller.scale / caution);
        *assistant.learning.rate.lock() = Some(rate);
        training.regimen.pace.rate = rate;
        if lessons.iter().all(|lesson| lesson.block.message.is_some()) {
            training.regimen.replay = training.regimen.chat_replay;
        }
        training.regimen.replay *= caution;
        if !controller.young
            && verdict_of(&parent).is_some_and(|verdict| gate::needs_repair(&verdict, &settings.gate))
        {
            (training.owed, training.regimen.replay) = (REPAIR.0, training.regimen.replay * REPAIR.1);
        }
        training.owed += if repairing { REPAIR_ALONE } else { 0.0 };
        let finite = if repairing { training.finish()? } else { self.read(&mut training, lessons)? };
        let (verdict, inherited, marks) = if finite {
            let (scored, marks) = assistant.check(&mut training.model, &parent, lessons, |scored| {
                gate::is_inconclusive(scored, &settings.gate, controller.young)
            })?;
            let inherited = gate::is_inherited(&scored, &settings.gate, controller.young);
            (gate::judge(&scored, &settings.gate, controller.young), inherited, marks)
        } else {
            (gate::broken(), false, Default::default())
        };
        let lessons = if repairing { &[] } else { &lessons[..] };
        let bytes = lessons.iter().map(|lesson| lesson.block.text.len()).sum();
        let verdict = Verdict { rate, bytes, ..verdict };
        tracing::info!(accepted = verdict.accepted, rate, bytes, "candidate checked");
        if self.request.dry_run {
            return Ok((verdict, inherited));
        }
        if !verdict.accepted {
            return Ok((assistant.record_rejection(&parent, verdict)?, inherited));
        }

        if self.request.rate.is_none() && !isolating && !repairing {
            let (weight, rules) =
                ((bytes as f64 / training.regimen.save_every as f64).min(1.0), &settings.learning.controller);
            controller.scale /= caution.powf(weight);
            match controller.young {
                true => controller.observe_young(&verdict, weight, settings.byte.rate / ceiling, rules),
                false => controller.observe(&verdict, weight, rules),
            }
        }
        if let (Some(order), Some(last), false) = (self.order.clone(), lessons.last(), isolating) {
            bookmark = Some(Bookmark { order, lessons: last.index + 1 });
        }
        let state = State { pool: training.model.flush()?, controller, marks, bookmark };
        assistant.save(&self.permit, &parent, &training.candidate, (&state, &verdict), || {
            self.record(&parent, lessons)
        })?;
        // The save stands even if the run is stopped while the sample is written.
        if training.regimen.byte
            && self.order.is_some()
            && let Ok(text) = training.model.continue_text("", SAMPLE_BYTES)
        {
            assistant.emit(Event::Learning(LearningEvent::Sample { text }));
        }
        Ok((verdict, false))
    }

    /// Tells whether every loss was finite.
    fn read(&self, training: &mut Training, lessons: &mut Vec<Lesson>) -> Result<bool> {
        let (mut done, mixed) = (0, training.regimen.mixed_lessons);
        for index in (0..lessons.len()).step_by(mixed) {
            if index > 0 && self.time_is_up()? {
                lessons.truncate(index);
                break;
            }
            self.show_progress(done);
            let group = &lessons[index..lessons.len().min(index + mixed)];
            if !training.learn(group)? {
                return Ok(false);
            }
            done += group.iter().map(|lesson| lesson.size).sum::<usize>();
        }
        training.finish()
    }

    /// Notes what the lessons leave in the database, and gives their sources.
    fn record(&self, parent: &Manifest, lessons: &[Lesson]) -> Result<Vec<Source>> {
        let assistant = self.assistant;
        if !self.still_allowed(lessons)? {
            return Err(Error::Cancelled);
        }
        let (settings, most) = (assistant.settings(), assistant.settings().gate.block_bytes);
        let sampled: Vec<Block> =
            lessons.iter().filter_map(|lesson| sample_of(&lesson.block, 2 * most)).collect();
        let mut learned = Learned::default();
        learned.samples.extend(sampled.iter().map(|block| (blocks::hash(&block.text), block)));
        for Lesson { block, held_out, .. } in lessons {
            learned.held_out.extend(held_out.iter().map(|block| (blocks::hash(&block.text), block)));
            let paragraphs =
                held_out.iter().chain([block]).flat_map(|part| blocks::paragraphs(&part.text, most));
            learned
                .paragraphs
                .extend(paragraphs.map(|paragraph| (blocks::fingerprint(paragraph), block.source.as_str())));
        }
        assistant.database.record_learned(&learned, settings.learning.replay_samples)?;

        let read: Vec<&str> = lessons.iter().map(|lesson| whole(&lesson.block.source)).collect();
        assistant.database.set_aside(&[], (&assistant.root_of(parent)?, &read))?;

        let source = |Lesson { block, .. }: &Lesson| Source {
            hash: block.source.clone(),
            origin: block.origin.clone(),
        };
        Ok(lessons.iter().map(source).collect())
    }
}

/// The start of a trained block, for replay.
fn sample_of(block: &Block, most: usize) -> Option<Block> {
    let text = blocks::packed(blocks::paragraphs(&block.text, most), most).into_iter().next()?;
    (!text.trim().is_empty()).then(|| Block { text, ..block.clone() })
}
