//! Flash attention and its backward pass: `attention.cuh`.

use candle_core::{DType, Result, Tensor};

use super::abi::{ATTENTION_TILE, AttentionShape, BLOCK_SIZE, HEAD_SLICE};
use super::graph;
use super::launch::{Grid, NULL, alloc_uninit, get_address, launch};
use super::op::{record_inference_op, record_op, to_operand};
use crate::Attention;

/// A cache that grows makes room for a quarter more positions than it needs, and this many besides.
const CACHE_HEADROOM: usize = 128;

impl AttentionShape {
    fn new(attention: &Attention, row_count: usize, start: usize) -> Self {
        Self {
            row_count,
            start,
            head_count: attention.heads,
            kv_head_count: attention.kv_heads,
            head_size: attention.head_size,
            padded_size: attention.head_size.next_multiple_of(HEAD_SLICE),
            causal: attention.causal.into(),
            window: attention.window.unwrap_or(0).min(i32::MAX as usize),
        }
    }

    fn count_all_heads(self) -> usize {
        self.head_count + 2 * self.kv_head_count
    }

    /// Rows of `head_count` padded heads, with room to read a last tile whole.
    fn alloc_rows(self, row_count: usize, head_count: usize, dtype: DType) -> Result<Tensor> {
        alloc_uninit((row_count + ATTENTION_TILE, head_count * self.padded_size), dtype)
    }

    fn get_tile_grid(self, head_count: usize) -> [usize; 3] {
        [self.row_count.div_ceil(ATTENTION_TILE), head_count, self.padded_size / HEAD_SLICE]
    }
}

/// The inputs of the attention kernels: after RoPE, padded, and at 16 bits.
#[derive(Clone)]
struct Operands {
    shape: AttentionShape,
    /// Replaces `shape.start` in a CUDA graph.
    position: Option<Tensor>,
    rope: Option<Tensor>,
    queries: Tensor,
    keys_and_values: Tensor,
}

impl Operands {
    /// Writes the keys and values of `qkv` to `keys_and_values`, from row `shape.start` on.
    fn split(
        attention: &Attention,
        qkv: &Tensor,
        (shape, position): (AttentionShape, Option<Tensor>),
        keys_and_values: Tensor,
    ) -> Result<Self> {
        let rope = attention
            .rotary
            .as_ref()
            .map(|rotary| rotary.get_gpu_table(qkv.device()).cloned())
            .transpose()?;
        let queries = shape.alloc_rows(shape.row_count, shape.head_count, keys_and_values.dtype())?;
        let kernel = if queries.dtype() == DType::F16 { "split_qkv_f16" } else { "split_qkv_bf16" };
        let grid = [queries.dim(0)?, (shape.count_all_heads() * shape.padded_size).div_ceil(BLOCK_SIZE), 1];
        launch!(kernel, grid; to_operand(qkv)?, rope, queries, keys_and_values, shape, position)?;
        Ok(Self { shape, position, rope, queries, keys_and_values })
    }

    fn attend(&self, y: Tensor, log_totals: Option<&Tensor>) -> Result<Tensor> {
        let Self { shape, position, queries, keys_and_values, .. } = self;
        let kernel = if queries.dtype() == DType::F16 { "attention_f16" } else { "attention_bf16" };
        launch!(kernel, shape.get_tile_grid(shape.head_count); queries, keys_and_values, y, log_totals, shape, position)?;
        Ok(y)
    }

