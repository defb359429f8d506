//! How a model is kept in a snapshot: its objects by name, and its state in the manifest.

use std::collections::BTreeMap;
use std::sync::Arc;

use engine::{Model, PoolState, Shelf, ShelfError, Trunk};
use serde::{Deserialize, Serialize};
use snapshots::{Manifest, ObjectId, Weights};

use super::Verdict;
use super::controller::Controller;
use super::regimen::Regimen;
use crate::{Assistant, Error, Result};

/// Part of the manifest, and versioned with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct State {
    pub pool: PoolState,
    pub controller: Controller,
    pub marks: Marks,
    pub bookmark: Option<Bookmark>,
}

/// How far the last run over named paths got, so that the same order goes on from there.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Bookmark {
    /// A hash of the files, their sizes and the passes.
    pub order: String,
    pub lessons: usize,
}

/// Losses on held-out blocks, in nats by block hash.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Marks {
    /// The arithmetic that gave them. Under another, they are computed again.
    pub device: String,
    pub own: BTreeMap<String, f64>,
    /// The untouched trunk's for general subjects, the best ancestor's for the owner's. Tuning clears them.
    pub reference: BTreeMap<String, f64>,
}

impl State {
    pub(super) fn of(snapshot: &Manifest) -> Result<Self> {
        Self::deserialize(&snapshot.state).map_err(|error| {
            Error::Damaged(format!(
                "Snapshot {} cannot be read ({error}). Roll back to an earlier one.",
                snapshot.id
            ))
        })
    }
}

/// A first snapshot has none.
pub(super) fn verdict_of(snapshot: &Manifest) -> Option<Verdict> {
    Verdict::deserialize(&snapshot.verdict).ok()
}

/// A snapshot's objects, checked against their hashes as they are read.
pub(super) struct SnapshotShelf {
    pub weights: Arc<Weights>,
    pub objects: BTreeMap<String, ObjectId>,
}

impl Shelf for SnapshotShelf {
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, ShelfError> {
        Ok(self.objects.get(name).map(|id| self.weights.read_object(id)).transpose().map_err(Error::from)?)
    }

    fn write(&self, _: &str, _: &[u8]) -> Result<(), ShelfError> {
        Err("a snapshot never changes".into())
    }
}

impl Assistant {
    /// A model of its own, for reading: it shares only the trunk with the one that is served.
    pub(super) fn open_snapshot(&self, snapshot: &Manifest) -> Result<Model> {
        self.open_on(snapshot, self.shelf_of(snapshot))
    }

    /// As `open_snapshot`, on the trunk of `other` and so on its device, even if the setting has changed since.
    pub(super) fn open_beside(&self, snapshot: &Manifest, other: &Model) -> Result<Model> {
        self.open_with(other.trunk().clone(), snapshot, self.shelf_of(snapshot))
    }

    fn shelf_of(&self, snapshot: &Manifest) -> Arc<dyn Shelf> {
        Arc::new(SnapshotShelf { weights: self.weights.clone(), objects: snapshot.objects.clone() })
    }

    /// The id of the first snapshot that this one descends from.
    pub(super) fn root_of(&self, snapshot: &Manifest) -> Result<String> {
        Ok(self.weights.ancestry(&snapshot.id)?.last().map_or(&snapshot.id, |root| &root.id).clone())
    }

    pub(super) fn open_on(&self, snapshot: &Manifest, shelf: Arc<dyn Shelf>) -> Result<Model> {
        self.open_with(self.trunk_for(&snapshot.base)?, snapshot, shelf)
    }

    fn open_with(&self, trunk: Arc<Trunk>, snapshot: &Manifest, shelf: Arc<dyn Shelf>) -> Result<Model> {
        let pool = State::of(snapshot)?.pool;
        let mut model =
            Model::open(trunk, pool, shelf, Regimen::of(snapshot, &self.settings())?.cached_experts)?;
        model.keep_tuned_states_in(self.home.tuned_states());
        model.set_gpu_cache_size(self.settings().learning.gpu_cache_mb.saturating_mul(1_000_000))?;
        Ok(model)
    }
}
