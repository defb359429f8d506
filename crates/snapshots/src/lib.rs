//! The weights directory: objects, manifests, HEAD, retention and verification.
//!
//! ```text
//! HEAD                          which snapshot is served
//! snapshots/<id>.json           a manifest, named by its own hash
//! snapshots/<id>.label          its name and pin, if it has any
//! snapshots/<id>.dropped        present once retention has let its objects go
//! objects/<hash>.safetensors    tensors, named by their hash
//! ```
//!
//! A file is written whole or not at all, and only after everything that it points to. Removal runs
//! the other way round. So an interruption at any point leaves at worst some unused files.

mod durable;
mod error;
mod layout;
mod manifest;
mod replacement;
mod retention;
mod verify;
mod weights;

pub use durable::{TEMPORARY_PREFIX, create_durably, write_durably};
pub use error::{Error, Result};
pub use manifest::{Base, Draft, Label, Manifest, ObjectId, Source};
pub use replacement::{move_store, remove_store};
pub use verify::{Fallback, Problem};
pub use weights::Weights;
