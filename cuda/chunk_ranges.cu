// Stage 2 for long rows: a thread block finds the pattern of a column range, a window at a time,
// and leaves tiles that stage 5 fills. A narrow window uses a bitmap, and a wide one a hash table.
#include "hash_table.cuh"
#include "overlap.cuh"
#include "ranks.cuh"
#include "rows.cuh"
#include "sort_shape.cuh"
#include "walk.cuh"

using Threads = Group<WARPS>;
constexpr int STEPS = 4;
constexpr int LARGE = TILE_SIZES - 1;

struct Storage {
  Walk<WARPS>::Storage walk;
  int cut_words[Threads::size + 1], cut_ranks[Threads::size + 1];
  int place, bitmap, lowest, highest;
};

enum Outcome {
  DONE,
  TOO_WIDE,
  POOL_FULL
};

// How stage 5 is to make a tile.
struct Recipe {
  int bytes;       // of shared memory
  int occupied;    // words that hold an entry, at most
  int sorted = 0;  // products to sort, or none for a bitmap with ranks
};

// All threads of the block call each method. `table` has `job.table_words` words.
struct RangeSizer {
  const Job& job;
  Storage& storage;
  u32* table;
  int number;
  Range range;
  int start, end;  // in A
  int count;  // of the last window

  DEVICE Outcome size(Window window) {
    int span = window.last - window.first;
    count = min(32 * span, job.b.width - 32 * window.first);
    bool crowded = i64(range.products) >= i64(DENSE_PRODUCTS) * 32 * (range.last - range.first);
    if (job.padding && crowded && i64(count) * job.slot_bytes <= job.lists[LARGE].bytes)
      return leave_tile(window, {count * job.slot_bytes, span});
    if (span <= job.table_words) return by_bitmap(window);
    return Pattern::in_words && !is_short() ? by_hash<Pattern>(window) : by_hash<Entries>(window);
  }

  // Whether the range is a whole row that a table of columns and a sort can take at once.
  DEVICE bool is_short() const {
    return range.whole && range.products <= job.table_words / 4 * 3 &&
           can_sort(range.last - range.first, range.products);
  }

  DEVICE bool fits(Recipe recipe, int size) const {
    return recipe.bytes <= job.lists[size].bytes && recipe.sorted <= job.lists[size].sortable;
  }

  DEVICE bool can_sort(int span, int products) const {
    return SortShape{products}.covers(span) && fits(sort_recipe(products), LARGE);
  }

  DEVICE Recipe sort_recipe(int products) const {
    return {SortShape{products}.bytes(job.slot_bytes), 0, products};
  }

  // A sort costs the same for each product. Ranks cost less, but more for each word of a bitmap.
  DEVICE Recipe choose_recipe(Window window, int products, int occupied) const {
    int span = window.last - window.first;
    bool is_sparse = float(SORT_COST) * products <= min(span, FLAT_WORDS * count);
    if (is_sparse && can_sort(span, products)) return sort_recipe(products);
    return {Shape::compact(span, occupied).bytes(count, job.slot_bytes), occupied};
  }

  // The products of a window in which so many entries or words were walked, or else many.
  DEVICE int products_in(Window window, bool in_words, i64 walked) const {
    return window.whole ? range.products : in_words ? LARGEST : int(min(walked, i64(LARGEST)));
  }

  DEVICE Outcome by_bitmap(Window window) {
    int span = window.last - window.first;
    Threads::for_each(divide_up(span, 4),
                      [&](int four) { reinterpret_cast<Four*>(table)[four] = {}; });
    Pattern source = {job};
    Walk<WARPS> walk(storage.walk);
    i64 walked = 0;
    for (int entry = start; entry < end; entry += Threads::size, walked += walk.products) {
      walk.stage(source.piece_of(entry + threadIdx.x, end, window));
      walk.run_words<STEPS>(
          source, [&](Word word) { atomicOr(&table[word.index - window.first], word.bits); });
    }
    __syncthreads();
    int from, to, own = 0, own_occupied = 0, occupied;
    Threads::own_run(span, from, to);
#pragma unroll 2
    for (int word = from; word < to; ++word)
      own += __popc(table[word]), own_occupied += table[word] != 0;
    int rank = add_up(own, own_occupied, occupied);
    if (own && rank == 0) storage.lowest = first_occupied(from, 1);
    if (own && rank + own == count) storage.highest = first_occupied(to - 1, -1);
    __syncthreads();
    if (count == 0) return DONE;
    Window tight = {window.first + storage.lowest, window.first + storage.highest + 1,
                    window.whole};
    Recipe recipe = choose_recipe(tight, products_in(window, Pattern::in_words, walked), occupied);
    bool is_one = fits(recipe, LARGE);
    Outcome outcome = is_one ? leave_tile(tight, recipe, !recipe.sorted)
                             : leave_tiles(window, from, to, rank, own);
    Window kept = is_one ? tight : window;
    int bitmap = outcome == DONE ? storage.bitmap : -1;
    Threads::for_each(bitmap < 0 ? 0 : kept.last - kept.first, [&](int word) {
      job.bitmaps[bitmap + word] = table[kept.first - window.first + word];
    });
    __syncwarp();  // or the compiler checks for divergence at every later collective
    return outcome;
  }

