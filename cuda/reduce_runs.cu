// Reduces each run of equal keys. KEY and ITEM name the types. With IN_ORDER, a run is reduced
// from left to right, however long it is.
#include "arguments.cuh"
#include "group.cuh"
#include "reduction.cuh"
#include "runs.cuh"
#include "selection.cuh"

using Key = KEY;
using Item = ITEM;
using Threads = Group<8>;
constexpr int CHUNK = 32 * 32;  // a warp's items, for which its lanes each hold a word of marks
constexpr int ITEMS = IN_ORDER ? 1 : 8, LOADS = 8;

// Results gather here, so that those of short runs are stored side by side.
using Staging = Item[Threads::size * ITEMS];

DEVICE void mark_heads_of(const Runs& job) {
  const Key* keys = static_cast<const Key*>(job.keys);
  mark(job.selection, [&](i64 i) { return i == 0 || keys[i] != keys[i - 1]; });
}

DEVICE Item item_at(const Runs& job, i64 i) {
  if constexpr (op == Op::count) return Item{1};
  else return static_cast<const Item*>(job.values)[i];
}

// The marks of a warp's chunk, a word to a lane. Positions count from the chunk's start. The whole
// warp takes part in each call.
struct ChunkMarks {
  u32 own;
  int before;  // marks in earlier words

  DEVICE ChunkMarks(const Selection& heads, i64 chunk) {
    own = 32 * chunk + lane_id() < heads.counts.rows ? heads.marks[32 * chunk + lane_id()] : 0;
    before = warp_inclusive_sum(__popc(own)) - __popc(own);
  }

  // Returns the marks from `position` to the end of its word, and sets `rank` to those before.
  DEVICE u32 from(i64 position, int& rank) const {
    int word = int(min(position, CHUNK - 1ll)) >> 5;
    u32 marks = from_lane(own, word), rest = position < CHUNK ? marks >> (position & 31) : 0;
    rank = from_lane(before, word) + __popc(marks) - __popc(rest);
    return rest;
  }
};

// Copies the keys of the heads among a warp's next items. The whole warp takes part.
DEVICE void copy_keys(const ChunkMarks& marks, int base, const Key* keys, Key* run_keys) {
  int places[ITEMS];
  Key own[ITEMS];
#pragma unroll
  for (int i = 0, position = base + lane_id(); i < ITEMS; ++i, position += 32) {
    bool is_head = marks.from(position, places[i]) & 1;
    own[i] = keys[is_head ? position : base];
    if (!is_head) places[i] = -1;
  }
  __syncwarp();  // so that all loads come first
#pragma unroll
  for (int i = 0; i < ITEMS; ++i)
    if (places[i] >= 0) run_keys[places[i]] = own[i];
}

