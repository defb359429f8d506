//! Summaries that read everything: each part is summed up, then the summaries, until one prompt holds them.

use std::path::PathBuf;

use memory::{Notice, Source};

use super::ChatEvent;
use super::writer::Writer;
use crate::retrieval::{Reach, note_source};
use crate::wording::pattern;
use crate::wording::question::Question;
use crate::wording::words::{self, start_of};
use crate::{Error, Event, Result};

/// A shorter message only names what to summarise; a longer one holds it.
const SHORTEST_PASTE: usize = 600;
/// A part fills about this share of the context, and its summary at most a quarter of that.
const PARTS_A_CONTEXT: usize = 3;
const POINTING: &str = "file files document documents attachment attached folder note notes text pdf paper \
    summary overview give write make short brief briefly sum whole";

impl Writer<'_> {
    /// False if the message points at no text or file to read through.
    pub fn summarise(&mut self, question: &Question) -> Result<bool> {
        let message = self.request.message;
        let (text, sources) = match message.len() >= SHORTEST_PASTE {
            true => (message.to_owned(), Vec::new()),
            false => self.read_files(&self.files_meant(question)?)?,
        };
        if text.is_empty() {
            return Ok(false);
        }
        self.check_length(text.len())?;
        match self.condense(text)? {
            Some(text) => {
                let decoding = self.decoding(self.settings.cited_reply_tokens, "");
                self.stream(&format!("{text}\n\n"), "Summarise the text above in one paragraph.", &decoding)?;
                self.answer.grounds.sources = sources;
            }
            None => self.answer.grounds.notices.push(Notice::Unfinished),
        }
        Ok(true)
    }

    /// A file that the message names, or everything in scope if it only says "this file".
    fn files_meant(&self, question: &Question) -> Result<Vec<PathBuf>> {
        let scope = self.request.scope;
        let mut files = Vec::new();
        if question.terms.is_subset(&words::terms(POINTING)) {
            for place in scope {
                files.extend(if place.is_dir() {
                    self.assistant.files_under(place)?
                } else {
                    vec![place.clone()]
                });
            }
            files.retain(|file| scope.contains(file) || self.assistant.is_indexed(file).unwrap_or(false));
        } else if pattern!(r"\S\.[[:alpha:]]+\b").is_match(&question.query) {
            let found = self.assistant.retrieve(question, Reach { scope, at_hand: Vec::new() }, 0)?;
            let paths = scope.iter().cloned().chain(found.into_iter().filter_map(|found| found.source.path));
            let asked = question.query.to_lowercase();
            let named = |path: &PathBuf| {
                path.file_name().is_some_and(|name| asked.contains(&name.to_string_lossy().to_lowercase()))
            };
            files.extend(paths.filter(|path| path.is_file()).find(named));
        }
        Ok(files)
    }

    /// Their text, and the first passage of each as its source.
    fn read_files(&self, files: &[PathBuf]) -> Result<(String, Vec<Source>)> {
        let (mut text, mut sources) = (String::new(), Vec::new());
        for file in files {
            let passages = self.assistant.passages_of(file)?;
            let mut place = String::new();
            for passage in &passages {
                if place != passage.context() {
                    place = passage.context();
                    text.extend([&place, "\n"]);
                }
                text.extend([&passage.text, "\n\n"]);
            }
            self.check_length(text.len())?;
            sources.extend(passages.into_iter().next().map(note_source));
        }
        Ok((text, sources))
    }

    fn check_length(&self, bytes: usize) -> Result<()> {
        let longest = self.settings.longest_summary_kb;
        (bytes <= longest * 1000).then_some(()).ok_or_else(|| {
            Error::Invalid(format!(
                "That is more than {longest} kB of text (chat.longest_summary_kb), which is too much to summarise. \
                 Ask about a part of it."
            ))
        })
    }

    /// `text` reduced to one part; nothing if the reader stopped it.
    fn condense(&mut self, mut text: String) -> Result<Option<String>> {
        let mut done = 0;
        loop {
            let (parts, part_tokens) = self.parts(&text)?;
            if parts.len() <= 1 {
                return Ok(Some(text));
            }
            let decoding = self.decoding(self.settings.cited_reply_tokens.min(part_tokens / 4), "");
            let total = done + parts.len();
            let mut summaries = String::new();
            for part in parts {
                self.report(done, total);
                let last_turn = (&*format!("{part}\n\n"), "Summarise the text above in two sentences.");
                self.generate(&[], last_turn, &decoding, &mut |writer, piece| {
                    summaries.push_str(piece);
                    writer.say("")
                })?;
                if !self.say("") {
                    return Ok(None);
                }
                summaries.push_str("\n\n");
                done += 1;
            }
            self.report(done, total);
            text = summaries;
        }
    }

    /// `text` in parts that together hold all of it, and the most tokens that a part may have.
    fn parts<'t>(&self, mut text: &'t str) -> Result<(Vec<&'t str>, usize)> {
        self.request.with_model(self.assistant, |model| {
            let tokens = self.settings.context_tokens.min(model.context_limit()) / PARTS_A_CONTEXT;
            let mut parts = Vec::new();
            while !text.is_empty() {
                let mut part = start_of(text, 5 * tokens);
                while model.count_tokens(part)? > tokens {
                    part = start_of(part, part.len() * 4 / 5);
                }
                parts.push(part);
                text = text[part.len()..].trim_start();
            }
            Ok((parts, tokens))
        })
    }

    fn report(&self, done: usize, total: usize) {
        self.assistant.emit(Event::Chat(ChatEvent::Reading {
            chat: self.request.chat.to_owned(),
            done,
            total,
        }));
    }
}
