// What the host and the kernels share. The host reads the structs and enums of this file to lay
// out kernel arguments, so each field keeps to a line of its own.
#pragma once
#include "platform.cuh"

constexpr int SEGMENTS = 256;
constexpr int TILE_SIZES = 3;
constexpr int TWIN_SAMPLING = 16;
constexpr int MAILBOX_WORDS = 64;

// What a row of the result needs next.
enum Kind {
  EMPTY,      // nothing: it has no products
  MERGED,     // sized; one thread merges its rows of B
  REFERENCE,  // sized; it is one row of B times a factor
  HASHED,     // the hash table is to size it
  TWIN,       // HASHED, with the columns in A of the row before, which sizes it
  SORTED,     // sized; expand, sort, compress
  PATTERN,    // sized, with its pattern in the pool
  LONG,       // to be cut into column ranges
  TILED,      // cut; its ranges leave tiles
  SHARED,     // to be cut into stretches of A, whose chunks are merged
  KINDS,
};

enum MergeCase {
  SIMPLE,
  MAX_CHUNKS,
  GENERALIZED,
  MERGE_CASES,
};

// Columns 32 * index to 32 * index + 31, a bit for each.
struct alignas(8) Word {
  int index;
  u32 bits;
};

// Row r lies at positions starts[r] to ends[r]. That is starts[r + 1], except in stretches of A.
struct Csr {
  const int* starts;
  const int* ends;
  const int* columns;
  const void* values;
  int rows;
  int width;
  int capacity;  // the length of `columns` and `values`
};

// B's pattern as words, each row at B's own start. `words` is null when B is not packed.
struct Packed {
  Word* words;
  int* ends;  // inverted where a row has the columns of the row before
};

struct Output {
  void* offsets;
  void* columns;
  void* values;
  int wide;  // offsets and columns have 64 bits
};

// A count for each row, and their totals over segments of 2^shift rows.
struct Counts {
  int* of_row;
  u64* totals;
  int rows;
  int shift;
};

// The segment of the chunk pool that takes new patterns.
struct Pool {
  Word* words;
  u64* chunk_of_row;  // a packed `Chunk` for each PATTERN row
  i64 capacity;
  int first_page;  // words that each warp has without asking
  int slack;       // words that a warp may reserve ahead
};

// A column range of a long row, in words. `first` advances as the range is sized.
struct Range {
  int row;
  int first;
  int last;      // exclusive
  int index;     // among the ranges of its row, which are adjacent
  int products;  // an estimate
  int count;     // entries of the result so far
  int whole;     // no product of the row lies outside
};

// A recipe for the entries of one row within a column range, which fit in shared memory.
struct Tile {
  int row;
  int first;
  int last;
  int count;
  int occupied;  // words that hold an entry
  int offset;    // entries of its range before it
  int range;
  int whole;
  int bitmap;  // where `Job::bitmaps` has its words, or -1
  int sorted;  // its products, if they are to be sorted, or 0 for a bitmap with ranks
};

struct TileList {
  Tile* tiles;
  int capacity;
  int count;
  int bytes;     // of shared memory for each tile
  int sortable;  // the most products that a tile can sort
};

// What the kernels report. It starts as zeros.
struct Status {
  int bad_a_offsets;
  int bad_b_offsets;
  int bad_a_columns;
  int bad_b_columns;
  u32 falls;    // entries of B below the one before in their row
  u32 repeats;  // and equal to it
  u32 b_words;
  int b_entries;
  int b_longest;
  int sampled_twins;   // packed rows that repeat the row before, in one block of TWIN_SAMPLING
  int most_ways;       // of a MERGED row
  int most_hashed;     // products of a HASHED row
  int rows_of[KINDS];  // TWIN counts those that can be summed with an earlier row
  int merges[MERGE_CASES];
  int light_rows;  // LONG rows that need no cut
  int heavy_ranges;
  int light_ranges;
  int unfinished;  // blocks that found the pool full
  int pattern_bytes;
  int twin_bytes;  // the same where twins are summed at once
  int tiles[TILE_SIZES];
  int zeros;
  int moved_rows;   // from HASHED to LONG
  int sorted_rows;  // LONG rows whose first tile is sorted, with `Job::counts_products`
  u32 listed;       // entries that pruning may keep
  u64 products;
  u32 walked_entries;  // of A, in HASHED and LONG rows
  u64 hashed_products;
  u64 long_products;
  u64 least_entries;  // that HASHED and LONG rows can have
  u64 moved_products;
  u64 bitmap_words;
  u64 pool_used;
  u64 pool_missing;
  u64 shared;   // the chunks of shared rows, above 32 bits of their number
  u64 entries;  // the first of the totals of `Counts`; the host's copy has their sum
};

struct Mailbox {
  u32 stamp;
  u32 flag;
  u32 words[MAILBOX_WORDS];
};

// Asks for `words` words, and then for the sum of the `totals` u64 that follow them.
struct Publication {
  Mailbox* mailbox;
  const u32* source;
  int words;
  int totals;
  u32 stamp;
};

struct SharedRow {
  int row;
  int start;
  int end;
  int first;  // the number of its first chunk
  int chunks;
};

// The chunks of the shared rows, where B is narrow.
struct DenseChunks {
  void* sums;
  u32* marks;
  int rows;
  int counts;  // their entries are yet to be counted
};

struct Sieve {
  const void* scale;  // may be null
  u64 least_key;
  int magnitude;
};

// The result's columns and values are then lists beside `positions`.
struct Pruning {
  Sieve sieve;
  Csr mask;                // sorted, with bool values; `starts` may be null
  const u64* column_bars;  // keys to beat, or 0 for none; may be null
  int* positions;
  u32 capacity;
  int complement;
  int top_k;  // of a row, or 0
};

// The host fills runs of fields at once, so their order matters to `engine/`.
struct Job {
  Csr a;
  Csr b;
  Counts counts;
  Status* status;
  u8* kinds;
  SharedRow* shared;
  int shared_capacity;  // 0 when no row may be shared
  int slot_bytes;       // of shared memory for an entry of the result
  int counts_products;  // for `Status::products`
  Status* stale;        // of an earlier product, for stage 1 to wipe; may be null
  Mailbox* mailbox;
  u32 stamp;        // of the status that the scan sends, or 0 to send none
  u32* zeros_flag;  // in the host's memory; may be null
  Packed packed;
  Output c;
  Pool pool;
  DenseChunks dense;
  Pruning pruning;
  Range* ranges;
  i64 range_products;  // of a range, when a row is cut
  i64 promotion_work;  // of a tile that gets more threads
  int heavy_capacity;  // light ranges start here
  u32* bitmaps;        // of tiles, while there is room, which spares stage 5 a walk
  int bitmap_capacity;
  TileList lists[TILE_SIZES];
  int first_range;     // of this launch
  int table_words;     // of shared memory for a range
  int rows_per_group;  // of this launch; a power of two
  int inspectors;      // blocks that check B
  int packers;         // and that pack it
  int pattern_bytes;   // of shared memory for a warp
  int tile_size;       // the largest list of this launch
  int duplicates;      // a row of B repeats a column
  int merging;         // B's rows are chunks, and A lists those of each shared row
  int padding;         // the result may hold zeros where no product falls
};
