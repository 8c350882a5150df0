"""The speed and memory of the reader, the writer and the command's start.

    pytest tests/benchmarks/test_io_speed.py -s

The largest case needs 10 GB of disk and 8 GB of memory. ACSPGEMM_IO_ENTRIES sets another size.
"""

import os
import runpy
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from acspgemm.io import read, write

ROOT = Path(__file__).parents[2]
ENTRIES = int(os.environ.get("ACSPGEMM_IO_ENTRIES", 20_000_000))

QUIRKS = {
    "crlf": (b"\n", b"\r\n"),
    "tabs": (b" ", b"\t"),
    "blank-lines": (b"\n", b"\n\n"),
    "comment-lines": (b"\n", b"\n% \xe9\n"),
    "leading-plus": (b" ", b" +"),
    "d-exponents": (b"E", b"D"),
    "decimal-commas": (b".", b","),
}


@pytest.fixture(scope="module")
def matrix():
    rng = np.random.default_rng(0)
    side = ENTRIES // 10
    places = rng.integers(0, side, (2, ENTRIES), dtype=np.int32)
    return sp.csr_array((rng.standard_normal(ENTRIES), tuple(places)), shape=(side, side))


@pytest.fixture(scope="module")
def clean(matrix, tmp_path_factory):
    path = tmp_path_factory.mktemp("io") / "clean.mtx"
    scipy.io.mmwrite(path, matrix)
    yield path
    path.unlink()


@pytest.fixture
def scratch(tmp_path):
    path = tmp_path / "scratch.mtx"
    yield path
    path.unlink(missing_ok=True)


def record(benchmark, **figures):
    benchmark.extra_info.update(figures)
    print(f"\n{benchmark.name}:", ", ".join(f"{k} {v:.3g}" for k, v in figures.items()))


def seconds_of(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def ratio(benchmark, ours, scipys, rounds, reset=lambda: None):
    """Alternate the two, and return the median ratio of a pair. Best times are not compared, since
    on a shared machine either side can have one run that is far quicker than its others."""
    theirs = []

    def prepare():
        reset()
        # A virtual machine takes back idle memory, and whichever side touched it next would pay.
        np.ones(64 * ENTRIES, np.uint8)

    def setup():
        prepare()
        theirs.append(seconds_of(scipys))
        prepare()

    benchmark.pedantic(ours, setup=setup, rounds=rounds)
    times = benchmark.stats["data"]
    paired = float(np.median(np.divide(times, theirs)))
    record(benchmark, seconds=np.median(times), ratio=paired, of_best=min(times) / min(theirs))
    return paired


def scipy_read(path):
    return scipy.io.mmread(path, spmatrix=False).tocsr()


@pytest.mark.parametrize("order", ["rows", "columns"])
def test_read(benchmark, matrix, clean, scratch, order):
    path = clean
    if order == "columns":
        scipy.io.mmwrite(path := scratch, matrix.tocsc())
    assert ratio(benchmark, lambda: read(path), lambda: scipy_read(path), 11) <= 1.5


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_write(benchmark, matrix, scratch, format):
    matrix = matrix.asformat(format)

    def ours():
        write(scratch, matrix)

    def scipys():
        scipy.io.mmwrite(scratch, matrix)

    assert ratio(benchmark, ours, scipys, 25, lambda: scratch.unlink(missing_ok=True)) <= 1.2


@pytest.mark.parametrize("quirk", QUIRKS)
def test_read_with_a_quirk_on_every_line(benchmark, clean, scratch, quirk):
    with open(clean, "rb") as source, open(scratch, "wb") as target:
        target.write(source.readline())
        while block := source.read(1 << 20) + source.readline():
            target.write(block.replace(*QUIRKS[quirk]).replace(b"+-", b"-"))
    assert ratio(benchmark, lambda: read(scratch), lambda: scipy_read(clean), 2) <= 5


def test_ten_times_the_size(benchmark, matrix, scratch):
    def costs(matrix):
        scratch.unlink(missing_ok=True)
        found = {"write_seconds": seconds_of(lambda: write(scratch, matrix))}
        # This read also brings the file into the page cache, so both sizes are timed from there.
        tracemalloc.start()
        read(scratch)
        found["read_bytes"] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found | {"read_seconds": seconds_of(lambda: read(scratch))}

    usual = costs(matrix)
    large = benchmark.pedantic(costs, [sp.vstack([matrix] * 10, format="csr")], rounds=1)
    growth = {f"{name}_growth": large[name] / usual[name] for name in usual}
    record(benchmark, **large, **growth)
    assert growth["read_bytes_growth"] <= 11
    assert max(growth.values()) <= 20


def test_help(benchmark):
    command = [sys.executable, "-m", "acspgemm", "--help"]
    options = {"cwd": ROOT, "check": True, "stdout": subprocess.DEVNULL}
    benchmark.pedantic(subprocess.run, [command], options, rounds=9)
    record(benchmark, seconds=benchmark.stats["median"])
    assert benchmark.stats["median"] <= 0.3


def test_refusing_oversized_files(benchmark, tmp_path):
    oversized = runpy.run_path(ROOT / "tests/io/mtx_oversized.py")
    paths = list(oversized["oversized_files"](tmp_path))
    refusals = benchmark.pedantic(oversized["refusals_under_the_cap"], [paths], rounds=1)
    seconds = {path.name: refusal[1] for path, refusal in zip(paths, refusals, strict=True)}
    record(benchmark, **seconds)
    assert max(seconds.values()) <= 2
