use rusqlite::ErrorCode;
use rusqlite::ffi::SQLITE_IOERR_SHMSIZE;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "The database was written by a newer Perennial (format {found}; this one reads {supported}). \
         Update Perennial to open it."
    )]
    NewerFormat { found: i64, supported: i64 },
    #[error(
        "The database is damaged ({0}). Restore a backup with `perennial restore`, or move perennial.db \
         out of the home folder to start an empty one; the weights are not affected."
    )]
    Damaged(#[source] rusqlite::Error),
    #[error(
        "The disk is full, so the database was not written. Nothing stored is damaged: free some space and try again."
    )]
    DiskFull,
    #[error("The database cannot be written. Check the permissions of the home folder.")]
    ReadOnly,
    #[error("Could not create the database: {0}")]
    Create(#[source] std::io::Error),
    #[error("The database has been closed. Start Perennial again.")]
    Closed,
    #[error("Could not use the database ({0}). Check that the disk has room, and run `perennial verify`.")]
    Sqlite(#[source] rusqlite::Error),
    #[error("The database could not be migrated to the current format, and is unchanged: {0}")]
    Migration(#[source] refinery_core::Error),
    #[error("The database holds a record that cannot be read: {0}")]
    Record(#[from] serde_json::Error),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error),
            Some(ErrorCode::DiskFull) => Self::DiskFull,
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => Self::ReadOnly,
            // With no room at all, even the index of the write-ahead log cannot be made.
            _ if error
                .sqlite_error()
                .is_some_and(|cause| cause.extended_code.get() == SQLITE_IOERR_SHMSIZE) =>
            {
                Self::DiskFull
            }
            _ => Self::Sqlite(error),
        }
    }
}
