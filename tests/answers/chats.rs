//! Stored and private chats, their branches and their limits.

use std::ops::ControlFlow;

use assistant::ErrorCode;
use assistant::chat::{Feedback, Notice, Rating};

use super::{Home, go_on};

#[test]
fn the_message_is_stored_before_the_reply_starts_and_a_stopped_reply_is_kept() {
    let home = Home::new();
    let chat = home.start();
    let mut pieces = Vec::new();
    let turn = home.send(&chat, "Write a poem", &mut |text| {
        assert_eq!(home.sandbox.history().lines().count(), 1, "another process reads the message");
        assert_eq!(home.send(&chat, "Again", &mut go_on).unwrap_err().code(), ErrorCode::Invalid);
        home.stop_reply(&chat);
        pieces.push(text.to_owned());
        ControlFlow::Continue(())
    });
    let reply = turn.unwrap().reply;
    assert_eq!((vec![reply.text], reply.grounds.notices), (pieces, vec![Notice::Unfinished]));
}

#[test]
fn editing_and_regenerating_keep_the_earlier_branch() {
    let home = Home::new();
    let chat = home.tell(&["I keep bees.", "I keep goats."]);
    let before = home.conversation(&chat).unwrap().messages;
    let edited = home.edit_message(&chat, before[0].id, "I keep hens.", &mut go_on).unwrap();
    assert_eq!(edited.question.versions, [before[0].id, edited.question.id]);
    assert_eq!(edited.question.remembered[0].statement.text, "I keep hens.");
    assert_eq!(home.remembered(), ["I keep bees.", "I keep goats.", "I keep hens."]);

    let again = home.regenerate(&chat, edited.reply.id, &mut go_on).unwrap().reply;
    assert_eq!(again.versions, [edited.reply.id, again.id]);
    assert_ne!(again.text, edited.reply.text);
    let shown = home.show_version(&chat, before[0].id).unwrap().messages;
    assert!(shown.iter().map(|message| &message.text).eq(before.iter().map(|message| &message.text)));
}

#[test]
fn chats_are_found_renamed_and_rated() {
    let home = Home::new();
    let (first, second, _empty) = (home.start(), home.start(), home.start());
    let reply = home.say(&first, "Write about\nMüller's orchards");
    home.say(&second, "Write about tides");
    home.rename_chat(&second, "Sea").unwrap();
    let titles = |query| home.chats(query).unwrap().into_iter().map(|chat| chat.title).collect::<Vec<_>>();
    assert_eq!(titles(""), ["Sea", "Write about Müller's orchards"]);
    assert_eq!(titles("muller orch"), ["Write about Müller's orchards"]);
    assert_eq!(titles("sea"), ["Sea"]);

    let feedback = Feedback { rating: Some(Rating::Down), should_have_said: Some("Apples.".into()) };
    home.set_feedback(&first, reply.id, &feedback).unwrap();
    assert_eq!(home.conversation(&first).unwrap().messages[1].feedback, feedback);
    assert_eq!(home.set_feedback(&second, reply.id, &feedback).unwrap_err().code(), ErrorCode::NotFound);
}

#[test]
fn only_stored_turns_sent_with_the_switch_on_are_learnable_and_a_private_chat_leaves_nothing() {
    let home = Home::new();
    let chat = home.tell(&["I keep bees."]);
    home.set("learning.chat", "true");
    let withdrawn = home.send(&chat, "I keep goats.", &mut go_on).unwrap().question;
    home.say(&chat, "I keep hens.");
    home.withdraw_message(&chat, withdrawn.id).unwrap();
    let messages = home.conversation(&chat).unwrap().messages;
    assert!(
        messages.iter().filter(|message| message.learnable).map(|message| &message.text).eq(["I keep hens."])
    );

    let private = home.new_chat(true).unwrap().id;
    home.say(&private, "My alias is Quillfeather.");
    assert!(home.say(&private, "What is my alias?").text.contains("Quillfeather"));
    assert_eq!(home.remembered(), ["I keep bees.", "I keep hens."]);
    assert!(!home.stores("Quillfeath"));
}

#[test]
fn a_pasted_book_is_shortened_openly_and_a_larger_one_refused() {
    let home = Home::new();
    home.set("chat.context_tokens", "1200");
    let chat = home.tell(&[]);
    let book = format!("Here is a book.\n{}", "I am the captain, and the sea is wide. ".repeat(20_000));
    assert!(matches!(home.say(&chat, &book).grounds.notices[0], Notice::MessageShortened { .. }));
    assert_eq!(home.remembered(), ["Here is a book."]);
    assert!(home.say(&chat, &book).grounds.notices.contains(&Notice::HistoryTrimmed { messages: 1 }));
    assert!(
        home.send(&chat, &book.repeat(3), &mut go_on).unwrap_err().to_string().contains("longest_message_kb")
    );
}
