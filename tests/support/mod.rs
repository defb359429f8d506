pub mod hub;
pub mod models;
pub mod notes;
#[path = "../../crates/engine/src/tests/to_gguf.rs"]
pub mod to_gguf;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_perennial");
/// Only ends a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(300);

/// A home, and room beside it for the owner's files.
pub struct Sandbox {
    folder: TempDir,
    pub environment: Vec<(&'static str, String)>,
}

impl Sandbox {
    pub fn empty() -> Self {
        let models = models::shared_folder().to_string_lossy().into_owned();
        Self { folder: tempfile::tempdir().unwrap(), environment: vec![("PERENNIAL_MODELS", models)] }
    }

    /// With a real language model, for tests of what it says and learns.
    pub fn with_real_model() -> Self {
        let sandbox = Self::empty();
        sandbox.json(&["init", "--model", models::REAL]);
        sandbox
    }

    /// With a miniature model, for tests of everything around it.
    pub fn with_miniature() -> Self {
        let sandbox = Self::empty();
        sandbox.json(&["init", "--model", models::miniature().to_str().unwrap()]);
        sandbox.json(&["config", "chat.reply_tokens", "8"]);
        sandbox
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env("PERENNIAL_HOME", self.path("home"))
            .envs(self.environment.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str], input: &str) -> Output {
        let mut child = self.command(PROGRAM).args(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    }

    /// What a command that must succeed prints for people.
    pub fn text(&self, arguments: &[&str]) -> String {
        stdout_of_success(self.run(arguments, ""))
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[&["--json"], arguments].concat())).unwrap()
    }

    pub fn json_lines(&self, arguments: &[&str], input: &str) -> Vec<Value> {
        let output = stdout_of_success(self.run(&[&["--json"], arguments].concat(), input));
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The command must fail with one message, which holds all of `phrases`.
    #[track_caller]
    pub fn refuses(&self, arguments: &[&str], phrases: &[&str]) {
        assert_refusal(&self.run(&[&["--json"], arguments].concat(), ""), phrases);
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        let mut child = self.command(PROGRAM).args(arguments).stderr(Stdio::inherit()).spawn().unwrap();
        let (sender, lines) = channel();
        let output = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Running { child, lines }
    }

    pub fn snapshot(&self) -> String {
        self.json(&["status"])["snapshot"].as_str().unwrap().to_owned()
    }

    pub fn weights(&self) -> BTreeMap<PathBuf, blake3::Hash> {
        let files = files_under(&self.path("home/weights")).into_iter();
        files.map(|path| (path.clone(), blake3::hash(&fs::read(path).unwrap()))).collect()
    }

    /// Every stored message, as `export` writes them.
    pub fn history(&self) -> String {
        let folder = tempfile::tempdir().unwrap();
        self.json(&["export", folder.path().to_str().unwrap()]);
        let lines =
            files_under(folder.path()).into_iter().filter(|path| path.extension().unwrap() == "jsonl");
        lines.map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    /// The files below `directory` that hold `text`, in any case.
    pub fn find_files_with(&self, directory: &str, text: &str) -> Vec<PathBuf> {
        // Closing a file releases the POSIX locks that this process holds on it, SQLite's included, so another
        // process does the reading.
        let output = Command::new("grep")
            .args(["-rliaF", "-e", text])
            .arg(self.path(directory))
            .env("LC_ALL", "C")
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap().lines().map(PathBuf::from).collect()
    }

    #[track_caller]
    pub fn assert_whole(&self) {
        assert_eq!(self.json(&["verify"]), serde_json::json!({ "ok": true, "problems": [] }));
    }
}

/// A program that runs beside the test, and is killed when this is dropped.
pub struct Running {
    child: Child,
    lines: Receiver<String>,
}

impl Running {
    pub fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Skips output until a line of JSON is `wanted`.
    pub fn wait_for(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = self.lines.recv_timeout(PATIENCE).expect("the program ended or went silent");
            let value = serde_json::from_str(&line).unwrap();
            if wanted(&value) {
                return value;
            }
        }
    }

    /// As Ctrl-C does; the program must then end in good order.
    pub fn interrupt(mut self) {
        Command::new("sh").arg("-c").arg(format!("kill -INT {}", self.child.id())).status().unwrap();
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[track_caller]
pub fn stdout_of_success(output: Output) -> String {
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_refusal(output: &Output, phrases: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{message}");
    assert_eq!(message.matches("error:").count(), 1, "{message}");
    for phrase in phrases {
        assert!(message.contains(phrase), "{phrase:?} is not in: {message}");
    }
}

pub fn wait_until(condition: impl Fn() -> bool) {
    let deadline = std::time::Instant::now() + PATIENCE;
    while !condition() {
        assert!(std::time::Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub fn flip_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}
