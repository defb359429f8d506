//! A weighted sum of SwiGLU experts. Positions are grouped by expert, with no padding and none dropped.

use std::borrow::Cow;
use std::sync::Arc;

use candle_core::{DType, Result, Tensor, bail};

use crate::activation::{swiglu_row, swiglu_row_backward};
use crate::gemm::{Left, Prepared, Rounding};
use crate::hardware::dispatch_cuda;
use crate::math::{add_scaled, dot, scale};
use crate::op::{add_residual, binary, check_residual, row, values};
use crate::output::by_rows;
use crate::simd::dispatch;
use crate::{Frozen, Routing, Slot, threads};

/// Hidden values of one mixture that are kept for its backward pass. Past this they are computed again: a
/// deep recurrent pass over wide experts would otherwise hold gigabytes of them.
const MOST_KEPT: usize = 4 << 20;
/// Outside training, an expert with more weights than this runs at 8 bits: writing is bound by reading them.
const WIDE_EXPERT: usize = 2 << 20;

/// One expert's part of a forward pass.
struct Group {
    slot: Arc<Slot>,
    /// Indices into the choices.
    chosen_by: Vec<usize>,
    width: usize,
    hidden: usize,
    top: usize,
    training: bool,
    rounding: Rounding,
}

impl Group {
    fn gather(&self, matrix: &[f32]) -> Vec<f32> {
        let mut rows = Vec::with_capacity(self.chosen_by.len() * self.width);
        self.chosen_by
            .iter()
            .for_each(|choice| rows.extend_from_slice(row(matrix, self.width, choice / self.top)));
        rows
    }

    fn activate(&self, raised: &[f32]) -> Vec<f32> {
        let mut active = vec![0.0; raised.len() / 2];
        dispatch!(
            for (x, y) in raised.chunks_exact(2 * self.hidden).zip(active.chunks_exact_mut(self.hidden)) {
                swiglu_row(x, y);
            }
        );
        active
    }

    /// `rows` times the first of the expert's two matrices, or the second.
    fn product(&self, rows: &[f32], which: usize) -> Result<Vec<f32>> {
        let Self { slot, width, hidden, rounding, .. } = self;
        let slot = slot.hosted()?;
        let weights = values(&slot.weights)?;
        let (up, down) = weights.split_at(2 * hidden * width);
        let matrices = [(up, 2 * hidden), (down, *width)];
        if !self.training && weights.len() > WIDE_EXPERT {
            let pack = || matrices.map(|(matrix, columns)| Frozen::pack_columns(matrix, columns));
            return Ok(slot.packed.get_or_init(pack)[which].multiply(rows));
        }
        let (matrix, columns) = matrices[which];
        Ok(Prepared::new(matrix, columns, *rounding).after(Left::new(rows, matrix.len() / columns)))
    }

    /// The expert's outputs, and the first product for the backward pass, unless it is too large to keep.
    fn forward(&self, x: &[f32]) -> Result<(Vec<f32>, Option<Vec<f32>>)> {
        let raised = self.product(&self.gather(x), 0)?;
        let outputs = self.product(&self.activate(&raised), 1)?;
        Ok((outputs, (x.len() / self.width * self.top * 2 * self.hidden <= MOST_KEPT).then_some(raised)))
    }

