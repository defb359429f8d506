//! Commands about the watched folders.

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use assistant::{ErasureTarget, Event, FolderOptions, FolderState, FolderView, IndexReport, LibraryEvent};
use serde_json::json;

use crate::arguments::FolderAction;
use crate::wording::{count, listing};
use crate::{Program, Result, learning};

const SKIPPED_SHOWN: usize = 10;

impl Program {
    pub fn show_indexing(&self, report: IndexReport) -> Result {
        self.terminal.show(report, |IndexReport { indexed, unchanged, moved, removed, skipped }| {
            let mut text = format!("Indexed {}", count(indexed, "file"));
            let others = [
                (unchanged, "unchanged"),
                (moved, "moved"),
                (removed, "removed"),
                (skipped.len(), "skipped"),
            ];
            text.extend(
                others
                    .iter()
                    .filter(|(files, _)| *files > 0)
                    .map(|(files, fate)| format!(", {files} {fate}")),
            );
            text += ".\n";
            let shown = skipped.iter().take(SKIPPED_SHOWN);
            text.extend(shown.map(|file| format!("  {}: {}\n", file.path.display(), file.reason)));
            if skipped.len() > SKIPPED_SHOWN {
                text += "  `perennial folders files FOLDER --skipped` lists them all.";
            }
            text
        })
    }

    pub fn watch(&self) -> Result {
        // `None` is the request to stop.
        let (sender, events) = mpsc::channel();
        let interrupts = sender.clone();
        let mut interrupted = false;
        ctrlc::set_handler(move || {
            if std::mem::replace(&mut interrupted, true) {
                std::process::exit(1);
            }
            interrupts.send(None).ok();
        })?;
        self.assistant.subscribe(move |event| drop(sender.send(Some(event.clone()))));
        self.assistant.start_background()?;

        let folders: Vec<_> =
            self.assistant.folders()?.iter().map(|folder| folder.path.display().to_string()).collect();
        self.terminal.show(json!({ "type": "watching", "data": { "folders": folders } }), |_| {
            format!("Watching {}. Press Ctrl-C to stop.", count(folders.len(), "folder"))
        })?;
        for event in events.iter().map_while(|event| event) {
            match describe_event(&event) {
                None if !self.terminal.json => {}
                line => self.terminal.show(event, |_| line.unwrap_or_default())?,
            }
        }
        Ok(())
    }

    pub fn folders(&self, action: Option<FolderAction>) -> Result {
        match action {
            None => {}
            Some(FolderAction::Files { folder, skipped }) => return self.list_files(&folder, skipped),
            Some(FolderAction::Remove { folder, yes }) => self.erase(ErasureTarget::Folder(folder), yes)?,
            Some(FolderAction::Set { folder, learn, paused, ignore }) => {
                let old = self.assistant.folder_options(&folder)?;
                let options = FolderOptions {
                    learn: learn.unwrap_or(old.learn),
                    paused: paused.unwrap_or(old.paused),
                    ignore: ignore.unwrap_or(old.ignore),
                };
                self.assistant.set_folder_options(&folder, &options)?;
            }
        }
        self.terminal.show(self.assistant.folders()?, |folders| {
            let heading = ["Folder", "State", "Indexed", "Skipped", "Use", "Ignored"];
            listing(
                heading,
                folders.iter().map(folder_row),
                "No folders yet. `perennial add FOLDER` adds one.",
            )
        })
    }

    pub fn list_forgotten(&self, readmitted: Option<PathBuf>) -> Result {
        readmitted.map(|path| self.assistant.readmit_path(&path)).transpose()?;
        self.terminal.show(self.assistant.list_forgotten_paths()?, |paths| {
            listing(
                ["Forgotten"],
                paths.iter().map(|path| [path.display().to_string()]),
                "Nothing is kept out.",
            )
        })
    }

    pub fn extract(&self, file: &Path) -> Result {
        let extracted = self.assistant.extract(file)?;
        extracted.warning.iter().for_each(|warning| self.terminal.warn(warning));
        self.terminal.show(extracted, |extracted| extracted.text)
    }

    fn list_files(&self, folder: &Path, only_skipped: bool) -> Result {
        let page = self.assistant.folder_files(folder, only_skipped, 0, u32::MAX)?;
        self.terminal.show(page.files, |files| {
            let rows = files.into_iter().map(|file| {
                [file.path.display().to_string(), file.passages.to_string(), file.reason.unwrap_or_default()]
            });
            listing(["File", "Passages", "Not read because"], rows, "No such files.")
        })
    }
}

fn folder_row(folder: &FolderView) -> [String; 6] {
    let state = match folder.state {
        FolderState::Online => "online",
        FolderState::Offline => "offline",
        FolderState::Paused => "paused",
    };
    [
        folder.path.display().to_string(),
        state.into(),
        folder.indexed.to_string(),
        folder.skipped.to_string(),
        if folder.options.learn { "search and learn" } else { "search only" }.into(),
        folder.options.ignore.join(" "),
    ]
}

/// A line for the events that a person would want to find in the scrollback.
fn describe_event(event: &Event) -> Option<String> {
    match event {
        Event::Library(LibraryEvent::Progress(progress))
            if progress.stage == assistant::IndexStage::Reading
                && progress.done == progress.total
                && progress.done > 0 =>
        {
            Some(format!("Read {} in {}.", count(progress.done, "file"), progress.folder.display()))
        }
        Event::Learning(event) => learning::describe_event(event),
        _ => None,
    }
}
