//! Copies between the host and the GPU, through pinned buffers and on a stream of their own.

use std::sync::{Arc, OnceLock};

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::{CudaEvent, CudaStream, PinnedHostSlice, result};
use candle_core::{DType, Device, Result, Tensor, bail};
use parking_lot::{Mutex, MutexGuard};

use super::device::get_runtime;
use super::get_or_try_init;
use super::launch::{alloc_uninit, get_address, launch};
use super::op::to_operand;
use crate::op::values;

/// The host fills one buffer while the GPU drains the others.
const BUFFER_COUNT: usize = 8;
const BUFFER_VALUES: usize = 1 << 20;
/// Blocks that copy each tensor in `copy_all_to_host`.
const GATHER_BLOCKS: usize = 32;

static COPY_STREAM: OnceLock<Mutex<CopyStream>> = OnceLock::new();

struct CopyStream {
    stream: Arc<CudaStream>,
    /// Each with the end of the last copy that used it, oldest first.
    buffers: Vec<(PinnedHostSlice<f32>, CudaEvent)>,
}

impl CopyStream {
    /// What the stream does next follows every kernel that has been queued: they may use the memory that it will.
    fn lock_after_kernels() -> Result<MutexGuard<'static, Self>> {
        let compute_stream = &get_runtime()?.stream;
        let open = || {
            let context = compute_stream.context();
            // SAFETY: any bits are a valid `f32`, and each copy reads only what was written for it.
            let pinned = || unsafe { context.alloc_pinned_with_flags(BUFFER_VALUES, 0) };
            let buffers = (0..BUFFER_COUNT).map(|_| Ok((pinned().w()?, context.new_event(None).w()?)));
            Ok(Mutex::new(Self {
                stream: context.new_stream().w()?,
                buffers: buffers.collect::<Result<_>>()?,
            }))
        };
        let copy_stream = get_or_try_init(&COPY_STREAM, open)?.lock();
        copy_stream.stream.join(compute_stream).w()?;
        Ok(copy_stream)
    }

    /// Lends the buffer that has been idle longest to `copy`, which queues a copy from or to it.
    fn with_buffer(&mut self, copy: impl FnOnce(&mut [f32], &CudaStream) -> Result<()>) -> Result<()> {
        self.buffers.rotate_left(1);
        let (buffer, drained) = &mut self.buffers[BUFFER_COUNT - 1];
        drained.synchronize().w()?;
        copy(buffer.as_mut_slice().w()?, &self.stream)?;
        drained.record(&self.stream).w()
    }
}

/// The end of a copy to the GPU. Kernels that are queued after this is waited for, or dropped, follow the copy.
pub(super) struct CopyEvent(Option<CudaEvent>);

impl CopyEvent {
    pub(super) fn wait(mut self) -> Result<()> {
        self.block_compute_stream()
    }

    fn block_compute_stream(&mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), |event| get_runtime()?.stream.wait(&event).w())
    }
}

impl Drop for CopyEvent {
    fn drop(&mut self) {
        // If this fails, the GPU is lost and so is every later op.
        self.block_compute_stream().ok();
    }
}

fn get_chunk_address(start: u64, index: usize) -> u64 {
    start + (index * BUFFER_VALUES * size_of::<f32>()) as u64
}

pub(super) fn upload(from: &Tensor, to: &Tensor) -> Result<CopyEvent> {
    if (from.elem_count(), DType::F32) != (to.elem_count(), to.dtype()) {
        bail!("{:?} does not fit {:?} on the GPU", from.shape(), to.shape());
    }
    let (start, mut copy_stream) = (get_address(to)?, CopyStream::lock_after_kernels()?);
    for (index, chunk) in values(from)?.chunks(BUFFER_VALUES).enumerate() {
        copy_stream.with_buffer(|buffer, stream| {
            let buffer = &mut buffer[..chunk.len()];
            buffer.copy_from_slice(chunk);
            // SAFETY: the chunk lies within `to`, which `CopyEvent` keeps from being used or freed too early, and
            // the buffer is not lent again until the copy has ended.
            unsafe { result::memcpy_htod_async(get_chunk_address(start, index), buffer, stream.cu_stream()) }
                .w()
        })?;
    }
    Ok(CopyEvent(Some(copy_stream.stream.record_event(None).w()?)))
}

pub(crate) fn copy_to_gpu(tensor: &Tensor) -> Result<Tensor> {
    let copy = alloc_uninit(tensor.shape(), DType::F32)?;
    upload(tensor, &copy)?.wait()?;
    Ok(copy)
}

pub(crate) fn copy_to_host(tensor: &Tensor) -> Result<Tensor> {
    let (tensor, mut copy) = (to_operand(tensor)?, vec![0.0; tensor.elem_count()]);
    let (start, mut copy_stream) = (get_address(&tensor)?, CopyStream::lock_after_kernels()?);
    for (index, chunk) in copy.chunks_mut(BUFFER_VALUES).enumerate() {
        copy_stream.with_buffer(|buffer, stream| {
            let buffer = &mut buffer[..chunk.len()];
            // SAFETY: the chunk lies within the tensor, and the copy ends before the buffer is read.
            unsafe { result::memcpy_dtoh_async(buffer, get_chunk_address(start, index), stream.cu_stream()) }
                .w()?;
            stream.synchronize().w()?;
            chunk.copy_from_slice(buffer);
            Ok(())
        })?;
    }
    Tensor::from_vec(copy, tensor.shape(), &Device::Cpu)
}

/// Tells a kernel where several contiguous tensors are. The caller keeps them alive until it is launched.
pub(super) struct TensorList {
    pub addresses: Tensor,
    /// Each tensor's start in bytes if they were concatenated, and then the end of the last.
    pub offsets: Tensor,
}

fn count_bytes(tensor: &Tensor) -> usize {
    tensor.elem_count() * tensor.dtype().size_in_bytes()
}

impl TensorList {
    pub(super) fn upload(tensors: &[Tensor]) -> Result<Self> {
        let mut table = tensors
            .iter()
            .map(|tensor| Ok(get_address(tensor)?.cast_signed()))
            .collect::<Result<Vec<_>>>()?;
        table.push(0);
        for tensor in tensors {
            table.push(table[table.len() - 1] + count_bytes(tensor) as i64);
        }
        let (table, count) = (Tensor::new(table, &get_runtime()?.device)?, tensors.len());
        Ok(Self { addresses: table.narrow(0, 0, count)?, offsets: table.narrow(0, count, count + 1)? })
    }
}

pub(crate) fn copy_all_to_host(tensors: &[Tensor]) -> Result<Vec<Tensor>> {
    let tensors = tensors.iter().map(|tensor| tensor.detach().contiguous()).collect::<Result<Vec<_>>>()?;
    let (list, buffer) = (
        TensorList::upload(&tensors)?,
        alloc_uninit(tensors.iter().map(count_bytes).sum::<usize>(), DType::U8)?,
    );
    launch!("gather_bytes", [GATHER_BLOCKS, tensors.len(), 1]; list.addresses, list.offsets, buffer)?;
    let bytes = buffer.to_vec1::<u8>()?;
    let mut remaining = &bytes[..];
    let split = |tensor: &Tensor| {
        let own;
        (own, remaining) = remaining.split_at(count_bytes(tensor));
        Tensor::from_raw_buffer(own, tensor.dtype(), tensor.dims(), &Device::Cpu)
    };
    tensors.iter().map(split).collect()
}
