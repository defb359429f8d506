//! Where the models run, and carrying on without a card that has run out of memory.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use engine::Hardware;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Assistant, Error, ErrorCode, Event, Problem, Result};

const CARD_FULL: &str = "The GPU ran out of memory, so Perennial uses the processor until it is started again or \
    `device` is set anew. Nothing was lost.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Device {
    Auto,
    Cpu,
    Cuda,
}

impl Device {
    /// What this setting gives, and why. A GPU that was asked for by name and cannot be used is an error.
    pub(crate) fn select_hardware(self, marker_path: &Path) -> Result<(Hardware, String)> {
        let found = match self {
            Self::Cpu => return Ok((Hardware::Cpu, "The `device` setting asks for it.".into())),
            Self::Auto | Self::Cuda => Hardware::open_gpu(Some(marker_path)),
        };
        match found {
            Ok(gpu) => Ok((
                Hardware::Gpu(gpu),
                format!("{}, with {} GB.", gpu.name, gpu.memory_bytes.div_ceil(1 << 30)),
            )),
            Err(why) if self == Self::Auto => Ok((Hardware::Cpu, why.to_string())),
            Err(why) => Err(Error::Setting(format!("{why} Set `device` to auto or cpu."))),
        }
    }
}

/// Whether the card has been given up.
#[derive(Default)]
pub(crate) struct CardState(AtomicBool);

impl Assistant {
    pub(crate) fn hardware(&self) -> Result<Hardware> {
        Ok(self.hardware_and_reason()?.0)
    }

    pub(crate) fn hardware_and_reason(&self) -> Result<(Hardware, String)> {
        if self.card.0.load(SeqCst) {
            Ok((Hardware::Cpu, CARD_FULL.into()))
        } else {
            self.settings().device.select_hardware(&self.home.get_self_test_marker())
        }
    }

    /// Call after the `device` setting has changed.
    pub(crate) fn choose_hardware_anew(&self) {
        self.card.0.store(false, SeqCst);
        self.leave_hardware();
    }

    /// What is still in use goes when it is next asked for.
    fn leave_hardware(&self) {
        self.unload_served();
        self.models.unload();
        engine::release_gpu_memory();
    }

    /// Runs `work`, and if the card runs out of memory, runs it again on the processor. It must be work that a
    /// failure leaves undone, and hold no model across the two runs.
    pub(crate) fn or_on_processor<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        match work() {
            Err(Error::Engine(engine::Error::OutOfMemory)) => {
                if !self.card.0.swap(true, SeqCst) {
                    tracing::warn!("the card ran out of memory");
                    self.emit(Event::Problem(Problem { code: ErrorCode::Failed, message: CARD_FULL.into() }));
                }
                self.leave_hardware();
                work()
            }
            result => result,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;

    use super::*;

    #[test]
    fn work_that_fills_the_card_is_done_again_on_the_processor_with_one_message() {
        let home = tempfile::tempdir().unwrap();
        let assistant = Assistant::open(Some(home.path().into()), &[]).unwrap();
        let told = Arc::new(Mutex::new(Vec::new()));
        let listener = told.clone();
        assistant.subscribe(move |event| listener.lock().push(format!("{event:?}")));
        for _ in 0..2 {
            let mut results = vec![Ok(7), Err(engine::Error::OutOfMemory.into())];
            assert_eq!(assistant.or_on_processor(|| results.pop().unwrap()).unwrap(), 7);
        }
        assert!(matches!(&told.lock()[..], [only] if only.contains("ran out of memory")));
        let status = assistant.status().unwrap();
        assert_eq!((status.device, status.device_reason.as_str()), (Device::Cpu, CARD_FULL));

        assistant.set_setting_text("device", "auto").unwrap();
        assert_ne!(assistant.status().unwrap().device_reason, CARD_FULL);
    }
}
