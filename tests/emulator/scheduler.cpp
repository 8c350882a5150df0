// Runs a CUDA kernel on the CPU. Blocks run one after another, and each of a block's threads is a
// fiber that yields at barriers and warp collectives. Blocks and fibers run in shuffled order, and
// shared memory starts as garbage. It cannot model memory ordering, or waits between blocks.
// It is compiled once, and each library of kernels links a copy of its own.
#include <sys/mman.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "cuda_emulator.h"

__shared__ __attribute__((used)) char some_block_memory;  // so that the section exists
extern char __start_block_memory[], __stop_block_memory[];

// Saves the registers that a call must keep, and goes on from another stack, or from the same.
extern "C" void switch_stack(void** from, void** to);
#if defined(__x86_64__)
constexpr int SAVED_WORDS = 8, RETURN_WORD = 6;
asm(R"(.text
.local switch_stack
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi); mov (%rsi), %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret)");
#else
#error "the emulator switches stacks on x86-64 only"
#endif

namespace emulator {

constexpr size_t STACK_BYTES = 32 << 10, PAGE = 4096, MOST_SHARED = 256 << 10;

struct Fiber {
  void* stack;
  const Barrier* waiting;
  unsigned generation;
  bool done;
};

static Fiber fibers[MOST_THREADS];
static void* scheduler;
static void (*body)();
static int alive;

// One warp runs for some passes over its lanes, or as far as it can, so that warps drift far apart.
// A lane hands over to the next itself. They mostly wait in one place, which the processor
// predicts.
static struct {
  std::minstd_rand random;
  int warp, passes, lanes_left;
  unsigned lane, stride;
  bool moved;  // in this pass

  void begin(int number) {
    warp = number, passes = 1 + random() % 64, lanes_left = 0, moved = true;
  }

  void** next_stack() {
    for (;;) {
      if (!lanes_left) {
        if (!moved || !passes--) return &scheduler;
        lane = random() >> 8, stride = random() >> 8 | 1, lanes_left = 32, moved = false;
      }
      --lanes_left, lane += stride;
      Fiber& fiber = fibers[threadIdx.x = 32 * warp + lane % 32];
      if (fiber.done || (fiber.waiting && fiber.waiting->generation == fiber.generation)) continue;
      moved = true;
      return &fiber.stack;
    }
  }
} turn;

// The last to arrive yields too, so that it does not always run first afterwards.
void wait(Barrier& barrier, int expected) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.waiting = &barrier, fiber.generation = barrier.generation;
  if (++barrier.arrived == expected) barrier.arrived = 0, ++barrier.generation;
  switch_stack(&fiber.stack, turn.next_stack());
}

static void start() {
  body();
  Fiber& fiber = fibers[threadIdx.x];
  fiber.done = true, --alive;
  switch_stack(&fiber.stack, turn.next_stack());
}

static char* reserve(size_t bytes) {
  void* memory =
      mmap(nullptr, bytes + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(static_cast<char*>(memory) + bytes, PAGE, PROT_NONE);
  return static_cast<char*>(memory);
}

static bool run_block(int shared_bytes) {
  static char* stacks = reserve(MOST_THREADS * STACK_BYTES);
  static char* memory = reserve(MOST_SHARED);
  dynamic_memory = memory + MOST_SHARED - (shared_bytes + 15) / 16 * 16;
  std::memset(dynamic_memory, 0xA5, shared_bytes);
  std::memset(__start_block_memory, 0xA5, __stop_block_memory - __start_block_memory);
  alive = blockDim.x;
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
    bool moved = false;
    std::shuffle(order.begin(), order.end(), turn.random);
    for (int warp : order) {
      turn.begin(warp);
      void** first = turn.next_stack();
      moved |= first != &scheduler;
      switch_stack(&scheduler, first);
    }
    if (!moved) return false;
  }
  return true;
}

bool run_grid(void (*kernel)(), int blocks, int threads, int shared_bytes, int seed) {
  body = kernel;
  gridDim.x = blocks, blockDim.x = threads;
  turn.random.seed(seed);
  std::vector<int> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), turn.random);
  for (int block : order)
    if (blockIdx.x = block; !run_block(shared_bytes)) return false;
  return true;
}

}  // namespace emulator
