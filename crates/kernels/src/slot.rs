//! A resident expert, where it computes. On a GPU a slot is fixed memory, which one expert hands to the next.

use std::sync::{Arc, OnceLock};

use candle_core::{Device, Result, Tensor};
use parking_lot::Mutex;

use crate::gemm::Prepared;
use crate::{AdamW, Frozen, adamw};

/// Its weights are `[width, 2 * hidden]` for the two halves of SwiGLU, then `[hidden, width]`, flat.
///
/// Its gradient gathers here and not in candle's store: an expert serves several sites, an op takes at
/// most three tensors, and an expert that nothing chose should cost nothing.
///
/// A slot that a pass still shares never changes: filling or stepping it makes another.
pub struct Slot(Place);

enum Place {
    Host(Box<Hosted>),
    #[cfg(feature = "cuda")]
    Gpu(Box<crate::cuda::optimiser::GpuSlot>),
}

pub(crate) struct Hosted {
    pub weights: Tensor,
    pub transposed: OnceLock<[Prepared<'static>; 2]>,
    pub packed: OnceLock<[Frozen; 2]>,
    pub gradient: Mutex<Option<Vec<f32>>>,
}

impl Slot {
    /// A slot on `device` with these weights from the host, in the memory of `vacated` where that can be.
    pub fn fill(vacated: Option<Arc<Self>>, weights: &Tensor, device: &Device) -> Result<Arc<Self>> {
        #[cfg(feature = "cuda")]
        if device.is_cuda() {
            let mut memory = match vacated.and_then(Arc::into_inner) {
                Some(Self(Place::Gpu(memory))) if memory.len() == weights.elem_count() => memory,
                _ => Box::new(crate::cuda::optimiser::GpuSlot::new(weights.elem_count())?),
            };
            memory.fill(weights)?;
            return Ok(Arc::new(Self(Place::Gpu(memory))));
        }
        drop(vacated);
        let (weights, (transposed, packed, gradient)) = (weights.to_device(device)?, Default::default());
        Ok(Arc::new(Self(Place::Host(Box::new(Hosted { weights, transposed, packed, gradient })))))
    }

    /// The weights, on the host.
    pub fn weights(&self) -> Result<Tensor> {
        match &self.0 {
            Place::Host(hosted) => Ok(hosted.weights.clone()),
            #[cfg(feature = "cuda")]
            Place::Gpu(memory) => crate::copy_to_device(memory.get_weights()?, &Device::Cpu),
        }
    }

    /// The gradient since the last call. For an expert that nothing chose it is none, or on a GPU zeros.
    pub fn take_gradient(&self) -> Result<Option<Tensor>> {
        match &self.0 {
            Place::Host(hosted) => {
                let gradient = hosted.gradient.lock().take();
                gradient
                    .map(|values| Tensor::from_vec(values, hosted.weights.shape(), &Device::Cpu))
                    .transpose()
            }
            #[cfg(feature = "cuda")]
            Place::Gpu(memory) => Ok(memory.take_gradient()),
        }
    }

    /// Takes a step with moments that lie beside the gradient, and gives the new ones.
    pub fn step(
        slot: &mut Arc<Self>,
        moments: &[Tensor; 2],
        gradient: &Tensor,
        by: AdamW,
    ) -> Result<[Tensor; 2]> {
        #[cfg(feature = "cuda")]
        if let Some(Self(Place::Gpu(memory))) = Arc::get_mut(slot) {
            crate::adamw::check_sizes(memory.len(), moments, gradient)?;
            return memory.step(moments, gradient, by);
        }
        let device = gradient.device();
        let (stepped, moments) =
            adamw(&crate::copy_to_device(&slot.weights()?, device)?, moments, gradient, by)?;
        *slot = Self::fill(None, &crate::copy_to_device(&stepped, &Device::Cpu)?, device)?;
        Ok(moments)
    }

    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            Place::Host(hosted) => hosted.weights.elem_count(),
            #[cfg(feature = "cuda")]
            Place::Gpu(memory) => memory.len(),
        }
    }

    pub(crate) fn hosted(&self) -> Result<&Hosted> {
        match &self.0 {
            Place::Host(hosted) => Ok(hosted),
            #[cfg(feature = "cuda")]
            Place::Gpu(_) => candle_core::bail!("an expert on the GPU was given rows on the host"),
        }
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn as_gpu(&self) -> Result<&crate::cuda::optimiser::GpuSlot> {
        match &self.0 {
            Place::Gpu(memory) => Ok(memory),
            Place::Host(_) => candle_core::bail!("an expert on the host was given rows on the GPU"),
        }
    }
}
