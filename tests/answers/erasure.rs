//! Deleting a memory, a chat or a note erases all of it from the chats, and nothing else.

use std::ops::ControlFlow;

use assistant::chat::{Feedback, Message, Notice, Rating};
use assistant::{ErasureTarget, Event, Forget};
use serde_json::json;

use super::{Home, files, go_on, texts};

impl Home {
    fn find_memory(&self, text: &str) -> i64 {
        let claims = self.memories("", 0, 100).unwrap();
        claims.iter().find(|claim| claim.statement.text == text).unwrap_or_else(|| panic!("{claims:?}")).id
    }

    fn list_messages(&self, chat: &str) -> Vec<Message> {
        self.conversation(chat).unwrap().messages
    }

    fn list_texts(&self, chat: &str) -> Vec<String> {
        self.list_messages(chat).into_iter().map(|message| message.text).collect()
    }

    /// Imports alternating turns of the user and the assistant. `records` are their `perennial` fields.
    fn import_turns(&self, chat: &str, turns: &[&str], records: &[serde_json::Value]) {
        let format_line = |(index, content)| {
            let role = ["user", "assistant"][index % 2];
            let record = records.get(index);
            json!({ "chat": chat, "role": role, "content": content, "time": index, "perennial": record })
                .to_string()
        };
        let lines: Vec<_> = turns.iter().enumerate().map(format_line).collect();
        self.import(&self.sandbox.write("turns.jsonl", lines.join("\n"))).unwrap();
    }
}

#[test]
fn a_memory_loses_only_its_own_span_of_its_own_message() {
    let home = Home::new();
    let chat = home.tell(&["I have a cataract operation. I keep bees. I have a cat"]);
    let other = home.tell(&["I have a catamaran."]);
    let other_messages = home.list_messages(&other);

    home.delete_memory(home.find_memory("I have a cat")).unwrap();
    assert_eq!(home.list_texts(&chat)[0], "I have a cataract operation. I keep bees. […]");
    assert_eq!(home.remembered(), ["I have a catamaran.", "I have a cataract operation.", "I keep bees."]);
    for text in ["I have a cataract operation.", "I keep bees."] {
        home.delete_memory(home.find_memory(text)).unwrap();
    }
    assert_eq!(home.list_texts(&chat)[0], "[…] […] […]");
    assert_eq!(home.list_messages(&other), other_messages);
}

#[test]
fn a_reply_that_did_not_use_a_pinned_memory_is_untouched() {
    let home = Home::new().with_notes(&[("boiler.md", "My boiler service is on 14 October.")]);
    home.set("chat.quote_only", "true");
    let memory = home.add_memory("My anniversary is 14 October").unwrap().id;
    home.pin_memory(memory, true).unwrap();
    let chat = home.start();
    let reply = home.say(&chat, "When is my boiler service?");
    assert!(reply.text.contains("14 October") && files(&reply.grounds.sources) == ["boiler.md"], "{reply:?}");
    home.set_feedback(&chat, reply.id, &Feedback { rating: Some(Rating::Up), should_have_said: None })
        .unwrap();

    let messages = home.list_messages(&chat);
    assert!(!home.describe_erasure(&ErasureTarget::Memory(memory)).unwrap().contains("replies"));
    home.delete_memory(memory).unwrap();
    assert_eq!(home.list_messages(&chat), messages);
    assert!(!home.stores("anniversar"));
}

#[test]
fn a_reply_loses_the_sentences_that_repeat_a_memory_of_its_prompt() {
    let home = Home::new();
    let courier = "Please use the side gate. Type 4417 and push. Mind the dress code.";
    home.import_turns(
        "gate",
        &["My gate code is 4417.", "Noted. It is 4417.", "Write a note for the courier.", courier],
        &[],
    );
    home.import_turns("sums", &["What is 4000 plus 417?", "It is 4417."], &[]);

    let target = ErasureTarget::Memory(home.find_memory("My gate code is 4417."));
    let description = home.describe_erasure(&target).unwrap();
    assert!(
        description.contains("Please use the side gate") && !description.contains("4000"),
        "{description}"
    );
    home.erase(&target).unwrap();
    let texts = home.list_texts("gate");
    assert_eq!([&texts[1], &texts[3]], ["Noted. […]", "Please use the side gate. […] Mind the dress code."]);
    assert_eq!(home.list_texts("sums")[1], "It is 4417.");
}

#[test]
fn a_repeat_that_leaves_out_the_memorys_number_is_erased_too() {
    let home = Home::new();
    let memory = "Since 2019 I take sertraline for depression.";
    home.import_turns(
        "health",
        &[memory, "Noted.", "Say that again.", "You take sertraline for depression."],
        &[],
    );
    home.delete_memory(home.find_memory(memory)).unwrap();
    assert_eq!(home.list_texts("health"), ["[…]", "Noted.", "Say that again.", "[…]"]);
}

