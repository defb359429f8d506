//! Files waiting to be read: what was just saved first, and then the newest.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use ingest::Stamp;
use memory::FolderId;

use super::rules::Rules;

pub(super) struct Job {
    pub rules: Arc<Rules>,
    pub path: PathBuf,
    pub stamp: Stamp,
    /// One of a few changed files, as opposed to a part of an import.
    pub urgent: bool,
}

/// Each has its own queue and thread, so that no note waits for a PDF.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Quick,
    Slow,
}

type Place = (bool, i64, u64);

#[derive(Default)]
pub(super) struct Backlog {
    lanes: [BTreeMap<Place, Job>; 2],
    places: HashMap<OsString, (Lane, Place)>,
    added: u64,
    /// Queued or being read.
    unfinished: HashMap<FolderId, usize>,
}

impl Backlog {
    /// Replaces any job for the same path.
    pub fn push(&mut self, mut job: Job) {
        let earlier = self.places.remove(job.path.as_os_str());
        if let Some(earlier) = earlier.and_then(|(lane, place)| self.lanes[lane as usize].remove(&place)) {
            job.urgent |= earlier.urgent;
            self.finish(earlier.rules.folder.id);
        }
        let lane = if ingest::is_quick_to_read(&job.path, &job.stamp) { Lane::Quick } else { Lane::Slow };
        self.added += 1;
        let place = (job.urgent, job.stamp.modified(), self.added);
        *self.unfinished.entry(job.rules.folder.id).or_default() += 1;
        self.places.insert(job.path.clone().into(), (lane, place));
        self.lanes[lane as usize].insert(place, job);
    }

    /// The job counts as unfinished until [`Backlog::finish`] is called with its folder.
    pub fn pop(&mut self, lane: Lane) -> Option<Job> {
        let (_, job) = self.lanes[lane as usize].pop_last()?;
        self.places.remove(job.path.as_os_str());
        Some(job)
    }

    pub fn finish(&mut self, folder: FolderId) {
        self.unfinished.entry(folder).and_modify(|count| *count -= 1);
    }

    pub fn has_jobs(&self, lane: Lane) -> bool {
        !self.lanes[lane as usize].is_empty()
    }

    pub fn unfinished(&self, folder: FolderId) -> usize {
        self.unfinished.get(&folder).copied().unwrap_or(0)
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished.values().all(|&count| count == 0)
    }
}