// Reduces the runs that start in this warp's chunk, as far as the chunk goes. What comes before the
// chunk's first head is left in `leads`.
DEVICE void reduce_chunk(const Runs& job, Staging& staging) {
  const Selection& heads = job.selection;
  int warp = Threads::uniform_warp();
  i64 chunk = i64(blockIdx.x) * (Threads::size / 32) + warp, first = chunk * CHUNK;
  i64 length = min(heads.positions - first, i64(CHUNK));
  if (length <= 0) return;
  i64 first_run = rank_of(heads, first);
  ChunkMarks chunk_marks(heads, chunk);
  if (IN_ORDER) {
    if (!__any_sync(ALL_LANES, chunk_marks.own)) return;
    while (first + length < heads.positions && !is_marked(heads, first + length)) ++length;
  }
  // Runs count from the first that starts here.
  auto finish = [&](int run, Item total) {
    Item* results = static_cast<Item*>(job.results) + first_run;
    (run >= 0 ? results[run] : static_cast<Item*>(job.leads)[chunk]) = total;
  };
  Item* ended = staging + 32 * ITEMS * warp;
  RunScan<Item, IN_ORDER> scan;
  for (i64 base = 0; base < length; base += 32 * ITEMS) {
    // A lane takes adjacent items. The scan brings it the run that earlier lanes leave open.
    i64 at = base + ITEMS * lane_id();
    int count = int(min(length - at, i64(ITEMS))), rank;
    u32 marks = chunk_marks.from(at, rank) & ((1u << ITEMS) - 1), starts = marks | (at == 0);
    Item items[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) items[i] = item_at(job, first + min(at + i, length - 1));
    int rank_before = from_lane(rank, 0), ending = warp_sum(__popc(marks));
    if (ending)
      copy_keys(chunk_marks, int(base), static_cast<const Key*>(job.keys) + first,
                static_cast<Key*>(job.run_keys) + first_run);
    Item open = items[0], carried = shuffled(scan.last, 31);
#pragma unroll
    for (int i = 1; i < ITEMS; ++i) open = starts >> i & 1 ? items[i] : reduce(open, items[i]);
    open = scan.next(open, __ballot_sync(ALL_LANES, starts), reduce<Item>);
    Item total = shuffled(open, lane_id() - 1);
    if (lane_id() == 0) total = carried;
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (marks >> i & 1) ended[rank++ - rank_before] = total;
      if (i < count) total = starts >> i & 1 ? items[i] : reduce(total, items[i]);
    }
    if (count > 0 && at + count == length) finish(rank - 1, total);
    if (!ending) continue;
    __syncwarp();
    int skipped = base == 0 && from_lane(marks, 0) & 1;  // that run ended with the chunk before
    for (int i = skipped + lane_id(); i < ending; i += 32) finish(rank_before + i - 1, ended[i]);
    __syncwarp();
  }
}

// The warp whose chunk holds the head of a run adds the leads of the chunks that the run goes on
// into.
DEVICE void add_leads_to(const Runs& job) {
  const Selection& heads = job.selection;
  i64 next = (grid_thread() >> 5) + 1;
  if (IN_ORDER || next * CHUNK >= heads.positions) return;
  i64 runs = rank_of(heads, next * CHUNK);
  if (runs == rank_of(heads, (next - 1) * CHUNK) || is_marked(heads, next * CHUNK)) return;
  Item& result = static_cast<Item*>(job.results)[runs - 1];
  if (rank_of(heads, min((next + 1) * CHUNK + 1, heads.positions)) !=
      runs) {  // as most runs do, it ends there
    if (lane_id() == 0) result = reduce(result, static_cast<const Item*>(job.leads)[next]);
    return;
  }
  Item total = result;
  for (int count = 32; count == 32; next += 32 * LOADS) {
    Item lead = total;
    bool continues[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      i64 position = (next + LOADS * lane_id() + i) * CHUNK;
      continues[i] = (position < heads.positions) &
                     (rank_of(heads, min(position + 1, heads.positions)) == runs);
    }
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      Item item =
          continues[i] ? static_cast<const Item*>(job.leads)[next + LOADS * lane_id() + i] : total;
      if (continues[i]) lead = i ? reduce(lead, item) : item;
    }
    count = __popc(__ballot_sync(ALL_LANES, continues[0]));
    lead = RunScan<Item, false>().next(lead, 1, reduce<Item>);
    if (count) total = reduce(total, shuffled(lead, count - 1));
  }
  if (lane_id() == 0) result = total;
}

KERNEL(Threads::size) mark_heads(const __grid_constant__ Runs job) { mark_heads_of(job); }
KERNEL(Threads::size) add_leads(const __grid_constant__ Runs job) { add_leads_to(job); }

KERNEL(Threads::size, 4) reduce_chunks(const __grid_constant__ Runs job) {
  __shared__ Staging staging;
  reduce_chunk(job, staging);
}

// All the steps in one block, for fewer items than it has marks.
KERNEL(Threads::size) reduce_few(const __grid_constant__ Runs job) {
  __shared__ Threads::Storage storage;
  __shared__ Staging staging;
  const Counts& counts = job.selection.counts;
  mark_heads_of(job);
  int total,
      word = threadIdx.x,
      before = Threads::exclusive_sum(storage, word < counts.rows ? counts.of_row[word] : 0, total);
  if (word < counts.rows) counts.of_row[word] = before;
  __syncthreads();
  reduce_chunk(job, staging);
  __syncthreads();
  add_leads_to(job);
}
