// The expert mixture. Its assignments of a row to a slot are sorted by slot, so that each expert's rows are
// contiguous, with no padding and none dropped. Only the GPU knows their counts: a block finds its work in `offsets`.
#pragma once

#include "gemm.cuh"

// A stable counting sort, with a block for each slot and a last one for NO_SLOT. It writes the first sorted row of
// each slot to `offsets`, and that of each assignment to `destinations`.
KERNEL sort_assignments(const uint32_t* choices, uint32_t* offsets, uint32_t* destinations, int count) {
  __shared__ int lower_counts[WARP_COUNT], own_counts[WARP_COUNT];
  uint32_t slot = blockIdx.x, last_slot = gridDim.x - 1;
  int length = divide_up(count, BLOCK_SIZE) * WARP_SIZE, first = warp_index() * length + lane_index();
  auto get_slot = [&](int i) { return first + i < count ? min(choices[first + i], last_slot) : NO_SLOT; };
  int lower_count = 0, own_count = 0;
  _Pragma("unroll 8") for (int i = 0; i < length; i += WARP_SIZE)
    lower_count += get_slot(i) < slot, own_count += get_slot(i) == slot;
  lower_count = __reduce_add_sync(FULL_MASK, lower_count), own_count = __reduce_add_sync(FULL_MASK, own_count);
  if (lane_index() == 0) lower_counts[warp_index()] = lower_count, own_counts[warp_index()] = own_count;
  __syncthreads();
  int next = 0;
  for (int warp = 0; warp < WARP_COUNT; warp++) next += lower_counts[warp] + (warp < warp_index() ? own_counts[warp] : 0);
  if (threadIdx.x == 0) offsets[slot] = next;
  _Pragma("unroll 4") for (int i = 0; i < length; i += WARP_SIZE) {
    bool is_own = get_slot(i) == slot;
    unsigned matches = __ballot_sync(FULL_MASK, is_own);
    if (is_own) destinations[first + i] = slot == last_slot ? NO_SLOT : next + __popc(matches & (1u << lane_index()) - 1);
    next += __popc(matches);
  }
}

// A warp copies one assignment's row of `x` to its sorted row.
KERNEL scatter_rows(const float* x, const uint32_t* destinations, bf16* sorted, int count, int width, int top_k) {
  size_t assignment = thread_index() / WARP_SIZE;
  if (assignment >= count || destinations[assignment] == NO_SLOT) return;
  x += assignment / top_k * width, sorted += size_t(destinations[assignment]) * width;
  _Pragma("unroll 8") for (int i = lane_index(); i < width; i += WARP_SIZE) sorted[i] = __ldg(x + i);
}

// A thread sums one value over the sorted rows of one row. `shares`, which weights them, and `residual` may be null.
KERNEL gather_rows(const float* sorted, const uint32_t* destinations, const float* shares, const float* residual,
                   float* y, int width, int top_k) {
  int column = blockIdx.y * BLOCK_SIZE + threadIdx.x;
  if (column >= width) return;
  float sum = 0;
  _Pragma("unroll 4") for (int i = blockIdx.x * top_k; i < (blockIdx.x + 1) * top_k; i++)
    if (destinations[i] != NO_SLOT) sum += (shares ? shares[i] : 1) * sorted[size_t(destinations[i]) * width + column];
  size_t index = size_t(blockIdx.x) * width + column;
  y[index] = residual ? residual[index] + sum : sum;
}

// N consecutive bf16 values, which one instruction loads or stores.
template <int N> struct __align__(2 * N) Vector {
  bf16 values[N];
};

// Calls `visit(Vector<N>(), column)` for this thread's share of a row, with the widest N that `width` allows.
template <class Visit> INLINE void for_each_vector(int width, Visit visit) {
  if (width % CHUNK == 0) {
    for (int column = CHUNK * threadIdx.x; column < width; column += CHUNK * BLOCK_SIZE) visit(Vector<CHUNK>(), column);
  } else {
    for (int column = threadIdx.x; column < width; column += BLOCK_SIZE) visit(Vector<1>(), column);
  }
}

// A block applies SwiGLU to one assignment's sorted row.
KERNEL expert_swiglu(const bf16* projected, const uint32_t* destinations, bf16* hidden, int hidden_size) {
  size_t row = destinations[blockIdx.x];
  if (row == NO_SLOT) return;
  projected += row * 2 * hidden_size, hidden += row * hidden_size;
  for_each_vector(hidden_size, [&](auto result, int column) {
    using V = decltype(result);
    V gates = *reinterpret_cast<const V*>(projected + column);
    V ups = *reinterpret_cast<const V*>(projected + hidden_size + column);
    UNROLL for (int i = 0; i < sizeof(V) / sizeof(bf16); i++)
      result.values[i] = Activation(gates.values[i]).value * float(ups.values[i]);
    *reinterpret_cast<V*>(hidden + column) = result;
  });
}

