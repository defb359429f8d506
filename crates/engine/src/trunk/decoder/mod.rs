//! The pretrained trunk: one frozen, quantised decoder, configured for each family of models.

mod caches;
mod config;
mod embedding;
mod family;
mod layer;
mod loader;
mod stream;

use std::ops::Range;
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use kernels::{Frozen, OutputLayer, rms_norm};
use serde::{Deserialize, Serialize};

pub(crate) use self::caches::Caches;
pub(super) use self::config::{Config, token_ids};
use self::embedding::Embedding;
use self::layer::Layer;
use self::loader::Loader;
use self::stream::Stream;
use super::Vocabulary;
use crate::adapter::Adapter;
use crate::checkpoint::Checkpoint;
use crate::{Hardware, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
#[repr(u8)]
pub enum Bits {
    Four = 4,
    Eight = 8,
    Sixteen = 16,
}

impl From<Bits> for u8 {
    fn from(bits: Bits) -> u8 {
        bits as u8
    }
}

impl TryFrom<u8> for Bits {
    type Error = crate::Error;

    fn try_from(bits: u8) -> Result<Self> {
        let known = [Self::Four, Self::Eight, Self::Sixteen].into_iter().find(|known| *known as u8 == bits);
        known.ok_or_else(|| crate::Error::Unsupported(format!("weights have 4, 8 or 16 bits, not {bits}")))
    }
}

pub(crate) struct Decoder {
    pub(crate) head: OutputLayer,
    /// Where this trunk's output for built-in text is kept.
    pub(crate) states_folder: PathBuf,
    /// The weight of an RMS norm that only normalises.
    pub(crate) unit_weight: Tensor,
    embedding: Embedding,
    layers: Vec<Layer>,
    norm: Tensor,
    config: Config,
}

impl Decoder {
    pub(super) fn load(
        config: Config,
        checkpoint: &Checkpoint,
        vocabulary: &Vocabulary,
        bits: Bits,
        cache: &Path,
        hardware: Hardware,
    ) -> Result<Self> {
        let loader = Loader::new(&config, checkpoint, bits, cache, hardware.device());
        let embedding = Embedding::load(&loader)?;
        let matrix = match config.tied {
            true => embedding.table.clone(),
            false => loader.fine("", "lm_head", (config.vocabulary, config.width))?,
        };
        Ok(Self {
            head: OutputLayer { matrix, cap: config.logit_cap },
            states_folder: cache.join(format!("states-{}-{}", u8::from(bits), hardware.arithmetic())),
            norm: checkpoint.vector(&format!("{}norm.weight", loader.root), config.width, loader.device)?,
            unit_weight: Tensor::ones(config.width, DType::F32, loader.device)?,
            layers: loader.layers(vocabulary)?,
            embedding,
            config,
        })
    }

    pub(crate) fn device(&self) -> &Device {
        self.norm.device()
    }

    pub(crate) fn width(&self) -> usize {
        self.config.width
    }

    pub(crate) fn depth(&self) -> usize {
        self.layers.len()
    }

    pub(crate) fn context_limit(&self) -> usize {
        self.config.context
    }

    pub(crate) fn matrices(&self, layer: usize) -> &[Frozen; 4] {
        &self.layers[layer].matrices
    }

    pub(crate) fn embed(&self, tokens: &[u32]) -> Result<Tensor> {
        self.embedding.stream(tokens)
    }

    /// Runs some of the layers on `rows`, which `embed` or a run of the layers below gave for `tokens`. Between
    /// two runs a row may hold more than the residual stream; `before` may change that stream on its way into
    /// each layer.
    pub(crate) fn run(
        &self,
        tokens: &[u32],
        rows: Tensor,
        layers: Range<usize>,
        caches: &mut Caches,
        adapter: &Adapter,
        mut before: impl FnMut(usize, Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let mut stream =
            Stream::from_rows(&rows, self.embedding.per_layer(tokens)?, &self.config, layers.start)?;
        for index in layers.clone() {
            stream.x = before(index, stream.x)?;
            self.layers[index].forward(&mut stream, caches, |matrix_index, matrix, input, residual| {
                adapter.project((index, matrix_index), matrix, input, residual)
            })?;
        }
        stream.into_rows(&self.config, layers.end)
    }

    /// What the head reads, from the last layer's output.
    pub(crate) fn finish(&self, x: &Tensor) -> Result<Tensor> {
        Ok(rms_norm(x, &self.norm, self.config.epsilon)?)
    }
}
