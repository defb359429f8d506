// Ops with a thread for each value, and the sum over rows that reverses a broadcast.
#pragma once

#include "common.cuh"

// `y = a + b`, where `a` repeats after `a_count` values and a null `b` is zeros.
KERNEL add(const float* a, const float* b, float* y, int count, int a_count) {
  unsigned i = thread_index();
  if (i < count) y[i] = a[i % a_count] + (b ? b[i] : 0);
}

// Multiplies each run of `run_length` values by the next of `factors`, which repeat after `factor_count`.
KERNEL scale(const float* x, const float* factors, float* y, int count, int run_length, int factor_count) {
  unsigned i = thread_index();
  if (i < count) y[i] = x[i] * factors[i / run_length % factor_count];
}

// A block sums WARP_SIZE of the first `column_count` columns.
KERNEL sum_rows(const float* x, float* y, int row_count, int width, int column_count) {
  __shared__ float partials[WARP_COUNT][WARP_SIZE];
  int column = blockIdx.x * WARP_SIZE + lane_index();
  float sum = 0;
  if (column < column_count)
    _Pragma("unroll 16") for (size_t row = warp_index(); row < row_count; row += WARP_COUNT) sum += x[row * width + column];
  partials[warp_index()][lane_index()] = sum;
  __syncthreads();
  if (warp_index() > 0 || column >= column_count) return;
  for (int warp = 1; warp < WARP_COUNT; warp++) sum += partials[warp][lane_index()];
  y[column] = sum;
}

KERNEL logistic(const float* x, float* y, int count) {
  if (thread_index() < count) y[thread_index()] = sigmoid(x[thread_index()]);
}

KERNEL logistic_backward(const float* y, const float* dy, float* dx, int count) {
  size_t i = thread_index();
  if (i < count) dx[i] = dy[i] * y[i] * (1 - y[i]);
}

// The activation of the first half of each row, times the second half.
KERNEL gated_activation(const float* x, float* y, int count, int half_width, float linear, float cubic) {
  unsigned i = thread_index(), gate = i + i / half_width * half_width;
  if (i < count) y[i] = Activation(x[gate], linear, cubic).value * x[gate + half_width];
}

KERNEL gated_activation_backward(const float* x, const float* dy, float* dx, int count, int half_width, float linear,
                                 float cubic) {
  unsigned i = thread_index(), gate = i + i / half_width * half_width;
  if (i >= count) return;
  Activation activation(x[gate], linear, cubic);
  dx[gate] = dy[i] * x[gate + half_width] * activation.derivative;
  dx[gate + half_width] = dy[i] * activation.value;
}

// A null source is zeros.
KERNEL select_rows(const uint8_t* mask, const float* on_true, const float* on_false, float* y, int count, int width) {
  unsigned i = thread_index();
  if (i >= count) return;
  const float* source = mask[i / width] ? on_true : on_false;
  y[i] = source ? source[i] : 0;
}
