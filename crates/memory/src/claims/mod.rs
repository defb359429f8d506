//! Claims: verbatim spans of the owner's messages, and which of them are still true.

mod search;
mod types;

use rusqlite::{Connection, params};

pub use self::types::*;
use crate::chats::{self, all_of, time_at};
use crate::keywords::index_form;
use crate::library::rows;
use crate::{Database, MEMORIES_CHAT, NewMessage, Result, Speaker};

/// Characters of the message shown on each side of a claim.
const EXCERPT_MARGIN: u32 = 160;

impl Database {
    /// The oldest of the turns that wait to be read for claims.
    pub fn unread_turns(&self, limit: u32) -> Result<Vec<UnreadTurn>> {
        let sql = "SELECT turn.id, turn.chat, turn.text, reply.text, said.text FROM messages turn
                   LEFT JOIN messages reply ON reply.id = turn.parent AND reply.role = 'assistant'
                   LEFT JOIN messages said ON said.id = coalesce(reply.parent, turn.parent) AND said.role = 'user'
                       AND (said.to_remember OR EXISTS (SELECT 1 FROM claims WHERE message = said.id))
                   WHERE turn.to_remember ORDER BY turn.time, turn.id LIMIT ?";
        self.read(|connection| {
            rows(connection, sql, [limit], |row| {
                Ok(UnreadTurn {
                    id: row.get(0)?,
                    chat: row.get(1)?,
                    text: row.get(2)?,
                    previous_reply: row.get(3)?,
                    previous_message: row.get(4)?,
                })
            })
        })
    }

    /// Stores what each message states and marks it read. A statement that is not a span of the
    /// owner's own message is dropped, whoever proposed it. Returns how many were kept.
    pub fn add_claims(&self, readings: &[(i64, Vec<Statement>)]) -> Result<usize> {
        self.write(|transaction| {
            let mut mark_read = transaction
                .prepare_cached("UPDATE messages SET to_remember = 0 WHERE id = ? AND to_remember")?;
            let mut kept = 0;
            let mut topics = std::collections::HashSet::new();
            for (message, statements) in readings {
                if mark_read.execute([message])? == 0 {
                    continue;
                }
                for statement in statements {
                    if insert(transaction, *message, statement)?.is_some() {
                        topics.extend(&statement.topic);
                        kept += 1;
                    }
                }
            }
            topics.into_iter().try_for_each(|topic| apply_corrections(transaction, topic))?;
            Ok(kept)
        })
    }

    /// Stores a memory that the user typed in, in place of `replaced` if that is given. The old claim becomes
    /// history and passes its pin on. Returns the new claim's id, or `None` for an empty statement.
    pub fn add_memory(&self, statement: &Statement, replaced: Option<&Claim>) -> Result<Option<i64>> {
        self.write(|transaction| {
            chats::create(transaction, MEMORIES_CHAT, None)?;
            let sql = "SELECT max(id) FROM messages WHERE chat = ?";
            let message = NewMessage {
                parent: transaction.query_row(sql, [MEMORIES_CHAT], |row| row.get(0))?,
                role: Speaker::User,
                text: &statement.text,
                time: jiff::Timestamp::now(),
                grounds: None,
                inputs: None,
                learnable: false,
                remember: false,
            };
            let id = insert(transaction, chats::messages::insert(transaction, MEMORIES_CHAT, &message)?, statement)?;
            statement.topic.iter().try_for_each(|topic| apply_corrections(transaction, topic))?;
            if let Some(old) = replaced {
                let sql = "UPDATE claims SET superseded_by = nullif(?2, id), pinned = ?3 AND id = ?2 WHERE id IN (?1, ?2)";
                transaction.execute(sql, params![old.id, id, old.pinned])?;
            }
            Ok(id)
        })
    }

    /// In the order asked for, without those that have since been deleted.
    pub fn claims(&self, ids: &[i64]) -> Result<Vec<Claim>> {
        self.read(|connection| {
            let found = ids.iter().map(|id| select(connection, "claims.id = ?", [id]));
            Ok(found.collect::<Result<Vec<_>>>()?.concat())
        })
    }

    /// Claims that hold every word of `query`: pinned ones, then standing facts, then the rest, each latest first.
    pub fn list_claims(&self, query: &str, offset: u32, limit: u32) -> Result<Vec<Claim>> {
        let page = format!(
            "ORDER BY pinned DESC, standing DESC, claims.time DESC, claims.id DESC LIMIT {limit} OFFSET {offset}"
        );
        self.read(|connection| match all_of(query) {
            None => select(connection, &format!("1 {page}"), []),
            Some(words) => {
                let matching = "claims.id IN (SELECT rowid FROM claim_words WHERE claim_words MATCH ?)";
                select(connection, &format!("{matching} {page}"), [words])
            }
        })
    }

    /// The claims on a topic that nothing has superseded, latest first.
    pub fn claims_on(&self, topic: &str, limit: u32) -> Result<Vec<Claim>> {
        let condition =
            "topic = ? AND superseded_by IS NULL ORDER BY claims.time DESC, claims.id DESC LIMIT ?";
        self.read(|connection| select(connection, condition, params![topic, limit]))
    }

    pub fn pin_claim(&self, id: i64, pinned: bool) -> Result<bool> {
        self.update("UPDATE claims SET pinned = ? WHERE id = ?", params![pinned, id])
    }

