//! What is known of each file, and the changes that bring it up to date.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, Transaction, params};
use serde::Serialize;
use ts_rs::TS;

use super::passages::{self, NewPassage, PassageId};
use super::{FolderId, IN_SUBTREE, path_at, rows, stored, subtree, word_index};
use crate::{Database, Result};

/// Enough of a stored file to tell whether the one on disk differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownFile {
    pub path: PathBuf,
    pub size: i64,
    pub stamp: Option<i64>,
    pub recipe: i64,
    pub hash: Option<String>,
    pub indexed: bool,
}

#[derive(Clone, Debug)]
pub struct FileVersion {
    pub folder: FolderId,
    pub path: PathBuf,
    pub size: i64,
    /// Seconds since 1970.
    pub modified: i64,
    /// Just saved, so it is embedded before any import, whatever the dates of that import's files.
    pub urgent: bool,
    pub stamp: Option<i64>,
    pub recipe: i64,
    pub hash: Option<String>,
}

/// What reading a file gave. With no passages, the file is listed as skipped for `problem`.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub title: String,
    pub labels: String,
    pub passages: Vec<NewPassage>,
    pub problem: Option<String>,
}

#[derive(Clone, Debug)]
pub enum FileChange {
    Read(FileVersion, Reading),
    /// New metadata on the same content.
    Touched {
        path: PathBuf,
        stamp: Option<i64>,
    },
    /// The same name and content in another place.
    Moved {
        from: PathBuf,
        to: PathBuf,
        folder: FolderId,
        stamp: Option<i64>,
    },
    /// Applies only if the file has not been read again since it was known in this state.
    Removed(KnownFile),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    /// Found by keyword and by meaning.
    Indexed,
    /// Found by keyword; its vectors follow.
    Embedding,
    Skipped,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct FileView {
    pub path: PathBuf,
    pub state: FileState,
    pub passages: u32,
    /// Why it was skipped, or which part of it could not be read.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct FilePage {
    pub total: u32,
    pub files: Vec<FileView>,
}

impl Database {
    /// The files at or below `place`, of one folder or of all.
    pub fn known_files(&self, place: &Path, folder: Option<FolderId>) -> Result<Vec<KnownFile>> {
        let [place, first, after_last] = subtree(place);
        let sql = format!(
            "SELECT path, size, stamp, recipe, hash, indexed FROM files
             WHERE {IN_SUBTREE} AND (?4 IS NULL OR folder = ?4)"
        );
        self.read(|connection| {
            rows(connection, &sql, params![place, first, after_last, folder], |row| {
                Ok(KnownFile {
                    path: path_at(row, 0)?,
                    size: row.get(1)?,
                    stamp: row.get(2)?,
                    recipe: row.get(3)?,
                    hash: row.get(4)?,
                    indexed: row.get(5)?,
                })
            })
        })
    }

    /// One transaction, so that a search sees each file's old passages or its new ones.
    pub fn change_files(&self, changes: &[FileChange]) -> Result<()> {
        self.write(|transaction| {
            // Keys are random, so a batch touches pages all over their index, and 2 MB of cache would thrash.
            transaction.pragma_update(None, "cache_size", -32_000)?;
            // FTS5 writes a segment whenever another statement comes between two of its own, so its go last.
            let mut unindexed = BTreeSet::new();
            for change in changes {
                unindexed.extend(apply(transaction, change)?);
            }
            word_index::add(transaction, word_index::TABLE, unindexed)
        })
    }

    /// Makes the next scan try the folder's skipped files again.
    pub fn forget_skipped_files(&self, folder: FolderId) -> Result<()> {
        self.change("DELETE FROM files WHERE folder = ? AND indexed = 0", [folder])
    }

    /// Skipped files first, then by path.
    pub fn folder_files(
        &self,
        folder: FolderId,
        only_skipped: bool,
        offset: u32,
        limit: u32,
    ) -> Result<FilePage> {
        const CHOSEN: &str = "FROM files WHERE folder = ?1 AND indexed <= ?2";
        let page = format!(
            "SELECT path, problem, (SELECT count(*) FROM passages WHERE file = files.id),
                    EXISTS (SELECT 1 FROM passages JOIN unembedded ON passage = passages.id
                            WHERE passages.file = files.id)
             {CHOSEN} ORDER BY indexed, path LIMIT ?3 OFFSET ?4"
        );
        self.read(|connection| {
            let total = format!("SELECT count(*) {CHOSEN}");
            let total = connection.query_row(&total, params![folder, !only_skipped], |row| row.get(0))?;
            let files = rows(connection, &page, params![folder, !only_skipped, limit, offset], |row| {
                let passages = row.get(2)?;
                let state = match (passages, row.get(3)?) {
                    (0, _) => FileState::Skipped,
                    (_, true) => FileState::Embedding,
                    (_, false) => FileState::Indexed,
                };
                Ok(FileView { path: path_at(row, 0)?, state, passages, reason: row.get(1)? })
            })?;
            Ok(FilePage { total, files })
        })
    }
}

/// Returns the passages whose words are yet to be indexed.
fn apply(transaction: &Transaction, change: &FileChange) -> Result<Vec<PassageId>> {
    match change {
        FileChange::Read(version, reading) => return store(transaction, version, reading),
        FileChange::Touched { path, stamp } => {
            let mut touch = transaction.prepare_cached("UPDATE files SET stamp = ? WHERE path = ?")?;
            touch.execute(params![stamp, stored(path)])?;
        }
        FileChange::Moved { from, to, folder, stamp } => {
            let moved = transaction
                .prepare_cached(
                    "UPDATE OR IGNORE files SET path = ?, folder = ?, stamp = ? WHERE path = ? RETURNING id",
                )?
                .query_row(params![stored(to), folder, stamp, stored(from)], |row| row.get(0))
                .optional()?;
            match moved {
                Some(file) => return word_index::drop_file(transaction, file),
                // Another thread has stored the destination in the meantime.
                None => drop(transaction.execute("DELETE FROM files WHERE path = ?", [stored(from)])?),
            }
        }
        FileChange::Removed(known) => {
            transaction
                .prepare_cached("DELETE FROM files WHERE path = ? AND stamp IS ? AND hash IS ?")?
                .execute(params![stored(&known.path), known.stamp, known.hash])?;
        }
    }
    Ok(Vec::new())
}

fn store(transaction: &Transaction, version: &FileVersion, reading: &Reading) -> Result<Vec<PassageId>> {
    let path = stored(&version.path);
    let existing: Option<i64> = transaction
        .prepare_cached("SELECT id FROM files WHERE path = ?")?
        .query_row([&path], |row| row.get(0))
        .optional()?;
    transaction
        .prepare_cached(
            "INSERT INTO files (folder, path, size, modified, stamp, recipe, hash, indexed, problem, title, labels)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             ON CONFLICT (path) DO UPDATE SET
                 (folder, size, modified, stamp, recipe, hash, indexed, problem, title, labels)
                 = (?1, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
        )?
        .execute(params![
            version.folder,
            path,
            version.size,
            version.modified,
            version.stamp,
            version.recipe,
            version.hash,
            !reading.passages.is_empty(),
            reading.problem,
            reading.title,
            reading.labels,
        ])?;
    let file = existing.unwrap_or_else(|| transaction.last_insert_rowid());
    let indexed_hash = version.hash.as_deref().filter(|_| !reading.passages.is_empty());
    super::notes::record_version(transaction, file, &path, indexed_hash)?;
    passages::replace(transaction, file, version, reading)
}
