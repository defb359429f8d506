//! What learning takes and tells. Losses are in nats per byte.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::TuneMethod;

#[derive(Debug, Clone, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
pub struct LearnRequest {
    /// Read whatever the switches say. With none, what is unread in the watched folders and the chats.
    pub paths: Vec<PathBuf>,
    /// Used as it is, even for a retry.
    pub rate: Option<f64>,
    /// One, except that a byte trunk given paths and minutes reads on until they are spent.
    pub passes: Option<usize>,
    pub minutes: Option<f64>,
    pub dry_run: bool,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct LearnReport {
    /// Whether any candidate passed the gate.
    pub accepted: bool,
    pub reason: String,
    /// The snapshot that is served now.
    pub snapshot: String,
    pub saves: usize,
    pub bytes: usize,
    pub seconds: f64,
    pub rate: f64,
    pub gain: Option<f64>,
    pub drift: Option<f64>,
    /// Files that could not be read, and those that the gate rejected on their own.
    pub skipped: Vec<crate::Skipped>,
}

/// A paired difference in loss, with its standard error.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Change {
    pub value: f64,
    pub error: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
pub struct SubjectDrift {
    pub subject: String,
    pub drift: Change,
}

/// The gate's judgement of one candidate.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Verdict {
    pub accepted: bool,
    pub reason: String,
    /// The fall in loss on held-out text of the kind just read, where there is enough of it to tell.
    pub gain: Option<Change>,
    /// The loss that `gain` fell from.
    pub loss_before: Option<f64>,
    /// The rise on everything else, against the reference.
    pub drift: Option<Change>,
    pub subjects: Vec<SubjectDrift>,
    /// For a tuned candidate, whose `gain` is in this method's own loss.
    pub tuning: Option<TuneMethod>,
    pub rate: f64,
    pub bytes: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
pub struct Rejection {
    pub time: String,
    pub parent: String,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct SnapshotView {
    pub id: String,
    pub parent: Option<String>,
    pub time: String,
    pub model: String,
    pub current: bool,
    /// Whether the served weights include what this one learned.
    pub in_effect: bool,
    pub name: Option<String>,
    pub pinned: bool,
    /// False once only its record is left; it can then no longer be served.
    pub retained: bool,
    /// How it was tuned, if it was. Its `gain` is then in that method's own loss.
    pub tuning: Option<TuneMethod>,
    pub gain: Option<f64>,
    pub gain_error: Option<f64>,
    /// The gain as a share of the loss before it: 0.09 is "predicts your writing 9% better".
    pub improvement: Option<f64>,
    pub drift: Option<f64>,
    pub drift_error: Option<f64>,
    pub rate: Option<f64>,
    pub bytes: usize,
    /// The paths and `chat:<id>`s that it read.
    pub sources: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Activity {
    #[default]
    Idle,
    OnBattery,
    /// In bytes.
    Reading {
        done: usize,
        total: usize,
    },
    /// In steps, of one example each.
    Tuning {
        done: usize,
        total: usize,
    },
    /// In held-out blocks or examples.
    Checking {
        done: usize,
        total: usize,
    },
}

#[derive(Debug, Clone, Serialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum LearningEvent {
    Activity {
        activity: Activity,
    },
    Saved {
        snapshot: SnapshotView,
    },
    Rejected {
        rejection: Rejection,
    },
    /// What a byte trunk writes unprompted, after a save of a run that was ordered.
    Sample {
        text: String,
    },
    /// A rollback, a forgetting or a new label.
    HistoryChanged {
        current: String,
    },
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct LearningStatus {
    pub snapshot: String,
    pub experts: usize,
    pub resident: usize,
    /// The rate that the candidate in progress uses, or else that the next one will.
    pub rate: f64,
    pub drift_budget: f64,
    pub activity: Activity,
    pub disk_bytes: u64,
    /// All that the served weights have learned from, replay included.
    pub bytes_read: u64,
    /// Whether a byte trunk is still improving fast, at its own high rate.
    pub young: bool,
}
