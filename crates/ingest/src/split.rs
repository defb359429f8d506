//! Passages: never across a heading or a page, and cut at the strongest break that keeps them a useful size.

use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};

use jiff::civil::Date;

use crate::document::{Block, Heading, MAX_HEADING_BYTES};
use crate::{Document, dates};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    /// The headings above it, outermost first and joined by " > ", without the title.
    pub heading: String,
    pub text: String,
    /// In the file, counted from 1, if the file is text.
    pub lines: Option<RangeInclusive<u32>>,
    pub page: Option<u32>,
    /// Stated by a heading above it, or else by the document.
    pub date: Option<Date>,
}

/// Places to cut, weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Break {
    Word,
    Wrap,
    Sentence,
    Line,
    IndentedGapInBlock,
    GapInBlock,
    /// Between a sentence and the list or code that it introduces.
    LeadIn,
    Paragraph,
}

impl Document {
    /// Each holds at most `max_bytes` of the text. A table's later passages also repeat its header.
    pub fn passages(&self, max_bytes: usize) -> Vec<Passage> {
        let mut passages = Vec::new();
        let mut lines = LineCounter { text: &self.text, offset: 0, line: 1 };
        let mut trail: Vec<&Heading> = Vec::new();
        let above = std::iter::once(None).chain(self.headings.iter().map(Some));
        for (index, heading) in above.enumerate() {
            let next = self.headings.get(index);
            let start = heading.map_or(self.start, |heading| heading.range.end);
            let mut body = start..next.map_or(self.text.len(), |next| next.range.start).max(start);
            if let Some(heading) = heading {
                trail.retain(|outer| outer.level < heading.level);
                trail.push(heading);
                // A heading with nothing under it would otherwise be in no passage at all.
                if self.text[body.clone()].trim().is_empty()
                    && next.is_none_or(|next| next.level <= heading.level)
                {
                    body = heading.range.clone();
                }
            }
            let date = trail.iter().rev().find_map(|heading| dates::stated_in(&heading.text)).or(self.date);
            let heading = self.join(&trail);
            for (part, page) in self.by_page(body) {
                passages.extend(self.cut(part, max_bytes).into_iter().map(|range| Passage {
                    heading: heading.clone(),
                    text: self.text_of(range.clone(), max_bytes),
                    lines: self.has_lines.then(|| lines.at(range.start)..=lines.at(range.end)),
                    page,
                    date,
                }));
            }
        }
        passages
    }

    fn join(&self, trail: &[&Heading]) -> String {
        let mut names: Vec<&str> = trail.iter().map(|heading| heading.text.as_str()).collect();
        names.dedup();
        while names.first() == Some(&self.title.as_str()) || names.concat().len() > 2 * MAX_HEADING_BYTES {
            names.remove(0);
        }
        names.join(" > ")
    }

    fn by_page(&self, body: Range<usize>) -> Vec<(Range<usize>, Option<u32>)> {
        let begun = self.pages.partition_point(|&(start, _)| start <= body.start);
        let mut parts = vec![(body.clone(), self.pages[..begun].last().map(|&(_, page)| page))];
        for &(start, page) in self.pages[begun..].iter().take_while(|&&(start, _)| start < body.end) {
            if let Some((previous, _)) = parts.last_mut() {
                previous.end = start;
            }
            parts.push((start..body.end, Some(page)));
        }
        parts
    }

    fn cut(&self, part: Range<usize>, max_bytes: usize) -> Vec<Range<usize>> {
        let mut pieces = Vec::new();
        let mut rest = self.trimmed(part);
        while !rest.is_empty() {
            let end = if rest.len() <= max_bytes { rest.end } else { self.best_cut(&rest, max_bytes) };
            pieces.push(self.trimmed(rest.start..end));
            rest = self.trimmed(end..rest.end);
        }
        // Rules and stray fences say nothing.
        pieces.retain(|piece| self.text[piece.clone()].contains(char::is_alphanumeric));
        pieces
    }

    /// Among equally strong breaks the text after them decides, not their position. So the cuts that follow
    /// an edit soon fall where they fell before, and those passages keep their vectors.
    fn best_cut(&self, rest: &Range<usize>, max_bytes: usize) -> usize {
        let first = self.text.ceil_char_boundary(rest.start + max_bytes * 2 / 5);
        let last =
            self.text.floor_char_boundary((rest.start + max_bytes).min(rest.end - max_bytes / 4)).max(first);
        let offsets = self.text[first..last].char_indices().map(|(offset, _)| first + offset);
        let breaks = offsets.filter_map(|offset| Some((self.break_at(offset)?, offset)));
        let strongest = breaks.clone().map(|(strength, _)| strength).max();
        let lot = |offset: usize| {
            let after = self.text[offset..].bytes().take(32);
            after.fold(0_u32, |lot, byte| (lot ^ u32::from(byte)).wrapping_mul(0x0100_0193))
        };
        let candidates =
            breaks.filter(|&(strength, _)| Some(strength) == strongest).map(|(_, offset)| offset);
        candidates.min_by_key(|&offset| (lot(offset), Reverse(offset))).unwrap_or(last)
    }

    /// The break, if any, that ends the text before `offset`.
    fn break_at(&self, offset: usize) -> Option<Break> {
        let (before, after) = self.text.split_at(offset);
        let previous = before.chars().next_back().filter(|previous| !previous.is_whitespace())?;
        let next = after.trim_start();
        let gap = &after[..after.len() - next.len()];
        if gap.is_empty() {
            return "。！？".contains(previous).then_some(Break::Sentence);
        }
        let ends_sentence =
            before.trim_end_matches(['"', '\'', ')', '”', '’', '*']).ends_with(['.', '!', '?', '。']);
        let in_block = || self.block_at(offset).is_some_and(|block| offset + gap.len() < block.range.end);
        let starts_item = next.starts_with(['-', '*', '+', '>']) || next.starts_with(char::is_numeric);
        Some(match gap.matches('\n').count() {
            0 if ends_sentence && !next.starts_with(char::is_lowercase) => Break::Sentence,
            0 => Break::Word,
            1 if ends_sentence || starts_item || in_block() => Break::Line,
            1 => Break::Wrap,
            _ if in_block() && gap.ends_with('\n') => Break::GapInBlock,
            _ if in_block() => Break::IndentedGapInBlock,
            _ if previous == ':' || next.starts_with("```") || !gap.ends_with('\n') => Break::LeadIn,
            _ => Break::Paragraph,
        })
    }

    fn block_at(&self, offset: usize) -> Option<&Block> {
        let begun = self.blocks.partition_point(|block| block.range.start <= offset);
        self.blocks[..begun].last().filter(|block| offset < block.range.end)
    }

    fn text_of(&self, range: Range<usize>, max_bytes: usize) -> String {
        let header = self.block_at(range.start).and_then(|block| block.header.clone());
        match header.filter(|header| header.end <= range.start && header.len() <= max_bytes / 2) {
            Some(header) => format!("{}\n{}", self.text[header].trim(), &self.text[range]),
            None => self.text[range].to_owned(),
        }
    }

    fn trimmed(&self, range: Range<usize>) -> Range<usize> {
        let text = self.text[range.clone()].trim_start();
        let start = range.end - text.len();
        start..start + text.trim_end().len()
    }
}

/// Line numbers of offsets that are asked for in rising order.
struct LineCounter<'a> {
    text: &'a str,
    offset: usize,
    line: u32,
}

impl LineCounter<'_> {
    fn at(&mut self, offset: usize) -> u32 {
        self.line += self.text[self.offset..offset].matches('\n').count() as u32;
        self.offset = offset;
        self.line
    }
}
