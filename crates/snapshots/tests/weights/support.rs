use std::fs;
use std::path::PathBuf;

use perennial_snapshots::{Base, Draft, ObjectId, Result, Weights};
use serde_json::json;
use tempfile::TempDir;

pub const OBJECT_BYTES: u64 = 100;

pub struct Directory {
    pub weights: Weights,
    folder: TempDir,
}

impl Directory {
    pub fn new() -> Self {
        // These tests sync thousands of files, which costs nothing on a file system in memory.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        Self { weights: Weights::open(folder.path()).unwrap(), folder }
    }

    /// A line of snapshots: each shares object 0, and has one object of its own, numbered from 1.
    pub fn with_line(length: u8) -> (Self, Vec<String>) {
        let directory = Self::new();
        let ids = (1..=length).map(|own| directory.save(&[0, own]).unwrap()).collect();
        (directory, ids)
    }

    /// Commits a child of the current snapshot.
    pub fn save(&self, objects: &[u8]) -> Result<String> {
        let parent = self.weights.head();
        let model = parent.as_ref().map_or("first", |parent| &parent.base.model);
        self.commit(model, parent.as_ref().map(|parent| parent.id.clone()), objects)
    }

    pub fn commit(&self, model: &str, parent: Option<String>, objects: &[u8]) -> Result<String> {
        let put = |(slot, &number)| Ok((format!("expert.{slot}"), self.weights.put_object(&object(number))?));
        let draft = Draft {
            parent,
            base: base(model),
            objects: objects.iter().enumerate().map(put).collect::<Result<_>>()?,
            state: json!({ "rate": 0.1 + 0.2 }),
            verdict: json!(null),
            sources: Vec::new(),
        };
        Ok(self.weights.commit(draft)?.id.clone())
    }

    /// Forgets all that is in memory, as a new process would.
    pub fn reopen(&mut self) {
        self.weights = Weights::open(self.folder.path()).unwrap();
    }

    pub fn current(&self) -> String {
        self.weights.head().unwrap().id.clone()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn manifest_path(&self, id: &str) -> PathBuf {
        self.path(&format!("snapshots/{id}.json"))
    }

    pub fn object_path(&self, number: u8) -> PathBuf {
        self.path(&format!("objects/{}.safetensors", ObjectId::of(&object(number))))
    }

    pub fn stored_objects(&self) -> Vec<u8> {
        let files = fs::read_dir(self.path("objects")).unwrap();
        let mut numbers: Vec<_> = files.map(|file| fs::read(file.unwrap().path()).unwrap()[0]).collect();
        numbers.sort();
        numbers
    }
}

pub fn object(number: u8) -> Vec<u8> {
    vec![number; OBJECT_BYTES as usize]
}

pub fn base(model: &str) -> Base {
    Base { model: model.into(), revision: "abc".into(), bits: 8 }
}
