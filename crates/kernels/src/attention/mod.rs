//! Fused multi-head attention with rotary positions, over a whole window or on top of a cache.

mod head;
mod rotary;

use std::ops::Range;
use std::sync::Arc;

use candle_core::{Result, Tensor, bail};
use half::f16;

use self::head::{BLOCK, Head, Stored, padded_rows};
pub use self::rotary::Rotary;
use crate::gemm::add_product;
use crate::hardware::dispatch_cuda;
use crate::math::{add_scaled, dot, scale, softmax};
use crate::op::{inference_only, row, unary, values};
use crate::output::{Output, by_rows};
use crate::simd::dispatch;
use crate::threads;

/// Queries scored together: their weights over a few thousand positions stay in the second-level cache.
const BAND: usize = 48;

/// Input rows hold every query head, then every key head, then every value head.
#[derive(Clone)]
pub struct Attention {
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub rotary: Option<Arc<Rotary>>,
    pub causal: bool,
    /// How far back a position sees, counting itself.
    pub window: Option<usize>,
}

/// One layer's keys and values so far, at 16 bits.
#[derive(Default)]
pub struct KvCache {
    heads: Vec<Head<f16>>,
    #[cfg(feature = "cuda")]
    pub(crate) gpu: crate::cuda::attention::Cache,
    pub(crate) positions: usize,
}

impl KvCache {
    pub fn for_layers(layers: usize) -> Vec<Self> {
        std::iter::repeat_with(Self::default).take(layers).collect()
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            heads: self.heads.clone(),
            #[cfg(feature = "cuda")]
            gpu: self.gpu.try_clone()?,
            positions: self.positions,
        })
    }

    /// Forgets every position from this one on.
    pub fn truncate(&mut self, positions: usize) {
        self.positions = self.positions.min(positions);
    }
}

impl Attention {
    /// Attention within one window, with a backward pass.
    pub fn forward(&self, qkv: &Tensor) -> Result<Tensor> {
        let rows = self.rows_of(qkv, 0)?;
        dispatch_cuda!(qkv, crate::cuda::attention::forward(self, qkv));
        let y = self.attend::<f32>(&values(qkv)?, &mut Vec::new(), 0);
        let this = self.clone();
        unary("attention", qkv, (y, (rows, self.heads * self.head_size)), move |qkv, dy| {
            Ok(this.backward(qkv, dy))
        })
    }

    /// Attention for positions that follow those in `cache`, to which they are added.
    pub fn forward_cached(&self, qkv: &Tensor, cache: &mut KvCache) -> Result<Tensor> {
        let (start, rows) = self.make_room(qkv, cache)?;
        dispatch_cuda!(qkv, cache.gpu.forward(self, qkv, start));
        let y = self.attend(&values(qkv)?, &mut cache.heads, start);
        inference_only("cached attention", qkv, (y, (rows, self.heads * self.head_size)))
    }

    /// As `forward_cached`, where each row of `qkv` is the next position of another sequence.
    pub fn forward_batched(&self, qkv: &Tensor, caches: Vec<&mut KvCache>) -> Result<Tensor> {
        if caches.len() != qkv.dim(0)? {
            bail!("{} caches do not fit {:?}", caches.len(), qkv.shape());
        }
        let attend_row = |(row, cache)| self.forward_cached(&qkv.narrow(0, row, 1)?, cache);
        let rows: Result<Vec<_>> = match qkv.device().is_cpu() {
            true => threads::map(caches.into_iter().enumerate(), attend_row).into_iter().collect(),
            false => caches.into_iter().enumerate().map(attend_row).collect(),
        };
        Tensor::cat(&rows?, 0)
    }

    /// `forward_cached` with a cache, and `forward` without.
    pub fn run(&self, qkv: &Tensor, cache: Option<&mut KvCache>) -> Result<Tensor> {
        cache.map_or_else(|| self.forward(qkv), |cache| self.forward_cached(qkv, cache))
    }

    /// Adds positions to `cache` for later ones to attend to, and attends to nothing.
    pub fn remember(&self, qkv: &Tensor, cache: &mut KvCache) -> Result<()> {
        let (start, _) = self.make_room(qkv, cache)?;
        dispatch_cuda!(qkv, cache.gpu.append(self, qkv, start));
        self.store(&values(qkv)?, &mut cache.heads, start);
        Ok(())
    }

