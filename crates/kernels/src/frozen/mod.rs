//! A matrix that never learns, packed once for fast products. Gradients pass through it to its input.

pub(crate) mod format;
mod input;
mod layout;
mod matmul;
mod quantise;

use std::sync::{Arc, OnceLock};

use candle_core::{Result, Tensor, bail};
use half::bf16;

use self::format::{GROUP, TILE};
pub use self::input::ProjectionInput;
use self::matmul::{PANEL_ROWS, TileMatmul};
use self::quantise::InputGroup;
use crate::gemm::{Left, add_product};
use crate::hardware::dispatch_cuda;
use crate::op::{add_residual, check_residual, row, unary, values};
use crate::output::{Output, by_rows};
use crate::simd::{Isa, dispatch};
use crate::{Bytes, threads};

/// Bits for each weight. At 16, inputs stay `f32`; below, they are rounded to 8 bits in groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Four = 4,
    Eight = 8,
    Sixteen = 16,
}

/// `y = x W^T + bias`. Clones share their weights.
#[derive(Clone)]
pub struct Frozen {
    packed: Bytes,
    outputs: usize,
    inputs: usize,
    precision: Precision,
    /// What each input is multiplied by; the stored weights were divided by the same.
    balance: Arc<[f32]>,
    bias: Arc<[f32]>,
    /// Packed on the first backward pass, which is then one more forward product.
    transposed: Arc<OnceLock<Frozen>>,
    /// Copied there for the first rows that are on a GPU.
    #[cfg(feature = "cuda")]
    on_gpu: Arc<OnceLock<crate::cuda::matmul::PackedMatrix>>,
}

impl Frozen {
    /// Packs row-major weights, `inputs` to a row.
    ///
    /// Rounding costs most where inputs are large. Given each input's typical size, the columns are
    /// rescaled so that the error falls evenly; that matters at 4 bits.
    pub fn pack(weights: &[f32], inputs: usize, precision: Precision, input_sizes: Option<&[f32]>) -> Self {
        let balance = input_sizes.map_or_else(|| vec![1.0; inputs], |sizes| balance(weights, sizes));
        Self::pack_groups((weights.len() / inputs, inputs), precision, balance, |first, group| {
            let rows = weights[first * inputs..].chunks_exact(inputs).take(TILE);
            rows.map(|row| padded(&row[group * GROUP..])).collect()
        })
    }

    /// Packs, at 8 bits, a row-major matrix that has a column for each output.
    pub(crate) fn pack_columns(weights: &[f32], outputs: usize) -> Self {
        Self::pack_groups((outputs, weights.len() / outputs), Precision::Eight, Vec::new(), |first, group| {
            let mut block = vec![[0.0; GROUP]; TILE];
            for (input, row) in weights.chunks_exact(outputs).skip(group * GROUP).take(GROUP).enumerate() {
                block.iter_mut().zip(&row[first..]).for_each(|(column, weight)| column[input] = *weight);
            }
            block
        })
    }

    /// `block(first, group)` gives that group of inputs for each output of the tile that starts at `first`.
    fn pack_groups(
        (outputs, inputs): (usize, usize),
        precision: Precision,
        mut balance: Vec<f32>,
        block: impl Fn(usize, usize) -> Vec<[f32; GROUP]> + Sync,
    ) -> Self {
        balance.resize(inputs.next_multiple_of(GROUP), 1.0);
        let tile_bytes = inputs.div_ceil(GROUP) * precision.block_bytes();
        let mut packed = vec![0; outputs.div_ceil(TILE) * tile_bytes];
        threads::map(packed.chunks_exact_mut(tile_bytes).enumerate(), |(tile, bytes)| {
            for (group, bytes) in bytes.chunks_exact_mut(precision.block_bytes()).enumerate() {
                for (output, mut weights) in block(tile * TILE, group).into_iter().enumerate() {
                    dispatch!(Isa::current(), |simd| {
                        weights
                            .iter_mut()
                            .zip(row(&balance, GROUP, group))
                            .for_each(|(weight, by)| *weight /= by);
                        precision.write(simd, bytes, output, &weights)
                    });
                }
            }
        });
        packed.extend_from_slice(bytemuck::cast_slice(&balance));
        Self::assemble(packed.into(), (outputs, inputs), precision)
    }

