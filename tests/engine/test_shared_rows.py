"""Which rows are shared, and how their sums are grouped, as docs/numerics.md states it."""

from functools import reduce
from operator import add
from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse as sp
from support import DTYPES, TINY, assert_same, scipy_product, with_rows

import acspgemm
from acspgemm.engine import repeat


def explain(a, b, **options):
    return acspgemm.explain(a, b, device="gpu", **options)


def in_stretches(a, b, stretch, group=1):
    """The product of one row, from SciPy's products of its stretches."""
    cuts = np.append(np.arange(0, a.nnz, stretch), a.nnz)
    parts = (sp.csr_array((a.data, a.indices, cuts), (cuts.size - 1, a.shape[1])) @ b).toarray()
    groups = [reduce(add, parts[first : first + group]) for first in range(0, len(parts), group)]
    return sp.csr_array(reduce(add, groups, np.zeros((1, b.shape[1]), parts.dtype)))


@pytest.mark.parametrize(
    ("length", "piece", "width", "shared"),
    [
        (16_384, 2, 2049, False),
        (16_385, 2, 2049, True),
        (2048, 2, 2048, False),
        (2049, 2, 2048, True),
        (1024, 90, 100, False),
        (1025, 90, 100, True),
        (1599, 38, 100, False),  # by its work
        (1600, 38, 100, True),
        (1499, 64, 1500, False),  # by B's columns
        (1500, 64, 1500, True),
        (1500, 64, 3001, False),  # by its products for each column
        (1500, 64, 3000, True),
    ],
)
def test_only_very_long_rows_are_shared(device, length, piece, width, shared):
    a = with_rows([3, length], length, cancelling=True)
    b = with_rows([piece] * length, width, cancelling=True)
    report = explain(a, b)
    assert report.rows["shared"] == shared
    assert report.products == a.nnz * piece
    assert_same(report.result, scipy_product(a, b))


@pytest.mark.parametrize(
    ("length", "piece", "width", "stretch", "group"),
    [
        (16_385, 1, 2049, 4096, 1),
        (2100, 32, 2049, 1024, 1),
        (2049, 3, 70, 257, 8),
        (4095, 3, 2048, 512, 8),
        (3 * 2048, 3, 1, 256, 8),
    ],
)
def test_the_grouping_of_a_sum(device, length, piece, width, stretch, group):
    a, b = with_rows([length], length), with_rows([min(piece, width)] * length, width, seed=1)
    result = acspgemm.matmul(a, b, "gpu")
    assert_same(result, in_stretches(a, b, stretch, group))
    assert not np.array_equal(result.data, scipy_product(a, b).data)


@pytest.mark.parametrize("windows", [0, 2, 4, 8])
def test_the_warps_that_fit_a_block_change_no_bit(device, windows):
    a, b = with_rows([4096], 4096), with_rows([2] * 4096, 1000, seed=1)
    device.shared_bytes = 20_000 + windows * device.tuning.stretch_blocks * 8000
    assert_same(acspgemm.matmul(a, b, "gpu"), in_stretches(a, b, 256, 8))


def narrow_pair(width=TINY.narrow_columns, lengths=(40, 0, 2000, 5, 75), piece=4, **options):
    pieces = np.random.default_rng(0).integers(min(piece, width) + 1, size=2000)
    return with_rows(lengths, 2000, **options), with_rows(pieces, width, seed=1, **options)


@pytest.mark.parametrize("dtype", [x for x in DTYPES if x.char in "?bHfD"])
@pytest.mark.parametrize(("width", "piece"), [(1, 1), (33, 3), (TINY.narrow_columns, 36)])
@pytest.mark.parametrize("order", ["sorted", "repeated"])
def test_a_narrow_b_gives_dense_chunks(tiny_device, dtype, width, piece, order):
    a, b = narrow_pair(width, piece=piece, dtype=dtype, cancelling=True, order=order)
    report = explain(a, b)
    assert report.merges["dense"] == report.rows["shared"] == 3
    assert_same(report.result, scipy_product(a, b))


def test_a_plan_keeps_the_pattern_of_dense_chunks(tiny_device):
    a, b = narrow_pair(piece=1, cancelling=True)
    product = acspgemm.plan(a, b, "gpu")
    pattern = scipy_product(*(x._with_data(np.ones(x.nnz)) for x in (a, b)))
    assert scipy_product(a, b).nnz < pattern.nnz < 4 * b.shape[1]
    for factor in (1, 2):
        result = product(factor * a.data, b.data)
        assert_same(result._with_data(np.ones(result.nnz)), pattern.astype(bool).astype(float))
        np.testing.assert_array_equal(result.toarray(), factor * (a @ b).toarray())


def test_special_values_in_dense_chunks(tiny_device):
    a, b = narrow_pair(piece=1, cancelling=True)
    a.data[[3, 50, 900]], b.data[[7, 800]] = [np.inf, np.nan, -0.0], [-np.inf, np.inf]
    expected = scipy_product(a, b)
    assert 0 < np.isfinite(expected.data).sum() < expected.nnz
    assert_same(acspgemm.matmul(a, b, "gpu"), expected)


@pytest.mark.parametrize("width", [TINY.narrow_columns, 500])
@pytest.mark.parametrize("index", [-1, 2000, 2**31 - 1])
@pytest.mark.parametrize("place", [40, 1000, 2039])
def test_the_columns_of_a_shared_row_are_checked(tiny_device, width, index, place):
    a, b = narrow_pair(width, cancelling=True)
    broken = a.copy()
    broken.indices[place] = index
    with pytest.raises(ValueError, match=r"A .*out of range"):
        acspgemm.matmul(broken, b, "gpu")
    assert_same(acspgemm.matmul(a, b, "gpu"), scipy_product(a, b))


def test_a_b_without_columns(tiny_device):
    a, b = narrow_pair(0)
    assert_same(acspgemm.matmul(a, b, "gpu"), scipy_product(a, b))


@pytest.mark.parametrize("width", [TINY.narrow_columns, 500])
def test_a_plan_forgets_a_call_that_failed(tiny_device, monkeypatch, width):
    a, b = narrow_pair(width, dtype="f4", cancelling=True)
    product = acspgemm.plan(a, b, "gpu")
    with monkeypatch.context() as patch:
        patch.setattr(repeat, "chunk_copy", Mock(**{"copy_chunks.side_effect": MemoryError}))
        with pytest.raises(MemoryError):
            product(a.data.astype("i1"), b.data.astype("i1"))
    np.testing.assert_array_equal(product(a.data, b.data).toarray(), (a @ b).toarray())
