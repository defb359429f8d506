//! E-mail: who wrote it and when, what it says, and what its attachments say.

use std::path::Path;

use mail_parser::mailbox::mbox::MessageIterator;
use mail_parser::{Address, Message, MessageParser, MessagePart, MimeHeaders, PartType};

use super::{Format, html};
use crate::clean::clean;
use crate::{Document, Skip, dates};

/// Of messages attached to messages.
const MAX_DEPTH: usize = 16;

pub(super) fn read(bytes: &[u8], depth: usize) -> Result<Document, Skip> {
    let message = MessageParser::default().parse(bytes);
    read_message(&message.ok_or_else(|| Skip::Malformed("it has no mail headers".into()))?, depth)
}

pub(super) fn read_mailbox(bytes: &[u8], depth: usize) -> Result<Document, Skip> {
    let mut mailbox = Document::default();
    for message in MessageIterator::new(bytes).map_while(Result::ok) {
        match read(message.contents(), depth) {
            Ok(message) => {
                let date = message.date.map(|date| format!(" ({date})")).unwrap_or_default();
                mailbox.warning = mailbox.warning.or_else(|| message.warning.clone());
                mailbox.append(&format!("{}{date}", message.title), message);
            }
            Err(skip) => mailbox.warning = Some(format!("A message was left out. {skip}")),
        }
    }
    Ok(mailbox)
}

fn read_message(message: &Message, depth: usize) -> Result<Document, Skip> {
    if depth > MAX_DEPTH {
        return Err(Skip::TooComplex(format!("messages are nested over {MAX_DEPTH} deep")));
    }
    let date = message.date().and_then(|date| dates::stated_in(&date.to_rfc3339()));
    let fields = [
        ("Subject", message.subject().map(str::to_owned)),
        ("From", message.from().map(people)),
        ("To", message.to().map(people)),
        ("Cc", message.cc().map(people)),
        ("Date", date.map(|date| date.to_string())),
    ];
    let lines = fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}\n", value?)));
    let title = message.subject().unwrap_or_default().to_owned();
    let mut document =
        Document { title, date, text: clean(&String::from_iter(lines)), ..Document::default() };
    for body in message.text_bodies() {
        match &body.body {
            PartType::Text(text) => document.append("", Document::of_lines(clean(text))),
            PartType::Html(page) => document.append("", html::read(page)?),
            _ => {}
        }
    }
    for attachment in message.attachments() {
        let name = attachment.attachment_name().unwrap_or_default();
        match read_attachment(attachment, name, depth + 1) {
            Ok(attached) => document.append(&format!("Attachment {name}"), attached),
            // Signatures come with logos, which nobody expects to be read.
            Err(Skip::Binary | Skip::Empty) => {}
            Err(skip) => document.warning = Some(format!("The attachment {name} was left out. {skip}")),
        }
    }
    Ok(document)
}

fn read_attachment(attachment: &MessagePart, name: &str, depth: usize) -> Result<Document, Skip> {
    match &attachment.body {
        PartType::Message(message) => read_message(message, depth),
        PartType::Html(page) => html::read(page),
        // The styles and scripts of a saved web page.
        _ if name.is_empty() && attachment.content_location().is_some() => Err(Skip::Binary),
        _ => {
            let bytes = attachment.contents();
            let format = Format::of_name(Path::new(name)).ok_or(Skip::Binary)?.confirmed_by(bytes)?;
            super::read(format, bytes, depth)
        }
    }
}

fn people(address: &Address) -> String {
    let person = |person: &mail_parser::Addr| match (person.name(), person.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().to_owned(),
    };
    address.iter().map(person).collect::<Vec<_>>().join(", ")
}
