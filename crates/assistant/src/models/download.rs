//! Fetches one file: resumed when cut, and given its name only once it matches its hash.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::time::Duration;

use sha2::Digest;

use super::hub::{Hub, HubError, HubFile};
use crate::{Error, Result};

const CHUNK_BYTES: usize = 1 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Download<'a> {
    pub hub: &'a Hub,
    pub model: &'a str,
    pub revision: &'a str,
    pub retries: u32,
}

/// Hears how many bytes of the file are here. An error from it ends the download.
type OnProgress<'a> = &'a mut dyn FnMut(u64) -> Result<()>;

impl Download<'_> {
    pub fn fetch(&self, file: &HubFile, folder: &Path, on_progress: OnProgress) -> Result<()> {
        let target = folder.join(&file.path);
        if has_size(&target, file) {
            return Ok(());
        }
        let partial = target.with_added_extension("partial");
        let (mut furthest, mut failures) = (0, 0);
        while let Err(cut) = self.resume(file, &partial, on_progress)? {
            let here = length(&partial);
            failures = if here > furthest { 0 } else { failures + 1 };
            furthest = furthest.max(here);
            if !matches!(cut, HubError::Connection { .. }) || failures >= self.retries {
                return Err(self.error(cut));
            }
            std::thread::sleep(RETRY_PAUSE * failures);
        }
        if !matches_hash(&partial, file).map_err(Error::io("read", &partial))? {
            fs::remove_file(&partial).map_err(Error::io("remove", &partial))?;
            let path = &file.path;
            return Err(self.error(format!("{path} arrived damaged and was thrown away. Try again.")));
        }
        fs::rename(&partial, &target).map_err(Error::io("write", &target))
    }

    pub fn error(&self, reason: impl ToString) -> Error {
        Error::Download { model: self.model.to_owned(), reason: reason.to_string() }
    }

    /// One attempt to complete `partial`. The inner error is the hub's, and may be worth a retry.
    fn resume(
        &self,
        file: &HubFile,
        partial: &Path,
        on_progress: OnProgress,
    ) -> Result<Result<(), HubError>> {
        let unwritable = |error| Error::io("write", partial)(error);
        let mut output = File::options().create(true).append(true).open(partial).map_err(unwritable)?;
        let mut here = length(partial);
        on_progress(here.min(file.size))?;
        if here < file.size {
            let (body, start) = match self.hub.open(self.model, self.revision, &file.path, here) {
                Ok(opened) => opened,
                Err(error) => return Ok(Err(error)),
            };
            if start < here {
                (output, here) = (File::create(partial).map_err(unwritable)?, 0);
            }
            let mut body = BufReader::with_capacity(CHUNK_BYTES, body.take(file.size - here));
            while here < file.size {
                let chunk = match body.fill_buf() {
                    Ok([]) => return Ok(Err(self.hub.connection_error("it closed early"))),
                    Ok(chunk) => chunk,
                    Err(error) => return Ok(Err(self.hub.connection_error(error))),
                };
                output.write_all(chunk).map_err(unwritable)?;
                let count = chunk.len();
                body.consume(count);
                here += count as u64;
                on_progress(here)?;
            }
        }
        output.sync_all().map_err(unwritable).map(Ok)
    }
}

pub(super) fn has_size(path: &Path, file: &HubFile) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() == file.size)
}

pub(super) fn matches_hash(path: &Path, file: &HubFile) -> io::Result<bool> {
    Ok(match &file.lfs {
        Some(large) => hex_digest(sha2::Sha256::new(), path)? == large.oid,
        None => hex_digest(sha1::Sha1::new_with_prefix(format!("blob {}\0", file.size)), path)? == file.oid,
    })
}

fn hex_digest(mut digest: impl Digest, path: &Path) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(CHUNK_BYTES, File::open(path)?);
    while let chunk @ [_, ..] = reader.fill_buf()? {
        digest.update(chunk);
        let count = chunk.len();
        reader.consume(count);
    }
    Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}