// Works in place, since these are a step's largest buffers. `projected` becomes its own gradient, and `hidden` goes
// from the gradient of the hidden values to those values times their share.
KERNEL expert_swiglu_backward(bf16* projected, bf16* hidden, const uint32_t* destinations, const float* shares,
                              float* dshares, int hidden_size) {
  size_t row = destinations[blockIdx.x];
  float share = shares[blockIdx.x], dshare = 0;
  projected += row * 2 * hidden_size, hidden += row * hidden_size;
  for_each_vector(row == NO_SLOT ? 0 : hidden_size, [&](auto vector, int column) {
    using V = decltype(vector);
    V *gate_address = reinterpret_cast<V*>(projected + column), *hidden_address = reinterpret_cast<V*>(hidden + column);
    V *up_address = reinterpret_cast<V*>(projected + hidden_size + column);
    V gates = *gate_address, ups = *up_address, units = *hidden_address;
    UNROLL for (int i = 0; i < sizeof(V) / sizeof(bf16); i++) {
      Activation gate(gates.values[i]);
      float up = ups.values[i], unit = gate.value * up, dunit = units.values[i];
      dshare += unit * dunit;
      units.values[i] = unit * share;
      gates.values[i] = dunit * share * up * gate.derivative;
      ups.values[i] = dunit * share * gate.value;
    }
    *gate_address = gates, *up_address = ups, *hidden_address = units;
  });
  dshare = reduce_block(dshare, Sum());
  if (threadIdx.x == 0) dshares[blockIdx.x] = dshare;
}

// Multiplies each sorted row by the matrix at `matrix_offset` in its expert, or by that matrix's transpose.
template <bool TRANSPOSE>
INLINE void multiply_by_experts(const bf16* x, const bf16* const* experts, const uint32_t* offsets, void* y,
                                bool y_is_bf16, int slot_count, int matrix_offset, int input_count, int output_count) {
  // The blocks of one row tile are consecutive, so that its rows stay in cache.
  int column_tiles = divide_up(output_count, GEMM_TILE), tile = blockIdx.x / column_tiles, slot = 0;
  for (; slot < slot_count; slot++) {
    int tile_count = divide_up(offsets[slot + 1] - offsets[slot], GEMM_TILE);
    if (tile < tile_count) break;
    tile -= tile_count;
  }
  if (slot == slot_count) return;
  size_t first = offsets[slot];
  Matrix rows = {x + first * input_count, int(offsets[slot + 1] - first), input_count};
  Matrix weights = {experts[slot] + matrix_offset, TRANSPOSE ? output_count : input_count,
                    TRANSPOSE ? input_count : output_count};
  GemmOutput output = {static_cast<char*>(y) + first * output_count * (y_is_bf16 ? sizeof(bf16) : sizeof(float)),
                       y_is_bf16 ? GemmOutput::STORE_BF16 : GemmOutput::STORE_F32};
  multiply_block<false, TRANSPOSE>(rows, weights, tile * GEMM_TILE, blockIdx.x % column_tiles * GEMM_TILE, output);
}

KERNEL_WITH_OCCUPANCY(2) expert_matmul(const bf16* x, const bf16* const* experts, const uint32_t* offsets, void* y,
                                       bool y_is_bf16, int slot_count, int matrix_offset, int input_count,
                                       int output_count) {
  multiply_by_experts<false>(x, experts, offsets, y, y_is_bf16, slot_count, matrix_offset, input_count, output_count);
}

KERNEL_WITH_OCCUPANCY(2) expert_matmul_transposed(const bf16* x, const bf16* const* experts, const uint32_t* offsets,
                                                  void* y, bool y_is_bf16, int slot_count, int matrix_offset,
                                                  int input_count, int output_count) {
  multiply_by_experts<true>(x, experts, offsets, y, y_is_bf16, slot_count, matrix_offset, input_count, output_count);
}

// Adds to the gradient of the matrix at `matrix_offset` in each expert.
KERNEL_WITH_OCCUPANCY(2) expert_weight_gradient(const bf16* x, const bf16* dy, float* const* gradients,
                                                const uint32_t* offsets, int matrix_offset, int input_count,
                                                int output_count) {
  size_t first = offsets[blockIdx.z];
  int row_count = offsets[blockIdx.z + 1] - first;
  if (row_count == 0) return;
  multiply_block<true, false>({x + first * input_count, row_count, input_count},
                              {dy + first * output_count, row_count, output_count}, blockIdx.x * GEMM_TILE,
                              blockIdx.y * GEMM_TILE, {gradients[blockIdx.z] + matrix_offset, GemmOutput::ADD_F32});
}
