//! Reading a text chunk by chunk, with the experts for each chunk chosen by the one before it.

use std::ops::Range;

use candle_core::Tensor;
use kernels::{DecodeGraph, KvCache, copy_all_to_host};

use super::{Model, Network};
use crate::pool::{Pass, WorkingSet};
use crate::trunk::{ByteTrunk, Caches, Depth};
use crate::{Error, Result, Trunk};

/// A GPU runs the layers below the pool on this many tokens at once, since one chunk is too few to fill it.
const GPU_PREFILL_TOKENS: usize = 2048;

/// A text read so far. Chunks begin at fixed positions, so cutting it short and reading on gives exactly
/// what reading the new text from its start would.
#[derive(Default)]
pub(super) struct Context {
    pub tokens: Vec<u32>,
    pub caches: Vec<KvCache>,
    /// On a byte trunk that halts, the rows that each position took.
    pub depths: Vec<u8>,
    /// For each position, its demand for each expert.
    demand: Vec<Vec<f32>>,
}

impl Context {
    pub(super) fn new(trunk: &Trunk) -> Self {
        Self { caches: KvCache::for_layers(trunk.caches()), ..Self::default() }
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let caches = self.caches.iter().map(KvCache::try_clone).collect::<Result<_, _>>()?;
        Ok(Self {
            tokens: self.tokens.clone(),
            caches,
            depths: self.depths.clone(),
            demand: self.demand.clone(),
        })
    }

    pub(super) fn truncate(&mut self, positions: usize) {
        self.tokens.truncate(positions);
        self.demand.truncate(positions);
        self.depths.truncate(positions);
        self.caches.iter_mut().for_each(|cache| cache.truncate(positions));
    }

    pub(super) fn demand_in(&self, positions: Range<usize>) -> Vec<f32> {
        let add = |sum: Vec<f32>, demand: Vec<f32>| sum.iter().zip(demand).map(|(a, b)| a + b).collect();
        self.demand[positions].iter().cloned().reduce(add).unwrap_or_default()
    }
}

impl Model {
    /// The working set for the context's next position, and where that chunk ends.
    fn next_chunk(&self, context: &Context) -> (WorkingSet, usize) {
        let shape = &self.pool.state.shape;
        let (mut set, mut chunk) = (self.pool.first_set(), 0..shape.first_chunk);
        while chunk.end <= context.tokens.len() {
            let demand = context.demand_in(chunk.clone());
            match chunk.start {
                0 => set = WorkingSet::best(&demand, shape, chunk.end),
                _ => set.revise(&demand, shape, chunk.end),
            }
            chunk = chunk.end..chunk.end + shape.chunk;
        }
        (set, chunk.end)
    }

    /// The working set that the end of a text asks for, with no margin and no dwell.
    pub(super) fn set_after(&self, context: &Context) -> WorkingSet {
        let (shape, end) = (&self.pool.state.shape, context.tokens.len());
        WorkingSet::best(&context.demand_in(end.saturating_sub(shape.chunk)..end), shape, end)
    }

    /// Reads on, and gives the head's input for each token. `lower` is the lower layers' output for
    /// these tokens, where it is already known.
    pub(super) fn read(
        &mut self,
        context: &mut Context,
        tokens: &[u32],
        lower: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (total, limit) = (context.tokens.len() + tokens.len(), self.trunk.longest_context());
        if total > limit {
            return Err(Error::TooLong { tokens: total, limit });
        }
        if lower.is_none()
            && self.hardware().device().is_cuda()
            && matches!(self.network(), Network::Pretrained(_))
        {
            return self.read_in_batches(context, tokens);
        }
        let (mut states, mut done) = (Vec::new(), 0);
        while done < tokens.len() {
            let (set, end) = self.next_chunk(context);
            let chunk = &tokens[done..tokens.len().min(done + end - context.tokens.len())];
            let mut pass = self.pool.begin(&set, false)?;
            let lower = lower.map(|lower| lower.narrow(0, done, chunk.len())).transpose()?;
            states.push(self.advance(context, chunk, lower, &mut pass)?);
            done += chunk.len();
        }
        Ok(Tensor::cat(&states, 0)?)
    }

    fn read_in_batches(&mut self, context: &mut Context, tokens: &[u32]) -> Result<Tensor> {
        let mut states = Vec::new();
        for batch in tokens.chunks(GPU_PREFILL_TOKENS) {
            let lower = self.run_lower(batch, self.embed(batch)?, &mut context.caches)?;
            states.push(self.read(context, batch, Some(&lower))?);
        }
        Ok(Tensor::cat(&states, 0)?)
    }

    /// Reads tokens with the experts of `pass`.
    pub(super) fn advance(
        &self,
        context: &mut Context,
        tokens: &[u32],
        lower: Option<Tensor>,
        pass: &mut Pass,
    ) -> Result<Tensor> {
        let lower =
            lower.map_or_else(|| self.run_lower(tokens, self.embed(tokens)?, &mut context.caches), Ok)?;
        let (states, statistics) = self.run_upper(tokens, lower, &mut context.caches, pass, true)?;
        self.extend_context(context, tokens, &copy_all_to_host(&statistics)?, pass)?;
        Ok(states)
    }

