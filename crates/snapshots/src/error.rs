use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("There is no snapshot {id}. `perennial snapshots` lists them.")]
    Unknown { id: String },
    #[error("Snapshot {id} is only history: its weights are no longer on disk. Choose another one.")]
    Dropped { id: String },
    #[error("Snapshot {id} is being served. Roll back to another one first.")]
    InUse { id: String },
    #[error(
        "The weights file {} {fault}. `perennial verify` shows which snapshots need it; the others still work.",
        path.display()
    )]
    Damaged { path: PathBuf, fault: &'static str },
    #[error(
        "Every snapshot of the weights is damaged. Restore a backup with `perennial restore`, or run \
         `perennial init` to learn afresh; chats, memories and the index are kept."
    )]
    NoneWhole,
    #[error("{} was written by a newer Perennial. Update Perennial to open it.", path.display())]
    NewerFormat { path: PathBuf },
    #[error(
        "The disk is full, so {} was not written. The current snapshot is intact: free some space and try again.",
        path.display()
    )]
    DiskFull { path: PathBuf },
    #[error("Could not use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |source| match source.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull { path },
            _ => Self::Io { path, source },
        }
    }

    pub(crate) fn missing(path: &Path) -> Self {
        Self::Damaged { path: path.to_owned(), fault: "is missing" }
    }

    pub(crate) fn altered(path: &Path) -> Self {
        Self::Damaged { path: path.to_owned(), fault: "is damaged: it does not match its hash" }
    }
}
