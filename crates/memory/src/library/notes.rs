//! The lineage of notes: which paths and contents belong to one note, as the index observed them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, params};

use super::{path_at, rows};
use crate::{Database, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub id: i64,
    /// Its latest path and content hash.
    pub path: PathBuf,
    pub hash: String,
    pub is_indexed: bool,
    /// The note that took over its content and its versions.
    pub successor: Option<i64>,
    /// Every path and content hash that it has had.
    pub versions: Vec<(PathBuf, String)>,
}

/// Gives the current text of a note, or `None` if it cannot be read.
pub type ReadText<'a> = &'a dyn Fn(&Path) -> Option<String>;

impl Database {
    pub fn list_notes(&self) -> Result<Vec<Note>> {
        self.read(|connection| {
            let sql = "SELECT id, path, hash, file IS NOT NULL, successor FROM notes";
            let notes = rows(connection, sql, [], |row| {
                let (id, path, hash) = (row.get(0)?, path_at(row, 1)?, row.get(2)?);
                Ok((
                    id,
                    Note {
                        id,
                        path,
                        hash,
                        is_indexed: row.get(3)?,
                        successor: row.get(4)?,
                        versions: Vec::new(),
                    },
                ))
            })?;
            let mut notes: BTreeMap<i64, Note> = notes.into_iter().collect();
            let sql = "SELECT note, path, hash FROM note_versions";
            for (id, version) in
                rows(connection, sql, [], |row| Ok((row.get(0)?, (path_at(row, 1)?, row.get(2)?))))?
            {
                notes.entry(id).and_modify(|note| note.versions.push(version));
            }
            Ok(notes.into_values().collect())
        })
    }

    /// Deletes the lineage of notes that are not indexed.
    pub fn delete_notes(&self, ids: impl IntoIterator<Item = i64>) -> Result<()> {
        let sql = "DELETE FROM notes WHERE file IS NULL AND id IN (SELECT value FROM json_each(?))";
        self.change(sql, [serde_json::Value::from_iter(ids).to_string()])
    }

    /// Deletes the replay samples, held-out blocks and index terms of notes that have left the index, and
    /// those that were edited out of the others. Returns whether any note had changed.
    pub fn prune_changed_notes(&self, read_text: ReadText) -> Result<bool> {
        if !self.exists("SELECT 1 FROM notes WHERE changed", [])? {
            return Ok(false);
        }
        self.write(|transaction| prune_changed(transaction, read_text)).map(|()| true)
    }

    /// The files that have blocks and were never indexed: those learned by path, outside the watched folders.
    pub fn list_unindexed_origins(&self) -> Result<Vec<PathBuf>> {
        let sql = "SELECT DISTINCT origin FROM blocks
                   WHERE message IS NULL AND NOT EXISTS (SELECT 1 FROM note_versions WHERE path = origin)";
        self.read(|connection| rows(connection, sql, [], |row| path_at(row, 0)))
    }

    pub fn delete_blocks_from(&self, origin: &Path) -> Result<()> {
        self.change("DELETE FROM blocks WHERE origin = ?", [super::stored(origin)])
    }
}

/// Records that the row `file` now holds the content `hash`, or with `None` that it is not indexed. A new file
/// continues a removed note that had the same content, or else the same path.
pub(super) fn record_version(
    connection: &Connection,
    file: i64,
    path: &str,
    hash: Option<&str>,
) -> Result<()> {
    let Some(hash) = hash else {
        connection
            .prepare_cached("UPDATE notes SET file = NULL, changed = 1 WHERE file = ?")?
            .execute([file])?;
        return Ok(());
    };
    let continued: Option<i64> = connection
        .prepare_cached(
            "SELECT coalesce(
                 (SELECT id FROM notes WHERE file = ?1),
                 (SELECT id FROM notes WHERE file IS NULL AND successor IS NULL AND path = ?2 AND hash = ?3),
                 (SELECT max(id) FROM notes WHERE file IS NULL AND successor IS NULL AND hash = ?3),
                 (SELECT max(id) FROM notes WHERE file IS NULL AND successor IS NULL AND path = ?2))",
        )?
        .query_row(params![file, path, hash], |row| row.get(0))?;
    let sql = "INSERT INTO notes (id, file, path, hash) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT (id) DO UPDATE SET file = ?2, path = ?3, hash = ?4, changed = changed OR hash != ?4";
    connection.prepare_cached(sql)?.execute(params![continued, file, path, hash])?;
    Ok(())
}

/// The note that is indexed at `path`.
pub(crate) fn find_indexed(connection: &Connection, path: &Path) -> Result<Option<i64>> {
    let sql = "SELECT notes.id FROM files JOIN notes ON file = files.id WHERE files.path = ?";
    Ok(connection.prepare_cached(sql)?.query_row([super::stored(path)], |row| row.get(0)).optional()?)
}

pub(crate) fn prune_changed(connection: &Connection, read_text: ReadText) -> Result<()> {
    // A move whose destination was indexed before its source was removed.
    let sql = "SELECT old.id, max(new.id) FROM notes old JOIN notes new ON new.hash = old.hash AND new.file IS NOT NULL
               WHERE old.changed AND old.file IS NULL AND old.successor IS NULL GROUP BY old.id";
    for (old, new) in rows(connection, sql, [], |row| <(i64, i64)>::try_from(row))? {
        connection.execute("UPDATE OR REPLACE note_versions SET note = ?2 WHERE note = ?1", [old, new])?;
        connection.execute("UPDATE notes SET successor = ?2 WHERE id = ?1 OR successor = ?1", [old, new])?;
        connection.execute("UPDATE notes SET changed = 1 WHERE id = ?", [new])?;
    }

    // The first 64 characters of `source` are the content hash.
    let sql = "SELECT DISTINCT blocks.id, notes.path, held_out AND file IS NOT NULL, text FROM blocks
               JOIN note_versions version ON version.path = origin JOIN notes ON notes.id = version.note
               WHERE changed AND message IS NULL AND (file IS NULL OR notes.hash != substr(source, 1, 64))
                 AND NOT EXISTS (SELECT 1 FROM note_versions other
                                 WHERE other.path = origin AND other.hash = substr(source, 1, 64) AND other.note != notes.id)";
    let outdated: Vec<(i64, String, bool, String)> = rows(connection, sql, [], |row| row.try_into())?;
    let mut texts = BTreeMap::new();
    for (id, path, may_remain, text) in outdated {
        // A held-out block stays for as long as the note still has it.
        let remains = may_remain && {
            let current = texts.entry(path).or_insert_with_key(|path| read_text(path.as_ref()));
            current.as_ref().is_none_or(|current| current.contains(text.trim()))
        };
        if !remains {
            connection.execute("DELETE FROM blocks WHERE id = ?", [id])?;
        }
    }
    super::exclusions::erase_traces(connection)?;
    connection.execute("UPDATE notes SET changed = 0 WHERE changed", [])?;
    Ok(())
}
