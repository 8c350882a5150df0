// Integer names, and the intrinsics that differ between architectures.
#pragma once

using i8 = signed char;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define DEVICE __device__ __forceinline__
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)

// The blocks that a kernel asks to have on a multiprocessor, within what one can hold.
constexpr int resident(int threads, int blocks) {
  bool largest = __CUDA_ARCH__ == 800 || (__CUDA_ARCH__ >= 900 && __CUDA_ARCH__ < 1100);
  int most = (largest ? 2048 : __CUDA_ARCH__ < 800 ? 1024 : 1536) / threads;
  most = most < 16 || largest ? most : 16;
  return blocks < most ? blocks : most;
}

// Four words that load and store as one.
struct alignas(16) Four {
  u32 words[4];
};

constexpr u32 ALL_LANES = ~0u;
constexpr int LARGEST = 0x7fffffff;  // above every column and position

DEVICE int lane_id() { return threadIdx.x & 31; }
DEVICE int warp_id() { return threadIdx.x >> 5; }
DEVICE u32 lanes_below() { return (1u << lane_id()) - 1; }
DEVICE i64 grid_thread() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
DEVICE i64 grid_threads() { return i64(gridDim.x) * blockDim.x; }
DEVICE int divide_up(int count, int size) { return (count + size - 1) / size; }

template <class T>
DEVICE T from_lane(T value, int lane) {
  return __shfl_sync(ALL_LANES, value, lane);
}

// Combines a value over each aligned run of `Lanes` lanes. The whole warp takes part, here and in
// the reductions below.
template <int Lanes, class T, class Combine>
DEVICE T reduce_lanes(T value, Combine combine) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
  return value;
}

template <int Lanes, class T>
DEVICE T sum_lanes(T value) {
  return reduce_lanes<Lanes>(value, [](T x, T y) { return x + y; });
}

#if __CUDA_ARCH__ >= 800
DEVICE u32 warp_or(u32 value) { return __reduce_or_sync(ALL_LANES, value); }
DEVICE int warp_sum(int value) { return __reduce_add_sync(ALL_LANES, value); }
DEVICE int warp_min(int value) { return __reduce_min_sync(ALL_LANES, value); }
DEVICE int warp_max(int value) { return __reduce_max_sync(ALL_LANES, value); }
#else
DEVICE u32 warp_or(u32 value) {
  return reduce_lanes<32>(value, [](u32 x, u32 y) { return x | y; });
}
DEVICE int warp_sum(int value) { return sum_lanes<32>(value); }
DEVICE int warp_min(int value) {
  return reduce_lanes<32>(value, [](int x, int y) { return min(x, y); });
}
DEVICE int warp_max(int value) {
  return reduce_lanes<32>(value, [](int x, int y) { return max(x, y); });
}
#endif

// A copy to shared memory, which the thread need not wait for before `await_copies`.
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 800
DEVICE void start_copy(u32* shared, const u32* global) {
  u32 address = __cvta_generic_to_shared(shared);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(global) : "memory");
}
DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
#else
DEVICE void start_copy(u32* shared, const u32* global) { *shared = *global; }
DEVICE void await_copies() {}
#endif

#ifdef __CUDACC__
// Loads from shared memory 16 bytes at a time, which the compiler would split by field.
template <class T>
DEVICE T load_whole(const T* address) {
  u32 words[sizeof(T) / 4], shared = __cvta_generic_to_shared(address);
#pragma unroll
  for (int i = 0; i < sizeof(T) / 4; i += 4)
    asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[i]), "=r"(words[i + 1]), "=r"(words[i + 2]), "=r"(words[i + 3])
                 : "r"(shared + 4 * i));
  T value;
  memcpy(&value, words, sizeof(T));
  return value;
}

// A load from global memory under a predicate, where the compiler would branch.
DEVICE void load_if(bool wanted, const int* address, int& value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.nc.b32 %0, [%1]; }"
               : "+r"(value)
               : "l"(address), "r"(int(wanted)));
}

// The shared memory whose size the launch gives.
DEVICE char* launch_memory() {
  extern __shared__ __align__(16) char memory[];
  return memory;
}
#endif
