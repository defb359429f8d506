//! The assistant itself: opening a home, and the state that its parts share.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use memory::Database;
use parking_lot::{Mutex, RwLock};
use snapshots::Weights;

use crate::event::Listener;
use crate::home::Home;
use crate::models::Models;
use crate::settings::Configuration;
use crate::{Error, Event, Problem, Result};

/// One home and everything that can be done with it. Every method blocks, and any thread may call.
pub struct Assistant {
    pub(crate) home: Home,
    pub(crate) database: Database,
    pub(crate) weights: std::sync::Arc<Weights>,
    pub(crate) learning: crate::learning::LearningState,
    pub(crate) library: crate::library::LibraryState,
    pub(crate) configuration: RwLock<Configuration>,
    pub(crate) listeners: RwLock<Vec<Listener>>,
    pub(crate) models: Models,
    pub(crate) card: crate::hardware::CardState,
    pub(crate) threads: Mutex<Vec<JoinHandle<()>>>,
    pub(crate) stop: AtomicBool,
    pub(crate) chat: crate::chat::ChatState,
    pub(crate) erasures: crate::erasure::ErasureLog,
    writer_lock: Mutex<Option<File>>,
    /// Set if the database file cannot be written, so that `database` is a copy in memory.
    unwritable: Option<Unwritable>,
    notices: Mutex<Vec<Problem>>,
}

#[derive(Clone, Copy)]
enum Unwritable {
    ReadOnly,
    DiskFull,
}

fn open_database(home: &Home) -> Result<(Database, Option<Unwritable>)> {
    let path = home.database();
    // An earlier release may be running as the writer, and must not have its schema changed under it.
    let _writer = match Database::needs_migration(&path).then(|| home.lock()) {
        Some(Err(busy @ Error::Busy { .. })) => return Err(busy),
        lock => lock,
    };
    let unwritable = match Database::open(&path) {
        Ok(database) => return Ok((database, None)),
        Err(memory::Error::ReadOnly) => Unwritable::ReadOnly,
        Err(memory::Error::DiskFull) => Unwritable::DiskFull,
        Err(error) => return Err(error.into()),
    };
    Ok((Database::load_into_memory(&path)?, Some(unwritable)))
}

impl Assistant {
    /// Opens a home, by default the platform's data folder. It need not exist or have a model yet,
    /// and no model is loaded until one is used. `overrides` are settings for this run only.
    pub fn open(home: Option<PathBuf>, overrides: &[(String, String)]) -> Result<Self> {
        let home = Home::open(home)?;
        crate::backup::finish_replacement(&home)?;
        let configuration = Configuration::load(&home.config(), overrides)?;
        home.furnish()?;
        let (database, unwritable) = open_database(&home)?;
        let assistant = Self {
            database,
            unwritable,
            weights: Weights::open(&home.weights())?.into(),
            learning: Default::default(),
            library: Default::default(),
            configuration: RwLock::new(configuration),
            listeners: RwLock::default(),
            models: Models::default(),
            card: Default::default(),
            threads: Mutex::default(),
            stop: AtomicBool::new(false),
            chat: Default::default(),
            erasures: Default::default(),
            writer_lock: Mutex::default(),
            notices: Mutex::default(),
            home,
        };
        assistant.recover_weights();
        let unfinished = assistant.finish_forgetting().err();
        assistant.notices.lock().extend(unfinished.map(Problem::from));
        Ok(assistant)
    }

    pub fn home(&self) -> &Path {
        self.home.root()
    }

    /// What was found wrong on opening, and worked around. The owner should be told.
    pub fn notices(&self) -> Vec<Problem> {
        let mut notices = self.notices.lock().clone();
        notices.extend(
            self.find_obstacle_to_changes().map(Problem::from).filter(|problem| !notices.contains(problem)),
        );
        notices
    }

    /// Makes this process the home's one writer, or says why the home cannot be changed. Everything that changes
    /// the home calls it first, apart from the rescue commands.
    pub(crate) fn require_writer(&self) -> Result<()> {
        if self.unwritable.is_none() {
            self.acquire_writer_lock()?;
        }
        self.find_obstacle_to_changes().map_or(Ok(()), Err)
    }

    /// An invalid setting is one, since its default may be the opposite of what the user meant.
    fn find_obstacle_to_changes(&self) -> Option<Error> {
        match self.unwritable {
            Some(Unwritable::ReadOnly) => Some(Error::ReadOnly { home: self.home().to_owned() }),
            Some(Unwritable::DiskFull) => Some(Error::DiskFull { path: self.home.database() }),
            None => self.configuration.read().get_problem(),
        }
    }

    /// A process that is not the writer serves the snapshot that the writer has moved to.
    pub(crate) fn follow_head(&self) -> Result<()> {
        if !self.is_writer() && self.weights.has_head_moved() {
            self.weights.reload()?;
            self.recover_weights();
        }
        Ok(())
    }

    /// Takes the writer's lock, from now until the process ends, or says who has it.
    pub(crate) fn acquire_writer_lock(&self) -> Result<()> {
        let mut held = self.writer_lock.lock();
        if held.is_none() {
            if self.stopping() {
                return Err(Error::Cancelled);
            }
            let lock = self.home.lock()?;
            // The previous writer may have changed anything since this process opened the home.
            self.configuration.write().reload(&self.home.config())?;
            self.weights.reload()?;
            self.recover_weights();
            self.weights.settle()?;
            self.home.remove_temporaries()?;
            // It may also have ended between a deletion and its purge. A failure is reported where the database is used.
            self.database.purge_deleted(Duration::ZERO).ok();
            *held = Some(lock);
        }
        Ok(())
    }

    /// Closes the database and hands over the writer's lock, so that the home can be opened again
    /// even while some thread still holds this assistant. Call it after `shutdown`.
    pub(crate) fn close(&self) -> Option<File> {
        self.database.close();
        self.writer_lock.lock().take()
    }

    pub(crate) fn is_writer(&self) -> bool {
        self.writer_lock.lock().is_some()
    }

    /// True once `shutdown` has been called; long work checks it and returns early.
    pub(crate) fn stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn recover_weights(&self) {
        let problem = Problem::from(match self.weights.recover() {
            Ok(None) => return,
            Ok(Some(fallback)) => Error::Damaged(fallback.to_string()),
            Err(error) => error.into(),
        });
        if !self.notices.lock().contains(&problem) {
            self.notices.lock().push(problem.clone());
            self.emit(Event::Problem(problem));
        }
    }
}
