//! A three-layer Llama over bytes, and a shelf in memory.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use candle_core::{Device, Tensor};
use parking_lot::Mutex;
use rand::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

use crate::*;

pub const OPTIMISER: Optimiser = Optimiser {
    betas: [0.9, 0.95],
    epsilon: 1e-8,
    decay: 0.1,
    clip: 1.0,
    balance_within: 0.01,
    balance_across: 0.001,
    halting_prior: 0.1,
};

pub const PACE: Pace =
    Pace { optimiser: OPTIMISER, rate: 0.01, warm_up: 0, trunk_share: 1.0, swapping: true };

pub const SHAPE: PoolShape = PoolShape {
    experts: 8,
    resident: 3,
    top: 2,
    hidden: 8,
    sites: 2,
    reach: 0.67,
    first_chunk: 4,
    chunk: 12,
    margin: 1.1,
    dwell: 12,
};

pub const GROWTH: Growth = Growth {
    every_kb: 1,
    survival_kb: 10,
    dying_after: 0.65,
    parents: 4,
    pool_budget_mb: 10,
    most_dying: 0.35,
    least_earning: 0.35,
    most_on_trial: 2,
    widest_gap: 0.4,
};

pub const TEXTS: [&str; 4] = [
    "The kettle is on the second shelf, behind the jam, and the spare key is under it.",
    "0123 4567 89 + 1024 = 2048; 77 * 3 = 231; 9 / 3 = 3; 100 - 1 = 99; 5 5 5 5 5 5 5 5",
    "FN MAIN() { LET X = [A, B, C]; FOR Y IN X { PRINT(Y); } RETURN; } // DONE WITH IT",
    "zzz qqq xxx zzz qqq xxx jjj kkk vvv www zzz qqq xxx zzz qqq xxx jjj kkk vvv www",
];

#[derive(Default)]
pub struct MemoryShelf {
    pub objects: Mutex<BTreeMap<String, Vec<u8>>>,
    pub reads: Mutex<Vec<String>>,
    pub full: AtomicBool,
}

impl Shelf for MemoryShelf {
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, ShelfError> {
        self.reads.lock().push(name.into());
        Ok(self.objects.lock().get(name).cloned())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), ShelfError> {
        if self.full.load(Relaxed) {
            return Err("the shelf is full".into());
        }
        self.objects.lock().insert(name.into(), bytes.into());
        Ok(())
    }
}

pub fn config() -> Value {
    json!({
        "model_type": "llama", "vocab_size": 259, "hidden_size": 48, "intermediate_size": 80, "num_hidden_layers": 3,
        "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16, "max_position_embeddings": 256,
        "rms_norm_eps": 1e-5, "rope_theta": 1000.0, "tie_word_embeddings": false, "eos_token_id": 258,
    })
}

pub fn write_model(folder: &Path) {
    let mut random = StdRng::seed_from_u64(0);
    let mut tensors = HashMap::new();
    let mut add = |name: String, shape: &[usize]| {
        let range = if shape.len() == 1 { 0.5..1.5 } else { -0.25..0.25f32 };
        let values = (0..shape.iter().product()).map(|_: usize| random.random_range(range.clone())).collect();
        tensors.insert(format!("{name}.weight"), Tensor::from_vec(values, shape, &Device::Cpu).unwrap());
    };
    add("model.embed_tokens".into(), &[259, 48]);
    add("lm_head".into(), &[259, 48]);
    add("model.norm".into(), &[48]);
    let parts: [(&str, &[usize]); 9] = [
        ("self_attn.q_proj", &[64, 48]),
        ("self_attn.k_proj", &[32, 48]),
        ("self_attn.v_proj", &[32, 48]),
        ("self_attn.o_proj", &[48, 64]),
        ("mlp.gate_proj", &[80, 48]),
        ("mlp.up_proj", &[80, 48]),
        ("mlp.down_proj", &[48, 80]),
        ("input_layernorm", &[48]),
        ("post_attention_layernorm", &[48]),
    ];
    for layer in 0..3 {
        parts.iter().for_each(|(name, shape)| add(format!("model.layers.{layer}.{name}"), shape));
    }
    // Only the first 94 tokens, printable ASCII, are ever likely: so whatever it writes is valid text.
    let head = tensors["lm_head.weight"].narrow(0, 0, 94).unwrap().pad_with_zeros(0, 0, 165).unwrap();
    tensors.insert("lm_head.weight".into(), head);
    candle_core::safetensors::save(&tensors, folder.join("model.safetensors")).unwrap();
    std::fs::write(folder.join("config.json"), config().to_string()).unwrap();

    let template = "{% for m in messages %}<turn>{{ m.role }}:{{ m.content.strip() }}{{ eos_token }}{% endfor %}\
                    {% if add_generation_prompt %}<turn>assistant:{% endif %}";
    write_vocabulary(folder, &["<|endoftext|>", "<turn>", "</turn>"], ["<|endoftext|>", "</turn>"], template);
}

