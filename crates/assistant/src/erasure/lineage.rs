//! Resolves a path to the notes that it names, with every path and content that the index recorded for them.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use memory::{Folder, Note, NoteSelection};
use snapshots::Source;

use super::Forget;
use crate::learning::whole;
use crate::{Assistant, Result};

type Version = (PathBuf, String);

#[derive(Default)]
pub(super) struct Lineage {
    pub notes: NoteSelection,
    /// How many of the notes are in the index.
    pub indexed_count: usize,
    /// Other indexed files with exactly the target's content. They are other notes, and stay.
    pub copies: Vec<PathBuf>,
    versions: HashSet<Version>,
    /// The versions of all other notes.
    other_versions: HashSet<Version>,
    /// The target's present contents, without those of `copies`.
    contents: HashSet<String>,
    /// Every content that another indexed note has had.
    shared_contents: HashSet<String>,
}

impl Lineage {
    /// `contents` are the hashes of the target's files on disk.
    fn new(notes: Vec<Note>, is_selected: impl Fn(&Note) -> bool, mut contents: HashSet<String>) -> Self {
        let mut lineage = Self::default();
        let direct_ids: HashSet<_> =
            notes.iter().filter(|note| is_selected(note)).map(|note| note.id).collect();
        let (selected, others): (Vec<_>, Vec<_>) =
            notes.into_iter().partition(|note| direct_ids.contains(&note.successor.unwrap_or(note.id)));
        for note in selected {
            lineage.indexed_count += usize::from(note.is_indexed);
            contents.extend(note.is_indexed.then_some(note.hash));
            lineage.notes.ids.insert(note.id);
            lineage.notes.paths.extend(note.versions.iter().map(|(path, _)| path.clone()));
            lineage.versions.extend(note.versions);
        }
        let indexed_others = || others.iter().filter(|note| note.is_indexed);
        lineage.copies = indexed_others()
            .filter(|note| contents.contains(&note.hash))
            .map(|note| note.path.clone())
            .collect();
        for note in indexed_others() {
            contents.remove(&note.hash);
            lineage.shared_contents.extend(note.versions.iter().map(|(_, hash)| hash.clone()));
        }
        lineage.other_versions = others.into_iter().flat_map(|note| note.versions).collect();
        Self { contents, ..lineage }
    }

    pub(super) fn contains_source(&self, Source { hash, origin }: &Source) -> bool {
        let version = (PathBuf::from(origin), whole(hash).to_owned());
        let is_named = self.notes.paths.contains(&version.0)
            || self.notes.root.as_ref().is_some_and(|root| version.0.starts_with(root));
        self.versions.contains(&version)
            || self.contents.contains(&version.1)
            || is_named && !self.other_versions.contains(&version)
    }

    /// The target's contents and the `learned` ones, without those that another note has had.
    pub(super) fn list_exclusive_hashes<'a>(
        &'a self,
        learned: impl Iterator<Item = &'a str>,
    ) -> Vec<&'a str> {
        let recorded = self.versions.iter().map(|(_, hash)| hash).chain(&self.contents).map(String::as_str);
        recorded.chain(learned).filter(|hash| !self.shared_contents.contains(*hash)).collect()
    }
}

impl Assistant {
    /// The notes at or below `root`, and the removed ones that were ever there.
    pub(super) fn trace_path(&self, root: &Path) -> Result<Lineage> {
        let files = if root.exists() { self.files_under(root)? } else { Vec::new() };
        let contents = files.iter().filter_map(|file| self.hash_file(file)).collect();
        let is_selected = |note: &Note| match note.is_indexed {
            true => note.path.starts_with(root),
            false => note.versions.iter().any(|(path, _)| path.starts_with(root)),
        };
        let mut lineage = Lineage::new(self.database.list_notes()?, is_selected, contents);
        lineage.notes.root = Some(root.to_owned());
        // A file outside the index has no lineage. One that is gone, and was learned with the target's content,
        // is taken to be the target under an earlier name.
        let earlier_paths: Vec<_> = self
            .list_recorded_sources()?
            .into_iter()
            .filter(|source| lineage.contents.contains(whole(&source.hash)))
            .map(|source| PathBuf::from(source.origin))
            .filter(|origin| !origin.exists())
            .collect();
        lineage.notes.paths.extend(earlier_paths);
        Ok(lineage)
    }

    /// The notes that leave the index with `folder`: none that another watched folder holds.
    pub(super) fn trace_folder(&self, folder: &Folder) -> Result<Lineage> {
        let mut other_folders = self.database.folders()?;
        other_folders.retain(|other| other.id != folder.id);
        let is_selected = |note: &Note| {
            note.path.starts_with(&folder.path)
                && !other_folders.iter().any(|other| note.path.starts_with(&other.path))
        };
        Ok(Lineage::new(self.database.list_notes()?, is_selected, HashSet::new()))
    }

    /// Files and chats that are gone, and that the served weights have learned or a reply still quotes.
    pub fn learned_but_gone(&self) -> Result<Vec<Forget>> {
        let mut notes = self.database.list_notes()?;
        let indexed_ids: HashSet<_> =
            notes.iter().filter(|note| note.is_indexed).map(|note| note.id).collect();
        notes.retain(|note| indexed_ids.contains(&note.successor.unwrap_or(note.id)));
        let present_ids: HashSet<_> = notes.iter().map(|note| note.id).collect();
        let present_versions = || notes.iter().flat_map(|note| &note.versions);
        let present_hashes: HashSet<_> = present_versions().map(|(_, hash)| hash.as_str()).collect();

        let ancestry = self.weights.ancestry(&self.current_snapshot()?.id)?;
        let sources = || ancestry.iter().flat_map(|snapshot| &snapshot.sources);
        let moved: HashSet<_> = sources()
            .filter(|source| present_hashes.contains(whole(&source.hash)))
            .map(|source| Path::new(&source.origin))
            .chain(present_versions().map(|(path, _)| path.as_path()))
            .collect();
        let learned = sources().map(|source| match source.origin.strip_prefix("chat:") {
            Some(id) => Forget::Chat(id.into()),
            None => Forget::Path(source.origin.as_str().into()),
        });
        let mut cited = self.database.list_cited_files()?;
        cited.retain(|(_, note)| note.is_none_or(|note| !present_ids.contains(&note)));
        let targets: BTreeSet<_> =
            learned.chain(cited.into_iter().map(|(path, _)| Forget::Path(path))).collect();

        let offline = self.list_missing_folders()?;
        let is_gone = |target: &Forget| match target {
            Forget::Chat(id) => matches!(self.database.chat(id), Ok(None)),
            Forget::Path(path) => {
                !moved.contains(path.as_path())
                    && !offline.iter().any(|root| path.starts_with(root))
                    && !path.exists()
            }
        };
        Ok(targets.into_iter().filter(is_gone).collect())
    }
}
