//! The home folder: where everything is, who may read it, and who may write.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::wording::pattern;
use crate::{Error, Result};

pub(crate) const CONFIG: &str = "config.yaml";
pub(crate) const DATABASE: &str = "perennial.db";
pub(crate) const WEIGHTS: &str = "weights";
const CACHE: &str = "cache";
const LOGS: &str = "logs";
const LOCK: &str = "writer.lock";

pub(crate) struct Home {
    root: PathBuf,
}

impl Home {
    /// Opens `root`, or the platform's data folder, creating it if need be.
    pub(crate) fn open(root: Option<PathBuf>) -> Result<Self> {
        let root = root.or_else(|| Some(dirs::data_local_dir()?.join("perennial"))).ok_or_else(|| {
            Error::Invalid(
                "This system has no data folder. Name a home with --home or PERENNIAL_HOME.".into(),
            )
        })?;
        fs::create_dir_all(&root).map_err(Error::io("create the home folder", &root))?;
        let root = root.canonicalize().map_err(Error::io("open", &root))?;
        // A folder that already holds other things keeps its permissions; our files in it get their own.
        if fs::read_dir(&root).map_err(Error::io("read", &root))?.next().is_none() {
            make_private(&root)?;
        }
        Ok(Self { root })
    }

    /// Creates the directories that are missing, readable by the user alone. One that exists keeps its permissions.
    pub(crate) fn furnish(&self) -> Result<()> {
        create_private_folder(&self.weights())?;
        // A home that cannot be written is read without these.
        for directory in [self.cache(), self.logs()] {
            create_private_folder(&directory).ok();
        }
        Ok(())
    }

    /// Removes the half-written files that a killed writer left in the root.
    pub(crate) fn remove_temporaries(&self) -> Result<()> {
        remove_matching(&self.root, |name, _| name.starts_with(snapshots::TEMPORARY_PREFIX))
    }

    pub(crate) fn clear_logs(&self) -> Result<()> {
        remove_matching(&self.logs(), |name, _| pattern!(r"^perennial\.\d{4}-\d\d-\d\d\.log$").is_match(name))
    }

    /// Absolute, with links resolved.
    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.root.join(CONFIG)
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.root.join(DATABASE)
    }

    pub(crate) fn weights(&self) -> PathBuf {
        self.root.join(WEIGHTS)
    }

    /// Everything here can be made again, so it is safe to delete.
    pub(crate) fn cache(&self) -> PathBuf {
        self.root.join(CACHE)
    }

    pub(crate) fn models(&self) -> PathBuf {
        self.cache().join("models")
    }

    /// Records that the GPU has passed its self-test.
    pub(crate) fn get_self_test_marker(&self) -> PathBuf {
        self.cache().join("gpu-self-test")
    }

    /// Where the candidate in progress pages its experts.
    pub(crate) fn candidate(&self) -> PathBuf {
        self.cache().join("candidate")
    }

    pub(crate) fn clear_candidate(&self) -> Result<()> {
        clear_candidate_directory(&self.candidate())
    }

    /// Where the output of tuned trunks for built-in text is kept.
    pub(crate) fn tuned_states(&self) -> PathBuf {
        self.cache().join("tuned")
    }

    pub(crate) fn clear_tuned_states(&self) -> Result<()> {
        remove_matching(&self.tuned_states(), |name, _| pattern!("^[0-9a-f]{32}-").is_match(name))
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.root.join(LOGS)
    }

    /// Becomes the home's one writer for as long as the file stays open. The system releases the
    /// lock when the process ends, however it ends.
    pub(crate) fn lock(&self) -> Result<File> {
        let path = self.root.join(LOCK);
        let file = File::create(&path).map_err(Error::io("create", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => Err(Error::Busy { home: self.root.clone() }),
            Err(TryLockError::Error(source)) => Err(Error::io("lock", &path)(source)),
        }
    }
}

pub(crate) fn clear_candidate_directory(directory: &Path) -> Result<()> {
    remove_matching(directory, |name, _| {
        pattern!(r"^((expert|moments)-\d+|core|adapter|partial)$").is_match(name)
    })
}

/// Removes the entries of `directory` that `is_ours` accepts by name and path, and then the directory if that
/// emptied it. A home may be a directory that also holds the user's own files.
pub(crate) fn remove_matching(directory: &Path, is_ours: impl Fn(&str, &Path) -> bool) -> Result<()> {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if is_ours(&entry.file_name().to_string_lossy(), &entry.path()) {
            remove(&entry.path())?;
        }
    }
    fs::remove_dir(directory).ok();
    Ok(())
}

/// Creates a new directory in `parent`, named by `prefix` and the time.
pub(crate) fn create_dated_directory(parent: &Path, prefix: &str) -> Result<PathBuf> {
    let name = format!("{prefix}-{}", jiff::ZonedDateTime::now().strftime("%Y-%m-%d-%H%M%S"));
    let mut path = parent.join(&name);
    for attempt in 2.. {
        match fs::create_dir(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                path = parent.join(format!("{name}-{attempt}"))
            }
            created => {
                created.map_err(Error::io("create", &path))?;
                break;
            }
        }
    }
    Ok(path)
}

pub(crate) fn create_private_folder(folder: &Path) -> Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
    make_private(folder)
}

#[cfg(unix)]
pub(crate) fn make_private(path: &Path) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mode = if path.is_dir() { 0o700 } else { 0o600 };
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).map_err(Error::io("protect", path))
}

/// Elsewhere, the platform's data folder is private already.
#[cfg(not(unix))]
pub(crate) fn make_private(_: &Path) -> Result<()> {
    Ok(())
}

/// Removes a file, or a folder with all that is in it, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
    .map_err(Error::io("remove", path))
}
