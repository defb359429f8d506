//! Parsers run in a process of their own, so that a crash, a hang or a huge allocation costs one file.
//!
//! The parent writes a line of JSON and then the file's bytes; the child answers with a line of JSON. One
//! child serves file after file, and is replaced when it fails.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{self, Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::formats::Format;
use crate::reader::read_in_place;
use crate::{Content, Document, Limits, Skip};

const ARGUMENT: &str = "--parse-documents";
/// Sets a reply apart from anything that a library prints.
const REPLY_MARK: &str = "\u{1e}";
const STACK_BYTES: usize = 32 << 20;
const PATIENCE: Duration = Duration::from_millis(100);

static CAN_BECOME_PARSER: AtomicBool = AtomicBool::new(false);

#[derive(Serialize, Deserialize)]
struct Request {
    format: Format,
    limits: Limits,
    bytes: u64,
}

/// Call it first in `main`. It returns at once, unless this process was started to parse documents.
pub fn become_parser_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == ARGUMENT) {
        process::exit(serve().is_err().into());
    }
    CAN_BECOME_PARSER.store(true, Ordering::Relaxed);
}

pub(crate) fn own_command() -> Option<Command> {
    // On Linux this is the running program even after an update has replaced its file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe().ok()? };
    let mut command = Command::new(program);
    command.arg(ARGUMENT);
    CAN_BECOME_PARSER.load(Ordering::Relaxed).then_some(command)
}

/// This thread only reads, so that it ends the process when the parent goes, even if a parser hangs.
fn serve() -> io::Result<()> {
    let mut input = io::stdin().lock();
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        let request: Request = serde_json::from_str(&std::mem::take(&mut line))?;
        limit_memory(&request.limits)?;
        let mut bytes = Vec::new();
        input.by_ref().take(request.bytes).read_to_end(&mut bytes)?;
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let reply = serde_json::to_string(&read_in_place(request.format, &bytes, &request.limits))?;
            writeln!(io::stdout(), "\n{REPLY_MARK}{reply}")
        })?;
    }
    Ok(())
}

#[cfg(unix)]
fn limit_memory(limits: &Limits) -> io::Result<()> {
    use rlimit::Resource;
    Resource::CORE.set(0, 0)?;
    let ceiling = Resource::DATA.get_hard()?;
    Resource::DATA.set(ceiling.min((limits.parser_megabytes * crate::content::MEGABYTE) as u64), ceiling)
}

#[cfg(not(unix))]
fn limit_memory(_: &Limits) -> io::Result<()> {
    Ok(())
}

pub(crate) struct Parser {
    command: Command,
    running: Option<Running>,
}

struct Running {
    child: Child,
    input: ChildStdin,
    replies: Receiver<Vec<u8>>,
}

impl Parser {
    pub fn new(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // Ctrl-C reaches the whole group, and would pass for a crash on the file in hand.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Self { command, running: None }
    }

    pub fn parse(
        &mut self,
        content: &Content,
        limits: &Limits,
        interrupted: &dyn Fn() -> bool,
    ) -> Result<Document, Skip> {
        let mut running = self.running.take().map_or_else(|| Running::start(&mut self.command), Ok)?;
        let reply = running.ask(content, limits, interrupted)?;
        let result = serde_json::from_slice(&reply).map_err(|_| Skip::Crash(limits.parser_megabytes))?;
        self.running = Some(running);
        result
    }
}

impl Running {
    fn start(command: &mut Command) -> io::Result<Self> {
        let mut child = command.spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, replies) = mpsc::channel();
        thread::Builder::new().name("parser replies".into()).spawn(move || {
            let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            let mut replies =
                lines.filter_map(|line| Some(line.strip_prefix(REPLY_MARK.as_bytes())?.to_vec()));
            replies.try_for_each(|reply| sender.send(reply))
        })?;
        Ok(Self { child, input, replies })
    }

    fn ask(
        &mut self,
        content: &Content,
        limits: &Limits,
        interrupted: &dyn Fn() -> bool,
    ) -> Result<Vec<u8>, Skip> {
        let Self { child, input, replies } = self;
        let request = Request { format: content.format, limits: *limits, bytes: content.bytes.len() as u64 };
        let allowed = Duration::from_secs_f64(limits.parser_seconds);
        let started = Instant::now();
        thread::scope(|scope| {
            // On a thread, since a child that has stopped reading would block the write past the deadline.
            scope.spawn(|| -> io::Result<()> {
                input.write_all((serde_json::to_string(&request)? + "\n").as_bytes())?;
                input.write_all(&content.bytes)
            });
            let failure = loop {
                match replies.recv_timeout(PATIENCE.min(allowed)) {
                    Ok(reply) => return Ok(reply),
                    Err(RecvTimeoutError::Disconnected) => break Skip::Crash(limits.parser_megabytes),
                    Err(_) if interrupted() => break Skip::Interrupted,
                    Err(_) if started.elapsed() >= allowed => break Skip::Timeout(limits.parser_seconds),
                    Err(_) => {}
                }
            };
            _ = child.kill();
            Err(failure)
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
