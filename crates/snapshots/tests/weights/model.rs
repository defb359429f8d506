//! Random sequences of operations, compared after each one with a model that is only a list.

use std::collections::BTreeSet;

use perennial_snapshots::Label;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::support::{Directory, OBJECT_BYTES, object};

#[derive(Debug, Clone)]
enum Operation {
    /// A pool of any size, so this also stands for growth and pruning.
    Save(Vec<u8>),
    /// Objects are written, and the process ends before the commit.
    Abandon(u8),
    RollBack(Index),
    Pin(Index, bool),
    Retain(u64),
    Forget(Index),
    Restart,
}

fn operation() -> impl Strategy<Value = Operation> {
    prop_oneof![
        5 => prop::collection::vec(0..12u8, 1..4).prop_map(Operation::Save),
        1 => (0..12u8).prop_map(Operation::Abandon),
        2 => any::<Index>().prop_map(Operation::RollBack),
        1 => any::<(Index, bool)>().prop_map(|(index, pinned)| Operation::Pin(index, pinned)),
        2 => (0..10u64).prop_map(Operation::Retain),
        1 => any::<Index>().prop_map(Operation::Forget),
        1 => Just(Operation::Restart),
    ]
}

#[derive(Clone)]
struct Snapshot {
    id: String,
    /// Root first, itself last.
    lineage: Vec<String>,
    objects: Vec<u8>,
    retained: bool,
    pinned: bool,
}

#[derive(Default)]
struct Model {
    snapshots: Vec<Snapshot>,
    /// The lineage of the current snapshot.
    served: Vec<String>,
}

impl Model {
    fn needed_objects(&self) -> Vec<u8> {
        let retained = self.snapshots.iter().filter(|snapshot| snapshot.retained);
        retained.flat_map(|snapshot| snapshot.objects.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn apply(&mut self, operation: Operation, directory: &mut Directory) {
        let weights = &directory.weights;
        match operation {
            Operation::Save(objects) => {
                let id = directory.save(&objects).unwrap();
                self.served.push(id.clone());
                let lineage = self.served.clone();
                self.snapshots.push(Snapshot { id, lineage, objects, retained: true, pinned: false });
            }
            Operation::Abandon(number) => {
                weights.put_object(&object(number)).unwrap();
                directory.reopen();
            }
            Operation::RollBack(index) => {
                let target = index.get(&self.snapshots);
                assert_eq!(weights.set_head(&target.id).is_ok(), target.retained);
                if target.retained {
                    self.served = target.lineage.clone();
                }
            }
            Operation::Pin(index, pinned) => {
                let target = index.get_mut(&mut self.snapshots);
                let result = weights.set_label(&target.id, Label { name: None, pinned });
                assert_eq!(result.is_ok(), target.retained || !pinned);
                target.pinned = pinned && target.retained;
            }
            Operation::Retain(objects) => {
                weights.retain(objects * OBJECT_BYTES).unwrap();
                for position in 1..self.snapshots.len() {
                    let over_budget = self.needed_objects().len() as u64 > objects;
                    let snapshot = &mut self.snapshots[position];
                    let recent = self.served.iter().rev().take(2).any(|id| *id == snapshot.id);
                    snapshot.retained &= !over_budget || recent || snapshot.pinned;
                }
                assert_eq!(directory.stored_objects(), self.needed_objects());
            }
            Operation::Forget(index) => {
                let id = index.get(&self.snapshots).id.clone();
                let in_use = self.served.contains(&id);
                assert_eq!(weights.erase(std::slice::from_ref(&id)).is_err(), in_use);
                if !in_use {
                    self.snapshots.retain(|snapshot| !snapshot.lineage.contains(&id));
                    assert_eq!(directory.stored_objects(), self.needed_objects());
                }
            }
            Operation::Restart => {
                directory.reopen();
                assert_eq!(directory.weights.recover().unwrap(), None);
            }
        }
    }

    fn compare(&self, directory: &Directory) {
        let weights = &directory.weights;
        let ancestry = weights.ancestry(&directory.current()).unwrap();
        assert!(ancestry.iter().rev().map(|manifest| &manifest.id).eq(&self.served));
        let history = weights.history();
        assert_eq!(history.len(), self.snapshots.len());
        for (manifest, expected) in history.iter().zip(&self.snapshots) {
            let id = &manifest.id;
            let found = (id, weights.is_retained(id), weights.label(id).pinned);
            assert_eq!(found, (&expected.id, expected.retained, expected.pinned));
            for (id, &number) in
                manifest.objects.values().zip(&expected.objects).filter(|_| expected.retained)
            {
                assert_eq!(weights.read_object(id).unwrap(), object(number));
            }
        }
        assert_eq!(weights.verify(), []);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_directory_agrees_with_the_model(operations in prop::collection::vec(operation(), 1..40)) {
        let (mut directory, mut model) = (Directory::new(), Model::default());
        for operation in [Operation::Save(vec![0])].into_iter().chain(operations) {
            model.apply(operation, &mut directory);
            model.compare(&directory);
        }
    }
}
