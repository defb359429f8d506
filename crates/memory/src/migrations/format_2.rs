//! Row conversions from format 1, which recorded neither spans nor references. They are recovered here, once.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, params};

use crate::chats::{erase, json_at, references};
use crate::library::{notes, rows};
use crate::{Grounds, NoteSelection, Result, Selection};

pub(super) fn convert_rows(connection: &Connection) -> Result<()> {
    locate_claims(connection)?;
    convert_sources(connection)?;
    // Format 1 left the replies that quote a forgotten note.
    for root in rows(connection, "SELECT path FROM excluded_paths", [], |row| row.get::<_, String>(0))? {
        let notes = NoteSelection { root: Some(root.into()), ..NoteSelection::default() };
        erase::redact_replies(connection, &Selection::Notes(notes))?;
    }
    notes::prune_changed(connection, &|_| None)
}

/// Claims were stored in the order of their spans, and no span starts or ends inside a word.
fn locate_claims(connection: &Connection) -> Result<()> {
    let sql = "SELECT claims.id, message, claims.text, messages.text FROM claims
               JOIN messages ON messages.id = message ORDER BY message, claims.id";
    let (mut previous_message, mut previous_end) = (0, 0);
    for (id, message, claim, text) in
        rows(connection, sql, [], |row| <(i64, i64, String, String)>::try_from(row))?
    {
        let min_start = if message == previous_message { previous_end } else { 0 };
        let occurrences = || text.match_indices(&claim).map(|(start, _)| start);
        let is_bounded = |start: &usize| {
            !text[..*start].ends_with(char::is_alphanumeric)
                && !text[start + claim.len()..].starts_with(char::is_alphanumeric)
        };
        let start = occurrences().filter(is_bounded).find(|start| *start >= min_start);
        let start = start.or_else(|| occurrences().next()).unwrap_or_default();
        connection.execute("UPDATE claims SET start = ? WHERE id = ?", [start as i64, id])?;
        (previous_message, previous_end) = (message, start + claim.len());
    }
    Ok(())
}

/// Replaces each stored passage by a reference. One that is no longer indexed is dropped, unless it is from an
/// attachment or the persona card.
fn convert_sources(connection: &Connection) -> Result<()> {
    let sql = "SELECT messages.id, grounds, scope FROM messages JOIN chats ON chats.id = chat WHERE grounds IS NOT NULL";
    let replies: Vec<(i64, Grounds, Vec<PathBuf>)> =
        rows(connection, sql, [], |row| Ok((row.get(0)?, json_at(row, 1)?, json_at(row, 2)?)))?;
    for (id, mut grounds, scope) in replies {
        for source in grounds.sources.iter_mut().chain(&mut grounds.related) {
            if let (Some(chat), None) = (&source.chat, source.claim) {
                let sql = "SELECT claims.id FROM messages JOIN claims ON message = messages.id
                           WHERE chat = ? AND claims.text = ?";
                source.claim =
                    connection.query_row(sql, [chat, &source.text], |row| row.get(0)).optional()?;
            }
            if let Some(path) = &source.path
                && notes::find_indexed(connection, path)?.is_none()
            {
                // The note may have been moved since.
                let sql = "SELECT path FROM files CROSS JOIN passages ON file = files.id WHERE title = ? AND text = ?";
                let moved: Option<String> = connection
                    .query_row(sql, params![source.title, source.text], |row| row.get(0))
                    .optional()?;
                source.path = moved.map(PathBuf::from).or(source.path.take());
            }
            references::replace_with_reference(connection, source)?;
            let is_unindexed = |path: &Path| {
                !scope.iter().any(|attached| attached == path) && !path.ends_with("persona.yaml")
            };
            if source.path.as_deref().is_some_and(is_unindexed) {
                source.clear_text();
            }
        }
        connection.execute(
            "UPDATE messages SET grounds = ? WHERE id = ?",
            params![serde_json::to_string(&grounds)?, id],
        )?;
    }
    Ok(())
}
