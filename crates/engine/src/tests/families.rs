//! Each family against `transformers`, and the pool's promises on each.

use std::ops::ControlFlow::{Break, Continue};

use candle_core::quantized::GgmlDType;
use candle_core::{Tensor, Var};
use kernels::{KvCache, Target, head_losses};

use super::recorded::Recorded;
use super::tiny::*;
use super::to_gguf::Converted;
use crate::adapter::Adapter;
use crate::trunk::{Body, Caches, Decoder};
use crate::*;

fn decoder_of(trunk: &Trunk) -> &Decoder {
    let Body::Pretrained(decoder) = &trunk.body else { panic!("not a pretrained trunk") };
    decoder
}

/// What the head reads, from a run that is cut in two before the layer `cut`.
fn states(decoder: &Decoder, tokens: &[u32], x: Tensor, cut: usize, mut caches: Caches) -> Tensor {
    let run = |x, layers| decoder.run(tokens, x, layers, &mut caches, &Adapter::default(), |_, x| Ok(x));
    decoder.finish(&[0..cut, cut..decoder.depth()].into_iter().try_fold(x, run).unwrap()).unwrap()
}

/// The root mean square of the differences.
fn gap(ours: &Tensor, theirs: &[f32]) -> f32 {
    let ours: Vec<f32> = ours.to_vec1().unwrap();
    assert_eq!(ours.len(), theirs.len());
    (ours.iter().zip(theirs).map(|(a, b)| (a - b).powi(2)).sum::<f32>() / ours.len() as f32).sqrt()
}

#[track_caller]
fn assert_agrees(trunk: &Trunk, recorded: &Recorded, tolerance: f32) {
    let (decoder, vocabulary) = (decoder_of(trunk), &trunk.vocabulary);
    let tokens = vocabulary.encode_chat(&recorded.messages, Some("")).unwrap().tokens;
    let for_thinking = vocabulary.encode_chat_for_thinking(&recorded.messages).unwrap().tokens;
    assert_eq!(vocabulary.tokenizer.decode(&tokens, false).unwrap(), recorded.prompt);
    assert_eq!(vocabulary.tokenizer.decode(&for_thinking, false).unwrap(), recorded.thinking_prompt);

    let (x, last) = (Var::from_tensor(&decoder.embed(&tokens).unwrap()).unwrap(), tokens.len() - 1);
    let states = states(decoder, &tokens, x.as_tensor().clone(), 2, Caches::None);
    let logits = decoder.head.forward(&states).unwrap().get(last).unwrap();
    let losses =
        head_losses(&states.narrow(0, 0, last).unwrap(), &decoder.head, Target::Tokens(&tokens[1..]))
            .unwrap();
    let gradients = losses.mean_all().unwrap().backward().unwrap();
    let log_lengths = || gradients.get(&x).unwrap().narrow(0, 0, last)?.sqr()?.sum(1)?.sqrt()?.log();
    let gaps = [
        gap(&logits, &recorded.last_logits),
        gap(&losses, &recorded.losses),
        gap(&log_lengths().unwrap(), &recorded.log_gradients),
    ];
    assert!(gaps.iter().all(|gap| *gap < tolerance), "{}: {gaps:?}", recorded.config["model_type"]);
}

#[test]
fn templates_logits_and_gradients_agree_with_transformers() {
    for recorded in Recorded::all() {
        assert_agrees(&recorded.tiny(Bits::Sixteen).on_processor().trunk, &recorded, 1e-4);
    }
}

#[test]
fn gguf_files_agree_too() {
    for (family, splitting) in [("llama", "llama-bpe"), ("qwen3", "qwen2")] {
        let (recorded, folder) = (Recorded::named(family), tempfile::tempdir().unwrap());
        recorded.write(folder.path());
        let converted = Converted::from_folder(folder.path(), splitting).unwrap();
        for (dtype, tolerance) in [(GgmlDType::F16, 1e-4), (GgmlDType::Q8_0, 0.1)] {
            let (file, cache) = (folder.path().join("model.gguf"), tempfile::tempdir().unwrap());
            converted.write(&file, dtype).unwrap();
            assert_agrees(
                &Trunk::load(&file, Bits::Sixteen, cache.path(), Hardware::Cpu).unwrap(),
                &recorded,
                tolerance,
            );
        }
    }
}

