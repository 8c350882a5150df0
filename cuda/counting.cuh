// Counting the products of a thread block's rows in stage 1, and finding twins among them.
#pragma once
#include "job.cuh"

constexpr int THREADS = 256;

// The products of A's entries `first`, `first + stride`, ... Each is checked before it is used.
DEVICE i64 count_products(const Job& job, u32 first, u32 end, int stride, bool& bad) {
  constexpr int LOADS = ASSIGN_LOADS;
  i64 products = 0;
  u32 highest = 0;
  for (u32 entry = first; entry < end; entry += LOADS * stride) {
    u32 rows[LOADS], lengths[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; ++i) rows[i] = job.a.columns[min(entry + i * stride, end - 1)];
#pragma unroll
    for (int i = 0; i < LOADS; ++i) highest = max(highest, rows[i]);
    if (highest >= u32(job.b.rows)) break;
#pragma unroll
    for (int i = 0; i < LOADS; ++i)
      lengths[i] = u32(job.b.starts[rows[i] + 1ull]) - job.b.starts[rows[i]];
#pragma unroll
    for (int i = 0; i < LOADS; ++i) products += entry + i * stride < end ? lengths[i] : 0;
  }
  bad |= first < end && highest >= u32(job.b.rows);
  return products;
}

struct BlockRows {
  int starts[THREADS], ends[THREADS];
  i64 products[THREADS];
  bool twins[THREADS];  // with the columns of the row before
};

// `Lanes` lanes count each row of the block with more than `above` entries and at most `most`.
// Long rows are often neighbours, so the warps take rows in rotation.
template <int Lanes>
DEVICE void count_long_rows(const Job& job, BlockRows& rows, int above, int most, bool& bad) {
  auto row_of = [](int lane) { return lane * (THREADS / 32) + warp_id(); };
  int length = rows.ends[row_of(lane_id())] - rows.starts[row_of(lane_id())];
  for (u32 pending = __ballot_sync(ALL_LANES, length > above && length <= most); pending;) {
    int lane = -1;
#pragma unroll
    for (int part = 0; part < 32 / Lanes; ++part, pending &= pending - 1)
      if (part == lane_id() / Lanes) lane = __ffs(pending) - 1;
    int row = row_of(max(lane, 0)), end = lane < 0 ? 0 : rows.ends[row];
    i64 products = count_products(job, rows.starts[row] + lane_id() % Lanes, end, Lanes, bad);
    products = sum_lanes<Lanes>(products);
    if (lane >= 0 && lane_id() % Lanes == 0) rows.products[row] = products;
  }
}

// Each run of `lanes` lanes compares a row of the block with the row before.
DEVICE void compare_rows(const Job& job, BlockRows& rows, int row, int lanes) {
  int start = rows.starts[row], length = rows.ends[row] - start, lane = threadIdx.x & (lanes - 1);
  bool same = row > 0 && length > MERGE_WAYS && length <= COMPARED_ENTRIES * lanes &&
              rows.starts[row - 1] == start - length && rows.ends[row - 1] == start;
  const int* columns = job.a.columns + start;
#pragma unroll 1
  for (int i = lane; same && i < length; i += lanes) same = columns[i] == columns[i - length];
  u32 differing = __ballot_sync(ALL_LANES, !same) >> lane_id() << (32 - lanes);
  if (lane == 0) rows.twins[row] = !differing;
}

// Counts the products of the block's rows that are too long for a thread merge, up to `most`
// entries. The threads share the rows evenly, and more of them then take the far longer ones.
DEVICE void count_together(const Job& job, BlockRows& rows, int most, bool& bad) {
  int shift = min(__clz(job.rows_per_group) - __clz(THREADS), 5), lanes = 1 << shift;
  most = min(most, WARP_ENTRIES);
  int even = min(LANE_ENTRIES << shift, most), lane = threadIdx.x & (lanes - 1);
  int row = threadIdx.x >> shift, start = rows.starts[row], end = rows.ends[row];
  bool taken = end - start > MERGE_WAYS && end - start <= even;
  i64 products = count_products(job, start + lane, taken ? end : 0, lanes, bad);
  for (int distance = lanes / 2; distance; distance /= 2)
    products += __shfl_xor_sync(ALL_LANES, products, distance);
  if (taken && lane == 0) rows.products[row] = products;
  compare_rows(job, rows, row, lanes);
  count_long_rows<8>(job, rows, even, min(128, most), bad);
  count_long_rows<32>(job, rows, max(even, 128), most, bad);
}

// The whole block counts each row that `count_together` leaves as too long for a warp. It ends with
// a barrier.
DEVICE void count_longest_rows(const Job& job, BlockRows& rows, int most, bool& bad) {
#pragma unroll 1
  for (int base = 0; base < job.rows_per_group; base += 32) {
    int length = rows.ends[base + lane_id()] - rows.starts[base + lane_id()];
    u32 pending = __ballot_sync(ALL_LANES, length > WARP_ENTRIES && length <= most);
    for (; pending; pending &= pending - 1) {
      int row = base + __ffs(pending) - 1;
      u64 products = sum_lanes<32>(
          count_products(job, rows.starts[row] + threadIdx.x, rows.ends[row], THREADS, bad));
      if (lane_id() == 0) atomicAdd(reinterpret_cast<u64*>(&rows.products[row]), products);
    }
  }
  __syncthreads();
}
