//! Held-out text, replay samples, and what learning has read, set aside or had rejected.

use std::path::Path;

use rusqlite::params;
use serde::Serialize;
use ts_rs::TS;

use crate::library::{IN_SUBTREE, rows, subtree};
use crate::{Database, Result};

/// Rejections are kept for the timeline, which has no use for more.
const REJECTIONS_KEPT: i64 = 200;

/// A stretch of the owner's text, as the gate and replay use it.
#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub subject: String,
    pub source: String,
    pub origin: String,
    pub text: String,
    /// For a chat turn: its message, and the reply that it followed.
    pub message: Option<i64>,
    pub previous_reply: Option<String>,
}

/// What one save adds. Each block comes with the hash of its text.
#[derive(Debug, Default)]
pub struct Learned<'a> {
    pub held_out: Vec<(String, &'a Block)>,
    pub samples: Vec<(String, &'a Block)>,
    pub paragraphs: Vec<(i64, &'a str)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, TS)]
pub struct SetAside {
    /// The first snapshot of the model that leaves it alone.
    pub root: String,
    pub source: String,
    pub origin: String,
    pub reason: String,
}

impl Database {
    /// In the order in which they were assigned.
    pub fn held_out_blocks(&self) -> Result<Vec<Block>> {
        self.blocks(true)
    }

    pub fn replay_samples(&self) -> Result<Vec<Block>> {
        self.blocks(false)
    }

    fn blocks(&self, held_out: bool) -> Result<Vec<Block>> {
        let sql = "SELECT subject, source, origin, coalesce(blocks.text, turn.text), message, reply.text
                   FROM blocks LEFT JOIN messages turn ON turn.id = message
                   LEFT JOIN messages reply ON reply.id = turn.parent AND reply.role = 'assistant'
                   WHERE held_out = ? AND (message IS NULL OR turn.learnable) ORDER BY blocks.id";
        self.read(|connection| {
            rows(connection, sql, [held_out], |row| {
                let (subject, source, origin, text, message, previous_reply) = row.try_into()?;
                Ok(Block { subject, source, origin, text, message, previous_reply })
            })
        })
    }

    /// Keeps the `most_samples` samples with the lowest hashes, which is an even draw from all ever offered.
    pub fn record_learned(&self, learned: &Learned, most_samples: usize) -> Result<()> {
        self.write(|transaction| {
            let mut insert = transaction.prepare(
                "INSERT INTO blocks (held_out, hash, subject, source, origin, message, text)
                 VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            )?;
            for (held_out, blocks) in [(true, &learned.held_out), (false, &learned.samples)] {
                for (hash, Block { subject, source, origin, text, message, .. }) in blocks {
                    let text = message.is_none().then_some(text);
                    insert.execute(params![held_out, hash, subject, source, origin, message, text])?;
                }
            }
            transaction.execute(
                "DELETE FROM blocks WHERE id IN
                 (SELECT id FROM blocks WHERE NOT held_out ORDER BY hash LIMIT -1 OFFSET ?)",
                [most_samples as i64],
            )?;
            let mut insert =
                transaction.prepare("INSERT INTO paragraphs VALUES (?, ?) ON CONFLICT DO NOTHING")?;
            for (fingerprint, source) in &learned.paragraphs {
                insert.execute(params![fingerprint, source])?;
            }
            Ok(())
        })
    }

    /// For each fingerprint, the sources in which such a paragraph was trained on.
    pub fn sources_of_paragraphs(&self, fingerprints: &[i64]) -> Result<Vec<Vec<String>>> {
        let sql = "SELECT source FROM paragraphs WHERE fingerprint = ?";
        self.read(|connection| {
            fingerprints.iter().map(|one| rows(connection, sql, [one], |row| row.get(0))).collect()
        })
    }

    /// Sets sources aside, and takes others back for the model of `root`.
    pub fn set_aside(&self, sources: &[SetAside], (root, taken_back): (&str, &[&str])) -> Result<()> {
        self.write(|transaction| {
            let sql = "DELETE FROM set_aside WHERE root = ? AND source IN (SELECT value FROM json_each(?))";
            transaction.execute(sql, [root, &serde_json::Value::from(taken_back).to_string()])?;
            let mut insert =
                transaction.prepare("INSERT INTO set_aside VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING")?;
            for SetAside { root, source, origin, reason } in sources {
                insert.execute([root, source, origin, reason])?;
            }
            Ok(())
        })
    }

    pub fn sources_set_aside(&self) -> Result<Vec<SetAside>> {
        self.read(|connection| {
            rows(
                connection,
                "SELECT root, source, origin, reason FROM set_aside ORDER BY origin",
                [],
                |row| {
                    let (root, source, origin, reason) = row.try_into()?;
                    Ok(SetAside { root, source, origin, reason })
                },
            )
        })
    }

    /// Erases all that learning keeps of these pairs of origin and source, with the rejections that descend
    /// from `erased_snapshots` or name a subject at or below `root`.
    pub fn erase_learned(
        &self,
        sources: &[(&str, &str)],
        erased_snapshots: &[String],
        root: Option<&Path>,
    ) -> Result<()> {
        let (sources, snapshots) =
            (serde_json::to_string(sources)?, serde_json::to_string(erased_snapshots)?);
        self.write(|transaction| {
            for table in ["blocks", "set_aside"] {
                let sql = format!(
                    "DELETE FROM {table} WHERE (origin, source) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))"
                );
                transaction.execute(&sql, [&sources])?;
            }
            transaction.execute("DELETE FROM paragraphs WHERE source IN (SELECT value ->> 1 FROM json_each(?))", [&sources])?;
            let sql = "DELETE FROM rejections WHERE record ->> 'parent' IN (SELECT value FROM json_each(?))";
            transaction.execute(sql, [&snapshots])?;
            if let Some(root) = root {
                let sql = format!(
                    "DELETE FROM rejections WHERE EXISTS (
                         SELECT 1 FROM (SELECT value ->> 'subject' AS path FROM json_each(record, '$.verdict.subjects'))
                         WHERE {IN_SUBTREE})"
                );
                transaction.execute(&sql, subtree(root))?;
            }
            Ok(())
        })
    }

    pub fn record_rejection(&self, record: &str) -> Result<()> {
        self.write(|transaction| {
            transaction.execute("INSERT INTO rejections (record) VALUES (?)", [record])?;
            let oldest = transaction.last_insert_rowid() - REJECTIONS_KEPT;
            Ok(transaction.execute("DELETE FROM rejections WHERE id <= ?", [oldest]).map(drop)?)
        })
    }

    /// Oldest first.
    pub fn rejections(&self) -> Result<Vec<String>> {
        self.read(|connection| {
            rows(connection, "SELECT record FROM rejections ORDER BY id", [], |row| row.get(0))
        })
    }
}
