//! Turns material into lessons: files are read a batch at a time, subjects in rotation, without what is
//! held out or already known.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use memory::Block;

use super::blocks::{self, TELLING_LENGTH, fingerprint, letters, packed, paragraphs};
use super::held_out::HeldOut;
use super::material::{Content, Item, Material};
use super::secrets::remove_secrets;
use crate::{Assistant, Result, Skipped};

/// One source, or one part of a long one.
pub(super) struct Lesson {
    /// The text to train on. Its `source` is the content's hash, with `#n` after it for all but the last part.
    pub block: Block,
    /// What was newly held out of it.
    pub held_out: Vec<Block>,
    /// Its share of the material's size.
    pub size: usize,
    /// How many lessons came before it in its run.
    pub index: usize,
    /// Whether it is new through and through: only then can it supply held-out text.
    fresh: bool,
}

/// The hash of the whole source that a part belongs to.
pub(crate) fn whole(source: &str) -> &str {
    source.split('#').next().unwrap_or(source)
}

#[derive(Default)]
struct Queue {
    items: Vec<Item>,
    opened: VecDeque<Lesson>,
    given: usize,
    total: usize,
}

pub(super) struct Lessons<'a> {
    assistant: &'a Assistant,
    material: Material,
    /// The current pass, by subject, and how many follow it.
    queues: BTreeMap<String, Queue>,
    passes_left: usize,
    part_bytes: usize,
    given: usize,
    peeked: Option<Lesson>,
    held_out: HeldOut,
    /// Sources whose paragraphs the weights already hold, and that are not to be read again.
    known: HashSet<String>,
    /// For each origin, the contents that any snapshot has read there.
    versions: HashMap<String, HashSet<String>>,
    /// Files opened in this pass: copies are read once.
    opened: HashSet<String>,
    pub skipped: Vec<Skipped>,
}

impl<'a> Lessons<'a> {
    pub(super) fn new(
        assistant: &'a Assistant,
        mut material: Material,
        known: HashSet<String>,
        (passes, part_bytes): (usize, usize),
    ) -> Result<Self> {
        // Shuffled, so that no save is all of one topic; by name, so that it is the same wherever they lie.
        material.items.sort_by_cached_key(|item| match &item.content {
            Content::File(path, _) => fingerprint(&path.file_name().unwrap_or_default().to_string_lossy()),
            Content::Turn(turn) => -turn.id,
        });
        let held_out = HeldOut::new(&assistant.database.held_out_blocks()?, assistant.settings().gate);
        let mut versions: HashMap<_, HashSet<_>> = HashMap::new();
        for source in assistant.weights.history().iter().flat_map(|snapshot| &snapshot.sources) {
            versions.entry(source.origin.clone()).or_default().insert(whole(&source.hash).to_owned());
        }
        let (queues, opened, skipped) = Default::default();
        Ok(Self {
            assistant,
            material,
            queues,
            passes_left: passes,
            part_bytes,
            given: 0,
            peeked: None,
            held_out,
            known,
            versions,
            opened,
            skipped,
        })
    }

    /// The size of what has not been given out yet.
    pub(super) fn remaining(&self) -> usize {
        let pass: usize =
            self.material.items.iter().take_while(|_| self.passes_left > 0).map(|item| item.bytes).sum();
        self.queues.values().map(|queue| queue.total.saturating_sub(queue.given)).sum::<usize>()
            + self.passes_left * pass
            + self.peeked.as_ref().map_or(0, |lesson| lesson.size)
    }

    /// Passes over the first `count` lessons, and tells whether any are left.
    pub(super) fn skip(&mut self, count: usize) -> Result<bool> {
        while self.given < count && self.next_lesson()?.is_some() {}
        self.peeked = self.next_lesson()?;
        Ok(self.peeked.is_some())
    }

    fn begin_pass(&mut self) {
        self.passes_left -= 1;
        self.opened.clear();
        for item in &self.material.items {
            let queue = self.queues.entry(item.subject.clone()).or_default();
            queue.total += item.bytes;
            queue.items.push(item.clone());
        }
    }

    /// The next lessons, about `bytes` of text; none when all is read.
    pub(super) fn next_batch(&mut self, bytes: usize) -> Result<Vec<Lesson>> {
        let (mut batch, mut size) = (Vec::new(), 0);
        // A small remainder goes along: it would not be worth a check of its own.
        while (size < bytes || self.remaining() < bytes / 3)
            && !self.assistant.stopping()
            && let Some(lesson) = self.next_lesson()?
        {
            size += lesson.block.text.len();
            batch.push(lesson);
        }
        // All are assigned before any is struck from, so that a copy earlier in the batch is caught too.
        batch.iter_mut().filter(|lesson| lesson.fresh).for_each(|lesson| self.hold_out_from(lesson));
        for lesson in &mut batch {
            lesson.block.text = self.held_out.watchlist.strike_from(&lesson.block.text);
        }
        Ok(batch)
    }

    /// Gives out no more of this source.
    pub(super) fn drop_source(&mut self, Block { source, origin, .. }: &Block) {
        let hash = whole(source);
        self.material.items.retain(|item| item.origin != *origin);
        self.queues
            .values_mut()
            .for_each(|queue| queue.opened.retain(|lesson| whole(&lesson.block.source) != hash));
    }

