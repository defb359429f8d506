//! DOCX, ODT, RTF, EPUB, and the other documents, slides and spreadsheets that `anydoc` tells by content.

use anydoc::ConvertError;

use super::flatten::flattened;
use crate::{Document, Skip};

pub(super) fn read(bytes: &[u8]) -> Result<Document, Skip> {
    match anydoc::to_markdown_bytes(bytes, None) {
        Ok(markdown) => Ok(flattened(&markdown)),
        Err(ConvertError::Encrypted) => Err(Skip::Locked),
        Err(ConvertError::ResourceLimit { limit, detail }) => {
            Err(Skip::TooComplex(format!("{detail} ({limit})")))
        }
        Err(ConvertError::Unsupported(_)) => Err(Skip::Malformed("its content is of no known kind".into())),
        Err(error) => Err(Skip::Malformed(error.to_string())),
    }
}
