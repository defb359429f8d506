//! The adapter: a low-rank term beside each matrix of a pretrained trunk's top layers. Only tuning changes it.

use std::path::{Path, PathBuf};

use candle_core::{Device, Tensor};
use kernels::{Frozen, ProjectionInput, add_residual, low_rank};
use rand::prelude::*;

use crate::optimiser::Tensors;
use crate::pool::normal;
use crate::trunk::Decoder;
use crate::{Error, Result, Shelf};

const OBJECT: &str = "adapter";
const FIRST: &str = "first-layer";
/// The matrices of a layer.
const PLACES: usize = 4;

/// The default one is empty, and changes nothing.
#[derive(Clone, Default)]
pub(crate) struct Adapter {
    /// The lowest layer that it changes.
    first: usize,
    /// Both factors of each matrix, layer by layer from there.
    factors: Vec<Tensor>,
    /// Differs between any two adapters that differ. Every cache of the trunk's output is filed under it.
    key: u128,
    /// Where the trunk's output is kept for adapters, if anywhere.
    pub folder: Option<PathBuf>,
}

impl Adapter {
    /// This one with other factors, yet to be shelved.
    pub(crate) fn with(&self, factors: Vec<Tensor>) -> Self {
        Self { first: self.first, factors, key: rand::random(), folder: None }
    }

    /// One whose output is exactly zero, the same on every machine, in the top `reach` of the layers.
    pub(crate) fn fresh(decoder: &Decoder, rank: usize, reach: f64) -> Result<Self> {
        let (depth, random) = (decoder.depth(), &mut StdRng::seed_from_u64(0));
        let first = depth - top_layers(depth, reach);
        let factors = (first..depth).flat_map(|layer| decoder.matrices(layer)).map(|matrix| {
            let (outputs, inputs) = matrix.shape();
            let mut both = normal(random, inputs * rank, 1.0 / (inputs as f32).sqrt());
            both.resize((inputs + outputs) * rank, 0.0);
            Tensor::new(both, decoder.device())
        });
        Ok(Self { first, ..Self::default() }.with(factors.collect::<Result<_, _>>()?))
    }

    /// The shelf's adapter, which is empty if the model was never tuned.
    pub(crate) fn open(shelf: &dyn Shelf, device: &Device) -> Result<Self> {
        let Some(bytes) = shelf.read(OBJECT).map_err(Error::Shelf)? else { return Ok(Self::default()) };
        let tensors = Tensors::from_bytes(&bytes)?;
        let first = tensors.get(FIRST)?.to_scalar::<u32>()? as usize;
        let factors = (first * PLACES..).map_while(|index| tensors.get(&name(index)).ok());
        Ok(Self {
            first,
            factors: factors.map(|factors| factors.to_device(device)).collect::<Result<_, _>>()?,
            key: bytemuck::pod_read_unaligned(&blake3::hash(&bytes).as_bytes()[..16]),
            folder: None,
        })
    }

    pub(crate) fn shelve(&self, shelf: &dyn Shelf) -> Result<()> {
        let mut tensors = Tensors::default();
        tensors.put(FIRST.into(), &Tensor::new(self.first as u32, &Device::Cpu)?);
        (self.first * PLACES..)
            .zip(&self.factors)
            .for_each(|(index, factors)| tensors.put(name(index), factors));
        shelf.write(OBJECT, &tensors.to_bytes()?).map_err(Error::Shelf)
    }

    /// As the layers below this one see it: where it changes none of them, it is no adapter at all.
    pub(crate) fn below(&self, layer: usize) -> Self {
        if self.first < layer { self.clone() } else { Self::default() }
    }

    pub(crate) fn factors(&self) -> &[Tensor] {
        &self.factors
    }

    pub(crate) fn key(&self) -> u128 {
        self.key
    }

    /// Where the output of a trunk with this adapter is kept, given where it is without one.
    pub(crate) fn states_folder(&self, plain: &Path) -> Option<PathBuf> {
        if self.factors.is_empty() {
            return Some(plain.to_owned());
        }
        Some(self.folder.as_ref()?.join(format!("{:032x}-{}", self.key, plain.file_name()?.display())))
    }

    /// `matrix.project(input, residual)`, with the term for the matrix at `index` in `layer`.
    pub(crate) fn project(
        &self,
        (layer, index): (usize, usize),
        matrix: &Frozen,
        input: ProjectionInput,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        Ok(match layer.checked_sub(self.first).and_then(|own| self.factors.get(own * PLACES + index)) {
            Some(factors) => add_residual(low_rank(&input.evaluate()?, matrix, factors)?, residual)?,
            None => matrix.project(input, residual)?,
        })
    }
}

/// How many layers make up the top `reach` of them.
pub(crate) fn top_layers(depth: usize, reach: f64) -> usize {
    ((depth as f64 * reach).round() as usize).clamp(1, depth)
}

fn name(index: usize) -> String {
    format!("layer-{}.matrix-{}", index / PLACES, index % PLACES)
}
