"""Putting the entries of a checked matrix in order: within its rows, or by column."""

from acspgemm.device.base import Device
from acspgemm.device.layouts import cuda
from acspgemm.device.sources import VALUE_VARIANTS, Kernel
from acspgemm.engine.job import INT, csr_view, output_view
from acspgemm.matrix import Matrix

SORT_PASS = Kernel("sort_rows.cu", "sort_pass", 256)
GATHER_ENTRIES = Kernel("sort_rows.cu", "gather_entries", 256)
TRANSPOSE = Kernel("sort_rows.cu", "transpose", 256)


def sort_rows(device: Device, matrix: Matrix, entries: int, longest: int) -> None:
    """Give the matrix new arrays with sorted rows, in which duplicates keep their order."""
    view, variant = csr_view(device, matrix), VALUE_VARIANTS[matrix.values.dtype]
    view.capacity = entries
    blocks = -(-entries // SORT_PASS.threads)
    order, run = None, 1
    while run < longest:
        ways = device.tuning.first_sort_ways if run == 1 else device.tuning.sort_ways
        merged = device.empty(entries, INT)
        source = 0 if order is None else device.address(order)
        args = cuda.SortPass(view, source, device.address(merged), run, ways)
        device.launch(SORT_PASS, blocks, args, variant)
        order, run = merged, run * ways
    columns, values = device.empty_entries(entries, INT, matrix.values.dtype)
    result = matrix.with_arrays(matrix.offsets, columns, values)
    args = cuda.Gather(view, device.address(order), output_view(device, result))
    device.launch(GATHER_ENTRIES, blocks, args, variant)
    matrix.columns, matrix.values = columns, values


def transposed(device: Device, matrix: Matrix, entries: int) -> Matrix:
    """Return the CSR arrays of the transpose, in which duplicates keep their order."""
    view = csr_view(device, matrix)
    view.capacity = entries
    order = device.stable_order(matrix.columns[:entries])
    result = matrix.with_arrays(
        device.empty(matrix.width + 1, INT),
        *device.empty_entries(entries, INT, matrix.values.dtype),
    )
    result.width, result.transposed = matrix.rows, not matrix.transposed
    args = cuda.Gather(view, device.address(order), output_view(device, result))
    blocks = max(entries, matrix.width) // TRANSPOSE.threads + 1
    device.launch(TRANSPOSE, blocks, args, VALUE_VARIANTS[matrix.values.dtype])
    return result
