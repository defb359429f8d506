//! From a checkpoint to packed layers. At 4 bits, packing first measures how large each input is.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use candle_core::{Device, Tensor};
use kernels::{Frozen, Precision, Rotary, threads};

use super::caches::Caches;
use super::config::Config;
use super::embedding::Embedding;
use super::layer::Layer;
use super::stream::Stream;
use crate::checkpoint::Checkpoint;
use crate::packs::Fused;
use crate::trunk::Vocabulary;
use crate::{Bits, Result, corpus};

/// Tokens of each calibration piece. Activation sizes settle within a few hundred in all.
const CALIBRATION_TOKENS: usize = 96;

#[derive(Clone)]
pub(super) struct Loader<'a> {
    pub device: &'static Device,
    pub config: &'a Config,
    pub checkpoint: &'a Checkpoint,
    /// What the decoder's tensor names start with.
    pub root: &'static str,
    /// One for each layer, shared among those that turn alike.
    pub rotaries: Vec<Arc<Rotary>>,
    precision: Precision,
    cache: &'a Path,
}

impl<'a> Loader<'a> {
    pub(super) fn new(
        config: &'a Config,
        checkpoint: &'a Checkpoint,
        bits: Bits,
        cache: &'a Path,
        device: &'static Device,
    ) -> Self {
        let multimodal = checkpoint.has("model.language_model.embed_tokens.weight");
        let root = if multimodal { "model.language_model." } else { "model." };
        let mut rotaries: Vec<Arc<Rotary>> = Vec::new();
        for layer in &config.layers {
            let alike =
                config.layers.iter().zip(&rotaries).find(|(it, _)| it.frequencies == layer.frequencies);
            let new = || Arc::new(Rotary::new(&layer.frequencies, config.context));
            rotaries.push(alike.map_or_else(new, |(_, rotary)| rotary.clone()));
        }
        let precision = match bits {
            Bits::Four => Precision::Four,
            Bits::Eight => Precision::Eight,
            Bits::Sixteen => Precision::Sixteen,
        };
        Self { device, config, checkpoint, root, rotaries, precision, cache }
    }

    /// A matrix that is kept at 8 bits or more: the token table, which is read at both ends of the model and
    /// loses too much at 4, and those too small for the saving to matter.
    pub(super) fn fine(&self, prefix: &str, name: &str, (outputs, inputs): (usize, usize)) -> Result<Frozen> {
        let precision = if self.precision == Precision::Four { Precision::Eight } else { self.precision };
        let matrix = Fused::new(prefix, [(name, outputs)], inputs);
        matrix.load(self.cache, precision, || matrix.pack(self.checkpoint, precision, None))
    }

    pub(super) fn layers(&self, vocabulary: &Vocabulary) -> Result<Vec<Layer>> {
        let (precision, mut input_sizes) = (self.precision, Vec::new());
        let layer = |index: usize| {
            Layer::load(self, index, |place, fused| {
                fused.load(self.cache, precision, || {
                    if precision == Precision::Four && input_sizes.is_empty() {
                        // Always on the processor, so that the packed weights are the same for every device.
                        let on_host = Loader { device: &Device::Cpu, ..self.clone() };
                        input_sizes = threads::without_pausing(|| on_host.measure_inputs(vocabulary))?;
                    }
                    fused.pack(
                        self.checkpoint,
                        precision,
                        input_sizes.get(4 * index + place).map(Vec::as_slice),
                    )
                })
            })
        };
        (0..self.config.layers.len()).map(layer).collect()
    }

    /// The root mean square of each input of each matrix, from a pass that holds one 8-bit layer at a time.
    fn measure_inputs(&self, vocabulary: &Vocabulary) -> Result<Vec<Vec<f32>>> {
        let (embedding, mut tokens) = (Embedding::load(self)?, vec![vocabulary.document_start]);
        for piece in corpus::calibration() {
            tokens.extend(vocabulary.encode(piece)?.into_iter().take(CALIBRATION_TOKENS));
        }
        tokens.truncate(self.config.context);
        let (x, per_layer) = (embedding.stream(&tokens)?, embedding.per_layer(&tokens)?);
        let (mut stream, sizes) =
            (Stream::from_rows(&x, per_layer, self.config, 0)?, RefCell::new(Vec::new()));
        for index in 0..self.config.layers.len() {
            let layer =
                Layer::load(self, index, |_, fused| fused.pack(self.checkpoint, Precision::Eight, None))?;
            layer.forward(&mut stream, &mut Caches::None, |_, matrix, input, residual| {
                sizes.borrow_mut().push(column_sizes(&input.evaluate()?)?);
                Ok(matrix.project(input, residual)?)
            })?;
        }
        Ok(sizes.into_inner())
    }
}

/// The root mean square of each column.
fn column_sizes(x: &Tensor) -> candle_core::Result<Vec<f32>> {
    kernels::root_mean_square(&x.t()?, 1e-12)?.squeeze(1)?.to_vec1()
}
