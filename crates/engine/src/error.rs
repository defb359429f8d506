use std::io;
use std::path::{Path, PathBuf};

use crate::ShelfError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("This model cannot be used: {0}.")]
    Unsupported(String),
    #[error("{} is damaged ({reason}). Delete it and download or copy the model again.", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("Could not use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("The text takes {tokens} tokens, and the model holds {limit}. Send less at once.")]
    TooLong { tokens: usize, limit: usize },
    #[error("The text could not be turned into tokens: {0}")]
    Tokenizer(String),
    #[error("The model's chat template failed: {0}")]
    Template(#[from] minijinja::Error),
    #[error("The snapshot does not fit its model: {0}.")]
    Mismatch(String),
    /// A failure of whatever keeps the experts, passed on as it is.
    #[error(transparent)]
    Shelf(ShelfError),
    #[error("The GPU ran out of memory. Close other programs that use it, or set `device` to cpu.")]
    OutOfMemory,
    #[error("A computation failed: {0}")]
    Compute(#[source] candle_core::Error),
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        if kernels::is_out_of_memory(&error) { Self::OutOfMemory } else { Self::Compute(error) }
    }
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    pub(crate) fn damaged<E: ToString>(path: &Path) -> impl FnOnce(E) -> Self {
        move |reason| Self::Damaged { path: path.to_owned(), reason: reason.to_string() }
    }

    pub(crate) fn tokenizer(error: tokenizers::Error) -> Self {
        Self::Tokenizer(error.to_string())
    }
}
