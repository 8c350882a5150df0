"""Stages 1 and 2 for long rows: cut them into column ranges, which leave tiles."""

import ctypes
from collections.abc import Iterator
from functools import cache

from acspgemm.device.base import Launch
from acspgemm.device.layouts import cuda, packer
from acspgemm.device.sources import Kernel
from acspgemm.engine.job import SHORT_STEPS, Job
from acspgemm.engine.row_offsets import await_stage

CUT_ROWS = Kernel("cut_rows.cu", "cut_rows", 256)
HEAVY_RANGES = Kernel("chunk_ranges.cu", "chunk_ranges", 256, "WARPS=8")
LIGHT_RANGES = Kernel("chunk_ranges.cu", "chunk_ranges", 128, "WARPS=4")
TALL_RANGES = Kernel("chunk_ranges.cu", "chunk_ranges", 1024, "WARPS=32")
TILE_WARPS = (2, 4, 8)

_RANGE_BYTES = ctypes.sizeof(cuda.Range)
_TILE_BYTES = ctypes.sizeof(cuda.Tile)
_pack_cut, _CUT = packer(cuda.Job, "ranges", "heavy_capacity")
_pack_lists, _LISTS = packer(cuda.Job, "bitmaps", "lists")


def size_ranges(job: Job) -> None:
    products = job.status.long_products + job.status.moved_products
    heavy, ranges = _cut(job, products)
    _reserve_tiles(job, ranges, products)
    while True:
        job.device.launch_side_by_side(job.args, _range_launches(job, heavy, ranges))
        if not await_stage(job).unfinished:
            return
        _grow_tile_lists(job)
        job.status.unfinished = 0
        job.restart()


def _cut(job: Job, products: int) -> tuple[int, int]:
    """Return the places for heavy ranges, and for those and the light ones that follow them."""
    status, tuning = job.status, job.tuning
    shares = tuning.ranges_per_processor * job.device.processors
    each = max(
        min(products // shares, tuning.most_range_products),
        tuning.least_range_products,
        products >> 18,  # so that memory does not grow with the products
    )
    work = (products + tuning.piece_cost * min(job.a_size, products)) // shares
    heavy = status.rows_of[cuda.LONG] - status.light_rows
    heavy += heavy and products // each
    ranges = heavy + status.light_rows
    if job.step_variant == SHORT_STEPS:
        work *= tuning.short_piece_shares
    promotion = max(work, tuning.light_products // 2)
    _pack_cut(job.args, _CUT, job.scratch(ranges * _RANGE_BYTES), each, promotion, heavy)
    job.device.launch(CUT_ROWS, job.spread_rows(CUT_ROWS, products), job.args)
    return heavy, ranges


@cache
def _tile_bytes(shared_bytes: int, most: int, itemsize: int, warps: tuple[int, ...]) -> list[int]:
    step_bytes = 16 if itemsize <= 8 else 32
    of_warp = shared_bytes // 32 - 32 * (12 + max(itemsize, 8)) - 16 * step_bytes
    of_block = 320 + 1024  # the kernel's and the driver's
    return [max(min(n * of_warp - of_block, n * most // TILE_WARPS[-1]), 0) & -16 for n in warps]


def tile_bytes(job: Job, warps: tuple[int, ...] = TILE_WARPS) -> list[int]:
    """The shared memory for tiles of so many warps, when 32 warps share a multiprocessor."""
    limits = job.device.shared_bytes, job.tuning.most_tile_bytes
    return _tile_bytes(*limits, job.b.values.itemsize, warps)


def _reserve_tiles(job: Job, ranges: int, products: int) -> None:
    """Tiles keep their bitmaps in what memory is to spare."""
    tuning, status = job.tuning, job.status
    spare = min(products // tuning.products_per_spare_tile, 1 << 18)
    capacity = min(ranges + spare, tuning.most_new_tiles)
    nbytes = capacity * _TILE_BYTES
    result_bytes = 0 if job.is_nested else status.least_entries * (4 + job.b.values.itemsize)
    room = job.spare_bytes(result_bytes * 3 // 2) - 3 * nbytes
    useful = min(products, status.rows_of[cuda.LONG] * (job.b.width + 31 >> 5), 1 << 30)
    words = max(min(room // 4, useful), 0)
    job.spent += 3 * nbytes + 4 * words
    first = job.scratch(3 * nbytes + 4 * words)
    small, medium, large = tile_bytes(job)
    keys = 32 * tuning.sorted_keys * job.sorts_tiles
    # fmt: off
    _pack_lists(
        job.args, _LISTS, words and first + 3 * nbytes, words,
        first, capacity, 0, small, keys * TILE_WARPS[0],
        first + nbytes, capacity, 0, medium, keys * TILE_WARPS[1],
        first + 2 * nbytes, capacity, 0, large, keys * TILE_WARPS[2],
    )
    # fmt: on


def are_tall(job: Job, blocks: int) -> bool:
    """Whether so few blocks walk such long rows of A that each should have 32 warps."""
    status, tuning = job.status, job.tuning
    if blocks > tuning.tall_blocks * job.device.processors:
        return False
    if 4 * status.b_longest > tuning.longest_piece:
        return False
    rows = status.rows_of[cuda.LONG] + status.rows_of[cuda.HASHED] - status.moved_rows
    return status.walked_entries > tuning.tall_entries * rows


def _range_launches(job: Job, heavy: int, ranges: int) -> Iterator[Launch]:
    tuning, args = job.tuning, job.args
    if ranges - heavy <= tuning.few_blocks * job.device.processors:
        heavy = ranges
    if heavy:
        args.first_range, args.table_words = 0, tuning.table_words
        kernel = TALL_RANGES if are_tall(job, heavy) else HEAVY_RANGES
        yield kernel, heavy, job.pattern_variant, 4 * tuning.table_words
    if heavy < ranges:
        args.first_range, args.table_words = heavy, tuning.light_table_words
        yield LIGHT_RANGES, ranges - heavy, job.pattern_variant, 4 * tuning.light_table_words


def _grow_tile_lists(job: Job) -> None:
    asked = job.status.tiles
    for size, tiles in enumerate(job.args.lists):
        if asked[size] > tiles.capacity:
            capacity = min(2 * asked[size], tiles.capacity + job.tuning.most_new_tiles)
            grown = job.scratch(capacity * _TILE_BYTES)
            job.device.copy(grown, tiles.tiles, tiles.capacity * _TILE_BYTES)
            asked[size] = tiles.capacity
            tiles.tiles, tiles.capacity = grown, capacity
