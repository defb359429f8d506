// Batch-invariant matmuls: each row is summed in one order, however many rows there are. cuBLAS selects its kernel
// by shape, so a drafted or cached token would score differently from one computed alone.
//
// The warps of a block take the groups of inputs in turn, and their partial sums are added in the order of the warps.
#pragma once

#include "norm.cuh"

static_assert(MATMUL_ROWS == WARP_COUNT && MATMUL_OUTPUTS == WARP_SIZE, "each thread writes one output of a tile");

// A matmul's result, `y = x W + bias + residual`. Either addend may be null.
struct MatmulOutput {
  const float *bias, *residual;
  float* y;
  int row_count, output_count;
};

// One tile's partial sums from each warp. The padding keeps 16-byte stores free of bank conflicts.
struct __align__(16) PartialSums {
  float values[WARP_COUNT][MATMUL_ROWS][MATMUL_OUTPUTS + 4];

  INLINE void write_tile(MatmulOutput result, int first_row, int first_output) const {
    int row = first_row + warp_index(), output = first_output + lane_index();
    if (row >= result.row_count || output >= result.output_count) return;
    size_t index = size_t(row) * result.output_count + output;
    float total = result.bias ? __ldg(result.bias + output) : 0;
    float residual = result.residual ? __ldg(result.residual + index) : 0;
    UNROLL for (int warp = 0; warp < WARP_COUNT; warp++) total += values[warp][warp_index()][lane_index()];
    result.y[index] = total + residual;
  }
};

// `column` points at the first weight of this lane's output, and `stride` separates its weights.
template <class Weight>
INLINE void multiply_floats(const float* x, const Weight* column, size_t stride, int input_count, MatmulOutput result) {
  __shared__ PartialSums partials;
  __shared__ __align__(16) float inputs[WARP_COUNT][MATMUL_ROWS][WARP_SIZE];
  int first_row = blockIdx.x * MATMUL_ROWS, first_output = blockIdx.y * MATMUL_OUTPUTS;
  int own_rows = min(MATMUL_ROWS, result.row_count - first_row);
  bool has_output = first_output + lane_index() < result.output_count;
  float totals[MATMUL_ROWS] = {};
  for (int first = warp_index() * WARP_SIZE; first < input_count; first += BLOCK_SIZE) {
    float weights[WARP_SIZE];
    UNROLL for (int i = 0; i < WARP_SIZE; i++)
      weights[i] = has_output && first + i < input_count ? float(column[(first + i) * stride]) : 0;
    int input = first + lane_index();
    __syncwarp();
    UNROLL for (int row = 0; row < MATMUL_ROWS; row++)
      inputs[warp_index()][row][lane_index()] =
          row < own_rows && input < input_count ? __ldg(x + size_t(first_row + row) * input_count + input) : 0;
    __syncwarp();
    UNROLL for (int row = 0; row < MATMUL_ROWS; row++)
      if (row < own_rows)
        UNROLL for (int i = 0; i < WARP_SIZE; i++)
          totals[row] = fmaf(inputs[warp_index()][row][i], weights[i], totals[row]);
  }
  UNROLL for (int row = 0; row < MATMUL_ROWS; row++) partials.values[warp_index()][row][lane_index()] = totals[row];
  __syncthreads();
  partials.write_tile(result, first_row, first_output);
}

KERNEL matmul_f32(const float* x, const float* weights, const float* bias, const float* residual, float* y,
                  int row_count, int input_count, int output_count) {
  const float* column = weights + blockIdx.y * MATMUL_OUTPUTS + lane_index();
  multiply_floats(x, column, output_count, input_count, {bias, residual, y, row_count, output_count});
}

KERNEL matmul_bf16(const float* x, const uint8_t* packed, const float* bias, const float* residual, float* y,
                   int row_count, int input_count, int output_count) {
  size_t output = blockIdx.y * MATMUL_OUTPUTS + lane_index();
  const uint8_t* tile = packed + output / TILE * divide_up(input_count, GROUP) * PackedBlock<16>::BYTES;
  const bf16* column = reinterpret_cast<const bf16*>(tile) + output % TILE;
  multiply_floats(x, column, TILE, input_count, {bias, residual, y, row_count, output_count});
}

static_assert(GROUP == 2 * WARP_SIZE && TILE % MATMUL_OUTPUTS == 0, "the fragments below assume these sizes");

