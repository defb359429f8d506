//! One progress bar on standard error, driven by the assistant's events. It is drawn only on a terminal.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use assistant::chat::ChatEvent;
use assistant::{Activity, DownloadStage, Event, IndexStage, LearningEvent, LibraryEvent};
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::printable;

const BYTES: &str = "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
const ITEMS: &str = "{msg} {wide_bar} {pos}/{len}, {eta} left";
const WAITING: &str = "{spinner} {msg}";
const TICK: Duration = Duration::from_millis(120);

#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    bar: Option<ProgressBar>,
    foreground_only: bool,
}

impl Progress {
    pub fn follow(&self, event: &Event) {
        if self.state().foreground_only && std::thread::current().name() != Some("main") {
            return;
        }
        let items =
            |label: &str, done: usize, total: usize| self.show(label, ITEMS, done as u64, total as u64);
        match event {
            Event::Download(download) => match download.stage {
                DownloadStage::Downloading => {
                    self.show(&download.model, BYTES, download.done_bytes, download.total_bytes)
                }
                DownloadStage::Preparing => {
                    self.wait(&format!("Preparing {}; this is done once", download.model))
                }
                DownloadStage::Ready => self.clear(),
            },
            Event::Library(LibraryEvent::Progress(progress)) => match progress.stage {
                IndexStage::Reading => items("Reading files", progress.done, progress.total),
                IndexStage::Embedding => items("Indexing passages", progress.done, progress.total),
            },
            Event::Chat(ChatEvent::Reading { done, total, .. }) => items("Reading", *done, *total),
            Event::Learning(LearningEvent::Activity { activity }) => match *activity {
                Activity::Reading { done, total } => self.show("Learning", BYTES, done as u64, total as u64),
                Activity::Tuning { done, total } => items("Tuning", done, total),
                Activity::Checking { done, total } => items("Checking on held-out text", done, total),
                Activity::Idle | Activity::OnBattery => self.clear(),
            },
            _ => {}
        }
    }

    /// A spinner, until something is printed.
    pub fn wait(&self, label: &str) {
        self.show(label, WAITING, 0, 1);
    }

    /// Keeps other threads from drawing over what a person types.
    pub fn hide_background_work(&self) {
        self.state().foreground_only = true;
    }

    pub fn clear(&self) {
        self.state().bar.take().inspect(ProgressBar::finish_and_clear);
    }

    fn show(&self, label: &str, template: &str, done: u64, total: u64) {
        let (label, bar) = (printable(label), &mut self.state().bar);
        bar.take_if(|bar| done >= total || bar.message() != label).inspect(ProgressBar::finish_and_clear);
        if done < total {
            let bar = bar.get_or_insert_with(|| {
                let style = ProgressStyle::with_template(template).expect("the templates above are valid");
                let bar = ProgressBar::new(total).with_style(style).with_message(label).with_position(done);
                // What was done before this bar began says nothing about the speed.
                bar.reset_eta();
                if !bar.is_hidden() {
                    bar.enable_steady_tick(TICK);
                }
                bar
            });
            bar.set_length(total);
            bar.set_position(done);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
