"""``matmul`` and ``explain``."""

from typing import Any

import numpy as np
import scipy.sparse

from acspgemm import blocked, libraries, routing, shortcut, tensors
from acspgemm.options import Options
from acspgemm.pruning import ranking
from acspgemm.pruning.rule import Request, Rule
from acspgemm.report import Report


def matmul(
    A: Any,
    B: Any,
    device: str = "auto",
    exact: bool = False,
    memory_limit: int | None = None,
    progress: bool = False,
    alpha: complex | None = None,
    mask: Any = None,
    complement: bool = False,
    threshold: float | None = None,
    top_k: int | None = None,
    axis: int = 1,
    magnitude: bool = False,
) -> Any:
    """Return ``A @ B`` with SciPy's class, format, dtype and values, and with sorted indices.

    Parameters
    ----------
    A, B
        Sparse arrays or matrices of SciPy or CuPy, or sparse CSR tensors of PyTorch. They are
        never changed. The result has the library of ``A``, and lives where ``A`` lives.
    device
        ``"gpu"``, ``"cpu"``, or ``"auto"``, which takes the GPU if there is one and the operands
        are there already or the product is large enough to pay for the transfer.
    exact
        Sum every row in SciPy's order. By default the GPU regroups the sums of some rows of ``A``
        with more than 1,024 entries, which is faster and can round differently.
    memory_limit
        The most bytes of GPU memory to allocate. A product that needs more is made in row blocks,
        with the same bits. ``B`` must fit, and for a pruned product so must ``A`` and the mask.
    progress
        Show a bar on standard error while row blocks are made.
    alpha
        A finite factor for each finished sum, as in ``alpha * (A @ B)``. It applies before pruning.
    mask, complement
        Keep the entries where this matrix is not zero, or with ``complement`` the others.
    threshold
        Then keep the values greater than this.
    top_k, axis
        Then keep the k greatest of each row, or of each column with ``axis=0``. Ties go to the
        lowest index, and NaN ranks highest.
    magnitude
        Compare absolute values for ``threshold`` and ``top_k``. Complex values need it.

    Raises
    ------
    ValueError
        If the shapes do not match, ``indptr`` is broken, or an index is out of range.
    MemoryError
        If the result cannot fit. The message gives the size.
    RuntimeError
        If ``device="gpu"`` and no GPU can be used.

    Examples
    --------
    >>> import scipy.sparse, acspgemm
    >>> A = scipy.sparse.csr_array([[1, 2], [0, 3]])
    >>> acspgemm.matmul(A, A).toarray()
    array([[1, 8],
           [0, 9]])
    """
    if mask is threshold is top_k is alpha is memory_limit is None and not complement:
        result = shortcut.multiply(A, B, device, exact)
        if result is not None:
            return result
    options = Options(device, exact, memory_limit, progress)
    pruning = Request(mask, complement, threshold, top_k, axis, magnitude)
    return _product(A, B, options, alpha, pruning)


def explain(
    A: Any,
    B: Any,
    device: str = "auto",
    exact: bool = False,
    memory_limit: int | None = None,
    progress: bool = False,
    alpha: complex | None = None,
    mask: Any = None,
    complement: bool = False,
    threshold: float | None = None,
    top_k: int | None = None,
    axis: int = 1,
    magnitude: bool = False,
) -> Report:
    """Run ``matmul`` with these arguments, and return a `Report` of how it ran.

    Examples
    --------
    >>> import scipy.sparse, acspgemm
    >>> A = scipy.sparse.csr_array([[1, 2], [0, 3]])
    >>> report = acspgemm.explain(A, A)
    >>> report.device, report.products, report.result.nnz
    ('cpu', 4, 3)
    """
    report = Report()
    options = Options(device, exact, memory_limit, progress, report)
    pruning = Request(mask, complement, threshold, top_k, axis, magnitude)
    report.result = _product(A, B, options, alpha, pruning)
    report.lap("result")
    return report


def engine_takes(A: Any, B: Any) -> bool:
    """Whether a product is between two sparse 2-D operands, other than two diagonal ones."""
    return (
        libraries.is_sparse_2d(A)
        and libraries.is_sparse_2d(B)
        and not (A.format == "dia" == B.format and scipy.sparse.issparse(A))
    )


def _product(A: Any, B: Any, options: Options, alpha: complex | None, pruning: Request) -> Any:
    pruned = bool(pruning)
    if not engine_takes(A, B):
        if tensors.takes(A, B):
            return tensors.multiply(A, B, lambda a, b: _product(a, b, options, alpha, pruning))
        if not pruned:
            return _left_to_the_library(A, B, alpha)
        if not all(map(libraries.is_sparse_2d, (A, B))):
            raise TypeError("mask, threshold and top_k take two sparse 2-D operands")
    shape = complete_options(options, A, B, alpha, pruning)
    if A.format == "bsr":
        B = blocked.in_matching_blocks(A, B)
        if not pruned:
            return blocked.multiply(A, B, options)

    a, b = libraries.read_pair(A, B)
    options.wide = libraries.wants_wide_indices(A, a, b, shape)
    result = routing.multiply(a, b, options, to_host=not libraries.is_cupy(A))
    return libraries.wrapped(libraries.result_class(A), result, shape)


def complete_options(
    options: Options, A: Any, B: Any, alpha: complex | None, pruning: Request
) -> tuple[int, int]:
    """Check a product's arguments, put them in ``options``, and return the result's shape."""
    shape = libraries.result_shape(A, B)
    options.dtype = libraries.result_dtype(A, B)
    if alpha is not None:
        options.alpha = _scale_factor(alpha, options.dtype)
    if pruning:
        options.rule = _pruning_rule(pruning, shape, options.result_dtype, A.format == "csc")
    return shape


def _left_to_the_library(A: Any, B: Any, alpha: complex | None) -> Any:
    if alpha is not None:
        _scale_factor(alpha, np.dtype(complex))  # checks it
    # CuPy sorts in place an operand that it does not know to be sorted.
    A, B = (
        x.copy() if libraries.is_cupy(x) and not getattr(x, "_has_canonical_format", False) else x
        for x in (A, B)
    )
    result = A @ B
    return result if alpha is None else alpha * result


def _pruning_rule(
    pruning: Request, shape: tuple[int, int], dtype: np.dtype, by_columns: bool
) -> Rule:
    mask = pruning.mask
    if mask is not None:
        mask = libraries.read_mask(tensors.as_mask(mask), shape, by_columns)
    rule = pruning.rule(mask, dtype, by_columns)
    if rule.least_key <= ranking.HIGHEST:
        return rule
    # No value is above this threshold, and no key can say so.
    nothing = libraries.read_mask(scipy.sparse.csr_array(shape), shape, by_columns)
    return Rule(nothing)


def _scale_factor(alpha: complex, dtype: np.dtype) -> np.ndarray:
    if not isinstance(alpha, int | float | complex | np.number | np.bool_):
        raise TypeError(f"alpha must be a number of Python or NumPy, not {type(alpha).__name__}")
    try:
        with np.errstate(over="ignore"):
            factor = np.array([alpha], (np.zeros(0, dtype) * alpha).dtype)
    except OverflowError:
        raise ValueError(f"alpha={alpha} does not fit {dtype}, the type of the product") from None
    if not np.isfinite(factor).all():
        raise ValueError(f"alpha must be finite in {factor.dtype}, but it is {alpha}")
    return factor
