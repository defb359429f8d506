//! The only two ways in which the weights directory changes.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tempfile::{NamedTempFile, PersistError};

/// Starts the name of a file that is still being written.
pub const TEMPORARY_PREFIX: &str = ".writing-";

/// Replaces `path` with `bytes`, readable by the owner alone. Readers see the old content or the
/// new, never a mixture, and once this returns the new content survives a power cut.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_through_temporary(path, bytes, |file| file.persist(path))
}

/// As [`write_durably`], but fails if `path` exists.
pub fn create_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_through_temporary(path, bytes, |file| file.persist_noclobber(path))
}

fn write_through_temporary(
    path: &Path,
    bytes: &[u8],
    persist: impl FnOnce(NamedTempFile) -> Result<fs::File, PersistError>,
) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    step()?;
    let mut file = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempfile_in(folder)?;
    step()?;
    file.as_file_mut().write_all(bytes)?;
    step()?;
    file.as_file().sync_all()?;
    step()?;
    persist(file)?;
    step()?;
    sync_folder(folder)
}

/// Removes `path` if it is there.
pub(crate) fn remove_durably(path: &Path) -> io::Result<()> {
    step()?;
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.and_then(|()| path.parent().map_or(Ok(()), sync_folder)),
    }
}

/// Windows cannot open a folder, and journals renames by itself.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { fs::File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Where tests fill the disk. The failpoint is named after the thread, so that tests can run side by
/// side. Only code in the same process can arm it.
fn step() -> io::Result<()> {
    fail::fail_point!(std::thread::current().name().unwrap_or_default(), |_| {
        Err(io::ErrorKind::StorageFull.into())
    });
    Ok(())
}
