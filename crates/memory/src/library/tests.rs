use std::path::Path;

use jiff::civil::date;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::Database;

fn with_folder(database: Database) -> Database {
    let options = FolderOptions { learn: true, ignore: Vec::new(), paused: false };
    database.add_folder(Path::new("/notes"), &options, 0).unwrap();
    database.use_embedder("first").unwrap();
    database
}

fn library() -> Database {
    with_folder(Database::in_memory().unwrap())
}

fn note(name: &str, modified: i64, texts: &[impl AsRef<str>]) -> FileChange {
    let passage =
        |text: &str| NewPassage { text: text.into(), date: text.parse().ok(), ..NewPassage::default() };
    let (path, hash) = (Path::new("/notes").join(name), Some(name.to_owned()));
    FileChange::Read(
        FileVersion { folder: 1, path, size: 1, modified, urgent: false, stamp: None, recipe: 0, hash },
        Reading { passages: texts.iter().map(|text| passage(text.as_ref())).collect(), ..Reading::default() },
    )
}

fn texts(database: &Database, found: Vec<(PassageId, f32)>) -> Vec<String> {
    let ids: Vec<PassageId> = found.into_iter().map(|(id, _)| id).collect();
    database.passages(&ids).unwrap().into_iter().map(|passage| passage.text).collect()
}

fn find(database: &Database, query: &str) -> Vec<String> {
    texts(database, database.passages_by_keyword(query, &Filter::default(), 3).unwrap())
}

/// A vector of unit length that depends on the text alone.
fn vector(text: &str) -> Vec<f32> {
    let mut random = StdRng::from_seed(*blake3::hash(text.as_bytes()).as_bytes());
    let vector: Vec<f32> = (0..384).map(|_| random.random_range(-1.0..1.0)).collect();
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    vector.iter().map(|value| value / length).collect()
}

/// The texts that were waiting, in their order.
fn embed(database: &Database, embedder: &str) -> Vec<String> {
    let waiting = [true, false].map(|urgent| database.unembedded(urgent, 1000).unwrap()).concat();
    let vectors: Vec<_> = waiting.iter().map(|waiting| vector(&waiting.text)).collect();
    database.store_vectors(embedder, &waiting, &vectors).unwrap();
    waiting.into_iter().map(|waiting| waiting.text).collect()
}

fn nearest(database: &Database, embedder: &str, text: &str, filter: &Filter) -> Vec<String> {
    texts(database, database.passages_by_vector(embedder, &vector(text), filter, 1).unwrap())
}

#[test]
fn words_are_found_across_inflection_accents_and_scripts() {
    let database = library();
    let notes =
        ["Frau Müller, Hauptstraße", "pruning pears ✔️done", "我们明天上午开会议室", "议会", "किताब पढ़ो"];
    database.change_files(&[note("a.md", 0, &notes)]).unwrap();
    let queries = [
        ("MU\u{308}LLER", 0),
        ("muller hauptstrasse", 0),
        ("What did I prune?", 1),
        ("done", 1),
        ("会议", 2),
        ("किताब", 4),
    ];
    for (query, wanted) in queries {
        assert_eq!(find(&database, query), [notes[wanted]], "{query}");
    }
}

#[test]
fn common_words_still_order_the_passages_that_rare_ones_choose() {
    let database = library();
    let filler = |word, count| (0..count).map(move |index| format!("{word} filler {index}"));
    let quinces = ["quince tree", "quince wood", "quince fruit", "quince jam"].map(String::from);
    let all: Vec<String> =
        quinces.into_iter().chain(filler("jam", 6100)).chain(filler("bread", 9000)).collect();
    database.change_files(&[note("a.md", 0, &all)]).unwrap();
    assert_eq!(find(&database, "jam of quince")[0], "quince jam");
    assert_eq!(find(&database, "wood jam").len(), 3);
}

#[test]
fn an_edit_or_a_copy_queues_only_new_text_and_the_newest_first() {
    let database = library();
    database.change_files(&[note("old.md", 1, &["pears"]), note("new.md", 2, &["figs"])]).unwrap();
    assert_eq!(embed(&database, "first"), ["figs", "pears"]);
    let kept = database.passages_of_file(Path::new("/notes/old.md")).unwrap()[0].id;
    database.change_files(&[note("old.md", 3, &["plums", "pears"]), note("copy.md", 4, &["figs"])]).unwrap();
    assert_eq!(embed(&database, "first"), ["plums"]);
    assert_eq!(database.passages_of_file(Path::new("/notes/old.md")).unwrap()[1].id, kept);
}

#[test]
fn a_saved_note_is_embedded_before_a_newer_import_and_a_book_after_it() {
    let database = library();
    let FileChange::Read(version, reading) = note("saved.md", 1, &["pears"]) else { unreachable!() };
    let saved = FileChange::Read(FileVersion { urgent: true, ..version }, reading);
    database
        .change_files(&[saved, note("book.md", 9, &["plums"; 600]), note("new.md", 5, &["figs"])])
        .unwrap();
    assert_eq!(embed(&database, "first"), ["pears", "figs", "plums"]);
}

