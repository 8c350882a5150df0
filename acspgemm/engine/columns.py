"""Renumbering the columns of a matrix that uses few of very many."""

import numpy as np

from acspgemm import tuning
from acspgemm.device.base import Device
from acspgemm.device.memory import OutOfMemory
from acspgemm.engine import operands
from acspgemm.engine.key_table import Numbering
from acspgemm.matrix import Array, Matrix, used_columns


def uses_few_columns(matrix: Matrix) -> bool:
    """Whether a slot for each column would take far more memory than the entries do."""
    return matrix.width > tuning.COLUMNS_PER_ENTRY * matrix.columns.size + tuning.SPARE_COLUMNS


def compacted(matrix: Matrix, device: Device | None = None) -> tuple[Matrix, Array]:
    """Return the matrix on its used columns alone, in the same order, and their old numbers."""
    used = used_columns(matrix)
    xp = device.xp if device else np
    if device:
        numbering = Numbering()
        names = numbering.insert(device, used)
        order = device.stable_order(names)
        ranks = xp.empty_like(order)
        ranks[order] = xp.arange(order.size)
        names, numbers = names[order], ranks[numbering.look_up(device, used)]
    else:
        names, numbers = np.unique(used, return_inverse=True)
    names = names if names.size else xp.zeros(1, names.dtype)
    numbers = numbers.astype(np.promote_types(matrix.offsets.dtype, np.int32), copy=False)
    result = matrix.with_arrays(matrix.offsets, numbers, matrix.values[: used.size])
    result.width = names.size
    return result, names


def is_too_wide(device: Device, b: Matrix) -> bool:
    return b.meant_width > device.tuning.most_columns


def compacted_on_device(device: Device, b: Matrix) -> tuple[Matrix, Array]:
    """Return B by rows, with few enough columns for the kernels, and their old numbers."""
    b = operands.prepared(device, b, b.values.dtype) if b.transposed else b
    narrow, names = compacted(operands.to_device(device, b), device)
    if is_too_wide(device, narrow):
        raise OutOfMemory(
            f"{b.name} uses more than {device.tuning.most_columns:,} columns, "
            "which the GPU cannot take; use device='cpu'"
        )
    return narrow, names


def with_old_columns(result: Matrix, names: Array, width: int) -> Matrix:
    """Undo `compacted` on a product, in place. ``names`` is None if B kept its columns."""
    if names is not None:
        result.columns, result.width = names.astype(result.offsets.dtype)[result.columns], width
    return result
