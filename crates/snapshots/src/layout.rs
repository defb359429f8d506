//! Where each file lies, and how it is encoded and checked.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::durable::{TEMPORARY_PREFIX, remove_durably, write_durably};
use crate::{Error, Manifest, ObjectId, Result};

pub(crate) const FORMAT: u32 = 1;
/// Short enough to type, long enough that damage never goes unnoticed.
const ID_LENGTH: usize = 12;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub current: String,
    /// For each other base model, the snapshot that was served last.
    pub parked: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

pub(crate) struct Layout {
    root: PathBuf,
}

impl Layout {
    pub fn create(root: &Path) -> Result<Self> {
        let layout = Self { root: root.to_owned() };
        for folder in [layout.snapshots(), layout.objects()] {
            fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
        }
        Ok(layout)
    }

    pub fn head(&self) -> PathBuf {
        self.root.join("HEAD")
    }

    pub fn manifest(&self, id: &str) -> PathBuf {
        self.snapshots().join(format!("{id}.json"))
    }

    pub fn label(&self, id: &str) -> PathBuf {
        self.snapshots().join(format!("{id}.label"))
    }

    pub fn dropped(&self, id: &str) -> PathBuf {
        self.snapshots().join(format!("{id}.dropped"))
    }

    pub fn object(&self, id: &ObjectId) -> PathBuf {
        self.objects().join(format!("{id}.safetensors"))
    }

    fn snapshots(&self) -> PathBuf {
        self.root.join("snapshots")
    }

    fn objects(&self) -> PathBuf {
        self.root.join("objects")
    }

    pub fn manifest_ids(&self) -> Result<Vec<String>> {
        let names = file_names(&self.snapshots())?;
        let ids = names.iter().filter_map(|name| name.strip_suffix(".json"));
        Ok(ids.filter(|id| is_hexadecimal(id, ID_LENGTH)).map(str::to_owned).collect())
    }

    pub fn object_ids(&self) -> Result<Vec<ObjectId>> {
        let names = file_names(&self.objects())?;
        let stems = names.iter().filter_map(|name| name.strip_suffix(".safetensors"));
        Ok(stems.filter_map(|stem| stem.to_owned().try_into().ok()).collect())
    }

    /// Removes what a killed writer left half written.
    pub fn remove_temporaries(&self) -> Result<()> {
        for folder in [self.root.clone(), self.snapshots(), self.objects()] {
            for name in file_names(&folder)?.iter().filter(|name| name.starts_with(TEMPORARY_PREFIX)) {
                remove(&folder.join(name))?;
            }
        }
        Ok(())
    }

    /// Every file that the store itself makes, relative to the root, with `HEAD` last. The directory may hold others.
    pub fn list_own_files(&self) -> Result<Vec<PathBuf>> {
        let mut files: Vec<_> = self.object_ids()?.iter().map(|id| self.object(id)).collect();
        for name in file_names(&self.snapshots())? {
            if let Some((id, "json" | "label" | "dropped")) = name.split_once('.')
                && is_hexadecimal(id, ID_LENGTH)
            {
                files.push(self.snapshots().join(name));
            }
        }
        files.extend(Some(self.head()).filter(|head| head.exists()));
        Ok(files.iter().filter_map(|file| file.strip_prefix(&self.root).ok()).map(Path::to_owned).collect())
    }

    /// Removes the store's directories, except any that still holds a file.
    pub fn remove_empty_directories(&self) {
        for directory in [self.objects(), self.snapshots(), self.root.clone()] {
            fs::remove_dir(directory).ok();
        }
    }

    pub fn read_object(&self, id: &ObjectId) -> Result<Vec<u8>> {
        let path = self.object(id);
        let bytes = read(&path)?.ok_or_else(|| Error::missing(&path))?;
        if ObjectId::of(&bytes) == *id { Ok(bytes) } else { Err(Error::altered(&path)) }
    }

    pub fn read_manifest(&self, id: &str) -> Result<Manifest> {
        let path = self.manifest(id);
        let bytes = read(&path)?.ok_or_else(|| Error::missing(&path))?;
        if manifest_id(&bytes) != id {
            return Err(Error::altered(&path));
        }
        Ok(Manifest { id: id.to_owned(), ..decode(&path, &bytes)? })
    }

    /// Returns the manifest as it will be read back, with its id.
    pub fn write_manifest(&self, manifest: &Manifest) -> Result<Manifest> {
        let bytes =
            serde_json::to_vec_pretty(manifest).map_err(|error| Error::io(&self.root)(error.into()))?;
        let id = manifest_id(&bytes);
        write(&self.manifest(&id), &bytes)?;
        self.read_manifest(&id)
    }
}

/// A file that changes cannot be named by its hash, so the hash is its first line. Every future
/// format keeps that line, which is how damage is told apart from a newer version.
pub(crate) fn write_sealed(path: &Path, content: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(&Versioned { format: FORMAT, content })
        .map_err(|error| Error::io(path)(error.into()))?
        + "\n";
    write(path, format!("{}\n{json}", blake3::hash(json.as_bytes())).as_bytes())
}

pub(crate) fn read_sealed<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else { return Ok(None) };
    match bytes.split_at_checked(2 * blake3::OUT_LEN + 1) {
        Some((seal, json)) if seal == format!("{}\n", blake3::hash(json)).as_bytes() => {
            decode(path, json).map(Some)
        }
        _ => Err(Error::altered(path)),
    }
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_durably(path, bytes).map_err(Error::io(path))
}

pub(crate) fn remove(path: &Path) -> Result<()> {
    remove_durably(path).map_err(Error::io(path))
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).map_err(Error::io(path)),
    }
}

fn decode<T: DeserializeOwned>(path: &Path, json: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let unreadable = |_| Error::Damaged { path: path.to_owned(), fault: "cannot be read" };
    if serde_json::from_slice::<Version>(json).map_err(unreadable)?.format > FORMAT {
        return Err(Error::NewerFormat { path: path.to_owned() });
    }
    serde_json::from_slice(json).map_err(unreadable)
}

fn is_hexadecimal(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn manifest_id(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..ID_LENGTH].to_owned()
}

fn file_names(folder: &Path) -> Result<Vec<String>> {
    let mut names: Vec<String> = fs::read_dir(folder)
        .and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        })
        .map_err(Error::io(folder))?;
    names.sort();
    Ok(names)
}
