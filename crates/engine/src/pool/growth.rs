//! A pool that grows by recombination, behind five brakes, and prunes what nothing addresses.
//!
//! Clocks count the bytes that training has read. Scoring moves none of them.

use candle_core::{Device, Tensor};
use rand::prelude::*;
use serde::{Deserialize, Serialize};

use super::{ExpertRecord, Pool, PoolState};
use crate::Result;
use crate::optimiser::Parameter;

/// Low, so that a birth changes next to nothing until training finds the newborn useful.
const NEWBORN_SCALE: f32 = 0.001;
/// Grown experts are judged while they are between one and this many survival windows old.
const JUDGED_UNTIL: u64 = 4;

/// `config.yaml` explains each.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ts_rs::TS)]
#[serde(deny_unknown_fields)]
pub struct Growth {
    pub every_kb: u64,
    pub survival_kb: u64,
    pub dying_after: f64,
    pub parents: usize,
    pub pool_budget_mb: u64,
    pub most_dying: f64,
    pub least_earning: f64,
    pub most_on_trial: usize,
    pub widest_gap: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Brake {
    Room,
    Used,
    Earning,
    Fits,
    Honest,
}

impl Growth {
    fn window(&self) -> u64 {
        self.survival_kb.saturating_mul(1000)
    }

    pub fn on_trial(&self, expert: &ExpertRecord, now: u64) -> bool {
        expert.born > 0 && now - expert.born < self.window()
    }

    /// The brakes that are on. `expert_bytes` counts an expert's moments too.
    pub(crate) fn brakes(
        &self,
        state: &PoolState,
        expert_bytes: u64,
        held_out_loss: Option<f64>,
    ) -> Vec<Brake> {
        let (now, window, experts) = (state.bytes, self.window(), &state.experts);
        let dying =
            |expert: &&ExpertRecord| (now - expert.last_addressed) as f64 >= self.dying_after * window as f64;
        let judged =
            |born: u64| born > 0 && (window..window.saturating_mul(JUDGED_UNTIL)).contains(&(now - born));
        let survivors = experts.iter().filter(|expert| judged(expert.born));
        // The pruned count among the judged, or pruning every failure would look like success.
        let tried = survivors.clone().count() + state.pruned.iter().filter(|born| judged(**born)).count();
        let brakes = [
            (
                Brake::Room,
                (experts.len() as u64 + 1) * expert_bytes > self.pool_budget_mb.saturating_mul(1_000_000),
            ),
            (
                Brake::Used,
                experts.iter().filter(dying).count() as f64 > self.most_dying * experts.len() as f64,
            ),
            (
                Brake::Earning,
                (survivors.filter(|expert| !dying(expert)).count() as f64)
                    < self.least_earning * tried as f64,
            ),
            (
                Brake::Fits,
                experts.iter().filter(|expert| self.on_trial(expert, now)).count() >= self.most_on_trial,
            ),
            (Brake::Honest, held_out_loss.is_none_or(|loss| loss - state.recent_loss > self.widest_gap)),
        ];
        brakes.into_iter().filter_map(|(brake, on)| on.then_some(brake)).collect()
    }
}

impl Pool {
    /// When the clock says so, prunes and then grows by one. Tells whether it was time.
    pub(crate) fn tend(&mut self, growth: &Growth, held_out_loss: Option<f64>) -> Result<bool> {
        let (now, every) = (self.state.bytes, growth.every_kb.saturating_mul(1000));
        if now - self.state.tended < every {
            return Ok(false);
        }
        self.state.tended = now;
        // An expert's scale is never consulted: a small one that is chosen often does real work.
        for place in (0..self.rows.len()).rev() {
            let idle = now - self.state.experts[place].last_addressed >= growth.window();
            if idle && self.rows.len() > self.state.shape.resident {
                self.rows.remove(place);
                let expert = self.state.experts.remove(place);
                self.pager.discard(expert.id);
                self.state.pruned.push(expert.born);
            }
        }
        let (_, width) = self.sites_and_width()?;
        let expert_bytes = 3 * 4 * 3 * width * self.state.shape.hidden;
        if growth.brakes(&self.state, expert_bytes as u64, held_out_loss).is_empty() {
            self.recombine(growth.parents, width)?;
            // Few would choose an expert that does nothing yet, so it is given a slot for a while.
            self.state.guest_until = now + every / 2;
        }
        Ok(true)
    }

    /// Adds an expert that takes each hidden unit whole from one of its parents, the busiest among them.
    fn recombine(&mut self, parents: usize, width: usize) -> Result<()> {
        let (hidden, now) = (self.state.shape.hidden, self.state.bytes);
        let random = &mut StdRng::seed_from_u64(now);
        let mut places = super::admission::ranked(&self.admissions());
        places[1..].shuffle(random);
        places.truncate(parents.max(1));

        let (mut weights, mut row) = (vec![0.0; 3 * width * hidden], vec![0.0; width + 1]);
        for (turn, place) in places.iter().enumerate() {
            let parent = self.pager.peek(self.state.experts[*place].id)?.to_vec1::<f32>()?;
            let parent_row = self.rows[*place].weights.to_vec1::<f32>()?;
            let (units, down) = ((turn..hidden).step_by(places.len()), 2 * width * hidden);
            for (taken, unit) in rand::seq::index::sample(random, hidden, units.len()).into_iter().zip(units)
            {
                for line in (0..down).step_by(hidden) {
                    weights[line + unit] = parent[line + taken];
                }
                weights[down + unit * width..][..width]
                    .copy_from_slice(&parent[down + taken * width..][..width]);
                row.iter_mut().zip(&parent_row).for_each(|(sum, value)| *sum += value / hidden as f32);
            }
        }
        row[width] = NEWBORN_SCALE;

        let id = (self.state.experts.len() + self.state.pruned.len()) as u32;
        self.pager.shelve(id, &Tensor::new(weights, &Device::Cpu)?)?;
        self.rows.push(Parameter::new(Tensor::new(row, &Device::Cpu)?)?);
        self.state.experts.push(ExpertRecord::new(id, now));
        Ok(())
    }
}
