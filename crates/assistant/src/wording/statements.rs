//! The sentences of a message that are worth remembering, always as verbatim spans.

use std::ops::Range;

use memory::Statement;

use super::question::{is_request, is_small_talk, main_clause};
use super::topics;
use super::words::{self, plain};

/// A statement grows by the sentences that refer back to it only up to here, so that it stays one fact.
const LONGEST_JOINED: usize = 240;
const HEDGED_CONFIDENCE: f32 = 0.5;

/// What a message follows in its chat.
#[derive(Clone, Copy, Default)]
pub(crate) struct Preceding<'a> {
    /// The owner's own last one.
    pub message: Option<&'a str>,
    pub reply: Option<&'a str>,
}

/// What `message` states. Questions, requests, small talk, suppositions, quotations and code are left out.
pub(crate) fn statements(message: &str, preceding: Preceding) -> Vec<Statement> {
    let mut spans: Vec<(Range<usize>, Option<&str>)> = Vec::new();
    let mut lead_in = preceding.reply.and_then(prompt_in);
    let mut follows_statement = false;
    let prose = &message[..message.find("```").unwrap_or(message.len())];
    for sentence in words::sentences(prose) {
        let text = plain(&message[sentence.clone()]);
        // What follows a supposition is part of it.
        if is_supposition(&text) {
            break;
        }
        let Some(stated) = stated_part(message, sentence.clone()) else {
            follows_statement = false;
            continue;
        };
        match spans.last_mut() {
            Some((span, _))
                if follows_statement && refers_back(&text) && stated.end - span.start <= LONGEST_JOINED =>
            {
                span.end = stated.end;
            }
            _ => spans.push((stated, lead_in.filter(|_| needs_cue(&text, follows_statement)))),
        }
        lead_in = Some(&message[sentence]);
        follows_statement = true;
    }
    let mut stated: Vec<Statement> = Vec::new();
    for (span, cue) in spans {
        let mut statement = Statement { start: span.start, ..read(&message[span], cue) };
        // "Sorry, I meant Tuesday" corrects whatever was said last.
        if statement.topic.is_none() && is_bare_correction(&plain(&statement.text)) {
            // After a question, it is the question that was meant otherwise.
            let said = preceding.message.filter(|message| !message.contains('?'));
            let earlier = || statements(said?, Preceding::default()).pop();
            if let Some(topic) = stated.last().cloned().or_else(earlier).and_then(|last| last.topic) {
                statement = Statement {
                    topic: Some(topic),
                    correction: true,
                    standing: true,
                    cue: None,
                    ..statement
                };
            }
        }
        stated.push(statement);
    }
    stated
}

/// How a span reads, given that it is to be kept.
pub(crate) fn read(text: &str, cue: Option<&str>) -> Statement {
    let plain = plain(text);
    let topic = topics::of_statement(text, &plain);
    let hedged = pattern!(r"\b(maybe|perhaps|might|i guess|i suppose|not sure)\b").is_match(&plain);
    let lasting = pattern!(
        r"\bi('m| am) (an?|allergic|from|married|based|vegetarian|vegan)\b|\bi (always|never|usually|normally)\b|",
        r"\bi (\S+ly |still |don't |do not )?(like|love|prefer|hate|dislike|enjoy|own|speak|have an?|grew up)\b"
    );
    let correction = !hedged && topic.as_deref().is_some_and(|topic| topics::replaces(text, &plain, topic));
    Statement {
        text: text.to_owned(),
        start: 0,
        cue: cue.map(str::to_owned),
        standing: correction
            || lasting.is_match(&plain)
            || (topic.is_some() && !topics::is_past_move(&plain)),
        correction,
        topic,
        confidence: if hedged { HEDGED_CONFIDENCE } else { 1.0 },
    }
}

/// The part of a sentence that states something: all of it, or the clause before a question.
fn stated_part(message: &str, sentence: Range<usize>) -> Option<Range<usize>> {
    let text = &message[sentence.clone()];
    let instruction = pattern!(r"(?i)^(please )?(remember|note|keep in mind|don['’]t forget)( that|:|,)? +");
    if let Some(order) = instruction.find(text).filter(|_| !text.ends_with('?')) {
        return Some(sentence.start + order.end()..sentence.end);
    }
    let clauses = pattern!(
        r"(?i)^((?:i|my)\b[^?]+?)(?:,|;| so| and) +(?:so |but )?(?:(?:what|where|when|which(?: \S+)?|who|why|how)(?:['’]s| is| are| do| should| can)|(?:can|could|do) you)\b"
    );
    let length = clauses.captures(main_clause(text)).map_or(text.len(), |found| found[1].len());
    let stated = plain(&text[..length]);
    let skipped = stated.starts_with(['>', '"', '“']) || is_request(&stated) || is_small_talk(&stated);
    (!skipped).then_some(sentence.start..sentence.start + length)
}

fn is_bare_correction(plain: &str) -> bool {
    pattern!(r"^((sorry|no|oops|wait|actually)\W+)*i meant (\S+ ){0,3}\S+$").is_match(plain)
        && !pattern!(r"\bmeant (to|it|that|no|well|you)\b").is_match(plain)
}

fn is_supposition(plain: &str) -> bool {
    pattern!(
        r"^((now|ok|okay|so|and|but|just|please),? )*(suppose|supposing|imagine|pretend|assume|assuming|what if|",
        r"hypothetically|let's (say|pretend|imagine|assume|suppose)|say (that )?i|role-?play|i wish|",
        r"if (only )?i (were|was|had|could|won|\S+ed)|in (my|this|the) (story|novel|game|dream))\b"
    )
    .is_match(plain)
}

