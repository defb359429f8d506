//! Adding, listing, changing and removing watched folders.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use memory::{FilePage, FileState, Folder, FolderOptions};

use super::FolderView;
use super::rules::{is_present, state_of};
use crate::{Assistant, Error, Result};

/// How many files are compared to tell whether a new folder is an offline one that has moved.
const MOVE_SAMPLE: usize = 32;

impl Assistant {
    /// Watches a folder from now on, and returns its full path at once; the indexer does the rest.
    pub fn watch_folder(&self, path: &Path) -> Result<PathBuf> {
        self.require_writer()?;
        let root = existing(path)?;
        let refusal = |why: &str| Error::Invalid(format!("{} {why}", root.display()));
        let identity = ingest::directory_identity(&root)
            .ok_or_else(|| refusal("is a file. Add the folder that holds it."))?;
        std::fs::read_dir(&root).map_err(Error::io("read", &root))?;
        if root.starts_with(self.home()) {
            return Err(refusal(
                "is in Perennial's own home, which is never indexed. Choose another folder.",
            ));
        } else if root.to_str().is_none() {
            return Err(refusal("has a name that is not valid Unicode. Rename it, and add it again."));
        }
        self.change_rules(|| {
            self.database.readmit(&root)?;
            let folders = self.database.folders()?;
            if let Some(folder) = folders.iter().find(|folder| folder.path == root) {
                let options = FolderOptions { paused: false, ..folder.options.clone() };
                self.database.set_folder_options(folder.id, &options)?;
                return Ok(self.database.forget_skipped_files(folder.id)?);
            }
            for folder in &folders {
                if self.has_moved_to(folder, &root)? {
                    return Ok(self.database.move_folder(&folder.path, &root)?);
                }
            }
            let enclosing = folders.iter().rfind(|folder| root.starts_with(&folder.path));
            let learn =
                enclosing.map_or(self.settings().library.learn_new_folders, |outer| outer.options.learn);
            let ignore = enclosing.map(|outer| outer.options.ignore.clone()).unwrap_or_default();
            Ok(self.database.add_folder(&root, &FolderOptions { learn, ignore, paused: false }, identity)?)
        })?;
        Ok(root)
    }

    pub fn folders(&self) -> Result<Vec<FolderView>> {
        let view = |folder: Folder| {
            let (indexed, skipped) = self.database.file_counts(folder.id)?;
            Ok(FolderView {
                state: state_of(&folder),
                indexed,
                skipped,
                unembedded: if self.on_byte_trunk() { 0 } else { self.database.unembedded_in(folder.id)? },
                progress: self.progress_of(&folder),
                path: folder.path,
                options: folder.options,
            })
        };
        self.database.folders()?.into_iter().map(view).collect()
    }

    /// One page of a folder's files: the skipped ones first, and then by path.
    pub fn folder_files(
        &self,
        folder: &Path,
        only_skipped: bool,
        offset: u32,
        limit: u32,
    ) -> Result<FilePage> {
        let mut page = self.database.folder_files(self.watched(folder)?.id, only_skipped, offset, limit)?;
        if self.on_byte_trunk() {
            let waiting = page.files.iter_mut().filter(|file| file.state == FileState::Embedding);
            waiting.for_each(|file| file.state = FileState::Indexed);
        }
        Ok(page)
    }

    pub fn folder_options(&self, folder: &Path) -> Result<FolderOptions> {
        Ok(self.watched(folder)?.options)
    }

    /// Newly ignored files leave the index at once. Others join it in the background, or at the next `sync`.
    pub fn set_folder_options(&self, folder: &Path, options: &FolderOptions) -> Result<()> {
        self.require_writer()?;
        let folder = self.watched(folder)?;
        self.walker(&folder.path, &options.ignore, &[])?;
        self.change_rules(|| Ok(self.database.set_folder_options(folder.id, options)?))?;
        if (options.paused || !options.learn) && *options != folder.options {
            self.interrupt_replay();
        }
        if options.ignore == folder.options.ignore { Ok(()) } else { self.remove_ignored_files() }
    }

    /// The index's part of erasing a folder.
    pub(crate) fn remove_from_index(&self, folder: &Folder) -> Result<()> {
        self.change_rules(|| Ok(self.database.remove_folder(folder)?))?;
        self.interrupt_replay();
        Ok(())
    }

    /// The watched folders that cannot be found, paused or not.
    pub(crate) fn list_missing_folders(&self) -> Result<Vec<PathBuf>> {
        Ok(self
            .database
            .folders()?
            .into_iter()
            .filter(|folder| !is_present(folder))
            .map(|folder| folder.path)
            .collect())
    }

    pub fn is_indexed(&self, file: &Path) -> Result<bool> {
        Ok(self.known_file(file)?.is_some_and(|known| known.indexed))
    }

    pub(crate) fn watched(&self, path: &Path) -> Result<Folder> {
        let path = resolved(path);
        self.database.folders()?.into_iter().find(|folder| folder.path == path).ok_or_else(|| {
            Error::NotFound(format!(
                "{} is not a watched folder. `perennial folders` lists them.",
                path.display()
            ))
        })
    }

    /// Whether `folder` is offline, and most of its files are at `root` with the same content.
    fn has_moved_to(&self, folder: &Folder, root: &Path) -> Result<bool> {
        if is_present(folder) {
            return Ok(false);
        }
        let mut files = self.database.known_files(&folder.path, None)?;
        files.retain(|file| file.indexed);
        let sample = files.iter().step_by(files.len().div_ceil(MOVE_SAMPLE).max(1));
        let found = sample.clone().filter(|file| {
            let there = file.path.strip_prefix(&folder.path).map(|relative| root.join(relative));
            there.is_ok_and(|there| self.hash_file(&there) == file.hash)
        });
        Ok(found.count() * 2 > sample.count())
    }
}

/// The full path of something that must exist.
pub(super) fn existing(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::NotFound(format!(
            "{} does not exist. Check the spelling, and that its drive is connected.",
            path.display()
        )),
        _ => Error::io("open", path)(error),
    })
}

/// The path as the index would hold it, whether or not it still exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = path.ancestors().find_map(|known| {
        Some(known.canonicalize().ok()?.iter().chain(path.strip_prefix(known).ok()?).collect())
    });
    real.unwrap_or(path)
}