    /// Adds to the slot's gradient, and gives those of the inputs and of the shares.
    fn backward(
        &self,
        x: &[f32],
        shares: &[f32],
        kept: Option<&[f32]>,
        dy: &[f32],
    ) -> Result<(Vec<f32>, Vec<f32>)> {
        let Self { width, hidden, rounding, .. } = *self;
        let slot = self.slot.hosted()?;
        let weights = values(&slot.weights)?;
        let (up, down) = weights.split_at(2 * hidden * width);
        let raised = &*match kept {
            Some(raised) => Cow::Borrowed(raised),
            None => Cow::Owned(self.product(&self.gather(x), 0)?),
        };
        let transpose = || {
            [(up, 2 * hidden), (down, width)]
                .map(|(matrix, columns)| Prepared::transposed(matrix, columns, rounding))
        };
        let [up, down] = slot.transposed.get_or_init(transpose);

        let dy = self.gather(dy);
        let (mut active, mut dactive) = (self.activate(raised), down.after(Left::new(&dy, width)));
        let (mut draised, mut dshares) = (vec![0.0; raised.len()], Vec::new());
        dispatch!(for (index, draised) in draised.chunks_exact_mut(2 * hidden).enumerate() {
            let span = index * hidden..(index + 1) * hidden;
            let (active, dactive) = (&mut active[span.clone()], &mut dactive[span]);
            dshares.push(dot(active, dactive));
            scale(active, shares[self.chosen_by[index]]);
            scale(dactive, shares[self.chosen_by[index]]);
            swiglu_row_backward(row(raised, 2 * hidden, index), dactive, draised);
        });

        let mut gradient = slot.gradient.lock();
        let (dup, ddown) =
            gradient.get_or_insert_with(|| vec![0.0; weights.len()]).split_at_mut(2 * hidden * width);
        Prepared::new(&draised, 2 * hidden, rounding)
            .add_after(Left::new(&self.gather(x), width).transposed(), dup);
        Prepared::new(&dy, width, rounding).add_after(Left::new(&active, hidden).transposed(), ddown);
        Ok((up.after(Left::new(&draised, 2 * hidden)), dshares))
    }
}

/// For each row of `x`, the sum of its chosen experts' outputs, each times its share, plus `residual`.
pub fn mixture(
    x: &Tensor,
    routing: &Routing,
    slots: &[Arc<Slot>],
    residual: Option<&Tensor>,
) -> Result<Tensor> {
    let Routing { shares, choices } = routing;
    let ((rows, width), top) = (x.dims2()?, shares.dim(1)?);
    if shares.dims() != [rows, top] || (choices.shape(), choices.dtype()) != (shares.shape(), DType::U32) {
        bail!("the choices do not fit {rows} positions");
    }
    let hidden = slots.first().map_or(0, |slot| slot.len() / (3 * width));
    if hidden == 0 || slots.iter().any(|slot| slot.len() != 3 * width * hidden) {
        bail!("the experts do not fit rows of {width}");
    }
    check_residual(residual, (rows, width))?;
    dispatch_cuda!(x, crate::cuda::mixture::mixture(x, routing, slots, hidden, residual));
    let choices = choices.flatten_all()?.to_vec1::<u32>()?;
    let training = shares.track_op() || x.track_op();
    let (mut groups, rounding) = (Vec::new(), Rounding::of(training, rows));
    // For each choice, its group and its row there.
    let mut places = vec![None; choices.len()];
    for (index, slot) in (0..).zip(slots) {
        let chosen_by: Vec<usize> = (0..choices.len()).filter(|choice| choices[*choice] == index).collect();
        chosen_by.iter().enumerate().for_each(|(row, choice)| places[*choice] = Some((groups.len(), row)));
        if !chosen_by.is_empty() {
            groups.push(Group { slot: Arc::clone(slot), chosen_by, width, hidden, top, training, rounding });
        }
    }
    let combine = move |parts: &[Vec<f32>],
                        places: &[Option<(usize, usize)>],
                        share: &(dyn Fn(usize) -> f32 + Sync)| {
        by_rows(rows, width, |index, sum| {
            for (choice, place) in places.iter().enumerate().skip(index * top).take(top) {
                let Some((group, at)) = place else { continue };
                dispatch!(add_scaled(sum, share(choice), row(&parts[*group], width, *at)));
            }
        })
    };

    let (input, weights) = (&*values(x)?, &*values(shares)?);
    let results = threads::map(&groups, |group| group.forward(input));
    let (outputs, raised): (Vec<_>, Vec<_>) = results.into_iter().collect::<Result<_>>()?;
    let y = combine(&outputs, &places, &|choice| weights[choice]);
    let y = binary("mixture", [x, shares], (y, x.shape()), move |x, shares, dy| {
        let results = threads::map(groups.iter().zip(&raised), |(group, raised)| {
            group.backward(x, shares, raised.as_deref(), dy)
        });
        let (dx, dshares): (Vec<_>, Vec<_>) = results.into_iter().collect::<Result<_>>()?;
        let dshares = places.iter().map(|place| place.map_or(0.0, |(group, at)| dshares[group][at]));
        Ok([combine(&dx, &places, &|_| 1.0), dshares.collect()])
    })?;
    add_residual(y, residual)
}
