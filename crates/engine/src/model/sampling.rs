//! From logits to the text of a reply.

use std::collections::HashSet;
use std::ops::ControlFlow;

use rand::distr::weighted::WeightedIndex;
use rand::prelude::*;

use super::thinking::Thought;
use crate::trunk::Body;
use crate::{Error, Result, Trunk};

/// Sampling leaves out tokens that are this much less likely than the best.
const LEAST_ODDS: f32 = 0.05;
/// A greedy byte trunk loops within words. Each of its last symbols costs this much of its logit, fading
/// by this factor with each byte of age, for this long.
const TRACE: (f32, f32, usize) = (2.5, 0.88, 64);

pub(super) type OnText<'a> = &'a mut dyn FnMut(&str) -> ControlFlow<()>;

#[derive(Clone, Debug)]
pub struct Decoding {
    pub max_tokens: usize,
    /// Zero is greedy.
    pub temperature: f32,
    /// Divides the logit of every token that the reply already holds; 1 is none. Not for bytes.
    pub repetition_penalty: f32,
    pub seed: u64,
    /// The forced start of the reply.
    pub opening: String,
}

impl Decoding {
    pub fn greedy(max_tokens: usize) -> Self {
        Self { max_tokens, temperature: 0.0, repetition_penalty: 1.0, seed: 0, opening: String::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub text: String,
    /// Whether the model ended the reply itself.
    pub finished: bool,
    /// On a byte trunk, each piece of `text` with the rows that it took.
    pub depths: Vec<(String, u8)>,
}

/// A reply being written.
pub(super) struct Writer<'a, 'b> {
    trunk: &'a Trunk,
    decoding: &'a Decoding,
    on_text: OnText<'b>,
    decode: Box<dyn FnMut(u32) -> tokenizers::Result<Option<String>> + 'a>,
    random: StdRng,
    written: Vec<u32>,
    stopped: bool,
    pub thought: Thought<'a>,
    pub reply: Reply,
}

impl<'a, 'b> Writer<'a, 'b> {
    pub(super) fn new(trunk: &'a Trunk, decoding: &'a Decoding, on_text: OnText<'b>) -> Self {
        let mut decoder = trunk.vocabulary.tokenizer.decode_stream(true);
        let (decode, random) =
            (Box::new(move |token| decoder.step(token)), StdRng::seed_from_u64(decoding.seed));
        let mut writer = Self {
            trunk,
            decoding,
            on_text,
            decode,
            random,
            written: Vec::new(),
            stopped: false,
            thought: Thought::ruled_out(&trunk.vocabulary),
            reply: Reply::default(),
        };
        writer.say(&decoding.opening, matches!(trunk.body, Body::Byte(_)).then_some(0));
        writer
    }

    pub(super) fn is_done(&self) -> bool {
        self.stopped || self.reply.finished || self.written.len() >= self.decoding.max_tokens
    }

    /// Chooses the next token and passes its text on.
    pub(super) fn write(&mut self, mut logits: Vec<f32>, rows: Option<u8>) -> Result<u32> {
        self.thought.steer(&mut logits, self.reply.text.is_empty());
        let token = self.choose(logits);
        if self.thought.takes(token)? {
            self.stopped = (self.on_text)("").is_break();
            return Ok(token);
        }
        self.reply.finished = self.trunk.vocabulary.ends.contains(&token);
        if !self.reply.finished {
            self.written.push(token);
            let text = (self.decode)(token).map_err(Error::tokenizer)?.unwrap_or_default();
            let after_thought = self.thought.is_closed() && self.reply.text.is_empty();
            self.say(if after_thought { text.trim_start() } else { &text }, rows);
        }
        Ok(token)
    }

    fn say(&mut self, text: &str, rows: Option<u8>) {
        if !text.is_empty() {
            self.reply.text.push_str(text);
            self.reply.depths.extend(rows.map(|rows| (text.to_owned(), rows)));
            self.stopped = (self.on_text)(text).is_break();
        }
    }

    fn choose(&mut self, mut logits: Vec<f32>) -> u32 {
        let Decoding { temperature, repetition_penalty: penalty, .. } = *self.decoding;
        match self.trunk.body {
            Body::Pretrained(_) => {
                for token in self.written.iter().collect::<HashSet<_>>() {
                    let logit = &mut logits[*token as usize];
                    *logit = if *logit > 0.0 { *logit / penalty } else { *logit * penalty };
                }
            }
            Body::Byte(_) if temperature == 0.0 => {
                for (age, token) in (1..).zip(self.written.iter().rev().take(TRACE.2)) {
                    logits[*token as usize] -= TRACE.0 * TRACE.1.powi(age);
                }
            }
            Body::Byte(_) => {}
        }
        let peak = logits.iter().copied().fold(f32::MIN, f32::max);
        let floor = peak + temperature * LEAST_ODDS.ln();
        let likely: Vec<usize> = (0..logits.len()).filter(|token| logits[*token] >= floor).collect();
        let odds = likely.iter().map(|token| ((logits[*token] - peak) / temperature).exp());
        // At zero the odds are not numbers, and the first of the best is taken.
        let pick = WeightedIndex::new(odds).map_or(0, |odds| odds.sample(&mut self.random));
        likely.get(pick).map_or(0, |token| *token as u32)
    }
}
