//! Whole histories, in and out.

use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension, params};

use super::{
    ExportedClaim, Feedback, Grounds, HistoryExtras, HistoryTurn, MEMORIES_CHAT, Message, NewMessage,
    Speaker, TurnRecord, json_at, messages, references,
};
use crate::library::rows;
use crate::{Database, Result, claims};

impl Database {
    /// Adds all of the turns or none. A turn that is already in its place is not added again. A user's turn
    /// without a `TurnRecord` is marked to be read for claims.
    pub fn import_history(&self, turns: &[HistoryTurn]) -> Result<ImportedHistory> {
        self.write(|transaction| {
            let mut latest = HashMap::<&str, i64>::new();
            let mut numbered = HashMap::<(&str, u32), i64>::new();
            let (mut imported, mut records) = (ImportedHistory::default(), Vec::new());
            for turn in turns {
                let chat = turn.chat.as_str();
                super::create(transaction, chat, turn.extras.title.as_deref())?;
                let stated_parent = match turn.extras.follows {
                    Some(number) => numbered.get(&(chat, number)).copied(),
                    None => latest.get(chat).copied(),
                };
                let (id, is_new) = place(transaction, turn, stated_parent)?;
                imported.new_turn_count += usize::from(is_new);
                latest.insert(chat, id);
                numbered.extend(turn.extras.turn.map(|number| ((chat, number), id)));
                records.extend(turn.extras.record.as_ref().map(|record| (chat, id, is_new, record)));
                imported.messages.push(id);
            }
            imported.new_claim_count = restore_records(transaction, &records)?;
            Ok(imported)
        })
    }

    /// Pins and supersedes as an export of format 1 says. The message's claims must exist by now.
    pub fn restore_marks(&self, message: i64, extras: &HistoryExtras) -> Result<()> {
        for text in &extras.pinned {
            self.update(
                "UPDATE claims SET pinned = 1 WHERE message = ? AND text = ?",
                params![message, text],
            )?;
        }
        for text in &extras.supersedes {
            self.update(
                "UPDATE claims SET superseded_by = (SELECT min(id) FROM claims WHERE message = ?1)
                 WHERE text = ?2 AND superseded_by IS NULL AND message != ?1
                   AND time <= (SELECT time FROM messages WHERE id = ?1)",
                params![message, text],
            )?;
        }
        Ok(())
    }

    /// Every turn of every chat, on whichever branch, in the form that `import_history` takes.
    pub fn export_history(&self) -> Result<Vec<HistoryTurn>> {
        self.read(|connection| {
            let sql = "SELECT id, title, leaf, scope FROM chats ORDER BY updated, rowid";
            let chats: Vec<(String, Option<String>, Option<i64>, Vec<_>)> =
                rows(connection, sql, [], |row| {
                    Ok((row.get(0)?, row.get(1)?, row.get(2)?, json_at(row, 3)?))
                })?;
            let trees =
                chats.iter().map(|(chat, ..)| messages::all(connection, chat)).collect::<Result<Vec<_>>>()?;
            let claims = trees.iter().flatten().flat_map(|message| &message.remembered);
            let claim_numbers: HashMap<i64, i64> = claims.map(|claim| claim.id).zip(1..).collect();

            let mut turns = Vec::new();
            for ((chat, mut title, leaf, mut scope), tree) in chats.into_iter().zip(trees) {
                let mut turn_numbers = HashMap::from([(None, 0)]);
                for (message, number) in tree.into_iter().zip(1..) {
                    turn_numbers.insert(Some(message.id), number);
                    let record = TurnRecord {
                        scope: std::mem::take(&mut scope),
                        shown: leaf == Some(message.id),
                        ..export_record(&message, &claim_numbers)
                    };
                    let extras = HistoryExtras {
                        turn: Some(number),
                        follows: turn_numbers.get(&message.parent).copied(),
                        title: title.take(),
                        record: Some(record),
                        ..HistoryExtras::default()
                    };
                    let (role, content, time) = (message.role, message.text, message.time);
                    turns.push(HistoryTurn { chat: chat.clone(), role, content, time, extras });
                }
            }
            Ok(turns)
        })
    }
}

#[derive(Debug, Default)]
pub struct ImportedHistory {
    /// The message of each turn.
    pub messages: Vec<i64>,
    pub new_turn_count: usize,
    pub new_claim_count: usize,
}

