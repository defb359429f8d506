//! Text and chats to tokens. Only the model's own template can produce a control token.

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokenizers::models::bpe::{BPE, Vocab};
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::{AddedToken, Tokenizer};

use super::decoder::{Config, token_ids};
use super::template::{MARK, Template};
use crate::checkpoint::{read_json, read_text, read_tokenizer};
use crate::{Error, Result};

/// Symbols 256 to 264. Nothing writes `think` or `game` yet; their places are part of the weights' format.
const BYTE_MARKERS: [&str; 9] =
    ["<user>", "</user>", "<bot>", "</bot>", "<think>", "</think>", "<game>", "</game>", "<|endoftext|>"];
const BYTE_TEMPLATE: &str = "<|endoftext|>{% for m in messages %}\
    {% if m.role == 'user' %}<user>{{ m.content }}</user>{% endif %}\
    {% if m.role == 'assistant' %}<bot>{{ m.content }}</bot>{% endif %}\
    {% endfor %}{% if add_generation_prompt %}<bot>{% endif %}";

/// How Qwen3, and Gemma 4, set their thinking apart.
static THOUGHT_STYLES: [ThoughtStyle; 2] = [
    ThoughtStyle { open: "<think>", label: "", close: "</think>", ending: "\n</think>\n\n" },
    ThoughtStyle { open: "<|channel>", label: "thought", close: "<channel|>", ending: "<channel|>" },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub content: String,
}

#[derive(Default)]
pub(crate) struct EncodedChat {
    pub tokens: Vec<u32>,
    /// The tokens of the last message's own words.
    pub last_message: Range<usize>,
    /// Whether the template has already opened the reply's thinking section.
    pub in_thought: bool,
}

pub(crate) struct ThoughtStyle {
    open: &'static str,
    /// What the model writes after `open`, before the thought itself.
    pub label: &'static str,
    close: &'static str,
    /// What ends a section in which nothing was thought.
    ending: &'static str,
}

/// The tokens around a thinking section.
#[derive(Clone, Copy)]
pub(crate) struct ThoughtMarks {
    pub open: u32,
    pub close: u32,
    pub style: &'static ThoughtStyle,
}

pub(crate) struct Vocabulary {
    pub tokenizer: Tokenizer,
    /// The token that a document follows.
    pub document_start: u32,
    /// The tokens that end a reply. The template's own comes first.
    pub ends: Vec<u32>,
    pub thoughts: Option<ThoughtMarks>,
    template: Template,
    controls: Vec<(String, u32)>,
}

pub(super) fn no_template() -> Error {
    Error::Unsupported("it has no chat template. Choose its Instruct version".into())
}

impl Vocabulary {
    pub(super) fn load(folder: &Path, config: &Config) -> Result<Self> {
        let if_present = |name: &str| Some(folder.join(name)).filter(|path| path.exists());
        let json = |name| if_present(name).map_or(Ok(Value::Null), |path| read_json(&path));
        let (settings, generation) = (json("tokenizer_config.json")?, json("generation_config.json")?);
        let listed = settings["chat_template"].as_array().into_iter().flatten();
        let usual =
            listed.filter(|entry| entry["name"] == "default").find_map(|entry| entry["template"].as_str());
        let template = match if_present("chat_template.jinja") {
            Some(file) => read_text(&file)?,
            None => settings["chat_template"].as_str().or(usual).ok_or_else(no_template)?.to_owned(),
        };
        let names = ["bos_token", "eos_token"]
            .map(|key| settings[key].as_str().or(settings[key]["content"].as_str()).unwrap_or("").to_owned());
        let ends = [&config.ends[..], &token_ids(&generation["eos_token_id"])].concat();
        Self::new(read_tokenizer(folder)?, &template, names, config.begin, &ends)
    }

    /// A token for each byte, and the markers of the byte trunk.
    pub(super) fn of_bytes() -> Result<Self> {
        let mut alphabet: Vec<char> = ByteLevel::alphabet().into_iter().collect();
        alphabet.sort_unstable();
        let symbols: Vocab = alphabet.into_iter().map(String::from).zip(0..).collect();
        let mut tokenizer = Tokenizer::new(
            BPE::builder().vocab_and_merges(symbols, Vec::new()).build().map_err(Error::tokenizer)?,
        );
        let bytes = ByteLevel::new(false, false, false);
        tokenizer.with_pre_tokenizer(Some(bytes)).with_decoder(Some(bytes));
        tokenizer
            .add_special_tokens(BYTE_MARKERS.map(|marker| AddedToken::from(marker, true)))
            .map_err(Error::tokenizer)?;
        tokenizer.set_encode_special_tokens(true);
        Ok(Self { thoughts: None, ..Self::new(tokenizer, BYTE_TEMPLATE, Default::default(), None, &[264])? })
    }

