//! Writing. Where the text so far repeats part of the prompt, what followed there is drafted and checked in
//! the same pass. A row's logits do not depend on its neighbours, so drafting never changes the output.

use std::ops::ControlFlow;

use candle_core::Tensor;

use super::Model;
use super::context::Context;
use super::sampling::{OnText, Writer};
use crate::trunk::Body;
use crate::{Decoding, Message, Reply, Result};

/// With the token before them these fill one pass over the weights, which is what writing costs.
const LONGEST_DRAFT: usize = 5;
/// While it writes, a byte trunk chooses its experts again after this many bytes.
const BYTES_PER_CHOICE: usize = 64;

/// What followed the latest earlier occurrence of the longest ending of `tokens`. Short matches draft less.
fn draft(tokens: &[u32]) -> &[u32] {
    let matched = |end: usize| {
        tokens[..end].iter().rev().zip(tokens.iter().rev()).take(4).take_while(|(a, b)| a == b).count()
    };
    let Some((length, end)) = (1..tokens.len()).map(|end| (matched(end), end)).max() else { return &[] };
    &tokens[end..tokens.len().min(end + (2 * length).min(LONGEST_DRAFT))]
}

impl Model {
    /// Answers a chat, passing the text to `on_text` as it is written.
    pub fn reply(&mut self, messages: &[Message], decoding: &Decoding, on_text: OnText) -> Result<Reply> {
        let prompt = self.trunk.vocabulary.encode_chat(messages, Some(&decoding.opening))?.tokens;
        self.write(&prompt, decoding, true, on_text)
    }

    /// What would follow `text` in a document.
    pub fn continue_text(&mut self, text: &str, max_tokens: usize) -> Result<String> {
        let prompt =
            [vec![self.trunk.vocabulary.document_start], self.trunk.vocabulary.encode(text)?].concat();
        Ok(self.write(&prompt, &Decoding::greedy(max_tokens), true, &mut |_| ControlFlow::Continue(()))?.text)
    }

    /// The log-probability that the reply starts with each of `openings`.
    pub fn rank_openings(&mut self, messages: &[Message], openings: &[&str]) -> Result<Vec<f32>> {
        let prompt = self.trunk.vocabulary.encode_chat(messages, Some(""))?.tokens;
        self.after_prompt(&prompt, |model, context, last| {
            let mut pass = model.pool.begin(&model.set_after(context), false)?;
            let rank = |opening: &&str| {
                let (tokens, mut states) = (model.trunk.vocabulary.encode(opening)?, vec![last.clone()]);
                let Some((_, inputs)) = tokens.split_last() else { return Ok(0.0) };
                if !inputs.is_empty() {
                    states.push(model.advance(context, inputs, None, &mut pass)?);
                    context.truncate(prompt.len());
                }
                let losses = model.losses(&Tensor::cat(&states, 0)?, &tokens)?;
                Ok(-losses.sum_all()?.to_scalar::<f32>()?)
            };
            openings.iter().map(rank).collect()
        })
    }

    /// Reads what is new in `prompt`, and calls `then` with the context and the last token's state.
    pub(super) fn after_prompt<T>(
        &mut self,
        prompt: &[u32],
        then: impl FnOnce(&mut Self, &mut Context, Tensor) -> Result<T>,
    ) -> Result<T> {
        // Put back only on success: a failure may leave the layers at different positions.
        let mut context = std::mem::replace(&mut self.prompt, Context::new(&self.trunk));
        let shared = context.tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count();
        let kept = shared.min(prompt.len().saturating_sub(1));
        context.truncate(kept);
        let states = self.read(&mut context, &prompt[kept..], None)?;
        let result = then(self, &mut context, states.narrow(0, states.dim(0)? - 1, 1)?)?;
        // A reply has one working set throughout; as part of the next prompt it is read in chunks.
        context.truncate(prompt.len());
        self.prompt = context;
        Ok(result)
    }

    pub(crate) fn write(
        &mut self,
        prompt: &[u32],
        decoding: &Decoding,
        drafting: bool,
        on_text: OnText,
    ) -> Result<Reply> {
        let trunk = self.trunk.clone();
        let mut writer = Writer::new(&trunk, decoding, on_text);
        match trunk.body {
            Body::Pretrained(_) => self.write_tokens(prompt, drafting, &mut writer)?,
            Body::Byte(_) => self.write_bytes(prompt, &mut writer)?,
        }
        Ok(writer.reply)
    }

    /// The prompt's choice of experts holds for the whole reply, which ends with the context.
    pub(super) fn write_tokens(&mut self, prompt: &[u32], drafting: bool, writer: &mut Writer) -> Result<()> {
        self.after_prompt(prompt, |model, context, last| {
            let mut session = model.begin_decoding(&model.set_after(context))?;
            let mut rows = model.logits(&last)?;
            let (mut tokens, end) = (prompt.to_vec(), model.context_limit());
            while !writer.is_done() && tokens.len() < end {
                for logits in rows {
                    let token = writer.write(logits, None)?;
                    tokens.push(token);
                    if writer.is_done() || tokens.len() == end {
                        return Ok(());
                    }
                    if context.tokens.get(tokens.len() - 1) != Some(&token) {
                        break;
                    }
                }
                context.truncate(tokens.len() - 1);
                let drafted = if drafting { draft(&tokens) } else { &[] };
                let next =
                    [&tokens[tokens.len() - 1..], &drafted[..drafted.len().min(end - tokens.len())]].concat();
                rows = model.decode(context, &next, &mut session)?;
            }
            Ok(())
        })
    }

    /// When the window is full, its last half is read afresh: a rotary cache cannot simply slide.
    fn write_bytes(&mut self, prompt: &[u32], writer: &mut Writer) -> Result<()> {
        let (mut text, window, shape) =
            (prompt.to_vec(), self.context_limit(), self.pool.state.shape.clone());
        while !writer.is_done() {
            if text.len() >= window {
                text.splice(..text.len() - window / 2, [self.trunk.vocabulary.document_start]);
            }
            let mut context = Context::new(&self.trunk);
            let last = self.read(&mut context, &text, None)?.narrow(0, text.len() - 1, 1)?;
            let mut rows = self.logits(&last)?;
            let (mut set, start) = (self.set_after(&context), text.len());
            let mut session = self.begin_decoding(&set)?;
            loop {
                let symbol = writer.write(rows.concat(), context.depths.last().copied())?;
                text.push(symbol);
                if writer.is_done() || text.len() >= window {
                    break;
                }
                rows = self.decode(&mut context, &[symbol], &mut session)?;
                if (text.len() - start).is_multiple_of(BYTES_PER_CHOICE) {
                    set.revise(
                        &context.demand_in(text.len() - BYTES_PER_CHOICE..text.len()),
                        &shape,
                        text.len(),
                    );
                    // First, so that the slots are free to be filled again.
                    drop(session);
                    session = self.begin_decoding(&set)?;
                }
            }
        }
        Ok(())
    }
}
