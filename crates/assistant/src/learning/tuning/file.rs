//! Examples from a file of JSON Lines. One bad line refuses the whole file, before any work.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use engine::{Message, Role};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::course::{Case, source};
use super::types::TuneMethod;
use crate::{Error, Result};

/// Bad lines that a refusal names.
const LINES_NAMED: usize = 5;

pub(super) fn read(file: &Path, method: TuneMethod, largest_mb: u64) -> Result<Vec<Case>> {
    let (name, mut bytes) = (file.display(), Vec::new());
    File::open(file)
        .and_then(|opened| opened.take(largest_mb * 1_000_000 + 1).read_to_end(&mut bytes))
        .map_err(Error::io("read", file))?;
    if bytes.len() as u64 > largest_mb * 1_000_000 {
        return Err(Error::Invalid(format!(
            "{name} is over {largest_mb} MB (tuning.largest_file_mb). Split it, and tune on each part."
        )));
    }
    let origin = crate::library::resolved(file).display().to_string();
    let source = source(&blake3::hash(&bytes).to_hex(), origin);

    let (mut cases, mut faults) = (Vec::new(), Vec::new());
    let text = ingest::decode(&bytes).replace("\r\n", "\n");
    for (line, number) in text.split(['\n', '\r']).zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        match parse(line, method) {
            Ok(case) => {
                cases.push(Case { place: format!("line {number}"), sources: vec![source.clone()], ..case })
            }
            Err(fault) => faults.push(format!("line {number}: {fault}")),
        }
    }
    if faults.is_empty() {
        return Ok(cases);
    }
    let more = faults.split_off(faults.len().min(LINES_NAMED)).len();
    faults.extend((more > 0).then(|| format!("and {more} more")));
    let form = match method {
        TuneMethod::Sft => {
            r#"{"messages": [{"role": "user", "content": "…"}, {"role": "assistant", "content": "…"}]}"#
        }
        TuneMethod::Dpo => r#"{"prompt": "…", "chosen": "…", "rejected": "…"}"#,
        TuneMethod::Distill => r#"{"prompt": "…"}, or have messages"#,
    };
    Err(Error::Invalid(format!(
        "Nothing was tuned, as {name} cannot be read:\n  {}\nEach line must be like {form}",
        faults.join("\n  ")
    )))
}

fn parse(line: &str, method: TuneMethod) -> Result<Case, String> {
    let line: Value = serde_json::from_str(line)
        .map_err(|error| format!("it is not JSON ({})", error.to_string().replace("line 1 ", "")))?;
    let case = match method {
        TuneMethod::Sft if line["messages"].is_string() => return Err("`messages` is not a list".into()),
        TuneMethod::Sft => {
            let mut messages = turns(&line, "messages", Role::User)?;
            let last = messages.iter().rposition(|turn| turn.role == Role::Assistant);
            messages.truncate(last.ok_or("it has no turn of the assistant's to learn")? + 1);
            Case { messages, ..Case::default() }
        }
        TuneMethod::Dpo => {
            let prompt = turns(&line, "prompt", Role::User)?;
            let reply = |key| {
                // Some files repeat the prompt before each reply.
                let last =
                    turns(&line, key, Role::Assistant)?.pop().filter(|turn| turn.role == Role::Assistant);
                last.ok_or(format!("`{key}` does not end with a turn of the assistant's"))
            };
            let (chosen, rejected) = (reply("chosen")?, reply("rejected")?);
            if chosen == rejected {
                return Err("`chosen` and `rejected` are the same".into());
            }
            let messages = [prompt, vec![chosen]].concat();
            Case { messages, rejected: Some(rejected.content), ..Case::default() }
        }
        TuneMethod::Distill => {
            let key = if line.get("messages").is_some() { "messages" } else { "prompt" };
            Case { messages: turns(&line, key, Role::User)?, ..Case::default() }
        }
    };
    if case.prompt().iter().any(|turn| turn.role == Role::User) {
        Ok(case)
    } else {
        Err("it has no turn of the user's to reply to".into())
    }
}

