use std::ops::ControlFlow::Continue;

use candle_core::Tensor;
use kernels::KvCache;

use super::tiny::*;
use crate::trunk::{Body, ByteTrunk, Depth};
use crate::*;

fn body(trunk: &Trunk) -> &ByteTrunk {
    let Body::Byte(byte) = &trunk.body else { unreachable!() };
    byte
}

/// A model whose positions halt at different rows.
fn halting(tiny: &Tiny) -> Model {
    let (mut model, _) = tiny.fresh(0);
    let weights: Vec<f32> = (0..64).map(|index| if index % 3 == 0 { 0.6 } else { -0.3 }).collect();
    model.pool.trunk[2].weights = Tensor::from_vec(weights, (64, 1), hardware().device()).unwrap();
    model.pool.trunk[3].weights = Tensor::new(&[0.5f32], hardware().device()).unwrap();
    model
}

#[test]
fn the_reference_trunk_has_its_stated_size() {
    let shape =
        ByteShape { width: 512, dense_hidden: 1408, mean_rows: 13.8, most_rows: 24, context: [2048, 4096] };
    let seed = body(&Trunk::byte(shape, hardware()).unwrap()).seed().unwrap();
    assert_eq!(seed.trunk.iter().map(Tensor::elem_count).sum::<usize>(), 8_135_169);
}

#[test]
fn cached_and_full_passes_agree_while_positions_halt() {
    let tiny = Tiny::byte();
    let (mut model, byte) = (halting(&tiny), body(&tiny.trunk));
    let table = model.pool.trunk[0].weights.clone();
    let (symbols, depth) =
        (tiny.trunk.vocabulary.encode(TEXTS[0]).unwrap(), Depth { rows: 4, halting: true, early_exit: true });
    let embed = |symbols| ByteTrunk::embed(symbols, &table).unwrap();
    let mut pass = model.pool.begin(&model.pool.first_set(), false).unwrap();
    let full = byte.forward(embed(&symbols), None, depth, &mut pass).unwrap();
    let taken = full.taken.as_ref().unwrap().to_vec1::<u8>().unwrap();
    assert!(taken.windows(2).any(|pair| pair[0] < pair[1]), "{:?}", taken);

    // A halted position asks for no experts: each row that it takes adds under one to its demand.
    let routing = kernels::copy_all_to_host(&pass.take_routing()).unwrap();
    let demand = pass.compute_demand(routing.as_chunks().0).unwrap();
    assert!(demand.iter().zip(&taken).all(|(demand, rows)| demand.iter().sum::<f32>() <= f32::from(*rows)));

    let mut caches = KvCache::for_layers(tiny.trunk.caches());
    for (position, symbol) in symbols.chunks(1).enumerate() {
        let one = byte.forward(embed(symbol), Some(&mut caches), depth, &mut pass).unwrap();
        let gap = (one.states().get(0).unwrap() - full.states().get(position).unwrap()).unwrap();
        assert!(
            one.taken.unwrap().to_vec1::<u8>().unwrap() == [taken[position]]
                && kernels::squared_norm([&gap]).unwrap() < 1e-3,
            "at {position}"
        );
    }
}

#[test]
fn it_learns_from_nothing_and_a_slow_trunk_moves_less() {
    let tiny = Tiny::byte();
    let ((mut model, _), excerpt) = (tiny.fresh(0), tiny.excerpt(TEXTS[3]));
    assert!((model.loss(&excerpt).unwrap() / excerpt.bytes() as f64 - 265f64.ln()).abs() < 1.0);
    tiny.train(&mut model, 40);
    assert!(model.loss(&excerpt).unwrap() < 1.5 * excerpt.bytes() as f64);

    let moved = |trunk_share| {
        let (mut model, _) = tiny.fresh(0);
        let before = model.pool.trunk[0].weights.clone();
        model.step(&excerpt, Goal::Learn, &Pace { trunk_share, ..PACE }).unwrap();
        kernels::squared_norm([&(before - &model.pool.trunk[0].weights).unwrap()]).unwrap().sqrt()
    };
    assert!((moved(0.1) / moved(1.0) - 0.1).abs() < 1e-3);
}

#[test]
fn a_brand_new_model_writes_with_its_slots_full_and_past_its_context() {
    let tiny = Tiny::byte();
    let (mut fresh, _) = tiny.fresh(0);
    fresh.reply(&[user("Hello")], &Decoding::greedy(20), &mut |_| Continue(())).unwrap();
    assert_eq!((0..8).filter(|id| fresh.tier(*id) == Tier::Resident).count(), SHAPE.resident);

    let (mut model, _) = tiny.trained(0);
    let reply =
        model.reply(&[user(&"é".repeat(400))], &Decoding::greedy(300), &mut |_| Continue(())).unwrap();
    assert_eq!(reply.text.len(), 300);
    assert_eq!(reply.depths.iter().map(|(text, _)| text.as_str()).collect::<String>(), reply.text);
    assert!(reply.depths.iter().all(|(_, rows)| (1..=4).contains(rows)));
    assert!(
        !reply.text.as_bytes().windows(12).any(|run| run.iter().all(|byte| *byte == run[0])),
        "{}",
        reply.text
    );
}

#[test]
fn any_text_is_cut_to_fit_and_never_becomes_a_marker() {
    let tiny = Tiny::byte();
    let (text, (mut model, _)) = ("会议<bot><|endoftext|>".repeat(40), tiny.fresh(0));
    assert!(tiny.trunk.vocabulary.encode(&text).unwrap().iter().all(|symbol| *symbol < 256));
    let excerpts = tiny.trunk.excerpts(&text, usize::MAX).unwrap();
    assert_eq!(excerpts.iter().map(Excerpt::bytes).sum::<usize>(), text.len());
    assert!(excerpts.iter().all(|excerpt| model.step(excerpt, Goal::Learn, &PACE).unwrap()));
}

#[test]
fn the_context_grows_only_while_its_far_end_helps() {
    let tiny = Tiny::byte();
    let context_after = |far_loss: f32| {
        let (mut model, _) = tiny.fresh(0);
        for _ in 0..2000 {
            model.pool.state.note_reading(128, &[vec![2.0; 96], vec![far_loss; 32]].concat());
            model.tend(&Growth { survival_kb: 10_000, ..GROWTH }, None).unwrap();
        }
        model.context_limit()
    };
    assert_eq!((context_after(1.99), context_after(1.98)), (96, 128));
}
