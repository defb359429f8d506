// Flash attention on the tensor cores, and its backward pass. The attention weights stay in registers.
//
// A block has ATTENTION_TILE positions of one head, and one slice of its columns. Its warps take the other side's
// tiles in turn, counted from the start of the text, so a row's result does not depend on where its chunk began.
#pragma once

#include "common.cuh"

static_assert(ATTENTION_TILE == 16 && HEAD_SLICE == 64, "the fragments below assume these sizes");

// Queries are stored in rows of every query head, and keys and values in rows of every key head and then every value
// head. Each head has `padded_size` values.
struct Attention : AttentionShape {
  // A CUDA graph's parameters are fixed, so it passes `start` in memory as `position`.
  INLINE Attention(AttentionShape shape, const uint32_t* position = nullptr) : AttentionShape(shape) {
    if (position) start = *position;
  }

  INLINE int query_stride() const { return head_count * padded_size; }
  INLINE int key_stride() const { return 2 * kv_head_count * padded_size; }
  INLINE int total_heads() const { return head_count + 2 * kv_head_count; }
  INLINE int group_size() const { return head_count / kv_head_count; }
  INLINE float scale() const { return 1 / sqrtf(head_size); }

  INLINE bool is_visible(int row, int key) const {
    return row < row_count && key < start + (causal ? row + 1 : row_count) && (!window || start + row - key < window);
  }

  // The range of keys that the query tile at `first` may see, and of queries that may see the key tile at `first`.
  INLINE int2 get_key_range(int first) const {
    return {window ? max(0, start + first + 1 - window) : 0,
            start + (causal ? min(row_count, first + ATTENTION_TILE) : row_count)};
  }
  INLINE int2 get_query_range(int first) const {
    return {causal ? first : 0, window ? min(row_count, first + ATTENTION_TILE + min(window, row_count)) : row_count};
  }
};

template <class Visit> INLINE void for_each_warp_tile(int2 range, Visit visit) {
  int first = range.x / ATTENTION_TILE;
  for (int tile = first + (warp_index() - first & WARP_COUNT - 1); tile * ATTENTION_TILE < range.y; tile += WARP_COUNT)
    visit(tile * ATTENTION_TILE);
}

// One value of a head after RoPE, or after its inverse when `direction` is -1.
INLINE float apply_rope(const float* head, int column, int head_size, const float* angles, float direction) {
  int pair_count = head_size / 2, pair = column % pair_count;
  float sine = angles[pair_count + pair] * direction;
  return head[column] * angles[pair] + (column < pair_count ? -head[column + pair_count] : head[pair]) * sine;
}

// Applies RoPE, rounds to T and pads. It also zeroes the rows that follow, so that a last tile can be read whole.
template <class T> INLINE void split_qkv(const float* qkv, const float* rope, T* queries, T* keys, Attention a) {
  int index = blockIdx.y * BLOCK_SIZE + threadIdx.x, head = index / a.padded_size, column = index % a.padded_size;
  size_t row = blockIdx.x;
  if (head >= a.total_heads()) return;
  float value = 0;
  if (row < a.row_count && column < a.head_size) {
    const float* source = qkv + (row * a.total_heads() + head) * a.head_size;
    bool rotates = rope && head < a.head_count + a.kv_head_count;
    value = rotates ? apply_rope(source, column, a.head_size, rope + (a.start + row) * a.head_size, 1) : source[column];
  }
  if (head < a.head_count) queries[row * a.query_stride() + index] = value;
  else keys[(a.start + row) * a.key_stride() + index - a.query_stride()] = value;
}

// A warp rounds and pads one head of one row of `dy` as the queries are, and writes its dot product with `y`.
KERNEL prepare_attention_gradient(const float* y, const float* dy, bf16* padded_dy, float* deltas, AttentionShape a) {
  size_t index = thread_index() / WARP_SIZE, row = index / a.head_count;
  if (row >= a.row_count + ATTENTION_TILE) return;
  float delta = 0;
  for (int column = lane_index(); column < a.padded_size; column += WARP_SIZE) {
    bool inside = row < a.row_count && column < a.head_size;
    float value = inside ? dy[index * a.head_size + column] : 0;
    padded_dy[index * a.padded_size + column] = value;
    if (inside) delta += value * y[index * a.head_size + column];
  }
  delta = reduce_lanes(delta, Sum());
  if (lane_index() == 0 && row < a.row_count) deltas[index] = delta;
}

