//! Committing snapshots, reading them, and choosing the one to serve.

use std::collections::{BTreeSet, HashMap};
use std::iter;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use crate::layout::{self, FORMAT, Head, Layout};
use crate::{Base, Draft, Error, Label, Manifest, ObjectId, Result};

/// A weights directory. Any number of threads may share one; of several processes, only one may
/// call the methods that write, and it calls [`Weights::reload`] when it takes over.
pub struct Weights {
    pub(crate) layout: Layout,
    /// Never held across disk access, so that serving does not wait for a save.
    pub(crate) index: RwLock<Index>,
    /// Held by whoever writes. It lists the objects that await a commit, which retention spares.
    pub(crate) staged: Mutex<BTreeSet<ObjectId>>,
    /// The last snapshot whose objects this process hashed and found whole.
    pub(crate) checked: Mutex<Option<String>>,
}

/// The readable manifests and HEAD, in memory.
#[derive(Default)]
pub(crate) struct Index {
    pub manifests: HashMap<String, Arc<Manifest>>,
    pub head: Option<Head>,
    /// HEAD as `reload` found it. `head` differs from it after a fallback.
    pub loaded_head: Option<Head>,
}

impl Weights {
    /// Opens or creates the directory. Damage does not stop it: see [`Weights::recover`].
    pub fn open(folder: &Path) -> Result<Self> {
        let weights = Self {
            layout: Layout::create(folder)?,
            index: RwLock::default(),
            staged: Mutex::default(),
            checked: Mutex::default(),
        };
        weights.reload()?;
        Ok(weights)
    }

    /// Reads HEAD and the manifests again, after another process may have changed them.
    pub fn reload(&self) -> Result<()> {
        let _writing = self.staged.lock();
        // HEAD first: whatever it names was written before it.
        let head = unless_damaged(layout::read_sealed(&self.layout.head()))?.flatten();
        let mut manifests = HashMap::new();
        for id in self.layout.manifest_ids()? {
            if let Some(manifest) = unless_damaged(self.layout.read_manifest(&id))? {
                manifests.insert(id, Arc::new(manifest));
            }
        }
        *self.index.write() = Index { manifests, loaded_head: head.clone(), head };
        Ok(())
    }

    /// For a process that does not write: whether HEAD has moved since the last [`Weights::reload`].
    pub fn has_head_moved(&self) -> bool {
        self.stored_head() != self.index.read().loaded_head
    }

    /// Stores `bytes` for the next commit. A damaged copy of the same object is replaced.
    pub fn put_object(&self, bytes: &[u8]) -> Result<ObjectId> {
        let id = ObjectId::of(bytes);
        let mut staged = self.staged.lock();
        if self.layout.read_object(&id).is_err() {
            layout::write(&self.layout.object(&id), bytes)?;
        }
        staged.insert(id.clone());
        Ok(id)
    }

    /// The object's bytes, checked against its hash.
    pub fn read_object(&self, id: &ObjectId) -> Result<Vec<u8>> {
        self.layout.read_object(id)
    }

    /// Makes `draft` a snapshot and serves it. After a failure or a crash, HEAD names either the
    /// snapshot that it named before or the whole new one.
    pub fn commit(&self, draft: Draft) -> Result<Arc<Manifest>> {
        let mut staged = self.staged.lock();
        let Draft { parent, base, objects, state, verdict, sources } = draft;
        let parent = parent.map(|id| self.manifest(&id)).transpose()?.map(|parent| parent.id.clone());
        if let Some(path) = objects.values().map(|id| self.layout.object(id)).find(|path| !path.exists()) {
            return Err(Error::missing(&path));
        }
        let manifest = Arc::new(self.layout.write_manifest(&Manifest {
            format: FORMAT,
            id: String::new(),
            sequence: self.history().last().map_or(0, |newest| newest.sequence + 1),
            time: jiff::Timestamp::now(),
            parent,
            base,
            objects,
            state,
            verdict,
            sources,
        })?);
        self.index.write().manifests.insert(manifest.id.clone(), manifest.clone());
        self.write_head(self.head_at(&manifest))?;
        staged.clear();
        Ok(manifest)
    }

    /// The snapshot being served; `None` before the first commit, or when none is whole.
    pub fn head(&self) -> Option<Arc<Manifest>> {
        let index = self.index.read();
        index.manifests.get(&index.head.as_ref()?.current).cloned()
    }

    /// Whether nothing has ever been committed, as opposed to nothing being whole.
    pub fn is_empty(&self) -> bool {
        self.layout.manifest_ids().is_ok_and(|ids| ids.is_empty())
    }

    /// Serves another snapshot, unless its objects are gone or damaged.
    pub fn set_head(&self, id: &str) -> Result<Arc<Manifest>> {
        let _writing = self.staged.lock();
        let manifest = self.manifest(id)?;
        self.check_whole(&manifest)?;
        self.write_head(self.head_at(&manifest))?;
        Ok(manifest)
    }

