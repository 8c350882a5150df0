"""Inputs and checks that the tests share. Expected values always come from SciPy."""

import math
from collections import defaultdict

import numpy as np
import scipy.sparse as sp

from acspgemm.tuning import Tuning

DTYPES = [np.dtype(code) for code in "?bhiqBHIQfdFD"]

# Capacities at which small inputs reach every path.
TINY = Tuning(
    merge_products=24,
    reference_products=24,
    scattered_merge_products=12,
    merge_batch=3,
    warp_entries=40,
    long_merge_batch=5,
    sort_products=48,
    small_sort_products=8,
    hash_bits=7,
    hash_words=48,
    lookup_bits=8,
    pattern_bytes=1024,
    narrow_pattern_bytes=640,
    hash_products=400,
    twin_products=500,
    hash_walk=300,
    patient_hash_walk=350,
    hash_trial_words=40,
    packing_reuse=1,
    most_entries_guessed=1200,
    most_pool_words=200,
    pool_slack=16,
    most_new_tiles=24,
    light_products=100,
    light_table_words=64,
    table_words=128,
    least_range_products=256,
    most_range_products=256,
    shortest_piece=2,
    most_tile_bytes=2048,
    sorted_keys=2,
    rotated_steps=2,
    share_above=48,
    stretch=8,
    share_crowded_above=30,
    crowded_stretch=4,
    narrow_columns=36,
    chunk_stretches=4,
    least_crowded_work=0,
    least_chunk_budget=300,
    max_merge_chunks=10,
    small_masked_products=0,
    least_warps_per_processor=1,
    warps_per_processor=4,
    few_blocks=1,
)


def random_values(rng, count, dtype, cancelling=False):
    """Cancelling values are small whole numbers, whose sums are exact in any order."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        parts = random_values(rng, 2 * count, f"f{dtype.itemsize // 2}", cancelling)
        return parts.view(dtype)
    if dtype.kind == "b":
        return rng.random(count) < 0.7
    if cancelling:
        return rng.choice([-1, 1, -1, 1, 2, 0], count).astype(dtype)
    if dtype.kind == "f":
        return (rng.standard_normal(count) * 10.0 ** rng.integers(-3, 4, count)).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype, endpoint=True)


def with_rows(lengths, width, seed=0, dtype=float, cancelling=False, order="sorted", span=None):
    """A CSR array with rows of these lengths, each within ``span`` adjacent columns.

    ``order`` is "sorted", "shuffled", or "repeated" for shuffled columns with duplicates.
    """
    rng = np.random.default_rng(seed)
    span = min(span or width, width)
    rows = [np.zeros(0, int)]
    for length in lengths:
        columns = rng.choice(span, length, replace=order == "repeated") if length else rows[0]
        columns = columns + rng.integers(width - span + 1)
        rows.append(np.sort(columns) if order == "sorted" else columns)
    index = np.int32 if width < 2**31 else np.int64
    columns = np.concatenate(rows).astype(index)
    offsets = np.cumsum([0, *lengths]).astype(index)
    values = random_values(rng, columns.size, dtype, cancelling)
    return sp.csr_array((values, columns, offsets), shape=(len(lengths), width))


def random_pair(rows=40, inner=50, width=60, seed=0, longest=12, **options):
    rng = np.random.default_rng(seed)
    a = with_rows(rng.integers(min(longest, inner) + 1, size=rows), inner, seed + 1, **options)
    b = with_rows(rng.integers(min(longest, width) + 1, size=inner), width, seed + 2, **options)
    return a, b


def mixed_pair(seed=0, width=3000, **options):
    """Rows of every kind, for the tiny capacities."""
    rng = np.random.default_rng(seed)
    a = with_rows(rng.choice([0, 1, 2, 3, 6, 9, 14, 30, 55, 100], 50), 120, seed + 1, **options)
    b = with_rows(rng.choice([0, 1, 2, 4, 8, 30], 120), width, seed + 2, span=60, **options)
    return a, b


def scipy_product(a, b):
    """SciPy's product with sorted indices, even where its scratch for each column would not fit."""
    if b.shape[1] > 10**7:
        names, numbers = np.unique(b.indices, return_inverse=True)
        narrow = sp.csr_array((b.data, numbers, b.indptr), (b.shape[0], names.size))
        c = scipy_product(a, narrow)
        index = b.indices.dtype
        arrays = c.data, names[c.indices].astype(index), c.indptr.astype(index)
        return sp.csr_array(arrays, (a.shape[0], b.shape[1]))
    c = a @ b
    c.sort_indices()
    return c


def assert_same(result, expected):
    """Assert the same format, types, pattern and bits. NaN payloads may differ."""
    assert (result.format, result.shape) == (expected.format, expected.shape)
    assert result.dtype == expected.dtype
    np.testing.assert_array_equal(result.indptr, expected.indptr)
    np.testing.assert_array_equal(result.indices, expected.indices)
    actual, wanted = np.ascontiguousarray(result.data), np.ascontiguousarray(expected.data)
    if actual.dtype.kind in "fc":
        actual, wanted = actual.view(actual.real.dtype), wanted.view(wanted.real.dtype)
        numbers = ~np.isnan(wanted)
        np.testing.assert_array_equal(np.signbit(actual)[numbers], np.signbit(wanted)[numbers])
    np.testing.assert_array_equal(actual, wanted, strict=True)


def assert_close(result, expected, rtol=1e-12):
    np.testing.assert_array_equal(result.indptr, expected.indptr)
    np.testing.assert_array_equal(result.indices, expected.indices)
    np.testing.assert_allclose(result.data, expected.data, rtol=rtol)


def pruned(c, mask=None, complement=False, threshold=None, top_k=None, axis=1, magnitude=False):
    """Prune a finished product, an entry at a time."""
    coo = c.tocoo()
    entries = [e for e in zip(*(x.tolist() for x in (*coo.coords, coo.data)), strict=True) if e[2]]

    def score(entry):
        if c.dtype.kind == "c":
            return np.abs(np.array([entry[2]], c.dtype)).item()
        return abs(entry[2]) if magnitude else entry[2]

    if mask is not None:
        mask = sp.csr_array(mask, copy=True)
        mask.sum_duplicates()
        inside = set(zip(*(x.tolist() for x in mask.nonzero()), strict=True))
        entries = [entry for entry in entries if (entry[:2] in inside) != complement]
    if threshold is not None:
        entries = [entry for entry in entries if not score(entry) <= threshold]
    if top_k is not None:
        lines = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: entry[axis]):
            lines[entry[1 - axis]].append(entry)

        def badness(entry):
            return (0, 0) if math.isnan(score(entry)) else (1, -score(entry))

        entries = [entry for line in lines.values() for entry in sorted(line, key=badness)[:top_k]]
    rows, columns, values = zip(*entries, strict=True) if entries else ([], [], [])
    coords = np.array(rows, np.int64), np.array(columns, np.int64)
    return sp.coo_array((np.array(values, c.dtype), coords), c.shape).asformat(c.format)


def record_launches(device, monkeypatch, variants=False):
    """Return a list that takes the name of each kernel launched, reads of the status aside, or the
    words of its variant."""
    names, launch = [], device.launch

    def recording(kernel, blocks, argument, variant="", *others):
        names.extend(variant.split() if variants else {kernel.name} - {"publish"})
        launch(kernel, blocks, argument, variant, *others)

    monkeypatch.setattr(device, "launch", recording)
    return names
