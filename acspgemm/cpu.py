"""The product without a GPU: SciPy's own kernel, on row blocks across threads."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import _sparsetools

from acspgemm import row_blocks, threads, tuning
from acspgemm.engine.columns import compacted, uses_few_columns, with_old_columns
from acspgemm.matrix import Matrix, index_type
from acspgemm.options import Options
from acspgemm.progress import progress_bar
from acspgemm.row_blocks import Block


def _cast(matrix: Matrix, index: np.dtype, dtype: np.dtype) -> Matrix:
    if matrix.offsets.dtype == index and matrix.columns.dtype == index:
        if matrix.values.dtype == dtype:
            return matrix
        return matrix.with_arrays(matrix.offsets, matrix.columns, matrix.values.astype(dtype))
    offsets, columns = (x.astype(index, copy=False) for x in (matrix.offsets, matrix.columns))
    return matrix.with_arrays(offsets, columns, matrix.values.astype(dtype, copy=False))


def _needs_int64(*matrices: Matrix) -> bool:
    return any(
        m.offsets.itemsize == 8 or m.columns.itemsize == 8 or max(m.width, m.rows) >= 2**31
        for m in matrices
    )


def by_rows(matrix: Matrix) -> Matrix:
    """Return a checked host matrix as CSR."""
    if not matrix.transposed:
        return matrix
    index = index_type(_needs_int64(matrix))
    old = _cast(matrix, index, matrix.values.dtype)
    new = np.empty(old.width + 1, index), np.empty_like(old.columns), np.empty_like(old.values)
    _sparsetools.csr_tocsc(old.rows, old.width, old.offsets, old.columns, old.values, *new)
    return Matrix(*new, old.rows, name=old.name)


def count_entries(a: Matrix, b: Matrix, block: Block) -> int:
    """The entries of a block of the product, before any cancel."""
    first, last = block
    offsets = a.offsets[first : last + 1]
    shape = last - first, b.width
    return int(_sparsetools.csr_matmat_maxnnz(*shape, offsets, a.columns, b.offsets, b.columns))


def _fill(a: Matrix, b: Matrix, block: Block, room: Matrix) -> None:
    first, last = block
    left = a.offsets[first : last + 1], a.columns, a.values
    result = room.offsets, room.columns, room.values
    _sparsetools.csr_matmat(last - first, b.width, *left, b.offsets, b.columns, b.values, *result)
    _sparsetools.csr_sort_indices(last - first, *result)


def narrowed(a: Matrix, b: Matrix, options: Options) -> tuple[Matrix, Matrix, np.ndarray | None]:
    """Cast CSR operands for SciPy's kernel, and return the old numbers of B's columns if it has
    new ones. The kernel's scratch has a slot for each column, so unused ones must not abound."""
    index = index_type(options.wide or _needs_int64(a, b))
    b, names = compacted(b) if uses_few_columns(b) else (b, None)
    return _cast(a, index, options.dtype), _cast(b, index, options.dtype), names


def multiply(a: Matrix, b: Matrix, options: Options, products: int) -> Matrix:
    """Multiply checked host matrices, which take about ``products`` multiplications."""
    b = by_rows(b)
    width = b.width
    a, b, names = narrowed(by_rows(a), b, options)
    if products < 2 * tuning.THREAD_PRODUCTS and a.columns.size * b.width < 2**31:
        result = multiply_block(a, b, (0, a.rows), options.alpha)
        if options.report:
            options.report.device_name = threads.describe(1)
    else:
        result = _scaled(_in_blocks(a, b, options, products), options.alpha)
    return with_old_columns(result, names, width)


def multiply_block(a: Matrix, b: Matrix, block: Block, alpha: np.ndarray | None) -> Matrix:
    """Multiply narrowed operands on this thread."""
    most, index = count_entries(a, b, block), a.offsets.dtype
    entries = np.empty(most, index), np.empty(most, a.values.dtype)
    result = Matrix(np.empty(block[1] - block[0] + 1, index), *entries, b.width)
    _fill(a, b, block, result)
    return _scaled(_trimmed(result), alpha)


def _trimmed(matrix: Matrix) -> Matrix:
    used = matrix.offsets[-1]
    if used == matrix.columns.size:
        return matrix
    return matrix.with_arrays(matrix.offsets, matrix.columns[:used], matrix.values[:used])


def _in_blocks(a: Matrix, b: Matrix, options: Options, products: int) -> Matrix:
    # Each call clears its scratch, and each thread holds one.
    worthwhile = products // max(tuning.THREAD_PRODUCTS, b.width) + 1
    scratch = b.width * (b.offsets.itemsize + options.dtype.itemsize) + 1
    affordable = (a.nbytes + b.nbytes + tuning.THREAD_SCRATCH_BYTES) // scratch + 1
    workers = min(threads.available(), worthwhile, affordable)
    wanted = max(workers * tuning.BLOCKS_PER_THREAD, products // tuning.MOST_BLOCK_PRODUCTS)
    blocks = row_blocks.cut(a, b, min(wanted, worthwhile))
    counts = [0] * len(blocks)
    entry_bytes = a.offsets.itemsize + options.dtype.itemsize

    def count(number: int) -> None:
        counts[number] = count_entries(a, b, blocks[number])
        row_blocks.require_host_memory(sum(counts), entry_bytes)

    def fill(number: int) -> None:
        _fill(a, b, blocks[number], joiner.room(number))

    def run(work: Callable[[int], None], label: str) -> None:
        with progress_bar(options.progress, label, a.rows) as advance:

            def step(number: int) -> None:
                work(number)
                advance(blocks[number][1] - blocks[number][0])

            threads.for_each(step, range(len(blocks)), workers)

    run(count, "sizing")
    if sum(counts) >= 2**31:
        a, b = (_cast(matrix, index_type(wide=True), options.dtype) for matrix in (a, b))
    joiner = row_blocks.Joiner(blocks, counts, b.width, a.offsets.dtype, options.dtype)
    run(fill, "multiplying")
    if options.report:
        options.report.device_name = threads.describe(workers)
        options.report.row_blocks = len(blocks)
    return joiner.finish()


def _scaled(matrix: Matrix, alpha: np.ndarray | None) -> Matrix:
    if alpha is None:
        return matrix
    matrix.values = values = matrix.values.astype(alpha.dtype, copy=False)
    with np.errstate(all="ignore"):
        if alpha.dtype.kind == "c":
            # NumPy's complex product fuses operations on some CPUs, and the GPU's does not.
            real = values.real * alpha.real - values.imag * alpha.imag
            values.imag = values.real * alpha.imag + values.imag * alpha.real
            values.real = real
        else:
            values *= alpha
    arrays = matrix.offsets, matrix.columns, values
    _sparsetools.csr_eliminate_zeros(matrix.rows, matrix.width, *arrays)
    return _trimmed(matrix)
