//! Remembering what the owner said, correcting it, and erasing it.

use assistant::chat::{Notice, Owner, Persona};
use serde_json::json;

use super::{Home, texts};

#[test]
fn the_real_model_answers_about_the_owner_as_you() {
    let home = Home::with_real_model();
    let chat = home.tell(&["I am a beekeeper. My job takes me all over Kent."]);
    for question in ["What is my job?", "What is your job?"] {
        let answer = home.answer(question);
        assert!(
            answer.text.contains("You") && !answer.text.contains("I am") && !answer.text.contains("My "),
            "{answer:?}"
        );
        assert_eq!(answer.grounds.sources[0].chat.as_ref(), Some(&chat));
    }
}

#[test]
fn only_what_the_owner_stated_is_remembered_and_recalling_it_stores_nothing() {
    let home = Home::new();
    home.tell(&["Hi, how are you?", "Suppose I lived in Rome.", "Am I a pilot?", "My sister is a nurse."]);
    assert!(home.answer("Where do I live?").grounds.abstained);
    assert!(home.answer("What is my job?").grounds.abstained);
    let recalled = home.say(&home.start(), "What does my sister do?");
    assert_eq!(recalled.text, "From what you told me: Your sister is a nurse.");
    assert_eq!(home.remembered(), ["My sister is a nurse."]);
}

#[test]
fn a_correction_supersedes_and_two_true_things_both_stay() {
    let home = Home::new();
    home.tell(&["My name is Ann. I like tea.", "I like jazz."]);
    home.tell(&["Call me Bea."]);
    assert_eq!(texts(&home.answer("What is my name?").grounds.sources), ["Call me Bea."]);
    assert_eq!(home.remembered(), ["Call me Bea.", "I like jazz.", "I like tea."]);
    let [ann, bea] = ["Ann", "Bea"].map(|name| home.memories(name, 0, 1).unwrap().remove(0));
    assert_eq!((ann.superseded_by, ann.excerpt.as_str()), (Some(bea.id), "My name is Ann. I like tea."));
    assert_eq!(texts(&home.search("What was my name before?", 1).unwrap()), ["My name is Ann."]);
}

#[test]
fn with_remembering_off_a_chat_knows_its_own_words_and_no_other_chat_ever_does() {
    let home = Home::new();
    let chat = home.start();
    home.say(&chat, "My bicycle is a Pashley.");
    assert_eq!(texts(&home.say(&chat, "What is my bicycle?").grounds.sources), ["My bicycle is a Pashley."]);
    home.set("memory.remember", "true");
    home.say(&chat, "My kayak is orange.");
    assert_eq!(home.remembered(), ["My kayak is orange."]);
    assert!(home.answer("What is my bicycle?").grounds.abstained);
}

#[test]
fn deleting_a_memory_or_a_chat_erases_its_words_everywhere() {
    let home = Home::new();
    let kept = home.tell(&["My safe word is Quillfeather. I keep bees."]);
    let deleted = home.tell(&["My doctor is Zbigniew."]);
    let other = home.start();
    for question in ["What is my safe word?", "Who is my doctor?"] {
        assert_eq!(home.say(&other, question).grounds.sources.len(), 1);
    }
    assert!(home.say(&other, "What is my shoe size?").grounds.related.len() > 1);
    assert!(home.stores("Quillfeath") && home.stores("Zbigniew"));

    home.delete_memory(home.memories("Quillfeather", 0, 1).unwrap()[0].id).unwrap();
    home.delete_chat(&deleted).unwrap();
    assert!(!home.stores("Quillfeath") && !home.stores("Zbigniew"));
    assert!(
        home.answer("What is my safe word?").grounds.abstained
            && home.answer("Who is my doctor?").grounds.abstained
    );
    assert_eq!(texts(&home.search("doctor safe word", 8).unwrap()), ["I keep bees."]);
    assert_eq!(home.conversation(&kept).unwrap().messages[0].text, "[…] I keep bees.");
    assert_eq!(home.conversation(&other).unwrap().messages[1].grounds.notices, [Notice::Erased]);
    let verification = home.verify();
    assert!(verification.ok, "{verification:?}");
}

#[test]
fn a_claim_on_the_subject_answers_only_what_it_says() {
    let home = Home::new();
    home.tell(&[
        "Bebop is my favourite album genre. My favourite coffee brand is Lavazza. My favourite tree is the rowan.",
        "My daughter Noor is seven. My sister is a nurse. My cat is called Miso.",
        "I love epic poems. Persuasion is one of my favourite novels.",
        "For ages my favourite town was Porto.",
        "My home insurance is with Aviva. My mobile number is 07700 900123.",
        "I drive a green Skoda.",
        "I sold it, now I drive a Honda.",
    ]);
    let unanswerable = [
        "What is my favourite album?",
        "What is my favourite poem?",
        "What is my favourite sport?",
        "What is my favourite hotel?",
        "Where does my sister live?",
        "What breed is my cat?",
        "What is my car insurance?",
    ];
    for question in unanswerable {
        assert!(home.answer(question).grounds.abstained, "{question}");
    }
    let answerable = [
        ("What is my favourite album genre?", "Bebop"),
        ("What is my favourite novel?", "Persuasion"),
        ("What is my favourite city?", "Porto"),
        ("Who is my insurance with?", "Aviva"),
        ("Who is my house insurance with?", "Aviva"),
        ("What is my phone number?", "07700"),
        ("What is my favourite coffee?", "Lavazza"),
        ("How old is my daughter?", "seven"),
        ("What is my cat called?", "Miso"),
        ("Do I have a cat?", "Miso"),
        ("What car do I drive?", "Honda"),
    ];
    for (question, answer) in answerable {
        assert!(home.answer(question).text.contains(answer), "{question}");
    }
}

