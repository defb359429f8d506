//! Writes a model's folder as a GGUF file, laid out as llama.cpp lays it out. The end-to-end tests use this too.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value as Entry};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Result, Tensor};
use serde_json::Value;

const RENAMED: [(&str, &str); 10] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.", "attn_"),
    ("mlp.", "ffn_"),
    ("_proj", ""),
];

pub struct Converted {
    pub header: BTreeMap<String, Entry>,
    pub tensors: BTreeMap<String, Tensor>,
}

impl Converted {
    /// `splitting` names the tokenizer's way of splitting text.
    pub fn from_folder(folder: &Path, splitting: &str) -> Result<Self> {
        let json = |name| serde_json::from_slice::<Value>(&fs::read(folder.join(name)).unwrap()).unwrap();
        let [config, tokenizer, settings] =
            ["config.json", "tokenizer.json", "tokenizer_config.json"].map(json);
        let (family, number) =
            (config["model_type"].as_str().unwrap(), |key: &str| config[key].as_f64().unwrap());
        let head_size =
            config["head_dim"].as_f64().unwrap_or(number("hidden_size") / number("num_attention_heads"));
        let (whole, text) = (|key| Entry::U32(number(key) as u32), |text: &str| Entry::String(text.into()));
        let sizes = [
            ("block_count", whole("num_hidden_layers")),
            ("context_length", whole("max_position_embeddings")),
            ("embedding_length", whole("hidden_size")),
            ("feed_forward_length", whole("intermediate_size")),
            ("attention.head_count", whole("num_attention_heads")),
            ("attention.head_count_kv", whole("num_key_value_heads")),
            ("attention.key_length", Entry::U32(head_size as u32)),
            ("attention.layer_norm_rms_epsilon", Entry::F32(number("rms_norm_eps") as f32)),
            ("rope.freq_base", Entry::F32(number("rope_theta") as f32)),
        ];
        let mut header = BTreeMap::from(sizes.map(|(key, entry)| (format!("{family}.{key}"), entry)));

        let (normal, control) = (Entry::I32(1), Entry::I32(3));
        let words = tokenizer["model"]["vocab"].as_object().unwrap().iter();
        let mut tokens: BTreeMap<_, _> =
            words.map(|(word, id)| (id.as_u64(), (text(word), normal.clone()))).collect();
        for added in tokenizer["added_tokens"].as_array().unwrap() {
            tokens.insert(added["id"].as_u64(), (text(added["content"].as_str().unwrap()), control.clone()));
        }
        let (words, kinds) = tokens.into_values().unzip();
        let merges = tokenizer["model"]["merges"].as_array().unwrap().iter();
        let about_text = [
            ("general.architecture", text(family)),
            ("tokenizer.ggml.model", text("gpt2")),
            ("tokenizer.ggml.pre", text(splitting)),
            ("tokenizer.ggml.tokens", Entry::Array(words)),
            ("tokenizer.ggml.token_type", Entry::Array(kinds)),
            (
                "tokenizer.ggml.merges",
                Entry::Array(merges.map(|pair| text(pair.as_str().unwrap())).collect()),
            ),
            ("tokenizer.ggml.bos_token_id", whole("bos_token_id")),
            ("tokenizer.ggml.eos_token_id", whole("eos_token_id")),
            ("tokenizer.chat_template", text(settings["chat_template"].as_str().unwrap())),
        ];
        header.extend(about_text.map(|(key, entry)| (key.to_owned(), entry)));

        let (mut tensors, pairs) = (BTreeMap::new(), head_size as usize / 2);
        let files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
        for file in files.filter(|path| path.extension().is_some_and(|kind| kind == "safetensors")) {
            for (name, mut tensor) in candle_core::safetensors::load(file, &Device::Cpu)? {
                if family == "llama" && (name.contains("q_proj") || name.contains("k_proj")) {
                    let halves = tensor.reshape(((), 2, pairs, tensor.dim(1)?))?;
                    tensor = halves.transpose(1, 2)?.reshape(tensor.shape())?;
                }
                tensors.insert(RENAMED.iter().fold(name, |name, (from, to)| name.replace(from, to)), tensor);
            }
        }
        if let Some(scaling) = config["rope_scaling"].as_object() {
            let [factor, low, high, trained] =
                ["factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"]
                    .map(|key| scaling[key].as_f64().unwrap());
            let divisor =
                |pair: usize| match trained / TAU / number("rope_theta").powf(pair as f64 / pairs as f64) {
                    turns if turns > high => 1.0,
                    turns if turns < low => factor,
                    turns => (high - low) / ((high - turns) / factor + turns - low),
                };
            tensors.insert(
                "rope_freqs.weight".into(),
                Tensor::from_iter((0..pairs).map(divisor), &Device::Cpu)?,
            );
        }
        Ok(Self { header, tensors })
    }

    /// `dtype` is that of the matrices.
    pub fn write(&self, path: &Path, dtype: GgmlDType) -> Result<()> {
        let quantise = |tensor: &Tensor| {
            QTensor::quantize(
                &tensor.to_dtype(DType::F32)?,
                if tensor.rank() == 2 { dtype } else { GgmlDType::F32 },
            )
        };
        let quantised = self.tensors.values().map(quantise).collect::<Result<Vec<_>>>()?;
        let tensors: Vec<_> = self.tensors.keys().map(String::as_str).zip(&quantised).collect();
        let header: Vec<_> = self.header.iter().map(|(key, entry)| (key.as_str(), entry)).collect();
        gguf_file::write(&mut BufWriter::new(File::create(path)?), &header, &tensors)
    }
}
