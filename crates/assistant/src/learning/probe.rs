//! An experiment on a copy: what reading one subject gains, and what it costs the others, by several methods.

use std::fmt::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::lessons::{Lesson, Lessons};
use super::regimen::Regimen;
use super::training::Training;
use super::{Activity, Change, SubjectDrift, gate};
use crate::{Assistant, Error, Result};

/// Each arm reads at most this much.
const PROBE_BYTES: usize = 500_000;

#[derive(Debug, Clone, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
pub struct ProbeRequest {
    pub path: PathBuf,
    /// Without one, the configured rate of a grown model.
    pub rate: Option<f64>,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct ProbeReport {
    pub rate: f64,
    pub bytes: usize,
    pub arms: Vec<ProbeArm>,
    pub svg: String,
}

/// Changes are from the current snapshot. They are null where the arm broke the model or too little is held out.
#[derive(Debug, Clone, Serialize, TS)]
pub struct ProbeArm {
    pub name: String,
    pub gain: Option<Change>,
    pub drift: Option<Change>,
    /// Every subject but the one read.
    pub subjects: Vec<SubjectDrift>,
}

impl Assistant {
    /// Keeps nothing.
    pub fn probe(&self, request: &ProbeRequest) -> Result<ProbeReport> {
        super::run::check_rate(request.rate)?;
        self.require_writer()?;
        let (parent, settings) = (self.current_snapshot()?, self.settings());
        let material = self.material_under(std::slice::from_ref(&request.path))?;
        let (_running, origins) = (self.take_over_learning(), material.origins());
        let regimen = Regimen::of(&parent, &settings)?;
        let lessons = Lessons::new(self, material, Default::default(), (1, regimen.part_bytes))?
            .next_batch(PROBE_BYTES)?;
        let size = |lessons: &[Lesson]| lessons.iter().map(|lesson| lesson.block.text.len()).sum::<usize>();
        let bytes = size(&lessons);
        if bytes == 0 {
            return Err(Error::Invalid(format!("{} holds no text to read.", request.path.display())));
        }

        // Name, whether experts are swapped, the trunk's share of the rate, and whether there is replay.
        let slow = settings.byte.trunk_share;
        let mut plan = vec![("working set frozen".to_owned(), false, 1.0, false)];
        if regimen.byte {
            plan.extend([1.0, 0.3, 0.2, 0.1].map(|share| (format!("trunk at {share}"), true, share, false)));
            plan.push((format!("trunk at {slow}, with replay"), true, slow, true));
        } else {
            plan.extend([("no replay".into(), true, 0.0, false), ("with replay".into(), true, 0.0, true)]);
        }

        let rate =
            request.rate.unwrap_or(if regimen.byte { settings.byte.rate } else { settings.learning.rate });
        let (total, mut done) = (plan.len() * bytes, 0);
        let mut try_arm = |(name, swapping, trunk_share, replay): (String, bool, f64, bool)| {
            let mut training =
                Training::begin(self, &parent, self.replayable(&parent, &lessons, &origins, true)?)?;
            training.regimen.pace = engine::Pace { rate, trunk_share, swapping, ..regimen.pace };
            training.regimen.replay *= f64::from(u8::from(replay));
            for group in lessons.chunks(regimen.mixed_lessons) {
                self.announce(Activity::Reading { done, total });
                training.learn(group)?;
                done += size(group);
            }
            training.finish()?;
            let (mut scored, _) = self.check(&mut training.model, &parent, &lessons, |_| false)?;
            scored.iter_mut().for_each(|block| block.reference = block.parent);
            let mut verdict = gate::judge(&scored, &settings.gate, false);
            verdict
                .subjects
                .retain(|other| lessons.iter().all(|lesson| lesson.block.subject != other.subject));
            Ok(ProbeArm { name, gain: verdict.gain, drift: verdict.drift, subjects: verdict.subjects })
        };
        let arms = self.under(&Default::default(), || {
            plan.into_iter()
                .map(|arm| self.or_on_processor(|| try_arm(arm.clone())))
                .collect::<Result<Vec<_>>>()
        });
        self.announce(Activity::Idle);
        let arms = arms?;
        Ok(ProbeReport { rate, bytes, svg: draw(&arms), arms })
    }
}

/// Two bars for each arm on one scale, with a whisker of two errors either way.
fn draw(arms: &[ProbeArm]) -> String {
    let changes = || arms.iter().flat_map(|arm| [arm.gain, arm.drift]).flatten();
    let low = changes().map(|change| change.value - 2.0 * change.error).fold(0.0, f64::min);
    let high = changes().map(|change| change.value + 2.0 * change.error).fold(1e-6, f64::max);
    let x = |value: f64| 190.0 + 380.0 * (value - low) / (high - low);
    let (zero, height) = (x(0.0), 52 + 44 * arms.len());
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 {height}" font-family="sans-serif" font-size="13">
<rect width="660" height="{height}" fill="#fff"/>
<text x="12" y="24">Nats per byte: <tspan fill="#2b7a4b">gain on the subject read</tspan>, <tspan fill="#b4452a">drift on the others</tspan></text>
<path d="M{zero:.1} 38V{height}" stroke="#999"/>
"##
    );
    for (index, arm) in arms.iter().enumerate() {
        let top = 44 + 44 * index;
        writeln!(svg, r#"<text x="180" y="{}" text-anchor="end">{}</text>"#, top + 20, arm.name).ok();
        for (y, change, colour) in [(top, arm.gain, "#2b7a4b"), (top + 17, arm.drift, "#b4452a")] {
            let Some(Change { value, error }) = change else { continue };
            let (end, from, to) = (x(value), x(value - 2.0 * error), x(value + 2.0 * error));
            let (left, width, label, middle, base) =
                (end.min(zero), (end - zero).abs(), to.max(zero) + 6.0, y + 7, y + 12);
            writeln!(
                svg,
                r##"<rect x="{left:.1}" y="{y}" width="{width:.1}" height="15" fill="{colour}"/><path d="M{from:.1} {middle}H{to:.1}" stroke="#111"/><text x="{label:.1}" y="{base}">{value:.4}</text>"##
            )
            .ok();
        }
    }
    svg + "</svg>\n"
}
