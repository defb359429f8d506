//! The adapter: its three losses against PyTorch, and what depends on it.

use std::sync::Arc;

use serde::Deserialize;

use super::recorded::{Recorded, weights};
use super::tiny::*;
use crate::corpus::Piece;
use crate::model::Slope;
use crate::*;

/// What `scripts/reference-tuning.py` printed.
#[derive(Deserialize)]
struct Reference {
    rank: usize,
    beta: f64,
    stride: usize,
    chat: Vec<Message>,
    rejected: String,
    sft: Expected,
    dpo: Expected,
    distill: Expected,
}

#[derive(Deserialize)]
struct Expected {
    loss: f64,
    norms: Vec<f32>,
    values: Vec<f32>,
}

fn reference() -> Reference {
    serde_json::from_str(include_str!("tuning.json")).unwrap()
}

fn demonstration(tiny: &Tiny, chat: &[Message]) -> Example<'static> {
    Example::Demonstration(tiny.trunk.reply_excerpts(chat, 0, 256).unwrap().pop().unwrap())
}

/// The llama's first two layers.
fn teacher() -> Tiny {
    let mut shallow = Recorded::named("llama");
    shallow.config["num_hidden_layers"] = 2.into();
    shallow.tiny(Bits::Sixteen)
}

/// The model that `shelf` holds after some steps on an example.
fn tuned(tiny: &Tiny, (mut model, shelf): (Model, Arc<MemoryShelf>), example: &Example, reach: f64) -> Model {
    let state = model.flush().unwrap();
    let mut tuner = Tuner::begin(model, 4, reach).unwrap();
    (0..8).for_each(|_| assert!(tuner.step(example, OPTIMISER, 0.01).unwrap()));
    tuner.finish(&*shelf).unwrap();
    Model::open(tiny.trunk.clone(), state, shelf, 2).unwrap()
}

#[test]
fn each_loss_and_its_gradient_agree_with_pytorch() {
    let Reference { rank, beta, stride, chat, rejected, sft, dpo, distill } = reference();
    let (tiny, teacher) =
        (Recorded::named("llama").tiny(Bits::Sixteen).on_processor(), teacher().on_processor());
    let fresh = Tuner::begin(tiny.fresh(2).0, rank, 1.0).unwrap().model.adapter;
    let adapter = |name: &str| {
        let sizes = fresh.factors().iter().map(|factors| factors.elem_count() / rank).enumerate();
        let factors = sizes.map(|(index, size)| weights(&format!("{name}{index}"), &[size, rank]));
        fresh.with(
            factors
                .map(|both| both.flatten_all().unwrap().to_dtype(candle_core::DType::F32).unwrap())
                .collect(),
        )
    };
    let mut model = tiny.fresh(2).0;
    model.adapter = adapter("before");
    let mut tuner = Tuner::begin(model, rank, 1.0).unwrap();
    tuner.model.adapter = adapter("now");

    let reply = |text: &str| tiny.trunk.written_excerpt(&chat[..4], text, 256).unwrap();
    let pair = Example::preference([reply(&chat[4].content), reply(&rejected)], beta);
    let mut slopes = |learning| {
        [
            tuner.slope(&demonstration(&tiny, &chat), learning),
            tuner.slope(&pair, learning),
            tuner.divergence(&reply(&chat[4].content), &teacher.trunk, learning),
        ]
        .map(Result::unwrap)
    };
    let found = slopes(true).into_iter().zip(slopes(false));
    for ((Slope { loss, gradients }, served), expected) in found.zip([sft, dpo, distill]) {
        // Serving keeps keys and values at 16 bits, and so does the reference of a preference.
        assert!([loss, served.loss].iter().all(|loss| (loss - expected.loss).abs() < 2e-3), "{loss}");
        let mut values = expected.values.iter();
        assert_eq!(gradients.len(), expected.norms.len());
        for (gradient, norm) in gradients.iter().zip(expected.norms) {
            let typical = norm / (gradient.elem_count() as f32).sqrt();
            assert!((kernels::squared_norm([gradient]).unwrap().sqrt() / norm - 1.0).abs() < 5e-3);
            for (ours, theirs) in gradient.to_vec1::<f32>().unwrap().iter().step_by(stride).zip(&mut values) {
                assert!((ours - theirs).abs() < 0.01 * typical, "{ours} is not {theirs}");
            }
        }
    }
}

#[test]
fn an_adapter_starts_at_nothing_and_learns_through_the_pool_on_each_family() {
    let chat = &reference().chat;
    for recorded in Recorded::all() {
        let tiny = recorded.tiny(Bits::Eight);
        let example = demonstration(&tiny, chat);
        let Example::Demonstration(excerpt) = &example else { unreachable!() };
        let (mut model, shelf) = tiny.fresh(2);
        tiny.train(&mut model, 1);
        let before = model.loss(excerpt).unwrap();
        let mut tuner = Tuner::begin(model, 4, 1.0).unwrap();
        assert_eq!(tuner.model.loss(excerpt).unwrap(), before);

        let Slope { gradients, .. } = tuner.slope(&example, true).unwrap();
        assert!(gradients.iter().all(|gradient| kernels::squared_norm([gradient]).unwrap() > 0.0));
        assert!(tuned(&tiny, (tuner.model, shelf), &example, 1.0).loss(excerpt).unwrap() < 0.8 * before);
    }
}

