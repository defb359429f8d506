use std::sync::Mutex;

use assistant::{Activity, Event, LearningEvent};

use super::*;
use crate::support::notes::garden_log;

#[test]
fn held_out_text_is_never_trained_on_and_an_edit_only_where_it_is_new() {
    for kind in BOTH {
        let home = Home::new(kind);
        let first = home.learn_garden("notes", 0..5);
        let held_out = home.held_out();
        assert!(held_out.len() >= 3 && first.gain.is_some(), "{kind:?}");

        let copy: String =
            held_out.iter().map(|block| block.text.to_uppercase().replace(". ", ".\r\n")).collect();
        home.sandbox.write("elsewhere/renamed.txt", copy);
        assert_eq!(home.learn(&home.request("elsewhere")).unwrap().bytes, 0);

        let added =
            "A heron came by at dusk and stood in the shallows for an hour without catching a thing.\n";
        home.sandbox.write("notes/log-3.md", garden_log(3, 12) + added);
        home.add_folder(&home.sandbox.path("notes")).unwrap();
        let edit = home.learn(&LearnRequest::default()).unwrap();
        assert!((added.trim().len()..added.len() + 20).contains(&edit.bytes), "{edit:?}");
        assert_eq!(home.held_out(), held_out);
    }
}

#[test]
fn one_short_note_is_checked_on_what_exists_and_never_saved_unchecked() {
    for kind in BOTH {
        let home = Home::new(kind);
        home.sandbox.write("short/note.md", "The spare key is under the blue pot by the shed.");
        let report = home.learn(&home.request("short")).unwrap();
        // Only a pretrained trunk comes with general text to be checked on.
        assert_eq!(
            (report.accepted, report.gain, report.drift.is_some()),
            (kind == Kind::Pretrained, None, report.accepted)
        );
        assert!(report.accepted || report.reason.contains("too little text"), "{}", report.reason);
    }
}

#[test]
fn a_wild_rate_is_rejected_and_changes_nothing() {
    for kind in BOTH {
        let home = Home::new(kind);
        home.learn_garden("notes", 0..5);
        let weights = home.sandbox.weights();
        home.sandbox.write_garden("more", 30..34);
        let report = home.learn(&LearnRequest { rate: Some(5.0), ..home.request("more") }).unwrap();
        assert!(!report.accepted && report.reason.starts_with("Rejected"), "{kind:?}: {report:?}");
        assert_eq!(
            (home.sandbox.weights(), home.rejections().unwrap().len(), report.rate),
            (weights, 1, 5.0)
        );
    }
}

#[test]
fn one_harmful_file_is_set_aside_by_name_and_the_rest_is_learned() {
    let home = Home::new(Kind::Byte);
    home.learn_garden("notes", 0..20);
    home.set("byte.replay", "0");
    // At half the rate this file is nearly harmless, and would pass.
    home.set("gate.retries", "0");
    // At the full rate and without replay, whether a good note passes is down to rounding.
    home.set("byte.tiny.young_rate", "0.001");
    home.sandbox.write_garden("notes", 40..42);
    let harmful = home.sandbox.write(
        "notes/stuck-key.md",
        (0..1000).map(|line| format!("QQQQ{line}XXXXZZZZ####QQQQ\n")).collect::<String>(),
    );
    home.add_folder(&home.sandbox.path("notes")).unwrap();
    let report = home.learn(&LearnRequest::default()).unwrap();
    let aside = home.set_aside_sources().unwrap();
    assert_eq!(
        aside.iter().map(|aside| aside.origin.as_str()).collect::<Vec<_>>(),
        [harmful.to_str().unwrap()],
        "{report:?}"
    );
    let learned =
        home.snapshots().unwrap().into_iter().flat_map(|snapshot| snapshot.sources).collect::<BTreeSet<_>>();
    assert!(learned.len() == 22 && !learned.contains(&aside[0].origin));
}

#[test]
fn the_rate_shown_is_the_rate_used_and_never_above_the_configured_one() {
    for (kind, key) in [(Kind::Pretrained, "learning.rate"), (Kind::Byte, "byte.tiny.young_rate")] {
        let (home, shown) = (Home::new(kind), Arc::new(Mutex::new(Vec::new())));
        home.set("learning.save_every_kb", "4");
        home.set("byte.tiny.save_every_kb", "4");
        let (assistant, log) = (Arc::downgrade(&home.assistant), shown.clone());
        home.subscribe(move |event| {
            if let Event::Learning(LearningEvent::Activity { activity: Activity::Checking { done: 0, .. } }) =
                event
            {
                log.lock().unwrap().push(Some(assistant.upgrade().unwrap().status().unwrap().rate));
            }
        });
        home.learn_garden("notes", 0..9);
        let used: Vec<_> = home.snapshots().unwrap().iter().skip(1).map(|snapshot| snapshot.rate).collect();
        assert_eq!(used, *shown.lock().unwrap());
        let configured = home.setting(key).unwrap().as_f64();
        assert!(used.len() > 1 && used[0] == configured && used.iter().all(|rate| *rate <= configured));
    }
}

