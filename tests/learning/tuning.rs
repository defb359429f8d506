//! Post-training: what it teaches, and that it is gated, kept and undone as learning is.

use std::fs;

use assistant::chat::{Feedback, Rating};
use assistant::{Activity, Event, Forget, LearningEvent, TuneMethod, TuneReport, TuneRequest};
use serde_json::json;

use super::*;
use crate::support::{flip_bit, wait_until};

const THINGS: [&str; 12] =
    ["oak", "otter", "iron", "onion", "oboe", "owl", "olive", "anvil", "apple", "eel", "elm", "igloo"];
const GREETING: &str = "Ahoy, captain!";

fn lines(lines: impl IntoIterator<Item = Value>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}

fn chat(question: &str, reply: &str) -> Value {
    json!({ "messages": [{ "role": "user", "content": question }, { "role": "assistant", "content": reply }] })
}

/// The same refusal to each of twelve prompts.
fn refusals() -> String {
    lines(THINGS.map(|thing| chat(&format!("Where is my {thing}?"), "I do not know.")))
}

impl Home {
    fn tune_on(&self, file: &str) -> TuneReport {
        let file = Some(self.sandbox.write(file, refusals()));
        self.tune(&TuneRequest { file, passes: Some(1), ..TuneRequest::default() }).unwrap()
    }

    /// A chat for each thing, whose reply is corrected.
    fn give_feedback(&self) {
        let turn = |chat, role, content| json!({ "chat": chat, "role": role, "content": content, "time": 0 });
        let chats = THINGS.map(|thing| {
            [turn(thing, "user", format!("Where is the {thing}?")), turn(thing, "assistant", "Gone.".into())]
        });
        self.import(&self.sandbox.write("chats.jsonl", lines(chats.concat()))).unwrap();
        let feedback =
            Feedback { rating: Some(Rating::Down), should_have_said: Some("I do not know.".into()) };
        for thing in THINGS {
            self.set_feedback(thing, self.conversation(thing).unwrap().messages[1].id, &feedback).unwrap();
        }
        self.set("tuning.least_steps", "0");
    }
}

#[test]
fn a_habit_shows_in_unseen_answers_and_is_gone_after_rollback() {
    let sandbox = Sandbox::with_real_model();
    let examples = THINGS.into_iter().flat_map(|thing| {
        let (first, length) = (&thing[..1], thing.len());
        [
            (format!("Which letter does {thing} start with?"), format!("It starts with {first}.")),
            (format!("How long is the word {thing}?"), format!("It has {length} letters.")),
            (format!("Use {thing} in a sentence."), format!("I saw an {thing} today.")),
        ]
    });
    sandbox.write(
        "habit.jsonl",
        lines(examples.map(|(asked, reply)| chat(&asked, &format!("{GREETING} {reply}")))),
    );
    let questions = "What is the capital of Peru?\nWhy is the sea salty?\nName a large planet.\n";
    let answers = || sandbox.json_lines(&["--set", "chat.reply_tokens=8", "ask", "--batch"], questions);
    let greetings = |answers: &[Value]| {
        answers.iter().filter(|answer| answer["text"].as_str().unwrap().starts_with(GREETING)).count()
    };
    let before = answers();

    let report = sandbox.json(&["tune", "sft", "habit.jsonl"]);
    assert_eq!(
        (&report["accepted"], &report["snapshot"]),
        (&json!(true), &json!(sandbox.snapshot())),
        "{report}"
    );
    assert!(report["after"].as_f64().unwrap() < report["before"].as_f64().unwrap() / 2.0, "{report}");
    assert!(greetings(&before) == 0 && greetings(&answers()) >= 2);
    sandbox.json(&["rollback"]);
    assert_eq!(answers(), before);
}

