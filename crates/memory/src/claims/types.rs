//! What a claim is made of.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// Something that the owner said, in their own words.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Claim {
    pub id: i64,
    #[serde(flatten)]
    pub statement: Statement,
    pub chat: String,
    pub message: i64,
    /// The words of the message around `text`, which they include.
    pub excerpt: String,
    #[ts(type = "string")]
    pub time: Timestamp,
    pub pinned: bool,
    /// The claim that corrected this one, which is now history; 0 if that claim has been deleted.
    pub superseded_by: Option<i64>,
}

/// A span of a message, and how it reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Statement {
    /// Verbatim from the message.
    pub text: String,
    /// The byte offset of `text` in the message.
    #[serde(skip)]
    pub start: usize,
    /// The words before it, where it makes no sense alone: the question that "Teal." answers.
    pub cue: Option<String>,
    /// What it settles, such as "name" or "favorite book", where the wording says so.
    pub topic: Option<String>,
    /// A standing fact (semantic memory) rather than something that happened or was said (episodic).
    pub standing: bool,
    /// It replaces the standing claims made earlier on its topic.
    pub correction: bool,
    /// From 0 to 1; lower where the owner hedged.
    pub confidence: f32,
}

impl Statement {
    pub fn get_span(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.text.len()
    }
}

/// A message of the owner's that has not been read for claims yet.
#[derive(Clone, Debug)]
pub struct UnreadTurn {
    pub id: i64,
    pub chat: String,
    pub text: String,
    pub previous_reply: Option<String>,
    /// The owner's message before this one, if it was one to remember.
    pub previous_message: Option<String>,
}
