//! Random sequences of operations on texts with unique markers. After each deletion, the target's markers are in
//! no file of the home, and everything else is unchanged.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use assistant::chat::{Feedback, Message, Rating};
use assistant::{ErasureTarget, Forget};
use rand::prelude::*;

use super::*;
use crate::support::notes::garden_log;

#[derive(Debug)]
enum Location {
    Note(PathBuf),
    /// A chat with one message, of which the marker's sentence is one claim.
    Chat(String),
    AddedMemory,
}

#[derive(Debug)]
struct Item {
    number: u64,
    location: Location,
    /// The marker of each version, latest last.
    markers: Vec<String>,
}

/// What must not change, apart from what holds or cites the target.
#[derive(Debug, PartialEq)]
struct State {
    messages: BTreeMap<i64, (String, Feedback)>,
    memories: Vec<(i64, String, bool, Option<i64>)>,
    indexed_notes: Vec<PathBuf>,
}

struct Simulation {
    home: Home,
    random: StdRng,
    items: Vec<Item>,
    erased_markers: Vec<String>,
    step: u64,
}

impl Simulation {
    fn create_marker(&self) -> String {
        format!("Zq{}xk", self.step)
    }

    fn write_note(&self, path: &PathBuf, number: u64) -> String {
        let marker = self.create_marker();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("My locker {number} code is {marker}.\n\n{}", garden_log(number, 4)))
            .unwrap();
        self.home.sync().unwrap();
        marker
    }

    fn list_messages(&self) -> Vec<(String, Message)> {
        let list = |chat: String| {
            self.home
                .conversation(&chat)
                .unwrap()
                .messages
                .into_iter()
                .map(move |message| (chat.clone(), message))
        };
        self.home.chats("").unwrap().into_iter().flat_map(|chat| list(chat.id)).collect()
    }

    /// The state without the memories that hold `markers` and the messages with the ids `exempt`.
    fn capture_state(
        &self,
        markers: &[String],
        exempt: &BTreeSet<i64>,
        deleted_chat: bool,
        number: u64,
    ) -> State {
        let is_target = |text: &str| {
            markers.iter().any(|marker| text.contains(marker))
                || deleted_chat && text.contains(&format!(" {number} "))
        };
        let messages = self
            .list_messages()
            .into_iter()
            .map(|(_, message)| message)
            .filter(|message| !exempt.contains(&message.id));
        let memories = self
            .home
            .memories("", 0, 1000)
            .unwrap()
            .into_iter()
            .filter(|claim| !is_target(&claim.statement.text));
        let is_indexed = |item: &Item| match &item.location {
            Location::Note(path) => self.home.is_indexed(path).unwrap().then(|| path.clone()),
            _ => None,
        };
        State {
            messages: messages.map(|message| (message.id, (message.text, message.feedback))).collect(),
            memories: memories
                .map(|claim| (claim.id, claim.statement.text, claim.pinned, claim.superseded_by))
                .collect(),
            indexed_notes: self.items.iter().filter_map(is_indexed).collect(),
        }
    }

    #[track_caller]
    fn assert_absent(&self, directory: &str, markers: &[String]) {
        for marker in markers {
            let files = self.home.sandbox.find_files_with(directory, marker);
            assert!(files.is_empty(), "step {}: {marker} is in {files:?}", self.step);
        }
    }

    fn delete_item(&mut self, Item { number, location, markers }: Item) {
        let (home, forgets) = (&self.home, self.random.random_bool(0.5));
        let has_marker = |text: &str| markers.iter().any(|marker| text.contains(marker));
        let memory =
            home.memories("", 0, 1000).unwrap().into_iter().find(|claim| has_marker(&claim.statement.text));
        let target = match &location {
            Location::Note(path) => ErasureTarget::Forget(Forget::Path(path.clone())),
            Location::Chat(id) if forgets => ErasureTarget::Forget(Forget::Chat(id.clone())),
            Location::Chat(id) if self.random.random_bool(0.5) => ErasureTarget::Chat(id.clone()),
            _ => ErasureTarget::Memory(memory.as_ref().unwrap().id),
        };
        let deleted_chat = match (&location, &target) {
            (Location::Chat(id), ErasureTarget::Chat(_) | ErasureTarget::Forget(_)) => Some(id),
            _ => None,
        };
        let uses_target = |(chat, message): &(String, Message)| {
            let cites_target = message.grounds.sources.iter().any(|source| {
                has_marker(&source.text)
                    || matches!(&location, Location::Note(path) if source.path.as_ref() == Some(path))
                    || deleted_chat.is_some() && source.chat.as_ref() == deleted_chat
            });
            has_marker(&message.text) || cites_target || Some(chat) == deleted_chat
        };
        let exempt =
            self.list_messages().into_iter().filter(uses_target).map(|(_, message)| message.id).collect();
        let capture_state = || self.capture_state(&markers, &exempt, deleted_chat.is_some(), number);
        let (before, weights) = (capture_state(), home.sandbox.weights());

        match &location {
            Location::Note(path) if !forgets => {
                fs::remove_file(path).unwrap();
                home.sync().unwrap();
                assert_eq!(home.sandbox.weights(), weights);
                // Deleting a file asks nothing, so it changes no reply. The window then offers to forget it.
                if self.list_messages().iter().any(|(_, message)| has_marker(&message.text)) {
                    assert!(!home.learned_but_gone().unwrap().is_empty());
                    home.erase(&target).unwrap();
                }
            }
            _ => {
                home.erase(&target).unwrap();
                assert!(matches!(target, ErasureTarget::Forget(_)) || home.sandbox.weights() == weights);
            }
        }
        self.assert_absent("home", &markers);
        assert_eq!(capture_state(), before, "step {}: {target:?}", self.step);
        self.erased_markers.extend(markers);
    }

    fn run_step(&mut self) {
        self.step += 1;
        let (number, marker) = (self.step, self.create_marker());
        let chosen = (0..self.items.len()).choose(&mut self.random);
        let chosen_note = (0..self.items.len())
            .filter(|index| matches!(self.items[*index].location, Location::Note(_)))
            .choose(&mut self.random);
        let new_path = self.home.sandbox.path(&format!("notes/{}/{number}.md", number % 2));
        let statement = format!("My locker {number} code is {marker}.");
        let add_item = |items: &mut Vec<Item>, location| {
            items.push(Item { number, location, markers: vec![marker.clone()] })
        };
        match (self.random.random_range(0..16), chosen, chosen_note) {
            (0 | 1, ..) => {
                self.write_note(&new_path, number);
                add_item(&mut self.items, Location::Note(new_path));
            }
            (2, _, Some(index)) => {
                let Item { number, location: Location::Note(path), .. } = &self.items[index] else {
                    unreachable!()
                };
                let marker = self.write_note(path, *number);
                self.items[index].markers.push(marker);
            }
            (3, _, Some(index)) => {
                let Location::Note(path) = &mut self.items[index].location else { unreachable!() };
                fs::create_dir_all(new_path.parent().unwrap()).unwrap();
                fs::rename(std::mem::replace(path, new_path.clone()), new_path).unwrap();
                self.home.sync().unwrap();
            }
            (4 | 5, ..) => {
                let chat = self.home.new_chat(false).unwrap().id;
                self.home.say(&chat, &format!("I keep {number} hens. {statement}"));
                add_item(&mut self.items, Location::Chat(chat));
            }
            (6, ..) => {
                let id = self.home.add_memory(&statement).unwrap().id;
                self.home.pin_memory(id, number % 2 == 0).unwrap();
                add_item(&mut self.items, Location::AddedMemory);
            }
            (7..=9, Some(index), _) => {
                let chat = self.home.new_chat(false).unwrap().id;
                self.home.say(&chat, &format!("What is my locker {} code?", self.items[index].number));
                let reply = self.home.conversation(&chat).unwrap().messages[1].id;
                let feedback = Feedback { rating: Some(Rating::Up), should_have_said: None };
                self.home.set_feedback(&chat, reply, &feedback).unwrap();
            }
            (10 | 11, ..) => {
                drop(self.home.learn(&LearnRequest { rate: Some(1e-5), ..LearnRequest::default() }).unwrap())
            }
            (12, ..) => {
                let name = format!("backup-{number}");
                self.home.backup(&self.home.sandbox.path(&name)).unwrap();
                self.assert_absent(&name, &self.erased_markers);
            }
            (13.., Some(index), _) => {
                let item = self.items.remove(index);
                self.delete_item(item);
            }
            _ => {}
        }
    }
}

/// `PERENNIAL_SEEDS=20` runs more sequences.
#[test]
fn a_deletion_erases_all_of_its_target_and_nothing_else() {
    for seed in 0..std::env::var("PERENNIAL_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        let home = Home::new(BOTH[seed as usize % 2]);
        for key in ["memory.remember", "learning.chat", "chat.quote_only"] {
            home.set(key, "true");
        }
        home.set("chat.cited_reply_tokens", "4");
        home.sandbox.write_garden("notes", 1000..1005);
        home.add_folder(&home.sandbox.path("notes")).unwrap();
        let random = StdRng::seed_from_u64(seed);
        let mut simulation =
            Simulation { home, random, items: Vec::new(), erased_markers: Vec::new(), step: 100 };
        (0..50).for_each(|_| simulation.run_step());
        while let Some(item) = simulation.items.pop() {
            let latest = item.markers.last().unwrap();
            assert!(!simulation.home.sandbox.find_files_with("home", latest).is_empty(), "{item:?} was lost");
            simulation.delete_item(item);
        }
        simulation.assert_absent("home", &simulation.erased_markers);
        assert!(simulation.erased_markers.len() >= 8 && simulation.home.verify().ok, "seed {seed}");
    }
}
