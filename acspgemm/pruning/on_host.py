"""Pruning each row block of SciPy's product."""

import threading
from dataclasses import replace

import numpy as np
from scipy.sparse import _sparsetools

from acspgemm import cpu, row_blocks, threads, tuning
from acspgemm.engine.columns import with_old_columns
from acspgemm.matrix import Matrix, checked
from acspgemm.options import Options
from acspgemm.progress import progress_bar
from acspgemm.pruning import ranking
from acspgemm.pruning.columns import on_used_columns
from acspgemm.pruning.rule import Rule


def multiply(a: Matrix, b: Matrix, options: Options, rule: Rule) -> Matrix:
    b = cpu.by_rows(b)
    width = b.width
    a, b, names = cpu.narrowed(cpu.by_rows(a), b, options)
    if rule.mask:
        rule = replace(rule, mask=cpu.by_rows(checked(rule.mask)))
        if rule.mask and names is not None:
            rule = on_used_columns(np, rule, rule.mask, names)
    products = row_blocks.products_by_row(a, b)
    budget = max(tuning.PRUNED_BLOCK_ENTRIES, b.width)
    blocks = list(row_blocks.within_budget(np.minimum(products, b.width), budget)) or [(0, 0)]
    pieces: list[Matrix] = [a] * len(blocks)
    leaders = ColumnLeaders(rule, b.width, options.result_dtype) if rule.by_columns else None

    def make(number: int) -> None:
        first, last = blocks[number]
        piece = cpu.multiply_block(a, b, blocks[number], options.alpha)
        piece = _pruned(piece, rule, first)
        if leaders:
            leaders.offer(piece, first)
        else:
            pieces[number] = piece
        advance(last - first)

    room = a.nbytes + b.nbytes + tuning.PRUNED_SCRATCH_BYTES
    affordable = room // (tuning.PRUNED_ENTRY_BYTES * budget)
    workers = max(min(threads.available(), len(blocks), affordable), 1)
    with progress_bar(options.progress, "multiplying", a.rows) as advance:
        threads.for_each(make, range(len(blocks)), workers)
    wide = a.offsets.itemsize == 8
    result = row_blocks.stack([leaders.matrix(a.rows)] if leaders else pieces, wide)
    if options.report:
        options.report.device_name = threads.describe(workers)
        options.report.row_blocks = len(blocks)
    return with_old_columns(result, names, width)


def _kept(matrix: Matrix, chosen: np.ndarray) -> Matrix:
    """``chosen`` has ascending positions."""
    offsets = np.searchsorted(chosen, matrix.offsets).astype(matrix.offsets.dtype)
    return matrix.with_arrays(offsets, matrix.columns[chosen], matrix.values[chosen])


def _pruned(piece: Matrix, rule: Rule, first_row: int) -> Matrix:
    if rule.mask:
        inside = _inside(piece, rule.mask.row_block(first_row, first_row + piece.rows))
        piece = _kept(piece, np.flatnonzero(inside != rule.complement))
    if rule.least_key:
        keys = ranking.keys_of(piece.values, rule.magnitude)
        piece = _kept(piece, np.flatnonzero(keys >= rule.least_key))
    if rule.top_k and not rule.by_columns:
        piece = _kept(piece, _contenders(piece, rule))
        keys = ranking.keys_of(piece.values, rule.magnitude)
        piece = _kept(
            piece, np.sort(_top(row_blocks.entry_rows(piece), keys, piece.columns, rule.top_k))
        )
    return piece


def _inside(piece: Matrix, mask: Matrix) -> np.ndarray:
    """Whether the mask is not zero at each entry of a piece with sorted rows."""
    arrays = mask.offsets.astype(np.int64), mask.columns.astype(np.int64), mask.values.copy()
    _sparsetools.csr_sort_indices(mask.rows, *arrays)
    _sparsetools.csr_sum_duplicates(mask.rows, mask.width, *arrays)
    _sparsetools.csr_eliminate_zeros(mask.rows, mask.width, *arrays)
    mask = mask.with_arrays(*arrays)
    wanted = row_blocks.entry_rows(mask) * piece.width + mask.columns[: mask.offsets[-1]]
    present = row_blocks.entry_rows(piece) * piece.width + piece.columns
    inside = np.zeros(present.size, bool)
    if present.size:
        places = np.minimum(present.searchsorted(wanted), present.size - 1)
        inside[places[present[places] == wanted]] = True
    return inside


def _contenders(piece: Matrix, rule: Rule) -> np.ndarray:
    """Spare the sort most entries: k entries reach the least maximum of a row's k parts."""
    k, lengths = rule.top_k, np.diff(piece.offsets).astype(np.int64)
    long = np.flatnonzero(lengths > 4 * k)
    if not long.size:
        return np.arange(piece.columns.size)
    keys = ranking.keys_of(piece.values, rule.magnitude)
    edges = piece.offsets[long, None] + lengths[long, None] * np.arange(k + 1) // k
    maxima = np.maximum.reduceat(np.append(keys, keys[:1]), edges.ravel()).reshape(-1, k + 1)
    bars = np.zeros(piece.rows, np.uint64)
    bars[long] = maxima[:, :k].min(axis=1)
    return np.flatnonzero(keys >= bars.repeat(lengths))


def _top(lines: np.ndarray, keys: np.ndarray, indices: np.ndarray, k: int) -> np.ndarray:
    """The positions of each line's k greatest keys, by line and then best first."""
    order = np.lexsort((indices, ~keys, lines))
    ordered = lines[order]
    return order[np.arange(order.size) - ordered.searchsorted(ordered) < k]


class ColumnLeaders:
    """The k best entries of each column so far. Blocks may come in any order."""

    def __init__(self, rule: Rule, width: int, dtype: np.dtype) -> None:
        self._rule, self._lock = rule, threading.Lock()
        self._bars = np.zeros(width, np.uint64)
        self._parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, dtype))]

    def offer(self, piece: Matrix, first_row: int) -> None:
        keys = ranking.keys_of(piece.values, self._rule.magnitude)
        piece = _kept(piece, np.flatnonzero(keys >= self._bars[piece.columns]))
        with self._lock:
            self._parts.append(
                (first_row + row_blocks.entry_rows(piece), piece.columns, piece.values)
            )
            if sum(part[0].size for part in self._parts) > 2 * self._parts[0][0].size:
                self._settle()

    def _settle(self) -> None:
        rows, columns, values = map(np.concatenate, zip(*self._parts, strict=True))
        keys, k = ranking.keys_of(values, self._rule.magnitude), self._rule.top_k
        top = _top(columns, keys, rows, k)
        self._parts = [(rows[top], columns[top], values[top])]
        lines = columns[top]
        last = top[np.arange(top.size) - lines.searchsorted(lines) == k - 1]
        self._bars[columns[last]] = keys[last]

    def matrix(self, row_count: int) -> Matrix:
        self._settle()
        rows, columns, values = self._parts[0]
        order = np.argsort(rows, kind="stable")
        offsets = rows[order].searchsorted(np.arange(row_count + 1))
        return Matrix(offsets, columns[order], values[order], self._bars.size)
