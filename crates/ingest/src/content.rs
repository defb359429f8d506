//! A file's bytes, taken only when it is safe and worthwhile to.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::formats::Format;
use crate::{Skip, Stamp};

pub(crate) const MEGABYTE: f64 = 1e6;

/// Enough to tell text from a photograph.
const HEAD_BYTES: u64 = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Of a text file, and of the text that comes out of a document.
    pub text_megabytes: f64,
    pub line_megabytes: f64,
    pub document_megabytes: f64,
    pub parser_seconds: f64,
    pub parser_megabytes: f64,
}

impl Limits {
    pub(crate) fn admit(&self, bytes: u64, format: Format) -> Result<(), Skip> {
        let (limit, setting) = match format {
            Format::Text(_) => (self.text_megabytes, "max_text_megabytes"),
            Format::Parsed(_) => (self.document_megabytes, "max_document_megabytes"),
        };
        let megabytes = bytes as f64 / MEGABYTE;
        if megabytes > limit {
            Err(Skip::TooLarge { megabytes, limit, setting: setting.into() })
        } else {
            Ok(())
        }
    }
}

pub struct Content {
    pub(crate) path: PathBuf,
    pub(crate) format: Format,
    pub(crate) bytes: Vec<u8>,
    /// BLAKE3 of the bytes, in hex.
    pub hash: String,
}

impl Content {
    pub fn load(path: &Path, limits: &Limits) -> Result<Self, Skip> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(Skip::Special);
        }
        let named = Format::of_name(path).ok_or(Skip::Binary)?;
        limits.admit(metadata.len(), named)?;
        if Stamp::from(&metadata).placeholder {
            return Err(Skip::Placeholder);
        }
        let mut file = File::open(path)?;
        let mut bytes = Vec::new();
        file.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
        let format = named.confirmed_by(&bytes)?;
        // No further than the size that was admitted, however fast the file grows.
        file.take(metadata.len().saturating_sub(HEAD_BYTES)).read_to_end(&mut bytes)?;
        Ok(Self { path: path.to_owned(), format, hash: blake3::hash(&bytes).to_hex().to_string(), bytes })
    }
}
