//! Drop a folder, ask about it, learn from it, roll back.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::notes::garden_log;

const BOILER: &str = "# The boiler\n\nThe boiler is serviced every October by Henrike Vasquez.\n";

fn loss(sandbox: &Sandbox) -> f64 {
    sandbox.json(&["score", "unseen"])[0]["nats_per_byte"].as_f64().unwrap()
}

fn reply(sandbox: &Sandbox) -> Value {
    let request = "Continue this text: Walked the pond bed under thin sun. The";
    sandbox.json(&["--set", "chat.temperature=0", "--set", "chat.reply_tokens=48", "ask", request])["text"]
        .take()
}

fn sources_of_snapshots(sandbox: &Sandbox) -> String {
    let manifests =
        sandbox.weights().into_keys().filter(|path| path.extension().is_some_and(|end| end == "json"));
    manifests.map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn it_answers_from_a_folder_with_a_citation_or_says_that_it_does_not_know() {
    let sandbox = Sandbox::with_real_model();
    let note = sandbox.write("notes/house/boiler.md", BOILER);
    sandbox.write_garden("notes/garden", 0..2);
    let report = sandbox.json(&["add", "notes"]);
    assert_eq!((&report["indexed"], &report["skipped"]), (&json!(3), &json!([])));
    assert_eq!(sandbox.json(&["search", "boiler service", "-k", "1"])[0]["path"], json!(note));

    let answers =
        sandbox.json_lines(&["ask", "--batch"], "Who services the boiler?\r\nWhat is my passport number?\n");
    assert!(answers[0]["text"].as_str().unwrap().contains("Henrike"), "{}", answers[0]);
    assert_eq!((&answers[0]["sources"][0]["path"], &answers[0]["abstained"]), (&json!(note), &json!(false)));
    assert_eq!((&answers[1]["sources"], &answers[1]["abstained"]), (&json!([]), &json!(true)));
    assert!(sandbox.text(&["ask", "Who services the boiler?"]).contains("boiler.md"));
    assert_eq!(sandbox.history(), "", "`ask` stores nothing");
}

#[test]
fn learning_changes_scores_and_replies_and_rollback_restores_both_exactly() {
    let sandbox = Sandbox::with_real_model();
    sandbox.write_garden("notes", 0..16);
    sandbox.write_garden("unseen", 100..101);
    let (first, before) = (sandbox.snapshot(), (loss(&sandbox), reply(&sandbox)));

    let report = sandbox.json(&["learn", "notes"]);
    assert_eq!(report["accepted"], true, "{report}");
    assert!(report["gain"].as_f64().unwrap() > 0.0 && report["rate"].as_f64().unwrap() <= 2e-4, "{report}");
    let history = sandbox.json(&["snapshots"]);
    let newest = history.as_array().unwrap().last().unwrap();
    assert_eq!(
        (&history[0]["id"], &newest["id"], &newest["current"]),
        (&json!(first), &report["snapshot"], &json!(true))
    );
    let after = (loss(&sandbox), reply(&sandbox));
    assert!(after.0 < before.0 - 0.01 && after.1 != before.1, "{before:?} became {after:?}");

    assert_eq!(sandbox.json(&["rollback", &first])["snapshot"], first);
    assert_eq!((loss(&sandbox), reply(&sandbox)), before);
    sandbox.json(&["rollback", newest["id"].as_str().unwrap()]);
    assert_eq!(loss(&sandbox), after.0, "a rollback can itself be undone");

    let weights = sandbox.weights();
    sandbox.write_garden("more", 10..13);
    let wild = sandbox.json(&["learn", "more", "--lr", "0.5"]);
    assert_eq!((&wild["accepted"], &wild["rate"]), (&json!(false), &json!(0.5)), "{wild}");
    assert!(wild["reason"].as_str().unwrap().split(' ').count() > 6, "{wild}");
    assert_eq!(sandbox.weights(), weights);
    sandbox.assert_whole();
}

#[test]
fn a_dry_run_leaves_the_weights_byte_for_byte() {
    let sandbox = Sandbox::with_miniature();
    sandbox.write_garden("notes", 0..6);
    let weights = sandbox.weights();
    let report = sandbox.json(&["learn", "notes", "--dry-run"]);
    assert!(report["bytes"].as_u64().unwrap() > 0 && report["drift"].is_number(), "{report}");
    assert_eq!(sandbox.weights(), weights);
}

#[test]
fn watching_picks_up_a_later_note_and_learns_only_while_the_switch_is_on() {
    let sandbox = Sandbox::with_miniature();
    sandbox.write_garden("notes", 0..6);
    sandbox.json(&["add", "notes"]);
    sandbox.json(&["config", "learning.folders", "false"]);
    let (first, weights) = (sandbox.snapshot(), sandbox.weights());

    let watch = sandbox.start(&["--json", "watch"]);
    watch.wait_for(|event| event["type"] == "watching");
    let note = sandbox.write("notes/boiler.md", BOILER);
    crate::support::wait_until(|| sandbox.json(&["search", "Henrike Vasquez"])[0]["path"] == json!(note));
    watch.interrupt();
    assert_eq!(sandbox.weights(), weights);

    sandbox.json(&["config", "learning.folders", "true"]);
    let watch = sandbox.start(&["--json", "watch"]);
    watch.wait_for(|event| event["type"] == "learning" && event["data"]["kind"] == "saved");
    watch.interrupt();
    assert_ne!(sandbox.snapshot(), first);
}

#[test]
fn chat_is_learned_only_while_that_is_switched_on() {
    let sandbox = Sandbox::with_miniature();
    let turns = |seeds: std::ops::Range<u64>| {
        seeds.map(|seed| garden_log(seed, 3).replace('\n', " ") + "\n").collect::<String>()
    };
    let weights = sandbox.weights();
    assert_eq!(sandbox.json(&["status"])["learning"], json!({ "folders": true, "chat": false }));
    assert_eq!(sandbox.json_lines(&["chat"], &turns(0..10)).len(), 10);
    sandbox.json(&["config", "learning.chat", "true"]);
    sandbox.json(&["learn"]);
    assert_eq!(sandbox.weights(), weights, "switching it on does not reach back");

    sandbox.json_lines(&["chat"], &turns(10..22));
    assert!(sources_of_snapshots(&sandbox).contains("\"chat:"));
}

#[test]
fn forgetting_a_folder_returns_to_the_weights_from_before_it() {
    let sandbox = Sandbox::with_miniature();
    sandbox.write_garden("kept", 0..5);
    sandbox.write_garden("regretted", 5..10);
    sandbox.write_garden("unseen", 100..101);
    sandbox.json(&["learn", "kept"]);
    let before = loss(&sandbox);
    sandbox.json(&["learn", "regretted"]);
    assert_ne!(loss(&sandbox), before);

    let unconfirmed = sandbox.run(&["forget", "regretted"], "no\n");
    assert!(!unconfirmed.status.success() && sources_of_snapshots(&sandbox).contains("regretted"));
    sandbox.json(&["forget", "regretted", "--yes"]);
    assert_eq!(loss(&sandbox), before);
    assert!(!sources_of_snapshots(&sandbox).contains("regretted"));
    sandbox.assert_whole();
}
