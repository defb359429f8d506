//! Taking sources out of the weights, exactly: back to a snapshot that never saw them.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use parking_lot::MutexGuard;
use snapshots::{Manifest, Source};

use super::lessons::whole;
use super::stored::verdict_of;
use crate::{Assistant, Error, Result};

/// What forgetting would cost.
#[derive(Debug, Clone)]
pub(crate) struct ForgetCost {
    /// The snapshot that would be served.
    pub returns_to: String,
    /// Snapshots that would be erased, and how many of them are pinned.
    pub snapshots: usize,
    pub pinned: usize,
    /// The learning that the served model would lose.
    pub bytes: usize,
    /// Other files and chats among that. The watched ones are read again.
    pub other_sources: usize,
}

pub(crate) struct UnlearningPlan {
    returns_to: Arc<Manifest>,
    erased: Vec<Arc<Manifest>>,
    /// Every recorded version and part of what is forgotten.
    sources: HashSet<Source>,
}

impl UnlearningPlan {
    pub(crate) fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    pub(crate) fn list_content_hashes(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().map(|source| whole(&source.hash))
    }
}

impl Assistant {
    /// Ends any run, and keeps runs from starting and HEAD from moving while the guards live.
    pub(crate) fn lock_learning(&self) -> [MutexGuard<'_, ()>; 2] {
        [self.take_over_learning(), self.learning.moving_head.lock()]
    }

    /// Every source that a snapshot has read, or that the learner keeps a block or a verdict of.
    pub(crate) fn list_recorded_sources(&self) -> Result<Vec<Source>> {
        let mut sources: Vec<_> =
            self.weights.history().iter().flat_map(|snapshot| snapshot.sources.clone()).collect();
        let set_aside = self.database.sources_set_aside()?.into_iter();
        sources.extend(set_aside.map(|aside| Source { hash: aside.source, origin: aside.origin }));
        let blocks = self.database.held_out_blocks()?.into_iter().chain(self.database.replay_samples()?);
        sources.extend(blocks.map(|block| Source { hash: block.source, origin: block.origin }));
        Ok(sources)
    }

    pub(crate) fn plan_unlearning(&self, is_selected: impl Fn(&Source) -> bool) -> Result<UnlearningPlan> {
        let sources: HashSet<_> = self.list_recorded_sources()?.into_iter().filter(is_selected).collect();
        let saw = |snapshot: &Manifest| snapshot.sources.iter().any(|source| sources.contains(source));

        let (history, ancestry) =
            (self.weights.history(), self.weights.ancestry(&self.current_snapshot()?.id)?);
        let clean = ancestry.iter().rposition(|snapshot| saw(snapshot)).map_or(0, |oldest| oldest + 1);
        let kept = (clean..ancestry.len()).find(|index| self.weights.is_retained(&ancestry[*index].id));
        let kept = kept.ok_or_else(|| {
            Error::Damaged("No snapshot from before it was learned is left. Run `perennial verify`.".into())
        })?;
        let mut erased_ids: HashSet<&String> = ancestry[..kept].iter().map(|snapshot| &snapshot.id).collect();
        for snapshot in &history {
            if saw(snapshot) || snapshot.parent.as_ref().is_some_and(|parent| erased_ids.contains(parent)) {
                erased_ids.insert(&snapshot.id);
            }
        }
        let erased = history.iter().filter(|snapshot| erased_ids.contains(&snapshot.id)).cloned().collect();
        Ok(UnlearningPlan { returns_to: ancestry[kept].clone(), erased, sources })
    }

    pub(crate) fn get_unlearning_cost(&self, plan: &UnlearningPlan) -> Result<ForgetCost> {
        let UnlearningPlan { returns_to, erased, sources } = plan;
        let ancestry = self.weights.ancestry(&self.current_snapshot()?.id)?;
        let lost = || ancestry.iter().take_while(|snapshot| snapshot.id != returns_to.id);
        let others = lost().flat_map(|snapshot| &snapshot.sources).filter(|source| !sources.contains(source));
        Ok(ForgetCost {
            returns_to: returns_to.id.clone(),
            snapshots: erased.len(),
            pinned: erased.iter().filter(|snapshot| self.weights.label(&snapshot.id).pinned).count(),
            bytes: lost().filter_map(|snapshot| Some(verdict_of(snapshot)?.bytes)).sum(),
            other_sources: others.map(|source| &source.origin).collect::<HashSet<_>>().len(),
        })
    }

    /// The caller holds `lock_learning`.
    pub(crate) fn serve_clean_snapshot(
        &self,
        UnlearningPlan { returns_to, erased, .. }: &UnlearningPlan,
    ) -> Result<()> {
        // Another model, when it is taken up again, goes on from its own last clean snapshot.
        let bases: HashSet<_> =
            erased.iter().map(|snapshot| &snapshot.base).filter(|base| **base != returns_to.base).collect();
        for last in bases.into_iter().filter_map(|base| self.weights.last_served(base)) {
            let survives = |snapshot: &Arc<Manifest>| {
                !erased.contains(snapshot) && self.weights.is_retained(&snapshot.id)
            };
            if let Some(clean) = self.weights.ancestry(&last.id)?.into_iter().find(survives) {
                self.weights.set_head(&clean.id)?;
            }
        }
        self.weights.set_head(&returns_to.id)?;
        Ok(())
    }

    /// Erases the learner's records of the sources, the caches of the weights, and last the snapshots. `root` is
    /// the forgotten path.
    pub(crate) fn erase_unlearned(&self, plan: &UnlearningPlan, root: Option<&Path>) -> Result<()> {
        let sources: Vec<_> =
            plan.sources.iter().map(|source| (source.origin.as_str(), source.hash.as_str())).collect();
        let snapshots: Vec<_> = plan.erased.iter().map(|snapshot| snapshot.id.clone()).collect();
        self.database.erase_learned(&sources, &snapshots, root)?;
        self.home.clear_candidate()?;
        self.home.clear_tuned_states()?;
        Ok(self.weights.erase(&snapshots)?)
    }
}
