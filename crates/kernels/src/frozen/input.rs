//! The input of a frozen projection, with the op before it left for the matmul to fuse.

use candle_core::{Result, Tensor, bail};

use crate::{GatedActivation, rms_norm};

/// A GPU applies the norm or the activation while it quantises the rows. The result is the same, bit for bit, as
/// that of [`ProjectionInput::evaluate`].
#[derive(Clone, Copy)]
pub enum ProjectionInput<'a> {
    Plain(&'a Tensor),
    /// The RMS norm of `x`.
    Normalized {
        x: &'a Tensor,
        weight: &'a Tensor,
        epsilon: f32,
    },
    Gated(&'a Tensor, GatedActivation),
}

impl<'a> ProjectionInput<'a> {
    pub fn evaluate(self) -> Result<Tensor> {
        match self {
            Self::Plain(x) => Ok(x.clone()),
            Self::Normalized { x, weight, epsilon } => rms_norm(x, weight, epsilon),
            Self::Gated(x, activation) => activation.apply(x),
        }
    }

    pub(crate) fn get_source(self) -> &'a Tensor {
        let (Self::Plain(x) | Self::Normalized { x, .. } | Self::Gated(x, _)) = self;
        x
    }

    /// The shape of [`ProjectionInput::evaluate`]'s result.
    pub(super) fn get_shape(self) -> Result<(usize, usize)> {
        match (self, self.get_source().dims2()?) {
            (Self::Normalized { weight, .. }, (_, width)) if weight.dims() != [width] => {
                bail!("a norm of {:?} does not fit rows of {width}", weight.shape())
            }
            (Self::Gated(..), (_, width)) if width % 2 == 1 => {
                bail!("rows of {width} have no two halves to gate")
            }
            (Self::Gated(..), (row_count, width)) => Ok((row_count, width / 2)),
            (_, shape) => Ok(shape),
        }
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn is_tracked(self) -> bool {
        self.get_source().track_op() || matches!(self, Self::Normalized { weight, .. } if weight.track_op())
    }
}
