//! Where the parts of a reply came from, and the redaction of those that came from a deleted origin.

use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Grounds, Notice, Source};

/// Stands where text was erased.
pub const GAP: &str = "[…]";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// Something that the user said; `claim` is `None` if it was not remembered.
    Chat { chat: String, claim: Option<i64> },
    /// `note` is `None` for a file outside the index, and until the reply is stored.
    File { path: PathBuf, note: Option<i64> },
}

/// A claim or a note that was in a reply's prompt, and that the reply does not cite.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplyInput {
    pub origin: Origin,
    /// The byte ranges of the reply's text that repeat it.
    pub spans: Vec<Range<usize>>,
}

/// What is being erased, by identifier.
#[derive(Clone, Debug)]
pub enum Selection {
    Claim(i64),
    Chat(String),
    Notes(NoteSelection),
}

#[derive(Clone, Debug, Default)]
pub struct NoteSelection {
    pub ids: HashSet<i64>,
    /// An origin without a note id is selected if it is one of `paths`, or at or below `root`.
    pub paths: HashSet<PathBuf>,
    pub root: Option<PathBuf>,
}

impl Selection {
    pub fn contains(&self, origin: &Origin) -> bool {
        match (self, origin) {
            (Self::Claim(id), Origin::Chat { claim, .. }) => *claim == Some(*id),
            (Self::Chat(id), Origin::Chat { chat, .. }) => chat == id,
            (Self::Notes(notes), Origin::File { note: Some(note), .. }) => notes.ids.contains(note),
            (Self::Notes(notes), Origin::File { path, note: None }) => {
                notes.paths.contains(path) || notes.root.as_ref().is_some_and(|root| path.starts_with(root))
            }
            _ => false,
        }
    }
}

impl Source {
    pub fn get_origin(&self) -> Origin {
        match &self.path {
            Some(path) => Origin::File {
                path: path.clone(),
                note: self.reference.as_ref().and_then(|stored| stored.note),
            },
            None => Origin::Chat { chat: self.chat.clone().unwrap_or_default(), claim: self.claim },
        }
    }

    pub(crate) fn clear_text(&mut self) {
        (self.text, self.title, self.heading, self.supporting) = Default::default();
    }
}

/// The parts of a reply that can hold a copy of something else.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReplyContent {
    pub text: String,
    pub grounds: Grounds,
    pub inputs: Vec<ReplyInput>,
}

impl ReplyContent {
    /// Removes what came from `selection`: all of the text if the reply cites it, or else the recorded spans, and
    /// the thinking if it was in the prompt. A cited note stays as a path.
    pub fn redact(&mut self, selection: &Selection) {
        let Self { text, grounds, inputs } = self;
        let is_selected = |source: &Source| selection.contains(&source.get_origin());
        let used: Vec<_> = inputs.extract_if(.., |input| selection.contains(&input.origin)).collect();
        let is_cited = grounds.sources.iter().any(is_selected);
        let spans: Vec<_> = match is_cited {
            true => std::iter::once(0..text.len()).collect(),
            false => used.iter().flat_map(|input| input.spans.clone()).collect(),
        };
        grounds.related.retain(|source| !is_selected(source));
        grounds.sources.retain(|source| source.path.is_some() || !is_selected(source));
        for source in grounds.sources.iter_mut().filter(|source| is_selected(source)) {
            source.clear_text();
            source.reference = None;
        }
        if is_cited || !used.is_empty() {
            grounds.thinking.clear();
        }
        if spans.is_empty() {
            return;
        }
        let cuts = Cuts::new(text, spans);
        *text = cuts.apply(text);
        for input in inputs {
            input.spans = input.spans.iter().filter_map(|span| cuts.shift_span(span)).collect();
        }
        grounds.depths.clear();
        grounds.notices.retain(|notice| !matches!(notice, Notice::Unsupported { .. } | Notice::Erased));
        grounds.notices.push(Notice::Erased);
    }
}

/// Sorted, disjoint byte ranges of one text, each to be replaced by `GAP`.
pub(super) struct Cuts(Vec<Range<usize>>);

impl Cuts {
    pub(super) fn new(text: &str, spans: impl IntoIterator<Item = Range<usize>>) -> Self {
        let clamp = |span: Range<usize>| {
            text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end.max(span.start))
        };
        let mut spans: Vec<_> = spans.into_iter().map(clamp).collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        Self(spans)
    }

    pub(super) fn apply(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.0.iter().rev().for_each(|cut| text.replace_range(cut.clone(), GAP));
        text
    }

    /// Where `span` lies after the cuts, or `None` if it starts inside one.
    pub(super) fn shift_span(&self, span: &Range<usize>) -> Option<Range<usize>> {
        let shift = |offset: usize| {
            let earlier = self.0.iter().filter(|cut| cut.end <= offset);
            earlier.fold(offset, |shifted, cut| shifted + GAP.len() - cut.len())
        };
        (!self.0.iter().any(|cut| cut.contains(&span.start))).then(|| shift(span.start)..shift(span.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_follow_earlier_cuts() {
        let input = |claim, span: Range<usize>| ReplyInput {
            origin: Origin::Chat { chat: "a".into(), claim: Some(claim) },
            spans: vec![span],
        };
        let inputs = vec![input(1, 0..12), input(2, 19..25), input(3, 19..25)];
        let mut reply =
            ReplyContent { text: "Café opens. Fine. Gamma. End.".into(), inputs, ..Default::default() };
        let expected = ["[…] Fine. Gamma. End.", "[…] Fine. […] End.", "[…] Fine. […] End."];
        for (claim, text) in (1..).zip(expected) {
            reply.redact(&Selection::Claim(claim));
            assert_eq!(reply.text, text);
        }
    }
}
