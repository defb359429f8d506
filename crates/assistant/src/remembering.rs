//! Turning the owner's messages into claims, and letting them look after those.

use memory::{Claim, MEMORIES_CHAT, Statement, UnreadTurn};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::chat::ChatEvent;
use crate::settings::within;
use crate::wording::{person, statements, words};
use crate::{Assistant, Error, Event, Result};

const BATCH: u32 = 256;
/// Enough replies to tell a form of address from a passing mention.
const REPLIES_FOR_NAME: u32 = 50;

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct MemorySettings {
    pub remember: bool,
    pub longest_message: usize,
}

impl MemorySettings {
    pub(crate) fn check(&self) -> Result<()> {
        within("memory.longest_message", self.longest_message, 100..=100_000)
    }
}

impl Assistant {
    /// A page of the claims that hold every word of `query`, history included.
    pub fn memories(&self, query: &str, offset: usize, limit: usize) -> Result<Vec<Claim>> {
        let [offset, limit] = [offset, limit].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        Ok(self.database.list_claims(query, offset, limit)?)
    }

    /// Remembers `text` as one standing fact, whatever `memory.remember` says.
    pub fn add_memory(&self, text: &str) -> Result<Claim> {
        self.store_memory(text, None)
    }

    /// Puts `text` in a memory's place. The old wording stays as history.
    pub fn edit_memory(&self, id: i64, text: &str) -> Result<Claim> {
        self.store_memory(text, Some(&self.memory(id)?))
    }

    fn store_memory(&self, text: &str, replaced: Option<&Claim>) -> Result<Claim> {
        self.require_writer()?;
        let (text, longest) = (text.trim(), self.settings().memory.longest_message);
        if text.is_empty() || text.len() > longest {
            return Err(Error::Invalid(format!(
                "A memory needs some words, and at most {longest} characters."
            )));
        }
        let id = self.database.add_memory(&read_added_memory(text), replaced)?.ok_or_else(no_such_memory)?;
        self.emit(Event::Chat(ChatEvent::MemoriesChanged));
        self.memory(id)
    }

    /// A pinned memory ranks higher, and the model has it in mind in every chat.
    pub fn pin_memory(&self, id: i64, pinned: bool) -> Result<()> {
        self.require_writer()?;
        self.database.pin_claim(id, pinned)?.then_some(()).ok_or_else(no_such_memory)?;
        self.emit(Event::Chat(ChatEvent::MemoriesChanged));
        Ok(())
    }

    /// Reads the messages that wait for it, including any left by a kill. Returns how many claims they gave.
    pub(crate) fn remember_pending(&self) -> Result<usize> {
        let mut kept = 0;
        loop {
            let turns = self.database.unread_turns(BATCH)?;
            if turns.is_empty() {
                break;
            }
            let readings: Vec<_> = turns.iter().map(|turn| (turn.id, self.read_turn(turn))).collect();
            kept += self.database.add_claims(&readings)?;
        }
        if kept > 0 {
            self.emit(Event::Chat(ChatEvent::MemoriesChanged));
        }
        Ok(kept)
    }

    /// Embeds the claims that are new, or were embedded by another model. Vectors follow from what
    /// is stored and are tagged with their maker, so any process may fill them in.
    pub(crate) fn catch_up_vectors(&self) -> Result<()> {
        if !self.uses_vectors() {
            return Ok(());
        }
        let embedder = self.embedder_identity()?;
        loop {
            let claims = self.database.unembedded_claims(&embedder, BATCH)?;
            if claims.is_empty() || self.stopping() {
                return Ok(());
            }
            let texts: Vec<_> = claims.iter().map(|claim| with_cue(&claim.statement)).collect();
            let vectors = self.embed_passages(&texts.iter().map(String::as_str).collect::<Vec<_>>())?;
            if self.embedder_identity()? != embedder {
                return Ok(());
            }
            self.database.store_claim_vectors(&embedder, &claims, &vectors)?;
        }
    }

    /// The name in `text` that is the owner's: by the persona card, by their own word, or by how
    /// they were addressed in remembered chats.
    pub(crate) fn owner_named_in(&self, text: &str) -> Result<Option<String>> {
        let mut known = self.persona()?.user.name;
        for claim in self.database.claims_on("name", 1)? {
            known = format!("{known} {}", words::names(&claim.statement.text).collect::<Vec<_>>().join(" "));
        }
        let capitalised = |word: &&str| word.starts_with(char::is_uppercase) && words::term(word).is_some();
        for name in words::words(words::start_of(text, BATCH as usize)).filter(capitalised) {
            let is_owner = match known.trim() {
                "" => {
                    person::addressee(&self.database.replies_alone_with(name, REPLIES_FOR_NAME)?).as_deref()
                        == Some(name)
                }
                known => words::words(known).next() == Some(name),
            };
            if is_owner {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }

    fn read_turn(&self, turn: &UnreadTurn) -> Vec<Statement> {
        if turn.chat == MEMORIES_CHAT {
            return vec![read_added_memory(&turn.text)];
        }
        // A long message is pasted rather than said; only its opening paragraph is the owner's own.
        let longest = self.settings().memory.longest_message;
        let said = match turn.text.len() <= longest {
            true => &turn.text,
            false => turn.text.lines().next().filter(|opening| opening.len() <= longest).unwrap_or_default(),
        };
        let message = turn.previous_message.as_deref().filter(|text| text.len() <= longest);
        statements::statements(said, statements::Preceding { message, reply: turn.previous_reply.as_deref() })
    }

    pub(crate) fn memory(&self, id: i64) -> Result<Claim> {
        self.database.claims(&[id])?.pop().ok_or_else(no_such_memory)
    }
}

fn read_added_memory(text: &str) -> Statement {
    Statement { standing: true, ..statements::read(text, None) }
}

/// A statement as it is embedded and reranked.
pub(crate) fn with_cue(statement: &Statement) -> String {
    statement.cue.as_ref().map_or_else(|| statement.text.clone(), |cue| format!("{cue} {}", statement.text))
}

fn no_such_memory() -> Error {
    Error::NotFound("There is no such memory; it may have been deleted.".into())
}