  DEVICE int first_occupied(int word, int direction) const {
    while (!table[word]) word += direction;
    return word;
  }

  // The table holds columns, or the indices of words and then their bits.
  template <class From>
  DEVICE Outcome by_hash(Window window) {
    constexpr bool WORDS = From::in_words;
    int bits =
        min(31 - __clz(job.table_words >> WORDS), 34 - WORDS - __clz(max(range.products, 32) - 1));
    int slots = 1 << bits, limit = slots / 4 * 3, taken = 0, own = 0, own_occupied = 0, occupied;
    Threads::for_each(slots << WORDS >> 2, [&](int four) {
      u32 empty = 4 * four < slots ? HashTable<u32>::vacant : 0;
      reinterpret_cast<Four*>(table)[four] = Four{empty, empty, empty, empty};
    });
    From source = {job};
    Walk<WARPS> walk(storage.walk);
    auto load = [&](int position) {
      return WORDS ? source.word(position) : Word{job.b.columns[position]};
    };
    for (int entry = start; entry < end; entry += Threads::size) {
      Piece piece = source.piece_of(entry + threadIdx.x, end, window);
      walk.stage({piece.start, min(piece.length, limit + 1)});
      if ((taken += walk.products) > limit) return TOO_WIDE;
      walk.run_steps<STEPS>(load, [&](Word word, bool present) {
        bool fresh;
        u32 slot = HashTable<u32>{table, bits}.claim_together(word.index, present, fresh);
        if (WORDS && present) own += __popc(word.bits & ~atomicOr(&table[slots + slot], word.bits));
        own_occupied += fresh;
      });
    }
    __syncthreads();
    add_up(WORDS ? own : own_occupied, own_occupied, occupied);
    Recipe recipe = choose_recipe(window, products_in(window, WORDS, taken), occupied);
    return fits(recipe, LARGE) ? leave_tile(window, recipe) : TOO_WIDE;
  }

  // Sums the threads' entries into `count`, and returns those of earlier threads.
  DEVICE int add_up(int own, int own_occupied, int& occupied) {
    u64 total,
        before = Threads::exclusive_sum(storage.walk.group, u64(own_occupied) << 32 | own, total);
    count = int(total), occupied = int(total >> 32);
    return int(before);
  }

  // Reserves places in a list, and returns the first, or -1 if the list is full. `storage.bitmap`
  // says where to keep the window's bitmap, if there is room and walking again would cost more.
  DEVICE int reserve(int size, int tiles, Window window, bool has_bitmap) {
    int span = window.last - window.first;
    if (threadIdx.x == 0) {
      bool keeps = has_bitmap && job.bitmaps && range.products >= span;
      u64 bitmap = keeps ? atomicAdd(&job.status->bitmap_words, u64(span)) : LARGEST;
      storage.place = atomicAdd(&job.status->tiles[size], tiles);
      storage.bitmap = bitmap + span <= u64(job.bitmap_capacity) ? int(bitmap) : -1;
    }
    __syncthreads();
    int place = storage.place, room = job.lists[size].capacity - place;
    if (tiles <= room) return place;
    if (int(threadIdx.x) < room) job.lists[size].tiles[place + threadIdx.x] = Tile();
    return -1;
  }

