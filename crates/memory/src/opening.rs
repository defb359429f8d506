//! Creating the database file, and reading one that cannot be written.

use std::path::{Path, PathBuf};

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags, ffi};

use crate::{Error, Result, migrations};

/// Creates the file whole or not at all, so that an empty file is always corruption. Only its owner can read it,
/// and SQLite gives its side files the same permissions.
pub(crate) fn create_file(path: &Path) -> Result<()> {
    let directory = path.parent().unwrap_or(Path::new("."));
    let file = tempfile::Builder::new()
        .prefix(".writing-")
        .tempfile_in(directory)
        .map_err(Error::Create)?
        .into_temp_path();
    migrations::migrate(&mut Connection::open(&file)?)?;
    if !path.exists() {
        // The log of a database that was moved away must not be applied to this one.
        std::fs::remove_file(append_suffix(path, "-wal")).ok();
    }
    match file.persist_noclobber(path) {
        // Another process may have been quicker.
        Err(error) if !path.exists() => Err(Error::Create(error.error)),
        _ => Ok(()),
    }
}

/// Reads the file and its write-ahead log into `destination`, without creating or changing any file.
pub(crate) fn load_read_only(path: &Path, destination: &mut Connection) -> Result<()> {
    // Without shared memory, a log can be read only in exclusive locking mode, which needs a VFS without locks.
    let has_log = append_suffix(path, "-wal").metadata().is_ok_and(|log| log.len() > 0);
    let options = match has_log {
        true if cfg!(windows) => "vfs=win32-none",
        true => "vfs=unix-none",
        false => "immutable=1",
    };
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let source = Connection::open_with_flags(format!("file:{escaped}?{options}"), flags)?;
    source.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    copy_pages(&source, destination)
}

/// Copies in one step, and so in one read transaction. A copy in several steps restarts at every commit.
pub(crate) fn copy_pages(source: &Connection, destination: &mut Connection) -> Result<()> {
    match Backup::new(source, destination)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None).into()),
    }
}

fn append_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
