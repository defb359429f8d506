//! Reading and rescue work in a home that is read-only, full, misconfigured or shared with the user's own files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Output};

use assistant::Assistant;
use serde_json::json;

use crate::support::{PROGRAM, Sandbox, assert_refusal, files_under, stdout_of_success};

fn create_populated_home() -> Sandbox {
    let sandbox = Sandbox::with_miniature();
    sandbox.write("notes/key.md", "The spare key is under the blue pot.");
    sandbox.json(&["add", "notes"]);
    sandbox.json(&["memories", "add", "I keep bees."]);
    sandbox
}

/// `run` must be able to search, export and back up, and the backup must restore.
fn assert_rescue_works(sandbox: &Sandbox, run: impl Fn(&[&str]) -> Output) {
    assert!(stdout_of_success(run(&["search", "spare key"])).contains("blue pot"));
    stdout_of_success(run(&["export", "exported"]));
    assert!(fs::read_to_string(sandbox.path("exported/memories.md")).unwrap().contains("I keep bees."));
    stdout_of_success(run(&["backup", "saved"]));
    sandbox.json(&["--home", "other", "restore", "saved", "--yes"]);
    assert_eq!(sandbox.json(&["--home", "other", "verify"])["ok"], true);
    assert!(sandbox.text(&["--home", "other", "memories"]).contains("I keep bees."));
}

#[test]
fn a_read_only_home_is_searched_exported_and_backed_up() {
    // With and without a write-ahead log that a killed process left behind.
    for has_log in [false, true] {
        let sandbox = create_populated_home();
        if has_log {
            let mut chat = sandbox.start(&["--json", "chat"]);
            chat.type_line("Only the log holds this heron.");
            chat.wait_for(|reply| reply["text"].is_string());
            drop(chat);
            fs::remove_file(sandbox.path("home/perennial.db-shm")).unwrap();
        }
        let set_mode = |mode| {
            assert!(
                Command::new("chmod")
                    .args(["-R", mode])
                    .arg(sandbox.path("home"))
                    .status()
                    .unwrap()
                    .success()
            )
        };
        set_mode("a-w");
        let is_root = sandbox.path("home").metadata().unwrap().uid() == 0;
        // Without its capabilities, root is bound by permissions too.
        let prefix =
            if is_root { &["setpriv", "--bounding-set=-all", "--inh-caps=-all"][..] } else { &["env"] };
        let run = |arguments: &[&str]| {
            sandbox.command(prefix[0]).args(&prefix[1..]).arg(PROGRAM).args(arguments).output().unwrap()
        };
        assert_rescue_works(&sandbox, run);
        assert_eq!(stdout_of_success(run(&["chats"])).contains("heron"), has_log);
        assert_refusal(&run(&["memories", "add", "I keep goats."]), &["cannot be written"]);
        set_mode("u+w");
    }
}

/// A limit of one block on file size fails nearly every write, as a full disk does.
#[test]
fn a_home_on_a_full_disk_is_searched() {
    let sandbox = create_populated_home();
    let script = r#"trap "" XFSZ; ulimit -f 1; exec "$0" "$@""#;
    let run = |arguments: &[&str]| {
        sandbox.command("sh").args(["-c", script, PROGRAM]).args(arguments).output().unwrap()
    };
    assert!(stdout_of_success(run(&["search", "bees"])).contains("I keep bees."));
    assert_refusal(&run(&["memories", "add", "I keep goats."]), &["disk is full"]);
    sandbox.assert_whole();
}

#[test]
fn a_bad_setting_stops_changes_and_not_reading_or_rescue() {
    let sandbox = create_populated_home();
    sandbox.write("home/config.yaml", "learning:\n  folders: flase\n  chta: true\nlogs:\n  days: 3\n");
    assert_rescue_works(&sandbox, |arguments| sandbox.run(arguments, ""));
    assert_eq!(sandbox.json(&["config", "logs.days"]), 3);
    sandbox.refuses(&["learn"], &["config.yaml", "learning.chta --reset"]);
    sandbox.json(&["config", "learning.chta", "--reset"]);
    sandbox.refuses(&["learn"], &["config.yaml", "learning.folders --reset"]);
    sandbox.json(&["config", "learning.folders", "false"]);
    assert_eq!(sandbox.json(&["sync"])["unchanged"], 1);
    assert_eq!(sandbox.json(&["config", "logs.days"]), 3);
}

#[test]
fn an_emptied_database_is_damage_and_a_backup_mends_it() {
    let sandbox = create_populated_home();
    sandbox.json(&["backup", "saved"]);
    sandbox.write("home/perennial.db", "");
    for _ in 0..2 {
        let report = sandbox.run(&["verify"], "");
        assert!(
            !report.status.success() && String::from_utf8_lossy(&report.stdout).contains("empty"),
            "{report:?}"
        );
        sandbox.refuses(&["memories"], &["damaged", "perennial restore"]);
    }
    sandbox.json(&["restore", "saved", "--yes"]);
    assert!(sandbox.text(&["memories"]).contains("I keep bees."));
}

#[test]
fn a_restore_does_not_replace_another_programs_files_of_the_same_names() {
    let sandbox = create_populated_home();
    sandbox.json(&["backup", "saved"]);
    for (home, name) in [("blog", "config.yaml"), ("game", "persona.yaml")] {
        let path = sandbox.write(&format!("{home}/{name}"), "title: mine");
        sandbox.refuses(&["--home", home, "restore", "saved", "--yes"], &[name, "Move it away"]);
        assert_eq!(fs::read_to_string(path).unwrap(), "title: mine");
    }
}

#[test]
fn what_a_killed_restore_had_copied_is_cleared_at_the_next_start() {
    let sandbox = create_populated_home();
    sandbox.json(&["backup", "saved"]);
    fs::rename(sandbox.path("saved"), sandbox.path("home/.copying")).unwrap();
    sandbox.json(&["status"]);
    assert!(!sandbox.path("home/.copying").exists());
}

#[test]
fn the_users_own_files_in_the_home_are_never_removed_or_changed() {
    let sandbox = Sandbox::empty();
    let names = [
        "weights/squats.csv",
        "weights/objects/dumbbell.safetensors",
        "weights/snapshots/january-2024.json",
        "cache/page.html",
        "cache/candidate/letter.md",
        "cache/tuned/piano.txt",
        "cache/models/ship--hull/plan.txt",
        "logs/captain.log",
    ];
    let mut own_files = names.map(|name| sandbox.write(&format!("home/{name}"), name)).to_vec();
    let get_modes = || {
        ["weights", "cache", "logs"].map(|name| sandbox.path("home").join(name).metadata().unwrap().mode())
    };
    let modes = get_modes();
    sandbox.write_garden("notes", 0..40);
    sandbox.json(&["init", "--scratch", "--preset", "tiny"]);
    assert_eq!(sandbox.json(&["learn", "notes"])["accepted"], true);
    sandbox.json(&["backup", "saved"]);
    sandbox.json(&["forget", "notes", "--yes"]);
    sandbox.json(&["restore", "saved", "--yes"]);
    assert_eq!(sandbox.json(&["verify", "--repair"]), json!({ "ok": true, "problems": [] }));
    Assistant::open(Some(sandbox.path("home")), &[]).unwrap().delete_everything().unwrap();

    own_files.push(sandbox.path("home/writer.lock"));
    own_files.sort();
    let mut remaining = files_under(&sandbox.path("home"));
    remaining.sort();
    assert_eq!((remaining, get_modes()), (own_files, modes));
}
