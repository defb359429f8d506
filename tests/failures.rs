//! Each failure gets one message that says what to do, and nothing is lost.

use std::fs;

use serde_json::json;

use crate::support::{PROGRAM, Sandbox, files_under, flip_bit, models};

#[test]
fn a_missing_folder_is_named() {
    let sandbox = Sandbox::with_miniature();
    for command in ["add", "learn", "score", "extract", "import"] {
        sandbox.refuses(&[command, "no-such-folder"], &["no-such-folder"]);
    }
    assert_eq!(sandbox.json(&["folders"]), json!([]));
}

#[test]
fn a_home_without_a_model_says_how_to_get_one() {
    let sandbox = Sandbox::empty();
    for command in
        [&["status"][..], &["ask", "Hello?"], &["chat"], &["learn"], &["rollback"], &["watch"], &["bench"]]
    {
        sandbox.refuses(command, &["perennial init"]);
    }
}

#[test]
fn wrong_usage_has_its_own_exit_status() {
    let sandbox = Sandbox::empty();
    for arguments in [&["frobnicate"][..], &["ask"], &["init", "--bits", "5"], &["--set", "device", "status"]]
    {
        assert_eq!(sandbox.run(arguments, "").status.code(), Some(2), "{arguments:?}");
    }
}

#[test]
fn a_folder_that_is_no_usable_model_leaves_the_home_as_it_was() {
    let sandbox = Sandbox::with_miniature();
    let weights = sandbox.weights();
    sandbox.write("model/config.json", r#"{"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]}"#);
    sandbox.refuses(&["init", "--model", "model"], &["gpt2", "Llama"]);
    fs::copy(models::miniature().join("config.json"), sandbox.path("model/config.json")).unwrap();
    sandbox.refuses(&["init", "--model", "model"], &["has no tokenizer.json"]);
    for name in ["tokenizer.json", "tokenizer_config.json"] {
        fs::copy(models::miniature().join(name), sandbox.path("model").join(name)).unwrap();
    }
    sandbox.write("model/model.safetensors", "cut short");
    sandbox.refuses(&["init", "--model", "model"], &["model.safetensors"]);
    assert_eq!(sandbox.weights(), weights);
}

#[test]
fn a_damaged_weights_file_falls_back_to_the_newest_whole_snapshot_and_says_so() {
    let sandbox = Sandbox::with_miniature();
    sandbox.write_garden("notes", 0..4);
    let (first, before, score) = (sandbox.snapshot(), sandbox.weights(), sandbox.json(&["score", "notes"]));
    sandbox.json(&["learn", "notes"]);
    let learned = sandbox.snapshot();
    let objects = files_under(&sandbox.path("home/weights/objects"));
    let object = objects.iter().find(|path| !before.contains_key(*path)).unwrap();
    flip_bit(object);

    let status = sandbox.run(&["status"], "");
    let warning = String::from_utf8_lossy(&status.stderr);
    assert!(status.status.success() && warning.contains(&learned) && warning.contains(&first), "{warning}");
    assert_eq!(sandbox.json(&["score", "notes"]), score);
    sandbox.refuses(&["rollback", &learned], &["damaged", "perennial verify"]);
    let verification = sandbox.run(&["--json", "verify"], "");
    let report: serde_json::Value = serde_json::from_slice(&verification.stdout).unwrap();
    assert_eq!((verification.status.code(), &report["problems"][0]["path"]), (Some(1), &json!(object)));

    flip_bit(object);
    assert_eq!(sandbox.json(&["rollback", &learned])["snapshot"], learned, "nothing was thrown away");
}

#[test]
fn with_every_snapshot_damaged_the_chats_survive_a_new_start() {
    let sandbox = Sandbox::with_miniature();
    sandbox.json_lines(&["chat"], "The spare key is under the blue pot.\n");
    flip_bit(&files_under(&sandbox.path("home/weights/objects"))[0]);
    sandbox.refuses(&["ask", "Hello?"], &["damaged", "perennial restore", "perennial init"]);
    sandbox.json(&["init"]);
    sandbox.json(&["verify", "--repair"]);
    assert!(sandbox.history().contains("blue pot"));
}

#[test]
fn a_newer_home_is_refused_and_left_alone() {
    let sandbox = Sandbox::empty();
    sandbox.json(&["config", "logs.days", "3"]);
    let mut database = fs::read(sandbox.path("home/perennial.db")).unwrap();
    // The last byte of SQLite's `user_version`.
    database[63] = 200;
    let path = sandbox.write("home/perennial.db", &database);
    sandbox.refuses(&["config"], &["newer Perennial", "Update"]);
    assert!(fs::read(path).unwrap() == database);

    sandbox.write("home/config.yaml", "format: 2\nsomething: new\n");
    sandbox.refuses(&["config"], &["config.yaml", "newer Perennial"]);
}

#[test]
fn a_second_process_can_ask_and_search_and_is_told_why_it_cannot_write() {
    let sandbox = Sandbox::with_miniature();
    let note = sandbox.write("notes/key.md", "The spare key is under the blue pot.");
    sandbox.json(&["add", "notes"]);
    let watch = sandbox.start(&["--json", "--set", "learning.folders=false", "watch"]);
    watch.wait_for(|event| event["type"] == "watching");

    assert_eq!(sandbox.json(&["search", "spare key"])[0]["path"], json!(note));
    assert!(sandbox.json(&["ask", "Where is the spare key?"])["text"].is_string());
    for command in
        [&["watch"][..], &["sync"], &["learn"], &["chat"], &["init"], &["config", "logs.days", "3"]]
    {
        sandbox.refuses(command, &["Another Perennial", "quit it first"]);
    }
    drop(watch);
    assert_eq!(sandbox.json(&["sync"])["unchanged"], 1, "a killed writer leaves no lock behind");
}

#[test]
fn a_reader_that_stops_reading_is_no_error() {
    let sandbox = Sandbox::empty();
    let mut child = sandbox.command(PROGRAM).args(["completions", "bash"]).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr), "");
}
