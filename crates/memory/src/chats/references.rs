//! A stored reply refers to its passages and claims by identifier, so their text exists once and goes with them.
//! Only a source that the database does not hold, such as an attachment, is stored with its text.

use rusqlite::{Connection, OptionalExtension, params};

use super::{Grounds, Source, SourceReference};
use crate::library::{notes, passages, rows};
use crate::{PassageId, Result};

/// The JSON that is stored for `grounds`.
pub(crate) fn encode_grounds(connection: &Connection, grounds: &Grounds) -> Result<String> {
    let mut grounds = grounds.clone();
    for source in grounds.sources.iter_mut().chain(&mut grounds.related) {
        replace_with_reference(connection, source)?;
    }
    Ok(serde_json::to_string(&grounds)?)
}

/// Fills in the text of each reference. A cited source that is gone keeps its path; a related one is dropped.
pub(super) fn resolve_grounds(connection: &Connection, grounds: &mut Grounds) -> Result<()> {
    for source in grounds.sources.iter_mut().chain(&mut grounds.related) {
        resolve_reference(connection, source)?;
    }
    grounds.related.retain(|source| !source.text.is_empty());
    Ok(())
}

pub(crate) fn replace_with_reference(connection: &Connection, source: &mut Source) -> Result<()> {
    let supporting = source.supporting.as_ref().and_then(|part| {
        let start = source.text.find(part)?;
        Some(start..start + part.len())
    });
    let mut reference = SourceReference {
        note: None,
        digest: compute_digest(&source.text),
        length: source.text.len(),
        supporting,
    };
    let is_stored = match (&source.path, source.claim) {
        (Some(path), _) => {
            reference.note = notes::find_indexed(connection, path)?;
            find_passage(connection, &reference)?.is_some()
        }
        (None, Some(claim)) => find_claim(connection, claim, &reference)?.is_some(),
        (None, None) => false,
    };
    // A note that has been edited since is still identified, so that erasure finds the reply.
    if is_stored || reference.note.is_some() {
        source.clear_text();
        source.reference = Some(reference);
    }
    Ok(())
}

fn resolve_reference(connection: &Connection, source: &mut Source) -> Result<()> {
    let Some(reference) = source.reference.take() else { return Ok(()) };
    if let Some(claim) = source.claim {
        (source.text, source.title) = find_claim(connection, claim, &reference)?.unwrap_or_default();
    } else if let Some(id) = find_passage(connection, &reference)?
        && let Some(passage) = passages::select(connection, "passages.id = ?", id)?.pop()
    {
        (source.path, source.lines, source.page) = (Some(passage.path), passage.lines, passage.page);
        source.heading = Some(passage.heading).filter(|heading| !heading.is_empty());
        (source.text, source.title) = (passage.text, Some(passage.title));
    }
    source.supporting = reference.supporting.and_then(|span| source.text.get(span)).map(str::to_owned);
    Ok(())
}

fn find_passage(connection: &Connection, reference: &SourceReference) -> Result<Option<PassageId>> {
    let sql = "SELECT passages.id, text FROM notes cited
               JOIN notes current ON current.id = coalesce(cited.successor, cited.id)
               JOIN passages ON passages.file = current.file
               WHERE cited.id = ? AND octet_length(text) = ?";
    let candidates: Vec<(PassageId, String)> =
        rows(connection, sql, params![reference.note, reference.length as i64], |row| row.try_into())?;
    Ok(candidates.into_iter().find(|(_, text)| compute_digest(text) == reference.digest).map(|(id, _)| id))
}

/// The claim's text and cue.
fn find_claim(
    connection: &Connection,
    claim: i64,
    reference: &SourceReference,
) -> Result<Option<(String, Option<String>)>> {
    let mut select = connection.prepare_cached("SELECT text, cue FROM claims WHERE id = ?")?;
    let found: Option<(String, _)> = select.query_row([claim], |row| row.try_into()).optional()?;
    Ok(found.filter(|(text, _)| compute_digest(text) == reference.digest))
}

fn compute_digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].to_owned()
}
