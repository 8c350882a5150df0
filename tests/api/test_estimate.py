import numpy as np
import pytest
import scipy.sparse as sp
from support import random_pair

import acspgemm
from acspgemm import tuning
from matrices import generators


def few_rows_that_do_not_compress():
    rare = np.random.default_rng(5).random(20_000) < 0.002
    a = sp.csr_array(np.repeat(np.transpose([~rare, rare]), 100, axis=1))
    return a, sp.csr_array(np.vstack([np.eye(1, 100).repeat(100, axis=0), np.eye(100)]))


@pytest.mark.parametrize(
    "pair",
    [
        lambda: generators.square(generators.rmat(13, 8, seed=1)),
        lambda: generators.square(generators.box_stencil(14, dofs=2)),
        lambda: generators.square(generators.circuit(20_000, 3, 500, seed=2)),
        lambda: generators.times_transpose(generators.zipf(5000, 3000, 10, seed=3, head=5)),
        lambda: (sp.block_diag([np.ones((150, 150)), sp.eye_array(30_000)], format="csr"),) * 2,
        few_rows_that_do_not_compress,
        lambda: (sp.csr_array((5000, 4)), sp.csr_array((4, 3))),
    ],
)
def test_products_are_exact_and_entries_within_a_tenth(pair, monkeypatch):
    monkeypatch.setattr(tuning, "CPU_COUNTED_PRODUCTS", 0)
    monkeypatch.setattr(tuning, "SLOTS_PER_PRODUCT", 10**6)
    a, b = (matrix.astype(float) for matrix in pair())
    estimate, c = acspgemm.estimate(a, b), a @ b
    assert estimate.products == (a.astype(bool).astype(int) @ b.astype(bool).astype(int)).sum()
    assert estimate.nnz == pytest.approx(c.nnz, rel=0.1)
    nbytes = c.data.nbytes + c.indices.nbytes + c.indptr.nbytes
    assert estimate.nbytes == pytest.approx(nbytes, rel=0.1)


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_a_small_product_is_counted(format):
    a, b = (abs(x).asformat(format) for x in random_pair(3000, 200, 100))
    estimate, c = acspgemm.estimate(a, b), a @ b
    assert estimate.nnz == c.nnz
    assert estimate.nbytes == c.data.nbytes + c.indices.nbytes + c.indptr.nbytes


def test_many_columns_for_the_products_are_counted():
    a, b = generators.uniform(5000, 5000, 20, seed=1), generators.uniform(5000, 10**5, 20, seed=2)
    assert acspgemm.estimate(a, b).nnz == (a @ b).nnz


def test_bad_operands():
    a, b = random_pair()
    with pytest.raises(TypeError, match="sparse"):
        acspgemm.estimate(a, b.toarray())
    b.indices[0] = -1
    with pytest.raises(ValueError, match="index of B"):
        acspgemm.estimate(a, b)


@pytest.mark.parametrize("right", [sp.csr_array, lambda b: b.tobsr((3, 5))], ids=["csr", "bsr"])
def test_a_bsr_product_is_sized_in_blocks(right):
    a, b = random_pair(40, 30, 50)
    a, b = a.tobsr((2, 3)), right(b)
    estimate, c = acspgemm.estimate(a, b), a @ b
    assert estimate.nnz == c.nnz
    assert estimate.nbytes == c.data.nbytes + c.indices.nbytes + c.indptr.nbytes
    b = b.tobsr((3, c.blocksize[1]))
    a.data[:] = b.data[:] = 1
    assert estimate.products == (a @ b).sum()
