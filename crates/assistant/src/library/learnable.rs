//! The text of files, for the learner and for whoever asks to see it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ingest::{Content, Document, Entry, Reader, Skip, Stamp};
use jiff::Timestamp;
use memory::{NewPassage, Passage, Reading};

use super::folders::{existing, resolved};
use super::reading::reading_of;
use super::rules::state_of;
use super::{Extracted, FolderState, Skipped};
use crate::{Assistant, Error, Result};

pub(crate) struct LearnableFile {
    pub path: PathBuf,
    /// The watched folder that it is in.
    pub folder: PathBuf,
    /// Of the file's bytes, so it survives a rename or a move.
    pub hash: String,
}

pub(crate) struct LearnableText {
    pub hash: String,
    pub text: String,
}

impl Assistant {
    /// The text that the assistant sees in a file, watched or not.
    pub fn extract(&self, path: &Path) -> Result<Extracted> {
        let Document { title, text, warning, .. } = self.document(path)?;
        Ok(Extracted { title, text, warning })
    }

    /// The passages of any file, watched or not. They are not stored, and their ids are 0.
    pub(crate) fn read_passages(&self, path: &Path) -> Result<Vec<Passage>> {
        let path = existing(path)?;
        let Reading { title, labels, passages, .. } =
            reading_of(self.document(&path)?, self.settings().library.passage_bytes);
        let modified = Stamp::of(&path).map_err(Error::io("read", &path))?.modified();
        let modified = Timestamp::from_second(modified).unwrap_or_default();
        let passage = |NewPassage { heading, text, lines, page, date }| {
            let (path, title, labels) = (path.clone(), title.clone(), labels.clone());
            Passage { id: 0, path, title, labels, heading, text, lines, page, date, modified }
        };
        Ok(passages.into_iter().map(passage).collect())
    }

    fn document(&self, path: &Path) -> Result<Document> {
        let path = existing(path)?;
        if path.is_dir() {
            return Err(Error::Invalid(format!("{} is a folder. Name a file in it.", path.display())));
        }
        let refusal = |skip| Error::Invalid(format!("{} was not read. {skip}", path.display()));
        Ok(self.read_document(&path, |_| None).map_err(refusal)?.1)
    }

    /// A sensitive file is refused, even if it is indexed.
    pub(crate) fn read_for_learning(&self, path: &Path) -> Result<LearnableText, Skipped> {
        let (hash, Document { mut text, .. }) =
            self.read_document(path, Content::find_sensitivity).map_err(|skip| Skipped::new(path, skip))?;
        // Drawings and base64 leave their line ends behind.
        while text.contains("\n\n\n\n") {
            text = text.replace("\n\n\n\n", "\n\n");
        }
        Ok(LearnableText { hash, text })
    }

    /// The indexed files of the folders that are online and set to "search and learn", by path.
    pub(crate) fn learnable_files(&self) -> Result<Vec<LearnableFile>> {
        let mut files = Vec::new();
        for folder in self.database.folders()? {
            if folder.options.learn && state_of(&folder) == FolderState::Online {
                let known = self.database.known_files(&folder.path, Some(folder.id))?;
                files.extend(known.into_iter().filter(|file| file.indexed).filter_map(|file| {
                    Some(LearnableFile { path: file.path, folder: folder.path.clone(), hash: file.hash? })
                }));
            }
        }
        files.sort_by(|left, right| left.path.as_os_str().cmp(right.path.as_os_str()));
        Ok(files)
    }

    /// The files that watching `path` would read, as sorted full paths. A file gives itself.
    pub(crate) fn files_under(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let path = existing(path)?;
        if !path.is_dir() {
            return Ok(vec![path]);
        }
        let watched = self.database.folders()?.into_iter().find(|folder| folder.path == path);
        let walker =
            self.walker(&path, &watched.map(|folder| folder.options.ignore).unwrap_or_default(), &[])?;
        let entries = walker.walk(&[path]);
        let mut files: Vec<PathBuf> = entries
            .filter_map(|entry| if let Entry::File(file, _) = entry { Some(file) } else { None })
            .collect();
        files.sort();
        Ok(files)
    }

    /// Those of `hashes` that are the content of a note in a folder that is learned from and not paused. The note
    /// must still exist, unless its folder is offline.
    pub(crate) fn filter_replayable_contents(&self, hashes: HashSet<&str>) -> Result<HashSet<String>> {
        let mut contents = HashSet::new();
        for folder in
            self.database.folders()?.iter().filter(|folder| folder.options.learn && !folder.options.paused)
        {
            let is_offline = state_of(folder) == FolderState::Offline;
            for file in self.database.known_files(&folder.path, Some(folder.id))? {
                let is_replayable = |hash: &String| {
                    file.indexed && hashes.contains(hash.as_str()) && (is_offline || file.path.exists())
                };
                contents.extend(file.hash.clone().filter(is_replayable));
            }
        }
        Ok(contents)
    }

    /// `None` if the file cannot be read.
    pub(crate) fn hash_file(&self, path: &Path) -> Option<String> {
        Content::load(path, &self.settings().library.limits()).ok().map(|content| content.hash)
    }

    /// The index's part of forgetting: erases a file or folder, and keeps out its path and these contents.
    pub(crate) fn exclude_path(&self, path: &Path, hashes: &[&str]) -> Result<()> {
        self.change_rules(|| Ok(self.database.exclude(path, hashes)?))
    }

    /// The files and folders that were forgotten, and are kept out.
    pub fn list_forgotten_paths(&self) -> Result<Vec<PathBuf>> {
        Ok(self.database.excluded_paths()?)
    }

    /// Lets a forgotten path, and its contents under any name, be indexed and learned again.
    pub fn readmit_path(&self, path: &Path) -> Result<()> {
        self.require_writer()?;
        let path = resolved(path);
        if !self.list_forgotten_paths()?.contains(&path) {
            return Err(Error::NotFound(format!(
                "{} was not forgotten. `perennial forgotten` lists what was.",
                path.display()
            )));
        }
        self.change_rules(|| Ok(self.database.readmit(&path)?))
    }

    pub(crate) fn is_excluded(&self, path: &Path) -> Result<bool> {
        let path = resolved(path);
        Ok(self.database.excluded_paths()?.iter().any(|excluded| path.starts_with(excluded)))
    }

    fn read_document(
        &self,
        path: &Path,
        find_skip: fn(&Content) -> Option<Skip>,
    ) -> Result<(String, Document), Skip> {
        let limits = self.settings().library.limits();
        let content = Content::load(path, &limits)?;
        find_skip(&content).map_or(Ok(()), Err)?;
        let document = Reader::new(limits).read(&content, &|| self.stopping())?;
        Ok((content.hash, document))
    }
}
