//! Keyword and vector search over 100,000 passages.
//!
//! `cargo bench -p perennial-memory -- NOTES_FOLDER QUESTIONS_FILE`, with a question on each line. The notes
//! are cut into passages and repeated, so that words are as common as in real text. The vectors are random,
//! since an exact scan takes the same time on any.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use perennial_memory::{Database, FileChange, FileVersion, Filter, FolderOptions, NewPassage, Reading};
use rand::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PASSAGES: usize = 100_000;
const PASSAGE_WORDS: usize = 80;
const DIMENSIONS: usize = 384;
const RESULTS: usize = 50;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [notes, questions] = &arguments[..] else {
        println!("usage: search NOTES_FOLDER QUESTIONS_FILE");
        return Ok(());
    };
    let questions = fs::read_to_string(questions)?;
    let home = tempfile::tempdir()?;
    let database = Database::open(&home.path().join("bench.db"))?;
    let mut random = StdRng::seed_from_u64(1);
    let mut vector = || (0..DIMENSIONS).map(|_| random.random_range(-0.1..0.1)).collect::<Vec<f32>>();
    fill(&database, &text_under(Path::new(notes))?, &mut vector)?;

    let started = Instant::now();
    database.passages_by_vector("random", &vector(), &Filter::default(), RESULTS)?;
    println!("loading the vectors: {:.0?}", started.elapsed());
    let tenth = Filter { under: vec!["/notes/3".into()], dates: None };
    for (scope, filter) in [("everywhere", Filter::default()), ("in a tenth", tenth)] {
        let mut times = [Vec::new(), Vec::new(), Vec::new()];
        for question in questions.lines() {
            let (query, started) = (vector(), Instant::now());
            database.passages_by_keyword(question, &filter, RESULTS)?;
            let keyword = started.elapsed();
            database.passages_by_vector("random", &query, &filter, RESULTS)?;
            let both = started.elapsed();
            times.iter_mut().zip([keyword, both - keyword, both]).for_each(|(times, time)| times.push(time));
        }
        for (name, mut times) in ["keyword", "vector", "both"].into_iter().zip(times) {
            times.sort();
            let (median, slow) = (times[times.len() / 2], times[times.len() * 95 / 100]);
            println!("{name}, {scope}: median {median:.1?}, 95th percentile {slow:.1?}");
        }
    }
    Ok(())
}

fn text_under(path: &Path) -> Result<String> {
    if path.is_file() {
        return Ok(fs::read_to_string(path).unwrap_or_default());
    }
    fs::read_dir(path)?.map(|entry| text_under(&entry?.path())).collect()
}

fn fill(database: &Database, text: &str, vector: &mut dyn FnMut() -> Vec<f32>) -> Result<()> {
    database.add_folder(
        Path::new("/notes"),
        &FolderOptions { learn: false, ignore: vec![], paused: false },
        0,
    )?;
    let folder = database.folders()?[0].id;
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut texts = words.chunks(PASSAGE_WORDS).cycle();
    let notes: Vec<FileChange> = (0..PASSAGES / 2)
        .map(|note| {
            let path = PathBuf::from(format!("/notes/{}/{note}.md", note % 10));
            let passage = |words: &[&str]| NewPassage { text: words.join(" "), ..NewPassage::default() };
            let passages = texts.by_ref().take(2).map(passage).collect();
            let version = FileVersion {
                folder,
                path,
                size: 0,
                modified: 0,
                urgent: false,
                stamp: None,
                recipe: 0,
                hash: None,
            };
            FileChange::Read(version, Reading { title: format!("n{note}"), passages, ..Reading::default() })
        })
        .collect();
    notes.chunks(256).try_for_each(|notes| database.change_files(notes))?;
    database.use_embedder("random")?;
    loop {
        let waiting = database.unembedded(false, 1000)?;
        if waiting.is_empty() {
            return Ok(());
        }
        database.store_vectors("random", &waiting, &waiting.iter().map(|_| vector()).collect::<Vec<_>>())?;
    }
}
