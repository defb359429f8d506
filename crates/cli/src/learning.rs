//! Commands about the weights.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use assistant::{
    Activity, Change, ErasureTarget, Forget, LearnReport, LearnRequest, LearningEvent, ProbeReport,
    ProbeRequest, SnapshotView, TuneMethod, TuneReport, TuneRequest,
};
use indicatif::{DecimalBytes, HumanDuration};

use crate::arguments::{Effort, LearnOptions, Method, SnapshotAction, TuneOptions};
use crate::wording::{count, excerpt, listing, local_time, table};
use crate::{Program, Result};

impl Program {
    pub fn learn(&self, options: LearnOptions) -> Result {
        let LearnOptions { paths, effort: Effort { lr: rate, passes, minutes }, dry_run } = options;
        self.note_learning_as_it_happens();
        let report = self.assistant.learn(&LearnRequest { paths, rate, passes, minutes, dry_run })?;
        self.terminal.show(report, |report| describe_report(report, dry_run, None))
    }

    pub fn tune(&self, options: TuneOptions) -> Result {
        let TuneOptions { method, file, teacher, effort: Effort { lr: rate, passes, minutes } } = options;
        let method = match method {
            Method::Sft => TuneMethod::Sft,
            Method::Dpo => TuneMethod::Dpo,
            Method::Distill => TuneMethod::Distill,
        };
        self.note_learning_as_it_happens();
        let report = self.assistant.tune(&TuneRequest { method, file, teacher, rate, passes, minutes })?;
        self.terminal.show(report, |report| {
            let objective = describe_objective(&report);
            describe_report(report.learned, false, Some(objective))
        })
    }

    /// Each save and rejection gets a line on standard error.
    pub fn note_learning_as_it_happens(&self) {
        let terminal = self.terminal.clone();
        self.assistant.subscribe(move |event| {
            if let assistant::Event::Learning(event) = event {
                describe_event(event).inspect(|line| terminal.note(line));
            }
        });
    }

    pub fn score(&self, paths: &[PathBuf]) -> Result {
        self.terminal.progress.wait("Scoring");
        self.terminal.show(self.assistant.score(paths)?, |scores| {
            let rows = scores.iter().map(|score| {
                [format!("{:.4}", score.nats_per_byte), size(score.bytes), score.path.display().to_string()]
            });
            listing(["Nats per byte", "Text", "Path"], rows, "")
        })
    }

    pub fn snapshots(&self, action: Option<SnapshotAction>) -> Result {
        let assistant = &self.assistant;
        let pin = |id: &str, pinned| {
            assistant.label_snapshot(id, assistant.snapshot_label(id).name.as_deref(), pinned)
        };
        match action {
            None => {}
            Some(SnapshotAction::Rejected) => return self.rejections(),
            Some(SnapshotAction::Pin { id }) => pin(&id, true)?,
            Some(SnapshotAction::Unpin { id }) => pin(&id, false)?,
            Some(SnapshotAction::Name { id, name }) => {
                assistant.label_snapshot(&id, name.as_deref(), assistant.snapshot_label(&id).pinned)?;
            }
        }
        self.terminal.show(assistant.snapshots()?, |snapshots| {
            let heading = ["", "Snapshot", "Time", "Read", "Gain", "Drift", ""];
            listing(
                heading,
                snapshots.iter().map(snapshot_row),
                "No snapshots yet. `perennial init` makes the first.",
            )
        })
    }

    pub fn rollback(&self, id: Option<&str>) -> Result {
        let before = self.assistant.status()?.snapshot.unwrap_or_default();
        self.assistant.rollback(id)?;
        self.terminal.show(self.assistant.status()?, |status| {
            format!(
                "Serving {}. `perennial rollback {before}` undoes this.",
                status.snapshot.unwrap_or_default()
            )
        })
    }

    pub fn forget(&self, path: Option<PathBuf>, chat: Option<String>, confirmed: bool) -> Result {
        let target = path.map(Forget::Path).or(chat.map(Forget::Chat)).ok_or("Name a path or a chat.")?;
        let target = ErasureTarget::Forget(target);
        if !confirmed {
            self.terminal.confirm(&self.assistant.describe_erasure(&target)?)?;
        }
        self.assistant.erase(&target)?;
        self.terminal.show(self.assistant.status()?, |status| {
            format!("Forgotten. Serving {}.", status.snapshot.unwrap_or_default())
        })
    }

    pub fn bench(&self, prompt: NonZeroUsize, batch_size: Option<usize>) -> Result {
        self.terminal.progress.wait("Measuring");
        self.terminal.show(self.assistant.bench(prompt, batch_size)?, |speeds| {
            let rows =
                [("Reading a prompt", speeds.prefill_tokens_per_s), ("Writing", speeds.decode_tokens_per_s)];
            let batch = speeds.batch_decode_tokens_per_s.map(|speed| ("Writing a batch", speed));
            table(
                rows.into_iter()
                    .chain(batch)
                    .map(|(work, speed)| [work.to_owned(), format!("{speed:.1} tokens a second")]),
            )
        })
    }

    pub fn bench_bytes(&self, rows: usize, window: usize) -> Result {
        self.terminal.progress.wait("Measuring");
        self.terminal.show(self.assistant.bench_bytes(rows, window)?, |speeds| {
            let rows = [("Learning", speeds.read_bytes_per_s), ("Writing", speeds.write_bytes_per_s)];
            table(rows.map(|(work, speed)| [work.to_owned(), format!("{speed:.0} bytes a second")]))
        })
    }

