//! Indexing on the caller's thread, to the end.

use std::path::{Path, PathBuf};

use memory::Folder;
use parking_lot::Mutex;

use super::backlog::{Backlog, Lane};
use super::rules::state_of;
use super::{FolderState, IndexReport, IndexStage, Skipped};
use crate::{Assistant, Error, Result};

impl Assistant {
    /// Watches a folder from now on, and indexes it fully before returning. Adding one again tries its
    /// skipped files again.
    pub fn add_folder(&self, path: &Path) -> Result<IndexReport> {
        let root = self.watch_folder(path)?;
        self.index(|folder| folder.path.starts_with(&root))
    }

    /// Brings the index of every folder up to date.
    pub fn sync(&self) -> Result<IndexReport> {
        self.require_writer()?;
        self.index(|_| true)
    }

    fn index(&self, is_chosen: impl Fn(&Folder) -> bool) -> Result<IndexReport> {
        let mut report = IndexReport::default();
        while !self.read_folders(&is_chosen, &mut report)? {}
        self.sweep_removed_text()?;
        self.announce_change();
        self.embed_waiting(true)?;
        self.embed_waiting(false)?;
        if self.stopping() {
            return Err(Error::Cancelled);
        }
        for folder in self.database.folders()?.iter().filter(|folder| is_chosen(folder)) {
            match state_of(folder) {
                FolderState::Online => {}
                FolderState::Offline => report.skipped.push(Skipped::new(&folder.path, OFFLINE)),
                FolderState::Paused => report.skipped.push(Skipped::new(&folder.path, PAUSED)),
            }
            let skipped = self.database.folder_files(folder.id, true, 0, u32::MAX)?.files.into_iter();
            report
                .skipped
                .extend(skipped.map(|file| Skipped::new(&file.path, file.reason.unwrap_or_default())));
        }
        Ok(report)
    }

    /// False if the rules changed on the way, so that some files may have been left out.
    fn read_folders(&self, is_chosen: &impl Fn(&Folder) -> bool, report: &mut IndexReport) -> Result<bool> {
        let (epoch, mut folders) = self.rules()?;
        folders.retain(|rules| is_chosen(&rules.folder));
        let roots: Vec<PathBuf> = folders.iter().map(|rules| rules.folder.path.clone()).collect();
        let survey = self.survey(&folders, &roots, &mut |_, _| {})?;
        self.commit(epoch, survey.changes, Some)?;
        *report = IndexReport {
            indexed: report.indexed,
            unchanged: survey.report.unchanged.saturating_sub(report.indexed + report.moved),
            moved: report.moved + survey.report.moved,
            removed: report.removed + survey.report.removed,
            skipped: Vec::new(),
        };

        let mut backlog = Backlog::default();
        survey.jobs.into_iter().for_each(|job| backlog.push(job));
        for rules in &folders {
            self.measure(&rules.folder, IndexStage::Reading, backlog.unfinished(rules.folder.id));
        }
        let backlog = Mutex::new(backlog);
        for lane in [Lane::Quick, Lane::Slow] {
            self.read_lane(&backlog, lane, report, &|| {})?;
        }
        Ok(self.stopping() || self.epoch() == epoch)
    }
}

const OFFLINE: &str = "The folder is offline. Its index is kept until it returns.";
const PAUSED: &str = "The folder is paused.";
