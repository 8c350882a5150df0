// The accumulator for products that seldom meet: expand them, sort them, and sum each run.
#pragma once
#include "bitonic.cuh"
#include "entries.cuh"
#include "output.cuh"
#include "runs.cuh"

// All threads of the group call each step in turn. A key is a product's column, counted from the
// window's first, above its number, so that the sort keeps the order of the terms.
template <int Warps, class Key>
struct Sorter {
  using Threads = Group<Warps>;

  const Job& job;
  typename Walk<Warps>::Storage& storage;
  Window window;
  int number_bits;
  Key* keys;  // 16-byte aligned, with room for whole warps of the sort
  Value* terms;
  int products = 0;

  // `factors` has a place for each thread.
  template <int Steps>
  DEVICE void expand(int start, int end, Value* factors) {
    Walk<Warps> walk(storage);
    for (int entry = start; entry < end; entry += Threads::size) {
      Value factor = factor_at(job.a.values, min(entry + Threads::thread(), end - 1));
      Piece piece = Entries{job}.piece_of(entry + Threads::thread(), end, window);
      walk.stage(piece, [&](int number) { factors[number] = factor; });
      for_each_entry<Steps>(job, walk, [&](const WalkedEntry& b) {
        int number = products + b.number;
        keys[number] = Key(b.column - 32 * window.first) << number_bits | number;
        terms[number] = term(factors[b.piece], b.value);
      });
      products += walk.products;
    }
    Threads::sync();
  }

  // Each thread takes `Count` keys.
  template <int Count>
  DEVICE void sort() {
    Key own[Count];
#pragma unroll
    for (int i = 0, at = 32 * Count * Threads::warp() + lane_id(); i < Count; ++i, at += 32)
      own[i] = at < products ? keys[at] : ~Key(0);
    int threads = Warps == 1 ? 32 : 32 * from_lane(divide_up(products, 32 * Count), 0);
    if constexpr (Warps == 1) Bitonic<Count, Key>{own}.sort_warp();
    else Bitonic<Count, Key>{own}.sort_block(threads, keys);
    Threads::sync();
    Key* sorted = static_cast<Key*>(__builtin_assume_aligned(keys, 16)) + Threads::thread() * Count;
#pragma unroll
    for (int i = 0; i < Count && Threads::thread() < threads; ++i) sorted[i] = own[i];
    Threads::sync();
  }

  // Sums each column's terms, which the thread of the last one writes. The warps take even shares.
  DEVICE void compress(Writer& writer, int row, i64 offset) const {
    int from = 0, to = products;
    if (Warps > 1) {
      int share = 32 * divide_up(products, Threads::size), entries = 0;
      from = min(Threads::warp() * share, products), to = min(from + share, products);
#pragma unroll 4
      for (int place = from + lane_id(); place < to; place += 32) entries += ends_run(place);
      entries = warp_sum(entries);
      offset += Threads::sum_of_earlier_warps(storage.group, entries);
      while (from > 0 && !ends_run(from - 1)) --from;
      from = from_lane(from, 0), to = from_lane(to, 0);
    }
    RunScan<Value, true> scan;
    u32 first_is_head = 1;
    for (int base = from; base < to; base += 32) {
      int place = min(base + lane_id(), to - 1);
      Key key = keys[place];
      bool tail = ends_run(place);
      u32 tails = __ballot_sync(ALL_LANES, tail);
      Value term = add(Value(), terms[u32(key) & ((1u << number_bits) - 1)]);
      Value sum =
          scan.next(term, tails << 1 | first_is_head, [](Value x, Value y) { return add(x, y); });
      int column = int(key >> number_bits) + 32 * window.first;
      if (tail && base + lane_id() < to)
        writer.entry(row, offset + __popc(tails & lanes_below()), column, sum);
      offset += __popc(tails), first_is_head = tails >> 31;
    }
  }

 private:
  DEVICE bool ends_run(int place) const {
    int last = products - 1;
    return (place == last) | ((keys[min(place + 1, last)] ^ keys[place]) >= Key(1) << number_bits);
  }
};
