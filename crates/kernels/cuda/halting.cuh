// Adaptive depth, as src/halting.rs defines it. A thread has one position.
#pragma once

#include "common.cuh"

// The three old states are null before the first step.
KERNEL update_halting(const float* probabilities, const float* old_remaining, const uint8_t* old_active,
                      const uint8_t* old_step_counts, float* remaining, uint8_t* active, uint8_t* step_counts,
                      int count, float min_remaining) {
  size_t i = thread_index();
  if (i >= count) return;
  step_counts[i] = old_remaining ? old_step_counts[i] + old_active[i] : 1;
  remaining[i] = (old_remaining ? old_remaining[i] : 1) * (1 - probabilities[i]);
  active[i] = remaining[i] > min_remaining;
}

// `losses`, `probabilities` and their gradients have `computed_steps` rows, of which the last stands for every later
// step. `scratch` has `step_count` rows.
KERNEL ponder_loss(const float* losses, const float* probabilities, float* expected_losses, float* objectives,
                   float* dlosses, float* dprobabilities, float2* scratch, int count, int computed_steps,
                   int step_count, float min_prior, float max_prior, float halted_share, float prior_weight,
                   float epsilon) {
  size_t position = thread_index();
  if (position >= count) return;
  auto get_index = [&](int step) { return size_t(min(step, computed_steps - 1)) * count + position; };
  for (int step = 0; step < computed_steps; step++) dlosses[get_index(step)] = dprobabilities[get_index(step)] = 0;

  float remaining = 1, prior_remaining = 1, expected = 0, divergence = 0;
  for (int step = 0; step < step_count; step++) {
    size_t index = get_index(step);
    bool is_last = step + 1 == step_count;
    float loss = losses[index], stop = is_last ? remaining : remaining * probabilities[index];
    float prior_stop = is_last ? prior_remaining : prior_remaining * (min_prior + (max_prior - min_prior) * expf(-loss));
    float log_ratio = logf(stop + epsilon) - logf(prior_stop + epsilon);
    expected += stop * loss, divergence += stop * log_ratio;
    dlosses[index] += (1 - halted_share) * stop;
    float dstop = (1 - halted_share) * loss + prior_weight * (log_ratio + stop / (stop + epsilon));
    scratch[size_t(step) * count + position] = {remaining, dstop};
    remaining -= stop, prior_remaining -= prior_stop;
  }
  size_t last = get_index(computed_steps - 1);
  dlosses[last] += halted_share;
  expected_losses[position] = expected = (1 - halted_share) * expected + halted_share * losses[last];
  objectives[position] = expected + prior_weight * divergence;

  // The gradient of the probability that remains after each step.
  float dremaining = scratch[size_t(step_count - 1) * count + position].y;
  for (int step = step_count - 2; step >= 0; step--) {
    float2 saved = scratch[size_t(step) * count + position];
    dprobabilities[get_index(step)] += saved.x * (saved.y - dremaining);
    dremaining += probabilities[get_index(step)] * (saved.y - dremaining);
  }
}
