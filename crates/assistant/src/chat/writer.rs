//! A reply as it is being written: the text so far, the reader, and calls to the model.

use std::ops::ControlFlow;

use engine::{Decoding, Thinking};
use memory::{Message, Notice, Source};

use super::answer::Request;
use super::context::Budget;
use super::{Answer, ChatEvent, ChatSettings, OnText};
use crate::{Assistant, Event, Result};

pub(super) struct Writer<'a> {
    pub assistant: &'a Assistant,
    pub request: &'a Request<'a>,
    pub settings: ChatSettings,
    pub answer: Answer,
    /// What the model was shown beside the chat, cited or not.
    pub evidence: Vec<Source>,
    /// The system turn.
    card: String,
    on_text: OnText<'a>,
    stopped: bool,
}

impl<'a> Writer<'a> {
    pub fn new(assistant: &'a Assistant, request: &'a Request, card: String, on_text: OnText<'a>) -> Self {
        let settings = assistant.settings().chat.clone();
        Self {
            assistant,
            request,
            settings,
            answer: Answer::default(),
            evidence: Vec::new(),
            card,
            on_text,
            stopped: false,
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped
    }

    /// Greedy by default, so that the same weights give the same reply; a second attempt has to differ.
    pub fn decoding(&self, max_tokens: usize, opening: &str) -> Decoding {
        let attempt = self.request.attempt;
        let temperature =
            if attempt == 0 { self.settings.temperature } else { self.settings.sampling_temperature };
        Decoding { temperature, seed: attempt, opening: opening.to_owned(), ..Decoding::greedy(max_tokens) }
    }

    /// Lets a byte trunk carry on from the message. It could make nothing of a card or evidence.
    pub fn imitate(&mut self) -> Result<()> {
        let temperature = self.settings.sampling_temperature;
        let decoding = Decoding { temperature, ..self.decoding(self.settings.cited_reply_tokens, "") };
        let turn = engine::Message { role: engine::Role::User, content: self.request.message.to_owned() };
        let reply = self.request.with_model(self.assistant, |model| {
            Ok(model.reply(&[turn], &decoding, &mut |text| flow(self.say(text)))?)
        })?;
        self.answer.grounds.depths = reply.depths;
        Ok(())
    }

    /// Has the model write, and passes its words on as they come.
    pub fn stream(&mut self, evidence: &str, message: &str, decoding: &Decoding) -> Result<()> {
        let finished =
            self.generate(self.request.history, (evidence, message), decoding, &mut |writer, text| {
                writer.say(text)
            })?;
        self.answer.grounds.notices.extend((!finished).then_some(Notice::Unfinished));
        Ok(())
    }

    /// Has the model continue `history` and the last turn, while `go_on` says so. True if it ended by itself.
    /// It may think first unless it has evidence: then it only has to repeat, and the wait would buy nothing.
    pub fn generate(
        &mut self,
        history: &[Message],
        (evidence, message): (&str, &str),
        decoding: &Decoding,
        go_on: &mut dyn FnMut(&mut Self, &str) -> bool,
    ) -> Result<bool> {
        self.request.with_model(self.assistant, |model| {
            let thinks = evidence.is_empty() && model.can_think();
            let (limit, max_tokens) =
                (model.context_limit(), if thinks { self.settings.thinking_tokens } else { 0 });
            let tokens =
                self.settings.context_tokens.min(limit - (decoding.max_tokens + max_tokens).min(limit / 2));
            let prompt = Budget { count: &|text| model.count_tokens(text), tokens }
                .prompt(&self.card, history, evidence, message)?;
            self.answer.grounds.notices.extend(prompt.notices);

            let (assistant, chat, mut thought) = (self.assistant, self.request.chat, String::new());
            let on_text = &mut |text: &str| {
                thought.push_str(text);
                assistant
                    .emit(Event::Chat(ChatEvent::Thinking { chat: chat.to_owned(), text: text.to_owned() }));
            };
            let thinking = Thinking { max_tokens, on_text };
            let reply = model
                .think_and_reply(&prompt.messages, decoding, thinking, &mut |text| flow(go_on(self, text)))?;
            self.answer.grounds.thinking.push_str(&thought);
            Ok(reply.finished)
        })
    }

    /// Adds to the reply; false once the reader has asked to stop. An empty text only asks that.
    pub fn say(&mut self, text: &str) -> bool {
        if !self.stopped {
            self.answer.text.push_str(text);
            self.stopped = (self.on_text)(text).is_break();
        }
        !self.stopped
    }

    pub fn add_paragraph(&mut self, text: &str) {
        let in_code = self.answer.text.matches("```").count() % 2 == 1;
        let before = if in_code {
            "\n```\n\n"
        } else if self.answer.text.is_empty() {
            ""
        } else {
            "\n\n"
        };
        self.say(&format!("{before}{text}"));
    }
}

fn flow(go_on: bool) -> ControlFlow<()> {
    if go_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}
