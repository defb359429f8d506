use std::io::Write;

use ingest::Hint;

use super::*;
use crate::FolderState;

fn watched(files: &[(&str, &str)], settings: &[(&str, &str)]) -> (Disk, App) {
    let disk = Disk::with(files);
    let app = disk.open(settings);
    app.add("notes");
    (disk, app.watching())
}

#[test]
fn saved_moved_and_deleted_notes_are_followed() {
    let (disk, app) = watched(&[("notes/a.md", "Pears.")], &[]);
    disk.write("notes/new/deep/b.md", "# Plan\n\nRenew the passport.");
    eventually(|| app.nearest("travel documents") == ["notes/new/deep/b.md"]);
    disk.rename("notes/new", "notes/old");
    eventually(|| app.find("passport") == ["notes/old/deep/b.md"]);
    disk.rename("notes/old/deep/b.md", "notes/old/deep/B.md");
    eventually(|| app.find("passport") == ["notes/old/deep/B.md"]);
    fs::remove_dir_all(disk.path("notes/old")).unwrap();
    eventually(|| app.learnable() == ["notes/a.md"]);
}

#[test]
fn a_move_whose_ends_are_seen_apart_keeps_its_vectors() {
    let (disk, app) = watched(&[("notes/a.md", "Pears.")], &[("library.max_settle_seconds", "600")]);
    disk.rename("notes/a.md", "a.md");
    eventually(|| app.find("pears").is_empty());
    // With both embedders held still, a vector can only be the old one.
    let _held = app.library.embedding.each_ref().map(|turn| turn.lock());
    disk.rename("a.md", "notes/a.md");
    eventually(|| app.nearest("fruit") == ["notes/a.md"]);
}

#[test]
fn a_save_in_steps_gives_one_current_version_and_never_half_a_file() {
    let (disk, app) = watched(&[("notes/a.md", "Begin pears end")], &[("library.settle_seconds", "3")]);
    let whole_version_with = |word: &str| {
        let passages = app.database.passages_of_file(&disk.path("notes/a.md")).unwrap();
        assert!(passages.len() == 1 && passages[0].text.ends_with("end"), "{passages:?}");
        passages[0].text.contains(word)
    };
    disk.write("notes/a.md.x81f", "Begin plums end");
    disk.rename("notes/a.md.x81f", "notes/a.md");
    eventually(|| whole_version_with("plums"));

    let mut file = fs::File::create(disk.path("notes/a.md")).unwrap();
    for piece in ["Begin", " figs", " and", " nuts", " end"] {
        assert!(whole_version_with("plums"));
        file.write_all(piece.as_bytes()).unwrap();
        thread::sleep(Duration::from_millis(30));
    }
    eventually(|| whole_version_with("nuts"));
    assert_eq!(app.find("begin"), ["notes/a.md"]);
}

#[test]
fn an_edit_overtakes_a_large_import() {
    let (disk, app) = watched(&[("notes/a.md", "Pears.")], &[("library.settle_seconds", "0.01")]);
    (0..10_000).for_each(|note| disk.write(&format!("archive/{}/{}.md", note / 10, note % 10), "Rain."));
    let imported = || app.folders().unwrap()[0].indexed;
    app.watch_folder(&disk.path("archive")).unwrap();
    eventually(|| imported() > 0);
    // Holding the import still, for as long as the edit takes to be queued, takes speed out of the test.
    let held = app.library.epoch.lock();
    let (before, edited) = (imported(), disk.path("notes/a.md"));
    disk.write("notes/a.md", "Plums.");
    thread::sleep(Duration::from_millis(200));
    drop(held);
    eventually(|| app.find("plums") == ["notes/a.md"] && imported() == 10_000);
    let position = app.database.passages_of_file(&edited).unwrap()[0].id;
    assert!(before > 4000 || position < 10_000, "it was stored as passage {position}");
}

#[test]
fn a_folder_that_returns_is_caught_up_and_watched_again() {
    let (disk, app) = watched(&[("notes/a.md", "Pears.")], &[]);
    disk.rename("notes", "unplugged");
    disk.write("unplugged/b.md", "Plums.");
    assert_eq!(app.folders().unwrap()[0].state, FolderState::Offline);
    app.events.lock().clear();
    eventually(|| !app.events.lock().is_empty());
    assert_eq!(app.find("pears plums"), ["notes/a.md"]);
    disk.rename("unplugged", "notes");
    eventually(|| app.find("pears plums").len() == 2);
    disk.write("notes/c.md", "Figs.");
    eventually(|| app.find("figs").len() == 1);
}

/// Writing through a hard link in another folder raises no event in this one.
fn silently_editable(settings: &[(&str, &str)]) -> (Disk, App) {
    let disk = Disk::with(&[("outside.md", "Pears.")]);
    fs::hard_link(disk.path("outside.md"), disk.path("notes/a.md")).unwrap();
    let app = disk.open(settings);
    app.add("notes");
    (disk, app.watching())
}

#[test]
fn a_change_without_an_event_is_found_by_polling() {
    let (disk, app) = silently_editable(&[("library.rescan_seconds", "0.1")]);
    disk.write("outside.md", "Plums.");
    eventually(|| app.find("plums").len() == 1);
}

#[test]
fn lost_events_are_made_up_for_by_a_scan() {
    let (disk, app) = silently_editable(&[]);
    disk.write("outside.md", "Plums.");
    app.library.schedule.hint(Hint::Overflow);
    eventually(|| app.find("plums").len() == 1);
}

#[test]
fn new_rules_take_effect_by_themselves() {
    let (disk, app) =
        watched(&[("notes/a.md", "Pears."), ("notes/b.md", "Pears."), ("notes/c.md", "Pears.")], &[]);
    disk.write("notes/.gitignore", "a.md");
    eventually(|| app.find("pears").len() == 2);
    app.set_options("notes", |options| options.ignore = vec!["b.md".into()]);
    eventually(|| app.find("pears") == ["notes/c.md"]);
    app.set_setting("library.ignore", serde_json::json!(["c.md"])).unwrap();
    eventually(|| app.find("pears").is_empty());
}
