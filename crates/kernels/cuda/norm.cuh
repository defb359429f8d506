// Normalisation of rows, or of each head in a row.
#pragma once

#include "common.cuh"

// The mean of `term(i)` for `i` below `length`, in every thread of the block. No multiply-add is contracted, so every
// kernel that inlines this rounds alike.
template <class Term> INLINE float compute_mean(int length, Term term) {
  float sum = 0;
  _Pragma("unroll 8") for (int i = threadIdx.x; i < length; i += BLOCK_SIZE) sum = __fadd_rn(sum, term(i));
  return reduce_block(sum, Sum()) / length;
}

INLINE float compute_rms(const float* x, int length, float center, float epsilon) {
  return sqrtf(compute_mean(length, [&](int i) { return (x[i] - center) * (x[i] - center); }) + epsilon);
}

// The values that one block normalises together: `blockIdx.x` is the row, and `blockIdx.y` the segment in it.
struct Segment {
  size_t start;
  int column, length;

  INLINE Segment(int width, int segment_size)
      : start(size_t(blockIdx.x) * width + blockIdx.y * segment_size), column(blockIdx.y * segment_size),
        length(min(segment_size, width - column)) {}
};

// A layer norm with `bias`, and an RMS norm without. Columns from `weight_count` on are copied unchanged.
KERNEL normalize(const float* x, const float* weight, const float* bias, float* y, int width, int segment_size,
                 int weight_count, float epsilon) {
  Segment segment(width, segment_size);
  x += segment.start, y += segment.start;
  float center = bias ? compute_mean(segment.length, [&](int i) { return x[i]; }) : 0;
  float inverse = 1 / compute_rms(x, segment.length, center, epsilon);
  _Pragma("unroll 4") for (int i = threadIdx.x; i < segment.length; i += BLOCK_SIZE) {
    int column = segment.column + i;
    float value = __ldg(x + i);
    y[i] = column < weight_count ? (value - center) * inverse * __ldg(weight + column) + (bias ? bias[column] : 0) : value;
  }
}

// The weight's gradient is the sum of the rows of `dweight_terms`, if that is given.
KERNEL rms_norm_backward(const float* x, const float* weight, const float* dy, float* dx, float* dweight_terms,
                         int width, int segment_size, int weight_count, float epsilon) {
  Segment segment(width, segment_size);
  x += segment.start, dy += segment.start, dx += segment.start, weight += segment.column;
  if (segment.column >= weight_count) {
    for (int i = threadIdx.x; i < segment.length; i += BLOCK_SIZE) dx[i] = dy[i];
    return;
  }
  float inverse = 1 / compute_rms(x, segment.length, 0, epsilon);
  float projection = compute_mean(segment.length, [&](int i) { return dy[i] * weight[i] * x[i]; }) * inverse * inverse;
  for (int i = threadIdx.x; i < segment.length; i += BLOCK_SIZE) {
    dx[i] = (dy[i] * weight[i] - projection * x[i]) * inverse;
    if (dweight_terms) dweight_terms[segment.start + i] = x[i] * inverse * dy[i];
  }
}

KERNEL root_mean_square(const float* x, float* y, int width, float epsilon) {
  float rms = compute_rms(x + size_t(blockIdx.x) * width, width, 0, epsilon);
  if (threadIdx.x == 0) y[blockIdx.x] = rms;
}
