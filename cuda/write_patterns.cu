// Stage 5 for rows whose products often meet: a warp ranks a pattern from the pool, and sums into
// it.
#include "overlap.cuh"
#include "twins.cuh"
#include "window.cuh"
#include "word_ranks.cuh"

#ifdef TWINS
constexpr int ROWS = TWIN_ROWS;
constexpr int MOST_WARPS = sizeof(Value) > 8 ? WIDE_TWIN_WARPS : TWIN_WARPS;
#else
constexpr int ROWS = 1;
constexpr int MOST_WARPS = sizeof(Value) > 8 ? WIDE_PATTERN_WARPS : PATTERN_WARPS;
#endif

union Storage {
  StepWalk<1>::Storage steps;
  Value factors[32 * ROWS];
};

// A row, and the twins that follow it. Each one's sums lie `stride` bytes below the last one's.
struct Row {
  int number, start, end, count;
  i64 offset;
  int rows, stride;
};

// A lane's entry of A, in each of the twins.
struct Entry {
  Piece piece = {};
  Value factors[ROWS] = {};
  bool meets_twin = false;  // its row of B is a twin of that of the lane before

  Entry() = default;

  // The whole warp takes part.
  DEVICE Entry(const Job& job, const Row& row, int entry) {
#pragma unroll
    for (int twin = 0; twin < ROWS; ++twin)
      factors[twin] = factor_at(
          job.a.values, min(entry, row.end - 1) + min(twin, row.rows - 1) * (row.end - row.start));
    piece = Entries{job}.piece_of(entry, row.end);
    meets_twin = Pattern::in_words && Pattern{job}.piece_of(entry, row.end).length < 0;
  }
};

template <class Places>
DEVICE void sum_row(const Job& job, Storage& storage, Writer& writer, const Row& row, Entry own,
                    char* memory, const Places& places) {
  auto sums_of = [&](int twin) {
    return WindowSums<1, Places>{job, memory - twin * row.stride, row.count, places};
  };
  // The first row's sums replace the list of columns.
  for (int twin = row.rows - 1; twin >= 0; --twin)
    sums_of(twin).open(writer, row.offset + twin * row.count);
  for (int entry = row.start; entry < row.end; entry += 32) {
    int entries = min(row.end - entry, 32);
    Entry next = row.end - entry > 32 ? Entry(job, row, entry + 32 + lane_id()) : Entry();
    u32 twins = Pattern::in_words ? __ballot_sync(ALL_LANES, own.meets_twin) : 0;
    if (row.rows > 1 || (twins && 2 * __popc(twins) >= entries - 1)) {
      __syncwarp();
#pragma unroll
      for (int twin = 0; twin < ROWS; ++twin)
        storage.factors[ROWS * lane_id() + twin] = own.factors[twin];
      __syncwarp();
      TwinSums<ROWS, Places> sums = {job, places, sums_of(0).sums, -row.stride / int(sizeof(Value)),
                                     row.rows};
      sums.add_products(own.piece, storage.factors, entries, twins);
    } else {
      sums_of(0).add_products(storage.steps, {own.piece, own.factors[0]}, entries);
    }
    own = next;
  }
  for (int twin = 0; twin < row.rows; ++twin)
    sums_of(twin).close(storage.steps.walk.group, writer, row.number + twin,
                        row.offset + twin * row.count);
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
  ranks.build(storage.steps.walk.group, for_words);
  return ranks;
}

constexpr int BLOCKS =
    resident(32 * WARPS, (MOST_WARPS < 32 * WARPS ? MOST_WARPS : 32 * WARPS) / WARPS);

KERNEL(32 * WARPS, BLOCKS) write_patterns(const __grid_constant__ Job job) {
  __shared__ Storage storages[WARPS];
  SideBySide side_by_side;
  Storage& storage = storages[WARPS > 1 ? warp_id() : 0];
  char* own_memory = launch_memory() + (WARPS > 1 ? warp_id() * job.pattern_bytes : 0);
  WarpRows rows(job, PATTERN);
  i64 own_offset = rows.present ? offset_of(job.c, rows.row) : 0;
  int own_count = rows.present ? int(offset_of(job.c, rows.row + 1) - own_offset) : 0;
  u64 own_chunk = rows.mine ? job.pool.chunk_of_row[rows.row] : 0;
  if (ROWS > 1) rows.pending = __ballot_sync(ALL_LANES, Chunk::unpacked(own_chunk).rows);
  Writer writer(job);

  while (rows.pending) {
    int lane = rows.take(), count = from_lane(own_count, lane);
    Chunk chunk = Chunk::unpacked(from_lane(own_chunk, lane));
    Row row = {
        from_lane(rows.row, lane),   from_lane(rows.start, lane), from_lane(rows.end, lane), count,
        from_lane(own_offset, lane), ROWS > 1 ? chunk.rows : 1,   twin_bytes(job, count)};
    char* memory = own_memory + (row.rows - 1) * row.stride;
    Word own_word = chunk.words[min(lane_id(), chunk.size - 1)];
    Entry first(job, row, row.start + lane_id());
    if (chunk.lookup_bits) {
      WordRanks ranks(job, chunk, count, memory);
      ranks.build(chunk, own_word);
      sum_row(job, storage, writer, row, first, memory, ranks);
    } else {
      Ranks<1> ranks = rank_any(job, storage, chunk, own_word, count, memory);
      sum_row(job, storage, writer, row, first, memory, ranks);
    }
  }
}
