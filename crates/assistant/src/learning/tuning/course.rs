//! Examples made ready for one run: turned into tokens, and parted into those to train on and those held out.

use std::collections::{BTreeMap, HashSet};

use engine::{Example, Excerpt, Message, Role, Trunk};
use snapshots::Source;

use super::types::{TuneMethod, TuneRequest};
use crate::learning::blocks::fingerprint;
use crate::learning::gate::ENOUGH_BLOCKS;
use crate::learning::secrets::remove_secrets;
use crate::{Assistant, Error, Result, Skipped};

/// The fewest examples of a run: enough to judge on, and a few more to train on.
pub(super) const FEWEST: usize = ENOUGH_BLOCKS + 5;

/// No text averages more, so a pasted book is known to be too long without being turned into tokens.
const MOST_BYTES_A_TOKEN: usize = 32;

/// An example as it was given.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Case {
    /// Where in its first source it is.
    pub place: String,
    /// They end with the wanted reply, where there is one.
    pub messages: Vec<Message>,
    /// How many of them are only context. Of the rest, the assistant's are learned.
    pub context: usize,
    pub rejected: Option<String>,
    /// Forgetting any of these takes it out of the weights.
    pub sources: Vec<Source>,
}

/// Tuning reads a part of a source, so that learning does not take the whole of it as read.
pub(super) fn source(content: &str, origin: String) -> Source {
    Source { hash: format!("{content}#tuned"), origin }
}

impl Case {
    /// All that comes before the last reply.
    pub(super) fn prompt(&self) -> &[Message] {
        match self.messages.split_last() {
            Some((last, prompt)) if last.role == Role::Assistant => prompt,
            _ => &self.messages,
        }
    }

    /// The same for every copy of the prompt, whatever the reply; and never for another prompt with the same reply.
    fn lot(&self) -> i64 {
        fingerprint(&self.prompt().iter().map(|turn| turn.content.as_str()).collect::<String>())
    }

    pub(super) fn fingerprint(&self, method: TuneMethod) -> i64 {
        fingerprint(&serde_json::json!([method, self.messages, self.rejected]).to_string())
    }

    /// The case as it is trained on: without secrets in its replies, and under `card` if it has no system turn,
    /// since the model is always served with one.
    fn under(&self, card: &str) -> Self {
        let mut case = self.clone();
        let replies = case
            .messages
            .iter_mut()
            .filter(|turn| turn.role == Role::Assistant)
            .map(|turn| &mut turn.content);
        replies.chain(&mut case.rejected).for_each(|reply| *reply = remove_secrets(reply));
        if case.messages[0].role != Role::System {
            case.messages.insert(0, Message { role: Role::System, content: card.into() });
            case.context += 1;
        }
        case
    }
}

/// One step.
pub(super) struct Exercise<'a> {
    pub example: Example<'a>,
    /// What the model reads for it, and the bytes of the replies that were given.
    pub tokens: usize,
    pub bytes: usize,
    /// Its place among the course's cases.
    pub case: usize,
}

impl Exercise<'_> {
    /// What its loss is multiplied by in a mean, and what it then counts for: a demonstration its bytes.
    pub(super) fn weight(&self) -> (usize, usize) {
        match &self.example {
            Example::Demonstration(excerpt) => (excerpt.targets().len(), excerpt.bytes()),
            _ => (1, 1),
        }
    }
}

pub(super) fn count_cases(exercises: &[Exercise]) -> usize {
    exercises.iter().map(|exercise| exercise.case).collect::<HashSet<_>>().len()
}

pub(super) struct Course<'a> {
    pub method: TuneMethod,
    pub cases: Vec<Case>,
    pub training: Vec<Exercise<'a>>,
    pub held_out: Vec<Exercise<'a>>,
    pub passes: usize,
    pub skipped: Vec<Skipped>,
}

/// Why this many examples will not do, if they will not.
pub(super) fn shortfall(request: &TuneRequest, examples: usize) -> Option<String> {
    let kind = match (&request.file, request.method) {
        (Some(_), _) => "examples",
        (None, TuneMethod::Dpo) => "corrected replies",
        (None, _) => "approved or corrected replies",
    };
    (examples < FEWEST)
        .then(|| format!("Tuning needs {FEWEST} {kind}, so as to hold some out, and has {examples}."))
}

impl Course<'_> {
    pub(super) fn shortfall(&self, request: &TuneRequest) -> Option<String> {
        let unchecked = count_cases(&self.held_out) < ENOUGH_BLOCKS || self.training.is_empty();
        shortfall(request, self.cases.len() - self.skipped.len()).or(unchecked.then(|| {
            "Tuning needs more prompts that differ from each other and that it has not been trained on, so as to \
             hold some out."
                .into()
        }))
    }
}

/// Turns cases into exercises.
struct Encoder<'a, 'b> {
    assistant: &'b Assistant,
    method: TuneMethod,
    trunk: &'b Trunk,
    teacher: Option<&'a Trunk>,
    longest: usize,
}

