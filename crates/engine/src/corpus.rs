//! The text that ships with Perennial: general text for the gate, and replay text for training.

use serde::Deserialize;

use crate::Message;

#[derive(Clone, Debug)]
pub enum Piece {
    Prose(&'static str),
    /// Scored on its last turn.
    Chat(Vec<Message>),
}

macro_rules! subjects {
    ($folder:literal) => {
        subjects!($folder: "fiction" "verse" "reference" "science" "public" "everyday" "records" "languages")
    };
    ($folder:literal: $($name:literal)*) => {
        split(
            &[$(($name, include_str!(concat!("../../../assets/", $folder, "/", $name, ".txt")))),*],
            include_str!(concat!("../../../assets/", $folder, "/chat.jsonl")),
        )
    };
}

/// Text that nothing trains on, with each piece's subject.
pub fn general() -> Vec<(&'static str, Piece)> {
    subjects!("general")
}

/// Text on which training holds the model to what the untouched trunk predicts.
pub fn replay() -> Vec<(&'static str, Piece)> {
    subjects!("replay")
}

/// The first replay piece of each subject, for measuring how large a trunk's activations are.
pub(crate) fn calibration() -> Vec<&'static str> {
    let mut pieces = replay();
    pieces.dedup_by_key(|(subject, _)| *subject);
    pieces
        .into_iter()
        .filter_map(|(_, piece)| if let Piece::Prose(text) = piece { Some(text) } else { None })
        .collect()
}

fn split(prose: &[(&'static str, &'static str)], chats: &str) -> Vec<(&'static str, Piece)> {
    #[derive(Deserialize)]
    struct Line {
        messages: Vec<Message>,
    }
    let prose =
        prose.iter().flat_map(|(name, text)| text.split("\n%%\n").map(|piece| (*name, Piece::Prose(piece))));
    let chat = |line| serde_json::from_str::<Line>(line).expect("built-in chats are valid").messages;
    prose.chain(chats.lines().map(|line| ("chat", Piece::Chat(chat(line))))).collect()
}