#[test]
fn a_reply_is_learned_after_the_prompt_that_it_would_be_written_after() {
    let chat = &reference().chat;
    for (family, count) in [("llama", 1), ("qwen3", 2)] {
        let tiny = Recorded::named(family).tiny(Bits::Sixteen);
        let (vocabulary, excerpts) =
            (&tiny.trunk.vocabulary, tiny.trunk.reply_excerpts(chat, 0, 256).unwrap());
        let targets: Vec<u32> = excerpts.iter().flat_map(|excerpt| excerpt.targets().to_vec()).collect();
        let ending = vocabulary.tokenizer.id_to_token(vocabulary.ends[0]).unwrap();
        let text = vocabulary.tokenizer.decode(&targets, false).unwrap();
        assert_eq!(
            (excerpts.len(), text),
            (count, format!("A beekeeper.{ending}Since 1987, I think.{ending}"))
        );
        let prompt = vocabulary.encode_chat(&chat[..4], Some("")).unwrap().tokens;
        assert!(excerpts[count - 1].inputs().starts_with(&prompt));
        assert_eq!(tiny.trunk.reply_excerpts(chat, 3, 256).unwrap()[0].bytes(), chat[4].content.len());
        assert!(matches!(tiny.trunk.reply_excerpts(chat, 0, 40), Err(Error::TooLong { .. })));
    }
}

#[test]
fn a_student_comes_closer_to_its_teacher_on_what_it_writes() {
    let (tiny, teacher) = (Recorded::named("llama").tiny(Bits::Sixteen), teacher());
    assert!(teacher.trunk.can_teach(&tiny.trunk).unwrap());
    assert!(!Recorded::named("qwen3").tiny(Bits::Sixteen).trunk.can_teach(&tiny.trunk).unwrap());
    let prompt = Example::prompt(vec![user("Well?")], &teacher.trunk, 24);
    let mut tuner = Tuner::begin(tiny.fresh(2).0, 8, 1.0).unwrap();
    let before = tuner.loss(&prompt).unwrap();
    assert_eq!(tuner.loss(&prompt).unwrap(), before);
    (0..60).for_each(|_| assert!(tuner.step(&prompt, OPTIMISER, 0.003).unwrap()));
    let after = tuner.loss(&prompt).unwrap();
    assert!(after < 0.8 * before, "from {before} to {after}");
}

#[test]
fn what_is_kept_of_the_trunks_output_follows_the_adapter() {
    let tiny = Tiny::new(Bits::Sixteen);
    let built_in = || tiny.trunk.built_in_excerpt(&Piece::Prose(TEXTS[0]), 256).unwrap().unwrap();
    let (mut plain, own) = (tiny.fresh(2).0, tiny.excerpt(TEXTS[0]));
    let losses = |model: &mut Model| {
        [model.loss(&own), model.loss(&built_in()), model.untouched_loss(&built_in())].map(Result::unwrap)
    };
    let before = losses(&mut plain);

    let folder = tiny.folder.path().join("tuned");
    // Below the pool, and only above it.
    for reach in [1.0, SHAPE.reach] {
        let mut model = tuned(&tiny, tiny.fresh(2), &demonstration(&tiny, &reference().chat), reach);
        model.keep_tuned_states_in(folder.clone());
        let uncached = model.loss(&tiny.excerpt(TEXTS[0])).unwrap();
        assert_ne!(uncached, before[0]);
        assert_eq!([losses(&mut model), losses(&mut model)], [[uncached; 3]; 2]);
        assert!(folder.exists());
        assert_eq!(losses(&mut plain), before);
    }
}

#[test]
fn replay_is_pulled_toward_the_tuned_trunk() {
    let tiny = Tiny::new(Bits::Sixteen);
    let mut model = tuned(&tiny, tiny.fresh(2), &demonstration(&tiny, &reference().chat), 1.0);
    let excerpt = tiny.excerpt(TEXTS[0]);
    let set = model.set_for(&excerpt).unwrap();
    let unbalanced = Optimiser { balance_within: 0.0, balance_across: 0.0, ..OPTIMISER };
    let divergence = model.forward(&excerpt, Goal::Keep, &set, &unbalanced).unwrap().objective;
    assert!(divergence.to_scalar::<f32>().unwrap().abs() < 1e-3);
}

#[test]
fn replay_draws_an_adapter_back_to_the_model_before() {
    let tiny = Tiny::new(Bits::Sixteen);
    let (example, replay) =
        (demonstration(&tiny, &reference().chat), Example::Replay(tiny.excerpt(TEXTS[0])));
    let mut tuner = Tuner::begin(tiny.fresh(2).0, 4, 0.67).unwrap();
    let mut after = |steps, example, rate| {
        (0..steps).for_each(|_| assert!(tuner.step(example, OPTIMISER, rate).unwrap()));
        tuner.loss(&replay).unwrap()
    };
    let [at_first, strayed, back] =
        [after(0, &example, 0.0), after(8, &example, 0.01), after(30, &replay, 0.005)];
    assert!(at_first.abs() < 1e-5 && back < strayed / 2.0, "{at_first}, {strayed}, {back}");
}