#[test]
fn a_bare_correction_replaces_the_last_thing_said_and_a_passing_remark_replaces_nothing() {
    let home = Home::new();
    home.tell(&["My dentist appointment is on Monday.", "Sorry, I meant Tuesday."]);
    home.tell(&["I live in York.", "My friend thinks I live in Rome."]);
    home.tell(&["My laptop is a Dell.", "My laptop is really slow now."]);
    let standing = |text: &str| {
        let claims = home.memories("", 0, 100).unwrap();
        claims.iter().find(|claim| claim.statement.text.contains(text)).unwrap().superseded_by.is_none()
    };
    assert_eq!(["Monday", "Tuesday", "York", "Dell"].map(standing), [false, true, true, true]);
    assert!(home.answer("When is my dentist appointment?").text.contains("Tuesday"));
    assert!(home.answer("Where do I live?").text.contains("York"));
}

#[test]
fn the_persona_card_names_both_parties() {
    let home = Home::new();
    let user = Owner { name: "Noor".into(), about: "I live in Leeds.".into() };
    let persona = Persona { name: "Fern".into(), user, ..home.persona().unwrap() };
    home.set_persona(&persona).unwrap();
    assert_eq!(home.persona().unwrap(), persona);
    assert!(home.answer("Who are you?").text.starts_with("I'm Fern"));
    assert_eq!(texts(&home.answer("Where does Noor live?").grounds.sources), ["I live in Leeds."]);
    assert!(home.answer("Where does Ines live?").grounds.abstained);

    home.sandbox.write("home/persona.yaml", "name: Fern\nvoise: dry\n");
    assert!(home.persona().unwrap_err().to_string().contains("voise"));
}

#[test]
fn another_embedder_embeds_every_claim_again() {
    let home = Home::new();
    home.set("retrieval.keyword_weight", "0");
    home.tell(&["I keep bees."]);
    assert_eq!(texts(&home.search("apiary", 1).unwrap()), ["I keep bees."]);
    // The reranker's body is a BERT too, and gives vectors of the same length that mean something else.
    home.set("models.embedder", home.settings().models.reranker.as_ref().unwrap());
    assert_eq!(texts(&home.search("apiary", 1).unwrap()), ["I keep bees."]);
    assert!(home.stores("ms-marco"));
}

#[test]
fn an_export_imports_as_the_same_chats_and_memories() {
    let home = Home::new();
    let turn = |role, content, day| json!({ "chat": 7, "role": role, "content": content, "time": format!("2024-05-0{day}T09:00:00Z") });
    let lines = [
        turn("user", "Sorry, my bank is actually Müller.", 3),
        turn("system", "Be brief.", 1),
        turn("user", "My bank is Halden.", 1),
        turn("assistant", "Noted, Noor. I am a teapot. Which tea do you drink?", 1),
        turn("user", "Oolong.", 2),
    ];
    let file = home
        .sandbox
        .write("old.jsonl", format!("\u{feff}{}\r\n", lines.map(|line| line.to_string()).join("\r\n")));
    let counts =
        [(); 2].map(|()| home.import(&file).unwrap()).map(|imported| (imported.turns, imported.memories));
    assert_eq!(counts, [(4, 3), (0, 0)]);
    assert_eq!(home.remembered(), ["Oolong.", "Sorry, my bank is actually Müller."]);
    assert_eq!(texts(&home.answer("Which tea does Noor drink?").grounds.sources), ["Oolong."]);

    let tea = home.memories("oolong", 0, 1).unwrap().remove(0);
    home.pin_memory(tea.id, true).unwrap();
    assert!(home.edit_memory(tea.id, "I drink sencha.").unwrap().pinned);
    home.regenerate("7", home.conversation("7").unwrap().messages[0].id, &mut super::go_on).unwrap();
    let exported = home.export(&home.sandbox.path("out")).unwrap().files;

    let copy = Home::new();
    copy.import(&exported[0]).unwrap();
    let copied = copy.export(&copy.sandbox.path("out")).unwrap().files;
    let read = |files: &[std::path::PathBuf]| {
        files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(read(&copied), read(&exported));

    let broken =
        copy.sandbox.write("broken.jsonl", format!("{}\n{{\"chat\": 1}}", turn("user", "I ski.", 4)));
    assert!(copy.import(&broken).unwrap_err().to_string().contains("line 2"));
    assert_eq!(copy.remembered(), home.remembered());
}
