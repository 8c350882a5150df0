// The ranks of a pattern whose words are in order, and differ in their last few bits. Those bits
// name a word's cells, so a warp builds it in one pass, and a lookup is two loads for any span.
#pragma once
#include "group.cuh"
#include "job.cuh"

// A pattern in the pool.
struct Chunk {
  const Word* words;
  int size;
  int lookup_bits;  // for `WordRanks`, or 0 if the pattern does not suit it
  int rows;         // twins that can be summed from this row on, or 0 if it is not their first

  static_assert(TWIN_ROWS < alignof(Word), "the rows must fit below the address");

  DEVICE u64 packed() const { return u64(words) | rows | u64(size << 4 | lookup_bits) << 48; }

  static DEVICE Chunk unpacked(u64 packed) {
    return {reinterpret_cast<const Word*>(packed << 16 >> 19 << 3), int(packed >> 52),
            int(packed >> 48) & 15, int(packed) & 7};
  }
};

// The shared memory for the sums of each twin after the first.
DEVICE int twin_bytes(const Job& job, int count) {
  return (count * job.slot_bytes + 15) & -16;
}

struct WordRanks {
  static constexpr int MOST_WORDS = 256;

  int* list;
  u32* cells;   // 16 columns in the low half, and the place of the first in the high half
  u8* numbers;  // of the words
  int mask;

  // The shared memory for it and for `count` sums, which come first.
  static DEVICE int bytes(int size, int lookup_bits, int count, int slot_bytes) {
    return count * slot_bytes + 8 * size + (1 << lookup_bits);
  }

  DEVICE WordRanks(const Job& job, Chunk chunk, int count, char* memory)
      : list(reinterpret_cast<int*>(memory)),
        cells(reinterpret_cast<u32*>(memory + count * job.slot_bytes)),
        numbers(reinterpret_cast<u8*>(cells + 2 * chunk.size)),
        mask((1 << chunk.lookup_bits) - 1) {}

  // Lists the columns, ascending, where the sums will be. `word` is this lane's of the first 32.
  // The whole warp takes part, and it ends with a barrier.
  DEVICE void build(Chunk chunk, Word word) {
    for (int base = 0, before = 0; base < chunk.size; base += 32) {
      int number = base + lane_id(), first = 32 * word.index;
      u32 bits = number < chunk.size ? word.bits : 0;
      if (number + 32 < chunk.size) word = chunk.words[number + 32];
      int through = before + warp_inclusive_sum(__popc(bits)), place = through - __popc(bits);
      before = from_lane(through, 31);
      if (bits) {
        numbers[first >> 5 & mask] = u8(number);
        cells[2 * number] = place << 16 | (bits & 0xFFFF);
        cells[2 * number + 1] = (place + __popc(bits & 0xFFFF)) << 16 | bits >> 16;
      }
#pragma unroll 1
      for (int bit; bits; bits ^= 1u << bit) list[--through] = first + (bit = 31 - __clz(bits));
    }
    __syncwarp();
  }

  DEVICE int column(int place) const { return list[place]; }

  // Turns columns of the pattern into their places.
  template <int Count>
  DEVICE void find(int (&columns)[Count]) const {
#pragma unroll
    for (int& column : columns) {
      u32 cell = cells[2 * numbers[column >> 5 & mask] + (column >> 4 & 1)];
      column = int(cell >> 16) + __popc(cell << (~column & 15 | 16)) - 1;
    }
  }
};
