// Converts an array from type FROM to type TO. CuPy's own casts flush subnormals to zero.
#include "arguments.cuh"
#include "value.cuh"

// An index that does not fit must stay out of range. Other integers are narrowed only if they fit.
DEVICE void assign(int& to, i64 from) {
  to = from == int(from) ? int(from) : -1;
}
DEVICE void assign(int& to, u64 from) { to = from <= LARGEST ? int(from) : -1; }

constexpr int THREADS = 256;
constexpr int LOADS = 4;

// Each block converts one run of one array, from the end, so that the start stays in the cache.
KERNEL(THREADS) convert(const __grid_constant__ Conversion job) {
  i64 base = i64(gridDim.x - 1 - blockIdx.x) * LOADS * THREADS;
  const Converted* array = job.arrays;
  for (; base >= array->count; ++array)
    base -= (array->count + LOADS * THREADS - 1) & -LOADS * THREADS;
  base += threadIdx.x;
  FROM items[LOADS];
#pragma unroll
  for (int i = 0; i < LOADS; ++i)
    items[i] = static_cast<const FROM*>(array->from)[min(base + THREADS * i, array->count - 1)];
#pragma unroll
  for (int i = 0; i < LOADS; ++i)
    if (base + THREADS * i < array->count)
      assign(static_cast<TO*>(array->to)[base + THREADS * i], items[i]);
}
