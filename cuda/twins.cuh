// Twins are adjacent rows with the same columns, as in a mesh with several unknowns to a node. The
// terms from twins of B share a lookup and a trip to the sums. Twins of A have one pattern in the
// result, so they share that lookup too, and the loads from B.
#pragma once
#include "value.cuh"
#include "walk.cuh"

// One warp adds to the sums of `rows` twins of A, at most `Rows`.
template <int Rows, class Places>
struct TwinSums {
  static constexpr int TERMS = TWIN_ROWS;
  static constexpr int STEPS = Rows > 1 && sizeof(Value) <= 8 ? TWIN_STEPS : 1;

  const Job& job;
  const Places& ranks;
  Value* sums;  // of the first twin
  int stride;   // to those of the next
  int rows;

  // Adds the products of the entries of A that the first `entries` lanes give. `factors` has
  // `Rows` values for each lane, and `twins` the lanes whose row of B is a twin of the one before.
  DEVICE void add_products(Piece own, const Value* factors, int entries, u32 twins) {
    for (int first = 0, terms; first < entries; first += terms) {
      terms = min(__ffs(~(twins >> first >> 1)), TERMS);
      Piece piece = {from_lane(own.start, first), from_lane(own.length, first)};
      Value of_terms[TERMS][Rows];
#pragma unroll
      for (int i = 0; i < TERMS; ++i)
#pragma unroll
        for (int row = 0; row < Rows; ++row)
          of_terms[i][row] = factors[Rows * min(first + i, 31) + row];
#pragma unroll 1
      for (int base = 0; base < piece.length; base += 32 * STEPS)
        add_steps<STEPS>(piece, base, terms, of_terms);
      __syncwarp();
    }
  }

 private:
  // Lanes past the last repeat its column, so that they can look it up.
  template <int Steps>
  DEVICE void add_steps(Piece piece, int base, int terms, const Value (&factors)[TERMS][Rows]) {
    if constexpr (Steps > 1)
      if (piece.length - base <= 32 * (Steps - 1))
        return add_steps<Steps - 1>(piece, base, terms, factors);
    int slots[Steps];
    Value values[Steps][TERMS] = {};
    int place = base + lane_id();
#pragma unroll
    for (int step = 0; step < Steps; ++step)
      slots[step] = job.b.columns[piece.start + min(place + 32 * step, piece.length - 1)];
    const Value* of_term = static_cast<const Value*>(job.b.values) + (piece.start + place);
#pragma unroll
    for (int i = 0; i < TERMS; ++i, of_term += piece.length)
#pragma unroll
      for (int step = 0; step < Steps; ++step)
        if (i < terms && place + 32 * step < piece.length) values[step][i] = of_term[32 * step];
    ranks.find(slots);
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      if (place + 32 * step >= piece.length) continue;
      Value own[Rows] = {};
#pragma unroll
      for (int row = 0; row < Rows; ++row)
        if (row == 0 || row < rows) own[row] = sums[slots[step] + row * stride];
#pragma unroll
      for (int i = 0; i < TERMS; ++i)
#pragma unroll
        for (int row = 0; row < Rows; ++row)
          if (i < terms) own[row] = add(own[row], term(factors[i][row], values[step][i]));
#pragma unroll
      for (int row = 0; row < Rows; ++row)
        if (row == 0 || row < rows) sums[slots[step] + row * stride] = own[row];
    }
  }
};
