//! Batched generation: independent sequences share each pass over the weights. A row's logits do not depend on the
//! other rows, and each row is routed among its own sequence's experts, so a sequence gets the tokens that it gets alone.

use std::ops::ControlFlow;

use super::context::Context;
use super::sampling::Writer;
use super::{Model, Network};
use crate::pool::WorkingSet;
use crate::trunk::{Body, Caches};
use crate::{Decoding, Error, Message, Reply, Result};

/// Past this many sequences, a pass is bound by arithmetic and a larger batch gains little.
const MAX_BATCH_SIZE: usize = 16;
/// The most tokens in all prompts and replies of one batch. Their caches take 1.6 GB on SmolLM2-1.7B.
const MAX_BATCH_TOKENS: usize = 8192;

/// A text that is being extended, with the experts that serve it.
pub(super) struct Sequence {
    pub context: Context,
    pub set: WorkingSet,
}

impl Model {
    /// For each chat, what [`Model::reply`] returns. What a prompt shares with the one before it is read once.
    pub fn reply_in_batches(&mut self, chats: &[(&[Message], Decoding)]) -> Result<Vec<Reply>> {
        if matches!(self.trunk.body, Body::Byte(_)) {
            // It changes its working set as it writes.
            return chats
                .iter()
                .map(|(messages, decoding)| {
                    self.reply(messages, decoding, &mut |_| ControlFlow::Continue(()))
                })
                .collect();
        }
        let (mut replies, mut batch, mut token_count) = (Vec::new(), Vec::new(), 0usize);
        for (messages, decoding) in chats {
            let prompt = self.trunk.vocabulary.encode_chat(messages, Some(&decoding.opening))?.tokens;
            let length = self.context_limit().min(prompt.len().saturating_add(decoding.max_tokens));
            if batch.len() == MAX_BATCH_SIZE || token_count + length > MAX_BATCH_TOKENS {
                replies.extend(self.generate_batch(&std::mem::take(&mut batch))?);
                token_count = 0;
            }
            batch.push((prompt, decoding));
            token_count += length;
        }
        replies.extend(self.generate_batch(&batch)?);
        Ok(replies)
    }

    fn generate_batch(&mut self, prompts: &[(Vec<u32>, &Decoding)]) -> Result<Vec<Reply>> {
        let (trunk, context_limit) = (self.trunk.clone(), self.context_limit());
        let mut listeners = vec![|_: &str| ControlFlow::Continue(()); prompts.len()];
        let mut writers: Vec<_> = prompts
            .iter()
            .zip(&mut listeners)
            .map(|((_, decoding), on_text)| Writer::new(&trunk, decoding, on_text))
            .collect();
        let (mut active, mut logits) = (Vec::new(), Vec::new());
        for ((prompt, _), writer) in prompts.iter().zip(&mut writers) {
            self.after_prompt(prompt, |model, context, last| {
                if !writer.is_done() && prompt.len() < context_limit {
                    logits.extend(model.logits(&last)?);
                    active.push((
                        Sequence { context: context.try_clone()?, set: model.set_after(context) },
                        writer,
                    ));
                }
                Ok(())
            })?;
        }
        while !active.is_empty() {
            let mut tokens = Vec::new();
            for ((sequence, writer), logits) in std::mem::take(&mut active).into_iter().zip(logits) {
                let token = writer.write(logits, None)?;
                if !writer.is_done() && sequence.context.tokens.len() + 1 < context_limit {
                    tokens.push(token);
                    active.push((sequence, writer));
                }
            }
            logits = self.decode_batch(active.iter_mut().map(|(sequence, _)| sequence).collect(), &tokens)?;
        }
        Ok(writers.into_iter().map(|writer| writer.reply).collect())
    }

    /// Appends one of `tokens` to each sequence, and returns the logits that follow it.
    pub(super) fn decode_batch(
        &mut self,
        mut sequences: Vec<&mut Sequence>,
        tokens: &[u32],
    ) -> Result<Vec<Vec<f32>>> {
        if sequences.is_empty() {
            return Ok(Vec::new());
        }
        let mut pass =
            self.pool.begin_batch(&sequences.iter().map(|sequence| &sequence.set).collect::<Vec<_>>())?;
        let Network::Pretrained(sited) = self.network() else {
            return Err(Error::Unsupported("a byte trunk generates one sequence at a time".into()));
        };
        sequences.iter_mut().zip(tokens).for_each(|(sequence, token)| sequence.context.tokens.push(*token));
        let mut caches =
            Caches::Batch(sequences.into_iter().map(|sequence| &mut sequence.context.caches[..]).collect());
        let lower = sited.lower(tokens, &mut caches)?;
        self.logits(&sited.upper(tokens, lower, &mut caches, Some(&mut pass))?)
    }
}
