// Stages 3 and 5 for a narrow B, where each chunk of a shared row has a sum for every column. Its
// marks say which columns are entries.
#include "flat_sums.cuh"
#include "output.cuh"
#include "overlap.cuh"
#include "sharing.cuh"

constexpr int MOST_WORDS = (NARROW_COLUMNS + 31) / 32;

DEVICE int words_of(const Job& job) { return divide_up(job.b.width, 32); }

DEVICE Value* sums_of(const Job& job, i64 chunk) {
  return static_cast<Value*>(job.dense.sums) + chunk * job.b.width;
}

DEVICE u32* marks_of(const Job& job, i64 chunk) { return job.dense.marks + chunk * words_of(job); }

// A column is its own slot. It is marked only where zeros are to be kept.
struct Columns {
  u32* marks;  // may be null

  DEVICE void find(int (&columns)[STEP_LOADS]) const {
    if (!marks) return;
#pragma unroll
    for (int column : columns) atomicOr(&marks[column >> 5], 1u << (column & 31));
  }
};

struct WarpStorage {
  Walk<1>::Storage walk;
  Value factors[32];
};

// A warp sums entries of A, which may be unchecked. It loads their rows of B one turn ahead, and
// their columns two.
DEVICE void sum_stretch(const Job& job, WarpStorage& storage, Value* sums, Columns columns,
                        int start, int end) {
  bool bad = false;
  auto column_at = [&](int entry) { return entry < end ? job.a.columns[entry] : 0; };
  struct Term {
    int from, to;
    Value factor;
  };
  auto term_at = [&](int entry, int row) {
    bool valid = u32(row) < u32(job.b.rows);
    bad |= entry < end && !valid;
    if (entry >= end || !valid) return Term();
    return Term{job.b.starts[row], job.b.starts[row + 1], value_at(job.a.values, entry)};
  };
  int entry = start + lane_id(), row = column_at(entry + 32);
  Term own = term_at(entry, column_at(entry));
  Group<1>::for_each(job.b.width, [&](int column) { sums[column] = Value(); });
  FlatSums<1> flat = {job, storage.walk, storage.factors, sums};
  u64 products = 0;
#pragma unroll 1
  for (; start < end; start += 32, entry += 32) {
    Term next = term_at(entry + 32, row);
    row = column_at(entry + 64);
    flat.add_products({own.from, own.to - own.from}, own.factor, columns);
    products += own.to - own.from, own = next;
  }
  if (bad) atomicOr(&job.status->bad_a_columns, 1);
  if (job.counts_products) atomicAdd(&job.status->products, products);
}

// A block makes a chunk: its warps sum a stretch each, and it adds those in order. It has as many
// warps as fit in shared memory, which changes no sum.
KERNEL(32 * CHUNK_STRETCHES) sum_stretches(const __grid_constant__ Job job) {
  __shared__ WarpStorage storages[CHUNK_STRETCHES];
  __shared__ u32 marks[MOST_WORDS];
  admit_next_launch();
  int chunk = blockIdx.x, warps = blockDim.x / 32, warp = from_lane(warp_id(), 0);
  SharedRow row = job.shared[owner_of(job.shared, job.dense.rows, chunk)];
  int stretch = (row.end - row.start - 1) / (CHUNK_STRETCHES * row.chunks) + 1;
  Value* windows = reinterpret_cast<Value*>(launch_memory());
  Value* sums = sums_of(job, chunk);
  for (int word = threadIdx.x; word < MOST_WORDS; word += blockDim.x) marks[word] = 0;
  for (int first = 0; first < CHUNK_STRETCHES; first += warps) {
    i64 number = i64(chunk - row.first) * CHUNK_STRETCHES + first + warp;
    int start = int(min(row.start + number * stretch, i64(row.end)));
    __syncthreads();
    sum_stretch(job, storages[warp], windows + warp * job.b.width, {job.padding ? nullptr : marks},
                start, start + min(stretch, row.end - start));
    __syncthreads();
    for (int column = threadIdx.x; column < job.b.width; column += blockDim.x) {
      Value sum = first ? sums[column] : Value();
      for (int i = 0; i < warps; ++i) sum = add(sum, windows[i * job.b.width + column]);
      sums[column] = sum;
    }
  }
  for (int word = threadIdx.x; word < words_of(job); word += blockDim.x)
    marks_of(job, chunk)[word] = marks[word];
}

// A warp's word of a shared row, with a column for each lane.
struct RowWord {
  SharedRow row = {};
  int word, column;

  DEVICE explicit RowWord(const Job& job) {
    i64 place = (grid_thread() >> 5) / words_of(job);
    word = int((grid_thread() >> 5) - place * words_of(job)), column = 32 * word + lane_id();
    if (place < job.dense.rows) row = job.shared[place];
  }
};

// Adds each row's chunks in order into its first, and counts its entries.
KERNEL(128) add_chunks(const __grid_constant__ Job job) {
  constexpr int LOADS = 16;
  await_launch_before();
  admit_next_launch();
  auto [row, word, column] = RowWord(job);
  if (!row.chunks) return;
  bool present = column < job.b.width;
  Value sum = Value();
  u32 marks = 0;
#pragma unroll 1
  for (int first = 0; first < row.chunks; first += LOADS) {
    Value terms[LOADS] = {};
#pragma unroll
    for (int i = 0; i < LOADS; ++i)
      if (present && first + i < row.chunks) terms[i] = sums_of(job, row.first + first + i)[column];
    if (lane_id() < min(row.chunks - first, LOADS))
      marks |= marks_of(job, row.first + first + lane_id())[word];
#pragma unroll
    for (Value term : terms) sum = add(sum, term);
  }
  marks = warp_or(marks) | __ballot_sync(ALL_LANES, !is_zero(sum));
  if (present) sums_of(job, row.first)[column] = sum;
  if (lane_id() > 0) return;
  marks_of(job, row.first)[word] = marks;
  if (!job.dense.counts) return;
  atomicAdd(&job.counts.of_row[row.row], __popc(marks));
  add_to_total(job.counts, row.row, __popc(marks));
}

KERNEL(128) write_dense(const __grid_constant__ Job job) {
  SideBySide side_by_side;
  int before = 0;
  auto [row, word, column] = RowWord(job);
  if (!row.chunks) return;
  const u32* marks = marks_of(job, row.first);
  for (int earlier = lane_id(); earlier < word; earlier += 32) before += __popc(marks[earlier]);
  i64 position = offset_of(job.c, row.row) + warp_sum(before) + __popc(marks[word] & lanes_below());
  if (marks[word] >> lane_id() & 1)
    Writer(job).entry(row.row, position, column, sums_of(job, row.first)[column]);
}
