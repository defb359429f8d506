//! The converters all write Markdown. Its emphasis and escapes are theirs, not the author's, and would break
//! up phrases, so this keeps the words and the structure alone.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::Document;
use crate::clean::clean;
use crate::document::Block;

pub(super) fn flattened(markdown: &str) -> Document {
    let mut document = Document::default();
    flatten_into(&mut document, markdown);
    document
}

pub(super) fn flatten_into(document: &mut Document, markdown: &str) {
    let markdown = clean(markdown);
    let mut writer = Writer { document, lists: Vec::new(), start: 0, header: None, item_is_bare: false };
    writer.document.break_paragraph();
    Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
        .for_each(|event| writer.write(event));
    document.text.truncate(document.text.trim_end().len());
}

struct Writer<'a> {
    document: &'a mut Document,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<u64>>,
    /// Of the open heading, code block or table.
    start: usize,
    header: Option<std::ops::Range<usize>>,
    /// A list item has its bullet and no words yet.
    item_is_bare: bool,
}

impl Writer<'_> {
    fn write(&mut self, event: Event) {
        match event {
            Event::Text(words) | Event::Code(words) => self.push(&words),
            Event::InlineHtml(tag) if tag.starts_with("<br") => self.push(" "),
            Event::InlineHtml(tag) | Event::Html(tag) if !is_converter_markup(&tag) => self.push(&tag),
            Event::SoftBreak | Event::HardBreak => self.push("\n"),
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock if !self.item_is_bare => self.document.break_paragraph(),
            Tag::Heading { .. } | Tag::CodeBlock(_) | Tag::Table(_) => {
                self.document.break_paragraph();
                self.start = self.document.text.len();
            }
            Tag::List(first) => {
                if self.lists.is_empty() {
                    self.document.break_paragraph();
                }
                self.lists.push(first);
            }
            Tag::Item => {
                self.break_line();
                let indent = "  ".repeat(self.lists.len().saturating_sub(1));
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let bullet =
                    number.map_or("-".into(), |next| format!("{}.", std::mem::replace(next, *next + 1)));
                self.push(&format!("{indent}{bullet} "));
                self.item_is_bare = true;
            }
            Tag::TableRow => self.break_line(),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        let written = || self.start..self.document.text.trim_end().len().max(self.start);
        match tag {
            TagEnd::Heading(level) if !written().is_empty() => {
                let (range, text) = (written(), self.document.text[written()].to_owned());
                self.document.add_heading(range, level as usize, &text);
                self.document.break_paragraph();
            }
            TagEnd::CodeBlock | TagEnd::Table if !written().is_empty() => {
                self.document.blocks.push(Block { range: written(), header: self.header.take() });
                self.document.break_paragraph();
            }
            TagEnd::TableCell => self.push(" | "),
            TagEnd::TableHead | TagEnd::TableRow => {
                let kept = self.document.text[self.start..].trim_end_matches([' ', '|']).len();
                self.document.text.truncate(self.start + kept);
                if tag == TagEnd::TableHead && kept > 0 {
                    self.header = Some(self.start..self.start + kept);
                }
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            _ => {}
        }
    }

    fn push(&mut self, words: &str) {
        self.document.text.push_str(words);
        self.item_is_bare = false;
    }

    fn break_line(&mut self) {
        if !self.document.text.is_empty() && !self.document.text.ends_with('\n') {
            self.push("\n");
        }
    }
}

/// Anything else in angle brackets is the author's, such as `Vec<String>`.
fn is_converter_markup(tag: &str) -> bool {
    let name = tag.trim_start_matches(['<', '/', ' ']);
    ["a id=", "a>", "u>", "s>", "sup>", "sub>", "!--"].iter().any(|markup| name.starts_with(markup))
}
