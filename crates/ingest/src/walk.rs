//! Which files of a folder are ours to read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{DirEntry, WalkBuilder};
use regex::Regex;

use crate::{Skip, Stamp};

/// The names that Syncthing, Dropbox, Nextcloud, ownCloud, Obsidian, Seafile and rclone give the losing copy.
static CONFLICT_COPY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)\.sync-conflict-\d{8}|\([^()]*conflicted copy[^()]*\)|_conflict-\d{8}|\((SF|case )conflict[^()]*\)|\(conflict( \d[^()]*)?\)|\.conflict\d+$",
    )
    .expect("the pattern is valid")
});

#[derive(Debug, thiserror::Error)]
#[error("The ignore pattern `{pattern}` is not valid ({reason}). Patterns are written as in .gitignore.")]
pub struct BadPattern {
    pattern: String,
    reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Directory(PathBuf),
    File(PathBuf, Stamp),
    /// Something that its owner may expect to be read. What is hidden or ignored gives no entry at all.
    Skipped(PathBuf, Skip),
}

/// Walks a folder without what is hidden, what its `.gitignore` and `.ignore` files name, and what it is told.
#[derive(Clone)]
pub struct Walker {
    root: PathBuf,
    patterns: Gitignore,
    avoided: HashSet<PathBuf>,
}

impl Walker {
    /// `patterns` are lines of a `.gitignore` at `root`; `avoided` are files and folders to stay out of.
    pub fn new<'a>(
        root: &Path,
        patterns: impl IntoIterator<Item = &'a String>,
        avoided: impl IntoIterator<Item = PathBuf>,
    ) -> Result<Self, BadPattern> {
        let bad = |pattern: &str, error: ignore::Error| BadPattern {
            pattern: pattern.into(),
            reason: error.to_string(),
        };
        let mut builder = GitignoreBuilder::new(root);
        for pattern in patterns {
            builder.add_line(None, pattern).map_err(|error| bad(pattern, error))?;
        }
        let patterns = builder.build().map_err(|error| bad("", error))?;
        Ok(Self { root: root.to_owned(), patterns, avoided: avoided.into_iter().collect() })
    }

    /// Whether the patterns leave out `file`, which is below the root, or a directory that holds it.
    pub fn is_ignored(&self, file: &Path) -> bool {
        let mut below_root = file.ancestors().take_while(|path| *path != self.root);
        below_root.any(|path| self.patterns.matched(path, path != file).is_ignore())
    }

    /// Whether a `!` pattern names `file`.
    pub fn is_named(&self, file: &Path) -> bool {
        self.patterns.matched(file, false).is_whitelist()
    }

    /// Everything at or below `places`, and the directories that lead there. The walk always starts at the
    /// root, so one file is judged by exactly the rules that a whole scan would apply.
    pub fn walk(&self, places: &[PathBuf]) -> impl Iterator<Item = Entry> + use<> {
        let everywhere = places.iter().any(|place| self.root.starts_with(place));
        let on_the_way: HashSet<PathBuf> =
            places.iter().flat_map(|place| place.ancestors()).map(Into::into).collect();
        let places: HashSet<PathBuf> = places.iter().cloned().collect();
        let Self { root, patterns, avoided } = self.clone();
        let mut builder = WalkBuilder::new(&root);
        // Rules from above the folder do not apply: a home directory kept in git often ignores everything.
        builder.parents(false).git_global(false).require_git(false).filter_entry(move |entry| {
            let path = entry.path();
            let wanted =
                everywhere || on_the_way.contains(path) || path.ancestors().any(|up| places.contains(up));
            let is_directory = entry.file_type().is_some_and(|kind| kind.is_dir());
            wanted && !avoided.contains(path) && !patterns.matched(path, is_directory).is_ignore()
        });
        builder.build().filter_map(|entry| entry.map_or_else(failure, classify))
    }
}

/// Whether a change to this file changes what a walk gives.
pub fn is_ignore_file(path: &Path) -> bool {
    path.ends_with(".gitignore") || path.ends_with(".ignore")
}

fn classify(entry: DirEntry) -> Option<Entry> {
    let kind = entry.file_type()?;
    let skip = if entry.path().to_str().is_none() && !kind.is_dir() {
        return Some(Entry::Skipped(entry.path().to_string_lossy().as_ref().into(), Skip::Name));
    } else if kind.is_dir() {
        return Some(Entry::Directory(entry.into_path()));
    } else if kind.is_symlink() {
        Skip::Link
    } else if !kind.is_file() {
        Skip::Special
    } else if CONFLICT_COPY.is_match(&entry.file_name().to_string_lossy()) {
        Skip::ConflictCopy
    } else {
        return match entry.metadata() {
            Ok(metadata) => Some(Entry::File(entry.into_path(), Stamp::from(&metadata))),
            Err(error) => failure(error),
        };
    };
    Some(Entry::Skipped(entry.into_path(), skip))
}

/// What vanished during the walk, and a bad line in an ignore file, are no failures.
fn failure(mut error: ignore::Error) -> Option<Entry> {
    let kind = error.io_error()?.kind();
    loop {
        match error {
            _ if kind == std::io::ErrorKind::NotFound => return None,
            ignore::Error::WithPath { path, .. } => {
                return Some(Entry::Skipped(path, Skip::Unreadable(kind.to_string())));
            }
            ignore::Error::WithDepth { err, .. } => error = *err,
            _ => return None,
        }
    }
}
