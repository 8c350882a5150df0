"""Stage 3: make the shared rows.

Each stretch of such a row is multiplied as a row of its own, which gives a sorted chunk. Adding a
row's chunks in order is again a product, of a row of ones with the chunks, so the other stages do
both steps. They choose each row's merge case from the number and size of its chunks. A narrow B
has a shorter way, in `dense_chunks`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from acspgemm import row_blocks
from acspgemm.device.layouts import cuda
from acspgemm.device.sources import Kernel
from acspgemm.engine import (
    block_starts,
    chunk_copy,
    chunked_multiply,
    compaction,
    dense_chunks,
    row_offsets,
)
from acspgemm.engine.job import INT, SHARED_ROW_BYTES, Job
from acspgemm.matrix import Array, Matrix

LIST_STRETCHES = Kernel("list_stretches.cu", "list_stretches", 256)


class _Round(NamedTuple):
    """Adjacent places in the list of shared rows."""

    first: int
    rows: int
    chunks: int
    whole: bool = False


def merge_shared_rows(job: Job, keep_zeros: bool, count: bool = True) -> None:
    """Leave the finished shared rows with the job, and ``count`` their entries."""
    if dense_chunks.is_narrow(job):
        dense_chunks.make_rows(job, keep_zeros, count)
        if count:
            block_starts.await_checks(job)
        return
    everything = _Round(0, job.status.rows_of[cuda.SHARED], job.shared_chunks())
    for rows, ones, chunks in _rounds(job, everything, not keep_zeros):
        merged = _add_chunks(job, ones, chunks, keep_zeros)
        del chunks
        job.merged.append((rows, merged))
        if count:
            row_offsets.count_merged(job, rows, merged)


def _rounds(job: Job, shared: _Round, padding: bool) -> Iterator[tuple[Array, Matrix, Matrix]]:
    """Yield rows, a matrix of ones that lists their chunks, and the chunks, within a budget."""
    rows, ones, part = _size_stretches(job, shared, padding)

    most = max(job.status.b_entries, job.tuning.least_chunk_budget)  # for one row
    budget = most + job.a.nbytes // (2 * (4 + job.a.values.itemsize))
    groups, oversized = [(0, shared.rows)], False
    if part.status.entries > most:
        firsts = job.device.download(ones.offsets)
        counts = job.device.download_from(part.args.counts.of_row, part.rows, INT)
        entries = np.add.reduceat(counts, firsts[:-1], dtype=np.int64)
        costs, oversized = np.where(entries > most, budget + 1, entries), entries[0] > most
        groups = list(row_blocks.within_budget(costs, min(budget, job.tuning.most_entries)))
    finished = [] if len(groups) > 1 or oversized else [(rows, ones, _write(part))]
    del part
    if finished:
        yield finished.pop()
    elif len(groups) > 1:
        for first, last in groups:
            group = _Round(shared.first + first, last - first, int(firsts[last] - firsts[first]))
            yield from _rounds(job, group, padding)
    else:
        # Only duplicates in A let one row's chunks outgrow B. Padding depends on the GPU's model,
        # so it must not decide whether the row stays whole.
        whole = shared._replace(chunks=1, whole=True)
        yield from _rounds(job, shared if padding else whole, padding=False)


def _size_stretches(job: Job, shared: _Round, padding: bool) -> tuple[Array, Matrix, Job]:
    device, (first, count, chunks, whole) = job.device, shared
    lists = device.empty(2 * count + 3 * chunks + 2, INT)
    rows, firsts = lists[:count], lists[count : 2 * count + 1]
    numbers = lists[2 * count + 1 : 2 * count + 1 + chunks]
    ones = Matrix(firsts, numbers, lists[:0], chunks)
    starts = device.address(numbers) + 4 * chunks
    ends = starts + 4 * (chunks + 1)  # never the next start, as in a whole matrix
    source = job.args.shared + first * SHARED_ROW_BYTES
    places = map(device.address, (rows, firsts, numbers))
    listing = cuda.Stretches(source, *places, starts, ends, count, chunks, whole)
    device.launch(LIST_STRETCHES, -(-chunks // LIST_STRETCHES.threads), listing)

    part = job.nested(job.a, job.b, chunks)
    a = part.args.a
    a.starts, a.ends = starts, ends
    part.args.padding, part.args.duplicates = padding, job.args.duplicates
    part.args.packed, part.pattern_variant = job.args.packed, job.pattern_variant
    _size(part, job.status)
    return rows, ones, part


def _add_chunks(job: Job, ones: Matrix, chunks: Matrix, keep_zeros: bool) -> Matrix:
    device = job.device
    merge = job.nested(ones, chunks)
    merge.variant += " MERGING"
    merge.args.merging, merge.args.padding = True, not keep_zeros
    entries = chunks.columns.size
    _size(merge, cuda.Status(b_entries=entries, b_words=entries))
    merge.args.zeros_flag = 0 if keep_zeros else device.lower_flag()
    merged = _write(merge)
    has_zeros = not keep_zeros and device.flag_is_raised()
    return compaction.without_zeros(device, merged) if has_zeros else merged


def _size(job: Job, known: Any) -> None:
    """B is sorted and checked already, and ``known`` describes it."""
    status = block_starts.inspect(job, trusting_b=True)
    status.b_entries, status.b_longest = known.b_entries, known.b_longest
    status.b_words = known.b_words
    chunked_multiply.multiply_chunks(job)


def _write(job: Job) -> Matrix:
    rooms = row_offsets.reserve_result(job)
    chunk_copy.copy_chunks(job)
    chunk_copy.count_for_report(job)
    return row_offsets.as_matrix(job, rooms)
