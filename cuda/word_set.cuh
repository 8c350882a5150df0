// The pattern of a short row, as a set of words that one warp fills. A row within a narrow span
// uses the memory as a bitmap, which leaves its words in order, and any other as a hash table.
#pragma once
#include "bitonic.cuh"
#include "hash_table.cuh"
#include "walk.cuh"

struct WordSet {
  static constexpr int STEPS = 2;
  static constexpr int SLOTS = 1 << HASH_BITS;
  static constexpr int WINDOW = 2 * SLOTS;
  static constexpr int LISTED = HASH_WORDS + 32 * STEPS;
  static constexpr u32 VACANT = HashTable<u32>::vacant;
  static_assert(LISTED < SLOTS, "a stride must not fill the table");

  struct Storage {
    Four table[WINDOW / 4];  // keys and then bits, or bits alone; bits are inverted
    Walk<1>::Storage walk;
    u16 used[LISTED];  // so that reading and clearing the table cost little
  };

  struct Patience {
    int products;  // a row of this many is never given up
    int walk;      // of any other, in words
  };

  Storage& storage;
  Patience patience;
  u32* table;
  bool in_window = false;
  int origin = 0;  // of the window
  int size = 0, count = 0, span = 0;  // words, columns, and words from the first to the last

  DEVICE WordSet(Storage& storage, Patience patience)
      : storage(storage), patience(patience), table(storage.table[0].words) {
    wipe();
  }

  // Takes in a row of the product. Returns false, as soon as it can, if the row is too large.
  DEVICE bool fill(const Job& job, int start, int end, int products) {
    bool may_overflow = products > patience.products, fits = true;
    bool was_narrow = span < WINDOW - 3;  // rows tend to be like the one before
    size = count = 0;
    if (may_overflow && !Pattern::in_words && products > patience.walk) return false;
    if ((in_window = was_narrow && products > SMALL_SORT_PRODUCTS)) {
      fits = fill_window(job, start, end, may_overflow);
      __syncwarp();
      if (!fits) wipe(), size = 0;
      if (in_window) return fits;
    }
    fits = walk_row(job, start, end, may_overflow, [&](auto& words, auto& stride, int walked) {
#pragma unroll
      for (int step = 0; step < STEPS; ++step) insert(words[step], stride.has(step));
      bool seldom_meet = size >= HASH_TRIAL_WORDS && 16 * size > 15 * walked;
      return !may_overflow || !(size > HASH_WORDS || seldom_meet);
    });
    __syncwarp();
    measure();
    return fits;
  }

  // Returns the entries of a row of up to 32 pieces and one stride of products, and stays empty.
  DEVICE int count_few(const Job& job, int start, int end) {
    Walk<1> walk(storage.walk);
    walk.stage(Entries{job}.piece_of(start + lane_id(), end));
    int entries = 0;
    walk.run<STEPS>([&](const Stride<STEPS>& stride) {
      u32 columns[STEPS], slots[STEPS];
      bool fresh[STEPS];
#pragma unroll
      for (int step = 0; step < STEPS; ++step) columns[step] = job.b.columns[stride.position[step]];
      HashTable<u32> whole = {table, HASH_BITS + 1};
#pragma unroll
      for (int step = 0; step < STEPS; ++step)
        slots[step] = whole.claim_together(columns[step], stride.has(step), fresh[step]);
      __syncwarp();
#pragma unroll
      for (int step = 0; step < STEPS; ++step)
        if (fresh[step]) table[slots[step]] = VACANT, ++entries;
      return false;
    });
    return warp_sum(entries);
  }

  // Puts the words in order, if that is cheap and they differ in their last `bits` bits.
  DEVICE bool order_by_index(int bits) {
    if (in_window) return true;
    if (size > 32) return false;
    bool present = lane_id() < size;
    int slot = present ? storage.used[lane_id()] : 0;
    u32 index = table[slot], keys[1] = {present ? index << 5 | lane_id() : ~0u};
    __syncwarp();  // before another lane empties the slot
    u32 alike = __match_any_sync(ALL_LANES, present ? index & ((1 << bits) - 1) : ~0u);
    if (__any_sync(ALL_LANES, present && alike != 1u << lane_id())) return false;
    Bitonic<1, u32>{keys}.sort_warp();
    storage.used[lane_id()] = u16(from_lane(slot, keys[0] & 31));
    return true;
  }

