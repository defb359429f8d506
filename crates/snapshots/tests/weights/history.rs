//! Commits, labels, retention and erasure when nothing goes wrong.

use std::fs;

use perennial_snapshots::{Error, Label, Weights};

use crate::support::{Directory, OBJECT_BYTES, base};

#[test]
fn a_commit_is_read_back_exactly_by_the_next_process() {
    let (mut directory, ids) = Directory::with_line(3);
    let before = directory.weights.history();
    directory.reopen();
    assert_eq!(directory.weights.history(), before);
    assert_eq!(directory.weights.head().unwrap().state["rate"], 0.1 + 0.2);
    let ancestry = directory.weights.ancestry(&ids[2]).unwrap();
    assert!(ancestry.iter().map(|manifest| &manifest.id).eq(ids.iter().rev()));
    assert_eq!(directory.stored_objects(), [0, 1, 2, 3], "a shared object is stored once");
}

#[test]
fn an_id_may_be_shortened_but_never_reaches_the_file_system() {
    let (directory, ids) = Directory::with_line(2);
    assert_eq!(directory.weights.set_head(&ids[0][..8]).unwrap().id, ids[0]);
    for id in ["", "../HEAD", "no such snapshot"] {
        assert!(matches!(directory.weights.set_head(id), Err(Error::Unknown { .. })), "{id:?}");
    }
}

#[test]
fn retention_drops_the_oldest_and_spares_the_protected() {
    let (directory, ids) = Directory::with_line(7);
    let weights = &directory.weights;
    weights.set_label(&ids[2], Label { name: Some("good".into()), pinned: true }).unwrap();
    assert_eq!(weights.retain(7 * OBJECT_BYTES).unwrap(), [&*ids[1]]);
    assert_eq!(weights.retain(0).unwrap(), [&*ids[3], &*ids[4]]);
    assert_eq!(directory.stored_objects(), [0, 1, 3, 6, 7]);
    assert_eq!(weights.bytes_used(), 5 * OBJECT_BYTES);
    assert_eq!(weights.history().len(), 7);
    assert!(matches!(weights.set_head(&ids[1]), Err(Error::Dropped { .. })));
    assert_eq!(weights.verify(), []);
}

#[test]
fn retention_spares_objects_that_await_their_commit() {
    let (directory, _) = Directory::with_line(1);
    let id = directory.weights.put_object(b"for the next snapshot").unwrap();
    directory.weights.retain(0).unwrap();
    assert_eq!(directory.weights.read_object(&id).unwrap(), b"for the next snapshot");
}

#[test]
fn another_model_is_taken_up_where_it_was_left() {
    let (mut directory, ids) = Directory::with_line(4);
    directory.weights.set_head(&ids[2]).unwrap();
    directory.commit("second", None, &[9]).unwrap();
    directory.weights.retain(0).unwrap();
    directory.reopen();
    assert_eq!(directory.weights.last_served(&base("first")).unwrap().id, ids[2]);
    assert_eq!(directory.weights.last_served(&base("third")), None);
}

#[test]
fn erasing_takes_descendants_and_pins_but_not_the_current_snapshot() {
    let (directory, ids) = Directory::with_line(4);
    let weights = &directory.weights;
    weights.set_label(&ids[3], Label { name: None, pinned: true }).unwrap();
    assert!(matches!(weights.erase(&ids[2..3]), Err(Error::InUse { .. })));
    weights.set_head(&ids[1]).unwrap();
    weights.erase(&ids[2..3]).unwrap();
    assert_eq!(directory.stored_objects(), [0, 1, 2]);
    assert_eq!(fs::read_dir(directory.path("snapshots")).unwrap().count(), 2);
}

#[test]
fn a_copy_has_the_same_history_labels_and_head() {
    let (directory, ids) = Directory::with_line(5);
    let label = Label { name: Some("before the trip".into()), pinned: true };
    directory.weights.set_label(&ids[2], label.clone()).unwrap();
    directory.weights.retain(0).unwrap();
    let folder = tempfile::tempdir().unwrap();
    directory.weights.copy_to(folder.path()).unwrap();
    let copy = Weights::open(folder.path()).unwrap();
    assert_eq!((copy.history(), copy.head()), (directory.weights.history(), directory.weights.head()));
    assert_eq!((copy.label(&ids[2]), copy.is_retained(&ids[1])), (label, false));
    assert_eq!(copy.verify(), []);
}

#[test]
fn a_newer_format_is_refused_rather_than_taken_for_damage() {
    let newer = "{\"format\":2}\n";
    let hash = blake3::hash(newer.as_bytes()).to_hex();
    let files = [
        ("HEAD".into(), format!("{hash}\n{newer}")),
        (format!("snapshots/{}.json", &hash[..12]), newer.into()),
    ];
    for (name, content) in files {
        let (directory, _) = Directory::with_line(1);
        fs::write(directory.path(&name), content).unwrap();
        assert!(matches!(Weights::open(&directory.path("")), Err(Error::NewerFormat { .. })), "{name}");
    }
}
