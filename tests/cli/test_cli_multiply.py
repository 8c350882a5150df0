import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from cli_support import A, B, S, Shell, assert_holds

import acspgemm
from acspgemm.cli.verification import IDENTICAL, ROUNDED, Mismatch, verify
from acspgemm.device.gpu import missing_gpu


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    return Shell(tmp_path, monkeypatch, capsys)


@pytest.mark.parametrize(
    ("operands", "expected"),
    [
        ("A.mtx B.mtx", A @ B),
        ("S.mtx", S @ S),
        ("A.mtx -t 1", A.T.tocsr() @ A),
        ("A.mtx -t 2", A @ A.T),
        ("B.mtx -t 1 A.mtx -t 2", B.T.tocsr() @ A.T),
        ("A.mtx S.mtx A.mtx -t 1", (A.T.tocsr() @ S).sorted_indices() @ A),
        ("A.mtx B.mtx --dtype float32", A.astype("f4") @ B.astype("f4")),
        ("A.mtx B.mtx --dtype bool", A.astype(bool) @ B.astype(bool)),
        ("A.mtx B.mtx --device cpu --exact --memory-limit 1GiB", A @ B),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_product(shell, operands, expected):
    out = shell.succeeds(f"multiply {operands} -o C.mtx --verify")
    assert_holds("C.mtx", expected)
    assert "on the CPU" in out and IDENTICAL in out and "written to C.mtx" in out


def test_json_and_npz(shell):
    facts = json.loads(shell.succeeds("multiply A.mtx B.mtx -o C.npz --dtype complex64 --json"))
    expected = A.astype("c8") @ B.astype("c8")
    np.testing.assert_array_equal(sp.load_npz("C.npz").toarray(), expected.toarray(), strict=True)
    assert (facts["shape"], facts["entries"]) == ([30, 25], expected.nnz)
    (step,) = facts["steps"]
    assert step["products"] == np.diff(B.indptr)[A.indices].sum()
    assert step["device"] == "cpu"


def test_the_output_may_be_an_operand(shell):
    shell.succeeds("multiply S.mtx -o S.mtx")
    assert_holds("S.mtx", S @ S)


def test_without_an_output_nothing_is_written(shell):
    assert "not saved" in shell.succeeds("multiply S.mtx")
    assert sorted(os.listdir()) == ["A.mtx", "B.mtx", "S.mtx"]


@pytest.mark.parametrize(
    ("size", "expected"),
    [("4GB", 4 * 10**9), ("512MiB", 2**29), ("1.5g", 15 * 10**8), ("1e6", 10**6), ("77", 77)],
)
def test_options_reach_the_product(shell, monkeypatch, size, expected):
    seen, explain = {}, acspgemm.explain
    monkeypatch.setattr(acspgemm, "explain", lambda a, b, **k: seen.update(k) or explain(a, b))
    shell.succeeds(f"multiply S.mtx --memory-limit {size} --exact --device gpu")
    assert seen == {"memory_limit": expected, "exact": True, "device": "gpu", "progress": True}


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("missing.mtx", 1, "missing.mtx: No such file"),
        ("A.mtx bad.mtx", 1, "bad.mtx, line 1: no banner"),
        ("B.mtx A.mtx", 1, "cannot multiply B.mtx (20 x 25) by A.mtx (30 x 20)"),
        ("A.mtx", 1, "try --transpose 2"),
        ("S.mtx -t 3", 2, "only 2 operands"),
        ("S.mtx --dtype int32", 1, "S.mtx: --dtype int32 cannot hold the value 0."),
        ("missing.mtx -o nowhere/C.mtx", 1, "nowhere/C.mtx: Its folder does not exist"),
        ("S.mtx -o .", 1, "folder"),
        ("", 2, "FILE"),
        ("S.mtx -t 0", 2, "from 1 up"),
        ("S.mtx --memory-limit lots", 2, "not a size"),
        ("S.mtx --memory-limit 0", 2, "not a size"),
    ],
)
def test_errors_are_one_line_and_keep_the_old_output(shell, arguments, status, cause):
    Path("bad.mtx").write_text("1 1 1\n")
    Path("C.mtx").write_text("old")
    assert cause in shell.fails(f"multiply -o C.mtx {arguments}", status)
    assert Path("C.mtx").read_text() == "old"


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1e300, "float32"),
        (1e-300, "complex64"),
        (1j, "float64"),
        (2**31, "int32"),
        (np.nan, "int64"),
    ],
)
def test_dtype_refuses_to_lose_a_value(shell, value, dtype):
    scipy.io.mmwrite("V.mtx", np.array([[value]]), symmetry="general")
    assert "cannot hold" in shell.fails(f"multiply V.mtx --dtype {dtype}")


def test_asking_for_a_missing_gpu(shell):
    if not missing_gpu():
        pytest.skip("there is a GPU")
    assert missing_gpu() in shell.fails("multiply S.mtx --device gpu")


def test_verify_stops_a_wrong_product(shell, monkeypatch):
    ran = acspgemm.explain(S, S)
    ran.result.data[0] = np.nextafter(ran.result.data[0], 9)
    monkeypatch.setattr(acspgemm, "explain", lambda *_, **__: ran)
    assert "differs from SciPy's" in shell.fails("multiply S.mtx --verify -o C.mtx")
    assert not Path("C.mtx").exists()

    ran = dataclasses.replace(ran, device="gpu")
    assert ROUNDED in shell.succeeds("multiply S.mtx --verify")
    shell.fails("multiply S.mtx --verify --exact")


@pytest.mark.parametrize(
    ("terms", "found", "verdict"),
    [
        ([1e16, 1, -1e16], 1.0, ROUNDED),
        ([1e16, 1, -1e16], 1e3, None),
        ([1.0, 2, 3], 0.0, None),
        ([np.nan, 2, 3], np.nan, IDENTICAL),
        ([1.0, 2, 3], np.nan, None),
        ([np.inf, 2, 3], 5.0, None),
        ([2**60, 2, 3], 2**60 + 4, None),
    ],
)
def test_verify_allows_regrouping_and_nothing_else(terms, found, verdict):
    left = sp.csr_array([terms])
    right = sp.csr_array(np.ones((3, 1), left.dtype))
    arguments = sp.csr_array([[found]]), left @ right, left, right, False
    if verdict:
        assert verify(*arguments) == verdict
    else:
        with pytest.raises(Mismatch, match=r"\(1, 1\)"):
            verify(*arguments)
