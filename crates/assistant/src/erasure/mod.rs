//! The erasure coordinator. It resolves a target to identifiers, and has each part that can hold a copy erase
//! them: replies and claims, the index, the learner's records, the weights and the caches. It matches no text.

mod description;
mod journal;
mod lineage;

use std::path::PathBuf;
use std::time::Duration;

use memory::{Claim, Folder, Selection};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub use self::description::format_count;
pub(crate) use self::journal::JOURNAL;
use self::lineage::Lineage;
use crate::chat::{ChatEvent, is_private};
use crate::learning::UnlearningPlan;
use crate::library::resolved;
use crate::{Assistant, Error, ErrorCode, Event, Problem, Result};

/// How long an erasure waits for other readers to release the write-ahead log.
const PURGE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ErasureTarget {
    Memory(i64),
    /// A chat with its memories. The weights keep what they learned from it.
    Chat(String),
    /// A watched folder. The weights keep what they learned from it.
    Folder(PathBuf),
    /// Also from the weights.
    Forget(Forget),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Forget {
    Path(PathBuf),
    Chat(String),
}

/// What this process has erased so far, for the replies that were being written meanwhile. An erasure holds the
/// write lock; storing a reply and writing a backup hold the read lock.
pub(crate) type ErasureLog = RwLock<Vec<Selection>>;

/// A target, resolved to identifiers.
enum Scope {
    Memory(Claim),
    Chat(String),
    Folder(Folder, Lineage),
    Path(PathBuf, Lineage),
}

struct ErasurePlan {
    scope: Scope,
    /// Only for `ErasureTarget::Forget`.
    unlearning: Option<UnlearningPlan>,
}

impl Scope {
    fn get_selection(&self) -> Selection {
        match self {
            Self::Memory(claim) => Selection::Claim(claim.id),
            Self::Chat(id) => Selection::Chat(id.clone()),
            Self::Folder(_, lineage) | Self::Path(_, lineage) => Selection::Notes(lineage.notes.clone()),
        }
    }

    /// Whether `source`, which a snapshot or the learner recorded, is a version of the target.
    fn contains_source(&self, source: &snapshots::Source) -> bool {
        match self {
            Self::Memory(claim) => source.hash == crate::learning::hash_turn(&claim.chat, claim.message),
            Self::Chat(id) => source.origin.strip_prefix("chat:") == Some(id),
            Self::Folder(_, lineage) | Self::Path(_, lineage) => lineage.contains_source(source),
        }
    }
}

impl Assistant {
    /// Erases `target` for good, as `describe_erasure` says. If forgetting is interrupted, the next start
    /// finishes it.
    pub fn erase(&self, target: &ErasureTarget) -> Result<()> {
        if let ErasureTarget::Chat(id) = target
            && is_private(id)
        {
            self.chat(id)?;
            self.stop_reply(id);
            self.store(id)?.erase_from_chats(&Selection::Chat(id.clone()))?;
            self.forget_prompt();
            return Ok(());
        }
        self.require_writer()?;
        self.finish_forgetting()?;
        self.run_erasure(target)
    }

    pub fn delete_memory(&self, id: i64) -> Result<()> {
        self.erase(&ErasureTarget::Memory(id))
    }

    pub fn delete_chat(&self, id: &str) -> Result<()> {
        self.erase(&ErasureTarget::Chat(id.into()))
    }

    pub fn remove_folder(&self, folder: &std::path::Path) -> Result<()> {
        self.erase(&ErasureTarget::Folder(folder.into()))
    }

    pub fn forget(&self, target: &Forget) -> Result<()> {
        self.erase(&ErasureTarget::Forget(target.clone()))
    }

    /// Can be repeated from any point: the manifests and the lineage, which identify the target, go last.
    fn run_erasure(&self, target: &ErasureTarget) -> Result<()> {
        let forget = if let ErasureTarget::Forget(forget) = target { Some(forget) } else { None };
        let learning_locks = forget.map(|_| self.lock_learning());
        let mut log = self.erasures.write();
        let ErasurePlan { scope, unlearning } = self.plan_erasure(target)?;
        let selection = scope.get_selection();
        forget.map(|forget| self.write_journal(forget)).transpose()?;
        unlearning.as_ref().map(|plan| self.serve_clean_snapshot(plan)).transpose()?;

        log.push(selection.clone());
        for database in self.list_chat_databases() {
            // Claim ids are those of the main database, and a private one has no claims.
            database.erase_from_chats(&selection)?;
        }
        match &scope {
            Scope::Memory(_) => {}
            Scope::Chat(id) => self.stop_reply(id),
            Scope::Folder(folder, _) => self.remove_from_index(folder)?,
            Scope::Path(path, lineage) => {
                let learned = unlearning.iter().flat_map(UnlearningPlan::list_content_hashes);
                self.exclude_path(path, &lineage.list_exclusive_hashes(learned))?;
            }
        }
        if matches!(selection, Selection::Notes(_)) {
            self.prune_learned_text()?;
        }
        if let Some(plan) = &unlearning {
            let path = if let Scope::Path(path, _) = &scope { Some(path.as_path()) } else { None };
            self.erase_unlearned(plan, path)?;
            if let Scope::Path(_, lineage) = &scope {
                self.database.delete_notes(lineage.notes.ids.iter().copied())?;
            }
        }
        let is_purged = self.database.purge_deleted(PURGE_TIMEOUT)?;
        self.remove_journal()?;
        drop((log, learning_locks));

        self.forget_prompt();
        self.emit(Event::Chat(ChatEvent::MemoriesChanged));
        if !is_purged {
            let message = "Deleted, but another program is reading the database, so the text is still in \
                           perennial.db-wal. It is erased from there as soon as that program lets go.";
            self.emit(Event::Problem(Problem { code: ErrorCode::Busy, message: message.into() }));
        }
        self.wake_background();
        if unlearning.is_some() { self.history_changed() } else { Ok(()) }
    }

    fn plan_erasure(&self, target: &ErasureTarget) -> Result<ErasurePlan> {
        self.record_missing_inputs()?;
        let (scope, exists) = match target {
            ErasureTarget::Memory(id) => (Scope::Memory(self.memory(*id)?), true),
            ErasureTarget::Chat(id) => (Scope::Chat(self.chat(id)?.id), true),
            ErasureTarget::Folder(path) => {
                let folder = self.watched(path)?;
                let lineage = self.trace_folder(&folder)?;
                (Scope::Folder(folder, lineage), true)
            }
            ErasureTarget::Forget(Forget::Chat(id)) if id == memory::MEMORIES_CHAT => {
                return Err(Error::NotFound(format!("There is no chat {id}.")));
            }
            ErasureTarget::Forget(Forget::Chat(id)) => {
                (Scope::Chat(id.clone()), self.database.chat(id)?.is_some())
            }
            ErasureTarget::Forget(Forget::Path(path)) => {
                let path = resolved(path);
                let lineage = self.trace_path(&path)?;
                let exists = path.exists() || self.watched(&path).is_ok() || !lineage.notes.ids.is_empty();
                (Scope::Path(path, lineage), exists)
            }
        };
        let ErasureTarget::Forget(forget) = target else {
            return Ok(ErasurePlan { scope, unlearning: None });
        };
        let unlearning = self.plan_unlearning(|source| scope.contains_source(source))?;
        if !exists
            && unlearning.is_empty()
            && self.database.list_redactions(&scope.get_selection())?.is_empty()
        {
            let name = match forget {
                Forget::Path(path) => resolved(path).display().to_string(),
                Forget::Chat(id) => format!("chat:{id}"),
            };
            return Err(Error::NotFound(format!("{name} does not exist, and nothing of it is stored.")));
        }
        Ok(ErasurePlan { scope, unlearning: Some(unlearning) })
    }
}
