"""Build the CSR array from a file's entries: place them, mirror them and sum duplicates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csr_array

from acspgemm.io import buckets, row_order
from acspgemm.io.body import Body
from acspgemm.io.errors import FileFault
from acspgemm.io.header import Header
from acspgemm.io.symmetry import contradiction, mirror


@dataclass(frozen=True)
class _Entries:
    coo: coo_array
    line_of: Callable[[int], int]

    def last_line_at(self, row: int, col: int) -> int | None:
        found = np.flatnonzero((self.coo.row == row) & (self.coo.col == col))
        return self.line_of(int(found[-1])) if len(found) else None


def assemble(body: Body, header: Header) -> csr_array:
    if header.layout == "array":
        listed = _place_array(body, header)
    else:
        listed = _Entries(body.read_coordinates(), body.line_of)

    full = listed.coo
    if header.symmetry != "general":
        full = _with_mirror_images(listed, header)
    elif (matrix := row_order.adopt(full)) is not None:
        return matrix

    if not _sums_could_wrap(full.data):
        return buckets.to_csr(full)
    matrix = full.tocsr()
    if matrix.nnz < full.nnz:
        _check_sums(matrix, full, listed)
    return matrix


def _with_mirror_images(listed: _Entries, header: Header) -> coo_array:
    (rows, cols), values = listed.coo.coords, listed.coo.data
    if found := contradiction(rows, cols, values, header.symmetry):
        raise FileFault(found[1], listed.line_of(found[0]))
    _check_one_triangle(listed, header)
    off = np.flatnonzero(rows != cols)
    rows, cols = np.concatenate([cols[off], rows]), np.concatenate([rows[off], cols])
    values = np.concatenate([mirror(values[off], header.symmetry), values])
    return coo_array((values, (rows, cols)), shape=header.shape)


def _place_array(body: Body, header: Header) -> _Entries:
    """Keep an array's values other than +0. They are listed column by column."""
    values = body.read_array()
    words = values.view(np.uint64)
    kept = np.flatnonzero((words[::2] | words[1::2] if values.dtype.kind == "c" else words) != 0)
    height = header.shape[0]
    if header.symmetry == "general":
        cols, rows = np.divmod(kept, max(height, 1))
    else:
        first_rows = np.arange(height) + (header.symmetry == "skew-symmetric")
        column_ends = np.cumsum(height - first_rows)
        cols = np.searchsorted(column_ends, kept, side="right")
        rows = height - (column_ends[cols] - kept)
    if max(header.shape) < 2**31:
        rows, cols = rows.astype(np.int32), cols.astype(np.int32)
    coo = coo_array((values[kept], (rows, cols)), shape=header.shape)
    return _Entries(coo, lambda entry: body.line_of(int(kept[entry])))


def _check_one_triangle(listed: _Entries, header: Header) -> None:
    """An entry may lie on either side of the diagonal, but not on both."""
    rows, cols = listed.coo.coords
    lower, upper = rows > cols, rows < cols
    if not (lower.any() and upper.any()):
        return
    below = csr_array((lower[lower], (rows[lower], cols[lower])), shape=header.shape)
    above = csr_array((upper[upper], (cols[upper], rows[upper])), shape=header.shape)
    both = below.multiply(above).tocoo()
    if both.nnz:
        row, col = int(both.row[0]), int(both.col[0])
        raise FileFault(
            f"both triangles of a {header.symmetry} file are listed, ({row + 1}, {col + 1}) and "
            f"({col + 1}, {row + 1}); list one, or change the banner's '{header.symmetry}' to "
            "'general'",
            max(listed.last_line_at(row, col) or 0, listed.last_line_at(col, row) or 0),
        )


def _sums_could_wrap(values: np.ndarray) -> bool:
    if values.dtype.kind not in "iu":
        return False
    return max(-int(values.min(initial=0)), int(values.max(initial=0))) * len(values) >= 2**63


def _check_sums(matrix: csr_array, full: coo_array, listed: _Entries) -> None:
    """Refuse duplicate integers whose sum wrapped, which moves it by a multiple of 2**64."""
    rough = coo_array((full.data.astype(np.float64), full.coords), shape=full.shape).tocsr()
    wrapped = np.flatnonzero(np.abs(rough.data - matrix.data) > 2.0**63)
    if len(wrapped):
        row = int(np.searchsorted(matrix.indptr, wrapped[0], side="right")) - 1
        col = int(matrix.indices[wrapped[0]])
        raise FileFault(
            f"the duplicates at ({row + 1}, {col + 1}) sum past the range of {matrix.dtype}",
            listed.last_line_at(row, col) or listed.last_line_at(col, row),
        )
