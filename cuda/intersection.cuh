// A warp intersects up to 32 pairs of rows. It walks one row of each pair, and searches the other.
#pragma once
#include "rows.cuh"
#include "search.cuh"
#include "walk.cuh"

DEVICE Piece row_piece(const Csr& matrix, int row) {
  return {matrix.starts[row], matrix.ends[row] - matrix.starts[row]};
}

// A warp's share of the pairs, one to a lane. Returns this lane's, or -1.
DEVICE int own_pair(int pairs, int pairs_per_warp) {
  i64 pair = (grid_thread() >> 5) * pairs_per_warp + lane_id();
  return lane_id() < pairs_per_warp && pair < pairs ? int(pair) : -1;
}

// An entry of the pair that `lane` gave, and its positions in the two rows if both have it.
struct Meeting {
  bool met;
  int lane, left, right;
};

struct Intersection {
  static constexpr int STEPS = 4;

  struct alignas(16) Searched {
    int start, length, lane, swapped;
  };

  struct Storage {
    Searched searched[32];
    Walk<1>::Storage walk;
  };

  // Each lane gives a row of `left` and a sorted row of `right`. The left one is walked, in its
  // order, unless it is sorted too and longer. The whole warp calls `visit(meetings)` for each
  // `STEPS` times 32 entries walked.
  template <class Visit>
  static DEVICE void run(Storage& storage, const int* left_columns, Piece left, bool left_is_sorted,
                        const int* right_columns, Piece right, Visit visit) {
    bool swap = left_is_sorted && right.length < left.length;
    Walk<1> walk(storage.walk);
    walk.stage(right.length == 0 ? Piece()
               : swap            ? right
                                 : left,
               [&](int number) {
                 Piece searched = swap ? left : right;
                 storage.searched[number] =
                     Searched{searched.start, searched.length, lane_id(), swap};
               });
    walk.run<STEPS>([&](const Stride<STEPS>& stride) {
      const int* lists[STEPS];
      int at[STEPS], wanted[STEPS], length[STEPS], longest = 0;
#pragma unroll
      for (int step = 0; step < STEPS; ++step) {
        Searched searched = storage.searched[stride.piece[step]];
        wanted[step] = (searched.swapped ? right_columns : left_columns)[stride.position[step]];
        lists[step] = searched.swapped ? left_columns : right_columns;
        at[step] = searched.start, length[step] = searched.length,
        longest = max(longest, searched.length);
      }
      // The searches go in step, so that their loads overlap.
#pragma unroll 1
      for (; longest > 1; longest -= longest >> 1)
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
          int half = length[step] >> 1;
          if (lists[step][at[step] + half] <= wanted[step]) at[step] += half;
          length[step] -= half;
        }
      Meeting meetings[STEPS];
#pragma unroll
      for (int step = 0; step < STEPS; ++step) {
        Searched searched = storage.searched[stride.piece[step]];
        int walked = stride.position[step];
        meetings[step] = Meeting{stride.has(step) && lists[step][at[step]] == wanted[step],
                                 searched.lane, searched.swapped ? at[step] : walked,
                                 searched.swapped ? walked : at[step]};
      }
      visit(meetings);
      return true;
    });
    __syncwarp();
  }
};
