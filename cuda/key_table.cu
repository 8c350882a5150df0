// A hash table in global memory from keys to aggregates of 64 bits. KEY and ITEM name the types.
#include "arguments.cuh"
#include "hash_table.cuh"
#include "reduction.cuh"
#include "selection.cuh"

using Key = KEY;
using Item = ITEM;
using Table = HashTable<u64, 2>;  // a key, and then its aggregate
constexpr int THREADS = 256;
constexpr bool ORDERS = op == Op::min || op == Op::max;
constexpr u64 IDENTITY = op == Op::prod                                          ? 1
                         : op == Op::min || op == Op::first || op == Op::bit_and ? ~0ull
                                                                                 : 0;

// Aggregates are unsigned. For min and max they rise with the items, and NaN wins.
DEVICE u64 encode(u64 item) {
  return item;
}
DEVICE u64 encode(i64 item) { return ORDERS ? item ^ SIGN : item; }
DEVICE u64 encode(double item) { return item != item ? ~IDENTITY : rising_bits(item); }
DEVICE void decode(u64& item, u64 aggregate) { item = aggregate; }
DEVICE void decode(i64& item, u64 aggregate) { item = ORDERS ? aggregate ^ SIGN : aggregate; }
DEVICE void decode(double& item, u64 aggregate) {
  u64 bits = aggregate & SIGN ? aggregate ^ SIGN : ~aggregate;
  memcpy(&item, &bits, sizeof(item));
}

DEVICE void reduce_into(u64* aggregate, u64 item) {
  u64 seen = op == Op::sum || op == Op::count ? 0 : *const_cast<volatile u64*>(aggregate);
  if (op != Op::prod && reduce(seen, item) == seen) return;
  if constexpr (op == Op::sum || op == Op::count) atomicAdd(aggregate, item);
  else if constexpr (op == Op::max) atomicMax(aggregate, item);
  else if constexpr (op == Op::bit_and) atomicAnd(aggregate, item);
  else if constexpr (op == Op::bit_or) atomicOr(aggregate, item);
  else if constexpr (op != Op::prod) atomicMin(aggregate, item);
  else
    for (u64 found; (found = atomicCAS(aggregate, seen, seen * item)) != seen;) seen = found;
}

// Signed keys are extended, so that a key is the same in any width.
DEVICE u64 key_at(const KeyTable& job, i64 i) {
  return u64(i64(static_cast<const Key*>(job.keys)[i * job.stride]));
}

DEVICE u64 item_at(const KeyTable& job, i64 i) {
  if (op == Op::count) return 1;
  return op == Op::first ? job.first_id + i
                         : encode(static_cast<const Item*>(job.values)[i * job.stride]);
}

// The key that looks vacant has the slot after the last, whose own key says whether it is there.
DEVICE void add_far(const KeyTable& job, u64 key, u64 item) {
  bool fresh;
  u32 slot = 1u << job.bits;
  if (key != Table::vacant) slot = Table{job.slots, job.bits}.claim<FAR_PROBES>(key, fresh);
  else fresh = job.slots[2ull * slot] && atomicAnd(&job.slots[2ull * slot], 0ull);
  u32 place = fresh ? atomicAdd(&job.status->claimed, 1u) : 0;
  if (slot == Table::NOWHERE || place >= job.capacity) return void(atomicOr(&job.status->full, 1));
  if (fresh) job.claimed[place] = slot;
  reduce_into(&job.slots[2ull * slot + 1], item);
}

KERNEL(THREADS) clear_slots(const __grid_constant__ KeyTable job) {
  for (i64 i = grid_thread(); i < (2ll << job.bits) + 2; i += grid_threads())
    job.slots[i] = i & 1 ? IDENTITY : Table::vacant;
}

// Common keys meet in a block's own table first, and a thread's equal neighbours before that.
KERNEL(1024) insert_keys(const __grid_constant__ KeyTable job) {
  constexpr int LOADS = 4;
  u64* near = reinterpret_cast<u64*>(launch_memory());
  int near_slots = job.near_bits ? 1 << job.near_bits : 0;
  for (int slot = threadIdx.x; slot < near_slots; slot += blockDim.x)
    near[slot] = Table::vacant, near[near_slots + slot] = IDENTITY;
  __syncthreads();
  auto add_near = [&](u64 key, u64 item) {
    bool fresh;
    u32 slot = Table::NOWHERE;
    if (near_slots && key != Table::vacant)
      slot = HashTable<u64>{near, job.near_bits}.claim<NEAR_PROBES>(key, fresh);
    if (slot == Table::NOWHERE) add_far(job, key, item);
    else reduce_into(&near[near_slots + slot], item);
  };

  if (grid_thread() < job.count) {
    u64 key = key_at(job, grid_thread()), total = IDENTITY;
    for (i64 base = grid_thread(); base < job.count; base += LOADS * grid_threads()) {
      u64 keys[LOADS], items[LOADS];
#pragma unroll
      for (int i = 0; i < LOADS; ++i) {
        i64 at = base + i * grid_threads();
        keys[i] = at < job.count ? key_at(job, at) : keys[max(i - 1, 0)],
        items[i] = at < job.count ? item_at(job, at) : IDENTITY;
      }
#pragma unroll
      for (int i = 0; i < LOADS; ++i) {
        if (keys[i] != key) add_near(key, total), key = keys[i], total = IDENTITY;
        total = reduce(total, items[i]);
      }
      if (*const_cast<volatile int*>(&job.status->full)) break;
    }
    add_near(key, total);
  }
  __syncthreads();
  for (int slot = threadIdx.x; slot < near_slots; slot += blockDim.x)
    if (near[slot] != Table::vacant) add_far(job, near[slot], near[near_slots + slot]);
}

DEVICE Key key_of_slot(const KeyTable& job, u32 slot) {
  return Key(slot >> job.bits ? Table::vacant : job.slots[2ull * slot]);
}

KERNEL(THREADS) read_claimed(const __grid_constant__ KeyTable job) {
  for (i64 i = grid_thread(); i < job.count; i += grid_threads()) {
    static_cast<Key*>(job.new_keys)[i] = key_of_slot(job, job.claimed[i]);
    decode(static_cast<Item*>(job.results)[i], job.slots[2ull * job.claimed[i] + 1]);
  }
}

// The aggregate of a new key is the position of its first appearance, and becomes its id.
KERNEL(THREADS) mark_firsts(const __grid_constant__ KeyTable job) {
  for (i64 i = grid_thread(); i < job.count; i += grid_threads())
    mark_one(job.selection, job.slots[2ull * job.claimed[i] + 1] - job.first_id);
}

KERNEL(THREADS) number_claimed(const __grid_constant__ KeyTable job) {
  for (i64 i = grid_thread(); i < job.count; i += grid_threads()) {
    u64& aggregate = job.slots[2ull * job.claimed[i] + 1];
    i64 rank = rank_of(job.selection, aggregate - job.first_id);
    static_cast<Key*>(job.new_keys)[rank] = key_of_slot(job, job.claimed[i]),
    aggregate = job.first_id + rank;
  }
}

// A key that is not there keeps the identity, which reads as -1.
KERNEL(THREADS) look_up(const __grid_constant__ KeyTable job) {
  for (i64 i = grid_thread(); i < job.count; i += grid_threads()) {
    u64 key = key_at(job, i);
    u32 slot =
        key == Table::vacant ? 1u << job.bits : Table{job.slots, job.bits}.find<FAR_PROBES>(key);
    static_cast<u64*>(job.results)[i] =
        slot == Table::NOWHERE ? IDENTITY : job.slots[2ull * slot + 1];
  }
}
