import threading
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_same, random_pair, scipy_product, with_rows

import acspgemm
from acspgemm.device import gpu

DAMAGE = {
    "negative index": ("indices", 5, -1, "out of range"),
    "index at the width": ("indices", -1, 30, "out of range"),
    "huge index": ("indices", 0, 2**31 - 1, "out of range"),
    "falling indptr": ("indptr", 7, 0, "indptr"),
    "negative indptr": ("indptr", 3, -(2**31), "indptr"),
    "indptr from 1": ("indptr", 0, 1, "indptr"),
    "indptr past the end": ("indptr", -1, 2**31 - 1, "indptr"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", "AB")
@pytest.mark.parametrize("formats", ["csr csr", "csr csc", "csc csr", "csc csc"])
def test_broken_operands_are_refused_by_name(where, damage, name, formats):
    whole = [with_rows([4] * 30, 30, seed).asformat(f) for seed, f in enumerate(formats.split())]
    operands = dict(zip("AB", (matrix.copy() for matrix in whole), strict=True))
    array, position, value, cause = DAMAGE[damage]
    getattr(operands[name], array)[position] = value
    with pytest.raises(ValueError, match=rf"(?=.*{cause}).* of {name} "):
        acspgemm.matmul(*operands.values(), device=where)
    assert_same(acspgemm.matmul(*whole, device=where), scipy_product(*whole))


@pytest.mark.parametrize("length", [20, 200, 5000])
def test_a_bad_index_in_a_long_row(where, length):
    a, b = with_rows([length], 5000), with_rows([1] * 5000, 9)
    a.indices[-1] = 5000
    with pytest.raises(ValueError, match="index of A"):
        acspgemm.matmul(a, b, device=where)


def test_an_int64_index_does_not_wrap_into_range(where):
    a, b = random_pair()
    b.indices, b.indptr = b.indices.astype("i8"), b.indptr.astype("i8")
    b.indices[3] += 2**32
    with pytest.raises(ValueError, match="index of B"):
        acspgemm.matmul(a, b, device=where)


@pytest.mark.parametrize("array", ["indptr", "indices", "data"])
def test_arrays_of_the_wrong_length(where, array):
    a, b = random_pair()
    setattr(b, array, getattr(b, array)[:-1])
    with pytest.raises(ValueError, match="of B"):
        acspgemm.matmul(a, b, device=where)


@pytest.mark.parametrize(("format", "array"), [("coo", "row"), ("coo", "col"), ("bsr", "indices")])
def test_other_formats_are_checked_before_scipy_converts_them(where, format, array):
    a, b = (matrix.asformat(format) for matrix in random_pair())
    getattr(a, array)[0] = 10**9
    with pytest.raises(ValueError, match="index of A"):
        acspgemm.matmul(a, b, device=where)


def test_shapes_scalars_and_none():
    a, _ = random_pair()
    with pytest.raises(ValueError, match=r"dimension mismatch.*k=50.*k=40"):
        acspgemm.matmul(a, a)
    with pytest.raises(ValueError, match="Scalar"):
        acspgemm.matmul(a, 2)
    with pytest.raises(TypeError):
        acspgemm.matmul(a, None)


@pytest.mark.parametrize(
    "option",
    [
        {"device": "cuda"},
        {"memory_limit": 0},
        {"memory_limit": "1G"},
        {"alpha": np.inf},
        {"alpha": 300},
    ],
)
def test_bad_options(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        acspgemm.matmul(*random_pair(dtype="i1"), **option)


def test_duplicates_in_a_row_past_the_limit(use_device):
    use_device(longest_piece=10)
    with pytest.raises(ValueError, match="sum_duplicates"):
        acspgemm.matmul(sp.csr_array([[1.0]]), with_rows([11], 3, order="repeated"), device="gpu")


def test_asking_for_a_missing_gpu_says_what_to_install(monkeypatch):
    def no_driver(name):
        raise OSError(name)

    monkeypatch.setattr(gpu.ctypes, "CDLL", no_driver)
    monkeypatch.setattr(gpu, "missing_gpu", gpu.missing_gpu.__wrapped__)
    monkeypatch.setattr(gpu, "_opened", threading.local())
    a, b = random_pair(300, 300, 300, longest=100)
    with pytest.raises(RuntimeError, match=r"acspgemm\[cuda13\]"):
        acspgemm.matmul(a, b, device="gpu")
    assert acspgemm.explain(a, b).device == "cpu"


def test_alpha_is_checked_where_scipy_multiplies():
    with pytest.raises(ValueError, match="finite"):
        acspgemm.matmul(sp.eye_array(3), sp.eye_array(3), alpha=np.nan)


@pytest.mark.parametrize(
    ("option", "value", "error"),
    [
        ("device", sp.eye_array(2), ValueError),
        ("alpha", Fraction(1, 2), TypeError),
        ("threshold", Fraction(1, 2), ValueError),
    ],
)
def test_an_option_of_the_wrong_type_is_named(option, value, error):
    with pytest.raises(error, match=f"{option} must be"):
        acspgemm.matmul(*random_pair(), **{option: value})