  // Empties the set, into `chunk` unless that is null.
  DEVICE void drain(Word* chunk) {
#pragma unroll 1
    for (int i = lane_id(); i < size; i += 32) {
      int slot = storage.used[i],
          of_bits = in_window ? (origin + slot) % u32(WINDOW) : SLOTS + slot;
      if (chunk) chunk[i] = {in_window ? origin + slot : int(table[slot]), ~table[of_bits]};
      if (!in_window) table[slot] = VACANT;
      table[of_bits] = VACANT;
    }
  }

 private:
  DEVICE void wipe() {
#pragma unroll
    for (int i = 0; i < WINDOW / 128; ++i)
      storage.table[32 * i + lane_id()] = {VACANT, VACANT, VACANT, VACANT};
  }

  // Calls `take(words, stride, words so far)` until it returns false, or the walk grows too long.
  template <class Take>
  DEVICE bool walk_row(const Job& job, int start, int end, bool may_overflow, Take take) {
    Pattern source = {job};
    Walk<1> walk(storage.walk);
    bool fits = true;
    for (int entry = start, walked = 0; entry < end && fits; entry += 32, walked += walk.products) {
      Piece piece = source.piece_of(entry + lane_id(), end);
      walk.stage(piece);
      bool too_long = piece.length > HASH_WORDS || walked + walk.products > patience.walk;
      if (may_overflow && __any_sync(ALL_LANES, too_long)) return false;
      walk.run<STEPS>([&](const Stride<STEPS>& stride) {
        Word words[STEPS];
#pragma unroll
        for (int step = 0; step < STEPS; ++step) words[step] = source.word(stride.position[step]);
        return fits = take(words, stride, walked + stride.first + stride.count);
      });
    }
    return fits;
  }

  // The bitmap wraps around, so the span need not be known first. If it proves too wide, this
  // clears `in_window`.
  DEVICE bool fill_window(const Job& job, int start, int end, bool may_overflow) {
    int low = LARGEST, high = 0;
    bool fits = walk_row(job, start, end, may_overflow, [&](auto& words, auto& stride, int) {
#pragma unroll
      for (int step = 0; step < STEPS; ++step) {
        int index = words[step].index;
        low = min(low, index), high = max(high, index);
        if (stride.has(step)) atomicAnd(&table[index % u32(WINDOW)], ~words[step].bits);
      }
      low = warp_min(low), high = warp_max(high);
      return in_window = high - (low & ~3) < WINDOW;
    });
    if (!fits) return false;
    __syncwarp();
    origin = low & ~3, span = high - low + 1;
#pragma unroll 1
    for (int base = 0; origin + base <= high; base += 128) list_window(base + 4 * lane_id(), high);
    count = warp_sum(count);
    return size <= HASH_WORDS;
  }

  // Each lane lists those of four words that hold a column.
  DEVICE void list_window(int first, int high) {
    Four four = {VACANT, VACANT, VACANT, VACANT};
    if (origin + first <= high) four = storage.table[(origin + first) % u32(WINDOW) / 4];
    int place = size, own = 0;
#pragma unroll
    for (u32 word : four.words) own += word != VACANT;
    int total = warp_sum(own);
    if (!total || (size += total) > HASH_WORDS) return;
#pragma unroll
    for (u32 word : four.words)
      place += __popc(__ballot_sync(ALL_LANES, word != VACANT) & lanes_below());
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (four.words[i] != VACANT)
        storage.used[place++] = u16(first + i), count += __popc(~four.words[i]);
  }

  DEVICE void insert(Word word, bool present) {
    bool fresh;
    u32 slot = HashTable<u32>{table, HASH_BITS}.claim_together(word.index, present, fresh);
    if (present) atomicAnd(&table[SLOTS + slot], ~word.bits);
    u32 claims = __ballot_sync(ALL_LANES, fresh);
    if (fresh) storage.used[size + __popc(claims & lanes_below())] = u16(slot);
    size += __popc(claims);
  }

  DEVICE void measure() {
    int own = 0, low = LARGEST, high = 0;
#pragma unroll 1
    for (int i = lane_id(); i < size; i += 32) {
      int slot = storage.used[i], index = table[slot];
      own += __popc(~table[SLOTS + slot]), low = min(low, index), high = max(high, index);
    }
    span = warp_max(high) - warp_min(low) + 1, count = warp_sum(own);
  }
};
