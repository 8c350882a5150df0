// Collective steps of a group of threads: one warp, or a whole thread block of `Warps` warps.
// Every thread of the group must call them.
#pragma once
#include "platform.cuh"

template <class T>
DEVICE T warp_inclusive_sum(T value) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    T below = __shfl_up_sync(ALL_LANES, value, distance);
    if (lane_id() >= distance) value += below;
  }
  return value;
}

// The warp's sum of an int, or of two counts in a u64.
DEVICE int sum_halves(int value) {
  return warp_sum(value);
}
DEVICE u64 sum_halves(u64 value) {
  return u64(warp_sum(int(value >> 32))) << 32 | u32(warp_sum(int(value)));
}

template <int Warps>
struct Group {
  static constexpr int size = 32 * Warps;

  struct Storage {
    u64 totals[Warps];
    int places[Warps];
  };

  static DEVICE int thread() { return Warps == 1 ? lane_id() : threadIdx.x; }
  static DEVICE int warp() { return Warps == 1 ? 0 : warp_id(); }

  // The same, known to the compiler as equal in all lanes, which spares loops a check for
  // divergence at each collective. The whole warp takes part.
  static DEVICE int uniform_warp() { return Warps == 1 ? 0 : from_lane(warp_id(), 0); }

  static DEVICE void sync() {
    if (Warps == 1) __syncwarp();
    else __syncthreads();
  }

  // A barrier that says whether `holds` is true in any thread.
  static DEVICE bool sync_any(bool holds) {
    if (Warps > 1) return __syncthreads_or(holds);
    __syncwarp();
    return __any_sync(ALL_LANES, holds);
  }

  // Given each warp's total, returns the sum over earlier warps, and sets `total` to the sum over
  // all. A barrier must separate two uses of the storage, here and below.
  template <class T>
  static DEVICE T sum_of_earlier_warps(Storage& storage, T& total) {
    if (Warps == 1) return 0;
    if (lane_id() == 0) storage.totals[warp()] = total;
    __syncthreads();
    T part = lane_id() < Warps ? T(storage.totals[lane_id()]) : 0;
    total = sum_halves(part);
    return sum_halves(lane_id() < warp() ? part : 0);
  }

  template <class T>
  static DEVICE T exclusive_sum(Storage& storage, T value, T& total) {
    T through = warp_inclusive_sum(value);
    total = __shfl_sync(ALL_LANES, through, 31);
    return through - value + sum_of_earlier_warps(storage, total);
  }

  // Calls `visit(i)` on this thread's share of `count` items, which is too short to unroll.
  template <class Visit>
  static DEVICE void for_each(int count, Visit visit) {
#pragma unroll 1
    for (int i = thread(); i < count; i += size) visit(i);
  }

  // This thread's run of `count` items. Its length is odd, so that lanes use different banks.
  static DEVICE void own_run(int count, int& first, int& last) {
    int length = ((count + size - 1) / size) | 1;
    first = min(thread() * length, count);
    last = min(first + length, count);
  }
};
