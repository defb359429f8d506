//! Stored vectors, and the queue of passages that wait for one.

use rusqlite::{Transaction, params};

use super::{FileVersion, FolderId, PassageId, passages, rows};
use crate::{Database, Result};

/// A save that adds more passages than this is not urgent, since it would take the cores for too long.
const URGENT_PASSAGES: usize = 32;

/// A file that adds more passages than this is a book or a log. It waits behind the notes, however new it is.
const BULKY_PASSAGES: usize = 500;

/// More seconds than lie between any two files: priority is by class, and within a class by time.
const CLASS: i64 = 1 << 40;

/// A text that has no vector yet.
#[derive(Clone, Debug)]
pub struct Unembedded {
    key: i64,
    pub context: String,
    pub text: String,
}

impl Database {
    /// Declares whose vectors are stored from now on. Another embedder's are dropped and queued again.
    pub fn use_embedder(&self, embedder: &str) -> Result<()> {
        let unchanged = self.read(|connection| is_current(connection, embedder))?;
        if unchanged {
            return Ok(());
        }
        self.write(|transaction| {
            transaction
                .execute("UPDATE vector_state SET embedder = ?, deletions = deletions + 1", [embedder])?;
            if transaction.execute("DELETE FROM vectors", [])? > 0 {
                transaction.execute(
                    "INSERT OR IGNORE INTO unembedded
                     SELECT passages.id, file, modified FROM passages JOIN files ON files.id = file",
                    [],
                )?;
            }
            Ok(())
        })
    }

    /// The next distinct texts to embed, of the urgent ones or of the others: newest files first, and none
    /// from a paused folder.
    pub fn unembedded(&self, urgent: bool, limit: u32) -> Result<Vec<Unembedded>> {
        self.read(|connection| {
            let side = if urgent { ">" } else { "<=" };
            let sql = format!(
                "SELECT passage {WAITING} WHERE priority {side} {CLASS} / 2
                     AND folder NOT IN (SELECT id FROM folders WHERE paused)
                 ORDER BY priority DESC LIMIT ?"
            );
            let mut texts: Vec<Unembedded> = Vec::new();
            for id in rows(connection, &sql, [limit], |row| row.get::<_, PassageId>(0))? {
                for passage in passages::select(connection, "passages.id = ?", id)? {
                    let context = passage.context();
                    let key = key(&context, &passage.text);
                    if texts.iter().all(|text| text.key != key) {
                        texts.push(Unembedded { key, context, text: passage.text });
                    }
                }
            }
            Ok(texts)
        })
    }

    /// How many of a folder's passages have no vector yet.
    pub fn unembedded_in(&self, folder: FolderId) -> Result<u32> {
        let sql = format!("SELECT count(*) {WAITING} WHERE folder = ?");
        self.read(|connection| Ok(connection.query_row(&sql, [folder], |row| row.get(0))?))
    }

    /// Stores nothing if the embedder was changed, or the text removed, while it was being embedded.
    pub fn store_vectors(&self, embedder: &str, texts: &[Unembedded], vectors: &[Vec<f32>]) -> Result<()> {
        self.write(|transaction| {
            if !is_current(transaction, embedder)? {
                return Ok(());
            }
            let mut dequeue = transaction.prepare_cached(
                "DELETE FROM unembedded WHERE passage IN (SELECT id FROM passages WHERE key = ?)",
            )?;
            let mut insert = transaction
                .prepare_cached("INSERT OR IGNORE INTO vectors (key, scale, codes) VALUES (?, ?, ?)")?;
            for (text, vector) in texts.iter().zip(vectors) {
                if dequeue.execute([text.key])? > 0 {
                    let (scale, codes) = quantise(vector, i8::MAX.into());
                    let codes: Vec<u8> = codes.iter().map(|&code| code as u8).collect();
                    insert.execute(params![text.key, scale, codes])?;
                }
            }
            Ok(())
        })
    }

    /// The cosine of a passage to `query`, if it has a vector by `embedder`.
    pub fn passage_cosine(&self, embedder: &str, query: &[f32], passage: PassageId) -> Result<Option<f32>> {
        let sql = "SELECT scale, codes FROM passages JOIN vectors USING (key), vector_state
                   WHERE passages.id = ? AND embedder = ?";
        let cosine = |row: &rusqlite::Row| {
            let codes = row.get_ref(1)?.as_blob()?.iter().map(|code| f32::from(code.cast_signed()));
            Ok(row.get::<_, f32>(0)? * codes.zip(query).map(|(code, weight)| code * weight).sum::<f32>())
        };
        self.read(|connection| Ok(rows(connection, sql, params![passage, embedder], cosine)?.pop()))
    }

    /// Drops the vectors of texts that are no longer in any file.
    pub fn sweep_vectors(&self) -> Result<()> {
        let released = self.exists("SELECT 1 FROM released_keys", [])?;
        if released { self.write(|transaction| sweep(transaction)) } else { Ok(()) }
    }
}

const WAITING: &str = "FROM unembedded CROSS JOIN files ON files.id = file";

fn is_current(connection: &rusqlite::Connection, embedder: &str) -> Result<bool> {
    Ok(connection.prepare_cached("SELECT 1 FROM vector_state WHERE embedder = ?")?.exists([embedder])?)
}

pub(super) fn key(context: &str, text: &str) -> i64 {
    let mut digest = [0; 8];
    let mut hasher = blake3::Hasher::new();
    hasher.update(context.as_bytes()).update(b"\n").update(text.as_bytes()).finalize_xof().fill(&mut digest);
    i64::from_le_bytes(digest)
}

pub(super) fn priority(version: &FileVersion, passages: usize) -> i64 {
    let class =
        if passages > BULKY_PASSAGES { -1 } else { i64::from(version.urgent && passages <= URGENT_PASSAGES) };
    version.modified.saturating_add(class * CLASS)
}

/// Queues a passage, unless its text already has a vector.
pub(super) fn request(
    transaction: &Transaction,
    id: PassageId,
    file: i64,
    key: i64,
    priority: i64,
) -> Result<()> {
    if !transaction.prepare_cached("SELECT 1 FROM vectors WHERE key = ?")?.exists([key])? {
        transaction
            .prepare_cached("INSERT INTO unembedded VALUES (?, ?, ?)")?
            .execute([id, file, priority])?;
    }
    Ok(())
}

pub(super) fn sweep(transaction: &rusqlite::Connection) -> Result<()> {
    Ok(transaction.execute_batch(
        "DELETE FROM vectors WHERE key IN released_keys
             AND NOT EXISTS (SELECT 1 FROM passages WHERE passages.key = vectors.key);
         DELETE FROM released_keys;
         UPDATE vector_state SET deletions = deletions + 1;",
    )?)
}

/// Whole numbers up to `top` in size, and the factor that turns them back.
pub(super) fn quantise(vector: &[f32], top: f32) -> (f32, Vec<i16>) {
    let scale = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs())) / top;
    (scale, vector.iter().map(|value| (value / scale).round() as i16).collect())
}
