//! Each op, and its gradient, against the same function built from candle's plain operations on the processor.
//! In the CUDA build, `PERENNIAL_TEST_DEVICE=cuda` runs the ops on the GPU.

mod experts;
mod fused;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use candle_core::{D, DType, Device, Result, Tensor, Var};
use perennial_kernels::*;
use rand::prelude::*;

fn device() -> &'static Device {
    match std::env::var("PERENNIAL_TEST_DEVICE").as_deref() {
        Ok("cuda") => Hardware::Gpu(Hardware::open_gpu(None).unwrap()).device(),
        _ => &Device::Cpu,
    }
}

fn placed(tensor: &Tensor) -> Tensor {
    tensor.to_device(device()).unwrap()
}

/// For products, which a GPU's tensor cores take at 16 bits.
fn rounded(tolerance: f32) -> f32 {
    if device().is_cuda() { tolerance.max(1e-2) } else { tolerance }
}

fn random(seed: u64, shape: &[usize]) -> Tensor {
    let draws = StdRng::seed_from_u64(seed).sample_iter(rand_distr::StandardNormal);
    Tensor::from_vec(draws.take(shape.iter().product()).collect::<Vec<f32>>(), shape, &Device::Cpu).unwrap()
}

fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

fn relative_error(ours: &Tensor, reference: &Tensor) -> f32 {
    let [ours, reference] = [ours, reference].map(|tensor| tensor.to_device(&Device::Cpu).unwrap());
    (squared_norm([&(ours - &reference).unwrap()]).unwrap() / squared_norm([&reference]).unwrap()).sqrt()
}

#[track_caller]
fn assert_close(ours: &Tensor, reference: &Tensor, tolerance: f32) {
    let error = relative_error(ours, reference);
    assert!(error < tolerance, "relative error {error}");
}

type Function<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;

#[track_caller]
fn assert_same_with_gradients(shapes: &[&[usize]], tolerance: f32, ours: Function, reference: Function) {
    let inputs: Vec<Tensor> = (0..)
        .zip(shapes)
        .map(|(seed, shape)| Var::from_tensor(&random(seed, shape)).unwrap().into_inner())
        .collect();
    let [ours, reference] = [(ours, device()), (reference, &Device::Cpu)].map(|(function, device)| {
        let moved: Vec<_> = inputs.iter().map(|input| input.to_device(device).unwrap()).collect();
        let y = function(&moved).unwrap().to_device(&Device::Cpu).unwrap();
        let gradients = (&y * random(99, y.dims())).unwrap().sum_all().unwrap().backward().unwrap();
        inputs.iter().map(|input| gradients.get(input).unwrap().clone()).chain([y]).collect::<Vec<_>>()
    });
    for (ours, reference) in ours.iter().zip(&reference) {
        assert_close(ours, reference, tolerance);
    }
}

fn plain_swiglu(x: &Tensor) -> Result<Tensor> {
    let halves = x.chunk(2, 1)?;
    halves[0].silu()? * &halves[1]
}

fn plain_size(x: &Tensor) -> Result<Tensor> {
    (x.sqr()?.mean_keepdim(1)? + 1e-5)?.sqrt()
}

fn plain_softmax(x: &Tensor) -> Result<Tensor> {
    let raised = x.broadcast_sub(&x.max_keepdim(D::Minus1)?.detach())?.exp()?;
    raised.broadcast_div(&raised.sum_keepdim(D::Minus1)?)
}