fn export_record(message: &Message, claim_numbers: &HashMap<i64, i64>) -> TurnRecord {
    let claims = message.remembered.iter().map(|claim| ExportedClaim {
        number: claim_numbers[&claim.id],
        start: claim.statement.start,
        statement: claim.statement.clone(),
        pinned: claim.pinned,
        superseded_by: claim.superseded_by.map(|id| claim_numbers.get(&id).copied().unwrap_or_default()),
    });
    let grounds = Grounds {
        thinking: String::new(),
        depths: Vec::new(),
        ..renumber_claims(&message.grounds, claim_numbers)
    };
    TurnRecord {
        claims: claims.collect(),
        grounds: Some(grounds).filter(|grounds| *grounds != Grounds::default()),
        feedback: Some(message.feedback.clone()).filter(|feedback| *feedback != Feedback::default()),
        ..TurnRecord::default()
    }
}

fn renumber_claims(grounds: &Grounds, new_numbers: &HashMap<i64, i64>) -> Grounds {
    let mut grounds = grounds.clone();
    for source in grounds.sources.iter_mut().chain(&mut grounds.related) {
        source.claim = source.claim.and_then(|number| new_numbers.get(&number).copied());
        source.reference = None;
    }
    grounds
}

/// `records` holds each turn's chat, message, and whether that message is new. Returns how many claims are.
fn restore_records(connection: &Connection, records: &[(&str, i64, bool, &TurnRecord)]) -> Result<usize> {
    let (mut claim_ids, mut new_claims) = (HashMap::new(), Vec::new());
    for &(_, message, is_new, record) in records {
        for claim in &record.claims {
            let statement = crate::Statement { start: claim.start, ..claim.statement.clone() };
            let id = match is_new {
                true => claims::insert(connection, message, &statement)?
                    .inspect(|id| new_claims.push((*id, claim))),
                false => {
                    let sql = "SELECT id FROM claims WHERE message = ? AND start = ?";
                    connection.query_row(sql, [message, claim.start as i64], |row| row.get(0)).optional()?
                }
            };
            claim_ids.extend(id.map(|id| (claim.number, id)));
        }
    }
    for (id, claim) in &new_claims {
        let successor = claim.superseded_by.map(|number| claim_ids.get(&number).copied().unwrap_or_default());
        let sql = "UPDATE claims SET pinned = ?, superseded_by = ? WHERE id = ?";
        connection.prepare_cached(sql)?.execute(params![claim.pinned, successor, id])?;
    }
    for &(chat, message, _, record) in records.iter().filter(|(_, _, is_new, _)| *is_new) {
        let grounds = record.grounds.as_ref().map(|grounds| renumber_claims(grounds, &claim_ids));
        let grounds = grounds.map(|grounds| references::encode_grounds(connection, &grounds)).transpose()?;
        let feedback = record.feedback.as_ref().map(serde_json::to_string).transpose()?;
        let sql = "UPDATE messages SET grounds = ?, feedback = ? WHERE id = ?";
        connection.prepare_cached(sql)?.execute(params![grounds, feedback, message])?;
        if !record.scope.is_empty() {
            connection.execute(
                "UPDATE chats SET scope = ? WHERE id = ?",
                [&serde_json::to_string(&record.scope)?, chat],
            )?;
        }
        if record.shown {
            connection.execute("UPDATE chats SET leaf = ? WHERE id = ?", params![message, chat])?;
        }
    }
    Ok(new_claims.len())
}

/// Finds or stores a turn; true if it is new.
fn place(connection: &Connection, turn: &HistoryTurn, stated_parent: Option<i64>) -> Result<(i64, bool)> {
    let HistoryTurn { chat, role, content, time, .. } = turn;
    let opens_file = stated_parent.is_none() && turn.extras.follows.is_none();
    let ignores_parent = opens_file || chat == MEMORIES_CHAT;
    let existing: Option<i64> = connection
        .prepare_cached(
            "SELECT id FROM messages INDEXED BY messages_by_chat
             WHERE chat = ? AND time = ? AND role = ? AND text = ? AND (? OR parent IS ?)",
        )?
        .query_row(
            params![chat, time.as_millisecond(), role.stored(), content, ignores_parent, stated_parent],
            |row| row.get(0),
        )
        .optional()?;
    let remember = *role == Speaker::User && turn.extras.record.is_none();
    if let Some(id) = existing {
        let sql = "UPDATE messages SET to_remember = 1 WHERE id = ?1 AND ?2 AND NOT EXISTS (SELECT 1 FROM claims WHERE message = ?1)";
        connection.prepare_cached(sql)?.execute(params![id, remember])?;
        return Ok((id, false));
    }
    // A later file may carry on a chat that an earlier one began.
    let parent = match opens_file {
        true => connection.query_row("SELECT leaf FROM chats WHERE id = ?", [chat], |row| row.get(0))?,
        false => stated_parent,
    };
    let message = NewMessage {
        parent,
        role: *role,
        text: content,
        time: *time,
        grounds: None,
        inputs: None,
        learnable: false,
        remember,
    };
    Ok((messages::insert(connection, chat, &message)?, true))
}
