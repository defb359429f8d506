//! What passes from one layer to the next.

use std::collections::BTreeMap;

use candle_core::Tensor;

use super::config::Config;
use crate::Result;

pub(super) struct Stream {
    /// The residual stream, `[positions, width]`.
    pub x: Tensor,
    /// By layer, the keys and values that later layers borrow.
    pub lent: BTreeMap<usize, Tensor>,
    /// Each layer's own input, `[positions, layers, its width]`.
    pub per_layer: Option<Tensor>,
}

impl Stream {
    /// One row for each position, with all that the layers from `boundary` on need of those below. So
    /// whatever caches, cuts or differentiates the lower layers' output need not know the family.
    pub(super) fn into_rows(self, config: &Config, boundary: usize) -> Result<Tensor> {
        let lent = config.lenders(boundary).into_iter().map(|lender| &self.lent[&lender]);
        Ok(Tensor::cat(&[&self.x].into_iter().chain(lent).collect::<Vec<_>>(), 1)?)
    }

    pub(super) fn from_rows(
        rows: &Tensor,
        per_layer: Option<Tensor>,
        config: &Config,
        boundary: usize,
    ) -> Result<Self> {
        let mut end = 0;
        let mut next = |width: usize| {
            end += width;
            rows.narrow(1, end - width, width)?.contiguous()
        };
        let (x, mut lent) = (next(config.width)?, BTreeMap::new());
        for lender in config.lenders(boundary) {
            let shape = &config.layers[lender];
            lent.insert(lender, next(2 * shape.kv_heads * shape.head_size)?);
        }
        Ok(Self { x, lent, per_layer })
    }
}
