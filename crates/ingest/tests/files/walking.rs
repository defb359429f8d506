use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use perennial_ingest::{Content, Entry, Hint, Skip, Walker, Watcher};
use tempfile::TempDir;

use crate::support::LIMITS;

fn folder_of(files: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in files {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "words").unwrap();
    }
    folder
}

/// Each file's relative path, with the reason if it is skipped.
fn walk(root: &Path, walker: &Walker, place: &str) -> Vec<(String, Option<Skip>)> {
    let relative = |path: PathBuf| path.strip_prefix(root).unwrap().to_str().unwrap().to_owned();
    let files = walker.walk(&[root.join(place)]).filter_map(|entry| match entry {
        Entry::File(path, _) => Some((relative(path), None)),
        Entry::Skipped(path, skip) => Some((relative(path), Some(skip))),
        Entry::Directory(_) => None,
    });
    let mut files: Vec<_> = files.collect();
    files.sort_by(|left, right| left.0.cmp(&right.0));
    files
}

#[test]
fn one_file_is_judged_by_the_same_rules_as_the_whole_folder() {
    let files = [
        "a.md",
        "code/main.rs",
        ".hidden.md",
        ".git/config",
        "code/build/out.txt",
        "drafts/b.md",
        "home/c.md",
    ];
    let folder = folder_of(&files);
    let root = folder.path();
    fs::write(root.join("code/.gitignore"), "build/\r\n").unwrap();
    let walker = Walker::new(root, &["drafts/".to_owned()], [root.join("home")]).unwrap();
    assert_eq!(walk(root, &walker, ""), [("a.md".into(), None), ("code/main.rs".into(), None)]);
    for (index, file) in files.into_iter().enumerate() {
        assert_eq!(walk(root, &walker, file).len(), usize::from(index < 2), "{file}");
    }
}

#[test]
fn links_and_pipes_are_listed_and_the_walk_goes_on() {
    let (folder, outside) = (folder_of(&["z.md"]), folder_of(&["secret.md"]));
    let root = folder.path();
    symlink("nowhere", root.join("dangling")).unwrap();
    symlink(root, root.join("loop")).unwrap();
    symlink(outside.path(), root.join("out")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(root.join("pipe.md")).status().unwrap().success());
    let link = |name: &str| (name.to_owned(), Some(Skip::Link));
    let expected = [
        link("dangling"),
        link("loop"),
        link("out"),
        ("pipe.md".into(), Some(Skip::Special)),
        ("z.md".into(), None),
    ];
    assert_eq!(walk(root, &Walker::new(root, [], []).unwrap(), ""), expected);
    assert_eq!(Content::load(&root.join("pipe.md"), &LIMITS).err(), Some(Skip::Special));
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_unicode_is_listed() {
    let folder = folder_of(&[]);
    fs::write(folder.path().join(OsStr::from_bytes(b"M\xFCller.md")), "words").unwrap();
    let walker = Walker::new(folder.path(), [], []).unwrap();
    assert_eq!(walk(folder.path(), &walker, ""), [("M\u{FFFD}ller.md".into(), Some(Skip::Name))]);
}

#[test]
fn conflict_copies_are_told_from_notes_about_conflict() {
    let copies = [
        "plan.sync-conflict-20240305-101500-ABCDEFG.md",
        "plan (Ann's conflicted copy 2024-03-05).md",
        "plan (Conflicted copy phone 202403051015).md",
        "plan_conflict-20240305-101500.md",
    ];
    let folder = folder_of(&[&copies[..], &["merge-conflict.md", "team (conflict resolution).md"]].concat());
    let found = walk(folder.path(), &Walker::new(folder.path(), [], []).unwrap(), "");
    assert_eq!(found.len(), 6);
    for (name, skip) in found {
        assert_eq!(skip, copies.contains(&name.as_str()).then_some(Skip::ConflictCopy), "{name}");
    }
}

#[test]
fn a_bad_pattern_is_named() {
    let error = Walker::new(Path::new("/"), &["a{b".to_owned()], []).err().unwrap();
    assert!(error.to_string().contains("`a{b`"));
}

#[test]
fn writing_a_file_is_a_hint_and_reading_one_is_not() {
    let folder = folder_of(&["read.md"]);
    let root = &folder.path().canonicalize().unwrap();
    let (sender, hints) = mpsc::channel();
    let mut watcher = Watcher::new(move |hint| _ = sender.send(hint));
    watcher.watch(root, root);
    Content::load(&root.join("read.md"), &LIMITS).unwrap();
    fs::write(root.join("written.md"), "words").unwrap();
    assert_eq!(hints.recv_timeout(Duration::from_secs(60)), Ok(Hint::Changed(root.join("written.md"))));
}
