//! From a message to its reply: read the question, find evidence, then answer, quote or decline.

use std::path::PathBuf;

use engine::{Decoding, Model};
use jiff::Timestamp;
use memory::{Claim, Grounds, Message, Notice, Source, Speaker};

use super::context::Budget;
use super::provenance::PromptSources;
use super::writer::Writer;
use super::{Answer, OnText, Persona, citing, recall};
use crate::retrieval::{Candidate, Reach, select_evidence, today};
use crate::wording::question::{Intent, Question};
use crate::wording::statements::Preceding;
use crate::wording::words::{self, Terms};
use crate::wording::{pattern, statements};
use crate::{Assistant, Error, Result};

const INSTRUCTION: &str =
    "Answer from my notes above in a sentence or two, giving the exact names, values or code.\nQuestion: ";
/// Pinned memories that the card has room for.
const PINNED_IN_MIND: u32 = 8;
/// How much of this chat's own text is searched as short-term memory, latest first.
const SHORT_TERM_BYTES: usize = 100_000;

#[derive(Default)]
pub(super) struct Request<'a> {
    /// Empty outside a chat.
    pub chat: &'a str,
    pub message: &'a str,
    pub history: &'a [Message],
    pub scope: &'a [PathBuf],
    /// How many replies to this message there have been.
    pub attempt: u64,
    /// Answers in place of the served one.
    pub snapshot: Option<&'a str>,
}

impl Request<'_> {
    pub fn with_model<T>(
        &self,
        assistant: &Assistant,
        work: impl FnOnce(&mut Model) -> Result<T>,
    ) -> Result<T> {
        match self.snapshot {
            Some(snapshot) => assistant.with_snapshot(snapshot, work),
            None => assistant.with_model(work),
        }
    }
}

impl Assistant {
    pub(super) fn answer(&self, request: &Request, on_text: OnText) -> Result<Answer> {
        Ok(self.answer_with_sources(request, on_text)?.0)
    }

    pub(super) fn answer_with_sources(
        &self,
        request: &Request,
        on_text: OnText,
    ) -> Result<(Answer, PromptSources)> {
        self.follow_head()?;
        let mut begun = false;
        self.or_on_processor(|| {
            // Words that the reader has seen cannot be taken back, and the processor's might differ.
            if begun {
                return Err(Error::Invalid(
                    "The GPU ran out of memory in the middle of the reply. Ask again.".into(),
                ));
            }
            self.compose(request, &mut |text| {
                begun |= !text.is_empty();
                on_text(text)
            })
        })
    }

    fn compose(&self, request: &Request, on_text: OnText) -> Result<(Answer, PromptSources)> {
        self.current_snapshot()?;
        let persona = self.persona()?;
        let earlier =
            request.history.iter().filter(|old| old.role == Speaker::User).map(|old| old.text.as_str());
        let owner = self.owner_named_in(request.message)?;
        let mut question =
            Question::read(request.message, &earlier.collect::<Vec<_>>(), owner.as_deref(), today());
        if question.intent == Intent::General && !request.scope.is_empty() {
            question.intent = Intent::Personal;
        }
        let card_claims = self.list_card_claims()?;
        let card_texts: Vec<_> = card_claims.iter().map(|claim| claim.statement.text.clone()).collect();
        let mut writer = Writer::new(self, request, persona.instructions(&card_texts), on_text);
        match question.intent {
            _ if self.on_byte_trunk() => writer.babble()?,
            Intent::Identity => writer.talk(&format!("I'm {},", persona.name))?,
            Intent::Talk => writer.talk(acknowledgement(request))?,
            Intent::Summary if writer.summarise(&question)? => {}
            _ => writer.look_up(question, &persona)?,
        }
        Ok((writer.answer, PromptSources { card_claims, evidence: writer.evidence }))
    }

    /// The owner's name and their pinned memories. These change seldom, so they can sit in the card.
    pub(super) fn list_card_claims(&self) -> Result<Vec<Claim>> {
        let mut claims = self.database.list_claims("", 0, PINNED_IN_MIND)?;
        claims.retain(|claim| claim.pinned && claim.superseded_by.is_none());
        claims.extend(self.database.claims_on("name", 1)?.into_iter().filter(|name| !name.pinned));
        Ok(claims)
    }
}

/// Told a fact about the owner and asked nothing, a small model repeats it or apologises, unless
/// its reply has been begun for it.
fn acknowledgement(request: &Request) -> &'static str {
    // They take turns, since after the same start it would write the same reply.
    const OPENINGS: [&str; 4] = ["Thanks for telling me.", "Good to know.", "Got it.", "Understood."];
    let message = request.message;
    let stated =
        statements::statements(words::start_of(message, SHORT_TERM_BYTES), preceding(request.history));
    let all_stated = stated.iter().map(|statement| statement.text.len()).sum::<usize>() * 2 > message.len();
    let asks = message.contains('?') || !all_stated;
    if !asks && stated.iter().any(|statement| statement.standing) {
        OPENINGS[request.history.len() / 2 % OPENINGS.len()]
    } else {
        ""
    }
}

