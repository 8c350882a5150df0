"""The commands that describe a product: info, bench and spy."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from cli_support import A, B, Shell

import acspgemm
from acspgemm.cli.verification import IDENTICAL
from acspgemm.device import gpu


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    return Shell(tmp_path, monkeypatch, capsys)


def test_info(shell):
    facts = json.loads(shell.succeeds("info A.mtx B.mtx --json"))
    lengths = np.count_nonzero(A.toarray(), axis=1)
    assert facts["operands"][0] == {
        "name": "A.mtx",
        "shape": [30, 20],
        "entries": 120,
        "dtype": "float64",
        "row_lengths": {
            "min": lengths.min(),
            "median": np.median(lengths),
            "mean": 4,
            "max": lengths.max(),
            "empty": np.sum(lengths == 0),
        },
    }
    assert facts["product"]["products"] == np.diff(B.indptr)[A.indices].sum()
    assert facts["product"]["estimated_entries"] == pytest.approx((A @ B).nnz, rel=0.2)
    assert "A.mtx @ B.mtx: 30 x 25" in shell.succeeds("info A.mtx B.mtx")


def test_info_on_a_matrix_that_has_no_square(shell):
    assert "A.mtx: 30 x 20, 120 entries" in shell.succeeds("info A.mtx")
    assert json.loads(shell.succeeds("info A.mtx --json"))["product"] is None
    assert "at most 2 files" in shell.fails("info A.mtx B.mtx S.mtx", 2)


@pytest.mark.parametrize("shape", [(0, 0), (3, 3)])
@pytest.mark.parametrize("command", ["multiply --verify", "info", "bench", "spy -o E.png"])
def test_matrices_without_entries(shell, command, shape):
    if command.startswith("spy"):
        pytest.importorskip("matplotlib")
    scipy.io.mmwrite("E.mtx", sp.coo_array(shape))
    shell.succeeds(f"{command} E.mtx")


def test_bench_on_the_cpu(shell):
    facts = json.loads(shell.succeeds("bench A.mtx B.mtx --repeat 2 --device cpu --json"))
    reference, ours, cusparse = facts["timings"]
    assert (reference["library"], ours["library"]) == ("SciPy", "acspgemm")
    assert ours["result"] == IDENTICAL
    assert cusparse["seconds"] is None and cusparse["result"].startswith("skipped")
    assert facts["entries"] == (A @ B).nnz and facts["stage_seconds"]


def fail_for_memory(a, b):
    raise MemoryError("no\nroom")


@pytest.mark.parametrize(
    ("cusparse", "result"),
    [
        (lambda a, b: a @ b, IDENTICAL),
        (lambda a, b: sp.csr_array((30, 25)), "wrong: the product differs"),
        (fail_for_memory, "failed: no room"),
    ],
)
def test_bench_gives_cusparse_a_time_only_for_a_right_answer(shell, monkeypatch, cusparse, result):
    class OnGpu:
        def __init__(self, matrix):
            self.get = lambda: matrix

        def __matmul__(self, other):
            return OnGpu(cusparse(self.get(), other.get()))

    def matmul(a, b, **options):
        return OnGpu(a.get() @ b.get()) if isinstance(a, OnGpu) else a @ b

    ran = acspgemm.explain(A, B)
    cupy = SimpleNamespace(
        get_default_memory_pool=lambda: SimpleNamespace(free_all_blocks=lambda: None),
        cuda=SimpleNamespace(Device=lambda: SimpleNamespace(synchronize=lambda: None)),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cupyx.scipy.sparse", SimpleNamespace(csr_matrix=OnGpu))
    monkeypatch.setattr(gpu, "missing_gpu", lambda: None)
    monkeypatch.setattr(acspgemm, "matmul", matmul)
    monkeypatch.setattr(acspgemm, "explain", lambda *_, **__: ran)
    *_, theirs, ours = json.loads(shell.succeeds("bench A.mtx B.mtx --json"))["timings"]
    assert theirs["result"].startswith(result)
    assert (theirs["seconds"] is not None) == (result == IDENTICAL)
    assert (ours["operands"], ours["result"]) == ("gpu", IDENTICAL)


def test_bench_on_a_gpu(shell):
    if reason := gpu.missing_gpu():
        pytest.skip(reason)
    facts = json.loads(shell.succeeds("bench A.mtx B.mtx --device gpu --json"))
    assert [timing["seconds"] is not None for timing in facts["timings"]] == [True] * 4


def test_spy_shows_one_entry_in_a_million_rows(shell):
    image = pytest.importorskip("matplotlib.image")
    pictures = []
    for row in 200_000, 700_000:
        lone = sp.coo_array(([1.0], ([row], [500_000])), shape=(10**6, 10**6))
        scipy.io.mmwrite("L.mtx", lone)
        shell.succeeds("spy L.mtx --no-product -o L.png")
        pictures.append(image.imread("L.png"))
    changed = np.abs(pictures[0] - pictures[1]).max(axis=2) > 0.5
    assert 8 <= changed.sum() <= 18


def test_spy_counts_every_entry_in_its_cell():
    pytest.importorskip("matplotlib")
    from acspgemm.cli.drawing import cell_counts

    matrix = sp.random_array((1001, 700), density=0.05, rng=0)
    counts, height, width = cell_counts(matrix.tocsr())
    expected = np.zeros_like(counts)
    np.add.at(expected, (matrix.row // height, matrix.col // width), 1)
    np.testing.assert_array_equal(counts, expected)


def test_spy_draws_the_operands_and_the_product(shell, monkeypatch):
    pytest.importorskip("matplotlib")
    from acspgemm.cli import drawing

    seen, draw = {}, drawing.draw
    monkeypatch.setattr(drawing, "draw", lambda panels: seen.update(panels) or draw(panels))
    shell.succeeds("spy A.mtx B.mtx -o AB.png")
    assert list(seen) == ["A.mtx", "B.mtx", "A.mtx @ B.mtx"]
    assert (seen["A.mtx @ B.mtx"] != A @ B).nnz == 0
    assert "must end in .png" in shell.fails("spy S.mtx -o A.mtx")


def test_spy_without_matplotlib(shell, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "acspgemm[plot]" in shell.fails("spy S.mtx -o S.png")
