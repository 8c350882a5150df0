// Runs a CUDA kernel on the CPU. Blocks run one after another, and each of a block's threads is a
// fiber that yields at barriers and warp collectives. Blocks and fibers run in shuffled order, and
// shared memory starts as garbage. It cannot model memory ordering, or waits between blocks.
#pragma once
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static __attribute__((section("block_memory")))

struct Dimension {
  unsigned x;
};
static Dimension threadIdx, blockIdx, blockDim, gridDim;

__shared__ __attribute__((used)) char some_block_memory;  // so that the section exists
extern char __start_block_memory[], __stop_block_memory[];

// Saves the registers that a call must keep, and goes on from another stack. It ends in a jump,
// since the processor would mispredict every return.
extern "C" void switch_stack(void** from, void* to);
#if defined(__x86_64__)
constexpr int SAVED_WORDS = 8, RETURN_WORD = 6;
asm(R"(.text
.local switch_stack
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi); mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax; jmp *%rax)");
#else
#error "the emulator switches stacks on x86-64 only"
#endif

namespace emulator {

constexpr size_t STACK_BYTES = 32 << 10, PAGE = 4096, MOST_SHARED = 256 << 10;
constexpr int MOST_THREADS = 1024;

struct Barrier {
  int arrived = 0;
  unsigned generation = 0;
};

struct Fiber {
  void* stack;
  const Barrier* waiting;
  unsigned generation;
  bool done;
};

struct Warp {
  Barrier barrier;
  uint64_t values[2][32];
};

static Fiber fibers[MOST_THREADS];
static Warp warps[MOST_THREADS / 32];
static Barrier block_barrier;
static int votes[2];
static void* scheduler;
static char* dynamic_memory;
static void (*body)();

// The last to arrive yields too, so that it does not always run first afterwards.
inline void wait(Barrier& barrier, int expected) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.waiting = &barrier, fiber.generation = barrier.generation;
  if (++barrier.arrived == expected) barrier.arrived = 0, ++barrier.generation;
  switch_stack(&fiber.stack, scheduler);
}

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
  const uint64_t* values = exchange(value);
  T total = from<T>(values, 0);
  for (int lane = 1; lane < 32; ++lane) total = combine(total, from<T>(values, lane));
  return total;
}

static void start() {
  body();
  fibers[threadIdx.x].done = true;
  switch_stack(&fibers[threadIdx.x].stack, scheduler);
}

inline char* reserve(size_t bytes) {
  void* memory =
      mmap(nullptr, bytes + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(static_cast<char*>(memory) + bytes, PAGE, PROT_NONE);
  return static_cast<char*>(memory);
}

// Lets one warp run as far as it can, so that warps drift far apart. Returns the steps made.
inline int run_warp(int warp, std::minstd_rand& random, int& alive) {
  int steps = 0;
  for (int before = -1, passes = 1 + random() % 64; steps > before && passes > 0; --passes) {
    before = steps;
    unsigned lane = random() >> 8, stride = random() >> 8 | 1;
    for (int i = 0; i < 32; ++i, lane += stride) {
      Fiber& fiber = fibers[threadIdx.x = 32 * warp + lane % 32];
      if (fiber.done || (fiber.waiting && fiber.waiting->generation == fiber.generation)) continue;
      switch_stack(&scheduler, fiber.stack);
      ++steps, alive -= fiber.done;
    }
  }
  return steps;
}

inline bool run_block(std::minstd_rand& random, int shared_bytes) {
  static char* stacks = reserve(MOST_THREADS * STACK_BYTES);
  static char* memory = reserve(MOST_SHARED);
  dynamic_memory = memory + MOST_SHARED - (shared_bytes + 15) / 16 * 16;
  std::memset(dynamic_memory, 0xA5, shared_bytes);
  std::memset(__start_block_memory, 0xA5, __stop_block_memory - __start_block_memory);
  int alive = blockDim.x;
  for (int thread = 0; thread < alive; ++thread) {
    // Staggered, so that the stacks do not all map to the same cache lines.
    void** top = reinterpret_cast<void**>(stacks + (thread + 1) * STACK_BYTES - thread % 61 * 64) -
                 SAVED_WORDS;
    top[RETURN_WORD] = reinterpret_cast<void*>(start);
    fibers[thread] = {top, nullptr, 0, false};
    warps[thread / 32].barrier = {};
  }
  block_barrier = {};
  std::vector<int> order(alive / 32);
  std::iota(order.begin(), order.end(), 0);
  while (alive) {
    int steps = 0;
    std::shuffle(order.begin(), order.end(), random);
    for (int warp : order) steps += run_warp(warp, random, alive);
    if (!steps) return false;
  }
  return true;
}

// Returns false after a deadlock, or a barrier that only some threads reached.
template <class Argument>
bool launch(void (*kernel)(Argument), const void* argument, int blocks, int threads,
            int shared_bytes, int seed) {
  static void (*current)(Argument);
  static Argument copy;
  current = kernel, copy = *static_cast<const Argument*>(argument);
  body = [] { current(copy); };
  gridDim.x = blocks, blockDim.x = threads;
  std::minstd_rand random(seed);
  std::vector<int> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  for (int block : order)
    if (blockIdx.x = block; !run_block(random, shared_bytes)) return false;
  return true;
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
  return emulator::reduce(value, std::bit_or<unsigned>());
}
inline int __reduce_add_sync(unsigned, int value) {
  return emulator::reduce(unsigned(value), std::plus<unsigned>());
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
