//! What the library tells the programs.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use memory::FolderOptions;
use serde::Serialize;
use ts_rs::TS;

/// Counts of files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, TS)]
pub struct IndexReport {
    /// New or edited.
    pub indexed: usize,
    pub unchanged: usize,
    /// Found again in another folder, and not read again.
    pub moved: usize,
    pub removed: usize,
    /// Everything that is not indexed now, whenever that was found out.
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, TS)]
pub struct Skipped {
    pub path: PathBuf,
    pub reason: String,
}

impl Skipped {
    pub(super) fn new(path: &Path, reason: impl Display) -> Self {
        Self { path: path.to_owned(), reason: reason.to_string() }
    }
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct FolderView {
    pub path: PathBuf,
    pub state: FolderState,
    pub options: FolderOptions,
    /// Files that can be searched.
    pub indexed: u32,
    pub skipped: u32,
    /// Passages that are found by keyword alone so far.
    pub unembedded: u32,
    /// Null when this process has no work left on it.
    pub progress: Option<IndexProgress>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum FolderState {
    Online,
    /// Missing, as on an unplugged drive. Its index is kept.
    Offline,
    Paused,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum IndexStage {
    /// Counted in files.
    Reading,
    /// Counted in passages.
    Embedding,
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct IndexProgress {
    pub folder: PathBuf,
    pub stage: IndexStage,
    pub done: usize,
    pub total: usize,
    pub seconds_left: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum LibraryEvent {
    /// The last one of a stage has `done` equal to `total`.
    Progress(IndexProgress),
    /// The folders, a folder's state, or its files are no longer what they were.
    Changed,
    /// The indexer has compared every folder with the index, after a start or a change of folders.
    Scanned { files_to_read: usize },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, TS)]
pub struct Extracted {
    pub title: String,
    pub text: String,
    /// What is missing from the text, such as scanned pages.
    pub warning: Option<String>,
}
