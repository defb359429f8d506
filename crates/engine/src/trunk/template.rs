//! A model's chat template, run as `transformers` runs it, but on stand-ins: it never sees what was said.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use serde_json::json;

use super::Role;
use crate::Result;

/// Stands around a message's number in place of its words.
pub(super) const MARK: char = '\u{E000}';

pub(super) struct Template {
    environment: Environment<'static>,
    begin_and_end: [String; 2],
}

impl Template {
    /// It is not told the date, which would change every prompt, and so the gate's references, overnight.
    pub(super) fn new(source: &str, begin_and_end: [String; 2]) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |reason: String| -> Result<String, minijinja::Error> {
            Err(minijinja::Error::new(ErrorKind::InvalidOperation, reason))
        });
        // As Jinja does, whatever line ends the file was saved with.
        environment.add_template_owned("chat", source.replace("\r\n", "\n").replace('\r', "\n"))?;
        Ok(Self { environment, begin_and_end })
    }

    /// The chat, with a stand-in for each turn's trimmed text. The space around it is left to the template.
    pub(super) fn render(&self, turns: &[(Role, &str)], replying: bool, thinking: bool) -> Result<String> {
        let stand_in = |(index, (role, text)): (usize, &(Role, &str))| {
            let (before, rest) = text.split_at(text.len() - text.trim_start().len());
            let after = &rest[rest.trim_end().len()..];
            json!({ "role": role, "content": format!("{before}{MARK}{index}{MARK}{after}") })
        };
        Ok(self.environment.get_template("chat")?.render(Serde(json!({
            "messages": turns.iter().enumerate().map(stand_in).collect::<Vec<_>>(),
            "add_generation_prompt": replying,
            "enable_thinking": thinking,
            "tools": null,
            "bos_token": self.begin_and_end[0],
            "eos_token": self.begin_and_end[1],
        })))?)
    }
}
