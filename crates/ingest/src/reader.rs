//! From bytes to a document.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;

use crate::content::MEGABYTE;
use crate::formats::{self, Format, Text};
use crate::isolation::{self, Parser};
use crate::{Content, Document, Limits, Skip, Stamp};

/// Text up to this size is read and indexed in a fraction of a second.
const QUICK_BYTES: u64 = 1_000_000;

/// Reads text itself, and hands every other format to a parser process that it keeps until it is dropped.
pub struct Reader {
    limits: Limits,
    parser: Option<Parser>,
}

impl Reader {
    /// The parser is this same program if it calls [`crate::become_parser_if_asked`]. In one that does not,
    /// documents are parsed in place, with no limit on time or memory.
    pub fn new(limits: Limits) -> Self {
        Self { limits, parser: isolation::own_command().map(Parser::new) }
    }

    /// As [`Reader::new`], with another program as the parser.
    pub fn with_parser(limits: Limits, command: Command) -> Self {
        Self { limits, parser: Some(Parser::new(command)) }
    }

    /// `interrupted` is asked several times a second while a parser runs.
    pub fn read(&mut self, content: &Content, interrupted: &dyn Fn() -> bool) -> Result<Document, Skip> {
        let mut document = match (content.format, &mut self.parser) {
            (Format::Parsed(_), Some(parser)) => parser.parse(content, &self.limits, interrupted)?,
            _ => read_in_place(content.format, &content.bytes, &self.limits)?,
        };
        document.name_after(&content.path);
        Ok(document)
    }
}

/// Whether a file can be read without holding up the ones behind it.
pub fn is_quick_to_read(path: &Path, stamp: &Stamp) -> bool {
    match Format::of_name(path) {
        Some(Format::Text(_)) => stamp.size <= QUICK_BYTES,
        Some(Format::Parsed(_)) => false,
        None => true,
    }
}

pub(crate) fn read_in_place(format: Format, bytes: &[u8], limits: &Limits) -> Result<Document, Skip> {
    let document = catch_unwind(AssertUnwindSafe(|| formats::read(format, bytes, 0)))
        .map_err(|_| Skip::Crash(limits.parser_megabytes))??;
    if document.text.trim().is_empty() {
        return Err(Skip::Empty);
    }
    limits.admit(document.text.len() as u64, Format::Text(Text::Prose))?;
    match document.text.lines().position(|line| line.len() as f64 > limits.line_megabytes * MEGABYTE) {
        Some(index) => Err(Skip::LongLine { line: index + 1, limit: limits.line_megabytes }),
        None => Ok(document),
    }
}