KERNEL rope_backward(const float* gradient, const float* rope, float* dqkv, AttentionShape shape) {
  Attention a(shape);
  int index = blockIdx.y * BLOCK_SIZE + threadIdx.x, head = index / a.head_size, column = index % a.head_size;
  if (head >= a.total_heads()) return;
  size_t row = blockIdx.x, first = (row * a.total_heads() + head) * a.head_size;
  bool rotates = head < a.head_count + a.kv_head_count;
  dqkv[first + column] =
      rotates ? apply_rope(gradient + first, column, a.head_size, rope + row * a.head_size, -1) : gradient[first + column];
}

// A 16 x 16 tile of scores. `[half][i]` is at row `get_row(i)` and column `get_column(half, i)`.
struct Scores {
  float values[2][4] = {};

  static INLINE int get_row(int i) { return quad_index() + i / 2 * 8; }
  static INLINE int get_column(int half, int i) { return 8 * half + 2 * quad_lane() + i % 2; }
};

// One slice of a tile's rows. A lane has rows `quad_index()` and `quad_index() + 8`, and in each the 8 columns from
// `8 * quad_lane()` of both halves of the slice. A dot product does not depend on that order.
struct HeadFragment {
  uint32_t words[2][8];
};

// One tile of one head's rows, with the block's own slice in registers.
template <class T> struct HeadTile {
  const T* first;
  int stride;
  HeadFragment own_slice;

  INLINE HeadTile(const T* head, int stride, int first_row)
      : first(head + size_t(first_row + quad_index()) * stride + 8 * quad_lane()), stride(stride),
        own_slice(load_slice(blockIdx.z)) {}

  INLINE HeadFragment load_slice(int slice) const {
    HeadFragment fragment;
    UNROLL for (int i = 0; i < 4; i++) {
      uint4 word = __ldg(reinterpret_cast<const uint4*>(first + i / 2 * 8 * stride + slice * HEAD_SLICE + i % 2 * 32));
      uint32_t* words = &fragment.words[i / 2][i % 2 * 4];
      words[0] = word.x, words[1] = word.y, words[2] = word.z, words[3] = word.w;
    }
    return fragment;
  }

  // The dot product of each of these rows with each of `other`.
  INLINE Scores dot(const HeadTile& other) const {
    Scores scores;
    auto add_slice = [&](const HeadFragment& left, const HeadFragment& right) {
      UNROLL for (int i = 0; i < 8; i += 2) {
        uint32_t a[4] = {left.words[0][i], left.words[1][i], left.words[0][i + 1], left.words[1][i + 1]};
        UNROLL for (int half = 0; half < 2; half++)
          mma<T>(scores.values[half], a, right.words[half][i], right.words[half][i + 1]);
      }
    };
    add_slice(own_slice, other.own_slice);
    _Pragma("unroll 1") for (int slice = 0; slice < gridDim.z; slice++)
      if (slice != blockIdx.z) add_slice(load_slice(slice), other.load_slice(slice));
    return scores;
  }
};

INLINE uint32_t transpose_matrix(uint32_t word) {
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
  return word;
}

// Each warp's sums for the block's tile. The padding spreads a column over the banks.
struct __align__(16) WarpResults {
  float values[WARP_COUNT][ATTENTION_TILE][HEAD_SLICE + 4];
};

// A warp's sums for one slice of a tile, in the order of HeadFragment.
struct Accumulator {
  float sums[8][4] = {};

  // Adds `weights` times the rows of `tile`.
  template <class T> INLINE void add_product(const Scores& weights, const HeadTile<T>& tile) {
    uint32_t a[4];
    UNROLL for (int i = 0; i < 4; i++)
      a[i] = pack_pair<T>(weights.values[i / 2][i % 2 * 2], weights.values[i / 2][i % 2 * 2 + 1]);
    UNROLL for (int i = 0; i < 8; i++)
      mma<T>(sums[i], a, transpose_matrix(tile.own_slice.words[0][i]), transpose_matrix(tile.own_slice.words[1][i]));
  }

