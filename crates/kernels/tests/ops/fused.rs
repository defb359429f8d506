//! Ops that a GPU fuses, recomputes or replays, and the losses of the router and of halting.

use super::*;

#[test]
fn linear_add_takes_a_residual_or_a_bias() {
    for addend in [&[9, 21][..], &[21]] {
        assert_same_with_gradients(
            &[&[9, 37], &[37, 21], addend],
            rounded(1e-5),
            &|x| linear_add(&x[0], &x[1], &x[2]),
            &|x| x[0].matmul(&x[1])?.broadcast_add(&x[2]),
        );
    }
    let [x, weights, addend] = [[9, 37], [37, 21], [8, 21]].map(|shape| placed(&random(0, &shape)));
    assert!(linear_add(&x, &weights, &addend).is_err());
}

#[test]
fn a_fused_projection_equals_its_parts_and_passes_gradients() -> Result<()> {
    let matrix = Frozen::pack(&flat(&random(0, &[70, 200])), 200, Precision::Four, None);
    let (x, wide) = (placed(&random(1, &[40, 200])), placed(&random(2, &[40, 400])));
    let (weight, residual) = (placed(&random(3, &[200])), placed(&random(4, &[40, 70])));
    for input in [
        ProjectionInput::Normalized { x: &x, weight: &weight, epsilon: 1e-5 },
        ProjectionInput::Gated(&wide, GatedActivation::Silu),
    ] {
        let expected = add(&matrix.forward(&input.evaluate()?)?, &residual)?;
        assert_eq!(flat(&matrix.project(input, Some(&residual))?), flat(&expected));
    }
    assert!(matrix.project(ProjectionInput::Gated(&x, GatedActivation::Silu), None).is_err());
    assert!(matrix.project(ProjectionInput::Plain(&x), Some(&x)).is_err());

    let weights = matrix.look_up(&(0..70).collect::<Vec<_>>())?.t()?;
    assert_same_with_gradients(
        &[&[9, 400], &[9, 70]],
        0.02,
        &|x| matrix.project(ProjectionInput::Gated(&x[0], GatedActivation::Silu), Some(&x[1])),
        &|x| plain_swiglu(&x[0])?.matmul(&weights)? + &x[1],
    );
    Ok(())
}

#[test]
fn a_checkpointed_function_keeps_its_value_and_gradients() {
    let function = |[x, weight, other]: [&Tensor; 3]| add(&rms_norm(x, weight, 1e-5)?, &sigmoid(other)?);
    assert_same_with_gradients(
        &[&[9, 37], &[37], &[9, 37]],
        1e-5,
        &|x| checkpoint([&x[0].sqr()?, &x[1], &x[2]], function),
        &|x| function([&x[0].sqr()?, &x[1], &x[2]]),
    );
}

#[test]
fn the_balance_loss_is_one_for_a_uniform_router_and_counts_only_residents() -> Result<()> {
    let router = Router::new(placed(&random(0, &[4])), vec![1, 3], 1)?;
    let compute = |scores: [[f32; 4]; 2], z_weight| {
        let loss =
            BalanceLoss { router: Some(&router), loads: &[0.75, 0.25], row_weights: &[1.0, 0.0], z_weight };
        loss.forward(&Tensor::new(&scores, device())?)?.to_scalar::<f32>()
    };
    assert!((compute([[9.0, 0.0, -9.0, 0.0], [1.0, 2.0, 3.0, 4.0]], 0.0)? - 1.0).abs() < 1e-6);
    // Probabilities of 0.75 and 0.25, whose log-sum-exp is ln 4.
    let expected = 2.0 * (0.75 * 0.75 + 0.25 * 0.25) + 0.5 * 4f32.ln().powi(2);
    assert!((compute([[9.0, 3f32.ln(), -9.0, 0.0], [0.0; 4]], 0.5)? - expected).abs() < 1e-5);
    Ok(())
}

#[test]
fn the_ponder_loss_weights_each_step_by_the_probability_of_stopping_there() -> Result<()> {
    let loss =
        PonderLoss { step_count: 3, min_prior: 0.5, max_prior: 0.5, halted_share: 0.25, prior_weight: 0.1 };
    let (losses, probabilities) =
        (Tensor::new(&[[4f32], [2.0]], device())?, Tensor::new(&[[0.2f32], [0.25]], device())?);
    let (expected_loss, objective) = loss.forward(&losses, &probabilities)?;
    // The third step repeats the second. The model stops with 0.2, 0.2 and 0.6, and the prior with 0.5, 0.25 and 0.25.
    let expected = 0.75 * (0.2 * 4.0 + 0.8 * 2.0) + 0.25 * 2.0;
    let divergence = 0.2 * 0.4f32.ln() + 0.2 * 0.8f32.ln() + 0.6 * 2.4f32.ln();
    assert!((flat(&expected_loss)[0] - expected).abs() < 1e-5);
    assert!((flat(&objective)[0] - expected - 0.1 * divergence).abs() < 1e-5);
    Ok(())
}

#[test]
fn a_halted_position_takes_no_more_steps() -> Result<()> {
    let mut state = None;
    for _ in 0..3 {
        state =
            Some(HaltingState::update(state.as_ref(), &Tensor::new(&[0.95f32, 0.7, 0.1], device())?, 0.1)?);
    }
    let HaltingState { active, step_counts, .. } = state.unwrap();
    assert_eq!((active.to_vec1::<u8>()?, step_counts.to_vec1::<u8>()?), (vec![0, 0, 1], vec![1, 2, 3]));
    Ok(())
}

/// Decodes past one growth of the cache, with two input shapes and with rejected rows, and counts the graphs.
fn check_decoding(transform: impl Fn(&Tensor) -> Result<Tensor>) -> Result<usize> {
    let rotary = Some(Arc::new(Rotary::new(&FREQUENCIES, 210)));
    let attention = Attention { rotary, ..attention(true, Some(30)) };
    let qkv = placed(&random(0, &[210, 64]));
    let expected = attention.forward_cached(&transform(&qkv)?, &mut KvCache::default())?;
    let (mut graph, mut caches) = (DecodeGraph::default(), KvCache::for_layers(1));
    let mut decode = |start: usize, input: &Tensor| {
        caches[0].truncate(start);
        graph.run(input, &mut caches, |input, caches| {
            attention.forward_cached(&transform(input)?, &mut caches[0]).map(|y| vec![y])
        })
    };
    // Of each four rows, the last is rejected.
    for (start, row_count) in
        (0..204).step_by(4).flat_map(|start| [(start, 1), (start + 1, 4)]).chain([(204, 4)])
    {
        let outputs = decode(start, &qkv.narrow(0, start, row_count)?)?;
        assert_eq!(flat(&outputs[0]), flat(&expected.narrow(0, start, row_count)?), "at {start}");
    }
    assert!(decode(208, &qkv.narrow(0, 0, 4)?).is_err(), "the context is full");
    Ok(graph.count_graphs())
}

#[test]
fn a_decoding_step_is_replayed_only_if_all_of_it_was_recorded() -> Result<()> {
    // The step that was refused has dropped its graph.
    assert_eq!(check_decoding(|x| add(x, x))?, usize::from(device().is_cuda()));
    assert_eq!(check_decoding(|x| x * 2.0)?, 0);
    Ok(())
}
