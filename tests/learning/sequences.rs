//! Random sequences of operations, with the pool growing and pruning throughout, against a simple model.

use assistant::Forget;
use rand::prelude::*;

use super::*;

/// What the simple model knows of a snapshot.
struct Known {
    id: String,
    parent: Option<usize>,
    loss: f64,
    /// The folders that it and its ancestors read.
    read: BTreeSet<String>,
    erased: bool,
}

#[test]
fn any_sequence_serves_exactly_the_snapshot_that_it_should() {
    for (seed, kind, operations) in [(1, Kind::Byte, 40), (2, Kind::Byte, 40), (3, Kind::Pretrained, 8)] {
        let (home, mut random) = (Home::new(kind), StdRng::seed_from_u64(seed));
        for key in
            ["growth.every_kb", "growth.survival_kb", "byte.tiny.grow_every_kb", "byte.tiny.survival_kb"]
        {
            home.set(key, "2");
        }
        let now =
            |parent, read| Known { id: home.current().id, parent, loss: home.loss(), read, erased: false };
        let mut known = vec![now(None, BTreeSet::new())];
        home.learn_garden("start", 0..5);
        known.push(now(Some(0), BTreeSet::new()));
        let mut current = 1;

        for step in 0..operations {
            let retained = |id: &str| {
                home.snapshots().unwrap().iter().any(|snapshot| snapshot.id == id && snapshot.retained)
            };
            match random.random_range(0..8) {
                choice @ 0..=3 => {
                    let folder = format!("folder-{step}");
                    home.sandbox.write_garden(&folder, 100 + step..101 + step);
                    let (rate, dry_run) =
                        (Some(if choice == 0 { 5.0 } else { 1e-4 }), random.random_ratio(1, 5));
                    let report =
                        home.learn(&LearnRequest { rate, dry_run, ..home.request(&folder) }).unwrap();
                    if report.accepted && !dry_run {
                        known.push(now(
                            Some(current),
                            known[current].read.iter().cloned().chain([folder]).collect(),
                        ));
                        current = known.len() - 1;
                    }
                }
                4 | 5 => {
                    let target = random.random_range(0..known.len());
                    let possible = !known[target].erased && retained(&known[target].id);
                    assert_eq!(home.rollback(Some(&known[target].id)).is_ok(), possible);
                    current = if possible { target } else { current };
                }
                6 => {
                    let Some(folder) = known[current].read.iter().choose(&mut random).cloned() else {
                        continue;
                    };
                    let mut first_erased = current;
                    while known[current].read.contains(&folder) || !retained(&known[current].id) {
                        (first_erased, current) = (current, known[current].parent.unwrap());
                    }
                    for index in first_erased..known.len() {
                        known[index].erased |= index == first_erased
                            || known[index].parent.is_some_and(|parent| known[parent].erased);
                    }
                    home.forget(&Forget::Path(home.sandbox.path(&folder))).unwrap();
                }
                _ => home.set("learning.disk_budget_mb", ["0", "4000"].choose(&mut random).unwrap()),
            }
            assert_eq!(
                (home.current().id, home.loss()),
                (known[current].id.clone(), known[current].loss),
                "{seed}: {step}"
            );
            let listed: Vec<_> = home.snapshots().unwrap().into_iter().map(|snapshot| snapshot.id).collect();
            assert!(
                listed.iter().eq(known.iter().filter(|known| !known.erased).map(|known| &known.id)),
                "{seed}: {step}"
            );
        }
        home.sandbox.assert_whole();
    }
}