    /// As `advance`, for the few tokens of one decoding step, and returns their logits.
    pub(super) fn decode(
        &self,
        context: &mut Context,
        tokens: &[u32],
        session: &mut DecodeSession,
    ) -> Result<Vec<Vec<f32>>> {
        let (DecodeSession { graph, pass }, embeddings) = (session, self.embed(tokens)?);
        let outputs = graph.run(&embeddings, &mut context.caches, |embeddings, caches| -> Result<_> {
            let lower = self.run_lower(tokens, embeddings.clone(), caches)?;
            // A CUDA graph cannot end early.
            let (states, statistics) =
                self.run_upper(tokens, lower, caches, pass, embeddings.device().is_cpu())?;
            Ok([vec![self.apply_head(&states)?], statistics].concat())
        })?;
        self.extend_context(context, tokens, &outputs[1..], pass)?;
        Ok(outputs[0].to_vec2()?)
    }

    fn embed(&self, tokens: &[u32]) -> Result<Tensor> {
        match self.network() {
            Network::Pretrained(sited) => sited.decoder.embed(tokens),
            Network::Byte(_) => ByteTrunk::embed(tokens, &self.pool.trunk[0].weights),
        }
    }

    /// The layers that need no pass. A byte trunk has none.
    fn run_lower(&self, tokens: &[u32], embeddings: Tensor, caches: &mut [KvCache]) -> Result<Tensor> {
        match self.network() {
            Network::Pretrained(sited) => sited.run_lower(tokens, embeddings, &mut Caches::Single(caches)),
            Network::Byte(_) => Ok(embeddings),
        }
    }

    /// The head's input, and the statistics that `extend_context` takes once they are on the host: the pass's routing,
    /// and last, if positions halt, the rows that each took.
    fn run_upper(
        &self,
        tokens: &[u32],
        lower: Tensor,
        caches: &mut [KvCache],
        pass: &mut Pass,
        early_exit: bool,
    ) -> Result<(Tensor, Vec<Tensor>)> {
        let (states, taken) = match self.network() {
            Network::Pretrained(sited) => {
                (sited.upper(tokens, lower, &mut Caches::Single(caches), Some(pass))?, None)
            }
            Network::Byte(byte) => {
                let rows = self.fixed_rows.unwrap_or(byte.shape.most_rows);
                let depth = Depth { rows, halting: self.fixed_rows.is_none(), early_exit };
                let ran = byte.forward(lower, Some(caches), depth, pass)?;
                (ran.states(), ran.taken)
            }
        };
        Ok((states, pass.take_routing().into_iter().chain(taken).collect()))
    }

    fn extend_context(
        &self,
        context: &mut Context,
        tokens: &[u32],
        statistics: &[Tensor],
        pass: &Pass,
    ) -> Result<()> {
        let (routing, taken) = statistics.as_chunks::<2>();
        if let [taken] = taken {
            context.depths.extend(taken.to_vec1::<u8>()?);
        }
        context.demand.extend(pass.compute_demand(routing)?);
        context.tokens.extend(tokens);
        Ok(())
    }

    pub(super) fn begin_decoding(&mut self, set: &WorkingSet) -> Result<DecodeSession> {
        Ok(DecodeSession { graph: DecodeGraph::default(), pass: self.pool.begin(set, false)? })
    }
}

/// Decoding steps with one working set. The graph refers to the slots of the pass, so the two live equally long.
pub(super) struct DecodeSession {
    graph: DecodeGraph,
    pass: Pass,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::recorded::Recorded;
    use crate::tests::tiny::{TEXTS, Tiny, hardware};
    use crate::{Bits, Hardware};

    #[test]
    fn decoding_token_by_token_gives_the_logits_of_one_pass() {
        let family = |name| Recorded::named(name).tiny(Bits::Eight);
        // Gemma uses candle's own ops, so a GPU cannot replay it.
        for (tiny, is_replayable) in [
            (Tiny::new(Bits::Four), true),
            (Tiny::byte(), true),
            (family("qwen3"), true),
            (family("gemma4"), false),
        ] {
            let (mut model, tokens) =
                (tiny.fresh(0).0, tiny.trunk.vocabulary.encode(&TEXTS[0][..20]).unwrap());
            tiny.train(&mut model, 1);
            let mut session = model.begin_decoding(&model.pool.first_set()).unwrap();
            let (mut whole, mut stepped) = (Context::new(&tiny.trunk), Context::new(&tiny.trunk));
            let states = model.advance(&mut whole, &tokens, None, &mut session.pass).unwrap();
            let logits: Vec<_> = tokens
                .chunks(1)
                .flat_map(|token| model.decode(&mut stepped, token, &mut session).unwrap())
                .collect();
            assert_eq!(logits, model.logits(&states).unwrap());
            assert_eq!((stepped.depths, stepped.demand), (whole.depths, whole.demand));
            assert_eq!(
                session.graph.count_graphs(),
                usize::from(is_replayable && hardware() != Hardware::Cpu)
            );
        }
    }
}
