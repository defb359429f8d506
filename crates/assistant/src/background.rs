//! The two threads that index and learn while the owner does something else.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;

use crate::{Assistant, Error, ErrorCode, Event, Problem, Result};

impl Assistant {
    /// Starts watching the folders and learning, until `shutdown`. This makes the process the
    /// home's writer. A second call does nothing.
    pub fn start_background(self: &Arc<Self>) -> Result<()> {
        self.require_writer()?;
        let mut threads = self.threads.lock();
        if threads.is_empty() && !self.stopping() {
            threads.push(self.spawn("indexing", Self::run_indexer)?);
            threads.push(self.spawn("learning", Self::run_learner)?);
        }
        Ok(())
    }

    /// Ends downloads, indexing and learning, and waits for the background threads. A candidate that
    /// has not passed the gate is discarded.
    pub fn shutdown(&self) {
        self.stop.store(true, Ordering::Relaxed);
        self.wake_background();
        for thread in self.threads.lock().drain(..) {
            // A panic has been caught and reported already.
            thread.join().ok();
        }
    }

    pub(crate) fn wake_background(&self) {
        self.wake_indexer();
        self.wake_learner();
    }

    fn spawn(self: &Arc<Self>, work: &'static str, run: fn(&Self)) -> Result<thread::JoinHandle<()>> {
        let assistant = self.clone();
        let body = move || {
            if catch_unwind(AssertUnwindSafe(|| run(&assistant))).is_err() {
                tracing::error!(work, "background thread panicked");
                let message = format!(
                    "Background {work} stopped on an internal error. Start Perennial again to resume it."
                );
                assistant.emit(Event::Problem(Problem { code: ErrorCode::Failed, message }));
            }
        };
        thread::Builder::new().name(work.into()).spawn(body).map_err(Error::io("start work on", self.home()))
    }
}
