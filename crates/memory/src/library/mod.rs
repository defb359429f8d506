//! Watched folders, their files and passages, and keyword and vector search over them.

mod exclusions;
mod files;
mod folders;
pub(crate) mod notes;
pub(crate) mod passages;
mod search;
#[cfg(test)]
mod tests;
mod vector_cache;
mod vectors;
pub(crate) mod word_index;

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

pub use files::{FileChange, FilePage, FileState, FileVersion, FileView, KnownFile, Reading};
pub use folders::{Folder, FolderId, FolderOptions};
pub use notes::Note;
pub use passages::{Lines, NewPassage, Passage, PassageId};
pub use search::Filter;
pub(crate) use vector_cache::VectorCache;
pub use vectors::Unembedded;

/// Matches `path` at or below the place whose [`subtree`] is bound to the first three parameters.
pub(crate) const IN_SUBTREE: &str = "(path = ?1 OR (path >= ?2 AND path < ?3))";

impl crate::Database {
    fn change(&self, sql: &str, parameters: impl rusqlite::Params) -> crate::Result<()> {
        self.write(|transaction| Ok(transaction.execute(sql, parameters).map(drop)?))
    }

    fn exists(&self, sql: &str, parameters: impl rusqlite::Params) -> crate::Result<bool> {
        self.read(|connection| Ok(connection.prepare_cached(sql)?.exists(parameters)?))
    }
}

/// A place, and the bounds between which everything below it sorts. Unlike `LIKE`, a range uses the index
/// and has no special characters.
pub(crate) fn subtree(path: &Path) -> [String; 3] {
    let place = stored(path);
    let stem = place.trim_end_matches(MAIN_SEPARATOR);
    let below = [MAIN_SEPARATOR, char::from(MAIN_SEPARATOR as u8 + 1)].map(|end| format!("{stem}{end}"));
    let [first, after_last] = below;
    [place, first, after_last]
}

fn stored(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn path_at(row: &rusqlite::Row, column: usize) -> rusqlite::Result<PathBuf> {
    row.get::<_, String>(column).map(PathBuf::from)
}

pub(crate) fn rows<T>(
    connection: &rusqlite::Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
    convert: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
) -> crate::Result<Vec<T>> {
    Ok(connection.prepare_cached(sql)?.query_map(parameters, convert)?.collect::<Result<_, _>>()?)
}
