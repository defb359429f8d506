//! What the learner keeps and replays of notes that are forgotten, removed, ignored, deleted or offline.

use std::fs;

use assistant::{FolderOptions, Forget};

use super::*;
use crate::support::notes::garden_log;

impl Home {
    fn learn_watched_notes(&self) -> LearnReport {
        self.add_folder(&self.sandbox.path("notes")).unwrap();
        self.learn(&LearnRequest::default()).unwrap()
    }

    fn list_learned_names(&self) -> BTreeSet<String> {
        let in_effect = self.snapshots().unwrap().into_iter().filter(|snapshot| snapshot.in_effect);
        in_effect
            .flat_map(|snapshot| snapshot.sources)
            .map(|path| path.rsplit('/').next().unwrap().into())
            .collect()
    }

    /// Learns one new chat turn, and tells whether any other text was trained on with it.
    fn replays_notes(&self) -> bool {
        self.set("learning.chat", "true");
        let said = "Walked the pond bed again today.";
        let chat = self.new_chat(false).unwrap().id;
        self.say(&chat, said);
        let before = self.learning_status().unwrap().bytes_read;
        let report = self.learn(&LearnRequest { rate: Some(1e-6), ..LearnRequest::default() }).unwrap();
        assert!(report.accepted, "{report:?}");
        let has_replayed = self.learning_status().unwrap().bytes_read - before > said.len() as u64;
        self.forget(&Forget::Chat(chat)).unwrap();
        has_replayed
    }
}

#[test]
fn forgetting_one_note_spares_the_others_of_its_template() {
    let home = Home::new(Kind::Byte);
    home.learn_garden("start", 0..5);
    let template = garden_log(77, 6);
    let write_days = |entries: [&str; 3]| {
        for (day, entry) in entries.iter().enumerate() {
            home.sandbox.write(&format!("notes/day-{day}.md"), format!("{template}{entry}"));
        }
        home.learn_watched_notes();
    };
    write_days(["", "", ""]);
    write_days(["Saw a Quillfeather by the pond today.", "Mended the wheelbarrow at last.", ""]);

    home.forget(&Forget::Path(home.sandbox.path("notes/day-0.md"))).unwrap();
    assert_eq!(home.sandbox.find_files_with("home", "Quillfeath"), [""; 0].map(std::path::PathBuf::from));
    home.sandbox.write("notes/day-3.md", &template);
    let report = home.learn_watched_notes();
    assert_eq!(report.skipped, []);
    assert!(
        home.list_learned_names().contains("day-1.md") && !home.list_learned_names().contains("day-0.md")
    );
    assert!((1..4).all(|day| home.is_indexed(&home.sandbox.path(&format!("notes/day-{day}.md"))).unwrap()));
}

#[test]
fn a_name_that_passes_to_another_note_takes_no_history_with_it() {
    let home = Home::new(Kind::Byte);
    home.learn_garden("start", 0..5);
    for (seed, name) in [(20, "kept.md"), (21, "regretted.md")] {
        let untitled = home.sandbox.write("notes/Untitled.md", garden_log(seed, 12));
        assert!(home.learn_watched_notes().accepted);
        fs::rename(untitled, home.sandbox.path("notes").join(name)).unwrap();
        home.sync().unwrap();
    }
    let parent = home.current().parent.unwrap();
    assert_eq!(home.learned_but_gone().unwrap(), []);
    home.forget(&Forget::Path(home.sandbox.path("notes/regretted.md"))).unwrap();
    assert_eq!(home.current().id, parent);
}

#[test]
fn a_forgotten_name_is_listed_and_can_be_let_back_in() {
    let home = Home::new(Kind::Byte);
    let path = home.sandbox.write("notes/diary.md", "The first diary.");
    home.add_folder(&home.sandbox.path("notes")).unwrap();
    home.forget(&Forget::Path(path.clone())).unwrap();
    home.sandbox.write("notes/diary.md", "A new diary.");
    let skipped = home.sync().unwrap().skipped;
    assert!(
        skipped.len() == 1 && skipped[0].path == path && skipped[0].reason.contains("forget"),
        "{skipped:?}"
    );

    let Home { assistant, sandbox } = home;
    drop(assistant);
    assert_eq!(sandbox.json(&["forgotten"]), serde_json::json!([path]));
    assert_eq!(sandbox.json(&["forgotten", "--allow", "notes/diary.md"]), serde_json::json!([]));
    assert_eq!(sandbox.json(&["sync"])["indexed"], 1);
}

#[test]
fn text_that_is_paused_removed_ignored_or_deleted_is_not_replayed() {
    // Each change, whether the text is replayed after it, and whether it stays in the database.
    type Change = (fn(&Home), bool, bool);
    let changes: [Change; 6] = [
        (|home| change_options(home, |options| options.paused = true), false, true),
        (|home| change_options(home, |options| options.ignore = vec!["*.md".into()]), false, false),
        (|home| home.set("library.ignore", "[secret.md]"), false, false),
        (|home| home.remove_folder(&home.sandbox.path("notes")).unwrap(), false, false),
        (|home| fs::remove_file(home.sandbox.path("notes/secret.md")).unwrap(), false, false),
        (|home| fs::rename(home.sandbox.path("notes"), home.sandbox.path("unplugged")).unwrap(), true, true),
    ];
    fn change_options(home: &Home, change: fn(&mut FolderOptions)) {
        let mut options = home.folder_options(&home.sandbox.path("notes")).unwrap();
        change(&mut options);
        home.set_folder_options(&home.sandbox.path("notes"), &options).unwrap();
    }
    for (index, (change, is_replayed, is_kept)) in changes.into_iter().enumerate() {
        let home = Home::new(Kind::Byte);
        // These supply held-out blocks, and are not replayed once their directory is gone.
        home.learn_garden("start", 0..5);
        fs::remove_dir_all(home.sandbox.path("start")).unwrap();
        home.sandbox.write("notes/secret.md", garden_log(9, 12).replace("Walked", "Quillfeather"));
        assert!(home.learn_watched_notes().accepted);

        change(&home);
        assert_eq!(home.replays_notes(), is_replayed, "change {index}");
        home.sync().unwrap();
        assert_eq!(!home.sandbox.find_files_with("home", "Quillfeath").is_empty(), is_kept, "change {index}");
        let is_called_deleted =
            home.learned_but_gone().unwrap().contains(&Forget::Path(home.sandbox.path("notes/secret.md")));
        assert_eq!(is_called_deleted, index == 4, "change {index}");
    }
}

#[test]
fn held_out_text_goes_when_it_is_edited_out_or_its_unwatched_file_is_deleted() {
    let home = Home::new(Kind::Byte);
    home.sandbox.write_garden("notes", 0..5);
    home.learn_watched_notes();
    home.learn_garden("unwatched", 10..15);
    let origins: BTreeSet<_> = home.held_out().into_iter().map(|block| block.origin).collect();
    assert!(["/notes/", "/unwatched/"].iter().all(|name| origins.iter().any(|origin| origin.contains(name))));
    for origin in origins {
        if origin.contains("/notes/") { fs::write(origin, "Rewritten.") } else { fs::remove_file(origin) }
            .unwrap();
    }
    home.sync().unwrap();
    assert_eq!(home.held_out(), []);
}
