// Losses over a softmax. Each writes its gradient along with its value.
#pragma once

#include "common.cuh"

// The block's row of logits, each soft-capped if `cap` is positive.
struct Logits {
  const float* raw;
  float cap, log_total;

  INLINE Logits(const float* rows, int width, float cap) : raw(rows + size_t(blockIdx.x) * width), cap(cap) {
    float maximum = LOWEST, total = 0;
    _Pragma("unroll 8") for (int i = threadIdx.x; i < width; i += BLOCK_SIZE) maximum = Max()(maximum, get_capped(i));
    maximum = reduce_block(maximum, Max());
    _Pragma("unroll 8") for (int i = threadIdx.x; i < width; i += BLOCK_SIZE) total += expf(get_capped(i) - maximum);
    log_total = maximum + logf(reduce_block(total, Sum()));
  }

  INLINE float get_capped(int i) const { return cap > 0 ? cap * tanhf(__ldg(raw + i) / cap) : __ldg(raw + i); }
  INLINE float get_log_probability(int i) const { return get_capped(i) - log_total; }
  INLINE float get_cap_derivative(int i) const { return cap > 0 ? 1 - get_capped(i) * get_capped(i) / (cap * cap) : 1; }
};

// A block computes one row's cross-entropy on its token, or its KL divergence from `teacher_logits`.
KERNEL softmax_loss(const float* logits, const uint32_t* tokens, const float* teacher_logits, float* losses,
                    float* gradients, int width, float cap) {
  Logits student(logits, width, cap), teacher = teacher_logits ? Logits(teacher_logits, width, cap) : student;
  uint32_t token = tokens ? tokens[blockIdx.x] : 0;
  float loss = 0;
  _Pragma("unroll 4") for (int i = threadIdx.x; i < width; i += BLOCK_SIZE) {
    float log_target = teacher_logits ? teacher.get_log_probability(i) : 0;
    float target = teacher_logits ? expf(log_target) : float(i == token), log_probability = student.get_log_probability(i);
    loss += target * (log_target - log_probability);
    if (gradients)
      gradients[size_t(blockIdx.x) * width + i] = (expf(log_probability) - target) * student.get_cap_derivative(i);
  }
  loss = reduce_block(loss, Sum());
  if (threadIdx.x == 0) losses[blockIdx.x] = loss;
}

// A warp computes one row's term of the router's balance loss, over `columns` or, if that is null, over all.
KERNEL balance_loss(const float* scores, const uint32_t* columns, const float* loads, const float* row_weights,
                    float* losses, float* gradients, int row_count, int width, int column_count, float z_weight) {
  size_t row = thread_index() / WARP_SIZE;
  if (row >= row_count) return;
  scores += row * width, gradients += row * width;
  auto get_column = [&](int i) { return columns ? columns[i] : i; };
  auto reduce_columns = [&](float result, auto combine, auto term) {
    for (int i = lane_index(); i < column_count; i += WARP_SIZE) result = combine(result, term(i, scores[get_column(i)]));
    return reduce_lanes(result, combine);
  };
  float maximum = reduce_columns(LOWEST, Max(), [](int, float score) { return score; });
  float log_total = maximum + logf(reduce_columns(0.f, Sum(), [&](int, float score) { return expf(score - maximum); }));
  float mean_load = reduce_columns(0.f, Sum(), [&](int i, float score) { return loads[i] * expf(score - log_total); });
  for (int i = lane_index(); i < width; i += WARP_SIZE) gradients[i] = 0;
  __syncwarp();
  for (int i = lane_index(); i < column_count; i += WARP_SIZE)
    gradients[get_column(i)] = row_weights[row] * expf(scores[get_column(i)] - log_total) *
                               (column_count * (loads[i] - mean_load) + 2 * z_weight * log_total);
  if (lane_index() == 0) losses[row] = row_weights[row] * (column_count * mean_load + z_weight * log_total * log_total);
}
