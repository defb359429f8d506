use assistant::{Activity, ErasureTarget, Event, Forget, LearningEvent};

use super::*;
use crate::support::notes::garden_log;
use crate::support::wait_until;

impl Home {
    fn on(&self, wanted: fn(&LearningEvent) -> bool, act: fn(&Assistant)) {
        let assistant = Arc::downgrade(&self.assistant);
        self.subscribe(move |event| {
            if matches!(event, Event::Learning(event) if wanted(event)) {
                act(&assistant.upgrade().unwrap());
            }
        });
    }
}

fn is_checking(event: &LearningEvent) -> bool {
    matches!(event, LearningEvent::Activity { activity: Activity::Checking { .. } })
}

#[test]
fn rollback_restores_everything_that_learning_goes_on_from_and_can_be_undone() {
    for kind in BOTH {
        let home = Home::new(kind);
        home.learn_garden("a", 0..5);
        let (after_a, loss_after_a) = (home.current().id, home.loss());
        home.learn_garden("b", 30..33);
        let (after_b, model, loss_after_b) = (home.current().id, home.model(), home.loss());
        assert_ne!(loss_after_a, loss_after_b);

        home.rollback(None).unwrap();
        assert_eq!((home.current().id, home.loss()), (after_a, loss_after_a));
        home.learn_garden("b", 30..33);
        assert_eq!(home.model(), model, "{kind:?}");
        home.rollback(Some(&after_b)).unwrap();
        assert_eq!((home.current().id, home.loss()), (after_b, loss_after_b));
    }
}

#[test]
fn the_watcher_does_not_undo_a_rollback_and_goes_on_with_what_is_new() {
    for kind in BOTH {
        let home = Home::new(kind);
        home.learn_garden("first", 50..55);
        home.sandbox.write("notes/long.md", garden_log(1, 100));
        home.add_folder(&home.sandbox.path("notes")).unwrap();
        // A save that ends inside the file.
        home.set("learning.save_every_kb", "1");
        home.set("byte.tiny.save_every_kb", "1");
        assert_eq!(
            home.learn(&LearnRequest { minutes: Some(1e-9), ..LearnRequest::default() }).unwrap().saves,
            1
        );
        home.rollback(None).unwrap();
        let rolled_back_to = home.current().id;
        home.assistant.start_background().unwrap();
        home.sandbox.write_garden("notes", 7..8);
        wait_until(|| home.current().id != rolled_back_to);
        home.shutdown();
        assert_eq!(home.current().sources, [home.sandbox.path("notes/log-7.md").to_str().unwrap()]);
    }
}

#[test]
fn a_rollback_or_the_switch_in_the_middle_of_learning_discards_the_candidate() {
    let acts: [fn(&Assistant); 2] = [
        |assistant| assistant.rollback(Some(&assistant.snapshots().unwrap()[0].id)).unwrap(),
        |assistant| drop(assistant.set_setting_text("learning.enabled", "false").unwrap()),
    ];
    for (kind, act) in BOTH.into_iter().flat_map(|kind| acts.map(|act| (kind, act))) {
        let home = Home::new(kind);
        home.sandbox.write_garden("notes", 0..5);
        home.add_folder(&home.sandbox.path("notes")).unwrap();
        let objects = home.objects_on_disk();
        home.on(is_checking, act);
        let report = home.learn(&LearnRequest::default()).unwrap();
        assert!(!report.accepted && report.reason.starts_with("Stopped"), "{report:?}");
        assert_eq!((home.snapshots().unwrap().len(), home.objects_on_disk()), (1, objects));
    }
}

