//! Finding damage, serving around it, and clearing it away.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use crate::layout::{self, Head};
use crate::weights::unless_damaged;
use crate::{Error, Label, ObjectId, Result, Weights};

/// A stored file that is not what it should be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub path: PathBuf,
    /// Completes a sentence that starts with the path.
    pub fault: String,
    /// The snapshots that cannot be served because of it.
    pub snapshots: Vec<String>,
}

impl Problem {
    fn new(path: PathBuf, error: Error, snapshots: Vec<String>) -> Self {
        let fault = match error {
            Error::Damaged { fault, .. } => fault.to_owned(),
            Error::Io { source, .. } => format!("cannot be read: {source}"),
            other => format!("cannot be used: {other}"),
        };
        Self { path, fault, snapshots }
    }
}

/// The snapshot that is served because the one that should be is damaged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fallback {
    /// `None` when HEAD itself was lost.
    pub from: Option<String>,
    pub to: String,
}

impl fmt::Display for Fallback {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.from {
            Some(id) => write!(formatter, "Snapshot {id} is damaged")?,
            None => write!(formatter, "The record of which snapshot is current is damaged")?,
        }
        write!(
            formatter,
            ", so Perennial fell back to {}, the newest whole one. `perennial verify` shows the damage.",
            self.to
        )
    }
}

impl Weights {
    /// Checks every file on disk against its hash, and that nothing needed is missing.
    pub fn verify(&self) -> Vec<Problem> {
        let _writing = self.staged.lock();
        let mut problems = Vec::new();
        let mut check = |path: PathBuf, result: Result<()>, snapshots: Vec<String>| {
            problems.extend(result.err().map(|error| Problem::new(path, error, snapshots)));
        };
        let ids = self.layout.manifest_ids().unwrap_or_default();
        let head = self.layout.head();
        match layout::read_sealed::<Head>(&head) {
            Ok(Some(Head { current, .. })) if !ids.contains(&current) => {
                let path = self.layout.manifest(&current);
                check(path.clone(), Err(Error::missing(&path)), vec![current]);
            }
            // The first commit writes its manifest before there is a HEAD.
            Ok(None) if ids.len() > 1 => check(head.clone(), Err(Error::missing(&head)), Vec::new()),
            stored => check(head, stored.map(drop), Vec::new()),
        }
        let mut users: BTreeMap<ObjectId, Vec<String>> = BTreeMap::new();
        for id in ids {
            let label = self.layout.label(&id);
            check(label.clone(), layout::read_sealed::<Label>(&label).map(drop), Vec::new());
            match self.layout.read_manifest(&id) {
                Ok(_) if self.layout.dropped(&id).exists() => {}
                Ok(manifest) => {
                    for object in manifest.objects.into_values() {
                        let snapshots = users.entry(object).or_default();
                        snapshots.extend((snapshots.last() != Some(&id)).then(|| id.clone()));
                    }
                }
                Err(error) => check(self.layout.manifest(&id), Err(error), vec![id]),
            }
        }
        for (object, snapshots) in users {
            check(self.layout.object(&object), self.read_object(&object).map(drop), snapshots);
        }
        problems
    }

    /// If HEAD or the current snapshot is damaged, serves the newest whole ancestor instead, or
    /// failing that the newest whole snapshot. It writes nothing, so any process may call it.
    pub fn recover(&self) -> Result<Option<Fallback>> {
        let _writing = self.staged.lock();
        let from = self.index.read().head.as_ref().map(|head| head.current.clone());
        let history = self.history();
        if from.is_none() && self.is_empty() {
            return Ok(None);
        }
        let mut checked = self.checked.lock();
        if self.head().is_some() && *checked == from {
            return Ok(None);
        }
        let ancestry = from.as_ref().and_then(|id| self.ancestry(id).ok()).unwrap_or_default();
        let mut whole = None;
        for candidate in
            ancestry.iter().chain(history.iter().rev()).filter(|other| self.is_retained(&other.id))
        {
            // Any other failure, such as a refused read, is no reason to give up a snapshot.
            if unless_damaged(self.check_whole(candidate))?.is_some() {
                whole = Some(candidate);
                break;
            }
        }
        let head = whole.map(|manifest| self.head_at(manifest));
        self.index.write().head = head;
        let to = whole.ok_or(Error::NoneWhole)?.id.clone();
        *checked = Some(to.clone());
        Ok((from.as_ref() != Some(&to)).then_some(Fallback { from, to }))
    }

    /// For a process that has just become the writer: records a fallback in HEAD, and clears away
    /// what a killed writer left behind.
    pub fn settle(&self) -> Result<()> {
        let _writing = self.staged.lock();
        self.layout.remove_temporaries()?;
        let head = self.index.read().head.clone();
        match head {
            Some(head) if self.stored_head().is_none_or(|stored| stored.current != head.current) => {
                self.write_head(head)
            }
            _ => Ok(()),
        }
    }

    /// Gives up whatever is damaged, so that `verify` passes again. Snapshots with damaged objects
    /// become history, unreadable manifests are removed, and an unreadable label becomes a pin.
    pub fn repair(&self) -> Result<()> {
        self.reload()?;
        self.checked.lock().take();
        self.recover()?;
        self.settle()?;
        let problems = self.verify();
        let staged = self.staged.lock();
        for id in problems.iter().flat_map(|problem| &problem.snapshots) {
            if self.manifest(id).is_ok() { self.mark_dropped(id)? } else { self.remove_records(id)? }
        }
        for id in self.history().iter().map(|manifest| &manifest.id) {
            let path = self.layout.label(id);
            if problems.iter().any(|problem| problem.path == path) {
                layout::write_sealed(&path, &self.label(id))?;
            }
        }
        self.sweep(&staged)
    }
}
