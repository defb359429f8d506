//! Keeps keys and tokens out of training targets, with the Gitleaks rules that keyspoor carries.

use std::sync::LazyLock;

use keyspoor::{Engine, EngineConfig};

static DETECTOR: LazyLock<Engine> =
    LazyLock::new(|| Engine::new(EngineConfig::default()).expect("the built-in rules are valid"));

/// `text` without the secrets in it. A text that cannot be scanned gives nothing.
pub(super) fn remove_secrets(text: &str) -> String {
    // Some rules apply by file name, and this one selects none of them.
    let Ok(mut findings) = DETECTOR.scan_bytes("note.txt", text.as_bytes()) else { return String::new() };
    findings.sort_by_key(|finding| finding.start);
    let (mut kept, mut position) = (String::new(), 0);
    for finding in findings {
        kept.push_str(&text[position..text.floor_char_boundary(finding.start).max(position)]);
        position = position.max(text.ceil_char_boundary(finding.end));
    }
    kept + &text[position..]
}
