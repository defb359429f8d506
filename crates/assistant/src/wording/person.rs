//! Changing who speaks: "my job" in the owner's mouth is "your job" in the assistant's.

use regex::Captures;

use super::words::plain;

/// What the owner said about themselves, as said back to them.
pub(crate) fn to_second_person(text: &str) -> String {
    let first_person = pattern!(r"\b(I am|I was|I['’]m|I|[Mm]y|[Mm]ine|me|myself)\b");
    let turned = first_person.replace_all(text, |found: &Captures| {
        let start = found.get_match().start();
        let words = match plain(&found[0]).as_str() {
            "i am" => "you are",
            "i was" => "you were",
            "i'm" => "you're",
            "my" => "your",
            "mine" => "yours",
            "myself" => "yourself",
            _ => "you",
        };
        let before = text[..start].trim_end();
        match before.is_empty() || before.ends_with(['.', '!', '?']) {
            true => capitalised(words),
            // "My Brilliant Friend" is a title.
            false if found[0].starts_with('M') => found[0].to_owned(),
            false => words.to_owned(),
        }
    });
    turned.into_owned()
}

/// A question put to "you", as the owner would ask it about themselves.
pub(crate) fn to_first_person(question: &str) -> String {
    let second_person =
        pattern!(r"(?i)\b(are you|were you|you are|you were|you['’]re|yourself|yours|your|you)\b");
    let turned = second_person.replace_all(question, |found: &Captures| match plain(&found[0]).as_str() {
        "are you" => "am I",
        "were you" => "was I",
        "you are" | "you're" => "I am",
        "you were" => "I was",
        "yourself" => "myself",
        "yours" => "mine",
        "your" => "my",
        _ => "I",
    });
    turned.into_owned()
}

/// A question that names the owner, as they would ask it about themselves.
pub(crate) fn without_name(question: &str, name: &str) -> String {
    let lead = pattern!(r"(?:\b((?i:does|is|has)) )?\b(\p{Lu}\p{L}+)(['’]s\b|, )?");
    let turned = lead.replace_all(question, |found: &Captures| {
        let verb = found.get(1).map_or(String::new(), |verb| verb.as_str().to_lowercase());
        match (found[2] == *name, verb.as_str(), found.get(3).map(|after| after.as_str())) {
            (false, ..) => found[0].to_owned(),
            (_, "", Some(", ")) => String::new(),
            (_, "", Some(_)) => "my".to_owned(),
            (_, _, Some(_)) => format!("{} my", &found[1]),
            (_, "does", _) => "do I".to_owned(),
            (_, "is", _) => "am I".to_owned(),
            (_, "has", _) => "have I".to_owned(),
            _ => "I".to_owned(),
        }
    });
    turned.into_owned()
}

/// The name by which these replies most often address their reader, as in "Good morning, Ines."
pub(crate) fn addressee(replies: &[String]) -> Option<String> {
    let vocative = pattern!(
        r"(?:\b(?:[Hh]i|[Hh]ello|[Hh]ey),? |(?:^|[ '’])[a-z]+, |^\p{Lu}[a-z]+, )(\p{Lu}\p{Ll}+)[.!?—]"
    );
    let mut counts = std::collections::BTreeMap::<&str, usize>::new();
    for found in replies.iter().flat_map(|reply| vocative.captures_iter(reply)) {
        *counts.entry(found.extract::<1>().1[0]).or_default() += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(name, _)| name.to_owned())
}

pub(crate) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owners_words_are_said_back_to_them() {
        assert_eq!(
            to_second_person("I’m a pilot and I love My Brilliant Friend. My sister says I was lucky."),
            "You're a pilot and you love My Brilliant Friend. Your sister says you were lucky."
        );
    }

    #[test]
    fn you_and_the_owners_name_become_the_owner() {
        assert_eq!(
            to_first_person("How tall are you, and what is your bike?"),
            "How tall am I, and what is my bike?"
        );
        assert_eq!(without_name("Where does Ines park Ines’s van?", "Ines"), "Where do I park my van?");
        assert_eq!(without_name("Where does Rui park?", "Ines"), "Where does Rui park?");
    }

    #[test]
    fn a_greeting_names_its_reader_and_a_place_does_not() {
        let replies = ["It is in Porto, Portugal.", "Sleep well, Ines."].map(String::from);
        assert_eq!(addressee(&replies).as_deref(), Some("Ines"));
        assert_eq!(addressee(&replies[..1]), None);
    }
}
