//! Reading files into the index, a batch at a time.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use ingest::{Content, Document, Limits, Reader, Skip, Stamp};
use memory::{FileChange, FileVersion, KnownFile, Lines, NewPassage, Reading};
use parking_lot::Mutex;

use super::backlog::{Backlog, Job, Lane};
use super::rules::Rules;
use super::survey::is_unchanged;
use super::{IndexReport, IndexStage};
use crate::{Assistant, Result};

/// A batch is stored once it has this many passages, or has taken this long.
const BATCH_PASSAGES: usize = 1000;
const BATCH_TIME: Duration = Duration::from_millis(100);

/// For a file that changes while it is being loaded.
const LOAD_ATTEMPTS: usize = 4;
const LOAD_PAUSE: Duration = Duration::from_millis(50);

const FORGOTTEN: &str = "It has the content of a file that Perennial was told to forget.";

struct Outcome {
    change: FileChange,
    job: Job,
    /// What was stored when the file was read.
    known: Option<KnownFile>,
}

impl Assistant {
    /// Reads until the lane is empty. `on_stored` is called after each batch.
    pub(super) fn read_lane(
        &self,
        backlog: &Mutex<Backlog>,
        lane: Lane,
        report: &mut IndexReport,
        on_stored: &dyn Fn(),
    ) -> Result<()> {
        let mut reader = None;
        while !self.stopping() && backlog.lock().has_jobs(lane) {
            let mut taken = Vec::new();
            let next = || backlog.lock().pop(lane).inspect(|job| taken.push(job.rules.clone()));
            let result = self.read_batch(next, &mut reader, report);
            taken.iter().for_each(|rules| backlog.lock().finish(rules.folder.id));
            taken.dedup_by(|left, right| Arc::ptr_eq(left, right));
            for Rules { folder, .. } in taken.iter().map(Arc::as_ref) {
                let remaining = backlog.lock().unfinished(folder.id);
                self.measure(folder, IndexStage::Reading, remaining);
            }
            result?;
            on_stored();
        }
        Ok(())
    }

    fn read_batch(
        &self,
        mut next: impl FnMut() -> Option<Job>,
        reader: &mut Option<(Limits, Reader)>,
        report: &mut IndexReport,
    ) -> Result<()> {
        let (mut epoch, started) = (self.epoch(), Instant::now());
        let (mut outcomes, mut passages) = (Vec::new(), 0);
        while passages < BATCH_PASSAGES && started.elapsed() < BATCH_TIME {
            let Some(job) = next() else { break };
            if job.rules.epoch < epoch {
                continue;
            } else if job.rules.epoch > epoch {
                epoch = job.rules.epoch;
                outcomes.clear();
            }
            let limits = job.rules.settings.library.limits();
            reader.take_if(|(kept, _)| *kept != limits);
            let (_, reader) = reader.get_or_insert_with(|| (limits, Reader::new(limits)));
            let known = self.known_file(&job.path)?;
            let Some(change) = self.read_file(&job, known.as_ref(), reader)? else { continue };
            if let FileChange::Read(_, reading) = &change {
                passages += reading.passages.len();
            }
            // The next document might hang its parser, and this one must not wait for that.
            let is_slow = !ingest::is_quick_to_read(&job.path, &job.stamp);
            outcomes.push(Outcome { change, job, known });
            if is_slow {
                break;
            }
        }
        self.commit(epoch, outcomes, |Outcome { change, job, known }| {
            let is_current = Stamp::of(&job.path).ok()? == job.stamp;
            // A later version may have been stored by the other lane in the meantime.
            if !is_current && self.known_file(&job.path).ok()? != known {
                return None;
            }
            match &change {
                FileChange::Read(_, reading) if !reading.passages.is_empty() => report.indexed += 1,
                FileChange::Touched { .. } if known.is_some_and(|known| known.indexed) => {
                    report.unchanged += 1
                }
                _ => {}
            }
            Some(change)
        })
    }

    fn read_file(
        &self,
        job: &Job,
        known: Option<&KnownFile>,
        reader: &mut Reader,
    ) -> Result<Option<FileChange>> {
        let Job { rules, path, .. } = job;
        if known.is_some_and(|known| is_unchanged(known, &job.stamp, rules)) {
            return Ok(None);
        }
        let Some((stamp, content)) = load_whole(job) else { return Ok(None) };
        let hash = content.as_ref().ok().map(|content| content.hash.clone());
        if hash.is_some() && known.is_some_and(|known| known.hash == hash && rules.still_apply_to(known)) {
            return Ok(Some(FileChange::Touched { path: path.clone(), stamp: stamp.digest() }));
        }
        let is_forgotten =
            hash.as_deref().map_or(Ok(false), |hash| self.database.is_excluded_content(hash))?;
        let interrupted = || self.stopping() || self.epoch() != rules.epoch;
        let document = (!is_forgotten).then(|| {
            let content = content?;
            let sensitivity = content.find_sensitivity().filter(|_| !rules.walker.is_named(path));
            sensitivity.map_or_else(|| reader.read(&content, &interrupted), Err)
        });
        // A failure of the disk or the system says nothing about the content, so the next scan tries again.
        let is_lasting = !matches!(document, None | Some(Err(Skip::Unreadable(_))));
        let reading = match document {
            Some(Ok(document)) => reading_of(document, rules.settings.library.passage_bytes),
            Some(Err(Skip::Interrupted)) => return Ok(None),
            Some(Err(skip)) => Reading { problem: Some(skip.to_string()), ..Reading::default() },
            None => Reading { problem: Some(FORGOTTEN.into()), ..Reading::default() },
        };
        let version = FileVersion {
            folder: rules.folder.id,
            path: path.clone(),
            size: stamp.size as i64,
            modified: stamp.modified(),
            urgent: job.urgent,
            stamp: stamp.digest().filter(|_| is_lasting),
            recipe: rules.recipe(path, !reading.passages.is_empty()),
            hash: hash.filter(|_| is_lasting),
        };
        Ok(Some(FileChange::Read(version, reading)))
    }

    pub(super) fn known_file(&self, path: &std::path::Path) -> Result<Option<KnownFile>> {
        Ok(self.database.known_files(path, None)?.into_iter().find(|known| known.path == path))
    }
}

/// The content with the stamp that it had, or `None` if the file is gone. A log that never stops growing is
/// taken as it is; its stamp will not match, so it is read again later.
fn load_whole(job: &Job) -> Option<(Stamp, Result<Content, Skip>)> {
    let mut attempts = 1..;
    loop {
        let stamp = Stamp::of(&job.path).ok()?;
        let content = Content::load(&job.path, &job.rules.settings.library.limits());
        if Stamp::of(&job.path).ok()? == stamp || attempts.next() == Some(LOAD_ATTEMPTS) {
            return Some((stamp, content));
        }
        thread::sleep(LOAD_PAUSE);
    }
}

pub(super) fn reading_of(document: Document, passage_bytes: usize) -> Reading {
    let passages = document.passages(passage_bytes).into_iter().map(|passage| NewPassage {
        heading: passage.heading,
        text: passage.text,
        lines: passage.lines.map(|lines| Lines { first: *lines.start(), last: *lines.end() }),
        page: passage.page,
        date: passage.date,
    });
    let passages: Vec<_> = passages.collect();
    let problem = if passages.is_empty() { Some(Skip::Empty.to_string()) } else { document.warning };
    Reading { title: document.title, labels: document.labels.join(", "), passages, problem }
}
