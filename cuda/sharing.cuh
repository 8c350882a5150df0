// Which rows of A are shared between blocks, and how they are cut. This decides the bits of a
// result, so it looks at nothing but the row and the width of B. docs/numerics.md states the rule.
#pragma once
#include "search.cuh"

static_assert(MERGE_WAYS <= SHARE_CROWDED_ABOVE, "no row that one thread makes may be shared");
static_assert(SHARE_CROWDED_ABOVE <= NARROW_COLUMNS, "the list of shared rows must hold them all");

DEVICE bool is_narrow(const Job& job) { return job.b.width > 0 && job.b.width <= NARROW_COLUMNS; }

// Longer rows are shared whatever their products, which stage 1 then leaves uncounted.
DEVICE int longest_whole_row(const Job& job) {
  return !job.shared_capacity ? LARGEST : is_narrow(job) ? NARROW_COLUMNS : SHARE_ABOVE;
}

// The dense chunks of a row have no more sums than it has entries.
DEVICE bool is_shared(const Job& job, int length, i64 products) {
  bool crowded = length > SHARE_CROWDED_ABOVE && products >= CROWDED_PRODUCTS * i64(job.b.width) &&
                 products + CROWDED_ENTRY_WORK * i64(length) >= LEAST_CROWDED_WORK &&
                 (!is_narrow(job) || length >= job.b.width);
  return length > longest_whole_row(job) || (crowded && job.shared_capacity);
}

// The entries of a stretch that leaves a sparse chunk.
DEVICE int stretch_of(int length) { return length > SHARE_ABOVE ? STRETCH : CROWDED_STRETCH; }

DEVICE int chunks_of(const Job& job, int length) {
  return is_narrow(job) ? max(length / NARROW_COLUMNS, 1) : divide_up(length, stretch_of(length));
}

// One atomic gives the row its place and its chunks, so that both rise along the list.
DEVICE void list_shared_row(const Job& job, int row, int start, int end) {
  int chunks = chunks_of(job, end - start);
  atomicAdd(&job.status->rows_of[SHARED], 1);
  u64 before = atomicAdd(&job.status->shared, u64(chunks) << 32 | 1);
  if (u32(before) < u32(job.shared_capacity))
    job.shared[u32(before)] = {row, start, end, int(before >> 32), chunks};
}

// The place of a chunk's row among `count` shared rows.
DEVICE int owner_of(const SharedRow* rows, int count, int chunk) {
  return partition_point(1, count, [&](int place) { return rows[place].first <= chunk; }) - 1;
}
