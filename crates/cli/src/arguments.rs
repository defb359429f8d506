//! The commands and their options. The comments here are the help text.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};

/// A private assistant that answers from your notes and keeps learning from them
#[derive(Parser)]
#[command(
    name = "perennial",
    version,
    after_help = "To begin: perennial init, then perennial add FOLDER, then perennial chat."
)]
pub struct Arguments {
    /// Where settings, chats, the index and the weights are kept [default: the platform's data folder]
    #[arg(long, global = true, env = "PERENNIAL_HOME", value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub home: Option<PathBuf>,
    /// Print JSON, and everything else to standard error
    #[arg(long, global = true)]
    pub json: bool,
    /// Override a setting for this run; goes before the command
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Download a model and serve it; also changes the model of an existing home
    Init {
        /// A name on the model hub, a folder or a GGUF file [default: chosen by this machine's memory]
        #[arg(long, value_name = "HUB_NAME_OR_PATH")]
        model: Option<String>,
        /// Bits a weight [default: chosen by the model's size]
        #[arg(long, value_parser = PossibleValuesParser::new(["4", "8", "16"]).try_map(|bits| bits.parse::<u8>()))]
        bits: Option<u8>,
        /// Download nothing: start a byte-level model that knows only what it reads here
        #[arg(long, conflicts_with_all = ["model", "bits"])]
        scratch: bool,
        /// Its size [default: the setting byte.preset]
        #[arg(long, requires = "scratch", value_parser = ["tiny", "small", "reference"])]
        preset: Option<String>,
    },
    /// Show the model, the snapshot and the switches
    Status,
    /// Show all settings, or show or store one
    Config {
        /// Such as learning.folders, learning.chat or memory.remember
        key: Option<String>,
        #[arg(allow_negative_numbers = true)]
        value: Option<String>,
        /// Return the setting to its default
        #[arg(long, requires = "key", conflicts_with = "value")]
        reset: bool,
        /// Do not ask before a change that drops snapshots
        #[arg(long)]
        yes: bool,
    },
    /// Watch a folder from now on, and index it
    Add {
        #[arg(value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
    /// Bring every folder's index up to date
    Sync,
    /// Index and learn in the background until interrupted
    Watch,
    /// List the watched folders, or change one
    Folders {
        #[command(subcommand)]
        action: Option<FolderAction>,
    },
    /// Print the text that the assistant sees in a file
    Extract { file: PathBuf },
    /// Find passages and memories, without answering
    Search {
        #[arg(required = true)]
        query: Vec<String>,
        /// How many to show
        #[arg(short, value_name = "N", default_value_t = 5)]
        k: usize,
    },
    /// Answer one question; nothing is stored or learned
    Ask {
        #[arg(required_unless_present = "batch")]
        question: Vec<String>,
        /// Answer each line of standard input
        #[arg(long, conflicts_with = "question")]
        batch: bool,
        /// Answer only from this watched folder, or from this file
        #[arg(long, value_name = "PATH")]
        within: Vec<PathBuf>,
        /// Answer with this snapshot, without rolling back to it
        #[arg(long, value_name = "ID", conflicts_with = "within")]
        snapshot: Option<String>,
    },
    /// Hold a stored conversation, a turn a line
    Chat {
        /// Go on with an earlier chat
        #[arg(long, value_name = "ID")]
        resume: Option<String>,
        /// Store, remember and learn nothing
        #[arg(long, conflicts_with = "resume")]
        private: bool,
        /// Answer only from this watched folder, or from this file
        #[arg(long, value_name = "PATH")]
        within: Vec<PathBuf>,
    },
    /// List the stored chats, or show or delete one
    Chats {
        #[command(subcommand)]
        action: Option<ChatAction>,
    },
    /// List what is remembered across chats, or change it
    Memories {
        #[command(subcommand)]
        action: Option<MemoryAction>,
    },
    /// Read earlier conversations into history and memory
    Import {
        /// JSON Lines of chat, role, content and time
        file: PathBuf,
    },
    /// Write chats and memories as JSON Lines and Markdown
    Export {
        #[arg(value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
    /// Read files into the weights, and keep the result if it passes the gate
    Learn(LearnOptions),
    /// Teach the model how to answer, and keep the result if it passes the gate
    Tune(TuneOptions),
    /// Show the served weights' loss on files or folders, in nats per byte
    Score {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
    /// On a copy, compare ways of reading one subject by their gain and their drift on the others
    Probe {
        path: PathBuf,
        /// The learning rate [default: the setting learning.rate or byte.rate]
        #[arg(long, value_name = "X", allow_negative_numbers = true)]
        lr: Option<f64>,
        /// Also draw the result
        #[arg(long, value_name = "FILE")]
        svg: Option<PathBuf>,
    },
    /// List the snapshots, oldest first, or name or pin one
    Snapshots {
        #[command(subcommand)]
        action: Option<SnapshotAction>,
    },
    /// Serve an earlier or a later snapshot
    Rollback {
        /// A snapshot's id, or the start of it [default: the current one's parent]
        id: Option<String>,
    },
    /// Remove a file, folder or chat from the index and from the weights, for good
    Forget {
        #[arg(required_unless_present = "chat")]
        path: Option<PathBuf>,
        #[arg(long, value_name = "ID", conflicts_with = "path")]
        chat: Option<String>,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
    /// List the forgotten files and folders, or let one back in
    Forgotten {
        /// Let this one be indexed and learned again
        #[arg(long, value_name = "PATH")]
        allow: Option<PathBuf>,
    },
    /// Check every stored file against its hash, and the database
    Verify {
        /// Give up damaged snapshots and downloads, and accept altered rows as they are
        #[arg(long)]
        repair: bool,
    },
    /// Copy the settings, the database and the weights into a folder
    Backup {
        #[arg(value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
    /// Replace the home's contents with a backup
    Restore {
        #[arg(value_hint = ValueHint::DirPath)]
        backup: PathBuf,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
    /// Measure how fast the model reads and writes on this machine
    Bench {
        /// On a byte trunk, the depth that every byte takes
        #[arg(long, value_name = "N", requires = "window")]
        rows: Option<usize>,
        /// On a byte trunk, the bytes in one training step
        #[arg(long, value_name = "W", requires = "rows")]
        window: Option<usize>,
        /// The tokens in the prompt
        #[arg(long, value_name = "N", default_value = "512", conflicts_with = "rows")]
        prompt: NonZeroUsize,
        /// Also time this many sequences generated at once
        #[arg(long, value_name = "N", conflicts_with = "rows")]
        batch: Option<usize>,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn needs_model(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Status
                | Watch
                | Ask { .. }
                | Chat { .. }
                | Learn(_)
                | Tune(_)
                | Score { .. }
                | Rollback { .. }
                | Bench { .. }
                | Probe { .. }
        )
    }
}

#[derive(Args)]
pub struct LearnOptions {
    /// [default: what is unread in the watched folders]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub effort: Effort,
    /// Run the gate, and keep nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct TuneOptions {
    pub method: Method,
    /// JSON Lines of examples [default: the replies that you approved or corrected]
    pub file: Option<PathBuf>,
    /// For distill: a larger model with the same tokenizer [default: the setting models.standard.name]
    #[arg(long, value_name = "NAME")]
    pub teacher: Option<String>,
    #[command(flatten)]
    pub effort: Effort,
}

#[derive(Args)]
pub struct Effort {
    /// The learning rate; it is not lowered for a retry [default: from the settings]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    pub lr: Option<f64>,
    /// How many times to train on each text
    #[arg(long, value_name = "N")]
    pub passes: Option<usize>,
    /// Stop training after this long
    #[arg(long, value_name = "M")]
    pub minutes: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Method {
    /// Imitate the assistant's turns in lines of `messages`
    Sft,
    /// Prefer `chosen` to `rejected` as the reply to `prompt`
    Dpo,
    /// Reply to each `prompt`, and be corrected by a larger model
    Distill,
}

#[derive(Subcommand)]
pub enum FolderAction {
    /// List a folder's files, with the reason for each that was skipped
    Files {
        folder: PathBuf,
        /// Only the skipped ones
        #[arg(long)]
        skipped: bool,
    },
    /// Change a folder's options
    Set {
        folder: PathBuf,
        /// Learn from it, or only search it
        #[arg(long, value_name = "BOOL")]
        learn: Option<bool>,
        /// Keep searching it, but neither update it nor learn from it
        #[arg(long, value_name = "BOOL")]
        paused: Option<bool>,
        /// Replace the patterns to leave out, written as in .gitignore; none clears them
        #[arg(long, value_name = "PATTERN", num_args = 0..)]
        ignore: Option<Vec<String>>,
    },
    /// Stop watching a folder and erase it from the index; `forget` also erases it from the weights
    Remove {
        folder: PathBuf,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub enum ChatAction {
    /// List the chats that hold these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Print a chat
    Show { id: String },
    /// Approve or correct a chat's last reply, for `tune` to learn from
    Rate {
        id: String,
        /// Without this, the reply is approved
        #[arg(long, value_name = "TEXT")]
        should_have_said: Option<String>,
    },
    /// Delete a chat and its memories; `forget --chat` also erases it from the weights
    Delete {
        id: String,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub enum MemoryAction {
    /// List the memories that hold these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Remember something
    Add { text: String },
    /// Reword a memory
    Edit { id: i64, text: String },
    /// Keep a memory in view in every chat
    Pin { id: i64 },
    /// Take a memory's pin away
    Unpin { id: i64 },
    /// Delete a memory, and its words from the message that it came from
    Delete {
        id: i64,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub enum SnapshotAction {
    /// Name a snapshot; no name clears it
    Name { id: String, name: Option<String> },
    /// Keep a snapshot whatever the disk budget
    Pin { id: String },
    /// Take a snapshot's pin away
    Unpin { id: String },
    /// List the candidates that the gate rejected, and why
    Rejected,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
