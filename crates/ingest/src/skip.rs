//! Why a file is not read, in words for its owner.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Skip {
    #[error("It could not be read: {0}.")]
    Unreadable(String),
    #[error("It is a link, and links are not followed. Add the folder that it points to.")]
    Link,
    #[error("It is a pipe, socket or device, not an ordinary file.")]
    Special,
    #[error("Its name is not valid Unicode. Rename it to have it read.")]
    Name,
    #[error("It is a cloud placeholder that is not on this disk. Download it to have it read.")]
    Placeholder,
    #[error("It is a sync conflict copy. Merge it into the original, or rename it, to have it read.")]
    ConflictCopy,
    #[error("Perennial was told to forget what had this name. Let it back in to have it read.")]
    Forgotten,
    #[error(
        "It holds passwords or keys. To have it searched, add `!` and its name to the folder's ignore patterns."
    )]
    Credentials,
    #[error("It is part of an export or a backup of Perennial's own.")]
    OwnOutput,
    #[error("It is a private key.")]
    PrivateKey,
    #[error("It is not text, nor a kind of document that can be read.")]
    Binary,
    #[error("It holds no text.")]
    Empty,
    #[error("It holds no text that can be extracted; it may be a scan. Run it through OCR to have it read.")]
    Scanned,
    #[error("It is locked with a password. Save an unlocked copy to have it read.")]
    Locked,
    #[error("It is damaged, or not what its name says: {0}.")]
    Malformed(String),
    #[error("It is {megabytes:.0} MB, over the limit of {limit} MB (library.{setting}).")]
    TooLarge { megabytes: f64, limit: f64, setting: String },
    #[error("Its line {line} is longer than the limit of {limit} MB (library.max_line_megabytes).")]
    LongLine { line: usize, limit: f64 },
    #[error("It is over a limit on unpacked size or nesting: {0}.")]
    TooComplex(String),
    #[error("Its parser was stopped at the limit of {0} seconds (library.parser_seconds).")]
    Timeout(f64),
    #[error("Its parser crashed, or ran past the limit of {0} MB of memory (library.parser_megabytes).")]
    Crash(f64),
    #[error("Reading was interrupted.")]
    Interrupted,
}

impl From<std::io::Error> for Skip {
    fn from(error: std::io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}
