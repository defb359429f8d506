//! Storing messages, and reading a branch of them.

use std::collections::HashMap;

use rusqlite::{Connection, params};

use super::{
    Feedback, LearnableTurn, Message, NewMessage, Origin, RatedReply, ReplyInput, Speaker, json_at,
    references, time_at,
};
use crate::keywords::index_form;
use crate::library::{notes, rows};
use crate::{Database, Result, claims};

/// Messages that come with a rated reply: its question, and the exchange that the question may follow on from.
const RATED_CONTEXT: usize = 3;

impl Database {
    /// Stores a message, durably, and shows its branch.
    pub fn add_message(&self, chat: &str, message: &NewMessage) -> Result<i64> {
        self.write(|transaction| insert(transaction, chat, message))
    }

    /// The branch on show, oldest first.
    pub fn branch(&self, chat: &str) -> Result<Vec<Message>> {
        self.read(|connection| {
            let leaf = rows(connection, "SELECT leaf FROM chats WHERE id = ?", [chat], |row| row.get(0))?;
            let mut tree: HashMap<_, _> =
                all(connection, chat)?.into_iter().map(|message| (message.id, message)).collect();
            let mut next: Option<i64> = leaf.into_iter().next().flatten();
            let mut branch = Vec::new();
            while let Some(message) = next.and_then(|id| tree.remove(&id)) {
                next = message.parent;
                branch.push(message);
            }
            branch.reverse();
            Ok(branch)
        })
    }

    /// Every message of a chat, on whichever branch, by rising id.
    pub fn list_messages(&self, chat: &str) -> Result<Vec<Message>> {
        self.read(|connection| all(connection, chat))
    }

    /// The chat and id of each reply that was imported, or stored in format 1, and has no inputs yet. By chat.
    pub fn list_replies_without_inputs(&self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT chat, id FROM messages WHERE role = 'assistant' AND inputs IS NULL ORDER BY chat";
        self.read(|connection| rows(connection, sql, [], |row| row.try_into()))
    }

    pub fn set_reply_inputs(&self, replies: &[(i64, Vec<ReplyInput>)]) -> Result<()> {
        self.write(|transaction| {
            let mut update =
                transaction.prepare("UPDATE messages SET inputs = ? WHERE id = ? AND inputs IS NULL")?;
            for (id, inputs) in replies {
                update.execute(params![encode_inputs(transaction, inputs)?, id])?;
            }
            Ok(())
        })
    }

    /// Shows the latest branch that passes through a message. False if the chat has no such message.
    pub fn show_version(&self, chat: &str, message: i64) -> Result<bool> {
        self.update(
            "WITH RECURSIVE below (id) AS (
                 SELECT id FROM messages WHERE id = ?2 AND chat = ?1
                 UNION ALL SELECT messages.id FROM messages JOIN below ON parent = below.id)
             UPDATE chats SET leaf = (SELECT max(id) FROM below) WHERE id = ?1 AND EXISTS (SELECT 1 FROM below)",
            params![chat, message],
        )
    }

    pub fn set_feedback(&self, chat: &str, message: i64, feedback: &Feedback) -> Result<bool> {
        self.update(
            "UPDATE messages SET feedback = ? WHERE id = ? AND chat = ? AND role = 'assistant'",
            params![serde_json::to_string(feedback)?, message, chat],
        )
    }

    /// Every reply that has feedback, on whichever branch.
    pub fn rated_replies(&self) -> Result<Vec<RatedReply>> {
        self.read(|connection| {
            let (sql, mut rated) =
                ("SELECT DISTINCT chat FROM messages WHERE feedback IS NOT NULL ORDER BY chat", Vec::new());
            for chat in rows(connection, sql, [], |row| row.get::<_, String>(0))? {
                let messages = all(connection, &chat)?;
                let parent = |child: &Message| {
                    Some(
                        messages[messages.binary_search_by_key(&child.parent?, |other| other.id).ok()?]
                            .clone(),
                    )
                };
                for reply in messages.iter().filter(|reply| reply.feedback != Feedback::default()) {
                    let mut before: Vec<_> =
                        std::iter::successors(parent(reply), parent).take(RATED_CONTEXT).collect();
                    before.reverse();
                    rated.push(RatedReply { chat: chat.clone(), before, reply: reply.clone() });
                }
            }
            Ok(rated)
        })
    }

    /// Takes a message out of memory and out of what is still to be learned. It stays in its chat.
    pub fn withdraw_message(&self, chat: &str, message: i64) -> Result<bool> {
        self.write(|transaction| {
            let sql = "UPDATE messages SET learnable = 0, to_remember = 0 WHERE id = ? AND chat = ?";
            let found = transaction.execute(sql, params![message, chat])? > 0;
            if found {
                claims::withdraw(transaction, message)?;
                // Tuning would otherwise read it, as the question of a rated reply.
                transaction.execute("UPDATE messages SET feedback = NULL WHERE parent = ?", [message])?;
            }
            Ok(found)
        })
    }

    /// The owner's turns that were sent while chat learning was on, oldest first.
    pub fn learnable_turns(&self) -> Result<Vec<LearnableTurn>> {
        let sql = "SELECT turn.id, turn.chat, turn.text, reply.text FROM messages turn
                   LEFT JOIN messages reply ON reply.id = turn.parent AND reply.role = 'assistant'
                   WHERE turn.learnable AND turn.role = 'user' ORDER BY turn.id";
        self.read(|connection| {
            rows(connection, sql, [], |row| {
                Ok(LearnableTurn {
                    id: row.get(0)?,
                    chat: row.get(1)?,
                    text: row.get(2)?,
                    previous_reply: row.get(3)?,
                })
            })
        })
    }

    /// The latest replies that hold `word` in chats that memories come from, if the owner never used it there.
    pub fn replies_alone_with(&self, word: &str, limit: u32) -> Result<Vec<String>> {
        let Some(term) = crate::keywords::query_terms(word).pop() else { return Ok(Vec::new()) };
        let sql = "SELECT text FROM message_words CROSS JOIN messages ON messages.id = message_words.rowid
                   WHERE message_words MATCH ?1 AND role = 'assistant'
                     AND EXISTS (SELECT 1 FROM messages said JOIN claims ON message = said.id WHERE said.chat = messages.chat)
                     AND NOT EXISTS (SELECT 1 FROM claim_words WHERE words MATCH ?1)
                   ORDER BY message_words.rowid DESC LIMIT ?2";
        self.read(|connection| rows(connection, sql, params![term, limit], |row| row.get(0)))
    }
}

