//! The thinking section that some models write before a reply. It has a budget and a reader of its own.

use super::Model;
use super::sampling::{OnText, Writer};
use crate::trunk::{ThoughtMarks, Vocabulary};
use crate::{Decoding, Error, Message, Reply, Result};

pub struct Thinking<'a> {
    /// After this many tokens the section is closed for the model. They do not count toward the reply's.
    pub max_tokens: usize,
    /// Receives the thought as it is written.
    pub on_text: &'a mut dyn FnMut(&str),
}

impl Model {
    pub fn can_think(&self) -> bool {
        self.trunk.vocabulary.thoughts.is_some()
    }

    /// As [`Model::reply`], but the model may think first, unless its reply has been begun for it. Meanwhile
    /// `on_text` gets empty pieces, so that it can stop the reply.
    pub fn think_and_reply(
        &mut self,
        messages: &[Message],
        decoding: &Decoding,
        thinking: Thinking,
        on_text: OnText,
    ) -> Result<Reply> {
        if !self.can_think() || thinking.max_tokens == 0 || !decoding.opening.is_empty() {
            return self.reply(messages, decoding, on_text);
        }
        let trunk = self.trunk.clone();
        let chat = trunk.vocabulary.encode_chat_for_thinking(messages)?;
        let budget = thinking.max_tokens.min(self.context_limit().saturating_sub(chat.tokens.len()) / 2);
        let mut writer = Writer::new(&trunk, decoding, on_text);
        writer.thought = Thought::allowed(&trunk.vocabulary, chat.in_thought, budget, thinking.on_text);
        self.write_tokens(&chat.tokens, true, &mut writer)?;
        Ok(writer.reply)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Ahead,
    Open,
    Closed,
    /// The reply began without one.
    Skipped,
}

/// Follows one reply's thinking section. There is at most one, and it comes first.
pub(super) struct Thought<'a> {
    vocabulary: &'a Vocabulary,
    stage: Stage,
    tokens_left: usize,
    decode: Box<dyn FnMut(u32) -> tokenizers::Result<Option<String>> + 'a>,
    /// The section's start, held back until it is more than its label and space.
    start: Option<String>,
    on_text: Option<&'a mut dyn FnMut(&str)>,
}

impl<'a> Thought<'a> {
    pub(super) fn ruled_out(vocabulary: &'a Vocabulary) -> Self {
        let mut decoder = vocabulary.tokenizer.decode_stream(true);
        let decode = Box::new(move |token| decoder.step(token));
        Self {
            vocabulary,
            stage: Stage::Skipped,
            tokens_left: 0,
            decode,
            start: Some(String::new()),
            on_text: None,
        }
    }

    fn allowed(
        vocabulary: &'a Vocabulary,
        open: bool,
        budget: usize,
        on_text: &'a mut dyn FnMut(&str),
    ) -> Self {
        let stage = if open { Stage::Open } else { Stage::Ahead };
        Self { stage, tokens_left: budget, on_text: Some(on_text), ..Self::ruled_out(vocabulary) }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.stage == Stage::Closed
    }

    /// Rules out a section where none may start, and sees to it that one is followed by a reply.
    pub(super) fn steer(&self, logits: &mut [f32], nothing_said: bool) {
        let Some(ThoughtMarks { open, close, .. }) = self.vocabulary.thoughts else { return };
        let mut replace = |token: u32, logit: f32| {
            logits.get_mut(token as usize).map_or(f32::MIN, |old| std::mem::replace(old, logit))
        };
        if self.stage != Stage::Ahead {
            replace(open, f32::MIN);
        }
        if self.stage == Stage::Open || self.is_closed() && nothing_said {
            let endings = self.vocabulary.ends.iter().chain([&close]);
            let likeliest = endings.map(|token| replace(*token, f32::MIN)).fold(f32::MIN, f32::max);
            if self.stage == Stage::Open {
                replace(close, if self.tokens_left == 0 { f32::MAX } else { likeliest });
            }
        }
    }

