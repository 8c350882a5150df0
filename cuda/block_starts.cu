// Stage 1: check the operands, count each row's products, and choose how each row is made. B is
// checked meanwhile, so nothing here trusts it, and the host discards the outcome if it was unfit.
#include "counting.cuh"
#include "overlap.cuh"
#include "packing.cuh"
#include "sharing.cuh"
#include "thread_merge.cuh"

// Whether most rows of the warp could be merged, and read rows of B close to their neighbours'.
DEVICE bool is_regular(const Job& job, int start, int length, bool mergeable) {
  int middle = 0;
  load_if(mergeable, job.a.columns + start + length / 2, middle);
  u32 distance = u32(middle) - u32(__shfl_xor_sync(ALL_LANES, middle, 1)) + NEARBY_ROWS;
  return __popc(__ballot_sync(ALL_LANES, mergeable && distance <= 2 * NEARBY_ROWS)) > 20;
}

struct Sized {
  Kind kind = EMPTY;  // unless one thread makes the row
  int count = 0;
  i64 products = 0;
};

// Counts the products of a row of up to `most_ways` entries, and sizes it if one thread can. The
// whole warp takes part.
template <int Ways = MERGE_WAYS>
DEVICE Sized size_short_row(const Job& job, int start, int length, int most_ways, bool& bad) {
  if constexpr (Ways > 3)
    if (most_ways < Ways) return size_short_row<Ways - 1>(job, start, length, most_ways, bad);
  ThreadMerge<Ways> merge(job, start, length, [&](u32 row) {
    bad |= row >= u32(job.b.rows);
    return row < u32(job.b.rows);
  });
  i64 products = 0;
#pragma unroll
  for (int way = 0; way < Ways; ++way) {
    u32 from = merge.at[way], to = merge.end[way];
    bad |= from > to || to > u32(job.b.capacity), products += to - from;
  }
  bool alone = products > 0 && !job.duplicates && !bad;
  bool mergeable = alone && products <= MERGE_PRODUCTS;
  if (__any_sync(ALL_LANES, mergeable && products > SCATTERED_MERGE_PRODUCTS))
    if (!is_regular(job, start, length, mergeable))
      mergeable &= products <= SCATTERED_MERGE_PRODUCTS;
  bool refers = alone && length == 1 && products <= REFERENCE_PRODUCTS;
  merge.begin(mergeable && !refers);
  int count = merge.count();
  return {refers      ? REFERENCE
          : mergeable ? MERGED
                      : EMPTY,
          refers ? int(products) : count, products};
}

// The kind of a row that no single thread makes.
DEVICE Kind choose_kind(const Job& job, int length, i64 products, bool has_twin) {
  if (is_shared(job, length, products)) return SHARED;
  if (products == 0) return EMPTY;
  bool dense = job.padding && products >= DENSE_PRODUCTS * i64(job.b.width);  // it needs no pattern
  int most = job.merging || dense ? SORT_PRODUCTS : has_twin ? TWIN_PRODUCTS : HASH_PRODUCTS;
  return products <= most ? HASHED : LONG;
}

// `twins` has the lanes whose row is a twin of the lane's before. Each run of them is cut into
// groups, which follow their first row.
DEVICE bool follows(u32 twins) {
  return __clz(~twins << (31 - lane_id())) % TWIN_ROWS;
}

// What a block adds to the status, once, since atomics on one address queue up.
struct Findings {
  int rows_of[KINDS], light, most_ways, most_hashed, entries, products, hashed_products,
      walked_entries, least_entries;
  int seen_ways, seen_hashed;  // in the status, when the block began
  u64 long_products;
};

DEVICE void report(const Job& job, Findings& findings, i64 row, Sized sized, int length) {
  Status& status = *job.status;
  Kind kind = sized.kind;
  i64 products = sized.products;
  tally(&findings.rows_of[MERGED], kind == MERGED);
  tally(&findings.rows_of[REFERENCE], kind == REFERENCE);
  atomicAdd(&findings.entries, sized.count);
  atomicMax(&findings.most_ways, kind == MERGED ? length : 0);
  if (job.counts_products)
    atomicAdd(&findings.products, kind == LONG || kind == SHARED ? 0 : int(products));
  if (__any_sync(ALL_LANES, kind == HASHED || kind == LONG)) {
    int hashed = kind == HASHED ? int(products) : 0;
    tally(&findings.rows_of[HASHED], kind == HASHED);
    atomicAdd(&findings.hashed_products, hashed), atomicMax(&findings.most_hashed, hashed);
    bool walked = kind == HASHED || kind == LONG;
    atomicAdd(&findings.walked_entries, walked ? length : 0);
    // A row has at least the entries of a row of B of the mean length.
    u32 mean = u32(min(products, 1ll << 22)) / u32(max(length, 1));
    atomicAdd(&findings.least_entries, walked && !job.duplicates ? int(mean) : 0);
  }
  if (__any_sync(ALL_LANES, kind == LONG)) {
    tally(&findings.rows_of[LONG], kind == LONG);
    tally(&findings.light, kind == LONG && products <= LIGHT_PRODUCTS);
    if (u64 sum = sum_lanes<32>(kind == LONG ? products : 0); lane_id() == 0)
      atomicAdd(&findings.long_products, sum);
  }
  __syncthreads();
  if (threadIdx.x < KINDS && findings.rows_of[threadIdx.x])
    atomicAdd(&status.rows_of[threadIdx.x], findings.rows_of[threadIdx.x]);
  if (threadIdx.x > 0) return;
  add_to_total(job.counts, row, findings.entries);
  if (job.counts_products) atomicAdd(&status.products, findings.products + findings.long_products);
  if (findings.walked_entries) atomicAdd(&status.walked_entries, u32(findings.walked_entries));
  if (findings.least_entries) atomicAdd(&status.least_entries, u64(findings.least_entries));
  if (findings.hashed_products) atomicAdd(&status.hashed_products, u64(findings.hashed_products));
  if (findings.long_products) atomicAdd(&status.long_products, findings.long_products);
  if (findings.light) atomicAdd(&status.light_rows, findings.light);
  if (findings.most_ways > findings.seen_ways) atomicMax(&status.most_ways, findings.most_ways);
  if (findings.most_hashed > findings.seen_hashed)
    atomicMax(&status.most_hashed, findings.most_hashed);
}

