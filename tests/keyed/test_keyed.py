"""Keyed operations beside pandas and plain Python."""

import functools
import itertools
import math
import operator

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from support import random_values, record_launches

from acspgemm import keyed
from acspgemm.engine import coordinates, key_table

KEY_TYPES = ["i4", "u4", "i8", "u8"]
FUNCTIONS = {
    "sum": sum,
    "prod": math.prod,
    "min": min,
    "max": max,
    "count": len,
    "and": lambda items: functools.reduce(operator.and_, items),
    "or": lambda items: functools.reduce(operator.or_, items),
}


@pytest.fixture(params=["cpu", "gpu"])
def where(request, use_device):
    use_device(sampled_keys=64)
    return request.param


def some_keys(count, distinct, dtype="i8", seed=0):
    rng, info = np.random.default_rng(seed), np.iinfo(dtype)
    awkward = np.append(np.array([0, info.min, info.max], dtype), np.array(-1).astype(dtype))
    return rng.choice(np.append(awkward, random_values(rng, distinct, dtype))[:distinct], count)


def reduced(pairs, op, dtype):
    """Reduce runs in Python's own numbers, and wrap integers to 64 bits."""
    runs = [(key, [v for _, v in run]) for key, run in itertools.groupby(pairs, lambda p: p[0])]
    results = [FUNCTIONS[op](items) for _, items in runs]
    if dtype.kind in "iu":
        results = np.array([result % 2**64 for result in results], "u8")
    return [key for key, _ in runs], np.array(results).astype(dtype)


def check_reductions(keys, values, op, where):
    widened = op in ("sum", "prod") and values.dtype.kind in "biu"
    dtype = np.dtype("i8") if op == "count" else values[:0].sum().dtype if widened else values.dtype
    pairs = list(zip(keys.tolist(), values.tolist(), strict=True))
    unsorted = keyed.group_by(keys, values, op, sort=False, device=where)
    for results, ordered in [
        (keyed.reduce_by_key(keys, values, op, where), pairs),
        (keyed.group_by(keys, values, op, device=where), sorted(pairs, key=lambda p: p[0])),
        ([x[np.argsort(unsorted[0])] for x in unsorted], sorted(pairs, key=lambda p: p[0])),
    ]:
        expected_keys, expected = reduced(ordered, op, dtype)
        assert (results[0].tolist(), results[0].dtype) == (expected_keys, keys.dtype)
        np.testing.assert_array_equal(results[1], expected, strict=True)


@pytest.mark.parametrize("dtype", KEY_TYPES)
@pytest.mark.parametrize(
    ("count", "distinct"), [(0, 1), (1, 1), (3000, 1), (3000, 5), (9000, 4000)]
)
def test_unique_is_factorize(where, dtype, count, distinct):
    keys = some_keys(count, distinct, dtype)
    ids, expected = pd.factorize(keys)
    result = keyed.unique(keys, where)
    np.testing.assert_array_equal(result[0], expected, strict=True)
    np.testing.assert_array_equal(result[1], ids, strict=True)


@pytest.mark.parametrize("op", FUNCTIONS)
@pytest.mark.parametrize("dtype", ["i8", "u2"])
def test_every_operation(where, op, dtype):
    keys = some_keys(600, 40).repeat(np.random.default_rng(0).integers(1, 6, 600))
    check_reductions(keys, random_values(np.random.default_rng(1), keys.size, dtype) | 1, op, where)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        ("sum", "f8"),
        ("sum", "c8"),
        ("sum", "?"),
        ("or", "?"),
        ("min", "f4"),
        ("max", "f8"),
        ("min", "i4"),
    ],
)
def test_other_values(where, op, dtype):
    values = random_values(np.random.default_rng(1), 2000, dtype, cancelling=op == "sum")
    check_reductions(some_keys(2000, 30, "u4"), values, op, where)


@pytest.mark.parametrize(
    "lengths",
    [
        [],
        [1],
        [8191],
        [8192],
        [1024, 1024, 1],
        [1023, 1026, 31, 33],
        [5, 70_000, 1, 2048],
        [1] * 9000,
    ],
    ids=lambda lengths: f"{sum(lengths)} in {len(lengths)}",
)
def test_runs_across_chunks(where, lengths):
    keys = np.repeat(np.arange(len(lengths)) % 2, lengths).astype("i8")
    check_reductions(keys, random_values(np.random.default_rng(0), keys.size, "i8"), "sum", where)


@pytest.mark.parametrize("op", ["min", "max"])
def test_nan_wins(where, op):
    keys, values = [1, 1, 1, 2, 2], [3, np.nan, -np.inf, -0.5, -0.5]
    for function in (keyed.group_by, keyed.reduce_by_key):
        np.testing.assert_array_equal(function(keys, values, op, device=where)[1], [np.nan, -0.5])


