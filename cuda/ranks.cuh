// A bitmap with ranks: it gives each column of a block its place among the block's columns, with
// no sort. Where columns are far apart, upper levels mark which words of the level below exist,
// and only those are stored. With no level at all it is a dense window.
#pragma once
#include "group.cuh"
#include "job.cuh"

constexpr int CELL_BYTES = sizeof(u32) + sizeof(short);

struct Shape {
  int levels = 0;
  int top = 0;    // cells of the highest level
  int cells = 0;  // of all levels, at most
  int words = 0;  // of the lowest level, where another lies above it

  // Levels over `span` words, of which `occupied` hold a column, until the top has few enough.
  static DEVICE Shape with_top(int span, int occupied, int top_limit) {
    Shape shape = {1, span, 0, span > top_limit ? min(span, occupied) : 0};
    for (; shape.top > top_limit; shape.top = (shape.top + 31) >> 5, ++shape.levels)
      shape.cells += min(shape.top, occupied);
    shape.cells += shape.top;
    return shape;
  }

  // A shape that is never larger than a single level.
  static DEVICE Shape compact(int span, int occupied) {
    return with_top(span, occupied, 2 * occupied + 64);
  }

  // The shared memory of `count` sums, which first holds a list of the columns and of the words.
  DEVICE int sum_bytes(int count, int slot_bytes) const {
    return max(count * slot_bytes, (count + words) * int(sizeof(int)));
  }

  DEVICE int bytes(int count, int slot_bytes) const {
    return sum_bytes(count, slot_bytes) + cells * CELL_BYTES;
  }
};

// All threads of the group build it together.
template <int Warps>
struct Ranks {
  using Threads = Group<Warps>;

  Shape shape;
  int origin;  // the first column, which starts a word unless the window is dense
  int count;
  int* list;
  u32* bits;
  short* ranks;  // one less than the place of a cell's first bit in the next level

  // `memory` has `shape.bytes` for the `count` columns.
  DEVICE Ranks(const Job& job, Shape shape, int origin, int count, char* memory)
      : shape(shape),
        origin(origin),
        count(count),
        list(reinterpret_cast<int*>(memory)),
        bits(reinterpret_cast<u32*>(memory + shape.sum_bytes(count, job.slot_bytes))),
        ranks(reinterpret_cast<short*>(bits + shape.cells)) {}

  // Marks the words that `for_words(visit)` gives, once for each level, and lists the columns,
  // ascending, where the sums will be. A single level may be `marked` already. It ends with a
  // barrier.
  template <class ForWords>
  DEVICE void build(typename Threads::Storage& storage, ForWords for_words, bool marked = false) {
    int base = 0, size = shape.top;
    for (int below = shape.levels - 1; below >= 0; --below) {
      if (!marked) mark_level(base, size, below, for_words);
      Threads::sync();
      const int* names = base ? list + (~below & 1) * count : nullptr;
      int set = rank_level(storage, base, size, below, names, list + (below & 1) * count);
      base += size, size = set;
    }
    Threads::sync();
  }

  DEVICE int column(int place) const { return shape.levels ? list[place] : origin + place; }

  // Turns columns, which must have been marked, into their places.
  template <int Count>
  DEVICE void find(int (&columns)[Count]) const {
    int relative[Count];
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      relative[i] = columns[i] - origin;
      columns[i] = relative[i] >> 5 * shape.levels;
    }
#pragma unroll 1
    for (int shift = 5 * (shape.levels - 1); shift >= 0; shift -= 5)
#pragma unroll
      for (int i = 0; i < Count; ++i) columns[i] = descend(columns[i], relative[i] >> shift);
  }

  // Turns any columns into their places, or into -1 where they were not marked. None past `last`
  // was.
  template <int Count>
  DEVICE void find_marked(int (&columns)[Count], int last) const {
    int relative[Count];
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      relative[i] = columns[i] - origin;
      columns[i] = relative[i] < 0 || columns[i] > last ? -1 : relative[i] >> 5 * shape.levels;
    }
#pragma unroll 1
    for (int shift = 5 * (shape.levels - 1); shift >= 0; shift -= 5)
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        int bit = relative[i] >> shift & 31;
        columns[i] = columns[i] >= 0 && bits[columns[i]] >> bit & 1 ? descend(columns[i], bit) : -1;
      }
  }

 private:
  DEVICE int descend(int cell, int bit) const {
    return ranks[cell] + __popc(bits[cell] << (~bit & 31));
  }

  template <class ForWords>
  DEVICE void mark_level(int base, int size, int below, ForWords& for_words) {
    Threads::for_each(size, [&](int cell) { bits[base + cell] = 0; });
    Threads::sync();
    for_words([&](Word word) {
      int index = word.index - (origin >> 5), cell = index >> 5 * (shape.levels - 1);
#pragma unroll 1
      for (int level = shape.levels - 2; level >= below; --level)
        cell = descend(cell, index >> 5 * level);
      atomicOr(&bits[cell], below ? 1u << (index >> 5 * (below - 1) & 31) : word.bits);
    });
  }

  // Ranks the cells of one level, names each of its set bits in `marks`, and returns how many
  // there are. `names` are those of its cells; the top level's are their numbers.
  DEVICE int rank_level(typename Threads::Storage& storage, int base, int size, int below,
                        const int* names, int* marks) {
    int from, to, own = 0, total;
    Threads::own_run(size, from, to);
#pragma unroll 1
    for (int cell = from; cell < to; ++cell) own += __popc(bits[base + cell]);
    int rank = Threads::exclusive_sum(storage, own, total);
    int bias = below ? base + size - 1 : -1, first = below ? 0 : origin;
#pragma unroll 1
    for (int cell = from; cell < to; ++cell) {
      ranks[base + cell] = short(rank + bias);
      u32 left = bits[base + cell];
      int name = first + 32 * (names ? names[cell] : cell), place = rank += __popc(left);
#pragma unroll 1
      for (int bit; left; left ^= 1u << bit) marks[--place] = name + (bit = 31 - __clz(left));
    }
    return total;
  }
};
