//! One spelling for the same text, and none of the data that hides among it. Every line keeps its number.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:[A-Za-z0-9+/=\\:,.()\s>]|-[A-Za-z0-9])*",
        r"-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----",
        r"|AGE-SECRET-KEY-1[A-Z0-9]{58}",
    ))
});
static KEY_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\A\s*(-----BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File-|AGE-SECRET-KEY-1)")
});
static DATA_URI: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"data:[a-zA-Z0-9/+.;=-]*;base64,[A-Za-z0-9+/=]+"));
/// One long run, or the wrapped lines of a mail attachment or a certificate.
static BASE64: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)(?:^[ \t]*[A-Za-z0-9+/]{60,}\n+){3,}(?:[ \t]*[A-Za-z0-9+/]+={0,2}$)?|[A-Za-z0-9+/]{200,}={0,2}",
    )
});
/// Below this, a text cannot hold a match of [`BASE64`], and is spared that slow search.
const SHORTEST_RUN: usize = 60;

pub(crate) fn is_private_key(text: &str) -> bool {
    KEY_FILE.is_match(text)
}

pub(crate) fn clean(text: &str) -> String {
    let mut text = normalise(text);
    blank(&mut text, &PRIVATE_KEY, |_| true);
    blank(&mut text, &DATA_URI, |_| true);
    if text.as_bytes().split(u8::is_ascii_whitespace).any(|word| word.len() >= SHORTEST_RUN) {
        // Hex digests, DNA and long numbers are written with the same characters, but never in mixed case.
        let mixed = |run: &str| run.contains(char::is_lowercase) && run.contains(char::is_uppercase);
        blank(&mut text, &BASE64, mixed);
    }
    text
}

/// Reduces each match that `is_data` confirms to its line ends.
pub(crate) fn blank(text: &mut String, pattern: &Regex, is_data: impl Fn(&str) -> bool) {
    let replace = |found: &Captures| match &found[0] {
        data if is_data(data) => line_ends(data),
        other => other.to_owned(),
    };
    if let Cow::Owned(blanked) = pattern.replace_all(text, replace) {
        *text = blanked;
    }
}

pub(crate) fn line_ends(text: &str) -> String {
    text.matches('\n').collect()
}

pub(crate) fn single_line(text: &str) -> String {
    normalise(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn normalise(text: &str) -> String {
    let mut normal = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\n' | '\t' | ' '..='~' => normal.push(character),
            '\r' if matches!(characters.peek(), Some('\n')) => {}
            '\r' => normal.push('\n'),
            '\u{A0}' | '\u{202F}' | '\u{B}' | '\u{C}' | '\u{2028}' | '\u{2029}' => normal.push(' '),
            // Ligatures.
            '\u{FB00}'..='\u{FB06}' => normal.extend(std::iter::once(character).nfkc()),
            // Soft hyphen, zero-width space, and a byte order mark left by joining files.
            '\u{AD}' | '\u{200B}' | '\u{FEFF}' => {}
            // A terminal's colour code, in a log or a notebook.
            '\u{1B}' if characters.next_if_eq(&'[').is_some() => {
                while characters.next_if(|code| code.is_ascii_digit() || *code == ';').is_some() {}
                characters.next_if(char::is_ascii_alphabetic);
            }
            _ if character.is_control() => {}
            _ => normal.push(character),
        }
    }
    if normal.is_ascii() || unicode_normalization::is_nfc(&normal) { normal } else { normal.nfc().collect() }
}
