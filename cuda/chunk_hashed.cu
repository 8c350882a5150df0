// Stage 2 for short rows: a warp finds a row's pattern, and leaves it in the pool.
#include "overlap.cuh"
#include "ranks.cuh"
#include "rows.cuh"
#include "word_ranks.cuh"
#include "word_set.cuh"

constexpr int WARPS = 4;
static_assert(SORT_PRODUCTS <= HASH_WORDS, "rows for the sort must fit the table");
static_assert(SMALL_SORT_PRODUCTS <= 32 * WordSet::STEPS, "the smallest rows take one stride");
static_assert(WordSet::WINDOW <= 1 << LOOKUP_BITS, "the words of a window must differ");

// A warp's reservation in the pool. It reserves ahead, since atomics on one address queue up.
struct Page {
  i64 next, end;

  DEVICE explicit Page(const Pool& pool)
      : next((i64(blockIdx.x) * WARPS + Group<WARPS>::uniform_warp()) * pool.first_page),
        end(next + pool.first_page) {}

  // Returns room for `words`, or null if the pool is full.
  DEVICE Word* take(const Job& job, int words, int rows_left) {
    if (next + words > end) {
      int reserved = words + min(words * rows_left, job.pool.slack);
      if (lane_id() == 0) next = atomicAdd(&job.status->pool_used, u64(reserved));
      next = (grid_threads() >> 5) * job.pool.first_page + from_lane(next, 0);
      end = min(next + reserved, job.pool.capacity);
      if (next + words > end) return nullptr;
    }
    next += words;
    return job.pool.words + next - words;
  }
};

// The host may launch this before it has seen what stage 1 found.
DEVICE bool operands_are_fit(const Job& job) {
  const Status& status = *job.status;
  bool unpacked = Pattern::in_words & (status.b_longest > LONGEST_PACKED_ROW);
  return !(status.bad_a_offsets | status.bad_b_offsets | status.bad_a_columns |
           status.bad_b_columns | status.falls | (job.duplicates ? 0 : status.repeats) | unpacked);
}

// Where most rows are too long for the sort, it would need a launch for the few others.
DEVICE bool are_mostly_long(const Status& status) {
  return status.hashed_products > u64(status.rows_of[HASHED]) * RANKED_MEAN_PRODUCTS;
}

// Giving up on a few rows is not worth the launches for long ones, unless those happen anyway.
DEVICE WordSet::Patience choose_patience(const Status& status) {
  int longest = status.most_hashed;
  bool has_long = (status.long_products != 0) | (longest > PATIENT_HASH_WALK);
  bool few = !has_long && longest <= 2 * HASH_WORDS;
  return {few ? HASH_WORDS : SORT_PRODUCTS, has_long ? HASH_WALK : longest};
}

DEVICE int most_pattern_bytes(const Job& job) {
  return job.slot_bytes < 8 ? NARROW_PATTERN_BYTES : PATTERN_BYTES;
}

// Chooses how stage 5 ranks a pattern, and returns the shared memory that it then needs.
DEVICE int choose_ranks(const Job& job, WordSet& set, int& lookup_bits) {
  lookup_bits = min(32 - __clz(set.span - 1 | 1), LOOKUP_BITS);
  int bytes = WordRanks::bytes(set.size, lookup_bits, set.count, job.slot_bytes);
  bool may_have_no_gaps = set.count > 32 * (set.span - 2);
  if (!may_have_no_gaps && set.size <= WordRanks::MOST_WORDS && bytes <= most_pattern_bytes(job) &&
      set.order_by_index(lookup_bits))
    return bytes;
  lookup_bits = 0;
  return Shape::compact(set.span, set.size).bytes(set.count, job.slot_bytes);
}

// What a block adds to the status, once, since atomics on one address queue up.
struct Findings {
  int rows_of[KINDS], light, entries, moved, missing, bytes;
};

