//! The pretrained models: choosing them, getting them onto the disk, and loading each once.

mod choice;
mod download;
mod hub;
mod local;
mod store;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use engine::{Bits, Embedder, Hardware, Reranker, Trunk};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use snapshots::{Base, Manifest};
use ts_rs::TS;

pub use self::choice::{InitRequest, ModelChoice};
pub(crate) use self::store::remove_downloads;
use self::store::{Purpose, Store, Stored};
use crate::settings::within;
use crate::{Assistant, Error, Result};

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub standard: OfferedModel,
    pub light: OfferedModel,
    pub light_below_memory_gb: f64,
    pub four_bits_above_parameters: u64,
    pub embedder: String,
    pub reranker: Option<String>,
    pub folder: Option<PathBuf>,
    pub endpoint: String,
    pub timeout_seconds: u64,
    pub retries: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct OfferedModel {
    pub name: String,
    pub download_mb: u32,
    pub memory_mb: u32,
}

impl ModelSettings {
    pub(crate) fn check(&self) -> Result<()> {
        within("models.timeout_seconds", self.timeout_seconds, 1..=3600)?;
        within("models.retries", self.retries, 0..=100)
    }
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct DownloadEvent {
    pub model: String,
    pub stage: DownloadStage,
    pub done_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum DownloadStage {
    Downloading,
    /// The files are here and are being packed; there is no byte count.
    Preparing,
    Ready,
}

/// The memory that this process may use at most, where the system tells.
fn memory_bytes() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    Some(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory))
}

#[derive(Default)]
pub(crate) struct Models {
    trunk: Slot<Base, Trunk>,
    embedder: Slot<String, Embedder>,
    reranker: Slot<String, Reranker>,
    /// How often `cancel_download` has been called; a download ends when this changes under it.
    cancellations: AtomicU64,
}

/// Holds the one loaded model of a kind, and replaces it when another, or another device, is asked for.
struct Slot<K, T>(Mutex<Option<(K, Hardware, Arc<T>)>>);

impl<K, T> Default for Slot<K, T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<K: PartialEq + Clone, T> Slot<K, T> {
    fn get(&self, key: &K, hardware: Hardware, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut slot = self.0.lock();
        // The old model goes before the new one is loaded, so that memory need not hold both.
        slot.take_if(|(loaded, on, _)| loaded != key || *on != hardware);
        let (.., model) = match &*slot {
            Some(loaded) => loaded,
            None => slot.insert((key.clone(), hardware, Arc::new(load()?))),
        };
        Ok(model.clone())
    }

    fn empty(&self) {
        if let Some(mut slot) = self.0.try_lock() {
            *slot = None;
        }
    }
}

impl Models {
    /// Lets go of the loaded models, but for any that is being loaded.
    pub(crate) fn unload(&self) {
        self.trunk.empty();
        self.embedder.empty();
        self.reranker.empty();
    }
}

impl Assistant {
    /// Ends every download in progress. What has arrived is kept, and the next attempt resumes.
    pub fn cancel_download(&self) {
        self.models.cancellations.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn current_snapshot(&self) -> Result<Arc<Manifest>> {
        self.weights.head().ok_or_else(|| {
            if self.weights.is_empty() { Error::NoModel } else { snapshots::Error::NoneWhole.into() }
        })
    }

    pub(crate) fn trunk_for(&self, base: &Base) -> Result<Arc<Trunk>> {
        let hardware = self.hardware()?;
        self.models.trunk.get(base, hardware, || {
            if crate::learning::is_byte(base) {
                let unreadable = |_| Error::Damaged(format!("The shape of {} cannot be read.", base.model));
                return Ok(Trunk::byte(serde_json::from_str(&base.revision).map_err(unreadable)?, hardware)?);
            }
            let bits = Bits::try_from(base.bits)?;
            let store = Store::of(self);
            let stored = store.fetch(&base.model, Some(&base.revision), Purpose::Trunk)?;
            store.load(&stored, |path, cache| Trunk::load(path, bits, cache, hardware))
        })
    }

    /// Another model, loaded beside the one that is served.
    pub(crate) fn teacher(&self, name: &str) -> Result<Trunk> {
        let store = Store::of(self);
        let stored = store.fetch(name, None, Purpose::Trunk)?;
        let (bits, hardware) = (Bits::try_from(self.default_bits(&stored)?)?, self.hardware()?);
        store.load(&stored, |path, cache| Trunk::load(path, bits, cache, hardware))
    }

    pub(crate) fn embedder(&self) -> Result<Arc<Embedder>> {
        self.search_model(&self.models.embedder, &self.settings().models.embedder, Embedder::load)
    }

    /// Differs between any two embedders whose vectors must not be mixed. Loads nothing.
    pub(crate) fn embedder_identity(&self) -> Result<String> {
        Ok(Store::of(self).fetch(&self.settings().models.embedder, None, Purpose::Search)?.revision)
    }

    pub(crate) fn reranker(&self) -> Result<Option<Arc<Reranker>>> {
        let name = self.settings().models.reranker.clone();
        name.map(|name| self.search_model(&self.models.reranker, &name, Reranker::load)).transpose()
    }

    /// Where downloads and packed weights are kept.
    pub(crate) fn models_folder(&self) -> PathBuf {
        let shared = self.settings().models.folder.clone();
        shared.map_or_else(|| self.home.models(), |folder| self.home.root().join(folder))
    }

    /// The downloaded files of the models in use that no longer match their hashes.
    pub(crate) fn damaged_model_files(&self) -> Vec<PathBuf> {
        let store = Store::of(self);
        let settings = self.settings();
        let trunk =
            self.weights.head().and_then(|head| store.find(&head.base.model, Some(&head.base.revision)));
        let search = [Some(&settings.models.embedder), settings.models.reranker.as_ref()];
        let search = search.into_iter().flatten().filter_map(|name| store.find(name, None));
        trunk.into_iter().chain(search).flat_map(|stored| stored.damaged_files()).collect()
    }

    /// Removes a damaged download and whatever was packed from it; the next use fetches it again.
    pub(crate) fn discard_model_file(&self, file: &Path) -> Result<()> {
        Stored::discard(file)
    }

    fn search_model<T>(
        &self,
        slot: &Slot<String, T>,
        name: &str,
        load: fn(&Path, &Path, Hardware) -> engine::Result<T>,
    ) -> Result<Arc<T>> {
        let hardware = self.hardware()?;
        slot.get(&name.to_owned(), hardware, || {
            let store = Store::of(self);
            store.load(&store.fetch(name, None, Purpose::Search)?, |path, cache| load(path, cache, hardware))
        })
    }
}
