//! `export`: chats as JSON Lines that `import` reads, and chats and memories as Markdown to read.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use memory::{Claim, HistoryTurn, Speaker};
use serde::Serialize;
use ts_rs::TS;

use super::Conversation;
use crate::{Assistant, Error, Result, home};

pub(super) const FORMAT: u32 = 2;

#[derive(Clone, Debug, Serialize, TS)]
pub struct Exported {
    pub files: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Versioned<'a> {
    #[serde(flatten)]
    turn: &'a HistoryTurn,
    format: u32,
}

impl Assistant {
    /// Writes chats.jsonl, chats.md and memories.md into `output_directory`, or into a new dated directory inside
    /// it if one of those names is taken. Private chats are left out.
    pub fn export(&self, output_directory: &Path) -> Result<Exported> {
        let (mut lines, mut chats) = (String::new(), String::from("# Chats\n"));
        for turn in self.database.export_history()? {
            let line = serde_json::to_string(&Versioned { turn: &turn, format: FORMAT });
            lines += &(line.map_err(memory::Error::from)? + "\n");
        }
        for chat in self.database.chats("")?.into_iter().rev() {
            chats.push_str(&chat_markdown(&self.conversation(&chat.id)?));
        }
        let memories = memories_markdown(&self.memories("", 0, usize::MAX)?);
        let files = [("chats.jsonl", lines), ("chats.md", chats), ("memories.md", memories)];

        fs::create_dir_all(output_directory).map_err(Error::io("create", output_directory))?;
        let mut directory = output_directory.canonicalize().map_err(Error::io("open", output_directory))?;
        if files.iter().any(|(name, _)| directory.join(name).symlink_metadata().is_ok()) {
            directory = home::create_dated_directory(&directory, "perennial-export")?;
        }
        let write_file = |(name, text): (&str, String)| {
            let path = directory.join(name);
            snapshots::create_durably(&path, text.as_bytes()).map_err(Error::io("write", &path))?;
            Ok(path)
        };
        Ok(Exported { files: files.into_iter().map(write_file).collect::<Result<_>>()? })
    }
}

fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

fn chat_markdown(Conversation { chat, messages }: &Conversation) -> String {
    let mut text = format!("\n## {}\n", chat.title);
    for message in messages {
        let speaker = if message.role == Speaker::User { "You" } else { "Assistant" };
        text.push_str(&format!("\n**{speaker}**, {}\n\n{}\n", local_time(message.time), message.text));
        let notes = message.grounds.sources.iter().filter_map(|source| source.path.as_ref());
        text.extend(notes.map(|path| format!("\nSource: {}\n", path.display())));
    }
    text
}

fn memories_markdown(claims: &[Claim]) -> String {
    let section = |claim: &Claim| match (claim.superseded_by, claim.statement.standing) {
        (None, true) => "Standing facts",
        (None, false) => "Other things that you said",
        (Some(_), _) => "Since corrected",
    };
    let mut text = String::from("# Memories\n");
    for heading in ["Standing facts", "Other things that you said", "Since corrected"] {
        text.push_str(&format!("\n## {heading}\n\n"));
        text.extend(claims.iter().filter(|claim| section(claim) == heading).map(|claim| {
            let pin = if claim.pinned { ", pinned" } else { "" };
            format!("- {} ({}{pin})\n", claim.statement.text.replace('\n', " "), local_time(claim.time))
        }));
    }
    text
}
