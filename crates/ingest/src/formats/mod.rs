//! Which reader a file gets.

mod flatten;
mod html;
mod mail;
mod markdown;
mod notebook;
mod office;
mod pdf;
mod text;
mod volumes;

use std::borrow::Cow;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use serde::{Deserialize, Serialize};

use crate::clean::{clean, is_private_key};
use crate::{Document, Skip};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Format {
    /// Read as it is written, so that passages have lines.
    Text(Text),
    /// Converted by a library, in the parser process.
    Parsed(Parsed),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Text {
    Markdown,
    Org,
    Restructured,
    Table,
    Prose,
    /// Source code, and anything else with an unknown extension.
    Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Parsed {
    Pdf,
    /// Word processor documents, slides, spreadsheets and e-books.
    Office,
    Html,
    Mail,
    Mailbox,
    Notebook,
}

/// Known by name not to be text, so they are never opened and never called too large.
const MEDIA_AND_ARCHIVES: &str = "7z aac avi avif bmp bz2 dmg exe flac gif gz heic ico img iso jpeg jpg m4a m4v \
    mkv mov mp3 mp4 ogg opus png psd rar tar tgz tif tiff wav webm webp xz zip zst";

impl Format {
    /// `None` for pictures, sound, video and archives.
    pub fn of_name(path: &Path) -> Option<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Some(match extension.as_str() {
            "md" | "markdown" | "mdown" | "mkd" | "mdx" | "qmd" | "rmd" => Self::Text(Text::Markdown),
            "org" => Self::Text(Text::Org),
            "rst" | "rest" => Self::Text(Text::Restructured),
            "csv" | "tsv" => Self::Text(Text::Table),
            "" | "txt" | "text" | "tex" | "adoc" | "wiki" => Self::Text(Text::Prose),
            "pdf" => Self::Parsed(Parsed::Pdf),
            "html" | "htm" | "xhtml" => Self::Parsed(Parsed::Html),
            "eml" | "mht" | "mhtml" => Self::Parsed(Parsed::Mail),
            "mbox" => Self::Parsed(Parsed::Mailbox),
            "ipynb" => Self::Parsed(Parsed::Notebook),
            // To a programmer, `.pot` is a translation template.
            other if other != "pot" && anydoc::Format::from_extension(other).is_some() => {
                Self::Parsed(Parsed::Office)
            }
            other if MEDIA_AND_ARCHIVES.split(' ').any(|binary| binary == other) => return None,
            _ => Self::Text(Text::Code),
        })
    }

    /// Corrects a name that the file's first bytes contradict.
    pub fn confirmed_by(self, head: &[u8]) -> Result<Self, Skip> {
        match self {
            _ if head.is_empty() => Err(Skip::Empty),
            _ if head.starts_with(b"%PDF-") => Ok(Self::Parsed(Parsed::Pdf)),
            _ if head.starts_with(br"{\rtf") => Ok(Self::Parsed(Parsed::Office)),
            Self::Text(_) if is_binary(head) => Err(Skip::Binary),
            _ => Ok(self),
        }
    }
}

/// `depth` counts the messages that these bytes are attached to.
pub(crate) fn read(format: Format, bytes: &[u8], depth: usize) -> Result<Document, Skip> {
    match format {
        Format::Text(kind) => read_text(kind, &decode(bytes)),
        Format::Parsed(Parsed::Pdf) => pdf::read(bytes),
        Format::Parsed(Parsed::Office) => office::read(bytes),
        Format::Parsed(Parsed::Html) => html::read(&decode(bytes)),
        Format::Parsed(Parsed::Mail) => mail::read(bytes, depth),
        Format::Parsed(Parsed::Mailbox) => mail::read_mailbox(bytes, depth),
        Format::Parsed(Parsed::Notebook) => notebook::read(&decode(bytes)),
    }
}

fn read_text(kind: Text, text: &str) -> Result<Document, Skip> {
    if is_private_key(text) {
        return Err(Skip::PrivateKey);
    }
    let text = clean(text);
    Ok(match kind {
        Text::Markdown => markdown::read(text),
        Text::Org => text::org(text),
        Text::Restructured => text::restructured(text),
        Text::Table => text::table(text),
        Text::Prose => text::prose(text),
        Text::Code => text::code(text),
    })
}

/// Bytes as text, in whichever encoding they were saved.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Allow).decode(bytes).0
}

/// Text has no control bytes to speak of, unless a byte order mark says that it is UTF-16.
fn is_binary(head: &[u8]) -> bool {
    let controls = head.iter().filter(|byte| matches!(byte, 0..=6 | 14..=25 | 28..=31)).count();
    encoding_rs::Encoding::for_bom(head).is_none() && controls > 1 + head.len() / 50
}
