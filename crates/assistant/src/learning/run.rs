//! A run of learning: batch after batch through the gate, with retries, until the material is read.

use std::collections::HashSet;
use std::time::Instant;

use memory::SetAside;

use super::attempt::Try;
use super::language::{LanguageFilter, NOT_LANGUAGE};
use super::lessons::{Lesson, Lessons, whole};
use super::material::{CHATS, Material};
use super::permit::Permit;
use super::regimen::Regimen;
use super::stored::State;
use super::{Activity, LearnReport, LearnRequest, Verdict, blocks, gate};
use crate::{Assistant, Error, Result, Skipped};

const MOST_PASSES: usize = 100;
pub(super) const STOPPED: &str = "Stopped. What had not yet passed the gate was discarded.";

pub(super) struct Run<'a> {
    pub assistant: &'a Assistant,
    pub request: &'a LearnRequest,
    pub origins: HashSet<String>,
    /// For a run over named paths, what its bookmark is known by.
    pub order: Option<String>,
    /// A background run makes one save, so that what to read next is decided afresh.
    background: bool,
    reads_chat: bool,
    pub permit: Permit,
    began: Instant,
    /// In bytes of material.
    done: usize,
    total: usize,
    rejections: usize,
    report: LearnReport,
}

pub(super) fn check_rate(rate: Option<f64>) -> Result<()> {
    let sensible = rate.is_none_or(|rate| rate > 0.0 && rate <= 10.0);
    sensible.then_some(()).ok_or_else(|| Error::Invalid("The rate must be above 0 and at most 10.".into()))
}

pub(super) fn check_order(rate: Option<f64>, passes: Option<usize>, minutes: Option<f64>) -> Result<()> {
    if passes.is_some_and(|passes| !(1..=MOST_PASSES).contains(&passes)) {
        return Err(Error::Invalid(format!("Passes must be from 1 to {MOST_PASSES}.")));
    }
    if !minutes.is_none_or(|minutes| minutes > 0.0) {
        return Err(Error::Invalid("The minutes must be above 0.".into()));
    }
    check_rate(rate)
}

impl Assistant {
    /// Reads, gates and saves. A rejection is a result, not an error.
    pub fn learn(&self, request: &LearnRequest) -> Result<LearnReport> {
        check_order(request.rate, request.passes, request.minutes)?;
        self.require_writer()?;
        self.current_snapshot()?;
        let named = self.material_under(&request.paths)?;
        let _running = self.take_over_learning();
        let report = if request.paths.is_empty() {
            let known = self.held_in(&*self.current_snapshot()?)?;
            self.run(self.allowed_material()?.without(&known), request, false)
        } else {
            self.run(named, request, false)
        };
        self.wake_learner();
        report
    }

    /// The caller holds the lock on running.
    pub(super) fn run(
        &self,
        material: Material,
        request: &LearnRequest,
        background: bool,
    ) -> Result<LearnReport> {
        let settings = &self.settings().learning;
        let permit = Permit {
            needs_folders: request.paths.is_empty() && material.turns() < material.items.len(),
            // While that is on, any run may replay chat turns.
            needs_chat: material.turns() > 0 || settings.learns_chat(),
            needs_rates: background.then(|| self.configured_rates()),
            ..Permit::default()
        };
        let mut run = Run {
            assistant: self,
            request,
            origins: material.origins(),
            order: None,
            background,
            reads_chat: material.turns() > 0,
            permit: permit.clone(),
            began: Instant::now(),
            done: 0,
            total: 0,
            rejections: 0,
            report: LearnReport {
                rate: request.rate.unwrap_or(self.learning_status()?.rate),
                ..LearnReport::default()
            },
        };
        let outcome = self.under(&permit, || run.read_all(material));
        *self.learning.rate.lock() = None;
        self.announce(Activity::Idle);
        match outcome {
            Err(Error::Cancelled) => run.report.reason = STOPPED.into(),
            other => other?,
        }
        if run.report.reason.is_empty() {
            let switched_off = request.paths.is_empty() && !self.settings().learning.learns_folders();
            let reason =
                if switched_off { "Learning from folders is off." } else { "There is nothing new to learn." };
            run.report.reason = reason.into();
        }
        Ok(LearnReport {
            snapshot: self.current_snapshot()?.id.clone(),
            seconds: run.began.elapsed().as_secs_f64(),
            ..run.report
        })
    }
}