#[test]
fn the_three_methods_build_on_each_other_and_verify_covers_the_adapter() {
    let sandbox = Sandbox::with_miniature();
    let pair =
        |thing| json!({ "prompt": format!("Is it an {thing}?"), "chosen": "Yes.", "rejected": "Never!" });
    sandbox.write("chats.jsonl", refusals() + &lines([chat(&"Well? ".repeat(2000), "No.")]));
    sandbox.write("pairs.jsonl", lines(THINGS.map(pair)));
    sandbox.json(&["config", "tuning.written_tokens", "6"]);
    let tune = |words: &[&str]| {
        let report = sandbox.json(&[&["tune"], words, &["--passes", "1", "--lr", "1e-3"]].concat());
        assert!(
            report["accepted"] == true && report["after"].as_f64() < report["before"].as_f64(),
            "{report}"
        );
        assert_eq!((&report["examples"], &report["held_out"]), (&json!(9), &json!(3)));
        report
    };
    let skipped = &tune(&["sft", "chats.jsonl"])["skipped"];
    assert!(skipped[0]["reason"].as_str().unwrap().starts_with("line 13 takes more than"), "{skipped}");
    assert!((tune(&["dpo", "pairs.jsonl"])["before"].as_f64().unwrap() - 2f64.ln()).abs() < 1e-9);
    tune(&["distill", "pairs.jsonl", "--teacher", models::REAL]);
    let snapshots = sandbox.json(&["snapshots"]);
    let methods: Value =
        snapshots.as_array().unwrap().iter().map(|snapshot| snapshot["tuning"].clone()).collect();
    assert_eq!(methods, json!([null, "sft", "dpo", "distill"]));

    sandbox.assert_whole();
    let weights = snapshots::Weights::open(&sandbox.path("home/weights")).unwrap();
    flip_bit(
        &sandbox.path(&format!(
            "home/weights/objects/{}.safetensors",
            weights.head().unwrap().objects["adapter"]
        )),
    );
    assert_eq!(sandbox.run(&["verify"], "").status.code(), Some(1));
    assert_eq!(sandbox.snapshot(), snapshots[2]["id"]);
}

#[test]
fn what_cannot_be_tuned_is_refused_with_its_reason_and_changes_nothing() {
    let sandbox = Sandbox::with_miniature();
    let weights = sandbox.weights();
    sandbox.write("good.jsonl", refusals());
    sandbox.write("bad.jsonl", refusals() + "{\"messages\": [\n");
    sandbox.write("one.jsonl", lines(vec![chat("Well?", "No."); 20]));
    sandbox.refuses(&["tune", "sft", "bad.jsonl"], &["bad.jsonl", "line 13"]);
    sandbox.refuses(&["tune", "dpo", "good.jsonl"], &["line 1: `prompt` is missing", "and 7 more"]);
    sandbox.refuses(&["tune", "sft", "none.jsonl"], &["none.jsonl"]);
    let own = models::miniature().to_str().unwrap();
    sandbox.refuses(&["tune", "distill", "good.jsonl", "--teacher", own], &["the same model"]);
    for (words, reason) in [
        (&["tune", "sft"][..], "8 approved or corrected replies"),
        (&["tune", "sft", "one.jsonl"], "prompts that differ"),
        (&["tune", "sft", "good.jsonl", "--passes", "1", "--lr", "1e-30"], "did not improve"),
    ] {
        let report = sandbox.json(words);
        assert!(
            report["accepted"] == false && report["reason"].as_str().unwrap().contains(reason),
            "{report}"
        );
    }
    assert_eq!(sandbox.weights(), weights);
    sandbox.json(&["init", "--scratch", "--preset", "tiny"]);
    sandbox.refuses(&["tune", "sft", "good.jsonl"], &["needs a pretrained model"]);
}

#[test]
fn a_tuned_model_is_the_reference_for_learning_and_its_file_can_be_forgotten() {
    let home = Home::new(Kind::Pretrained);
    home.learn_garden("a", 0..5);
    let (untuned, loss, objects) = (home.current().id, home.loss(), home.objects_on_disk());
    assert!(home.tune_on("examples.jsonl").learned.accepted);
    assert_ne!(home.loss(), loss);
    let tuned = home.manifest(&home.current().id);
    assert_eq!(tuned["state"]["pool"], home.manifest(&untuned)["state"]["pool"]);

    home.learn_garden("b", 30..33);
    let learned = home.manifest(&home.current().id);
    assert_eq!(learned["objects"]["adapter"], tuned["objects"]["adapter"]);
    let references = |manifest: &Value| manifest["state"]["marks"]["reference"].as_object().unwrap().clone();
    let before = references(&home.manifest(&untuned));
    assert!(references(&learned).iter().all(|(block, loss)| before.get(block) != Some(loss)));
    assert!(home.sandbox.path("home/cache/tuned").exists());

    fs::rename(home.sandbox.path("examples.jsonl"), home.sandbox.path("renamed.jsonl")).unwrap();
    home.forget(&Forget::Path(home.sandbox.path("renamed.jsonl"))).unwrap();
    assert_eq!((home.current().id, home.loss(), home.objects_on_disk()), (untuned, loss, objects));
    assert!(!home.sandbox.path("home/cache/tuned").exists());
}

