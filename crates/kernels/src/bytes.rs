//! Shared, read-only bytes, in memory or mapped from a file.

use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone)]
pub struct Bytes {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    pub fn map(path: &Path) -> std::io::Result<Self> {
        // SAFETY: model files are replaced by renaming and never rewritten in place, so the mapping keeps
        // the contents that it was opened with. Any bit pattern is a valid weight.
        let map = unsafe { memmap2::Mmap::map(&File::open(path)?)? };
        Ok(Self { range: 0..map.len(), owner: Arc::new(map) })
    }

    /// A part of these bytes, if the range lies within them.
    pub fn slice(&self, range: Range<usize>) -> Option<Self> {
        self.get(range.clone())?;
        let range = self.range.start + range.start..self.range.start + range.end;
        Some(Self { owner: Arc::clone(&self.owner), range })
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), owner: Arc::new(bytes) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}
