// The keys and the shared memory with which a thread block sorts the products of a tile.
#pragma once
#include "platform.cuh"

struct SortShape {
  int products;
  int number_bits = 32 - __clz(products - 1 | 1);

  // Whether 32 bits hold a key, for a span in words. Wider keys sort more slowly than ranks place.
  DEVICE bool covers(int span) const {
    return span <= 1 << (27 - number_bits);
  }

  // The keys come first, for whole warps, and then the terms.
  DEVICE int key_bytes() const {
    return 4 * 32 * SORTED_KEYS * divide_up(products, 32 * SORTED_KEYS);
  }

  DEVICE int bytes(int slot_bytes) const { return key_bytes() + products * slot_bytes; }
};
