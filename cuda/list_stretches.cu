// Stage 3 for a wide B: cut shared rows into stretches, and list the chunks that each row adds up.
#include "arguments.cuh"
#include "sharing.cuh"

KERNEL(256) list_stretches(const __grid_constant__ Stretches list) {
  int chunk = int(grid_thread()), base = list.shared[0].first;
  if (chunk >= list.count) return;
  int place = owner_of(list.shared, list.row_count, base + chunk);
  SharedRow row = list.shared[place];
  int length = row.end - row.start, stretch = list.whole ? length : stretch_of(length);
  int number = base + chunk - row.first, start = row.start + number * stretch;
  list.starts[chunk] = start, list.ends[chunk] = start + min(stretch, row.end - start);
  list.numbers[chunk] = chunk;
  if (number == 0) list.rows[place] = row.row, list.firsts[place] = chunk;
  if (chunk == 0) list.firsts[list.row_count] = list.count;
}
