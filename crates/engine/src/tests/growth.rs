use candle_core::Tensor;

use super::tiny::*;
use crate::optimiser::Tensors;
use crate::pool::Brake;
use crate::*;

#[test]
fn each_brake_alone_blocks_growth() {
    type Change = fn(&mut PoolState, &mut Growth);
    let cases: [(&[Brake], Change); 6] = [
        (&[], |_, _| ()),
        (&[Brake::Room], |_, growth| growth.pool_budget_mb = 0),
        (&[Brake::Used], |state, _| {
            state.experts[..3].iter_mut().for_each(|expert| expert.last_addressed = 93_000)
        }),
        (&[Brake::Earning], |state, _| {
            (state.experts[0].born, state.pruned) = (80_000, vec![70_000, 75_000])
        }),
        (&[Brake::Fits], |state, _| state.experts[..2].iter_mut().for_each(|expert| expert.born = 95_000)),
        (&[Brake::Honest], |state, _| state.recent_loss = 1.5),
    ];
    for (brakes, change) in cases {
        let ((mut model, _), mut growth) = (Tiny::byte().fresh(0), GROWTH);
        let state = &mut model.pool.state;
        (state.bytes, state.recent_loss) = (100_000, 1.9);
        state.experts.iter_mut().for_each(|expert| expert.last_addressed = 100_000);
        change(state, &mut growth);
        assert_eq!(growth.brakes(state, 1000, Some(2.0)), brakes);
        model.tend(&growth, Some(2.0)).unwrap();
        assert_eq!(
            model.pool.state.experts.len(),
            SHAPE.experts + usize::from(brakes.is_empty()),
            "{brakes:?}"
        );
    }
}

#[test]
fn a_busy_expert_with_a_tiny_scale_survives_and_an_idle_one_with_a_large_scale_goes() {
    for tiny in Tiny::both() {
        let (mut model, shelf) = tiny.trained(0);
        let mut state = model.flush().unwrap();
        let mut core = Tensors::from_bytes(&shelf.objects.lock()["core"]).unwrap();
        for (name, scale) in [("row-0", 1e-6f32), ("row-1", 50.0)] {
            let row = core.get(name).unwrap();
            let (router, scale) = (
                row.narrow(0, 0, row.elem_count() - 1).unwrap(),
                Tensor::new(&[scale], row.device()).unwrap(),
            );
            core.put(name.into(), &Tensor::cat(&[router, scale], 0).unwrap());
        }
        shelf.objects.lock().insert("core".into(), core.to_bytes().unwrap());
        state.bytes = 20_000;
        state
            .experts
            .iter_mut()
            .filter(|expert| expert.id != 1)
            .for_each(|expert| expert.last_addressed = 19_000);

        let mut model = Model::open(tiny.trunk.clone(), state, shelf.clone(), 0).unwrap();
        model.tend(&GROWTH, None).unwrap();
        let state = model.flush().unwrap();
        assert_eq!(state.experts.iter().map(|expert| expert.id).collect::<Vec<_>>(), [0, 2, 3, 4, 5, 6, 7]);
        shelf.objects.lock().retain(|name, _| state.uses(name));
        assert!(!shelf.objects.lock().contains_key("expert-1"));
        tiny.train(&mut Model::open(tiny.trunk.clone(), state, shelf, 0).unwrap(), 1);
    }
}

#[test]
fn a_newborn_has_whole_units_of_several_parents_a_trial_and_its_own_step_count() {
    for tiny in Tiny::both() {
        let (mut model, shelf) = tiny.trained(0);
        model.tend(&GROWTH, Some(0.0)).unwrap();
        model.flush().unwrap();
        let stored = |object: &str, name: &str| {
            Tensors::from_bytes(&shelf.objects.lock()[object]).unwrap().get(name).unwrap()
        };
        let units = |id: u32| {
            let weights = stored(&format!("expert-{id}"), "weights").to_vec1::<f32>().unwrap();
            let (up, down) = weights.split_at(weights.len() / 3 * 2);
            let unit = |(unit, row): (usize, &[f32])| {
                up.iter().skip(unit).step_by(SHAPE.hidden).chain(row).copied().collect()
            };
            down.chunks(down.len() / SHAPE.hidden).enumerate().map(unit).collect::<Vec<Vec<f32>>>()
        };
        let parent_of = |unit: &Vec<f32>| (0..8).find(|parent| units(*parent).contains(unit)).unwrap();
        assert_eq!(
            units(8).iter().map(parent_of).collect::<std::collections::HashSet<_>>().len(),
            GROWTH.parents
        );
        assert_eq!(stored("core", "row-8").to_vec1::<f32>().unwrap().last(), Some(&0.001));

        for text in TEXTS {
            model.step(&tiny.excerpt(text), Goal::Learn, &PACE).unwrap();
            assert_eq!(model.tier(8), Tier::Resident);
        }
        assert!(model.flush().unwrap().experts[8].addressed > 0);
        assert!(stored("moments-8", "weights.steps").to_vec1::<u32>().unwrap()[0] <= 4);
        assert_eq!(stored("core", "row-8.steps").to_vec1::<u32>().unwrap(), [4]);
    }
}