#[test]
fn row_ops_match() {
    // From 32 rows on, training may round to bf16.
    for (rows, tolerance) in [(31, rounded(1e-5)), (70, rounded(5e-3))] {
        assert_same_with_gradients(&[&[rows, 37], &[37, 21]], tolerance, &|x| linear(&x[0], &x[1]), &|x| {
            x[0].matmul(&x[1])
        });
    }
    let (x, weights) = (placed(&random(0, &[19, 150])), placed(&random(1, &[150, 70])));
    assert_close(
        &linear(&x, &weights).unwrap(),
        &random(0, &[19, 150]).matmul(&random(1, &[150, 70])).unwrap(),
        1e-5,
    );
    let marked = Tensor::new(&[1u8, 0, 0, 1], &Device::Cpu).unwrap();
    assert_same_with_gradients(
        &[&[4, 70], &[4, 70]],
        1e-6,
        &|x| choose_rows(&placed(&marked), &x[0], &x[1]),
        &|x| marked.unsqueeze(1)?.broadcast_as((4, 70))?.where_cond(&x[0], &x[1]),
    );
    let targets = Tensor::new(&[[3u32], [0], [36]], &Device::Cpu).unwrap();
    assert_same_with_gradients(&[&[3, 37]], 1e-5, &|x| cross_entropy(&x[0], &[3, 0, 36]), &|x| {
        plain_softmax(&x[0])?.log()?.gather(&targets, 1)?.squeeze(1)?.neg()
    });
    assert_same_with_gradients(&[&[300, 70], &[300, 70]], 1e-6, &|x| add(&x[0], &x[1]), &|x| &x[0] + &x[1]);
    assert_same_with_gradients(&[&[9, 74]], 1e-5, &|x| swiglu(&x[0]), &|x| plain_swiglu(&x[0]));
    assert_same_with_gradients(&[&[9, 74]], 1e-5, &|x| geglu(&(&x[0] * 4.0)?), &|x| {
        let halves = (&x[0] * 4.0)?.chunk(2, 1)?;
        halves[0].gelu()? * &halves[1]
    });
    let gains = random(5, &[2, 12]);
    assert_same_with_gradients(
        &[&[9, 36]],
        1e-5,
        &|x| rms_norm_heads(&x[0], 12, &placed(&gains.flatten_all()?), 1e-5),
        &|x| {
            let heads = x[0].chunk(3, 1)?;
            let normed =
                |at: usize| heads[at].broadcast_div(&plain_size(&heads[at])?)?.broadcast_mul(&gains.get(at)?);
            Tensor::cat(&[normed(0)?, normed(1)?, heads[2].clone()], 1)
        },
    );
    assert_same_with_gradients(&[&[9, 37]], 1e-5, &|x| root_mean_square(&x[0], 1e-5), &|x| plain_size(&x[0]));
    assert_same_with_gradients(&[&[9, 537], &[537]], 1e-5, &|x| rms_norm(&x[0], &x[1], 1e-5), &|x| {
        x[0].broadcast_div(&plain_size(&x[0])?)?.broadcast_mul(&x[1])
    });
}

#[test]
fn encoder_ops_match_and_refuse_a_backward_pass() -> Result<()> {
    let (x, gain, bias) = ((random(0, &[9, 37]) * 3.0)?, random(1, &[37]), random(2, &[37]));
    assert_close(&gelu(&placed(&x))?, &x.gelu_erf()?, 1e-5);
    let centred = x.broadcast_sub(&x.mean_keepdim(1)?)?;
    let normed = centred.broadcast_div(&plain_size(&centred)?)?.broadcast_mul(&gain)?.broadcast_add(&bias)?;
    assert_close(&layer_norm(&placed(&x), &placed(&gain), &placed(&bias), 1e-5)?, &normed, 1e-5);
    let learned = Var::from_tensor(&placed(&x))?;
    assert!(layer_norm(&learned, &placed(&gain), &placed(&bias), 1e-5)?.sum_all()?.backward().is_err());
    Ok(())
}

#[test]
fn frozen_products_stay_within_their_precision() -> Result<()> {
    let (weights, bias) = (random(7, &[150, 200]), random(8, &[150]));
    for (precision, tolerance) in
        [(Precision::Sixteen, 0.003), (Precision::Eight, 0.013), (Precision::Four, 0.1)]
    {
        let packed = Frozen::pack(&flat(&weights), 200, precision, None);
        let matrix = Frozen::from_bytes(packed.bytes().to_vec().into(), (150, 200), precision)?
            .with_bias(&flat(&bias))?;
        assert_same_with_gradients(&[&[23, 200]], tolerance, &|x| matrix.forward(&x[0]), &|x| {
            x[0].matmul(&weights.t()?)?.broadcast_add(&bias)
        });
        assert_close(&matrix.look_up(&(0..150).collect::<Vec<_>>())?, &weights, tolerance);
        let x = placed(&random(0, &[23, 200]));
        assert_eq!(flat(&matrix.forward(&x)?.get(13)?), flat(&matrix.forward(&x.narrow(0, 13, 1)?)?));
        assert!(flat(&matrix.forward(&(x * f64::NAN)?)?).iter().all(|value| value.is_nan()));
    }
    Ok(())
}

#[test]
fn knowing_which_inputs_are_large_halves_the_four_bit_error() -> Result<()> {
    let sizes: Vec<f32> = (0..128).map(|input| if input % 64 == 5 { 40.0 } else { 1.0 }).collect();
    let (weights, x) =
        (random(1, &[64, 128]), random(2, &[30, 128]).broadcast_mul(&Tensor::new(&*sizes, &Device::Cpu)?)?);
    let [blind, informed] = [None, Some(&sizes[..])].map(|sizes| {
        let y = Frozen::pack(&flat(&weights), 128, Precision::Four, sizes).forward(&placed(&x)).unwrap();
        relative_error(&y, &x.matmul(&weights.t().unwrap()).unwrap())
    });
    assert!(informed < blind / 2.0, "{informed} against {blind}");
    Ok(())
}