fn refers_back(plain: &str) -> bool {
    pattern!(r"^(it|its|that|this|they|their|he|his|she|her|those)\b").is_match(plain)
}

fn needs_cue(plain: &str, follows_statement: bool) -> bool {
    let elliptical = pattern!(r"\b(mine|favou?rite (is|one)|favou?rite[,.:])|^i (\S+ ){1,2}(it|them|there) ")
        .is_match(plain);
    elliptical || (!follows_statement && !pattern!(r"^(\S+,? ){0,2}(i|my|we|our)\b").is_match(plain))
}

/// The question that a reply ends on.
fn prompt_in(reply: &str) -> Option<&str> {
    let last = &reply[words::sentences(reply).pop()?];
    last.ends_with('?').then(|| words::start_of(last, LONGEST_JOINED))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn texts(message: &str) -> Vec<String> {
        statements(message, Preceding::default()).into_iter().map(|statement| statement.text).collect()
    }

    #[test]
    fn small_talk_questions_requests_and_suppositions_state_nothing() {
        let messages = [
            "Hi there! How are you? Thanks, that's great.",
            "do i live in rome",
            "Suppose I lived in Rome. I would eat well.",
            "If I were a nurse, I'd work nights.",
            "Write a poem that says I am a pirate.",
            "> I am the king\n\n```\nI am code\n```",
        ];
        for message in messages {
            assert_eq!(texts(message), [""; 0], "{message}");
        }
    }

    #[test]
    fn a_statement_keeps_what_refers_back_to_it_and_drops_the_question_after_it() {
        assert_eq!(
            texts("Hello. I bought a van. It is green. I live in Oslo, what should I see?"),
            ["I bought a van. It is green.", "I live in Oslo"]
        );
        assert_eq!(texts("Remember that the gate code is 4417."), ["the gate code is 4417."]);
    }

    #[test]
    fn a_relative_clause_is_part_of_its_statement() {
        let stated = [
            "I bought a van, which is green.",
            "On Fridays I see Ann, who is my tutor.",
            "We moved to Hull, where the rent is low.",
            "The plumber is Dave, who is cheap",
        ];
        assert_eq!(texts(&stated.join(" ")), stated);
        assert_eq!(texts("I have two vans, which is faster?"), ["I have two vans"]);
        assert_eq!(texts("I am in Paris, which museum should I visit."), ["I am in Paris"]);
        assert!(is_request("i keep forgetting, who is my dentist."));
    }

    #[test]
    fn a_bare_correction_takes_the_topic_of_what_was_said_last() {
        let corrected = |message, earlier| {
            let last = statements(message, Preceding { message: earlier, reply: None }).pop().unwrap();
            last.topic.filter(|_| last.correction)
        };
        let flight = Some("My flight is on Monday.");
        assert_eq!(corrected("Sorry, I meant Tuesday.", flight).as_deref(), Some("flight"));
        assert_eq!(corrected("My train is at six. No, I meant seven.", flight).as_deref(), Some("train"));
        assert_eq!(corrected("I meant to pack.", flight), None);
        assert_eq!(corrected("I meant Lyon.", Some("My flight is on Monday. Is Nice warm?")), None);
    }

    #[test]
    fn a_bare_answer_keeps_the_question_that_it_answers() {
        let asked = Preceding { reply: Some("Lovely. Which tea do you drink?"), message: None };
        assert_eq!(statements("Oolong, mostly.", asked)[0].cue.as_deref(), Some("Which tea do you drink?"));
        assert_eq!(statements("I fixed the gate.", asked)[0].cue, None);
    }

    #[test]
    fn topics_and_what_replaces_them() {
        let cases = [
            ("My name is Ann.", Some("name"), true),
            ("Call me Bea.", Some("name"), true),
            ("My sister is a nurse.", Some("sister"), false),
            ("My sister is in Paris now.", Some("sister"), false),
            ("My sister's name is Eva.", Some("sister name"), false),
            ("Teal is my favourite colour.", Some("favorite color"), false),
            ("Sorry, my preferred color is ochre.", Some("favorite color"), true),
            ("I moved to Lyon for a while.", Some("home"), false),
            ("I just moved to Lyon.", Some("home"), true),
            ("I drive a Volvo now.", Some("drive"), true),
            ("Maybe I live in a bubble.", Some("home"), false),
            ("I like jazz now.", None, false),
            ("I moved to Lyon.", Some("home"), true),
            ("I live in lyon", Some("home"), true),
            ("My name is hard to spell.", Some("name"), false),
            ("I live in a flat with two bedrooms.", Some("home"), false),
            ("My friend thinks I live in Rome.", None, false),
            ("My birthday is 4 May.", Some("birthday"), true),
            ("My birthday is coming up soon.", Some("birthday"), false),
            ("My manager is now Priya.", Some("manager"), true),
            ("Call me tomorrow.", None, false),
            ("My laptop is really slow now.", Some("laptop"), false),
            ("Sorry, my car is in the garage.", Some("car place"), true),
            ("The gate code changed to 9902.", Some("gate code"), true),
            ("I quit Siemens and joined Bosch.", Some("company"), true),
        ];
        for (text, topic, replaces) in cases {
            let statement = read(text, None);
            assert_eq!((statement.topic.as_deref(), statement.correction), (topic, replaces), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::with_cases(200)
        })]

        #[test]
        fn every_statement_is_a_span_of_the_message(
            message in "(I |My |It |is |Remember |, what is |Dr\\. |[.?!] |\r?\n|```|İ|’|会|\\PC{0,6}){0,30}"
        ) {
            for text in texts(&message) {
                prop_assert!(!text.is_empty() && message.contains(&text));
            }
        }
    }
}
