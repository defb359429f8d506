//! Backing a home up, restoring it, and deleting it.
//!
//! A backup is a folder with the settings, the persona, the database and the weights. Restoring and deleting both
//! replace the home's contents, in steps that the next start finishes if they are interrupted.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use memory::Database;
use serde::{Deserialize, Serialize};
use snapshots::Weights;

use crate::chat::PERSONA;
use crate::erasure::JOURNAL;
use crate::home::{self, CONFIG, DATABASE, Home, WEIGHTS, create_private_folder, make_private};
use crate::settings::Configuration;
use crate::verify::database_damage;
use crate::{Assistant, Error, Result};

const FORMAT: u32 = 1;
/// Written last, so that only a complete backup has one.
const DESCRIPTION: &str = "backup.json";

/// The new contents pass through these three names inside the home: while they are copied, while the
/// old contents are removed, and while they are moved into place.
const COPYING: &str = ".copying";
const CLEARING: &str = ".clearing";
const ARRIVING: &str = ".arriving";

#[derive(Serialize, Deserialize)]
struct Description {
    format: u32,
    time: Option<jiff::Timestamp>,
}

impl Assistant {
    /// Writes a backup and returns its folder: `folder` itself if that is new or empty, or else a
    /// new dated one inside it. Downloaded models are left out.
    pub fn backup(&self, folder: &Path) -> Result<PathBuf> {
        // Where the lock cannot be written, nothing else in the home can be either.
        if let Err(error @ (Error::Busy { .. } | Error::Cancelled)) = self.acquire_writer_lock() {
            return Err(error);
        }
        let mut folder = std::path::absolute(folder).map_err(Error::io("open", folder))?;
        if folder.ancestors().filter_map(|part| part.canonicalize().ok()).any(|part| part == self.home()) {
            return Err(Error::Invalid(
                "A backup inside the home would be lost with it. Choose another folder.".into(),
            ));
        }
        if !database_damage(&self.database, &self.home.database()).is_empty() {
            return Err(Error::Damaged("The database is damaged, so a backup of it could not be restored. Run `perennial verify` first.".into()));
        }
        if fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()) {
            folder = home::create_dated_directory(&folder, "perennial")?;
        }
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        make_private(&folder).ok();
        let written = self.write_backup(&folder, jiff::Timestamp::now());
        if written.is_err() {
            [WEIGHTS, DATABASE].iter().try_for_each(|name| home::remove(&folder.join(name)))?;
        }
        written.map(|()| folder)
    }

    /// Replaces the settings, the database and the weights with a backup's, which is checked first.
    /// This assistant is closed afterwards: drop it and open the home again.
    pub fn restore(&self, backup: &Path) -> Result<()> {
        self.acquire_writer_lock()?;
        check_description(backup)?;
        self.check_files_are_ours()?;
        Configuration::load(&backup.join(CONFIG), &[])?;
        let damaged = |file: PathBuf| {
            let file = file.display();
            Err(Error::Damaged(format!(
                "The backup is damaged (in {file}), so nothing was restored. Choose another."
            )))
        };
        let weights = Weights::open(&backup.join(WEIGHTS))?;
        if let Some(problem) = weights.verify().pop() {
            return damaged(problem.path);
        }
        self.replace_contents(|staging| {
            weights.copy_to(&staging.join(WEIGHTS))?;
            copy_files(&[CONFIG, PERSONA, DATABASE], backup, staging)?;
            // The copy is checked, since opening a database writes beside it, and a backup may be read-only.
            let database = Database::open(&staging.join(DATABASE))?;
            database_damage(&database, &backup.join(DATABASE))
                .pop()
                .map_or(Ok(()), |damage| damaged(damage.path))
        })
    }

    /// Deletes the settings, chats, memories, index, weights, logs and cache. The owner's files, even in the
    /// home, and a shared models folder are not touched. This assistant is closed afterwards.
    pub fn delete_everything(&self) -> Result<()> {
        self.acquire_writer_lock()?;
        self.replace_contents(|_| Ok(()))?;
        crate::models::remove_downloads(&self.home.models())?;
        crate::home::remove(&self.home.get_self_test_marker())?;
        fs::remove_dir(self.home.cache()).ok();
        self.home.clear_logs()
    }

    /// In a directory that has never held a model, a settings or persona file that cannot be used is the user's own.
    fn check_files_are_ours(&self) -> Result<()> {
        let is_invalid =
            [(CONFIG, self.configuration.read().get_problem().is_some()), (PERSONA, self.persona().is_err())];
        match is_invalid.into_iter().find(|(_, is_invalid)| *is_invalid) {
            Some((name, _)) if self.weights.history().is_empty() => Err(Error::Invalid(format!(
                "{} is not Perennial's, and restoring would replace it. Move it away, or choose another home.",
                self.home().join(name).display()
            ))),
            _ => Ok(()),
        }
    }

    /// The weights go first: the database may know of more than they have read, but not of less.
    fn write_backup(&self, folder: &Path, time: jiff::Timestamp) -> Result<()> {
        let _no_erasure = self.erasures.read();
        // First, since the indexer recognises a backup in a watched folder by this file.
        let database = folder.join(DATABASE);
        snapshots::create_durably(&database, &[]).map_err(Error::io("write", &database))?;
        self.weights.copy_to(&folder.join(WEIGHTS))?;
        self.database.copy_to(&database)?;
        copy_files(&[CONFIG, PERSONA], self.home(), folder)?;
        let description = serde_json::json!(Description { format: FORMAT, time: Some(time) }).to_string();
        let path = folder.join(DESCRIPTION);
        snapshots::write_durably(&path, description.as_bytes()).map_err(Error::io("write", &path))
    }

    fn replace_contents(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let staging = self.home().join(COPYING);
        home::remove(&staging)?;
        create_private_folder(&staging)?;
        if let Err(error) = fill(&staging) {
            home::remove(&staging)?;
            return Err(error);
        }
        self.shutdown();
        let _writer = self.close();
        rename(&staging, &self.home().join(CLEARING))?;
        swap_in(&self.home)
    }
}

