"""The compressed matrix that every layer passes on, and the checks of one on the host."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any  # NumPy's on the host, and the device's own on a device


@dataclass(slots=True)
class Matrix:
    """CSR arrays. With ``transposed``, they hold the transpose of the matrix that is meant."""

    offsets: Array
    columns: Array
    values: Array
    width: int
    transposed: bool = False
    on_device: bool = False
    name: str = "the matrix"

    @property
    def rows(self) -> int:
        return self.offsets.size - 1

    @property
    def meant_width(self) -> int:
        """The columns of the matrix that is meant, however it is stored."""
        return self.rows if self.transposed else self.width

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.offsets, self.columns, self.values

    @property
    def nbytes(self) -> int:
        return self.offsets.nbytes + self.columns.nbytes + self.values.nbytes

    def with_arrays(self, offsets: Array, columns: Array, values: Array) -> "Matrix":
        return Matrix(
            offsets, columns, values, self.width, self.transposed, self.on_device, self.name
        )

    def row_block(self, first: int, last: int) -> "Matrix":
        offsets = self.offsets[first : last + 1]
        entries = slice(int(offsets[0]), int(offsets[-1]))
        return self.with_arrays(offsets - offsets[0], self.columns[entries], self.values[entries])


def bad_offsets(matrix: Matrix) -> ValueError:
    return ValueError(
        f"indptr of {matrix.name} is broken: it must start at 0, never decrease, "
        f"and end within the {matrix.columns.size} indices"
    )


def bad_index(name: str, size: int) -> ValueError:
    return ValueError(f"an index of {name} is out of range: each must be from 0 to {size - 1}")


def asymmetric() -> ValueError:
    return ValueError("G is not symmetric: an edge has no reverse; add the graph's transpose to it")


def check_indices(indices: Array, size: int, name: str) -> None:
    if indices.size and (indices.min() < 0 or indices.max() >= size):
        raise bad_index(name, size)


def used_columns(matrix: Matrix) -> Array:
    """Return the checked columns without spare capacity, on the host or on a device."""
    used = matrix.columns[: max(int(matrix.offsets[-1]), 0)]
    check_indices(used, matrix.width, matrix.name)
    return used


def checked(matrix: Matrix) -> Matrix:
    """Return a host matrix without its spare capacity, or raise ``ValueError``."""
    offsets = matrix.offsets
    entries = int(offsets[-1])
    falls = np.count_nonzero(offsets[1:] < offsets[:-1])
    if offsets[0] != 0 or entries > matrix.columns.size or falls:
        raise bad_offsets(matrix)
    if entries < matrix.columns.size:
        matrix = matrix.with_arrays(offsets, matrix.columns[:entries], matrix.values[:entries])
    check_indices(matrix.columns, matrix.width, matrix.name)
    return matrix


def index_type(wide: bool) -> np.dtype:
    return _INT64 if wide else _INT32


_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)
