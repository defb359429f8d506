//! Which of the owner's blocks are held out, and which of those a check uses.

use std::collections::{BTreeMap, HashMap};

use memory::Block;

use super::GateSettings;
use super::blocks::{Watchlist, fingerprint};
use super::gate::ENOUGH_BLOCKS;

/// One block in this many may be held out, so that no note loses much and every part of a subject is drawn on.
const ONE_IN: i64 = 4;

pub(super) struct HeldOut {
    pub watchlist: Watchlist,
    /// Each subject's blocks and bytes so far.
    taken: HashMap<String, (usize, usize)>,
    settings: GateSettings,
}

impl HeldOut {
    pub(super) fn new(assigned: &[Block], settings: GateSettings) -> Self {
        let mut held_out = Self { watchlist: Watchlist::default(), taken: HashMap::new(), settings };
        assigned.iter().for_each(|block| held_out.add(block));
        held_out
    }

    fn add(&mut self, block: &Block) {
        self.watchlist.add(&block.text);
        let (blocks, bytes) = self.taken.entry(block.subject.clone()).or_default();
        (*blocks, *bytes) = (*blocks + 1, *bytes + block.text.len());
    }

    /// Holds a block out if the lot falls on it and its subject, of `subject_bytes` in all, has room.
    pub(super) fn offer(&mut self, block: &Block, subject_bytes: usize) -> bool {
        let (blocks, bytes) = self.taken.get(&block.subject).copied().unwrap_or_default();
        let shortest = if block.message.is_some() { 10 } else { self.settings.block_bytes / 3 };
        let wanted = fingerprint(&block.text) % ONE_IN == 0
            && (shortest..=self.settings.block_bytes).contains(&block.text.len())
            && blocks < self.settings.blocks_per_subject
            && (bytes + block.text.len()) as f64 <= self.settings.held_out_share * subject_bytes as f64
            && self.watchlist.strike_from(&block.text) == block.text;
        if wanted {
            self.add(block);
        }
        wanted
    }
}

/// At most `most` blocks, the earliest of each subject in turn, so that a check costs the same on any vault.
/// A subject that `is_read` takes several at each turn, since its gain is to be told.
pub(super) fn for_check(blocks: Vec<Block>, most: usize, is_read: impl Fn(&str) -> bool) -> Vec<Block> {
    let mut seen: BTreeMap<String, usize> = BTreeMap::new();
    let mut ranked = Vec::new();
    for block in blocks {
        let (count, read) = (seen.entry(block.subject.clone()).or_default(), is_read(&block.subject));
        ranked.push(((if read { *count / ENOUGH_BLOCKS } else { *count }, *count, !read), block));
        *count += 1;
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().take(most).map(|(_, block)| block).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capped_check_covers_every_subject_and_enough_of_the_one_read() {
        let block = |index: usize| {
            let [source, origin, text] = Default::default();
            Block {
                subject: (index / 16).to_string(),
                source,
                origin,
                text,
                message: None,
                previous_reply: None,
            }
        };
        let chosen = for_check((0..20 * 16).map(block).collect(), 32, |subject| subject == "19");
        let count =
            |subject: usize| chosen.iter().filter(|block| block.subject == subject.to_string()).count();
        assert!(
            chosen.len() == 32 && (0..20).all(|subject| count(subject) > 0) && count(19) >= ENOUGH_BLOCKS
        );
    }
}