impl<'a> Run<'a> {
    fn read_all(&mut self, material: Material) -> Result<()> {
        let regimen = Regimen::of(&*self.assistant.current_snapshot()?, &self.assistant.settings())?;
        let mut lessons = self.lessons(material, &regimen)?;
        self.total = lessons.remaining();
        // A dry run cannot build on its own saves, so it makes one candidate of everything.
        let save_every = if self.request.dry_run { usize::MAX } else { regimen.save_every };
        let mut language_filter = None;
        loop {
            let mut batch = lessons.next_batch(save_every)?;
            for skipped in lessons.skipped.drain(..) {
                if self.report.skipped.iter().all(|earlier| earlier.path != skipped.path) {
                    self.report.skipped.push(skipped);
                }
            }
            if batch.is_empty() {
                return Ok(());
            }
            // A byte trunk has no frozen model of language, and chat turns are too short to classify.
            if !regimen.byte && batch.iter().any(|lesson| lesson.block.message.is_none()) {
                self.assistant.or_on_processor(|| self.drop_noise(&mut batch, &mut language_filter))?;
            }
            let newly_held_out: usize = batch.iter().map(|lesson| lesson.held_out.len()).sum();
            if regimen.byte
                && self.assistant.database.held_out_blocks()?.len() + newly_held_out < gate::ENOUGH_BLOCKS
            {
                self.report.reason = gate::NOTHING_HELD_OUT.into();
                return Ok(());
            }
            if !self.settle(batch, &mut lessons)?
                || self.time_is_up()?
                || self.background && self.report.accepted
            {
                return Ok(());
            }
        }
    }

