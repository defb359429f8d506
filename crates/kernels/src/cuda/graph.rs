//! Replays a decoding step as one CUDA graph, since launching its kernels one by one takes longer than running them.
//!
//! All threads share one stream, so capturing that stream would capture their work too. Instead a step's launches are
//! recorded while it runs normally, and the graph is built from the recording, which keeps their tensors alive.
//!
//! A recording does not see candle's own ops or uploads. It is used only if the next step makes the same launches on
//! the same external tensors. The result of an unseen op cannot pass that check: the first recording still holds its
//! memory, so the second gets another address. Such a step keeps running normally.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::sys::CUgraphInstantiate_flags;
use candle_core::cuda::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
use candle_core::cuda::cudarc::driver::{CudaGraph, result};
use candle_core::{DType, Error, Result, Shape, Tensor};

use super::device::get_runtime;
use super::launch::{Argument, Grid, Launch, ToArgument, Words, alloc_uninit};
use super::transfer::copy_all_to_host;
use crate::KvCache;
use crate::threads::give_way;

/// Recordings in a row that may differ before a step counts as one that cannot be replayed. The first few also
/// upload weights and allocate caches.
const MAX_RECORDINGS: usize = 5;

thread_local! {
    static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) };
}

struct Recorder {
    position: Tensor,
    launches: Vec<Launch>,
    allocations: Vec<Tensor>,
}

pub(super) fn record_launch(launch: Launch) {
    RECORDER.with_borrow_mut(|recorder| recorder.as_mut().map(|recorder| recorder.launches.push(launch)));
}

pub(super) fn record_allocation(tensor: &Tensor) {
    RECORDER.with_borrow_mut(|recorder| {
        recorder.as_mut().map(|recorder| recorder.allocations.push(tensor.clone()))
    });
}

/// While a step is being recorded, the `u32` from which its kernels must read the position of its first row.
pub(super) fn get_position() -> Option<Tensor> {
    RECORDER.with_borrow(|recorder| recorder.as_ref().map(|recorder| recorder.position.clone()))
}

/// Ends the recording even if the step panics.
struct RecorderGuard;

impl Drop for RecorderGuard {
    fn drop(&mut self) {
        RECORDER.take();
    }
}

/// An argument, in a form that is equal between two runs of a step that can be replayed.
#[derive(PartialEq)]
enum Operand {
    /// A scalar, or the address of a tensor that existed before the step.
    Constant(Words),
    /// The index of one of the step's own allocations.
    Allocation(usize),
}

struct Recording {
    launches: Vec<Launch>,
    outputs: Vec<Tensor>,
    /// Each launch's kernel and grid, and then the operands of all launches and the outputs.
    signature: (Vec<(&'static str, Grid)>, Vec<Operand>),
}

impl Recording {
    fn new(Recorder { launches, allocations, .. }: Recorder, outputs: &[Tensor]) -> Result<Self> {
        let indices =
            allocations.iter().enumerate().map(|(index, tensor)| Ok((tensor.to_argument()?.words, index)));
        let indices = indices.collect::<Result<HashMap<_, _>>>()?;
        let describe = |Argument { words, tensor }: &Argument| match tensor.as_ref().and(indices.get(words)) {
            Some(index) => Operand::Allocation(*index),
            None => Operand::Constant(*words),
        };
        let output_arguments = outputs.iter().map(Tensor::to_argument).collect::<Result<Vec<_>>>()?;
        let arguments = launches.iter().flat_map(|launch| &launch.arguments).chain(&output_arguments);
        let kernels = launches.iter().map(|launch| (launch.kernel, launch.grid));
        let signature = (kernels.collect(), arguments.map(describe).collect());
        Ok(Self { launches, outputs: outputs.to_vec(), signature })
    }

    fn instantiate(&self) -> Result<CudaGraph> {
        let stream = get_runtime()?.stream.context().new_stream().w()?;
        stream.begin_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).w()?;
        let captured = self.launches.iter().try_for_each(|launch| launch.enqueue(&stream));
        let graph = stream.end_capture(CUgraphInstantiate_flags(0)).w();
        captured.and(graph)?.ok_or_else(|| Error::msg("the stream capture returned no graph"))
    }
}

enum State {
    Recording { previous: Option<Recording>, count: usize },
    Ready { graph: CudaGraph, recording: Recording, cache_addresses: Vec<u64> },
    Unsupported,
}

impl Default for State {
    fn default() -> Self {
        Self::Recording { previous: None, count: 0 }
    }
}

/// The step for one shape of input, with the buffers through which its graph reads that input and its position.
struct Step {
    input: Tensor,
    position: Tensor,
    state: State,
}

#[derive(Default)]
pub(crate) struct Graphs(HashMap<Vec<usize>, Step>);

/// The address of each cache, if all have `start` positions and room for `end`.
fn get_cache_addresses(caches: &[KvCache], start: usize, end: usize) -> Result<Option<Vec<u64>>> {
    let get_address =
        |cache: &KvCache| Ok(cache.gpu.get_address_for(end)?.filter(|_| cache.positions == start));
    caches.iter().map(get_address).collect()
}

impl Step {
    fn new(shape: &Shape) -> Result<Self> {
        let (input, position) = (alloc_uninit(shape, DType::F32)?, alloc_uninit(1, DType::U32)?);
        Ok(Self { input, position, state: State::default() })
    }

