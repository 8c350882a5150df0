// A product under a mask, for rows of many products: a thread block ranks the mask's columns in
// place of the row's own, and passes over the products that fall elsewhere.
#include "overlap.cuh"
#include "sieve.cuh"
#include "window.cuh"

using Threads = Group<WARPS>;

struct MaskRanks {
  Ranks<WARPS> ranks;
  int last_column;

  DEVICE void find(int (&columns)[STEP_LOADS]) const { ranks.find_marked(columns, last_column); }
};

KERNEL(Threads::size, 32 / WARPS) filter_masked(const __grid_constant__ Job job) {
  __shared__ StepWalk<WARPS>::Storage storage;
  SideBySide side_by_side;
  const Csr& mask = job.pruning.mask;
  int row = blockIdx.x, start = job.a.starts[row], end = job.a.ends[row], mask_end = mask.ends[row];
  if ((job.counts.of_row[row] > job.promotion_work) != (WARPS > 1))
    return;  // stage 1 left its products
  for (int first = mask.starts[row], count; first < mask_end; first += count) {
    // Take as many of the mask's entries as fit.
    Shape shape;
    int low = mask.columns[first], high;
    for (count = min(mask_end - first, job.pattern_bytes / job.slot_bytes);; count -= count / 2) {
      high = mask.columns[first + count - 1];
      int span = (high >> 5) - (low >> 5) + 1;
      shape = Shape::with_top(span, count,
                              (job.pattern_bytes - count * job.slot_bytes) / CELL_BYTES >= span
                                  ? span
                                  : 2 * count + 64);
      if (shape.bytes(count, job.slot_bytes) <= job.pattern_bytes) break;
    }
    bool whole = first == mask.starts[row] && first + count == mask_end;
    Window window = {low >> 5, (high >> 5) + 1, whole};

    char* memory = launch_memory();
    MaskRanks marked = {{job, shape, low & ~31, count, memory}, high};
    marked.ranks.build(storage.walk.group, [&](auto visit) {
      Threads::for_each(count, [&](int i) { visit(word_of(mask.columns[first + i])); });
    });
    WindowSums<WARPS, MaskRanks, true> sums = {job, memory, count, marked};
    sums.clear();
    for (int entry = start; entry < end; entry += Threads::size)
      sums.add_products(storage, factored_piece(job, entry + threadIdx.x, end, window),
                        end - entry);
    __syncthreads();
    Threads::for_each(count, [&](int i) {
      Sieved sieved(job.pruning.sieve, sums.sums[i]);
      bool stays = sieved.stays && static_cast<const bool*>(mask.values)[first + i];
      static_cast<Result*>(job.c.values)[first + i] = stays ? sieved.value : Result();
    });
    __syncthreads();
  }
}
