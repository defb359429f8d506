//! The `learning`, `gate`, `pool`, `growth` and `byte` sections of `config.yaml`.

use engine::{ByteShape, Growth, Optimiser, PoolShape};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Result;
use crate::settings::within;

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct LearningSettings {
    pub enabled: bool,
    pub folders: bool,
    pub chat: bool,
    pub rate: f64,
    pub window: usize,
    pub save_every_kb: usize,
    pub replay: f64,
    pub chat_replay: f64,
    pub own_replay: f64,
    pub replay_samples: usize,
    pub chat_turns: usize,
    pub chat_wait_seconds: u64,
    pub settle_seconds: f64,
    pub processor_share: f64,
    pub on_battery: bool,
    pub cached_experts: usize,
    pub gpu_cache_mb: usize,
    pub disk_budget_mb: u64,
    pub optimiser: Optimiser,
    pub controller: ControllerSettings,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct ControllerSettings {
    pub floor: f64,
    pub memories: [f64; 2],
    pub clear: f64,
    pub ease: f64,
    pub raise: f64,
    pub still: f64,
    pub jump: f64,
    pub young_ease: f64,
    pub young_gain: f64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct GateSettings {
    pub mean_budget: f64,
    pub subject_budget: f64,
    pub repair_above: f64,
    pub held_out_share: f64,
    pub block_bytes: usize,
    pub blocks_per_subject: usize,
    pub blocks_per_check: usize,
    pub small_subject_kb: usize,
    pub retries: u32,
    pub most_rejections: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct ByteSettings {
    pub preset: String,
    pub rate: f64,
    pub trunk_share: f64,
    pub replay: f64,
    pub blocks_per_check: usize,
    pub tiny: BytePreset,
    pub small: BytePreset,
    pub reference: BytePreset,
}

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct BytePreset {
    pub trunk: ByteShape,
    pub pool: PoolShape,
    pub young_rate: f64,
    pub warm_up_steps: u64,
    pub save_every_kb: usize,
    pub cached_experts: usize,
    pub grow_every_kb: u64,
    pub survival_kb: u64,
}

impl ByteSettings {
    pub(crate) fn check(&self) -> Result<()> {
        self.named(&self.preset)?;
        within("byte.rate", self.rate, 1e-9..=1.0)?;
        within("byte.trunk_share", self.trunk_share, 0.0..=1.0)?;
        within("byte.replay", self.replay, 0.0..=8.0)?;
        within("byte.blocks_per_check", self.blocks_per_check, 3..=1000)?;
        for name in ["tiny", "small", "reference"] {
            let (preset, key) = (self.named(name)?, |key| format!("byte.{name}.{key}"));
            check_pool(&key("pool"), &preset.pool)?;
            within(&key("trunk.context"), preset.trunk.context[0], 16..=65_536)?;
            within(&key("young_rate"), preset.young_rate, 1e-9..=1.0)?;
            within(&key("save_every_kb"), preset.save_every_kb, 1..=100_000)?;
            within(&key("grow_every_kb"), preset.grow_every_kb, 1..)?;
            within(&key("survival_kb"), preset.survival_kb, 1..)?;
        }
        Ok(())
    }
}

impl LearningSettings {
    pub(crate) fn check(&self) -> Result<()> {
        within("learning.rate", self.rate, 1e-9..=1.0)?;
        within("learning.window", self.window, 16..=2048)?;
        within("learning.save_every_kb", self.save_every_kb, 1..=100_000)?;
        within("learning.replay", self.replay, 0.0..=4.0)?;
        within("learning.chat_replay", self.chat_replay, 0.0..=4.0)?;
        within("learning.own_replay", self.own_replay, 0.0..=1.0)?;
        within("learning.replay_samples", self.replay_samples, 0..=100_000)?;
        within("learning.chat_turns", self.chat_turns, 1..=1000)?;
        within("learning.chat_wait_seconds", self.chat_wait_seconds, 0..=86_400)?;
        within("learning.settle_seconds", self.settle_seconds, 0.0..=3600.0)?;
        within("learning.processor_share", self.processor_share, 0.01..=1.0)?;
        let (optimiser, controller) = (self.optimiser, self.controller);
        optimiser
            .betas
            .into_iter()
            .try_for_each(|beta| within("learning.optimiser.betas", beta, 0.0..=0.9999))?;
        within("learning.optimiser.epsilon", optimiser.epsilon, 1e-12..=1.0)?;
        within("learning.optimiser.clip", optimiser.clip, 0.001..)?;
        within("learning.controller.floor", controller.floor, 0.001..=1.0)?;
        within("learning.controller.young_ease", controller.young_ease, 0.1..=1.0)?;
        within("learning.controller.ease", controller.ease, 0.1..=1.0)?;
        within("learning.controller.raise", controller.raise, 1.0..=10.0)
    }

    pub(super) fn learns_folders(&self) -> bool {
        self.enabled && self.folders
    }

    pub(crate) fn learns_chat(&self) -> bool {
        self.enabled && self.chat
    }
}

impl GateSettings {
    /// The ranges leave no way to switch the gate off.
    pub(crate) fn check(&self) -> Result<()> {
        within("gate.mean_budget", self.mean_budget, 0.0..=0.05)?;
        within("gate.subject_budget", self.subject_budget, 0.0..=0.15)?;
        within("gate.repair_above", self.repair_above, 0.0..=1.0)?;
        within("gate.held_out_share", self.held_out_share, 0.01..=0.25)?;
        within("gate.block_bytes", self.block_bytes, 100..=2000)?;
        within("gate.blocks_per_subject", self.blocks_per_subject, 3..=1000)?;
        within("gate.blocks_per_check", self.blocks_per_check, 3..=1000)?;
        within("gate.small_subject_kb", self.small_subject_kb, 0..=1_000_000)?;
        within("gate.retries", self.retries, 0..=10)?;
        within("gate.most_rejections", self.most_rejections, 1..=1000)
    }
}

pub(crate) fn check_pool(section: &str, pool: &PoolShape) -> Result<()> {
    let key = |key| format!("{section}.{key}");
    within(&key("experts"), pool.experts, 1..=4096)?;
    within(&key("resident"), pool.resident, 1..=pool.experts)?;
    within(&key("top"), pool.top, 1..=pool.resident)?;
    within(&key("hidden"), pool.hidden, 1..=8192)?;
    within(&key("sites"), pool.sites, 1..=256)?;
    within(&key("reach"), pool.reach, 0.01..=1.0)?;
    within(&key("first_chunk"), pool.first_chunk, 1..=4096)?;
    within(&key("chunk"), pool.chunk, 1..=4096)?;
    within(&key("margin"), pool.margin, 1.0..=100.0)
}

pub(crate) fn check_growth(growth: &Growth) -> Result<()> {
    within("growth.every_kb", growth.every_kb, 1..)?;
    within("growth.survival_kb", growth.survival_kb, 1..)?;
    within("growth.parents", growth.parents, 2..)
}
