"""Stage 3: make the shared rows.

Each stretch of such a row is multiplied as a row of its own, which gives a sorted chunk. Adding a
row's chunks in order is again a product, of a row of ones with the chunks, so the other stages do
both steps. They choose each row's merge case from the number and size of its chunks.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from acspgemm import row_blocks
from acspgemm.device.layouts import cuda
from acspgemm.engine import block_starts, chunk_copy, chunked_multiply, compaction, row_offsets
from acspgemm.engine.job import INT, Job
from acspgemm.matrix import Matrix


def merge_shared_rows(job: Job, keep_zeros: bool) -> None:
    """Leave the finished shared rows in ``job.merged``, and count them."""
    make_shared_rows(job, keep_zeros)
    for rows, merged in job.merged:
        row_offsets.count_merged(job, rows, merged)


def make_shared_rows(job: Job, keep_zeros: bool) -> None:
    count = job.status.rows_of[cuda.SHARED]
    shared = job.device.download_from(job.args.shared, 3 * count, INT).reshape(count, 3)
    shared = shared.astype(np.int64)
    rows, starts, ends = shared[np.argsort(shared[:, 0])].T
    tuning = job.tuning
    stretch = np.where(ends - starts > tuning.share_above, tuning.stretch, tuning.crowded_stretch)
    shared = np.array([rows, starts, ends, stretch])
    job.merged = []
    for rows, firsts, chunks in _rounds(job, shared, not keep_zeros):
        merged = _add_chunks(job, firsts, chunks, keep_zeros)
        del chunks
        job.merged.append((job.device.upload(rows.astype(INT)), merged))


def _rounds(
    job: Job, shared: np.ndarray, padding: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, Matrix]]:
    """Yield rows, the number of each one's first chunk, and the chunks, within a budget."""
    rows, starts, ends, stretch = shared
    stretches = -((starts - ends) // stretch)
    firsts = np.concatenate([[0], np.cumsum(stretches)])
    steps = stretch.repeat(stretches)
    cuts = np.repeat(starts - stretch * firsts[:-1], stretches) + steps * np.arange(firsts[-1])
    part = _size_stretches(job, cuts, np.minimum(cuts + steps, ends.repeat(stretches)), padding)

    most = max(job.status.b_entries, job.tuning.least_chunk_budget)  # for one row
    budget = most + job.a.nbytes // (2 * (4 + job.a.values.itemsize))
    groups, oversized = [(0, len(rows))], False
    if part.status.entries > most:
        counts = job.device.download_from(part.args.counts.of_row, part.rows, INT)
        entries = np.add.reduceat(counts, firsts[:-1], dtype=np.int64)
        costs, oversized = np.where(entries > most, budget + 1, entries), entries[0] > most
        groups = list(row_blocks.within_budget(costs, min(budget, job.tuning.most_entries)))
    finished = [] if len(groups) > 1 or oversized else [(rows, firsts, _write(part))]
    del part
    if finished:
        yield finished.pop()
    elif len(groups) > 1:
        for first, last in groups:
            yield from _rounds(job, shared[:, first:last], padding)
    else:
        # Only duplicates in A let one row's chunks outgrow B. Padding depends on the GPU's model,
        # so it must not decide whether the row stays whole.
        whole = np.array([rows, starts, ends, ends - starts])
        yield from _rounds(job, shared if padding else whole, padding=False)


def _size_stretches(job: Job, starts: np.ndarray, ends: np.ndarray, padding: bool) -> Job:
    part = job.nested(job.a, job.b, starts.size)
    bounds = job.device.upload(np.concatenate([starts, [0], ends]).astype(INT))
    part.held.append(bounds)
    a = part.args.a
    a.starts, a.rows = job.device.address(bounds), starts.size
    a.ends = a.starts + 4 * (starts.size + 1)  # never the next start, as in a whole matrix
    part.args.padding, part.args.duplicates = padding, job.args.duplicates
    part.args.packed, part.pattern_variant = job.args.packed, job.pattern_variant
    _size(part, job.status)
    return part


def _add_chunks(job: Job, firsts: np.ndarray, chunks: Matrix, keep_zeros: bool) -> Matrix:
    device = job.device
    both = device.upload(np.concatenate([firsts, np.arange(chunks.rows)], dtype=INT))
    ones = Matrix(both[: firsts.size], both[firsts.size :], both[:0], chunks.rows)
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
