//! One decoder layer: attention, then a gated feed-forward block, each added to the residual stream.

use candle_core::Tensor;
use kernels::{Attention, Frozen, GatedActivation, ProjectionInput, add, rms_norm, rms_norm_heads};

use super::caches::Caches;
use super::config::{Keys, LayerShape};
use super::loader::Loader;
use super::stream::Stream;
use crate::Result;
use crate::packs::Fused;

pub(super) struct Layer {
    index: usize,
    attention: Attention,
    keys: Keys,
    /// Whether a later layer borrows this one's keys and values.
    lends: bool,
    /// The gains of the heads that are normalised, which come first in a row.
    head_gains: Option<Tensor>,
    activation: GatedActivation,
    epsilon: f32,
    /// The gains for each block's input, and those for its output where that is normalised.
    inward: [Tensor; 2],
    outward: [Option<Tensor>; 2],
    per_layer: Option<PerLayerBlock>,
    scale: Option<f64>,
    /// In the order of use: queries, keys and values; attention's output; both halves of the gate; its output.
    pub matrices: [Frozen; 4],
}

/// A third block, in which the stream gates the layer's own input.
struct PerLayerBlock {
    gate: Frozen,
    out: Frozen,
    outward: Tensor,
}

impl Layer {
    /// `matrix` is asked for each of the four by its place in that order.
    pub(super) fn load(
        loader: &Loader,
        index: usize,
        mut matrix: impl FnMut(usize, Fused) -> Result<Frozen>,
    ) -> Result<Self> {
        let Loader { config, checkpoint, root, device, .. } = loader;
        let (family, width, at) = (config.family, config.width, format!("{root}layers.{index}."));
        let LayerShape { hidden, kv_heads, head_size, window, keys, .. } = config.layers[index];
        let gain = |name: &str| checkpoint.vector(&format!("{at}{name}.weight"), width, device);
        let (inward, outward) = match family.normed_outputs {
            true => (
                gain("pre_feedforward_layernorm")?,
                [Some(gain("post_attention_layernorm")?), Some(gain("post_feedforward_layernorm")?)],
            ),
            false => (gain("post_attention_layernorm")?, [None, None]),
        };
        let per_layer = |(_, own_width)| -> Result<PerLayerBlock> {
            Ok(PerLayerBlock {
                gate: loader.fine(&at, "per_layer_input_gate", (own_width, width))?,
                out: loader.fine(&at, "per_layer_projection", (width, own_width))?,
                outward: gain("post_per_layer_input_norm")?,
            })
        };
        let scale = || checkpoint.floats(&format!("{at}layer_scalar"), 1).map(|scalar| f64::from(scalar[0]));

        let queries = ("self_attn.q_proj", config.heads * head_size);
        let [k, v] = ["self_attn.k_proj", "self_attn.v_proj"].map(|name| (name, kv_heads * head_size));
        let qkv = match keys {
            Keys::Own => Fused::new(&at, [queries, k, v], width),
            Keys::AlsoValues => Fused::new(&at, [queries, k, k], width),
            Keys::Borrowed(_) => Fused::new(&at, [queries], width),
        };
        let rotary = Some(loader.rotaries[index].clone());
        Ok(Self {
            index,
            attention: Attention { heads: config.heads, kv_heads, head_size, rotary, causal: true, window },
            keys,
            lends: config.lenders(index + 1).contains(&index),
            head_gains: family.normed_keys.then(|| head_gains(loader, index, &at)).transpose()?,
            activation: family.activation,
            epsilon: config.epsilon,
            inward: [gain("input_layernorm")?, inward],
            outward,
            per_layer: config.per_layer.map(per_layer).transpose()?,
            scale: family.normed_outputs.then(scale).transpose()?,
            matrices: [
                matrix(0, qkv)?,
                matrix(1, Fused::new(&at, [("self_attn.o_proj", width)], queries.1))?,
                matrix(2, Fused::new(&at, [("mlp.gate_proj", hidden), ("mlp.up_proj", hidden)], width))?,
                matrix(3, Fused::new(&at, [("mlp.down_proj", width)], hidden))?,
            ],
        })
    }