#[test]
fn pausing_a_folder_that_is_only_being_replayed_discards_the_candidate() {
    let home = Home::new(Kind::Byte);
    for (folder, pages) in [("earlier", 0..5), ("later", 10..12)] {
        home.learn(&LearnRequest::default()).unwrap();
        home.sandbox.write_garden(folder, pages);
        home.add_folder(&home.sandbox.path(folder)).unwrap();
    }
    home.on(is_checking, |assistant| {
        let earlier = assistant.folders().unwrap().remove(0);
        let options = assistant::FolderOptions { paused: true, ..earlier.options };
        assistant.set_folder_options(&earlier.path, &options).unwrap();
    });
    let report = home.learn(&LearnRequest::default()).unwrap();
    assert!(!report.accepted && report.reason.starts_with("Stopped"), "{report:?}");
}

#[test]
fn an_interrupted_run_resumes_exactly() {
    for kind in BOTH {
        let [whole, broken] = [kind; 2].map(|kind| {
            let home = Home::new(kind);
            home.set("learning.save_every_kb", "4");
            home.set("byte.tiny.save_every_kb", "4");
            home
        });
        assert!(whole.learn_garden("notes", 0..8).saves > 1);
        broken.on(|event| matches!(event, LearningEvent::Saved { .. }), Assistant::shutdown);
        assert_eq!(broken.learn_garden("notes", 0..8).saves, 1);
        let resumed = broken.reopened();
        resumed.learn_garden("notes", 0..8);
        assert_eq!(resumed.model(), whole.model(), "{kind:?}");
    }
}

#[test]
fn forgetting_finds_a_renamed_and_edited_file_spares_no_pin_and_keeps_it_out() {
    for kind in BOTH {
        let home = Home::new(kind);
        home.learn_garden("a", 0..5);
        let (loss, objects) = (home.loss(), home.objects_on_disk());
        let secret =
            "Walked to the safe, whose combination is marmalade-quince, and back to the long border.\n";
        let path = home.sandbox.write("b/diary.md", secret);
        home.learn_garden("b", 30..32);
        home.label_snapshot(&home.current().id, Some("keep"), true).unwrap();
        home.learn_garden("c", 40..42);

        home.add_folder(&home.sandbox.path("b")).unwrap();
        let renamed = home.sandbox.path("b/journal.md");
        std::fs::rename(&path, &renamed).unwrap();
        home.sync().unwrap();
        std::fs::write(&renamed, format!("{secret}\nAnd a later thought.")).unwrap();
        assert_eq!(home.learned_but_gone().unwrap(), []);
        let description =
            home.describe_erasure(&ErasureTarget::Forget(Forget::Path(renamed.clone()))).unwrap();
        assert!(
            description.contains("2 snapshots (1 pinned)") && description.contains("4 other sources"),
            "{description}"
        );
        home.forget(&Forget::Path(renamed)).unwrap();
        assert_eq!((home.loss(), home.objects_on_disk()), (loss, objects));
        for file in files_under(&home.sandbox.path("home")) {
            assert!(
                !String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("marmalade"),
                "{file:?}"
            );
        }

        home.add_folder(&home.sandbox.path("b")).unwrap();
        home.learn(&LearnRequest::default()).unwrap();
        assert_eq!(home.current().sources.len(), 2, "the rest of the folder is read again");
    }
}

#[test]
fn a_deleted_chat_is_listed_until_it_is_forgotten() {
    for kind in BOTH {
        let home = Home::new(kind);
        home.learn_garden("notes", 0..5);
        let (loss, chat) = (home.loss(), home.new_chat(false).unwrap().id);
        home.set("learning.chat", "true");
        home.say(&chat, "Walked the pond bed again today.");
        assert!(home.learn(&LearnRequest { rate: Some(1e-5), ..LearnRequest::default() }).unwrap().accepted);
        home.delete_chat(&chat).unwrap();
        assert_eq!(home.learned_but_gone().unwrap(), [Forget::Chat(chat.clone())]);
        home.forget(&Forget::Chat(chat)).unwrap();
        assert_eq!((home.loss(), home.learned_but_gone().unwrap()), (loss, Vec::new()));
    }
}
