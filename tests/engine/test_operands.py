"""Operands as CuPy's users bring them to the pipeline: views, and int64 indices."""

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_same, mixed_pair, scipy_product, with_rows

import acspgemm
from acspgemm.engine import operands, pipeline
from acspgemm.matrix import Matrix
from acspgemm.options import Options


def on_device(device, matrix, index, skew):
    """Each array starts ``skew`` items past an aligned address."""
    arrays = matrix.indptr.astype(index), matrix.indices.astype(index), matrix.data
    views = (device.upload(np.concatenate([np.ones(skew, x.dtype), x]))[skew:] for x in arrays)
    return Matrix(*views, matrix.shape[1], on_device=True)


def multiply(device, a, b, index=np.int32, skew=0):
    pair = (on_device(device, matrix, index, skew) for matrix in (a, b))
    c = operands.to_host(device, pipeline.multiply(device, *pair, Options(wide=index == np.int64)))
    assert c.offsets.dtype == c.columns.dtype == index
    return sp.csr_array(c.arrays[::-1], (c.rows, c.width))


@pytest.mark.parametrize("order", ["sorted", "repeated"])
def test_wide_indices_in_every_kind_of_row(tiny_device, order):
    a, b = mixed_pair(order=order, cancelling=True)
    assert_same(multiply(tiny_device, a, b, np.int64), scipy_product(a, b))


def test_a_wide_index_is_not_cut_into_range(device):
    a, b = mixed_pair()
    b.indices = b.indices.astype(np.int64)
    b.indices[7] += 2**32
    with pytest.raises(ValueError, match="out of range"):
        multiply(device, a, b, np.int64)


@pytest.mark.parametrize("skew", range(4))
@pytest.mark.parametrize("entries", [2, 4, 7, 13])
def test_every_entry_of_b_is_checked(device, skew, entries):
    a, b = with_rows([2], 2), with_rows([entries, 0], 50)
    for place in range(entries):
        broken, unsorted = b.copy(), b.copy()
        broken.indices[place] = 50
        with pytest.raises(ValueError, match="out of range"):
            multiply(device, a, broken, skew=skew)
        unsorted.indices[[place - 1, place]] = b.indices[[place, place - 1]]
        assert_same(multiply(device, a, unsorted, skew=skew), scipy_product(a, unsorted))


@pytest.mark.parametrize("array", ["indices", "indptr"])
@pytest.mark.parametrize("value", [-(2**31), -40, 2**31 - 1])
@pytest.mark.parametrize("culprit", [0, 1])
def test_stages_that_start_on_a_guess_survive_broken_operands(device, array, value, culprit):
    good = with_rows([12] * 30, 30), with_rows([12] * 30, 90, span=20)
    for place in (1, 14, -1):
        pair = [matrix.copy() for matrix in good]
        getattr(pair[culprit], array)[place] = value
        with pytest.raises(ValueError, match="broken" if array == "indptr" else "out of range"):
            multiply(device, *pair)
    assert_same(multiply(device, *good), scipy_product(*good))


def test_no_rows_but_spare_capacity(device):
    a, b = with_rows([9], 9), with_rows([3] * 9, 9)
    a.indptr = a.indptr[:1]
    assert multiply(device, a, b).shape == (0, 9)


@pytest.mark.parametrize("order", ["sorted", "repeated"])
def test_counting_without_multiplying(tiny_device, order):
    a, b = mixed_pair(order=order)
    products = np.diff(b.indptr)[a.indices].sum()

    def count(most):
        pair = (on_device(tiny_device, matrix, np.int32, 0) for matrix in (a, b))
        return pipeline.count(tiny_device, *pair, most)

    assert count(products) == (products, (a @ b).nnz)
    assert count(products - 1) is None


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_the_kernels_never_see_too_many_columns(use_device, format):
    use_device(most_columns=100)
    a, b = with_rows([3, 2], 3), with_rows([20] * 3, 1000).asformat(format)
    expected = scipy_product(a, b.tocsr())
    assert_same(acspgemm.matmul(a, b, "gpu"), expected)
    assert_same(acspgemm.plan(a, b, device="gpu")(a.data, b.data), expected)
    crowded = with_rows([400] * 3, 1000).asformat(format)
    for options in ({}, {"top_k": 1, "axis": 0}):
        with pytest.raises(MemoryError, match="more than 100 columns"):
            acspgemm.matmul(a, crowded, "gpu", **options)
    with pytest.raises(MemoryError, match="more than 100 columns"):
        acspgemm.plan(a, crowded, device="gpu")
