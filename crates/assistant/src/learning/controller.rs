//! Scales the configured rate down while held-out checks show no clear improvement. It never scales it up.

use serde::{Deserialize, Serialize};

use super::{ControllerSettings, Verdict};

/// Older checks weigh next to nothing under the slow memory.
const CHECKS_KEPT: usize = 96;
/// A line through fewer points has no error to judge it by.
const CHECKS_FOR_A_TREND: usize = 4;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Controller {
    pub scale: f64,
    /// Whether `scale` applies to a byte trunk's high first rate.
    pub young: bool,
    /// The gains so far, summed check by check. Unlike the loss, this ignores changes to the held-out set.
    progress: Vec<f64>,
    /// The loss before any jump, and whether the last check was one.
    settled_loss: Option<f64>,
    jumped: bool,
}

impl Default for Controller {
    fn default() -> Self {
        Self { scale: 1.0, young: false, progress: vec![0.0], settled_loss: None, jumped: false }
    }
}

/// The t-statistic of the slope of a line fitted with weights that shrink by `memory` for each check of age.
fn trend(values: &[f64], memory: f64) -> f64 {
    let points = || (0..).zip(values.iter().rev()).map(|(age, y)| (memory.powi(age), -f64::from(age), *y));
    let sum =
        |term: &dyn Fn(f64, f64) -> f64| points().map(|(weight, x, y)| weight * term(x, y)).sum::<f64>();
    let total = sum(&|_, _| 1.0);
    let (mean_x, mean_y) = (sum(&|x, _| x) / total, sum(&|_, y| y) / total);
    let spread = sum(&|x, _| (x - mean_x).powi(2));
    let slope = sum(&|x, y| (x - mean_x) * (y - mean_y)) / spread;
    let misfit = sum(&|x, y| (y - mean_y - slope * (x - mean_x)).powi(2));
    let effective = total * total / points().map(|(weight, ..)| weight * weight).sum::<f64>();
    slope / (misfit / spread / (effective - 2.0)).sqrt()
}

impl Controller {
    pub(super) fn new(young: bool) -> Self {
        Self { young, ..Self::default() }
    }

    /// As `observe`, for a young model. Its rate only falls, each time that a check gains little. When it has
    /// come down to `grown_scale`, the rate of a grown model, the held-out mean has levelled off.
    pub(super) fn observe_young(
        &mut self,
        verdict: &Verdict,
        weight: f64,
        grown_scale: f64,
        settings: &ControllerSettings,
    ) {
        if verdict.gain.is_some_and(|gain| gain.value < settings.young_gain * weight) {
            self.scale *= settings.young_ease.powf(weight);
        }
        if self.scale <= grown_scale {
            *self = Self::new(false);
        }
    }

    /// Takes in an accepted check. `weight` is how much was read for it, as a share of a full save, so that
    /// a run of one-line notes moves the rate no more than their length deserves.
    pub(super) fn observe(&mut self, verdict: &Verdict, weight: f64, settings: &ControllerSettings) {
        self.scale = self.scale.max(settings.floor);
        let (Some(gain), Some(loss)) = (verdict.gain, verdict.loss_before) else { return };
        self.progress.push(self.progress.last().unwrap_or(&0.0) + gain.value);
        self.progress.drain(..self.progress.len().saturating_sub(CHECKS_KEPT));

        let jump = self.settled_loss.is_some_and(|settled| loss > settled + settings.jump);
        let new_material = jump && self.jumped;
        self.jumped = jump && !new_material;
        if !self.jumped {
            self.settled_loss = Some(loss);
        }

        let improving =
            settings.memories.iter().any(|memory| trend(&self.progress, *memory) >= settings.clear);
        // A model that hardly moved shows a rate that is too low, and easing it would only confirm that.
        let still = gain.value.abs() + 2.0 * gain.error < settings.still * weight;
        self.scale *= match () {
            () if new_material => 2.0,
            () if self.jumped || self.progress.len() < CHECKS_FOR_A_TREND => 1.0,
            () if improving || still => settings.raise.powf(weight),
            () => settings.ease.powf(weight),
        };
        self.scale = self.scale.clamp(settings.floor, 1.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learning::Change;

    /// The scale after checks given as gain, its error, and loss.
    fn after(scale: f64, checks: impl IntoIterator<Item = (f64, f64, f64)>) -> f64 {
        let (mut controller, settings) =
            (Controller { scale, ..Controller::default() }, crate::learning::defaults());
        for (value, error, loss) in checks {
            let verdict = Verdict {
                gain: Some(Change { value, error }),
                loss_before: Some(loss),
                ..Verdict::default()
            };
            controller.observe(&verdict, 1.0, &settings.learning.controller);
        }
        controller.scale
    }

    fn flat(checks: usize) -> impl Iterator<Item = (f64, f64, f64)> {
        (0..checks).map(|check| (if check % 2 == 0 { 0.003 } else { -0.003 }, 0.002, 1.0))
    }

    #[test]
    fn clear_gains_raise_the_rate_up_to_the_configured_one() {
        assert_eq!(after(0.5, [(0.01, 0.002, 1.0); 30]), 1.0);
    }

    #[test]
    fn noise_eases_it_down_to_the_floor() {
        assert!(after(1.0, flat(8)) < 0.7);
        assert_eq!(after(1.0, flat(200)), crate::learning::defaults().learning.controller.floor);
    }

    #[test]
    fn a_rate_too_low_to_show_anything_is_raised() {
        assert!(after(0.1, flat(20).map(|(gain, error, loss)| (gain / 100.0, error / 100.0, loss))) > 0.2);
    }

    #[test]
    fn a_model_is_young_until_its_gains_level_off() {
        let (mut controller, settings) =
            (Controller::new(true), crate::learning::defaults().learning.controller);
        let mut check = |value| {
            let verdict = Verdict { gain: Some(Change { value, error: 0.002 }), ..Verdict::default() };
            controller.observe_young(&verdict, 1.0, 0.03, &settings);
            (controller.young, controller.scale)
        };
        assert!((0..50).all(|_| check(0.1) == (true, 1.0)));
        assert!(check(0.0) < (true, 1.0));
        assert!((0..50).any(|_| check(0.0) == (false, 1.0)));
    }

    #[test]
    fn a_jump_doubles_it_only_if_it_holds() {
        let (before, jump) = (after(0.4, flat(6)), (0.0, 0.002, 1.5));
        assert_eq!(after(0.4, flat(6).chain([jump])), before);
        assert!(after(0.4, flat(6).chain([jump]).chain(flat(1))) < 1.2 * before);
        assert_eq!(after(0.4, flat(6).chain([jump, jump])), 2.0 * before);
    }
}
