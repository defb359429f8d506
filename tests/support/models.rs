//! The models that tests run on.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use rand::prelude::*;
use serde_json::json;

use super::{Sandbox, files_under};

pub const REAL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// Shared by all tests and kept between runs, so that each model is downloaded and packed once.
pub fn shared_folder() -> PathBuf {
    let usual = || Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("models");
    env::var_os("PERENNIAL_MODELS").map_or_else(usual, PathBuf::from)
}

/// A folder with the real model's architecture and tokenizer, but a few small random layers. It
/// talks nonsense, and does it quickly.
pub fn miniature() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("miniature");
        // Also fetches the search models, which some tests link to.
        Sandbox::with_real_model();
        if !folder.exists() {
            let unfinished = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            write_miniature(unfinished.path());
            // Another test process may have been quicker.
            fs::rename(unfinished.path(), &folder).ok();
        }
        folder
    });
    &FOLDER
}

const WIDTH: usize = 64;
const LAYERS: usize = 8;

fn write_miniature(folder: &Path) {
    let downloaded = files_under(&shared_folder().join(REAL.replace('/', "--")));
    let real = |name| fs::read(downloaded.iter().find(|path| path.ends_with(name)).unwrap()).unwrap();
    for name in ["tokenizer.json", "tokenizer_config.json"] {
        fs::write(folder.join(name), real(name)).unwrap();
    }
    let mut config: serde_json::Value = serde_json::from_slice(&real("config.json")).unwrap();
    let sizes = [("hidden_size", WIDTH), ("intermediate_size", WIDTH), ("num_hidden_layers", LAYERS)];
    for (key, value) in sizes.into_iter().chain([("num_attention_heads", 1), ("num_key_value_heads", 1)]) {
        config[key] = value.into();
    }
    fs::write(folder.join("config.json"), config.to_string()).unwrap();

    let vocabulary = config["vocab_size"].as_u64().unwrap() as usize;
    let mut shapes =
        vec![("embed_tokens".to_owned(), vec![vocabulary, WIDTH]), ("norm".to_owned(), vec![WIDTH])];
    for layer in 0..LAYERS {
        let matrices =
            ["self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"];
        shapes.extend(matrices.map(|name| (format!("layers.{layer}.{name}_proj"), vec![WIDTH, WIDTH])));
        shapes.extend(
            ["input", "post_attention"].map(|name| (format!("layers.{layer}.{name}_layernorm"), vec![WIDTH])),
        );
    }
    fs::write(folder.join("model.safetensors"), random_safetensors(shapes)).unwrap();
}

fn random_safetensors(shapes: Vec<(String, Vec<usize>)>) -> Vec<u8> {
    let mut random = StdRng::seed_from_u64(1);
    let (mut header, mut data) = (json!({}), Vec::new());
    for (name, shape) in shapes {
        let start = data.len();
        for _ in 0..shape.iter().product() {
            let value: f32 = if shape.len() == 1 { 1.0 } else { random.random_range(-0.05..0.05) };
            data.extend(&value.to_le_bytes()[2..]);
        }
        header[format!("model.{name}.weight")] =
            json!({ "dtype": "BF16", "shape": shape, "data_offsets": [start, data.len()] });
    }
    let header = header.to_string();
    let header = format!("{header:width$}", width = header.len().next_multiple_of(8));
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}