    pub fn probe(&self, path: PathBuf, rate: Option<f64>, picture: Option<PathBuf>) -> Result {
        let report = self.assistant.probe(&ProbeRequest { path, rate })?;
        self.terminal.show(&report, describe_probe)?;
        let Some(file) = picture else { return Ok(()) };
        Ok(std::fs::write(&file, report.svg)
            .map_err(|error| format!("Could not write {}: {error}", file.display()))?)
    }

    fn rejections(&self) -> Result {
        self.terminal.show(self.assistant.rejections()?, |rejections| {
            let rows = rejections
                .into_iter()
                .map(|rejection| [local_time(&rejection.time), rejection.verdict.reason]);
            listing(["Time", "Why"], rows, "The gate has rejected nothing.")
        })
    }
}

pub fn describe_event(event: &LearningEvent) -> Option<String> {
    match event {
        LearningEvent::Saved { snapshot } => {
            let (gain, drift) =
                (change(snapshot.gain, snapshot.gain_error), change(snapshot.drift, snapshot.drift_error));
            Some(format!("Saved {} after {}: gain {gain}, drift {drift}.", snapshot.id, size(snapshot.bytes)))
        }
        LearningEvent::Rejected { rejection } => Some(format!("Not saved. {}", rejection.verdict.reason)),
        LearningEvent::Activity { activity: Activity::OnBattery } => {
            Some("Learning waits for mains power.".into())
        }
        LearningEvent::Sample { text } => Some(format!("  It writes: {}", excerpt(text))),
        _ => None,
    }
}

fn describe_objective(report: &TuneReport) -> String {
    let Some((before, after)) = report.before.zip(report.after) else { return "unknown".into() };
    let unit = match report.method {
        TuneMethod::Sft => "byte",
        TuneMethod::Dpo => "pair",
        TuneMethod::Distill => "token",
    };
    format!(
        "from {before:.4} to {after:.4} nats per {unit}, on {} held out",
        count(report.held_out, "example")
    )
}

/// Tuning has a `gain` in terms of its own.
fn describe_report(report: LearnReport, dry_run: bool, gain: Option<String>) -> String {
    let mut text: String = report
        .skipped
        .iter()
        .map(|file| format!("Left out {}: {}\n", file.path.display(), file.reason))
        .collect();
    text += &format!("{}\n", report.reason);
    if report.bytes > 0 {
        let time = HumanDuration(std::time::Duration::from_secs_f64(report.seconds));
        let fate = if dry_run {
            "unchanged, as this was a dry run"
        } else if report.accepted {
            "new"
        } else {
            "unchanged"
        };
        let rows = [
            ("Read", format!("{} in {time}, at a rate of {:e}", size(report.bytes), report.rate)),
            ("Gain", gain.unwrap_or_else(|| change(report.gain, None))),
            ("Drift", change(report.drift, None)),
            ("Snapshot", format!("{} ({fate})", report.snapshot)),
        ];
        text += &table(rows.map(|(name, value)| [name.to_owned(), value]));
    }
    text
}

fn describe_probe(report: &ProbeReport) -> String {
    let paired =
        |found: Option<Change>| change(found.map(|found| found.value), found.map(|found| found.error));
    let rows = report.arms.iter().flat_map(|arm| {
        let subjects = arm
            .subjects
            .iter()
            .map(|other| [format!("  {}", other.subject), String::new(), paired(Some(other.drift))]);
        [[arm.name.clone(), paired(arm.gain), paired(arm.drift)]].into_iter().chain(subjects)
    });
    let arms = listing(["Arm", "Gain", "Drift"], rows, "");
    format!("{arms}Each arm read {} at a rate of {:e}. Nothing was kept.", size(report.bytes), report.rate)
}

fn snapshot_row(snapshot: &SnapshotView) -> [String; 7] {
    let first = snapshot.parent.is_none();
    let remarks = [
        snapshot.name.as_ref().map(|name| format!("“{name}”")),
        first.then(|| format!("untouched {}", snapshot.model)),
        snapshot.tuning.map(|method| format!("tuned by {method:?}").to_lowercase()),
        snapshot.pinned.then(|| "pinned".into()),
        (!snapshot.retained).then(|| "history only".into()),
        (!snapshot.in_effect).then(|| "not in effect".into()),
    ];
    let unless_first = |text| if first { String::new() } else { text };
    [
        if snapshot.current { "*" } else { "" }.into(),
        snapshot.id.clone(),
        local_time(&snapshot.time),
        unless_first(size(snapshot.bytes)),
        unless_first(change(snapshot.gain, snapshot.gain_error)),
        unless_first(change(snapshot.drift, snapshot.drift_error)),
        remarks.into_iter().flatten().collect::<Vec<_>>().join(", "),
    ]
}

fn change(value: Option<f64>, error: Option<f64>) -> String {
    match (value, error) {
        (Some(value), Some(error)) => format!("{value:+.4} ± {error:.4}"),
        (Some(value), None) => format!("{value:+.4} nats per byte"),
        (None, _) => "unknown".into(),
    }
}

fn size(bytes: usize) -> String {
    DecimalBytes(bytes as u64).to_string()
}