/// Completes a restore or a deletion that was interrupted, or discards one that was still copying.
pub(crate) fn finish_replacement(home: &Home) -> Result<()> {
    if [CLEARING, ARRIVING].iter().any(|name| home.root().join(name).exists()) {
        let _writer = home.lock()?;
        swap_in(home)?;
    }
    // If the lock is held, the restore may still be running.
    if home.root().join(COPYING).exists()
        && let Ok(_writer) = home.lock()
    {
        home::remove(&home.root().join(COPYING))?;
    }
    Ok(())
}

fn swap_in(home: &Home) -> Result<()> {
    let inside = |name: &str| home.root().join(name);
    if inside(CLEARING).exists() {
        for name in
            [CONFIG, PERSONA, JOURNAL, DATABASE, &format!("{DATABASE}-wal"), &format!("{DATABASE}-shm")]
        {
            home::remove(&inside(name))?;
        }
        snapshots::remove_store(&home.weights())?;
        // These derive from the old weights.
        home.clear_candidate()?;
        home.clear_tuned_states()?;
        rename(&inside(CLEARING), &inside(ARRIVING))?;
    }
    let arriving = inside(ARRIVING);
    if arriving.join(WEIGHTS).exists() {
        create_private_folder(&home.weights())?;
        snapshots::move_store(&arriving.join(WEIGHTS), &home.weights())?;
    }
    for name in [CONFIG, PERSONA, DATABASE].into_iter().filter(|name| arriving.join(name).exists()) {
        rename(&arriving.join(name), &inside(name))?;
    }
    home::remove(&inside(ARRIVING))
}

/// Copies those of `names` that exist.
fn copy_files(names: &[&str], from: &Path, to: &Path) -> Result<()> {
    for name in names.iter().filter(|name| from.join(name).exists()) {
        let (mut original, path) =
            (File::open(from.join(name)).map_err(Error::io("read", &from.join(name)))?, to.join(name));
        File::create(&path)
            .and_then(|mut copy| io::copy(&mut original, &mut copy).and_then(|_| copy.sync_all()))
            .map_err(Error::io("write", &path))?;
        // A memory stick's file system may have no permissions to set.
        make_private(&path).ok();
    }
    Ok(())
}

fn check_description(backup: &Path) -> Result<()> {
    let path = backup.join(DESCRIPTION);
    match fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Description>(&bytes).ok()) {
        Some(description) if description.format > FORMAT => Err(Error::NewerFormat { path }),
        Some(_) if backup.join(DATABASE).is_file() && backup.join(WEIGHTS).is_dir() => Ok(()),
        _ => Err(Error::NotFound(format!(
            "{} is not a complete backup. Choose the folder that holds {DESCRIPTION}, {DATABASE} and {WEIGHTS}.",
            backup.display()
        ))),
    }
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(Error::io("move", from))
}
