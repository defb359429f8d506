//! Connections and transactions.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rusqlite::{Connection, Transaction, TransactionBehavior, ffi};

use crate::library::word_index;
use crate::{Error, Result, checksums, migrations, opening};

const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const CACHED_STATEMENTS: usize = 64;

/// One SQLite file in write-ahead mode: writes take turns on one connection, and each read gets a
/// connection of its own, so that it never waits for them.
pub struct Database {
    /// `None` for a database that lives in memory.
    path: Option<PathBuf>,
    /// What made the file unusable when it was opened.
    corruption: Option<String>,
    writer: Mutex<Option<Connection>>,
    idle_readers: Mutex<Vec<Connection>>,
    closed: AtomicBool,
    purge_pending: AtomicBool,
    pub(crate) vectors: crate::library::VectorCache,
}

impl Database {
    /// Opens, creates or migrates the database. A damaged one opens too, so that it can be verified or
    /// restored; each use of it then reports the damage.
    pub fn open(path: &Path) -> Result<Self> {
        let mut database = Self::new(Some(path.to_owned()));
        match path.metadata() {
            // SQLite would take it for a new database, and delete its write-ahead log.
            Ok(metadata) if metadata.len() == 0 => database.corruption = Some("the file is empty".into()),
            Ok(_) => {}
            Err(_) => opening::create_file(path)?,
        }
        match database.prepare_file() {
            Ok(()) => {}
            Err(Error::Damaged(cause)) => database.corruption = Some(cause.to_string()),
            Err(error) => return Err(error),
        }
        Ok(database)
    }

    /// Whether `open` would migrate the file.
    pub fn needs_migration(path: &Path) -> bool {
        let read_format = || migrations::read_format(&Connection::open(path)?);
        path.metadata().is_ok_and(|file| file.len() > 0)
            && read_format().is_ok_and(|format| format < migrations::FORMAT)
    }

    /// A database that never touches the disk. Its reads and writes share one connection, so they
    /// take turns and cannot be nested.
    pub fn in_memory() -> Result<Self> {
        Self::in_memory_from(|_| Ok(()))
    }

    /// A copy in memory of a file that cannot be written, or on a full disk. Changes to it are not stored.
    pub fn load_into_memory(path: &Path) -> Result<Self> {
        Self::in_memory_from(|connection| opening::load_read_only(path, connection))
    }

    fn in_memory_from(fill: impl FnOnce(&mut Connection) -> Result<()>) -> Result<Self> {
        let database = Self::new(None);
        let mut connection = database.connect()?;
        fill(&mut connection)?;
        migrations::migrate(&mut connection)?;
        checksums::keep(&connection)?;
        *database.writer.lock() = Some(connection);
        Ok(database)
    }

    fn new(path: Option<PathBuf>) -> Self {
        Self {
            path,
            corruption: None,
            writer: Mutex::default(),
            idle_readers: Mutex::default(),
            closed: AtomicBool::new(false),
            purge_pending: AtomicBool::new(false),
            vectors: Default::default(),
        }
    }

