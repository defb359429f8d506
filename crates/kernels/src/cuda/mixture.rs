//! Routing, and the experts' grouped GEMMs: `route.cuh` and `mixture.cuh`. The host never reads what was chosen, so
//! it never waits.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::LocalKey;

use candle_core::{DType, Result, Tensor};

use super::abi::{BLOCK_SIZE, GEMM_SHARED_BYTES, GEMM_TILE};
use super::device::get_runtime;
use super::elementwise::sum_rows;
use super::launch::{Grid, alloc_uninit, get_address, launch};
use super::op::{record_op, to_operand};
use crate::{Routing, Slot};

/// `residents` has the index in the pool of each slot's expert.
pub(crate) fn route(
    scores: &Tensor,
    scales: &Tensor,
    residents: &Tensor,
    top_k: usize,
    active: Option<&Tensor>,
) -> Result<Routing> {
    let (row_count, expert_count) = scores.dims2()?;
    let (shape, grid) = ((row_count, top_k), Grid::for_warps(row_count));
    let (choices, probabilities) = (alloc_uninit(shape, DType::U32)?, alloc_uninit(shape, DType::F32)?);
    let saved = [residents, &choices, &probabilities].map(Tensor::clone);
    let shares = record_op("route", [scores, scales], shape, move |[scores, scales], _, dshares| {
        let (dscores, dscale_terms) =
            (alloc_uninit(scores.shape(), DType::F32)?, alloc_uninit(scores.shape(), DType::F32)?);
        let [residents, choices, probabilities] = &saved;
        launch!("route_backward", grid;
            scales, residents, choices, probabilities, dshares, dscores, dscale_terms, row_count, expert_count, top_k)?;
        Ok([Some(dscores), Some(sum_rows(&dscale_terms, expert_count)?)])
    })?;
    launch!("route", grid;
        to_operand(scores)?, to_operand(scales)?, residents, active, choices, probabilities, shares,
        row_count, expert_count, residents.elem_count(), top_k)?;
    Ok(Routing { shares, choices })
}

/// The addresses that were last uploaded, and their table on the GPU.
type AddressTable = RefCell<Option<(Vec<i64>, Tensor)>>;

thread_local! {
    static WEIGHT_TABLE: AddressTable = const { RefCell::new(None) };
    static GRADIENT_TABLE: AddressTable = const { RefCell::new(None) };
}

/// A table of the addresses of `tensors`. It is uploaded only when they change, which they do not within a pass.
fn upload_addresses(
    cache: &'static LocalKey<AddressTable>,
    tensors: impl Iterator<Item = Result<Tensor>>,
) -> Result<Tensor> {
    let addresses =
        tensors.map(|tensor| Ok(get_address(&tensor?)?.cast_signed())).collect::<Result<Vec<_>>>()?;
    cache.with_borrow_mut(|cached| match cached {
        Some((uploaded, table)) if *uploaded == addresses => Ok(table.clone()),
        outdated => {
            let table = Tensor::new(&*addresses, &get_runtime()?.device)?;
            Ok(outdated.insert((addresses, table)).1.clone())
        }
    })
}

/// One of an expert's two matrices.
#[derive(Clone, Copy)]
struct ExpertMatrix {
    offset: usize,
    input_count: usize,
    output_count: usize,
}

/// A mixture's assignments of rows to slots, sorted by slot.
struct Assignments {
    slots: Vec<Arc<Slot>>,
    /// The address of each slot's bf16 weights.
    experts: Tensor,
    /// Each slot's first sorted row, and then the number of sorted rows.
    offsets: Tensor,
    /// Each assignment's sorted row.
    destinations: Tensor,
    count: usize,
    top_k: usize,
    width: usize,
    hidden_size: usize,
}

impl Assignments {
    fn get_matrices(&self) -> [ExpertMatrix; 2] {
        let Self { width, hidden_size, .. } = *self;
        [
            ExpertMatrix { offset: 0, input_count: width, output_count: 2 * hidden_size },
            ExpertMatrix { offset: 2 * hidden_size * width, input_count: hidden_size, output_count: width },
        ]
    }

    fn scatter_rows(&self, x: &Tensor) -> Result<Tensor> {
        let Self { destinations, count, width, top_k, .. } = self;
        let sorted = alloc_uninit((*count, *width), DType::BF16)?;
        launch!("scatter_rows", Grid::for_warps(*count); x, destinations, sorted, count, width, top_k)?;
        Ok(sorted)
    }

    fn gather_rows(
        &self,
        sorted: &Tensor,
        [shares, residual]: [Option<&Tensor>; 2],
        y: Tensor,
    ) -> Result<Tensor> {
        launch!("gather_rows", [y.dim(0)?, self.width.div_ceil(BLOCK_SIZE), 1];
            sorted, self.destinations, shares, residual, y, self.width, self.top_k)?;
        Ok(y)
    }

