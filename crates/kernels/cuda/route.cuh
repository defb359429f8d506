// The router's choice among the resident experts. A warp has one row.
#pragma once

#include "common.cuh"

// Orders floats as Rust's `total_cmp` does, so that every row has exactly one of each rank.
INLINE int get_sort_key(float score) {
  int bits = __float_as_int(score);
  return bits ^ (unsigned(bits >> 31) >> 1);
}

// `residents` has the index in the pool of each slot's expert.
KERNEL route(const float* scores, const float* scales, const uint32_t* residents, const uint8_t* active,
             uint32_t* choices, float* probabilities, float* shares, int row_count, int expert_count, int slot_count,
             int top_k) {
  size_t row = thread_index() / WARP_SIZE;
  if (row >= row_count) return;
  scores += row * expert_count, choices += row * top_k, probabilities += row * top_k, shares += row * top_k;
  if (active && !active[row]) {
    for (int i = lane_index(); i < top_k; i += WARP_SIZE) choices[i] = NO_SLOT, probabilities[i] = shares[i] = 0;
    return;
  }
  for (int slot = lane_index(); slot < slot_count; slot += WARP_SIZE) {
    int key = get_sort_key(scores[residents[slot]]), rank = 0;
    _Pragma("unroll 8") for (int other = 0; other < slot_count; other++) {
      int other_key = get_sort_key(scores[residents[other]]);
      rank += other_key > key || (other_key == key && other < slot);
    }
    if (rank < top_k) choices[rank] = slot;
  }
  __syncwarp();
  auto get_odds = [&](int i) { return expf(scores[residents[choices[i]]] - scores[residents[choices[0]]]); };
  float total = 0;
  for (int i = lane_index(); i < top_k; i += WARP_SIZE) total += get_odds(i);
  total = reduce_lanes(total, Sum());
  for (int i = lane_index(); i < top_k; i += WARP_SIZE) {
    float probability = get_odds(i) / total;
    probabilities[i] = probability, shares[i] = probability * scales[residents[choices[i]]];
  }
}

// The scales' gradient is the sum of the rows of `dscale_terms`.
KERNEL route_backward(const float* scales, const uint32_t* residents, const uint32_t* choices,
                      const float* probabilities, const float* dshares, float* dscores, float* dscale_terms,
                      int row_count, int expert_count, int top_k) {
  size_t row = thread_index() / WARP_SIZE;
  if (row >= row_count) return;
  choices += row * top_k, probabilities += row * top_k, dshares += row * top_k;
  dscores += row * expert_count, dscale_terms += row * expert_count;
  for (int i = lane_index(); i < expert_count; i += WARP_SIZE) dscores[i] = dscale_terms[i] = 0;
  if (choices[0] == NO_SLOT) return;
  __syncwarp();
  float mean = 0;
  for (int i = lane_index(); i < top_k; i += WARP_SIZE)
    mean += probabilities[i] * dshares[i] * scales[residents[choices[i]]];
  mean = reduce_lanes(mean, Sum());
  for (int i = lane_index(); i < top_k; i += WARP_SIZE) {
    int expert = residents[choices[i]];
    dscores[expert] = probabilities[i] * (dshares[i] * scales[expert] - mean);
    dscale_terms[expert] = probabilities[i] * dshares[i];
  }
}
