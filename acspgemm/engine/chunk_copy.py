"""Stage 5: write every chunk into the result, with a kernel for each accumulator."""

from collections.abc import Iterator

from acspgemm.device.base import Launch
from acspgemm.device.layouts import cuda
from acspgemm.device.sources import Kernel
from acspgemm.engine import dense_chunks
from acspgemm.engine.job import GAPLESS, Job
from acspgemm.engine.long_rows import TILE_WARPS, are_tall
from acspgemm.engine.row_offsets import placement
from acspgemm.tuning import DEFAULT, MERGE_SHARED_PERCENT

WRITE_MERGED = [
    Kernel("write_merged.cu", "write_merged", 128, f"WAYS={max(n, 4)}", False, MERGE_SHARED_PERCENT)
    for n in range(DEFAULT.merge_ways + 1)
]
# A key holds a column above eight bits of a product's number.
WRITE_SORTED = Kernel("write_sorted.cu", "write_sorted", 128, "KEY=u32")
WRITE_SORTED_WIDE = Kernel("write_sorted.cu", "write_sorted", 128, "KEY=u64")
WRITE_PATTERNS = {
    n: Kernel("write_patterns.cu", "write_patterns", 32 * n, f"WARPS={n}") for n in (1, 4)
}
WRITE_TILES = [Kernel("write_tiles.cu", "write_tiles", 32 * n, f"WARPS={n}") for n in TILE_WARPS]
WRITE_TALL_TILES = Kernel("write_tiles.cu", "write_tiles", 1024, "WARPS=32")
COPY_CHUNKS = Kernel("copy_chunks.cu", "copy_chunks", 256)

_ACCUMULATORS = {
    "thread merge": cuda.MERGED,
    "reference": cuda.REFERENCE,
    "sort": cuda.SORTED,
    "hash table": cuda.PATTERN,
    "bitmap": cuda.LONG,
    "shared": cuda.SHARED,
}
_MERGE_CASES = {
    "simple": cuda.SIMPLE,
    "max-chunks": cuda.MAX_CHUNKS,
    "generalized": cuda.GENERALIZED,
}


def copy_chunks(job: Job) -> None:
    job.device.launch_side_by_side(job.args, _writers(job))
    for rows, merged in job.merged:
        where = placement(job, rows, merged)
        where.parts = merged.columns.size // (rows.size * 8 * COPY_CHUNKS.threads) + 1
        job.device.launch(COPY_CHUNKS, rows.size * where.parts, where, job.variant)


def _writers(job: Job) -> Iterator[Launch]:
    """The kernels write different rows, so they run side by side, the slowest first."""
    status = job.status
    rows_of = status.rows_of
    if rows_of[cuda.LONG]:
        yield from _tile_writers(job)
    if rows := rows_of[cuda.PATTERN]:
        yield _pattern_writer(job, rows)
    if rows := rows_of[cuda.SORTED]:
        kernel = WRITE_SORTED if job.b.width < 1 << 24 else WRITE_SORTED_WIDE
        most = job.tuning.sort_products
        yield kernel, job.spread_rows(kernel, rows * most, most), job.variant, 0
    if rows_of[cuda.MERGED] or rows_of[cuda.REFERENCE]:
        kernel = WRITE_MERGED[status.most_ways]
        long = 2 * rows_of[cuda.MERGED] > job.rows and not status.walked_entries
        long = long and status.entries > job.tuning.long_merged_row * job.rows
        yield kernel, -(-job.rows // kernel.threads), job.variant + " LONG_ROWS" * long, 0
    if job.dense is not None:
        yield dense_chunks.writer(job)


def _pattern_writer(job: Job, rows: int) -> Launch:
    status, args, tuning = job.status, job.args, job.tuning
    args.rows_per_group = job.rows_per_warp(status.hashed_products, status.most_hashed)
    variant, nbytes = job.variant + job.step_variant, status.pattern_bytes
    warps = 1 if _works_alone(job, rows) else 4
    meets_twins = tuning.rows_per_twin * cuda.TWIN_SAMPLING * status.sampled_twins > job.b_rows
    if meets_twins and not args.duplicates:
        variant += job.pattern_variant
        if tuning.rows_per_twin * status.rows_of[cuda.TWIN] > rows:
            variant, nbytes, warps = variant + " TWINS", max(nbytes, status.twin_bytes), 1
    args.pattern_bytes = nbytes = nbytes + 15 & -16
    kernel = WRITE_PATTERNS[warps]
    return kernel, job.blocks_over_rows(kernel), variant, warps * nbytes


def _works_alone(job: Job, patterns: int) -> bool:
    """Warps of a block share cached rows of B, and make fewer idle blocks, but each waits for the
    slowest. Neighbours in a band share nearly all."""
    status, tuning = job.status, job.tuning
    if_all_longest = status.most_hashed * status.rows_of[cuda.HASHED]
    uneven = if_all_longest > tuning.uneven_rows * status.hashed_products
    return (
        job.args.rows_per_group <= tuning.lone_rows << uneven
        and tuning.rows_per_lone_pattern * patterns > job.rows
        and GAPLESS not in job.step_variant
    )


def _tile_writers(job: Job) -> Iterator[Launch]:
    """Smaller lists join the launch of a larger one while they are short."""
    lists, counts = job.args.lists, job.status.tiles[:]
    few = job.tuning.few_blocks * job.device.processors
    variant = job.variant + job.tile_variant + job.pattern_variant
    for size, count in enumerate(counts):
        lists[size].count = count
    while counts:
        size, blocks = len(counts) - 1, counts.pop()
        if blocks:
            while counts and counts[-1] <= few:
                blocks += counts.pop()
            job.args.tile_size = size
            kernel = WRITE_TALL_TILES if are_tall(job, blocks) else WRITE_TILES[size]
            yield kernel, blocks, variant, lists[size].bytes


def count_for_report(job: Job) -> None:
    status, report = job.status, job.report
    if not report:
        return
    report.restarts["wrong accumulator"] += status.moved_rows
    if job.args.merging:
        report.merges.update({name: status.merges[case] for name, case in _MERGE_CASES.items()})
        report.chunks += job.b.rows
    else:
        report.rows.update({name: status.rows_of[kind] for name, kind in _ACCUMULATORS.items()})
        report.rows.update({"block sort": status.sorted_rows, "bitmap": -status.sorted_rows})
        report.chunks += status.rows_of[cuda.PATTERN] + sum(status.tiles)
        report.products += status.products
        if job.dense is not None:
            report.merges["dense"] += status.rows_of[cuda.SHARED]
            report.chunks += job.shared_chunks()
