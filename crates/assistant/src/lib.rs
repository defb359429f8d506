//! The one API behind the window and the command line.

mod assistant;
mod background;
mod backup;
pub mod chat;
mod erasure;
mod error;
mod event;
mod hardware;
mod home;
mod learning;
mod library;
mod logging;
mod models;
mod remembering;
mod retrieval;
mod settings;
mod status;
mod verify;
mod wording;

pub use assistant::Assistant;
pub use erasure::{ErasureTarget, Forget, format_count};
pub use error::{Error, ErrorCode, Problem, Result};
pub use event::Event;
pub use hardware::Device;
pub use learning::{
    Activity, BytePreset, ByteSettings, ByteSpeeds, Change, ControllerSettings, ExpertView, GateSettings,
    LearnReport, LearnRequest, LearningEvent, LearningSettings, LearningStatus, PoolMap, ProbeArm,
    ProbeReport, ProbeRequest, Rejection, Score, Showcase, SnapshotView, Span, Speeds, SubjectDrift,
    TuneMethod, TuneReport, TuneRequest, TuningOffer, TuningPace, TuningSettings, Verdict,
};
pub use library::{
    EmbedderFamily, Extracted, FolderState, FolderView, IndexProgress, IndexReport, IndexStage, LibraryEvent,
    LibrarySettings, Skipped,
};
pub use memory::{FilePage, FileState, FileView, FolderOptions, SetAside};
pub use models::{DownloadEvent, DownloadStage, InitRequest, ModelChoice, ModelSettings, OfferedModel};
pub use remembering::MemorySettings;
pub use retrieval::{RankWeights, RetrievalSettings, SupportSettings};
pub use settings::{LogSettings, Settings};
pub use status::{LearningSwitches, Status, TrunkKind};
pub use verify::{Damage, Verification};

/// The first call in a program's `main`. It does not return if the process was started to parse a document.
pub fn start_process() {
    ingest::become_parser_if_asked();
    engine::confine_candle();
}
