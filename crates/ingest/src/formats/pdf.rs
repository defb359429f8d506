//! PDFs, page by page, so that a citation can name its page.

use std::collections::HashSet;
use std::sync::LazyLock;

use pdf_inspector::{PageMarkdown, PdfError};
use regex::{Captures, Regex};

use super::flatten::flatten_into;
use super::volumes;
use crate::clean::{clean, pattern};
use crate::{Document, Skip};

/// How many pages without text a warning names.
const NAMED_PAGES: usize = 8;

static PICTURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[Image: [^\]]*\]"));
static LEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?: ?\.){5,}"));
/// What is left of a word that was hyphenated at a line's end, perhaps inside emphasis.
static BROKEN_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\p{L}{2,})[-‐\u{AD}]\**[ \n]\**(\p{Ll}{2,})"));
/// These follow a hyphen that is meant to hang, as in "short- and long-term".
const CONJUNCTIONS: [&str; 9] = ["and", "or", "to", "und", "oder", "bis", "och", "og", "ou"];

pub(super) fn read(bytes: &[u8]) -> Result<Document, Skip> {
    let pages = match volumes::of(bytes) {
        Some(volumes) => volumes.map(|volume| pages_of(&volume?)).collect::<Result<Vec<_>, _>>()?.concat(),
        None => pages_of(bytes)?,
    };
    let vocabulary = vocabulary(&pages);

    let mut document = Document::default();
    let mut unread = Vec::new();
    for (number, page) in (1..).zip(&pages) {
        let start = document.text.len();
        flatten_into(&mut document, &rejoin_words(page, &vocabulary));
        if document.text.len() > start {
            document.pages.push((start, number));
        } else {
            unread.push(number.to_string());
        }
    }
    if document.text.is_empty() {
        return Err(Skip::Scanned);
    }
    if !unread.is_empty() {
        let more = if unread.len() > NAMED_PAGES { ", …" } else { "" };
        let (count, named) = (unread.len(), unread[..unread.len().min(NAMED_PAGES)].join(", "));
        document.warning =
            Some(format!("No text was found on {count} of its {} pages ({named}{more}).", pages.len()));
    }
    Ok(document)
}

/// The Markdown of every page, in order.
fn pages_of(bytes: &[u8]) -> Result<Vec<String>, Skip> {
    let mut extracted =
        pdf_inspector::extract_pages_markdown_mem(bytes, None).map_err(|error| match error {
            PdfError::Encrypted => Skip::Locked,
            other => Skip::Malformed(other.to_string()),
        })?;
    fill_empty_pages(bytes, &mut extracted.pages);
    Ok(extracted.pages.into_iter().map(|page| page.markdown).collect())
}

/// The layout pass gives nothing for the invisible text of a scan that went through OCR, nor for a page
/// with a few glyphs that it cannot decode. Asking for the page as one region does.
fn fill_empty_pages(bytes: &[u8], pages: &mut [PageMarkdown]) {
    const WHOLE_PAGE: [f32; 4] = [0.0, 0.0, 1e5, 1e5];
    let empty: Vec<&mut PageMarkdown> =
        pages.iter_mut().filter(|page| page.markdown.trim().is_empty()).collect();
    if empty.is_empty() {
        return;
    }
    let regions: Vec<_> = empty.iter().map(|page| (page.page, vec![WHOLE_PAGE])).collect();
    let found = pdf_inspector::extract_text_in_regions_mem(bytes, &regions).unwrap_or_default();
    for (page, region) in empty.into_iter().zip(found.iter().flat_map(|found| &found.regions)) {
        let text = clean(&LEADER.replace_all(&PICTURE.replace_all(&region.text, ""), " …"));
        let words: Vec<&str> = text.split_whitespace().collect();
        let is_word = |word: &&&str| {
            word.trim_matches(|end: char| end.is_ascii_punctuation()).chars().all(char::is_alphabetic)
        };
        if !region.needs_ocr || words.iter().filter(is_word).count() * 2 > words.len() {
            page.markdown = text;
        }
    }
}

fn vocabulary(pages: &[String]) -> HashSet<String> {
    let mut words = HashSet::new();
    for page in pages {
        let unbroken = BROKEN_WORD.replace_all(page, " ").to_lowercase();
        words.extend(unbroken.split(|letter: char| !letter.is_alphabetic()).map(str::to_owned));
    }
    words
}

/// "effi- cient" is one word; "long- term" keeps its hyphen if the document uses both halves alone.
fn rejoin_words(markdown: &str, vocabulary: &HashSet<String>) -> String {
    let is_word = |word: &str| vocabulary.contains(&word.to_lowercase());
    let rejoin = |found: &Captures| {
        let (left, right) = (&found[1], &found[2]);
        let whole = format!("{left}{right}");
        if !is_word(&whole) && CONJUNCTIONS.contains(&right) {
            found[0].to_owned()
        } else if !is_word(&whole) && right.len() > 3 && is_word(left) && is_word(right) {
            format!("{left}-{right}")
        } else {
            whole
        }
    };
    BROKEN_WORD.replace_all(markdown, rejoin).into_owned()
}