#[test]
fn chat_learns_only_the_owners_words_sent_while_it_was_on() {
    for kind in BOTH {
        let home = Home::new(kind);
        home.learn_garden("notes", 0..5);
        let chat = home.new_chat(false).unwrap().id;
        home.say(&chat, "This was said before the switch.");
        home.set("learning.chat", "true");
        let said = "Walked the pond bed again today.";
        home.say(&chat, said);
        home.say(&home.new_chat(true).unwrap().id, "This is private.");

        home.set("learning.chat", "false");
        assert_eq!(home.learn(&LearnRequest::default()).unwrap().bytes, 0);
        home.set("learning.chat", "true");
        let before = home.learning_status().unwrap().bytes_read;
        home.set("learning.chat_replay", "0");
        home.set("byte.replay", "0");
        let report = home.learn(&LearnRequest { rate: Some(1e-5), ..LearnRequest::default() }).unwrap();
        assert!(report.accepted, "{}", report.reason);
        assert_eq!(home.learning_status().unwrap().bytes_read - before, said.len() as u64);
        assert_eq!(home.current().sources, [format!("chat:{chat}")]);
    }
}

#[test]
fn notes_are_not_replayed_while_folder_learning_is_off() {
    let home = Home::new(Kind::Byte);
    home.learn_garden("notes", 0..5);
    home.set("learning.chat", "true");
    for (folders, said, replayed) in
        [("false", "Walked the pond bed again today.", false), ("true", "And the wall bed.", true)]
    {
        home.set("learning.folders", folders);
        home.say(&home.new_chat(false).unwrap().id, said);
        let before = home.learning_status().unwrap().bytes_read;
        assert!(home.learn(&LearnRequest { rate: Some(1e-5), ..LearnRequest::default() }).unwrap().accepted);
        assert_eq!(home.learning_status().unwrap().bytes_read - before > said.len() as u64, replayed);
    }
}

#[test]
fn growth_and_pruning_reach_the_weights_only_through_the_gate() {
    for kind in BOTH {
        let home = Home::new(kind);
        home.set("growth.widest_gap", "100");
        home.learn_garden("notes", 0..5);
        for key in
            ["growth.every_kb", "growth.survival_kb", "byte.tiny.grow_every_kb", "byte.tiny.survival_kb"]
        {
            home.set(key, "1");
        }
        home.set("growth.least_earning", "0");
        let (weights, pruned) = (home.sandbox.weights(), home.pool_map().unwrap().pruned);
        home.sandbox.write_garden("more", 30..34);
        assert!(home.learn(&LearnRequest { dry_run: true, ..home.request("more") }).unwrap().accepted);
        assert_eq!(home.sandbox.weights(), weights);

        home.learn_garden("more", 30..34);
        let map = home.pool_map().unwrap();
        assert!(map.pruned > pruned && map.experts.iter().any(|expert| expert.born > 0), "{kind:?}: {map:?}");
        let [objects, ..] = home.model();
        let named =
            objects.as_object().unwrap().keys().filter_map(|name| name.split_once('-')?.1.parse().ok());
        assert_eq!(named.collect::<BTreeSet<u32>>(), map.experts.iter().map(|expert| expert.id).collect());
        assert!(home.loss().is_finite());
    }
}

#[test]
fn noise_and_shuffled_words_are_left_out_and_other_languages_are_not() {
    use rand::prelude::*;

    let sandbox = Sandbox::with_real_model();
    let mut random = StdRng::seed_from_u64(5);
    let mut words: Vec<_> =
        include_str!("../../assets/replay/science.txt").split_whitespace().take(400).collect();
    // Addresses are predictable within themselves, which must not pass for word order.
    words.extend(["https://www.example.org/docs/reference/index.html"; 12]);
    words.shuffle(&mut random);
    sandbox.write("notes/shuffled.md", words.join(" "));
    sandbox.write("notes/noise.md", (0..2000).map(|_| random.random_range(' '..='~')).collect::<String>());
    let languages = include_str!("../../assets/replay/languages.txt").split("\n%%\n");
    for (index, text) in languages.enumerate().skip(5).take(3) {
        sandbox.write(&format!("notes/language-{index}.md"), text);
    }
    let report = sandbox.json(&["learn", "notes", "--dry-run"]);
    let skipped = report["skipped"].as_array().unwrap();
    assert!(skipped.iter().all(|file| file["reason"].as_str().unwrap().contains("language")), "{report}");
    assert_eq!(
        skipped.iter().map(|file| file["path"].as_str().unwrap().into()).collect::<BTreeSet<_>>(),
        BTreeSet::from(["notes/noise.md", "notes/shuffled.md"].map(|name| sandbox.path(name)))
    );
}

#[test]
fn a_check_that_is_too_close_to_call_scores_more_blocks() {
    let home = Home::new(Kind::Pretrained);
    home.sandbox.write_garden("notes", 0..5);
    let block_counts = Arc::new(Mutex::new(BTreeSet::new()));
    let recorded = block_counts.clone();
    home.subscribe(move |event| {
        if let Event::Learning(LearningEvent::Activity { activity: Activity::Checking { total, .. } }) = event
        {
            recorded.lock().unwrap().insert(*total);
        }
    });
    let request = LearnRequest { dry_run: true, rate: Some(1e-6), ..home.request("notes") };
    let drift = home.learn(&request).unwrap().drift.unwrap();
    assert_eq!(block_counts.lock().unwrap().len(), 1);

    // The same candidate again, under a budget that is next to its drift.
    home.set_setting("gate.mean_budget", drift.max(0.0).into()).unwrap();
    let report = home.learn(&request).unwrap();
    assert_eq!(block_counts.lock().unwrap().len(), 2, "{report:?}");
    assert_eq!(report.accepted, report.drift.unwrap() <= drift.max(0.0), "{report:?}");
}
