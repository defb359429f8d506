//! Formats that are readable as they stand. All that is looked for is where their sections begin.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::clean::pattern;
use crate::document::Block;
use crate::{Document, dates};

static ORG_HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(\*+) +(.+)$"));
static ORG_BLOCK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?ims-u)^[ \t]*#\+begin_(?u:.*?)^[ \t]*#\+end_\w+"));
static ORG_FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^#\+(title|date|filetags): *(.+)$"));

/// "Wednesday, 25 September 2024, 10:30" and no more.
const MAX_DATE_LINE_BYTES: usize = 40;

/// A title or a few remarks may stand above a table's header.
const ROWS_BEFORE_HEADER: usize = 10;

/// A diary kept in one file has a date, on a line of its own, above each entry.
pub(super) fn prose(text: String) -> Document {
    let mut document = Document::default();
    let mut after_gap = true;
    for (range, line) in lines(&text) {
        let may_be_date =
            after_gap && line.len() <= MAX_DATE_LINE_BYTES && line.trim().ends_with(char::is_numeric);
        if may_be_date && dates::stated_in(line).is_some() {
            document.add_heading(range, 2, line);
        }
        after_gap = line.trim().is_empty();
    }
    Document { headings: document.headings, ..Document::of_lines(text) }
}

pub(super) fn code(text: String) -> Document {
    Document { blocks: vec![Block { range: 0..text.len(), header: None }], ..Document::of_lines(text) }
}

pub(super) fn table(text: String) -> Document {
    let filled = |row: &str| row.split([',', ';', '\t', '|']).filter(|cell| !cell.trim().is_empty()).count();
    let top: Vec<_> = lines(&text).take(ROWS_BEFORE_HEADER).collect();
    let widest = top.iter().map(|(_, row)| filled(row)).max().unwrap_or(0);
    let header = top.into_iter().find(|(_, row)| filled(row) * 2 > widest).map(|(range, _)| range);
    Document { blocks: vec![Block { range: 0..text.len(), header }], ..Document::of_lines(text) }
}

pub(super) fn org(text: String) -> Document {
    let mut document = Document::default();
    document
        .blocks
        .extend(ORG_BLOCK.find_iter(&text).map(|found| Block { range: found.range(), header: None }));
    for found in ORG_HEADING.captures_iter(&text) {
        document.add_heading(found.get_match().range(), found[1].len(), &found[2]);
    }
    for found in ORG_FIELD.captures_iter(&text) {
        match found[1].to_lowercase().as_str() {
            "title" => document.title = found[2].to_owned(),
            "date" => document.date = dates::stated_in(&found[2]),
            _ => document.labels.extend(found[2].split([':', ' ']).map(str::to_owned)),
        }
    }
    Document { text, has_lines: true, ..document }
}

/// A heading is underlined, and perhaps overlined; each new style of line opens a deeper level.
pub(super) fn restructured(text: String) -> Document {
    let rule = |line: &str| {
        let mark = line.chars().next().filter(char::is_ascii_punctuation)?;
        (line.trim_end().len() >= 3 && line.trim_end().chars().all(|other| other == mark)).then_some(mark)
    };
    let mut document = Document::default();
    let mut styles = Vec::new();
    let mut above = (0..0, "");
    let mut title = (0..0, "");
    for (range, line) in lines(&text) {
        let free = document.headings.last().is_none_or(|heading| heading.range.end <= above.0.start);
        let overlined = free && rule(above.1).is_some() && rule(above.1) == rule(line);
        let opens = overlined || above.1.trim().is_empty() || !free;
        if let Some(mark) = rule(line).filter(|_| opens && title.1.contains(char::is_alphanumeric)) {
            let style = (mark, overlined);
            if !styles.contains(&style) {
                styles.push(style);
            }
            let level = styles.iter().take_while(|&&known| known != style).count() + 1;
            let start = if overlined { above.0.start } else { title.0.start };
            document.add_heading(start..range.end, level, title.1);
        }
        above = std::mem::replace(&mut title, (range, line));
    }
    Document { headings: document.headings, ..Document::of_lines(text) }
}

fn lines(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.split('\n').scan(0, |start, line| {
        let range = *start..*start + line.len();
        *start = range.end + 1;
        Some((range, line))
    })
}
