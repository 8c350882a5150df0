"""The public writer."""

import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any

import numpy as np
from scipy.sparse import csr_array, issparse, save_npz, tril

from acspgemm.io.atomic import replacing
from acspgemm.io.containers import check_suffix, packed, packing_of
from acspgemm.io.formatting import array_blocks, coordinate_blocks
from acspgemm.io.header import FIELD_DTYPES, LAYOUTS, SYMMETRIES, conflict, format_header
from acspgemm.io.pipes import format_entries
from acspgemm.io.symmetry import contradiction, mirror
from acspgemm.libraries import check_before_converting
from acspgemm.progress import discreet_bar


def write(
    target: str | bytes | os.PathLike[str] | IO[bytes],
    matrix: Any,
    *,
    layout: str = "coordinate",
    symmetry: str = "general",
    pattern: bool = False,
    comment: str | None = None,
    progress: bool = False,
) -> None:
    """Write a matrix so that `read` gives back the same values.

    A path is replaced only once the new file is complete.

    Parameters
    ----------
    target : path or binary file
        A name that ends in ``.gz``, ``.bz2``, ``.tar.gz``, ``.tgz`` or ``.npz`` is packed
        accordingly. One that promises another format, such as ``.xz``, is refused. Any other name,
        and an open file, gets Matrix Market text.
    matrix : SciPy sparse array or matrix, or 2-D array_like
        Its dtype decides the field: real, complex or integer. Values of 2**63 or more get
        SciPy's unsigned-integer, which is not standard.
    layout : {"coordinate", "array"}, optional
        List the stored entries, or every value.
    symmetry : {"general", "symmetric", "skew-symmetric", "hermitian"}, optional
        List only the lower triangle, after checking that the matrix has this symmetry. Without
        complex values, "hermitian" is written as "symmetric".
    pattern : bool, optional
        List the positions of the stored entries without their values.
    comment : str, optional
        Lines to put under the banner, in UTF-8. Those over 1,021 bytes are split.
    progress : bool, optional
        Show a progress bar for a long write, if standard error is a terminal.

    Raises
    ------
    ValueError
        If the matrix is broken or lacks the symmetry, or the options do not suit each other or the
        file.
    TypeError
        If Matrix Market text cannot hold the dtype exactly.
    OSError
        If the file cannot be written.

    Examples
    --------
    >>> from io import BytesIO
    >>> file = BytesIO()
    >>> write(file, [[0, 7], [7, 0]], symmetry="symmetric")
    >>> print(file.getvalue().decode(), end="")
    %%MatrixMarket matrix coordinate integer symmetric
    2 2 1
    2 1 7
    """
    if isinstance(target, io.TextIOBase):
        raise TypeError("write needs a path, or a file opened in binary mode")
    comment = comment or ""
    output: AbstractContextManager[IO[bytes]]
    if isinstance(target, str | bytes | os.PathLike):
        name = os.fsdecode(target)
        check_suffix(name)
        packing, output = packing_of(name), replacing(name)
    else:
        name, packing, output = "output", "plain", nullcontext(target)

    # Listing a CSC matrix column by column spares it the conversion to CSR.
    as_stored = packing != "npz" and (layout, symmetry) == ("coordinate", "general")
    transposed = as_stored and issparse(matrix) and matrix.format == "csc"
    matrix = _as_csr(matrix.T if transposed else matrix)
    if packing == "npz":
        if (layout, symmetry, pattern, comment) != ("coordinate", "general", False, ""):
            raise ValueError("layout, symmetry, pattern and comment do not apply to a .npz file")
        with output as file:
            save_npz(file, matrix, compressed=False)
        return

    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    field = "pattern" if pattern else _field_of(matrix.data)
    if symmetry == "hermitian" and field != "complex":
        symmetry = "symmetric"
    _check_options(layout, field, symmetry)
    if symmetry != "general":
        matrix = _lower_triangle(matrix, field, symmetry)
    shape = matrix.shape[::-1] if transposed else matrix.shape
    blocks: Iterator[tuple[int, Any]]
    if layout == "coordinate":
        sizes, total = (*shape, matrix.nnz), matrix.nnz
        blocks = coordinate_blocks(matrix, field, transposed)
    else:
        sizes, total = shape, shape[0] * shape[1]
        blocks = array_blocks(matrix, field, symmetry)

    bar = discreet_bar(progress, "writing", name, total, " entries")
    with bar, output as file, packed(file, packing, name) as stream:
        stream.write(format_header(layout, field, symmetry, *sizes, comment=comment))
        for entries, block in blocks:
            format_entries(stream, block, field)
            bar.update(entries)


def _as_csr(matrix: Any) -> csr_array:
    if not issparse(matrix):
        matrix = np.asarray(matrix)
        if matrix.dtype.kind not in "biufc":
            raise TypeError(f"write needs a SciPy sparse matrix or numbers, not {matrix.dtype}")
    if matrix.ndim != 2:
        raise ValueError(f"write needs a 2-D matrix, not one of shape {matrix.shape}")
    if issparse(matrix):
        check_before_converting(matrix, "the matrix")
    return csr_array(matrix)


def _field_of(values: np.ndarray) -> str:
    dtype = values.dtype
    if dtype == np.uint64:
        return "integer" if int(values.max(initial=0)) < 2**63 else "unsigned-integer"
    field = {"f": "real", "c": "complex"}.get(dtype.kind, "integer")
    if not np.can_cast(dtype, FIELD_DTYPES[field]):
        raise TypeError(
            f"{dtype} would be rounded in Matrix Market text; write a .npz file, or convert to "
            f"{FIELD_DTYPES[field]} first"
        )
    return field


def _check_options(layout: str, field: str, symmetry: str) -> None:
    for option, value, known in ("layout", layout, LAYOUTS), ("symmetry", symmetry, SYMMETRIES):
        if value not in known:
            raise ValueError(f"{option} must be one of {', '.join(known)}, not {value!r}")
    if cause := conflict(layout, field, symmetry):
        raise ValueError(cause)


def _lower_triangle(matrix: csr_array, field: str, symmetry: str) -> csr_array:
    """Check that a matrix without duplicates has the symmetry, and return what a file lists."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"a {symmetry} matrix must be square, not of shape {matrix.shape}")

    values = np.ones(matrix.nnz) if field == "pattern" else matrix.data.astype(FIELD_DTYPES[field])
    matrix = csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
    entries = matrix.tocoo()
    if found := contradiction(entries.row, entries.col, entries.data, symmetry):
        raise ValueError(found[1])
    nonzero = matrix.copy()
    nonzero.eliminate_zeros()
    across = nonzero.T.tocsr()
    # Compared whole, a complex value with one NaN would hide its other part.
    here, there = (v.view(v.real.dtype) for v in (nonzero.data, mirror(across.data, symmetry)))
    if not (
        np.array_equal(nonzero.indptr, across.indptr)
        and np.array_equal(nonzero.indices, across.indices)
        and np.array_equal(here, there, equal_nan=True)
    ):
        raise ValueError(f"the matrix is not {symmetry}; write it with symmetry='general'")
    return tril(matrix, -1 if symmetry == "skew-symmetric" else 0, format="csr")
