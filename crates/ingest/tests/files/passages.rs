use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{PASSAGE_BYTES, passages, read};

#[test]
fn an_edit_changes_only_the_passages_near_it() {
    let entries: Vec<String> =
        (0..400).map(|entry| format!("Entry {entry:03} is as long as every other one.\n")).collect();
    let before = passages("diary.txt", entries.concat());
    for place in [0, 57, 200] {
        let edited = [&entries[..place], &["A new line.\n".to_owned()], &entries[place..]].concat().concat();
        let after = passages("diary.txt", edited);
        let changed = after.iter().filter(|new| before.iter().all(|old| old.text != new.text)).count();
        assert!(before.len() > 40 && (1..=5).contains(&changed), "{changed} of {}", before.len());
    }
}

#[test]
fn cuts_fall_between_paragraphs_and_keep_code_with_its_introduction() {
    let paragraph = "This sentence is here to fill the paragraph. ".repeat(4);
    let code = format!("To run it:\n\n```\n{}```", "step\n\n".repeat(20));
    let texts: Vec<_> = passages("a.md", format!("{paragraph}\n\n{paragraph}\n\n{code}"))
        .into_iter()
        .map(|passage| passage.text)
        .collect();
    assert!(texts.len() > 1 && texts.last().unwrap().ends_with(&code), "{texts:#?}");
    assert!(texts[0].ends_with("paragraph."));
}

#[test]
fn chinese_is_cut_between_sentences() {
    let passages = passages("a.txt", "我们明天上午开会讨论预算。".repeat(40));
    assert!(passages.len() > 3 && passages.iter().all(|passage| passage.text.ends_with('。')));
}

fn scraps() -> impl Strategy<Value = String> {
    let marks = [
        "\n",
        "\n\n",
        " ",
        "# ",
        "## ",
        "* ",
        "- ",
        "> ",
        "```\n",
        "---\n",
        "===\n",
        "| a | b |\n|-|-|\n",
        "[[",
        "]]",
        "![[",
        "|",
        ". ",
        "。",
        "é",
        "会议",
        "2024-03-05",
        "\r\n",
        "\t",
        "<p>",
        "<h1>",
        "<table><td>",
        "<pre>",
        "<li>",
    ];
    let scrap =
        prop_oneof![prop::sample::select(marks.to_vec()).prop_map(String::from), "[a-z ]{1,60}", "\\PC{1,3}"];
    prop::collection::vec(scrap, 1..120).prop_map(|scraps| scraps.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn passages_are_short_ordered_and_at_the_lines_they_name(note in scraps()) {
        for name in ["a.md", "a.txt", "a.org", "a.rst", "a.csv", "a.rs", "a.html"] {
            let document = match read(name, &note) {
                Ok(document) => document,
                Err(skip) => { prop_assert_eq!(skip, perennial_ingest::Skip::Empty); continue }
            };
            let lines: Vec<&str> = document.text.split('\n').collect();
            let mut reached = 1;
            for passage in document.passages(PASSAGE_BYTES) {
                prop_assert!(passage.text.len() <= PASSAGE_BYTES * 3 / 2 + 1);
                let Some(range) = passage.lines else { continue };
                prop_assert_eq!(lines.len(), note.replace("\r\n", "\n").split('\n').count());
                prop_assert!(*range.start() >= reached);
                reached = *range.end();
                prop_assert!(lines[reached as usize - 1].contains(passage.text.lines().last().unwrap()));
            }
        }
    }

    #[test]
    fn no_letter_of_a_plain_text_is_lost_or_repeated(note in scraps()) {
        let letters = |text: &str| text.replace(|letter: char| !letter.is_alphanumeric(), "");
        if let Ok(document) = read("a.rs", &note) {
            let joined: String = document.passages(100).iter().map(|passage| passage.text.as_str()).collect();
            prop_assert_eq!(letters(&joined), letters(&document.text));
        }
    }
}
