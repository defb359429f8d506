//! A GGUF file, restated as the config, tensors and vocabulary of a model from the hub.

use std::io::Cursor;
use std::path::Path;

use candle_core::quantized::gguf_file::{Content, TensorInfo, Value as Entry};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use kernels::Bytes;
use serde_json::{Value, json};
use tokenizers::Tokenizer;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;
use tokenizers::processors::PostProcessorWrapper;

use super::decoder::Config;
use super::vocabulary::{Vocabulary, no_template};
use crate::checkpoint::{Checkpoint, Stored, WeightsFile};
use crate::{Error, Result};

const INSTEAD: &str = "Choose the model's safetensors version, or another GGUF file";

/// Each tensor's name in the file and on the hub, outside the layers and within one.
const OUTER_NAMES: [(&str, &str); 4] = [
    ("token_embd", "model.embed_tokens"),
    ("output_norm", "model.norm"),
    ("output", "lm_head"),
    ("rope_freqs", "rope_freqs"),
];
const LAYER_NAMES: [(&str, &str); 11] = [
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_q_norm", "self_attn.q_norm"),
    ("attn_k_norm", "self_attn.k_norm"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
];
/// Llama 3's rotary scaling, as a divisor for each frequency.
const DIVISORS: &str = "rope_freqs.weight";

pub(super) struct Gguf<'a> {
    path: &'a Path,
    content: Content,
    length: u64,
    architecture: String,
}

impl<'a> Gguf<'a> {
    /// Reads the header alone.
    pub(super) fn open(path: &'a Path) -> Result<Self> {
        let bytes = Bytes::map(path).map_err(Error::io(path))?;
        if !bytes.starts_with(b"GGUF") {
            return Err(Error::Unsupported(format!(
                "{} is not a GGUF file. For a model in safetensors, name its folder",
                path.display()
            )));
        }
        let content = Content::read(&mut Cursor::new(&*bytes)).map_err(|error| match error.to_string() {
            // candle's errors have no kinds.
            reason if reason.contains("unknown dtype") => Error::Unsupported(format!(
                "it is quantised in a way that cannot be read. {INSTEAD}, such as Q8_0 or Q4_K_M"
            )),
            reason => Error::damaged(path)(reason),
        })?;
        let mut file = Self { path, content, length: bytes.len() as u64, architecture: String::new() };
        file.architecture = file.text("general.architecture").unwrap_or("not stated").to_owned();
        Ok(file)
    }

    pub(super) fn config(&self) -> Result<Config> {
        let (architecture, tensors) = (self.architecture.as_str(), &self.content.tensor_infos);
        let stated = |key: &str| self.get(&format!("{architecture}.{key}"));
        let refusal = match architecture {
            "llama" | "qwen3" if self.get("split.count").as_u64() > Some(1) => {
                Some("it is one part of a split file. Merge the parts with llama-gguf-split".to_owned())
            }
            "llama" | "qwen3" => (tensors.keys().filter(|name| hub_name(name).is_none()).min()).map(|name| {
                format!("it has a tensor, {name}, that no dense {architecture} model has. {INSTEAD}")
            }),
            _ => Some(format!(
                "its architecture is {architecture}, and GGUF files are read for Llama and Qwen3. {INSTEAD}"
            )),
        };
        refusal.map_or(Ok(()), |reason| Err(Error::Unsupported(reason)))?;

        let scaling = Some(stated("rope.scaling.type")).filter(|kind| kind != "none");
        let ends = ["eos", "eot", "eom"].map(|kind| self.get(&format!("tokenizer.ggml.{kind}_token_id")));
        let config = Config::parse(&json!({
            "model_type": architecture,
            "vocab_size": tensors.get("token_embd.weight").and_then(|table| table.shape.dims().first()),
            "hidden_size": stated("embedding_length"),
            "intermediate_size": stated("feed_forward_length"),
            "num_hidden_layers": stated("block_count"),
            "num_attention_heads": stated("attention.head_count"),
            "num_key_value_heads": stated("attention.head_count_kv"),
            "head_dim": stated("attention.key_length"),
            "max_position_embeddings": stated("context_length"),
            "rms_norm_eps": stated("attention.layer_norm_rms_epsilon"),
            "tie_word_embeddings": !tensors.contains_key("output.weight"),
            "rope_parameters": {
                "rope_theta": stated("rope.freq_base"), "rope_type": scaling, "factor": stated("rope.scaling.factor"),
            },
            "bos_token_id": self.get("tokenizer.ggml.bos_token_id"),
            "eos_token_id": ends,
        }))?;
        match stated("rope.dimension_count").as_u64() {
            Some(turned) if turned != config.layers[0].head_size as u64 => {
                Err(Error::Unsupported("it turns only a part of each head".into()))
            }
            _ => Ok(config),
        }
    }