// A warp applies the Hadamard transform to one group of row `blockIdx.x`, and rounds it to 8 bits. `codes` and
// `scales` are `[group][row]`, with zeros for rows from `row_count` on. With `interleaved`, each 8 codes are stored in
// the order in which a word of 4-bit weights holds its nibbles.
//
// The input is first RMS-normalised if `norm_weight` is given, or is a gated activation if `linear` is not zero. Both
// round exactly as their own kernels do.
KERNEL quantize_rows(const float* x, const float* norm_weight, float epsilon, float linear, float cubic,
                     const float* balance, int8_t* codes, float* scales, int row_count, int input_count,
                     bool interleaved) {
  size_t row = blockIdx.x, group = blockIdx.y * WARP_COUNT + warp_index(), target = group * gridDim.x + row;
  int lane = lane_index();
  x += row * input_count * (linear ? 2 : 1);
  float halves[2] = {}, factors[2] = {}, balances[2] = {};
  UNROLL for (int half = 0; half < 2; half++) {
    int input = group * GROUP + half * WARP_SIZE + lane;
    if (row >= row_count || input >= input_count) continue;
    halves[half] = x[input], balances[half] = balance[input];
    factors[half] = norm_weight ? norm_weight[input] : linear ? x[input_count + input] : 1;
  }
  float inverse_rms = norm_weight && row < row_count ? 1 / compute_rms(x, input_count, 0, epsilon) : 1;
  if (group * GROUP >= input_count) return;
  UNROLL for (int half = 0; half < 2; half++) {
    float value = linear ? Activation(halves[half], linear, cubic).value : halves[half] * inverse_rms;
    value = __fmul_rn(value * factors[half], balances[half]);
    UNROLL for (int stride = 1; stride < WARP_SIZE; stride *= 2)
      value = __shfl_xor_sync(FULL_MASK, value, stride) + (lane & stride ? -value : value);
    halves[half] = value / 8;
  }
  float low = halves[0] + halves[1], high = halves[0] - halves[1];
  float scale = reduce_lanes(Max()(fabsf(low), fabsf(high)), Max()) / 127, inverse = scale > 1e-37f ? 1 / scale : 0;
  int column = interleaved ? (lane & ~7) | (lane & 3) << 1 | (lane >> 2 & 1) : lane;
  codes[target * GROUP + column] = __float2int_rn(low * inverse);
  codes[target * GROUP + WARP_SIZE + column] = __float2int_rn(high * inverse);
  if (lane == 0) scales[target] = scale;
}

// Selects four bytes of `low` and `high` by the four low nibbles of `selector`.
INLINE uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t bytes;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(selector));
  return bytes;
}

// This lane's share of one group of MATMUL_OUTPUTS outputs: inputs `16 * quad_lane()` onwards, for the four outputs
// from `4 * quad_index()`.
template <int BITS> struct WeightFragment {
  static constexpr int WORDS = BITS / 2;
  uint32_t words[WORDS][4];
  uint2 scales;

  INLINE void load(const uint8_t* block, int first_output) {
    int output = first_output + 4 * quad_index();
    UNROLL for (int i = 0; i < WORDS; i++) {
      uint4 word = __ldg(reinterpret_cast<const uint4*>(block + 4 * ((quad_lane() * WORDS + i) * TILE + output)));
      words[i][0] = word.x, words[i][1] = word.y, words[i][2] = word.z, words[i][3] = word.w;
    }
    scales = __ldg(reinterpret_cast<const uint2*>(block + PackedBlock<BITS>::WEIGHT_BYTES + 2 * output));
  }

  // Eight signed weights of one of the four outputs: the first or the second `half` of this lane's inputs.
  INLINE uint2 unpack(int output, int half) const {
    if constexpr (BITS == 8) {
      constexpr uint32_t ZERO_POINTS = ZERO_POINT * 0x01010101;
      return {words[2 * half][output] ^ ZERO_POINTS, words[2 * half + 1][output] ^ ZERO_POINTS};
    } else {
      uint32_t levels = words[half][output] & 0x77777777, signs = words[half][output] >> 1 & 0x44444444 | 0x32103210;
      auto look_up = [](uint32_t levels, uint32_t signs) {
        return permute_bytes(permute_bytes(CODEBOOK_0, CODEBOOK_1, levels),
                             permute_bytes(CODEBOOK_2, CODEBOOK_3, levels), signs);
      };
      return {look_up(levels, signs), look_up(levels >> 16, signs >> 16)};
    }
  }
};

// This lane's share of one group of MATMUL_ROWS quantised rows.
struct InputFragment {
  uint4 codes;
  float2 scales;

  INLINE void load(const uint4* all_codes, const float* all_scales, size_t first) {
    codes = __ldg(all_codes + first * (GROUP / 16) + lane_index());
    scales = __ldg(reinterpret_cast<const float2*>(all_scales + first) + quad_lane());
  }
};

// Integer sums start from the bits of this float, which makes each of them a float without a conversion. Its product
// with a bf16 scale is exact, so one multiply-add removes it again.
constexpr float SUM_OFFSET = 0x1.8p23f;

// Adds one group's terms to `totals`, which is `[row tile][row][output]`.
template <int BITS, int ROW_TILES>
INLINE void accumulate_group(float (&totals)[ROW_TILES][2][4], const WeightFragment<BITS>& weights,
                             const InputFragment (&inputs)[ROW_TILES]) {
  UNROLL for (int pair = 0; pair < 2; pair++) {
    uint32_t a[2][4];
    UNROLL for (int half = 0; half < 2; half++) {
      uint2 even = weights.unpack(2 * pair, half), odd = weights.unpack(2 * pair + 1, half);
      a[half][0] = even.x, a[half][1] = odd.x, a[half][2] = even.y, a[half][3] = odd.y;
    }
    float2 scales = unpack_bf16_pair(pair ? weights.scales.y : weights.scales.x);
    UNROLL for (int tile = 0; tile < ROW_TILES; tile++) {
      const InputFragment& input = inputs[tile];
      int offset = __float_as_int(SUM_OFFSET), sums[4] = {offset, offset, offset, offset};
      mma(sums, a[0], input.codes.x, input.codes.y);
      mma(sums, a[1], input.codes.z, input.codes.w);
      UNROLL for (int i = 0; i < 4; i++) {
        float scale = i / 2 ? scales.y : scales.x, &total = totals[tile][i % 2][2 * pair + i / 2];
        float term = fmaf(__int_as_float(sums[i]), scale, -SUM_OFFSET * scale);
        total = fmaf(term, i % 2 ? input.scales.y : input.scales.x, total);
      }
    }
  }
}

