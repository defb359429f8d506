//! Learning as a transaction: steps change a candidate, the gate judges it on text that nothing trains on,
//! and only an accepted candidate becomes a snapshot. `docs/learning.md` walks through it.

mod attempt;
mod background;
mod blocks;
mod candidate;
mod check;
mod controller;
mod forget;
mod gate;
mod held_out;
mod history;
mod insight;
mod language;
mod lessons;
mod material;
mod permit;
mod probe;
mod regimen;
mod replay;
mod run;
mod secrets;
mod served;
mod settings;
mod stored;
mod training;
mod tuning;
mod types;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use engine::{Excerpt, Model};
use parking_lot::{Condvar, Mutex};

pub(crate) use self::forget::{ForgetCost, UnlearningPlan};
pub use self::insight::{ByteSpeeds, ExpertView, PoolMap, Score, Showcase, Span, Speeds};
pub(crate) use self::lessons::whole;
pub(crate) use self::material::hash_turn;
pub use self::probe::{ProbeArm, ProbeReport, ProbeRequest};
pub(crate) use self::regimen::is_byte;
pub use self::settings::{BytePreset, ByteSettings, ControllerSettings, GateSettings, LearningSettings};
pub(crate) use self::settings::{check_growth, check_pool};
pub use self::tuning::{TuneMethod, TuneReport, TuneRequest, TuningOffer, TuningPace, TuningSettings};
pub use self::types::{
    Activity, Change, LearnReport, LearnRequest, LearningEvent, LearningStatus, Rejection, SnapshotView,
    SubjectDrift, Verdict,
};
use crate::{Assistant, Event};

#[derive(Default)]
pub(crate) struct LearningState {
    /// The model that answers, with its snapshot's id.
    served: Mutex<Option<(String, Model)>>,
    /// Held for a whole run: there is one candidate at a time.
    running: Mutex<()>,
    /// Held while HEAD moves, so that a save and a rollback never cross.
    moving_head: Mutex<()>,
    /// That of the run in progress, or of the last one.
    permit: Mutex<permit::Permit>,
    activity: Mutex<Activity>,
    /// The rate of the candidate in progress.
    rate: Mutex<Option<f64>>,
    /// Chat turns that the last background run was offered and left unread.
    turns_left: AtomicUsize,
    /// The last check's held-out excerpts, with the trunk's work on them, by model and block.
    excerpts: Mutex<HashMap<String, Arc<[Excerpt]>>>,
    woken: Mutex<bool>,
    alarm: Condvar,
}

impl Assistant {
    fn announce(&self, activity: Activity) {
        let previous = std::mem::replace(&mut *self.learning.activity.lock(), activity);
        if previous != activity {
            self.emit(Event::Learning(LearningEvent::Activity { activity }));
        }
    }
}

#[cfg(test)]
fn defaults() -> crate::Settings {
    serde_saphyr::from_str(include_str!("../../../../config.yaml")).unwrap()
}
