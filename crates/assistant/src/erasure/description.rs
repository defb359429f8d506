//! Says what an erasure will remove and what it will leave, from the same plan that carries it out.

use memory::{GAP, MEMORIES_CHAT, Redaction};

use super::lineage::Lineage;
use super::{ErasurePlan, ErasureTarget, Scope};
use crate::chat::is_private;
use crate::learning::ForgetCost;
use crate::wording::words::start_of;
use crate::{Assistant, Result};

const MAX_LISTED_ITEMS: usize = 12;
const MAX_EXCERPT_BYTES: usize = 80;

impl Assistant {
    /// Paragraphs for the user to read before `erase`.
    pub fn describe_erasure(&self, target: &ErasureTarget) -> Result<String> {
        if matches!(target, ErasureTarget::Chat(id) if is_private(id)) {
            return Ok("This private chat will be erased.".into());
        }
        self.require_writer()?;
        let ErasurePlan { scope, unlearning } = self.plan_erasure(target)?;
        let mut paragraphs = self.describe_scope(&scope)?;
        paragraphs.extend(self.describe_redactions(self.database.list_redactions(&scope.get_selection())?)?);
        match unlearning {
            Some(plan) => paragraphs.push(describe_cost(&self.get_unlearning_cost(&plan)?)),
            None if self
                .weights
                .history()
                .iter()
                .flat_map(|snapshot| &snapshot.sources)
                .any(|source| scope.contains_source(source)) =>
            {
                let whole = if matches!(scope, Scope::Folder(..)) { "folder" } else { "chat" };
                paragraphs
                    .push(format!("What the model has learned from it stays, until you forget the {whole}."));
            }
            None => {}
        }
        paragraphs.push("Backups and exports that you have made are not changed.".into());
        Ok(paragraphs.join("\n\n"))
    }

    fn describe_scope(&self, scope: &Scope) -> Result<Vec<String>> {
        let describe_files = |lineage: &Lineage| format_count(lineage.indexed_count, "file");
        Ok(match scope {
            Scope::Memory(claim) => {
                let text = &claim.statement.text;
                let erased = match claim.chat == MEMORIES_CHAT {
                    true => format!("“{text}” will be erased."),
                    false => {
                        format!("“{text}” will be erased, and cut from the message in which you said it.")
                    }
                };
                let earlier = self.database.list_superseded_claims(claim.id)?.into_iter();
                let earlier = earlier.map(|earlier| format_excerpt(&earlier.statement.text));
                let similar = self.database.list_claims(text, 0, u32::MAX)?;
                let duplicate_count = similar
                    .iter()
                    .filter(|other| other.id != claim.id && other.statement.text == *text)
                    .count();
                let duplicates = (duplicate_count > 0).then(|| {
                    format!(
                        "The same words are remembered in {}, which will stay.",
                        format_count(duplicate_count, "other memory")
                    )
                });
                [erased]
                    .into_iter()
                    .chain(format_list("What it replaced stays history:", earlier))
                    .chain(duplicates)
                    .collect()
            }
            Scope::Chat(id) => {
                let Some(chat) = self.database.chat(id)? else { return Ok(Vec::new()) };
                let messages = self.database.list_messages(id)?;
                let erased = format!(
                    "“{}” will be erased, with its {}.",
                    chat.title,
                    format_count(messages.len(), "message")
                );
                let claims = messages.iter().flat_map(|message| &message.remembered);
                let claims = claims.map(|claim| format_excerpt(&claim.statement.text));
                [erased]
                    .into_iter()
                    .chain(format_list("These memories came from it, and go too:", claims))
                    .collect()
            }
            Scope::Folder(_, lineage) => {
                vec![format!(
                    "{} will leave the index. Your own files are not touched.",
                    describe_files(lineage)
                )]
            }
            Scope::Path(_, lineage) => {
                let erased = format!(
                    "{} will leave the index and be kept out. Your own files are not touched.",
                    describe_files(lineage)
                );
                let copies = lineage.copies.iter().map(|path| path.display().to_string());
                [erased]
                    .into_iter()
                    .chain(format_list("These have the same content, and stay:", copies))
                    .collect()
            }
        })
    }

    fn describe_redactions(&self, redactions: Vec<Redaction>) -> Result<Vec<String>> {
        let (mut erased, mut cut, mut thinking_count) = (Vec::new(), Vec::new(), 0);
        for Redaction { chat, before, after, .. } in redactions {
            thinking_count += usize::from(before.grounds.thinking != after.grounds.thinking);
            if before.text != after.text {
                let title = self.database.chat(&chat)?.map(|chat| chat.title).unwrap_or_default();
                let item = format!("{}, in {}", format_excerpt(&before.text), format_excerpt(&title));
                if after.text == GAP { erased.push(item) } else { cut.push(item) }
            }
        }
        let thinking = (thinking_count > 0).then(|| {
            format!(
                "The stored thinking of {} that saw it will be erased.",
                format_count(thinking_count, "reply")
            )
        });
        let paragraphs = [
            format_list("These replies quote it, and will be erased with any correction of yours:", erased),
            format_list(
                "These replies will lose the sentences that repeat it, and any correction of yours:",
                cut,
            ),
            thinking,
        ];
        Ok(paragraphs.into_iter().flatten().collect())
    }
}

fn describe_cost(cost: &ForgetCost) -> String {
    if cost.snapshots == 0 {
        return "The model has learned nothing from it.".into();
    }
    let pinned = if cost.pinned > 0 { format!(" ({} pinned)", cost.pinned) } else { String::new() };
    let mut text = format!("{}{pinned} will be erased.", format_count(cost.snapshots, "snapshot"));
    if cost.bytes > 0 {
        let kilobytes = cost.bytes.div_ceil(1000);
        text += &format!(
            " The model returns to snapshot {}, and loses {kilobytes} kB of reading.",
            cost.returns_to
        );
    }
    if cost.other_sources > 0 {
        let others = format_count(cost.other_sources, "other source");
        text += &format!(" That includes {others}; those that are watched are read again.");
    }
    text
}

/// `None` if there are no `items`.
fn format_list(heading: &str, items: impl IntoIterator<Item = String>) -> Option<String> {
    let mut items: Vec<_> = items.into_iter().collect();
    let unlisted_count = items.split_off(items.len().min(MAX_LISTED_ITEMS)).len();
    items.extend((unlisted_count > 0).then(|| format!("and {unlisted_count} more")));
    (!items.is_empty()).then(|| format!("{heading}\n• {}", items.join("\n• ")))
}

fn format_excerpt(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let start = start_of(&line, MAX_EXCERPT_BYTES);
    format!("“{}{}”", start.trim_end(), if start.len() < line.len() { "…" } else { "" })
}

/// "1 file", "2 files", "3 memories".
pub fn format_count(number: impl ToString, noun: &str) -> String {
    match (number.to_string(), noun.strip_suffix('y')) {
        (number, _) if number == "1" => format!("1 {noun}"),
        (number, Some(stem)) => format!("{number} {stem}ies"),
        (number, None) => format!("{number} {noun}s"),
    }
}
