import threading

import pytest
import scipy.sparse as sp
from scipy.sparse._bsr import _bsr_base
from scipy.sparse._compressed import _cs_matrix
from support import assert_same, random_pair, scipy_product

import acspgemm
from acspgemm import acceleration


@pytest.fixture
def taken(device, monkeypatch):
    """The operands of each product that reached the engine."""
    calls = []

    def matmul(*arguments):
        calls.append(arguments)
        return acspgemm.matmul(*arguments)

    monkeypatch.setattr(acceleration, "matmul", matmul)
    return calls


def hooks():
    return _cs_matrix._matmul_sparse, _bsr_base._matmul_sparse


@pytest.mark.parametrize("left", ["csr", "csc", "coo", "bsr", "lil"])
@pytest.mark.parametrize("right", ["csr", "csc", "coo", "dia"])
def test_every_format_is_taken(taken, left, right):
    a, b = random_pair(20, 20, 20)
    a, b = a.asformat(left), b.asformat(right)
    with acspgemm.accelerate(min_products=0):
        result = a @ b
    assert len(taken) == 1
    assert_same(result, scipy_product(a, b))


def test_small_products_are_left_to_scipy(taken):
    small, large = random_pair(), random_pair(200, 100, 100, longest=100)
    with acspgemm.accelerate():
        small[0] @ small[1]
        assert not taken
        large[0] @ large[1]
        assert len(taken) == 1


def test_it_nests_and_restores_after_an_error(taken):
    a, b = random_pair()
    before = hooks()
    with pytest.raises(ZeroDivisionError), acspgemm.accelerate(min_products=0):
        with acspgemm.accelerate(min_products=10**9):
            a @ b
        assert not taken
        a @ b
        assert len(taken) == 1
        raise ZeroDivisionError
    assert hooks() == before


def test_threads_may_leave_in_any_order(taken):
    a, b = random_pair()
    before, entered, left = hooks(), threading.Event(), threading.Event()

    def other_thread():
        with acspgemm.accelerate(min_products=0):
            entered.set()
            left.wait()
            a @ b

    thread = threading.Thread(target=other_thread)
    with acspgemm.accelerate(min_products=10**9):
        thread.start()
        entered.wait()
        a @ b
    left.set()
    thread.join()
    assert len(taken) == 1
    assert hooks() == before


def test_an_unknown_scipy_is_refused(monkeypatch):
    before = _cs_matrix._matmul_sparse
    monkeypatch.setattr(_bsr_base, "_matmul_sparse", lambda self, other, out: None)
    with pytest.raises(RuntimeError, match="does not know how SciPy"), acspgemm.accelerate():
        pass
    assert _cs_matrix._matmul_sparse is before


@pytest.mark.gpu
@pytest.mark.parametrize("format", ["csr", "csc"])
def test_cupy_programs(taken, format):
    import cupyx.scipy.sparse

    a, b = random_pair()
    A, B = (cupyx.scipy.sparse.csr_matrix(matrix).asformat(format) for matrix in (a, b))
    with acspgemm.accelerate():
        result = A @ B
    assert len(taken) == 1
    assert_same(result.get(), sp.csr_matrix(scipy_product(a, b)))


@pytest.mark.gpu
def test_cupy_programs_with_bools(taken):
    pytest.importorskip("cupy", minversion="14.3")
    import cupyx.scipy.sparse

    a, b = random_pair(dtype=bool)
    A, B = map(cupyx.scipy.sparse.csr_array, (a, b))
    with acspgemm.accelerate():
        result = A @ B
    assert len(taken) == 1
    assert_same(result.get(), scipy_product(a, b))


def test_min_products_sees_a_skewed_product(taken):
    x = sp.csr_array(([1] * 200, [0] * 200, range(201)), (200, 50_000))
    with acspgemm.accelerate(min_products=100):
        x @ x.T
    assert len(taken) == 1