#[test]
fn deleting_a_memory_says_that_its_duplicate_stays() {
    let (home, text) = (Home::new(), "My locker code is 4471.");
    let describe = || home.describe_erasure(&ErasureTarget::Memory(home.find_memory(text))).unwrap();
    home.import_turns("gym", &[text, "Noted.", "My locker code is 4471 at the pool."], &[]);
    assert!(!describe().contains("same words"));
    home.import_turns("again", &[text], &[]);
    assert!(describe().contains("same words are remembered in 1 other memory"), "{}", describe());
}

#[test]
fn thinking_goes_only_where_the_memory_was_in_the_prompt() {
    let home = Home::new();
    let thought = |thinking| json!({ "grounds": { "abstained": false, "sources": [], "related": [], "notices": [], "depths": [], "thinking": thinking } });
    home.import_turns("pet", &["I keep a ferret.", "Lovely."], &[json!(null), thought("They own a weasel.")]);
    home.import_turns("poem", &["Write a poem.", "Roses."], &[json!(null), thought("Flowers, then.")]);
    home.import_turns("other", &["I keep bees."], &[]);
    let get_thinking = |chat| home.list_messages(chat)[1].grounds.thinking.clone();

    home.delete_chat("other").unwrap();
    assert_eq!(["pet", "poem"].map(get_thinking), ["They own a weasel.", "Flowers, then."]);
    home.delete_memory(home.find_memory("I keep a ferret.")).unwrap();
    assert_eq!(["pet", "poem"].map(get_thinking), ["", "Flowers, then."]);
    assert_eq!(home.list_texts("pet")[1], "Lovely.");
}

#[test]
fn deleting_a_correction_leaves_history_and_undoing_it_does_not() {
    let home = Home::new();
    let correction = "Actually, my dentist is Okafor.";
    let chat = home.tell(&["My dentist is Patel.", correction]);
    home.withdraw_message(&chat, home.list_messages(&chat)[2].id).unwrap();
    assert_eq!(home.remembered(), ["My dentist is Patel."]);

    home.say(&chat, correction);
    let target = ErasureTarget::Memory(home.find_memory(correction));
    assert!(home.describe_erasure(&target).unwrap().contains("stays history:\n• “My dentist is Patel.”"));
    home.erase(&target).unwrap();
    assert!(home.remembered().is_empty() && home.answer("Who is my dentist?").grounds.abstained);
}

#[test]
fn added_and_edited_memories_need_no_chat() {
    let home = Home::new();
    let added = home.add_memory("I take my tea black.").unwrap();
    let edited = home.edit_memory(added.id, "I take my tea with Bergamot.").unwrap();
    assert_eq!(home.chats("").unwrap(), []);
    assert!(home.delete_chat(&edited.chat).is_err() && home.forget(&Forget::Chat(edited.chat)).is_err());
    assert_eq!(home.remembered(), ["I take my tea with Bergamot."]);
    home.delete_memory(edited.id).unwrap();
    assert!(!home.stores("Bergamot") && home.stores("tea black"));
}

#[test]
fn the_old_branch_of_an_edited_question_keeps_everything() {
    let home = Home::new();
    let chat = home.tell(&["I keep bees. My bank is Halden."]);
    let feedback = Feedback { rating: Some(Rating::Down), should_have_said: Some("Noted.".into()) };
    home.set_feedback(&chat, home.list_messages(&chat)[1].id, &feedback).unwrap();
    home.pin_memory(home.find_memory("I keep bees."), true).unwrap();
    let question = home.list_messages(&chat).remove(0);

    home.edit_message(&chat, question.id, "My bank is Norden.", &mut go_on).unwrap();
    assert_eq!(home.remembered(), ["I keep bees.", "My bank is Norden."]);
    let old_branch = home.show_version(&chat, question.id).unwrap().messages;
    assert_eq!((&old_branch[0].remembered[0], &old_branch[1].feedback), (&question.remembered[0], &feedback));
    assert_eq!(old_branch[0].remembered.len(), 2);
}

