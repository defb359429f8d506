// One GEMM_TILE by GEMM_TILE block of a bf16 GEMM on the tensor cores, with sums in f32. Asynchronous copies fill
// GEMM_STAGES stages of shared memory ahead of the multiplication.
#pragma once

#include <cuda_pipeline.h>

#include "common.cuh"

// Values in one 16-byte copy.
constexpr int CHUNK = 8;
constexpr int PANEL_VALUES = GEMM_TILE * GEMM_DEPTH;
// The share of a block that one warp computes.
constexpr int WARP_ROWS = 64, WARP_COLUMNS = 32;
// The row stride of the result in shared memory, which keeps its stores free of bank conflicts.
constexpr int RESULT_STRIDE = GEMM_TILE + 8;

static_assert(WARP_ROWS * WARP_COLUMNS * WARP_COUNT == GEMM_TILE * GEMM_TILE, "the warps cover the block");
static_assert(GEMM_SHARED_BYTES == GEMM_STAGES * 2 * PANEL_VALUES * sizeof(bf16), "shared memory holds every stage");
static_assert(GEMM_SHARED_BYTES >= GEMM_TILE * RESULT_STRIDE * sizeof(float), "shared memory holds the result");

// Row-major.
struct Matrix {
  const bf16* values;
  int row_count, column_count;
};

// One operand's share of a stage. With DEPTH_CONTIGUOUS its rows run along the depth, and otherwise across it.
template <bool DEPTH_CONTIGUOUS> struct Panel {
  static constexpr int WIDTH = DEPTH_CONTIGUOUS ? GEMM_DEPTH : GEMM_TILE, ROW_CHUNKS = WIDTH / CHUNK;
  static constexpr int ROWS_PER_PASS = BLOCK_SIZE / ROW_CHUNKS, PASSES = PANEL_VALUES / CHUNK / BLOCK_SIZE;

  // Chunks are swizzled, so that one column of 8 rows covers all banks.
  static INLINE int get_offset(int row, int chunk) { return row * WIDTH + (chunk ^ (row & 7)) * CHUNK; }

  // Whatever lies outside the matrix reads as zero.
  static INLINE void fetch(bf16* panel, Matrix matrix, int first, int depth) {
    int panel_row = threadIdx.x / ROW_CHUNKS, chunk = threadIdx.x % ROW_CHUNKS;
    int row = (DEPTH_CONTIGUOUS ? first : depth) + panel_row, column = (DEPTH_CONTIGUOUS ? depth : first) + chunk * CHUNK;
    const bf16* source = matrix.values + size_t(row) * matrix.column_count + column;
    bf16* target = panel + get_offset(panel_row, chunk);
    if (matrix.column_count % CHUNK == 0 && uintptr_t(matrix.values) % sizeof(uint4) == 0) {
      UNROLL for (int pass = 0; pass < PASSES; pass++) {
        bool inside = row + pass * ROWS_PER_PASS < matrix.row_count && column < matrix.column_count;
        const bf16* address = inside ? source + pass * ROWS_PER_PASS * matrix.column_count : matrix.values;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                         uint32_t(__cvta_generic_to_shared(target + pass * ROWS_PER_PASS * WIDTH))),
                     "l"(address), "r"(inside ? 16 : 0));
      }
      return;
    }
    _Pragma("unroll 1") for (int i = 0; i < PASSES * CHUNK; i++) {
      int row_offset = i / CHUNK * ROWS_PER_PASS;
      bool inside = row + row_offset < matrix.row_count && column + i % CHUNK < matrix.column_count;
      target[row_offset * WIDTH + i % CHUNK] = inside ? source[row_offset * matrix.column_count + i % CHUNK] : bf16(0.f);
    }
  }

  // A 16 x 16 fragment, as four 8 x 8 matrices: two at `depth`, and then two at `depth + 8`.
  static INLINE void load(uint32_t (&fragment)[4], const bf16* panel, int first, int depth) {
    int row = lane_index() % 8;
    first += lane_index() / 8 % 2 * 8, depth += lane_index() / 16 * 8;
    int offset = DEPTH_CONTIGUOUS ? get_offset(first + row, depth / CHUNK) : get_offset(depth + row, first / CHUNK);
#define LOAD_MATRICES(MODIFIER)                                                                \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" MODIFIER ".shared.b16 {%0, %1, %2, %3}, [%4];"  \
               : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])    \
               : "r"(uint32_t(__cvta_generic_to_shared(panel + offset))))
    if constexpr (DEPTH_CONTIGUOUS) LOAD_MATRICES("");
    else LOAD_MATRICES(".trans");
#undef LOAD_MATRICES
  }
};

// Where a GEMM's result goes: a row-major matrix of bf16 or of f32, to which f32 may be added.
struct GemmOutput {
  enum Mode { STORE_BF16, STORE_F32, ADD_F32 };
  void* values;
  Mode mode;

