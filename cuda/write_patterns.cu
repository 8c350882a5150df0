// Stage 5 for rows whose products often meet: a warp ranks a pattern from the pool, and sums into
// it.
#include "overlap.cuh"
#include "window.cuh"
#include "word_ranks.cuh"

using Storage = StepWalk<1>::Storage;

struct Row {
  int number, start, end, count;
  i64 offset;
  Factored first;  // this lane's of A's first entries
};

template <class Places>
DEVICE void sum_row(const Job& job, Storage& storage, Writer& writer, const Row& row, char* memory,
                    const Places& places) {
  WindowSums<1, Places> sums = {job, memory, row.count, places};
  sums.open(writer, row.offset);
  Factored own = row.first;
  for (int entry = row.start, end = row.end; entry < end; entry += 32) {
    Factored next = {};
    if (end - entry > 32) next = factored_piece(job, entry + 32 + lane_id(), end);
    u32 twins = 0;
    if (Pattern::in_words && !job.duplicates)
      twins = __ballot_sync(ALL_LANES, Pattern{job}.piece_of(entry + lane_id(), end).length < 0);
    if (2 * __popc(twins) >= min(end - entry, 32) - 1 && twins)
      sums.add_twins(storage, own, end - entry, twins);
    else sums.add_products(storage, own, end - entry);
    own = next;
  }
  sums.close(storage.walk.group, writer, row.number, row.offset);
}

// Ranks a pattern that is in any order. One without gaps needs no level.
DEVICE Ranks<1> rank_any(const Job& job, Storage& storage, Chunk chunk, Word own_word, int count,
                         char* memory) {
  auto for_words = [&](auto visit) {
    if (lane_id() < chunk.size) visit(own_word);
#pragma unroll 1
    for (int i = 32 + lane_id(); i < chunk.size; i += 32) visit(chunk.words[i]);
  };
  int low = LARGEST, high = 0;
  for_words([&](Word word) {
    low = min(low, 32 * word.index + __ffs(word.bits) - 1);
    high = max(high, 32 * word.index + 31 - __clz(word.bits));
  });
  low = warp_min(low), high = warp_max(high);
  bool dense = high - low + 1 == count;
  Shape shape = dense ? Shape() : Shape::compact((high >> 5) - (low >> 5) + 1, chunk.size);
  Ranks<1> ranks(job, shape, dense ? low : low & ~31, count, memory);
  ranks.build(storage.walk.group, for_words);
  return ranks;
}

constexpr int MOST_WARPS = sizeof(Value) > 8 ? WIDE_PATTERN_WARPS : PATTERN_WARPS;
constexpr int BLOCKS =
    resident(32 * WARPS, (MOST_WARPS < 32 * WARPS ? MOST_WARPS : 32 * WARPS) / WARPS);

KERNEL(32 * WARPS, BLOCKS) write_patterns(const __grid_constant__ Job job) {
  __shared__ Storage storages[WARPS];
  SideBySide side_by_side;
  Storage& storage = storages[WARPS > 1 ? warp_id() : 0];
  char* memory = launch_memory() + (WARPS > 1 ? warp_id() * job.pattern_bytes : 0);
  WarpRows rows(job, PATTERN);
  i64 own_offset = rows.present ? offset_of(job.c, rows.row) : 0;
  int own_count = rows.present ? int(offset_of(job.c, rows.row + 1) - own_offset) : 0;
  u64 own_chunk = rows.mine ? job.pool.chunk_of_row[rows.row] : 0;
  Writer writer(job);

  while (rows.pending) {
    int lane = rows.take();
    Row row = {from_lane(rows.row, lane), from_lane(rows.start, lane), from_lane(rows.end, lane),
               from_lane(own_count, lane), from_lane(own_offset, lane)};
    Chunk chunk = Chunk::unpacked(from_lane(own_chunk, lane));
    Word own_word = chunk.words[min(lane_id(), chunk.size - 1)];
    row.first = factored_piece(job, row.start + lane_id(), row.end);
    if (chunk.lookup_bits) {
      WordRanks ranks(job, chunk, row.count, memory);
      ranks.build(chunk, own_word);
      sum_row(job, storage, writer, row, memory, ranks);
    } else {
      Ranks<1> ranks = rank_any(job, storage, chunk, own_word, row.count, memory);
      sum_row(job, storage, writer, row, memory, ranks);
    }
  }
}
