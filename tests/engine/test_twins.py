"""Adjacent rows with the same columns, which share a pattern, lookups and loads."""

import numpy as np
import pytest
import scipy.sparse as sp
from support import (
    DTYPES,
    TINY,
    assert_same,
    pruned,
    random_values,
    record_launches,
    scipy_product,
    with_rows,
)

import acspgemm


def with_twins(matrix, copies, dtype=float, cancelling=False):
    """Each row so many times, with new values."""
    result = matrix[np.arange(matrix.shape[0]).repeat(copies)]
    result.data = random_values(np.random.default_rng(1), result.nnz, dtype, cancelling)
    return result


def mesh(unknowns, neighbours=11, nodes=30, **values):
    """``unknowns`` may differ from node to node."""
    of_nodes = with_rows([neighbours] * nodes, nodes)
    columns = of_nodes[:, np.arange(nodes).repeat(unknowns)].sorted_indices()
    return with_twins(columns, unknowns, **values)


@pytest.fixture
def sums_together(monkeypatch):
    """Return a function that checks a product, and says whether twins were summed at once."""

    def check(device, a, b):
        variants = record_launches(device, monkeypatch, variants=True)
        assert_same(acspgemm.matmul(a, b, device="gpu", exact=True), scipy_product(a, b))
        return "TWINS" in variants

    return check


@pytest.mark.parametrize("cancelling", [False, True])
@pytest.mark.parametrize("unknowns", [2, 3, 4, 7, 13, [1, 3, 2, 6, 3] * 6])
def test_meshes(device, sums_together, unknowns, cancelling):
    a = mesh(unknowns, cancelling=cancelling)
    assert sums_together(device, a, a)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type(device, sums_together, dtype):
    a = mesh(3, nodes=14, dtype=dtype)
    assert sums_together(device, a, a)


@pytest.mark.parametrize("place", [0, 7, 32, 35])
def test_rows_that_differ_in_one_column_are_no_twins(device, sums_together, place):
    b = with_twins(with_rows([20] * 36, 300, span=60), 3)
    a = with_twins(sp.csr_array(np.arange(108)[None] % 3 == 0), 12)
    a.indices[36 + place :: 72] += 3 * (place < 35) - 1
    assert not sums_together(device, a, b)


def test_twins_keep_their_stored_order(device, sums_together):
    a = with_twins(with_rows([40] * 20, 90, order="repeated"), 3)
    assert sums_together(device, a, mesh(3))


def test_twins_of_a_alone(device, sums_together):
    a, b = with_twins(with_rows([20] * 20, 90), 3), with_rows([30] * 90, 200, span=50)
    assert not sums_together(device, a, b)


def test_twins_of_b_with_duplicates(device, sums_together):
    b = with_twins(with_rows([30] * 30, 90, order="repeated"), 3)
    assert not sums_together(device, mesh(3), b)


@pytest.mark.parametrize("length", [1, 32, 33, 64, 65, 96, 97, 900])
def test_rows_of_b_around_whole_steps(device, sums_together, length):
    b = with_twins(sp.csr_array(np.ones((100 // length + 4, length))), 3)
    assert sums_together(device, with_twins(sp.csr_array(np.ones((2, b.shape[0]))), 3), b)


@pytest.mark.parametrize("seed", range(4))
def test_twins_of_every_kind_restart_with_their_first(use_device, sums_together, seed):
    rng = np.random.default_rng(seed)
    clustered = with_twins(with_rows(rng.choice([0, 4, 8, 30], 20), 200, seed, span=40), 3)
    b = sp.block_diag([clustered, with_rows(rng.choice([1, 2, 6], 60), 9000, seed)], "csr")
    a = sp.block_diag([with_rows([9, 10, 14, 25, 50] * 3, 60, seed)] * 2, "csr")
    a = with_twins(a, 3)
    assert sums_together(
        use_device(TINY, most_pool_words=TINY.hash_words, rows_per_twin=1000), a, b
    )
    report = acspgemm.explain(a, b, device="gpu", exact=True)
    assert report.restarts["pool full"] and report.restarts["wrong accumulator"]
    assert report.rows["sort"]


@pytest.mark.parametrize("rule", [{"top_k": 5}, {"threshold": 0.5}])
def test_pruning(device, rule):
    a = mesh(3)
    assert_same(acspgemm.matmul(a, a, device="gpu", **rule), pruned(scipy_product(a, a), **rule))


def test_a_plan(device):
    a = mesh(3)
    b = sp.csr_array((a.data[::-1], a.indices, a.indptr))
    assert_same(acspgemm.plan(a, a, device="gpu")(b.data, a.data), scipy_product(b, a))