    /// Launches the graph and returns its outputs, unless there is none or a cache has moved or must grow.
    fn replay(&mut self, caches: &mut [KvCache], start: usize) -> Result<Option<Vec<Tensor>>> {
        let State::Ready { graph, recording, cache_addresses } = &self.state else { return Ok(None) };
        let end = start + self.input.dim(0)?;
        if get_cache_addresses(caches, start, end)?.as_ref() != Some(cache_addresses) {
            self.state = State::default();
            return Ok(None);
        }
        give_way()?;
        // SAFETY: `recording` holds every tensor that the graph's kernels take, the caller holds the slots that they
        // reach through a table, and each cache has room for the rows.
        unsafe { result::graph::launch(graph.cu_graph_exec(), get_runtime()?.stream.cu_stream()) }.w()?;
        caches.iter_mut().for_each(|cache| cache.positions = end);
        Ok(Some(recording.outputs.clone()))
    }

    /// Builds the graph if `recording` equals the previous one and has appended its rows to every cache.
    fn add_recording(&mut self, recording: Recording, caches: &[KvCache], start: usize) -> Result<()> {
        let State::Recording { previous, count } = std::mem::take(&mut self.state) else { return Ok(()) };
        let (is_repeated, end) = (
            previous.is_some_and(|previous| previous.signature == recording.signature),
            start + self.input.dim(0)?,
        );
        self.state = match get_cache_addresses(caches, end, end)? {
            Some(cache_addresses) if is_repeated => {
                State::Ready { graph: recording.instantiate()?, recording, cache_addresses }
            }
            _ if count + 1 < MAX_RECORDINGS => {
                State::Recording { previous: Some(recording), count: count + 1 }
            }
            _ => State::Unsupported,
        };
        Ok(())
    }
}

impl Graphs {
    pub(crate) fn run<E: From<Error>>(
        &mut self,
        input: &Tensor,
        caches: &mut [KvCache],
        run_step: impl FnOnce(&Tensor, &mut [KvCache]) -> std::result::Result<Vec<Tensor>, E>,
    ) -> std::result::Result<Vec<Tensor>, E> {
        let start = caches.first().map_or(0, |cache| cache.positions);
        let step = match self.0.entry(input.dims().to_vec()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Step::new(input.shape())?),
        };
        if matches!(step.state, State::Unsupported) || caches.iter().any(|cache| cache.positions != start) {
            return Ok(copy_all_to_host(&run_step(input, caches)?)?);
        }
        step.input.slice_set(&input.contiguous()?, 0, 0)?;
        step.position.slice_set(&Tensor::new(&[start as u32], input.device())?, 0, 0)?;
        if let Some(outputs) = step.replay(caches, start)? {
            return Ok(copy_all_to_host(&outputs)?);
        }

        RECORDER.set(Some(Recorder {
            position: step.position.clone(),
            launches: Vec::new(),
            allocations: Vec::new(),
        }));
        let _guard = RecorderGuard;
        let outputs = run_step(&step.input, caches)?;
        if let Some(recorder) = RECORDER.take() {
            step.add_recording(Recording::new(recorder, &outputs)?, caches, start)?;
        }
        Ok(copy_all_to_host(&outputs)?)
    }

    pub(crate) fn count_ready(&self) -> usize {
        self.0.values().filter(|step| matches!(step.state, State::Ready { .. })).count()
    }
}