    /// Paths that the owner names are read whole, even if they were read before, unless the same order was
    /// interrupted: then it goes on from its last save.
    fn lessons(&mut self, material: Material, regimen: &Regimen) -> Result<Lessons<'a>> {
        let (assistant, request, snapshot) =
            (self.assistant, self.request, self.assistant.current_snapshot()?);
        if request.paths.is_empty() {
            let known =
                if self.background { assistant.settled_hashes()? } else { assistant.held_in(&snapshot)? };
            return Lessons::new(
                assistant,
                material,
                known,
                (request.passes.unwrap_or(1), regimen.part_bytes),
            );
        }
        let until_time_is_up = regimen.byte && request.minutes.is_some() && !request.dry_run;
        let passes = request.passes.unwrap_or(if until_time_is_up { MOST_PASSES } else { 1 });
        let files: Vec<_> = material.items.iter().map(|item| (&item.origin, item.bytes)).collect();
        let order = blocks::hash(&format!("{passes} {files:?}"));
        let from_the_start =
            || Lessons::new(assistant, material.clone(), HashSet::new(), (passes, regimen.part_bytes));
        let bookmark = State::of(&snapshot)?.bookmark.filter(|bookmark| bookmark.order == order);
        self.order = Some(order);
        let mut lessons = from_the_start()?;
        if lessons.skip(bookmark.map_or(0, |bookmark| bookmark.lessons))? {
            Ok(lessons)
        } else {
            from_the_start()
        }
    }

    /// Gets as much of a batch saved as the gate allows, and tells whether the run may go on. A batch that
    /// fails every retry is halved until the source at fault stands alone.
    fn settle(&mut self, batch: Vec<Lesson>, lessons: &mut Lessons) -> Result<bool> {
        let gate = self.assistant.settings().gate;
        // A rate that was ordered is tried once: if it is too high, no file is to blame.
        let once = self.request.rate.is_some() || self.request.dry_run;
        let mut pending = vec![(batch, Try::default())];
        while let Some((mut batch, this_try)) = pending.pop() {
            if batch.iter().all(|lesson| lesson.block.text.trim().is_empty()) {
                continue;
            }
            let (verdict, inherited) =
                self.assistant.or_on_processor(|| self.attempt(&mut batch, this_try))?;
            self.note(&verdict);
            if this_try.repairing {
                if !verdict.accepted {
                    return Ok(false);
                }
                pending.push((batch, Try { repairing: false, ..this_try }));
                continue;
            }
            if verdict.accepted {
                self.done += batch.iter().map(|lesson| lesson.size).sum::<usize>();
                continue;
            }
            self.rejections += 1;
            if once || self.rejections >= gate.most_rejections || self.time_is_up()? {
                return Ok(false);
            }
            let mut sources: Vec<String> =
                batch.iter().map(|lesson| whole(&lesson.block.source).to_owned()).collect();
            sources.sort();
            sources.dedup();
            if inherited {
                pending.push((batch, Try { repairing: true, ..this_try }));
            } else if this_try.retry < gate.retries {
                pending.push((batch, Try { retry: this_try.retry + 1, ..this_try }));
            } else if let [only] = &sources[..] {
                self.set_aside(only, &batch[0], &verdict.reason)?;
                lessons.drop_source(&batch[0].block);
            } else {
                let middle = sources[sources.len() / 2].as_str();
                let (first, second) =
                    batch.into_iter().partition(|lesson| whole(&lesson.block.source) < middle);
                pending.extend([second, first].map(|half| (half, Try { isolating: true, ..this_try })));
            }
        }
        Ok(true)
    }

    /// Removes the lessons that are not language from `batch`, and sets them aside. `filter` is calibrated on
    /// first use, and stays empty after an error, so that a retry on another device calibrates it again.
    fn drop_noise(&mut self, batch: &mut Vec<Lesson>, filter: &mut Option<LanguageFilter>) -> Result<()> {
        let calibrate =
            || LanguageFilter::calibrate(self.assistant.open_snapshot(&*self.assistant.current_snapshot()?)?);
        let Some(calibrated) = filter.take().map_or_else(calibrate, |kept| Ok(Some(kept)))? else {
            return Ok(());
        };
        for index in (0..batch.len()).rev() {
            if batch[index].block.message.is_none() && calibrated.is_noise(&batch[index].block.text)? {
                let lesson = batch.remove(index);
                self.done += lesson.size;
                if self.report.reason.is_empty() {
                    self.report.reason = format!("Not learned. {NOT_LANGUAGE}");
                }
                self.set_aside(&lesson.block.source, &lesson, NOT_LANGUAGE)?;
            }
        }
        *filter = Some(calibrated);
        Ok(())
    }

    fn set_aside(&mut self, source: &str, lesson: &Lesson, reason: &str) -> Result<()> {
        let (origin, reason) = (lesson.block.origin.clone(), reason.to_owned());
        let skipped = Skipped { path: origin.clone().into(), reason: reason.clone() };
        if !self.report.skipped.contains(&skipped) {
            self.report.skipped.push(skipped);
        }
        if self.request.dry_run {
            return Ok(());
        }
        let root = self.assistant.root_of(&*self.assistant.current_snapshot()?)?;
        Ok(self.assistant.database.set_aside(
            &[SetAside { root: root.clone(), source: source.into(), origin, reason }],
            (&root, &[]),
        )?)
    }

    /// The report totals the accepted saves. Until there is one, it shows the latest rejection.
    fn note(&mut self, verdict: &Verdict) {
        let report = &mut self.report;
        report.reason.clone_from(&verdict.reason);
        if report.accepted && !verdict.accepted {
            report.reason = format!("Saved in part. The rest: {}", verdict.reason);
            return;
        }
        if !report.accepted {
            (report.bytes, report.gain) = (0, None);
        }
        report.accepted = verdict.accepted;
        report.saves += usize::from(verdict.accepted && !self.request.dry_run);
        report.bytes += verdict.bytes;
        report.rate = verdict.rate;
        report.drift = verdict.drift.map(|drift| drift.value);
        report.gain = verdict.gain.map(|gain| gain.value + report.gain.unwrap_or(0.0)).or(report.gain);
    }

    pub(super) fn show_progress(&self, into_batch: usize) {
        let done = self.done + into_batch;
        // With a time limit, the end is wherever the present speed will have got to by then.
        let limit = self
            .request
            .minutes
            .filter(|_| done > 0)
            .map(|minutes| done as f64 * 60.0 * minutes / self.began.elapsed().as_secs_f64());
        let total = limit.map_or(self.total, |limit| self.total.min(limit as usize)).max(done);
        self.assistant.announce(Activity::Reading { done, total });
    }

    /// Whether to go to the gate with what has been read: the minutes are spent, the power is
    /// unplugged, or a chat awaits its turn.
    pub(super) fn time_is_up(&self) -> Result<bool> {
        let spent =
            self.request.minutes.is_some_and(|minutes| self.began.elapsed().as_secs_f64() > 60.0 * minutes);
        let assistant = self.assistant;
        Ok(spent
            || self.background
                && (assistant.saves_battery() || !self.reads_chat && assistant.chat_is_due()?))
    }

    /// False if a folder was removed or paused, or a message withdrawn, while the candidate read it.
    pub(super) fn still_allowed(&self, lessons: &[Lesson]) -> Result<bool> {
        if !self.request.paths.is_empty() {
            return Ok(true);
        }
        let items = self.assistant.allowed_material()?.items;
        let hashes: HashSet<_> = items.iter().filter_map(|item| item.hash()).collect();
        // A note that was edited since is still the same note.
        let files: HashSet<_> =
            items.iter().filter(|item| item.subject != CHATS).map(|item| &item.origin).collect();
        Ok(lessons.iter().all(|Lesson { block, .. }| {
            hashes.contains(whole(&block.source)) || files.contains(&block.origin)
        }))
    }
}
