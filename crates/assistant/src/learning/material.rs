//! What there is to learn from, by subject.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use memory::LearnableTurn;
use snapshots::Manifest;

use super::blocks;
use crate::{Assistant, Result};

pub(super) const CHATS: &str = "your chats";

#[derive(Clone)]
pub(super) struct Item {
    pub subject: String,
    pub origin: String,
    pub bytes: usize,
    pub content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    /// With its hash, where the index knows it.
    File(PathBuf, Option<String>),
    Turn(LearnableTurn),
}

/// The source hash of a chat turn.
pub(crate) fn hash_turn(chat: &str, message: i64) -> String {
    blocks::hash(&format!("{chat} {message}"))
}

impl Item {
    pub(super) fn hash(&self) -> Option<String> {
        match &self.content {
            Content::File(_, hash) => hash.clone(),
            Content::Turn(turn) => Some(hash_turn(&turn.chat, turn.id)),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Material {
    pub items: Vec<Item>,
    /// Each subject's size, counting what was read before.
    pub subject_bytes: HashMap<String, usize>,
}

impl Material {
    /// A subject is a top-level folder of a root. Those too small to be judged alone share the root's.
    fn add_files(&mut self, files: Vec<(PathBuf, PathBuf, Option<String>)>, small_bytes: usize) {
        let top_folder = |root: &Path, path: &Path| {
            let first = path.parent().and_then(|folder| folder.strip_prefix(root).ok()?.iter().next());
            first.map_or(root.to_owned(), |name| root.join(name))
        };
        let sizes: Vec<usize> =
            files.iter().map(|(_, path, _)| path.metadata().map_or(0, |file| file.len() as usize)).collect();
        let mut folder_bytes: HashMap<PathBuf, usize> = HashMap::new();
        for ((root, path, _), bytes) in files.iter().zip(&sizes) {
            *folder_bytes.entry(top_folder(root, path)).or_default() += bytes;
        }
        for ((root, path, hash), bytes) in files.into_iter().zip(sizes) {
            let folder = Some(top_folder(&root, &path)).filter(|folder| folder_bytes[folder] >= small_bytes);
            let subject = folder.unwrap_or(root).display().to_string();
            self.add(Item {
                subject,
                origin: path.display().to_string(),
                bytes,
                content: Content::File(path, hash),
            });
        }
    }

    fn add(&mut self, item: Item) {
        *self.subject_bytes.entry(item.subject.clone()).or_default() += item.bytes;
        self.items.push(item);
    }

    pub(super) fn without(mut self, hashes: &HashSet<String>) -> Self {
        self.items.retain(|item| !item.hash().is_some_and(|hash| hashes.contains(&hash)));
        self
    }

    pub(super) fn origins(&self) -> HashSet<String> {
        self.items.iter().map(|item| item.origin.clone()).collect()
    }

    pub(super) fn turns(&self) -> usize {
        self.items.iter().filter(|item| item.subject == CHATS).count()
    }
}

pub(super) fn hashes_read<'a>(
    snapshots: impl IntoIterator<Item = &'a std::sync::Arc<Manifest>>,
) -> HashSet<String> {
    snapshots.into_iter().flat_map(|snapshot| &snapshot.sources).map(|source| source.hash.clone()).collect()
}

impl Assistant {
    pub(super) fn material_under(&self, paths: &[PathBuf]) -> Result<Material> {
        let mut files = Vec::new();
        for path in paths {
            let (found, path) = (self.files_under(path)?, crate::library::resolved(path));
            let root = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path);
            files.extend(found.into_iter().map(|file| (root.to_owned(), file, None)));
        }
        let mut material = Material::default();
        material.add_files(files, self.settings().gate.small_subject_kb * 1000);
        Ok(material)
    }

    /// Everything that the switches allow, read or not.
    pub(super) fn allowed_material(&self) -> Result<Material> {
        let (settings, mut material) = (self.settings(), self.allowed_turns()?);
        if settings.learning.learns_folders() {
            let files =
                self.learnable_files()?.into_iter().map(|file| (file.folder, file.path, Some(file.hash)));
            material.add_files(files.collect(), settings.gate.small_subject_kb * 1000);
        }
        Ok(material)
    }

    pub(super) fn allowed_turns(&self) -> Result<Material> {
        let mut material = Material::default();
        if self.settings().learning.learns_chat() {
            for turn in self.database.learnable_turns()? {
                let (origin, bytes) = (format!("chat:{}", turn.chat), turn.text.len());
                material.add(Item { subject: CHATS.into(), origin, bytes, content: Content::Turn(turn) });
            }
        }
        Ok(material)
    }

    /// The sources that a snapshot and its ancestors have read.
    pub(super) fn held_in(&self, snapshot: &Manifest) -> Result<HashSet<String>> {
        Ok(hashes_read(&self.weights.ancestry(&snapshot.id)?))
    }

    /// What background learning leaves alone: whatever the weights hold, and whatever was set aside.
    pub(super) fn settled_hashes(&self) -> Result<HashSet<String>> {
        let mut hashes = self.held_in(&*self.current_snapshot()?)?;
        hashes.extend(self.set_aside_sources()?.into_iter().map(|aside| aside.source));
        Ok(hashes)
    }
}
