// The accumulator of bitmaps and dense windows: a sum in shared memory for each entry of a block.
#pragma once
#include "flat_sums.cuh"
#include "gapless.cuh"
#include "output.cuh"
#include "ranks.cuh"
#include "steps.cuh"

// An entry of A: its value, and the part of its row of B that a block multiplies.
struct Factored {
  Piece piece;
  Value factor;
};

DEVICE Factored factored_piece(const Job& job, int entry, int end, Window window = EVERY_COLUMN) {
  Value factor = factor_at(job.a.values, min(entry, end - 1));
  return {Entries{job}.piece_of(entry, end, window), factor};
}

// `Places` turns columns into places among the sums, and was built with its list of columns where
// the sums will be. A group calls `open`, adds its entries of A in order, and calls `close`. With
// `Filters`, it calls `clear` to begin, and products that have no place are left out.
template <int Warps, class Places, bool Filters = false>
struct WindowSums {
  using Threads = Group<Warps>;
  using Steps = StepWalk<Warps>;

  const Job& job;
  char* memory;  // `job.slot_bytes` for each sum
  int count;
  const Places& ranks;
  Value* sums = reinterpret_cast<Value*>(memory);

  // Writes the block's columns, and clears the sums. A barrier must follow, as `add_products` has.
  DEVICE void open(Writer& writer, i64 offset) {
    Threads::for_each(count,
                      [&](int i) { writer.block_column(offset, i, ranks.column(i), aside()); });
    Threads::sync();
    clear();
  }

  DEVICE void clear() {
    Threads::for_each(count, [&](int i) { sums[i] = Value(); });
  }

  // Adds the products of the entries of A that the first `entries` threads give.
  DEVICE void add_products(typename Steps::Storage& storage, Factored own, int entries) {
#ifdef FLAT
    FlatSums<Warps> flat = {job, storage.walk, storage.factors, sums};
    flat.add_products(own.piece, own.factor, ranks);
#else
    add_steps(storage, own, entries);
#endif
  }

  DEVICE void close(typename Threads::Storage& storage, Writer& writer, int row, i64 offset) const {
    Threads::sync();
    writer.block_sums<Warps>(storage, row, offset, count, aside(), sums);
    Threads::sync();
  }

 private:
  struct Batch {
    int slots[STEP_LOADS], last_lanes[STEP_LOADS];
    Value terms[STEP_LOADS];

    DEVICE int last_lane(int i) const { return Warps > 1 ? i8(last_lanes[i]) : last_lanes[i]; }
  };

  // Warps load and multiply at once. They add in turn, or all at once with a barrier before each
  // piece.
  DEVICE void add_steps(typename Steps::Storage& storage, Factored own, int entries) {
#ifdef GAPLESS
    if constexpr (!Filters)
      if (GaplessSums<Warps> gapless = {job, storage}; gapless.stage(own.piece, own.factor, ranks))
        return gapless.add_to(sums, count, min(entries, Threads::size));
#endif
    int warp = Threads::uniform_warp();
    Turns pieces;
    auto add_batch = [&](const Step* steps, int turns) {
      Batch batch;
      if (Warps == 1 || !turns || warp < turns) batch = load_batch(steps);
      if (Warps > 1 && SIDE_BY_SIDE == 1 && !turns) {
#pragma unroll
        for (int i = 0; i < STEP_LOADS; ++i)
          pieces.go_on_to(warp_max(batch.last_lanes[i]) >> 8), add_step(batch, i);
        return;
      }
#pragma unroll 1
      for (int turn = 0; turn < (Warps > 1 ? turns : 1); ++turn) {
        if (Warps > 1) __syncthreads();
        if (turn != warp) continue;
#pragma unroll
        for (int i = 0; i < STEP_LOADS; ++i) add_step(batch, i);
      }
    };
    int taken = Steps::run(storage, own.piece, own.factor, entries, job.duplicates, add_batch);
    pieces.go_on_to(taken - 1);
  }

  // Lanes past the last repeat its entry, so that they can load.
  DEVICE Batch load_batch(const Step* steps) const {
    Batch batch;
#pragma unroll
    for (int i = 0; i < STEP_LOADS; ++i) {
      Step step = load_whole(steps + SIDE_BY_SIDE * i + lane_id() / STEP_LANES);
      batch.last_lanes[i] = step.last_lane;
      int position = step.position + min(lane_id() % STEP_LANES, batch.last_lane(i));
      batch.slots[i] = job.b.columns[position];
      batch.terms[i] = term(step.factor, value_at(job.b.values, position));
    }
    ranks.find(batch.slots);
    return batch;
  }

  DEVICE void add_step(const Batch& batch, int i) {
    int slot = batch.slots[i];
    bool adds = lane_id() % STEP_LANES <= batch.last_lane(i) && (!Filters || slot >= 0);
#pragma unroll
    for (int side = 0; side < SIDE_BY_SIDE; ++side) {
      if (adds && lane_id() / STEP_LANES == side) sums[slot] = add(sums[slot], batch.terms[i]);
      __syncwarp();
    }
  }

  // A build that prunes has larger slots, to keep the columns behind the sums.
  DEVICE int* aside() const {
    return reinterpret_cast<int*>(memory + count * job.slot_bytes) - count;
  }
};
