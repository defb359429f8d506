//! Checks everything that the home stores.

use std::path::{Path, PathBuf};

use memory::Database;
use serde::Serialize;
use ts_rs::TS;

use crate::{Assistant, Result};

#[derive(Debug, Clone, Serialize, TS)]
pub struct Verification {
    pub ok: bool,
    pub problems: Vec<Damage>,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct Damage {
    pub path: PathBuf,
    /// Completes a sentence that starts with the path.
    pub fault: String,
    /// The snapshots that cannot be served because of it.
    pub snapshots: Vec<String>,
    /// Whether `repair` can clear it; otherwise it takes a backup.
    pub repairable: bool,
}

impl Assistant {
    /// Checks the weights and the downloaded models against their hashes, and the database against
    /// its checksums and its own structure. Changes nothing.
    pub fn verify(&self) -> Verification {
        let damage = |path, fault, snapshots, repairable| Damage { path, fault, snapshots, repairable };
        let servable = self.weights.head().is_some();
        let weights = self.weights.verify().into_iter();
        let weights = weights.map(|problem| damage(problem.path, problem.fault, problem.snapshots, servable));
        let database = database_damage(&self.database, &self.home.database());
        let models = self.damaged_model_files().into_iter();
        let models = models.map(|path| {
            damage(path, "does not match the hash that it was downloaded with".into(), vec![], true)
        });
        let problems: Vec<_> = weights.chain(database).chain(models).collect();
        Verification { ok: problems.is_empty(), problems }
    }

    /// Gives up damaged snapshots and downloads, accepts altered rows as they are, and verifies again.
    pub fn repair(&self) -> Result<Verification> {
        self.require_writer()?;
        self.damaged_model_files().iter().try_for_each(|file| self.discard_model_file(file))?;
        self.weights.repair()?;
        if self.database.structural_faults().is_empty() {
            self.database.accept_altered_tables()?;
        }
        Ok(self.verify())
    }
}

pub(crate) fn database_damage(database: &Database, path: &Path) -> Vec<Damage> {
    let damage = |fault: String, repairable| Damage {
        path: path.to_owned(),
        fault: format!("is damaged: {fault}"),
        snapshots: Vec::new(),
        repairable,
    };
    match (database.structural_faults(), database.altered_tables()) {
        (faults, _) if !faults.is_empty() => faults.into_iter().map(|fault| damage(fault, false)).collect(),
        (_, Ok(tables)) => tables
            .iter()
            .map(|table| damage(format!("the rows of {table} do not match their checksum"), true))
            .collect(),
        (_, Err(_)) => vec![damage("its rows cannot be read".into(), false)],
    }
}
