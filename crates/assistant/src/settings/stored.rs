//! The home's `config.yaml`. An entry that is not valid is reported and left out, and the others still apply.

use std::path::Path;
use std::{fs, io};

use serde_json::{Map, Value, json};

use super::layers::{DEFAULTS, Layer, apply, find, flatten, typed};
use crate::{Error, Result};

const FORMAT: u64 = 1;
const FORMAT_KEY: &str = "format";

#[derive(Default)]
pub(super) struct StoredSettings {
    pub valid: Layer,
    /// Kept, so that storing another setting does not drop them.
    pub invalid: Layer,
    /// What is wrong with the file, and how to correct it.
    pub problem: Option<String>,
    pub has_syntax_error: bool,
}

impl StoredSettings {
    pub(super) fn read(file: &Path) -> Result<Self> {
        let reader = match fs::File::open(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            opened => opened.map_err(Error::io("read", file))?,
        };
        let describe = |fault: String| format!("In {}: {fault}", file.display());
        let mut document = match serde_saphyr::from_reader::<_, Option<Map<String, Value>>>(reader) {
            Ok(document) => document.unwrap_or_default(),
            Err(error) => {
                let fault =
                    format!("this is not valid YAML ({}). Correct or delete it.", error.without_snippet());
                return Ok(Self {
                    problem: Some(describe(fault)),
                    has_syntax_error: true,
                    ..Self::default()
                });
            }
        };
        if document.remove(FORMAT_KEY).and_then(|format| format.as_u64()) > Some(FORMAT) {
            return Err(Error::NewerFormat { path: file.to_owned() });
        }
        let mut entries = Layer::new();
        document.into_iter().for_each(|(key, value)| collect_entries(key, value, &mut entries));
        if let Ok(valid) = extend_layer(&Layer::new(), &entries) {
            return Ok(Self { valid, ..Self::default() });
        }

        // One entry may be valid only beside another, so the rest are tried again after each that is accepted.
        let mut valid = Layer::new();
        let try_entry = |valid: &Layer, key: &String, value: &Value| {
            extend_layer(valid, &[(key.clone(), value.clone())].into())
        };
        while let Some((key, extended)) =
            entries.iter().find_map(|(key, value)| Some((key.clone(), try_entry(&valid, key, value).ok()?)))
        {
            entries.remove(&key);
            valid = extended;
        }
        let problem = entries.iter().find_map(|(key, value)| {
            let error = try_entry(&valid, key, value).err()?;
            Some(describe(format!("{error} Correct it, or run `perennial config {key} --reset`.")))
        });
        Ok(Self { valid, invalid: entries, problem, has_syntax_error: false })
    }

    pub(super) fn write(&self, file: &Path) -> Result<()> {
        let mut document = json!({ FORMAT_KEY: FORMAT });
        apply(&self.valid, &mut document);
        for (key, value) in &self.invalid {
            // Under its dotted key, since it may not fit the tree.
            if document.get(key).is_none() {
                document[key] = value.clone();
            }
        }
        let text = serde_saphyr::to_string(&document).map_err(|error| Error::Setting(error.to_string()))?;
        snapshots::write_durably(file, text.as_bytes()).map_err(Error::io("write", file))
    }
}

/// Adds `value` to `entries` by dotted key, descending into known sections and checking nothing.
fn collect_entries(key: String, value: Value, entries: &mut Layer) {
    match (find(&DEFAULTS, &key), value) {
        (Ok(Value::Object(_)), Value::Object(section)) => {
            section
                .into_iter()
                .for_each(|(name, value)| collect_entries(format!("{key}.{name}"), value, entries));
        }
        (_, value) => drop(entries.insert(key, value)),
    }
}

/// `layer` with `entries`, if the settings that result are valid.
fn extend_layer(layer: &Layer, entries: &Layer) -> Result<Layer> {
    let (mut layer, mut merged) = (layer.clone(), DEFAULTS.clone());
    entries.iter().try_for_each(|(key, value)| flatten(key, value.clone(), &mut layer))?;
    apply(&layer, &mut merged);
    typed(&merged).map(|_| layer)
}
