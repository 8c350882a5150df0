"""Products whose left operand is BSR.

Written out as CSR with their zeros, the blocks give the same terms in the same order.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from acspgemm import libraries, routing, threads, tuning
from acspgemm.device import gpu
from acspgemm.options import Options

# Taken before `accelerate` can replace it.
_scipy_product = scipy.sparse.bsr_array._matmul_sparse


def rough_products(A: Any, B: Any) -> int:
    return A.nnz * B.nnz // max(A.shape[1], 1)


def gpu_pays(A: Any, B: Any) -> bool:
    least = tuning.GPU_LEAST_PRODUCTS + tuning.GPU_PRODUCTS_PER_BSR_ENTRY * (A.nnz + B.nnz)
    return rough_products(A, B) >= least and not gpu.missing_gpu()


def in_matching_blocks(A: Any, B: Any) -> Any:
    """Return B as SciPy multiplies it by A: in blocks, whose zeros are terms too."""
    B = B.get() if libraries.is_cupy(B) else B
    libraries.check_before_converting(A, "A")
    libraries.check_before_converting(B, "B")
    return B.tobsr(blocksize=(A.blocksize[1], B.blocksize[1] if B.format == "bsr" else 1))


def multiply(A: Any, B: Any, options: Options) -> Any:
    """B is `in_matching_blocks`."""
    height, inner = A.blocksize
    blocksize = height, B.blocksize[1]
    as_csr = blocksize == (1, 1) and inner == 1  # SciPy then drops zeros, as for CSR
    if as_csr:
        result = _as_csr_product(A, B, options)
    elif routing.allows_gpu(options) and (options.device == "gpu" or gpu_pays(A, B)):
        result = _as_csr_product(A, B, replace(options, device="gpu", keep_zeros=True, alpha=None))
    else:
        result = _scipy_product(A, B)
        if report := options.report:
            report.device_name = threads.describe(1)
            pairs = int(np.diff(B.indptr)[A.indices[: A.indptr[-1]]].sum())
            report.products = pairs * height * inner * blocksize[1]
    if result.format != "bsr":
        result = A._bsr_container(result.tobsr(blocksize))
    if options.alpha is not None and not as_csr:
        result.data = result.data * options.alpha
    result.sort_indices()
    result.has_canonical_format = True
    return result


def _as_csr_product(A: Any, B: Any, options: Options) -> Any:
    shape = A.shape[0], B.shape[1]
    a, b = libraries.read_pair(A, B)
    options.wide = libraries.wants_wide_indices(A, a, b, shape)
    return libraries.wrapped(A._csr_container, routing.multiply(a, b, options, to_host=True), shape)
