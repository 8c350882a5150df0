// Cuts each long row into column ranges of equal width.
#include "rows.cuh"
#include "walk.cuh"

// The words between a row's lowest and highest column, unless those cover most of the columns.
DEVICE Window find_span(const Job& job, u32 start, u32 end) {
  int low = LARGEST, high = 0;
  for (u32 base = start; base < end; base += 128) {
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
      int row = job.a.columns[min(base + 32 * i + lane_id(), end - 1)];
      int from = job.b.starts[row], to = job.b.starts[row + 1];
      low = min(low, from < to ? job.b.columns[from] : LARGEST);
      high = max(high, from < to ? job.b.columns[to - 1] : 0);
    }
    low = warp_min(low), high = warp_max(high);
    if (high - low >= job.b.width - job.b.width / 8) return {0, divide_up(job.b.width, 32)};
  }
  return {low >> 5, (high >> 5) + 1};
}

// Each range searches every row of B again, so pieces must not become too short. They may be
// shorter in a row that would set the finish time.
DEVICE int count_ranges(const Job& job, i64 products, i64 pieces) {
  auto with_pieces_of = [&](int length) {
    return max(products / max(job.range_products, pieces * length), 1ll);
  };
  i64 count = with_pieces_of(SHORTEST_PIECE);
  if (products / count + pieces * PIECE_COST > CRITICAL_SHARES * job.promotion_work)
    count = with_pieces_of(SHORTEST_CRITICAL_PIECE);
  return int(min(count, i64(MOST_RANGES)));
}

KERNEL(256) cut_rows(const __grid_constant__ Job job) {
  WarpRows rows(job, LONG);
  if (!rows.pending) return;
  int products = rows.mine ? job.counts.of_row[rows.row] : 0;
  bool light = rows.mine && products <= LIGHT_PRODUCTS;
  int count = light ? 1 : rows.mine ? count_ranges(job, products, rows.end - rows.start) : 0;
  Window span = {0, divide_up(job.b.width, 32)};

  // Finding a row's span reads every row of B. A bitmap that its products dwarf needs none.
  bool sparse = span.last > min(4ll * products, i64(LIGHT_TABLE_WORDS));
  for (rows.pending &= __ballot_sync(ALL_LANES, count > 1 || sparse); rows.pending;) {
    int lane = rows.take();
    Window found = find_span(job, from_lane(rows.start, lane), from_lane(rows.end, lane));
    if (lane == lane_id()) span = found;
  }
  // A range walks its row once for each table of words, so those may as well run side by side.
  int tables = divide_up(span.last - span.first, TABLE_WORDS);
  if (rows.mine && !light && rows.end - rows.start >= TALL_ENTRIES)
    count = max(count, min(min(tables, MOST_RANGES), int(products / job.range_products)));
  count = min(count, span.last - span.first);

  int place = 0;
  if (light) place = job.heavy_capacity + atomicAdd(&job.status->light_ranges, 1);
  else if (rows.mine) place = atomicAdd(&job.status->heavy_ranges, count);
  if (!rows.mine) return;
  job.kinds[rows.row] = TILED, job.counts.of_row[rows.row] = 0;
  int each = min(products / count, LARGEST / 2), width = divide_up(span.last - span.first, count);
  for (int index = 0, first = span.first; index < count; ++index, first += width)
    job.ranges[place + index] = {
        rows.row, min(first, span.last), min(first + width, span.last), index, each, 0, count == 1};
}
