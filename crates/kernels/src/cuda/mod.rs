//! The same ops on an NVIDIA GPU. Each public op checks its shapes, and comes here if its tensors are on one.
//!
//! Every thread queues its work on one stream, so ops run in the order of their calls and none waits for its
//! result. The kernels are in `cuda/`, beside `src/`.

mod abi;
pub(crate) mod attention;
mod device;
pub(crate) mod elementwise;
pub(crate) mod graph;
pub(crate) mod halting;
mod launch;
pub(crate) mod loss;
pub(crate) mod matmul;
pub(crate) mod mixture;
pub(crate) mod norm;
pub(crate) mod op;
pub(crate) mod optimiser;
mod self_test;
pub(crate) mod transfer;

use std::sync::OnceLock;

use candle_core::Result;

pub(crate) use self::device::{is_out_of_memory, open_gpu, release_memory};

const _: () = assert!(abi::NO_SLOT == crate::NO_CHOICE);

/// As `OnceLock::get_or_init`, for an `initialize` that may fail.
pub(crate) fn get_or_try_init<T>(cell: &OnceLock<T>, initialize: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => initialize().map(|value| cell.get_or_init(|| value)),
    }
}