  DEVICE Outcome leave_tile(Window window, Recipe recipe, bool has_bitmap = false) {
    if (count == 0) return DONE;
    // A tile that could set the finish time gets more threads. So does a merge, to hold more
    // chunks.
    i64 work = range.products + i64(end - start) * PIECE_COST;
    int size = job.merging || work > 2 * job.promotion_work ? LARGE : work > job.promotion_work;
    while (!fits(recipe, size)) ++size;
    int place = reserve(size, 1, window, has_bitmap);
    if (place >= 0 && threadIdx.x == 0) {
      job.lists[size].tiles[place] = {range.row,       window.first, window.last, count,
                                      recipe.occupied, range.count,  number,      window.whole,
                                      storage.bitmap,  recipe.sorted};
      if (job.counts_products && recipe.sorted && range.index == 0 && range.count == 0)
        atomicAdd(&job.status->sorted_rows, 1);
    }
    return place < 0 ? POOL_FULL : DONE;
  }

  // Cuts the bitmap into tiles that need equal memory. This thread has words `from` to `to`, with
  // `own` entries in them and `rank` before them.
  DEVICE Outcome leave_tiles(Window window, int from, int to, int rank, int own) {
    auto bytes = [&](int words, int entries) {
      return words * CELL_BYTES + entries * job.slot_bytes;
    };
    int span = window.last - window.first, total = bytes(span, count);
    int tiles = divide_up(total, job.lists[LARGE].bytes - bytes(1, 32)),
        quota = divide_up(total, tiles);
    if (tiles > Threads::size) return TOO_WIDE;
    if (threadIdx.x == 0) storage.cut_words[0] = storage.cut_ranks[0] = 0;
    if (threadIdx.x == 0) storage.cut_words[tiles] = span, storage.cut_ranks[tiles] = count;
    int tile = bytes(from, rank) / quota + 1, own_end = bytes(to, rank + own);
    for (int word = from; tile < tiles && tile * quota <= own_end; ++word) {
      rank += __popc(table[word]);
      for (; tile < tiles && tile * quota <= bytes(word + 1, rank); ++tile)
        storage.cut_words[tile] = word + 1, storage.cut_ranks[tile] = rank;
    }
    int place = reserve(LARGE, tiles, window, true);
    if (place >= 0 && int(threadIdx.x) < tiles) {
      int first = storage.cut_words[threadIdx.x], last = storage.cut_words[threadIdx.x + 1];
      int before = storage.cut_ranks[threadIdx.x],
          entries = storage.cut_ranks[threadIdx.x + 1] - before;
      job.lists[LARGE].tiles[place + threadIdx.x] = {
          range.row,
          window.first + first,
          window.first + last,
          entries,
          min(entries, last - first),
          range.count + before,
          number,
          false,
          storage.bitmap < 0 ? -1 : storage.bitmap + first};
    }
    return place < 0 ? POOL_FULL : DONE;
  }
};

// Sizes what is left of each range. One that finds the pool full keeps its place for a restart.
KERNEL(Threads::size,
       resident(Threads::size, 48 / WARPS)) chunk_ranges(const __grid_constant__ Job job) {
  __shared__ Storage storage;
  SideBySide side_by_side;
  int number = job.first_range + blockIdx.x;
  if (number < job.heavy_capacity && number >= job.status->heavy_ranges) return;
  RangeSizer sizer = {job, storage, reinterpret_cast<u32*>(launch_memory()), number,
                      job.ranges[number]};
  Range& range = sizer.range;
  if (range.first >= range.last) return;
  sizer.start = job.a.starts[range.row], sizer.end = job.a.ends[range.row];

  // Start from the width that the hash table can take if the products lie evenly.
  int span = range.last - range.first, counted = range.count;
  int width = span;
  if (span > job.table_words && !sizer.is_short())
    width =
        max(job.table_words, divide_up(span, divide_up(range.products, job.table_words / 8 * 3)));
  while (range.first < range.last) {
    int last = min(range.first + width, range.last);
    Outcome outcome = sizer.size({range.first, last, range.whole && last == range.last});
    __syncthreads();
    if (outcome == POOL_FULL) break;
    if (outcome == TOO_WIDE) {
      width = divide_up(last - range.first, 2);
      continue;
    }
    range.first = last, range.count += sizer.count, range.whole = false;
    if (sizer.count < job.table_words / 16) width = min(2 * width, span);
  }
  if (threadIdx.x > 0) return;
  job.ranges[number] = range;
  atomicAdd(&job.counts.of_row[range.row], range.count - counted);
  add_to_total(job.counts, range.row, range.count - counted);
  if (range.first < range.last) atomicAdd(&job.status->unfinished, 1);
}