    /// Runs `query` on one consistent view of the database.
    pub(crate) fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if self.path.is_none() {
            return query(&*self.writer()?.transaction()?);
        }
        let idle = self.idle_readers.lock().pop();
        let mut connection = idle.map_or_else(|| self.connect(), Ok)?;
        let result = query(&*connection.transaction()?);
        self.idle_readers.lock().push(connection);
        result
    }

    /// Runs `change` as one transaction, which is on disk when this returns. Not re-entrant.
    pub(crate) fn write<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let mut connection = self.writer()?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = change(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    /// Empties the write-ahead log, the last place that holds deleted text. Returns false if a reader still
    /// needs the log after `timeout`; `is_purge_pending` then holds until a later call succeeds.
    pub fn purge_deleted(&self, timeout: Duration) -> Result<bool> {
        let connection = self.writer()?;
        connection.busy_timeout(timeout)?;
        let is_blocked = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        connection.busy_timeout(BUSY_TIMEOUT)?;
        self.purge_pending.store(is_blocked?, Ordering::SeqCst);
        Ok(!self.is_purge_pending())
    }

    pub fn is_purge_pending(&self) -> bool {
        self.purge_pending.load(Ordering::SeqCst)
    }

    /// What SQLite's own checks find wrong.
    pub fn structural_faults(&self) -> Vec<String> {
        // On a connection that has searched before, FTS5's check trusts a stale cache and reports damage.
        let check_structure = |connection: &Connection| {
            let mut check = connection.prepare(
                "SELECT integrity_check FROM pragma_integrity_check(10) WHERE integrity_check != 'ok'
                 UNION ALL
                 SELECT DISTINCT 'a row of ' || \"table\" || ' points at a missing row of ' || parent
                 FROM pragma_foreign_key_check",
            )?;
            Ok(check.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
        };
        let findings = match self.path {
            Some(_) => self.connect().and_then(|connection| check_structure(&connection)),
            None => self.read(check_structure),
        };
        findings.unwrap_or_else(|error| match error {
            Error::Damaged(cause) | Error::Sqlite(cause) => vec![cause.to_string()],
            other => vec![other.to_string()],
        })
    }

    /// The tables whose rows are no longer those that were written, though SQLite can read them.
    pub fn altered_tables(&self) -> Result<Vec<String>> {
        self.read(|connection| {
            let mut altered = checksums::altered_tables(connection)?;
            altered.extend((!word_index::is_whole(connection)?).then(|| word_index::TABLE.into()));
            Ok(altered)
        })
    }

    /// Takes the rows as they are now to be right, and indexes the passages afresh.
    pub fn accept_altered_tables(&self) -> Result<()> {
        self.write(|transaction| {
            word_index::rebuild(transaction).and_then(|()| checksums::reset(transaction))
        })
    }

    /// Writes a consistent copy to a new or empty file while the database stays in use.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        self.read(|connection| opening::copy_pages(connection, &mut Connection::open(path)?))
    }

    /// Lets go of the file, so that it can be replaced. Every later use fails.
    pub fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        self.idle_readers.lock().clear();
        self.writer.lock().take();
    }

    fn prepare_file(&self) -> Result<()> {
        let mut connection = self.connect()?;
        migrations::read_format(&connection)?;
        if connection.is_readonly(rusqlite::MAIN_DB)? {
            return Err(Error::ReadOnly);
        }
        connection.pragma_update(None, "journal_mode", "WAL")?;
        if migrations::migrate(&mut connection)? {
            // A migration may delete text.
            connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        }
        self.idle_readers.lock().push(connection);
        Ok(())
    }

    fn writer(&self) -> Result<MappedMutexGuard<'_, Connection>> {
        let mut slot = self.writer.lock();
        let connect =
            || self.connect().and_then(|connection| checksums::keep(&connection).map(|()| connection));
        let connection = slot.take().map_or_else(connect, Ok)?;
        Ok(MutexGuard::map(slot, |slot| slot.insert(connection)))
    }

    fn connect(&self) -> Result<Connection> {
        if self.closed.load(Ordering::SeqCst) {
            return Err(Error::Closed);
        }
        if let Some(cause) = &self.corruption {
            return Err(rusqlite::Error::SqliteFailure(
                ffi::Error::new(ffi::SQLITE_CORRUPT),
                Some(cause.clone()),
            )
            .into());
        }
        let connection = self.path.as_ref().map_or_else(Connection::open_in_memory, Connection::open)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        connection.execute_batch(
            "PRAGMA synchronous = FULL;
             PRAGMA secure_delete = ON;
             PRAGMA foreign_keys = ON;
             PRAGMA temp_store = MEMORY;",
        )?;
        Ok(connection)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_COMMITS: usize = 50_000;

    fn set_aside(database: &Database, source: &str, reason: &str) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO set_aside VALUES ('a root', ?, 'a note', ?)";
        database.write(|transaction| Ok(transaction.execute(sql, [source, reason]).map(drop)?))
    }

    #[test]
    fn checksums_follow_every_write_and_notice_a_flipped_bit() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("test.db");
        let database = Database::open(&path).unwrap();
        for (source, reason) in [("a", "inserted"), ("a", "replaced"), ("b", "deleted"), ("c", "updated")] {
            set_aside(&database, source, reason).unwrap();
        }
        let changes = "DELETE FROM set_aside WHERE source = 'b'; UPDATE set_aside SET reason = 'heron' WHERE source = 'c'";
        database.write(|transaction| Ok(transaction.execute_batch(changes)?)).unwrap();
        assert_eq!(database.altered_tables().unwrap(), [""; 0]);
        drop(database);

        let mut bytes = std::fs::read(&path).unwrap();
        let word = bytes.windows(5).position(|window| window == b"heron").unwrap();
        bytes[word] ^= 2;
        std::fs::write(&path, bytes).unwrap();
        let database = Database::open(&path).unwrap();
        assert_eq!(database.structural_faults(), [""; 0]);
        assert_eq!(database.altered_tables().unwrap(), ["set_aside"]);
        database.accept_altered_tables().unwrap();
        assert_eq!(database.altered_tables().unwrap(), [""; 0]);
    }

    #[test]
    fn a_full_disk_is_named_and_undoes_only_its_own_write() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(&folder.path().join("test.db")).unwrap();
        set_aside(&database, "a", "kept").unwrap();
        database.writer().unwrap().pragma_update(None, "max_page_count", 1).unwrap();
        assert!(matches!(set_aside(&database, "b", &"long".repeat(10_000)), Err(Error::DiskFull)));
        assert_eq!(database.sources_set_aside().unwrap().len(), 1);
        assert_eq!((database.structural_faults(), database.altered_tables().unwrap()), (vec![], vec![]));
    }

    #[test]
    fn a_copy_ends_while_commits_go_on() {
        let directory = tempfile::tempdir().unwrap();
        let (database, copy) =
            (Database::open(&directory.path().join("test.db")).unwrap(), directory.path().join("copy.db"));
        set_aside(&database, "large", &"x".repeat(20_000_000)).unwrap();
        let commit_count = std::thread::scope(|scope| {
            let copying = scope.spawn(|| database.copy_to(&copy).unwrap());
            let commits = (0..MAX_COMMITS).take_while(|_| !copying.is_finished());
            commits.map(|index| set_aside(&database, &index.to_string(), "small").unwrap()).count()
        });
        assert!(commit_count < MAX_COMMITS);
        let copy = Database::open(&copy).unwrap();
        assert_eq!((copy.structural_faults(), copy.altered_tables().unwrap()), (vec![], vec![]));
    }

    #[test]
    fn a_read_does_not_wait_for_a_write() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(&folder.path().join("test.db")).unwrap();
        let seen_meanwhile = database.write(|transaction| {
            transaction.execute("INSERT INTO set_aside VALUES ('a', 'b', 'c', 'd')", [])?;
            database.sources_set_aside()
        });
        assert_eq!((seen_meanwhile.unwrap().len(), database.sources_set_aside().unwrap().len()), (0, 1));
    }
}
