"""Stages 3 and 5 for the shared rows of a narrow B, whose chunks have a sum for every column."""

from acspgemm.device.base import Launch
from acspgemm.device.layouts import cuda, packer
from acspgemm.device.sources import Kernel
from acspgemm.engine.job import Job, floor_power_of_two

SUM_STRETCHES = {n: Kernel("dense_chunks.cu", "sum_stretches", 32 * n) for n in (1, 2, 4, 8)}
ADD_CHUNKS = Kernel("dense_chunks.cu", "add_chunks", 128, awaits=True)
WRITE_DENSE = Kernel("dense_chunks.cu", "write_dense", 128)
_pack_dense, _DENSE = packer(cuda.Job, "dense", "dense")


def is_narrow(job: Job) -> bool:
    return 0 < job.b.width <= job.tuning.narrow_columns


def make_rows(job: Job, keep_zeros: bool, count: bool) -> None:
    """Leave each finished row in its first chunk. With ``count``, add its entries to the job's."""
    device, args, rows = job.device, job.args, job.status.rows_of[cuda.SHARED]
    chunks, window = job.shared_chunks(), job.b.width * job.b.values.itemsize
    sum_bytes = chunks * window + 3 & -4
    job.dense, sums = device.reserve(sum_bytes + 4 * chunks * _words(job))
    _pack_dense(args, _DENSE, sums, sums + sum_bytes, rows, count)
    fitting = device.shared_bytes // (job.tuning.stretch_blocks * window + 1)
    warps = floor_power_of_two(min(fitting, job.tuning.chunk_stretches))
    args.padding = not keep_zeros
    device.launch(SUM_STRETCHES[warps], chunks, args, job.variant, warps * window)
    device.launch(ADD_CHUNKS, _blocks(job, ADD_CHUNKS), args, job.variant)


def writer(job: Job) -> Launch:
    return WRITE_DENSE, _blocks(job, WRITE_DENSE), job.variant, 0


def _words(job: Job) -> int:
    return job.b.width + 31 >> 5


def _blocks(job: Job, kernel: Kernel) -> int:
    """A warp takes each word of each row."""
    return -(-job.status.rows_of[cuda.SHARED] * _words(job) // (kernel.threads >> 5))
