//! A file's text, with as much of its structure as passages need.

use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::clean::single_line;
use crate::dates;

/// A longer "heading" is a paragraph in large type. Titles and labels are repeated with every passage.
pub(crate) const MAX_HEADING_BYTES: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// Its own title, or else its file's name.
    pub title: String,
    /// Aliases and tags, and the file's name where that adds to the title.
    pub labels: Vec<String>,
    pub date: Option<Date>,
    /// As written, for a text file; without markup, for the other formats.
    pub text: String,
    /// What is missing from the text.
    pub warning: Option<String>,
    /// Whether the lines of `text` are those of the file.
    pub(crate) has_lines: bool,
    /// Where the text starts, after any front matter that says no more than the fields above.
    pub(crate) start: usize,
    pub(crate) headings: Vec<Heading>,
    pub(crate) blocks: Vec<Block>,
    /// Where each page starts, and its number.
    pub(crate) pages: Vec<(usize, u32)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heading {
    pub range: Range<usize>,
    pub level: usize,
    pub text: String,
}

/// Code or a table: made of lines, not of sentences.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Block {
    pub range: Range<usize>,
    /// The row that names a table's columns.
    pub header: Option<Range<usize>>,
}

impl Document {
    pub(crate) fn of_lines(text: String) -> Self {
        Self { text, has_lines: true, ..Self::default() }
    }

    pub(crate) fn add_heading(&mut self, range: Range<usize>, level: usize, text: &str) {
        let text = single_line(text);
        if (1..=MAX_HEADING_BYTES).contains(&text.len()) {
            self.headings.push(Heading { range, level, text });
        }
    }

    /// Starts a paragraph at the end of the text.
    pub(crate) fn break_paragraph(&mut self) {
        self.text.truncate(self.text.trim_end().len());
        if !self.text.is_empty() {
            self.text.push_str("\n\n");
        }
    }

    /// Adds an attachment, or one message of a mailbox, under a heading of its own.
    pub(crate) fn append(&mut self, heading: &str, part: Self) {
        self.break_paragraph();
        let (start, heading) = (self.text.len(), single_line(heading));
        self.text.push_str(&heading);
        self.add_heading(start..self.text.len(), 1, &heading);
        self.break_paragraph();
        let offset = self.text.len();
        let shift = |range: Range<usize>| range.start + offset..range.end + offset;
        self.text.push_str(&part.text);
        for Heading { range, level, text } in part.headings {
            self.headings.push(Heading { range: shift(range), level: level + 1, text });
        }
        for Block { range, header } in part.blocks {
            self.blocks.push(Block { range: shift(range), header: header.map(shift) });
        }
    }

    /// Settles the title, labels and date, with what the file's name adds.
    pub(crate) fn name_after(&mut self, path: &Path) {
        let name = single_line(&path.file_stem().unwrap_or_default().to_string_lossy());
        let titles = [Some(self.title.as_str()), self.sole_top_heading(), Some(&name)];
        let title = titles.into_iter().flatten().map(single_line).find(|title| !title.is_empty());
        self.title = title.unwrap_or_default();
        self.title.truncate(self.title.floor_char_boundary(MAX_HEADING_BYTES));

        let letters = |text: &str| text.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
        let mut said = letters(&self.title);
        let mut room = MAX_HEADING_BYTES;
        self.labels.insert(0, name.clone());
        self.labels.retain(|label| {
            let adds = !said.contains(&letters(label)) && label.len() <= room;
            if adds {
                said = format!("{said} {}", letters(label));
                room -= label.len();
            }
            adds
        });

        // Journals are also filed as 2024/03/05.md.
        let tail: PathBuf = path.iter().skip(path.iter().count().saturating_sub(3)).collect();
        let filed =
            || dates::stated_in(&tail.to_string_lossy()).filter(|date| name.parse() == Ok(date.day()));
        self.date =
            dates::stated_in(&name).or(self.date).or_else(filed).or_else(|| dates::stated_in(&self.title));
    }

    fn sole_top_heading(&self) -> Option<&str> {
        let (first, others) = self.headings.split_first()?;
        let before = self.text[..first.range.start].trim();
        let leads = before.is_empty() || before.ends_with("---") || before.ends_with("+++");
        let is_top = first.level == 1 && others.iter().all(|heading| heading.level > 1);
        (leads && is_top).then_some(&first.text)
    }
}
