//! The models folder, which several processes and homes may share.
//!
//! ```text
//! <owner>--<model>/revision                 the revision that the bare name stands for
//! <owner>--<model>/<revision>/              the downloaded files
//! <owner>--<model>/<revision>/listing.json  written last: without it the model is not usable
//! <owner>--<model>/<revision>/packed/       what the engine made of them
//! local/<revision>/packed/                  the same for a model in the owner's own folder or GGUF file
//! ```

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::download::{Download, has_size, matches_hash};
use super::hub::{Hub, HubFile, is_hub_name};
use super::{DownloadEvent, DownloadStage, local, memory_bytes};
use crate::wording::pattern;
use crate::{Assistant, Error, Event, Result, Settings, home};

const FORMAT: u32 = 1;
const CONFIG: &str = "config.json";
const REQUIRED: [&str; 2] = [CONFIG, "tokenizer.json"];
const OPTIONAL: [&str; 4] = [
    "tokenizer_config.json",
    "generation_config.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
];
const LISTING: &str = "listing.json";
const PACKED: &str = "packed";
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Trunk,
    Search,
}

#[derive(Serialize, Deserialize)]
struct Listing {
    format: u32,
    files: Vec<HubFile>,
}

/// A model whose files are all on the disk.
pub(super) struct Stored {
    /// The hub name, or the absolute path.
    pub name: String,
    pub revision: String,
    /// Its folder, or its GGUF file.
    pub path: PathBuf,
    packed: PathBuf,
    downloads: Vec<HubFile>,
}

/// Removes what was downloaded or packed in the models directory `root`, and nothing else.
pub(crate) fn remove_downloads(root: &Path) -> Result<()> {
    let is_revision = |name: &str, _: &Path| pattern!(r"^[0-9a-f]{40}(\.revision)?$").is_match(name);
    home::remove_matching(&root.join("local"), is_revision)?;
    home::remove_matching(root, |name, path| name.contains("--") && path.join(".lock").exists())
}

impl Stored {
    pub fn damaged_files(&self) -> Vec<PathBuf> {
        let files = self.downloads.iter().map(|file| (self.path.join(&file.path), file));
        files
            .filter(|(path, file)| !matches_hash(path, file).unwrap_or(false))
            .map(|(path, _)| path)
            .collect()
    }

    pub fn discard(file: &Path) -> Result<()> {
        crate::home::remove(&file.with_file_name(PACKED))?;
        crate::home::remove(file)
    }
}

pub(super) struct Store<'a> {
    assistant: &'a Assistant,
    settings: Arc<Settings>,
    root: PathBuf,
    cancellations_at_start: u64,
}

impl<'a> Store<'a> {
    pub fn of(assistant: &'a Assistant) -> Self {
        Self {
            assistant,
            settings: assistant.settings(),
            root: assistant.models_folder(),
            cancellations_at_start: assistant.models.cancellations.load(Ordering::Relaxed),
        }
    }

    /// The model at the path `name`, or else the hub's of that name, downloaded if it is not here
    /// yet. Once it is, the network is left alone.
    pub fn fetch(&self, name: &str, revision: Option<&str>, purpose: Purpose) -> Result<Stored> {
        if Path::new(name).exists() {
            return self.at_path(Path::new(name), revision, purpose);
        }
        let gguf = name.to_lowercase().ends_with(".gguf");
        if gguf || !is_hub_name(name) {
            return Err(Error::NotFound(format!(
                "There is no model {} {name}. Name a folder that holds {CONFIG}, a GGUF file, or a model on the \
                 hub, such as {}.",
                if gguf { "file" } else { "folder" },
                self.settings.models.light.name
            )));
        }
        if let Some(stored) = self.find(name, revision) {
            return Ok(stored);
        }
        let _lock = self.lock(&self.shelf(name))?;
        // Whoever held the lock may have fetched it.
        self.find(name, revision).map_or_else(|| self.download(name, revision, purpose), Ok)
    }

