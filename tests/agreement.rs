//! Our models against `transformers`, whose outputs `scripts/reference-outputs.py` recorded.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use candle_core::quantized::GgmlDType;
use engine::{Bits, Embedder, Hardware, Message, Model, Reranker, Shelf, ShelfError, Trunk};
use serde_json::Value;

use crate::support::to_gguf::Converted;
use crate::support::{Sandbox, files_under, models};

fn recorded() -> Value {
    serde_json::from_str(include_str!("data/transformers.json")).unwrap()
}

fn downloaded(model: &str) -> PathBuf {
    let files = files_under(&models::shared_folder().join(model.replace('/', "--")));
    files.iter().find(|path| path.ends_with("model.safetensors")).unwrap().parent().unwrap().to_owned()
}

#[track_caller]
fn assert_close<'a>(
    ours: impl IntoIterator<Item = f32>,
    theirs: impl IntoIterator<Item = &'a Value>,
    most: f64,
) {
    let gaps: Vec<f64> =
        ours.into_iter().zip(theirs).map(|(a, b)| (f64::from(a) - b.as_f64().unwrap()).abs()).collect();
    assert!(!gaps.is_empty() && gaps.iter().all(|gap| *gap < most), "{gaps:?}");
}

struct Folder(PathBuf);

impl Shelf for Folder {
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, ShelfError> {
        Ok(std::fs::read(self.0.join(name)).ok())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), ShelfError> {
        Ok(std::fs::write(self.0.join(name), bytes)?)
    }
}

#[test]
fn at_sixteen_bits_the_template_and_logits_agree() {
    let sandbox = Sandbox::with_real_model();
    assert_replies_start_alike(&sandbox, &downloaded(models::REAL));
}

#[test]
fn so_do_those_of_the_same_model_as_a_gguf_file() {
    let sandbox = Sandbox::with_real_model();
    let file = sandbox.path("model.gguf");
    Converted::from_folder(&downloaded(models::REAL), "smollm")
        .unwrap()
        .write(&file, GgmlDType::BF16)
        .unwrap();
    assert_replies_start_alike(&sandbox, &file);
}

fn assert_replies_start_alike(sandbox: &Sandbox, model: &Path) {
    let trunk = Arc::new(Trunk::load(model, Bits::Sixteen, &sandbox.path("packed"), Hardware::Cpu).unwrap());
    let shape = serde_json::from_value(sandbox.json(&["config", "pool"])).unwrap();
    let shelf = Arc::new(Folder(sandbox.path("")));
    let state = Model::create(&trunk, &shape, shelf.clone()).unwrap();
    let mut model = Model::open(trunk, state, shelf, 0).unwrap();
    for case in recorded()["chats"].as_array().unwrap() {
        let messages: Vec<Message> = serde_json::from_value(case["messages"].clone()).unwrap();
        let next = case["next"].as_object().unwrap();
        let tokens: Vec<&str> = next.keys().map(String::as_str).collect();
        assert_close(model.rank_openings(&messages, &tokens).unwrap(), next.values(), 0.01);
    }
}

#[test]
fn the_search_models_agree_within_their_eight_bits() {
    let (sandbox, recorded) = (Sandbox::with_real_model(), recorded());
    let query = recorded["query"].as_str().unwrap();
    let passages: Vec<&str> =
        recorded["passages"].as_array().unwrap().iter().filter_map(Value::as_str).collect();

    let embedder = Embedder::load(
        &downloaded("sentence-transformers/all-MiniLM-L12-v2"),
        &sandbox.path("embedder"),
        Hardware::Cpu,
    )
    .unwrap();
    let asked = embedder.embed(&[query]).unwrap().remove(0);
    let similarity = |vector: Vec<f32>| vector.iter().zip(&asked).map(|(a, b)| a * b).sum();
    let similarities = embedder.embed(&passages).unwrap().into_iter().map(similarity);
    assert_close(similarities, recorded["similarities"].as_array().unwrap(), 0.005);

    let reranker = Reranker::load(
        &downloaded("cross-encoder/ms-marco-MiniLM-L6-v2"),
        &sandbox.path("reranker"),
        Hardware::Cpu,
    )
    .unwrap();
    assert_close(reranker.score(query, &passages).unwrap(), recorded["relevances"].as_array().unwrap(), 0.15);
}
