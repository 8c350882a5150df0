"""Products that repeat on the same patterns, with new values."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np

from acspgemm import cpu, libraries, placement, routing, row_blocks
from acspgemm.device import gpu
from acspgemm.engine.repeat import Repeat
from acspgemm.matrix import Array, Matrix, checked
from acspgemm.options import Options


def plan(A: Any, B: Any, device: str = "auto", exact: bool = False) -> "Plan":
    """Analyse ``A @ B`` once, and return a function of new values for the same two patterns.

    Parameters
    ----------
    A, B
        CSR or CSC arrays or matrices of SciPy or CuPy. The plan copies their patterns.
    device, exact
        As for `acspgemm.matmul`.

    Examples
    --------
    >>> import scipy.sparse, acspgemm
    >>> A, B = scipy.sparse.csr_array([[1, 1]]), scipy.sparse.csr_array([[1], [-1]])
    >>> product = acspgemm.plan(A, B)
    >>> product(A.data, B.data).data, product(A.data, [1, 2]).data
    (array([0]), array([3]))
    """
    return Plan(A, B, Options(device, exact, keep_zeros=True))


class Plan:
    """``plan(a_values, b_values)`` gives the product, with each entry that the patterns allow.

    The values are in the order of ``A.data`` and ``B.data``. Zeros are stored, so the result's
    pattern is the same for each call.
    """

    def __init__(self, A: Any, B: Any, options: Options) -> None:
        if not all(map(libraries.is_sparse_2d, (A, B))):
            raise TypeError("plan takes two sparse 2-D operands of SciPy or CuPy")
        if not {A.format, B.format} <= {"csr", "csc"}:
            raise ValueError("plan takes CSR or CSC operands; call tocsr() on any other")
        self._shape, self._kind = libraries.result_shape(A, B), type(A)
        self._swapped = A.format == "csc"
        self._sizes = A.data.size, B.data.size
        a, b = libraries.read_pair(A, B)
        options.dtype = libraries.result_dtype(A, B)
        options.wide = libraries.wants_wide_indices(A, a, b, self._shape)
        self._lock = threading.Lock()
        self._repeat: Repeat | _HostRepeat
        if routing.takes_gpu(a, b, options):
            self._repeat = Repeat(gpu.open_gpu(), a, b, options)
        else:
            self._repeat = _HostRepeat(placement.on_host(a), placement.on_host(b), options)

    def __call__(self, a_values: Array, b_values: Array) -> Any:
        values = [
            _vector(*given) for given in zip((a_values, b_values), self._sizes, "AB", strict=True)
        ]
        dtype = libraries.result_dtype(*values)
        left, right = values[::-1] if self._swapped else values
        with self._lock:
            if isinstance(self._repeat, Repeat):
                result = self._repeat.multiply(gpu.open_gpu(), left, right, dtype)
            else:
                result = self._repeat.multiply(left, right, dtype)
        return libraries.wrapped(self._kind, result, self._shape)


def _vector(values: Array, size: int, name: str) -> Array:
    if libraries.is_sparse(values):
        raise TypeError(f"a plan takes the values of {name}, not the matrix; pass {name}.data")
    values = placement.plain_array(values)
    if values.shape != (size,):
        raise ValueError(f"the values of {name} must have shape {(size,)}, not {values.shape}")
    return values


class _HostRepeat:
    """SciPy's kernel drops zeros, so they are put back into the pattern."""

    def __init__(self, a: Matrix, b: Matrix, options: Options) -> None:
        self._a, self._b = (
            x.with_arrays(x.offsets.copy(), x.columns.copy(), np.ones(x.columns.size, bool))
            for x in map(checked, (a, b))
        )
        self._options, self._products = options, routing.rough_products(a, b)
        self._pattern = self._product(self._a.values, self._b.values, np.dtype(bool))

    def _product(self, a_values: np.ndarray, b_values: np.ndarray, dtype: np.dtype) -> Matrix:
        a, b = (
            replace(x, values=values[: x.columns.size])
            for x, values in ((self._a, a_values), (self._b, b_values))
        )
        return cpu.multiply(a, b, replace(self._options, dtype=dtype), self._products)

    def multiply(self, a_values: Array, b_values: Array, dtype: np.dtype) -> Matrix:
        a_values, b_values = placement.moved(a_values, None), placement.moved(b_values, None)
        result, pattern = self._product(a_values, b_values, dtype), self._pattern
        if result.columns.size == pattern.columns.size:
            return result
        # Renumbered, a row and a column fit one integer.
        names, numbers = np.unique(pattern.columns, return_inverse=True)
        places = (row_blocks.entry_rows(pattern) * names.size + numbers).searchsorted(
            row_blocks.entry_rows(result) * names.size + names.searchsorted(result.columns)
        )
        values = np.zeros(pattern.columns.size, dtype)
        values[places] = result.values
        return pattern.with_arrays(pattern.offsets.copy(), pattern.columns.copy(), values)