pub(crate) fn insert(connection: &Connection, chat: &str, message: &NewMessage) -> Result<i64> {
    let NewMessage { parent, role, text, learnable, remember, .. } = *message;
    let time = message.time.as_millisecond();
    let grounds =
        message.grounds.map(|grounds| references::encode_grounds(connection, grounds)).transpose()?;
    let inputs = message.inputs.map(|inputs| encode_inputs(connection, inputs)).transpose()?;
    let id = connection
        .prepare_cached(
            "INSERT INTO messages (chat, parent, role, text, time, grounds, inputs, learnable, to_remember)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?
        .insert(params![chat, parent, role.stored(), text, time, grounds, inputs, learnable, remember])?;
    index_words(connection, id, text)?;
    connection
        .prepare_cached("UPDATE chats SET leaf = ?, updated = max(updated, ?) WHERE id = ?")?
        .execute(params![id, time, chat])?;
    Ok(id)
}

/// The JSON that is stored for `inputs`, with each indexed file identified by its note.
fn encode_inputs(connection: &Connection, inputs: &[ReplyInput]) -> Result<String> {
    let mut inputs = inputs.to_vec();
    for input in &mut inputs {
        if let Origin::File { path, note } = &mut input.origin {
            *note = notes::find_indexed(connection, path)?;
        }
    }
    Ok(serde_json::to_string(&inputs)?)
}

pub(super) fn index_words(connection: &Connection, id: i64, text: &str) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO message_words (rowid, words) VALUES (?, ?)";
    connection.prepare_cached(sql)?.execute(params![id, index_form(text)])?;
    Ok(())
}

/// Every message of a chat, on whichever branch, with parents before their children.
pub(super) fn all(connection: &Connection, chat: &str) -> Result<Vec<Message>> {
    let sql = "SELECT id, parent, role, text, time, grounds, feedback, learnable FROM messages WHERE chat = ? ORDER BY id";
    let mut messages = rows(connection, sql, [chat], |row| {
        Ok(Message {
            id: row.get(0)?,
            parent: row.get(1)?,
            role: if row.get::<_, String>(2)? == Speaker::User.stored() {
                Speaker::User
            } else {
                Speaker::Assistant
            },
            text: row.get(3)?,
            time: time_at(row, 4)?,
            grounds: json_at(row, 5)?,
            feedback: json_at(row, 6)?,
            learnable: row.get(7)?,
            versions: Vec::new(),
            remembered: Vec::new(),
        })
    })?;
    let mut children = HashMap::<_, Vec<_>>::new();
    for message in &messages {
        children.entry(message.parent).or_default().push(message.id);
    }
    let mut remembered = HashMap::<_, Vec<_>>::new();
    for claim in claims::select(connection, "chat = ? ORDER BY claims.id", [chat])? {
        remembered.entry(claim.message).or_default().push(claim);
    }
    for message in &mut messages {
        references::resolve_grounds(connection, &mut message.grounds)?;
        message.versions = children[&message.parent].clone();
        message.remembered = remembered.remove(&message.id).unwrap_or_default();
    }
    Ok(messages)
}

impl Speaker {
    pub(super) fn stored(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }
}
