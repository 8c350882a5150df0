"""Sort entries into rows in two passes that stay in the cache, where one pass would not."""

import numpy as np
from scipy.sparse import _sparsetools, coo_array, csr_array

from acspgemm import threads

# Of a piece in the first pass, and on average of a bucket of rows in the second.
PIECE_ENTRIES = 1 << 18
# With fewer pieces, or with rows that jump over less than a bucket, one pass is quicker.
_LEAST_PIECES = 32
# More buckets make the slices that the second pass joins too short.
_MOST_BUCKETS = 256


def to_csr(listed: coo_array) -> csr_array:
    """Return ``listed.tocsr()``. The entries of ``listed`` may be left in another order."""
    rows, pieces = listed.coords[0], listed.nnz // PIECE_ENTRIES
    if pieces < _LEAST_PIECES or listed.nnz > np.iinfo(rows.dtype).max:
        return listed.tocsr()
    shift = (listed.shape[0] // min(pieces, _MOST_BUCKETS)).bit_length()
    samples = rows[:: max(PIECE_ENTRIES >> 6, 1)]
    if np.median(abs(np.diff(samples))) < 1 << shift:
        return listed.tocsr()
    matrix = _join_buckets(listed, shift, _bucket_pieces(listed, shift))
    matrix.sum_duplicates()
    return matrix


def _bucket_pieces(listed: coo_array, shift: int) -> np.ndarray:
    """Order each piece by bucket, in place, and return where its buckets begin and end."""
    firsts = np.arange(0, listed.nnz, PIECE_ENTRIES)
    buckets = (listed.shape[0] - 1 >> shift) + 1
    bounds = np.empty((len(firsts), buckets + 1), listed.coords[0].dtype)

    def order(number: int) -> None:
        piece = slice(firsts[number], firsts[number] + PIECE_ENTRIES)
        rows, cols, values = (array[piece] for array in (*listed.coords, listed.data))
        keys, spare = rows >> shift, np.zeros(len(rows), bool)
        for indices, items in (cols, values), (rows, spare):
            given = keys, indices.copy(), items.copy()
            _sparsetools.coo_tocsr(buckets, 0, len(rows), *given, bounds[number], indices, items)

    threads.for_each(order, range(len(firsts)), threads.available())
    return bounds + firsts[:, np.newaxis]


def _join_buckets(listed: coo_array, shift: int, bounds: np.ndarray) -> csr_array:
    starts = (bounds - bounds[:, :1]).sum(axis=0).tolist()
    indices, data = np.empty_like(listed.coords[1]), np.empty_like(listed.data)
    indptr = np.zeros(listed.shape[0] + 1, indices.dtype)

    def fill(bucket: int) -> None:
        parts = [slice(*pair) for pair in bounds[:, bucket : bucket + 2].tolist()]
        rows, cols, values = (
            np.concatenate([array[part] for part in parts])
            for array in (*listed.coords, listed.data)
        )
        rows -= bucket << shift
        ends = indptr[1:][bucket << shift : bucket + 1 << shift]
        offsets, own = np.empty(len(ends) + 1, indptr.dtype), slice(*starts[bucket : bucket + 2])
        result = offsets, indices[own], data[own]
        _sparsetools.coo_tocsr(len(ends), 0, len(rows), rows, cols, values, *result)
        np.add(offsets[1:], own.start, out=ends)

    threads.for_each(fill, range(len(starts) - 1), threads.available())
    return csr_array((data, indices, indptr), shape=listed.shape)
