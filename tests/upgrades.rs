//! Homes, backups and exports stored by earlier releases. `scripts/make-fixture` writes the archives.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Sandbox, files_under};

const FIXTURE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/homes");
/// Losses differ by this much between processors.
const LOSS_TOLERANCE: f64 = 0.005;

fn list_fixtures() -> Vec<PathBuf> {
    let fixtures = files_under(Path::new(FIXTURE_DIRECTORY));
    assert!(!fixtures.is_empty());
    fixtures
}

fn extract_fixture(archive: &Path) -> Sandbox {
    let sandbox = Sandbox::empty();
    zip::ZipArchive::new(File::open(archive).unwrap()).unwrap().extract(sandbox.path("")).unwrap();
    sandbox
}

/// Every field of `expected` must be in `actual`, which may have more.
#[track_caller]
fn assert_contains(actual: &Value, expected: &Value, location: &str) {
    match expected {
        Value::Object(fields) => {
            for (name, value) in fields {
                assert_contains(&actual[name], value, &format!("{location}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(actual.as_array().map(Vec::len), Some(items.len()), "{location}: {actual}");
            for (index, item) in items.iter().enumerate() {
                assert_contains(&actual[index], item, &format!("{location}[{index}]"));
            }
        }
        _ if location.ends_with(".nats_per_byte") => {
            let difference = actual.as_f64().unwrap() - expected.as_f64().unwrap();
            assert!(difference.abs() < LOSS_TOLERANCE, "{location}: {actual}, expected {expected}");
        }
        // `score` names the notes where they were extracted.
        _ if location.starts_with("score") && location.ends_with(".path") => {}
        _ => assert_eq!(actual, expected, "{location}"),
    }
}

fn assert_recorded_outputs(sandbox: &Sandbox) {
    let recorded: Vec<Value> =
        serde_json::from_slice(&fs::read(sandbox.path("expected.json")).unwrap()).unwrap();
    for command in recorded {
        let arguments: Vec<_> =
            command["arguments"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
        assert_contains(&sandbox.json(&arguments), &command["output"], &arguments.join(" "));
    }
    sandbox.assert_whole();
}

#[test]
fn a_home_of_every_format_opens_whole_and_goes_on_working() {
    for fixture in list_fixtures() {
        let sandbox = extract_fixture(&fixture);
        let weights = sandbox.weights();
        assert_recorded_outputs(&sandbox);
        assert_eq!(sandbox.weights(), weights);

        assert_eq!(sandbox.json(&["add", "notes"])["removed"], 0);
        assert_eq!(sandbox.json(&["folders"]).as_array().unwrap().len(), 2, "the moved folder is taken over");
        assert!(
            sandbox.json(&["ask", "Who services my boiler?"])["text"].as_str().unwrap().contains("Halden")
        );
        assert_eq!(sandbox.json(&["init", "--scratch", "--preset", "tiny"])["trunk"], "byte");
        assert!(
            sandbox.json(&["status"])["bytes_read"].as_u64().unwrap() > 0,
            "the byte trunk keeps its training"
        );
        assert_eq!(sandbox.json(&["learn", "notes"])["accepted"], true);
        sandbox.assert_whole();
    }
}

#[test]
fn a_backup_and_an_export_of_every_format_are_read() {
    for fixture in list_fixtures() {
        let sandbox = extract_fixture(&fixture);
        let list_memories = || {
            let claims = sandbox.json(&["memories"]).as_array().unwrap().clone();
            let describe = |claim: &Value| {
                (claim["text"].to_string(), claim["pinned"] == true, claim["superseded_by"].is_null())
            };
            claims.iter().map(describe).collect::<std::collections::BTreeSet<_>>()
        };
        let expected_memories = list_memories();
        fs::remove_dir_all(sandbox.path("home")).unwrap();
        sandbox.json(&["import", "export/chats.jsonl"]);
        assert_eq!(list_memories(), expected_memories);

        sandbox.json(&["restore", "backup", "--yes"]);
        assert_recorded_outputs(&sandbox);
    }
}

#[test]
fn a_home_of_format_1_loses_what_was_deleted_and_gains_spans() {
    let sandbox = extract_fixture(&Path::new(FIXTURE_DIRECTORY).join("format-1.zip"));
    // A forgotten note that a reply quotes, a removed folder's note, and a deleted note that was learned.
    let is_stored = |marker| !sandbox.find_files_with("home", marker).is_empty();
    let markers = ["Quillfeath", "Zanzibar", "Vermicelli"];
    assert_eq!(markers.map(is_stored), [true; 3]);
    assert!(sandbox.json(&["chats"]).as_array().unwrap().iter().all(|chat| chat["id"] != "memories"));
    assert_eq!(markers.map(is_stored), [false; 3]);

    let memories = sandbox.json(&["memories"]);
    let cat = memories.as_array().unwrap().iter().find(|claim| claim["text"] == "I have a cat").unwrap();
    sandbox.json(&["memories", "delete", &cat["id"].to_string()]);
    let chat = sandbox.json(&["chats", "show", cat["chat"].as_str().unwrap()]);
    assert_eq!(chat["messages"][0]["text"], "I have a cataract operation. […]");
    sandbox.assert_whole();
}
