//! Routing, the mixture, and the slots that it reads.

use super::*;

fn routing(shares: &Tensor, choices: &[u32]) -> Result<Routing> {
    Ok(Routing {
        shares: shares.clone(),
        choices: Tensor::from_slice(choices, shares.shape(), shares.device())?,
    })
}

#[test]
fn the_best_residents_are_chosen_and_a_halted_row_chooses_none() -> Result<()> {
    let (places, scores) = ((0..40).map(|slot| 44 - slot).collect::<Vec<u32>>(), random(0, &[11, 45]));
    let going = Tensor::from_iter((0..11).map(|row| u8::from(row != 4)), &Device::Cpu)?;
    let choose =
        |x: &[Tensor]| Router::new(x[1].clone(), places.clone(), 3)?.choose(&x[0], Some(&placed(&going)));
    let residents = Tensor::new(&*places, &Device::Cpu)?;
    let best = scores.index_select(&residents, 1)?.arg_sort_last_dim(false)?.narrow(1, 0, 3)?.contiguous()?;
    let mut expected = best.to_vec2::<u32>()?;
    expected[4].fill(NO_CHOICE);
    assert_eq!(choose(&[placed(&scores), placed(&random(1, &[45]))])?.choices.to_vec2::<u32>()?, expected);

    let chosen = residents.index_select(&best.flatten_all()?, 0)?;
    assert_same_with_gradients(&[&[11, 45], &[45]], 1e-5, &|x| Ok(choose(x)?.shares), &|x| {
        let chances = plain_softmax(&x[0].gather(&chosen.reshape((11, 3))?, 1)?)?;
        let shares = (chances * x[1].index_select(&chosen, 0)?.reshape((11, 3))?)?;
        shares.broadcast_mul(&going.to_dtype(DType::F32)?.unsqueeze(1)?)
    });
    Ok(())
}

#[test]
fn the_mixture_matches_and_only_chosen_experts_get_a_gradient() -> Result<()> {
    // The second has several of a GPU's tiles in every direction, and none of them whole.
    check_mixture(9, 20, 6, rounded(1e-5)).and(check_mixture(230, 136, 152, 1e-2))
}

fn check_mixture(rows: usize, width: usize, hidden: usize, tolerance: f32) -> Result<()> {
    let expert = |seed: u64| Var::from_tensor(&(random(seed + 10, &[3 * width * hidden]) * 0.2)?);
    let experts: Vec<Var> = (0..4).map(expert).collect::<Result<_>>()?;
    let fill = |expert: &Var| Slot::fill(None, &expert.as_detached_tensor(), device());
    let slots = experts.iter().map(fill).collect::<Result<Vec<_>>>()?;
    let of_row =
        |row: u32| if row == 5 { [NO_CHOICE; 2] } else { [[0, 2], [2, 3], [3, 0]][row as usize % 3] };
    let choices: Vec<u32> = (0..rows as u32).flat_map(of_row).collect();
    let plain = |x: &[Tensor]| {
        (0..).zip(&experts).try_fold(x[0].zeros_like()?, |sum, (slot, expert): (u32, _)| {
            let up = expert.narrow(0, 0, 2 * width * hidden)?.reshape((width, ()))?;
            let down = expert.narrow(0, 2 * width * hidden, hidden * width)?.reshape((hidden, ()))?;
            let chosen = routing(&x[1], &choices)?.choices.eq(slot)?.to_dtype(DType::F32)?;
            sum + plain_swiglu(&x[0].matmul(&up)?)?
                .matmul(&down)?
                .broadcast_mul(&(&x[1] * chosen)?.sum_keepdim(1)?)?
        })
    };
    let shapes: [&[usize]; 2] = [&[rows, width], &[rows, 2]];
    assert_same_with_gradients(
        &shapes,
        tolerance,
        &|x| mixture(&x[0], &routing(&x[1], &choices)?, &slots, None),
        &plain,
    );

    let y = plain(&[random(0, shapes[0]), random(1, shapes[1])])?;
    let gradients = (y * random(99, shapes[0]))?.sum_all()?.backward()?;
    for chosen in [0, 2, 3] {
        assert_close(
            &slots[chosen].take_gradient()?.unwrap(),
            gradients.get(&experts[chosen]).unwrap(),
            tolerance,
        );
    }
    assert_eq!(squared_norm(&slots[1].take_gradient()?)?, 0.0);
    Ok(())
}

#[test]
fn a_wide_expert_is_as_good_when_writing_and_when_its_activations_are_computed_again() -> Result<()> {
    let slots = [Slot::fill(None, &(random(0, &[3 * 72 * 10_000]) * 0.05)?, device())?];
    let (x, ones) = (placed(&random(1, &[240, 72])), |rows| Tensor::ones((rows, 1), DType::F32, device()));
    let mix = |x: &Tensor| mixture(x, &routing(&ones(x.dim(0)?)?, &vec![0; x.dim(0)?])?, &slots, None);
    // The output and the gradient of the first few rows.
    let learned = |rows| -> Result<[Tensor; 2]> {
        let x = Var::from_tensor(&x.narrow(0, 0, rows)?)?;
        let y = mix(&x)?;
        Ok([y.narrow(0, 0, 4)?, y.sum_all()?.backward()?.get(&x).unwrap().narrow(0, 0, 4)?])
    };
    let ([exact, exact_slope], [_, slope]) = (learned(4)?, learned(240)?);
    let written = mix(&x.narrow(0, 0, 4)?)?;
    assert_close(&written, &exact, 0.03);
    assert_close(&slope, &exact_slope, 0.03);
    assert_eq!(written.to_vec2::<f32>()?, mix(&x)?.narrow(0, 0, 4)?.to_vec2::<f32>()?);
    Ok(())
}

#[test]
fn a_slot_handed_on_holds_its_new_expert_and_one_still_in_use_keeps_its_old() -> Result<()> {
    // Longer than one of the buffers that copies to a GPU go through.
    let [old, new] = [0, 1].map(|seed| random(seed, &[3 * 8 * 50_000]));
    let (x, ones) = (placed(&random(2, &[1, 8])), Tensor::ones((1, 1), DType::F32, device())?);
    let output = |slot: &Arc<Slot>| {
        mixture(&x, &routing(&ones, &[0])?, std::slice::from_ref(slot), None).map(|y| flat(&y))
    };
    let first = Slot::fill(None, &old, device())?;
    let (of_old, beside) = (output(&first)?, Slot::fill(Some(first.clone()), &new, device())?);
    assert_eq!((output(&first)?, flat(&first.weights()?)), (of_old, flat(&old)));
    let handed_on = Slot::fill(Some(first), &new, device())?;
    assert_eq!((output(&handed_on)?, flat(&handed_on.weights()?)), (output(&beside)?, flat(&new)));
    Ok(())
}
