//! The arithmetic of Perennial's models, as candle custom ops with their backward.
//!
//! Every op takes and returns `f32` matrices with one row per position, and runs where its tensors are. Outside
//! training, a row's result never depends on how many rows are computed with it, nor on the number of threads:
//! cached prompts, drafted tokens and rolled-back snapshots reproduce bit for bit because of that.
#![allow(unsafe_code)]

mod activation;
mod adamw;
mod attention;
mod balance;
mod bytes;
#[cfg(feature = "cuda")]
mod cuda;
mod frozen;
mod gemm;
mod graph;
mod halting;
mod hardware;
mod loss;
mod low_rank;
mod math;
mod matmul;
mod mixture;
mod norm;
mod op;
mod output;
mod route;
mod simd;
mod slot;
pub mod threads;

pub use activation::{GatedActivation, geglu, gelu, sigmoid, swiglu};
pub use adamw::{AdamW, adamw, squared_norm};
pub use attention::{Attention, KvCache, Rotary};
pub use balance::{BalanceLoss, softmax_rows};
pub use bytes::Bytes;
pub use frozen::{Frozen, Precision, ProjectionInput};
pub use graph::DecodeGraph;
pub use halting::{HaltingState, PonderLoss};
pub use hardware::{
    Gpu, GpuError, Hardware, copy_all_to_host, copy_to_device, is_out_of_memory, release_gpu_memory,
};
pub use loss::{OutputLayer, Target, cross_entropy, head_losses};
pub use low_rank::low_rank;
pub use matmul::{linear, linear_add};
pub use mixture::mixture;
pub use norm::{layer_norm, rms_norm, rms_norm_heads, root_mean_square};
pub use op::{add, add_residual, checkpoint, choose_rows, scale_rows};
pub use route::{NO_CHOICE, Router, Routing};
pub use simd::Isa;
pub use slot::Slot;