    /// A hub model, if it has been downloaded completely.
    pub fn find(&self, name: &str, revision: Option<&str>) -> Option<Stored> {
        let revision = revision.map(str::to_owned).or_else(|| self.usual_revision(name))?;
        let folder = self.shelf(name).join(&revision);
        let listing: Listing = serde_json::from_slice(&fs::read(folder.join(LISTING)).ok()?).ok()?;
        let whole = listing.format == FORMAT
            && listing.files.iter().all(|file| has_size(&folder.join(&file.path), file));
        let packed = folder.join(PACKED);
        whole.then(|| Stored {
            name: name.to_owned(),
            revision,
            path: folder,
            packed,
            downloads: listing.files,
        })
    }

    /// Runs the engine's `load(path, cache)` under a lock, so that weights are packed only once.
    pub fn load<T>(
        &self,
        stored: &Stored,
        load: impl FnOnce(&Path, &Path) -> engine::Result<T>,
    ) -> Result<T> {
        let first_time = !stored.packed.exists();
        let announce = |stage| first_time.then(|| self.announce(&stored.name, stage, 0, 0));
        announce(DownloadStage::Preparing);
        let _lock = self.lock(&stored.packed)?;
        let loaded = load(&stored.path, &stored.packed);
        announce(DownloadStage::Ready);
        loaded.map_err(|error| match stored.damaged_files().first() {
            Some(file) => Error::Damaged(format!(
                "The downloaded file {} is damaged. `perennial verify --repair` has it fetched again.",
                file.display()
            )),
            None => error.into(),
        })
    }

    pub fn check_cancelled(&self) -> Result<()> {
        let cancellations = self.assistant.models.cancellations.load(Ordering::Relaxed);
        let cancelled = cancellations != self.cancellations_at_start || self.assistant.stopping();
        if cancelled { Err(Error::Cancelled) } else { Ok(()) }
    }

    fn at_path(&self, path: &Path, expected: Option<&str>, purpose: Purpose) -> Result<Stored> {
        let path = path.canonicalize().map_err(Error::io("open", path))?;
        let name = path.to_string_lossy().into_owned();
        if purpose == Purpose::Trunk && expected.is_none() && (path.is_file() || path.join(CONFIG).exists()) {
            check_runnable(&name, &path)?;
        }
        let files = match path.is_file() {
            true => vec![path.clone()],
            false => {
                needed_files(&name, local::file_names(&path)?)?.iter().map(|file| path.join(file)).collect()
            }
        };
        let shelf = self.root.join("local");
        let revision = local::revision(&files, &shelf)?;
        if expected.is_some_and(|expected| expected != revision) {
            return Err(Error::Damaged(format!(
                "The model in {name} has changed since these weights were learned on it. Put the earlier \
                 files back, or start on the new ones with `perennial init --model {name}`."
            )));
        }
        Ok(Stored { packed: shelf.join(&revision).join(PACKED), name, revision, path, downloads: Vec::new() })
    }

