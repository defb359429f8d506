//! Comparing places on disk with the index.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ingest::{Content, Entry, Skip, Stamp};
use memory::{FileChange, FileVersion, KnownFile, Reading};

use super::backlog::Job;
use super::rules::{Rules, state_of};
use super::{FolderState, IndexReport};
use crate::{Assistant, Result};

/// More changed files than this at once are an import or a checkout, and take their turn by age.
const SAVED_AT_ONCE: usize = 32;

#[derive(Default)]
pub(super) struct Survey {
    /// Files that are new, or whose metadata has changed.
    pub jobs: Vec<Job>,
    /// Changes that need no reading.
    pub changes: Vec<FileChange>,
    pub report: IndexReport,
    arrived: Vec<Job>,
    gone: Vec<KnownFile>,
}

impl Assistant {
    /// Looks at everything at or below `places` in those of `folders` that are online. Nothing is stored.
    pub(super) fn survey(
        &self,
        folders: &[Arc<Rules>],
        places: &[PathBuf],
        on_directory: &mut dyn FnMut(&Rules, &Path),
    ) -> Result<Survey> {
        let mut survey = Survey::default();
        for rules in folders.iter().filter(|rules| state_of(&rules.folder) == FolderState::Online) {
            let inside = places.iter().filter(|place| place.starts_with(&rules.folder.path));
            let inside: Vec<PathBuf> = inside.cloned().collect();
            if !inside.is_empty() {
                self.survey_folder(rules, &inside, on_directory, &mut survey)?;
            }
        }
        survey.relink_moved();
        let are_few = survey.jobs.len() <= SAVED_AT_ONCE;
        survey.jobs.iter_mut().for_each(|job| job.urgent = are_few);
        survey.report.removed = survey.gone.iter().filter(|known| known.indexed).count();
        survey.changes.extend(survey.gone.drain(..).map(FileChange::Removed));
        Ok(survey)
    }

    fn survey_folder(
        &self,
        rules: &Arc<Rules>,
        places: &[PathBuf],
        on_directory: &mut dyn FnMut(&Rules, &Path),
        survey: &mut Survey,
    ) -> Result<()> {
        let folder = &rules.folder;
        let mut unseen: HashMap<OsString, KnownFile> = HashMap::new();
        // Waits for a commit in progress, which may hold a file that has been deleted since.
        self.epoch();
        for place in places {
            let known = self.database.known_files(place, Some(folder.id))?;
            unseen.extend(known.into_iter().map(|known| (known.path.clone().into(), known)));
        }
        let is_surveyed =
            |path: &&PathBuf| places.iter().any(|place| path.starts_with(place)) && path.exists();
        let forgotten = rules
            .forgotten
            .iter()
            .filter(is_surveyed)
            .map(|path| Entry::Skipped(path.clone(), Skip::Forgotten));
        for entry in rules.walker.walk(places).chain(forgotten) {
            match entry {
                _ if self.stopping() => return Ok(()),
                Entry::Directory(path) => on_directory(rules, &path),
                Entry::File(path, stamp) => match unseen.remove(path.as_os_str()) {
                    Some(known) if is_unchanged(&known, &stamp, rules) => {
                        survey.report.unchanged += usize::from(known.indexed);
                    }
                    known => {
                        let list = if known.is_some() { &mut survey.jobs } else { &mut survey.arrived };
                        list.push(Job { rules: rules.clone(), path, stamp, urgent: false });
                    }
                },
                Entry::Skipped(path, skip) => {
                    let known = unseen.remove(path.as_os_str());
                    if matches!(skip, Skip::Unreadable(_)) {
                        // What cannot be listed just now is not known to be gone.
                        unseen.retain(|_, known| !known.path.starts_with(&path));
                    }
                    if known.is_none_or(|known| known.hash.is_some()) {
                        survey.changes.push(never_opened(rules, path, &skip));
                    }
                }
            }
        }
        // A drive that was unplugged during the walk has not lost its files.
        if state_of(folder) == FolderState::Online {
            survey.gone.extend(unseen.into_values());
            if let Some(identity) =
                ingest::directory_identity(&folder.path).filter(|&now| now != folder.identity)
            {
                self.database.set_folder_identity(folder.id, identity)?;
            }
        }
        Ok(())
    }
}

impl Survey {
    /// A file that has the name and content of one that is gone takes over its passages.
    fn relink_moved(&mut self) {
        let mut gone: HashMap<(OsString, u64), Vec<KnownFile>> = HashMap::new();
        let likeness = |path: &Path, size: u64| (path.file_name().unwrap_or_default().to_owned(), size);
        for known in self.gone.extract_if(.., |known| known.indexed) {
            gone.entry(likeness(&known.path, known.size as u64)).or_default().push(known);
        }
        for job in self.arrived.drain(..) {
            let candidates = gone.get_mut(&likeness(&job.path, job.stamp.size));
            match candidates.and_then(|candidates| take_same_content(candidates, &job)) {
                Some(known) => {
                    let (folder, stamp) = (job.rules.folder.id, job.stamp.digest());
                    self.changes.push(FileChange::Moved { from: known.path, to: job.path, folder, stamp });
                    self.report.moved += 1;
                }
                None => self.jobs.push(job),
            }
        }
        self.gone.extend(gone.into_values().flatten());
    }
}

fn take_same_content(candidates: &mut Vec<KnownFile>, job: &Job) -> Option<KnownFile> {
    let hash = Content::load(&job.path, &job.rules.settings.library.limits()).ok()?.hash;
    let same = |known: &KnownFile| known.hash.as_ref() == Some(&hash) && job.rules.still_apply_to(known);
    candidates.iter().position(same).map(|index| candidates.swap_remove(index))
}

pub(super) fn is_unchanged(known: &KnownFile, stamp: &Stamp, rules: &Rules) -> bool {
    // A file that was evicted to the cloud after it was read stays searchable.
    let evicted = stamp.placeholder && known.indexed && known.size as u64 == stamp.size;
    evicted || known.stamp.is_some() && known.stamp == stamp.digest() && rules.still_apply_to(known)
}

fn never_opened(rules: &Rules, path: PathBuf, skip: &Skip) -> FileChange {
    let (folder, recipe) = (rules.folder.id, rules.recipe(&path, false));
    let version =
        FileVersion { folder, path, size: 0, modified: 0, urgent: false, stamp: None, recipe, hash: None };
    FileChange::Read(version, Reading { problem: Some(skip.to_string()), ..Reading::default() })
}
