//! Merges the layers of settings.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::Settings;
use super::stored::StoredSettings;
use crate::{Error, Result};

const VARIABLES: [(&str, &str); 2] =
    [("PERENNIAL_MODELS", "models.folder"), ("HF_ENDPOINT", "models.endpoint")];
const SIMILAR_ENOUGH: f64 = 0.6;

pub(super) static DEFAULTS: LazyLock<Value> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../../../../config.yaml")).expect("the built-in config.yaml is YAML")
});

/// Values by dotted key.
pub(super) type Layer = BTreeMap<String, Value>;

pub(crate) struct Configuration {
    overrides: Layer,
    merged: Value,
    settings: Arc<Settings>,
    problem: Option<String>,
}

impl Configuration {
    pub(crate) fn load(file: &Path, overrides: &[(String, String)]) -> Result<Self> {
        let from_environment = VARIABLES.iter().filter_map(|(variable, key)| {
            Some((key.to_string(), env::var(variable).ok().filter(|text| !text.is_empty())?))
        });
        let mut layer = Layer::new();
        for (key, text) in from_environment.chain(overrides.iter().cloned()) {
            flatten(&key, parse_value(&key, &text)?, &mut layer)?;
        }
        Self::merge(&StoredSettings::read(file)?, layer)
    }

    pub(crate) fn reload(&mut self, file: &Path) -> Result<()> {
        *self = Self::merge(&StoredSettings::read(file)?, self.overrides.clone())?;
        Ok(())
    }

    pub(super) fn settings(&self) -> Arc<Settings> {
        self.settings.clone()
    }

    pub(super) fn get(&self, key: &str) -> Result<Value> {
        find(&self.merged, key).cloned()
    }

    /// What is wrong in the home's file. The defaults stand in for what cannot be used.
    pub(crate) fn get_problem(&self) -> Option<Error> {
        self.problem.clone().map(Error::Setting)
    }

    /// Sets `key` in the home's file, or removes it from there. It then outranks any override.
    pub(super) fn store(&mut self, file: &Path, key: &str, value: Option<Value>) -> Result<()> {
        let (stored, next) = self.change(file, key, value)?;
        stored.write(file)?;
        self.overrides = next.overrides;
        self.reload(file)
    }

    /// The settings that `store` would put into effect.
    pub(super) fn preview(&self, file: &Path, key: &str, value: Option<Value>) -> Result<Arc<Settings>> {
        Ok(self.change(file, key, value)?.1.settings)
    }

    fn change(&self, file: &Path, key: &str, value: Option<Value>) -> Result<(StoredSettings, Self)> {
        let (mut stored, mut overrides) = (StoredSettings::read(file)?, self.overrides.clone());
        if let Some(problem) = stored.problem.clone().filter(|_| stored.has_syntax_error) {
            return Err(Error::Setting(problem));
        }
        if value.is_some() || !stored.invalid.contains_key(key) {
            find(&DEFAULTS, key)?;
        }
        for layer in [&mut stored.valid, &mut stored.invalid, &mut overrides] {
            layer.retain(|other, _| other != key && !other.starts_with(&format!("{key}.")));
        }
        if let Some(value) = value {
            flatten(key, value, &mut stored.valid)?;
        }
        let next = Self::merge(&stored, overrides)?;
        Ok((stored, next))
    }

    fn merge(stored: &StoredSettings, overrides: Layer) -> Result<Self> {
        let mut merged = DEFAULTS.clone();
        apply(&stored.valid, &mut merged);
        apply(&overrides, &mut merged);
        let settings = typed(&merged)?;
        Ok(Self { overrides, merged, settings: Arc::new(settings), problem: stored.problem.clone() })
    }
}

/// Text stays text where the setting is text, so that a folder may be called `2024` or `no`.
pub(super) fn parse_value(key: &str, text: &str) -> Result<Value> {
    Ok(match (find(&DEFAULTS, key)?, text) {
        (_, "null") => Value::Null,
        (Value::String(_), _) => text.into(),
        _ => serde_saphyr::from_str(text).unwrap_or_else(|_| text.into()),
    })
}

pub(super) fn typed(merged: &Value) -> Result<Settings> {
    let settings: Settings = serde_path_to_error::deserialize(merged).map_err(|error| {
        Error::Setting(format!("The setting {} cannot have that value: {}.", error.path(), error.inner()))
    })?;
    settings.check()?;
    Ok(settings)
}

/// Adds `value` to `layer` key by key, refusing keys that the defaults lack.
pub(super) fn flatten(key: &str, value: Value, layer: &mut Layer) -> Result<()> {
    match (find(&DEFAULTS, key)?, value) {
        (Value::Object(_), Value::Object(section)) => {
            section.into_iter().try_for_each(|(name, value)| flatten(&format!("{key}.{name}"), value, layer))
        }
        // A section whose lines have all been commented out.
        (Value::Object(_), Value::Null) => Ok(()),
        (Value::Object(section), _) => {
            let names: Vec<_> = section.keys().map(|name| format!("{key}.{name}")).collect();
            Err(Error::Setting(format!("{key} is a section. Set one of: {}.", names.join(", "))))
        }
        (_, value) => {
            layer.insert(key.to_owned(), value);
            Ok(())
        }
    }
}

pub(super) fn apply(layer: &Layer, tree: &mut Value) {
    for (key, value) in layer {
        *key.split('.').fold(&mut *tree, |node, name| &mut node[name]) = value.clone();
    }
}

pub(super) fn find<'a>(tree: &'a Value, key: &str) -> Result<&'a Value> {
    if key.is_empty() {
        return Ok(tree);
    }
    key.split('.').try_fold(tree, |node, name| node.get(name)).ok_or_else(|| {
        let advice = match nearest_key(key) {
            Some(nearest) => format!("Did you mean {nearest}?"),
            None => "`perennial config` lists them all.".into(),
        };
        Error::Setting(format!("There is no setting {key}. {advice}"))
    })
}

fn nearest_key(key: &str) -> Option<String> {
    fn collect(prefix: &str, node: &Value, keys: &mut Vec<String>) {
        for (name, child) in node.as_object().into_iter().flatten() {
            keys.push(format!("{prefix}{name}"));
            collect(&format!("{prefix}{name}."), child, keys);
        }
    }
    let mut keys = Vec::new();
    collect("", &DEFAULTS, &mut keys);
    let key = key.to_lowercase();
    let likeness = |known: &str| {
        let last_name = known.rsplit('.').next().unwrap_or(known);
        let likeness = |name| strsim::normalized_damerau_levenshtein(&key, name);
        likeness(known).max(0.9 * likeness(last_name))
    };
    keys.into_iter()
        .filter(|known| likeness(known) >= SIMILAR_ENOUGH)
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
