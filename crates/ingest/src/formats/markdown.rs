//! Markdown notes: kept as written and line for line, less their drawings and the brackets of wikilinks.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;
use serde_json::{Map, Value};

use crate::clean::{blank, line_ends, pattern, single_line};
use crate::document::Block;
use crate::{Document, dates};

/// What Excalidraw and tldraw write around a drawing's own words.
static DRAWING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?s)==⚠ +Switch to EXCALIDRAW VIEW[^\n]*",
        r"|!!!_START_OF_TLDRAW_DATA.*?!!!_END_OF_TLDRAW_DATA[A-Z_]*!!!",
    ))
});
static INLINE_SVG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<svg[ \n>].*?</svg>"));
const DRAWING_FENCES: [&str; 4] = ["compressed-json", "excalidraw", "handdrawn-ink", "handwritten-ink"];
/// A smaller SVG is an example that the note is about.
const DRAWING_BYTES: usize = 1000;

const LABEL_FIELDS: [&str; 4] = ["aliases", "alias", "tags", "tag"];
const DATE_FIELDS: [&str; 2] = ["date", "created"];

fn parser(text: &str) -> Parser<'_> {
    let extensions = Options::ENABLE_TABLES
        | Options::ENABLE_WIKILINKS
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS
        | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS;
    // Between two rules further down, the library would also see front matter.
    let has_front_matter = text.starts_with("---") || text.starts_with("+++");
    Parser::new_ext(
        text,
        if has_front_matter { extensions } else { Options::ENABLE_TABLES | Options::ENABLE_WIKILINKS },
    )
}

pub(super) fn read(mut text: String) -> Document {
    blank(&mut text, &DRAWING, |_| true);
    blank(&mut text, &INLINE_SVG, |svg| svg.len() > DRAWING_BYTES);
    let text = rewrite(&text);
    let mut document = Document::default();
    let mut heading: Option<String> = None;
    for (event, range) in parser(&text).into_offset_iter() {
        match event {
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 => {
                front_matter(&text[range], &mut document)
            }
            Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
            Event::Text(words) | Event::Code(words) => {
                heading.iter_mut().for_each(|text| text.push_str(&words))
            }
            Event::SoftBreak => heading.iter_mut().for_each(|text| text.push(' ')),
            Event::End(TagEnd::Heading(level)) => {
                document.add_heading(range, level as usize, &heading.take().unwrap_or_default());
            }
            Event::Start(Tag::CodeBlock(_) | Tag::Table(_)) => {
                document.blocks.push(Block { range, header: None })
            }
            Event::Start(Tag::TableHead) => {
                if let Some(table) = document.blocks.last_mut() {
                    table.header = Some(range);
                }
            }
            _ => {}
        }
    }
    Document { text, has_lines: true, ..document }
}

/// The parser finds these, so that `[[ -f x ]]` in a shell script stays what it is.
fn rewrite(text: &str) -> String {
    let mut rewritten = String::with_capacity(text.len());
    let mut copied = 0;
    let mut replace = |range: Range<usize>, with: String| {
        if range.start >= copied {
            rewritten.extend([&text[copied..range.start], &with]);
            copied = range.end;
        }
    };
    for (event, range) in parser(text).into_offset_iter() {
        match event {
            Event::Start(
                Tag::Link { link_type: LinkType::WikiLink { .. }, .. }
                | Tag::Image { link_type: LinkType::WikiLink { .. }, .. },
            ) => {
                let end = text[range.start..].find("]]").map_or(range.end, |close| range.start + close + 2);
                replace(range.start..end, wikilink(&text[range.start..end]));
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language)))
                if DRAWING_FENCES.contains(&language.as_ref()) || is_excalidraw(&text[range.clone()]) =>
            {
                replace(range.clone(), line_ends(&text[range]));
            }
            _ => {}
        }
    }
    rewritten + &text[copied..]
}

fn is_excalidraw(code: &str) -> bool {
    let opening = &code[..code.floor_char_boundary(80)];
    opening.replace(char::is_whitespace, "").contains(r#""type":"excalidraw""#)
}

/// `[[Ines Duarte#Family|her brother]]` reads "her brother (Ines Duarte, Family)".
fn wikilink(link: &str) -> String {
    let inner = link.trim_start_matches(['!', '[']).trim_end_matches(']');
    let (target, shown) = inner.split_once('|').unwrap_or((inner, ""));
    let places =
        target.trim_end_matches('\\').split('#').filter(|place| !place.is_empty() && !place.starts_with('^'));
    let target = places.collect::<Vec<_>>().join(", ");
    let words =
        if shown.is_empty() || link.starts_with('!') { target } else { format!("{shown} ({target})") };
    words.replace('\n', " ") + &line_ends(link)
}

/// Front matter that is not YAML, or that has fields of the owner's own, stays in the first passage.
fn front_matter(block: &str, document: &mut Document) {
    let yaml = block.trim_start_matches('-').trim_end().trim_end_matches(['-', '.']);
    let Ok(fields) = serde_saphyr::from_str::<Map<String, Value>>(yaml) else { return };
    let mut has_more = false;
    for (name, value) in fields {
        match name.to_lowercase().as_str() {
            "title" => document.title = words(&value).join(" "),
            name if LABEL_FIELDS.contains(&name) => document.labels.extend(words(&value)),
            name if DATE_FIELDS.contains(&name) => {
                document.date = document.date.or_else(|| dates::stated_in(&words(&value).concat()));
            }
            _ => has_more = true,
        }
    }
    if !has_more {
        document.start = block.len();
    }
}

fn words(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(words).collect(),
        Value::String(text) => vec![single_line(text)],
        Value::Number(number) => vec![number.to_string()],
        _ => Vec::new(),
    }
}
