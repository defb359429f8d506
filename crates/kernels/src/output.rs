//! Result buffers that several threads fill, without a serial pass to zero them first.

use std::ops::Range;

use crate::threads;

/// Values in one task of a row-wise op: enough to repay waking a thread, few enough for its cache.
const TASK_VALUES: usize = 16 * 1024;

/// A row-major matrix under construction.
pub(crate) struct Output {
    start: *mut f32,
    rows: usize,
    width: usize,
}

// SAFETY: `build`'s caller promises that threads write to separate parts.
unsafe impl Sync for Output {}

impl Output {
    /// # Safety
    /// `fill` must write every value, and no two threads may write the same one.
    pub(crate) unsafe fn build(rows: usize, width: usize, fill: impl FnOnce(&Output)) -> Vec<f32> {
        let mut values = Vec::with_capacity(rows * width);
        fill(&Output { start: values.as_mut_ptr(), rows, width });
        // SAFETY: the caller has written every value.
        unsafe { values.set_len(rows * width) };
        values
    }

    #[inline(always)]
    pub(crate) fn write(&self, row: usize, column: usize, values: &[f32]) {
        assert!(row < self.rows && column + values.len() <= self.width);
        // SAFETY: the range was just checked, and no other thread writes to it.
        unsafe {
            self.start.add(row * self.width + column).copy_from_nonoverlapping(values.as_ptr(), values.len())
        }
    }
}

/// Builds a matrix in parallel. `fill` gets `band` rows at a time, zeroed.
pub(crate) fn by_bands(
    rows: usize,
    width: usize,
    band: usize,
    fill: impl Fn(Range<usize>, &mut [f32]) + Sync,
) -> Vec<f32> {
    let fill_bands = |output: &Output| {
        threads::for_each(rows.div_ceil(band), |index| {
            let range = index * band..rows.min((index + 1) * band);
            // SAFETY: the band lies within the matrix, belongs to this task, and is zeroed before it is lent.
            let values = unsafe {
                let start = output.start.add(range.start * width);
                start.write_bytes(0, range.len() * width);
                std::slice::from_raw_parts_mut(start, range.len() * width)
            };
            fill(range, values);
        });
    };
    // SAFETY: the bands cover the matrix and do not overlap.
    unsafe { Output::build(rows, width, fill_bands) }
}

/// Builds a matrix in parallel, a zeroed row at a time.
pub(crate) fn by_rows(rows: usize, width: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f32> {
    by_bands(rows, width, band_of(width), |range, values| {
        range.zip(values.chunks_exact_mut(width)).for_each(|(row, values)| fill(row, values));
    })
}

/// Builds a vector in parallel, a zeroed stretch at a time.
pub(crate) fn by_stretches(length: usize, fill: impl Fn(Range<usize>, &mut [f32]) + Sync) -> Vec<f32> {
    by_bands(length, 1, TASK_VALUES, fill)
}

/// How many rows of this width make one task.
pub(crate) fn band_of(width: usize) -> usize {
    TASK_VALUES.div_ceil(width.max(1))
}
