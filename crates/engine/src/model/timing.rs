//! Timing the work that a person waits for, with the pool running.

use std::time::Instant;

use super::batch::Sequence;
use super::context::Context;
use super::{Goal, Model, Pace};
use crate::{Error, Result};

/// In tokens a second.
#[derive(Clone, Copy, Debug)]
pub struct Speed {
    pub reading: f64,
    pub writing: f64,
}

impl Model {
    /// Times reading a prompt, and writing from an empty context.
    pub fn measure_speed(&mut self, prompt: usize, written: usize) -> Result<Speed> {
        if prompt > self.trunk.longest_context() {
            return Err(Error::TooLong { tokens: prompt, limit: self.trunk.longest_context() });
        }
        let tokens = self.arbitrary_tokens(prompt);
        self.forget_prompt();
        let began = Instant::now();
        self.after_prompt(&tokens, |model, _, last| model.logits(&last))?;
        let reading = prompt as f64 / began.elapsed().as_secs_f64();
        self.forget_prompt();
        Ok(Speed { reading, writing: self.writing_speed(written)? })
    }

    /// Times whole training steps on windows of `text`, after an untimed one, and then writing, with every
    /// byte taking `rows` rows. The steps are real, so the model is used up.
    pub fn measure_training(
        mut self,
        text: &str,
        (rows, window): (usize, usize),
        pace: &Pace,
        written: usize,
    ) -> Result<Speed> {
        if !(1..=self.trunk.caches().saturating_sub(2)).contains(&rows)
            || window > self.trunk.longest_context()
        {
            return Err(Error::Unsupported(format!("it cannot take {rows} rows over a window of {window}")));
        }
        self.fixed_rows = Some(rows);
        let (mut began, mut bytes) = (Instant::now(), 0);
        for (index, excerpt) in self.trunk.excerpts(text, window)?.iter().enumerate() {
            self.step(excerpt, Goal::Learn, pace)?;
            (began, bytes) = if index == 0 { (Instant::now(), 0) } else { (began, bytes + excerpt.bytes()) };
        }
        Ok(Speed {
            reading: bytes as f64 / began.elapsed().as_secs_f64(),
            writing: self.writing_speed(written)?,
        })
    }

    /// The total tokens a second of `batch_size` sequences that each generate `token_count` from an empty context.
    pub fn measure_batch_speed(&mut self, batch_size: usize, token_count: usize) -> Result<f64> {
        let create_sequence = |_| Sequence { context: Context::new(&self.trunk), set: self.pool.first_set() };
        let mut sequences: Vec<_> = (0..batch_size).map(create_sequence).collect();
        let (tokens, start_time) = (self.arbitrary_tokens(batch_size * token_count), Instant::now());
        for step in tokens.chunks(batch_size.max(1)) {
            self.decode_batch(sequences.iter_mut().collect(), step)?;
        }
        Ok(tokens.len() as f64 / start_time.elapsed().as_secs_f64())
    }

    fn writing_speed(&mut self, written: usize) -> Result<f64> {
        let (tokens, mut context) = (self.arbitrary_tokens(written), Context::new(&self.trunk));
        let mut session = self.begin_decoding(&self.pool.first_set())?;
        let began = Instant::now();
        for token in tokens.chunks(1) {
            self.decode(&mut context, token, &mut session)?;
        }
        Ok(written as f64 / began.elapsed().as_secs_f64())
    }

    fn arbitrary_tokens(&self, count: usize) -> Vec<u32> {
        let vocabulary = self.trunk.vocabulary.tokenizer.get_vocab_size(false);
        (0..count).map(|index| ((100 + index * 37) % vocabulary) as u32).collect()
    }
}
