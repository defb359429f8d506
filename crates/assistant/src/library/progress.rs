//! How far each folder has got, and how long the rest will take.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use memory::{Folder, FolderId};

use super::{IndexProgress, IndexStage, LibraryEvent};
use crate::{Assistant, Event};

pub(super) const EVENT_INTERVAL: Duration = Duration::from_millis(250);

/// Before this, the pace so far says little.
const ESTIMATE_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Meters(HashMap<(FolderId, IndexStage), Meter>);

struct Meter {
    started: Instant,
    announced: Option<Instant>,
    done: usize,
    remaining: usize,
}

impl Meter {
    fn progress(&self, folder: &Folder, stage: IndexStage) -> IndexProgress {
        let elapsed = self.started.elapsed();
        let can_estimate = self.done > 0 && elapsed >= ESTIMATE_AFTER;
        IndexProgress {
            folder: folder.path.clone(),
            stage,
            done: self.done,
            total: self.done + self.remaining,
            seconds_left: can_estimate
                .then(|| elapsed.as_secs_f64() * self.remaining as f64 / self.done as f64),
        }
    }
}

impl Assistant {
    /// Notes how much of a stage remains, and tells the listeners now and then.
    pub(super) fn measure(&self, folder: &Folder, stage: IndexStage, remaining: usize) {
        let mut meters = self.library.meters.lock();
        let key = (folder.id, stage);
        if remaining == 0 && !meters.0.contains_key(&key) {
            return;
        }
        let fresh = Meter { started: Instant::now(), announced: None, done: 0, remaining };
        let meter = meters.0.entry(key).or_insert(fresh);
        meter.done += meter.remaining.saturating_sub(remaining);
        meter.remaining = remaining;
        if remaining > 0 && meter.announced.is_some_and(|time| time.elapsed() < EVENT_INTERVAL) {
            return;
        }
        meter.announced = Some(Instant::now());
        let progress = meter.progress(folder, stage);
        if remaining == 0 {
            meters.0.remove(&key);
        }
        drop(meters);
        self.emit(Event::Library(LibraryEvent::Progress(progress)));
    }

    /// Reading while there is any, and then embedding.
    pub(super) fn progress_of(&self, folder: &Folder) -> Option<IndexProgress> {
        let meters = self.library.meters.lock();
        let stages = [IndexStage::Reading, IndexStage::Embedding];
        stages.into_iter().find_map(|stage| Some(meters.0.get(&(folder.id, stage))?.progress(folder, stage)))
    }
}
