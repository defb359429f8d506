//! Decoding steps that a GPU replays as CUDA graphs.

use candle_core::{Error, Tensor};

use crate::KvCache;
use crate::hardware::dispatch_cuda;

/// Runs the same decoding step on one input after another. A GPU replays each shape of input as a CUDA graph once it
/// has seen the step repeat; the CPU only calls the step.
#[derive(Default)]
pub struct DecodeGraph {
    #[cfg(feature = "cuda")]
    graphs: crate::cuda::graph::Graphs,
}

impl DecodeGraph {
    /// Returns the outputs of `run_step(input, caches)`, on the host.
    ///
    /// A replay does not call `run_step`, which must therefore do nothing but compute its outputs and append one
    /// position to every cache for each row of `input`. It must not read a tensor on the host, and must use the same
    /// weights and slots in every call, which the caller keeps alive. A step that uses any of candle's own ops is
    /// never replayed.
    pub fn run<E: From<Error>>(
        &mut self,
        input: &Tensor,
        caches: &mut [KvCache],
        run_step: impl FnOnce(&Tensor, &mut [KvCache]) -> Result<Vec<Tensor>, E>,
    ) -> Result<Vec<Tensor>, E> {
        dispatch_cuda!(input, self.graphs.run(input, caches, run_step));
        run_step(input, caches)
    }

    /// The number of input shapes that are being replayed.
    pub fn count_graphs(&self) -> usize {
        cfg_select! {
            feature = "cuda" => self.graphs.count_ready(),
            _ => 0,
        }
    }
}
