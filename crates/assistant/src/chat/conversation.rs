//! Sending a message: it is stored, then answered, then remembered.

use std::ops::ControlFlow;
use std::path::PathBuf;

use jiff::Timestamp;
use memory::{Message, NewMessage, ReplyContent, Speaker};

use super::answer::Request;
use super::manage::no_such_message;
use super::provenance::trace_inputs;
use super::{Answer, ChatEvent, ChatState, Conversation, OnText, Turn};
use crate::{Assistant, Error, Event, Result};

/// Marks a chat as being replied in, until dropped.
struct Replying<'a> {
    state: &'a ChatState,
    chat: &'a str,
    /// The length of the erasure log before anything was read for the reply.
    erasure_count: usize,
}

impl Assistant {
    /// One answer, outside any chat: nothing is stored, remembered or learned.
    pub fn ask(&self, question: &str, on_text: OnText) -> Result<Answer> {
        self.ask_within(question, &[], on_text)
    }

    /// As `ask`, from these watched folders and these files alone.
    pub fn ask_within(&self, question: &str, scope: &[PathBuf], on_text: OnText) -> Result<Answer> {
        let (message, scope) = (self.checked_message(question)?, &self.checked_scope(scope)?);
        self.answer(&Request { message, scope, ..Request::default() }, on_text)
    }

    /// As `ask`, from the weights of any retained snapshot, to compare two.
    pub fn ask_snapshot(&self, snapshot: &str, question: &str, on_text: OnText) -> Result<Answer> {
        let message = self.checked_message(question)?;
        self.answer(&Request { message, snapshot: Some(snapshot), ..Request::default() }, on_text)
    }

    /// Adds a message to the branch on show, and replies. The message is on disk before the reply starts.
    pub fn send(&self, chat: &str, text: &str, on_text: OnText) -> Result<Turn> {
        let replying = Replying::begin(self, chat)?;
        self.submit(&replying, self.conversation(chat)?, text, on_text)
    }

    /// Sends `text` in place of an earlier message, on a new branch. The old branch keeps its replies,
    /// ratings and memories; a memory that `text` restates or changes becomes history.
    pub fn edit_message(&self, chat: &str, message: i64, text: &str, on_text: OnText) -> Result<Turn> {
        let replying = Replying::begin(self, chat)?;
        let mut conversation = self.conversation(chat)?;
        let edited =
            conversation.messages.iter().position(|old| old.id == message && old.role == Speaker::User);
        conversation.messages.truncate(edited.ok_or_else(no_such_message)?);
        let turn = self.submit(&replying, conversation, text, on_text)?;
        self.store_to_change(chat)?.supersede_edited_claims(message, turn.question.id)?;
        self.emit(Event::Chat(ChatEvent::MemoriesChanged));
        Ok(turn)
    }

    /// Writes another reply beside `message`, or to it if it is the owner's.
    pub fn regenerate(&self, chat: &str, message: i64, on_text: OnText) -> Result<Turn> {
        let replying = Replying::begin(self, chat)?;
        let mut conversation = self.conversation(chat)?;
        let messages = &mut conversation.messages;
        let named = messages.iter().position(|old| old.id == message);
        let asked =
            named.and_then(|named| messages[..=named].iter().rposition(|old| old.role == Speaker::User));
        let asked = asked.ok_or_else(no_such_message)?;
        let attempt = messages.get(asked + 1).map_or(0, |reply| reply.versions.len());
        messages.truncate(asked + 1);
        self.reply(&replying, &conversation, attempt as u64, on_text)
    }

    /// Ends the reply being written in a chat, if there is one. What was written is kept.
    pub fn stop_reply(&self, chat: &str) {
        self.chat.replying.lock().entry(chat.to_owned()).and_modify(|stop| *stop = true);
    }

