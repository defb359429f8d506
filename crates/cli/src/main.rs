//! Perennial on the command line: the same assistant as the window, without the window.

mod arguments;
mod chat;
mod folders;
mod history;
mod home;
mod learning;
mod progress;
mod terminal;
mod wording;

use std::process::ExitCode;
use std::sync::Arc;

use assistant::{Assistant, ErasureTarget, InitRequest};
use clap::{CommandFactory, Parser};

use crate::arguments::{Arguments, Command};
use crate::terminal::Terminal;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What every command works with.
struct Program {
    assistant: Arc<Assistant>,
    terminal: Terminal,
}

fn main() -> ExitCode {
    assistant::start_process();
    let arguments = Arguments::parse();
    let terminal = Terminal::new(arguments.json);
    match run(arguments, &terminal) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal.note(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn run(mut arguments: Arguments, terminal: &Terminal) -> Result {
    if let Command::Completions { shell } = arguments.command {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "perennial", &mut script);
        terminal.write(&String::from_utf8(script)?);
        return Ok(());
    }
    if let Command::Chat { .. } = arguments.command {
        // A chat learns from itself alone, so that ending it never waits for a folder to be read.
        arguments.set.push(("learning.folders".into(), "false".into()));
    }
    let assistant = Arc::new(Assistant::open(arguments.home, &arguments.set)?);
    assistant.start_logging();
    if arguments.command.needs_model() {
        assistant.require_model()?;
    }
    for notice in assistant.notices() {
        terminal.warn(&notice.message);
    }
    let listener = terminal.clone();
    assistant.subscribe(move |event| listener.follow(event));

    let program = Program { assistant, terminal: terminal.clone() };
    let result = program.dispatch(arguments.command);
    program.assistant.shutdown();
    result
}

impl Program {
    /// At a terminal, first says what will go and asks. A script that pipes its input or output, or reads JSON, is
    /// not asked.
    fn erase(&self, target: ErasureTarget, confirmed: bool) -> Result {
        if !confirmed && self.terminal.is_attended() {
            self.terminal.confirm(&self.assistant.describe_erasure(&target)?)?;
        }
        Ok(self.assistant.erase(&target)?)
    }

    fn dispatch(&self, command: Command) -> Result {
        match command {
            Command::Init { scratch: true, preset, .. } => {
                self.welcome(self.assistant.start_from_nothing(preset.as_deref())?)
            }
            Command::Init { model, bits, .. } => {
                self.welcome(self.assistant.init(&InitRequest { model, bits })?)
            }
            Command::Status => self.status(),
            Command::Config { key, value, reset, yes } => {
                self.config(&key.unwrap_or_default(), value, reset, yes)
            }
            Command::Add { folder } => self.show_indexing(self.assistant.add_folder(&folder)?),
            Command::Sync => self.show_indexing(self.assistant.sync()?),
            Command::Watch => self.watch(),
            Command::Folders { action } => self.folders(action),
            Command::Extract { file } => self.extract(&file),
            Command::Search { query, k } => self.search(&query.join(" "), k),
            Command::Ask { question, batch, within, snapshot } => {
                self.ask((!batch).then(|| question.join(" ")), &within, snapshot)
            }
            Command::Chat { resume, private, within } => self.chat(resume, private, &within),
            Command::Chats { action } => self.chats(action),
            Command::Memories { action } => self.memories(action),
            Command::Import { file } => self.import(&file),
            Command::Export { folder } => self.export(&folder),
            Command::Learn(options) => self.learn(options),
            Command::Tune(options) => self.tune(options),
            Command::Score { paths } => self.score(&paths),
            Command::Probe { path, lr, svg } => self.probe(path, lr, svg),
            Command::Snapshots { action } => self.snapshots(action),
            Command::Rollback { id } => self.rollback(id.as_deref()),
            Command::Forget { path, chat, yes } => self.forget(path, chat, yes),
            Command::Forgotten { allow } => self.list_forgotten(allow),
            Command::Verify { repair } => self.verify(repair),
            Command::Backup { folder } => self.backup(&folder),
            Command::Restore { backup, yes } => self.restore(&backup, yes),
            Command::Bench { rows: Some(rows), window: Some(window), .. } => self.bench_bytes(rows, window),
            Command::Bench { prompt, batch, .. } => self.bench(prompt, batch),
            Command::Completions { .. } => unreachable!("handled before a home is opened"),
        }
    }
}
