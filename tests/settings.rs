//! Settings, and what the home folder shows to others.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Sandbox, files_under};

#[test]
fn the_home_stores_only_changes_and_an_override_lasts_one_run() {
    let sandbox = Sandbox::empty();
    let default = sandbox.json(&["config", "learning.rate"]);
    assert_eq!(sandbox.json(&["config", "learning.rate", "5e-5"]), 5e-5);
    assert_eq!(sandbox.json(&["--set", "learning.rate=0.00001", "config", "learning.rate"]), 1e-5);
    assert_eq!(sandbox.json(&["--set", "logs.days=2", "config", "learning.chat", "on"]), true);
    assert_eq!(sandbox.json(&["config", "learning"])["rate"], 5e-5);
    let stored = fs::read_to_string(sandbox.path("home/config.yaml")).unwrap();
    assert_eq!(stored.lines().count(), 4, "the format, and one section with two keys: {stored}");
    assert_eq!(sandbox.json(&["config", "learning.rate", "--reset"]), default);
}

#[test]
fn a_misspelt_key_gets_a_suggestion_wherever_it_is() {
    let sandbox = Sandbox::empty();
    let advice = ["learning.chta", "Did you mean learning.chat?"];
    sandbox.refuses(&["config", "learning.chta", "true"], &advice);
    sandbox.refuses(&["--set", "learning.chta=true", "config"], &advice);
    let file = sandbox.write("home/config.yaml", "learning:\n  chta: true\n");
    sandbox.refuses(&["sync"], &[file.to_str().unwrap(), advice[1]]);
}

#[test]
fn a_bad_value_is_refused_and_not_stored() {
    let sandbox = Sandbox::empty();
    sandbox.refuses(&["config", "learning.chat", "perhaps"], &["learning.chat", "boolean"]);
    sandbox.refuses(&["config", "learning.rate", "-1"], &["learning.rate", "must be"]);
    sandbox.refuses(&["config", "learning", "true"], &["section", "learning.chat"]);
    sandbox.refuses(&["config", "device", "cuda"], &["no CUDA support", "auto or cpu"]);
    assert!(!sandbox.path("home/config.yaml").exists());
}

#[test]
fn the_settings_file_is_read_however_an_editor_saved_it() {
    let sandbox = Sandbox::empty();
    let text = "\u{feff}# Café\r\nlogs:\r\n  days: 3\r\nmodels:\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.as_bytes(), &utf16, b"logs.days: 3"] {
        sandbox.write("home/config.yaml", content);
        assert_eq!(sandbox.json(&["config", "logs"]), json!({ "days": 3 }));
    }
    for content in ["", "# nothing yet\n"] {
        sandbox.write("home/config.yaml", content);
        assert!(sandbox.json(&["config", "logs.days"]).is_number());
    }
    sandbox.write("home/config.yaml", "logs: [unclosed");
    for command in [&["sync"][..], &["config", "logs.days", "3"]] {
        sandbox.refuses(command, &["config.yaml", "Correct or delete it"]);
    }
}

#[test]
fn only_its_owner_can_read_the_home() {
    let sandbox = Sandbox::empty();
    let open_to_others = |name| fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o077 != 0;
    sandbox.json(&["config", "logs.days", "3"]);
    assert!(!open_to_others("home"));

    sandbox.write("common/theirs.txt", "Not Perennial's.");
    fs::set_permissions(sandbox.path("common"), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.json(&["--home", "common", "config", "logs.days", "3"]);
    assert!(open_to_others("common"), "a folder with other things in it keeps its permissions");
    for name in ["common/config.yaml", "common/perennial.db", "common/weights", "common/cache", "common/logs"]
    {
        assert!(!open_to_others(name), "{name}");
    }
}

#[test]
fn logs_rotate_and_hold_no_note_or_chat_text() {
    let sandbox = Sandbox::with_miniature();
    for day in 10..20 {
        sandbox.write(&format!("home/logs/perennial.2020-01-{day}.log"), "");
    }
    sandbox.json(&["config", "logs.days", "3"]);
    sandbox.write_garden("notes", 0..3);
    sandbox.json(&["add", "notes"]);
    sandbox.json_lines(&["chat"], "Is the skirret sulking?\n");
    sandbox.json(&["learn"]);

    let logs = files_under(&sandbox.path("home/logs"));
    let text: String = logs.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    assert!(logs.len() <= 3 && text.contains("learn"), "{logs:?}: {text}");
    assert!(!text.contains("skirret") && !text.contains("Walked"), "{text}");
}

#[test]
fn a_note_cannot_send_commands_to_the_terminal() {
    let sandbox = Sandbox::with_miniature();
    sandbox.write("notes/\u{1b}[2Jtitle.md", "The heron nests by the weir. \u{9b}31m");
    sandbox.json(&["add", "notes"]);
    let shown = sandbox.text(&["search", "heron"]);
    assert!(shown.contains("weir") && !shown.contains(['\u{1b}', '\u{9b}']), "{shown:?}");
}

#[test]
fn a_disk_budget_is_never_misread_and_asks_before_it_drops_snapshots() {
    let sandbox = Sandbox::empty();
    sandbox.json(&["init", "--scratch", "--preset", "tiny"]);
    sandbox.write_garden("notes", 0..30);
    assert!(
        sandbox.json(&["--set", "byte.tiny.save_every_kb=10", "learn", "notes"])["saves"].as_u64() > Some(2)
    );
    let (key, default) = ("learning.disk_budget_mb", sandbox.json(&["config", "learning.disk_budget_mb"]));
    for text in ["10,000", "10.000"] {
        sandbox.refuses(&["config", key, text], &[key]);
    }
    sandbox.refuses(&["config", key, "0"], &["the next save drops", "--yes"]);
    assert_eq!(sandbox.json(&["config", key]), default);
    assert_eq!(sandbox.json(&["config", key, "1000"]), 1000);
    assert_eq!(sandbox.json(&["config", key, "0", "--yes"]), 0);
}