  // Writes the first `count` of four consecutive values.
  INLINE void write(size_t index, float4 sums, int count) const {
    bf16* rounded = static_cast<bf16*>(values) + index;
    float* exact = static_cast<float*>(values) + index;
    if (count >= 4 && mode == STORE_BF16 && uintptr_t(rounded) % sizeof(uint2) == 0) {
      *reinterpret_cast<uint2*>(rounded) = {pack_pair<bf16>(sums.x, sums.y), pack_pair<bf16>(sums.z, sums.w)};
    } else if (count >= 4 && mode != STORE_BF16 && uintptr_t(exact) % sizeof(float4) == 0) {
      float4 old = mode == ADD_F32 ? *reinterpret_cast<float4*>(exact) : float4{};
      *reinterpret_cast<float4*>(exact) = {old.x + sums.x, old.y + sums.y, old.z + sums.z, old.w + sums.w};
    } else {
      float parts[] = {sums.x, sums.y, sums.z, sums.w};
      UNROLL for (int i = 0; i < 4; i++) {
        if (i >= count) break;
        if (mode == STORE_BF16) rounded[i] = parts[i];
        else exact[i] = (mode == ADD_F32 ? exact[i] : 0) + parts[i];
      }
    }
  }
};

// Computes the block of `left * right` that starts at `first_row` and `first_column`.
template <bool TRANSPOSE_LEFT, bool TRANSPOSE_RIGHT>
INLINE void multiply_block(Matrix left, Matrix right, int first_row, int first_column, GemmOutput output) {
  using LeftPanel = Panel<!TRANSPOSE_LEFT>;
  using RightPanel = Panel<TRANSPOSE_RIGHT>;
  extern __shared__ __align__(128) bf16 panels[];
  int row_count = TRANSPOSE_LEFT ? left.column_count : left.row_count;
  int column_count = TRANSPOSE_RIGHT ? right.row_count : right.column_count;
  int step_count = divide_up(TRANSPOSE_LEFT ? left.row_count : left.column_count, GEMM_DEPTH);
  int warp_row = warp_index() / 4 * WARP_ROWS, warp_column = warp_index() % 4 * WARP_COLUMNS;

  auto get_stage = [&](int step) { return panels + step % GEMM_STAGES * 2 * PANEL_VALUES; };
  auto fetch_stage = [&](int step) {
    if (step < step_count) {
      LeftPanel::fetch(get_stage(step), left, first_row, step * GEMM_DEPTH);
      RightPanel::fetch(get_stage(step) + PANEL_VALUES, right, first_column, step * GEMM_DEPTH);
    }
    __pipeline_commit();
  };
  float sums[WARP_ROWS / 16][WARP_COLUMNS / 8][4] = {};
  for (int step = 1 - GEMM_STAGES; step < step_count; step++) {
    if (step >= 0) {
      __pipeline_wait_prior(GEMM_STAGES - 2);
      __syncthreads();
    }
    fetch_stage(step + GEMM_STAGES - 1);
    if (step < 0 || first_row + warp_row >= row_count) continue;
    const bf16* stage = get_stage(step);
    UNROLL for (int depth = 0; depth < GEMM_DEPTH; depth += 16) {
      uint32_t a[4], b[WARP_COLUMNS / 16][4];
      UNROLL for (int j = 0; j < WARP_COLUMNS / 16; j++)
        RightPanel::load(b[j], stage + PANEL_VALUES, warp_column + 16 * j, depth);
      UNROLL for (int i = 0; i < WARP_ROWS / 16; i++) {
        LeftPanel::load(a, stage, warp_row + 16 * i, depth);
        UNROLL for (int j = 0; j < WARP_COLUMNS / 8; j++) mma<bf16>(sums[i][j], a, b[j / 2][j % 2], b[j / 2][j % 2 + 2]);
      }
    }
  }

  // The result passes through shared memory, so that each warp writes whole rows.
  float* result = reinterpret_cast<float*>(panels);
  __syncthreads();
  UNROLL for (int i = 0; i < WARP_ROWS / 8; i++)
    UNROLL for (int j = 0; j < WARP_COLUMNS / 8; j++) {
      int row = warp_row + 8 * i + quad_index(), column = warp_column + 8 * j + 2 * quad_lane();
      *reinterpret_cast<float2*>(result + row * RESULT_STRIDE + column) = {sums[i / 2][j][i % 2 * 2],
                                                                           sums[i / 2][j][i % 2 * 2 + 1]};
    }
  __syncthreads();
  int column = 4 * lane_index();
  _Pragma("unroll 4") for (int row = warp_index(); row < min(GEMM_TILE, row_count - first_row); row += WARP_COUNT)
    output.write(size_t(first_row + row) * column_count + first_column + column,
                 *reinterpret_cast<float4*>(result + row * RESULT_STRIDE + column), column_count - first_column - column);
}
