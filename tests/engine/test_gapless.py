"""Rows of B without gaps, whose terms a lane fetches for the sums that it holds."""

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
from acspgemm.tuning import DEFAULT


def runs(lengths, starts, dtype=float, cancelling=False):
    """A row of adjacent columns for each length and start."""
    columns = np.concatenate([s + np.arange(n) for n, s in zip(lengths, starts, strict=True)])
    values = random_values(np.random.default_rng(0), columns.size, dtype, cancelling)
    return sp.csr_array((values, columns.astype("i4"), np.cumsum([0, *lengths], dtype="i4")))


@pytest.fixture
def check(monkeypatch):
    def check(device, a, b, gapless=True, exact=True):
        variants = record_launches(device, monkeypatch, variants=True)
        assert_same(acspgemm.matmul(a, b, device="gpu", exact=exact), scipy_product(a, b))
        assert ("GAPLESS" in variants) == gapless

    return check


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_band(device, check, dtype):
    band = runs([41] * 60, range(60), dtype)
    check(device, band[:20, :60], band)


@pytest.mark.parametrize("tuning", [DEFAULT, TINY], ids=["default", "tiny"])
@pytest.mark.parametrize("order", ["sorted", "repeated"])
@pytest.mark.parametrize("width", [100, 3000, 10**6])
def test_runs_of_any_length_and_place(use_device, check, tuning, order, width):
    rng = np.random.default_rng(0)
    b = runs(rng.choice([0, 1, 31, 32, 33, 64, 65, 200], 320), rng.integers(width, size=320))
    check(use_device(tuning), with_rows([1, 2, 9, 32, 33, 70, 300], 320, order=order), b)


def test_shared_rows(tiny_device, check):
    b = runs([40] * 120, np.arange(120) % 50, cancelling=True)
    check(tiny_device, with_rows([100, 3, 60], 120, cancelling=True), b, exact=False)


@pytest.mark.parametrize("length", [20, 400])
def test_a_few_rows_with_a_gap(device, check, length):
    b = runs([50] * 400, range(400))
    b.indices[49::3000] += 1
    check(device, with_rows([length] * 8, 400), b)


def test_a_duplicate_beside_a_gap_is_no_run(device, check):
    b = runs([50] * 40, range(40))
    b.indices[20::50] += 1
    check(device, with_rows([20] * 8, 40), b, gapless=False)


def test_an_infinite_factor_stays_within_its_run(device, check):
    a, b = with_rows([20] * 8, 40), runs([30] * 40, range(0, 120, 3))
    a.data[::7] = np.inf
    check(device, a, b)


@pytest.mark.parametrize("rule", [{"top_k": 5}, {"mask": sp.eye_array(20, 100, k=30)}])
@pytest.mark.parametrize("small_masked_products", [0, 10**6])
def test_pruning(use_device, rule, small_masked_products):
    use_device(small_masked_products=small_masked_products)
    band = runs([41] * 60, range(60))
    a = band[:20, :60]
    expected = pruned(scipy_product(a, band), **rule)
    assert_same(acspgemm.matmul(a, band, device="gpu", **rule), expected)