/// A field that is either a list of turns, or the text of one turn of `role`.
fn turns(line: &Value, key: &str, role: Role) -> Result<Vec<Message>, String> {
    let content = |text: &Value, name: &str| match text.as_str().map(str::trim) {
        Some("") => Err(format!("{name} is empty")),
        Some(text) => Ok(text.replace("\r\n", "\n").nfc().collect::<String>()),
        None => Err(format!("{name} is missing, or is not text")),
    };
    let turn = |(turn, number): (&Value, usize)| {
        let name = |part| format!("the {part} of turn {number} in `{key}`");
        let role = content(&turn["role"], &name("role"))?;
        let role = serde_json::from_value(role.to_lowercase().into())
            .map_err(|_| format!("{} is {role:?}, not system, user or assistant", name("role")))?;
        // An empty system turn is how some files say that they have none.
        if role == Role::System && turn["content"] == "" {
            return Ok(None);
        }
        Ok(Some(Message { role, content: content(&turn["content"], &name("content"))? }))
    };
    match &line[key] {
        Value::Null => Err(format!("`{key}` is missing")),
        Value::Array(turns) => turns.iter().zip(1..).map(turn).filter_map(Result::transpose).collect(),
        text => Ok(vec![Message { role, content: content(text, &format!("`{key}`"))? }]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHAT: &str =
        r#"{"messages": [{"role": "User", "content": "Café?"}, {"role": "assistant", "content": "Oui."}]}"#;

    fn read_bytes(bytes: impl AsRef<[u8]>, method: TuneMethod) -> Result<Vec<Case>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path(), method, 1)
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let utf16 = format!("\u{feff}{CHAT}\r\n{CHAT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            format!("{CHAT}\n{CHAT}"),
            format!("\u{feff}{CHAT}\r\n\r\n{CHAT}\r\n"),
            format!("{CHAT}\r{CHAT}").replace('é', "e\u{301}"),
        ];
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            let cases = read_bytes(bytes, TuneMethod::Sft).unwrap();
            let contents: Vec<_> =
                cases.iter().flat_map(|case| &case.messages).map(|turn| &turn.content).collect();
            assert_eq!(contents, ["Café?", "Oui.", "Café?", "Oui."]);
        }
    }

    #[test]
    fn every_kind_of_bad_line_is_named_by_its_number() {
        let pair = r#"{"prompt": "Tea?", "chosen": "Yes.", "rejected": "No."}"#;
        for (method, good, bad, fault) in [
            (TuneMethod::Sft, CHAT, &CHAT[..40], "it is not JSON"),
            (TuneMethod::Sft, CHAT, pair, "`messages` is missing"),
            (TuneMethod::Sft, CHAT, "[1]", "`messages` is missing"),
            (TuneMethod::Sft, CHAT, &CHAT.replace("User", "tool"), "the role of turn 1"),
            (
                TuneMethod::Sft,
                CHAT,
                &CHAT.replace("Oui.", " "),
                "the content of turn 2 in `messages` is empty",
            ),
            (TuneMethod::Sft, CHAT, &CHAT.replace("assistant", "user"), "it has no turn of the assistant's"),
            (TuneMethod::Sft, CHAT, &CHAT.replace("User", "system"), "it has no turn of the user's"),
            (TuneMethod::Dpo, pair, &pair.replace("No.", "Yes."), "`chosen` and `rejected` are the same"),
            (TuneMethod::Dpo, pair, &pair.replace("\"No.\"", "3"), "`rejected` is missing, or is not text"),
            (TuneMethod::Distill, CHAT, "{}", "`prompt` is missing"),
        ] {
            let refusal =
                read_bytes(format!("{good}\r\n\r\n{bad}\r\n{good}"), method).err().unwrap().to_string();
            assert!(refusal.contains(&format!("line 3: {fault}")), "{refusal}");
        }
    }

    #[test]
    fn a_pair_may_be_written_as_turns() {
        let turn = |role, content| serde_json::json!({ "role": role, "content": content });
        let line = serde_json::json!({
            "prompt": [turn("system", ""), turn("user", "Tea?")],
            "chosen": [turn("user", "Tea?"), turn("assistant", "Yes.")],
            "rejected": [turn("assistant", "No.")],
        });
        let case = parse(&line.to_string(), TuneMethod::Dpo).unwrap();
        assert_eq!((case.messages.len(), &*case.messages[1].content), (2, "Yes."));
        assert_eq!(case.rejected.as_deref(), Some("No."));
    }

    #[test]
    fn a_file_past_the_limit_is_refused() {
        let refusal = read_bytes(vec![b' '; 1_000_001], TuneMethod::Sft).err().unwrap().to_string();
        assert!(refusal.contains("tuning.largest_file_mb"));
    }
}