// A block computes ROWS rows of OUTPUTS outputs. Each warp keeps the loads of STAGES groups in flight.
template <int BITS, int ROWS, int OUTPUTS, int STAGES>
INLINE void multiply_quantized(const uint4* codes, const float* scales, const uint8_t* packed, int group_count,
                               MatmulOutput result) {
  constexpr int ROW_TILES = ROWS / MATMUL_ROWS, OUTPUT_TILES = OUTPUTS / MATMUL_OUTPUTS;
  static_assert(TILE % OUTPUTS == 0, "a block reads one packed tile");
  int first_row = blockIdx.x * ROWS, first_output = blockIdx.y * OUTPUTS, padded_rows = gridDim.x * ROWS;
  packed += size_t(first_output / TILE) * group_count * PackedBlock<BITS>::BYTES;

  WeightFragment<BITS> weights[STAGES][OUTPUT_TILES];
  InputFragment inputs[STAGES][ROW_TILES];
  auto load_stage = [&](int stage, int group) {
    if (group >= group_count) return;
    UNROLL for (int i = 0; i < OUTPUT_TILES; i++)
      weights[stage][i].load(packed + group * PackedBlock<BITS>::BYTES, first_output % TILE + i * MATMUL_OUTPUTS);
    UNROLL for (int i = 0; i < ROW_TILES; i++)
      inputs[stage][i].load(codes, scales, size_t(group) * padded_rows + first_row + i * MATMUL_ROWS);
  };
  float totals[OUTPUT_TILES][ROW_TILES][2][4] = {};
  UNROLL for (int stage = 0; stage < STAGES; stage++) load_stage(stage, warp_index() + stage * WARP_COUNT);
  for (int first = warp_index(); first < group_count; first += STAGES * WARP_COUNT) {
    UNROLL for (int stage = 0; stage < STAGES; stage++) {
      int group = first + stage * WARP_COUNT;
      if (group >= group_count) break;
      UNROLL for (int i = 0; i < OUTPUT_TILES; i++) accumulate_group(totals[i], weights[stage][i], inputs[stage]);
      load_stage(stage, group + STAGES * WARP_COUNT);
    }
  }

  constexpr int BATCH = ROW_TILES < 4 ? ROW_TILES : 4;
  __shared__ PartialSums partials[BATCH];
  UNROLL for (int first = 0; first < OUTPUT_TILES * ROW_TILES; first += BATCH) {
    int output_tile = first / ROW_TILES, row_tile = first % ROW_TILES;
    if (first > 0) __syncthreads();
    UNROLL for (int i = 0; i < 2 * BATCH; i++) {
      const float(&sums)[4] = totals[output_tile][row_tile + i / 2][i % 2];
      *reinterpret_cast<float4*>(&partials[i / 2].values[warp_index()][2 * quad_lane() + i % 2][4 * quad_index()]) = {
          sums[0], sums[1], sums[2], sums[3]};
    }
    __syncthreads();
    UNROLL for (int i = 0; i < BATCH; i++)
      partials[i].write_tile(result, first_row + (row_tile + i) * MATMUL_ROWS, first_output + output_tile * MATMUL_OUTPUTS);
  }
}

#define QUANTIZED_MATMUL(NAME, BLOCKS, BITS, ROWS, OUTPUTS, STAGES)                                                  \
  KERNEL_WITH_OCCUPANCY(BLOCKS) NAME(const uint4* codes, const float* scales, const uint8_t* packed,                 \
                                     const float* bias, const float* residual, float* y, int row_count,              \
                                     int group_count, int output_count) {                                            \
    multiply_quantized<BITS, ROWS, OUTPUTS, STAGES>(codes, scales, packed, group_count,                              \
                                                    {bias, residual, y, row_count, output_count});                   \
  }

QUANTIZED_MATMUL(matmul_q4_decode, 2, 4, MATMUL_ROWS, MATMUL_OUTPUTS, 4)
QUANTIZED_MATMUL(matmul_q8_decode, 2, 8, MATMUL_ROWS, MATMUL_OUTPUTS, 3)
QUANTIZED_MATMUL(matmul_q4_prefill, 1, 4, PREFILL_ROWS, PREFILL_OUTPUTS, 2)
QUANTIZED_MATMUL(matmul_q8_prefill, 1, 8, PREFILL_ROWS, PREFILL_OUTPUTS, 2)
