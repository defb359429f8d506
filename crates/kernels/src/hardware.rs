//! What a model computes on: the CPU, or an NVIDIA GPU in a build with the `cuda` feature.

use std::path::Path;
use std::sync::OnceLock;

use candle_core::{Device, Tensor};

use crate::Isa;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hardware {
    Cpu,
    Gpu(&'static Gpu),
}

#[derive(Debug)]
pub struct Gpu {
    pub name: String,
    pub memory_bytes: u64,
    pub(crate) kernel_name: String,
    pub(crate) device: Device,
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.device.same_device(&other.device)
    }
}

/// Why no GPU is used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum GpuError {
    #[error("This build of Perennial has no CUDA support.")]
    NotBuilt,
    #[error("The CUDA driver could not open a GPU: {0}.")]
    Driver(String),
    #[error(
        "This build of Perennial needs CUDA {toolkit}, and the NVIDIA driver supports only {driver}. Update the driver, \
         or build with a toolkit of version {driver} or older."
    )]
    DriverTooOld { driver: String, toolkit: String },
    #[error("The {name} is too old: Perennial needs compute capability 8.0, as from the RTX 30 series on.")]
    TooOld { name: String },
    #[error("The {name} failed the self-test against the CPU, so it is not used ({failures}).")]
    SelfTestFailed { name: String, failures: String },
}

/// A driver cannot compile PTX from a newer toolkit. CUDA encodes both versions as `1000 * major + 10 * minor`.
#[cfg(any(test, feature = "cuda"))]
pub(crate) fn check_driver_version(driver: u32, toolkit: u32) -> Result<(), GpuError> {
    let format_version = |version: u32| format!("{}.{}", version / 1000, version % 1000 / 10);
    if driver < toolkit {
        return Err(GpuError::DriverTooOld {
            driver: format_version(driver),
            toolkit: format_version(toolkit),
        });
    }
    Ok(())
}

impl Hardware {
    /// The first GPU. The first call opens it and checks every kernel against the CPU, unless the file at `marker_path`
    /// records that this program has passed that self-test with this GPU and driver.
    pub fn open_gpu(marker_path: Option<&Path>) -> Result<&'static Gpu, GpuError> {
        static GPU: OnceLock<Result<Gpu, GpuError>> = OnceLock::new();
        let open = || {
            cfg_select! {
                feature = "cuda" => crate::threads::undisturbed(|| crate::cuda::open_gpu(marker_path)),
                _ => {
                    let _ = marker_path;
                    Err(GpuError::NotBuilt)
                }
            }
        };
        GPU.get_or_init(open).as_ref().map_err(GpuError::clone)
    }

    pub fn device(self) -> &'static Device {
        match self {
            Self::Cpu => &Device::Cpu,
            Self::Gpu(gpu) => &gpu.device,
        }
    }

    /// Names the arithmetic in use. Losses are comparable to the last digit only under the same name.
    pub fn arithmetic(self) -> &'static str {
        // Snapshots may hold losses named "avx2" whose inputs were quantised for 32-bit sums.
        if self == Self::Cpu && Isa::current().has_16_bit_sums() {
            "avx2-sum16"
        } else {
            self.get_kernel_name()
        }
    }

    /// The instruction set, or the GPU's compute capability.
    pub fn get_kernel_name(self) -> &'static str {
        match self {
            Self::Cpu => Isa::current().name(),
            Self::Gpu(gpu) => &gpu.kernel_name,
        }
    }
}

/// Returns to the driver the GPU memory that no tensor holds. Until then it is kept for the next op.
pub fn release_gpu_memory() {
    // A GPU that fails here fails the next op too, which can report it.
    #[cfg(feature = "cuda")]
    crate::cuda::release_memory().ok();
}

/// Whether `error` is a failed allocation on the GPU.
pub fn is_out_of_memory(error: &candle_core::Error) -> bool {
    cfg_select! {
        feature = "cuda" => crate::cuda::is_out_of_memory(error),
        _ => {
            let _ = error;
            false
        }
    }
}

/// Returns from an op with `$result` if `$tensor` is on a GPU.
macro_rules! dispatch_cuda {
    ($tensor:expr, $result:expr) => {
        #[cfg(feature = "cuda")]
        if $tensor.device().is_cuda() {
            return $result;
        }
    };
}
pub(crate) use dispatch_cuda;

/// As `Tensor::to_device`, for large `f32` tensors, which pinned buffers move faster.
pub fn copy_to_device(tensor: &Tensor, device: &Device) -> candle_core::Result<Tensor> {
    #[cfg(feature = "cuda")]
    match (tensor.device().is_cuda(), device.is_cuda()) {
        (false, true) => return crate::cuda::transfer::copy_to_gpu(tensor),
        (true, false) => return crate::cuda::transfer::copy_to_host(tensor),
        _ => {}
    }
    tensor.to_device(device)
}

/// The values of several small tensors of one device, on the host. From a GPU they come in one copy.
pub fn copy_all_to_host(tensors: &[Tensor]) -> candle_core::Result<Vec<Tensor>> {
    #[cfg(feature = "cuda")]
    if tensors.iter().any(|tensor| tensor.device().is_cuda()) {
        return crate::cuda::transfer::copy_all_to_host(tensors);
    }
    Ok(tensors.iter().map(Tensor::detach).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_older_than_the_toolkit_is_refused_with_both_versions() {
        assert!(check_driver_version(13000, 13000).is_ok() && check_driver_version(13000, 12080).is_ok());
        let message = check_driver_version(12080, 13010).unwrap_err().to_string();
        assert!(message.contains("needs CUDA 13.1") && message.contains("only 12.8"), "{message}");
    }
}
