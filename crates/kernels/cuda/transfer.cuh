// Gathers several tensors into one buffer, so that one copy takes them to the host.
#pragma once

#include "common.cuh"

// `blockIdx.y` is the source. `offsets` has each one's start in `target`, and then the end of the last.
KERNEL gather_bytes(const uint8_t* const* sources, const int64_t* offsets, uint8_t* target) {
  const uint8_t* source = sources[blockIdx.y];
  size_t offset = offsets[blockIdx.y], length = offsets[blockIdx.y + 1] - offset;
  _Pragma("unroll 8") for (size_t i = thread_index(); i < length; i += gridDim.x * BLOCK_SIZE)
    target[offset + i] = __ldg(source + i);
}
