//! Records what a reply was written from: each claim and note in its prompt that it does not cite, with the
//! sentences that repeat it. Erasure later works from this record alone.

use std::ops::Range;

use memory::{Claim, Grounds, Message, Origin, ReplyInput, Source};

use crate::wording::words::{self, Terms};
use crate::{Assistant, Result};

/// Earlier messages past this many bytes cannot have been in the prompt.
const MAX_HISTORY_BYTES: usize = 50_000;
/// The messages that a reply is taken to follow on from when its prompt is not known.
const ASSUMED_HISTORY_LENGTH: usize = 8;
/// A note's sentence needs this many terms to be recognised by them, and not only by its names and numbers.
const MIN_SENTENCE_TERMS: usize = 3;

/// What a prompt held beside the chat.
#[derive(Default)]
pub(super) struct PromptSources {
    /// The claims on the persona card.
    pub card_claims: Vec<Claim>,
    pub evidence: Vec<Source>,
}

/// The sets of terms by which a repeat of `text` is recognised: its names and numbers, and, if they are at least
/// `min_terms`, all of its terms other than those of `topic`.
fn select_keys(text: &str, topic: Option<&str>, min_terms: usize) -> Vec<Terms> {
    let numbers = words::words(text).filter(|word| word.len() > 1 && word.contains(char::is_numeric));
    let specific = words::names(text).chain(numbers).filter_map(words::term).collect();
    let all = &words::terms(text) - &words::terms(topic.unwrap_or_default());
    [specific].into_iter().chain((all.len() >= min_terms).then_some(all)).collect()
}

/// `history` ends with the message that is answered.
pub(super) fn trace_inputs(
    text: &str,
    grounds: &Grounds,
    history: &[&Message],
    prompt: &PromptSources,
) -> Vec<ReplyInput> {
    let Some((question, earlier)) = history.split_last() else { return Vec::new() };
    let sentences: Vec<(Range<usize>, Terms)> =
        words::sentences(text).into_iter().map(|span| (span.clone(), words::terms(&text[span]))).collect();
    let cited_origins: Vec<_> = grounds.sources.iter().map(Source::get_origin).collect();
    let cited_terms: Terms = grounds.sources.iter().flat_map(|source| words::terms(&source.text)).collect();
    let explained_terms = &cited_terms | &words::terms(words::start_of(&question.text, MAX_HISTORY_BYTES));

    let mut inputs: Vec<ReplyInput> = Vec::new();
    // A sentence repeats a key if it holds over `min_share` of the key's terms that `explained` lacks.
    let mut add_input = |origin: Origin, keys: Vec<Terms>, explained: &Terms, min_share: f32| {
        let keys: Vec<_> = keys.iter().map(|key| key - explained).filter(|key| !key.is_empty()).collect();
        let repeating =
            sentences.iter().filter(|(_, terms)| keys.iter().any(|key| words::share(key, terms) > min_share));
        let input = ReplyInput { origin, spans: repeating.map(|(span, _)| span.clone()).collect() };
        let has_effect = !input.spans.is_empty() || !grounds.thinking.is_empty();
        if has_effect && !cited_origins.contains(&input.origin) && !inputs.contains(&input) {
            inputs.push(input);
        }
    };
    let describe_claim = |Claim { id, chat, statement, .. }: &Claim| {
        let keys = select_keys(&statement.text, statement.topic.as_deref(), 1);
        (Origin::Chat { chat: chat.clone(), claim: Some(*id) }, keys)
    };
    let describe_source = |source: &Source| {
        let min_terms = if source.path.is_some() { MIN_SENTENCE_TERMS } else { 1 };
        let sentences = words::sentences(&source.text).into_iter();
        (
            source.get_origin(),
            sentences.flat_map(|span| select_keys(&source.text[span], None, min_terms)).collect(),
        )
    };

    for (origin, keys) in question.remembered.iter().map(describe_claim) {
        add_input(origin, keys, &cited_terms, 0.3);
    }
    for (origin, keys) in prompt.evidence.iter().map(describe_source) {
        add_input(origin, keys, &explained_terms, 0.5);
    }
    let evidence_terms = prompt.evidence.iter().flat_map(|source| words::terms(&source.text));
    let explained_terms: Terms = evidence_terms.chain(explained_terms).collect();
    let mut history_bytes = 0;
    let recent = earlier.iter().rev().take_while(|message| {
        history_bytes += message.text.len();
        history_bytes <= MAX_HISTORY_BYTES
    });
    let in_history = recent.flat_map(|message| {
        message
            .remembered
            .iter()
            .map(describe_claim)
            .chain(message.grounds.sources.iter().map(describe_source))
    });
    for (origin, keys) in prompt.card_claims.iter().map(describe_claim).chain(in_history) {
        add_input(origin, keys, &explained_terms, 0.5);
    }
    inputs
}

impl Assistant {
    /// Gives each reply that was imported, or stored in format 1, the inputs that its place in its chat implies.
    pub(crate) fn record_missing_inputs(&self) -> Result<()> {
        let (replies, mut traced) = (self.database.list_replies_without_inputs()?, Vec::new());
        let card_claims = self.list_card_claims()?;
        for in_chat in replies.chunk_by(|left, right| left.0 == right.0) {
            let messages = self.database.list_messages(&in_chat[0].0)?;
            let find = |id: i64| {
                messages.binary_search_by_key(&id, |message| message.id).ok().map(|index| &messages[index])
            };
            for reply in in_chat.iter().filter_map(|(_, id)| find(*id)) {
                let ancestors = std::iter::successors(Some(reply), |child| find(child.parent?));
                let mut history: Vec<_> = ancestors.skip(1).take(ASSUMED_HISTORY_LENGTH).collect();
                history.reverse();
                let card_claims =
                    card_claims.iter().filter(|claim| claim.time <= reply.time).cloned().collect();
                let prompt = PromptSources { card_claims, evidence: Vec::new() };
                traced.push((reply.id, trace_inputs(&reply.text, &reply.grounds, &history, &prompt)));
            }
        }
        if traced.is_empty() { Ok(()) } else { Ok(self.database.set_reply_inputs(&traced)?) }
    }
}
