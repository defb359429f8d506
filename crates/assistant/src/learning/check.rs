//! Scores a candidate and its parent on the same held-out blocks, for the gate to judge.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use engine::corpus::{self, Piece};
use engine::{Excerpt, Model};
use snapshots::Manifest;

use super::gate::{self, Scored};
use super::lessons::Lesson;
use super::regimen::Regimen;
use super::stored::{Marks, State};
use super::{Activity, blocks, held_out};
use crate::{Assistant, Result};

/// The pieces of each general prose subject that every check scores. The rest are its reserve.
const FIRST_ROUND_PIECES: usize = 5;
/// With its reserve, a check scores this multiple of `blocks_per_check` of the user's blocks.
const RESERVE_FACTOR: usize = 4;

struct Question {
    hash: String,
    subject: String,
    general: bool,
    fresh: bool,
    /// Scored only when the first round is inconclusive.
    reserve: bool,
    excerpts: Arc<[Excerpt]>,
}

fn reads(lessons: &[Lesson], subject: &str) -> bool {
    lessons.iter().any(|lesson| lesson.block.subject == subject)
}

/// The parent's drift on `subject` in `blocks`, in nats per byte.
fn get_inherited_drift(blocks: &[Scored], subject: &str) -> f64 {
    let blocks = || blocks.iter().filter(|block| block.subject == subject);
    let bytes: usize = blocks().map(|block| block.bytes).sum();
    blocks().map(|block| block.parent - block.reference).sum::<f64>() / bytes.max(1) as f64
}

impl Assistant {
    /// The losses of a candidate that has read `lessons`, and the marks that go with it into a snapshot.
    /// The reserve blocks are scored too if `is_inconclusive` holds for the first round.
    pub(super) fn check(
        &self,
        candidate: &mut Model,
        parent: &Manifest,
        lessons: &[Lesson],
        is_inconclusive: impl Fn(&[Scored]) -> bool,
    ) -> Result<(Vec<Scored>, Marks)> {
        let (reserve, questions): (Vec<_>, Vec<_>) =
            self.questions(parent, lessons)?.into_iter().partition(|question| question.reserve);
        let State { marks, controller, .. } = State::of(parent)?;
        let arithmetic = candidate.hardware().arithmetic();
        let inherited = Some(marks).filter(|marks| marks.device == arithmetic);
        let Marks { own: inherited, mut reference, .. } = inherited.unwrap_or_default();
        let mut parent_model = self.open_beside(parent, candidate)?;

        let mut score_block = |Question { hash, subject, general, fresh, excerpts, .. }: &Question| {
            let untouched = |model: &Model| {
                excerpts.iter().map(|excerpt| model.untouched_loss(excerpt)).sum::<Result<f64, _>>()
            };
            let loss_of = |model: &mut Model| {
                excerpts.iter().map(|excerpt| model.loss(excerpt)).sum::<Result<f64, _>>()
            };
            let before = match inherited.get(hash) {
                Some(loss) => *loss,
                // A first snapshot is the untouched trunk, whose output for general text is on disk.
                None if *general && parent.parent.is_none() => untouched(&parent_model)?,
                None => loss_of(&mut parent_model)?,
            };
            let against = match reference.get(hash) {
                Some(loss) => *loss,
                None if *general && parent.parent.is_some() => untouched(&parent_model)?,
                None => before,
            };
            Ok::<_, crate::Error>(Scored {
                subject: subject.clone(),
                read: reads(lessons, subject),
                fresh: *fresh,
                bytes: excerpts.iter().map(Excerpt::bytes).sum(),
                reference: against,
                parent: before,
                candidate: loss_of(candidate)?,
            })
        };
        let mut scored = Vec::new();
        for question in &questions {
            self.announce(Activity::Checking { done: scored.len(), total: questions.len() });
            scored.push(score_block(question)?);
        }
        if is_inconclusive(&scored) {
            for question in &reserve {
                self.announce(Activity::Checking {
                    done: scored.len(),
                    total: questions.len() + reserve.len(),
                });
                let mut block = score_block(question)?;
                if !question.general {
                    // It has no stored reference. Taking the parent as one would dilute the drift so far.
                    let drift = get_inherited_drift(&scored[..questions.len()], &block.subject);
                    block.reference = block.parent - drift * block.bytes as f64;
                }
                scored.push(block);
            }
        }

        // Where the candidate is the best yet at one of the owner's subjects, it becomes the reference.
        let best = |blocks: Vec<&Scored>| {
            blocks.iter().map(|block| block.candidate - block.reference).sum::<f64>() < 0.0
        };
        let first_round = &scored[..questions.len()];
        let is_best: HashMap<_, _> = gate::by_subject(first_round)
            .into_iter()
            .map(|(subject, blocks)| (subject, best(blocks)))
            .collect();
        let (best_overall, mut own) = (best(first_round.iter().collect()), BTreeMap::new());
        for (question, block) in questions.iter().zip(first_round) {
            let replaces = if controller.young {
                best_overall
            } else {
                !question.general && is_best[block.subject.as_str()]
            };
            reference.insert(question.hash.clone(), if replaces { block.candidate } else { block.reference });
            own.insert(question.hash.clone(), block.candidate);
        }
        let marks = Marks { device: arithmetic.into(), own, reference };
        Ok((scored, marks))
    }

