//! Cache files that end in their own hash. One that is missing, cut short or damaged is simply made again.

use std::io::Write;
use std::path::Path;

use kernels::{Bytes, threads};

use crate::{Error, Result};

fn seal(bytes: &[u8]) -> [u8; 32] {
    let parts = threads::map(bytes.chunks(1 << 19), |part| *blake3::hash(part).as_bytes());
    *blake3::hash(parts.as_flattened()).as_bytes()
}

pub(crate) fn read(path: &Path) -> Option<Bytes> {
    let file = Bytes::map(path).ok()?;
    let (contents, stored) = file.split_last_chunk()?;
    (seal(contents) == *stored).then(|| file.slice(0..contents.len()))?
}

pub(crate) fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        file.write_all(&seal(contents))?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(Error::io(path))
}
