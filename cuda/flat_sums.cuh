// Ordered sums for short pieces of B. A warp takes 32 adjacent products, whichever pieces they
// come from, and adds them all at once, except that those of one sum wait for each other.
#pragma once
#include "value.cuh"
#include "walk.cuh"

// Barriers that the warps of a block count, and may reach in different places.
struct Turns {
  int turn = 0;

  DEVICE void go_on_to(int later) {
#pragma unroll 1
    for (; turn < later; ++turn) __barrier_sync(0);
  }
};

// A number that is higher in each later lane with the same slot, or -1 where the slot is.
DEVICE int round_of(int slot) {
  u32 peers = __ballot_sync(ALL_LANES, slot >= 0);
#pragma unroll
  for (int bit = 0; bit < COMPARED_BITS; ++bit) {
    bool set = slot & 1 << bit;
    u32 those = __ballot_sync(ALL_LANES, set);
    peers &= set ? those : ~those;
  }
  return slot < 0 ? -1 : __popc(peers & lanes_below());
}

// `factors` has a place for each thread of the group.
template <int Warps>
struct FlatSums {
  const Job& job;
  typename Walk<Warps>::Storage& storage;
  Value* factors;
  Value* sums;

  // Each thread gives a piece. `places` turns columns into slots, or into -1 to leave them out.
  // Warps load and multiply at once, and add in turn. It begins with a barrier.
  template <class Places>
  DEVICE void add_products(Piece piece, Value factor, const Places& places) const {
    Walk<Warps> walk(storage);
    walk.stage(piece, [&](int number) { factors[number] = factor; });
    int last = Warps > 1 ? divide_up(walk.products, 32 * STEP_LOADS) - 1 : 0;
    Turns turns;
    walk.template run<STEP_LOADS>([&](const Stride<STEP_LOADS>& stride) {
      Batch batch = load_batch(stride, places);
      int own = stride.first / (32 * STEP_LOADS);
      if (Warps > 1) turns.go_on_to(own);
      add_batch(batch);
      if (Warps > 1) turns.go_on_to(min(own | (Warps - 1), last));
      return true;
    });
    turns.go_on_to(last);
  }

 private:
  struct Batch {
    int slots[STEP_LOADS], rounds[STEP_LOADS];
    Value terms[STEP_LOADS];
  };

  template <class Places>
  DEVICE Batch load_batch(const Stride<STEP_LOADS>& stride, const Places& places) const {
    Batch batch;
#pragma unroll
    for (int i = 0; i < STEP_LOADS; ++i) {
      batch.slots[i] = job.b.columns[stride.position[i]];
      batch.terms[i] = term(factors[stride.piece[i]], value_at(job.b.values, stride.position[i]));
    }
    places.find(batch.slots);
    // The columns of one piece differ, so a few pieces can simply follow each other.
    int pieces = from_lane(stride.piece[STEP_LOADS - 1], 31) - from_lane(stride.piece[0], 0);
    bool by_piece = !job.duplicates && 32 * pieces <= ROUND_PIECES * stride.count;
#pragma unroll
    for (int i = 0; i < STEP_LOADS; ++i) {
      int slot = stride.has(i) ? batch.slots[i] : -1;
      if (by_piece || 32 * i >= stride.count) {
        int number = stride.piece[i] - from_lane(stride.piece[i], 0);
        batch.rounds[i] = slot < 0 ? -1 : number;
      } else {
        batch.rounds[i] = round_of(slot);
      }
    }
    return batch;
  }

  DEVICE void add_batch(const Batch& batch) const {
    int lasts[STEP_LOADS];
#pragma unroll
    for (int i = 0; i < STEP_LOADS; ++i) lasts[i] = warp_max(batch.rounds[i]);
#pragma unroll
    for (int i = 0; i < STEP_LOADS; ++i) {
      int slot = batch.slots[i];
#pragma unroll 1
      for (int round = 0; round <= lasts[i]; ++round) {
        if (batch.rounds[i] == round) sums[slot] = add(sums[slot], batch.terms[i]);
        __syncwarp();
      }
    }
  }
};