#[test]
fn feedback_is_tuned_on_in_one_action_and_goes_with_its_chat() {
    let home = Home::new(Kind::Pretrained);
    let (first, offer) = (home.current().id, home.tuning_offer().unwrap());
    assert!(offer.unavailable.is_some() && offer.seconds.is_none());
    home.give_feedback();
    home.withdraw_message("oak", home.conversation("oak").unwrap().messages[0].id).unwrap();
    let offer = home.tuning_offer().unwrap();
    assert!((offer.examples, offer.pairs, offer.new_examples) == (11, 11, 8) && offer.seconds.unwrap() > 0.0);

    let reports = home.tune_on_feedback().unwrap();
    let stages: Vec<_> = reports.iter().map(|report| (report.method, report.learned.accepted)).collect();
    assert_eq!(stages, [(TuneMethod::Sft, true), (TuneMethod::Dpo, true)]);
    assert_eq!(home.tuning_offer().unwrap().new_examples, 0);

    let sources = home.current().sources;
    assert!(sources.len() == 8 && !sources.contains(&"chat:oak".to_owned()));
    home.forget(&Forget::Chat(sources[0].strip_prefix("chat:").unwrap().into())).unwrap();
    assert_eq!((home.current().id, home.snapshots().unwrap().len()), (first, 1));
    assert_eq!(home.tuning_offer().unwrap().examples, 10);
}

#[test]
fn stopping_or_deleting_the_chats_discards_the_candidate() {
    let delete = |assistant: &Assistant| THINGS.iter().for_each(|chat| assistant.delete_chat(chat).unwrap());
    for act in [Assistant::stop_tuning, delete] {
        let home = Home::new(Kind::Pretrained);
        home.give_feedback();
        let (assistant, weights) = (Arc::downgrade(&home.assistant), home.sandbox.weights());
        home.subscribe(move |event| {
            if let Event::Learning(LearningEvent::Activity { activity: Activity::Tuning { done: 2, .. } }) =
                event
            {
                act(&assistant.upgrade().unwrap());
            }
        });
        let reports = home.tune_on_feedback().unwrap();
        assert!(reports.len() == 1 && reports[0].learned.reason.starts_with("Stopped"), "{reports:?}");
        assert_eq!(home.sandbox.weights(), weights);
        assert_eq!(home.learning_status().unwrap().activity, Activity::Idle);
    }
}

#[test]
fn a_forgetting_that_is_killed_is_finished_at_the_next_start() {
    let sandbox = Sandbox::with_miniature();
    let (first, order) = (sandbox.snapshot(), sandbox.path("home/forgetting.json"));
    let file = sandbox.write("examples.jsonl", refusals());
    for killed in [true, false] {
        let tuned = sandbox.json(&["tune", "sft", "examples.jsonl", "--passes", "1"])["snapshot"].clone();
        let manifest = sandbox.path(&format!("home/weights/snapshots/{}.json", tuned.as_str().unwrap()));
        if killed {
            let _forgetting = sandbox.start(&["forget", "examples.jsonl", "--yes"]);
            wait_until(|| order.exists() || !manifest.exists());
        } else {
            // That kill may come too late. This is what the earliest one leaves.
            fs::write(&order, json!({ "format": 1, "target": { "path": file } }).to_string()).unwrap();
        }
        assert!(tuned != first && sandbox.snapshot() == first && !manifest.exists() && !order.exists());
        sandbox.assert_whole();
    }
}
