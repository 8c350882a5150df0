"""A product that is made on the entries of its mask alone."""

import ctypes
from collections.abc import Iterator
from typing import Any

from acspgemm.device.base import Device, Launch
from acspgemm.device.layouts import cuda
from acspgemm.device.memory import OutOfMemory
from acspgemm.device.sources import Kernel
from acspgemm.engine import block_starts, compaction, operands, sorting
from acspgemm.engine.chunked_multiply import choose_steps
from acspgemm.engine.job import INT, Job, csr_view, floor_power_of_two
from acspgemm.engine.long_rows import tile_bytes
from acspgemm.engine.survivors import sieve_variant
from acspgemm.matrix import Array, Matrix
from acspgemm.options import Options

COUNT_COLUMNS = Kernel("masked.cu", "count_columns", 256)
SAMPLE_COST = Kernel("masked.cu", "sample_cost", 128)
INTERSECT_MASKED = Kernel("masked.cu", "intersect_masked", 128)
FILTER_MASKED = {n: Kernel("masked_rows.cu", "filter_masked", 32 * n, f"WARPS={n}") for n in (1, 8)}


def launch_over_pairs(
    device: Device,
    kernel: Kernel,
    args: Any,
    pairs: int,
    mean_cost: float,
    longest: int,
    variant: str = "",
) -> None:
    """A warp takes fewer pairs where they cost more, so that none runs long after the others.

    It walks at most ``longest`` entries for each, and counts them in 32 bits.
    """
    by_cost = int(device.tuning.entries_per_intersecting_warp / (mean_cost + 1))
    by_count = pairs // (32 * device.processors)
    args.pairs_per_warp = floor_power_of_two(min(by_cost, by_count, 2**30 // (longest + 1), 32))
    if pairs:
        device.launch(
            kernel, -(-pairs // (args.pairs_per_warp * kernel.threads // 32)), args, variant
        )


def multiply_if_cheaper(
    device: Device,
    matrices: tuple[Matrix, Matrix, Matrix],
    sieve: Any,
    options: Options,
    allowance: float,
) -> Matrix | None:
    """Return the sieved entries under the mask, or None if the accumulators would be quicker,
    or if the scratch would exceed the ``allowance``."""
    a, b, mask = matrices
    allowance -= mask.columns.size * options.result_dtype.itemsize
    if allowance < 0 or not mask.columns.size:
        return None
    job = Job(device, a, b, None)
    job.args.counts_products = True
    job.variant = sieve_variant(b.values.dtype, options.result_dtype)
    block_starts.assign_rows(job)
    values = device.empty(mask.columns.size, options.result_dtype)
    result = mask.with_arrays(mask.offsets, mask.columns, values)
    products, tuning = job.status.products, job.tuning
    spreads_well = (
        job.status.b_longest <= tuning.small_masked_piece
        and products <= tuning.small_masked_row * a.rows
    )
    head_start = tuning.small_masked_products if spreads_well else 0
    filtering_pays = products + head_start >= tuning.filtered_row_products * a.rows
    filtering_pays &= job.status.b_longest <= tuning.longest_piece
    is_small = filtering_pays and products < head_start
    if not is_small and _intersect_within(allowance, job, mask, sieve, values):
        how = "intersection"
    elif filtering_pays:
        how = "mask's bitmap"
        _filter(job, mask, sieve, values)
    else:
        return None
    result = compaction.without_zeros(device, result, copy=True)
    if report := options.report:
        report.rows[how] += a.rows
        report.products += products
        device.synchronize()
        report.lap("masked multiply")
    return result


def _intersect_within(allowance: float, job: Job, mask: Matrix, sieve: Any, values: Array) -> bool:
    assert job.device.meter is not None
    try:
        with job.device.meter.allowing(allowance):
            return _intersect(job, mask, sieve, values)
    except OutOfMemory:
        return False


def _intersect(job: Job, mask: Matrix, sieve: Any, values: Array) -> bool:
    """Intersect a row of A with a column of B for each entry, unless that costs too much."""
    device, status, tuning, pairs = job.device, job.status, job.tuning, values.size
    setup = tuning.products_per_transposed_entry * (status.b_entries + job.b.width + pairs)
    if_even = pairs * min(job.a.columns.size / max(job.rows, 1), status.b_entries / job.b.width)
    if status.repeats or status.products < max(
        setup, if_even * tuning.products_per_intersected_entry
    ):
        return False
    of_a = operands.inspected(device, job.a)
    a_is_sorted = not (of_a.falls or of_a.repeats)
    counts, stride = device.zeros(job.b.width + 2, INT), pairs // tuning.sampled_pairs | 1
    views = (csr_view(device, matrix) for matrix in (job.a, job.b, mask))
    cost = device.address(counts)
    args = cuda.Masked(*views, sieve, device.address(values), cost, cost + 8, a_is_sorted, stride)
    args.b.capacity = status.b_entries
    device.launch(
        COUNT_COLUMNS, device.covering(status.b_entries, COUNT_COLUMNS.threads), args, job.variant
    )
    device.launch(SAMPLE_COST, pairs // stride // SAMPLE_COST.threads + 1, args, job.variant)
    walked = device.read(ctypes.c_uint64, cost).value * stride
    if walked * tuning.products_per_intersected_entry > status.products:
        return False
    columns = sorting.transposed(device, job.b, status.b_entries)
    args.b = csr_view(device, columns)
    launch_over_pairs(
        device, INTERSECT_MASKED, args, pairs, walked / pairs, of_a.b_longest, job.variant
    )
    return True


def _filter(job: Job, mask: Matrix, sieve: Any, values: Array) -> None:
    device, args, status = job.device, job.args, job.status
    args.pruning, args.c.values = (sieve, csr_view(device, mask)), device.address(values)
    choose_steps(job)
    # A row that could set the finish time gets more threads.
    even_share = status.products // (job.tuning.ranges_per_processor * device.processors)
    args.promotion_work = max(even_share // job.tuning.filter_promotion, job.tuning.hash_products)

    def launches() -> Iterator[Launch]:
        may_promote = status.long_products or status.most_hashed > args.promotion_work
        sizes = (8, 1) if may_promote else (1,)
        for warps, nbytes in zip(sizes, tile_bytes(job, sizes), strict=True):
            args.pattern_bytes = max(nbytes, 1024)
            yield FILTER_MASKED[warps], job.rows, job.variant + job.tile_variant, args.pattern_bytes

    device.launch_side_by_side(args, launches())
