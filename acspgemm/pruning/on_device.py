"""A pruned product on the GPU, in row blocks that keep the memory promise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from acspgemm import row_blocks
from acspgemm.device.base import Device
from acspgemm.device.layouts import cuda
from acspgemm.device.memory import Meter, OutOfMemory
from acspgemm.engine import masked, operands, pipeline, sorting, survivors
from acspgemm.engine.conversion import converted
from acspgemm.engine.job import INT, csr_view
from acspgemm.matrix import Array, Matrix
from acspgemm.options import Options
from acspgemm.progress import progress_bar
from acspgemm.pruning.rule import Rule


def multiply(
    device: Device, a: Matrix, b: Matrix, options: Options, rule: Rule, to_host: bool
) -> Matrix:
    """Multiply prepared operands, on a device that has a meter."""
    bars = device.zeros(b.width, np.dtype(np.uint64)) if rule.by_columns else None
    pieces: list[Matrix] = []
    for piece in _Blocks(device, a, b, options, rule, bars):
        if rule.by_columns:
            pieces = [_top_of_columns(device, [*pieces, piece], rule, bars)]
            continue
        piece = survivors.top_of_rows(device, piece, rule) if rule.top_k else piece
        pieces.append(operands.to_host(device, piece) if to_host else piece)
    if to_host:
        return row_blocks.stack([operands.to_host(device, p) for p in pieces], options.wide)
    return _stack(device, pieces, options.wide)


def _stack(device: Device, pieces: list[Matrix], wide: bool) -> Matrix:
    if len(pieces) > 1 or wide:
        device.require(sum(piece.nbytes for piece in pieces))
    return row_blocks.stack(pieces, wide, device.xp)


def _top_of_columns(device: Device, pieces: list[Matrix], rule: Rule, bars: Array) -> Matrix:
    matrix = _stack(device, pieces, wide=False)
    columns = sorting.transposed(device, matrix, matrix.columns.size)
    columns = survivors.top_of_rows(device, columns, rule, bars)
    return sorting.transposed(device, columns, columns.columns.size)


def _clean_mask(device: Device, mask: Matrix) -> Matrix:
    """Return the mask with sorted rows, no duplicates, and bool values."""
    mask = operands.prepared(device, mask, mask.values.dtype)
    status = operands.inspected(device, mask)
    entries = status.b_entries
    if status.falls or status.repeats:
        numbers = device.upload(np.arange(mask.rows + 1, dtype=INT))
        ones = device.upload(np.ones(mask.rows, mask.values.dtype))
        identity, options = Matrix(numbers, numbers[:-1], ones, mask.rows), Options()
        mask = pipeline.multiply(device, identity, mask, options)
        entries = mask.columns.size
    flags = converted(device, mask.values[:entries], np.dtype(bool))
    return mask.with_arrays(mask.offsets, mask.columns[:entries], flags)


class _Blocks:
    """The survivors of each row block. A block shrinks until it fits, and the next one grows."""

    def __init__(
        self, device: Device, a: Matrix, b: Matrix, options: Options, rule: Rule, bars: Array
    ) -> None:
        assert device.meter is not None
        self.device, self.a, self.b, self.options, self.bars = device, a, b, options, bars
        self.meter: Meter = device.meter
        self.rule = replace(rule, mask=_clean_mask(device, rule.mask)) if rule.mask else rule
        self.scale = None if options.alpha is None else device.upload(options.alpha)
        self.sieve = survivors.sieve(device, rule, self.scale)
        self.allowance = device.tuning.pruning_bytes + 1.5 * (a.nbytes + b.nbytes)

    def __iter__(self) -> Iterator[Matrix]:
        if (whole := self._on_the_mask()) is not None:
            yield whole
            return
        operands.inspected(self.device, self.a)  # cutting it trusts its offsets
        first, span, count, rows = 0, self.a.rows, 0, self.a.rows
        with progress_bar(self.options.progress, "multiplying", rows) as advance:
            while first < rows or not count:
                span = min(span, rows - first)
                try:
                    piece = self._by_filtering(first, first + span)
                except OutOfMemory as refusal:
                    if span < 2:
                        raise
                    span = max(int(span / max(1.25 * refusal.excess, 2)), 1)
                    continue
                advance(span)
                first, span, count = first + span, span + span // 4 + 1, count + 1
                if not self.rule.top_k:
                    self.allowance += 0.5 * piece.nbytes  # joining the pieces takes the rest
                yield piece
        if self.options.report:
            self.options.report.row_blocks = count

    def _on_the_mask(self) -> Matrix | None:
        if (mask := self.rule.mask) is None or self.rule.complement:
            return None
        try:
            return masked.multiply_if_cheaper(
                self.device, (self.a, self.b, mask), self.sieve, self.options, self.allowance
            )
        except OutOfMemory:
            return None

    def _by_filtering(self, first: int, last: int) -> Matrix:
        device, rule, dtype = self.device, self.rule, self.options.result_dtype
        a = self.a if last - first == self.a.rows else self.a.row_block(first, last)
        pruning = cuda.Pruning(self.sieve, complement=rule.complement)
        if rule.mask:
            pruning.mask = csr_view(device, rule.mask)
            pruning.mask.starts += 4 * first
            pruning.mask.ends += 4 * first
        if self.bars is None:
            pruning.top_k = rule.top_k
        else:
            pruning.column_bars = device.address(self.bars)

        with self.meter.allowing(self.allowance if last - first > 1 else np.inf):
            job = pipeline.size(device, a, self.b, self.options)
            stage = survivors.Survivors(job, pruning, dtype)
            room = min(self.meter.room(), self.allowance) - 4 * a.rows
        capacity = stage.capacity_within(room / 2 if rule.by_columns else room)
        if rule.mask and not (rule.complement or rule.top_k):
            capacity = min(max(capacity, rule.mask.columns.size), stage.entries)
        listed = stage.list_within(capacity)
        if listed > capacity:
            # Without top-k every survivor belongs to the result, which the promise pays for.
            if rule.top_k and last - first > 1:
                raise OutOfMemory("too many survivors for one block", listed / capacity)
            stage.list_within(listed)
            if self.options.report:
                self.options.report.restarts["pool full"] += 1
        return stage.in_order()
