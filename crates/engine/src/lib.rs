//! The models: a frozen trunk, the pool of experts that learns on top of it, and the encoders of search.

mod adapter;
mod bert;
mod checkpoint;
pub mod corpus;
mod error;
mod model;
mod optimiser;
mod packs;
mod pool;
mod sealed;
#[cfg(test)]
mod tests;
mod trunk;

pub use bert::{Embedder, Reranker};
pub use error::{Error, Result};
pub use kernels::threads::{
    Foreground, confine_candle, foreground, in_background, interruptible, set_background_share,
};
pub use kernels::{Gpu, GpuError, Hardware, release_gpu_memory};
pub use model::{Decoding, Example, Excerpt, Goal, Model, Pace, Reply, Speed, Thinking, Tuner};
pub use optimiser::Optimiser;
pub use pool::{ExpertRecord, Growth, PoolShape, PoolState, Shelf, ShelfError, Tier};
pub use trunk::{Bits, ByteShape, Message, Role, Trunk, check_chat_template, check_model};
