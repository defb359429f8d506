//! What can go wrong: a message that says what to do, and a code for programs to act on.

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use ts_rs::TS;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request that cannot be met as it stands; the text says why and what to do.
    #[error("{0}")]
    Invalid(String),
    /// A path, chat or other thing that the request names does not exist.
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Setting(String),
    #[error("{0}")]
    UnsupportedModel(String),
    #[error("{0}")]
    Damaged(String),
    #[error("No model has been chosen yet. Run `perennial init`, or choose one in the window.")]
    NoModel,
    #[error("Could not download {model}: {reason}")]
    Download { model: String, reason: String },
    #[error("Cancelled.")]
    Cancelled,
    #[error(
        "Another Perennial is using {}. `ask` and `search` work beside it; for anything that changes \
         the home, use that one or quit it first.", home.display()
    )]
    Busy { home: PathBuf },
    #[error(
        "{} cannot be written, so it is open for reading only. Search, export and backup work.", home.display()
    )]
    ReadOnly { home: PathBuf },
    #[error("{} was written by a newer Perennial. Update Perennial to open it.", path.display())]
    NewerFormat { path: PathBuf },
    #[error(
        "The disk is full, so {} was not written. Nothing stored is damaged: free some space and try again.",
        path.display()
    )]
    DiskFull { path: PathBuf },
    #[error("Could not {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error(transparent)]
    Engine(engine::Error),
    #[error(transparent)]
    Database(#[from] memory::Error),
    #[error(transparent)]
    Weights(#[from] snapshots::Error),
}

impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Self {
        match error {
            // The shelves are ours, and so are their errors.
            engine::Error::Shelf(cause) => {
                cause.downcast().map_or_else(|other| Self::Engine(engine::Error::Shelf(other)), |ours| *ours)
            }
            engine::Error::Io { path, source } => Self::io("use", &path)(source),
            engine::Error::Unsupported(_) => Self::UnsupportedModel(error.to_string()),
            engine::Error::Damaged { .. } | engine::Error::Mismatch(_) => Self::Damaged(error.to_string()),
            other => Self::Engine(other),
        }
    }
}

/// The stable kind of an error, so that no program has to match on its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    Invalid,
    NotFound,
    Setting,
    NoModel,
    UnsupportedModel,
    Download,
    Cancelled,
    Busy,
    NewerFormat,
    Damaged,
    DiskFull,
    ReadOnly,
    Failed,
}

impl Error {
    pub fn code(&self) -> ErrorCode {
        use {memory::Error as Database, snapshots::Error as Weights};
        match self {
            Self::Invalid(_) | Self::Weights(Weights::Dropped { .. } | Weights::InUse { .. }) => {
                ErrorCode::Invalid
            }
            Self::NotFound(_) | Self::Weights(Weights::Unknown { .. }) => ErrorCode::NotFound,
            Self::Io { source, .. } if source.kind() == io::ErrorKind::NotFound => ErrorCode::NotFound,
            Self::Setting(_) => ErrorCode::Setting,
            Self::NoModel => ErrorCode::NoModel,
            Self::UnsupportedModel(_) => ErrorCode::UnsupportedModel,
            Self::Download { .. } => ErrorCode::Download,
            Self::Cancelled => ErrorCode::Cancelled,
            Self::ReadOnly { .. } | Self::Database(Database::ReadOnly) => ErrorCode::ReadOnly,
            Self::Busy { .. } => ErrorCode::Busy,
            Self::NewerFormat { .. }
            | Self::Database(Database::NewerFormat { .. })
            | Self::Weights(Weights::NewerFormat { .. }) => ErrorCode::NewerFormat,
            Self::Damaged(_)
            | Self::Database(Database::Damaged(_))
            | Self::Weights(Weights::Damaged { .. } | Weights::NoneWhole) => ErrorCode::Damaged,
            Self::DiskFull { .. }
            | Self::Database(Database::DiskFull)
            | Self::Weights(Weights::DiskFull { .. }) => ErrorCode::DiskFull,
            _ => ErrorCode::Failed,
        }
    }

    /// For `map_err`: "Could not `action` `path`", or the message for a full disk.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |source| match source.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull { path },
            _ => Self::Io { action, path, source },
        }
    }
}

/// An error as the window and scripts receive it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, TS)]
pub struct Problem {
    pub code: ErrorCode,
    pub message: String,
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        Self { code: error.code(), message: error.to_string() }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}
