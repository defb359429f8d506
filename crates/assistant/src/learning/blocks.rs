//! Cutting text into paragraphs and blocks, and recognising it again after it was edited or copied.

use std::collections::HashSet;

use engine::{Excerpt, Message, Role, Trunk};
use memory::Block;

use crate::Result;

/// Letters and digits from which a whole line or paragraph is unlikely to recur by chance: some six words.
pub(super) const TELLING_LENGTH: usize = 30;
/// Letters and digits in a row that mark a copy wherever they stand. Fewer, and notes that follow a
/// template would strike each other out.
const RUN: usize = 64;
/// How much of the reply before a chat turn is read as its context.
const CONTEXT_BYTES: usize = 300;

/// Cuts `text` into pieces of at most `most` bytes that join up to it again: after each blank line, and
/// within a long paragraph at the last line end or space that fits.
pub(super) fn paragraphs(text: &str, most: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    for mut rest in text.split_inclusive("\n\n") {
        while rest.len() > most {
            let fits = &rest[..rest.floor_char_boundary(most)];
            let after = |separator| fits.rfind(separator).map(|at| at + 1).filter(|at| *at > most / 2);
            let (piece, remainder) = rest.split_at(after('\n').or(after(' ')).unwrap_or(fits.len()));
            pieces.push(piece);
            rest = remainder;
        }
        pieces.push(rest);
    }
    pieces
}

/// Joins neighbours while they fit in `most` bytes.
pub(super) fn packed<'a>(pieces: impl IntoIterator<Item = &'a str>, most: usize) -> Vec<String> {
    let mut packs: Vec<String> = Vec::new();
    for piece in pieces {
        match packs.last_mut() {
            Some(pack) if pack.len() + piece.len() <= most => pack.push_str(piece),
            _ => packs.push(piece.to_owned()),
        }
    }
    packs
}

/// What is left of a text when case, spacing and punctuation are ignored.
pub(super) fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn fingerprint(text: &str) -> i64 {
    i64::from_le_bytes(std::array::from_fn(|i| blake3::hash(letters(text).as_bytes()).as_bytes()[i]))
}

pub(super) fn hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..24].to_owned()
}

/// Recognises held-out text wherever it turns up, however it is wrapped, cased or punctuated.
#[derive(Default)]
pub(super) struct Watchlist {
    runs: HashSet<Vec<u8>>,
    /// Whole lines, and whole blocks such as brief chat turns.
    whole: HashSet<String>,
}

impl Watchlist {
    pub(super) fn add(&mut self, text: &str) {
        let all = letters(text);
        self.runs.extend(all.as_bytes().windows(RUN).map(<[u8]>::to_vec));
        self.whole.extend(text.lines().map(letters).filter(|line| line.len() >= TELLING_LENGTH).chain([all]));
    }

    /// `text` without the lines that overlap anything on the list.
    pub(super) fn strike_from(&self, text: &str) -> String {
        let lines: Vec<(&str, String)> =
            text.split_inclusive('\n').map(|line| (line, letters(line))).collect();
        let all: String = lines.iter().map(|(_, letters)| letters.as_str()).collect();
        let mut listed = vec![self.whole.contains(&all); all.len()];
        for (start, run) in all.as_bytes().windows(RUN).enumerate() {
            if self.runs.contains(run) {
                listed[start..start + RUN].fill(true);
            }
        }
        let (mut kept, mut at, mut striking) = (String::new(), 0, false);
        for (line, letters) in &lines {
            // Blank lines and bare punctuation go with the line before them.
            if !letters.is_empty() {
                striking = letters.len() >= TELLING_LENGTH && self.whole.contains(letters)
                    || listed[at..at + letters.len()].contains(&true);
            }
            if !striking {
                kept.push_str(line);
            }
            at += letters.len();
        }
        kept
    }
}

/// A block as the model reads it. In a chat turn only the owner's words are predicted.
pub(super) fn excerpts(trunk: &Trunk, block: &Block, window: usize) -> Result<Vec<Excerpt>> {
    // A long turn is learned as a document. No token is shorter than a byte, so any other fits.
    if block.message.is_some() && block.text.len() <= (2 * window).min(trunk.assured_context() / 2) {
        let context = block.previous_reply.as_deref().map(|reply| {
            let most = CONTEXT_BYTES.min(trunk.assured_context() / 4);
            let ending = &reply[reply.ceil_char_boundary(reply.len().saturating_sub(most))..];
            Message { role: Role::Assistant, content: ending.to_owned() }
        });
        let turn = Message { role: Role::User, content: block.text.clone() };
        let chat = |messages: Vec<Message>| trunk.chat_excerpt(&messages);
        // Some templates refuse a chat that does not open with the user.
        let excerpt =
            chat(context.into_iter().chain([turn.clone()]).collect()).or_else(|_| chat(vec![turn]))?;
        return Ok(excerpt.into_iter().collect());
    }
    Ok(trunk.excerpts(&block.text, window)?)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn pieces_fit_and_join_up_again() {
        let mut random = StdRng::seed_from_u64(3);
        for _ in 0..200 {
            let parts = ["word ", "\n", "\n\n", "é", "会议", "unbroken"];
            let text: String =
                (0..random.random_range(0..300)).map(|_| *parts.choose(&mut random).unwrap()).collect();
            let blocks = packed(paragraphs(&text, 50), 50);
            assert_eq!(blocks.concat(), text);
            assert!(blocks.iter().all(|block| !block.is_empty() && block.len() <= 50));
        }
    }

    #[test]
    fn held_out_text_is_struck_out_however_it_is_rewritten() {
        let mut list = Watchlist::default();
        list.add(
            "The boiler is serviced every October by the firm on Mill Lane, and the key is under the step.",
        );
        list.add("My cat is Tib.");
        let copy = "Shopping: eggs.\nTHE BOILER is serviced every\nOctober by the firm -- on Mill Lane, and the key is under the step\nCall Ann.\n";
        assert_eq!(list.strike_from(copy), "Shopping: eggs.\nCall Ann.\n");
        assert_eq!(list.strike_from("my cat is tib"), "");
        let similar = "The boiler is serviced every October by the firm on Station Road.";
        assert_eq!(list.strike_from(similar), similar);
    }
}
