//! Chats, memory and cited answers, through the API that both programs use. A small model's
//! phrasing is never asserted on, only what the evidence decides.

mod chats;
mod erasure;
mod memory;
mod notes;

use std::ops::{ControlFlow, Deref};

use assistant::chat::{Answer, Message, Source};
use assistant::{Assistant, InitRequest};

use crate::support::{Sandbox, models};

struct Home {
    assistant: Assistant,
    sandbox: Sandbox,
}

impl Home {
    /// On the miniature model, whose nonsense shows that nothing here rests on what it says.
    fn new() -> Self {
        Self::on(models::miniature().to_str().unwrap(), "8")
    }

    fn with_real_model() -> Self {
        Self::on(models::REAL, "32")
    }

    fn on(model: &str, reply_tokens: &str) -> Self {
        let sandbox = Sandbox::empty();
        let models = models::shared_folder();
        let settings = [
            ("models.folder", models.to_str().unwrap()),
            ("chat.reply_tokens", reply_tokens),
            ("chat.cited_reply_tokens", reply_tokens),
        ];
        let settings = settings.map(|(key, value)| (key.to_owned(), value.to_owned()));
        let assistant = Assistant::open(Some(sandbox.path("home")), &settings).unwrap();
        assistant.init(&InitRequest { model: Some(model.to_owned()), bits: None }).unwrap();
        Self { assistant, sandbox }
    }

    fn set(&self, key: &str, value: &str) {
        self.set_setting_text(key, value).unwrap();
    }

    fn with_notes<T: AsRef<str>>(self, notes: &[(T, T)]) -> Self {
        for (name, text) in notes {
            self.sandbox.write(&format!("notes/{}", name.as_ref()), text.as_ref());
        }
        self.add_folder(&self.sandbox.path("notes")).unwrap();
        self
    }

    /// Says each of `messages` in a new chat, with remembering on, and returns the chat.
    fn tell(&self, messages: &[&str]) -> String {
        self.set("memory.remember", "true");
        let chat = self.start();
        messages.iter().for_each(|message| drop(self.say(&chat, message)));
        chat
    }

    fn start(&self) -> String {
        self.new_chat(false).unwrap().id
    }

    fn say(&self, chat: &str, message: &str) -> Message {
        self.send(chat, message, &mut go_on).unwrap().reply
    }

    fn answer(&self, question: &str) -> Answer {
        let mut streamed = String::new();
        let answer = self.ask(question, &mut |text| {
            streamed.push_str(text);
            ControlFlow::Continue(())
        });
        assert_eq!(answer.as_ref().unwrap().text, streamed);
        answer.unwrap()
    }

    /// The texts of the claims that nothing has superseded, sorted.
    fn remembered(&self) -> Vec<String> {
        let current =
            self.memories("", 0, 100).unwrap().into_iter().filter(|claim| claim.superseded_by.is_none());
        let mut texts: Vec<_> = current.map(|claim| claim.statement.text).collect();
        texts.sort();
        texts
    }

    /// Whether any file of the home holds `word`, in any case.
    fn stores(&self, word: &str) -> bool {
        !self.sandbox.find_files_with("home", word).is_empty()
    }
}

impl Deref for Home {
    type Target = Assistant;

    fn deref(&self) -> &Assistant {
        &self.assistant
    }
}

fn go_on(_: &str) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

fn texts(sources: &[Source]) -> Vec<&str> {
    sources.iter().map(|source| source.text.as_str()).collect()
}

fn files(sources: &[Source]) -> Vec<&str> {
    sources.iter().filter_map(|source| source.path.as_ref()?.file_name()?.to_str()).collect()
}
