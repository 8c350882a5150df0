"""The size of a product, without making it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from acspgemm import blocked, cpu, libraries, placement, row_blocks, tensors, tuning
from acspgemm.device import gpu
from acspgemm.device.memory import OutOfMemory
from acspgemm.engine import operands, pipeline
from acspgemm.engine.columns import is_too_wide
from acspgemm.matrix import Matrix, checked, index_type
from acspgemm.options import Options


@dataclass(frozen=True)
class Estimate:
    """The scalar multiplications of a product, and its entries and bytes before any cancel."""

    products: int
    nnz: int
    nbytes: int


def estimate(A: Any, B: Any) -> Estimate:
    """Return the exact number of multiplications in ``A @ B``, and its size within 10%.

    The size is counted where that is quick, and otherwise comes from a seeded sample of rows, so it
    is the same every time.

    Examples
    --------
    >>> import scipy.sparse, acspgemm
    >>> A = scipy.sparse.csr_array([[1.0, 2.0], [0.0, 3.0]])
    >>> acspgemm.estimate(A, A)
    Estimate(products=4, nnz=3, nbytes=48)
    """
    with tensors.following(A, B):
        A, B = tensors.as_sparse(A, "A"), tensors.as_sparse(B, "B")
        if not all(map(libraries.is_sparse_2d, (A, B))):
            raise TypeError("estimate takes two sparse 2-D operands")
        shape = libraries.result_shape(A, B)
        if A.format == "bsr":
            B = blocked.in_matching_blocks(A, B)
            (height, inner), width = A.blocksize, B.blocksize[1]
            a, b = _blocks(A), _blocks(B)
        else:
            height = inner = width = 1
            a, b = libraries.read_pair(A, B)
        products, nnz = _counted_on_gpu(a, b) or _sampled_on_host(a, b)
    index = index_type(nnz >= 2**31 or libraries.wants_wide_indices(A, a, b, shape)).itemsize
    lines, each = shape[A.format == "csc"] // height, height * width
    nbytes = nnz * (index + each * libraries.result_dtype(A, B).itemsize) + (lines + 1) * index
    return Estimate(products * each * inner, nnz * each, nbytes)


def _blocks(bsr: Any) -> Matrix:
    """Return a pattern with an entry for each block."""
    ones = np.ones(bsr.indices.size, bool)
    return Matrix(bsr.indptr, bsr.indices, ones, bsr.shape[1] // bsr.blocksize[1])


def _counted_on_gpu(a: Matrix, b: Matrix) -> tuple[int, int] | None:
    """Operands that are there already are sized there, unless they are too large for that."""
    if not (a.on_device and b.on_device):
        return None
    device = gpu.open_gpu()
    with suppress(OutOfMemory):
        if not is_too_wide(device, b):
            a, b = (operands.prepared(device, x, x.values.dtype) for x in (a, b))
            return pipeline.count(device, a, b, tuning.GPU_COUNTED_PRODUCTS)
    return None


def _sampled_on_host(a: Matrix, b: Matrix) -> tuple[int, int]:
    a, b = (cpu.by_rows(checked(placement.on_host(x))) for x in (a, b))
    products = row_blocks.products_by_row(a, b)
    nnz = _entries(*cpu.narrowed(a, b, Options(dtype=np.dtype(bool)))[:2], products)
    return int(products.sum()), nnz


def _entries(a: Matrix, b: Matrix, products: np.ndarray) -> int:
    """Sample rows in proportion to a bound on their entries, until the groups of them agree."""
    bounds = np.minimum(products, b.width)
    through = np.cumsum(bounds)
    random = np.random.default_rng(0)
    groups, size = tuning.ESTIMATE_GROUPS, tuning.ESTIMATE_GROUP_ROWS
    total = products.sum()
    most_sampled = min(a.rows // 2, tuning.SLOTS_PER_PRODUCT * total // max(b.width, 1))
    while groups * size < most_sampled and total > tuning.CPU_COUNTED_PRODUCTS:
        shares = []
        for _ in range(groups):
            rows = through.searchsorted(
                (np.arange(size) + random.random(size)) * (through[-1] / size)
            )
            shares.append(_mean_share(a, b, rows, bounds))
        # Where most rows compress well, a small sample could miss the few that do not.
        enough = groups * size * np.mean(shares) >= tuning.ESTIMATE_LEAST_WEIGHT
        if enough and np.std(shares) <= tuning.ESTIMATE_ERROR * np.sqrt(groups) * np.mean(shares):
            return round(np.mean(shares) * through[-1])
        size *= 4
    return cpu.count_entries(a, b, (0, a.rows))


def _mean_share(a: Matrix, b: Matrix, rows: np.ndarray, bounds: np.ndarray) -> float:
    distinct, repeats = np.unique(rows, return_counts=True)
    entries = np.array([cpu.count_entries(a, b, (row, row + 1)) for row in distinct.tolist()])
    return float(np.average(entries / np.maximum(bounds[distinct], 1), weights=repeats))
