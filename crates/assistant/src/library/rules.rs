//! What should be indexed, as of one epoch.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ingest::Walker;
use memory::{FileChange, Folder, KnownFile};

use super::{FolderState, LibraryEvent};
use crate::{Assistant, Error, Event, Result, Settings};

/// Few enough that a saved note never waits long for the database.
const CHANGES_PER_TRANSACTION: usize = 1024;

/// Short, since writes wait meanwhile. The indexer tries again.
const PURGE_TIMEOUT: Duration = Duration::from_millis(200);

pub(super) struct Rules {
    pub epoch: u64,
    pub folder: Folder,
    pub walker: Walker,
    /// The forgotten paths in this folder, which `walker` avoids.
    pub forgotten: Vec<PathBuf>,
    pub settings: Arc<Settings>,
}

impl Rules {
    pub fn recipe(&self, path: &Path, indexed: bool) -> i64 {
        let recipe =
            if indexed { self.settings.library.recipe() } else { self.settings.library.recipe_of_skipped() };
        // Naming a sensitive file changes what reading it gives.
        if self.walker.is_named(path) { !recipe } else { recipe }
    }

    /// Whether reading the same content again would give what is stored.
    pub fn still_apply_to(&self, known: &KnownFile) -> bool {
        known.recipe == self.recipe(&known.path, known.indexed)
    }
}

impl Assistant {
    /// The epoch, and the rules of every folder in it.
    pub(super) fn rules(&self) -> Result<(u64, Vec<Arc<Rules>>)> {
        let epoch = self.library.epoch.lock();
        let (folders, excluded) = (self.database.folders()?, self.database.excluded_paths()?);
        // A folder inside another has its own options, so the outer walk leaves it alone.
        let avoided: Vec<PathBuf> =
            folders.iter().map(|folder| folder.path.clone()).chain(excluded.clone()).collect();
        let rules = folders.iter().cloned().map(|folder| {
            let walker = self.walker(&folder.path, &folder.options.ignore, &avoided)?;
            let is_in_folder = |path: &&PathBuf| {
                folders
                    .iter()
                    .rfind(|outer| path.starts_with(&outer.path))
                    .is_some_and(|deepest| deepest.id == folder.id)
            };
            let forgotten = excluded.iter().filter(is_in_folder).cloned().collect();
            Ok(Arc::new(Rules { epoch: *epoch, folder, walker, forgotten, settings: self.settings() }))
        });
        Ok((*epoch, rules.collect::<Result<_>>()?))
    }

    pub(super) fn walker(&self, root: &Path, patterns: &[String], avoided: &[PathBuf]) -> Result<Walker> {
        let settings = self.settings();
        let models = self.models_folder();
        let ours = [self.home().to_owned(), models.canonicalize().unwrap_or(models)];
        Walker::new(root, settings.library.ignore.iter().chain(patterns), avoided.iter().cloned().chain(ours))
            .map_err(|error| Error::Invalid(error.to_string()))
    }

    /// Removes the files that the ignore patterns now name, so that no run learns them before the next scan.
    pub(crate) fn remove_ignored_files(&self) -> Result<()> {
        let (epoch, folders) = self.rules()?;
        for rules in folders {
            let mut files = self.database.known_files(&rules.folder.path, Some(rules.folder.id))?;
            files.retain(|file| rules.walker.is_ignored(&file.path));
            self.commit(epoch, files, |file| Some(FileChange::Removed(file)))?;
        }
        self.interrupt_replay();
        self.announce_change();
        self.sweep_removed_text()
    }

    /// Deletes what remains of text that has left the index: vectors, index terms, blocks and log pages.
    pub(super) fn sweep_removed_text(&self) -> Result<()> {
        self.database.sweep_vectors()?;
        if self.prune_learned_text()? || self.database.is_purge_pending() {
            self.database.purge_deleted(PURGE_TIMEOUT)?;
        }
        Ok(())
    }

    pub(super) fn epoch(&self) -> u64 {
        *self.library.epoch.lock()
    }

    /// Makes a change that begins a new epoch, and has every folder surveyed again.
    pub(super) fn change_rules<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut epoch = self.library.epoch.lock();
        *epoch += 1;
        let result = change();
        drop(epoch);
        self.wake_indexer();
        self.announce_change();
        result
    }

    pub(super) fn announce_change(&self) {
        self.emit(Event::Library(LibraryEvent::Changed));
        self.wake_learner();
    }

    /// Stores what `if_valid` makes of `changes` at the last moment, unless their epoch is over.
    pub(super) fn commit<T>(
        &self,
        epoch: u64,
        changes: Vec<T>,
        mut if_valid: impl FnMut(T) -> Option<FileChange>,
    ) -> Result<()> {
        let mut changes = changes.into_iter().peekable();
        while changes.peek().is_some() && !self.stopping() {
            let current = self.library.epoch.lock();
            if *current != epoch {
                break;
            }
            let valid: Vec<_> =
                changes.by_ref().take(CHANGES_PER_TRANSACTION).filter_map(&mut if_valid).collect();
            self.database.change_files(&valid)?;
            parking_lot::MutexGuard::unlock_fair(current);
        }
        Ok(())
    }
}

pub(super) fn is_present(folder: &Folder) -> bool {
    // An unplugged drive may leave its mount point behind: another directory, with at most hidden files in it.
    let is_visible = |entry: std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    std::fs::read_dir(&folder.path).is_ok_and(|entries| {
        entries.flatten().any(is_visible) || ingest::directory_identity(&folder.path) == Some(folder.identity)
    })
}

pub(super) fn state_of(folder: &Folder) -> FolderState {
    match (folder.options.paused, is_present(folder)) {
        (true, _) => FolderState::Paused,
        (false, true) => FolderState::Online,
        (false, false) => FolderState::Offline,
    }
}