#[test]
fn a_row_is_the_same_however_the_text_and_the_layers_are_cut() {
    for recorded in Recorded::all() {
        let tiny = recorded.tiny(Bits::Four);
        let (decoder, tokens) = (decoder_of(&tiny.trunk), tiny.trunk.vocabulary.encode(TEXTS[0]).unwrap());
        let read = |rows: usize, cut: usize| -> Vec<Vec<f32>> {
            let mut caches = KvCache::for_layers(decoder.depth());
            let logits = |part: &[u32]| {
                let states =
                    states(decoder, part, decoder.embed(part).unwrap(), cut, Caches::Single(&mut caches));
                decoder.head.forward(&states).unwrap().to_vec2().unwrap()
            };
            tokens.chunks(rows).flat_map(logits).collect()
        };
        let whole = read(tokens.len(), 0);
        assert!((1..decoder.depth()).all(|cut| read(cut * cut, cut) == whole));
    }
}

#[test]
fn the_pool_starts_at_nothing_and_learns_on_each_family() {
    for recorded in Recorded::all() {
        let tiny = recorded.tiny(Bits::Eight);
        let (mut model, _) = tiny.fresh(0);
        // The lower layers' output for this one is kept on disk: the first use writes it, later ones read it.
        let piece = corpus::Piece::Prose(TEXTS[0]);
        let kept = tiny.trunk.built_in_excerpt(&piece, 256).unwrap().unwrap();
        let untouched = model.untouched_loss(&kept).unwrap();
        assert_eq!(model.loss(&kept).unwrap(), untouched);

        tiny.train(&mut model, 4);
        let learned = model.loss(&kept).unwrap();
        assert!(learned < 0.97 * untouched, "{learned} against {untouched}");
        assert_eq!(model.loss(&tiny.excerpt(TEXTS[0])).unwrap(), learned);
        assert!(model.step(&kept, Goal::Keep, &PACE).unwrap());
    }
}

#[test]
fn a_reply_ends_with_the_token_that_the_template_puts_after_one() {
    for (family, end) in [("llama", "<|eot_id|>"), ("qwen3", "<|im_end|>"), ("gemma4", "<turn|>")] {
        let tiny = Recorded::named(family).tiny(Bits::Sixteen);
        let vocabulary = &tiny.trunk.vocabulary;
        assert_eq!(vocabulary.tokenizer.id_to_token(vocabulary.ends[0]).unwrap(), end);
    }
}

#[test]
fn a_template_that_always_opens_a_thought_is_held_to_the_budget() {
    let mut recorded = Recorded::named("qwen3");
    recorded.template =
        recorded.template.replace("empty_thought if enable_thinking is false", r"'<think>\n'");
    let tiny = recorded.tiny(Bits::Sixteen);
    let vocabulary = &tiny.trunk.vocabulary;
    let unthinking = vocabulary.encode_chat(&recorded.messages, Some("")).unwrap().tokens;
    assert_eq!(vocabulary.tokenizer.decode(&unthinking, false).unwrap(), recorded.prompt);

    let (mut model, _) = tiny.fresh(0);
    let mut ask = |opening: &str, stop_at: usize| {
        let (decoding, mut waits) = (Decoding { opening: opening.into(), ..Decoding::greedy(20) }, 0);
        let mut count_waits = |text: &str| {
            waits += usize::from(text.is_empty());
            if waits == stop_at { Break(()) } else { Continue(()) }
        };
        let thinking = Thinking { max_tokens: 9, on_text: &mut |_| () };
        let reply = model.think_and_reply(&[user("Why?")], &decoding, thinking, &mut count_waits).unwrap();
        (waits, reply.text.is_empty())
    };
    assert_eq!([ask("", 99), ask("", 3), ask("Well,", 99)], [(10, false), (3, true), (0, false)]);
}
