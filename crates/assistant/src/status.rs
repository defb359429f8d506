//! What the assistant is right now.

use std::path::PathBuf;

use engine::Hardware;
use serde::Serialize;
use ts_rs::TS;

use crate::{Assistant, Device, Problem, Result};

#[derive(Debug, Clone, Serialize, TS)]
pub struct Status {
    pub home: PathBuf,
    /// Whether this process holds the right to change the home.
    pub writer: bool,
    pub trunk: TrunkKind,
    /// The hub name or folder. Like `bits` and `snapshot`, null until a model has been chosen.
    pub model: Option<String>,
    pub bits: Option<u8>,
    /// The one in use, never `auto`, and why.
    pub device: Device,
    pub device_reason: String,
    pub snapshot: Option<String>,
    pub experts: usize,
    pub resident: usize,
    /// All that the served weights have learned from, replay included.
    pub bytes_read: u64,
    pub learning: LearningSwitches,
    pub rate: f64,
    pub notices: Vec<Problem>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum TrunkKind {
    Pretrained,
    Byte,
}

#[derive(Debug, Clone, Copy, Serialize, TS)]
pub struct LearningSwitches {
    pub folders: bool,
    pub chat: bool,
}

impl Assistant {
    /// Works on any home, even one with no model yet, and loads none.
    pub fn status(&self) -> Result<Status> {
        let settings = self.settings();
        let head = self.weights.head();
        let pool = head.as_ref().map(|_| self.learning_status()).transpose()?;
        let (device, device_reason) = match self.hardware_and_reason() {
            Ok((Hardware::Cpu, reason)) => (Device::Cpu, reason),
            Ok((Hardware::Gpu(_), reason)) => (Device::Cuda, reason),
            Err(missing) => (Device::Cuda, missing.to_string()),
        };
        Ok(Status {
            home: self.home().to_owned(),
            writer: self.is_writer(),
            trunk: if self.on_byte_trunk() { TrunkKind::Byte } else { TrunkKind::Pretrained },
            model: head.as_ref().map(|head| head.base.model.clone()),
            bits: head.as_ref().map(|head| head.base.bits),
            device,
            device_reason,
            snapshot: head.map(|head| head.id.clone()),
            experts: pool.as_ref().map_or(0, |pool| pool.experts),
            resident: pool.as_ref().map_or(0, |pool| pool.resident),
            bytes_read: pool.as_ref().map_or(0, |pool| pool.bytes_read),
            learning: LearningSwitches { folders: settings.learning.folders, chat: settings.learning.chat },
            rate: pool.map_or(settings.learning.rate, |pool| pool.rate),
            notices: self.notices(),
        })
    }

    /// Fails, saying what to do, unless there is a snapshot to serve.
    pub fn require_model(&self) -> Result<()> {
        self.current_snapshot().map(drop)
    }
}