    /// The claims that `id` supersedes.
    pub fn list_superseded_claims(&self, id: i64) -> Result<Vec<Claim>> {
        self.read(|connection| select(connection, "superseded_by = ?", [id]))
    }

    /// Makes history of each unpinned claim of `old_message` that its edited version states again, or whose topic
    /// it settles.
    pub fn supersede_edited_claims(&self, old_message: i64, new_message: i64) -> Result<()> {
        let sql = "UPDATE claims SET superseded_by = (
                       SELECT min(id) FROM claims new
                       WHERE new.message = ?2 AND (new.topic = claims.topic OR new.text = claims.text))
                   WHERE message = ?1 AND superseded_by IS NULL AND NOT pinned";
        self.update(sql, [old_message, new_message]).map(drop)
    }
}

/// Stores `statement` unless it is not that span of that message of the user's. Returns its id.
pub(crate) fn insert(connection: &Connection, message: i64, statement: &Statement) -> Result<Option<i64>> {
    let Statement { text, start, cue, topic, standing, correction, confidence } = statement;
    let mut insert = connection.prepare_cached(
        "INSERT INTO claims (message, time, text, start, cue, topic, standing, correction, confidence)
         SELECT id, time, ?2, ?3, ?4, ?5, ?6, ?7, ?8 FROM messages
         WHERE id = ?1 AND role = 'user' AND ?2 != '' AND ?3 >= 0
           AND substr(CAST(text AS BLOB), ?3 + 1, octet_length(?2)) = CAST(?2 AS BLOB)",
    )?;
    if insert.execute(params![message, text, *start as i64, cue, topic, standing, correction, confidence])?
        == 0
    {
        return Ok(None);
    }
    let id = connection.last_insert_rowid();
    index_words(connection, id, text, cue.as_deref())?;
    Ok(Some(id))
}

/// Deletes the claims of `message` as if they had never been made: what they superseded is current again.
pub(crate) fn withdraw(connection: &Connection, message: i64) -> Result<()> {
    for id in
        rows(connection, "SELECT id FROM claims WHERE message = ?", [message], |row| row.get::<_, i64>(0))?
    {
        let sql = "UPDATE claims SET superseded_by = (SELECT superseded_by FROM claims WHERE id = ?1) WHERE superseded_by = ?1";
        connection.execute(sql, [id])?;
        connection.execute("DELETE FROM claims WHERE id = ?", [id])?;
    }
    Ok(())
}

/// Points each standing claim on a topic at the next correction, in the order in which they were
/// said, which an import need not keep.
fn apply_corrections(connection: &Connection, topic: &str) -> Result<()> {
    let sql = "UPDATE claims SET superseded_by = (
                   SELECT id FROM claims later
                   WHERE later.topic = ?1 AND later.correction = 1 AND later.time >= claims.time
                     AND (later.time > claims.time OR later.id > claims.id)
                   ORDER BY later.time, later.id LIMIT 1)
               WHERE topic = ?1 AND standing AND superseded_by IS NULL";
    connection.prepare_cached(sql)?.execute([topic])?;
    Ok(())
}

/// Removes the cues that were copied from words since erased.
pub(crate) fn drop_lost_cues(connection: &Connection, chat: &str) -> Result<()> {
    let sql = "UPDATE claims SET cue = NULL, embedder = '', vector = NULL
               WHERE cue IS NOT NULL AND message IN (
                   SELECT turn.id FROM messages turn LEFT JOIN messages reply ON reply.id = turn.parent
                   WHERE turn.id = claims.message AND turn.chat = ?
                     AND NOT instr(turn.text, cue) AND NOT instr(coalesce(reply.text, ''), cue))
               RETURNING id, text";
    for (id, text) in rows(connection, sql, [chat], |row| <(i64, String)>::try_from(row))? {
        index_words(connection, id, &text, None)?;
    }
    Ok(())
}

fn index_words(connection: &Connection, id: i64, text: &str, cue: Option<&str>) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO claim_words (rowid, words, cue) VALUES (?, ?, ?)";
    connection.prepare_cached(sql)?.execute(params![id, index_form(text), cue.map(index_form)])?;
    Ok(())
}

pub(crate) fn select(
    connection: &Connection,
    condition: &str,
    parameters: impl rusqlite::Params,
) -> Result<Vec<Claim>> {
    let sql = format!(
        "SELECT claims.id, claims.text, cue, topic, standing, correction, confidence, chat, message, claims.time,
                pinned, superseded_by,
                substr(messages.text, max(1, length(CAST(substr(CAST(messages.text AS BLOB), 1, start) AS TEXT)) + 1 - {EXCERPT_MARGIN}),
                       length(claims.text) + 2 * {EXCERPT_MARGIN}), start
         FROM claims JOIN messages ON messages.id = message WHERE {condition}"
    );
    rows(connection, &sql, parameters, |row| {
        Ok(Claim {
            id: row.get(0)?,
            statement: Statement {
                text: row.get(1)?,
                start: row.get::<_, i64>(13)? as usize,
                cue: row.get(2)?,
                topic: row.get(3)?,
                standing: row.get(4)?,
                correction: row.get(5)?,
                confidence: row.get(6)?,
            },
            chat: row.get(7)?,
            message: row.get(8)?,
            time: time_at(row, 9)?,
            pinned: row.get(10)?,
            superseded_by: row.get(11)?,
            excerpt: row.get(12)?,
        })
    })
}
