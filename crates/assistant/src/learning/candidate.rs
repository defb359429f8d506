//! Where a candidate pages its experts, a disposable folder laid over its parent's objects, and its two ends.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use engine::{PoolState, Shelf, ShelfError};
use parking_lot::Mutex;
use snapshots::{Draft, Manifest, ObjectId, Source};

use super::permit::Permit;
use super::stored::{SnapshotShelf, State};
use super::{LearningEvent, Rejection, Verdict};
use crate::{Assistant, Error, Event, Result, home};

pub(super) struct Candidate {
    parent: SnapshotShelf,
    folder: PathBuf,
    written: Mutex<BTreeSet<String>>,
}

impl Candidate {
    /// The caller holds the lock on running, since all candidates use the one folder.
    pub(super) fn new(assistant: &Assistant, objects: BTreeMap<String, ObjectId>) -> Result<Arc<Self>> {
        let folder = assistant.home.candidate();
        assistant.home.clear_candidate()?;
        home::create_private_folder(&folder)?;
        let parent = SnapshotShelf { weights: assistant.weights.clone(), objects };
        Ok(Arc::new(Self { parent, folder, written: Mutex::default() }))
    }

    /// Copies what changed into the weights directory, and gives every object of the snapshot to be.
    pub(super) fn store(&self, pool: &PoolState) -> Result<BTreeMap<String, ObjectId>> {
        let mut objects = self.parent.objects.clone();
        objects.retain(|name, _| pool.uses(name));
        for name in self.written.lock().iter().filter(|name| pool.uses(name)) {
            objects.insert(name.clone(), self.parent.weights.put_object(&self.read_own(name)?)?);
        }
        Ok(objects)
    }

    fn read_own(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.folder.join(name);
        fs::read(&path).map_err(Error::io("read", &path))
    }
}

impl Assistant {
    /// The one place where learning and tuning move HEAD. `record` notes what was read in the database and
    /// gives its sources, or is cancelled if that may no longer be learned.
    pub(super) fn save(
        &self,
        permit: &Permit,
        parent: &Manifest,
        candidate: &Candidate,
        (state, verdict): (&State, &Verdict),
        record: impl FnOnce() -> Result<Vec<Source>>,
    ) -> Result<()> {
        let moving = self.learning.moving_head.lock();
        permit.check()?;
        // The database comes first: after a crash it may know of more than the weights hold, never of less.
        let sources = if self.current_snapshot()?.id == parent.id { record() } else { Err(Error::Cancelled) };
        if matches!(sources, Err(Error::Cancelled)) {
            self.interrupt_learning();
        }
        let snapshot = self.weights.commit(Draft {
            sources: sources?,
            parent: Some(parent.id.clone()),
            base: parent.base.clone(),
            objects: candidate.store(&state.pool)?,
            state: serde_json::json!(state),
            verdict: serde_json::json!(verdict),
        })?;
        drop(moving);
        self.weights.retain(self.settings().learning.disk_budget_mb.saturating_mul(1_000_000))?;
        self.emit(Event::Learning(LearningEvent::Saved { snapshot: self.view(&snapshot, true) }));
        Ok(())
    }

    pub(super) fn record_rejection(&self, parent: &Manifest, verdict: Verdict) -> Result<Verdict> {
        let (time, parent) = (jiff::Timestamp::now().to_string(), parent.id.clone());
        let rejection = Rejection { time, parent, verdict: verdict.clone() };
        self.database.record_rejection(&serde_json::json!(rejection).to_string())?;
        self.emit(Event::Learning(LearningEvent::Rejected { rejection }));
        Ok(verdict)
    }
}

impl Shelf for Candidate {
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, ShelfError> {
        if self.written.lock().contains(name) {
            Ok(Some(self.read_own(name)?))
        } else {
            self.parent.read(name)
        }
    }

    /// Not synced: after a crash the candidate is discarded anyway.
    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), ShelfError> {
        let (partial, path) = (self.folder.join("partial"), self.folder.join(name));
        // Removed first, because renaming over a file makes some file systems flush it to disk.
        let replace = || fs::remove_file(&path).or(Ok(())).and_then(|()| fs::rename(&partial, &path));
        fs::write(&partial, bytes).and_then(|()| replace()).map_err(Error::io("write", &path))?;
        self.written.lock().insert(name.to_owned());
        Ok(())
    }
}

impl Drop for Candidate {
    fn drop(&mut self) {
        // What cannot be removed now is removed by the next candidate.
        home::clear_candidate_directory(&self.folder).ok();
    }
}
