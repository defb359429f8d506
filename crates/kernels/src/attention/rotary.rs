//! Rotary positions, pairing the two halves of a head.

pub struct Rotary {
    /// For each position, the cosines and then the sines of its angles.
    table: Vec<f32>,
    pairs: usize,
    #[cfg(feature = "cuda")]
    gpu_table: std::sync::OnceLock<candle_core::Tensor>,
}

impl Rotary {
    /// `frequencies` holds one angle per position for each pair.
    pub fn new(frequencies: &[f32], positions: usize) -> Self {
        let mut table = Vec::with_capacity(2 * frequencies.len() * positions);
        for position in 0..positions {
            let angles = frequencies.iter().map(|frequency| position as f32 * frequency);
            table.extend(angles.clone().map(f32::cos).chain(angles.map(f32::sin)));
        }
        Self {
            table,
            pairs: frequencies.len(),
            #[cfg(feature = "cuda")]
            gpu_table: Default::default(),
        }
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn get_gpu_table(
        &self,
        gpu: &candle_core::Device,
    ) -> candle_core::Result<&candle_core::Tensor> {
        crate::cuda::get_or_try_init(&self.gpu_table, || candle_core::Tensor::new(&*self.table, gpu))
    }

    pub(crate) fn count_positions(&self) -> usize {
        self.table.len() / (2 * self.pairs).max(1)
    }

    pub(super) fn fits(&self, head_size: usize, positions: usize) -> bool {
        2 * self.pairs == head_size && positions <= self.count_positions()
    }

    /// Turns a head to `position`, or back from it when `direction` is -1.
    #[inline(always)]
    pub(super) fn turn(&self, head: &mut [f32], position: usize, direction: f32) {
        let (cosines, sines) = crate::op::row(&self.table, 2 * self.pairs, position).split_at(self.pairs);
        let (first, second) = head.split_at_mut(self.pairs);
        for (((a, b), cos), sin) in first.iter_mut().zip(second).zip(cosines).zip(sines) {
            let sin = sin * direction;
            (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
        }
    }
}
