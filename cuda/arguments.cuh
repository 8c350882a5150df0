// The arguments of the kernels that take no `Job`. The host reads this file as it does `job.cuh`.
#pragma once
#include "job.cuh"

constexpr int CONVERTED_ARRAYS = 4;

// One pass of the stable sort of each row of a matrix.
struct SortPass {
  Csr matrix;
  const int* order;  // null on the first pass
  int* next_order;
  int run;  // entries already in order
  int ways;
};

// Moves the entries of a matrix.
struct Gather {
  Csr matrix;
  const void* order;  // int within rows, and i64 for a transpose
  Output to;
};

struct Converted {
  const void* from;
  void* to;
  i64 count;
};

// Arrays of one type. Any may be empty.
struct Conversion {
  Converted arrays[CONVERTED_ARRAYS];
};

struct Scan {
  Counts counts;
  Output output;
};

// The shared rows of one round, and the lists that are made of them.
struct Stretches {
  const SharedRow* shared;
  int* rows;
  int* firsts;   // the offsets of a matrix with a row for each of them
  int* numbers;  // and its columns, which are their chunks
  int* starts;
  int* ends;
  int row_count;
  int count;
  int whole;  // the only row is not cut
};

// The merged shared rows of one round, and where they belong.
struct Placement {
  Output merged;
  Output c;
  Counts counts;
  const int* rows;
  int row_count;
  int parts;  // thread blocks for each row
};

// A "row" of `counts` and `before` is a word of `marks`.
struct Selection {
  u32* marks;
  Counts counts;
  Output before;
  i64 positions;
};

struct Compaction {
  Selection selection;
  Output from;
  Output to;
  const void* scale;     // may be null
  const int* positions;  // may be null
  int listed;
  int rows;
};

struct TopK {
  Csr matrix;
  u64* bars;  // takes each row's k-th key, or 0; may be null
  int k;
  int magnitude;
};

struct Masked {
  Csr a;
  Csr b;  // transposed, to intersect
  Csr mask;
  Sieve sieve;
  void* values;  // one for each entry of the mask
  u64* cost;
  int* column_lengths;
  int a_is_sorted;  // and has no duplicates
  int stride;
  int pairs_per_warp;
};

struct Graph {
  Csr edges;
  Csr upward;
  Selection selection;
  int* sources;  // the row of each entry of `edges`
  int* fault;
  int* counts;      // triangles on each upward edge
  double* weights;  // may be null
  u64* triangles;   // twice those at each vertex; may be null
  const int* pairs;
  int pair_count;
  int pairs_per_warp;
};

struct Runs {
  Selection selection;  // the first item of each run
  const void* keys;
  const void* values;
  void* run_keys;
  void* results;
  void* leads;  // one for each chunk
};

struct TableStatus {
  u32 claimed;
  int full;
};

struct KeyTable {
  Selection selection;
  u64* slots;
  u32* claimed;  // the slots that this insertion took
  TableStatus* status;
  const void* keys;
  const void* values;
  void* new_keys;
  void* results;
  i64 count;
  i64 stride;
  i64 first_id;
  u32 capacity;  // of `claimed`
  int bits;
  int near_bits;  // of a block's own table, or 0
};