    /// Opens what [`Frozen::bytes`] gave.
    pub fn from_bytes(
        packed: Bytes,
        (outputs, inputs): (usize, usize),
        precision: Precision,
    ) -> Result<Self> {
        let expected =
            inputs.div_ceil(GROUP) * (outputs.div_ceil(TILE) * precision.block_bytes() + 4 * GROUP);
        if packed.len() != expected || expected == 0 || !packed.as_ptr().cast::<bf16>().is_aligned() {
            bail!("{} bytes are not a packed {outputs} by {inputs} matrix", packed.len());
        }
        Ok(Self::assemble(packed, (outputs, inputs), precision))
    }

    fn assemble(packed: Bytes, (outputs, inputs): (usize, usize), precision: Precision) -> Self {
        let balance =
            bytemuck::pod_collect_to_vec(&packed[packed.len() - 4 * inputs.next_multiple_of(GROUP)..]);
        let (balance, bias) = (balance.into(), vec![0.0; outputs.next_multiple_of(TILE)].into());
        Self {
            packed,
            outputs,
            inputs,
            precision,
            balance,
            bias,
            transposed: Arc::default(),
            #[cfg(feature = "cuda")]
            on_gpu: Arc::default(),
        }
    }

    pub fn with_bias(self, bias: &[f32]) -> Result<Self> {
        if bias.len() != self.outputs {
            bail!("a bias of {} does not fit {} outputs", bias.len(), self.outputs);
        }
        let bias = [bias, &self.bias[bias.len()..]].concat().into();
        Ok(Self { bias, ..Self::assemble(self.packed, (self.outputs, self.inputs), self.precision) })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.packed
    }

