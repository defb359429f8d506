//! Kills and a disk that takes no more.

use std::time::{Duration, Instant};

use rand::prelude::*;

use crate::support::{PROGRAM, Sandbox, assert_refusal, files_under, wait_until};

/// Each round has two kills.
const ROUND_COUNT: u64 = 6;

#[test]
fn a_kill_while_a_reply_is_written_keeps_the_chat_and_the_message() {
    let sandbox = Sandbox::with_miniature();
    let mut chat = sandbox.start(&["--set", "chat.reply_tokens=2000", "chat"]);
    chat.type_line("Write me a long poem about a heron.");
    wait_until(|| sandbox.history().contains("heron"));
    drop(chat);
    assert!(sandbox.history().contains("Write me a long poem about a heron."));
    sandbox.assert_whole();
}

#[test]
fn kills_at_random_moments_lose_no_snapshot_and_no_message() {
    let sandbox = Sandbox::empty();
    sandbox.json(&["init", "--scratch", "--preset", "tiny"]);
    sandbox.json(&["config", "chat.reply_tokens", "8"]);
    sandbox.write_garden("warm-up", 10_000..10_040);
    sandbox.json(&["learn", "warm-up"]);
    let started = Instant::now();
    sandbox.write_garden("timed", 3..5);
    sandbox.json(&["learn", "timed"]);
    let whole_run = started.elapsed();

    let mut random = StdRng::seed_from_u64(7);
    for round in 0..ROUND_COUNT {
        let (accepted, folder) = (sandbox.snapshot(), format!("notes-{round}"));
        sandbox.write_garden(&folder, 10 + 2 * round..12 + 2 * round);
        let objects = || files_under(&sandbox.path("home/weights/objects")).len();
        let (objects_before, started) = (objects(), Instant::now());
        let learning = sandbox.start(&["learn", &folder]);
        // The save is a small part of a run, so every other kill aims for it.
        if round % 2 == 0 {
            wait_until(|| objects() != objects_before || started.elapsed() > 3 * whole_run);
            std::thread::sleep(Duration::from_millis(random.random_range(0..60)));
        } else {
            std::thread::sleep(whole_run.mul_f64(random.random()));
        }
        drop(learning);

        let mut chat = sandbox.start(&["--json", "chat"]);
        chat.type_line(&format!("This is message {round}."));
        chat.wait_for(|reply| reply["text"].is_string());
        chat.type_line("This one may or may not arrive.");
        std::thread::sleep(Duration::from_millis(random.random_range(0..40)));
        drop(chat);

        sandbox.assert_whole();
        let snapshots = sandbox.json(&["snapshots"]);
        let kept = snapshots.as_array().unwrap().iter().find(|snapshot| snapshot["id"] == accepted).unwrap();
        assert_eq!(kept["in_effect"], true, "round {round}");
        let history = sandbox.history();
        assert!(
            (0..=round).all(|earlier| history.contains(&format!("This is message {earlier}."))),
            "round {round}"
        );
    }
    assert!(sandbox.json(&["score", "timed"])[0]["nats_per_byte"].is_number());
}

/// A limit on file size makes writes fail partway, as a full disk does, without needing root.
#[test]
fn writes_that_fail_partway_give_a_message_and_damage_nothing() {
    let sandbox = Sandbox::with_miniature();
    sandbox.write_garden("notes", 0..40);
    sandbox.json_lines(&["chat"], "The spare key is under the blue pot.\n");
    let weights = sandbox.weights();
    for command in ["add", "learn"] {
        let script = r#"trap "" XFSZ; ulimit -f 80; exec "$0" --json "$1" notes"#;
        let output = sandbox.command("sh").args(["-c", script, PROGRAM, command]).output().unwrap();
        assert_refusal(&output, &["Could not"]);
        sandbox.assert_whole();
    }
    assert_eq!(sandbox.weights(), weights);
    assert!(sandbox.history().contains("blue pot"));
    let report = sandbox.json(&["add", "notes"]);
    assert_eq!(report["indexed"].as_u64().unwrap() + report["unchanged"].as_u64().unwrap(), 40);
}
