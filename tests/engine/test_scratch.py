"""Scratch that only saves time stays within the memory promise, and within a limit."""

from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_same, random_pair, scipy_product

import acspgemm
from matrices.generators import band, from_edges, with_values


def nbytes(*matrices):
    return sum(x.data.nbytes + x.indices.nbytes + x.indptr.nbytes for x in matrices)


def test_long_and_shared_rows_draw_on_one_allowance(device):
    inner, width, length = 20_480, 1 << 22, 2000
    full = np.arange(0, inner, 64)
    b = from_edges(full.repeat(length), np.tile(np.arange(length), full.size), (inner, width))
    a = np.zeros((120, inner), "f4")
    a[:20], a[20:, full[:64]] = 1, 1
    a, b = sp.csr_array(a), sp.csr_array(b, dtype="f4")
    report = acspgemm.explain(a, b, device="gpu")
    assert report.rows["shared"] == 20
    assert_same(report.result, scipy_product(a, b))
    needed = nbytes(a, b, report.result)
    assert report.peak_bytes - needed <= 1.5 * needed + (64 << 20)


def wide_b_and_a_small_mask():
    rows, width = 2500, 10**6
    columns = np.arange(rows) * (width // rows)
    b = from_edges(np.zeros(rows, int), columns, (1, width))
    return np.ones((rows, 1)), b, from_edges(np.arange(rows), columns, (rows, width))


def small_operands_and_a_full_mask():
    return sp.eye_array(900), sp.eye_array(900), np.ones((900, 900), bool)


def large_b_and_a_small_mask():
    return np.ones((20, 100)), np.ones((100, 4000)), np.eye(20, 4000)


@pytest.mark.parametrize(
    "make", [wide_b_and_a_small_mask, small_operands_and_a_full_mask, large_b_and_a_small_mask]
)
def test_a_mask_keeps_to_the_allowance(use_device, make):
    use_device(pruning_bytes=1 << 20, small_masked_products=0)
    a, b, mask = (sp.csr_array(x) for x in make())
    report = acspgemm.explain(a, b, device="gpu", mask=mask)
    assert_same(report.result, scipy_product(a, b).multiply(mask.astype(bool)).tocsr())
    needed = nbytes(a, b, report.result)
    assert report.peak_bytes - needed - nbytes(mask) <= 1.5 * needed + (1 << 20)


def test_a_guessed_pool_does_not_split_a_product_that_fits(device):
    a = with_values(sp.triu(band(5000, 7)), seed=0)
    expected = scipy_product(a, a)
    report = acspgemm.explain(a, a, device="gpu", memory_limit=1.5 * nbytes(a, expected) + 10**5)
    assert report.row_blocks == 1
    assert_same(report.result, expected)


def test_a_message_that_nobody_received_is_waited_for(device, monkeypatch):
    a, b = random_pair()
    waits = []
    with monkeypatch.context() as patch:
        patch.setattr(device, "receive", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            acspgemm.plan(a, b, device="gpu")
    monkeypatch.setattr(device, "synchronize_all", lambda: waits.append(device.synchronize()))
    for _ in range(2):
        assert_same(acspgemm.plan(a, b, device="gpu")(a.data, b.data), scipy_product(a, b))
    assert len(waits) == 1
