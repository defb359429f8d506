//! What a checkpoint's `config.json` says, and whether this decoder can run it.

use std::collections::{BTreeMap, BTreeSet};
use std::f32::consts::TAU;
use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::family::{FAMILIES, Family};
use crate::{Error, Result};

/// Longer contexts than this cost more memory and waiting than a desktop has to give.
const LONGEST_CONTEXT: usize = 8192;
const FULL: &str = "full_attention";
const SLIDING: &str = "sliding_attention";

#[derive(Deserialize)]
struct Stated {
    vocab_size: NonZeroU32,
    hidden_size: NonZeroU16,
    intermediate_size: NonZeroU16,
    num_hidden_layers: NonZeroU16,
    num_attention_heads: NonZeroU16,
    #[serde(flatten)]
    heads: StatedHeads,
    max_position_embeddings: NonZeroUsize,
    rms_norm_eps: f32,
    tie_word_embeddings: Option<bool>,
    layer_types: Option<Vec<String>>,
    sliding_window: Option<usize>,
    // The rest is Gemma's. Its layers of full attention have heads of their own, stated in one of two ways.
    global_head_dim: Option<NonZeroU16>,
    num_global_key_value_heads: Option<NonZeroU16>,
    per_layer_config: Option<BTreeMap<String, StatedHeads>>,
    #[serde(default)]
    attention_k_eq_v: bool,
    #[serde(default)]
    num_kv_shared_layers: usize,
    #[serde(default)]
    use_double_wide_mlp: bool,
    hidden_size_per_layer_input: Option<u16>,
    vocab_size_per_layer_input: Option<usize>,
    final_logit_softcapping: Option<f32>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct StatedHeads {
    head_dim: Option<NonZeroU16>,
    num_key_value_heads: Option<NonZeroU16>,
}

pub(in crate::trunk) struct Config {
    pub(super) family: &'static Family,
    pub(super) vocabulary: usize,
    pub(super) width: usize,
    pub(super) heads: usize,
    pub(super) context: usize,
    pub(super) epsilon: f32,
    pub(super) tied: bool,
    pub(super) logit_cap: Option<f32>,
    /// The rows of the table from which every layer takes an input of its own, and that input's width.
    pub(super) per_layer: Option<(usize, usize)>,
    pub layers: Vec<LayerShape>,
    pub begin: Option<u32>,
    pub ends: Vec<u32>,
}

pub(in crate::trunk) struct LayerShape {
    pub(super) hidden: usize,
    pub(super) kv_heads: usize,
    pub(super) window: Option<usize>,
    pub(super) keys: Keys,
    pub head_size: usize,
    pub frequencies: Vec<f32>,
}

/// Where a layer's keys and values come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keys {
    Own,
    /// One matrix gives both.
    AlsoValues,
    /// They are those of this earlier layer.
    Borrowed(usize),
}

fn unsupported<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Unsupported(reason.into()))
}

fn size(value: NonZeroU16) -> usize {
    value.get().into()
}

/// A config's token, or list of tokens.
pub(in crate::trunk) fn token_ids(value: &Value) -> Vec<u32> {
    let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    listed.iter().filter_map(|id| id.as_u64()?.try_into().ok()).collect()
}

