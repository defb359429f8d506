//! Every vector in memory, a byte a dimension, for an exact scan.
//!
//! At 384 dimensions, 100,000 vectors take 38 MB and a few milliseconds, so an approximate index would add
//! only misses and upkeep.

use std::collections::HashSet;

use parking_lot::Mutex;
use rusqlite::Connection;

use super::rows;
use super::vectors::quantise;
use crate::Result;

/// Fine enough to add no error beside the stored bytes', and small enough that no sum overflows.
const QUERY_TOP: f32 = 2047.0;

#[derive(Default)]
pub(crate) struct VectorCache(Mutex<Vectors>);

#[derive(Default)]
struct Vectors {
    deletions: i64,
    dimensions: usize,
    /// By rising id.
    entries: Vec<Entry>,
    codes: Vec<i8>,
}

#[derive(Clone, Copy)]
struct Entry {
    id: i64,
    key: i64,
    scale: f32,
}

impl VectorCache {
    /// The key of every stored vector, with its cosine to `query`. Empty if they are another embedder's.
    pub(super) fn cosines(
        &self,
        connection: &Connection,
        embedder: &str,
        query: &[f32],
    ) -> Result<Vec<(i64, f32)>> {
        let mut vectors = self.0.lock();
        let (stored_embedder, deletions): (String, i64) =
            connection.query_row("SELECT embedder, deletions FROM vector_state", [], |row| row.try_into())?;
        if stored_embedder != embedder {
            return Ok(Vec::new());
        }
        if deletions != vectors.deletions {
            vectors.drop_deleted(connection)?;
            vectors.deletions = deletions;
        }
        vectors.load_new(connection)?;
        if query.is_empty() || query.len() != vectors.dimensions {
            return Ok(Vec::new());
        }
        let (scale, query) = quantise(query, QUERY_TOP);
        let stored = vectors.entries.iter().zip(vectors.codes.chunks_exact(query.len()));
        Ok(stored
            .map(|(entry, codes)| (entry.key, dot(codes, &query) as f32 * entry.scale * scale))
            .collect())
    }
}

impl Vectors {
    fn drop_deleted(&mut self, connection: &Connection) -> Result<()> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let alive: HashSet<i64> =
            HashSet::from_iter(rows(connection, "SELECT id FROM vectors", [], |row| row.get(0))?);
        let (mut kept, width) = (0, self.dimensions);
        for index in 0..self.entries.len() {
            if alive.contains(&self.entries[index].id) {
                self.entries[kept] = self.entries[index];
                self.codes.copy_within(index * width..(index + 1) * width, kept * width);
                kept += 1;
            }
        }
        self.entries.truncate(kept);
        self.codes.truncate(kept * width);
        Ok(())
    }

    /// Ids are never reused, so whatever any process has added comes after the last one here.
    fn load_new(&mut self, connection: &Connection) -> Result<()> {
        let mut select = connection
            .prepare_cached("SELECT id, key, scale, codes FROM vectors WHERE id > ? ORDER BY id")?;
        let mut new = select.query([self.entries.last().map_or(0, |entry| entry.id)])?;
        while let Some(row) = new.next()? {
            let codes = row.get_ref(3)?.as_blob().map_err(rusqlite::Error::from)?;
            if self.entries.is_empty() {
                self.dimensions = codes.len();
            }
            if codes.len() == self.dimensions {
                self.entries.push(Entry { id: row.get(0)?, key: row.get(1)?, scale: row.get(2)? });
                self.codes.extend_from_slice(bytemuck::cast_slice(codes));
            }
        }
        Ok(())
    }
}

fn dot(codes: &[i8], query: &[i16]) -> i32 {
    codes
        .iter()
        .zip(query)
        .fold(0, |sum, (&code, &weight)| sum.wrapping_add(i32::from(code).wrapping_mul(weight.into())))
}