/// A token for each byte, then `markers`. Deliberately, only the two of `begin_and_end` are flagged as special.
pub fn write_vocabulary(folder: &Path, markers: &[&str], begin_and_end: [&str; 2], template: &str) {
    let mut alphabet: Vec<char> = ByteLevel::alphabet().into_iter().collect();
    alphabet.sort_unstable();
    let vocabulary: BTreeMap<char, usize> = alphabet.into_iter().zip(0..).collect();
    let added: Value = (256..).zip(markers).map(|(id, content)| {
        let special = begin_and_end.contains(content);
        json!({ "id": id, "content": content, "special": special, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false })
    }).collect();
    let bytes =
        json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": true });
    let model = json!({ "type": "BPE", "vocab": vocabulary, "merges": [] });
    let [begin, end] = begin_and_end;
    let files = [
        (
            "tokenizer.json",
            json!({ "added_tokens": added, "pre_tokenizer": bytes, "decoder": bytes, "model": model }),
        ),
        ("tokenizer_config.json", json!({ "chat_template": template, "bos_token": begin, "eos_token": end })),
    ];
    files.iter().for_each(|(name, json)| std::fs::write(folder.join(name), json.to_string()).unwrap());
}

pub fn hardware() -> Hardware {
    match std::env::var("PERENNIAL_TEST_DEVICE").as_deref() {
        Ok("cuda") => Hardware::Gpu(Hardware::open_gpu(None).unwrap()),
        _ => Hardware::Cpu,
    }
}

pub struct Tiny {
    bits: Bits,
    pub folder: TempDir,
    pub trunk: Arc<Trunk>,
}

impl Tiny {
    pub fn new(bits: Bits) -> Self {
        Self::written_by(write_model, bits)
    }

    pub fn written_by(write: impl FnOnce(&Path), bits: Bits) -> Self {
        let folder = TempDir::new().unwrap();
        write(folder.path());
        let trunk =
            Arc::new(Trunk::load(folder.path(), bits, &folder.path().join("cache"), hardware()).unwrap());
        Self { bits, folder, trunk }
    }

    pub fn byte() -> Self {
        let shape =
            ByteShape { width: 64, dense_hidden: 32, mean_rows: 3.0, most_rows: 4, context: [96, 128] };
        let trunk = Arc::new(Trunk::byte(shape, hardware()).unwrap());
        Self { bits: Bits::Sixteen, folder: TempDir::new().unwrap(), trunk }
    }

    /// For what needs more digits than a GPU's matmuls keep.
    pub fn on_processor(self) -> Self {
        self.on(Hardware::Cpu)
    }

    pub fn on(self, hardware: Hardware) -> Self {
        let folder = self.folder.path();
        let trunk = match &self.trunk.body {
            trunk::Body::Byte(byte) => Trunk::byte(byte.shape, hardware),
            trunk::Body::Pretrained(_) => Trunk::load(folder, self.bits, &folder.join("cache"), hardware),
        };
        Self { trunk: Arc::new(trunk.unwrap()), ..self }
    }

    pub fn both() -> [Self; 2] {
        [Self::new(Bits::Sixteen), Self::byte()]
    }

    pub fn excerpt(&self, text: &str) -> Excerpt {
        self.trunk.excerpts(text, 256).unwrap().remove(0)
    }

    pub fn fresh(&self, cache_size: usize) -> (Model, Arc<MemoryShelf>) {
        let shelf = Arc::<MemoryShelf>::default();
        let state = Model::create(&self.trunk, &SHAPE, shelf.clone()).unwrap();
        (Model::open(self.trunk.clone(), state, shelf.clone(), cache_size).unwrap(), shelf)
    }

    pub fn train(&self, model: &mut Model, rounds: usize) {
        let rate = if model.pool.trunk.is_empty() { PACE.rate } else { 0.002 };
        for text in TEXTS.repeat(rounds) {
            assert!(model.step(&self.excerpt(text), Goal::Learn, &Pace { rate, ..PACE }).unwrap());
        }
    }

    pub fn trained(&self, cache_size: usize) -> (Model, Arc<MemoryShelf>) {
        let (mut model, shelf) = self.fresh(cache_size);
        self.train(&mut model, 4);
        (model, shelf)
    }
}

pub fn user(content: &str) -> Message {
    Message { role: Role::User, content: content.into() }
}
