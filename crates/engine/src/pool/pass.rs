//! The pool as one forward pass sees it: a fixed set of resident experts, and the router's choice among them.

use std::sync::{Arc, OnceLock};

use candle_core::{Tensor, Var};
use kernels::{
    BalanceLoss, NO_CHOICE, Router, Slot, add_residual, copy_all_to_host, linear, linear_add, mixture,
    scale_rows, softmax_rows,
};

use super::admission::ranked;
use crate::{Optimiser, Result};

/// The weight of the pull on the router's scores toward zero, within the first balance loss.
const SCORE_PENALTY: f64 = 0.001;

pub(crate) struct Pass {
    /// `[experts, width + 1]`: each expert's router row, then its scale.
    pub(super) rows: Tensor,
    /// `[sites, width]`: added to the input of the router, so that it can tell the sites apart.
    pub(super) offsets: Tensor,
    pub(super) slots: Vec<Arc<Slot>>,
    /// The place in the pool of each slot's expert.
    pub(super) places: Vec<usize>,
    /// Added to the scores before routing. Negative infinity keeps a row from choosing that expert.
    pub(super) score_mask: Option<Tensor>,
    top: usize,
    scorer: Tensor,
    site_scores: Tensor,
    router: Router,
    /// A byte trunk's tensors, which are part of the same step.
    pub trunk: Vec<Tensor>,
    routed: Vec<Routed>,
    /// The choices of `routed`, once the host has asked for them.
    choices: OnceLock<Vec<u32>>,
    /// The first site's scores, cut off from the trunk below.
    first_scores: Option<Tensor>,
}

/// One use of the router. Both stay on the device until the pass is over, so that the host waits once.
struct Routed {
    /// Over the whole pool.
    scores: Tensor,
    choices: Tensor,
}

impl Pass {
    pub(super) fn new(
        [rows, offsets]: [Tensor; 2],
        trunk: Vec<Tensor>,
        (slots, places): (Vec<Arc<Slot>>, Vec<usize>),
        top: usize,
        learning: bool,
    ) -> Result<Self> {
        let track = |tensor: Tensor| {
            if learning { Var::from_tensor(&tensor).map(Var::into_inner) } else { Ok(tensor) }
        };
        let (rows, offsets, width) = (track(rows)?, track(offsets.clone())?, offsets.dim(1)?);
        let scorer = rows.narrow(1, 0, width)?.t()?.contiguous()?;
        let (site_scores, scales) =
            (linear(&offsets, &scorer)?, rows.narrow(1, width, 1)?.squeeze(1)?.contiguous()?);
        let router = Router::new(scales, places.iter().map(|place| *place as u32).collect(), top)?;
        let trunk = trunk.into_iter().map(track).collect::<Result<_, _>>()?;
        Ok(Self {
            rows,
            offsets,
            slots,
            places,
            score_mask: None,
            top,
            scorer,
            site_scores,
            router,
            trunk,
            routed: Vec::new(),
            choices: OnceLock::new(),
            first_scores: None,
        })
    }

    /// `residual` plus the mixture's output for normed input `[rows, width]`, each row of that times its `size`. Rows
    /// that `active` marks with zero ask for no expert.
    pub(crate) fn mix(
        &mut self,
        site: usize,
        normed: &Tensor,
        residual: &Tensor,
        size: Option<&Tensor>,
        active: Option<&Tensor>,
    ) -> Result<Tensor> {
        let score = |input| linear_add(input, &self.scorer, &self.site_scores.get(site)?);
        let (scores, detached) = (score(normed)?, normed.detach());
        if self.first_scores.is_none() && scores.track_op() {
            self.first_scores = Some(score(&detached)?);
        }
        let mut routing =
            self.router.choose(&add_residual(scores.clone(), self.score_mask.as_ref())?, active)?;
        if let Some(size) = size {
            routing.shares = scale_rows(&routing.shares, size)?;
        }
        let mixed = mixture(normed, &routing, &self.slots, Some(residual))?;
        self.routed.push(Routed { scores, choices: routing.choices });
        self.choices.take();
        Ok(mixed)
    }

