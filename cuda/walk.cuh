// The walk over a block's products, in SciPy's order, 32 adjacent products at a time, whichever
// rows of B they come from.
#pragma once
#include "group.cuh"
#include "job.cuh"

// The part of a row of B that a block multiplies.
struct Piece {
  int start, length;
};

// The columns of a block, in words. `whole` says that none of its row's products lies outside.
struct Window {
  int first, last;
  bool whole;
};

constexpr Window EVERY_COLUMN = {0, 0, true};

DEVICE Word word_of(int column) { return {column >> 5, 1u << (column & 31)}; }

// The rows of B, either as entries or packed into words.
template <bool InWords>
struct Source {
  static constexpr bool in_words = InWords;
  const Job& job;

  DEVICE Word word(int position) const {
    return InWords ? job.packed.words[position] : word_of(job.b.columns[position]);
  }

  // The piece of A's entry `entry`, or none from `end` on. The whole warp takes part, with adjacent
  // entries. A packed row that only repeats the pattern of the entry before has a length of -1.
  DEVICE Piece piece_of(int entry, int end, Window window = EVERY_COLUMN) const {
    int row = entry < end ? job.a.columns[entry] : -1,
        before = InWords ? __shfl_up_sync(ALL_LANES, row, 1) : row;
    if (row < 0) return {};
    int start = job.b.starts[row], last = InWords ? job.packed.ends[row] : job.b.starts[row + 1];
    if (InWords && last < 0 && before == row - 1) return {start, -1};
    return within(window, start, (InWords && last < 0 ? ~last : last) - start);
  }

 private:
  DEVICE Piece within(Window window, int start, int length) const {
    if (window.whole || length == 0) return {start, length};
    // Two binary searches in step, so that their loads overlap.
    auto key = [&](int position) {
      return InWords ? job.packed.words[position].index : job.b.columns[position] >> 5;
    };
    int low = start, high = start;
    for (; length > 1; length -= length / 2) {
      int half = length / 2, at_low = key(low + half - 1), at_high = key(high + half - 1);
      if (at_low < window.first) low += half;
      if (at_high < window.last) high += half;
    }
    low += key(low) < window.first;
    high += key(high) < window.last;
    return {low, high - low};
  }
};

using Entries = Source<false>;
#ifdef PACKED
using Pattern = Source<true>;  // the shortest form of B's pattern
#else
using Pattern = Entries;
#endif

// `Steps` steps of one warp. Lanes past the last product repeat it, so that they can load.
template <int Steps>
struct Stride {
  int first;  // the number of its first product
  int count;
  int piece[Steps], position[Steps];

  DEVICE bool has(int step) const { return 32 * step + lane_id() < count; }
};

// A group stages up to one piece for each thread, then walks their products.
template <int Warps>
struct Walk {
  using Threads = Group<Warps>;

  struct Storage {
    typename Threads::Storage group;
    int offsets[Threads::size + 32];  // the number of each piece's first product
    int shifts[Threads::size];        // from that number to the position in B
  };

  Storage& storage;
  int pieces = 0, products = 0;

  DEVICE explicit Walk(Storage& storage) : storage(storage) {}

  // Numbers the pieces that are not empty, and calls `keep(number)` for this thread's. It begins
  // and ends with a barrier.
  template <class Keep>
  DEVICE void stage(Piece piece, Keep keep) {
    Threads::sync();
    piece.length = max(piece.length, 0);
    u32 filled = __ballot_sync(ALL_LANES, piece.length > 0);
    int through = warp_inclusive_sum(piece.length);
    u64 total = u64(__popc(filled)) << 32 | u32(__shfl_sync(ALL_LANES, through, 31));
    u64 before = Threads::sum_of_earlier_warps(storage.group, total);
    pieces = int(total >> 32), products = int(total);
    if (piece.length > 0) {
      int number = int(before >> 32) + __popc(filled & lanes_below());
      int offset = int(before) + through - piece.length;
      storage.offsets[number] = offset;
      storage.shifts[number] = piece.start - offset;
      keep(number);
    }
    if (Threads::warp() == 0) storage.offsets[pieces + lane_id()] = LARGEST;
    Threads::sync();
  }

  DEVICE void stage(Piece piece) {
    stage(piece, [](int) {});
  }

  // Calls `visit(stride)` on the staged products until it returns false. Warps take strides in
  // rotation.
  template <int Steps, class Visit>
  DEVICE void run(Visit visit) const {
    int begun = 0;  // pieces that begin before the step
    for (int first = Threads::uniform_warp() * 32 * Steps; first < products;
         first += Threads::size * Steps) {
      if (Warps > 1) begun = begun_before(first);
      Stride<Steps> stride;
      stride.first = first;
      stride.count = min(products - first, 32 * Steps);
#pragma unroll
      for (int step = 0; step < Steps; ++step) {
        int number = first + 32 * step;
        u32 distance = storage.offsets[begun + lane_id()] - number;
        u32 heads = warp_or(distance < 32 ? 1u << distance : 0);
        stride.piece[step] = begun - 1 + __popc(heads << (31 - lane_id()));
        stride.position[step] =
            storage.shifts[stride.piece[step]] + min(number + lane_id(), products - 1);
        begun += __popc(heads);
      }
      if (!visit(stride)) return;
    }
  }

  // Whole warps call `visit(load(position), present)` on each step of the staged products.
  template <int Steps, class Load, class Visit>
  DEVICE void run_steps(Load load, Visit visit) const {
    run<Steps>([&](const Stride<Steps>& stride) {
      decltype(load(0)) items[Steps];
#pragma unroll
      for (int step = 0; step < Steps; ++step) items[step] = load(stride.position[step]);
#pragma unroll
      for (int step = 0; step < Steps; ++step) visit(items[step], stride.has(step));
      return true;
    });
  }

  // Calls `visit(word)` on each of the staged words of a pattern.
  template <int Steps, class Visit>
  DEVICE void run_words(Pattern source, Visit visit) const {
    auto load = [&](int position) { return source.word(position); };
    run_steps<Steps>(load, [&](Word word, bool present) {
      if (present) visit(word);
    });
  }

 private:
  // A search of the offsets in two ballots.
  DEVICE int begun_before(int product) const {
    auto count = [&](int index, bool valid) {
      return __popc(
          __ballot_sync(ALL_LANES, valid && index < pieces && storage.offsets[index] < product));
    };
    if (pieces <= 32) return count(lane_id(), true);
    int base = max(count(lane_id() * Warps, true) - 1, 0) * Warps;
    return base + count(base + lane_id(), lane_id() < Warps);
  }
};
