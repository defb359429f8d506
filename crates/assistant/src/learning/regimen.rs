//! How a given snapshot learns: the settings that apply to its trunk, at its age.

use engine::{Growth, Pace};
use snapshots::{Base, Manifest};

use super::controller::Controller;
use super::stored::State;
use super::{BytePreset, ByteSettings};
use crate::{Error, Result, Settings};

/// A byte trunk's `Base::model` is this and its preset; its `revision` is its shape, as JSON.
pub(super) const BYTE_PREFIX: &str = "byte:";
/// A long file is read in parts, so that it can span saves and take turns with other subjects.
const PART_BYTES: usize = 8000;
const PART_WINDOWS: usize = 8;
/// A byte trunk that reads eight windows of one subject in a row visibly forgets the others.
const MIXED_BYTES: usize = 48_000;

pub(crate) fn is_byte(base: &Base) -> bool {
    base.model.starts_with(BYTE_PREFIX)
}

impl ByteSettings {
    pub(super) fn named(&self, preset: &str) -> Result<&BytePreset> {
        match preset {
            "tiny" => Ok(&self.tiny),
            "small" => Ok(&self.small),
            "reference" => Ok(&self.reference),
            _ => {
                Err(Error::Invalid(format!("There is no preset {preset}. Choose tiny, small or reference.")))
            }
        }
    }
}

pub(super) struct Regimen {
    pub byte: bool,
    /// At the most that the controller may use.
    pub pace: Pace,
    /// In tokens; the model's context may be less.
    pub window: usize,
    pub part_bytes: usize,
    /// Lessons whose windows are shuffled together.
    pub mixed_lessons: usize,
    pub save_every: usize,
    pub blocks_per_check: usize,
    pub replay: f64,
    pub chat_replay: f64,
    pub own_replay: f64,
    pub cached_experts: usize,
    pub growth: Growth,
}

impl Regimen {
    pub(super) fn of(snapshot: &Manifest, settings: &Settings) -> Result<Self> {
        let Settings { learning, byte, growth, gate, .. } = settings;
        let pace = Pace {
            optimiser: learning.optimiser,
            rate: learning.rate,
            warm_up: 0,
            trunk_share: byte.trunk_share,
            swapping: true,
        };
        let Some(preset) = snapshot.base.model.strip_prefix(BYTE_PREFIX) else {
            return Ok(Self {
                byte: false,
                pace,
                window: learning.window,
                part_bytes: PART_BYTES,
                mixed_lessons: 1,
                save_every: learning.save_every_kb * 1000,
                blocks_per_check: gate.blocks_per_check,
                replay: learning.replay,
                chat_replay: learning.chat_replay,
                own_replay: learning.own_replay,
                cached_experts: learning.cached_experts,
                growth: *growth,
            });
        };
        let (preset, Controller { young, .. }) = (byte.named(preset)?, State::of(snapshot)?.controller);
        Ok(Self {
            byte: true,
            pace: if young {
                Pace { rate: preset.young_rate, warm_up: preset.warm_up_steps, trunk_share: 1.0, ..pace }
            } else {
                Pace { rate: byte.rate, ..pace }
            },
            window: usize::MAX,
            part_bytes: PART_WINDOWS * preset.trunk.context[0],
            mixed_lessons: MIXED_BYTES.div_ceil(PART_WINDOWS * preset.trunk.context[0]),
            save_every: preset.save_every_kb * 1000,
            blocks_per_check: byte.blocks_per_check,
            replay: byte.replay,
            chat_replay: byte.replay,
            own_replay: 1.0,
            cached_experts: preset.cached_experts,
            growth: Growth { every_kb: preset.grow_every_kb, survival_kb: preset.survival_kb, ..*growth },
        })
    }
}
