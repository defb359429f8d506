//! The background indexer. Each kind of work has a thread, so that a saved note waits for none of the
//! others: one follows hints, one scans whole folders, one reads notes, one reads documents, one embeds
//! at the lowest priority, one embeds what was just saved at the usual one, and one drops unused vectors.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use ingest::Watcher;
use memory::FolderId;
use parking_lot::Mutex;

use super::backlog::Lane;
use super::rules::{Rules, state_of};
use super::schedule::Signal;
use super::{FolderState, IndexReport, IndexStage, LibraryEvent};
use crate::{Assistant, Error, Event, Problem, Result};

/// A polled folder rests this many times as long as its scan took, so a large one cannot occupy a core.
const REST_PER_SCAN: u32 = 50;

const FOREVER: Duration = Duration::MAX;
const RETRY: Duration = Duration::from_secs(30);

struct Indexer<'a> {
    assistant: &'a Assistant,
    watcher: Mutex<Watcher>,
    /// Folders whose changes raise no events.
    polled: Mutex<HashSet<FolderId>>,
}

/// A folder as its last scan found it.
struct Scan {
    epoch: u64,
    state: FolderState,
    identity: Option<i64>,
    ended: Instant,
    took: Duration,
}

impl Assistant {
    /// Keeps the index in step with the folders until shutdown.
    pub(crate) fn run_indexer(&self) {
        let schedule = &self.library.schedule;
        let hinted = schedule.clone();
        let watcher = Mutex::new(Watcher::new(move |hint| hinted.hint(hint)));
        let indexer = &Indexer { assistant: self, watcher, polled: Mutex::default() };
        thread::scope(|scope| {
            scope.spawn(|| indexer.repeat(&schedule.hinted, || indexer.follow_hints()));
            for lane in [Lane::Quick, Lane::Slow] {
                scope.spawn(move || indexer.repeat(&schedule.jobs[lane as usize], || indexer.read(lane)));
            }
            scope.spawn(|| {
                indexer.repeat(&schedule.vectors, || {
                    engine::in_background(|| self.embed_waiting(false)).map(|()| FOREVER)
                });
            });
            scope.spawn(|| {
                indexer.repeat(&schedule.urgent_vectors, || self.embed_waiting(true).map(|()| FOREVER))
            });
            scope.spawn(|| indexer.repeat(&schedule.changed, || indexer.sweep_when_calm()));
            let (mut scans, mut settings) = (HashMap::new(), self.settings());
            indexer.repeat(&schedule.review, || {
                if std::mem::replace(&mut settings, self.settings()).library != settings.library {
                    self.change_rules(|| Ok(()))?;
                }
                indexer.scan_due(&mut scans)
            });
        });
    }

    pub(crate) fn wake_indexer(&self) {
        self.library.schedule.wake_all();
    }
}

