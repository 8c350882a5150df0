// Packing the rows of B into words. B need not be checked: a broken row gives words of no use.
#pragma once
#include "inspection.cuh"

// `Lanes` lanes pack a row of B, and return where its words end. `twin` stays true if the row
// equals the one before. The whole warp takes part.
template <int Lanes>
DEVICE int pack(const Job& job, int start, int end, bool& twin) {
  constexpr int ITEMS = 4;
  int lane = threadIdx.x % Lanes, next = start;
  for (int base = start + ITEMS * lane; __any_sync(ALL_LANES, base < end); base += ITEMS * Lanes) {
    // A lane writes the words that start among its entries, and reads on to the end of the last.
    int columns[ITEMS + 1], heads = 0;
#pragma unroll
    for (int i = 0; i <= ITEMS; ++i)
      columns[i] = base + i > start && base + i <= end ? job.b.columns[base + i - 1] : -1;
#pragma unroll
    for (int i = 1; i <= ITEMS; ++i) {
      heads += columns[i] >> 5 > columns[i - 1] >> 5;
      if (twin && columns[i] >= 0) twin = columns[i] == job.b.columns[base + i - 1 - (end - start)];
    }
    int through = heads;
#pragma unroll
    for (int distance = 1; distance < Lanes; distance *= 2)
      if (int below = __shfl_up_sync(ALL_LANES, through, distance); lane >= distance)
        through += below;
    Word* word = job.packed.words + next + through - heads - 1;
    next += from_lane(through, lane_id() | (Lanes - 1));
    Word open = {-1, 0};
#pragma unroll
    for (int i = 1; i <= ITEMS; ++i) {
      if (columns[i] >> 5 > columns[i - 1] >> 5) {
        if (open.index >= 0) *word = open;
        open = {columns[i] >> 5, 0}, ++word;
      }
      if (columns[i] >= 0) open.bits |= 1u << (columns[i] & 31);
    }
    if (open.index < 0) continue;
    for (int at = base + ITEMS, column = 32 * open.index; at < end && column >> 5 == open.index;
         at += ITEMS)
#pragma unroll
      for (int i = 0; i < ITEMS; ++i)
        if ((column = job.b.columns[min(at + i, end - 1)]) >> 5 == open.index)
          open.bits |= 1u << (column & 31);
    *word = open;
  }
  twin = reduce_lanes<Lanes>(int(twin), [](int x, int y) { return x & y; });
  return next;
}

// A few lanes pack a short row, and then the warp packs each long one. `block` counts the thread
// blocks that pack, and all of their threads take part.
DEVICE void pack_some_rows(const Job& job, int block) {
  i64 row = (i64(block) * blockDim.x + threadIdx.x) / PACK_LANES;
  int start = 0, end = 0, start_before = 0;
  if (row < job.b.rows)
    start = job.b.starts[row], end = job.b.starts[row + 1],
    start_before = row ? job.b.starts[row - 1] : start;
  if (!in_bounds(job.b, row, start, end) || end - start > LONGEST_PACKED_ROW) start = end = 0;
  bool twin = start < end && start_before >= 0 && start - start_before == end - start;
  bool is_long = end - start > 16 * PACK_LANES;
  int next = pack<PACK_LANES>(job, start, is_long ? start : end, twin);
  bool leads = threadIdx.x % PACK_LANES == 0 && row < job.b.rows;
  for (u32 pending = __ballot_sync(ALL_LANES, leads && is_long); pending; pending &= pending - 1) {
    int lane = __ffs(pending) - 1, from = from_lane(start, lane), to = from_lane(end, lane);
    bool same = from_lane(int(twin), lane);
    int last = pack<32>(job, from, to, same);
    if (lane == lane_id()) next = last, twin = same;
  }
  if (leads) job.packed.ends[row] = twin ? ~next : next;
  if (block % TWIN_SAMPLING == 0) tally(&job.status->sampled_twins, leads && twin);
}
