//! Backing up, restoring, and deleting everything.

use std::fs;

use assistant::Assistant;
use serde_json::json;

use crate::support::{Sandbox, files_under, flip_bit};

fn lived_in() -> Sandbox {
    let sandbox = Sandbox::with_miniature();
    sandbox.write_garden("notes", 0..3);
    sandbox.json(&["add", "notes"]);
    sandbox.json_lines(&["chat"], "The spare key is under the blue pot.\n");
    sandbox
}

#[test]
fn a_backup_brings_back_settings_chats_index_and_weights() {
    let sandbox = lived_in();
    sandbox.json(&["learn"]);
    // Scores would otherwise change with the clock.
    sandbox.json(&["config", "retrieval.weights.recency", "0"]);
    sandbox.json(&["snapshots", "pin", &sandbox.snapshot()]);
    let state = || {
        let commands = [&["snapshots"][..], &["config"], &["score", "notes"], &["search", "skirret"]];
        (commands.map(|command| sandbox.json(command)), sandbox.history(), sandbox.weights())
    };
    let before = state();
    assert_eq!(sandbox.json(&["backup", "saved"])["path"], json!(sandbox.path("saved")));

    sandbox.json(&["rollback"]);
    sandbox.json(&["config", "logs.days", "2"]);
    sandbox.json_lines(&["chat"], "This came after the backup.\n");
    assert!(!sandbox.run(&["restore", "saved"], "").status.success(), "it asks first");
    sandbox.json(&["restore", "saved", "--yes"]);
    assert_eq!(state(), before);
    sandbox.assert_whole();
}

#[test]
fn a_damaged_database_is_reported_and_a_backup_mends_it() {
    let sandbox = lived_in();
    sandbox.json(&["backup", "saved"]);
    let whole = fs::read(sandbox.path("home/perennial.db")).unwrap();
    // The file's header, the type of a page, and a letter of a message, which SQLite itself cannot check.
    for byte in [3, 4096, whole.windows(8).position(|window| window == b"blue pot").unwrap()] {
        let mut damaged = whole.clone();
        damaged[byte] ^= 0x40;
        sandbox.write("home/perennial.db", damaged);
        let report = sandbox.run(&["verify"], "");
        let text = String::from_utf8_lossy(&report.stdout);
        assert!(report.status.code() == Some(1) && text.contains("perennial.db is damaged"), "{report:?}");
        sandbox.refuses(&["backup", "unsound"], &["database is damaged"]);
        sandbox.json(&["restore", "saved", "--yes"]);
        assert!(sandbox.history().contains("blue pot"));
    }
}

#[test]
fn a_bad_backup_replaces_nothing() {
    let sandbox = lived_in();
    sandbox.refuses(&["backup", "home/inside"], &["inside the home"]);
    sandbox.refuses(&["restore", "notes", "--yes"], &["not a complete backup"]);
    sandbox.json(&["backup", "saved"]);
    let database = fs::read(sandbox.path("saved/perennial.db")).unwrap();
    sandbox.write("saved/perennial.db", &database[..database.len() / 2]);
    sandbox.refuses(&["restore", "saved", "--yes"], &["backup is damaged", "perennial.db"]);
    flip_bit(&files_under(&sandbox.path("saved/weights/objects"))[0]);
    sandbox
        .refuses(&["restore", "saved", "--yes"], &["backup is damaged", "weights", "nothing was restored"]);
    sandbox.write("saved/backup.json", r#"{"format": 2}"#);
    sandbox.refuses(&["restore", "saved", "--yes"], &["newer Perennial"]);
    assert!(sandbox.history().contains("blue pot"));
    sandbox.assert_whole();
}

#[test]
fn an_interrupted_restore_is_finished_by_the_next_start() {
    let sandbox = lived_in();
    let weights = sandbox.weights();
    sandbox.json(&["backup", "saved"]);
    sandbox.json_lines(&["chat"], "This came after the backup.\n");
    fs::rename(sandbox.path("saved"), sandbox.path("home/.clearing")).unwrap();
    fs::remove_dir_all(sandbox.path("home/weights/objects")).unwrap();

    let history = sandbox.history();
    assert!(history.contains("blue pot") && !history.contains("after the backup"));
    assert_eq!(sandbox.weights(), weights);
}

#[test]
fn deleting_everything_leaves_no_trace_and_spares_the_owners_files() {
    let sandbox = lived_in();
    sandbox.write("home/not-ours.txt", "Keep me.");
    let closed = Assistant::open(Some(sandbox.path("home")), &[]).unwrap();
    closed.delete_everything().unwrap();

    let mut left = files_under(&sandbox.path("home"));
    left.sort();
    assert_eq!(left, ["home/not-ours.txt", "home/writer.lock"].map(|name| sandbox.path(name)));
    assert_eq!(files_under(&sandbox.path("notes")).len(), 3);
    sandbox.refuses(&["status"], &["perennial init"]);
    assert!(closed.set_setting("logs.days", 3.into()).is_err());
    assert_eq!(
        sandbox.json(&["config", "logs.days", "3"]),
        3,
        "the closed assistant is no longer the writer"
    );
}