impl Indexer<'_> {
    /// Runs `work` whenever `signal` is raised, and at the latest after the time that it returns.
    fn repeat(&self, signal: &Signal, mut work: impl FnMut() -> Result<Duration>) {
        let mut reported = None;
        while !self.assistant.stopping() {
            let result = catch_unwind(AssertUnwindSafe(&mut work)).unwrap_or_else(|_| {
                Err(Error::Invalid("Indexing met an internal error, and will try again.".into()))
            });
            let problem = result.as_ref().err().map(Problem::from);
            match &result {
                Err(error) if problem != reported && !self.assistant.stopping() => {
                    self.assistant.report(error)
                }
                _ => {}
            }
            reported = problem;
            // The work may have waited on the signal too, and used up the one that told of the shutdown.
            if !self.assistant.stopping() {
                signal.wait(result.unwrap_or(RETRY));
            }
        }
    }

    fn follow_hints(&self) -> Result<Duration> {
        let settings = self.assistant.settings();
        let [settle, at_most] = [settings.library.settle_seconds, settings.library.max_settle_seconds]
            .map(Duration::from_secs_f64);
        let (places, more) = self.assistant.library.schedule.take_settled(settle, at_most);
        if places.iter().any(|place| ingest::is_ignore_file(place)) {
            self.assistant.change_rules(|| Ok(()))?;
        }
        if !places.is_empty() {
            let (epoch, folders) = self.assistant.rules()?;
            self.reconcile(epoch, &folders, &places)?;
            if folders.iter().any(|rules| places.contains(&rules.folder.path)) {
                self.assistant.library.schedule.review.raise();
            }
        }
        if more {
            // Sleeps through the events of a burst, which would each wake this thread.
            thread::sleep(settle.min(Duration::from_secs(1)) / 6);
        }
        Ok(if more { Duration::ZERO } else { FOREVER })
    }

    /// Scans each folder that is new, has come or gone, has lost events, or has not been scanned for long.
    fn scan_due(&self, scans: &mut HashMap<FolderId, Scan>) -> Result<Duration> {
        let assistant = self.assistant;
        let settings = assistant.settings();
        let [poll, rescan] =
            [settings.library.poll_seconds, settings.library.rescan_seconds].map(Duration::from_secs_f64);
        if assistant.library.schedule.take_overflow() {
            scans.clear();
        }
        let (current, folders) = (assistant.epoch(), assistant.database.folders()?);
        let watched = scans.len();
        scans.retain(|id, _| folders.iter().any(|folder| folder.id == *id));
        if scans.len() < watched {
            self.watcher
                .lock()
                .retain(|directory| folders.iter().any(|folder| directory.starts_with(&folder.path)));
        }

        let (mut due, mut is_news) = (HashMap::new(), false);
        for folder in &folders {
            let (state, identity) = (state_of(folder), ingest::directory_identity(&folder.path));
            let rest = if self.polled.lock().contains(&folder.id) { poll } else { rescan };
            let last = scans.get(&folder.id);
            let last =
                last.filter(|last| (last.epoch, last.state, last.identity) == (current, state, identity));
            if last.is_none_or(|last| last.ended.elapsed() >= rest.max(last.took * REST_PER_SCAN)) {
                due.insert(folder.id, (state, identity));
                is_news |= last.is_none();
            }
        }
        if !due.is_empty() {
            let started = Instant::now();
            let (epoch, mut all) = assistant.rules()?;
            all.retain(|rules| due.contains_key(&rules.folder.id));
            let roots: Vec<PathBuf> = all.iter().map(|rules| rules.folder.path.clone()).collect();
            let files_to_read = self.reconcile(epoch, &all, &roots)?;
            let (ended, took) = (Instant::now(), started.elapsed());
            let scan = |(id, (state, identity))| (id, Scan { epoch: current, state, identity, ended, took });
            scans.extend(due.into_iter().map(scan));
            if is_news {
                assistant.emit(Event::Library(LibraryEvent::Scanned { files_to_read }));
            }
        }
        Ok(if folders.is_empty() { FOREVER } else { poll.min(rescan) })
    }

    /// Surveys `places`, stores what needs no reading and queues the rest, whose number it returns.
    fn reconcile(&self, epoch: u64, folders: &[Arc<Rules>], places: &[PathBuf]) -> Result<usize> {
        let assistant = self.assistant;
        let schedule = &assistant.library.schedule;
        let mut watch = |rules: &Rules, directory: &Path| {
            if !self.watcher.lock().watch(&rules.folder.path, directory) {
                self.polled.lock().insert(rules.folder.id);
            }
        };
        let survey = assistant.survey(folders, places, &mut watch)?;
        let (count, has_changes) = (survey.jobs.len(), !survey.changes.is_empty());

        // Queued before anything is removed, so that no sweep takes the vectors of a renamed file.
        let mut backlog = schedule.backlog.lock();
        survey.jobs.into_iter().for_each(|job| backlog.push(job));
        let remaining: Vec<usize> = folders.iter().map(|rules| backlog.unfinished(rules.folder.id)).collect();
        drop(backlog);
        for (rules, remaining) in folders.iter().zip(remaining) {
            assistant.measure(&rules.folder, IndexStage::Reading, remaining);
        }
        if count > 0 {
            schedule.jobs.iter().for_each(Signal::raise);
        }
        assistant.commit(epoch, survey.changes, Some)?;
        if has_changes {
            self.note_change();
        }
        Ok(count)
    }

    fn read(&self, lane: Lane) -> Result<Duration> {
        let schedule = &self.assistant.library.schedule;
        if schedule.backlog.lock().has_jobs(lane) {
            let mut report = IndexReport::default();
            let result =
                self.assistant.read_lane(&schedule.backlog, lane, &mut report, &|| schedule.wake_embedding());
            // The jobs of a batch that could not be stored are lost, as events would be.
            result.inspect_err(|_| schedule.hint(ingest::Hint::Overflow))?;
            self.note_change();
        }
        Ok(FOREVER)
    }

    fn note_change(&self) {
        let schedule = &self.assistant.library.schedule;
        schedule.changed.raise();
        schedule.wake_embedding();
        self.assistant.announce_change();
    }

    /// The two ends of a move may be seen apart, so the vectors of vanished text are kept for a while.
    fn sweep_when_calm(&self) -> Result<Duration> {
        let (assistant, schedule) = (self.assistant, &self.assistant.library.schedule);
        let calm = Duration::from_secs_f64(assistant.settings().library.max_settle_seconds);
        while !assistant.stopping() && schedule.changed.wait(calm) {}
        if schedule.backlog.lock().is_finished() {
            assistant.sweep_removed_text()?;
        }
        Ok(if assistant.database.is_purge_pending() { Duration::ZERO } else { FOREVER })
    }
}
