import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import TINY, assert_same, mixed_pair, pruned, random_pair, scipy_product, with_rows

import acspgemm
from acspgemm import tuning


@pytest.fixture(params=["cpu", "gpu"])
def where(request, use_device, monkeypatch):
    monkeypatch.setattr(tuning, "PRUNED_BLOCK_ENTRIES", 300)
    use_device(TINY)
    return request.param


def check(a, b, where, alpha=None, memory_limit=None, **rule):
    report = acspgemm.explain(a, b, where, alpha=alpha, memory_limit=memory_limit, **rule)
    product = scipy_product(a, b) * (1 if alpha is None else alpha)
    assert_same(report.result, pruned(product.astype(report.result.dtype), **rule))
    return report


RULES = [
    {"threshold": 0},
    {"threshold": -1.5},
    {"threshold": 1, "magnitude": True},
    {"top_k": 1},
    {"top_k": 5},
    {"top_k": 40, "magnitude": True},
    {"top_k": 2, "axis": 0},
    {"top_k": 3, "threshold": 0.5},
]


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize("mask", [None, "keep", "complement"])
@pytest.mark.parametrize("ties", [False, True])
def test_rules_combine(where, rule, mask, ties):
    a, b = mixed_pair(cancelling=ties)
    if mask:
        rule = rule | {"complement": mask == "complement"}
        rule["mask"] = with_rows([900] * 50, 3000, cancelling=True, order="repeated")
    report = check(a, b, where, **rule)
    assert report.result.nnz
    if where == "gpu" and mask != "keep":
        for accumulator in ("thread merge", "reference", "sort", "hash table", "bitmap"):
            assert report.rows[accumulator]


@pytest.mark.parametrize("order", ["sorted", "shuffled", "repeated"])
@pytest.mark.parametrize(
    "rule", [{}, {"top_k": 2, "threshold": 0}, {"top_k": 1, "axis": 0}], ids=str
)
def test_a_sparse_mask_intersects(use_device, order, rule):
    use_device(small_masked_products=0)
    a = with_rows([0, 3, 70, 200] * 10, 200, order=order)
    b = with_rows([0, 5, 100, 150] * 50, 300, seed=1, order="shuffled")
    mask = with_rows([6] * 40, 300, seed=2, cancelling=True)
    assert check(a, b, "gpu", mask=mask, alpha=0.5, **rule).rows["intersection"] == 40
    full = with_rows([250] * 40, 300, seed=3, cancelling=True)
    assert check(a, b, "gpu", mask=full, alpha=0.5, **rule).rows["mask's bitmap"] == 40


@pytest.mark.parametrize(("beyond", "how"), [(0, "mask's bitmap"), (1, "intersection")])
@pytest.mark.parametrize("limit", [{"small_masked_piece": 100}, {"small_masked_row": 200 * 100}])
def test_a_small_product_takes_the_bitmap_unless_rows_are_long(use_device, limit, beyond, how):
    use_device(**limit)
    a, b = with_rows([200] * 40, 200), with_rows([100 + beyond] + [100] * 199, 2000, seed=1)
    assert check(a, b, "gpu", mask=with_rows([6] * 40, 2000, seed=2)).rows[how] == 40


@pytest.mark.parametrize("piece", [128, 129, 256, 257])
def test_masked_twins_on_each_side_of_the_tables_limits(device, piece):
    a, b = with_rows([128] * 4, 128), with_rows([piece] * 128, 2000, seed=1)
    assert check(a, b, "gpu", mask=with_rows([900] * 4, 2000, seed=2)).rows["mask's bitmap"] == 4


@pytest.mark.parametrize("width", [700, 10**5, 10**9])
@pytest.mark.parametrize("order", ["sorted", "repeated"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_mask_row_that_takes_several_bitmaps(tiny_device, width, order, dtype):
    a = with_rows([30, 0, 4], 30, dtype=dtype)
    b = with_rows([90] * 30, width, dtype=dtype, order=order)
    mask = (scipy_product(a, b) > 0) + with_rows([300, 9, 0], width, dtype=bool)
    assert check(a, b, "gpu", mask=mask).rows["mask's bitmap"] == 3


def test_the_result_never_shares_the_masks_arrays(use_device):
    use_device(small_masked_products=0)
    ones = sp.csr_array(np.ones((60, 60)))
    mask = sp.eye_array(60, format="csr")
    result = check(ones, ones, "gpu", mask=mask).result
    assert not np.shares_memory(result.indices, mask.indices)


@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "u8", "f4", "c8", "c16"])
@pytest.mark.parametrize("magnitude", [False, True])
def test_every_kind_of_value_is_ranked(where, dtype, magnitude):
    a, b = mixed_pair(width=200, dtype=dtype)
    magnitude |= a.dtype.kind == "c"
    check(a, b, where, top_k=4, threshold=-2.5 if dtype == "i1" else 0.5, magnitude=magnitude)


@pytest.mark.parametrize("threshold", [np.inf, -np.inf, 2**64, -(2**70), 2**53])
@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_extreme_thresholds(where, threshold, dtype):
    b = sp.csr_array(np.array([[2**63 - 1, -(2**63), 2**53, 2**53 + 1, -1]]).astype(dtype))
    check(sp.csr_array(np.ones((1, 1), dtype)), b, where, threshold=threshold)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_magnitudes_that_nearly_tie_rank_as_numpys(where, dtype):
    b = np.exp(1j * np.random.default_rng(0).random((1, 400))).astype(dtype)
    check(sp.csr_array([[True]]), sp.csr_array(b), where, top_k=150, magnitude=True)


