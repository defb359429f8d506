//! Commands about stored chats and memories.

use std::path::Path;

use assistant::ErasureTarget;
use assistant::chat::{Claim, Feedback, Rating, Speaker};

use crate::arguments::{ChatAction, MemoryAction};
use crate::wording::{count, excerpt, listing, local_time};
use crate::{Program, Result};

impl Program {
    pub fn chats(&self, action: Option<ChatAction>) -> Result {
        let query = match action {
            None => String::new(),
            Some(ChatAction::Search { words }) => words.join(" "),
            Some(ChatAction::Show { id }) => return self.show_chat(&id),
            Some(ChatAction::Rate { id, should_have_said }) => return self.rate(&id, should_have_said),
            Some(ChatAction::Delete { id, yes }) => {
                self.erase(ErasureTarget::Chat(id.clone()), yes)?;
                return self.terminal.show(serde_json::json!({ "deleted": id }), |_| "Deleted.".into());
            }
        };
        self.terminal.show(self.assistant.chats(&query)?, |chats| {
            let rows =
                chats.into_iter().map(|chat| [chat.id, local_time(chat.updated), excerpt(&chat.title)]);
            listing(["Chat", "Last message", "Title"], rows, "No chats found.")
        })
    }

    fn rate(&self, chat: &str, should_have_said: Option<String>) -> Result {
        let messages = self.assistant.conversation(chat)?.messages;
        let reply = messages.iter().rfind(|message| message.role == Speaker::Assistant);
        let rating = Some(if should_have_said.is_some() { Rating::Down } else { Rating::Up });
        let feedback = Feedback { rating, should_have_said };
        self.assistant.set_feedback(chat, reply.ok_or("That chat has no reply yet.")?.id, &feedback)?;
        self.terminal.show(feedback, |_| "Noted. `perennial tune` learns from such replies.".into())
    }

    pub fn memories(&self, action: Option<MemoryAction>) -> Result {
        let assistant = &self.assistant;
        let show = |claim| self.terminal.show(claim, |claim| describe_claims(vec![claim]));
        let done = |id, fate: &str| {
            self.terminal.show(serde_json::json!({ fate: id }), |_| format!("Memory {id} is {fate}."))
        };
        let list = |query: &str| {
            self.terminal.show(assistant.memories(query, 0, u32::MAX as usize)?, describe_claims)
        };
        match action {
            None => list(""),
            Some(MemoryAction::Search { words }) => list(&words.join(" ")),
            Some(MemoryAction::Add { text }) => show(assistant.add_memory(&text)?),
            Some(MemoryAction::Edit { id, text }) => show(assistant.edit_memory(id, &text)?),
            Some(MemoryAction::Pin { id }) => assistant.pin_memory(id, true).map(|_| done(id, "pinned"))?,
            Some(MemoryAction::Unpin { id }) => {
                assistant.pin_memory(id, false).map(|_| done(id, "unpinned"))?
            }
            Some(MemoryAction::Delete { id, yes }) => {
                self.erase(ErasureTarget::Memory(id), yes).map(|()| done(id, "deleted"))?
            }
        }
    }

    pub fn import(&self, file: &Path) -> Result {
        self.terminal.show(self.assistant.import(file)?, |imported| {
            format!("Imported {} and {}.", count(imported.turns, "turn"), count(imported.memories, "memory"))
        })
    }

    pub fn export(&self, folder: &Path) -> Result {
        self.terminal.show(self.assistant.export(folder)?, |exported| {
            let directory = exported.files.first().and_then(|file| file.parent()).unwrap_or(folder);
            format!("Wrote {} to {}.", count(exported.files.len(), "file"), directory.display())
        })
    }

    fn show_chat(&self, id: &str) -> Result {
        self.terminal.show(self.assistant.conversation(id)?, |conversation| {
            let turns = conversation.messages.iter().map(|message| match message.role {
                Speaker::User => format!("> {}\n", message.text),
                Speaker::Assistant => format!("{}\n", message.text),
            });
            turns.collect::<Vec<_>>().join("\n")
        })
    }
}

fn describe_claims(claims: Vec<Claim>) -> String {
    let rows = claims.iter().map(|claim| {
        let standing = match claim.superseded_by {
            Some(0) => "history".into(),
            Some(newer) => format!("replaced by {newer}"),
            None if claim.pinned => "pinned".into(),
            None => String::new(),
        };
        [claim.id.to_string(), local_time(claim.time), standing, excerpt(&claim.statement.text)]
    });
    let when_empty = "No memories found. Chats are remembered after `perennial config memory.remember true`.";
    listing(["Memory", "Said", "", "Words"], rows, when_empty)
}