    fn download(&self, model: &str, pinned: Option<&str>, purpose: Purpose) -> Result<Stored> {
        let hub = Hub::new(&self.settings.models);
        let failed = |error: super::hub::HubError| Error::Download {
            model: model.to_owned(),
            reason: error.to_string(),
        };
        let revision = match pinned.map(str::to_owned).or_else(|| self.usual_revision(model)) {
            Some(revision) => revision,
            None => hub.newest_revision(model).map_err(failed)?,
        };
        let listed = hub.files(model, &revision).map_err(failed)?;
        let folder = self.shelf(model).join(&revision);
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        let download =
            Download { hub: &hub, model, revision: &revision, retries: self.settings.models.retries };
        let fetch_early = |file| download.fetch(file, &folder, &mut |_| self.check_cancelled());
        if let (Purpose::Trunk, Some(config)) = (purpose, listed.iter().find(|file| file.path == CONFIG)) {
            fetch_early(config)?;
            check_runnable(model, &folder)?;
        }
        let needed = needed_files(model, listed.iter().map(|file| file.path.clone()).collect())?;
        let files: Vec<_> = listed.iter().filter(|file| needed.contains(&file.path)).cloned().collect();
        if purpose == Purpose::Trunk {
            files.iter().filter(|file| !is_weights(&file.path)).try_for_each(fetch_early)?;
            engine::check_chat_template(&folder).map_err(unsupported(model))?;
        }

        tracing::info!(model, revision, "downloading");
        let total = files.iter().map(|file| file.size).sum();
        let (mut finished, mut next_report) = (0, Instant::now());
        for file in &files {
            download.fetch(file, &folder, &mut |bytes| {
                if Instant::now() >= next_report || bytes == file.size {
                    next_report = Instant::now() + PROGRESS_INTERVAL;
                    self.announce(model, DownloadStage::Downloading, finished + bytes, total);
                }
                self.check_cancelled()
            })?;
            finished += file.size;
        }
        let listing = serde_json::json!(Listing { format: FORMAT, files });
        write(&folder.join(LISTING), &listing.to_string())?;
        if self.usual_revision(model).is_none() {
            write(&self.shelf(model).join("revision"), &revision)?;
        }
        self.find(model, Some(&revision))
            .ok_or_else(|| download.error("its files were removed meanwhile. Try again."))
    }

    fn shelf(&self, name: &str) -> PathBuf {
        self.root.join(name.replace('/', "--"))
    }

    fn usual_revision(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.shelf(name).join("revision")).ok()
    }

    /// Waits for other processes that work in `folder`, and keeps them out until the file is closed.
    fn lock(&self, folder: &Path) -> Result<File> {
        let path = folder.join(".lock");
        let file = fs::create_dir_all(folder)
            // A lock needs no write access, which a read-only home does not give.
            .and_then(|()| File::create(&path).or_else(|_| File::open(&path)))
            .map_err(Error::io("write", &path))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(Error::io("lock", &path)(error)),
                Err(TryLockError::WouldBlock) => self.check_cancelled()?,
            }
            std::thread::sleep(PROGRESS_INTERVAL);
        }
    }

    fn announce(&self, model: &str, stage: DownloadStage, done_bytes: u64, total_bytes: u64) {
        self.assistant.emit(Event::Download(DownloadEvent {
            model: model.to_owned(),
            stage,
            done_bytes,
            total_bytes,
        }));
    }
}

/// Needs only the model's config.
fn check_runnable(model: &str, path: &Path) -> Result<()> {
    // Half a byte a weight, at the fewest bits.
    let needed = engine::check_model(path).map_err(unsupported(model))? / 2;
    match memory_bytes() {
        Some(memory) if needed > memory => Err(Error::UnsupportedModel(format!(
            "{model} needs over {} GB of memory, and this computer has {} GB. Choose a smaller model.",
            needed / 1_000_000_000,
            memory / 1_000_000_000
        ))),
        _ => Ok(()),
    }
}

fn unsupported(model: &str) -> impl FnOnce(engine::Error) -> Error {
    move |error| match error {
        engine::Error::Unsupported(_) => Error::UnsupportedModel(format!("{model}: {error}")),
        other => other.into(),
    }
}

fn is_weights(name: &str) -> bool {
    name.starts_with("model") && name.ends_with(".safetensors")
}

/// Of a repository's files, those that the engine reads, in a fixed order.
fn needed_files(model: &str, mut names: Vec<String>) -> Result<Vec<String>> {
    names.retain(|name| {
        REQUIRED.contains(&name.as_str()) || OPTIONAL.contains(&name.as_str()) || is_weights(name)
    });
    names.sort();
    let missing = REQUIRED.into_iter().find(|required| !names.iter().any(|name| name == required));
    match missing.or_else(|| (!names.iter().any(|name| is_weights(name))).then_some("model.safetensors")) {
        Some(missing) => Err(Error::UnsupportedModel(format!(
            "{model} has no {missing}. Choose a model in the Transformers layout, with safetensors weights, \
             or name a GGUF file on this computer."
        ))),
        None => Ok(names),
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    snapshots::write_durably(path, text.as_bytes()).map_err(Error::io("write", path))
}