    fn hold_out_from(&mut self, lesson: &mut Lesson) {
        let (most, block) = (self.assistant.settings().gate.block_bytes, &mut lesson.block);
        let subject_bytes = self.material.subject_bytes[&block.subject];
        let text = std::mem::take(&mut block.text);
        let pieces = if block.message.is_some() { vec![text] } else { packed(paragraphs(&text, most), most) };
        for text in pieces {
            let piece = Block { text, ..block.clone() };
            match self.held_out.offer(&piece, subject_bytes) {
                true => lesson.held_out.push(piece),
                false => block.text.push_str(&piece.text),
            }
        }
    }

    /// From the subject that is furthest behind.
    fn next_lesson(&mut self) -> Result<Option<Lesson>> {
        if self.peeked.is_some() {
            return Ok(self.peeked.take());
        }
        loop {
            self.queues.retain(|_, queue| !queue.items.is_empty() || !queue.opened.is_empty());
            if self.queues.is_empty() && self.passes_left > 0 {
                self.begin_pass();
            }
            let progress = |queue: &Queue| queue.given as f64 / queue.total.max(1) as f64;
            let behind = self.queues.iter().min_by(|a, b| progress(a.1).total_cmp(&progress(b.1)));
            let Some(subject) = behind.map(|(subject, _)| subject.clone()) else { return Ok(None) };
            let mut queue = self.queues.remove(&subject).unwrap_or_default();
            if queue.opened.is_empty()
                && let Some(item) = queue.items.pop()
            {
                let bytes = item.bytes;
                queue.opened = self.open(item)?;
                queue.total -= if queue.opened.is_empty() { bytes } else { 0 };
            }
            let lesson = queue.opened.pop_front();
            queue.given += lesson.as_ref().map_or(0, |lesson| lesson.size);
            self.queues.insert(subject, queue);
            if let Some(lesson) = lesson {
                self.given += 1;
                return self.without_known(Lesson { index: self.given - 1, ..lesson }).map(Some);
            }
        }
    }

    fn open(&mut self, item: Item) -> Result<VecDeque<Lesson>> {
        let (hash, parts, message, previous_reply) = match (item.hash(), item.content) {
            (hash, Content::Turn(turn)) => (
                hash.unwrap_or_default(),
                vec![remove_secrets(&turn.text)],
                Some(turn.id),
                turn.previous_reply,
            ),
            (_, Content::File(path, _)) => match self.assistant.read_for_learning(&path) {
                Ok(file)
                    if self.assistant.is_excluded(&path)?
                        || self.assistant.database.is_excluded_content(&file.hash)? =>
                {
                    let reason = "It was forgotten. Let it back in to have it read.".into();
                    self.skipped.push(Skipped { path, reason });
                    return Ok(VecDeque::new());
                }
                Ok(file) => {
                    let most = self.assistant.settings().gate.block_bytes;
                    (
                        file.hash,
                        packed(paragraphs(&remove_secrets(&file.text), most), self.part_bytes),
                        None,
                        None,
                    )
                }
                Err(skipped) => {
                    self.skipped.push(skipped);
                    return Ok(VecDeque::new());
                }
            },
        };
        if !self.opened.insert(hash.clone()) {
            return Ok(VecDeque::new());
        }
        let count = parts.len();
        let lesson = |(index, text)| {
            let source = if index + 1 == count { hash.clone() } else { format!("{hash}#{index}") };
            let (subject, origin, previous_reply) =
                (item.subject.clone(), item.origin.clone(), previous_reply.clone());
            let block = Block { subject, source, origin, text, message, previous_reply };
            Lesson { block, held_out: Vec::new(), size: item.bytes / count, index: 0, fresh: false }
        };
        Ok(parts
            .into_iter()
            .enumerate()
            .map(lesson)
            .filter(|lesson| !self.known.contains(&lesson.block.source))
            .collect())
    }

    /// Of an edited note, only the new paragraphs are learned.
    fn without_known(&self, mut lesson: Lesson) -> Result<Lesson> {
        let pieces = paragraphs(&lesson.block.text, self.assistant.settings().gate.block_bytes);
        let fingerprints: Vec<i64> = pieces.iter().map(|piece| blocks::fingerprint(piece)).collect();
        let sources = self.assistant.database.sources_of_paragraphs(&fingerprints)?;
        // Short paragraphs, such as a code fence or "Notes:", recur in unrelated files and prove nothing.
        let telling = |piece: &str| lesson.block.message.is_some() || letters(piece).len() >= TELLING_LENGTH;
        let known = |sources: &[String]| {
            sources.iter().any(|source| self.known.contains(source) || self.known.contains(whole(source)))
        };
        let paired = || pieces.iter().copied().zip(&sources);
        // An edit may leave no paragraph as it was, and still be nearly the text that was trained on.
        let versions = self.versions.get(&lesson.block.origin).filter(|_| lesson.block.message.is_none());
        let edited =
            versions.is_some_and(|hashes| hashes.iter().any(|hash| hash != whole(&lesson.block.source)));
        lesson.fresh = !edited && !paired().any(|(piece, sources)| telling(piece) && !sources.is_empty());
        if paired().any(|(piece, sources)| telling(piece) && known(sources)) {
            lesson.block.text =
                paired().filter(|(_, sources)| !known(sources)).map(|(piece, _)| piece).collect();
        }
        Ok(lesson)
    }
}
