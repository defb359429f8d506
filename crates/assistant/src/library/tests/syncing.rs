use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use super::*;
use crate::{Error, ErrorCode, FileState, FolderState};

const PEARS: (&str, &str) = ("notes/garden/pears.md", "# Pears\n\nPrune the old tree in March.\n");
const PLAN: (&str, &str) = ("notes/plan.md", "# Plan\n\nRenew the passport before the trip to Lisbon.\n");

fn added(files: &[(&str, &str)]) -> (Disk, App) {
    let disk = Disk::with(files);
    let app = disk.open(&[]);
    app.add("notes");
    app.embedded();
    (disk, app)
}

#[test]
fn an_added_folder_is_found_by_keyword_and_by_meaning() {
    let disk = Disk::with(&[PEARS, PLAN, ("notes/会议.txt", "我们明天上午开会讨论预算。")]);
    disk.write("notes/baker.txt", b"Frau M\xFCller \xF6ffnet um f\xFCnf.\r\n");
    let app = disk.open(&[]);
    assert_eq!(counts(app.add("notes")), [4, 0, 0, 0]);
    assert_eq!(app.find("pruning"), [PEARS.0]);
    assert_eq!(app.find("Müller"), ["notes/baker.txt"]);
    assert_eq!(app.find("预算"), ["notes/会议.txt"]);
    assert_eq!(app.nearest("travel documents"), [PLAN.0]);
    assert_eq!(app.nearest("cutting back fruit branches"), [PEARS.0]);
}

#[test]
fn quitting_halfway_through_ten_thousand_notes_loses_nothing_and_embeds_nothing_twice() {
    let disk = Disk::with(&[]);
    // A hundred distinct texts keep the embedding short.
    (0..10_000).for_each(|note| disk.write(&format!("notes/{}/{}.md", note / 100, note % 100), "Rain."));
    let quit_during = |stage: IndexStage| {
        let app = disk.open(&[]);
        let assistant = Arc::downgrade(&app.assistant);
        let is_halfway = move |assistant: &Assistant| match assistant.folders().unwrap().pop() {
            Some(folder) if stage == IndexStage::Reading => folder.indexed > 0,
            Some(folder) => folder.indexed == 10_000 && folder.unembedded < 10_000,
            None => false,
        };
        app.subscribe(move |event| {
            // Progress is announced only so often: waiting that long makes sure of the next announcement.
            if matches!(event, crate::Event::Library(crate::LibraryEvent::Progress(now)) if now.stage == stage) {
                std::thread::sleep(crate::library::progress::EVENT_INTERVAL);
            }
            let assistant = assistant.upgrade().unwrap();
            assistant.stop.fetch_or(is_halfway(&assistant), Ordering::Relaxed);
        });
        assert!(matches!(app.add_folder(&disk.path("notes")), Err(Error::Cancelled)));
        app.folders().unwrap().remove(0)
    };
    assert!((1..10_000).contains(&quit_during(IndexStage::Reading).indexed));
    let left = quit_during(IndexStage::Embedding).unembedded as usize;
    assert!((1..10_000).contains(&left));

    let app = disk.open(&[]);
    assert_eq!(counts(app.sync().unwrap()), [0, 10_000, 0, 0]);
    assert_eq!(app.embedded(), left);
}

#[test]
fn a_restart_or_a_touch_is_no_work() {
    let (disk, app) = added(&[PEARS, PLAN]);
    let before = app.database.passages_of_file(&disk.path(PLAN.0)).unwrap();
    drop(app);
    let later = SystemTime::now() + Duration::from_secs(3600);
    fs::File::open(disk.path(PLAN.0)).unwrap().set_modified(later).unwrap();
    let app = disk.open(&[]);
    assert_eq!((counts(app.sync().unwrap()), app.embedded()), ([0, 2, 0, 0], 0));
    assert_eq!(app.database.passages_of_file(&disk.path(PLAN.0)).unwrap(), before);
}

#[test]
fn an_edit_embeds_only_what_changed_even_if_size_and_time_are_kept() {
    let book = |fruit| format!("# Book\n\n## One\n\nApples.\n\n## Two\n\n{fruit}.\n\n## Three\n\nNuts.\n");
    let (disk, app) = added(&[("notes/book.md", &book("Pears"))]);
    let path = disk.path("notes/book.md");
    let set_time = || fs::File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    set_time();
    app.sync().unwrap();
    disk.write("notes/book.md", book("Plums"));
    set_time();
    assert_eq!((counts(app.sync().unwrap()), app.embedded()), ([1, 0, 0, 0], 1));
    assert_eq!((app.find("pears").len(), app.find("plums").len()), (0, 1));
}

