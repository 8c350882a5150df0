"""Many seeded random products. ACSPGEMM_SOAK sets how many."""

import os

import numpy as np
import pytest
import scipy.sparse as sp
from support import DTYPES, assert_same, random_values, scipy_product

import acspgemm

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")
PARTS = 10


def in_twins(rng, shape, rows, columns):
    """Small dense blocks around the first few entries."""
    side = rng.integers(2, 6)
    count, steps = rows.size // side**2, np.indices((side, side), "i4").reshape(2, -1)
    return [
        np.minimum(x[:count, None] // side * side + step, size - 1).ravel().astype("i4")
        for x, step, size in zip((rows, columns), steps, shape, strict=True)
    ]


def in_runs(rng, shape):
    """Adjacent columns in each of the first few rows."""
    rows, length = min(shape[0], 60), min(shape[1], rng.integers(1, 80))
    columns = rng.integers(shape[1] - length + 1, size=(rows, 1)) + np.arange(length)
    return np.arange(rows, dtype="i4").repeat(length), columns.ravel().astype("i4")


def random_matrix(rng, shape, dtype):
    entries = int(min(shape[0] * shape[1], 2500) * rng.random() ** 2)
    coords = [(size * rng.random(entries) ** rng.choice([1, 3])).astype("i4") for size in shape]
    if (form := rng.integers(4)) == 0:
        coords = in_twins(rng, shape, *coords)
    elif form == 1:
        coords = in_runs(rng, shape)
    values = random_values(rng, coords[0].size, dtype, rng.random() < 0.3)
    matrix = sp.coo_array((values, tuple(coords)), shape)
    return matrix.asformat(rng.choice(["csr", "csr", "csc", "coo"]))


@pytest.mark.parametrize("part", range(PARTS))
def test_no_mismatch_and_no_growth(part):
    pool, blocked = cupy.cuda.MemoryPool(), 0
    for seed in range(part, int(os.environ.get("ACSPGEMM_SOAK", 500)), PARTS):
        rng = np.random.default_rng(seed)
        rows, inner, width = (int(10 ** rng.uniform(0, most)) for most in (3, 3, 4))
        dtype = DTYPES[rng.integers(len(DTYPES))]
        a, b = random_matrix(rng, (rows, inner), dtype), random_matrix(rng, (inner, width), dtype)
        limit = [None, None, 1 << 20, 500_000][rng.integers(4)]
        with cupy.cuda.using_allocator(pool.malloc):
            report = acspgemm.explain(a, b, device="gpu", memory_limit=limit)
        assert_same(report.result, scipy_product(a, b))
        assert pool.used_bytes() == 0
        assert limit is None or report.peak_bytes <= limit
        blocked += report.row_blocks > 1
    print(f"{blocked} products took row blocks")
