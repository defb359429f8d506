//! The key-value caches that a pass of the decoder reads and extends.

use candle_core::Tensor;
use kernels::{Attention, KvCache};

use crate::Result;

/// Each slice has a cache for every layer.
pub(crate) enum Caches<'a> {
    /// The rows are a whole text, and gradients can flow.
    None,
    /// The rows follow the positions in these caches.
    Single(&'a mut [KvCache]),
    /// Each row follows the positions in its own caches.
    Batch(Vec<&'a mut [KvCache]>),
}

impl Caches<'_> {
    pub(super) fn attend(&mut self, layer: usize, attention: &Attention, qkv: &Tensor) -> Result<Tensor> {
        Ok(match self {
            Self::None => attention.forward(qkv)?,
            Self::Single(caches) => attention.forward_cached(qkv, &mut caches[layer])?,
            Self::Batch(sequences) => attention
                .forward_batched(qkv, sequences.iter_mut().map(|caches| &mut caches[layer]).collect())?,
        })
    }
}
