"""The product on a GPU: in one piece where it fits, and in row blocks where it does not."""

import math
from dataclasses import replace

from acspgemm import cpu, row_blocks
from acspgemm.device.base import Device
from acspgemm.device.memory import Meter, OutOfMemory
from acspgemm.engine import operands, pipeline
from acspgemm.engine.columns import (
    compacted_on_device,
    is_too_wide,
    uses_few_columns,
    with_old_columns,
)
from acspgemm.matrix import Matrix, checked, index_type
from acspgemm.options import Options
from acspgemm.progress import progress_bar
from acspgemm.pruning import on_device as pruning_on_device
from acspgemm.pruning.columns import on_used_columns
from acspgemm.row_blocks import Block


def multiply(device: Device, a: Matrix, b: Matrix, options: Options, to_host: bool) -> Matrix:
    if options.memory_limit is None and not (options.report or options.rule):
        return _multiply(device, a, b, options, to_host)
    device.meter = meter = Meter(options.memory_limit)
    try:
        return _multiply(device, a, b, options, to_host)
    finally:
        device.meter = None
        if options.report:
            options.report.device, options.report.device_name = "gpu", device.name
            options.report.peak_bytes = meter.peak


def _multiply(device: Device, a: Matrix, b: Matrix, options: Options, to_host: bool) -> Matrix:
    # Top-k by column keeps a key for each column.
    by_columns = options.rule and options.rule.by_columns and not b.transposed
    if is_too_wide(device, b) or (by_columns and uses_few_columns(b)):
        return _on_used_columns(device, a, b, options, to_host)
    same = a.offsets is b.offsets and a.columns is b.columns and a.values is b.values
    if same and not b.on_device:
        b = operands.to_device(device, b)
        left = replace(a, offsets=b.offsets, columns=b.columns, values=b.values, on_device=True)
    else:
        left = a
    right = _prepared_within_memory(device, b, options)
    del b
    if options.rule:
        left = operands.prepared(device, left, options.dtype)
        return pruning_on_device.multiply(device, left, right, options, options.rule, to_host)
    try:
        left = operands.prepared(device, left, options.dtype)
        result = pipeline.multiply(device, left, right, options)
    except OutOfMemory:
        fits_kernels = a.columns.size <= device.tuning.most_entries
        if not to_host and options.memory_limit is None and fits_kernels:
            raise  # the result, which must stay here, is nearly all of the need
        del left
    else:
        del left, right
        return operands.to_host(device, result) if to_host else result
    result = _in_blocks(device, operands.to_host(device, a), right, options, to_host)
    del right
    return result if to_host else operands.to_device(device, result)


def _prepared_within_memory(device: Device, matrix: Matrix, options: Options) -> Matrix:
    """Transposing takes several times the matrix's memory, which the host may have instead."""
    try:
        return operands.prepared(device, matrix, options.dtype)
    except OutOfMemory:
        if not matrix.transposed:
            raise
    by_rows = cpu.by_rows(checked(operands.to_host(device, matrix)))
    return operands.prepared(device, by_rows, options.dtype)


def _on_used_columns(
    device: Device, a: Matrix, b: Matrix, options: Options, to_host: bool
) -> Matrix:
    narrow, names = compacted_on_device(device, b)
    if (rule := options.rule) and rule.mask:
        mask = rule.mask
        mask = cpu.by_rows(checked(operands.to_host(device, mask))) if mask.transposed else mask
        rule = on_used_columns(device.xp, rule, operands.to_device(device, mask), names)
        options = replace(options, rule=rule)
    result = _multiply(device, a, narrow, options, to_host)
    return with_old_columns(result, device.download(names) if to_host else names, b.meant_width)


def _in_blocks(device: Device, a: Matrix, b: Matrix, options: Options, to_host: bool) -> Matrix:
    """Size every block first, so that each is copied straight to its place on the host."""
    a = cpu.by_rows(checked(a))
    if options.report:
        options.report.forget_counts()
    blocks, counts = _fitting_blocks(device, a, b, replace(options, report=None), to_host)
    options = replace(options, wide=options.wide or sum(counts) > device.tuning.most_narrow_index)
    index = index_type(options.wide)
    joiner = row_blocks.Joiner(blocks, counts, b.width, index, options.result_dtype)
    with progress_bar(options.progress, "multiplying", a.rows) as advance:
        for number, (first, last) in enumerate(blocks):
            _fill(device, a.row_block(first, last), b, options, joiner.room(number))
            advance(last - first)
    if options.report:
        options.report.row_blocks = len(blocks)
    return joiner.finish()


def _fill(device: Device, a: Matrix, b: Matrix, options: Options, room: Matrix) -> None:
    """A block that fitted once can fail to, since restarts and other programs take memory."""
    try:
        part = pipeline.multiply(device, operands.prepared(device, a, options.dtype), b, options)
    except OutOfMemory:
        if a.rows < 2:
            raise
    else:
        used = slice(part.columns.size)
        device.move((room.offsets, room.columns[used], room.values[used]), part.arrays, True)
        return
    half = a.rows // 2
    _fill(device, a.row_block(0, half), b, options, replace(room, offsets=room.offsets[: half + 1]))
    filled = int(room.offsets[half])
    rest = room.with_arrays(room.offsets[half:], room.columns[filled:], room.values[filled:])
    _fill(device, a.row_block(half, a.rows), b, options, rest)
    rest.offsets += filled


def _fitting_blocks(
    device: Device, a: Matrix, b: Matrix, options: Options, to_host: bool
) -> tuple[list[Block], list[int]]:
    """Return blocks that each fit the device, and the entries of each."""
    lengths_of_b = replace(b, offsets=device.download(b.offsets))
    entry_bytes = index_type(options.wide).itemsize + options.result_dtype.itemsize
    waiting, blocks, counts, total = [(0, a.rows)], [], [], 0
    with progress_bar(options.progress, "sizing", a.rows) as advance:
        while waiting:
            first, last = waiting.pop()
            part = a.row_block(first, last)
            try:
                count = _count_if_it_fits(device, part, b, options)
            except OutOfMemory as refusal:
                if last - first < 2:
                    raise
                parts = min(max(math.ceil(1.15 * refusal.excess), 2), 256)
                pieces = row_blocks.cut(part, lengths_of_b, parts)
                waiting += [(first + start, first + end) for start, end in reversed(pieces)]
                continue
            total += count
            if not to_host:
                device.require(total * entry_bytes)
            row_blocks.require_host_memory(total, entry_bytes)
            blocks.append((first, last))
            counts.append(count)
            advance(last - first)
    return blocks, counts


def _count_if_it_fits(device: Device, a: Matrix, b: Matrix, options: Options) -> int:
    job = pipeline.size(device, operands.prepared(device, a, options.dtype), b, options)
    # Dropping zeros takes a second copy, and a large result makes the indices wide.
    entry_bytes = 2 * (8 + options.result_dtype.itemsize) + 1
    device.require((job.status.entries + a.rows) * entry_bytes + 4096)
    return job.status.entries
