"""A few long rows of A beside cuSPARSE. Their sums are ordered, which few blocks must then do."""

from functools import cache
from operator import matmul

import cases
import pytest

import acspgemm
from matrices import generators

pytestmark = pytest.mark.gpu
INNER = 400_000


@cache
def uniform(rows, columns, per_row):
    pattern = generators.uniform(rows, columns, per_row, seed=41)
    return cases.to_gpu(generators.with_values(pattern, seed=0))


@pytest.mark.parametrize("library", ["acspgemm", "cupy"])
@pytest.mark.parametrize("width", [64, 2000, 6000, 10**6])
@pytest.mark.parametrize("length", [2000, 9000, 15_000, 60_000])
@pytest.mark.parametrize("rows", [8, 64])
def test_long_rows(benchmark, rows, length, width, library):
    benchmark.group = f"{rows} rows of {length} entries, {width} columns"
    pair = uniform(rows, INNER, length), uniform(INNER, width, 3)
    cases.time_on_gpu(benchmark, acspgemm.matmul if library == "acspgemm" else matmul, lambda: pair)