impl Config {
    pub(in crate::trunk) fn parse(whole: &Value) -> Result<Self> {
        let text = if whole["model_type"] == "gemma4" { &whole["text_config"] } else { whole };
        let Some(family) = FAMILIES.iter().find(|family| text["model_type"] == family.model_type) else {
            return unsupported(format!(
                "its architecture is {}, and Perennial runs Llama, Qwen3 and Gemma 4 models. Choose one such \
                 as HuggingFaceTB/SmolLM2-360M-Instruct",
                whole["model_type"].as_str().unwrap_or("not stated")
            ));
        };
        let unreadable = |error| Error::Unsupported(format!("its config cannot be read ({error})"));
        let mut json: Map<String, Value> = serde_json::from_str(family.defaults).map_err(unreadable)?;
        json.extend(text.as_object().cloned().unwrap_or_default());
        let json = Value::Object(json);

        let activation = json["hidden_activation"].as_str().or(json["hidden_act"].as_str());
        let lacking = [
            (json["attention_bias"] == true || json["mlp_bias"] == true, "has biases in its layers"),
            (
                activation.is_some_and(|name| name != family.activation_name),
                "states another activation function than the rest of its family",
            ),
            (!whole["quantization_config"].is_null(), "is already quantised; choose its original"),
            (json["enable_moe_block"] == true, "is a mixture of experts; choose a dense model"),
            (json["use_bidirectional_attention"] == "all", "reads both ways, and cannot write"),
            (
                json["layer_types"].is_null()
                    && (json["use_sliding_window"] == true || family.normed_outputs),
                "does not state its layer_types",
            ),
        ];
        if let Some((_, reason)) = lacking.iter().find(|(applies, _)| *applies) {
            return unsupported(format!("it {reason}"));
        }

        let stated = Stated::deserialize(&json).map_err(unreadable)?;
        let vocabulary = stated.vocab_size.get() as usize;
        let per_layer_width = stated.hidden_size_per_layer_input.and_then(NonZeroU16::new).map(size);
        Ok(Self {
            family,
            vocabulary,
            width: size(stated.hidden_size),
            heads: size(stated.num_attention_heads),
            context: stated.max_position_embeddings.get().min(LONGEST_CONTEXT),
            epsilon: stated.rms_norm_eps,
            tied: stated.tie_word_embeddings.unwrap_or(false),
            logit_cap: stated.final_logit_softcapping.filter(|cap| *cap > 0.0),
            per_layer: per_layer_width
                .map(|width| (stated.vocab_size_per_layer_input.unwrap_or(vocabulary), width)),
            layers: stated.layers(&json)?,
            begin: token_ids(&json["bos_token_id"]).first().copied(),
            ends: [token_ids(&json["eos_token_id"]), token_ids(&whole["eos_token_id"])].concat(),
        })
    }

    /// The weights that are packed and held in memory, give or take a few small matrices.
    pub(in crate::trunk) fn parameters(&self) -> u64 {
        let columns = |layer: &LayerShape| {
            let kv_heads = if matches!(layer.keys, Keys::Borrowed(_)) { 0 } else { layer.kv_heads };
            2 * (self.heads + kv_heads) * layer.head_size + 3 * layer.hidden
        };
        let tables = self.vocabulary * if self.tied { 1 } else { 2 };
        ((self.layers.iter().map(columns).sum::<usize>() + tables) as u64).saturating_mul(self.width as u64)
    }

    /// The layers below `boundary` whose keys and values are used from there on.
    pub(super) fn lenders(&self, boundary: usize) -> BTreeSet<usize> {
        let lender = |layer: &LayerShape| match layer.keys {
            Keys::Borrowed(lender) if lender < boundary => Some(lender),
            _ => None,
        };
        self.layers[boundary..].iter().filter_map(lender).collect()
    }
}

impl Stated {
    fn layers(&self, json: &Value) -> Result<Vec<LayerShape>> {
        let depth = size(self.num_hidden_layers);
        let kinds = self.layer_types.clone().unwrap_or_else(|| vec![FULL.into(); depth]);
        if kinds.len() != depth {
            return unsupported(format!("it states {} layer_types for {depth} layers", kinds.len()));
        }
        let with_own_keys = depth.saturating_sub(self.num_kv_shared_layers);
        let layer = |(index, kind): (usize, &String)| {
            let window = match (kind.as_str(), self.sliding_window) {
                (FULL, _) => None,
                (SLIDING, Some(window @ 1..)) => Some(window),
                (SLIDING, _) => return unsupported("it does not state its sliding_window"),
                _ => return unsupported(format!("it has layers of {kind}")),
            };
            let keys = match kinds[..with_own_keys].iter().rposition(|earlier| earlier == kind) {
                None => return unsupported("some of its layers share keys that no layer makes"),
                Some(lender) if index >= with_own_keys => Keys::Borrowed(lender),
                Some(_) if self.attention_k_eq_v && window.is_none() => Keys::AlsoValues,
                Some(_) => Keys::Own,
            };
            let (kv_heads, head_size) = self.heads_of(index, window.is_none())?;
            let doubled = self.use_double_wide_mlp && index >= with_own_keys;
            let hidden = size(self.intermediate_size) * if doubled { 2 } else { 1 };
            let frequencies = frequencies(json, kind, head_size)?;
            Ok(LayerShape { hidden, kv_heads, window, keys, head_size, frequencies })
        };
        kinds.iter().enumerate().map(layer).collect()
    }

