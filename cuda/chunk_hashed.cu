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
  int rows_of[KINDS], light, entries, moved, missing, bytes, twin_bytes;
};

// What the table found for a row, which holds for its twins too.
struct Sized {
  Kind kind = EMPTY;
  int count = 0;
  int bytes = 0;  // of shared memory for a PATTERN
  u64 chunk = 0;
};

DEVICE int count_twins(const Job& job, int row) {
  int rows = 1;
#pragma unroll
  for (int next = 1; next < TWIN_ROWS; ++next)
    rows += row + next < job.a.rows && job.kinds[row + next] == TWIN && rows == next;
  return rows;
}

// Each lane records `rows` rows from `first` on. The whole warp takes part.
DEVICE void record(const Job& job, int first, int rows, int products, Sized sized,
                   Findings& findings) {
  Kind kind = sized.kind;
  bool is_sized = kind == SORTED || kind == PATTERN;
  bool together = kind == PATTERN && rows > 1;
#pragma unroll 1
  for (int twin = 0; twin < rows && kind != HASHED; ++twin) {
    job.kinds[first + twin] = kind;
    if (is_sized) job.counts.of_row[first + twin] = sized.count;
    if (kind == PATTERN) job.pool.chunk_of_row[first + twin] = sized.chunk | (twin ? 0 : rows);
  }
  __syncwarp();
  atomicAdd(&findings.rows_of[SORTED], kind == SORTED ? rows : 0);
  atomicAdd(&findings.rows_of[PATTERN], kind == PATTERN ? rows : 0);
  atomicAdd(&findings.entries, is_sized ? rows * sized.count : 0);
  atomicMax(&findings.bytes, kind == PATTERN ? sized.bytes : 0);
  if (__any_sync(ALL_LANES, kind == LONG)) {
    atomicAdd(&findings.rows_of[LONG], kind == LONG ? rows : 0);
    atomicAdd(&findings.light, kind == LONG && products <= LIGHT_PRODUCTS ? rows : 0);
    atomicAdd(&findings.moved, kind == LONG ? rows * products : 0);
  }
  if (__any_sync(ALL_LANES, together)) {
    int bytes = sized.bytes + (rows - 1) * twin_bytes(job, sized.count);
    atomicAdd(&findings.rows_of[TWIN], together ? rows - 1 : 0);
    atomicMax(&findings.twin_bytes, together ? bytes : 0);
  }
}

// Sizes a warp's rows. A row that finds the pool full stays HASHED.
DEVICE void size_rows(const Job& job, WarpRows& rows, WordSet::Storage& storage,
                      WordSet::Patience patience, bool mostly_long, Findings& findings) {
  int own_products = rows.present ? job.counts.of_row[rows.row] : 0;
  int own_rows = rows.present ? count_twins(job, rows.row) : 0;
  WordSet set(storage, patience);
  Page page(job.pool);
  Sized own;
  int missing = 0;

  while (rows.pending) {
    int lane = rows.take(), products = from_lane(own_products, lane), bytes = 0, lookup_bits = 0;
    int start = from_lane(rows.start, lane), end = from_lane(rows.end, lane);
    if (products <= SMALL_SORT_PRODUCTS && end - start <= 32 && !mostly_long) {
      int count = set.count_few(job, start, end);
      if (lane == lane_id()) own = {SORTED, count};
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
    if (kind == PATTERN && !chunk) kind = HASHED, missing += set.size;
    set.drain(chunk);
    if (lane == lane_id())
      own = {kind, set.count, bytes, Chunk{chunk, set.size, lookup_bits}.packed()};
  }
  record(job, rows.row, rows.mine ? own_rows : 0, own_products, own, findings);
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
  if (findings.twin_bytes) raise_to(&status.twin_bytes, findings.twin_bytes);
  if (findings.light) atomicAdd(&status.light_rows, findings.light);
  if (findings.moved)
    atomicAdd(&status.moved_products, u64(findings.moved)),
        atomicAdd(&status.moved_rows, findings.rows_of[LONG]);
  if (findings.missing) atomicAdd(&status.pool_missing, u64(findings.missing));
}
