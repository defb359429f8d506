//! The watched folders and each one's choices.

use std::path::{Path, PathBuf};

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Transaction, params};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{IN_SUBTREE, path_at, rows, stored, subtree};
use crate::{Database, Result};

pub type FolderId = i64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct FolderOptions {
    /// Search and learn, as opposed to search only.
    pub learn: bool,
    /// Patterns in the syntax of `.gitignore`, relative to the folder.
    pub ignore: Vec<String>,
    /// Still searched, but neither updated nor learned from.
    pub paused: bool,
}

#[derive(Clone, Debug)]
pub struct Folder {
    pub id: FolderId,
    pub path: PathBuf,
    pub options: FolderOptions,
    /// Of the directory, when it was last seen with files in it.
    pub identity: i64,
}

impl Database {
    /// Sorted by path, so that a folder comes before those inside it.
    pub fn folders(&self) -> Result<Vec<Folder>> {
        self.read(|connection| {
            rows(connection, "SELECT id, path, options, identity FROM folders ORDER BY path", [], |row| {
                Ok(Folder {
                    id: row.get(0)?,
                    path: path_at(row, 1)?,
                    options: row.get(2)?,
                    identity: row.get(3)?,
                })
            })
        })
    }

    /// Takes over the files that an enclosing folder has already indexed there.
    pub fn add_folder(&self, path: &Path, options: &FolderOptions, identity: i64) -> Result<()> {
        self.write(|transaction| {
            transaction.execute(
                "INSERT INTO folders (path, options, identity) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                params![stored(path), serde_json::to_string(options)?, identity],
            )?;
            assign_files(transaction, path, None)
        })
    }

    pub fn set_folder_options(&self, folder: FolderId, options: &FolderOptions) -> Result<()> {
        let options = serde_json::to_string(options)?;
        self.change("UPDATE folders SET options = ? WHERE id = ?", params![options, folder])
    }

    pub fn set_folder_identity(&self, folder: FolderId, identity: i64) -> Result<()> {
        self.change("UPDATE folders SET identity = ? WHERE id = ?", [identity, folder])
    }

    /// Rewrites every path at or below `from`. Passages and vectors stay as they are.
    pub fn move_folder(&self, from: &Path, to: &Path) -> Result<()> {
        let [place, first, after_last] = subtree(from);
        self.write(|transaction| {
            for table in ["folders", "files", "excluded_paths"] {
                transaction.execute(
                    &format!(
                        "UPDATE OR REPLACE {table} SET path = ?4 || substr(path, length(?1) + 1) WHERE {IN_SUBTREE}"
                    ),
                    params![place, first, after_last, stored(to)],
                )?;
            }
            assign_files(transaction, to, None)
        })
    }

    /// Its files go too, unless an enclosing folder takes them back.
    pub fn remove_folder(&self, folder: &Folder) -> Result<()> {
        self.write(|transaction| {
            assign_files(transaction, &folder.path, Some(folder.id))?;
            transaction.execute("DELETE FROM folders WHERE id = ?", [folder.id])?;
            Ok(())
        })
    }

    /// How many of its files are indexed, and how many skipped.
    pub fn file_counts(&self, folder: FolderId) -> Result<(u32, u32)> {
        let sql = "SELECT (SELECT count(*) FROM files WHERE folder = ?1 AND indexed = 1),
                          (SELECT count(*) FROM files WHERE folder = ?1 AND indexed = 0)";
        self.read(|connection| Ok(connection.query_row(sql, [folder], |row| row.try_into())?))
    }
}

/// Gives each file below `place` to the deepest folder that holds it, other than `leaving`.
fn assign_files(transaction: &Transaction, place: &Path, leaving: Option<FolderId>) -> Result<()> {
    let folders = rows(
        transaction,
        "SELECT id, path FROM folders WHERE id IS NOT ? ORDER BY path",
        [leaving],
        |row| Ok((row.get::<_, FolderId>(0)?, path_at(row, 1)?)),
    )?;
    for (id, root) in folders.iter().filter(|(_, root)| place.starts_with(root) || root.starts_with(place)) {
        let [shared, first, after_last] = subtree(if root.starts_with(place) { root } else { place });
        transaction.execute(
            &format!("UPDATE files SET folder = ?4 WHERE {IN_SUBTREE}"),
            params![shared, first, after_last, id],
        )?;
    }
    Ok(())
}

impl FromSql for FolderOptions {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map_err(FromSqlError::other)
    }
}