    /// Counts the rows into the cache, and gives their first position and their number.
    fn make_room(&self, qkv: &Tensor, cache: &mut KvCache) -> Result<(usize, usize)> {
        let (start, rows) = (cache.positions, self.rows_of(qkv, cache.positions)?);
        cache.positions += rows;
        Ok((start, rows))
    }

    fn width(&self) -> usize {
        (self.heads + 2 * self.kv_heads) * self.head_size
    }

    fn rows_of(&self, qkv: &Tensor, start: usize) -> Result<usize> {
        let (rows, width) = qkv.dims2()?;
        if width != self.width() || width == 0 || !self.heads.is_multiple_of(self.kv_heads) {
            bail!(
                "rows of {width} do not fit {} and {} heads of {}",
                self.heads,
                self.kv_heads,
                self.head_size
            );
        }
        if self.rotary.as_ref().is_some_and(|rotary| !rotary.fits(self.head_size, start + rows)) {
            bail!("{} positions are more than the model's context", start + rows);
        }
        Ok(rows)
    }

    fn kv_head_of(&self, head: usize) -> usize {
        head / (self.heads / self.kv_heads)
    }

    /// Some rows of one head, out of a matrix of `width`.
    fn cut(&self, matrix: &[f32], width: usize, head: usize, rows: Range<usize>) -> Vec<f32> {
        let mut cut = Vec::with_capacity(rows.len() * self.head_size);
        rows.for_each(|index| cut.extend_from_slice(row(row(matrix, width, index), self.head_size, head)));
        cut
    }

    fn turned(&self, mut rows: Vec<f32>, first_position: usize, direction: f32) -> Vec<f32> {
        if let Some(rotary) = &self.rotary {
            dispatch!(
                for (position, head) in (first_position..).zip(rows.chunks_exact_mut(self.head_size)) {
                    rotary.turn(head, position, direction);
                }
            );
        }
        rows
    }

    fn scaled(&self, mut queries: Vec<f32>) -> Vec<f32> {
        dispatch!(scale(&mut queries, 1.0 / (self.head_size as f32).sqrt()));
        queries
    }

    fn queries(&self, qkv: &[f32], head: usize, rows: Range<usize>, start: usize) -> Vec<f32> {
        self.scaled(self.turned(self.cut(qkv, self.width(), head, rows.clone()), start + rows.start, 1.0))
    }

    fn keys_and_values(&self, qkv: &[f32], kv_head: usize, start: usize) -> (Vec<f32>, Vec<f32>) {
        let cut = |head| self.cut(qkv, self.width(), self.heads + head, 0..qkv.len() / self.width());
        (self.turned(cut(kv_head), start, 1.0), cut(self.kv_heads + kv_head))
    }

    /// The attention weights of the queries at `positions`, and which of `total` positions they span.
    fn weights<T: Stored>(
        &self,
        head: &Head<T>,
        queries: &[f32],
        positions: Range<usize>,
        total: usize,
    ) -> (Vec<f32>, Range<usize>) {
        let visible = |position: usize| {
            let first = self.window.map_or(0, |window| (position + 1).saturating_sub(window));
            first..if self.causal { position + 1 } else { total }
        };
        let seen = visible(positions.start).start / BLOCK * BLOCK..visible(positions.end - 1).end;
        let mut weights = head.scores(queries, self.head_size, &seen);
        dispatch!(for (position, row) in
            positions.zip(weights.chunks_exact_mut(seen.len().next_multiple_of(BLOCK)))
        {
            let (start, end) = (visible(position).start - seen.start, visible(position).end - seen.start);
            softmax(&mut row[start..end]);
            row[..start].fill(0.0);
            row[end..].fill(0.0);
        });
        (weights, seen)
    }

    fn store<T: Stored>(&self, qkv: &[f32], stored: &mut Vec<Head<T>>, start: usize) {
        stored.resize(self.kv_heads, Head::default());
        threads::map(stored.iter_mut().enumerate(), |(kv_head, stored)| {
            let (keys, values) = self.keys_and_values(qkv, kv_head, start);
            stored.write(start, self.head_size, keys, values);
        });
    }