  INLINE void scale_rows(const float (&factors)[2]) {
    UNROLL for (int i = 0; i < 32; i++) sums[i / 4][i % 4] *= factors[i / 2 % 2];
  }

  // Sums over the warps, and writes the block's tile of `head` to `output`, whose rows have `head_count` heads.
  INLINE void write(WarpResults& results, float* output, int head, int head_count, Attention a) const {
    __syncthreads();
    UNROLL for (int i = 0; i < 8; i += 2)
      UNROLL for (int j = 0; j < 4; j += 2) {
        int column = i / 4 * 32 + 8 * quad_lane() + i % 4 * 2;
        *reinterpret_cast<float4*>(&results.values[warp_index()][Scores::get_row(j)][column]) = {
            sums[i][j], sums[i][j + 1], sums[i + 1][j], sums[i + 1][j + 1]};
      }
    __syncthreads();
    for (int i = threadIdx.x; i < ATTENTION_TILE * HEAD_SLICE; i += BLOCK_SIZE) {
      size_t row = blockIdx.x * ATTENTION_TILE + i / HEAD_SLICE, column = blockIdx.z * HEAD_SLICE + i % HEAD_SLICE;
      if (row >= a.row_count || column >= a.head_size) continue;
      float sum = 0;
      UNROLL for (int warp = 0; warp < WARP_COUNT; warp++) sum += results.values[warp][i / HEAD_SLICE][i % HEAD_SLICE];
      output[(row * head_count + head) * a.head_size + column] = sum;
    }
  }
};

// Writes `y`, and each row's and head's log-sum-exp if `log_totals` is given.
template <class T> INLINE void attend(const T* queries, const T* keys, float* y, float* log_totals, Attention a) {
  __shared__ WarpResults results;
  __shared__ float2 statistics[ATTENTION_TILE][WARP_COUNT];
  int first_row = blockIdx.x * ATTENTION_TILE, head = blockIdx.y;
  keys += head / a.group_size() * a.padded_size;
  HeadTile<T> q(queries + head * a.padded_size, a.query_stride(), first_row);
  Accumulator output;
  float scale = a.scale(), maxima[2] = {LOWEST, LOWEST}, totals[2] = {}, factors[2];

  for_each_warp_tile(a.get_key_range(first_row), [&](int first_key) {
    HeadTile<T> k(keys, a.key_stride(), first_key), v(keys + a.kv_head_count * a.padded_size, a.key_stride(), first_key);
    Scores scores = q.dot(k);
    float new_maxima[2] = {maxima[0], maxima[1]};
    UNROLL for (int i = 0; i < 8; i++) {
      float& score = scores.values[i / 4][i % 4];
      bool visible = a.is_visible(first_row + Scores::get_row(i % 4), first_key + Scores::get_column(i / 4, i));
      score = visible ? score * scale : -INFINITY;
      new_maxima[i / 2 % 2] = fmaxf(new_maxima[i / 2 % 2], score);
    }
    UNROLL for (int row = 0; row < 2; row++) {
      float maximum = reduce_lanes<4>(new_maxima[row], Max());
      factors[row] = __expf(maxima[row] - maximum);
      maxima[row] = maximum, totals[row] *= factors[row];
    }
    UNROLL for (int i = 0; i < 8; i++) {
      float& score = scores.values[i / 4][i % 4];
      totals[i / 2 % 2] += score = __expf(score - maxima[i / 2 % 2]);
    }
    output.scale_rows(factors);
    output.add_product(scores, v);
  });

  UNROLL for (int row = 0; row < 2; row++) {
    float total = reduce_lanes<4>(totals[row], Sum());
    if (quad_lane() == 0) statistics[Scores::get_row(2 * row)][warp_index()] = {maxima[row], total};
  }
  __syncthreads();
  UNROLL for (int row = 0; row < 2; row++) {
    int tile_row = Scores::get_row(2 * row);
    float maximum = LOWEST, total = 0;
    for (float2 warp : statistics[tile_row]) maximum = fmaxf(maximum, warp.x);
    for (float2 warp : statistics[tile_row]) total += warp.y * __expf(warp.x - maximum);
    factors[row] = __expf(maxima[row] - maximum) / total;
    if (log_totals && blockIdx.z + warp_index() + quad_lane() == 0 && first_row + tile_row < a.row_count)
      log_totals[(first_row + tile_row) * a.head_count + head] = maximum + logf(total);
  }
  output.scale_rows(factors);
  output.write(results, y, head, a.head_count, a);
}

