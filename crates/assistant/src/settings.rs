//! Typed settings: the built-in defaults, then the home's changes, then this run's overrides.

mod layers;
mod stored;

use std::fmt::{Debug, Display};
use std::ops::RangeBounds;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

pub(crate) use self::layers::Configuration;
use crate::{Assistant, Device, Error, Event, Result};

/// `config.yaml`, section by section. That file explains each key and holds every default.
#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub device: Device,
    pub models: crate::ModelSettings,
    pub library: crate::LibrarySettings,
    pub learning: crate::LearningSettings,
    pub gate: crate::GateSettings,
    pub tuning: crate::TuningSettings,
    pub pool: engine::PoolShape,
    pub growth: engine::Growth,
    pub byte: crate::ByteSettings,
    pub memory: crate::MemorySettings,
    pub retrieval: crate::RetrievalSettings,
    pub chat: crate::chat::ChatSettings,
    pub logs: LogSettings,
}

impl Settings {
    /// Refuses values that have the right type and still make no sense.
    fn check(&self) -> Result<()> {
        self.models.check()?;
        self.memory.check()?;
        self.retrieval.check()?;
        self.chat.check()?;
        self.library.check()?;
        self.learning.check()?;
        self.gate.check()?;
        self.tuning.check()?;
        crate::learning::check_pool("pool", &self.pool)?;
        crate::learning::check_growth(&self.growth)?;
        self.byte.check()?;
        within("logs.days", self.logs.days, 1..=3650)
    }
}

pub(crate) fn within<T>(key: &str, value: T, range: impl RangeBounds<T> + Debug) -> Result<()>
where
    T: PartialOrd + Display,
{
    if range.contains(&value) {
        return Ok(());
    }
    let range = format!("{range:?}").replace("..=", " to ").replace("..", " or more");
    Err(Error::Setting(format!("The setting {key} cannot be {value}: it must be {range}.")))
}

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct LogSettings {
    pub days: usize,
}

impl Assistant {
    pub fn settings(&self) -> Arc<Settings> {
        self.configuration.read().settings()
    }

    /// The value in force of a dotted key such as `learning.chat`, or of a whole section.
    /// The empty key gives everything.
    pub fn setting(&self, key: &str) -> Result<Value> {
        self.configuration.read().get(key)
    }

    /// Stores a setting in the home and puts it into effect. A refused value changes nothing.
    pub fn set_setting(&self, key: &str, value: Value) -> Result<Value> {
        self.change_setting(key, Some(value))
    }

    /// As `set_setting`, for a value as a person types it.
    pub fn set_setting_text(&self, key: &str, text: &str) -> Result<Value> {
        self.set_setting(key, layers::parse_value(key, text)?)
    }

    /// Returns a setting to its default.
    pub fn reset_setting(&self, key: &str) -> Result<Value> {
        self.change_setting(key, None)
    }

    /// What the user should agree to before `key` is set to `text`, or with `None` reset: the snapshots that
    /// a lower disk budget would drop for good.
    pub fn describe_setting_loss(&self, key: &str, text: Option<&str>) -> Result<Option<String>> {
        let value = text.map(|text| layers::parse_value(key, text)).transpose()?;
        let Ok(next) = self.configuration.read().preview(&self.home.config(), key, value) else {
            return Ok(None);
        };
        let budget_mb = next.learning.disk_budget_mb;
        let dropped_count = self.weights.list_over_budget(budget_mb.saturating_mul(1_000_000)).len();
        Ok((budget_mb < self.settings().learning.disk_budget_mb && dropped_count > 0).then(|| {
            let snapshots = crate::format_count(dropped_count, "snapshot");
            format!("With a disk budget of {budget_mb} MB, the next save drops {snapshots}. You could no longer roll back to those.")
        }))
    }

    fn change_setting(&self, key: &str, value: Option<Value>) -> Result<Value> {
        self.acquire_writer_lock()?;
        // Checked here and not on reading the file, so that a home opens on a machine without its card.
        let device =
            value.as_ref().filter(|_| key == "device").and_then(|value| Device::deserialize(value).ok());
        device.map(|device| device.select_hardware(&self.home.get_self_test_marker())).transpose()?;
        let ignore_before = self.settings().library.ignore.clone();
        self.configuration.write().store(&self.home.config(), key, value)?;
        if key == "device" {
            self.choose_hardware_anew();
        }
        if self.settings().library.ignore != ignore_before {
            self.remove_ignored_files()?;
        }
        tracing::info!(key, "setting changed");
        self.wake_background();
        self.emit(Event::SettingsChanged);
        // A key that was reset may have been a misspelt one.
        Ok(self.setting(key).unwrap_or_default())
    }
}
