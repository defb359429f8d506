//! Models in a folder or file of the owner's, which is only ever read.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

pub(super) fn file_names(folder: &Path) -> Result<Vec<String>> {
    fs::read_dir(folder)
        .and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        })
        .map_err(Error::io("read", folder))
}

/// A hash of the files' content. Reading gigabytes at every start would be slow, so the result is
/// remembered in `memos` for as long as their sizes and times stay the same.
pub(super) fn revision(files: &[PathBuf], memos: &Path) -> Result<String> {
    let mut fingerprint = blake3::Hasher::new();
    for path in files {
        let metadata = path.metadata().map_err(Error::io("read", path))?;
        fingerprint
            .update(format!("{path:?} {} {:?}\n", metadata.len(), metadata.modified().ok()).as_bytes());
    }
    let memo = memos.join(format!("{}.revision", short(&fingerprint)));
    if let Ok(revision) = fs::read_to_string(&memo) {
        return Ok(revision);
    }
    let mut content = blake3::Hasher::new();
    for path in files {
        let name = path.file_name().unwrap_or_default();
        let file = File::open(path).map_err(Error::io("read", path))?;
        content.update(name.as_encoded_bytes()).update_reader(file).map_err(Error::io("read", path))?;
    }
    let revision = short(&content);
    fs::create_dir_all(memos)
        .and_then(|()| snapshots::write_durably(&memo, revision.as_bytes()))
        .map_err(Error::io("write", &memo))?;
    Ok(revision)
}

/// As long as the hub's revisions.
fn short(hasher: &blake3::Hasher) -> String {
    hasher.finalize().to_hex()[..40].to_owned()
}