def test_nan_is_kept_and_ranks_highest(where):
    a, b = sp.csr_array([[1.0]]), sp.csr_array([[np.inf, -np.nan, 3, np.nan]])
    assert check(a, b, where, threshold=np.inf).result.indices.tolist() == [1, 3]
    assert check(a, b, where, top_k=1).result.indices.tolist() == [1]


def test_alpha_comes_before_pruning(where):
    check(*mixed_pair(width=200, dtype="i4", cancelling=True), where, alpha=-0.5, top_k=3)


@pytest.mark.parametrize("formats", ["csc csc csc", "csc csr coo", "csr csc csc", "coo dia lil"])
@pytest.mark.parametrize("axis", [0, 1])
def test_axes_and_masks_follow_the_matrix_in_any_format(where, formats, axis):
    matrices = *random_pair(30, 20, 25, cancelling=True), with_rows([15] * 30, 25)
    a, b, mask = (x.asformat(f) for x, f in zip(matrices, formats.split(), strict=True))
    check(a, b, where, mask=mask, top_k=2, axis=axis)


@pytest.mark.parametrize("axis", [0, 1])
def test_very_many_columns(where, axis):
    a, b = random_pair(width=2**40)
    mask = sp.csr_array(scipy_product(a, b) > 0) + with_rows([3] * 40, 2**40, dtype=bool)
    check(a, b, where, mask=mask, top_k=2, axis=axis)


@pytest.mark.parametrize("shape", [(0, 3, 4), (3, 0, 4), (3, 4, 0), (3, 4, 5)])
@pytest.mark.parametrize("axis", [0, 1])
def test_empty_operands(where, shape, axis):
    mask = np.ones(shape[::2])
    check(sp.csr_array(shape[:2]), sp.csr_array(shape[1:]), where, mask=mask, top_k=1, axis=axis)


@pytest.mark.parametrize(
    "rule", [{"threshold": 1}, {"top_k": 3}, {"top_k": 3, "axis": 0}, {"threshold": 0}], ids=str
)
def test_the_unpruned_product_of_a_star_is_never_stored(use_device, rule):
    use_device(pruning_bytes=50_000)
    leaves = 500
    star = sp.csr_array((np.ones(leaves), ([0] * leaves, range(1, leaves + 1))), (leaves + 1,) * 2)
    star = star + star.T
    report = check(star, star, "gpu", **rule)
    kept = report.result.data.nbytes + report.result.indices.nbytes
    assert report.peak_bytes < 3 * kept + 250_000


@pytest.mark.parametrize("axis", [0, 1])
def test_top_k_spans_the_row_blocks_of_a_memory_limit(device, axis):
    a, b = random_pair(300, 60, 100, longest=20, cancelling=True)
    report = check(a, b, "gpu", top_k=2, axis=axis, memory_limit=100_000)
    assert report.row_blocks > 1
    assert report.peak_bytes <= 100_000


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 999), st.integers(1, 300), st.sampled_from([50, 700, 5000]), st.booleans())
def test_top_k_of_long_rows(device, seed, k, width, ties):
    a = with_rows([12, 30], 30, seed, cancelling=ties)
    check(a, with_rows([width // 5] * 30, width, seed, cancelling=ties), "gpu", top_k=k)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"mask": sp.eye_array(40)}, "shape"),
        ({"top_k": 0}, "top_k"),
        ({"top_k": 1.5}, "top_k"),
        ({"top_k": 1, "axis": 2}, "axis"),
        ({"threshold": np.nan}, "threshold"),
        ({"threshold": 1, "alpha": 1j}, "magnitude"),
        ({"complement": True}, "mask"),
    ],
)
def test_bad_rules(rule, cause):
    with pytest.raises(ValueError, match=cause):
        acspgemm.matmul(*random_pair(), **rule)


def test_a_broken_mask(where):
    mask = with_rows([2] * 40, 60)
    mask.indices[3] = 60
    with pytest.raises(ValueError, match="index of mask"):
        acspgemm.matmul(*random_pair(), where, mask=mask)


@pytest.mark.parametrize("index", ["i2", "u8"])
def test_a_mask_with_unusual_indices(where, index):
    a, b = random_pair()
    mask = with_rows([30] * 40, 60)
    expected = pruned(scipy_product(a, b), mask)
    mask.indptr, mask.indices = mask.indptr.astype(index), mask.indices.astype(index)
    assert_same(acspgemm.matmul(a, b, where, mask=mask), expected)


def test_the_zeros_of_bsr_blocks_are_terms(where):
    a = sp.bsr_array(np.array([[np.inf, 1], [1, 1]]), blocksize=(2, 2))
    b = sp.csr_array(np.diag([0.0, 1]))
    result = acspgemm.matmul(a, b, where, top_k=2)
    assert_same(result, pruned((a @ b).tocsr(), top_k=2))
    assert np.isnan(result[0, 1])


def test_diagonal_operands_are_pruned_as_csr(where):
    a = sp.dia_array((np.random.default_rng(0).random((3, 50)), [-1, 0, 1]), shape=(50, 50))
    expected = pruned(scipy_product(a.tocsr(), a), top_k=3)
    assert_same(acspgemm.matmul(a, a, where, top_k=3), expected)
