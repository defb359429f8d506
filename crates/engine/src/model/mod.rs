//! A trunk with a pool on it. Chat, scoring and learning share its one forward pass.

mod batch;
mod context;
mod decoding;
mod excerpt;
mod pretrained;
mod sampling;
mod thinking;
mod timing;
mod training;
mod tuning;

use std::path::PathBuf;
use std::sync::Arc;

use candle_core::Tensor;
use kernels::{Target, cross_entropy, head_losses};

use self::context::Context;
pub use self::excerpt::Excerpt;
use self::pretrained::Sited;
pub use self::sampling::{Decoding, Reply};
pub use self::thinking::Thinking;
pub use self::timing::Speed;
pub use self::training::{Goal, Pace};
#[cfg(test)]
pub(crate) use self::tuning::Slope;
pub use self::tuning::{Example, Tuner};
use crate::adapter::Adapter;
use crate::pool::{Pool, Seed};
use crate::trunk::{Body, ByteTrunk};
use crate::{Error, Hardware, PoolShape, PoolState, Result, Shelf, Tier, Trunk};

pub struct Model {
    pub(crate) trunk: Arc<Trunk>,
    pub(crate) pool: Pool,
    pub(crate) adapter: Adapter,
    /// The last prompt, so that the next one need not read their common start again.
    prompt: Context,
    /// Set only to time a byte trunk at a known depth.
    fixed_rows: Option<usize>,
}

/// A trunk together with where its pool sits.
enum Network<'a> {
    Pretrained(Sited<'a>),
    Byte(&'a ByteTrunk),
}

impl<'a> Network<'a> {
    fn of(trunk: &'a Trunk, shape: &PoolShape, adapter: &'a Adapter) -> Self {
        match &trunk.body {
            Body::Pretrained(decoder) => Self::Pretrained(Sited::new(decoder, shape, adapter)),
            Body::Byte(byte) => Self::Byte(byte),
        }
    }

    fn seed(&self) -> Result<Seed> {
        match self {
            Self::Pretrained(sited) => Ok(sited.seed()),
            Self::Byte(byte) => byte.seed(),
        }
    }
}

impl Model {
    /// Shelves a new pool for this trunk. A pretrained trunk predicts exactly the same with it as without.
    pub fn create(trunk: &Trunk, shape: &PoolShape, shelf: Arc<dyn Shelf>) -> Result<PoolState> {
        Pool::create(shape, Network::of(trunk, shape, &Adapter::default()).seed()?, shelf)
    }

    /// Opens a pool, and the adapter if the shelf has one. Beside its resident experts, `cache_size` more are kept in memory.
    pub fn open(
        trunk: Arc<Trunk>,
        state: PoolState,
        shelf: Arc<dyn Shelf>,
        cache_size: usize,
    ) -> Result<Self> {
        let device = trunk.hardware.device();
        let (adapter, pool) =
            (Adapter::open(&*shelf, device)?, Pool::open(state, shelf, device, cache_size)?);
        if matches!(trunk.body, Body::Byte(_)) == pool.trunk.is_empty() {
            return Err(Error::Mismatch("its pool was made for another trunk".into()));
        }
        Ok(Self { prompt: Context::new(&trunk), trunk, pool, adapter, fixed_rows: None })
    }

    /// A tuned trunk's output for built-in text tells of its examples, so it is not kept beside the trunk,
    /// which homes may share, but here.
    pub fn keep_tuned_states_in(&mut self, folder: PathBuf) {
        self.adapter.folder = Some(folder);
    }

    /// On a GPU, experts that stop being resident stay in its memory, up to this many bytes of them.
    pub fn set_gpu_cache_size(&mut self, bytes: usize) -> Result<()> {
        if self.hardware() != Hardware::Cpu {
            self.pool.set_device_cache_size(bytes)?;
        }
        Ok(())
    }

    /// Writes what learning has changed to the shelf, and gives the state that goes with it.
    pub fn flush(&mut self) -> Result<PoolState> {
        self.pool.flush()
    }

    pub fn trunk(&self) -> &Arc<Trunk> {
        &self.trunk
    }

    pub fn hardware(&self) -> Hardware {
        self.trunk.hardware
    }

    pub fn tier(&self, expert: u32) -> Tier {
        self.pool.tier(expert)
    }

    pub fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(self.trunk.vocabulary.encode(text)?.len())
    }

    /// Tokens that the model attends to at once. A byte trunk's context grows as it learns.
    pub fn context_limit(&self) -> usize {
        self.pool.state.context.min(self.trunk.longest_context())
    }

    /// Drops what is kept of the last prompt.
    pub fn forget_prompt(&mut self) {
        self.prompt = Context::new(&self.trunk);
    }

    fn network(&self) -> Network<'_> {
        Network::of(&self.trunk, &self.pool.state.shape, &self.adapter)
    }

    fn apply_head(&self, states: &Tensor) -> Result<Tensor> {
        Ok(match &self.trunk.body {
            Body::Pretrained(decoder) => decoder.head.forward(states)?,
            Body::Byte(_) => ByteTrunk::logits(states, &self.pool.trunk[0].weights)?,
        })
    }

    fn logits(&self, states: &Tensor) -> Result<Vec<Vec<f32>>> {
        Ok(self.apply_head(states)?.to_vec2()?)
    }

    /// The nats that each row of `states` spends on its target.
    fn losses(&self, states: &Tensor, targets: &[u32]) -> Result<Tensor> {
        Ok(match &self.trunk.body {
            Body::Pretrained(decoder) => head_losses(states, &decoder.head, Target::Tokens(targets))?,
            Body::Byte(_) => {
                cross_entropy(&ByteTrunk::logits(states, &self.pool.trunk[0].weights)?, targets)?
            }
        })
    }
}
