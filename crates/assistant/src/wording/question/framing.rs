//! Taking off what is wrapped around a question, so that the search is for the question itself.

use super::{LONGEST_QUERY, RECORDING};
use crate::wording::words;

pub(super) fn last_sentences(message: &str) -> &str {
    let tail = &message[message.ceil_char_boundary(message.len().saturating_sub(LONGEST_QUERY))..];
    let whole =
        words::sentences(tail).get(1).filter(|_| tail.len() < message.len()).map(|second| second.start);
    tail[whole.unwrap_or(0)..].trim()
}

pub(super) fn without_courtesy(text: &str) -> &str {
    let courtesy = pattern!(r"(?i)^((hi|hey|hello|ok|okay|so|please)[,!.]? +|(can|could|would|will) you +)*");
    &text[courtesy.find(text).map_or(0, |found| found.end())..]
}

/// "Do you remember which bank I told you I use?" searches better as "which bank I use?"
pub(super) fn without_reporting(text: &str) -> String {
    let reporting = pattern!(
        r"(?i)^(do you (remember|recall|know)|remind me|tell me)( of| about)? |",
        r"^(after|when|since|you|i) [^,?—]*\b(correct|updat|clarif)[^,?—]*[,—] ?|,? after [^,?]*\b(correct|updat|clarif)[^,?]*|",
        r"\b((did|have|had|would) )?(i|you) ((ever|once|later|last|just) )?(tell|told|say|said|mention|mentioned|clarify|clarified)",
        r"( (to )?(you|me))?( that)? (?<rest>(i|you|my|your|is|was|are|were)\b)"
    );
    reporting.replace_all(text, "$rest").into_owned()
}

/// "What did I write about tiles?" is a search for tiles, not for writing.
pub(super) fn without_search_order(text: &str) -> String {
    pattern!(
        r"(?i)^(what (did|have) (i|we) (", RECORDING, r"|do)( down| you)?|what do my notes say|what do you (know|remember)( about me)?|",
        r"(list|show|find|search|summari[sz]e)( me)?( all| every(thing)?)?( of)?( my| the)?( notes?)?( i (have|wrote))?)\b",
        r"( +(about|on|regarding|for|from|that mention|mentioning)\b)?|,? ?\b(according to|in|from) my notes\b,?"
    )
    .replace_all(text, "")
    .into_owned()
}
