//! Places that the owner asked to forget.

use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::{IN_SUBTREE, path_at, rows, stored, subtree};
use crate::{Database, Result};

impl Database {
    /// Erases a file or folder from the index, and keeps out both `path` and, wherever they turn up, the
    /// contents with these `hashes`.
    pub fn exclude(&self, path: &Path, hashes: &[&str]) -> Result<()> {
        self.write(|transaction| {
            transaction
                .execute("INSERT INTO excluded_paths VALUES (?) ON CONFLICT DO NOTHING", [stored(path)])?;
            let sql = "INSERT OR IGNORE INTO excluded_hashes SELECT value, ?1 FROM json_each(?2)";
            transaction.execute(sql, [stored(path), serde_json::Value::from(hashes).to_string()])?;
            // A note that is its own successor passes its lineage to no other file.
            let sql = format!("UPDATE notes SET successor = id WHERE successor IS NULL AND {IN_SUBTREE}");
            transaction.execute(&sql, subtree(path))?;
            for table in ["files", "folders"] {
                transaction.execute(&format!("DELETE FROM {table} WHERE {IN_SUBTREE}"), subtree(path))?;
            }
            Ok(())
        })
    }

    /// Undoes [`Database::exclude`] of exactly this path.
    pub fn readmit(&self, path: &Path) -> Result<()> {
        self.change("DELETE FROM excluded_paths WHERE path = ?", [stored(path)])
    }

    pub fn excluded_paths(&self) -> Result<Vec<PathBuf>> {
        self.read(|connection| {
            rows(connection, "SELECT path FROM excluded_paths ORDER BY path", [], |row| path_at(row, 0))
        })
    }

    pub fn is_excluded_content(&self, hash: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM excluded_hashes WHERE hash = ?", [hash])
    }
}

/// FTS5 only marks rows as deleted: their words stay in the file until its segments are merged.
pub(super) fn erase_traces(transaction: &Connection) -> Result<()> {
    transaction.execute("INSERT INTO passage_words (passage_words) VALUES ('optimize')", [])?;
    super::vectors::sweep(transaction)
}
