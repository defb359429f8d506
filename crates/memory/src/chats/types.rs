//! What a chat is made of.

use std::ops::Range;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Claim, Lines, ReplyInput, Statement};

/// A chat as the list shows it.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Chat {
    pub id: String,
    /// The owner's title, or else the start of the first message.
    pub title: String,
    #[ts(type = "string")]
    pub updated: Timestamp,
    /// Held in RAM only: never stored, remembered or learned.
    pub private: bool,
    /// The folders and files that answers are limited to. Empty: every note and memory.
    pub scope: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Message {
    pub id: i64,
    pub parent: Option<i64>,
    pub role: Speaker,
    pub text: String,
    #[ts(type = "string")]
    pub time: Timestamp,
    /// This message and its edited or regenerated siblings, oldest first.
    pub versions: Vec<i64>,
    #[serde(flatten)]
    pub grounds: Grounds,
    pub feedback: Feedback,
    /// Whether the learner may read it.
    pub learnable: bool,
    /// The claims drawn from it.
    pub remembered: Vec<Claim>,
}

/// What a reply rests on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Grounds {
    /// The question was about the owner or their notes, and those hold no answer.
    pub abstained: bool,
    /// What the reply drew on, most used first.
    pub sources: Vec<Source>,
    /// Offered, not cited: the nearest matches to a declined question, or every match to a request for a list.
    pub related: Vec<Source>,
    pub notices: Vec<Notice>,
    /// On a byte trunk, each piece of the reply with the rows that it took.
    pub depths: Vec<(String, u8)>,
    /// What the model thought before it replied. It is shown, and never cited, searched or read again.
    #[serde(default)]
    pub thinking: String,
}

/// A passage of a note (it has a `path`), or something that the owner said (it has a `chat`).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Source {
    /// Empty in a stored reply whose source has since been edited or removed.
    pub text: String,
    pub path: Option<PathBuf>,
    pub chat: Option<String>,
    pub claim: Option<i64>,
    /// The note's title, or the words that a memory follows on from.
    pub title: Option<String>,
    pub heading: Option<String>,
    pub lines: Option<Lines>,
    pub page: Option<u32>,
    /// The note's day, or the day on which it was said.
    #[ts(type = "string | null")]
    pub date: Option<jiff::civil::Date>,
    /// The part of `text`, verbatim, that supports the reply.
    pub supporting: Option<String>,
    /// Higher is better, within one search.
    pub score: f32,
    /// Only in a stored reply, where it stands for the text. Reading the reply resolves it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(skip)]
    pub reference: Option<SourceReference>,
}

/// Identifies the text of a source: a passage of `note`, or the source's claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceReference {
    pub note: Option<i64>,
    pub digest: String,
    /// In bytes, as is `supporting`.
    pub length: usize,
    pub supporting: Option<Range<usize>>,
}

/// Something that the reader should know about a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Notice {
    /// The reply ends early: it was stopped or reached its length limit, or the program was ended.
    Unfinished,
    /// The oldest messages of the chat did not fit in the model's context.
    HistoryTrimmed { messages: u32 },
    /// Only the start and the end of the message fitted.
    MessageShortened { percent_read: u32 },
    /// The model saw `read` of `matches` notes; `related` lists them.
    PartialList { read: u32, matches: u32 },
    /// Names, numbers and code in the reply that no source holds.
    Unsupported { terms: Vec<String> },
    /// Words were removed along with a memory, a chat or a note.
    Erased,
    /// A byte trunk wrote this; `related` has the notes that match.
    StillLearning { bytes_read: u64 },
}

impl std::fmt::Display for Notice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unfinished => write!(f, "This reply is unfinished."),
            Self::HistoryTrimmed { messages } => {
                write!(f, "This chat is long, so the model did not see its first {messages} messages.")
            }
            Self::MessageShortened { percent_read } => write!(
                f,
                "The model saw only the start and end of your message ({percent_read}%). \
                 Attach it as a file to ask about all of it."
            ),
            Self::PartialList { read, matches } => {
                write!(f, "This list is partial: it draws on {read} of {matches} matches.")
            }
            Self::Unsupported { terms } => write!(f, "Not from your notes: {}.", terms.join(", ")),
            Self::StillLearning { bytes_read } => write!(
                f,
                "This model began from nothing and has read {:.1} MB. It imitates that text, and cannot answer questions yet.",
                *bytes_read as f64 / 1e6
            ),
            Self::Erased => {
                write!(f, "Words were erased here along with the memory, chat or note that they came from.")
            }
        }
    }
}

/// The owner's verdict on a reply, kept for tuning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Feedback {
    pub rating: Option<Rating>,
    pub should_have_said: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Rating {
    Up,
    Down,
}

/// A reply with the owner's feedback on it.
#[derive(Clone, Debug, PartialEq)]
pub struct RatedReply {
    pub chat: String,
    /// The last few messages that led to it, oldest first.
    pub before: Vec<Message>,
    pub reply: Message,
}

/// A message to store.
#[derive(Clone, Copy, Debug)]
pub struct NewMessage<'a> {
    pub parent: Option<i64>,
    pub role: Speaker,
    pub text: &'a str,
    pub time: Timestamp,
    pub grounds: Option<&'a Grounds>,
    /// `None` for a user's message, and for a reply whose prompt is not known.
    pub inputs: Option<&'a [ReplyInput]>,
    pub learnable: bool,
    pub remember: bool,
}

/// A line of an exported or imported history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryTurn {
    pub chat: String,
    pub role: Speaker,
    pub content: String,
    pub time: Timestamp,
    #[serde(flatten)]
    pub extras: HistoryExtras,
}

/// What an export adds, so that importing it gives the same chats and memories back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HistoryExtras {
    /// Numbers the turns of its chat, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<u32>,
    /// The turn that it follows, or 0 at the start. Without it, it follows the line before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// In format 1, the texts of its pinned claims.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pinned: Vec<String>,
    /// In format 1, the texts of the claims that it superseded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<String>,
    #[serde(rename = "perennial", skip_serializing_if = "Option::is_none")]
    pub record: Option<TurnRecord>,
}

/// All else that is stored about a turn. An import takes its claims as they are, and derives no others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnRecord {
    /// The chat's scope, on its first turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<PathBuf>,
    /// Whether it ends the branch on show.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shown: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<ExportedClaim>,
    /// A source's `claim` is an `ExportedClaim::number`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grounds: Option<Grounds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feedback: Option<Feedback>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExportedClaim {
    /// Numbers the claims of one export, from 1.
    pub number: i64,
    pub start: usize,
    #[serde(flatten)]
    pub statement: Statement,
    pub pinned: bool,
    /// A `number`, or 0 if that claim was deleted.
    pub superseded_by: Option<i64>,
}

/// A turn of the owner's that the learner may read.
#[derive(Clone, Debug, PartialEq)]
pub struct LearnableTurn {
    pub id: i64,
    pub chat: String,
    pub text: String,
    pub previous_reply: Option<String>,
}
