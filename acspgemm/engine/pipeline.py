"""The five stages of a product on a device."""

from acspgemm.device.base import Device
from acspgemm.device.layouts import cuda
from acspgemm.engine import (
    block_starts,
    chunk_copy,
    chunked_multiply,
    compaction,
    merge,
    row_offsets,
)
from acspgemm.engine.conversion import converted
from acspgemm.engine.job import Job
from acspgemm.matrix import Matrix
from acspgemm.options import Options


def size(
    device: Device, a: Matrix, b: Matrix, options: Options, statuses: tuple[int, int] = (0, 0)
) -> Job:
    """Run the stages that find the size of each row of ``a @ b``, for prepared operands."""
    report, rule = options.report, options.rule
    job = Job(device, a, b, report, None, not (options.exact or rule), statuses)
    if rule:
        job.args.slot_bytes += 4  # for a column beside each sum
        job.sorts_tiles = not rule.top_k  # a sort finds no bar for the top k
    else:
        job.wide = options.wide
    if report:
        job.lap("operands")

    block_starts.assign_rows(job, chunked_multiply.guessed_start(job))
    if report:
        job.lap("chunked multiply" if job.hashing else "block starts")

    chunked_multiply.multiply_chunks(job)
    if report:
        job.lap("chunked multiply")

    if job.status.rows_of[cuda.SHARED]:
        merge.merge_shared_rows(job, options.keep_zeros)
    if report:
        job.lap("merge")
    return job


def start(device: Device, a: Matrix, b: Matrix, options: Options) -> tuple[Job, Matrix]:
    """Run every stage. The last is still at work, and zeros may remain until `finish`."""
    job = size(device, a, b, options, device.borrow_statuses())

    rooms = row_offsets.reserve_result(job)
    if options.report:
        job.lap("row offsets")

    job.args.zeros_flag = device.lower_flag()
    chunk_copy.copy_chunks(job)
    job.held.clear()  # the memory pool keeps the order of the stream
    return job, row_offsets.as_matrix(job, rooms)


def finish(job: Job, result: Matrix, options: Options) -> Matrix:
    """Scale the result, and drop its zeros."""
    device, zeros = job.device, job.device.flag_is_raised()
    device.statuses_returned = True
    if options.alpha is not None:
        result.values = converted(device, result.values, options.alpha.dtype)
        result = compaction.without_zeros(device, result, options.alpha)
    elif zeros and not options.keep_zeros:
        result = compaction.without_zeros(device, result)
    if options.report:
        chunk_copy.count_for_report(job)
        job.lap("chunk copy")
    return result


def multiply(device: Device, a: Matrix, b: Matrix, options: Options) -> Matrix:
    return finish(*start(device, a, b, options), options)


def count(device: Device, a: Matrix, b: Matrix, most_products: int) -> tuple[int, int] | None:
    """Return the products and the entries before any cancel, or None for too many products."""
    job = Job(device, a, b, None)
    job.args.counts_products = True
    block_starts.assign_rows(job)
    if job.status.products > most_products:
        return None
    chunked_multiply.multiply_chunks(job)
    return job.status.products, job.status.entries
