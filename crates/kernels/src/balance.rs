//! The loss that spreads a router's choices over its experts.

use candle_core::{D, Result, Tensor, bail};

use crate::Router;
use crate::hardware::dispatch_cuda;

/// The Switch Transformer's load-balancing loss, plus a z-loss that pulls the scores toward zero.
pub struct BalanceLoss<'a> {
    /// With a router, the softmax is over its resident experts, and otherwise over the whole pool.
    pub router: Option<&'a Router>,
    /// Each of those experts' share of the load.
    pub loads: &'a [f32],
    /// Each row's weight in the mean over rows.
    pub row_weights: &'a [f32],
    pub z_weight: f64,
}

impl BalanceLoss<'_> {
    /// The loss as a scalar, from `scores` of `[rows, experts in the pool]`.
    pub fn forward(&self, scores: &Tensor) -> Result<Tensor> {
        let (row_count, expert_count) = scores.dims2()?;
        let expected = self.router.map_or((expert_count, expert_count), |router| {
            (router.count_experts(), router.places().elem_count())
        });
        if (expert_count, self.loads.len()) != expected || self.row_weights.len() != row_count {
            bail!(
                "{} loads and {} row weights do not fit {:?}",
                self.loads.len(),
                self.row_weights.len(),
                scores.shape()
            );
        }
        dispatch_cuda!(scores, crate::cuda::loss::balance_loss(self, scores));
        let scores =
            self.router.map_or(Ok(scores.clone()), |router| scores.index_select(router.places(), 1))?;
        let (probabilities, log_totals) = softmax_rows(&scores)?;
        let row_weights = Tensor::new(self.row_weights, scores.device())?.unsqueeze(1)?;
        let average_rows = |values: Tensor| values.broadcast_mul(&row_weights)?.sum(0);
        let load = (average_rows(probabilities)? * Tensor::new(self.loads, scores.device())?)?.sum_all()?;
        (load * self.loads.len() as f64)? + (average_rows(log_totals.sqr()?)?.sum_all()? * self.z_weight)?
    }
}

/// The softmax of each row, and its log-sum-exp. It is built from candle's plain ops, which record their gradient.
pub fn softmax_rows(scores: &Tensor) -> Result<(Tensor, Tensor)> {
    let maxima = scores.detach().max_keepdim(D::Minus1)?;
    let exponentials = scores.broadcast_sub(&maxima)?.exp()?;
    let totals = exponentials.sum_keepdim(D::Minus1)?;
    Ok((exponentials.broadcast_div(&totals)?, (totals.log()? + maxima)?))
}
