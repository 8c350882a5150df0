// Finding rows: those of a kind for a warp, their place in the result, and their counts.
#pragma once
#include "job.cuh"

DEVICE i64 offset_of(const Output& output, i64 row) {
  return output.wide ? static_cast<const i64*>(output.offsets)[row]
                     : static_cast<const int*>(output.offsets)[row];
}

DEVICE int column_at(const Output& output, i64 position) {
  return output.wide ? int(static_cast<const i64*>(output.columns)[position])
                     : static_cast<const int*>(output.columns)[position];
}

DEVICE void store_index(void* indices, bool wide, i64 position, i64 index) {
  if (wide) static_cast<i64*>(indices)[position] = index;
  else static_cast<int*>(indices)[position] = int(index);
}

DEVICE void store_column(const Output& output, i64 position, int column) {
  store_index(output.columns, output.wide, position, column);
}

// Adds entries of `row`, or of other rows of its segment, to the segment's total.
DEVICE void add_to_total(const Counts& counts, i64 row, u64 entries) {
  if (entries) atomicAdd(&counts.totals[row >> counts.shift], entries);
}

// Adds one for each lane where `counted` holds. The compiler combines a warp's atomics.
DEVICE void tally(int* counter, bool counted) {
  atomicAdd(counter, int(counted));
}

// Most blocks find that another has already done this, and spare the atomic.
DEVICE void raise_to(int* maximum, int value) {
  if (value > *const_cast<volatile int*>(maximum)) atomicMax(maximum, value);
}

// A warp's share of the rows, a row to a lane, and which of them are of one kind. The warps of a
// block work on adjacent rows, which read much the same rows of B. The whole warp makes it.
struct WarpRows {
  int row;
  int start = 0, end = 0;  // in A
  bool present, mine;
  u32 pending;

  DEVICE WarpRows(const Job& job, Kind kind) {
    i64 own = (i64(blockIdx.x) * job.rows_per_group + lane_id()) * (blockDim.x >> 5) + warp_id();
    present = lane_id() < job.rows_per_group && own < job.a.rows;
    row = int(own), mine = present && job.kinds[row] == kind;
    if (present) start = job.a.starts[row], end = job.a.ends[row];
    pending = __ballot_sync(ALL_LANES, mine);
  }

  // Takes the next of those rows, and returns the lane that holds it.
  DEVICE int take() {
    int lane = __ffs(pending) - 1;
    pending &= pending - 1;
    return lane;
  }
};
