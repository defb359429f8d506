//! Random kills across the commands that change a home, on the tiny byte trunk.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::time::{Duration, Instant};

use rand::prelude::*;
use serde_json::Value;

use crate::support::Sandbox;

const OPERATIONS: [&str; 6] = ["add", "learn", "chat", "forget", "rollback", "restore"];
/// The home returns to the first backup after this many kills, so that a long run stays linear.
const KILLS_PER_RESET: usize = 60;

/// Everything that a kill could lose.
#[derive(Clone, Debug, PartialEq)]
struct State {
    current_snapshot: String,
    snapshots: BTreeSet<String>,
    exported_lines: BTreeSet<String>,
    indexed_files: BTreeSet<String>,
    forgotten_paths: Value,
}

/// Also checks that the home is whole.
fn capture_state(sandbox: &Sandbox) -> State {
    sandbox.assert_whole();
    let list = |arguments: &[&str]| sandbox.json(arguments).as_array().unwrap().clone();
    let get_text = |value: &Value, field| value[field].as_str().unwrap().to_owned();
    let (snapshots, files) = (list(&["snapshots"]), list(&["folders", "files", "notes"]));
    let describe_turn = |line: &str| {
        let turn: Value = serde_json::from_str(line).unwrap();
        format!("{} {} {}", turn["chat"], turn["time"], turn["content"])
    };
    State {
        current_snapshot: get_text(
            snapshots.iter().find(|snapshot| snapshot["current"] == true).unwrap(),
            "id",
        ),
        snapshots: snapshots.iter().map(|snapshot| get_text(snapshot, "id")).collect(),
        exported_lines: sandbox.history().lines().map(describe_turn).collect(),
        indexed_files: files
            .iter()
            .filter(|file| file["state"] != "skipped")
            .map(|file| get_text(file, "path"))
            .collect(),
        forgotten_paths: sandbox.json(&["forgotten"]),
    }
}

/// Runs a command, and kills it after `delay`. Returns how long it took if it ended first.
fn run_until_killed(sandbox: &Sandbox, arguments: &[&str], input: &str, delay: Duration) -> Option<Duration> {
    let (mut child, started) =
        (sandbox.command(crate::support::PROGRAM).args(arguments).spawn().unwrap(), Instant::now());
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    while started.elapsed() < delay && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_micros(500));
    }
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    output.status.code().map(|code| {
        assert_eq!(code, 0, "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        started.elapsed()
    })
}

/// `PERENNIAL_KILLS=1000` gives the long version. Only a kill that ends a running process counts.
#[test]
fn random_kills_across_commands_lose_nothing() {
    let kill_target: usize = std::env::var("PERENNIAL_KILLS").map_or(12, |count| count.parse().unwrap());
    let (sandbox, mut random) = (Sandbox::empty(), StdRng::seed_from_u64(7));
    sandbox.json(&["init", "--scratch", "--preset", "tiny"]);
    sandbox.json(&["config", "chat.cited_reply_tokens", "8"]);
    sandbox.json(&["config", "gate", "{block_bytes: 200, held_out_share: 0.2, blocks_per_subject: 4}"]);
    sandbox.write_garden("notes", 10_000..10_005);
    sandbox.json(&["add", "notes"]);
    sandbox.json(&["learn"]);
    sandbox.json_lines(&["chat"], "This came before the backup.\n");
    sandbox.json(&["backup", "saved"]);
    let backed_up = capture_state(&sandbox);

    let (mut before, mut kill_counts) = (backed_up.clone(), [0; OPERATIONS.len()]);
    // The latest duration of each operation. Until it has one, it runs to its end.
    let mut durations = [None::<Duration>; OPERATIONS.len()];
    let mut reset_count = 0;
    for round in 0.. {
        let kill_count: usize = kill_counts.iter().sum();
        if kill_count >= kill_target {
            break;
        } else if kill_count / KILLS_PER_RESET > reset_count {
            reset_count += 1;
            sandbox.json(&["restore", "saved", "--yes"]);
            fs::remove_dir_all(sandbox.path("notes/new")).ok();
            before = capture_state(&sandbox);
        }
        let index = round % OPERATIONS.len();
        let (note, marker) = (format!("notes/new/{round}.md"), format!("Zq{round}xk"));
        let write_note = || {
            sandbox
                .write(&note, format!("{marker}\n\n{}", crate::support::notes::garden_log(round as u64, 3)))
        };
        let snapshot = before.snapshots.iter().choose(&mut random).unwrap().clone();
        let arguments = match OPERATIONS[index] {
            "add" => vec!["add", "notes"],
            "learn" => vec!["learn", &note, "--lr", "1e-5"],
            "chat" => vec!["chat"],
            "forget" => vec!["forget", &note, "--yes"],
            "rollback" => vec!["rollback", &snapshot],
            _ => vec!["restore", "saved", "--yes"],
        };
        if matches!(arguments[0], "add" | "learn" | "forget") {
            write_note();
        }
        let unlearned = before.clone();
        if arguments[0] == "forget" {
            sandbox.json(&["sync"]);
            assert_eq!(sandbox.json(&["learn", &note, "--lr", "1e-5"])["accepted"], true);
            before = capture_state(&sandbox);
        }
        let delay = durations[index]
            .map_or(Duration::MAX, |duration| duration.mul_f64(random.random_range(0.1..1.1)));
        let ended = run_until_killed(&sandbox, &arguments, &format!("This is {marker}.\n"), delay);
        durations[index] = ended.or(durations[index]);
        kill_counts[index] += usize::from(ended.is_none());

        let after = capture_state(&sandbox);
        let mut expected = before.clone();
        match arguments[0] {
            _ if ended.is_none() && after == before => {}
            "add" => {
                assert!(after.indexed_files.is_superset(&before.indexed_files));
                expected.indexed_files = after.indexed_files.clone();
            }
            // A manifest may have been written without HEAD having moved to it.
            "learn" => {
                let added: Vec<_> = after.snapshots.difference(&before.snapshots).collect();
                assert_eq!(added.len(), 1);
                expected.snapshots.insert(added[0].clone());
                if ended.is_some() || after.current_snapshot != before.current_snapshot {
                    expected.current_snapshot = added[0].clone();
                }
            }
            "chat" => {
                let added: Vec<_> =
                    after.exported_lines.difference(&before.exported_lines).cloned().collect();
                assert!(added.iter().any(|line| line.contains(&marker)));
                expected.exported_lines.extend(added);
            }
            "forget" => {
                (expected.snapshots, expected.current_snapshot) =
                    (unlearned.snapshots, unlearned.current_snapshot);
                expected.indexed_files.remove(sandbox.path(&note).to_str().unwrap());
                expected.forgotten_paths = after.forgotten_paths.clone();
                assert_eq!(sandbox.find_files_with("home", &marker), [""; 0].map(std::path::PathBuf::from));
                fs::remove_file(sandbox.path(&note)).unwrap();
            }
            "rollback" => expected.current_snapshot = snapshot.clone(),
            _ => expected = backed_up.clone(),
        }
        assert_eq!(after, expected, "round {round}: {arguments:?}");
        assert!(!sandbox.path("home/.copying").exists());
        before = after;
    }
    println!("Kills of {OPERATIONS:?}: {kill_counts:?}");
}
