// The keys and the shared memory with which a thread block sorts the products of a tile.
#pragma once
#include "platform.cuh"

struct SortShape {
  int products, number_bits;
  bool wide;  // a key takes 64 bits

  // `span` is in words.
  DEVICE SortShape(int span, int products)
      : products(products),
        number_bits(32 - __clz(products - 1 | 1)),
        wide(span > 1 << (27 - number_bits)) {}

  // The registers that its keys take.
  DEVICE int words() const {
    return products << wide;
  }

  // The keys come first, for whole warps, and then the terms.
  DEVICE int key_bytes() const {
    return 4 * 32 * SORTED_KEYS * divide_up(words(), 32 * SORTED_KEYS);
  }

  DEVICE int bytes(int slot_bytes) const { return key_bytes() + products * slot_bytes; }
};
