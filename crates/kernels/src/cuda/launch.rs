//! Launching a kernel on tensors.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use candle_core::cuda::cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use candle_core::cuda::cudarc::driver::{CudaFunction, CudaStream, DevicePtr, LaunchConfig, PushKernelArg};
use candle_core::cuda::{CudaStorageSlice, WrapErr};
use candle_core::{DType, Error, Result, Shape, Storage, Tensor, bail};
use parking_lot::Mutex;

use super::abi::{AttentionShape, BLOCK_SIZE, WARP_SIZE};
use super::device::{PTX, get_runtime};
use super::graph;

static FUNCTIONS: Mutex<BTreeMap<&str, Arc<CudaFunction>>> = Mutex::new(BTreeMap::new());

/// Large enough for any parameter. The driver reads as many of its first bytes as the kernel declares.
pub(super) type Words = [u32; 8];

pub(super) struct Argument {
    pub words: Words,
    /// The tensor whose address `words` holds, if it is one.
    pub tensor: Option<Tensor>,
}

pub(super) trait ToArgument {
    fn to_argument(&self) -> Result<Argument>;
}

impl ToArgument for u64 {
    fn to_argument(&self) -> Result<Argument> {
        Ok(Argument { words: bytemuck::cast([*self, 0, 0, 0]), tensor: None })
    }
}

fn convert_to_int(value: usize) -> Result<u32> {
    let int = i32::try_from(value)
        .map_err(|_| Error::msg(format!("{value} does not fit a kernel's int parameter")));
    int.map(i32::cast_unsigned)
}

impl ToArgument for usize {
    fn to_argument(&self) -> Result<Argument> {
        u64::from(convert_to_int(*self)?).to_argument()
    }
}

impl ToArgument for f32 {
    fn to_argument(&self) -> Result<Argument> {
        u64::from(self.to_bits()).to_argument()
    }
}

impl ToArgument for bool {
    fn to_argument(&self) -> Result<Argument> {
        u64::from(*self).to_argument()
    }
}

impl ToArgument for AttentionShape {
    fn to_argument(&self) -> Result<Argument> {
        let mut words = self.list_fields().map(|_| 0);
        for (word, (_, value)) in words.iter_mut().zip(self.list_fields()) {
            *word = convert_to_int(value)?;
        }
        Ok(Argument { words, tensor: None })
    }
}

impl ToArgument for Tensor {
    fn to_argument(&self) -> Result<Argument> {
        Ok(Argument { tensor: Some(self.clone()), ..get_address(self)?.to_argument()? })
    }
}

/// `None` is a null pointer.
impl<T: ToArgument> ToArgument for Option<T> {
    fn to_argument(&self) -> Result<Argument> {
        self.as_ref().map_or_else(|| 0u64.to_argument(), T::to_argument)
    }
}

impl<T: ToArgument> ToArgument for &T {
    fn to_argument(&self) -> Result<Argument> {
        T::to_argument(self)
    }
}

pub(super) const NULL: Option<&Tensor> = None;

/// The device address of a contiguous tensor's first element.
pub(super) fn get_address(tensor: &Tensor) -> Result<u64> {
    let ((storage, layout), stream) = (tensor.storage_and_layout(), &get_runtime()?.stream);
    let (Storage::Cuda(storage), true) = (&*storage, layout.is_contiguous()) else {
        bail!("kernels take contiguous tensors on the GPU, not {layout:?} on {:?}", tensor.device());
    };
    let start = match &storage.slice {
        CudaStorageSlice::F32(slice) => slice.device_ptr(stream).0,
        CudaStorageSlice::F16(slice) => slice.device_ptr(stream).0,
        CudaStorageSlice::BF16(slice) => slice.device_ptr(stream).0,
        CudaStorageSlice::U8(slice) => slice.device_ptr(stream).0,
        CudaStorageSlice::U32(slice) => slice.device_ptr(stream).0,
        CudaStorageSlice::I64(slice) => slice.device_ptr(stream).0,
        _ => bail!("no kernel takes {:?}", tensor.dtype()),
    };
    Ok(start + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

/// Memory for a kernel to fill.
pub(super) fn alloc_uninit(shape: impl Into<Shape>, dtype: DType) -> Result<Tensor> {
    // SAFETY: the host never reads it in place, and any bits are a valid number of each of these types.
    let tensor = unsafe { Tensor::empty(shape, dtype, &get_runtime()?.device) }?;
    graph::record_allocation(&tensor);
    Ok(tensor)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Grid {
    pub blocks: [usize; 3],
    /// Dynamic shared memory. It must be the same in every launch of one kernel.
    pub shared_bytes: usize,
}

impl Grid {
    /// A thread for each of `count` items.
    pub(super) fn for_threads(count: usize) -> Self {
        [count.div_ceil(BLOCK_SIZE), 1, 1].into()
    }

    /// A warp for each of `count` items.
    pub(super) fn for_warps(count: usize) -> Self {
        Self::for_threads(count * WARP_SIZE)
    }
}

impl From<[usize; 3]> for Grid {
    fn from(blocks: [usize; 3]) -> Self {
        Self { blocks, shared_bytes: 0 }
    }
}

pub(super) struct Launch {
    pub kernel: &'static str,
    pub grid: Grid,
    pub arguments: Vec<Argument>,
}

impl Launch {
    pub(super) fn run(self) -> Result<()> {
        if !self.grid.blocks.contains(&0) {
            self.enqueue(&get_runtime()?.stream)?;
            graph::record_launch(self);
        }
        Ok(())
    }

    pub(super) fn enqueue(&self, stream: &CudaStream) -> Result<()> {
        let function = self.load_function()?;
        let mut builder = stream.launch_builder(&function);
        for argument in &self.arguments {
            builder.arg(&argument.words);
        }
        let config = LaunchConfig {
            grid_dim: self.grid.blocks.map(|count| count as u32).into(),
            block_dim: (BLOCK_SIZE as u32, 1, 1),
            shared_mem_bytes: self.grid.shared_bytes as u32,
        };
        // SAFETY: a kernel stays within the sizes among its arguments, which its op takes from the shapes of the very
        // tensors that it passes. A tensor that is dropped next is freed on the compute stream, and so after the kernel.
        unsafe { builder.launch(config) }.w().map(drop)
    }

    fn load_function(&self) -> Result<Arc<CudaFunction>> {
        match FUNCTIONS.lock().entry(self.kernel) {
            Entry::Occupied(entry) => Ok(Arc::clone(entry.get())),
            Entry::Vacant(entry) => {
                let (function, shared_bytes) =
                    (get_runtime()?.module.load_function(self.kernel).w()?, self.grid.shared_bytes as i32);
                function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes).w()?;
                Ok(Arc::clone(entry.insert(function.into())))
            }
        }
    }
}

/// The kernels in the module that this process has never launched.
pub(super) fn list_unlaunched_kernels() -> Vec<&'static str> {
    let names = PTX.split(".entry ").skip(1).filter_map(|entry| Some(entry.split_once('(')?.0));
    names.filter(|name| !FUNCTIONS.lock().contains_key(name)).collect()
}

/// Queues the kernel of that name on a grid, with its arguments in order.
macro_rules! launch {
    ($kernel:expr, $grid:expr; $($argument:expr),+ $(,)?) => {
        $crate::cuda::launch::Launch {
            kernel: $kernel,
            grid: $grid.into(),
            arguments: vec![$($crate::cuda::launch::ToArgument::to_argument(&$argument)?),+],
        }
        .run()
    };
}
pub(super) use launch;
