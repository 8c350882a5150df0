import numpy as np
import pytest
from support import TINY, assert_close, assert_same, mixed_pair, scipy_product, with_rows

import acspgemm
from acspgemm.tuning import DEFAULT

SHARING = "share_above", "stretch", "share_crowded_above", "crowded_stretch"
SHARING += "narrow_columns", "chunk_stretches", "least_crowded_work"


def explain(a, b, **options):
    return acspgemm.explain(a, b, device="gpu", **options)


def test_a_full_pool_of_patterns_restarts(use_device):
    a, b = with_rows([12] * 200, 300, span=14), with_rows([12] * 300, 2000, seed=1, span=20)
    use_device(most_pool_words=DEFAULT.hash_words)
    report = explain(a, b)
    assert report.restarts["pool full"] >= 5
    assert report.rows["hash table"] == report.chunks == 200
    assert_same(report.result, scipy_product(a, b))


def test_a_full_list_of_tiles_restarts(use_device):
    a, b = with_rows([40] * 3, 40), with_rows([300] * 40, 10**6, seed=1)
    use_device(TINY, most_new_tiles=40)
    report = explain(a, b)
    assert report.restarts["pool full"] >= 5
    assert report.rows["bitmap"] + report.rows["block sort"] == 3
    assert_same(report.result, scipy_product(a, b))


@pytest.mark.parametrize(
    ("case", "chunks", "length", "width"),
    [
        ("simple", 7, 1, 40),
        ("max-chunks", TINY.max_merge_chunks, 20, 40),
        ("max-chunks", TINY.max_merge_chunks, 20, 10**5),
        ("generalized", TINY.max_merge_chunks + 1, 20, 40),
        ("generalized", 600, 3, 10**4),
    ],
)
@pytest.mark.parametrize("cancelling", [False, True])
def test_merge_cases(tiny_device, case, chunks, length, width, cancelling):
    entries = chunks * TINY.stretch
    a = with_rows([entries, 2, entries - 1], entries, cancelling=cancelling)
    b = with_rows([length] * entries, width if case != "simple" else 3, 1, cancelling=cancelling)
    b.resize(entries, width)
    if not cancelling:
        a, b = abs(a), abs(b)
    report = explain(a, b)
    assert report.merges[case] == 2
    (assert_same if cancelling else assert_close)(report.result, scipy_product(a, b))
    exact = explain(a, b, exact=True)
    assert exact.rows["shared"] == 0
    assert_same(exact.result, scipy_product(a, b))


def test_merges_restart(tiny_device):
    a, b = with_rows([400], 400, cancelling=True), with_rows([5] * 400, 10**5, cancelling=True)
    report = explain(a, b)
    assert report.rows["bitmap"] == report.rows["block sort"] == 0  # so only the merge needs tiles
    assert report.restarts["pool full"] >= 1
    assert_same(report.result, scipy_product(a, b))


def test_a_row_whose_duplicates_would_outgrow_the_budget_stays_whole(tiny_device):
    a, b = with_rows([200], 2, order="repeated"), with_rows([100, 100], 150, seed=1)
    assert_same(explain(a, b).result, scipy_product(a, b))


@pytest.mark.parametrize(("width", "limit"), [(3000, 190_000), (TINY.narrow_columns, 50_000)])
def test_bits_do_not_depend_on_capacities_or_memory(use_device, width, limit):
    a, b = mixed_pair(width=width)
    fixed = {name: getattr(TINY, name) for name in SHARING}
    use_device(**fixed)
    first = explain(a, b)
    assert first.rows["shared"]
    assert not np.array_equal(first.result.data, scipy_product(a, b).data)
    use_device(TINY)
    assert_same(explain(a, b).result, first.result)
    limited = explain(a, b, memory_limit=limit)
    assert limited.row_blocks > 1
    assert_same(limited.result, first.result)
