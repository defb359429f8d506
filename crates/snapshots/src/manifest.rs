//! What a snapshot records.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The frozen model that a snapshot's experts belong to.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Base {
    /// A hub name or an absolute folder.
    pub model: String,
    /// The hub's commit, or a hash of the folder's files.
    pub revision: String,
    pub bits: u8,
}

/// The BLAKE3 hash of an object's bytes, in hexadecimal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ObjectId(String);

impl ObjectId {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).to_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// An id becomes a file name, so nothing but a hash is let in.
impl TryFrom<String> for ObjectId {
    type Error = blake3::HexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(blake3::Hash::from_hex(text)?.to_string()))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// One version of a text that a snapshot read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Source {
    pub hash: String,
    /// An absolute path, or `chat:<id>`.
    pub origin: String,
}

/// A snapshot that is yet to be committed.
#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    pub parent: Option<String>,
    pub base: Base,
    pub objects: BTreeMap<String, ObjectId>,
    pub state: serde_json::Value,
    pub verdict: serde_json::Value,
    /// What it read that its parent had not.
    pub sources: Vec<Source>,
}

/// A committed snapshot. It never changes: its id is the start of its file's hash.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    #[serde(skip)]
    pub id: String,
    /// Orders history even if the clock is set back.
    pub sequence: u64,
    pub time: jiff::Timestamp,
    pub parent: Option<String>,
    pub base: Base,
    pub objects: BTreeMap<String, ObjectId>,
    pub state: serde_json::Value,
    pub verdict: serde_json::Value,
    pub sources: Vec<Source>,
}

/// What the owner may change about a snapshot.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub name: Option<String>,
    /// Retention keeps a pinned snapshot whatever the budget.
    pub pinned: bool,
}