    /// Whether the token that was chosen belongs to the section and not to the reply.
    pub(super) fn takes(&mut self, token: u32) -> Result<bool> {
        let Some(ThoughtMarks { open, close, style }) = self.vocabulary.thoughts else { return Ok(false) };
        self.stage = match self.stage {
            Stage::Ahead if token == open => Stage::Open,
            Stage::Ahead => Stage::Skipped,
            Stage::Open if token == close => Stage::Closed,
            Stage::Open => {
                self.tokens_left = self.tokens_left.saturating_sub(1);
                let piece = (self.decode)(token).map_err(Error::tokenizer)?.unwrap_or_default();
                self.pass_on(piece, style.label);
                Stage::Open
            }
            Stage::Closed | Stage::Skipped => return Ok(false),
        };
        Ok(self.stage != Stage::Skipped)
    }

    fn pass_on(&mut self, mut piece: String, label: &str) {
        if let Some(start) = self.start.take().map(|start| start + &piece) {
            piece = start.strip_prefix(label).unwrap_or(&start).trim_start().to_owned();
            if piece.is_empty() || label.starts_with(&start) {
                self.start = Some(start);
                return;
            }
        }
        if let Some(on_text) = self.on_text.as_mut().filter(|_| !piece.is_empty()) {
            on_text(&piece);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow::Continue;

    use super::*;
    use crate::Bits;
    use crate::tests::recorded::Recorded;

    /// The thought and the reply of a model that would like to write `script`, and `~` where it may not.
    fn written(family: &str, budget: Option<usize>, script: &str) -> (String, String) {
        let tiny = Recorded::named(family).tiny(Bits::Sixteen);
        let (vocabulary, decoding) = (&tiny.trunk.vocabulary, Decoding::greedy(12));
        let mut tokenizer = vocabulary.tokenizer.clone();
        tokenizer.set_encode_special_tokens(false);
        let (mut thought, mut on_text) = (String::new(), |_: &str| Continue(()));
        let mut on_thought = |piece: &str| thought.push_str(piece);
        let mut writer = Writer::new(&tiny.trunk, &decoding, &mut on_text);
        if let Some(budget) = budget {
            writer.thought = Thought::allowed(vocabulary, false, budget, &mut on_thought);
        }
        for token in tokenizer.encode(script, false).unwrap().get_ids() {
            let mut logits = vec![0.0; tokenizer.get_vocab_size(true)];
            (logits[*token as usize], logits[tokenizer.token_to_id("~").unwrap() as usize]) = (2.0, 1.0);
            if !writer.is_done() {
                writer.write(logits, None).unwrap();
            }
        }
        let reply = writer.reply.text.clone();
        drop(writer);
        (thought, reply)
    }

    #[test]
    fn thinking_is_kept_apart_within_its_budget_and_always_leaves_a_reply() {
        let cases = [
            ("qwen3", Some(99), "<think>\nA long café story.</think>\n\nYes.", "A long café story.", "Yes."),
            ("gemma4", Some(99), "<|channel>thought\nthought hard<channel|>Yes.", "thought hard", "Yes."),
            ("qwen3", Some(4), "<think>Hmm.?Yes.", "Hmm.", "Yes."),
            ("qwen3", Some(99), "<think>Hmm.<|im_end|>Yes.<|im_end|>No.", "Hmm.", "Yes."),
            ("qwen3", Some(99), "<think>A</think>\n<|im_end|>", "A", "~"),
            ("qwen3", Some(99), "<think>A</think><think>B", "A", "~B"),
            ("qwen3", Some(99), " A<think>B", "", " A~B"),
            ("qwen3", None, "<think>A", "", "~A"),
        ];
        for (family, budget, script, thought, reply) in cases {
            assert_eq!(written(family, budget, script), (thought.into(), reply.into()), "{script}");
        }
    }
}