    fn backward(&self, log_totals: &Tensor, y: &Tensor, dy: &Tensor) -> Result<Tensor> {
        let Self { shape, rope, queries, keys_and_values, .. } = self;
        let (padded_dy, deltas) =
            (alloc_uninit(queries.shape(), DType::BF16)?, alloc_uninit(log_totals.shape(), DType::F32)?);
        launch!("prepare_attention_gradient", Grid::for_warps(queries.dim(0)? * shape.head_count);
            y, dy, padded_dy, deltas, shape)?;
        let width = shape.count_all_heads() * shape.head_size;
        let rotated = alloc_uninit((shape.row_count, width), DType::F32)?;
        launch!("attention_backward", shape.get_tile_grid(shape.kv_head_count + shape.head_count);
            queries, keys_and_values, padded_dy, log_totals, deltas, rotated, shape)?;
        let Some(rope) = rope else { return Ok(rotated) };
        let dqkv = alloc_uninit(rotated.shape(), DType::F32)?;
        launch!("rope_backward", [shape.row_count, width.div_ceil(BLOCK_SIZE), 1]; rotated, rope, dqkv, shape)?;
        Ok(dqkv)
    }
}

pub(crate) fn forward(attention: &Attention, qkv: &Tensor) -> Result<Tensor> {
    let shape = AttentionShape::new(attention, qkv.dim(0)?, 0);
    let dtype = if qkv.track_op() { DType::BF16 } else { DType::F16 };
    let keys_and_values = shape.alloc_rows(shape.row_count, 2 * shape.kv_head_count, dtype)?;
    let operands = Operands::split(attention, qkv, (shape, None), keys_and_values)?;
    let log_totals = alloc_uninit((shape.row_count, shape.head_count), DType::F32)?;
    let saved = (operands.clone(), log_totals.clone());
    let y = record_op(
        "attention",
        [qkv],
        (shape.row_count, shape.head_count * shape.head_size),
        move |_, y, dy| Ok([Some(saved.0.backward(&saved.1, y, dy)?)]),
    )?;
    operands.attend(y, Some(&log_totals))
}

/// One layer's keys and values on the GPU.
#[derive(Default)]
pub(crate) struct Cache {
    buffer: Option<Tensor>,
    /// The positions that both `buffer` and the RoPE table have room for.
    capacity: usize,
}

impl Cache {
    /// Appends the rows of `qkv` after the first `start` positions, and attends from them.
    pub(crate) fn forward(&mut self, attention: &Attention, qkv: &Tensor, start: usize) -> Result<Tensor> {
        let y = record_inference_op(
            "cached attention",
            qkv,
            (qkv.dim(0)?, attention.heads * attention.head_size),
        )?;
        self.write(attention, qkv, start)?.attend(y, NULL)
    }

    pub(crate) fn append(&mut self, attention: &Attention, qkv: &Tensor, start: usize) -> Result<()> {
        self.write(attention, qkv, start).map(drop)
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self { buffer: self.buffer.as_ref().map(Tensor::copy).transpose()?, capacity: self.capacity })
    }

    /// The buffer's address, if it can hold `position_count` positions.
    pub(super) fn get_address_for(&self, position_count: usize) -> Result<Option<u64>> {
        self.buffer.as_ref().filter(|_| position_count <= self.capacity).map(get_address).transpose()
    }

    fn write(&mut self, attention: &Attention, qkv: &Tensor, start: usize) -> Result<Operands> {
        let position = graph::get_position();
        let shape = AttentionShape::new(attention, qkv.dim(0)?, if position.is_some() { 0 } else { start });
        let end = start + shape.row_count;
        let buffer = match &self.buffer {
            Some(buffer) if end <= self.capacity => buffer.clone(),
            outgrown => {
                let max_positions =
                    attention.rotary.as_ref().map_or(usize::MAX, |rotary| rotary.count_positions());
                let capacity = max_positions.min(end + end / 4 + CACHE_HEADROOM);
                let buffer = shape.alloc_rows(capacity, 2 * shape.kv_head_count, DType::F16)?;
                if let Some(old) = outgrown.as_ref().filter(|_| start > 0) {
                    buffer.slice_set(&old.narrow(0, 0, start)?, 0, 0)?;
                }
                *self = Self { buffer: Some(buffer.clone()), capacity };
                buffer
            }
        };
        Operands::split(attention, qkv, (shape, position), buffer)
    }
}
