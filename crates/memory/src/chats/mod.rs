//! Chats, each a tree of messages of which one branch is on show.

pub(crate) mod erase;
mod history;
pub(crate) mod messages;
mod provenance;
pub(crate) mod references;
mod types;

use jiff::Timestamp;
use rusqlite::{Connection, params};

pub use self::erase::Redaction;
pub use self::history::ImportedHistory;
pub use self::provenance::{GAP, NoteSelection, Origin, ReplyContent, ReplyInput, Selection};
pub use self::types::*;
use crate::keywords::query_terms;
use crate::library::rows;
use crate::{Database, Result};

/// Stores the memories that the user adds or edits, one a message. It is not listed as a chat.
pub const MEMORIES_CHAT: &str = "memories";
/// Characters of the first message that name a chat with no title.
const TITLE_LENGTH: u32 = 60;

impl Database {
    /// Starts a chat, unless it exists.
    pub fn create_chat(&self, id: &str, title: Option<&str>) -> Result<()> {
        self.write(|transaction| create(transaction, id, title))
    }

    pub fn chat(&self, id: &str) -> Result<Option<Chat>> {
        self.read(|connection| Ok(select(connection, "id = ?", [id])?.pop()))
    }

    /// Chats with a message that holds every word of `query` (the last may be unfinished), or with
    /// `query` in their title; the latest first. A chat with no messages is not listed.
    pub fn chats(&self, query: &str) -> Result<Vec<Chat>> {
        self.read(|connection| match all_of(query) {
            None => select(connection, "leaf IS NOT NULL", []),
            Some(words) => select(
                connection,
                "leaf IS NOT NULL AND (instr(lower(title), lower(?)) OR id IN (
                     SELECT chat FROM message_words CROSS JOIN messages ON messages.id = message_words.rowid
                     WHERE message_words MATCH ?))",
                [query.trim(), &words],
            ),
        })
    }

    pub fn rename_chat(&self, id: &str, title: Option<&str>) -> Result<()> {
        self.update("UPDATE chats SET title = ? WHERE id = ?", params![title, id]).map(drop)
    }

    pub fn set_scope(&self, id: &str, scope: &[std::path::PathBuf]) -> Result<()> {
        self.update("UPDATE chats SET scope = ? WHERE id = ?", [&serde_json::to_string(scope)?, id]).map(drop)
    }

    /// Runs one statement, and says whether it changed a row.
    pub(crate) fn update(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<bool> {
        self.write(|transaction| Ok(transaction.execute(sql, parameters)? > 0))
    }
}

pub(crate) fn create(connection: &Connection, id: &str, title: Option<&str>) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO chats (id, title, updated) VALUES (?, ?, 0)";
    connection.prepare_cached(sql)?.execute(params![id, title])?;
    Ok(())
}

fn select(connection: &Connection, condition: &str, parameters: impl rusqlite::Params) -> Result<Vec<Chat>> {
    let sql = format!(
        "SELECT id, updated, scope, coalesce(title, (
             SELECT substr(text, 1, {TITLE_LENGTH}) FROM messages WHERE chat = chats.id ORDER BY time, id LIMIT 1), '')
         FROM chats WHERE id != '{MEMORIES_CHAT}' AND {condition} ORDER BY updated DESC, rowid DESC"
    );
    rows(connection, &sql, parameters, |row| {
        Ok(Chat {
            id: row.get(0)?,
            updated: time_at(row, 1)?,
            scope: json_at(row, 2)?,
            title: row.get::<_, String>(3)?.split_whitespace().collect::<Vec<_>>().join(" "),
            private: false,
        })
    })
}

/// The FTS5 query for a search box: every word, the last as a prefix. Nothing for an empty box.
pub(crate) fn all_of(query: &str) -> Option<String> {
    let terms = query_terms(query);
    (!terms.is_empty()).then(|| format!("{}*", terms.join(" AND ")))
}

pub(crate) fn time_at(row: &rusqlite::Row, column: usize) -> rusqlite::Result<Timestamp> {
    Ok(Timestamp::from_millisecond(row.get(column)?).unwrap_or_default())
}

/// A JSON column, with NULL as the default value.
pub(crate) fn json_at<T: Default + serde::de::DeserializeOwned>(
    row: &rusqlite::Row,
    column: usize,
) -> rusqlite::Result<T> {
    let Some(json) = row.get::<_, Option<String>>(column)? else { return Ok(T::default()) };
    serde_json::from_str(&json).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}
