// Stage 5 for long rows: a thread block ranks the columns of a tile and sums into them, or sorts
// its products.
#include "overlap.cuh"
#include "sort_shape.cuh"
#include "sorter.cuh"
#include "window.cuh"

using Threads = Group<WARPS>;
using Storage = StepWalk<WARPS>::Storage;

// A launch takes the tiles of one list, and then those of smaller ones. Each list goes from its
// end, where the ranges that took longest left theirs.
DEVICE Tile find_tile(const Job& job) {
  int size = job.tile_size, index = blockIdx.x;
  for (; index >= job.lists[size].count; --size) index -= job.lists[size].count;
  return job.lists[size].tiles[job.lists[size].count - 1 - index];
}

// Where a tile starts in the result. Each warp adds up the earlier ranges of the row.
DEVICE i64 find_offset(const Job& job, const Tile& tile) {
  int before = 0;
  if (!tile.whole)
    for (int back = lane_id() + 1, earlier = job.ranges[tile.range].index; back <= earlier;
         back += 32)
      before += job.ranges[tile.range - back].count;
  return offset_of(job.c, tile.row) + warp_sum(before) + tile.offset;
}

// Fewer levels are faster while the top is not mostly empty, but take more memory.
DEVICE Shape choose_shape(const Job& job, const Tile& tile) {
  int span = tile.last - tile.first;
  if (tile.count == min(32 * span, job.b.width - 32 * tile.first)) return Shape();
  Shape flat = Shape::with_top(span, tile.occupied, FLAT_WORDS * tile.count + 64);
  bool fits = flat.bytes(tile.count, job.slot_bytes) <= job.lists[job.tile_size].bytes;
  return fits ? flat : Shape::compact(span, tile.occupied);
}

template <class Visit>
DEVICE void visit_kept_words(const Job& job, const Tile& tile, Visit visit) {
  constexpr int LOADS = 4;
  int span = tile.last - tile.first;
  for (int base = 0; base < span; base += LOADS * Threads::size) {
    int bits[LOADS] = {};
#pragma unroll
    for (int i = 0, word = base + threadIdx.x; i < LOADS; ++i, word += Threads::size)
      load_if(word < span, reinterpret_cast<const int*>(job.bitmaps) + tile.bitmap + word, bits[i]);
#pragma unroll
    for (int i = 0; i < LOADS; ++i)
      if (bits[i])
        visit(Word{tile.first + base + i * Threads::size + int(threadIdx.x), u32(bits[i])});
  }
}

DEVICE Window window_of(const Tile& tile) { return {tile.first, tile.last, bool(tile.whole)}; }

DEVICE void sum_tile(const Job& job, Storage& storage, const Tile& tile, int start, int end,
                     i64 offset) {
  Window window = window_of(tile);
  char* memory = launch_memory();
  Ranks<WARPS> ranks(job, choose_shape(job, tile), 32 * tile.first, tile.count, memory);
  bool copies = tile.bitmap >= 0 && ranks.shape.levels == 1;
  Threads::for_each(copies ? ranks.shape.top : 0, [&](int word) {
    start_copy(ranks.bits + word, job.bitmaps + tile.bitmap + word);
  });
  // The first entries of A keep their pieces, since finding one takes a search.
  Factored own = factored_piece(job, start + threadIdx.x, end, window);
  await_copies();
  Walk<WARPS> walk(storage.walk);
  bool staged = false;
  auto for_words = [&](auto visit) {
    if (tile.bitmap >= 0) return visit_kept_words(job, tile, visit);
    for (int entry = start; entry < end; entry += Threads::size) {
      if (!staged)
        walk.stage(entry == start && !Pattern::in_words
                       ? own.piece
                       : Pattern{job}.piece_of(entry + threadIdx.x, end, window));
      walk.run_words<4>({job}, visit);
    }
    staged = end - start <= Threads::size;
  };
  ranks.build(storage.walk.group, for_words, copies);

  Writer writer(job);
  WindowSums<WARPS, Ranks<WARPS>> sums = {job, memory, tile.count, ranks};
  sums.open(writer, offset);
  for (int entry = start; entry < end; entry += Threads::size) {
    Factored next = {};
    if (end - entry > Threads::size)
      next = factored_piece(job, entry + Threads::size + threadIdx.x, end, window);
    sums.add_products(storage, own, end - entry);
    own = next;
  }
  sums.close(storage.walk.group, writer, tile.row, offset);
}

DEVICE void sort_tile(const Job& job, Storage& storage, const Tile& tile, int start, int end,
                      i64 offset) {
  SortShape shape = {tile.sorted};
  u32* keys = reinterpret_cast<u32*>(launch_memory());
  Value* terms = reinterpret_cast<Value*>(launch_memory() + shape.key_bytes());
  Sorter<WARPS, u32> sorter = {job, storage.walk, window_of(tile), shape.number_bits, keys, terms};
  sorter.expand<4>(start, end, storage.factors);
  if (2 * tile.sorted <= SORTED_KEYS * Threads::size) sorter.sort<SORTED_KEYS / 2>();
  else sorter.sort<SORTED_KEYS>();
  Writer writer(job);
  sorter.compress(writer, tile.row, offset);
}

KERNEL(Threads::size, 32 / WARPS) write_tiles(const __grid_constant__ Job job) {
  __shared__ Storage storage;
  SideBySide side_by_side;
  Tile tile = find_tile(job);
  if (tile.count == 0) return;
  int start = job.a.starts[tile.row], end = job.a.ends[tile.row];
  i64 offset = find_offset(job, tile);
  if (tile.sorted) sort_tile(job, storage, tile, start, end, offset);
  else sum_tile(job, storage, tile, start, end, offset);
}
