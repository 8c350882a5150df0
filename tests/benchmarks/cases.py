"""The benchmark cases, and the way in which they are timed."""

import csv
import os
import statistics
import time
import timeit
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
import scipy.sparse as sp

from matrices import generators

# A folder with real/*.npz, and with the peers' recorded times in peers-h100.tsv.
FOLDER = (
    Path(os.environ["ACSPGEMM_BENCH_FOLDER"]) if "ACSPGEMM_BENCH_FOLDER" in os.environ else None
)
REAL = {path.stem: path for path in sorted(FOLDER.glob("real/*.npz"))} if FOLDER else {}
NAMES = [*generators.GENERATED, *REAL]


def peers():
    if FOLDER is None:
        return {}
    with open(FOLDER / "peers-h100.tsv", encoding="utf-8") as table:
        return {row["case"]: row for row in csv.DictReader(table, delimiter="\t")}


@cache
def load(name):
    """A @ A for a square real matrix, and A @ A.T for any other."""
    if name in REAL:
        a = sp.load_npz(REAL[name])
        b = a if a.shape[0] == a.shape[1] else a.T
    else:
        a, b = (generators.GENERATED | generators.UNUSUAL)[name]()
    return generators.with_values(a, seed=0), generators.with_values(b, seed=1)


def to_gpu(matrix):
    import cupyx.scipy.sparse

    result = getattr(cupyx.scipy.sparse, f"{matrix.format}_matrix")(matrix)
    result.has_canonical_format = matrix.has_canonical_format
    return result


@cache
def on_gpu(name):
    return tuple(map(to_gpu, load(name)))


def retyped(matrix, dtype, index):
    result = matrix.astype(dtype)
    result.indices, result.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    return result


@contextmanager
def skipping_failures(of_a_peer=True):
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not of_a_peer:
            raise
        pytest.skip(f"cuSPARSE fails: {error}")


def time_on_host(benchmark, function, least_rounds=1):
    """After a warm-up, as many rounds as fit in a fifth of a second."""
    start = time.perf_counter()
    function()
    rounds = min(max(int(0.2 / (time.perf_counter() - start)), least_rounds), 15)
    benchmark.pedantic(function, rounds=rounds)


def time_ratio(function, other, runs=5):
    """The host's speed drifts, so the two take turns of a few runs: nine, or as fit in 0.3 s."""

    def seconds(timed):
        return statistics.median(timeit.repeat(timed, number=1, repeat=runs))

    ratios, end = [], time.perf_counter() + 0.3
    while len(ratios) < 9 and time.perf_counter() < end:
        ratios.append(seconds(function) / seconds(other))
    return statistics.median(ratios)


def time_on_gpu(benchmark, function, operands=tuple, rounds=7):
    """Wall time between two synchronisations. ``operands`` makes the arguments of each run."""
    import cupy

    results = []  # so that freeing a result is not timed

    def setup():
        results.clear()
        arguments = operands()
        cupy.cuda.runtime.deviceSynchronize()
        return arguments, {}

    def run(*arguments):
        results.append(function(*arguments))
        cupy.cuda.runtime.deviceSynchronize()

    benchmark.pedantic(run, setup=setup, rounds=rounds, warmup_rounds=2)
