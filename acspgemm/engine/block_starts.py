"""Stage 1: check the operands, count each row's products, and choose its accumulator."""

from collections.abc import Callable
from typing import Any

from acspgemm.device.base import STATUS_BYTES
from acspgemm.device.layouts import cuda, packer
from acspgemm.device.sources import Kernel
from acspgemm.engine.conversion import converted
from acspgemm.engine.job import INT, Job, csr_view, floor_power_of_two
from acspgemm.engine.row_offsets import await_stage
from acspgemm.engine.sorting import sort_rows
from acspgemm.matrix import bad_index, bad_offsets

NextStage = Callable[[Job], None] | None

ASSIGN_ROWS = Kernel("block_starts.cu", "assign_rows", 256)
PACK_ROWS = Kernel("pack_rows.cu", "pack_rows", 256)
_pack_packed, _PACKED = packer(cuda.Job, "packed", "packed")
_pack_roles, _ROLES = packer(cuda.Job, "rows_per_group", "packers")


def prepare_packing(job: Job) -> int:
    """Give the job room for B's pattern as words, and return the blocks that pack it."""
    nbytes = 8 * job.b_size
    words = job.scratch(nbytes + 4 * job.b_rows)
    _pack_packed(job.args, _PACKED, words, words + nbytes)
    job.pattern_variant = " PACKED"
    return -(-job.tuning.pack_lanes * job.b_rows // PACK_ROWS.threads)


def inspect(job: Job, next_stage: NextStage = None, trusting_b: bool = False) -> Any:
    """Run stage 1 as B is, and raise ``ValueError`` if an operand is broken.

    ``next_stage`` is launched without a wait, and does nothing in each case that raises here or
    calls ``forget_guess`` below: ``operands_are_fit`` in ``chunk_hashed.cu`` must agree.
    """
    device, tuning, rows = job.device, job.tuning, job.rows
    # A block takes fewer rows where they are long.
    least = 1 if job.a_size > tuning.warp_entries * rows else 8
    by_length = tuning.block_entries * rows // (job.a_size + 1) | least
    by_count = rows // (2 * device.processors) | 32
    group = floor_power_of_two(min(by_length, by_count, 256))
    inspectors = packers = 0
    if not trusting_b:
        work = (job.b_size >> 11) + (job.b_rows >> 9) + 1
        most = (tuning.inspectors if rows else 8) * device.processors
        inspectors = work if work < most else most
    if next_stage and job.a_size >= tuning.packing_reuse * job.b_rows:
        packers = prepare_packing(job)
    _pack_roles(job.args, _ROLES, group, inspectors, packers)
    device.launch(ASSIGN_ROWS, inspectors + packers - (-rows // group), job.args)
    if next_stage:
        job.lap("block starts")
        next_stage(job)
    return await_checks(job)


def await_checks(job: Job) -> Any:
    """Return the status, or raise ``ValueError`` if it shows a broken operand."""
    status = await_stage(job)
    if status.bad_a_offsets or status.bad_b_offsets:
        raise bad_offsets(job.a if status.bad_a_offsets else job.b)
    if status.bad_a_columns or status.bad_b_columns:
        culprit = job.a if status.bad_a_columns else job.b
        raise bad_index(culprit.name, culprit.width)
    return status


def assign_rows(job: Job, next_stage: NextStage = None) -> None:
    """Give each row a kind. An unsorted B gets sorted copies of its arrays."""
    status = inspect(job, next_stage)
    if status.falls:
        b = job.b
        for x in (job.a, b):
            x.offsets, x.columns = (converted(job.device, y, INT) for y in (x.offsets, x.columns))
        sort_rows(job.device, b, status.b_entries, status.b_longest)
        job.args.b, job.b_size = csr_view(job.device, b), b.columns.size
        status = _inspect_again(job)
    if status.repeats:
        if status.b_longest > job.tuning.longest_piece:
            raise ValueError(
                f"{job.b.name} has duplicate entries, and a row or column of more than "
                f"{job.tuning.longest_piece:,} entries, which the GPU cannot take; "
                "call sum_duplicates() on it first, or use device='cpu'"
            )
        job.args.duplicates = True
        _inspect_again(job)
    elif job.pattern_variant and status.b_longest > job.tuning.longest_packed_row:
        job.forget_guess()


def _inspect_again(job: Job) -> Any:
    job.forget_guess()
    job.device.clear(job.args.status, STATUS_BYTES)
    return inspect(job)
