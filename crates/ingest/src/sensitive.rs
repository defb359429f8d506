//! Recognises the files that stay out of the index unless the user names them: credentials, and Perennial's own
//! exports and backups.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::clean::pattern;
use crate::formats::{Format, Text};
use crate::{Content, Skip, decode};

/// A header, and the first entries of a JSON file, lie within this many bytes.
const HEAD_BYTES: usize = 65_536;
/// A table's header may follow a title, blank rows or a `sep=` line.
const MAX_HEADER_LINE: usize = 8;

static CREDENTIAL_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^(.*\.(env|tfvars|tfstate|ovpn|1pif|htpasswd)|kubeconfig|wp-config\.php|logins\.json|credentials",
        r"|(.*[._ -])?(credentials?|secrets?|access_?keys|service[_-]?account)([._ -].*)?\.(json|ya?ml|toml|ini|csv|xml|properties))$",
    ))
});
static CREDENTIAL_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)"(password|client_?secret|private_?key|(refresh|access)_?token|secret_?access_?key)"\s*:\s*"[^"]"#,
    )
});
static PASSWORD_COLUMN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(login[_ ])?password$"));
static ACCOUNT_COLUMN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(login[_ ])?(user ?name|login( name)?|e-?mail|ur[il]|web ?site)$"));
/// The start of chats.jsonl, chats.md or memories.md, in any format of export.
static EXPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"\A(\{"chat":"[^"]*","role":"(user|assistant)","content":.*("turn":1,"follows":0|\z)"#,
        r"|# Chats\s+## .*\s+\*\*(You|Assistant)\*\*, \d{4}-\d\d-\d\d \d\d:\d\d\s",
        r"|# Memories\s+## Standing facts\s+(- .*\(\d{4}-\d\d-\d\d \d\d:\d\d(, pinned)?\)|## Other things that you said))",
    ))
});

impl Content {
    /// Why this file is not read unless the user names it, if it is of such a kind.
    pub fn find_sensitivity(&self) -> Option<Skip> {
        let Format::Text(kind) = self.format else { return None };
        let head = decode(&self.bytes[..self.bytes.len().min(HEAD_BYTES)]);
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let is_json = self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        if EXPORT.is_match(&head) || is_in_backup(&self.path) {
            Some(Skip::OwnOutput)
        } else if CREDENTIAL_NAME.is_match(&name)
            || head.contains("<KeePassFile") && kind == Text::Code
            || is_json && CREDENTIAL_FIELD.is_match(&head)
            || matches!(kind, Text::Table | Text::Prose) && has_password_header(&head)
        {
            Some(Skip::Credentials)
        } else {
            None
        }
    }
}

/// As in the exports of browsers and password managers: a column of passwords beside one of accounts or sites.
fn has_password_header(text: &str) -> bool {
    let lines = text.split(['\n', '\r']).filter(|line| line.contains(char::is_alphanumeric));
    lines.take(MAX_HEADER_LINE).any(|line| {
        let cells =
            || line.split([',', ';', '\t', '|']).map(|cell| cell.trim().trim_matches(['"', '\'']).trim());
        cells().any(|cell| PASSWORD_COLUMN.is_match(cell))
            && cells().any(|cell| ACCOUNT_COLUMN.is_match(cell))
    })
}

/// Whether `path` is one of the files of a backup or of another home, which are told by their database.
fn is_in_backup(path: &Path) -> bool {
    path.ancestors().skip(1).take(3).any(|directory| {
        let is_own = [
            "backup.json",
            "config.yaml",
            "persona.yaml",
            "weights/HEAD",
            "weights/snapshots",
            "weights/objects",
        ]
        .iter()
        .any(|entry| path.starts_with(directory.join(entry)));
        is_own && directory.join("perennial.db").exists()
    })
}
