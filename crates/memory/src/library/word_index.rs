//! The keyword index of passages. It keeps no copy of its text, so SQLite cannot check it; we index the
//! passages afresh and compare.

use std::path::Path;

use rusqlite::{Connection, params};

use super::passages::select;
use super::{PassageId, rows};
use crate::keywords::index_form;
use crate::{Result, checksums};

pub(crate) const TABLE: &str = "passage_words";

/// For a file that moved, since the name of its folder is among its words. Returns its passages.
pub(super) fn drop_file(connection: &Connection, file: i64) -> Result<Vec<PassageId>> {
    let ids = rows(connection, "SELECT id FROM passages WHERE file = ?", [file], |row| row.get(0))?;
    let mut delete = connection.prepare_cached("DELETE FROM passage_words WHERE rowid = ?")?;
    ids.iter().try_for_each(|id| delete.execute([id]).map(drop))?;
    Ok(ids)
}

pub(super) fn add(
    connection: &Connection,
    table: &str,
    ids: impl IntoIterator<Item = PassageId>,
) -> Result<()> {
    let mut insert =
        connection.prepare_cached(&format!("INSERT INTO {table} (rowid, context, text) VALUES (?, ?, ?)"))?;
    for id in ids {
        for passage in select(connection, "passages.id = ?", id)? {
            // People file notes by subject. The name stays out of the vector, so that a move costs no embedding.
            let subject = passage.path.parent().and_then(Path::file_name).unwrap_or_default();
            let context = format!("{} {}", subject.to_string_lossy(), passage.context());
            insert.execute(params![id, index_form(&context), index_form(&passage.text)])?;
        }
    }
    Ok(())
}

fn add_all(connection: &Connection, table: &str) -> Result<()> {
    add(connection, table, rows(connection, "SELECT id FROM passages ORDER BY id", [], |row| row.get(0))?)
}

/// Call within a transaction that is then rolled back: it leaves temporary tables.
pub(crate) fn is_whole(connection: &Connection) -> Result<bool> {
    let schema: String =
        connection.query_row("SELECT sql FROM sqlite_master WHERE name = ?", [TABLE], |row| row.get(0))?;
    connection.execute_batch(&schema.replacen(TABLE, "temp.fresh_words", 1))?;
    add_all(connection, "fresh_words")?;
    let contents = |schema: &str, table: &str| -> Result<[i64; 2]> {
        connection.execute_batch(&format!(
            "CREATE VIRTUAL TABLE temp.{table}_listed USING fts5vocab ({schema}, {table}, instance)"
        ))?;
        Ok([
            checksums::sum_of(connection, &format!("SELECT * FROM {table}_listed"))?,
            checksums::sum_of(connection, &format!("SELECT id, sz FROM {table}_docsize"))?,
        ])
    };
    Ok(contents("main", TABLE)? == contents("temp", "fresh_words")?)
}

pub(crate) fn rebuild(connection: &Connection) -> Result<()> {
    connection.execute_batch("INSERT INTO passage_words (passage_words) VALUES ('delete-all')")?;
    add_all(connection, TABLE)
}
