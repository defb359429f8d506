//! Commands about the home as a whole.

use std::path::Path;

use assistant::{Status, TrunkKind, Verification};
use serde_json::{Value, json};

use crate::wording::{count, on_or_off, table};
use crate::{Program, Result};

impl Program {
    pub fn welcome(&self, status: Status) -> Result {
        self.terminal.show(status, describe_status)?;
        if self.assistant.folders()?.is_empty() {
            self.terminal.say("\nNext: `perennial add FOLDER`, then `perennial chat`.\n");
        }
        Ok(())
    }

    pub fn status(&self) -> Result {
        self.terminal.show(self.assistant.status()?, describe_status)
    }

    pub fn config(&self, key: &str, text: Option<String>, reset: bool, confirmed: bool) -> Result {
        if !confirmed
            && (text.is_some() || reset)
            && let Some(loss) = self.assistant.describe_setting_loss(key, text.as_deref())?
        {
            self.terminal.confirm(&loss)?;
        }
        let value = match text {
            Some(text) => self.assistant.set_setting_text(key, &text),
            None if reset => self.assistant.reset_setting(key),
            None => self.assistant.setting(key),
        }?;
        self.terminal.show(value, |value| match value {
            Value::Object(_) => table(setting_rows(key, &value)),
            _ => plain(&value),
        })
    }

    pub fn verify(&self, repair: bool) -> Result {
        let verification = if repair { self.assistant.repair()? } else { self.assistant.verify() };
        self.terminal.show(&verification, describe_damage)?;
        if verification.ok {
            return Ok(());
        }
        let advice = if verification.problems.iter().all(|problem| problem.repairable) {
            "`perennial restore` brings back a backup. Without one, `perennial verify --repair` gives up damaged \
             snapshots and downloads, and accepts the database's rows as they are."
        } else {
            "`perennial restore` brings back a backup."
        };
        Err(format!("Found {}. {advice}", count(verification.problems.len(), "problem")).into())
    }

    pub fn backup(&self, folder: &Path) -> Result {
        let path = self.assistant.backup(folder)?;
        self.terminal
            .show(json!({ "path": path.to_string_lossy() }), |_| format!("Backed up to {}.", path.display()))
    }

    pub fn restore(&self, backup: &Path, confirmed: bool) -> Result {
        let home = self.assistant.home();
        if !confirmed {
            let replaced = "settings, chats, memories, index and weights";
            self.terminal.confirm(&format!("The {replaced} in {} will be replaced. What you have deleted or forgotten since the backup will return.", home.display()))?;
        }
        self.assistant.restore(backup)?;
        self.terminal
            .show(json!({ "home": home.to_string_lossy() }), |_| format!("Restored {}.", home.display()))
    }
}

fn describe_status(status: Status) -> String {
    let model = status.model.zip(status.bits).map(|(model, bits)| match status.trunk {
        TrunkKind::Pretrained => format!("{model}, {bits} bits a weight"),
        TrunkKind::Byte => format!("{model}, which knows only what it has read here"),
    });
    let (folders, chat) = (on_or_off(status.learning.folders), on_or_off(status.learning.chat));
    let rows = [
        ("Model", model.unwrap_or_else(|| "none yet".into())),
        ("Device", format!("{}: {}", plain(&json!(status.device)), status.device_reason)),
        ("Snapshot", status.snapshot.unwrap_or_else(|| "none yet".into())),
        ("Pool", format!("{}, {} resident", count(status.experts, "expert"), status.resident)),
        ("Read", indicatif::DecimalBytes(status.bytes_read).to_string()),
        ("Learning", format!("from folders {folders}, from chat {chat}, at a rate of {:e}", status.rate)),
        ("Home", status.home.display().to_string()),
    ];
    table(rows.map(|(name, value)| [name.to_owned(), value]))
}

fn describe_damage(verification: &Verification) -> String {
    if verification.ok {
        return "The weights, the database and the downloaded models are whole.".into();
    }
    let lines = verification.problems.iter().map(|problem| {
        let line = format!("{} {}\n", problem.path.display(), problem.fault);
        match problem.snapshots.as_slice() {
            [] => line,
            ids => format!("{line}  needed by {}: {}\n", count(ids.len(), "snapshot"), ids.join(", ")),
        }
    });
    lines.collect()
}

fn setting_rows(key: &str, value: &Value) -> Vec<[String; 2]> {
    let Value::Object(section) = value else { return vec![[key.to_owned(), plain(value)]] };
    let prefix = if key.is_empty() { String::new() } else { format!("{key}.") };
    section.iter().flat_map(|(name, value)| setting_rows(&format!("{prefix}{name}"), value)).collect()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
