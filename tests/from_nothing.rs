//! A home on the byte trunk, through the same commands as any other.

use serde_json::json;

use crate::support::hub::{Hub, Manner};

#[test]
fn a_byte_trunk_learns_answers_rolls_back_and_restores_with_no_download() {
    let (hub, mut sandbox) = Hub::start(Manner::Down);
    // An empty value means the home's own models folder, which has nothing in it.
    sandbox.environment.push(("PERENNIAL_MODELS", String::new()));
    sandbox.write_garden("notes", 0..40);
    sandbox.write_garden("unseen", 100..101);
    let loss = || sandbox.json(&["score", "unseen"])[0]["nats_per_byte"].as_f64().unwrap();

    let status = sandbox.json(&["init", "--scratch", "--preset", "tiny"]);
    assert_eq!(status["trunk"], "byte");
    assert_eq!(sandbox.json(&["init"]), status, "a plain `init` keeps the model");
    assert_eq!(sandbox.json(&["add", "notes"])["indexed"], 40);
    let untrained = loss();
    assert_eq!(sandbox.json(&["learn"])["accepted"], true);
    let trained = loss();
    assert!(trained < untrained - 1.0, "{untrained} became {trained}");

    let answer = sandbox.json(&["--set", "chat.reply_tokens=20", "ask", "How is the skirret?"]);
    assert_eq!(answer["sources"], json!([]));
    assert!(answer["related"][0]["text"].as_str().unwrap().contains("skirret"), "{answer}");

    sandbox.json(&["backup", "saved"]);
    sandbox.json(&["rollback", status["snapshot"].as_str().unwrap()]);
    assert_eq!(loss(), untrained);
    sandbox.json(&["restore", "saved", "--yes"]);
    assert_eq!(loss(), trained);
    sandbox.assert_whole();

    let weights = sandbox.weights();
    sandbox.write_garden("probed", 50..52);
    let probe = sandbox.json(&["probe", "probed", "--svg", "probe.svg"]);
    assert_eq!(probe["arms"].as_array().unwrap().len(), 6);
    assert_eq!(std::fs::read_to_string(sandbox.path("probe.svg")).unwrap(), probe["svg"]);
    assert!(sandbox.json(&["bench", "--rows", "2", "--window", "64"])["write_bytes_per_s"].is_number());
    assert_eq!(sandbox.weights(), weights);
    assert_eq!(hub.state().requests, [""; 0]);
}

#[test]
fn a_batch_of_questions_follows_a_rollback_and_a_forget_by_another_process() {
    let sandbox = crate::support::Sandbox::empty();
    sandbox.write_garden("notes", 0..40);
    let first = sandbox.json(&["init", "--scratch", "--preset", "tiny"])["snapshot"].clone();
    sandbox.json(&["learn", "notes"]);
    let learned = sandbox.snapshot();
    let mut batch = sandbox.start(&["--json", "--set", "chat.cited_reply_tokens=8", "ask", "--batch"]);
    let changes = [
        (&["status"][..], true),
        (&["rollback", first.as_str().unwrap()], false),
        (&["rollback", &learned], true),
        (&["forget", "notes", "--yes"], false),
    ];
    for (command, has_learned) in changes {
        sandbox.json(command);
        batch.type_line("Walked the");
        let answer = batch.wait_for(|answer| answer["text"].is_string());
        assert_eq!(answer["notices"][0]["bytes_read"] != 0, has_learned, "{command:?}");
    }
}
