//! Credentials and Perennial's own output are not indexed or learned, and keys are never training targets.

use rand::distr::{Alphanumeric, SampleString};
use rand::prelude::*;

use super::*;
use crate::support::notes::garden_log;

/// Generated, so that the repository holds nothing that looks like a key.
fn generate_token(prefix: &str, length: usize) -> String {
    format!("{prefix}{}", Alphanumeric.sample_string(&mut StdRng::seed_from_u64(4), length))
}

#[test]
fn credential_files_are_skipped_with_the_reason_until_they_are_named() {
    let home = Home::new(Kind::Byte);
    home.set("library.ignore", r#"["drafts/"]"#);
    let credentials = [
        (
            "Chrome Passwords.csv",
            "name,url,username,password,note\nShop,https://shop.example,ann,Quillfeather,\n",
        ),
        ("credentials.json", r#"{"key": "Quillfeather"}"#),
        ("export.csv", "sep=;\r\n\"Login Name\";\"Password\"\r\nann;Quillfeather\r\n"),
        ("keys.xml", "<?xml version=\"1.0\"?>\n<KeePassFile><Value>Quillfeather</Value></KeePassFile>"),
        ("prod.env", "KEY=Quillfeather\n"),
        ("vault.json", r#"{"items": [{"login": {"password": "Quillfeather"}}]}"#),
    ];
    let paths = credentials.map(|(name, text)| home.sandbox.write(&format!("notes/{name}"), text));
    home.sandbox.write("notes/wifi.md", "The wifi password is heron-by-the-weir.");
    home.sandbox.write("notes/networks.csv", "network,password\ncottage,otter-pond\n");
    let report = home.add_folder(&home.sandbox.path("notes")).unwrap();
    assert!(report.skipped.iter().map(|file| &file.path).eq(&paths), "{report:?}");
    assert!(report.skipped.iter().all(|file| file.reason.contains("passwords or keys")));
    assert!(home.sandbox.find_files_with("home", "Quillfeath").is_empty());
    assert!(home.search("wifi password", 1).unwrap()[0].text.contains("heron-by-the-weir"));

    for (ignore, is_indexed) in [(r#"["!prod.env"]"#, true), ("[]", false)] {
        home.set("library.ignore", ignore);
        home.sync().unwrap();
        assert_eq!(home.is_indexed(&paths[4]).unwrap(), is_indexed);
        assert_eq!(home.learn(&home.request("notes/prod.env")).unwrap().skipped.len(), 1);
    }
    assert!(home.sandbox.find_files_with("home", "Quillfeath").is_empty());
}

#[test]
fn keys_in_notes_and_chats_are_searchable_and_change_no_weight() {
    let [with_keys, without_keys] = [true, false].map(|has_keys| {
        let home = Home::new(Kind::Byte);
        let get_token =
            |prefix, length| if has_keys { generate_token(prefix, length) } else { String::new() };
        let keys = format!("GitHub: {}\n\napi_key = \"{}\"\n\n", get_token("ghp_", 36), get_token("", 32));
        home.sandbox.write("notes/keys.md", keys + &garden_log(1, 100));
        home.add_folder(&home.sandbox.path("notes")).unwrap();
        assert!(home.learn(&LearnRequest::default()).unwrap().accepted);
        home.set("learning.chat", "true");
        let snapshot_count = home.snapshots().unwrap().len();
        // One of them may be held out, and so not trained on.
        for day in ["Monday", "Friday", "Sunday"] {
            let message = format!("Deploy with {} on {day}.", get_token("ghp_", 36));
            home.say(&home.new_chat(false).unwrap().id, &message);
            home.learn(&LearnRequest { rate: Some(1e-5), ..LearnRequest::default() }).unwrap();
        }
        assert!(home.snapshots().unwrap().len() > snapshot_count, "{:?}", home.rejections());
        home
    });
    assert!(with_keys.search("GitHub", 1).unwrap()[0].text.contains(&generate_token("ghp_", 36)));
    assert_eq!(with_keys.model()[0], without_keys.model()[0]);
}

#[test]
fn exports_and_backups_in_a_watched_folder_are_not_indexed_or_learned() {
    let home = Home::new(Kind::Byte);
    home.say(&home.new_chat(false).unwrap().id, "My alias is Quillfeather.");
    home.add_memory("I keep bees.").unwrap();
    home.sandbox.write("notes/own/memories.md", "# Memories\n\n## Summer\n\nWe swam in the weir pool.");
    home.export(&home.sandbox.path("notes")).unwrap();
    home.backup(&home.sandbox.path("notes")).unwrap();
    let report = home.add_folder(&home.sandbox.path("notes")).unwrap();
    assert_eq!((report.indexed, home.search("Quillfeather", 1).unwrap()), (1, vec![]), "{report:?}");
    let learned = home.learn(&home.request("notes")).unwrap();
    assert_eq!(learned.skipped.len(), report.skipped.len(), "{learned:?}");
}