    fn submit(&self, replying: &Replying, before: Conversation, text: &str, on_text: OnText) -> Result<Turn> {
        let (chat, settings, stored) = (replying.chat, self.settings(), !before.chat.private);
        let message = NewMessage {
            parent: before.messages.last().map(|last| last.id),
            role: Speaker::User,
            text: self.checked_message(text)?,
            time: Timestamp::now(),
            grounds: None,
            inputs: None,
            learnable: stored && settings.learning.learns_chat(),
            remember: stored && settings.memory.remember,
        };
        self.store_to_change(chat)?.add_message(chat, &message)?;
        let conversation = self.conversation(chat)?;
        let sent = conversation.messages.last().cloned().ok_or_else(no_such_message)?;
        self.emit(Event::Chat(ChatEvent::Sent { chat: chat.to_owned(), message: Box::new(sent) }));
        self.reply(replying, &conversation, 0, on_text)
    }

    /// Replies to the last message of `conversation`.
    fn reply(
        &self,
        replying: &Replying,
        conversation: &Conversation,
        attempt: u64,
        on_text: OnText,
    ) -> Result<Turn> {
        let Conversation { chat, messages } = conversation;
        let store = self.store_to_change(&chat.id)?;
        let (asked, history) = messages.split_last().ok_or_else(no_such_message)?;
        let request = Request {
            chat: &chat.id,
            message: &asked.text,
            history,
            scope: &chat.scope,
            attempt,
            snapshot: None,
        };
        let (answer, prompt) = self.answer_with_sources(&request, &mut |text| match on_text(text) {
            _ if replying.is_stopped() || self.stopping() => ControlFlow::Break(()),
            flow => flow,
        })?;
        let mut asked = asked.clone();
        if !chat.private && self.remember_pending()? > 0 {
            let stored = store.branch(&chat.id)?.into_iter().find(|message| message.id == asked.id);
            asked.remembered = stored.map(|message| message.remembered).unwrap_or_default();
        }
        let history: Vec<_> = history.iter().chain([&asked]).collect();
        let inputs = trace_inputs(&answer.text, &answer.grounds, &history, &prompt);
        let mut content = ReplyContent { text: answer.text, grounds: answer.grounds, inputs };

        let erasures = self.erasures.read();
        // The chat, or something that the reply used, may have been erased in the meantime.
        self.chat(&chat.id)?;
        erasures[replying.erasure_count..].iter().for_each(|selection| content.redact(selection));
        let reply = NewMessage {
            parent: Some(asked.id),
            role: Speaker::Assistant,
            text: &content.text,
            time: Timestamp::now(),
            grounds: Some(&content.grounds),
            inputs: Some(&content.inputs),
            learnable: false,
            remember: false,
        };
        store.add_message(&chat.id, &reply)?;
        drop(erasures);
        if !chat.private {
            self.wake_learner();
        }
        let [question, reply]: [Message; 2] =
            store.branch(&chat.id)?.last_chunk().cloned().ok_or_else(no_such_message)?;
        Ok(Turn { question, reply })
    }

    fn checked_message<'a>(&self, text: &'a str) -> Result<&'a str> {
        let longest = self.settings().chat.longest_message_kb;
        match text.trim() {
            "" => Err(Error::Invalid("The message is empty.".into())),
            text if text.len() > longest * 1000 => Err(Error::Invalid(format!(
                "The message is over {longest} kB (chat.longest_message_kb). Save it as a file and attach that."
            ))),
            text => Ok(text),
        }
    }
}

impl<'a> Replying<'a> {
    fn begin(assistant: &'a Assistant, chat: &'a str) -> Result<Self> {
        let (state, erasure_count) = (&assistant.chat, assistant.erasures.read().len());
        let mut replying = state.replying.lock();
        if replying.contains_key(chat) {
            return Err(Error::Invalid(
                "A reply is still being written in this chat. Stop it, or wait.".into(),
            ));
        }
        replying.insert(chat.to_owned(), false);
        Ok(Self { state, chat, erasure_count })
    }

    fn is_stopped(&self) -> bool {
        self.state.replying.lock().get(self.chat) == Some(&true)
    }
}

impl Drop for Replying<'_> {
    fn drop(&mut self) {
        self.state.replying.lock().remove(self.chat);
    }
}
