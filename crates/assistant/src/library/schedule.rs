//! What the indexer's threads wait for.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ingest::Hint;
use parking_lot::{Condvar, Mutex};

use super::backlog::Backlog;

/// Past this many unsettled paths, scanning everything is cheaper than remembering them.
const MAX_HINTS: usize = 50_000;

#[derive(Default)]
pub(super) struct Schedule {
    pub backlog: Mutex<Backlog>,
    hints: Mutex<Hints>,
    pub hinted: Signal,
    pub review: Signal,
    /// One for each lane.
    pub jobs: [Signal; 2],
    pub vectors: Signal,
    pub urgent_vectors: Signal,
    pub changed: Signal,
}

/// A wake-up that is not lost if it comes before the wait.
#[derive(Default)]
pub(super) struct Signal {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    pub fn raise(&self) {
        *self.raised.lock() = true;
        self.changed.notify_all();
    }

    /// Tells whether it was raised before the time ran out.
    pub fn wait(&self, at_most: Duration) -> bool {
        let mut raised = self.raised.lock();
        self.changed.wait_while_for(&mut raised, |raised| !*raised, at_most);
        std::mem::take(&mut *raised)
    }
}

#[derive(Default)]
struct Hints {
    /// When each path's burst of events began, and its latest event.
    bursts: HashMap<PathBuf, (Instant, Instant)>,
    overflowed: bool,
}

impl Schedule {
    pub fn hint(&self, hint: Hint) {
        let mut hints = self.hints.lock();
        match hint {
            Hint::Changed(path) if hints.bursts.len() < MAX_HINTS => {
                let now = Instant::now();
                hints.bursts.entry(path).or_insert((now, now)).1 = now;
                self.hinted.raise();
            }
            _ => {
                hints.overflowed = true;
                self.review.raise();
            }
        }
    }

    pub fn take_overflow(&self) -> bool {
        std::mem::take(&mut self.hints.lock().overflowed)
    }

    /// Takes the paths that have been quiet for `settle`, or busy for `at_most`, and says whether any remain.
    pub fn take_settled(&self, settle: Duration, at_most: Duration) -> (Vec<PathBuf>, bool) {
        let mut hints = self.hints.lock();
        let now = Instant::now();
        let waited = |&(first, last): &(Instant, Instant), early: Duration| {
            now - last + early >= settle || now - first >= at_most
        };
        if !hints.bursts.values().any(|burst| waited(burst, Duration::ZERO)) {
            return (Vec::new(), !hints.bursts.is_empty());
        }
        // The two ends of a move come a moment apart, and must be surveyed together to be seen as one.
        let settled = hints.bursts.extract_if(|_, burst| waited(burst, settle / 10)).map(|(path, _)| path);
        (settled.collect(), !hints.bursts.is_empty())
    }

    pub fn wake_embedding(&self) {
        self.urgent_vectors.raise();
        self.vectors.raise();
    }

    pub fn wake_all(&self) {
        [&self.hinted, &self.review, &self.changed].into_iter().chain(&self.jobs).for_each(Signal::raise);
        self.wake_embedding();
    }
}
