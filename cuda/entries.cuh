// The walk over the entries of B that a group has staged, with their values.
#pragma once
#include "value.cuh"
#include "walk.cuh"

struct WalkedEntry {
  int number, piece, position, column;
  Value value;
};

// Calls `visit(entry)` on each, with `Steps` loads in flight. The whole group takes part.
template <int Steps, int Warps, class Visit>
DEVICE void for_each_entry(const Job& job, const Walk<Warps>& walk, Visit visit) {
  walk.template run<Steps>([&](const Stride<Steps>& stride) {
    WalkedEntry entries[Steps];
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      int position = stride.position[step];
      entries[step] = {stride.first + 32 * step + lane_id(), stride.piece[step], position,
                       job.b.columns[position], value_at(job.b.values, position)};
    }
#pragma unroll
    for (int step = 0; step < Steps; ++step)
      if (stride.has(step)) visit(entries[step]);
    return true;
  });
}