    pub(super) fn read(mut self) -> Result<(Config, Checkpoint, Vocabulary)> {
        let mut config = self.config()?;
        let head_size = config.layers[0].head_size;
        let checkpoint = self.checkpoint(head_size)?;
        if checkpoint.has(DIVISORS) {
            let divisors = checkpoint.floats(DIVISORS, head_size / 2)?;
            for layer in &mut config.layers {
                layer.frequencies.iter_mut().zip(&divisors).for_each(|(frequency, by)| *frequency /= by);
            }
        }
        let tokenizer = self.tokenizer()?;
        let template = self.text("tokenizer.chat_template").ok_or_else(no_template)?;
        let names = [config.begin, config.ends.first().copied()]
            .map(|id| id.and_then(|id| tokenizer.id_to_token(id)).unwrap_or_default());
        let vocabulary = Vocabulary::new(tokenizer, template, names, config.begin, &config.ends)?;
        Ok((config, checkpoint, vocabulary))
    }

    fn checkpoint(&self, head_size: usize) -> Result<Checkpoint> {
        let file = WeightsFile::open(self.path)?;
        let stored = |(name, info): (&String, &TensorInfo)| {
            let (dtype, shape) = (info.ggml_dtype, info.shape.dims().to_vec());
            let offset = self.content.tensor_data_offset.saturating_add(info.offset);
            let values = shape.iter().fold(1, |count: u64, size| count.saturating_mul(*size as u64));
            let bytes = (values / dtype.block_size() as u64).saturating_mul(dtype.type_size() as u64);
            if offset.saturating_add(bytes) > self.length {
                return Err(Error::damaged(self.path)("it is cut short"));
            }
            // Llama's files turn neighbouring pairs, where the hub's turn the two halves of a head.
            let turned = name.ends_with("attn_q.weight") || name.ends_with("attn_k.weight");
            let interleaved = (turned && self.architecture == "llama").then_some(head_size);
            let stored = Stored { file: file.clone(), offset, dtype, shape, interleaved };
            Ok((hub_name(name).unwrap_or_default(), Some(stored)))
        };
        let tensors = self.content.tensor_infos.iter().map(stored).collect::<Result<_>>()?;
        Ok(Checkpoint { path: self.path.to_owned(), tensors })
    }

    /// A file only names the way that its text is split. candle knows two of those names, and takes any other
    /// for one that puts a space before every text, so each is settled here and the rest are refused.
    fn tokenizer(&mut self) -> Result<Tokenizer> {
        let kind = self.text("tokenizer.ggml.model").unwrap_or("not stated");
        let named = self.text("tokenizer.ggml.pre").unwrap_or("not stated");
        let words = ByteLevel::new(false, false, true);
        let (known_as, own_splitting) = match (kind, named) {
            ("gpt2", "llama-bpe" | "llama3" | "llama-v3") => ("llama3", None),
            ("gpt2", "smaug-bpe") => ("smaug-bpe", None),
            ("gpt2", "qwen2" | "deepseek-r1-qwen") => ("qwen2", None),
            ("gpt2", "smollm") => ("", Some(vec![Digits::new(true).into(), words.into()])),
            ("gpt2", "gpt-2") => ("", Some(vec![words.into()])),
            _ => {
                let name = if kind == "llama" { "SentencePiece" } else { named };
                return Err(Error::Unsupported(format!("its tokenizer ({name}) is not known. {INSTEAD}")));
            }
        };
        self.content.metadata.extend([
            ("tokenizer.ggml.pre".into(), Entry::String(known_as.into())),
            ("tokenizer.ggml.ignore_merges".into(), Entry::Bool(known_as == "llama3")),
        ]);
        let mut tokenizer = Tokenizer::from_gguf(&self.content).map_err(Error::damaged(self.path))?;
        if let Some(steps) = own_splitting {
            tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
        }
        tokenizer.with_post_processor(None::<PostProcessorWrapper>).set_encode_special_tokens(true);
        Ok(tokenizer)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.content.metadata.get(key)?.to_string().ok().map(String::as_str)
    }

    /// A number or a text of the header, or null.
    fn get(&self, key: &str) -> Value {
        match self.content.metadata.get(key) {
            Some(Entry::String(text)) => json!(text),
            Some(Entry::F32(number)) => json!(number),
            Some(Entry::I32(number)) => json!(number),
            other => json!(other.and_then(|entry| entry.to_u64().ok())),
        }
    }
}

fn hub_name(name: &str) -> Option<String> {
    let find = |names: &[(&str, &'static str)], name: &str| {
        names.iter().find(|(in_file, _)| *in_file == name).map(|(_, on_hub)| *on_hub)
    };
    let name = name.strip_suffix(".weight")?;
    Some(match name.strip_prefix("blk.").and_then(|rest| rest.split_once('.')) {
        Some((layer, part)) => format!("model.layers.{layer}.{}.weight", find(&LAYER_NAMES, part)?),
        None => format!("{}.weight", find(&OUTER_NAMES, name)?),
    })
}