// Caches are f16, as on the CPU. Training is bf16, since gradients need its range.
#define ATTENTION_IN(T, NAME)                                                                                    \
  KERNEL split_qkv_##NAME(const float* qkv, const float* rope, T* queries, T* keys, AttentionShape shape,        \
                          const uint32_t* position) {                                                            \
    split_qkv(qkv, rope, queries, keys, Attention(shape, position));                                             \
  }                                                                                                              \
  KERNEL_WITH_OCCUPANCY(2) attention_##NAME(const T* queries, const T* keys, float* y, float* log_totals,        \
                                            AttentionShape shape, const uint32_t* position) {                    \
    attend(queries, keys, y, log_totals, Attention(shape, position));                                            \
  }

ATTENTION_IN(__half, f16)
ATTENTION_IN(bf16, bf16)

// `blockIdx.y` counts the key-value heads, for the gradients of keys and values, and then the query heads. `dqkv`
// still has RoPE applied.
KERNEL attention_backward(const bf16* queries, const bf16* keys, const bf16* dy, const float* log_totals,
                          const float* deltas, float* dqkv, AttentionShape shape) {
  __shared__ WarpResults results;
  Attention a(shape);
  int first = blockIdx.x * ATTENTION_TILE;
  float scale = a.scale();
  auto load_queries = [&](const bf16* rows, int head, int first_row) {
    return HeadTile<bf16>(rows + head * a.padded_size, a.query_stride(), first_row);
  };
  auto load_keys = [&](int head, int first_key) {
    return HeadTile<bf16>(keys + head * a.padded_size, a.key_stride(), first_key);
  };
  // Replaces a score by its attention weight, and that weight's gradient by the score's.
  auto differentiate = [&](float& score, float& gradient, int row, int key, int head) {
    int index = min(row, a.row_count - 1) * a.head_count + head;
    float log_total = __ldg(log_totals + index), delta = __ldg(deltas + index);
    score = a.is_visible(row, key) ? __expf(score * scale - log_total) : 0;
    gradient = score * (gradient - delta) * scale;
  };

  if (blockIdx.y >= a.kv_head_count) {
    int head = blockIdx.y - a.kv_head_count, kv_head = head / a.group_size();
    HeadTile<bf16> q = load_queries(queries, head, first), d = load_queries(dy, head, first);
    Accumulator dq;
    for_each_warp_tile(a.get_key_range(first), [&](int first_key) {
      HeadTile<bf16> k = load_keys(kv_head, first_key), v = load_keys(a.kv_head_count + kv_head, first_key);
      Scores scores = q.dot(k), gradients = d.dot(v);
      UNROLL for (int i = 0; i < 8; i++)
        differentiate(scores.values[i / 4][i % 4], gradients.values[i / 4][i % 4], first + Scores::get_row(i % 4),
                      first_key + Scores::get_column(i / 4, i), head);
      dq.add_product(gradients, k);
    });
    dq.write(results, dqkv, head, a.total_heads(), a);
    return;
  }

  int kv_head = blockIdx.y;
  HeadTile<bf16> k = load_keys(kv_head, first), v = load_keys(a.kv_head_count + kv_head, first);
  Accumulator dk, dv;
  for (int head = kv_head * a.group_size(); head < (kv_head + 1) * a.group_size(); head++) {
    for_each_warp_tile(a.get_query_range(first), [&](int first_row) {
      HeadTile<bf16> q = load_queries(queries, head, first_row), d = load_queries(dy, head, first_row);
      Scores scores = k.dot(q), gradients = v.dot(d);
      UNROLL for (int i = 0; i < 8; i++)
        differentiate(scores.values[i / 4][i % 4], gradients.values[i / 4][i % 4],
                      first_row + Scores::get_column(i / 4, i), first + Scores::get_row(i % 4), head);
      dk.add_product(gradients, q);
      dv.add_product(scores, d);
    });
  }
  dk.write(results, dqkv, a.head_count + kv_head, a.total_heads(), a);
  dv.write(results, dqkv, a.head_count + a.kv_head_count + kv_head, a.total_heads(), a);
}
