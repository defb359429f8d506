//! What the assistant tells whoever is listening.

use serde::Serialize;
use ts_rs::TS;

use crate::{Assistant, Error, Problem};

#[derive(Debug, Clone, Serialize, TS)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
pub enum Event {
    Download(crate::DownloadEvent),
    Library(crate::LibraryEvent),
    Learning(crate::LearningEvent),
    Chat(crate::chat::ChatEvent),
    SettingsChanged,
    /// Something failed with no caller to return the error to.
    Problem(Problem),
}

pub(crate) type Listener = Box<dyn Fn(&Event) + Send + Sync>;

impl Assistant {
    /// Calls `listener` with every later event, on the thread that caused it. It should return
    /// quickly, and leave calls to the assistant to another thread.
    pub fn subscribe(&self, listener: impl Fn(&Event) + Send + Sync + 'static) {
        self.listeners.write().push(Box::new(listener));
    }

    pub(crate) fn emit(&self, event: Event) {
        self.listeners.read().iter().for_each(|listener| listener(&event));
    }

    /// Announces a failure of background work. Only its code is logged: a message may quote a note.
    pub(crate) fn report(&self, error: &Error) {
        tracing::warn!(code = ?error.code(), "background work failed");
        self.emit(Event::Problem(error.into()));
    }
}