    fn attend<T: Stored>(&self, qkv: &[f32], stored: &mut Vec<Head<T>>, start: usize) -> Vec<f32> {
        let (rows, size) = (qkv.len() / self.width(), self.head_size);
        self.store(qkv, stored, start);
        let bands = rows.div_ceil(BAND);
        let attend_band = |task: usize, output: &Output| {
            let (head, band) = (task / bands, band(task % bands, rows));
            let (stored, queries) =
                (&stored[self.kv_head_of(head)], self.queries(qkv, head, band.clone(), start));
            let (weights, seen) =
                self.weights(stored, &queries, start + band.start..start + band.end, start + rows);
            for (row, mixed) in band.zip(stored.mix(&weights, size, &seen).chunks_exact(size)) {
                output.write(row, head * size, mixed);
            }
        };
        let tasks = self.heads * bands;
        // SAFETY: there is one task for each head and band of rows, and it writes exactly that part.
        unsafe {
            Output::build(rows, self.heads * size, |out| threads::for_each(tasks, |i| attend_band(i, out)))
        }
    }

    fn backward(&self, qkv: &[f32], dy: &[f32]) -> Vec<f32> {
        let (rows, size) = (qkv.len() / self.width(), self.head_size);
        // With keys and values swapped, a head gives the two products that the backward pass needs.
        let stored = threads::map(0..self.kv_heads, |kv_head| {
            let (keys, values) = self.keys_and_values(qkv, kv_head, 0);
            let mut pair = [Head::default(), Head::default()];
            pair[0].write(0, size, keys.clone(), values.clone());
            pair[1].write(0, size, values, keys);
            pair
        });
        let heads = threads::map(0..self.heads, |head| {
            self.head_backward(qkv, dy, head, &stored[self.kv_head_of(head)])
        });
        by_rows(rows, self.width(), |index, dqkv| {
            dispatch!(for (head, gradients) in heads.iter().enumerate() {
                let key = self.heads + self.kv_head_of(head);
                for (place, gradient) in [head, key, key + self.kv_heads].into_iter().zip(gradients) {
                    add_scaled(&mut dqkv[place * size..], 1.0, row(gradient, size, index));
                }
            })
        })
    }

    /// The gradients of one head's queries, keys and values. The weights are computed again, not kept.
    fn head_backward(
        &self,
        qkv: &[f32],
        dy: &[f32],
        head: usize,
        [stored, swapped]: &[Head<f32>; 2],
    ) -> [Vec<f32>; 3] {
        let (rows, size) = (qkv.len() / self.width(), self.head_size);
        let (mut dqueries, mut dkeys, mut dvalues) =
            (Vec::new(), vec![0.0; rows * size], vec![0.0; rows * size]);
        for band in (0..rows.div_ceil(BAND)).map(|index| band(index, rows)) {
            let queries = self.queries(qkv, head, band.clone(), 0);
            let dy = self.cut(dy, self.heads * size, head, band.clone());
            let (weights, seen) = self.weights(stored, &queries, band, rows);
            let (mut dscores, stride) =
                (swapped.scores(&dy, size, &seen), seen.len().next_multiple_of(BLOCK));
            dispatch!(for (dscores, weights) in
                dscores.chunks_exact_mut(stride).zip(weights.chunks_exact(stride))
            {
                let mean = dot(dscores, weights);
                dscores
                    .iter_mut()
                    .zip(weights)
                    .for_each(|(dscore, weight)| *dscore = weight * (*dscore - mean));
            });
            dqueries.extend(swapped.mix(&dscores, size, &seen));
            let (dkeys, dvalues) = (&mut dkeys[seen.start * size..], &mut dvalues[seen.start * size..]);
            add_product(dkeys, size, padded_rows(&dscores, &seen).transposed(), &queries, size);
            add_product(dvalues, size, padded_rows(&weights, &seen).transposed(), &dy, size);
        }
        [self.scaled(self.turned(dqueries, 0, -1.0)), self.turned(dkeys, 0, -1.0), dvalues]
    }
}

fn band(index: usize, rows: usize) -> Range<usize> {
    index * BAND..rows.min((index + 1) * BAND)
}
