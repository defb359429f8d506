//! Erases a claim or a chat, and what replies took from a claim, a chat or a note.

use std::path::PathBuf;

use rusqlite::{Connection, params};

use super::provenance::Cuts;
use super::{GAP, MEMORIES_CHAT, Origin, ReplyContent, Selection, json_at, messages};
use crate::library::rows;
use crate::{Claim, Database, Result, claims};

/// A stored reply that an erasure changes.
#[derive(Clone, Debug)]
pub struct Redaction {
    pub chat: String,
    pub message: i64,
    pub before: ReplyContent,
    pub after: ReplyContent,
}

impl Database {
    /// What `erase_from_chats` would do to the replies that remain.
    pub fn list_redactions(&self, selection: &Selection) -> Result<Vec<Redaction>> {
        self.read(|connection| list_redactions(connection, selection))
    }

    /// Redacts the replies that used `selection`, and deletes it if it is a claim or a chat of this database.
    pub fn erase_from_chats(&self, selection: &Selection) -> Result<()> {
        self.write(|transaction| {
            redact_replies(transaction, selection)?;
            match selection {
                Selection::Claim(id) => claims::select(transaction, "claims.id = ?", [id])?
                    .iter()
                    .try_for_each(|claim| delete_claim(transaction, claim)),
                Selection::Chat(id) => {
                    Ok(transaction.execute("DELETE FROM chats WHERE id = ?", [id]).map(drop)?)
                }
                Selection::Notes(_) => Ok(()),
            }
        })
    }

    /// The files that a reply cites and still has text from, each with its note.
    pub fn list_cited_files(&self) -> Result<Vec<(PathBuf, Option<i64>)>> {
        let sql = "SELECT DISTINCT value ->> 'path', value ->> '$.reference.note'
                   FROM messages, json_each(grounds, '$.sources') WHERE text != ? AND value ->> 'path' IS NOT NULL";
        self.read(|connection| {
            rows(connection, sql, [GAP], |row| Ok((row.get::<_, String>(0)?.into(), row.get(1)?)))
        })
    }
}

fn list_redactions(connection: &Connection, selection: &Selection) -> Result<Vec<Redaction>> {
    let mut select = connection
        .prepare("SELECT id, chat, text, grounds, inputs FROM messages WHERE role = 'assistant'")?;
    let (mut replies, mut redactions) = (select.query([])?, Vec::new());
    while let Some(row) = replies.next()? {
        let before = ReplyContent { text: row.get(2)?, grounds: json_at(row, 3)?, inputs: json_at(row, 4)? };
        let (chat, mut after): (String, _) = (row.get(1)?, before.clone());
        after.redact(selection);
        let is_in_deleted_chat = selection.contains(&Origin::Chat { chat: chat.clone(), claim: None });
        if after != before && !is_in_deleted_chat {
            redactions.push(Redaction { chat, message: row.get(0)?, before, after });
        }
    }
    Ok(redactions)
}

pub(crate) fn redact_replies(connection: &Connection, selection: &Selection) -> Result<()> {
    for Redaction { chat, message, before, after } in list_redactions(connection, selection)? {
        // A reply whose inputs were never recorded keeps its NULL.
        let sql = "UPDATE messages SET grounds = ?, inputs = iif(inputs IS NULL, NULL, ?) WHERE id = ?";
        let (grounds, inputs) =
            (serde_json::to_string(&after.grounds)?, serde_json::to_string(&after.inputs)?);
        connection.execute(sql, params![grounds, inputs, message])?;
        if after.text != before.text {
            // A correction restates the reply, so it goes too. The rating stays.
            let sql =
                "UPDATE messages SET feedback = json_set(feedback, '$.should_have_said', NULL) WHERE id = ?";
            connection.execute(sql, [message])?;
            replace_text(connection, &chat, message, &after.text)?;
        }
    }
    Ok(())
}

/// Deletes the claim and cuts its span out of its message. An added memory takes its whole message along.
fn delete_claim(connection: &Connection, claim: &Claim) -> Result<()> {
    if claim.chat == MEMORIES_CHAT {
        connection.execute("DELETE FROM messages WHERE id = ?", [claim.message])?;
        return Ok(());
    }
    let text: String =
        connection.query_row("SELECT text FROM messages WHERE id = ?", [claim.message], |row| row.get(0))?;
    let cuts = Cuts::new(&text, [claim.statement.get_span()]);
    for other in claims::select(connection, "message = ?", [claim.message])? {
        match cuts.shift_span(&other.statement.get_span()) {
            Some(span) => connection
                .execute("UPDATE claims SET start = ? WHERE id = ?", [span.start as i64, other.id])?,
            None => connection.execute("DELETE FROM claims WHERE id = ?", [other.id])?,
        };
    }
    connection.execute("UPDATE messages SET learnable = 0 WHERE id = ?", [claim.message])?;
    replace_text(connection, &claim.chat, claim.message, &cuts.apply(&text))
}

fn replace_text(connection: &Connection, chat: &str, message: i64, text: &str) -> Result<()> {
    connection.execute("UPDATE messages SET text = ? WHERE id = ?", params![text, message])?;
    messages::index_words(connection, message, text)?;
    claims::drop_lost_cues(connection, chat)
}
