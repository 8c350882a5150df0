// CUDA's keywords and intrinsics, for a kernel that scheduler.cpp runs on the CPU.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>

#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static __attribute__((section("block_memory")))

struct Dimension {
  unsigned x;
};
inline Dimension threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr int MOST_THREADS = 1024;

struct Barrier {
  int arrived = 0;
  unsigned generation = 0;
};

struct Warp {
  Barrier barrier;
  uint64_t values[2][32];
  unsigned totals[2];
};

inline Warp warps[MOST_THREADS / 32];
inline Barrier block_barrier;
inline int votes[2];
inline char* dynamic_memory;

void wait(Barrier& barrier, int expected);
// Returns false after a deadlock, or a barrier that only some threads reached.
bool run_grid(void (*kernel)(), int blocks, int threads, int shared_bytes, int seed);

// Every lane's value. A lane that has left, or is elsewhere, shows as a deadlock.
template <class T>
const uint64_t* exchange(T value) {
  Warp& warp = warps[threadIdx.x / 32];
  uint64_t* values = warp.values[warp.barrier.generation & 1];
  values[threadIdx.x % 32] = 0;
  std::memcpy(&values[threadIdx.x % 32], &value, sizeof(T));
  wait(warp.barrier, 32);
  return values;
}

template <class T>
T from(const uint64_t* values, int lane) {
  T value;
  std::memcpy(&value, &values[lane], sizeof(T));
  return value;
}

template <class T, class Combine>
T reduce(T value, Combine combine) {
  Warp& warp = warps[threadIdx.x / 32];
  unsigned& total = warp.totals[warp.barrier.generation & 1];
  total = warp.barrier.arrived ? combine(T(total), value) : value;
  wait(warp.barrier, 32);
  return total;
}

template <class Argument>
bool launch(void (*kernel)(Argument), const void* argument, int blocks, int threads,
            int shared_bytes, int seed) {
  static void (*current)(Argument);
  static Argument copy;
  current = kernel, copy = *static_cast<const Argument*>(argument);
  return run_grid([] { current(copy); }, blocks, threads, shared_bytes, seed);
}

}  // namespace emulator

inline void __syncthreads() { emulator::wait(emulator::block_barrier, blockDim.x); }
inline void __barrier_sync(int) { __syncthreads(); }
inline void __threadfence_system() {}
inline void __syncwarp() { emulator::exchange(0); }

inline int __syncthreads_or(int vote) {
  unsigned round = emulator::block_barrier.generation;
  int& total = emulator::votes[round & 1];
  if (emulator::block_barrier.arrived == 0) total = 0;
  total |= vote != 0;
  __syncthreads();
  return total;
}

template <class T>
T load_whole(const T* address) {
  return *address;
}
inline void load_if(bool wanted, const int* address, int& value) {
  if (wanted) value = *address;
}
inline char* launch_memory() { return emulator::dynamic_memory; }

template <class T>
T __shfl_sync(unsigned, T value, int lane) {
  return emulator::from<T>(emulator::exchange(value), lane & 31);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip) {
  return __shfl_sync(mask, value, threadIdx.x ^ flip);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance) {
  int lane = threadIdx.x % 32;
  return __shfl_sync(mask, value, lane >= distance ? lane - distance : lane);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, int distance) {
  int lane = threadIdx.x % 32;
  return __shfl_sync(mask, value, lane + distance < 32 ? lane + distance : lane);
}

template <class T>
T min(T x, T y) {
  return y < x ? y : x;
}
template <class T>
T max(T x, T y) {
  return y > x ? y : x;
}

inline unsigned __reduce_or_sync(unsigned, unsigned value) {
  return emulator::reduce(value, [](unsigned x, unsigned y) { return x | y; });
}
inline int __reduce_add_sync(unsigned, int value) {
  return emulator::reduce(unsigned(value), [](unsigned x, unsigned y) { return x + y; });
}
inline int __reduce_min_sync(unsigned, int value) { return emulator::reduce(value, min<int>); }
inline int __reduce_max_sync(unsigned, int value) { return emulator::reduce(value, max<int>); }
inline unsigned __ballot_sync(unsigned mask, bool vote) {
  return __reduce_or_sync(mask, unsigned(vote) << threadIdx.x % 32);
}
inline unsigned __match_any_sync(unsigned, unsigned value) {
  const uint64_t* values = emulator::exchange(value);
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(values[lane] == value) << lane;
  return lanes;
}
inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote); }

using std::fabs, std::fma, std::isinf, std::sqrt;
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }

#define EMULATED_ATOMIC(name, result)     \
  template <class T, class Operand>       \
  T name(T* address, Operand operand) {   \
    T old = *address, value = T(operand); \
    *address = result;                    \
    return old;                           \
  }
EMULATED_ATOMIC(atomicAdd, old + value)
EMULATED_ATOMIC(atomicOr, old | value)
EMULATED_ATOMIC(atomicAnd, old& value)
EMULATED_ATOMIC(atomicMin, min(old, value))
EMULATED_ATOMIC(atomicMax, max(old, value))

template <class T>
T atomicCAS(T* address, T expected, T value) {
  T old = *address;
  if (old == expected) *address = value;
  return old;
}