    /// `project(index, matrix, input, residual)` applies each of the four matrices, as `Frozen::project` does.
    pub(super) fn forward(
        &self,
        stream: &mut Stream,
        caches: &mut Caches,
        project: impl Fn(usize, &Frozen, ProjectionInput, Option<&Tensor>) -> Result<Tensor>,
    ) -> Result<()> {
        let (matrices, epsilon) = (&self.matrices, self.epsilon);
        let add_normalized =
            |x: &Tensor, output: Tensor, weight| add(x, &rms_norm(&output, weight, epsilon)?);
        // Block 0 is attention and block 1 the feed-forward. Each has an input matrix and then an output matrix.
        let project_in = |block: usize, x: &Tensor| {
            let input = ProjectionInput::Normalized { x, weight: &self.inward[block], epsilon };
            project(2 * block, &matrices[2 * block], input, None)
        };
        let project_out = |block: usize, input: ProjectionInput, x: &Tensor| {
            let index = 2 * block + 1;
            match &self.outward[block] {
                Some(weight) => {
                    Ok(add_normalized(x, project(index, &matrices[index], input, None)?, weight)?)
                }
                None => project(index, &matrices[index], input, Some(x)),
            }
        };

        let heads = self.heads(project_in(0, &stream.x)?, stream)?;
        let mut x = project_out(
            0,
            ProjectionInput::Plain(&caches.attend(self.index, &self.attention, &heads)?),
            &stream.x,
        )?;
        x = project_out(1, ProjectionInput::Gated(&project_in(1, &x)?, self.activation), &x)?;

        if let (Some(block), Some(inputs)) = (&self.per_layer, &stream.per_layer) {
            let own = inputs.get_on_dim(1, self.index)?.contiguous()?;
            let active = self.activation.apply(&Tensor::cat(&[block.gate.forward(&x)?, own], 1)?)?;
            x = add_normalized(&x, block.out.forward(&active)?, &block.outward)?;
        }
        stream.x = self.scale.map_or(Ok(x.clone()), |scale| x * scale)?;
        Ok(())
    }

    /// Rows of queries, keys and values. A layer that borrows keeps its own copy of the last two in its
    /// cache, so that it can run when the layers below were skipped.
    fn heads(&self, projected: Tensor, stream: &mut Stream) -> Result<Tensor> {
        let Attention { heads, kv_heads, head_size, .. } = self.attention;
        let own = match &self.head_gains {
            Some(gains) => rms_norm_heads(&projected, head_size, gains, self.epsilon)?,
            None => projected,
        };
        if self.lends {
            let lent = own.narrow(1, heads * head_size, 2 * kv_heads * head_size)?;
            stream.lent.insert(self.index, lent.contiguous()?);
        }
        Ok(match self.keys {
            Keys::Borrowed(lender) => Tensor::cat(&[&own, &stream.lent[&lender]], 1)?,
            Keys::Own | Keys::AlsoValues => own,
        })
    }
}

fn head_gains(Loader { config, checkpoint, device, .. }: &Loader, index: usize, at: &str) -> Result<Tensor> {
    let LayerShape { kv_heads, head_size, keys, .. } = config.layers[index];
    let gain = |name: &str| checkpoint.floats(&format!("{at}self_attn.{name}.weight"), head_size);
    let mut gains = gain("q_norm")?.repeat(config.heads);
    if !config.family.scaled_scores {
        // Undoes the division that attention always makes.
        gains.iter_mut().for_each(|gain| *gain *= (head_size as f32).sqrt());
    }
    if !matches!(keys, Keys::Borrowed(_)) {
        gains.extend(gain("k_norm")?.repeat(kv_heads));
        gains.extend(vec![1.0; if config.family.normed_values { kv_heads * head_size } else { 0 }]);
    }
    Ok(Tensor::new(gains, device)?)
}
