//! Examples from the owner's feedback: the replies that they approved, and those that they corrected.

use engine::{Message, Role};
use memory::{Notice, RatedReply, Rating, Speaker};

use super::course::{Case, source};
use super::types::TuneMethod;
use crate::chat::{as_evidence, before_question};
use crate::learning::blocks;
use crate::wording::pattern;
use crate::{Assistant, Result};

impl Assistant {
    pub(super) fn feedback(&self, method: TuneMethod) -> Result<Vec<Case>> {
        // Without the text of its sources, or with part of its own erased, a reply would teach invention.
        let is_complete = |rated: &&RatedReply| {
            !rated.reply.grounds.notices.contains(&Notice::Erased)
                && cited(rated).all(|source| !source.text.is_empty())
        };
        let rated_replies = self.database.rated_replies()?;
        let cases = rated_replies.iter().filter(is_complete).filter_map(case);
        Ok(cases.filter(|case| method != TuneMethod::Dpo || case.rejected.is_some()).collect())
    }
}

fn cited(rated: &RatedReply) -> impl Iterator<Item = &memory::Source> {
    rated.before.iter().chain([&rated.reply]).flat_map(|message| &message.grounds.sources)
}

fn case(rated: &RatedReply) -> Option<Case> {
    let RatedReply { chat, before, reply } = rated;
    // A quotation is added by rule. A model that learned to write one would invent it.
    let written = pattern!(r"\n\n(Your note .* says|You told me):\n\n>").split(&reply.text).next()?.trim();
    let correction =
        reply.feedback.should_have_said.as_deref().map(str::trim).filter(|text| !text.is_empty());
    let approved =
        reply.feedback.rating == Some(Rating::Up) && !reply.grounds.notices.contains(&Notice::Unfinished);
    let wanted = correction.or(approved.then_some(written)).filter(|text| !text.is_empty())?;

    let turn = |message: &memory::Message| Message {
        role: if message.role == Speaker::User { Role::User } else { Role::Assistant },
        content: message.text.clone(),
    };
    let mut messages: Vec<_> =
        before.iter().skip_while(|first| first.role != Speaker::User).map(turn).collect();
    let question = messages.last_mut().filter(|last| last.role == Role::User)?;
    // Without its evidence, a grounded reply would teach the model to state facts out of nowhere.
    let evidence: Vec<_> = reply
        .grounds
        .sources
        .iter()
        .rev()
        .map(|source| as_evidence(source, source.chat.is_some(), &source.text))
        .collect();
    if !evidence.is_empty() {
        question.content.insert_str(0, &before_question(&evidence));
    }
    let context = messages.len();
    messages.push(Message { role: Role::Assistant, content: wanted.into() });

    let origins = cited(rated).filter_map(|source| match &source.path {
        Some(path) => Some(path.display().to_string()),
        None => Some(format!("chat:{}", source.chat.as_ref()?)),
    });
    let hash = blocks::hash(&format!("{chat} {} {wanted}", reply.id));
    Some(Case {
        place: format!("reply {}", reply.id),
        messages,
        context,
        rejected: (wanted != written).then(|| written.into()),
        sources: [format!("chat:{chat}")]
            .into_iter()
            .chain(origins)
            .map(|origin| source(&hash, origin))
            .collect(),
    })
}
