//! Searching, asking and chatting.

use std::ops::ControlFlow;
use std::path::PathBuf;

use assistant::chat::{Answer, Grounds, OnText, Source};
use assistant::{ErrorCode, LearnRequest, Problem};
use serde_json::json;

use crate::terminal::{input_lines, is_interactive};
use crate::wording::{count, excerpt, place};
use crate::{Program, Result};

impl Program {
    pub fn search(&self, query: &str, k: usize) -> Result {
        self.terminal.show(self.assistant.search(query, k)?, |sources| {
            if sources.is_empty() { "Nothing matches.".into() } else { describe_sources(&sources) }
        })
    }

    /// Without a question, answers each line of standard input.
    pub fn ask(&self, question: Option<String>, scope: &[PathBuf], snapshot: Option<String>) -> Result {
        let answer = |question: &str, on_text: OnText| match &snapshot {
            Some(id) => self.assistant.ask_snapshot(id, question, on_text),
            None => self.assistant.ask_within(question, scope, on_text),
        };
        match question {
            Some(question) => self.show_answer(self.stream(|on_text| answer(&question, on_text))?),
            None => self.answer_lines(answer),
        }
    }

    pub fn chat(&self, resume: Option<String>, private: bool, scope: &[PathBuf]) -> Result {
        let chat = match resume {
            Some(id) => self.assistant.conversation(&id)?.chat,
            None => self.assistant.new_chat(private)?,
        };
        if !scope.is_empty() {
            self.assistant.set_scope(&chat.id, scope)?;
        }
        let learning = self.assistant.settings().learning.clone();
        let learns = learning.enabled && learning.chat && !private;
        let learn = || self.assistant.learn(&LearnRequest::default());
        self.note_learning_as_it_happens();
        if is_interactive() {
            self.terminal.note("Type a message and press Enter. Ctrl-D ends the chat.");
            if learns {
                self.terminal.progress.hide_background_work();
                self.assistant.start_background()?;
            }
        }
        let mut turns = 0;
        self.answer_lines(|text, on_text| {
            // A pipe leaves no pauses in which to learn, so they are made.
            if learns && !is_interactive() && turns >= learning.chat_turns {
                turns = 0;
                learn()?;
            }
            turns += 1;
            let reply = self.assistant.send(&chat.id, text, on_text)?.reply;
            Ok(Answer { text: reply.text, grounds: reply.grounds })
        })?;
        if learns {
            learn()?;
        }
        Ok(())
    }

    /// Answers each line that is not blank. A line that is refused gets its error in place of an
    /// answer, so that the rest go on and stay in step.
    fn answer_lines(&self, mut answer: impl FnMut(&str, OnText) -> assistant::Result<Answer>) -> Result {
        let (mut lines, mut refused) = (input_lines(), 0);
        loop {
            if is_interactive() {
                self.terminal.prompt("\n> ");
            }
            let Some(line) = lines.next().transpose()? else { break };
            if line.is_empty() {
                continue;
            }
            match self.stream(|on_text| answer(&line, on_text)) {
                Ok(answer) => self.show_answer(answer)?,
                Err(error) if error.code() == ErrorCode::Invalid => {
                    refused += 1;
                    self.terminal.warn(&error.to_string());
                    let line = json!({ "text": "", "abstained": true, "sources": [], "error": Problem::from(error) });
                    self.terminal.show(line, |_| String::new())?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        if is_interactive() {
            self.terminal.prompt("\n");
        } else if refused > 0 {
            return Err(format!("Refused {}.", count(refused, "line")).into());
        }
        Ok(())
    }

    fn stream<T>(&self, reply: impl FnOnce(OnText) -> T) -> T {
        self.terminal.progress.wait("Thinking");
        reply(&mut |piece| {
            if !piece.is_empty() {
                self.terminal.say(piece);
            }
            ControlFlow::Continue(())
        })
    }

    /// For people, the text has been streamed already.
    fn show_answer(&self, answer: Answer) -> Result {
        self.terminal.show(answer, |answer| describe_grounds(&answer.grounds))
    }
}

fn describe_grounds(grounds: &Grounds) -> String {
    let mut text = String::from("\n");
    text.extend(grounds.notices.iter().map(|notice| format!("\n{notice}\n")));
    let related = if grounds.abstained { "Nearest matches" } else { "Also matching" };
    for (heading, sources) in [("Sources", &grounds.sources), (related, &grounds.related)] {
        if !sources.is_empty() {
            text += &format!("\n{heading}:\n{}", describe_sources(sources));
        }
    }
    text
}

fn describe_sources(sources: &[Source]) -> String {
    let entries = sources.iter().zip(1..).map(|(source, number)| {
        let words = excerpt(source.supporting.as_ref().unwrap_or(&source.text));
        format!("{number:>2}. {}\n    {words}\n", place(source))
    });
    entries.collect()
}