    /// The snapshot with this id, or the only one whose id starts so.
    pub fn manifest(&self, id: &str) -> Result<Arc<Manifest>> {
        let index = self.index.read();
        if let Some(manifest) = index.manifests.get(id) {
            return Ok(manifest.clone());
        }
        let mut matches = index.manifests.values().filter(|manifest| manifest.id.starts_with(id));
        match (matches.next(), matches.next()) {
            (Some(only), None) if !id.is_empty() => Ok(only.clone()),
            _ => Err(Error::Unknown { id: id.to_owned() }),
        }
    }

    /// Every snapshot of every base model, oldest first, whether or not its objects are retained.
    pub fn history(&self) -> Vec<Arc<Manifest>> {
        let mut history: Vec<_> = self.index.read().manifests.values().cloned().collect();
        history.sort_by_key(|manifest| (manifest.sequence, manifest.time));
        history
    }

    /// `id` first and its root last. A damaged manifest on the way ends the list early, in which
    /// case the last entry still has a parent.
    pub fn ancestry(&self, id: &str) -> Result<Vec<Arc<Manifest>>> {
        let start = self.manifest(id)?;
        let index = self.index.read();
        Ok(iter::successors(Some(start), |child| index.manifests.get(child.parent.as_ref()?).cloned())
            .collect())
    }

    /// Where to take up `base` again: its whole snapshot that was served last, or else its newest.
    pub fn last_served(&self, base: &Base) -> Option<Arc<Manifest>> {
        let served = self.served();
        let candidates = served.into_iter().chain(self.history().into_iter().rev());
        candidates
            .filter(|manifest| manifest.base == *base)
            .find(|manifest| self.check_whole(manifest).is_ok())
    }

    /// Whether the snapshot still has its objects, rather than being only history.
    pub fn is_retained(&self, id: &str) -> bool {
        self.manifest(id).is_ok_and(|manifest| !self.layout.dropped(&manifest.id).exists())
    }

    /// A label that cannot be read counts as a pin, so that damage never costs a snapshot.
    pub fn label(&self, id: &str) -> Label {
        let Ok(manifest) = self.manifest(id) else { return Label::default() };
        layout::read_sealed(&self.layout.label(&manifest.id))
            .map_or(Label { name: None, pinned: true }, Option::unwrap_or_default)
    }

    pub fn set_label(&self, id: &str, label: Label) -> Result<()> {
        let _writing = self.staged.lock();
        let id = self.manifest(id)?.id.clone();
        if label.pinned && !self.is_retained(&id) {
            return Err(Error::Dropped { id });
        }
        layout::write_sealed(&self.layout.label(&id), &label)
    }

    /// Copies the directory as it is at one moment into `folder`, checking every object on the way.
    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        let _writing = self.staged.lock();
        let copy = Layout::create(folder)?;
        for id in self.retained_objects() {
            layout::write(&copy.object(&id), &self.read_object(&id)?)?;
        }
        for manifest in self.history() {
            for file in [Layout::manifest, Layout::label, Layout::dropped] {
                let original = file(&self.layout, &manifest.id);
                if original.exists() {
                    let bytes = std::fs::read(&original).map_err(Error::io(&original))?;
                    layout::write(&file(&copy, &manifest.id), &bytes)?;
                }
            }
        }
        let head = self.index.read().head.clone();
        head.map_or(Ok(()), |head| layout::write_sealed(&copy.head(), &head))
    }

    /// The current snapshot, then the last served one of each other base model.
    pub(crate) fn served(&self) -> Vec<Arc<Manifest>> {
        let index = self.index.read();
        let ids = index.head.iter().flat_map(|head| iter::once(&head.current).chain(&head.parked));
        ids.filter_map(|id| index.manifests.get(id).cloned()).collect()
    }

    pub(crate) fn head_at(&self, manifest: &Manifest) -> Head {
        let others = self.served().into_iter().filter(|served| served.base != manifest.base);
        Head { current: manifest.id.clone(), parked: others.map(|served| served.id.clone()).collect() }
    }

    pub(crate) fn write_head(&self, head: Head) -> Result<()> {
        let written = layout::write_sealed(&self.layout.head(), &head);
        // The rename can succeed and the last sync fail; memory must agree with the file even then.
        if written.is_ok() || self.stored_head().as_ref() == Some(&head) {
            self.index.write().head = Some(head);
        }
        written
    }

    pub(crate) fn stored_head(&self) -> Option<Head> {
        layout::read_sealed(&self.layout.head()).ok().flatten()
    }

    pub(crate) fn check_whole(&self, manifest: &Manifest) -> Result<()> {
        if !self.is_retained(&manifest.id) {
            return Err(Error::Dropped { id: manifest.id.clone() });
        }
        manifest.objects.values().try_for_each(|id| self.read_object(id).map(drop))
    }
}

pub(crate) fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Damaged { .. }) => Ok(None),
        other => other.map(Some),
    }
}
