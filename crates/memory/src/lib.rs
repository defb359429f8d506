//! The database: chats, claims, passages and hybrid search.

mod chats;
mod checksums;
mod claims;
mod database;
mod error;
mod keywords;
mod learning;
mod library;
mod migrations;
mod opening;

pub use chats::{
    Chat, ExportedClaim, Feedback, GAP, Grounds, HistoryExtras, HistoryTurn, ImportedHistory, LearnableTurn,
    MEMORIES_CHAT, Message, NewMessage, NoteSelection, Notice, Origin, RatedReply, Rating, Redaction,
    ReplyContent, ReplyInput, Selection, Source, SourceReference, Speaker, TurnRecord,
};
pub use claims::{Claim, Statement, UnreadTurn};
pub use database::Database;
pub use error::{Error, Result};
pub use learning::{Block, Learned, SetAside};
pub use library::{
    FileChange, FilePage, FileState, FileVersion, FileView, Filter, Folder, FolderId, FolderOptions,
    KnownFile, Lines, NewPassage, Note, Passage, PassageId, Reading, Unembedded,
};
