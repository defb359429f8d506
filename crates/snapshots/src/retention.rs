//! Letting go of snapshots: to fit the disk budget, or to forget what they read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::layout;
use crate::{Error, Manifest, ObjectId, Result, Weights};

impl Weights {
    /// Drops the objects of the oldest snapshots until the rest fit `budget_bytes`, and returns
    /// their ids; their manifests stay as history. Whatever the budget, it keeps each model's first
    /// and last served snapshot, the current one's parent, and every pinned one.
    pub fn retain(&self, budget_bytes: u64) -> Result<Vec<String>> {
        let staged = self.staged.lock();
        let dropped = self.list_over_budget(budget_bytes);
        dropped.iter().try_for_each(|id| self.mark_dropped(id))?;
        // A manifest that cannot be read may yet be restored, and its objects are unknown.
        if self.head().is_some() && self.layout.manifest_ids()?.len() == self.index.read().manifests.len() {
            self.sweep(&staged)?;
        }
        Ok(dropped)
    }

    /// The snapshots that [`Weights::retain`] would drop.
    pub fn list_over_budget(&self, budget_bytes: u64) -> Vec<String> {
        // With nothing served, there is no telling what matters.
        let Some(current) = self.head() else { return Vec::new() };
        let served = self.served();
        let protected = |manifest: &Arc<Manifest>| {
            manifest.parent.is_none()
                || served.iter().any(|served| served.id == manifest.id)
                || current.parent.as_ref() == Some(&manifest.id)
                || self.label(&manifest.id).pinned
        };
        let retained = self.retained();
        let mut users: HashMap<&ObjectId, usize> = HashMap::new();
        for id in retained.iter().flat_map(|manifest| manifest.objects.values()) {
            *users.entry(id).or_default() += 1;
        }
        let mut used: u64 = users.keys().map(|id| self.object_bytes(id)).sum();
        let mut dropped = Vec::new();
        for manifest in retained.iter().filter(|manifest| !protected(manifest)) {
            if used <= budget_bytes {
                break;
            }
            dropped.push(manifest.id.clone());
            for id in manifest.objects.values() {
                if *users.entry(id).and_modify(|count| *count -= 1).or_default() == 0 {
                    used = used.saturating_sub(self.object_bytes(id));
                }
            }
        }
        dropped
    }

    /// Removes these snapshots and all that descend from them, pinned or not: their manifests, and
    /// every object that only they use. After an interruption, the same call finishes the job.
    pub fn erase(&self, ids: &[String]) -> Result<()> {
        let mut staged = self.staged.lock();
        let mut doomed: HashSet<String> = ids.iter().cloned().collect();
        let mut oldest_first = self.history();
        oldest_first.retain(|manifest| {
            if manifest.parent.as_ref().is_some_and(|parent| doomed.contains(parent)) {
                doomed.insert(manifest.id.clone());
            }
            doomed.contains(&manifest.id)
        });
        if let Some(current) = self.head().filter(|current| doomed.contains(&current.id)) {
            return Err(Error::InUse { id: current.id.clone() });
        }
        // Manifests go last, children first: while any object remains, so does the record of what it read.
        oldest_first.iter().try_for_each(|manifest| self.mark_dropped(&manifest.id))?;
        staged.clear();
        self.sweep(&staged)?;
        oldest_first.iter().rev().try_for_each(|manifest| self.remove_records(&manifest.id))
    }

    /// What the objects of all retained snapshots take on disk.
    pub fn bytes_used(&self) -> u64 {
        self.retained_objects().iter().map(|id| self.object_bytes(id)).sum()
    }

    pub(crate) fn retained(&self) -> Vec<Arc<Manifest>> {
        self.history().into_iter().filter(|manifest| self.is_retained(&manifest.id)).collect()
    }

    pub(crate) fn retained_objects(&self) -> BTreeSet<ObjectId> {
        self.retained().iter().flat_map(|manifest| manifest.objects.values().cloned()).collect()
    }

    /// The mark comes before any object goes, which is how `verify` tells retention from loss.
    pub(crate) fn mark_dropped(&self, id: &str) -> Result<()> {
        layout::write(&self.layout.dropped(id), &[])
    }

    pub(crate) fn remove_records(&self, id: &str) -> Result<()> {
        layout::remove(&self.layout.label(id))?;
        layout::remove(&self.layout.manifest(id))?;
        self.index.write().manifests.remove(id);
        layout::remove(&self.layout.dropped(id))
    }

    pub(crate) fn sweep(&self, spared: &BTreeSet<ObjectId>) -> Result<()> {
        let needed = self.retained_objects();
        let stored = self.layout.object_ids()?;
        let mut unused = stored.iter().filter(|id| !needed.contains(id) && !spared.contains(id));
        unused.try_for_each(|id| layout::remove(&self.layout.object(id)))
    }

    fn object_bytes(&self, id: &ObjectId) -> u64 {
        self.layout.object(id).metadata().map_or(0, |metadata| metadata.len())
    }
}
