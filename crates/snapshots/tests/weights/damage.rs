//! Deliberate damage: `verify` names it, the newest whole snapshot is served, `repair` clears it.

use std::fs;
use std::path::{Path, PathBuf};

use perennial_snapshots::{Error, Fallback, Label};

use crate::support::Directory;

fn flip_bit(path: &Path, bit: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[bit / 8] ^= 1 << (bit % 8);
    fs::write(path, bytes).unwrap();
}

type Harm = fn(&Path);
type Target = fn(&Directory, &[String]) -> PathBuf;

const HARMS: [(&str, Harm); 4] = [
    ("a flipped bit", |path| flip_bit(path, 601)),
    ("truncation", |path| fs::write(path, &fs::read(path).unwrap()[..40]).unwrap()),
    ("emptying", |path| fs::write(path, "").unwrap()),
    ("deletion", |path| fs::remove_file(path).unwrap()),
];

/// What is harmed in a line of four, which snapshot is served then, and whether that is announced.
const TARGETS: [(&str, Target, usize, bool); 4] = [
    ("the current snapshot's object", |directory, _| directory.object_path(4), 2, true),
    ("an old snapshot's object", |directory, _| directory.object_path(2), 3, false),
    ("the current manifest", |directory, ids| directory.manifest_path(&ids[3]), 2, true),
    ("HEAD", |directory, _| directory.path("HEAD"), 3, true),
];

#[test]
fn every_harm_to_every_kind_of_file_is_found_survived_and_repaired() {
    for (harm_name, harm) in HARMS {
        for (target_name, target, served, announced) in TARGETS {
            let case = format!("{harm_name} of {target_name}");
            let (mut directory, ids) = Directory::with_line(4);
            let path = target(&directory, &ids);
            harm(&path);
            directory.reopen();

            let fallback = directory.weights.recover().unwrap();
            assert_eq!((&directory.current(), fallback.is_some()), (&ids[served], announced), "{case}");
            let named: Vec<_> = directory.weights.verify().into_iter().map(|problem| problem.path).collect();
            assert_eq!(named, [path], "{case}");

            directory.weights.repair().unwrap();
            directory.reopen();
            assert_eq!(directory.weights.recover().unwrap(), None, "{case}");
            assert_eq!((&directory.current(), directory.weights.verify()), (&ids[served], vec![]), "{case}");
        }
    }
}

#[test]
fn no_flipped_bit_in_head_or_a_manifest_goes_unnoticed_or_stops_the_opening() {
    let (mut directory, ids) = Directory::with_line(1);
    for path in [directory.path("HEAD"), directory.manifest_path(&ids[0])] {
        // Every bit position of a byte comes up, since 3 and 8 share no factor.
        for bit in (0..8 * fs::read(&path).unwrap().len()).step_by(3) {
            flip_bit(&path, bit);
            directory.reopen();
            assert_eq!(directory.weights.verify()[0].path, path, "bit {bit}");
            flip_bit(&path, bit);
        }
    }
}

#[test]
fn a_fallback_does_not_undo_a_rollback() {
    let (mut directory, ids) = Directory::with_line(4);
    directory.weights.set_head(&ids[1]).unwrap();
    flip_bit(&directory.object_path(2), 0);
    directory.reopen();
    let expected = Fallback { from: Some(ids[1].clone()), to: ids[0].clone() };
    assert_eq!(directory.weights.recover().unwrap(), Some(expected));
    assert!(matches!(directory.weights.set_head(&ids[1]), Err(Error::Damaged { .. })));
}

#[test]
fn with_nothing_whole_a_new_start_heals_the_shared_object() {
    let (mut directory, ids) = Directory::with_line(2);
    flip_bit(&directory.object_path(0), 0);
    directory.reopen();
    assert!(matches!(directory.weights.recover(), Err(Error::NoneWhole)));
    assert_eq!(directory.weights.verify()[0].snapshots.len(), 2);
    directory.save(&[0]).unwrap();
    directory.weights.set_head(&ids[1]).unwrap();
    assert_eq!(directory.weights.verify(), []);
}

#[test]
fn damaged_records_never_cost_objects() {
    let (mut directory, ids) = Directory::with_line(5);
    directory.weights.set_label(&ids[1], Label { name: None, pinned: true }).unwrap();
    flip_bit(&directory.path(&format!("snapshots/{}.label", ids[1])), 9);
    flip_bit(&directory.manifest_path(&ids[2]), 9);
    directory.reopen();
    directory.weights.retain(0).unwrap();
    assert_eq!(directory.weights.verify().len(), 2);
    assert_eq!(directory.stored_objects(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_killed_writers_leftovers_are_cleared_by_the_next() {
    let (directory, _) = Directory::with_line(1);
    let leftover = directory.path("objects/.writing-abc123");
    fs::write(&leftover, "half an object").unwrap();
    assert_eq!(directory.weights.verify(), []);
    directory.weights.settle().unwrap();
    assert!(!leftover.exists());
}