def test_rounded_sums_repeat_their_bits(device):
    keys, values = some_keys(20_000, 7), np.random.default_rng(0).random(20_000)
    first, second = (keyed.group_by(keys, values, sort=False, device="gpu")[1] for _ in range(2))
    assert first.tobytes() == second.tobytes()
    np.testing.assert_allclose(first, pd.Series(values).groupby(keys).sum(), rtol=1e-13)


def test_few_items_take_one_launch(device, monkeypatch):
    launches = record_launches(device, monkeypatch)
    keyed.reduce_by_key(some_keys(8000, 3), np.ones(8000), device="gpu")
    assert launches == ["reduce_few"]


def test_a_table_that_the_sample_misjudges_grows(use_device):
    device = use_device(sampled_keys=64)
    keys = np.arange(64 * 100) << 32
    keys[::100] = 5
    assert key_table.survey(device, device.upload(keys))[0] < 100
    check_reductions(keys, np.arange(keys.size), "sum", "gpu")
    np.testing.assert_array_equal(keyed.unique(keys, "gpu")[1], pd.factorize(keys)[0])


def test_relabeler_over_many_batches(where):
    labels, ids = keyed.Relabeler(where), {}
    assert labels.lookup([0, -1]).tolist() == [-1, -1]
    for seed, count in enumerate([3, 0, 50, 1, 4000, 10, 10, 700]):
        keys = some_keys(count, 6, "i4", seed) if seed % 2 else some_keys(count, 3000, "i8", seed)
        new = [key for key in dict.fromkeys(keys.tolist()) if key not in ids]
        assert labels.lookup(keys).tolist() == [ids.get(key, -1) for key in keys.tolist()]
        returned = labels.insert(keys)
        assert (returned.tolist(), returned.dtype) == (new, keys.dtype)
        returned[:] = 0
        ids |= {key: len(ids) + i for i, key in enumerate(new)}
        assert len(labels) == len(ids)
    assert labels.lookup(list(ids)).tolist() == list(ids.values())
    with pytest.raises(TypeError, match="uint64"):
        labels.insert(np.uint64([2**64 - 1]))


@pytest.mark.parametrize("dtype", ["f4", "?", "c16"])
def test_coo_duplicates_are_summed_as_scipy_does(device, dtype):
    rng = np.random.default_rng(0)
    # SciPy's sort keeps the order of duplicates only in rows of up to 16 entries.
    rows, columns = rng.permutation(np.arange(900).repeat(13)), rng.integers(2, size=11_700)
    values = random_values(rng, rows.size, dtype)
    result = coordinates.compressed(device, *map(device.upload, (rows, columns, values)), (901, 3))
    expected = sp.csr_array((values, (rows, columns)), (901, 3))
    np.testing.assert_array_equal(device.download(result.offsets), expected.indptr)
    np.testing.assert_array_equal(device.download(result.columns), expected.indices)
    np.testing.assert_array_equal(device.download(result.values), expected.data)


def test_bad_input():
    for keys in (np.zeros(2), np.zeros(2, "i2"), ["a", "b"], np.zeros(2, bool)):
        with pytest.raises(TypeError, match="32- or 64-bit integers"):
            keyed.unique(keys)
    with pytest.raises(ValueError, match="2 keys but 3 values"):
        keyed.group_by([1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match="op must be"):
        keyed.group_by([1], [1], "mean")
    with pytest.raises(TypeError, match="float64"):
        keyed.reduce_by_key([1], [1.0], "and")


@pytest.mark.gpu
def test_cupy_arrays_stay_on_the_gpu():
    import cupy

    keys = some_keys(3_000_000, 500_000)
    on_gpu, labels = cupy.asarray(keys), keyed.Relabeler()
    ids, distinct = pd.factorize(keys)
    results = *keyed.unique(on_gpu), labels.insert(on_gpu), labels.lookup(on_gpu)
    for result, expected in zip(results, [distinct, ids] * 2, strict=True):
        np.testing.assert_array_equal(result.get(), expected)
    counts = keyed.group_by(on_gpu[::2], op="count")[1].get()
    np.testing.assert_array_equal(counts, np.unique(keys[::2], return_counts=True)[1])


def test_masked_values_are_not_summed():
    values = np.ma.array([1, 100], mask=[False, True])
    with pytest.raises(ValueError, match="masked"):
        keyed.group_by([5, 5], values)
    assert keyed.group_by([5], values[:1])[1].tolist() == [1]


@pytest.mark.parametrize("keys", [[], (), range(0)])
def test_an_empty_sequence_is_no_keys(keys):
    assert keyed.Relabeler().insert(keys).size == 0
