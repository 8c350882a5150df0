"""Stage 2: size every row that stage 1 could not, and leave its chunks in the pool.

A chunk is a recipe that stage 5 writes straight into the result: the pattern of a short row, or a
tile of a long one. Blocks that find the pool full are relaunched when it has grown.
"""

from typing import Any

from acspgemm.device.layouts import cuda, packer
from acspgemm.device.sources import Kernel
from acspgemm.engine import long_rows
from acspgemm.engine.block_starts import PACK_ROWS, NextStage, prepare_packing
from acspgemm.engine.job import FLAT, GAPLESS, SHORT_STEPS, Job
from acspgemm.engine.row_offsets import await_stage

CHUNK_HASHED = Kernel("chunk_hashed.cu", "chunk_hashed", 128)
_pack_pool, _POOL = packer(cuda.Job, "pool", "pool")


def guessed_start(job: Job) -> NextStage:
    """Return how to start this stage without waiting for stage 1, where that is likely to pay."""
    most, size = job.tuning.most_entries_guessed, job.a_size
    if job.tuning.least_guessed_row * job.rows < size <= most and 0 < job.b_size <= most:
        return _hash_on_a_guess if job.rows and job.b_rows else None
    return None


def _hash_on_a_guess(job: Job) -> None:
    """Take every row to be hashed, and to meet rows of B of the mean length."""
    products = job.a_size * job.b_size // job.b_rows + 1
    walked = products // 2 if job.pattern_variant else products
    _launch_hash(job, job.rows, products // 2 + 1, walked, 4 * walked // job.rows + 1)


def multiply_chunks(job: Job) -> None:
    status = job.status
    if not status.walked_entries:
        return job.forget_guess()
    choose_steps(job)
    if not job.pattern_variant:
        _pack_if_it_pays(job)
    if status.hashed_products and not job.hashing:
        words, entries = (status.b_words, status.b_entries) if job.pattern_variant else (1, 1)
        products, longest = status.hashed_products, status.most_hashed * words // entries + 1
        walks = products * words // entries, min(longest, job.tuning.hash_walk)
        _launch_hash(job, status.rows_of[cuda.HASHED], products, *walks)
        status = await_stage(job)
    while status.pool_missing:
        status = _hash_again(job, status)
    if job.hashing and not status.pattern_bytes:
        job.drop_pool()
    if status.long_products or status.moved_rows:
        if not _is_clustered(job):
            job.pattern_variant = ""  # it was a guess
        long_rows.size_ranges(job)


def choose_steps(job: Job) -> None:
    """Fit the ordered sums to the rows of B that they read."""
    status, tuning = job.status, job.tuning
    products, pieces = status.hashed_products + status.long_products, status.walked_entries
    if products <= tuning.eight_lane_pieces * pieces:
        job.step_variant = SHORT_STEPS
    elif (
        status.b_words - status.b_entries // 32 <= tuning.gapless_words * job.b_rows
        and products >= tuning.least_gapless_piece * pieces
        and not job.args.duplicates
    ):
        job.step_variant += GAPLESS
    job.tile_variant = FLAT if products <= tuning.flat_pieces * pieces else job.step_variant


def _is_clustered(job: Job) -> bool:
    return job.status.b_words <= job.tuning.clustered_words * job.status.b_entries


def _pack_if_it_pays(job: Job) -> None:
    status, tuning, entries = job.status, job.tuning, job.status.b_entries
    if job.hashing or not _is_clustered(job):
        return
    walked = status.hashed_products + status.long_products
    cost = tuning.packing_reuse * max(entries, 16 * job.b_rows)
    if walked >= cost and status.b_longest <= tuning.longest_packed_row:
        job.device.launch(PACK_ROWS, prepare_packing(job), job.args)


def _launch_hash(job: Job, hashed: int, products: int, walked: int, longest: int) -> None:
    """The ``hashed`` rows walk so many words of B in all, and at most ``longest`` each."""
    tuning, rows = job.tuning, job.rows
    blocks = job.spread_rows(CHUNK_HASHED, walked, longest)
    room = max(job.spare_bytes() * 7 // 64, tuning.hash_words)  # leaves some for tiles
    words = min(products, 3 * hashed * tuning.hash_words // 2, room, tuning.most_pool_words)
    chunk_of_row = job.scratch(8 * (rows + words))
    first_page = min(words // (3 * CHUNK_HASHED.threads // 32 * blocks), 1 << 20)
    pool = chunk_of_row + 8 * rows
    _pack_pool(job.args, _POOL, pool, chunk_of_row, words, first_page, tuning.pool_slack)
    job.device.launch(CHUNK_HASHED, blocks, job.args, job.pattern_variant)
    job.hashing, job.spent = True, job.spent + 8 * words


def _hash_again(job: Job, status: Any) -> Any:
    """Add a segment to the pool, for the rows that found it full."""
    words, args = min(status.pool_missing, job.tuning.most_pool_words), job.args
    status.pool_used = status.pool_missing = 0
    job.restart()
    job.spent += 8 * words
    _pack_pool(args, _POOL, job.scratch(8 * words), args.pool.chunk_of_row, words, 0, 0)
    job.device.launch(CHUNK_HASHED, job.blocks_over_rows(CHUNK_HASHED), args, job.pattern_variant)
    return await_stage(job)
