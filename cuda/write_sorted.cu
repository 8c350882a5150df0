// Stage 5 for short rows whose products seldom meet: a warp expands, sorts and compresses each.
#include "overlap.cuh"
#include "sorter.cuh"

constexpr int WARPS = 4;
constexpr int NUMBER_BITS = 8;
static_assert(SORT_PRODUCTS <= 1 << NUMBER_BITS, "a key must hold a product's number");

using Key = KEY;

struct Storage {
  Value terms[1 << NUMBER_BITS], factors[32];
  alignas(16) Key keys[1 << NUMBER_BITS];
  Walk<1>::Storage walk;
};

KERNEL(32 * WARPS) write_sorted(const __grid_constant__ Job job) {
  __shared__ Storage storages[WARPS];
  SideBySide side_by_side;
  Storage& storage = storages[warp_id()];
  WarpRows rows(job, SORTED);
  i64 offset = rows.present ? offset_of(job.c, rows.row) : 0;
  Writer writer(job);
  while (rows.pending) {
    int lane = rows.take();
    Sorter<1, Key> sorter = {job,         storage.walk, EVERY_COLUMN,
                             NUMBER_BITS, storage.keys, storage.terms};
    sorter.expand<2>(from_lane(rows.start, lane), from_lane(rows.end, lane), storage.factors);
    if (sorter.products <= 64) sorter.sort<2>();
    else if (sorter.products <= 128) sorter.sort<4>();
    else sorter.sort<8>();
    sorter.compress(writer, from_lane(rows.row, lane), from_lane(offset, lane));
  }
}
