//! Walks and watches folders, extracts text and splits it into passages.
//!
//! A [`Walker`] finds files and a [`Watcher`] hints at changes. [`Content::load`] takes a file's bytes, a
//! [`Reader`] makes a [`Document`] of them, and [`Document::passages`] splits that. Whatever goes wrong on
//! the way is a [`Skip`], which costs that one file.

mod clean;
mod content;
mod dates;
mod document;
mod formats;
mod isolation;
mod reader;
mod sensitive;
mod skip;
mod split;
mod stamp;
mod walk;
mod watch;

pub use content::{Content, Limits};
pub use document::Document;
pub use formats::decode;
pub use isolation::become_parser_if_asked;
pub use reader::{Reader, is_quick_to_read};
pub use skip::Skip;
pub use split::Passage;
pub use stamp::{Stamp, directory_identity};
pub use walk::{BadPattern, Entry, Walker, is_ignore_file};
pub use watch::{Hint, Watcher};

/// Rises whenever the same bytes would give other passages, so that stored ones are made again.
pub const VERSION: u32 = 2;