// Sizes a warp's rows. A row that finds the pool full stays HASHED.
DEVICE void size_rows(const Job& job, WarpRows& rows, WordSet::Storage& storage,
                      WordSet::Patience patience, bool mostly_long, Findings& findings) {
  int own_products = rows.present ? job.counts.of_row[rows.row] : 0;
  WordSet set(storage, patience);
  Page page(job.pool);
  Kind own_kind = EMPTY;
  int own_count = 0, most_bytes = 0, missing = 0;
  u64 own_chunk = 0;

  while (rows.pending) {
    int lane = rows.take(), products = from_lane(own_products, lane), bytes = 0, lookup_bits = 0;
    int start = from_lane(rows.start, lane), end = from_lane(rows.end, lane);
    if (products <= SMALL_SORT_PRODUCTS && end - start <= 32 && !mostly_long) {
      int count = set.count_few(job, start, end);
      if (lane == lane_id()) own_kind = SORTED, own_count = count;
      continue;
    }
    bool fits = set.fill(job, start, end, products);
    bool often_meet = products > SMALL_SORT_PRODUCTS && products >= PRODUCTS_PER_WORD * set.size;
    bool ranks_quickly = mostly_long && (set.in_window || set.size <= 32);
    Kind kind = products <= SORT_PRODUCTS ? SORTED : LONG;
    if (fits && (often_meet || ranks_quickly || kind == LONG)) {
      bytes = choose_ranks(job, set, lookup_bits);
      if (bytes <= most_pattern_bytes(job)) kind = PATTERN;
    }
    Word* chunk = kind == PATTERN ? page.take(job, set.size, __popc(rows.pending)) : nullptr;
    if (chunk) most_bytes = max(most_bytes, bytes);
    else if (kind == PATTERN) kind = HASHED, missing += set.size;
    set.drain(chunk);
    if (lane == lane_id())
      own_kind = kind, own_count = set.count,
      own_chunk = Chunk{chunk, set.size, lookup_bits}.packed();
  }

  bool sized = own_kind == SORTED || own_kind == PATTERN;
  if (rows.mine) job.kinds[rows.row] = own_kind;
  if (sized) job.counts.of_row[rows.row] = own_count;
  if (own_kind == PATTERN) job.pool.chunk_of_row[rows.row] = own_chunk;
  tally(&findings.rows_of[SORTED], own_kind == SORTED),
      tally(&findings.rows_of[PATTERN], own_kind == PATTERN);
  tally(&findings.rows_of[LONG], own_kind == LONG);
  tally(&findings.light, own_kind == LONG && own_products <= LIGHT_PRODUCTS);
  atomicAdd(&findings.entries, sized ? own_count : 0);
  atomicAdd(&findings.moved, own_kind == LONG ? own_products : 0);
  atomicMax(&findings.bytes, most_bytes);
  if (missing && lane_id() == 0) atomicAdd(&findings.missing, missing);
}

// Leaves each HASHED row sized for the sort, sized with its pattern in the pool, or LONG.
KERNEL(32 * WARPS,
       resident(32 * WARPS, HASH_BLOCKS)) chunk_hashed(const __grid_constant__ Job job) {
  __shared__ WordSet::Storage storage[WARPS];
  __shared__ Findings findings;
  admit_next_launch();
  bool fit = operands_are_fit(job), mostly_long = are_mostly_long(*job.status);
  WordSet::Patience patience = choose_patience(*job.status);
  WarpRows rows(job, HASHED);
  if (threadIdx.x == 0) findings = {};
  if (!__syncthreads_or(fit && rows.pending)) return;
  if (rows.pending) size_rows(job, rows, storage[warp_id()], patience, mostly_long, findings);
  __syncthreads();
  Status& status = *job.status;
  if (threadIdx.x < KINDS && findings.rows_of[threadIdx.x])
    atomicAdd(&status.rows_of[threadIdx.x], findings.rows_of[threadIdx.x]);
  if (threadIdx.x > 0) return;
  add_to_total(job.counts, rows.row, findings.entries),
      raise_to(&status.pattern_bytes, findings.bytes);
  if (findings.light) atomicAdd(&status.light_rows, findings.light);
  if (findings.moved)
    atomicAdd(&status.moved_products, u64(findings.moved)),
        atomicAdd(&status.moved_rows, findings.rows_of[LONG]);
  if (findings.missing) atomicAdd(&status.pool_missing, u64(findings.missing));
}