#[test]
fn renaming_moving_and_deleting_leave_no_ghost_and_nothing_new_to_learn() {
    let (disk, app) = added(&[PEARS, PLAN, ("notes/old.md", "Zanzibar.")]);
    let hashes = || app.learnable_files().unwrap().into_iter().map(|file| file.hash).collect::<Vec<_>>();
    let before = hashes();
    disk.rename(PLAN.0, "notes/Plan.md");
    disk.rename("notes/garden", "notes/orchard");
    fs::remove_file(disk.path("notes/old.md")).unwrap();
    assert_eq!((counts(app.sync().unwrap()), app.embedded()), ([1, 0, 1, 2], 0));
    assert_eq!(app.find("passport prune zanzibar"), ["notes/Plan.md", "notes/orchard/pears.md"]);
    assert_eq!((app.find("garden").len(), app.find("orchard").len()), (0, 1));
    assert!(hashes().iter().all(|hash| before.contains(hash)));
}

#[test]
fn a_note_moved_over_another_replaces_it() {
    let (disk, app) = added(&[PLAN, ("notes/drafts/plan.md", "Zanzibar.")]);
    disk.rename("notes/drafts/plan.md", PLAN.0);
    app.sync().unwrap();
    assert_eq!((app.find("zanzibar"), app.find("passport")), (vec![PLAN.0.into()], vec![]));
}

#[test]
fn the_byte_trunk_searches_by_keyword_and_fetches_no_embedder() {
    let disk = Disk::with(&[PLAN]);
    let app = disk.open(&[("models.embedder", disk.path("no-embedder").to_str().unwrap())]);
    app.start_from_nothing(Some("tiny")).unwrap();
    assert_eq!(counts(app.add("notes")), [1, 0, 0, 0]);
    assert_eq!((app.find("passport").len(), app.folders().unwrap()[0].unembedded), (1, 0));
}

#[test]
fn an_unplugged_drive_is_offline_and_keeps_its_index_but_an_emptied_folder_does_not() {
    let (disk, app) = added(&[PLAN]);
    disk.rename("notes", "unplugged");
    // No mount point, an empty one, and one that holds a hidden file.
    for round in 0..3 {
        let report = app.sync().unwrap();
        assert!(report.removed == 0 && report.skipped[0].reason.contains("offline"));
        assert_eq!(app.folders().unwrap()[0].state, FolderState::Offline);
        assert_eq!((app.find("passport").len(), app.learnable().len()), (1, 0));
        fs::create_dir_all(disk.path("notes")).unwrap();
        if round == 1 {
            disk.write("notes/.DS_Store", "");
        }
    }
    fs::remove_file(disk.path("notes/.DS_Store")).unwrap();
    disk.rename("unplugged", "notes");
    assert_eq!((counts(app.sync().unwrap()), app.embedded()), ([0, 1, 0, 0], 0));
    fs::remove_file(disk.path(PLAN.0)).unwrap();
    assert_eq!(counts(app.sync().unwrap()), [0, 0, 0, 1]);
}

#[test]
fn overlapping_folders_give_each_file_once_and_never_the_home() {
    let (disk, app) = added(&[PEARS, PLAN]);
    disk.write("home/logs/today.log", "passport");
    std::os::unix::fs::symlink(disk.path("notes"), disk.path(".shortcut")).unwrap();
    for folder in ["notes", ".shortcut", "notes/garden", ""] {
        assert_eq!(app.add(folder).indexed, 0, "{folder}");
        assert_eq!(app.find("passport prune"), [PEARS.0, PLAN.0]);
    }
    assert_eq!(app.folders().unwrap().iter().map(|folder| folder.indexed).collect::<Vec<_>>(), [0, 1, 1]);
    assert_eq!(app.add_folder(&disk.path("home/logs")).unwrap_err().code(), ErrorCode::Invalid);

    app.set_options("notes/garden", |options| options.learn = false);
    assert_eq!(app.learnable(), [PLAN.0]);
    app.remove_folder(&disk.path("notes/garden")).unwrap();
    assert_eq!(app.learnable(), [PEARS.0, PLAN.0]);
}

#[test]
fn what_nobody_means_to_share_is_neither_indexed_nor_learned() {
    let clutter = [
        ".hidden.md",
        ".obsidian/a.md",
        "node_modules/a/b.md",
        "build/a.md",
        "~$plan.docx",
        "#plan.md#",
        "plan.md~",
        "plan.sync-conflict-20240305-101500-ABC.md",
    ];
    let key = "-----BEGIN RSA PRIVATE KEY-----\npassport\n-----END RSA PRIVATE KEY-----";
    let disk = Disk::with(&[PLAN, ("notes/.gitignore", "build\n"), ("notes/id_rsa", key)]);
    clutter.iter().for_each(|name| disk.write(&format!("notes/{name}"), "passport"));
    let app = disk.open(&[]);
    let skipped: Vec<_> =
        app.add("notes").skipped.iter().map(|skipped| app.relative(&skipped.path)).collect();
    assert_eq!(skipped, ["notes/id_rsa", "notes/plan.sync-conflict-20240305-101500-ABC.md"]);
    assert_eq!((app.find("passport"), app.learnable()), (vec![PLAN.0.into()], vec![PLAN.0.into()]));

    let offered = app.files_under(&disk.path("notes")).unwrap();
    let texts: Vec<_> = offered.iter().filter_map(|path| app.read_for_learning(path).ok()).collect();
    assert_eq!(texts.iter().map(|file| file.text.as_str()).collect::<Vec<_>>(), [PLAN.1]);
    assert_eq!(texts[0].hash, app.learnable_files().unwrap()[0].hash);
}