impl<'a> Encoder<'a, '_> {
    fn exercises(&self, case: &Case, index: usize) -> engine::Result<Vec<Exercise<'a>>> {
        let (settings, prompt) = (self.assistant.settings().tuning, case.prompt());
        let texts = case.messages.iter().map(|turn| &turn.content).chain(&case.rejected);
        let tokens = texts.map(String::len).sum::<usize>() / MOST_BYTES_A_TOKEN;
        if tokens > self.longest {
            return Err(engine::Error::TooLong { tokens, limit: self.longest });
        }
        let size = |excerpt: &Excerpt| (excerpt.inputs().len(), excerpt.bytes());
        let exercise = |(tokens, bytes), example| Exercise { example, tokens, bytes, case: index };
        let reply = |text: &str, limit: usize| {
            let excerpt = self.trunk.written_excerpt(prompt, text, usize::MAX)?;
            let tokens = excerpt.inputs().len() + 1;
            if tokens > limit { Err(engine::Error::TooLong { tokens, limit }) } else { Ok(excerpt) }
        };
        Ok(match (self.teacher, case.rejected.as_ref().zip(case.messages.last())) {
            (Some(teacher), _) => {
                let reply_tokens = settings.written_tokens;
                let (tokens, _) = size(&reply("", self.longest.saturating_sub(reply_tokens))?);
                let bytes = prompt.last().map_or(0, |question| question.content.len());
                vec![exercise((tokens, bytes), Example::prompt(prompt.into(), teacher, reply_tokens))]
            }
            (None, Some((rejected, chosen))) if self.method == TuneMethod::Dpo => {
                let pair = [reply(&chosen.content, self.longest)?, reply(rejected, self.longest)?];
                let [first, second] = pair.each_ref().map(size);
                vec![exercise(
                    (first.0 + second.0, first.1 + second.1),
                    Example::preference(pair, settings.beta),
                )]
            }
            (None, _) => {
                let excerpts = self.trunk.reply_excerpts(&case.messages, case.context, self.longest)?;
                excerpts
                    .into_iter()
                    .map(|excerpt| exercise(size(&excerpt), Example::Demonstration(excerpt)))
                    .collect()
            }
        })
    }
}

impl Assistant {
    pub(super) fn course<'a>(
        &self,
        request: &TuneRequest,
        cases: Vec<Case>,
        teacher: Option<&'a Trunk>,
    ) -> Result<Course<'a>> {
        let (settings, method) = (self.settings().tuning, request.method);
        let (trunk, card) =
            (self.trunk_for(&self.current_snapshot()?.base)?, self.persona()?.instructions(&[]));
        let longest = teacher.map_or(usize::MAX, Trunk::assured_context);
        let longest = longest.min(trunk.assured_context()).min(settings.longest_tokens);
        let encoder = Encoder { assistant: self, method, trunk: &trunk, teacher, longest };

        let (mut exercises, mut usable, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        for (index, case) in cases.iter().enumerate() {
            if self.stopping() {
                return Err(Error::Cancelled);
            }
            let (place, origin) = (&case.place, &case.sources[0].origin);
            match encoder.exercises(&case.under(&card), index) {
                Ok(made) => {
                    exercises.extend(made);
                    usable.push(index);
                }
                // Cut short, it would teach a reply without its question, or one that never ends.
                Err(engine::Error::TooLong { .. }) => skipped.push(Skipped {
                    path: origin.into(),
                    reason: format!("{place} takes more than {longest} tokens (tuning.longest_tokens)."),
                }),
                Err(error) => {
                    return Err(Error::Invalid(format!(
                        "Nothing was tuned, because of {place} of {origin}. {error}"
                    )));
                }
            }
        }

        let held = self.hold_out(method, &cases, &usable)?;
        let (mut held_out, training): (Vec<_>, Vec<_>) =
            exercises.into_iter().partition(|exercise| held.contains_key(&cases[exercise.case].lot()));
        // Copies of a prompt are not independent witnesses.
        held_out.retain(|exercise| held[&cases[exercise.case].lot()] == exercise.case);
        let for_least_steps = settings.least_steps.div_ceil(training.len().max(1));
        let passes = request.passes.unwrap_or(settings.pace(method).passes.max(for_least_steps));
        Ok(Course { method, cases, training, held_out, passes, skipped })
    }

    /// Which of these cases the served adapter was trained on by this method.
    pub(super) fn were_trained(&self, method: TuneMethod, cases: &[&Case]) -> Result<Vec<bool>> {
        let held = self.held_in(&*self.current_snapshot()?)?;
        let fingerprints: Vec<_> = cases.iter().map(|case| case.fingerprint(method)).collect();
        let sources = self.database.sources_of_paragraphs(&fingerprints)?;
        Ok(sources.iter().map(|sources| sources.iter().any(|source| held.contains(source))).collect())
    }

    /// The lowest lots among the prompts never trained on, each with one of its cases. So a second run on the
    /// same examples holds out the same ones, and so does another method.
    fn hold_out(&self, method: TuneMethod, cases: &[Case], usable: &[usize]) -> Result<BTreeMap<i64, usize>> {
        let mut lots: BTreeMap<_, _> = usable.iter().map(|index| (cases[*index].lot(), *index)).collect();
        let (settings, cases): (_, Vec<_>) =
            (self.settings(), usable.iter().map(|index| &cases[*index]).collect());
        let share = (lots.len() as f64 * settings.gate.held_out_share) as usize;
        for (case, _) in cases.iter().zip(self.were_trained(method, &cases)?).filter(|(_, trained)| *trained)
        {
            lots.remove(&case.lot());
        }
        Ok(lots.into_iter().take(share.clamp(ENOUGH_BLOCKS, settings.tuning.most_held_out)).collect())
    }
}
