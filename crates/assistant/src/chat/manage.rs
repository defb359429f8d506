//! Starting, finding, changing and deleting chats.

use std::path::PathBuf;

use memory::{Chat, Database, Feedback};

use super::{ChatEvent, Conversation};
use crate::wording::words;
use crate::{Assistant, Error, Event, Result};

const PRIVATE: &str = "private:";
const LONGEST_TITLE: usize = 200;

impl Assistant {
    /// Starts a chat. A private one lives in RAM, and is never remembered or learned from.
    pub fn new_chat(&self, private: bool) -> Result<Chat> {
        let id = format!("{}{:012x}", if private { PRIVATE } else { "" }, rand::random::<u64>() >> 16);
        self.store_to_change(&id)?.create_chat(&id, None)?;
        self.chat(&id)
    }

    /// The chats that have messages and match `query` (all, if it is empty), latest first.
    pub fn chats(&self, query: &str) -> Result<Vec<Chat>> {
        let mut chats = self.database.chats(query)?;
        if let Some(private) = self.chat.private.get() {
            chats.extend(private.chats(query)?.into_iter().map(|chat| Chat { private: true, ..chat }));
            chats.sort_by_key(|chat| std::cmp::Reverse(chat.updated));
        }
        Ok(chats)
    }

    pub fn conversation(&self, chat: &str) -> Result<Conversation> {
        Ok(Conversation { chat: self.chat(chat)?, messages: self.store(chat)?.branch(chat)? })
    }

    /// Shows the latest branch through one of a message's `versions`.
    pub fn show_version(&self, chat: &str, message: i64) -> Result<Conversation> {
        found(self.store_to_change(chat)?.show_version(chat, message)?)?;
        self.conversation(chat)
    }

    /// With an empty title, the first message names the chat again.
    pub fn rename_chat(&self, chat: &str, title: &str) -> Result<()> {
        self.chat(chat)?;
        let title = Some(words::start_of(title.trim(), LONGEST_TITLE)).filter(|title| !title.is_empty());
        Ok(self.store_to_change(chat)?.rename_chat(chat, title)?)
    }

    /// Limits answers to these watched folders and these files, which may be anywhere. Empty lifts the limit.
    pub fn set_scope(&self, chat: &str, scope: &[PathBuf]) -> Result<Chat> {
        self.store_to_change(chat)?.set_scope(chat, &self.checked_scope(scope)?)?;
        self.chat(chat)
    }

    pub fn set_feedback(&self, chat: &str, message: i64, feedback: &Feedback) -> Result<()> {
        found(self.store_to_change(chat)?.set_feedback(chat, message, feedback)?)
    }

    /// Undoes the remembering of a message and keeps the learner from it. It stays in its chat.
    pub fn withdraw_message(&self, chat: &str, message: i64) -> Result<()> {
        found(self.store_to_change(chat)?.withdraw_message(chat, message)?)?;
        self.emit(Event::Chat(ChatEvent::MemoriesChanged));
        Ok(())
    }

    /// The main database, and the one that holds the private chats if there are any.
    pub(crate) fn list_chat_databases(&self) -> impl Iterator<Item = &Database> {
        [&self.database].into_iter().chain(self.chat.private.get())
    }

    pub(crate) fn chat(&self, id: &str) -> Result<Chat> {
        let missing = || Error::NotFound(format!("There is no chat {id}; it may have been deleted."));
        Ok(Chat { private: is_private(id), ..self.store(id)?.chat(id)?.ok_or_else(missing)? })
    }

    pub(crate) fn store(&self, chat: &str) -> Result<&Database> {
        if !is_private(chat) {
            return Ok(&self.database);
        }
        if let Some(private) = self.chat.private.get() {
            return Ok(private);
        }
        let private = Database::in_memory()?;
        Ok(self.chat.private.get_or_init(|| private))
    }

    pub(super) fn store_to_change(&self, chat: &str) -> Result<&Database> {
        if !is_private(chat) {
            self.require_writer()?;
        }
        self.store(chat)
    }

    /// The scope with its paths resolved, once each place is known to be searchable.
    pub(super) fn checked_scope(&self, scope: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let watched = self.database.folders()?;
        let check = |place: &PathBuf| {
            let place = place.canonicalize().map_err(Error::io("open", place))?;
            if !place.is_dir() {
                self.passages_of(&place)?;
            } else if !watched
                .iter()
                .any(|folder| place.starts_with(&folder.path) || folder.path.starts_with(&place))
            {
                let place = place.display();
                return Err(Error::Invalid(format!(
                    "{place} is not a watched folder. Add it first, or attach files from it."
                )));
            }
            Ok(place)
        };
        scope.iter().map(check).collect()
    }

    /// A file's passages from the index, or else from the file.
    pub(super) fn passages_of(&self, file: &std::path::Path) -> Result<Vec<memory::Passage>> {
        let indexed = self.database.passages_of_file(file)?;
        if indexed.is_empty() { self.read_passages(file) } else { Ok(indexed) }
    }
}

pub(crate) fn is_private(chat: &str) -> bool {
    chat.starts_with(PRIVATE)
}

pub(super) fn no_such_message() -> Error {
    Error::NotFound("This chat has no such message.".into())
}

fn found(message_exists: bool) -> Result<()> {
    message_exists.then_some(()).ok_or_else(no_such_message)
}
