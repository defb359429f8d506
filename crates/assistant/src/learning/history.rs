//! The snapshots as the owner sees them, and moving between them.

use std::collections::{BTreeSet, HashSet};

use memory::SetAside;
use snapshots::{Label, Manifest, Source};

use super::lessons::whole;
use super::material::hashes_read;
use super::regimen::Regimen;
use super::stored::{State, verdict_of};
use super::{LearningEvent, LearningStatus, Rejection, SnapshotView};
use crate::{Assistant, Error, Event, Result};

const LONGEST_NAME: usize = 200;

impl Assistant {
    /// Loads no model.
    pub fn learning_status(&self) -> Result<LearningStatus> {
        let (snapshot, settings) = (self.current_snapshot()?, self.settings());
        let State { pool, controller, .. } = State::of(&snapshot)?;
        Ok(LearningStatus {
            snapshot: snapshot.id.clone(),
            experts: pool.experts.len(),
            resident: pool.shape.resident,
            rate: self
                .learning
                .rate
                .lock()
                .unwrap_or(Regimen::of(&snapshot, &settings)?.pace.rate * controller.scale),
            drift_budget: settings.gate.mean_budget,
            activity: *self.learning.activity.lock(),
            disk_bytes: self.weights.bytes_used(),
            bytes_read: pool.bytes,
            young: controller.young,
        })
    }

    /// Oldest first.
    pub fn snapshots(&self) -> Result<Vec<SnapshotView>> {
        let ancestry = self.weights.head().map(|head| self.weights.ancestry(&head.id)).transpose()?;
        let in_effect: HashSet<_> = ancestry.iter().flatten().map(|snapshot| &snapshot.id).collect();
        Ok(self
            .weights
            .history()
            .iter()
            .map(|snapshot| self.view(snapshot, in_effect.contains(&snapshot.id)))
            .collect())
    }

    /// Oldest first.
    pub fn rejections(&self) -> Result<Vec<Rejection>> {
        Ok(self
            .database
            .rejections()?
            .iter()
            .filter_map(|record| serde_json::from_str(record).ok())
            .collect())
    }

    /// What background learning will not read. `learn` still does.
    pub fn set_aside_sources(&self) -> Result<Vec<SetAside>> {
        let root = self.root_of(&*self.current_snapshot()?)?;
        Ok(self.database.sources_set_aside()?.into_iter().filter(|aside| aside.root == root).collect())
    }

    /// Serves that snapshot, or the current one's parent. Nothing is removed, so it can be undone.
    pub fn rollback(&self, id: Option<&str>) -> Result<()> {
        self.require_writer()?;
        let _moving = self.learning.moving_head.lock();
        let target = match id {
            Some(id) => id.to_owned(),
            None => self.current_snapshot()?.parent.clone().ok_or_else(|| {
                Error::Invalid("This is the first snapshot: there is nothing earlier to roll back to.".into())
            })?,
        };
        let target = self.weights.manifest(&target)?;
        if !self.weights.is_retained(&target.id) {
            return Err(snapshots::Error::Dropped { id: target.id.clone() }.into());
        }
        self.set_aside_what_is_undone(&target)?;
        self.weights.set_head(&target.id)?;
        // Only now: a run that began a moment ago chose what to read by the old snapshot.
        self.interrupt_learning();
        self.wake_learner();
        self.history_changed()
    }

    pub fn snapshot_label(&self, id: &str) -> Label {
        self.weights.label(id)
    }

    /// Keeps the watcher from reading again what a move to `target` unlearns, and releases what it restores.
    fn set_aside_what_is_undone(&self, target: &Manifest) -> Result<()> {
        let (Some(current), root) = (self.weights.head(), self.root_of(target)?) else { return Ok(()) };
        if self.root_of(&current)? != root {
            return Ok(());
        }
        let (before, after) = (self.weights.ancestry(&current.id)?, self.weights.ancestry(&target.id)?);
        let (held, kept) = (hashes_read(&before), hashes_read(&after));
        let undone = before
            .iter()
            // Nothing is tuned on unasked.
            .filter(|snapshot| verdict_of(snapshot).is_none_or(|verdict| verdict.tuning.is_none()))
            .flat_map(|snapshot| &snapshot.sources)
            .filter(|source| !kept.contains(&source.hash));
        let aside = |Source { hash, origin }: &Source| SetAside {
            root: root.clone(),
            source: whole(hash).into(),
            origin: origin.clone(),
            reason: "It was rolled back.".into(),
        };
        let restored: Vec<&str> = kept.difference(&held).map(|hash| whole(hash)).collect();
        Ok(self.database.set_aside(&undone.map(aside).collect::<Vec<_>>(), (&root, &restored))?)
    }

    pub fn label_snapshot(&self, id: &str, name: Option<&str>, pinned: bool) -> Result<()> {
        let name = name.map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned);
        if name.as_ref().is_some_and(|name| name.chars().count() > LONGEST_NAME) {
            return Err(Error::Invalid(format!(
                "A snapshot's name can have {LONGEST_NAME} characters at most."
            )));
        }
        self.require_writer()?;
        self.weights.set_label(id, Label { name, pinned })?;
        self.history_changed()
    }

    pub(crate) fn history_changed(&self) -> Result<()> {
        self.emit(Event::Learning(LearningEvent::HistoryChanged {
            current: self.current_snapshot()?.id.clone(),
        }));
        Ok(())
    }

    pub(super) fn view(&self, snapshot: &Manifest, in_effect: bool) -> SnapshotView {
        let (verdict, Label { name, pinned }) = (verdict_of(snapshot), self.weights.label(&snapshot.id));
        let rate = verdict.as_ref().map(|verdict| verdict.rate);
        let verdict = verdict.unwrap_or_default();
        let origins: BTreeSet<_> = snapshot.sources.iter().map(|source| source.origin.clone()).collect();
        SnapshotView {
            id: snapshot.id.clone(),
            parent: snapshot.parent.clone(),
            time: snapshot.time.to_string(),
            model: snapshot.base.model.clone(),
            current: self.weights.head().is_some_and(|head| head.id == snapshot.id),
            in_effect,
            name,
            pinned,
            retained: self.weights.is_retained(&snapshot.id),
            tuning: verdict.tuning,
            gain: verdict.gain.map(|gain| gain.value),
            gain_error: verdict.gain.map(|gain| gain.error),
            improvement: verdict.gain.zip(verdict.loss_before).map(|(gain, loss)| gain.value / loss),
            drift: verdict.drift.map(|drift| drift.value),
            drift_error: verdict.drift.map(|drift| drift.error),
            rate,
            bytes: verdict.bytes,
            sources: origins.into_iter().collect(),
        }
    }
}