#[test]
fn head_losses_match() -> Result<()> {
    check_head(None).and(check_head(Some(2.0)))
}

fn check_head(cap: Option<f32>) -> Result<()> {
    let weights = (random(3, &[90, 24]) * 0.3)?.to_dtype(DType::BF16)?.to_dtype(DType::F32)?;
    let head = OutputLayer { matrix: Frozen::pack(&flat(&weights), 24, Precision::Sixteen, None), cap };
    let logits = |x: &Tensor| match (x.matmul(&weights.t()?)?, cap.map(f64::from)) {
        (raw, Some(cap)) => (raw / cap)?.tanh()? * cap,
        (raw, None) => Ok(raw),
    };
    assert_same_with_gradients(&[&[7, 24]], 1e-5, &|x| head.forward(&x[0]), &|x| logits(&x[0]));
    let chances = |x: &Tensor| plain_softmax(&logits(x)?);
    let (tokens, teacher) = ((0..110).map(|i| i * 7 % 90).collect::<Vec<u32>>(), random(4, &[110, 24]));
    assert_same_with_gradients(
        &[&[110, 24]],
        1e-5,
        &|x| head_losses(&x[0], &head, Target::Tokens(&tokens)),
        &|x| {
            chances(&x[0])?
                .log()?
                .gather(&Tensor::new(&*tokens, &Device::Cpu)?.unsqueeze(1)?, 1)?
                .squeeze(1)?
                .neg()
        },
    );
    assert_same_with_gradients(
        &[&[110, 24]],
        1e-5,
        &|x| head_losses(&x[0], &head, Target::Teacher(&placed(&teacher))),
        &|x| ((chances(&teacher)?.log()? - chances(&x[0])?.log()?)? * chances(&teacher)?)?.sum(1),
    );
    Ok(())
}

const FREQUENCIES: [f32; 4] = [1.0, 0.1, 0.01, 0.001];

fn attention(causal: bool, window: Option<usize>) -> Attention {
    let rotary = Some(Arc::new(Rotary::new(&FREQUENCIES, 100)));
    Attention { heads: 4, kv_heads: 2, head_size: 8, rotary, causal, window }
}

fn plain_attention(qkv: &Tensor, causal: bool, window: usize) -> Result<Tensor> {
    let (rows, cpu) = (qkv.dim(0)?, &Device::Cpu);
    let angles =
        Tensor::arange(0.0, rows as f32, cpu)?.unsqueeze(1)?.matmul(&Tensor::new(&[FREQUENCIES], cpu)?)?;
    let (cos, sin, heads) = (angles.cos()?, angles.sin()?, qkv.chunk(8, 1)?);
    let turn = |head: &Tensor| {
        let (a, b) = (head.narrow(1, 0, 4)?, head.narrow(1, 4, 4)?);
        Tensor::cat(&[((&a * &cos)? - (&b * &sin)?)?, ((&b * &cos)? + (&a * &sin)?)?], 1)?.contiguous()
    };
    let hidden = |(query, key): (usize, usize)| causal && key > query || key + window <= query;
    let mask = (0..rows * rows).map(|at| if hidden((at / rows, at % rows)) { -1e9 } else { 0f32 });
    let mask = Tensor::from_iter(mask, cpu)?.reshape((rows, rows))?;
    let attend = |head: usize| {
        let scores = (turn(&heads[head])?.matmul(&turn(&heads[4 + head / 2])?.t()?)? / 8f64.sqrt())?;
        plain_softmax(&(scores + &mask)?)?.matmul(&heads[6 + head / 2].contiguous()?)
    };
    Tensor::cat(&(0..4).map(attend).collect::<Result<Vec<_>>>()?, 1)
}

#[test]
fn attention_matches() {
    for (causal, window) in [(true, None), (false, None), (true, Some(20))] {
        let ours = attention(causal, window);
        assert_same_with_gradients(&[&[100, 64]], rounded(1e-5), &|x| ours.forward(&x[0]), &|x| {
            plain_attention(&x[0], causal, window.unwrap_or(100))
        });
    }
}

