//! AdamW, with moments and a step count that belong to the weights that they describe.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::{Device, Tensor};
use kernels::{AdamW, Slot, copy_to_device};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ts_rs::TS)]
#[serde(deny_unknown_fields)]
pub struct Optimiser {
    pub betas: [f32; 2],
    pub epsilon: f32,
    pub decay: f32,
    /// The largest norm of all of a step's gradients together.
    pub clip: f32,
    /// The weight of the loss that spreads a window's positions over the resident experts.
    pub balance_within: f64,
    /// The weight of the loss that spreads texts over the whole pool.
    pub balance_across: f64,
    /// The weight of the loss that pulls a byte trunk's halting toward its prior.
    pub halting_prior: f64,
}

/// One step's settings, once its gradients are known.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    optimiser: Optimiser,
    rate: f32,
    clip: f32,
}

impl Optimiser {
    pub(crate) fn step<'a>(self, rate: f64, gradients: impl IntoIterator<Item = &'a Tensor>) -> Result<Step> {
        let squares = kernels::squared_norm(gradients)?;
        Ok(Step { optimiser: self, rate: rate as f32, clip: (self.clip / squares.sqrt()).min(1.0) })
    }
}

impl Step {
    /// The step for one of a trunk's tensors, at its share of the rate. Gains and biases do not decay.
    pub(crate) fn for_trunk(self, share: f64, weights: &Tensor) -> Self {
        let decay = if weights.rank() == 1 { 0.0 } else { self.optimiser.decay };
        Self { rate: self.rate * share as f32, optimiser: Optimiser { decay, ..self.optimiser }, ..self }
    }
}

#[derive(Clone)]
pub(crate) struct Moments {
    averages: [Tensor; 2],
    steps: u32,
}

impl Moments {
    pub(crate) fn fresh(weights: &Tensor) -> Result<Self> {
        Ok(Self { averages: [weights.zeros_like()?, weights.zeros_like()?], steps: 0 })
    }

    pub(crate) fn on(&self, device: &Device) -> Result<Self> {
        let [first, second] = &self.averages;
        Ok(Self {
            averages: [copy_to_device(first, device)?, copy_to_device(second, device)?],
            steps: self.steps,
        })
    }

    /// Steps the expert in a slot, and gives the moments after that.
    pub(crate) fn step_slot(&self, slot: &mut Arc<Slot>, gradient: &Tensor, step: Step) -> Result<Self> {
        let averages = Slot::step(slot, &self.on(gradient.device())?.averages, gradient, self.next(step))?;
        Ok(Self { averages, steps: self.steps + 1 })
    }

    fn next(&self, step: Step) -> AdamW {
        let Step { optimiser: Optimiser { betas, epsilon, decay, .. }, rate, clip } = step;
        AdamW { rate, betas, epsilon, decay, clip, step: u64::from(self.steps) + 1 }
    }

    pub(crate) fn save(&self, name: &str, to: &mut Tensors) -> Result<()> {
        to.put(format!("{name}.first"), &self.averages[0]);
        to.put(format!("{name}.second"), &self.averages[1]);
        to.put(format!("{name}.steps"), &Tensor::new(&[self.steps], &Device::Cpu)?);
        Ok(())
    }

    pub(crate) fn load(name: &str, from: &Tensors) -> Result<Self> {
        let part = |part| from.get(&format!("{name}.{part}"));
        Ok(Self {
            averages: [part("first")?, part("second")?],
            steps: part("steps")?.sum_all()?.to_scalar()?,
        })
    }
}

/// Weights that are always in memory, beside their moments.
#[derive(Clone)]
pub(crate) struct Parameter {
    pub weights: Tensor,
    moments: Moments,
}

impl Parameter {
    pub(crate) fn new(weights: Tensor) -> Result<Self> {
        Ok(Self { moments: Moments::fresh(&weights)?, weights })
    }

    pub(crate) fn step(&mut self, gradient: &Tensor, step: Step) -> Result<()> {
        let moments = self.moments.on(self.weights.device())?;
        let (weights, averages) =
            kernels::adamw(&self.weights, &moments.averages, gradient, moments.next(step))?;
        *self = Self { weights, moments: Moments { averages, steps: moments.steps + 1 } };
        Ok(())
    }

    pub(crate) fn save(&self, name: &str, to: &mut Tensors) -> Result<()> {
        to.put(name.to_owned(), &self.weights);
        self.moments.save(name, to)
    }

    /// The moments stay on the host until the first step.
    pub(crate) fn load(name: &str, from: &Tensors, device: &Device) -> Result<Self> {
        Ok(Self { weights: from.get(name)?.to_device(device)?, moments: Moments::load(name, from)? })
    }
}

/// The contents of one safetensors object.
#[derive(Default)]
pub(crate) struct Tensors(HashMap<String, Tensor>);

impl Tensors {
    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(candle_core::safetensors::load_buffer(bytes, &Device::Cpu)?))
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        // Fetched here, since the serialiser would panic on a GPU that fails.
        let hosted = self.0.iter().map(|(name, tensor)| Ok((name, tensor.to_device(&Device::Cpu)?)));
        Ok(safetensors::serialize(hosted.collect::<Result<Vec<_>>>()?, None)
            .map_err(candle_core::Error::from)?)
    }

    pub(crate) fn put(&mut self, name: String, tensor: &Tensor) {
        self.0.insert(name, tensor.clone());
    }

    pub(crate) fn get(&self, name: &str) -> Result<Tensor> {
        self.0.get(name).cloned().ok_or_else(|| Error::Mismatch(format!("it has no tensor {name}")))
    }
}
