// A bitonic sort in the registers of a warp, or of a few. Each merge starts by comparing mirrored
// places, so every comparison faces the same way, and padding at the end never moves.
#pragma once
#include "platform.cuh"

// Thread t ends with numbers t * Count to t * Count + Count - 1 of the sorted keys.
template <int Count, class Key>
struct Bitonic {
  // Many keys fill the instruction cache, and make up for the cost of a loop.
  static constexpr int UNROLLED = Count * sizeof(Key) <= 32 ? 5 : 1;

  Key (&keys)[Count];

  // The whole warp takes part.
  DEVICE void sort_warp() {
#pragma unroll
    for (int size = 2; size <= Count; size *= 2) order_own(size - 1), merge_own(size / 4);
#pragma unroll UNROLLED
    for (int level = 0; level < 5; ++level) {
      order_lanes<Count - 1>((2 << level) - 1, 1 << level);
      merge_lanes(level);
    }
  }

  // Sorts the keys of the block's first `threads` threads, which are whole warps, through
  // `exchange`. The other warps only keep the barriers.
  DEVICE void sort_block(int threads, Key* exchange) {
    if (32 * from_lane(warp_id(), 0) >= threads) {
      for (int half = 32; half < threads; half *= 2)
        for (int distance = half; distance >= 32; distance /= 2)
          __barrier_sync(0), __barrier_sync(0);
      return;
    }
    sort_warp();
#pragma unroll 1
    for (int half = 32; half < threads; half *= 2) {
      order_warps<Count - 1>(2 * half - 1, half, threads, exchange);
#pragma unroll 1
      for (int distance = half / 2; distance >= 32; distance /= 2)
        order_warps<0>(distance, distance, threads, exchange);
      merge_lanes(5);
    }
  }

 private:
  DEVICE void order_own(int flip) {
#pragma unroll
    for (int i = 0; i < Count; ++i)
      if (i < (i ^ flip)) {
        Key low = min(keys[i], keys[i ^ flip]);
        keys[i ^ flip] = max(keys[i], keys[i ^ flip]);
        keys[i] = low;
      }
  }

  DEVICE void merge_own(int farthest) {
#pragma unroll
    for (int distance = Count / 2; distance > 0; distance /= 2)
      if (distance <= farthest) order_own(distance);
  }

  DEVICE void merge_lanes(int levels) {
    if constexpr (UNROLLED > 1) {
#pragma unroll
      for (int level = 4; level >= 0; --level)
        if (level < levels) order_lanes<0>(1 << level, 1 << level);
    } else {
#pragma unroll 1
      for (int distance = 1 << levels >> 1; distance; distance /= 2)
        order_lanes<0>(distance, distance);
    }
    merge_own(Count / 2);
  }

  // These compare key i with key `i ^ Flip` of thread `t ^ flip`. The thread with the bit `upper`
  // keeps the greater.
  template <int Flip>
  DEVICE void order_lanes(int flip, int upper) {
#pragma unroll
    for (int i = 0; i < (Flip ? Count / 2 : Count); ++i) {
      Key other = __shfl_xor_sync(ALL_LANES, keys[i ^ Flip], flip);
      if (Flip) keep(i ^ Flip, __shfl_xor_sync(ALL_LANES, keys[i], flip), upper);
      keep(i, other, upper);
    }
  }

  template <int Flip>
  DEVICE void order_warps(int flip, int upper, int threads, Key* exchange) {
    auto of_thread = [&](int thread) { return exchange + (thread & ~31) * Count + (thread & 31); };
    __barrier_sync(0);
#pragma unroll
    for (int i = 0; i < Count; ++i) of_thread(threadIdx.x)[32 * i] = keys[i];
    __barrier_sync(0);
    if (int partner = threadIdx.x ^ flip; partner < threads) {
#pragma unroll
      for (int i = 0; i < Count; ++i) keep(i, of_thread(partner)[32 * (i ^ Flip)], upper);
    }
    __syncwarp();
  }

  DEVICE void keep(int i, Key other, int upper) {
    bool greater = threadIdx.x & upper;
    if constexpr (sizeof(Key) == 4) keys[i] = greater ? max(keys[i], other) : min(keys[i], other);
    else if (other < keys[i] != greater) keys[i] = other;
  }
};