    pub(super) fn new(
        mut tokenizer: Tokenizer,
        template: &str,
        begin_and_end: [String; 2],
        begin: Option<u32>,
        ends: &[u32],
    ) -> Result<Self> {
        // Some models do not flag the markers of their own template, or of their thinking, as special.
        let is_marker = |text: &str| {
            text.trim().len() > 2 && template.contains(text)
                || THOUGHT_STYLES.iter().any(|style| [style.open, style.close].contains(&text))
        };
        let mut added: Vec<_> = tokenizer.get_added_tokens_decoder().into_iter().collect();
        added.retain(|(_, token)| token.special || is_marker(&token.content));
        let unflagged = added.iter().filter(|(_, token)| !token.special);
        let unflagged: Vec<_> =
            unflagged.map(|(_, token)| AddedToken::from(token.content.clone(), true)).collect();
        tokenizer.add_special_tokens(unflagged).map_err(Error::tokenizer)?;

        let control = |text: &str| added.iter().find(|(_, token)| token.content == text).map(|(id, _)| *id);
        let marks = |style: &'static ThoughtStyle| {
            Some(ThoughtMarks { open: control(style.open)?, close: control(style.close)?, style })
        };
        let mut vocabulary = Self {
            // A chat model may call its turn marker `bos`, though documents were separated by another token.
            document_start: tokenizer.token_to_id("<|endoftext|>").or(begin).unwrap_or(0),
            ends: ends.iter().copied().chain(tokenizer.token_to_id(&begin_and_end[1])).collect(),
            thoughts: THOUGHT_STYLES.iter().find_map(marks),
            template: Template::new(template, begin_and_end)?,
            controls: added.into_iter().map(|(id, token)| (token.content, id)).collect(),
            tokenizer,
        };
        if let Some(end) = vocabulary.end_of_turn()? {
            vocabulary.ends.insert(0, end);
        }
        Ok(vocabulary)
    }

    /// The control token that follows a reply. A template that cannot set out a chat fails here, on loading.
    fn end_of_turn(&self) -> Result<Option<u32>> {
        let turns = [Role::System, Role::User, Role::Assistant].map(|role| (role, "."));
        let rendered = self.template.render(&turns, false, false)?;
        let silent = || Error::Unsupported("its chat template leaves out the messages".into());
        let (_, after_reply) = rendered.rsplit_once(MARK).ok_or_else(silent)?;
        Ok(self.next_control(after_reply).map(|(_, (_, id))| *id))
    }

    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.tokenizer.encode_fast(text, false).map_err(Error::tokenizer)?.get_ids().to_vec())
    }

    /// The tokens of `text`, each with the byte at which it ends.
    pub(crate) fn encode_with_ends(&self, text: &str) -> Result<Vec<(u32, usize)>> {
        let encoding = self.tokenizer.encode(text, false).map_err(Error::tokenizer)?;
        Ok(encoding.get_ids().iter().zip(encoding.get_offsets()).map(|(id, span)| (*id, span.1)).collect())
    }

    /// A chat in the model's template; with `opening`, followed by a reply that starts so, without thinking.
    pub(crate) fn encode_chat(&self, messages: &[Message], opening: Option<&str>) -> Result<EncodedChat> {
        self.encode_turns(messages, opening, false)
    }

    /// A chat, followed by the start of a reply that may begin by thinking.
    pub(crate) fn encode_chat_for_thinking(&self, messages: &[Message]) -> Result<EncodedChat> {
        self.encode_turns(messages, Some(""), true)
    }

    fn encode_turns(
        &self,
        messages: &[Message],
        opening: Option<&str>,
        thinking: bool,
    ) -> Result<EncodedChat> {
        let turns: Vec<_> = messages.iter().map(|turn| (turn.role, self.without_thought(turn))).collect();
        let mut rendered = self.template.render(&turns, opening.is_some(), thinking)?;
        let mut chat = EncodedChat::default();
        if let Some(ThoughtMarks { style, .. }) = self.thoughts
            && rendered.trim_end().ends_with(&[style.open, style.label].concat())
        {
            // Some templates open the section whatever they are asked.
            chat.in_thought = thinking;
            rendered.push_str(if thinking { "" } else { style.ending });
        }

        let mut rest = rendered.as_str();
        while let Some((at, (marker, id))) = self.next_control(rest) {
            self.append(&mut chat, &rest[..at], &turns, "")?;
            chat.tokens.push(*id);
            rest = &rest[at + marker.len()..];
        }
        self.append(&mut chat, rest, &turns, opening.unwrap_or(""))?;
        Ok(chat)
    }

    /// A reply that was imported from another program may still start with its thinking section.
    fn without_thought<'a>(&self, Message { role, content }: &'a Message) -> &'a str {
        let style = self.thoughts.filter(|_| *role == Role::Assistant).map(|marks| marks.style);
        let parts =
            style.and_then(|style| content.trim_start().strip_prefix(style.open)?.split_once(style.close));
        parts.map_or(content, |(_, reply)| reply.trim_start())
    }

    fn next_control(&self, text: &str) -> Option<(usize, &(String, u32))> {
        let found = self.controls.iter().filter_map(|control| Some((text.find(&control.0)?, control)));
        found.min_by_key(|(at, (marker, _))| (*at, std::cmp::Reverse(marker.len())))
    }

    /// Adds a stretch between two control tokens, with the turns' words put back in.
    fn append(
        &self,
        chat: &mut EncodedChat,
        stretch: &str,
        turns: &[(Role, &str)],
        ending: &str,
    ) -> Result<()> {
        let (mut text, mut last) = (String::new(), None);
        for (place, part) in stretch.split(MARK).enumerate() {
            match part.parse().ok().filter(|index: &usize| place % 2 == 1 && *index < turns.len()) {
                Some(index) => {
                    let start = text.len();
                    text.push_str(turns[index].1.trim());
                    last = (index + 1 == turns.len()).then_some(start..text.len()).or(last);
                }
                None => text.push_str(part),
            }
        }
        let tokens = self.encode_with_ends(&(text + ending))?;
        if let Some(bytes) = last {
            let after = |byte: usize| chat.tokens.len() + tokens.partition_point(|(_, end)| *end <= byte);
            chat.last_message = after(bytes.start)..after(bytes.end);
        }
        chat.tokens.extend(tokens.iter().map(|(id, _)| id));
        Ok(())
    }
}