#[test]
fn a_forgotten_or_removed_note_leaves_every_file_and_its_replies_keep_a_reference() {
    for is_forgotten in [true, false] {
        let home = Home::new().with_notes(&[("diary.md", "My safe word is Quillfeather.")]);
        home.set("chat.quote_only", "true");
        let chat = home.start();
        assert!(home.say(&chat, "What is my safe word?").text.contains("Quillfeather"));
        assert_eq!(
            texts(&home.say(&chat, "What is my shoe size?").grounds.related),
            ["My safe word is Quillfeather."]
        );
        let private = home.new_chat(true).unwrap().id;
        home.say(&private, "What is my safe word?");

        let target = match is_forgotten {
            true => ErasureTarget::Forget(Forget::Path(home.sandbox.path("notes/diary.md"))),
            false => ErasureTarget::Folder(home.sandbox.path("notes")),
        };
        let description = home.describe_erasure(&target).unwrap();
        assert!(
            description.contains("1 file") && description.contains("in “What is my safe word?”"),
            "{description}"
        );
        home.erase(&target).unwrap();
        assert!(!home.stores("Quillfeath"));
        assert!(!format!("{:?}", home.list_messages(&private)).contains("Quillfeath"));
        let messages = home.list_messages(&chat);
        assert_eq!(
            (files(&messages[1].grounds.sources), &messages[1].grounds.notices),
            (vec!["diary.md"], &vec![Notice::Erased])
        );
        assert!(messages[3].text.starts_with("I don't know") && messages[3].grounds.related.is_empty());
    }
}

#[test]
fn a_memory_deleted_while_a_reply_uses_it_stays_deleted() {
    let home = Home::new();
    home.set("chat.quote_only", "true");
    let mut memory = Some(home.add_memory("My safe word is Quillfeather.").unwrap().id);
    let turn = home.send(&home.start(), "What is my safe word?", &mut |text| {
        if let Some(id) = memory.take_if(|_| text.contains("Quillfeather")) {
            home.delete_memory(id).unwrap();
        }
        ControlFlow::Continue(())
    });
    assert_eq!((memory, turn.unwrap().reply.text.as_str()), (None, "[…]"));
    assert!(!home.stores("Quillfeath"));
}

#[test]
fn a_deletion_that_a_reader_delays_is_reported_and_finished() {
    let home = Home::new();
    let memory = home.add_memory("My safe word is Quillfeather.").unwrap().id;
    let reader = rusqlite::Connection::open(home.sandbox.path("home/perennial.db")).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM claims").unwrap();
    let (sender, problems) = std::sync::mpsc::channel();
    home.subscribe(move |event| {
        if let Event::Problem(problem) = event {
            sender.send(problem.message.clone()).unwrap();
        }
    });
    home.delete_memory(memory).unwrap();
    assert!(problems.try_recv().unwrap().contains("still in perennial.db-wal"));

    home.set("library.max_settle_seconds", "0.05");
    let Home { assistant, sandbox } = home;
    let assistant = std::sync::Arc::new(assistant);
    assistant.start_background().unwrap();
    reader.execute_batch("COMMIT").unwrap();
    crate::support::wait_until(|| sandbox.find_files_with("home", "Quillfeath").is_empty());
    assistant.shutdown();
}

#[test]
fn an_export_carries_scope_sources_ratings_and_what_was_not_remembered() {
    let home = Home::new().with_notes(&[("boiler.md", "My boiler is serviced by Halden.")]);
    home.set("chat.quote_only", "true");
    home.say(&home.start(), "My PIN is 9046.");
    let chat = home.start();
    home.set_scope(&chat, &[home.sandbox.path("notes")]).unwrap();
    let reply = home.say(&chat, "Who services my boiler?");
    let feedback = Feedback { rating: Some(Rating::Down), should_have_said: Some("Halden.".into()) };
    home.set_feedback(&chat, reply.id, &feedback).unwrap();
    home.tell(&["My doctor is Zbigniew."]);
    let recalled = home.start();
    home.say(&recalled, "Who is my doctor?");

    let copy = Home::new();
    copy.add_memory("I keep bees.").unwrap();
    copy.import(&home.export(&home.sandbox.path("out")).unwrap().files[0]).unwrap();
    assert_eq!(copy.remembered(), ["I keep bees.", "My doctor is Zbigniew."]);
    let imported = copy.conversation(&chat).unwrap();
    assert_eq!(imported.chat.scope, [home.sandbox.path("notes")]);
    assert_eq!((&imported.messages[1].grounds, &imported.messages[1].feedback), (&reply.grounds, &feedback));
    copy.delete_memory(copy.find_memory("My doctor is Zbigniew.")).unwrap();
    assert!(!copy.stores("Zbigniew"));

    let exported = std::fs::read_to_string(home.sandbox.path("out/chats.jsonl")).unwrap();
    let edited = copy
        .sandbox
        .write("edited.jsonl", exported.replace(r#""content":"My doctor"#, r#""content":"Our doctor"#));
    assert!(copy.import(&edited).unwrap_err().to_string().contains("if the line was edited"));
}

#[test]
fn an_export_overwrites_nothing() {
    let home = Home::new();
    let own_file = home.sandbox.write("out/memories.md", "Summer of 1998.");
    let exports = [(); 3].map(|()| home.export(&home.sandbox.path("out")).unwrap().files).concat();
    assert_eq!(std::fs::read_to_string(own_file).unwrap(), "Summer of 1998.");
    assert_eq!(exports.iter().collect::<std::collections::HashSet<_>>().len(), 9);
}
