//! `import`: chats from JSON Lines, as `export` and other programs write them.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use memory::{HistoryExtras, HistoryTurn, Speaker};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::ChatEvent;
use super::export::FORMAT;
use super::manage::is_private;
use crate::{Assistant, Error, Event, Result};

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Imported {
    /// Turns that were not here already.
    pub turns: usize,
    pub memories: usize,
}

/// A line as other programs write it: ids may be numbers, and times seconds or without a zone.
#[derive(Deserialize)]
struct Line {
    format: Option<u32>,
    chat: Value,
    role: String,
    content: String,
    time: Value,
    #[serde(flatten)]
    extras: HistoryExtras,
}

impl Assistant {
    /// Adds earlier conversations to history and memory, whatever `memory.remember` says; our own
    /// export brings exactly the memories that it lists. They are never learned from. One bad line refuses the whole file; importing a file twice adds nothing.
    pub fn import(&self, file: &Path) -> Result<Imported> {
        self.require_writer()?;
        let turns = self.read_history(file)?;
        let imported = self.database.import_history(&turns)?;
        let memories = imported.new_claim_count + self.remember_pending()?;
        for (message, turn) in imported.messages.into_iter().zip(&turns) {
            self.database.restore_marks(message, &turn.extras)?;
        }
        self.emit(Event::Chat(ChatEvent::MemoriesChanged));
        self.catch_up_vectors()?;
        Ok(Imported { turns: imported.new_turn_count, memories })
    }

    fn read_history(&self, file: &Path) -> Result<Vec<HistoryTurn>> {
        let (name, largest) = (file.display(), self.settings().chat.largest_import_mb);
        if fs::metadata(file).map_err(Error::io("read", file))?.len() > largest * 1_000_000 {
            return Err(Error::Invalid(format!(
                "{name} is over {largest} MB (chat.largest_import_mb). Split it, and import each part."
            )));
        }
        let text = ingest::decode(&fs::read(file).map_err(Error::io("read", file))?).replace("\r\n", "\n");
        let mut turns = Vec::new();
        for (index, line) in text.split(['\n', '\r']).enumerate().filter(|(_, line)| !line.trim().is_empty())
        {
            let invalid = |reason: String| {
                Error::Invalid(format!(
                    "Nothing was imported: line {} of {name} cannot be read ({reason}). Each line must be a JSON object \
                     with chat, role, content and time.",
                    index + 1
                ))
            };
            let line: Line = serde_json::from_str(line)
                .map_err(|error| invalid(error.to_string().replace("line 1 ", "")))?;
            if line.format > Some(FORMAT) {
                return Err(Error::NewerFormat { path: file.to_owned() });
            }
            turns.extend(line.into_turn().map_err(invalid)?);
        }
        Ok(turns)
    }
}

impl Line {
    /// Nothing for a system or tool turn, which is neither party's word.
    fn into_turn(self) -> Result<Option<HistoryTurn>, String> {
        let role = match self.role.to_lowercase().as_str() {
            "user" => Speaker::User,
            "assistant" => Speaker::Assistant,
            "system" | "tool" => return Ok(None),
            other => return Err(format!("the role is {other:?}, not user or assistant")),
        };
        let chat = match self.chat {
            Value::String(id) if !id.is_empty() && !is_private(&id) => id,
            Value::Number(id) => id.to_string(),
            other => return Err(format!("{other} cannot name a chat")),
        };
        let local = |text: &str| {
            Some(
                text.parse::<jiff::civil::DateTime>()
                    .ok()?
                    .to_zoned_datetime(TimeZone::system())
                    .ok()?
                    .timestamp(),
            )
        };
        let time = match &self.time {
            Value::String(text) => text.parse().ok().or_else(|| local(text)),
            seconds => seconds
                .as_f64()
                .and_then(|seconds| Timestamp::from_millisecond((seconds * 1000.0) as i64).ok()),
        };
        let time = time.ok_or_else(|| format!("the time {} is not like 2025-03-12T09:30:00Z", self.time))?;
        for claim in self.extras.record.iter().flat_map(|record| &record.claims) {
            let text = &claim.statement.text;
            if text.is_empty() || !self.content.get(claim.start..).is_some_and(|rest| rest.starts_with(text))
            {
                return Err(format!(
                    "the memory {text:?} is not at byte {} of the content; if the line was edited, delete its \
                     \"perennial\" field",
                    claim.start
                ));
            }
        }
        Ok(Some(HistoryTurn { chat, role, content: self.content, time, extras: self.extras }))
    }
}
