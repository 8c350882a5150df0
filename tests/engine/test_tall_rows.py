"""Rows of A with many entries that stay whole, and meet short rows of B."""

import numpy as np
import pytest
from support import DTYPES, assert_same, pruned, scipy_product, with_rows

import acspgemm
from acspgemm.tuning import DEFAULT

INNER = 3000


def pair(length, piece, width, **options):
    pieces = np.random.default_rng(0).integers(2 * piece + 1, size=INNER)
    a = with_rows([length, length - 7], INNER, **options)
    return a, with_rows(np.minimum(pieces, width), width, seed=1, **options)


def exact(a, b, **options):
    return acspgemm.matmul(a, b, "gpu", exact=True, **options)


@pytest.mark.parametrize("order", ["sorted", "repeated"])
@pytest.mark.parametrize("width", [1, 40, 5000, 10**6])
@pytest.mark.parametrize(("length", "piece"), [(400, 11), (1025, 1), (2500, 4)])
def test_products_of_one_sum_keep_their_order(device, length, piece, width, order):
    a, b = pair(length, piece, width, order=order)
    b.indices[b.indptr[1:-1:3] - 1] = width - 1
    assert_same(exact(a, b), scipy_product(a, b))


@pytest.mark.parametrize("dtype", [x for x in DTYPES if x.char in "?fD"], ids=str)
@pytest.mark.parametrize("blocks", [0, 100])
def test_few_blocks_get_more_threads(use_device, dtype, blocks):
    device = use_device(tall_blocks=blocks)
    a, b = pair(2500, 4, 20_000, dtype=dtype)
    assert_same(exact(a, b), scipy_product(a, b))
    writers = [(k.threads, v) for k, v in device.functions if k.name == "write_tiles"]
    assert {(threads == 1024, "FLAT" in v) for threads, v in writers} == {(bool(blocks), True)}


@pytest.mark.parametrize("beyond", [0, 1])
def test_long_rows_of_b_keep_a_block_within_32_bits(use_device, beyond):
    a, b = pair(2500, 4, 20_000)
    device = use_device(longest_piece=4 * 8 - beyond, tall_blocks=100)
    assert_same(exact(a, b), scipy_product(a, b))
    tall = [k for k, _ in device.functions if k.name == "write_tiles" and k.threads == 1024]
    assert len(tall) == 1 - beyond

    use_device(longest_piece=8 - beyond)
    mask = with_rows([900, 3], 20_000)
    report = acspgemm.explain(a, b, "gpu", mask=mask)
    assert report.rows["mask's bitmap"] == 2 * (1 - beyond)
    assert_same(report.result, pruned(scipy_product(a, b), mask))


@pytest.mark.parametrize("rule", ["top_k", "mask"])
def test_pruned_tall_rows(device, rule):
    a, b = pair(2500, 4, 5000)
    options = {rule: {"top_k": 20, "mask": with_rows([900, 3], 5000)}[rule]}
    assert_same(exact(a, b, **options), pruned(scipy_product(a, b), **options))


@pytest.mark.parametrize("short_rows", [0, 70])
@pytest.mark.parametrize("beyond", [0, 1, 700])
def test_a_warp_or_a_block_counts_and_checks_a_row(device, short_rows, beyond):
    length = DEFAULT.warp_entries + beyond
    a = with_rows([length, *[3] * short_rows, length, length], INNER)
    b = pair(10, 1, 9000)[1]
    report = acspgemm.explain(a, b, "gpu")
    assert report.products == np.diff(b.indptr)[a.indices].sum()
    assert_same(report.result, scipy_product(a, b))
    a.indices[-1] = INNER
    with pytest.raises(ValueError, match="out of range"):
        acspgemm.matmul(a, b, "gpu")
