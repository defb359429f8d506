//! Chats, and the replies in them.

mod answer;
mod citing;
mod context;
mod conversation;
mod export;
mod import;
mod manage;
mod persona;
mod provenance;
mod recall;
mod summary;
mod writer;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::OnceLock;

pub use memory::{Chat, Claim, Feedback, Grounds, Message, Notice, Rating, Source, Speaker, Statement};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub(crate) use self::answer::{as_evidence, before_question};
pub use self::export::Exported;
pub use self::import::Imported;
pub(crate) use self::manage::is_private;
pub(crate) use self::persona::PERSONA;
pub use self::persona::{Owner, Persona};
use crate::Result;
use crate::settings::within;

/// Receives a reply piece by piece, and may stop it. The pieces add up to the reply's text;
/// an empty one only asks whether to go on.
pub type OnText<'a> = &'a mut dyn FnMut(&str) -> ControlFlow<()>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
pub struct Answer {
    pub text: String,
    #[serde(flatten)]
    pub grounds: Grounds,
}

/// A message of the owner's and the reply to it, as stored.
#[derive(Clone, Debug, Serialize, TS)]
pub struct Turn {
    pub question: Message,
    pub reply: Message,
}

/// A chat with the branch on show, oldest message first.
#[derive(Clone, Debug, Serialize, TS)]
pub struct Conversation {
    pub chat: Chat,
    pub messages: Vec<Message>,
}

#[derive(Clone, Debug, Serialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ChatEvent {
    /// The owner's message is stored, and the reply is about to start.
    Sent {
        chat: String,
        message: Box<Message>,
    },
    /// A summary has read `done` of `total` parts. `chat` is empty for `ask`.
    Reading {
        chat: String,
        done: usize,
        total: usize,
    },
    /// The next piece of what the model thinks before it replies. `chat` is empty for `ask`.
    Thinking {
        chat: String,
        text: String,
    },
    MemoriesChanged,
}

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct ChatSettings {
    pub context_tokens: usize,
    pub evidence_tokens: usize,
    pub memories_shown: usize,
    pub reply_tokens: usize,
    pub cited_reply_tokens: usize,
    pub thinking_tokens: usize,
    pub temperature: f32,
    pub sampling_temperature: f32,
    pub repetition_penalty: f32,
    pub quote_only: bool,
    pub nearest_matches: usize,
    pub longest_message_kb: usize,
    pub longest_summary_kb: usize,
    pub largest_import_mb: u64,
}

impl ChatSettings {
    pub(crate) fn check(&self) -> Result<()> {
        within("chat.context_tokens", self.context_tokens, 512..=1_000_000)?;
        within("chat.evidence_tokens", self.evidence_tokens, 32..=self.context_tokens / 2)?;
        within("chat.memories_shown", self.memories_shown, 1..=32)?;
        within("chat.reply_tokens", self.reply_tokens, 1..=8192)?;
        within("chat.cited_reply_tokens", self.cited_reply_tokens, 1..=8192)?;
        within("chat.thinking_tokens", self.thinking_tokens, 0..=8192)?;
        within("chat.temperature", self.temperature, 0.0..=2.0)?;
        within("chat.sampling_temperature", self.sampling_temperature, 0.0..=2.0)?;
        within("chat.repetition_penalty", self.repetition_penalty, 1.0..=2.0)?;
        within("chat.longest_message_kb", self.longest_message_kb, 1..=100_000)?;
        within("chat.longest_summary_kb", self.longest_summary_kb, 1..=100_000)?;
        within("chat.largest_import_mb", self.largest_import_mb, 1..=10_000)
    }
}

#[derive(Default)]
pub(crate) struct ChatState {
    /// Holds the private chats, in RAM.
    private: OnceLock<memory::Database>,
    /// The chats in which a reply is being written, and whether it has been asked to stop.
    replying: Mutex<HashMap<String, bool>>,
}
