//! The keys and values of one head, laid out for the two products of attention.

use std::ops::Range;

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::gemm::{Element, Left, add_product, product};

/// Positions in one transposed block of keys.
pub(super) const BLOCK: usize = 64;

/// A type in which keys and values are kept.
pub(super) trait Stored: Element {
    fn convert(values: Vec<f32>) -> Vec<Self>;
}

impl Stored for f32 {
    fn convert(values: Vec<f32>) -> Vec<f32> {
        values
    }
}

impl Stored for f16 {
    fn convert(values: Vec<f32>) -> Vec<f16> {
        let mut halves = vec![f16::ZERO; values.len()];
        halves.convert_from_f32_slice(&values);
        halves
    }
}

#[derive(Clone, Default)]
pub(super) struct Head<T> {
    /// `[block][dimension][position in block]`.
    keys: Vec<T>,
    /// `[position][dimension]`.
    values: Vec<T>,
}

impl<T: Stored> Head<T> {
    /// Keeps the first `start` positions, and adds these rows after them.
    pub(super) fn write(&mut self, start: usize, size: usize, keys: Vec<f32>, values: Vec<f32>) {
        self.values.truncate(start * size);
        self.values.extend(T::convert(values));
        self.keys.resize(self.values.len().next_multiple_of(BLOCK * size), T::default());
        for (position, key) in (start..).zip(T::convert(keys).chunks_exact(size)) {
            let block = self.keys[position / BLOCK * BLOCK * size..].as_chunks_mut::<BLOCK>().0;
            block.iter_mut().zip(key).for_each(|(line, value)| line[position % BLOCK] = *value);
        }
    }

    /// Each query's product with the keys `seen`, which start with a block, in rows padded to whole blocks.
    pub(super) fn scores(&self, queries: &[f32], size: usize, seen: &Range<usize>) -> Vec<f32> {
        let stride = seen.len().next_multiple_of(BLOCK);
        let mut scores = vec![0.0; queries.len() / size * stride];
        let blocks = self.keys[seen.start * size..].chunks_exact(BLOCK * size);
        for (block, keys) in blocks.take(stride / BLOCK).enumerate() {
            add_product(&mut scores[block * BLOCK..], stride, Left::new(queries, size), keys, BLOCK);
        }
        scores
    }

    /// The values `seen`, weighted by rows laid out as [`Head::scores`] gives them.
    pub(super) fn mix(&self, weights: &[f32], size: usize, seen: &Range<usize>) -> Vec<f32> {
        product(padded_rows(weights, seen), &self.values[seen.start * size..], size)
    }
}

pub(super) fn padded_rows<'a>(weights: &'a [f32], seen: &Range<usize>) -> Left<'a> {
    let stride = seen.len().next_multiple_of(BLOCK);
    Left::strided(weights, weights.len() / stride, seen.len(), stride)
}