    /// For each row of every use of the router, its slots from the best down; none if it had halted.
    fn choices(&self) -> Result<impl Iterator<Item = &[u32]> + Clone> {
        let choices = match self.choices.get() {
            Some(choices) => choices,
            None => {
                let all: Vec<_> = self.routed.iter().map(|routed| routed.choices.clone()).collect();
                let fetched = Tensor::cat(&copy_all_to_host(&all)?, 0)?.flatten_all()?.to_vec1()?;
                self.choices.get_or_init(|| fetched)
            }
        };
        Ok(choices.chunks(self.top).map(|slots| if slots[0] == NO_CHOICE { &[] } else { slots }))
    }

    /// The scores and then the choices of each use of the router since the last call, still on the device.
    pub(crate) fn take_routing(&mut self) -> Vec<Tensor> {
        self.routed.drain(..).flat_map(|Routed { scores, choices }| [scores, choices]).collect()
    }

    /// For each position, its demand for each expert of the whole pool: its top probabilities, summed over the uses of
    /// the router. `routing` is the result of `take_routing`, on the host.
    pub(crate) fn compute_demand(&self, routing: &[[Tensor; 2]]) -> Result<Vec<Vec<f32>>> {
        let (scores, choices): (Vec<_>, Vec<_>) =
            routing.iter().map(|[scores, choices]| (scores, choices)).unzip();
        let Some(first) = scores.first() else { return Ok(Vec::new()) };
        let (position_count, expert_count) = first.dims2()?;
        let probabilities = softmax_rows(&Tensor::cat(&scores, 0)?)?.0.to_vec2::<f32>()?;
        let choices = Tensor::cat(&choices, 0)?.flatten_all()?.to_vec1::<u32>()?;
        let mut demand = vec![vec![0.0; expert_count]; position_count];
        for (row, (probabilities, slots)) in probabilities.iter().zip(choices.chunks(self.top)).enumerate() {
            if slots[0] != NO_CHOICE {
                let best = ranked(probabilities).into_iter().take(self.top);
                best.for_each(|index| demand[row % position_count][index] += probabilities[index]);
            }
        }
        Ok(demand)
    }

    /// How many choices fell on each slot.
    pub(super) fn addressed(&self) -> Result<Vec<u64>> {
        let mut counts = vec![0; self.slots.len()];
        self.choices()?.flatten().for_each(|slot| counts[*slot as usize] += 1);
        Ok(counts)
    }

    /// Both balance losses. `admissions` is each expert's running share of them.
    pub(super) fn balance_loss(&self, admissions: &[f32], weights: &Optimiser) -> Result<Tensor> {
        let scores = Tensor::cat(&self.routed.iter().map(|routed| &routed.scores).collect::<Vec<_>>(), 0)?;
        let choices = self.choices()?;
        let row_weight = 1.0 / choices.clone().filter(|slots| !slots.is_empty()).count() as f32;
        let mut loads = vec![0.0; self.slots.len()];
        choices
            .clone()
            .filter_map(|slots| slots.first())
            .for_each(|slot| loads[*slot as usize] += row_weight);
        let row_weights: Vec<_> =
            choices.map(|slots| if slots.is_empty() { 0.0 } else { row_weight }).collect();
        let within = BalanceLoss {
            router: Some(&self.router),
            loads: &loads,
            row_weights: &row_weights,
            z_weight: SCORE_PENALTY,
        };
        let within = within.forward(&scores)?;

        let first_scores = self.first_scores.as_ref().unwrap_or(&scores);
        let row_weights = vec![1.0 / first_scores.dim(0)? as f32; first_scores.dim(0)?];
        let across =
            BalanceLoss { router: None, loads: admissions, row_weights: &row_weights, z_weight: 0.0 };
        let across = (across.forward(first_scores)? - 1.0)?;
        Ok(((within * weights.balance_within)? + (across * weights.balance_across)?)?)
    }
}