    /// Outputs and inputs.
    pub fn shape(&self) -> (usize, usize) {
        (self.outputs, self.inputs)
    }

    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.project(ProjectionInput::Plain(x), None)
    }

    /// [`Frozen::forward`] of `input`, plus `residual`.
    pub fn project(&self, input: ProjectionInput, residual: Option<&Tensor>) -> Result<Tensor> {
        let shape = (self.check_input(input.get_shape()?)?, self.outputs);
        check_residual(residual, shape)?;
        dispatch_cuda!(input.get_source(), {
            use crate::cuda::{get_or_try_init, matmul::PackedMatrix};
            let upload = || PackedMatrix::upload(&self.packed, &self.balance, &self.bias, self.precision);
            get_or_try_init(&self.on_gpu, upload)?.project(self, input, residual)
        });
        let x = input.evaluate()?;
        let (y, this) = (self.multiply(&values(&x)?), self.clone());
        add_residual(
            unary("frozen", &x, (y, shape), move |_, dy| Ok(this.transposed().multiply(dy)))?,
            residual,
        )
    }

    /// Rows of the matrix, as an embedding table gives them, on the host.
    pub fn look_up(&self, rows: &[u32]) -> Result<Tensor> {
        if let Some(beyond) = rows.iter().find(|row| **row as usize >= self.outputs) {
            bail!("token {beyond} is not among the model's {}", self.outputs);
        }
        let table = by_rows(rows.len(), self.inputs, |index, out| {
            for (group, out) in out.chunks_mut(GROUP).enumerate() {
                out.copy_from_slice(&self.weights(rows[index] as usize, group)[..out.len()]);
            }
        });
        Tensor::from_vec(table, (rows.len(), self.inputs), &candle_core::Device::Cpu)
    }

    pub(crate) fn rows_of(&self, x: &Tensor) -> Result<usize> {
        self.check_input(x.dims2()?)
    }

    /// Returns the number of rows.
    fn check_input(&self, shape: (usize, usize)) -> Result<usize> {
        match shape {
            (rows, width) if width == self.inputs => Ok(rows),
            (_, width) => bail!("rows of {width} do not fit a matrix of {} inputs", self.inputs),
        }
    }

    fn groups(&self) -> usize {
        self.inputs.div_ceil(GROUP)
    }

    fn tile(&self, index: usize) -> &[u8] {
        let length = self.groups() * self.precision.block_bytes();
        &self.packed[index * length..][..length]
    }

    fn weights(&self, output: usize, group: usize) -> [f32; GROUP] {
        let block = &self.tile(output / TILE)[group * self.precision.block_bytes()..];
        dispatch!(Isa::current(), |simd| {
            let mut weights = self.precision.read(simd, block, output % TILE);
            weights.iter_mut().zip(row(&self.balance, GROUP, group)).for_each(|(weight, by)| *weight *= by);
            weights
        })
    }

    pub(crate) fn transposed(&self) -> &Frozen {
        self.transposed.get_or_init(|| {
            // Rounding twice to 4 bits would blur the gradient.
            let precision = if self.precision == Precision::Four { Precision::Eight } else { self.precision };
            Self::pack_groups((self.inputs, self.outputs), precision, Vec::new(), |first, group| {
                let mut block = vec![[0.0; GROUP]; TILE];
                for output in group * GROUP..self.outputs.min((group + 1) * GROUP) {
                    for (row, weight) in block.iter_mut().zip(self.weights(output, first / GROUP)) {
                        row[output % GROUP] = weight;
                    }
                }
                block
            })
        })
    }

    pub(crate) fn multiply(&self, x: &[f32]) -> Vec<f32> {
        self.multiply_on(Isa::current(), x, Isa::current().has_16_bit_sums())
    }

    /// With inputs quantised to all 8 bits, as on a GPU, which not every instruction set can do.
    #[cfg(feature = "cuda")]
    pub(crate) fn multiply_portably(&self, x: &[f32]) -> Vec<f32> {
        self.multiply_on(Isa(crate::simd::Set::Portable), x, false)
    }

    fn multiply_on(&self, isa: Isa, x: &[f32], for_16_bit_sums: bool) -> Vec<f32> {
        let row_count = x.len() / self.inputs;
        let quantised = if self.precision == Precision::Sixteen {
            Vec::new()
        } else {
            self.quantise(isa, x, for_16_bit_sums)
        };
        let multiply_tile = |index: usize, output: &Output| {
            let (tile, bias) = (self.tile(index), &self.bias.as_chunks().0[index]);
            let columns = index * TILE..self.outputs.min((index + 1) * TILE);
            let matmul = TileMatmul {
                inputs: bytemuck::cast_slice(&quantised),
                row_count,
                tile,
                bias,
                output,
                columns,
            };
            match self.precision {
                Precision::Four => dispatch!(isa, |simd| matmul.run::<_, true>(simd)),
                Precision::Eight => dispatch!(isa, |simd| matmul.run::<_, false>(simd)),
                Precision::Sixteen => {
                    let (mut totals, weights) =
                        (bias.repeat(row_count), bytemuck::cast_slice::<_, bf16>(tile));
                    add_product(&mut totals, TILE, Left::new(x, self.inputs), weights, TILE);
                    for (row, totals) in totals.as_chunks::<TILE>().0.iter().enumerate() {
                        output.write(row, matmul.columns.start, &totals[..matmul.columns.len()]);
                    }
                }
            }
        };
        let tile_count = if row_count == 0 { 0 } else { self.outputs.div_ceil(TILE) };
        // SAFETY: each task writes its own tile's columns in every row, and the tiles cover all columns.
        unsafe {
            Output::build(row_count, self.outputs, |out| {
                threads::for_each(tile_count, |i| multiply_tile(i, out))
            })
        }
    }

    /// The [`InputGroup`]s that a [`TileMatmul`] takes, kept as plain words.
    fn quantise(&self, isa: Isa, x: &[f32], for_16_bit_sums: bool) -> Vec<f32> {
        let (row_count, group_count) = (x.len() / self.inputs, self.groups());
        let width = row_count.clamp(1, PANEL_ROWS) * size_of::<InputGroup>() / size_of::<f32>();
        by_rows(row_count.div_ceil(PANEL_ROWS) * group_count, width, |index, out| {
            let (panel, group) = (index / group_count, index % group_count);
            let (rows, balance) = (
                x[panel * PANEL_ROWS * self.inputs..].chunks_exact(self.inputs),
                row(&self.balance, GROUP, group),
            );
            dispatch!(isa, |simd| for (out, row) in
                bytemuck::cast_slice_mut::<_, InputGroup>(out).iter_mut().zip(rows)
            {
                let mut values = padded(&row[group * GROUP..]);
                values.iter_mut().zip(balance).for_each(|(value, factor)| *value *= factor);
                *out = InputGroup::new(simd, &values, for_16_bit_sums);
            })
        })
    }
}