    /// Multiplies each sorted row by its expert's `matrix`, or by the transpose of that.
    fn multiply(
        &self,
        sorted: &Tensor,
        matrix: ExpertMatrix,
        transpose: bool,
        dtype: DType,
    ) -> Result<Tensor> {
        let (kernel, input_count, output_count) = match transpose {
            false => ("expert_matmul", matrix.input_count, matrix.output_count),
            true => ("expert_matmul_transposed", matrix.output_count, matrix.input_count),
        };
        // However the rows are assigned, each expert has at most one tile that is not full.
        let row_tiles = self.count.min(self.count / GEMM_TILE + self.slots.len());
        let grid = Grid {
            blocks: [row_tiles * output_count.div_ceil(GEMM_TILE), 1, 1],
            shared_bytes: GEMM_SHARED_BYTES,
        };
        let y = alloc_uninit((self.count, output_count), dtype)?;
        launch!(kernel, grid;
            sorted, self.experts, self.offsets, y, dtype == DType::BF16,
            self.slots.len(), matrix.offset, input_count, output_count)?;
        Ok(y)
    }

    /// The experts' outputs, as sorted rows.
    fn run_experts(&self, x: &Tensor) -> Result<Tensor> {
        let [up, down] = self.get_matrices();
        let projected = self.multiply(&self.scatter_rows(x)?, up, false, DType::BF16)?;
        let hidden = alloc_uninit((self.count, self.hidden_size), DType::BF16)?;
        launch!("expert_swiglu", [self.count, 1, 1]; projected, self.destinations, hidden, self.hidden_size)?;
        self.multiply(&hidden, down, false, DType::F32)
    }

    /// Adds to the slots' gradients, and returns those of `x` and `shares`. The first GEMM is recomputed: its result
    /// for every step of a deep recurrence would not fit in memory.
    fn backward(&self, x: &Tensor, shares: &Tensor, dy: &Tensor) -> Result<[Tensor; 2]> {
        let ([up, down], inputs, doutputs) =
            (self.get_matrices(), self.scatter_rows(x)?, self.scatter_rows(dy)?);
        let projected = self.multiply(&inputs, up, false, DType::BF16)?;
        let dhidden = self.multiply(&doutputs, down, true, DType::BF16)?;
        let dshares = alloc_uninit(shares.shape(), DType::F32)?;
        launch!("expert_swiglu_backward", [self.count, 1, 1];
            projected, dhidden, self.destinations, shares, dshares, self.hidden_size)?;
        let (dprojected, hidden) = (projected, dhidden);

        let gradients =
            upload_addresses(&GRADIENT_TABLE, self.slots.iter().map(|slot| slot.as_gpu()?.get_gradient()))?;
        for (x, dy, matrix) in [(inputs, dprojected.clone(), up), (hidden, doutputs, down)] {
            let ExpertMatrix { offset, input_count, output_count } = matrix;
            let blocks =
                [input_count.div_ceil(GEMM_TILE), output_count.div_ceil(GEMM_TILE), self.slots.len()];
            launch!("expert_weight_gradient", Grid { blocks, shared_bytes: GEMM_SHARED_BYTES };
                x, dy, gradients, self.offsets, offset, input_count, output_count)?;
        }
        let dinputs = self.multiply(&dprojected, up, true, DType::F32)?;
        Ok([self.gather_rows(&dinputs, [None, None], alloc_uninit(x.shape(), DType::F32)?)?, dshares])
    }
}

pub(crate) fn mixture(
    x: &Tensor,
    Routing { shares, choices }: &Routing,
    slots: &[Arc<Slot>],
    hidden_size: usize,
    residual: Option<&Tensor>,
) -> Result<Tensor> {
    let (count, top_k, width) = (choices.elem_count(), shares.dim(1)?, x.dim(1)?);
    let (offsets, destinations) =
        (alloc_uninit(slots.len() + 1, DType::U32)?, alloc_uninit(count, DType::U32)?);
    launch!("sort_assignments", [slots.len() + 1, 1, 1]; choices, offsets, destinations, count)?;
    let experts =
        upload_addresses(&WEIGHT_TABLE, slots.iter().map(|slot| slot.as_gpu()?.get_rounded_weights()))?;
    let assignments = Arc::new(Assignments {
        slots: slots.to_vec(),
        experts,
        offsets,
        destinations,
        count,
        top_k,
        width,
        hidden_size,
    });
    let (saved, has_residual) = (Arc::clone(&assignments), residual.is_some());
    let y =
        record_op("mixture", [x, shares, residual.unwrap_or(x)], x.shape(), move |[x, shares, _], _, dy| {
            let [dx, dshares] = saved.backward(x, shares, dy)?;
            Ok([Some(dx), Some(dshares), has_residual.then(|| dy.clone())])
        })?;
    let (shares, residual) = (to_operand(shares)?, residual.map(to_operand).transpose()?);
    assignments.gather_rows(&assignments.run_experts(&to_operand(x)?)?, [Some(&shares), residual.as_ref()], y)
}
