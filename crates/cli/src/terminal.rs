//! Results go to standard output, as JSON or for people. Everything else goes to standard error.

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Write};

use assistant::Event;
use serde::Serialize;

use crate::Result;
use crate::progress::Progress;

#[derive(Clone)]
pub struct Terminal {
    pub json: bool,
    pub progress: Progress,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        Self { json, progress: Progress::default() }
    }

    /// Prints a result: `value` as one line of JSON, or else what `describe` makes of it.
    pub fn show<T: Serialize>(&self, value: T, describe: impl FnOnce(T) -> String) -> Result {
        if self.json {
            self.write(&(serde_json::to_string(&value)? + "\n"));
        } else {
            let text = describe(value);
            self.say(&text);
            self.write(if text.is_empty() || text.ends_with('\n') { "" } else { "\n" });
        }
        Ok(())
    }

    /// Prints text for people at once, with no line end. In JSON mode it prints nothing.
    pub fn say(&self, text: &str) {
        if !self.json {
            self.write(&printable(text));
        }
    }

    /// Ends the program if the output cannot be written; every change to the home is safe under that.
    pub fn write(&self, text: &str) {
        self.progress.clear();
        let mut output = io::stdout().lock();
        match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
            Err(error) => {
                self.note(format_args!("error: Could not write the output: {error}"));
                std::process::exit(1);
            }
        }
    }

    pub fn note(&self, text: impl Display) {
        self.prompt(&format!("{text}\n"));
    }

    pub fn warn(&self, message: &str) {
        self.note(format_args!("warning: {message}"));
    }

    pub fn prompt(&self, text: &str) {
        self.progress.clear();
        // With standard error gone, there is nowhere left to complain.
        io::stderr().write_all(printable(text).as_bytes()).ok();
    }

    pub fn follow(&self, event: &Event) {
        match event {
            Event::Problem(problem) => self.warn(&problem.message),
            _ => self.progress.follow(event),
        }
    }

    /// Whether a person is reading the output and can answer.
    pub fn is_attended(&self) -> bool {
        !self.json && is_interactive() && io::stdout().is_terminal()
    }

    /// Fails unless the owner agrees to something that cannot be undone.
    pub fn confirm(&self, consequences: &str) -> Result {
        self.prompt(&format!("{consequences}\nThis cannot be undone. Go ahead? [y/N] "));
        let answer = input_lines().next().transpose()?.unwrap_or_default();
        match answer.to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err("Nothing was changed. Answer y, or pass --yes, to go ahead.".into()),
        }
    }
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// Standard input a line at a time, trimmed, as each arrives.
pub fn input_lines() -> impl Iterator<Item = io::Result<String>> {
    let text =
        |line: Vec<u8>| String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim().to_owned();
    io::stdin().lock().split(b'\n').map(move |line| line.map(text))
}

/// Notes, file names and replies are data: none may carry an escape sequence to the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && !"\n\t".contains(character), "")
}