fn preceding(history: &[Message]) -> Preceding<'_> {
    let before = |turns: usize, role| {
        let earlier = history.iter().nth_back(turns).filter(|earlier| earlier.role == role);
        earlier.map(|earlier| words::start_of(&earlier.text, SHORT_TERM_BYTES))
    };
    Preceding { message: before(1, Speaker::User), reply: before(0, Speaker::Assistant) }
}

/// A source's text as the model is shown it. `said` tells the owner's own words from a note.
pub(crate) fn as_evidence(source: &Source, said: bool, text: &str) -> String {
    match source.date {
        _ if said => format!("I told you: {text}"),
        Some(day) => format!("Note of {}: {text}", day.strftime("%-d %B %Y")),
        None => format!("Note: {text}"),
    }
}

/// What the last turn holds before the question.
pub(crate) fn before_question(evidence: &[String]) -> String {
    format!("{}\n\n{INSTRUCTION}", evidence.join("\n\n"))
}

impl Writer<'_> {
    fn look_up(&mut self, mut question: Question, persona: &Persona) -> Result<()> {
        let Request { scope, history, message, .. } = *self.request;
        if question.intent == Intent::Summary {
            let own = !scope.is_empty() || pattern!(r"(?i)\b(my|our|i)\b").is_match(message);
            (question.intent, question.wants_all) =
                (if own { Intent::Personal } else { Intent::General }, own);
        }
        let retrieval = &self.assistant.settings().retrieval;
        let reach = Reach { scope, at_hand: self.at_hand(persona) };
        let ranked = self.assistant.retrieve(&question, reach, retrieval.results)?;
        let mut evidence = select_evidence(&ranked, &question, retrieval);
        // "Which method did you use?" after a reply is about that reply.
        let about_reply =
            question.says_you && !history.is_empty() && !pattern!(r"(?i)\byour\b").is_match(message);
        let personal = question.intent == Intent::Personal;
        match evidence.first() {
            None if personal && !about_reply => self.decline(&question, ranked),
            None => self.talk("")?,
            Some(best) if best.said.is_some() && personal => {
                evidence.retain(|found| found.said.is_some());
                recall::answer(self, &question, &mut evidence)?;
            }
            Some(_) => self.answer_from_notes(&question, &mut evidence)?,
        }
        if question.wants_all && !evidence.is_empty() {
            self.offer_all_matches(&question, &evidence)?;
        }
        self.evidence = evidence.into_iter().map(|found| found.source).collect();
        Ok(())
    }

    /// A byte trunk cannot use evidence, so what matches is offered beside its words and never cited.
    fn babble(&mut self) -> Result<()> {
        self.imitate()?;
        let (assistant, grounds) = (self.assistant, &mut self.answer.grounds);
        grounds.related = assistant.search(self.request.message, self.settings.nearest_matches)?;
        grounds.notices.push(Notice::StillLearning { bytes_read: assistant.learning_status()?.bytes_read });
        Ok(())
    }

    fn talk(&mut self, opening: &str) -> Result<()> {
        let decoding = Decoding {
            repetition_penalty: self.settings.repetition_penalty,
            ..self.decoding(self.settings.reply_tokens, opening)
        };
        self.stream("", self.request.message, &decoding)
    }

    fn decline(&mut self, question: &Question, ranked: Vec<Candidate>) {
        let nearest = ranked.into_iter().take(self.settings.nearest_matches);
        self.answer.grounds = Grounds {
            abstained: true,
            related: nearest.map(|found| found.source).collect(),
            ..Grounds::default()
        };
        let searched = match self.request.scope {
            [] => "your notes or in what you have told me",
            _ => "the files that this chat is limited to",
        };
        let aside = if question.says_you {
            " If you meant me: I'm an assistant, with no life of my own."
        } else {
            ""
        };
        self.say(&format!("I don't know. I can't find that in {searched}.{aside}"));
    }

    /// Leaves in `evidence` what the model was shown.
    fn answer_from_notes(&mut self, question: &Question, evidence: &mut Vec<Candidate>) -> Result<()> {
        let personal = question.intent == Intent::Personal;
        if !self.settings.quote_only {
            let notes = self.request.with_model(self.assistant, |model| self.fit_notes(model, evidence))?;
            let opening = if personal { recall::opening(question) } else { String::new() };
            let asked = if question.says_you { &question.query } else { self.request.message };
            self.stream(&notes, asked, &self.decoding(self.settings.cited_reply_tokens, &opening))?;
        }
        let asked = &question.terms | &words::terms(words::start_of(self.request.message, SHORT_TERM_BYTES));
        let citing::Checked { mut sources, unsupported } = citing::check(&self.answer.text, evidence, &asked);
        let sure = personal
            || self.settings.quote_only
            || (evidence[0].said.is_none()
                && evidence[0].support >= self.assistant.settings().retrieval.support.certain);
        // Where the model strayed from notes that do answer, or passed over the best, the reader gets the note's
        // own words too.
        let best_used = sources.iter().any(|source| source.path == evidence[0].source.path);
        if sure && !self.is_stopped() {
            if !best_used {
                let best = citing::marked(&evidence[0], &Terms::new(), &asked);
                self.quote(&best);
                sources.insert(sources.len().min(1), best);
            } else if !unsupported.is_empty() {
                self.quote(&sources[0]);
            }
        }
        if !sources.is_empty() && !unsupported.is_empty() {
            self.answer.grounds.notices.push(Notice::Unsupported { terms: unsupported });
        }
        self.answer.grounds.sources = sources;
        Ok(())
    }

    /// Keeps the best evidence that fits its budget, and sets it out with the best next to the question.
    fn fit_notes(&self, model: &Model, evidence: &mut Vec<Candidate>) -> Result<String> {
        let count = |text: &str| model.count_tokens(text);
        let budget = Budget { count: &count, tokens: self.settings.evidence_tokens };
        let (mut left, mut shown) = (budget.tokens, Vec::new());
        for found in std::mem::take(evidence) {
            let text = as_evidence(&found.source, found.said.is_some(), &found.reading);
            let text = budget.shorten(&text, budget.tokens)?;
            if let Some(rest) = left.checked_sub(count(&text)?) {
                left = rest;
                shown.insert(0, text);
                evidence.push(found);
            }
        }
        Ok(before_question(&shown))
    }

    fn quote(&mut self, source: &Source) {
        let file = source.path.as_ref().and_then(|path| path.file_name()).map(|name| name.to_string_lossy());
        let lead = file.map_or("You told me".to_owned(), |file| format!("Your note {file} says"));
        let lines: Vec<_> = citing::quotation(source).lines().map(|line| format!("> {line}")).collect();
        self.add_paragraph(&format!("{lead}:\n\n{}", lines.join("\n")));
    }

    fn offer_all_matches(&mut self, question: &Question, read: &[Candidate]) -> Result<()> {
        let matches = self.assistant.all_matches(question, self.request.scope)?;
        let was_read = |other: &&Source| {
            read.iter().any(|found| (&found.source.path, found.source.claim) == (&other.path, other.claim))
        };
        let (read, all) = (matches.iter().filter(was_read).count() as u32, matches.len() as u32);
        if read < all {
            let notice = Notice::PartialList { read, matches: all };
            self.add_paragraph(&notice.to_string());
            self.answer.grounds.notices.push(notice);
            self.answer.grounds.related = matches;
        }
        Ok(())
    }

    /// What the persona card says of the owner, then what they said earlier in this chat.
    fn at_hand(&self, persona: &Persona) -> Vec<Candidate> {
        let Request { chat, history, .. } = *self.request;
        let name = (!persona.user.name.is_empty()).then(|| format!("My name is {}.", persona.user.name));
        let on_card = name
            .iter()
            .chain([&persona.user.about])
            .flat_map(|text| statements::statements(text, Preceding::default()));
        let card = Source { path: Some(self.assistant.persona_path()), ..Source::default() };
        let mut said: Vec<_> =
            on_card.map(|statement| (statement, Timestamp::UNIX_EPOCH, card.clone())).collect();

        let mut bytes = 0;
        let too_old = history.iter().rposition(|old| {
            bytes += old.text.len();
            bytes > SHORT_TERM_BYTES
        });
        for (index, old) in
            history.iter().enumerate().skip(too_old.unwrap_or(0)).filter(|(_, old)| old.role == Speaker::User)
        {
            for statement in statements::statements(
                words::start_of(&old.text, SHORT_TERM_BYTES),
                preceding(&history[..index]),
            ) {
                if statement.correction {
                    said.retain(|(earlier, ..)| !earlier.standing || earlier.topic != statement.topic);
                }
                let claim =
                    old.remembered.iter().find(|claim| claim.statement.get_span().contains(&statement.start));
                let origin = Source {
                    chat: Some(chat.to_owned()),
                    claim: claim.map(|claim| claim.id),
                    ..Source::default()
                };
                said.push((statement, old.time, origin));
            }
        }
        let numbered = said.into_iter().zip(0..);
        numbered
            .map(|((statement, time, origin), order)| {
                Candidate::from_statement(statement, order, time, origin)
            })
            .collect()
    }
}