#[test]
fn wide_heads_and_long_texts_give_what_the_processor_does() -> Result<()> {
    for (head_size, window) in [(64, None), (144, Some(70))] {
        let rotary = Some(Arc::new(Rotary::new(&flat(&random(1, &[head_size / 2])), 310)));
        let wide = Attention { heads: 2, kv_heads: 1, head_size, rotary, causal: true, window };
        let (shape, mut cache) = ([310, 4 * head_size], KvCache::default());
        assert_same_with_gradients(&[&shape], rounded(1e-5), &|x| wide.forward(&x[0]), &|x| {
            wide.forward(&x[0])
        });
        // The cache grows on the way.
        let qkv = random(2, &shape);
        wide.remember(&placed(&qkv.narrow(0, 0, 10)?), &mut cache)?;
        let rest = wide.forward_cached(&placed(&qkv.narrow(0, 10, 300)?), &mut cache)?;
        assert_close(&rest, &wide.forward(&qkv)?.narrow(0, 10, 300)?, 2e-3);
    }
    Ok(())
}

#[test]
fn cached_attention_is_the_same_however_it_is_cut() -> Result<()> {
    check_cuts(&attention(true, None)).and(check_cuts(&attention(true, Some(5))))
}

fn check_cuts(attention: &Attention) -> Result<()> {
    let qkv = placed(&random(5, &[100, 64]));
    let whole = attention.forward_cached(&qkv, &mut KvCache::default())?;
    assert_close(&whole, &attention.forward(&qkv)?, 1e-3);
    let mut cache = KvCache::default();
    for (start, rows) in [(0, 1), (1, 62), (63, 1), (64, 5), (69, 31)] {
        attention.forward_cached(&placed(&random(6, &[rows, 64])), &mut cache)?;
        cache.truncate(start);
        let part = attention.forward_cached(&qkv.narrow(0, start, rows)?, &mut cache)?;
        assert_eq!(flat(&part), flat(&whole.narrow(0, start, rows)?));
    }
    assert!(attention.forward_cached(&qkv, &mut cache).is_err(), "the context is full");
    Ok(())
}

#[test]
fn adamw_matches_its_definition() -> Result<()> {
    let [weights, first, second, gradient] = [0, 1, 2, 3].map(|seed| random(seed, &[50]));
    let by = AdamW { rate: 0.1, betas: [0.9, 0.95], epsilon: 1e-8, decay: 0.1, clip: 0.5, step: 3 };
    let (old, placed_gradient) = ([placed(&first), placed(&second.sqr()?)], placed(&gradient));
    let (stepped, moments) = adamw(&placed(&weights), &old, &placed_gradient, by)?;
    let mut slots = [(); 2].map(|()| Slot::fill(None, &weights, device()).unwrap());
    let in_a_pass = slots[1].clone();
    for slot in &mut slots {
        assert_eq!(flat(&Slot::step(slot, &old, &placed_gradient, by)?[1]), flat(&moments[1]));
        assert_eq!(flat(&slot.weights()?), flat(&stepped));
    }
    assert_eq!(flat(&in_a_pass.weights()?), flat(&weights));
    let norm = squared_norm([&placed(&weights), &first, &placed_gradient])?;
    assert!((norm / squared_norm([&weights, &first, &gradient])? - 1.0).abs() < 1e-5);

    let first = ((first * 0.9)? + (&gradient * 0.05)?)?;
    let second = ((second.sqr()? * 0.95)? + (gradient.sqr()? * 0.0125)?)?;
    let direction = ((&first / (1.0 - 0.9f64.powi(3)))? / (&second / (1.0 - 0.95f64.powi(3)))?.sqrt()?)?;
    assert_close(&stepped, &((weights * 0.99)? - (direction * 0.1)?)?, 1e-5);
    assert_close(&moments[0], &first, 1e-5);
    assert_close(&moments[1], &second, 1e-5);
    Ok(())
}

#[test]
fn background_ops_wait_for_the_foreground() {
    let (finished, x) = (AtomicBool::new(false), random(0, &[2, 8]));
    std::thread::scope(|scope| {
        let guard = threads::foreground();
        scope.spawn(|| threads::in_background(|| swiglu(&x).map(|_| finished.store(true, SeqCst))));
        std::thread::sleep(Duration::from_millis(100));
        assert!(!finished.load(SeqCst));
        drop(guard);
    });
    assert!(finished.load(SeqCst));
}

#[test]
fn an_op_is_interrupted_only_within_its_scope() {
    let (stop, x) = (Arc::new(AtomicBool::new(false)), random(0, &[2, 8]));
    threads::interruptible(stop.clone(), || {
        assert!(swiglu(&x).is_ok());
        stop.store(true, SeqCst);
        assert!(swiglu(&x).is_err());
    });
    assert!(swiglu(&x).is_ok());
}
