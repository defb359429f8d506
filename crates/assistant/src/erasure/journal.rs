//! The record of a `forget` in progress, from which the next start finishes it.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ErasureTarget, Forget};
use crate::library::resolved;
use crate::{Assistant, Error, Result, home};

pub(crate) const JOURNAL: &str = "forgetting.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Journal {
    format: u32,
    target: serde_json::Value,
}

impl Assistant {
    pub(super) fn write_journal(&self, target: &Forget) -> Result<()> {
        let target = match target {
            // The next start may have another working directory. Sources are known by the same spelling.
            Forget::Path(path) => Forget::Path(resolved(path).display().to_string().into()),
            chat => chat.clone(),
        };
        let (journal, path) = (Journal { format: FORMAT, target: json!(target) }, self.home().join(JOURNAL));
        snapshots::write_durably(&path, json!(journal).to_string().as_bytes())
            .map_err(Error::io("write", &path))
    }

    pub(super) fn remove_journal(&self) -> Result<()> {
        home::remove(&self.home().join(JOURNAL))
    }

    /// Does nothing unless a `forget` was interrupted.
    pub(crate) fn finish_forgetting(&self) -> Result<()> {
        let path = self.home().join(JOURNAL);
        let Ok(bytes) = std::fs::read(&path) else { return Ok(()) };
        match self.require_writer() {
            // The process that wrote the journal is still running.
            Err(Error::Busy { .. }) => return Ok(()),
            other => other?,
        }
        let unreadable = |_| {
            Error::Damaged(format!(
                "{} cannot be read. Delete it, and repeat the last `forget`.",
                path.display()
            ))
        };
        let Journal { format, target } = serde_json::from_slice(&bytes).map_err(unreadable)?;
        if format > FORMAT {
            return Err(Error::NewerFormat { path });
        }
        match self.run_erasure(&ErasureTarget::Forget(Forget::deserialize(target).map_err(unreadable)?)) {
            // Only the journal was left.
            Err(Error::NotFound(_) | Error::NoModel) => self.remove_journal(),
            other => other,
        }
    }
}
