//! Passages by BM25 and by cosine, best first. Fusing the two is the caller's business.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::{PassageId, rows, subtree};
use crate::keywords::{any_of, query_terms};
use crate::{Database, Result};

/// Scoring takes about a microsecond a match, so the rarest terms choose this many passages at most and the
/// common ones only add to their scores. A passage that holds nothing but common terms would not have led.
const KEYWORD_CANDIDATES: u32 = 6000;

/// A word in the title or a heading counts twice.
const SCORE: &str = "-bm25(passage_words, 2.0, 1.0)";

/// How far down the nearest vectors to look before listing what a filter admits instead.
const VECTOR_CANDIDATES_PER_RESULT: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Files, or folders with all that is below them. Empty means everywhere.
    pub under: Vec<PathBuf>,
    /// Of the date that a passage states or, if it states none, the day that its file was saved.
    pub dates: Option<RangeInclusive<Date>>,
}

impl Database {
    pub fn passages_by_keyword(
        &self,
        query: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<(PassageId, f32)>> {
        let terms = query_terms(query);
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        let condition = filter.condition();
        self.read(|connection| {
            let search = |query: String| best_matches(connection, query, condition.as_ref(), limit);
            let (rare, common) = split_by_rarity(connection, terms.clone())?;
            if !common.is_empty() {
                let mut scores: HashMap<PassageId, f32> = search(any_of(&rare))?.into_iter().collect();
                scores.extend(search(format!("({}) AND ({})", any_of(&rare), any_of(&common)))?);
                if scores.len() >= limit {
                    return Ok(best(scores.into_iter().collect(), limit));
                }
            }
            search(any_of(&terms))
        })
    }

    /// `query` has unit length and was made by `embedder`. Of passages with the same text, one is given.
    pub fn passages_by_vector(
        &self,
        embedder: &str,
        query: &[f32],
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<(PassageId, f32)>> {
        let Condition { sql, values } =
            filter.condition().unwrap_or(Condition { sql: "1".into(), values: vec![] });
        let admitted = format!("FROM passages JOIN files ON files.id = file WHERE {sql}");
        self.read(|connection| {
            let cosines = self.vectors.cosines(connection, embedder, query)?;
            let candidates = limit.saturating_mul(VECTOR_CANDIDATES_PER_RESULT);
            let lookup = format!("SELECT passages.id {admitted} AND key = ? LIMIT 1");
            let mut found = Vec::new();
            for (key, cosine) in best(cosines.clone(), candidates) {
                let parameters = params_from_iter(values.iter().cloned().chain([key.into()]));
                found.extend(rows(connection, &lookup, parameters, |row| Ok((row.get(0)?, cosine)))?);
                if found.len() == limit {
                    return Ok(found);
                }
            }
            if cosines.len() <= candidates {
                return Ok(found);
            }
            let list = format!("SELECT key, passages.id {admitted}");
            let ids = rows(connection, &list, params_from_iter(&values), |row| row.try_into())?;
            let ids: HashMap<i64, PassageId> = ids.into_iter().collect();
            Ok(best(
                cosines.iter().filter_map(|(key, cosine)| Some((*ids.get(key)?, *cosine))).collect(),
                limit,
            ))
        })
    }
}

fn best_matches(
    connection: &Connection,
    query: String,
    condition: Option<&Condition>,
    limit: usize,
) -> Result<Vec<(PassageId, f32)>> {
    let (joined, values) = match condition {
        Some(Condition { sql, values }) => (
            format!(
                "CROSS JOIN passages ON passages.id = passage_words.rowid CROSS JOIN files ON files.id = file
                 WHERE {sql} AND"
            ),
            values.as_slice(),
        ),
        None => ("WHERE".to_owned(), &[][..]),
    };
    let sql = format!(
        "SELECT passage_words.rowid, {SCORE} AS score FROM passage_words {joined} passage_words MATCH ?
         ORDER BY score DESC LIMIT ?"
    );
    let last = [query.into(), i64::try_from(limit).unwrap_or(i64::MAX).into()];
    rows(connection, &sql, params_from_iter(values.iter().cloned().chain(last)), |row| row.try_into())
}

/// The rarest terms that fit [`KEYWORD_CANDIDATES`] between them (one at least), and the others.
fn split_by_rarity(connection: &Connection, terms: Vec<String>) -> Result<(Vec<String>, Vec<String>)> {
    let mut count = connection.prepare_cached(
        "SELECT count(*) FROM (SELECT 1 FROM passage_words WHERE passage_words MATCH ? LIMIT ?)",
    )?;
    let mut counted = Vec::new();
    for term in terms {
        let matches: u32 = count.query_row((&term, 4 * KEYWORD_CANDIDATES), |row| row.get(0))?;
        if matches > 0 {
            counted.push((matches, term));
        }
    }
    counted.sort();
    let (mut rare, mut common, mut candidates) = (Vec::new(), Vec::new(), 0);
    for (matches, term) in counted {
        candidates += matches;
        if rare.is_empty() || candidates <= KEYWORD_CANDIDATES { &mut rare } else { &mut common }.push(term);
    }
    Ok((rare, common))
}

fn best(mut scored: Vec<(i64, f32)>, limit: usize) -> Vec<(i64, f32)> {
    let order = |left: &(i64, f32), right: &(i64, f32)| right.1.total_cmp(&left.1).then(left.0.cmp(&right.0));
    if limit < scored.len() {
        scored.select_nth_unstable_by(limit, order);
        scored.truncate(limit);
    }
    scored.sort_unstable_by(order);
    scored
}

/// SQL over `passages` and `files`, and the values of its parameters.
struct Condition {
    sql: String,
    values: Vec<Value>,
}

impl Filter {
    fn condition(&self) -> Option<Condition> {
        let (mut clauses, mut values) = (Vec::new(), Vec::new());
        let places: HashSet<&PathBuf> = self.under.iter().collect();
        if !places.is_empty() {
            clauses.push(format!(
                "({})",
                vec!["path = ? OR (path >= ? AND path < ?)"; places.len()].join(" OR ")
            ));
            values.extend(places.into_iter().flat_map(|place| subtree(place)).map(Value::from));
        }
        if let Some(dates) = &self.dates {
            let second =
                |date: &Date, time| date.to_datetime(time).to_zoned_datetime(TimeZone::system()).ok();
            let from = second(dates.start(), Time::MIN).map_or(i64::MIN, |time| time.timestamp().as_second());
            let until = second(dates.end(), Time::MAX).map_or(i64::MAX, |time| time.timestamp().as_second());
            clauses.push("coalesce(date BETWEEN ? AND ?, modified BETWEEN ? AND ?)".to_owned());
            values.extend([dates.start().to_string().into(), dates.end().to_string().into()]);
            values.extend([Value::from(from), Value::from(until)]);
        }
        (!clauses.is_empty()).then(|| Condition { sql: clauses.join(" AND "), values })
    }
}
