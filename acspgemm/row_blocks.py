"""Cutting a product on the host into blocks of rows, and joining the blocks of a result."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from acspgemm import tuning
from acspgemm.matrix import Matrix, checked, index_type
from acspgemm.report import size_text

Block = tuple[int, int]  # the first row, and the one after the last


def row_lengths(matrix: Matrix, rows: np.ndarray) -> np.ndarray:
    """Rows out of range are clipped, so that a sample can be taken before any check."""
    return matrix.offsets[1:].take(rows, mode="clip") - matrix.offsets[:-1].take(rows, mode="clip")


def entry_rows(matrix: Matrix) -> np.ndarray:
    return np.repeat(np.arange(matrix.rows), np.diff(matrix.offsets).astype(np.intp))


def products_by_row(a: Matrix, b: Matrix) -> np.ndarray:
    products = np.empty(a.rows, np.int64)
    for first, last in within_budget(np.diff(a.offsets), tuning.COUNTING_BATCH):
        block = a.row_block(first, last)
        through = np.zeros(block.columns.size + 1, np.int64)
        np.cumsum(row_lengths(b, block.columns), out=through[1:])
        products[first:last] = np.diff(through[block.offsets])
    return products


def count_products(a: Matrix, b: Matrix) -> int:
    """The multiplications of a product, whichever way its host operands lie."""

    def by_inner_index(matrix: Matrix, stored_by_it: bool) -> np.ndarray:
        if stored_by_it:
            return np.diff(matrix.offsets).astype(np.int64)
        return np.bincount(checked(matrix).columns.astype(np.intp), minlength=matrix.width)

    return int(by_inner_index(a, a.transposed) @ by_inner_index(b, not b.transposed))


def sample_products(
    a: Matrix, b: Matrix, samples: int = tuning.CUTTING_SAMPLES
) -> tuple[np.ndarray, int]:
    """Return the products of evenly spaced entries of A, and their spacing."""
    step = a.columns.size // samples | 1
    return row_lengths(b, a.columns[::step]), step


def cut(a: Matrix, b: Matrix, parts: int) -> list[Block]:
    """Cut A into at most ``parts`` blocks of similar cost, and into two or more if it can be."""
    if parts < 2 or a.rows < 2:
        return [(0, a.rows)]
    products, step = sample_products(a, b)
    cost = np.concatenate([[0], np.cumsum(products + 1.0)])
    entries = step * np.searchsorted(cost, np.linspace(0, cost[-1], parts + 1)[1:-1])
    # Searching for another type would copy the offsets.
    entries = np.minimum(entries, a.columns.size).astype(a.offsets.dtype)
    inner = np.clip(np.searchsorted(a.offsets, entries), 1, a.rows - 1)
    edges = np.unique(inner).tolist() if a.columns.size else [a.rows // 2]
    return list(pairwise([0, *edges, a.rows]))


def within_budget(costs: np.ndarray, budget: int) -> Iterator[Block]:
    """Group rows whose costs are known. A row that exceeds the budget stands alone."""
    through = np.cumsum(costs)
    first = 0
    while first < costs.size:
        most = through[first] - costs[first] + budget
        last = max(int(np.searchsorted(through, most, side="right")), first + 1)
        yield first, last
        first = last


def host_memory() -> float:
    """The bytes that this process could ever hold. Allocating more succeeds, and kills it later."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(ValueError, OSError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def require_host_memory(entries: int, entry_bytes: int) -> None:
    nbytes = entries * entry_bytes
    if nbytes > 1 << 26 and nbytes > (total := host_memory()):
        raise MemoryError(
            f"the result needs {size_text(nbytes)} or more for {entries:,} entries, "
            f"but this machine has {size_text(total)} of memory"
        )


def stack(pieces: Sequence[Matrix], wide: bool, xp: Any = np) -> Matrix:
    """Join finished blocks, where their sizes could not be known in time for a `Joiner`."""
    starts = [0, *accumulate(piece.columns.size for piece in pieces)]
    index, first = index_type(wide or starts[-1] >= 2**31), pieces[0]
    if len(pieces) == 1 and first.offsets.dtype == index:
        return first
    if not first.on_device:
        require_host_memory(2 * starts[-1], index.itemsize + first.values.itemsize)
    later = (p.offsets[1:].astype(index) + n for p, n in zip(pieces, starts, strict=False))
    return first.with_arrays(
        xp.concatenate([first.offsets[:1].astype(index), *later]),
        xp.concatenate([piece.columns for piece in pieces], dtype=index),
        xp.concatenate([piece.values for piece in pieces]),
    )


class Joiner:
    """A host result whose blocks are filled in place, in any order and by any thread."""

    def __init__(
        self,
        blocks: Sequence[Block],
        most_entries: Sequence[int],
        width: int,
        index: np.dtype,
        dtype: np.dtype,
    ) -> None:
        self._blocks, self._width = blocks, width
        self._starts = [0, *np.cumsum(most_entries, dtype=np.int64).tolist()]
        require_host_memory(self._starts[-1], index.itemsize + dtype.itemsize)
        self._offsets = [np.empty(last - first + 1, index) for first, last in blocks]
        self._columns = np.empty(self._starts[-1], index)
        self._values = np.empty(self._starts[-1], dtype)

    def room(self, number: int) -> Matrix:
        """The arrays of one block. Its offsets count from its own first entry."""
        own = slice(self._starts[number], self._starts[number + 1])
        return Matrix(self._offsets[number], self._columns[own], self._values[own], self._width)

    def finish(self) -> Matrix:
        """Close the gaps after blocks that left some of their room unused."""
        offsets = np.zeros(self._blocks[-1][1] + 1, self._columns.dtype)
        columns, values, end = self._columns, self._values, 0
        for (first, last), own, start in zip(
            self._blocks, self._offsets, self._starts, strict=False
        ):
            count = int(own[-1])
            np.add(own[1:], end, out=offsets[first + 1 : last + 1])
            if start != end:
                columns[end : end + count] = columns[start : start + count]
                values[end : end + count] = values[start : start + count]
            end += count
        if 2 * end < columns.size:
            return Matrix(offsets, columns[:end].copy(), values[:end].copy(), self._width)
        return Matrix(offsets, columns[:end], values[:end], self._width)
