//! File events, reduced to hints about where to look.

use std::path::{Path, PathBuf};

use notify::{Config, ErrorKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

/// Changes made from another machine raise no event on these.
const SILENT_FILE_SYSTEMS: [&str; 10] =
    ["nfs", "cifs", "smb", "fuse.", "9p", "vboxsf", "virtiofs", "afs", "ceph", "drvfs"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Something happened at or below this path.
    Changed(PathBuf),
    /// Events were lost; anything may have changed.
    Overflow,
}

pub struct Watcher(Option<RecommendedWatcher>);

impl Watcher {
    /// If the system has no watcher to spare, this one declines every [`Watcher::watch`].
    pub fn new(mut on_hint: impl FnMut(Hint) + Send + 'static) -> Self {
        // Opening a file is an event too, and reading one must not make us read it again.
        let config = Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => {
                event.paths.into_iter().map(Hint::Changed).for_each(&mut on_hint)
            }
            _ => on_hint(Hint::Overflow),
        };
        Self(RecommendedWatcher::new(handler, config).ok())
    }

    /// Call it for each directory that a walk of `root` gives. False means that events will not come from
    /// there, so the folder has to be polled.
    pub fn watch(&mut self, root: &Path, directory: &Path) -> bool {
        let Some(watcher) = &mut self.0 else { return false };
        // inotify spends a watch on each directory, and must not spend them on `node_modules`.
        let result = match (cfg!(target_os = "linux"), directory == root) {
            (true, _) => watcher.watch(directory, RecursiveMode::NonRecursive),
            (false, true) => watcher.watch(root, RecursiveMode::Recursive),
            (false, false) => Ok(()),
        };
        let out_of_watches = matches!(&result, Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch));
        if directory == root { result.is_ok() && !is_on_silent_file_system(root) } else { !out_of_watches }
    }

    /// Gives back the watches that `is_wanted` no longer needs.
    pub fn retain(&mut self, is_wanted: impl Fn(&Path) -> bool) {
        let Some(watcher) = &mut self.0 else { return };
        for watched in watcher.watched_paths().unwrap_or_default() {
            if !is_wanted(&watched.path) {
                // It fails only if the directory took its watch with it.
                _ = watcher.unwatch(&watched.path);
            }
        }
    }
}

fn is_on_silent_file_system(path: &Path) -> bool {
    let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap_or_default();
    file_system_of(path, &mounts)
        .is_some_and(|kind| SILENT_FILE_SYSTEMS.iter().any(|silent| kind.starts_with(silent)))
}

fn file_system_of<'a>(path: &Path, mounts: &'a str) -> Option<&'a str> {
    let holding = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let (point, kind) = (fields.next()?.replace(r"\040", " "), fields.next()?);
        path.starts_with(&point).then_some((point.len(), kind))
    });
    holding.max_by_key(|&(depth, _)| depth).map(|(_, kind)| kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_mount_names_the_file_system() {
        let mounts = "/dev/sda1 / ext4 rw 0 0\nnas:/x /mnt/my\\040nas nfs4 rw 0 0\n";
        assert_eq!(file_system_of(Path::new("/mnt/my nas/notes"), mounts), Some("nfs4"));
        assert_eq!(file_system_of(Path::new("/mnt/my nasty"), mounts), Some("ext4"));
    }
}
