//! The persona card.

use std::io::ErrorKind;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Assistant, Error, Result};

pub(crate) const PERSONA: &str = "persona.yaml";
const FORMAT: u32 = 1;
const BUILT_IN: &str = include_str!("../../../../assets/persona.yaml");
/// The card is read before every chat and shares the context with it.
const LONGEST_CARD: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Persona {
    pub name: String,
    #[serde(default)]
    pub voice: String,
    #[serde(default)]
    pub boundaries: Vec<String>,
    #[serde(default)]
    pub user: Owner,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
pub struct Owner {
    pub name: String,
    /// In the owner's own words.
    pub about: String,
}

#[derive(Serialize)]
struct Card<'a> {
    format: u32,
    #[serde(flatten)]
    persona: &'a Persona,
}

impl Persona {
    /// The system turn. `in_mind` are the owner's own sentences.
    pub(crate) fn instructions(&self, in_mind: &[String]) -> String {
        let Self { name, voice, boundaries, user } = self;
        let mut lines = vec![format!("You are a helpful AI assistant named {name}.")];
        lines.extend((!voice.is_empty()).then(|| format!("Your voice: {voice}")));
        lines.extend(boundaries.iter().cloned());
        lines.extend((!user.name.is_empty()).then(|| format!("The user's name is {}.", user.name)));
        let said = [&user.about].into_iter().chain(in_mind).filter(|words| !words.is_empty());
        lines.extend(said.map(|words| format!("The user says: \"{words}\"")));
        lines.join("\n")
    }

    fn check(&self) -> Result<(), String> {
        match self.instructions(&[]).chars().count() {
            _ if self.name.trim().is_empty() => Err("the assistant needs a name".into()),
            length if length > LONGEST_CARD => Err(format!("it is over {LONGEST_CARD} characters long")),
            _ => Ok(()),
        }
    }
}

impl Assistant {
    /// The home's card, or the built-in one.
    pub fn persona(&self) -> Result<Persona> {
        let path = self.persona_path();
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => BUILT_IN.into(),
            read => read.map_err(Error::io("read", &path))?,
        };
        let invalid = |reason: String| {
            Error::Invalid(format!(
                "The persona card {} cannot be used: {reason}. Correct it, or delete it.",
                path.display()
            ))
        };
        let mut fields: serde_json::Map<String, serde_json::Value> =
            serde_saphyr::from_str(&ingest::decode(&bytes)).map_err(|error| invalid(error.to_string()))?;
        if fields
            .remove("format")
            .and_then(|format| format.as_u64())
            .is_some_and(|format| format > FORMAT.into())
        {
            return Err(Error::NewerFormat { path });
        }
        let persona: Persona = serde_path_to_error::deserialize(serde_json::Value::from(fields))
            .map_err(|error| invalid(error.to_string()))?;
        persona.check().map_err(invalid)?;
        Ok(persona)
    }

    pub fn set_persona(&self, persona: &Persona) -> Result<()> {
        self.require_writer()?;
        let refused = |reason: String| Error::Invalid(format!("The persona card was not saved: {reason}."));
        persona.check().map_err(refused)?;
        let text = serde_saphyr::to_string(&Card { format: FORMAT, persona })
            .map_err(|error| refused(error.to_string()))?;
        let path = self.persona_path();
        snapshots::write_durably(&path, text.as_bytes()).map_err(Error::io("write", &path))
    }

    pub(crate) fn persona_path(&self) -> PathBuf {
        self.home.root().join(PERSONA)
    }
}
