// A step of AdamW, and the norm by which its gradients are clipped.
#pragma once

#include "common.cuh"

// `new_weights` may be `weights`. An expert's bf16 copy, `rounded`, is updated in the same pass.
KERNEL adamw(const float* weights, const float* first, const float* second, const float* gradient, float* new_weights,
             float* new_first, float* new_second, bf16* rounded, int count, float rate, float first_beta,
             float second_beta, float first_bias, float second_bias, float epsilon, float decay, float clip) {
  size_t i = thread_index();
  if (i >= count) return;
  float g = gradient[i] * clip, weight = weights[i];
  float mean = first_beta * first[i] + (1 - first_beta) * g;
  float square = second_beta * second[i] + (1 - second_beta) * g * g;
  weight -= rate * (mean * first_bias / (sqrtf(square * second_bias) + epsilon) + decay * weight);
  new_weights[i] = weight, new_first[i] = mean, new_second[i] = square;
  if (rounded) rounded[i] = weight;
}

KERNEL round_weights(const float* weights, bf16* rounded, int count) {
  if (thread_index() < count) rounded[thread_index()] = weights[thread_index()];
}

// `blockIdx.y` is the tensor, and `offsets` is as for `gather_bytes`. Each block writes one partial sum.
KERNEL sum_squares(const float* const* tensors, const int64_t* offsets, float* sums) {
  const float* values = tensors[blockIdx.y];
  size_t count = (offsets[blockIdx.y + 1] - offsets[blockIdx.y]) / sizeof(float);
  float sum = 0;
  _Pragma("unroll 8") for (size_t i = thread_index(); i < count; i += gridDim.x * BLOCK_SIZE) sum += values[i] * values[i];
  sum = reduce_block(sum, Sum());
  if (threadIdx.x == 0) sums[blockIdx.y * gridDim.x + blockIdx.x] = sum;
}
