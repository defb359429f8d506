//! Which of the owner's earlier text may be trained on again, and which may no longer be kept.

use std::collections::HashSet;
use std::path::Path;

use memory::Block;
use snapshots::Manifest;

use super::blocks::Watchlist;
use super::lessons::{Lesson, whole};
use super::secrets::remove_secrets;
use crate::{Assistant, Result};

impl Assistant {
    /// The samples of what `parent` holds, for a candidate that reads `lessons`, without any held-out text. Files
    /// being `read` anyway are left out; so are all when folder learning is off, unless the run was `ordered`.
    pub(super) fn replayable(
        &self,
        parent: &Manifest,
        lessons: &[Lesson],
        read: &HashSet<String>,
        ordered: bool,
    ) -> Result<Vec<Block>> {
        let settings = &self.settings().learning;
        let (mut samples, held) = (self.database.replay_samples()?, self.held_in(parent)?);
        let folders = self.database.folders()?;
        let indexed_contents =
            self.filter_replayable_contents(samples.iter().map(|sample| whole(&sample.source)).collect())?;
        let is_unwatched_file =
            |path: &Path| !folders.iter().any(|folder| path.starts_with(&folder.path)) && path.exists();
        samples.retain(|sample| held.contains(&sample.source));
        samples.retain(|Block { message, origin, source, .. }| match message {
            Some(_) => settings.learns_chat(),
            None => {
                (ordered || settings.learns_folders())
                    && !read.contains(origin)
                    && (indexed_contents.contains(whole(source)) || is_unwatched_file(origin.as_ref()))
            }
        });

        let (mut watchlist, held_out) = (Watchlist::default(), self.database.held_out_blocks()?);
        held_out
            .iter()
            .chain(lessons.iter().flat_map(|lesson| &lesson.held_out))
            .for_each(|block| watchlist.add(&block.text));
        samples
            .iter_mut()
            .for_each(|sample| sample.text = watchlist.strike_from(&remove_secrets(&sample.text)));
        samples.retain(|sample| !sample.text.trim().is_empty());
        Ok(samples)
    }

    /// Deletes the replay samples and held-out blocks of text that has been deleted, edited out, ignored or removed
    /// with its folder. Returns whether there was any.
    pub(crate) fn prune_learned_text(&self) -> Result<bool> {
        let read_text =
            |path: &Path| self.read_for_learning(path).ok().map(|file| remove_secrets(&file.text));
        let has_pruned = self.database.prune_changed_notes(&read_text)?;
        // Without its directory, a file may only be on a drive that is unplugged.
        let mut deleted_files = self.database.list_unindexed_origins()?;
        deleted_files.retain(|path| {
            path.try_exists().is_ok_and(|exists| !exists) && path.parent().is_some_and(Path::is_dir)
        });
        deleted_files.iter().try_for_each(|path| self.database.delete_blocks_from(path))?;
        Ok(has_pruned || !deleted_files.is_empty())
    }
}
