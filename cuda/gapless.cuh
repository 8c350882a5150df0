// Sums for pieces of B without gaps, as in a banded matrix. Such a piece has adjacent places in the
// result, so a lane keeps its sums in registers and fetches their terms, with no lookup or barrier.
#pragma once
#include "steps.cuh"

template <int Warps>
struct GaplessSums {
  using Threads = Group<Warps>;
  static constexpr int SUMS = GAPLESS_SUMS, LOADS = GAPLESS_LOADS;

  const Job& job;
  typename StepWalk<Warps>::Storage& storage;

  // Each thread gives a piece, which may be empty. Returns false if any has a gap, or a factor that
  // is not finite. It begins and ends with a barrier.
  template <class Places>
  DEVICE bool stage(Piece piece, Value factor, const Places& places) {
    int first[1] = {}, last = -1;
    if (piece.length) {
      first[0] = job.b.columns[piece.start], last = job.b.columns[piece.start + piece.length - 1];
      last -= first[0], places.find(first);
    }
    Threads::sync();
    storage.factors[Threads::thread()] = factor;
    storage.lengths[Threads::thread()] = piece.length << 16 | first[0];
    storage.walk.shifts[Threads::thread()] = piece.start - first[0];
    return !Threads::sync_any(last + 1 != piece.length || !is_zero(term(factor, Value())));
  }

  // Adds the first `pieces` of them to `count` sums. The warps take stretches of those in rotation.
  DEVICE void add_to(Value* sums, int count, int pieces) const {
    for (int base = 32 * SUMS * Threads::uniform_warp(); base < count;
         base += SUMS * Threads::size) {
      int from = LARGEST, to = 0, place = base + lane_id();
#pragma unroll 1
      for (int piece = lane_id(); piece < (Warps > 1 ? pieces : 32); piece += 32) {
        int first = u16(storage.lengths[piece]), length = storage.lengths[piece] >> 16;
        if (first < base + 32 * SUMS && first + length > base)
          from = min(from, piece), to = piece + 1;
      }
      from = warp_min(from) & -LOADS, to = warp_max(to);
      if (to == 0) continue;
      Value own[SUMS] = {};
#pragma unroll
      for (int i = 0; i < SUMS; ++i)
        if (place + 32 * i < count) own[i] = sums[place + 32 * i];
#pragma unroll 1
      for (; from < to; from += LOADS) add_pieces(from, place, own);
#pragma unroll
      for (int i = 0; i < SUMS; ++i)
        if (place + 32 * i < count) sums[place + 32 * i] = own[i];
    }
  }

 private:
  // Outside a piece the term is a zero, which changes no sum: they start at +0, so none is -0.
  DEVICE void add_pieces(int from, int place, Value (&own)[SUMS]) const {
    Value values[LOADS][SUMS] = {};
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      u32 packed = storage.lengths[from + k];
      auto terms =
          static_cast<const Value*>(job.b.values) + (storage.walk.shifts[from + k] + place);
#pragma unroll
      for (int i = 0; i < SUMS; ++i)
        if (place + 32 * i - (packed & 0xFFFF) < packed >> 16) values[k][i] = terms[32 * i];
    }
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      Value factor = storage.factors[from + k];
#pragma unroll
      for (int i = 0; i < SUMS; ++i) own[i] = add(own[i], term(factor, values[k][i]));
    }
  }
};