#[test]
fn a_skipped_file_is_listed_until_its_cause_is_gone() {
    let disk =
        Disk::with(&[PLAN, ("notes/broken.docx", "not a zip"), ("notes/big.log", &"entry\n".repeat(400))]);
    let app = disk.open(&[("library.max_text_megabytes", "0.002")]);
    assert_eq!(app.add("notes").skipped, app.sync().unwrap().skipped);
    let page = app.folder_files(&disk.path("notes"), false, 0, 2).unwrap();
    assert!(page.total == 3 && page.files.iter().all(|file| file.state == FileState::Skipped));
    assert!(page.files[0].reason.as_ref().unwrap().contains("library.max_text_megabytes"));
    drop(app);
    let report = disk.open(&[]).sync().unwrap();
    assert_eq!((report.indexed, report.skipped.len()), (1, 1));
}

#[test]
fn an_unreadable_file_is_listed_and_an_unreadable_folder_keeps_its_index() {
    let (disk, app) = added(&[PEARS, PLAN]);
    let set_mode =
        |path, mode| fs::set_permissions(disk.path(path), fs::Permissions::from_mode(mode)).unwrap();
    set_mode(PLAN.0, 0);
    set_mode("notes/garden", 0);
    // Permissions do not bind the superuser.
    let unreadable = if fs::read(disk.path(PLAN.0)).is_ok() { 0 } else { 2 };
    let skipped = app.sync().unwrap().skipped;
    assert_eq!(
        skipped.iter().filter(|skipped| skipped.reason.contains("could not be read")).count(),
        unreadable
    );
    assert_eq!(app.find("prune"), [PEARS.0]);
    set_mode(PLAN.0, 0o600);
    set_mode("notes/garden", 0o700);
    assert_eq!((app.sync().unwrap().skipped, app.find("passport").len()), (vec![], 1));
}

#[test]
fn a_moved_vault_is_relinked_with_its_options() {
    let (disk, app) = added(&[PEARS, PLAN]);
    app.set_options("notes", |options| options.learn = false);
    // As on another machine: other paths, times and inodes.
    fs::remove_dir_all(disk.path("notes")).unwrap();
    [PEARS, PLAN].iter().for_each(|(path, text)| disk.write(&format!("elsewhere/{path}"), text));
    assert_eq!((counts(app.add("elsewhere/notes")), app.embedded()), ([0, 2, 0, 0], 0));
    assert_eq!(app.find("passport"), ["elsewhere/notes/plan.md"]);
    assert_eq!(app.folders().unwrap().iter().map(|folder| folder.options.learn).collect::<Vec<_>>(), [false]);
}

#[test]
fn a_folder_can_ignore_pause_and_be_removed() {
    let (disk, app) = added(&[PEARS, PLAN]);
    let bad = FolderOptions { learn: true, ignore: vec!["a{b".into()], paused: false };
    assert_eq!(app.set_folder_options(&disk.path("notes"), &bad).unwrap_err().code(), ErrorCode::Invalid);
    app.set_options("notes", |options| options.ignore = vec!["garden/".into()]);
    assert_eq!(app.learnable().len(), 1, "an ignored file leaves the index at once");
    assert_eq!(counts(app.sync().unwrap()), [0, 1, 0, 0]);

    app.set_options("notes", |options| options.paused = true);
    disk.write("notes/new.md", "passport photo");
    app.sync().unwrap();
    assert_eq!((app.find("passport").len(), app.learnable().len()), (1, 0));
    app.set_options("notes", |options| options.paused = false);
    assert_eq!(app.sync().unwrap().indexed, 1);

    app.remove_folder(&disk.path("notes")).unwrap();
    assert!(app.find("passport").is_empty() && app.nearest("passport").is_empty());
    assert_eq!(fs::read_to_string(disk.path(PLAN.0)).unwrap(), PLAN.1);
}

#[test]
fn an_excluded_file_stays_out_under_any_name() {
    let (disk, app) = added(&[PEARS, PLAN]);
    let hash = app.hash_file(&disk.path(PLAN.0)).unwrap();
    app.exclude_path(&disk.path(PLAN.0), &[&hash]).unwrap();
    disk.write("notes/copy.md", PLAN.1);
    let skipped = app.sync().unwrap().skipped;
    assert!(skipped.len() == 2 && skipped.iter().all(|file| file.reason.contains("forget")), "{skipped:?}");
    assert!(app.find("passport").is_empty() && app.is_excluded(&disk.path(PLAN.0)).unwrap());
}

#[test]
fn a_missing_folder_or_a_file_is_refused_with_advice() {
    let disk = Disk::with(&[PLAN]);
    let app = disk.open(&[]);
    assert_eq!(app.add_folder(&disk.path("ntoes")).unwrap_err().code(), ErrorCode::NotFound);
    assert!(app.add_folder(&disk.path(PLAN.0)).unwrap_err().to_string().contains("Add the folder"));
    assert!(app.folders().unwrap().is_empty());
}