    pub(super) fn tokens_in_a_check(&self, parent: &Manifest) -> Result<usize> {
        let questions = self.questions(parent, &[])?;
        Ok(questions
            .iter()
            .filter(|question| !question.reserve)
            .flat_map(|question| &*question.excerpts)
            .map(|excerpt| excerpt.inputs().len())
            .sum())
    }

    fn questions(&self, parent: &Manifest, lessons: &[Lesson]) -> Result<Vec<Question>> {
        let (trunk, regimen) = (self.trunk_for(&parent.base)?, Regimen::of(parent, &self.settings())?);
        // Not the window of training, which may change: marks are compared from snapshot to snapshot.
        let (window, mut questions) = (trunk.assured_context(), Vec::new());
        let mut piece_counts = HashMap::<_, usize>::new();
        for (subject, piece) in corpus::general().into_iter().filter(|_| !regimen.byte) {
            let piece_count = *piece_counts.entry(subject).and_modify(|count| *count += 1).or_insert(1);
            let (hash, reserve) = match &piece {
                Piece::Prose(text) => (blocks::hash(text), piece_count > FIRST_ROUND_PIECES),
                Piece::Chat(messages) => (blocks::hash(&serde_json::json!(messages).to_string()), false),
            };
            let excerpts = trunk.built_in_excerpt(&piece, window)?.into_iter().collect();
            let subject = format!("general {subject}");
            questions.push(Question { hash, subject, general: true, fresh: false, reserve, excerpts });
        }

        let mut own = self.database.held_out_blocks()?;
        own.extend(lessons.iter().flat_map(|lesson| lesson.held_out.iter().cloned()));
        let own = held_out::for_check(own, RESERVE_FACTOR * regimen.blocks_per_check, |subject| {
            reads(lessons, subject)
        });
        let root = self.root_of(parent)?;
        let mut kept = self.learning.excerpts.lock();
        let mut earlier = std::mem::take(&mut *kept);
        for (index, block) in own.into_iter().enumerate() {
            let hash =
                blocks::hash(&format!("{}{}", block.previous_reply.as_deref().unwrap_or(""), block.text));
            let key = format!("{root} {hash}");
            let excerpts = match earlier.remove(&key) {
                Some(known) => known,
                None => blocks::excerpts(&trunk, &block, window)?.into(),
            };
            let fresh = lessons.iter().any(|lesson| lesson.held_out.contains(&block));
            let reserve = index >= regimen.blocks_per_check;
            if !reserve {
                kept.insert(key, excerpts.clone());
            }
            questions.push(Question {
                hash,
                subject: block.subject,
                general: false,
                fresh,
                reserve,
                excerpts,
            });
        }
        questions.retain(|question| !question.excerpts.is_empty());
        Ok(questions)
    }
}
