use jiff::civil::date;
use perennial_ingest::{Content, Skip};
use unicode_normalization::UnicodeNormalization;

use crate::support::{LIMITS, PASSAGE_BYTES, holding, passages, read, text};

#[test]
fn the_same_note_reads_the_same_however_it_was_saved() {
    let note = "# Bäcker\n\nFrau Müller öffnet um fünf.\n";
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{FEFF}{note}").encode_utf16().flat_map(order).collect();
    let saved: [Vec<u8>; 9] = [
        note.replace("Frau", "\u{1B}[1;32mFrau\u{1B}[0m").into(),
        format!("{note}\0").into(),
        encoding_rs::WINDOWS_1252.encode(note).0.into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("\u{FEFF}{note}").into(),
        note.replace('\n', "\r\n").into(),
        note.replace('\n', "\r").into(),
        note.nfd().collect::<String>().into(),
    ];
    for bytes in saved {
        assert_eq!(read("note.md", &bytes), read("note.md", note), "{bytes:?}");
    }
}

const VAULT_NOTE: &str = "---
title: Ines Duarte
aliases: [Nês]
tags:
  - family
date: 2024-03-05
---
Met [[Rui Duarte#Work|her brother]] in [[Porto]].

## Recipes

```sh
# not a heading
[[ -f soup ]] && cook
```

### Soup

| Item | Amount |
|---|---|
| Kale | 200 g |

## Call her
";

#[test]
fn passages_of_a_vault_note_keep_title_and_heading_and_point_at_their_lines() {
    let document = read("ines.md", VAULT_NOTE).unwrap();
    assert_eq!((document.title.as_str(), document.date), ("Ines Duarte", Some(date(2024, 3, 5))));
    assert_eq!(document.labels, ["Nês", "family"]);
    let passages = document.passages(PASSAGE_BYTES);
    let found: Vec<_> =
        passages.iter().map(|passage| (passage.heading.as_str(), passage.lines.clone().unwrap())).collect();
    assert_eq!(
        found,
        [("", 8..=8), ("Recipes", 12..=15), ("Recipes > Soup", 19..=21), ("Call her", 23..=23)]
    );
    assert_eq!(passages[0].text, "Met her brother (Rui Duarte, Work) in Porto.");
    assert!(passages[1].text.contains("# not a heading\n[[ -f soup ]] && cook"));
}

#[test]
fn front_matter_with_facts_of_its_own_or_with_errors_stays_searchable() {
    for fields in ["phone: 555 0134", "title: [555 0134"] {
        let note = format!("---\n{fields}\n---\n# Rui\n\nA nurse.\n");
        assert_eq!(holding(&passages("a.md", &note), "555 0134").lines, Some(1..=3));
        assert_eq!(read("a.md", note).unwrap().title, "Rui");
    }
}

#[test]
fn a_title_comes_from_the_one_top_heading_or_else_the_name() {
    let named = |name, note| read(name, note).map(|document| (document.title, document.labels)).unwrap();
    assert_eq!(named("bread-recipe.md", "# Bread Recipe\n\nFlour."), ("Bread Recipe".into(), vec![]));
    assert_eq!(named("Ines.md", "# Contact\n\nPorto."), ("Contact".into(), vec!["Ines".into()]));
    assert_eq!(named("Week.md", "# Monday\n\nRain.\n\n# Tuesday\n\nSun."), ("Week".into(), vec![]));
}

#[test]
fn dates_come_from_headings_and_names() {
    let dated = |name, note| passages(name, note).pop().unwrap().date;
    for name in [
        "2024-03-05.md",
        "2024_03_05.org",
        "202403051030 idea.md",
        "2024/03/05.md",
        "5 March 2024.txt",
        "Mar 5th, 2024.md",
    ] {
        assert_eq!(dated(name, "Rain."), Some(date(2024, 3, 5)), "{name}");
    }
    assert_eq!(dated("2024-01-01.md", "Sun.\n\n## 2024-03-05\n\n### Noon\n\nRain."), Some(date(2024, 3, 5)));
    assert_eq!(
        dated("diary.txt", "2024-03-04\nSun.\n\nTuesday, 5 March 2024\nRain."),
        Some(date(2024, 3, 5))
    );
    for name in ["03-05-2024.md", "2024-13-45.md", "invoice 120240305.md"] {
        assert_eq!(dated(name, "Rain."), None, "{name}");
    }
}

#[test]
fn org_and_restructured_text_have_headings_too() {
    let org = "#+TITLE: Garden\n* Trees\n** Pears\nPrune in March.\n";
    let rst = "======\nGarden\n======\n\nTrees\n=====\nPears\n-----\n\nPrune in March.\n";
    for (name, note, line) in [("a.org", org, 4), ("a.rst", rst, 10)] {
        let document = read(name, note).unwrap();
        let passages = document.passages(PASSAGE_BYTES);
        let passage = holding(&passages, "Prune");
        assert_eq!(
            (document.title.as_str(), passage.heading.as_str()),
            ("Garden", "Trees > Pears"),
            "{name}"
        );
        assert_eq!(passage.lines, Some(line..=line), "{name}");
    }
}

#[test]
fn every_part_of_a_long_table_names_its_columns() {
    let rows: String = (1..=90).map(|row| format!("Tree no. {row}. Old;{row}\n")).collect();
    let passages = passages("yield.csv", format!("Harvest;\n\ntree;kilos\n{rows}"));
    assert!(passages.len() > 3);
    assert!(passages[1..].iter().all(|passage| passage.text.starts_with("tree;kilos\nTree no. ")));
    assert_eq!(passages.last().unwrap().lines.as_ref().unwrap().end(), &93);
}

#[test]
fn text_is_read_whatever_its_extension_and_binary_is_not() {
    for name in ["Main.qml", "Makefile", "a.unheard-of"] {
        assert_eq!(text(name, "width: 40\n"), "width: 40\n");
    }
    assert_eq!(read("a.dat", (0..=255).collect::<Vec<u8>>()), Err(Skip::Binary));
    assert_eq!(read("photo.JPG", "words"), Err(Skip::Binary));
    assert_eq!(read("new.md", " \n"), Err(Skip::Empty));
}

#[test]
fn drawings_and_base64_are_left_out_and_lines_keep_their_numbers() {
    let data = "N4KAkARALgngDgUwgLgAQQQDwMYEMA2AlgCYBOuA7hADTgQBuCpAzoQPYB2KqATL";
    let digests = format!("{}\n", "0123456789abcdef".repeat(4)).repeat(4);
    let note = format!(
        "Floor plan\n![](data:image/png;base64,{data})\n```compressed-json\n{data}\n\n{data}\n```\n\
         ```json\n{{\n\t\"type\": \"excalidraw\",\n\"elements\": []}}\n```\n\n{data}\n{data}\n{data}\nAQ==\n\n\
         <svg d=\"{}\"></svg>\n\n{digests}\n# End\nKitchen\n",
        "M1 2L3 4".repeat(200)
    );
    let document = read("plan.excalidraw.md", &note).unwrap();
    let words: Vec<_> = document.text.split_whitespace().filter(|word| word.len() != 64).collect();
    assert_eq!(words, ["Floor", "plan", "![]()", "#", "End", "Kitchen"]);
    assert!(document.text.contains(&digests) && !document.text.contains(data));
    let last = note.lines().count() as u32;
    assert_eq!(holding(&document.passages(PASSAGE_BYTES), "Kitchen").lines, Some(last..=last));
}

#[test]
fn a_private_key_is_refused_as_a_file_and_cut_out_of_a_note() {
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nbm90IGEga2V5\n-----END OPENSSH PRIVATE KEY-----\n";
    assert_eq!(read("server", key), Err(Skip::PrivateKey));
    assert_eq!(text("login.md", format!("Use this:\n{key}on port 22")), "Use this:\n\n\n\non port 22");
    assert_eq!(text("account.json", format!("{{\"key\": {key:?}}}")), r#"{"key": "\n"}"#);
}

#[test]
fn a_huge_log_and_a_huge_line_are_refused_by_the_name_of_their_limit() {
    let log = tempfile::Builder::new().suffix(".log").tempfile().unwrap();
    log.as_file().set_len(2_000_000_000).unwrap();
    let refusal = Content::load(log.path(), &LIMITS).err().unwrap().to_string();
    assert_eq!(refusal, "It is 2000 MB, over the limit of 32 MB (library.max_text_megabytes).");
    let refusal = read("line.md", format!("Dump\n{}", "ten bytes ".repeat(1_000_000))).unwrap_err();
    assert_eq!(refusal, Skip::LongLine { line: 2, limit: 2.0 });
}

#[cfg(unix)]
#[test]
fn a_cloud_placeholder_is_not_opened() {
    let placeholder = tempfile::Builder::new().suffix(".docx").tempfile().unwrap();
    placeholder.as_file().set_len(50_000).unwrap();
    assert_eq!(Content::load(placeholder.path(), &LIMITS).err(), Some(Skip::Placeholder));
}
