//! What learning promises, on both trunks: a miniature pretrained one and the tiny byte one.

mod erasure;
mod erasure_sequences;
mod gating;
mod secrets;
mod sequences;
mod tuning;
mod undoing;

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Deref};
use std::sync::Arc;

use assistant::{Assistant, InitRequest, LearnReport, LearnRequest, SnapshotView};
use serde_json::Value;

use crate::support::{Sandbox, files_under, models};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Pretrained,
    Byte,
}

const BOTH: [Kind; 2] = [Kind::Pretrained, Kind::Byte];

struct Home {
    assistant: Arc<Assistant>,
    sandbox: Sandbox,
}

impl Home {
    fn new(kind: Kind) -> Self {
        let sandbox = Sandbox::empty();
        let home =
            Self { assistant: Assistant::open(Some(sandbox.path("home")), &[]).unwrap().into(), sandbox };
        home.set("models.folder", models::shared_folder().to_str().unwrap());
        home.set("learning.settle_seconds", "0");
        home.set("learning.on_battery", "true");
        home.set("chat.reply_tokens", "4");
        // So that a few pages are enough to hold some out.
        home.set("gate.block_bytes", "200");
        home.set("gate.held_out_share", "0.2");
        home.sandbox.write_garden("unseen", 900..901);
        match kind {
            Kind::Byte => home.start_from_nothing(Some("tiny")),
            Kind::Pretrained => home
                .init(&InitRequest { model: Some(models::miniature().to_str().unwrap().into()), bits: None }),
        }
        .unwrap();
        home
    }

    fn reopened(self) -> Self {
        let Self { assistant, sandbox } = self;
        drop(assistant);
        Self { assistant: Assistant::open(Some(sandbox.path("home")), &[]).unwrap().into(), sandbox }
    }

    fn set(&self, key: &str, value: &str) {
        self.set_setting_text(key, value).unwrap();
    }

    fn request(&self, path: &str) -> LearnRequest {
        LearnRequest { paths: vec![self.sandbox.path(path)], ..LearnRequest::default() }
    }

    /// Writes pages of a garden log into a folder, and learns them.
    fn learn_garden(&self, folder: &str, pages: std::ops::Range<u64>) -> LearnReport {
        self.sandbox.write_garden(folder, pages);
        let report = self.learn(&self.request(folder)).unwrap();
        assert!(report.accepted, "{}", report.reason);
        report
    }

    fn say(&self, chat: &str, text: &str) {
        self.send(chat, text, &mut |_| ControlFlow::Continue(())).unwrap();
    }

    fn loss(&self) -> f64 {
        self.score(&[self.sandbox.path("unseen")]).unwrap()[0].nats_per_byte
    }

    fn current(&self) -> SnapshotView {
        self.snapshots().unwrap().into_iter().find(|snapshot| snapshot.current).unwrap()
    }

    fn manifest(&self, id: &str) -> Value {
        let weights = snapshots::Weights::open(&self.sandbox.path("home/weights")).unwrap();
        serde_json::to_value(&*weights.manifest(id).unwrap()).unwrap()
    }

    /// Everything that the current snapshot's future depends on.
    fn model(&self) -> [Value; 3] {
        let manifest = self.manifest(&self.current().id);
        [&manifest["objects"], &manifest["state"]["pool"], &manifest["state"]["controller"]].map(Value::clone)
    }

    fn objects_on_disk(&self) -> BTreeSet<String> {
        let files = files_under(&self.sandbox.path("home/weights/objects"));
        files.iter().map(|path| path.file_stem().unwrap().to_str().unwrap().into()).collect()
    }

    fn held_out(&self) -> Vec<memory::Block> {
        memory::Database::open(&self.sandbox.path("home/perennial.db")).unwrap().held_out_blocks().unwrap()
    }
}

impl Deref for Home {
    type Target = Assistant;

    fn deref(&self) -> &Assistant {
        &self.assistant
    }
}