DEVICE void wipe(Status& status) {
  u64* words = reinterpret_cast<u64*>(&status);
  for (int i = threadIdx.x; i < sizeof(Status) / 8 + SEGMENTS - 1; i += THREADS) words[i] = 0;
}

// Gives each row its kind, and sizes those that one thread can. Any other row keeps its products
// as its count until it is sized. The first blocks check B instead, and the last may pack it.
KERNEL(THREADS, resident(THREADS, ASSIGN_BLOCKS)) assign_rows(const __grid_constant__ Job job) {
  __shared__ BlockRows rows;
  __shared__ Findings findings;
  admit_next_launch();
  Status& status = *job.status;
  int block = blockIdx.x;
  if (block == 0 && job.stale) wipe(*job.stale);
  if (block < job.inspectors) return Inspection{job.b}.run(status, rows.starts, job.inspectors);
  int assigners = gridDim.x - job.inspectors - job.packers;
  if ((block -= job.inspectors) >= assigners) return pack_some_rows(job, block - assigners);

  i64 row = i64(block) * job.rows_per_group + threadIdx.x;
  bool present = threadIdx.x < job.rows_per_group && row < job.a.rows, bad = false;
  int start = present ? job.a.starts[row] : 0, end = present ? job.a.ends[row] : 0,
      length = end - start;
  bool broken = !in_bounds(job.a, row, start, end);
  if (threadIdx.x == 0) {
    const volatile Status& seen = status;
    findings = {}, findings.seen_ways = seen.most_ways, findings.seen_hashed = seen.most_hashed;
    broken |= seen.bad_a_offsets;  // rows that overlap could take very long
  }
  rows.starts[threadIdx.x] = start, rows.ends[threadIdx.x] = end, rows.products[threadIdx.x] = 0;
  if (__syncthreads_or(broken)) {
    if (threadIdx.x == 0) atomicOr(&status.bad_a_offsets, 1);
    if (present) job.kinds[row] = EMPTY, job.counts.of_row[row] = 0;
    return;
  }

  int most = longest_whole_row(job);
  bool has_long = __syncthreads_or(length > MERGE_WAYS);
  if (has_long) count_together(job, rows, most, bad);
  Sized sized;
  int ways = length <= MERGE_WAYS ? length : 0;
  if (int most_ways = warp_max(ways)) sized = size_short_row(job, start, ways, most_ways, bad);
  if (has_long && __syncthreads_or(length > WARP_ENTRIES && length <= most))
    count_longest_rows(job, rows, most, bad);
  if (length > MERGE_WAYS && length <= most) sized.products = rows.products[threadIdx.x];
  if (bad) atomicOr(&status.bad_a_columns, 1);

  bool is_twin = length > MERGE_WAYS && rows.twins[threadIdx.x];
  u32 twins = __ballot_sync(ALL_LANES, is_twin) & ~1u;
  if (sized.kind == EMPTY)
    sized.kind = choose_kind(job, length, sized.products, twins >> lane_id() & 3);
  Kind kind = sized.kind;
  if (present) {
    bool unsized = kind == HASHED || kind == LONG;
    job.kinds[row] = kind == HASHED && follows(twins) ? TWIN : kind;
    job.counts.of_row[row] = unsized ? int(min(sized.products, i64(LARGEST))) : sized.count;
  }
  if (kind == SHARED) list_shared_row(job, int(row), start, end);
  if (job.merging && present) {
    MergeCase how = kind != LONG ? SIMPLE : length <= MAX_MERGE_CHUNKS ? MAX_CHUNKS : GENERALIZED;
    atomicAdd(&status.merges[how], 1);
  }
  report(job, findings, row, sized, length);
}
