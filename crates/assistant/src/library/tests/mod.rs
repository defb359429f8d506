//! Real folders, a real database and the real embedder.

mod syncing;
mod watching;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use memory::{Filter, FolderOptions};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::{IndexProgress, IndexReport, IndexStage, LibraryEvent};
use crate::{Assistant, Event};

/// A scratch disk with a home and a folder `notes` on it. Paths are relative to the disk.
struct Disk(TempDir);

impl Disk {
    fn with(files: &[(&str, &str)]) -> Self {
        let disk = Self(tempfile::tempdir().unwrap());
        fs::create_dir(disk.path("notes")).unwrap();
        files.iter().for_each(|(path, text)| disk.write(path, text));
        disk
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(relative).components().collect()
    }

    fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn open(&self, settings: &[(&str, &str)]) -> App {
        let built = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/models");
        let models = std::env::var_os("PERENNIAL_MODELS").map_or_else(built, PathBuf::from);
        let usual = [("models.folder", models.to_str().unwrap()), ("library.poll_seconds", "0.05")];
        let settings: Vec<_> =
            usual.iter().chain(settings).map(|&(key, value)| (key.into(), value.into())).collect();
        let assistant = Arc::new(Assistant::open(Some(self.path("home")), &settings).unwrap());
        let events = Arc::new(Mutex::new(Vec::new()));
        let heard = events.clone();
        assistant.subscribe(move |event| heard.lock().push(event.clone()));
        App { assistant, root: self.path(""), events, indexer: None }
    }
}

struct App {
    assistant: Arc<Assistant>,
    root: PathBuf,
    events: Arc<Mutex<Vec<Event>>>,
    indexer: Option<JoinHandle<()>>,
}

impl std::ops::Deref for App {
    type Target = Assistant;

    fn deref(&self) -> &Assistant {
        &self.assistant
    }
}

impl App {
    fn add(&self, folder: &str) -> IndexReport {
        self.add_folder(&self.root.join(folder)).unwrap()
    }

    /// Starts the indexer, and waits for its first scan.
    fn watching(mut self) -> Self {
        let assistant = self.assistant.clone();
        self.indexer = Some(thread::spawn(move || assistant.run_indexer()));
        let is_scan = |event: &Event| matches!(event, Event::Library(LibraryEvent::Scanned { .. }));
        eventually(|| self.events.lock().iter().any(is_scan));
        self
    }

    fn set_options(&self, folder: &str, change: impl FnOnce(&mut FolderOptions)) {
        let path = self.root.join(folder);
        let mut options = self.folders().unwrap().into_iter().find(|view| view.path == path).unwrap().options;
        change(&mut options);
        self.set_folder_options(&path, &options).unwrap();
    }

    fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap().to_str().unwrap().to_owned()
    }

    fn paths_of(&self, found: Vec<(i64, f32)>) -> Vec<String> {
        let ids: Vec<i64> = found.into_iter().map(|(id, _)| id).collect();
        self.database.passages(&ids).unwrap().iter().map(|passage| self.relative(&passage.path)).collect()
    }

    /// The file of each passage with the word, sorted.
    fn find(&self, word: &str) -> Vec<String> {
        let mut paths =
            self.paths_of(self.database.passages_by_keyword(word, &Filter::default(), 100).unwrap());
        paths.sort();
        paths
    }

    fn nearest(&self, question: &str) -> Vec<String> {
        let (embedder, query) = (self.embedder_identity().unwrap(), self.embed_query(question).unwrap());
        self.paths_of(self.database.passages_by_vector(&embedder, &query, &Filter::default(), 1).unwrap())
    }

    fn learnable(&self) -> Vec<String> {
        self.learnable_files().unwrap().iter().map(|file| self.relative(&file.path)).collect()
    }

    /// How many passages were embedded since the last call.
    fn embedded(&self) -> usize {
        let finished = |event: Event| match event {
            Event::Library(LibraryEvent::Progress(IndexProgress {
                stage: IndexStage::Embedding,
                done,
                total,
                ..
            })) => (done == total).then_some(done),
            _ => None,
        };
        self.events.lock().drain(..).filter_map(finished).sum()
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        self.wake_indexer();
        if let Some(indexer) = self.indexer.take() {
            indexer.join().unwrap();
        }
    }
}

/// The limit only ends a test that would otherwise hang.
#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Indexed, unchanged, moved, removed.
fn counts(report: IndexReport) -> [usize; 4] {
    [report.indexed, report.unchanged, report.moved, report.removed]
}
