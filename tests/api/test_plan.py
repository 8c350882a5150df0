import gc
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
from support import TINY, assert_same, mixed_pair, random_pair, random_values, scipy_product

import acspgemm


@pytest.fixture(params=["cpu", "gpu"])
def where(request, use_device):
    use_device(TINY)
    return request.param


def with_values(matrix, values):
    return type(matrix)((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def check(product, a, b, seed, dtype, cancelling):
    rng = np.random.default_rng(seed)
    values = [random_values(rng, matrix.nnz, dtype, cancelling) for matrix in (a, b)]
    result = product(*values)
    pattern = scipy_product(*(with_values(x, np.ones(x.nnz, bool)) for x in (a, b)))
    np.testing.assert_array_equal(result.indptr, pattern.indptr)
    np.testing.assert_array_equal(result.indices, pattern.indices)
    assert type(result) is type(pattern)
    result.eliminate_zeros()  # in place, which must not reach the plan
    assert_same(result, scipy_product(with_values(a, values[0]), with_values(b, values[1])))


@pytest.mark.parametrize("formats", ["csr csr", "csr csc", "csc csr", "csc csc"])
@pytest.mark.parametrize("order", ["sorted", "repeated"])
@pytest.mark.parametrize("exact", [False, True])
def test_new_values_on_the_same_patterns(where, formats, order, exact):
    pair = mixed_pair(width=300, order=order)
    a, b = (matrix.asformat(f) for matrix, f in zip(pair, formats.split(), strict=True))
    product = acspgemm.plan(a, b, where, exact)
    for seed, dtype in enumerate(["f8", "f4", "c16", "f8"]):
        check(product, a, b, seed, dtype, cancelling=not exact)


def test_cancellation_does_not_freeze_the_pattern(where):
    a, b = sp.csr_array([[1, 1]]), sp.csr_array([[1], [-1]])
    product = acspgemm.plan(a, b, where)
    assert product(a.data, b.data).data.tolist() == [0]
    assert product(a.data, [1, 2]).data.tolist() == [3]


def test_the_plan_keeps_its_own_patterns(where):
    a, b = random_pair()
    given = a.copy(), b.copy()
    product = acspgemm.plan(*given, where)
    given[0].indices[:] = given[1].indices[:] = 10**6
    check(product, a, b, 0, "f8", cancelling=False)


def test_a_failed_product_frees_its_values_and_leaves_the_plan_whole(tiny_device, monkeypatch):
    a, b = mixed_pair(width=300)
    product = acspgemm.plan(a, b, "gpu")
    upload, uploaded = tiny_device.upload, []

    def watched_upload(values):
        copy = upload(values)
        uploaded.append(weakref.ref(copy))
        return copy

    def no_room(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(tiny_device, "upload", watched_upload)
        patch.setattr(tiny_device, "reserve_entries", no_room)
        with pytest.raises(MemoryError):
            product(a.data, b.data)
    gc.collect()
    assert {copy() is None for copy in uploaded} == {True}
    check(product, a, b, 0, "f8", cancelling=True)


def test_very_many_columns(where):
    a, b = random_pair(width=2**50)
    check(acspgemm.plan(a, b, where), a, b, 0, "f8", cancelling=True)


def test_bad_input(where):
    a, b = random_pair()
    with pytest.raises(ValueError, match="values of B must have shape"):
        acspgemm.plan(a, b, where)(a.data, b.data[1:])
    with pytest.raises(ValueError, match="tocsr"):
        acspgemm.plan(a.tocoo(), b, where)
    a.indices[0] = 50
    with pytest.raises(ValueError, match="index of A"):
        acspgemm.plan(a, b, where)


def test_a_matrix_in_place_of_its_values_is_refused():
    a, b = random_pair()
    with pytest.raises(TypeError, match=r"pass B\.data"):
        acspgemm.plan(a, b)(a.data, b)
