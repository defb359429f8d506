//! Fails every write step of every operation in turn, as a full disk or a kill would.

use perennial_snapshots::{Error, Label, Result};

use crate::support::Directory;

/// Runs `operation` on a fresh line of five snapshots once for each of its write steps, failing that
/// one, and hands each outcome to `inspect`. Returns the number of steps.
fn fail_each_step(
    prepare: impl Fn(&Directory, &[String]),
    operation: impl Fn(&Directory, &[String]) -> Result<()>,
    inspect: impl Fn(&Directory, &[String]),
) -> usize {
    for step in 0.. {
        let (mut directory, ids) = Directory::with_line(5);
        prepare(&directory, &ids);
        let Err(error) = failing_at(step, || operation(&directory, &ids)) else { return step };
        assert!(matches!(error, Error::DiskFull { .. }), "step {step}: {error}");

        let served = directory.current();
        directory.reopen();
        assert_eq!(directory.current(), served, "step {step}: memory and disk disagree");
        assert_eq!(directory.weights.recover().unwrap(), None, "step {step}");
        assert_eq!(directory.weights.verify(), [], "step {step}");
        inspect(&directory, &ids);
        operation(&directory, &ids).expect("a second attempt succeeds");
        assert_eq!(directory.weights.verify(), [], "after retrying step {step}");
    }
    unreachable!()
}

fn failing_at<T>(step: usize, operation: impl FnOnce() -> T) -> T {
    let failpoint = std::thread::current().name().unwrap().to_owned();
    fail::cfg(&failpoint, &format!("{step}*off->return")).unwrap();
    let outcome = operation();
    fail::remove(&failpoint);
    outcome
}

#[test]
fn a_failed_commit_leaves_the_old_snapshot_or_the_whole_new_one() {
    let steps = fail_each_step(
        |_, _| {},
        |directory, _| directory.save(&[0, 6, 7]).map(drop),
        |directory, ids| {
            let head = directory.weights.head().unwrap();
            assert!(head.id == ids[4] || (head.parent.as_ref() == Some(&ids[4]) && head.objects.len() == 3));
        },
    );
    assert_eq!(steps, 4 * 5, "two objects, the manifest and HEAD, in five steps each");
}

#[test]
fn a_failed_rollback_serves_one_of_the_two() {
    let steps = fail_each_step(
        |_, _| {},
        |directory, ids| directory.weights.set_head(&ids[1]).map(drop),
        |directory, ids| assert!([&ids[1], &ids[4]].contains(&&directory.current())),
    );
    assert_eq!(steps, 5);
}

#[test]
fn a_failed_relabelling_keeps_the_pin() {
    let pin = |name: &str| Label { name: Some(name.into()), pinned: true };
    let steps = fail_each_step(
        |directory, ids| directory.weights.set_label(&ids[1], pin("old")).unwrap(),
        |directory, ids| directory.weights.set_label(&ids[1], pin("new")),
        |directory, ids| assert!([pin("old"), pin("new")].contains(&directory.weights.label(&ids[1]))),
    );
    assert_eq!(steps, 5);
}

#[test]
fn failed_retention_leaves_every_retained_snapshot_whole() {
    let steps = fail_each_step(
        |_, _| {},
        |directory, _| directory.weights.retain(0).map(drop),
        |directory, ids| assert!([0, 3, 4].iter().all(|&kept| directory.weights.is_retained(&ids[kept]))),
    );
    assert!(steps > 10);
}

#[test]
fn failed_erasure_never_leaves_an_object_without_its_record() {
    let steps = fail_each_step(
        |directory, ids| drop(directory.weights.set_head(&ids[2]).unwrap()),
        |directory, ids| directory.weights.erase(&ids[3..]),
        |directory, ids| {
            for (id, own) in ids.iter().zip(1..) {
                assert!(!directory.object_path(own).exists() || directory.weights.ancestry(id).is_ok());
            }
        },
    );
    assert!(steps > 10);
}

#[test]
fn a_failed_first_commit_leaves_a_directory_that_works() {
    for step in 0..3 * 5 {
        let mut directory = Directory::new();
        assert!(failing_at(step, || directory.save(&[1])).is_err());
        directory.reopen();
        directory.weights.recover().unwrap();
        directory.weights.settle().unwrap();
        let id = directory.save(&[1]).unwrap();
        assert_eq!((directory.current(), directory.weights.verify()), (id, vec![]), "step {step}");
    }
}
