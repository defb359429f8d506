use std::sync::atomic::Ordering::Relaxed;

use rand::prelude::*;

use super::*;
use crate::optimiser::Parameter;
use crate::pool::normal;
use crate::tests::tiny::{MemoryShelf, OPTIMISER, hardware};

const EXPERTS: usize = 9;
const SLOTS: usize = 3;

fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec1().unwrap()
}

/// Any order of admissions, steps, flushes and failing writes, against experts that are never paged.
#[test]
fn paging_changes_no_weight_and_loads_only_the_newcomers() {
    for seed in 0..6 {
        let (random, device, cache_size) =
            (&mut StdRng::seed_from_u64(seed), hardware().device(), seed as usize % 3);
        let draw = |random: &mut StdRng| Tensor::new(normal(random, 24, 1.0), device).unwrap();
        let mut unpaged: Vec<_> = (0..EXPERTS).map(|_| Parameter::new(draw(random)).unwrap()).collect();
        let shelf = Arc::<MemoryShelf>::default();
        let mut pager = Pager::new(shelf.clone(), device, cache_size);
        pager.device_cache_size = 2 * (seed as usize % 2);
        (0..).zip(&unpaged).for_each(|(id, expert)| pager.shelve(id, &expert.weights).unwrap());
        let in_tier = |pager: &Pager, tier| {
            (0..EXPERTS as u32).filter(|id| pager.tier(*id) == tier).collect::<Vec<_>>()
        };

        for _ in 0..40 {
            let ids: Vec<u32> =
                rand::seq::index::sample(random, EXPERTS, SLOTS).iter().map(|id| id as u32).collect();
            let staying = pager.pages.iter().filter_map(|page| match &page.weights {
                Weights::Resident { slot, .. } if ids.contains(&page.id) => Some(Arc::as_ptr(slot)),
                _ => None,
            });
            let (staying, on_disk) = (staying.collect::<Vec<_>>(), in_tier(&pager, Tier::Disk));
            shelf.reads.lock().clear();
            shelf.full.store(random.random_bool(0.2), Relaxed);
            let Ok(slots) = pager.admit(&ids) else { continue };

            let loads = ids.iter().filter(|id| on_disk.contains(id)).map(|id| format!("expert-{id}"));
            assert_eq!(*shelf.reads.lock(), loads.collect::<Vec<_>>());
            assert!(staying.iter().all(|kept| slots.iter().any(|slot| Arc::as_ptr(slot) == *kept)));
            assert!(
                in_tier(&pager, Tier::Resident).len() == SLOTS
                    && in_tier(&pager, Tier::Cached).len() <= cache_size + pager.device_cache_size
            );
            for (id, slot) in ids.iter().zip(slots) {
                assert_eq!(flat(&slot.weights().unwrap()), flat(&unpaged[*id as usize].weights));
            }
            for id in &ids[..random.random_range(0..=SLOTS)] {
                let gradient = draw(random);
                let step = OPTIMISER.step(0.1, [&gradient]).unwrap();
                pager.step(*id, &gradient, step).unwrap();
                unpaged[*id as usize].step(&gradient, step).unwrap();
            }
            if random.random_bool(0.1) {
                assert!(pager.flush().is_ok() || shelf.full.load(Relaxed));
            }
        }
        shelf.full.store(false, Relaxed);
        pager.flush().unwrap();
        let reopened = Pager::new(shelf, device, 0);
        assert!(
            (0..)
                .zip(&unpaged)
                .all(|(id, expert)| flat(&reopened.peek(id).unwrap()) == flat(&expert.weights))
        );
    }
}
