//! What tuning takes and tells, and the `tuning` section of `config.yaml`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::settings::within;
use crate::{LearnReport, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum TuneMethod {
    /// Imitate replies. Its loss is in nats per byte of them.
    #[default]
    Sft,
    /// Prefer one reply to another. Its loss is in nats per pair, and starts at ln 2.
    Dpo,
    /// Write as a larger model would. Its loss is in nats per token written.
    Distill,
}

#[derive(Debug, Clone, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
pub struct TuneRequest {
    pub method: TuneMethod,
    /// JSON Lines of examples. Without it, the owner's feedback on replies.
    pub file: Option<PathBuf>,
    /// For `distill`: a hub name or a folder. Without it, the standard model.
    pub teacher: Option<String>,
    /// Used as it is, and tried once.
    pub rate: Option<f64>,
    pub passes: Option<usize>,
    /// Of training; the checks come on top.
    pub minutes: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct TuneReport {
    /// Its `gain` is `before` less `after`, and `skipped` lists the examples that were too long.
    #[serde(flatten)]
    pub learned: LearnReport,
    pub method: TuneMethod,
    /// How many examples there were to train on, and how many others it was judged on.
    pub examples: usize,
    pub held_out: usize,
    /// The examples' tokens, prompts included, over the time of training.
    pub tokens_per_s: f64,
    /// The method's own loss on the held-out examples.
    pub before: Option<f64>,
    pub after: Option<f64>,
}

/// What tuning on the owner's feedback would come to.
#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct TuningOffer {
    /// Replies that were approved or corrected, and the corrected ones among them.
    pub examples: usize,
    pub pairs: usize,
    /// Those that the served model has not been tuned on, leaving aside those held out.
    pub new_examples: usize,
    /// The fewest that can be tuned on.
    pub needed: usize,
    /// About how long it would take on this machine.
    pub seconds: Option<f64>,
    /// Why it cannot be done now.
    pub unavailable: Option<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct TuningSettings {
    pub rank: usize,
    pub reach: f64,
    pub sft: TuningPace,
    pub dpo: TuningPace,
    pub distill: TuningPace,
    pub least_steps: usize,
    pub replay: f64,
    pub beta: f64,
    pub written_tokens: usize,
    pub longest_tokens: usize,
    pub largest_file_mb: u64,
    pub most_held_out: usize,
    pub mean_budget: f64,
    pub subject_budget: f64,
    pub chat_budget: f64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct TuningPace {
    pub rate: f64,
    pub passes: usize,
}

impl TuningSettings {
    /// As with learning, the ranges leave no way to switch the gate off.
    pub(crate) fn check(&self) -> Result<()> {
        within("tuning.rank", self.rank, 1..=256)?;
        within("tuning.reach", self.reach, 0.01..=1.0)?;
        within("tuning.replay", self.replay, 0.0..=4.0)?;
        for (name, pace) in [("sft", self.sft), ("dpo", self.dpo), ("distill", self.distill)] {
            within(&format!("tuning.{name}.rate"), pace.rate, 1e-9..=1.0)?;
            within(&format!("tuning.{name}.passes"), pace.passes, 1..=100)?;
        }
        within("tuning.least_steps", self.least_steps, 0..=10_000)?;
        within("tuning.beta", self.beta, 0.001..=10.0)?;
        within("tuning.longest_tokens", self.longest_tokens, 32..=32_768)?;
        within("tuning.written_tokens", self.written_tokens, 1..=self.longest_tokens / 2)?;
        within("tuning.largest_file_mb", self.largest_file_mb, 1..=10_000)?;
        within("tuning.most_held_out", self.most_held_out, 3..=1000)?;
        within("tuning.mean_budget", self.mean_budget, 0.0..=0.15)?;
        within("tuning.subject_budget", self.subject_budget, 0.0..=0.5)?;
        within("tuning.chat_budget", self.chat_budget, 0.0..=2.0)
    }

    pub(super) fn pace(&self, method: TuneMethod) -> TuningPace {
        match method {
            TuneMethod::Sft => self.sft,
            TuneMethod::Dpo => self.dpo,
            TuneMethod::Distill => self.distill,
        }
    }
}
