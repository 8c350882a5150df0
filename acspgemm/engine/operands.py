"""Bringing an operand to the kernels' form: on the device, by rows, with int32 indices."""

from typing import Any

import numpy as np

from acspgemm.device.base import Device
from acspgemm.device.memory import OutOfMemory
from acspgemm.engine import block_starts, sorting
from acspgemm.engine.conversion import converted
from acspgemm.engine.job import INT, Job
from acspgemm.matrix import Matrix
from acspgemm.row_blocks import require_host_memory


def to_device(device: Device, matrix: Matrix) -> Matrix:
    if matrix.on_device:
        for array in matrix.arrays:
            device.own(array, matrix.name)
        return matrix
    result = matrix.with_arrays(*device.upload_all(matrix.arrays))
    result.on_device = True
    return result


def to_host(device: Device, matrix: Matrix) -> Matrix:
    if not matrix.on_device:
        return matrix
    require_host_memory(matrix.columns.size, matrix.columns.itemsize + matrix.values.itemsize)
    result = matrix.with_arrays(*device.download_all(matrix.arrays))
    result.on_device = False
    return result


def prepared(device: Device, matrix: Matrix, dtype: np.dtype) -> Matrix:
    most = device.tuning.most_entries
    if max(matrix.columns.size, matrix.offsets.size, matrix.width) > most:
        raise OutOfMemory(
            f"{matrix.name} has more than {most:,} entries, rows or columns, "
            "which the GPU cannot take at once; use device='cpu'"
        )
    matrix = to_device(device, matrix)
    matrix = matrix.with_arrays(*map(converted, [device] * 3, matrix.arrays, (INT, INT, dtype)))
    if matrix.transposed:
        matrix = sorting.transposed(device, matrix, inspected(device, matrix).b_entries)
    return matrix


def inspected(device: Device, matrix: Matrix) -> Any:
    """Check a matrix with int32 indices, and return the status that describes it as B."""
    return block_starts.inspect(Job(device, matrix, matrix, None, rows=0))


def put_in_order(device: Device, matrix: Matrix) -> Any:
    """Sort the rows of a prepared matrix where they need it, and return its status before."""
    status = inspected(device, matrix)
    if status.falls:
        sorting.sort_rows(device, matrix, status.b_entries, status.b_longest)
    return status
