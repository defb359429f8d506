//! Passages, and their entries in the keyword index.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use rusqlite::{Connection, Row, Transaction, params};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{FileVersion, Reading, path_at, rows, stored, vectors};
use crate::{Database, Result};

pub type PassageId = i64;

/// Counted from 1, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Lines {
    pub first: u32,
    pub last: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Passage {
    pub id: PassageId,
    pub path: PathBuf,
    pub title: String,
    /// The file's other names and its tags, separated by commas.
    pub labels: String,
    /// The headings above it, outermost first and joined by " > ". Empty under the title alone.
    pub heading: String,
    pub text: String,
    /// For files that are text on disk.
    pub lines: Option<Lines>,
    pub page: Option<u32>,
    /// The day that its heading, its front matter or its file's name states.
    #[ts(type = "string | null")]
    pub date: Option<Date>,
    #[ts(type = "string")]
    pub modified: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct NewPassage {
    pub heading: String,
    pub text: String,
    pub lines: Option<Lines>,
    pub page: Option<u32>,
    pub date: Option<Date>,
}

impl Passage {
    /// Where the text stands, as one line: "title (labels) > heading".
    pub fn context(&self) -> String {
        context(&self.title, &self.labels, &self.heading)
    }
}

fn context(title: &str, labels: &str, heading: &str) -> String {
    let labels = if labels.is_empty() { String::new() } else { format!(" ({labels})") };
    let separator = if heading.is_empty() { "" } else { " > " };
    format!("{title}{labels}{separator}{heading}")
}

impl Database {
    /// In the order asked for, without those that have since been removed.
    pub fn passages(&self, ids: &[PassageId]) -> Result<Vec<Passage>> {
        self.read(|connection| {
            let found = ids.iter().map(|id| select(connection, "passages.id = ?", id));
            Ok(found.collect::<Result<Vec<_>>>()?.concat())
        })
    }

    pub fn has_passages(&self) -> Result<bool> {
        self.exists("SELECT 1 FROM passages", [])
    }

    /// In reading order.
    pub fn passages_of_file(&self, path: &Path) -> Result<Vec<Passage>> {
        self.read(|connection| select(connection, "path = ? ORDER BY position", stored(path)))
    }
}

pub(crate) fn select(
    connection: &Connection,
    condition: &str,
    value: impl rusqlite::ToSql,
) -> Result<Vec<Passage>> {
    let sql = format!(
        "SELECT passages.id, path, title, labels, heading, text, first_line, last_line, page, date, modified
         FROM passages JOIN files ON files.id = file WHERE {condition}"
    );
    rows(connection, &sql, [value], passage_from)
}

fn passage_from(row: &Row) -> rusqlite::Result<Passage> {
    let (first, last): (Option<u32>, Option<u32>) = (row.get(6)?, row.get(7)?);
    Ok(Passage {
        id: row.get(0)?,
        path: path_at(row, 1)?,
        title: row.get(2)?,
        labels: row.get(3)?,
        heading: row.get(4)?,
        text: row.get(5)?,
        lines: first.zip(last).map(|(first, last)| Lines { first, last }),
        page: row.get(8)?,
        date: row.get::<_, Option<String>>(9)?.and_then(|date| date.parse().ok()),
        modified: Timestamp::from_second(row.get(10)?).unwrap_or_default(),
    })
}

/// Makes a file's passages those of `reading`, and returns the new ones. One that is unchanged keeps its id,
/// words and vector.
pub(super) fn replace(
    transaction: &Transaction,
    file: i64,
    version: &FileVersion,
    reading: &Reading,
) -> Result<Vec<PassageId>> {
    let mut old: HashMap<i64, Vec<PassageId>> = HashMap::new();
    let existing = "SELECT key, id FROM passages WHERE file = ?";
    for (key, id) in rows(transaction, existing, [file], |row| Ok((row.get(0)?, row.get(1)?)))? {
        old.entry(key).or_default().push(id);
    }
    let mut insert = transaction.prepare_cached(
        "INSERT INTO passages (position, first_line, last_line, page, date, file, key, heading, text)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    let mut shift = transaction.prepare_cached(
        "UPDATE passages SET (position, first_line, last_line, page, date) = (?, ?, ?, ?, ?) WHERE id = ?",
    )?;
    let mut added = Vec::new();
    for (position, passage) in (0_i64..).zip(&reading.passages) {
        let context = context(&reading.title, &reading.labels, &passage.heading);
        let key = vectors::key(&context, &passage.text);
        let (first, last) = passage.lines.map(|lines| (lines.first, lines.last)).unzip();
        let date = passage.date.map(|date| date.to_string());
        if let Some(id) = old.get_mut(&key).and_then(Vec::pop) {
            shift.execute(params![position, first, last, passage.page, date, id])?;
            continue;
        }
        let NewPassage { page, heading, text, .. } = passage;
        let id = insert.insert(params![position, first, last, page, date, file, key, heading, text])?;
        added.push((id, key));
    }
    let priority = vectors::priority(version, added.len());
    added.iter().try_for_each(|&(id, key)| vectors::request(transaction, id, file, key, priority))?;
    let mut delete = transaction.prepare_cached("DELETE FROM passages WHERE id = ?")?;
    for id in old.into_values().flatten() {
        delete.execute([id])?;
    }
    Ok(added.into_iter().map(|(id, _)| id).collect())
}
