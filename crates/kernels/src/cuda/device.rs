//! Opening the GPU, and its memory pool.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use candle_core::cuda::cudarc::cublas::sys::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED;
use candle_core::cuda::cudarc::driver::sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
use candle_core::cuda::cudarc::driver::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY;
use candle_core::cuda::cudarc::driver::sys::{CUDA_VERSION, CUmemoryPool, cuDriverGetVersion};
use candle_core::cuda::cudarc::driver::{CudaContext, CudaModule, CudaStream, DriverError, result};
use candle_core::cuda::{CudaError, WrapErr};
use candle_core::{CudaDevice, Device, Error};

use super::self_test::run_self_test;
use crate::hardware::check_driver_version;
use crate::{Gpu, GpuError};

pub(super) const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
/// The first major compute capability with bf16 on its tensor cores.
const MIN_CAPABILITY: i32 = 8;
/// Holds the driver's full version on Linux. The driver API gives only the CUDA version that it supports.
const DRIVER_VERSION_FILE: &str = "/proc/driver/nvidia/version";

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

pub(super) struct Runtime {
    pub device: Device,
    pub stream: Arc<CudaStream>,
    pub module: Arc<CudaModule>,
}

pub(super) fn get_runtime() -> Result<&'static Runtime, Error> {
    RUNTIME.get().ok_or_else(|| Error::msg("the GPU was not opened through `Hardware::open_gpu`"))
}

/// Opens the first GPU, and returns it only if it has passed the self-test.
pub(crate) fn open_gpu(marker_path: Option<&Path>) -> Result<Gpu, GpuError> {
    let mut driver_version = 0;
    // SAFETY: the pointer is to a live `c_int`, and this call needs no initialised driver.
    unsafe { cuDriverGetVersion(&raw mut driver_version) }.result().w()?;
    check_driver_version(driver_version.cast_unsigned(), CUDA_VERSION)?;

    let context = CudaContext::new(0).w()?;
    let (name, capability) = (context.name().w()?, context.compute_capability().w()?);
    if capability.0 < MIN_CAPABILITY {
        return Err(GpuError::TooOld { name });
    }
    let device = create_runtime(&context)?.device.clone();

    let marker = marker_path.zip(compute_fingerprint(&context));
    if !marker
        .is_some_and(|(path, fingerprint)| std::fs::read(path).is_ok_and(|stored| stored == fingerprint))
    {
        let failures = run_self_test(&device)?;
        if !failures.is_empty() {
            return Err(GpuError::SelfTestFailed { name, failures: failures.join("; ") });
        }
        // Without the marker, the next start only repeats the self-test.
        marker.inspect(|(path, fingerprint)| drop(std::fs::write(path, fingerprint)));
    }
    let kernel_name = format!("cuda-{}.{}", capability.0, capability.1);
    Ok(Gpu { name, memory_bytes: context.total_mem().w()? as u64, kernel_name, device })
}

fn create_runtime(context: &CudaContext) -> Result<&'static Runtime, Error> {
    let device = CudaDevice::new_with_stream(context.ordinal())?;
    // SAFETY: the only other stream that runs anything is that of `transfer`, which orders itself against this one
    // by events.
    unsafe { device.disable_event_tracking() };
    // By default the driver unmaps freed memory whenever the host waits, and maps it again for the next op.
    let (pool, mut threshold) = (get_memory_pool(context).w()?, u64::MAX);
    // SAFETY: the pool is the device's own, and that attribute is a `u64`.
    unsafe {
        result::mem_pool::set_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut threshold).cast())
    }
    .w()?;
    let stream = device.cuda_stream();
    let module = stream.context().load_module(PTX.into()).w()?;
    Ok(RUNTIME.get_or_init(|| Runtime { device: Device::Cuda(device), stream, module }))
}

/// Identifies the driver, the GPU and the program. `None` if one of them cannot be identified.
fn compute_fingerprint(context: &CudaContext) -> Option<[u8; 8]> {
    let (program, mut hasher) = (std::env::current_exe().ok()?.metadata().ok()?, DefaultHasher::new());
    let driver = std::fs::read(DRIVER_VERSION_FILE).ok()?;
    (driver, context.uuid().ok()?.bytes, program.len(), program.modified().ok()?).hash(&mut hasher);
    Some(hasher.finish().to_le_bytes())
}

fn get_memory_pool(context: &CudaContext) -> Result<CUmemoryPool, DriverError> {
    // SAFETY: the handle comes from a live context.
    unsafe { result::device::get_default_mem_pool(context.cu_device()) }
}

pub(crate) fn release_memory() -> Result<(), Error> {
    let Some(Runtime { stream, .. }) = RUNTIME.get() else { return Ok(()) };
    stream.synchronize().w()?;
    // SAFETY: the pool is the device's own, and trimming leaves what is in use alone.
    unsafe { result::mem_pool::trim_to(get_memory_pool(stream.context()).w()?, 0) }.w()
}

pub(crate) fn is_out_of_memory(error: &Error) -> bool {
    match error {
        Error::WithBacktrace { inner, .. } | Error::Context { inner, .. } => is_out_of_memory(inner),
        Error::Cuda(cause) => match cause.downcast_ref() {
            Some(CudaError::Cuda(driver)) => driver.0 == CUDA_ERROR_OUT_OF_MEMORY,
            Some(CudaError::Cublas(library)) => library.0 == CUBLAS_STATUS_ALLOC_FAILED,
            _ => false,
        },
        _ => false,
    }
}

impl From<Error> for GpuError {
    fn from(error: Error) -> Self {
        // A backtrace may follow the first line.
        Self::Driver(error.to_string().lines().take(1).collect())
    }
}