#[test]
fn vectors_of_two_embedders_never_meet() {
    let database = library();
    let everywhere = &Filter::default();
    database.change_files(&[note("a.md", 0, &["pears"])]).unwrap();
    embed(&database, "first");
    assert_eq!(nearest(&database, "first", "pears", everywhere), ["pears"]);
    assert!(nearest(&database, "second", "pears", everywhere).is_empty());

    database.use_embedder("second").unwrap();
    embed(&database, "first");
    assert!(nearest(&database, "second", "pears", everywhere).is_empty());
    assert_eq!(embed(&database, "second"), ["pears"]);
    assert_eq!(nearest(&database, "second", "pears", everywhere), ["pears"]);
}

#[test]
fn stored_bytes_give_the_cosine_to_three_places() {
    let database = library();
    let all: Vec<String> = (0..200).map(|index| format!("text {index}")).collect();
    database.change_files(&[note("a.md", 0, &all)]).unwrap();
    embed(&database, "first");
    let query = vector("query");
    let found = database.passages_by_vector("first", &query, &Filter::default(), 200).unwrap();
    assert!(found.len() == 200 && found.is_sorted_by(|left, right| left.1 >= right.1));
    for ((_, cosine), text) in found.iter().zip(texts(&database, found.clone())) {
        let exact: f32 = vector(&text).iter().zip(&query).map(|(left, right)| left * right).sum();
        assert!((cosine - exact).abs() < 1e-3);
    }
}

#[test]
fn filters_narrow_both_searches_by_place_and_date() {
    let database = library();
    let crowd: Vec<String> = (0..300).map(|index| format!("2024 crowd {index}")).collect();
    let noon = "2024-03-06T12:00Z".parse::<jiff::Timestamp>().unwrap().as_second();
    let notes = [
        note("work-old/a.md", 0, &crowd),
        note("work/b.md", 0, &["2024-03-05"]),
        note("c.md", noon, &["2024 undated"]),
    ];
    database.change_files(&notes).unwrap();
    embed(&database, "first");
    let under = |place: &str| Filter { under: vec![place.into()], dates: None };
    let between =
        |first, last| Filter { under: Vec::new(), dates: Some(date(2024, 3, first)..=date(2024, 3, last)) };
    let cases = [
        (under("/notes/work"), "2024-03-05"),
        (under("/notes/c.md"), "2024 undated"),
        (between(1, 5), "2024-03-05"),
        (between(6, 7), "2024 undated"),
    ];
    for (filter, wanted) in cases {
        assert_eq!(texts(&database, database.passages_by_keyword("2024", &filter, 9).unwrap()), [wanted]);
        assert_eq!(nearest(&database, "first", &crowd[0], &filter), [wanted]);
    }
}

#[test]
fn what_is_excluded_leaves_no_word_in_the_file_and_no_vector_in_another_process() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("test.db");
    let (database, other) = (with_folder(Database::open(&file).unwrap()), Database::open(&file).unwrap());
    database.change_files(&[note("secret.md", 0, &["zanzibar"]), note("b.md", 0, &["pears"])]).unwrap();
    embed(&database, "first");
    assert_eq!(nearest(&other, "first", "zanzibar", &Filter::default()), ["zanzibar"]);

    database.exclude(Path::new("/notes/secret.md"), &["secret.md"]).unwrap();
    database.prune_changed_notes(&|_| None).unwrap();
    assert!(database.purge_deleted(std::time::Duration::ZERO).unwrap());
    let cached = other.read(|connection| other.vectors.cosines(connection, "first", &vector("zanzibar")));
    assert_eq!(cached.unwrap().len(), 1);
    assert!(database.is_excluded_content("secret.md").unwrap());
    assert!(!std::fs::read(file).unwrap().windows(7).any(|bytes| bytes == b"anzibar"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_query_is_never_syntax(query in r#"(["*():^{}+-]|NEAR\(| AND | NOT |text:|\x00|\PC){0,12}"#) {
        let database = library();
        database.change_files(&[note("a.md", 0, &["pears"])]).unwrap();
        prop_assert_eq!(find(&database, &format!("{query} pears")), ["pears"]);
    }
}

#[test]
fn an_altered_keyword_index_is_noticed_and_rebuilt() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.db");
    let database = with_folder(Database::open(&path).unwrap());
    database.change_files(&[note("a.md", 0, &["Gone soon."]), note("b.md", 0, &["A HERON."])]).unwrap();
    database.change_files(&[note("a.md", 1, &["Edited."])]).unwrap();
    assert_eq!(database.altered_tables().unwrap(), [""; 0]);
    drop(database);

    // Only the index holds the word in lower case.
    let mut bytes = std::fs::read(&path).unwrap();
    let word = bytes.windows(5).position(|window| window == b"heron").unwrap();
    bytes[word + 4] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    let database = Database::open(&path).unwrap();
    assert_eq!(
        (find(&database, "heron").len(), database.altered_tables().unwrap()),
        (0, vec![word_index::TABLE.into()])
    );
    database.accept_altered_tables().unwrap();
    assert_eq!((find(&database, "heron").len(), database.altered_tables().unwrap()), (1, vec![]));
}