/// The first group of `values`, filled up with zeros.
#[inline(always)]
fn padded(values: &[f32]) -> [f32; GROUP] {
    values
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|i| values.get(i).copied().unwrap_or(0.0)))
}

/// A group's rounding error grows with the norm of its inputs times the norm of its weights. That product
/// is least when each input is as large as its column of weights.
fn balance(weights: &[f32], input_sizes: &[f32]) -> Vec<f32> {
    let mut squares = vec![0.0; input_sizes.len()];
    for row in weights.chunks_exact(input_sizes.len()) {
        squares.iter_mut().zip(row).for_each(|(sum, weight)| *sum += weight * weight);
    }
    let ratios: Vec<f32> =
        squares.iter().zip(input_sizes).map(|(sum, size)| (sum.sqrt() / size).sqrt()).collect();
    // A short sample may never have seen an input fire, so no column strays far from the median.
    let mut sorted = ratios.clone();
    sorted.sort_by(f32::total_cmp);
    match sorted[sorted.len() / 2] {
        median if median.is_normal() => ratios
            .iter()
            .map(|ratio| if ratio.is_nan() { 1.0 } else { (ratio / median).clamp(0.03, 2.0) })
            .collect(),
        _ => vec![1.0; ratios.len()],
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[track_caller]
    fn assert_all_sets_agree(matrix: &Frozen, x: &[f32]) {
        let sets = Isa::available();
        for isa in &sets {
            let [actual, expected] =
                [*isa, sets[sets.len() - 1]].map(|set| matrix.multiply_on(set, x, isa.has_16_bit_sums()));
            assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4), "{}", isa.name());
        }
    }

    #[test]
    fn every_instruction_set_agrees_with_the_portable_one() {
        let mut random = StdRng::seed_from_u64(2);
        for case in 0..60 {
            let max_rows = if case % 5 == 0 { 3 * PANEL_ROWS } else { 15 };
            let [rows, inputs, outputs] = [max_rows, 200, 150].map(|max| random.random_range(1..max));
            let mut draw = |count| (0..count).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f32>>();
            let precision = [Precision::Four, Precision::Eight][case % 2];
            let matrix = Frozen::pack(&draw(outputs * inputs), inputs, precision, None);
            assert_all_sets_agree(&matrix, &draw(rows * inputs));
        }
    }

    /// The Hadamard transform gives a one-hot row the same magnitude everywhere, and the first one the same sign.
    #[test]
    fn the_largest_weights_and_inputs_overflow_no_sum() {
        let one_hot =
            |sign: f32| (0..GROUP * GROUP).map(move |i| if i / GROUP == i % GROUP { sign } else { 0.0 });
        let rows: Vec<f32> = one_hot(1.0).chain(one_hot(-1.0)).collect();
        for precision in [Precision::Four, Precision::Eight] {
            assert_all_sets_agree(&Frozen::pack(&rows, GROUP, precision, None), &rows);
        }
    }
}