    /// A layer's number of key-value heads, and the size of a head.
    fn heads_of(&self, layer: usize, full: bool) -> Result<(usize, usize)> {
        let own = match &self.per_layer_config {
            Some(layers) => layers.iter().find(|(key, _)| key.parse() == Ok(layer)).map(|(_, own)| *own),
            None => full.then_some(StatedHeads {
                head_dim: self.global_head_dim,
                num_key_value_heads: self.num_global_key_value_heads.filter(|_| self.attention_k_eq_v),
            }),
        };
        let (own, heads) = (own.unwrap_or_default(), size(self.num_attention_heads));
        let head_size = own.head_dim.or(self.heads.head_dim).map_or(size(self.hidden_size) / heads, size);
        let kv_heads = own.num_key_value_heads.or(self.heads.num_key_value_heads).map_or(heads, size);
        if head_size == 0 || !head_size.is_multiple_of(2) || !heads.is_multiple_of(kv_heads) {
            return unsupported("its attention heads do not divide evenly");
        }
        Ok((kv_heads, head_size))
    }
}

/// The rotary frequencies of one kind of layer. Newer files keep all of this under `rope_parameters`.
fn frequencies(json: &Value, kind: &str, head_size: usize) -> Result<Vec<f32>> {
    let places = [&json["rope_parameters"][kind], &json["rope_parameters"], &json["rope_scaling"]];
    let rope = places.into_iter().find(|rope| rope.is_object()).unwrap_or(json);
    let number = |key: &str| {
        let value = rope[key].as_f64().or(json[key].as_f64()).map(|value| value as f32);
        let missing = || Error::Unsupported(format!("its rotary scaling does not state {key}"));
        value.filter(|value| *value > 0.0).ok_or_else(missing)
    };
    let (base, share) =
        (number("rope_theta").unwrap_or(10_000.0), number("partial_rotary_factor").unwrap_or(1.0));
    let plain = (0..head_size / 2).map(|pair| 1.0 / base.powf(2.0 * pair as f32 / head_size as f32));
    match rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default") {
        // Only the fastest pairs turn.
        "proportional" => {
            let (turning, factor) =
                ((share * head_size as f32) as usize / 2, number("factor").unwrap_or(1.0));
            Ok(plain
                .take(turning)
                .map(|frequency| frequency / factor)
                .chain(std::iter::repeat(0.0))
                .take(head_size / 2)
                .collect())
        }
        _ if share != 1.0 => unsupported("it turns only a part of each head"),
        "default" => Ok(plain.collect()),
        "linear" => number("factor").map(|factor| plain.map(|frequency| frequency / factor).collect()),
        // Slow pairs are slowed further by the factor, fast ones are kept, and those between are blended.
        "llama3" => {
            let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
            let (factor, trained) = (number("factor")?, number("original_max_position_embeddings")?);
            let kept = |frequency: f32| ((trained * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
            Ok(plain
                .map(|frequency| frequency * (kept(frequency) + (1.0 - kept(frequency)) / factor))
                .collect())
        }
        other => unsupported(format!("it uses {other} rotary scaling")),
    }
}
