//! What metadata says about a file, without opening it.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;

/// FAT's clock ticks this slowly: two saves within it may leave the same metadata.
const COARSEST_CLOCK: Duration = Duration::from_secs(2);

/// While a file's stamp stays the same, so does its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    /// The content lives in the cloud, and opening the file would download it.
    pub placeholder: bool,
    modified: SystemTime,
    /// Of the inode. It reveals edits that preserve the modification time, and changed permissions.
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        fs::symlink_metadata(path).map(|metadata| Self::from(&metadata))
    }

    /// Seconds since 1970.
    pub fn modified(&self) -> i64 {
        Timestamp::try_from(self.modified).unwrap_or_default().as_second()
    }

    /// For storing. `None` if the content could still change under the same stamp.
    pub fn digest(&self) -> Option<i64> {
        let recent = self.modified.elapsed().is_ok_and(|age| age < COARSEST_CLOCK);
        let modified = Timestamp::try_from(self.modified).unwrap_or_default();
        let parts = [self.size as i64, modified.as_nanosecond() as i64, self.changed.0, self.changed.1];
        (!recent).then(|| digest(&[parts.as_slice(), &[self.placeholder.into()]].concat()))
    }
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self {
            size: metadata.len(),
            placeholder: platform::is_placeholder(metadata),
            modified: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
            changed: platform::changed(metadata),
        }
    }
}

/// Differs once another directory stands at `path`, as when a drive leaves its mount point.
pub fn directory_identity(path: &Path) -> Option<i64> {
    fs::metadata(path).ok().filter(Metadata::is_dir).map(|metadata| digest(&platform::identity(&metadata)))
}

fn digest(parts: &[i64]) -> i64 {
    let mut hasher = blake3::Hasher::new();
    parts.iter().for_each(|part| _ = hasher.update(&part.to_le_bytes()));
    let mut bytes = [0; 8];
    hasher.finalize_xof().fill(&mut bytes);
    i64::from_le_bytes(bytes)
}

#[cfg(unix)]
mod platform {
    use std::fs::Metadata;
    use std::os::unix::fs::MetadataExt;

    /// Some file systems keep a file this small in its inode, where it takes no block.
    const INLINE_BYTES: u64 = 4096;

    pub fn is_placeholder(metadata: &Metadata) -> bool {
        metadata.blocks() == 0
            && (cfg!(target_os = "macos") && metadata.len() > 0 || metadata.len() > INLINE_BYTES)
    }

    pub fn changed(metadata: &Metadata) -> (i64, i64) {
        (metadata.ctime(), metadata.ctime_nsec())
    }

    pub fn identity(metadata: &Metadata) -> [i64; 2] {
        [metadata.dev() as i64, metadata.ino() as i64]
    }
}

#[cfg(windows)]
mod platform {
    use std::fs::Metadata;
    use std::os::windows::fs::MetadataExt;

    const OFFLINE: u32 = 0x1000;
    const RECALL_ON_OPEN: u32 = 0x4_0000;
    const RECALL_ON_DATA_ACCESS: u32 = 0x40_0000;

    pub fn is_placeholder(metadata: &Metadata) -> bool {
        metadata.file_attributes() & (OFFLINE | RECALL_ON_OPEN | RECALL_ON_DATA_ACCESS) != 0
    }

    pub fn changed(metadata: &Metadata) -> (i64, i64) {
        (metadata.creation_time() as i64, metadata.file_attributes().into())
    }

    pub fn identity(metadata: &Metadata) -> [i64; 1] {
        [metadata.creation_time() as i64]
    }
}
