"""A bad file raises ValueError with its name, the line and the cause."""

import gzip
import io
import re
import sys
import threading

import numpy as np
import pytest
import scipy.sparse as sp
from mtx_oversized import BANNER, oversized_files, refusals_under_the_cap
from mtx_reference import read_bytes

from acspgemm.io import limits, read, text, write

REAL = "coordinate real general"
INTEGER = "coordinate integer general"


@pytest.mark.parametrize("block_bytes", [1, 1 << 20])
@pytest.mark.parametrize(
    ("banner", "body", "line", "cause"),
    [
        ("coordinate real", "1 1 0", 1, "five words"),
        ("coordinate quaternion general", "1 1 0", 1, "'quaternion'"),
        ("array pattern general", "1 1", 1, "cannot be a pattern"),
        (REAL, "% only a comment", 2, "no size line"),
        (REAL, "2 2", 2, "no size line"),
        (REAL, "2 -2 0", 2, "no size line"),
        (REAL, f"2 {2**63} 0", 2, "64-bit"),
        (REAL, f"2 2 {10**15}", 2, "more memory"),
        (REAL, f"{10**15} 2 0", 2, "more memory"),
        ("coordinate real symmetric", "2 3 0", 2, "square"),
        (REAL, "2 2 2|1 1 1", 3, "too few entries"),
        (REAL, "2 2 1|1 1 1||% c|2 2 2", 6, "more entries"),
        (REAL, "2 2 0|1 1 1", 3, "more entries"),
        ("array real general", "0 0|1", 3, "more entries"),
        (REAL, "2 2 1|1 1 1 4", 3, "extra column"),
        (REAL, "2 2 1|1 1", 3, "missing column"),
        (REAL, "2 2 1|1,1,1", 3, "missing column"),
        (REAL, "%|2 2 2||1 1 1|% c| |0 1 1", 8, "row index is outside 1 to 2.*0-based"),
        (REAL, "2 2 1|1 3 1", 3, "column index is outside 1 to 2"),
        (REAL, "2 2 1|1 4294967297 1", 3, "outside the shape"),
        (REAL, "2 2 1|1.0 1 1", 3, "row index '1.0'"),
        (REAL, "2 2 1|1 -1 1", 3, "column index '-1'"),
        *(
            (REAL, f"2 2 2|1 1 1|2 2 {word}", 4, "broken number")
            for word in [
                "1e",
                "1e+",
                "1.2.3",
                "1-2",
                "--1",
                ".",
                "e5",
                "0x1F",
                "50%",
                "1_0",
                "infi",
            ]
        ),
        (REAL, "2 2 2|1 1 1|2 2 1,250", 4, "ambiguous comma"),
        (REAL, "2 2 2|1 1 2,5|2 2 1.250", 3, "ambiguous comma"),
        (INTEGER, "1 1 1|1 1 1,000", 3, "ambiguous comma"),
        (INTEGER, "2 2 2|1 1 1|2 2 2.5", 4, "'2.5' is not an integer"),
        (INTEGER, "1 1 1|1 1 1.00000000000000000001", 3, "not an integer"),
        (INTEGER, "1 1 1|1 1 1e-400", 3, "not an integer"),
        (INTEGER, "1 1 1|1 1 nan", 3, "not an integer"),
        (INTEGER, f"1 1 1|1 1 {2**63}", 3, "range of int64"),
        (INTEGER, f"1 1 2|1 1 {2**62}|1 1 {2**62}", 4, "sum past the range"),
        ("coordinate unsigned-integer general", "1 1 1|1 1 -1", 3, "range of uint64"),
        ("coordinate real symmetric", "2 2 2|2 1 5|1 2 5", 4, "both triangles"),
        ("coordinate real skew-symmetric", "2 2 1|1 1 5", 3, "zeros on its diagonal"),
        ("coordinate integer skew-symmetric", f"2 2 1|2 1 {-(2**63)}", 3, "overflows"),
        ("array complex hermitian", "2 2|0 0|1 1|1 1", 5, "real diagonal"),
    ],
)
def test_message(tmp_path, monkeypatch, banner, body, line, cause, block_bytes, cores):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    path = tmp_path / "bad.mtx"
    path.write_text(f"%%MatrixMarket matrix {banner}|{body}|".replace("|", "\n"))
    with pytest.raises(ValueError, match=f"^{re.escape(str(path))}, line {line}: .*{cause}"):
        read(path)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no banner"),
        (b"1 1 1\n1 1 1\n", "no banner"),
        ((BANNER + b"1 1 0\n").decode().encode("utf-16"), "ASCII or UTF-8"),
        (gzip.compress(BANNER), r"ends in \.gz"),
        (BANNER.replace(b"\n", b"\r1 1 0\r"), "carriage return"),
        (BANNER.replace(b"matrix", b"vector"), "vector"),
    ],
    ids=["empty", "no banner", "UTF-16", "misnamed gzip", "bare CR", "vector"],
)
def test_not_matrix_market(data, cause):
    with pytest.raises(ValueError, match=f"line 1: .*{cause}"):
        read_bytes(data)


@pytest.mark.parametrize("bad", [b"0 1 1", b"1 1 x"])
@pytest.mark.parametrize("before", [10, 250_000])
def test_line_of_a_fault_in_a_large_file(bad, before, cores):
    good = b"1 1 0.5\n\n% note\n"
    data = BANNER + b"1 1 500001\n" + good * before + bad + b"\n" + good * (500_000 - before)
    with pytest.raises(ValueError, match=f"line {3 * before + 3}:"):
        read_bytes(data)


@pytest.mark.parametrize(("fifth", "cause"), [(b"1 1 1", "6: .*longer"), (b"1 1 x", "5: broken")])
def test_a_long_line_is_refused_in_its_turn(monkeypatch, cores, fifth, cause):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1)
    monkeypatch.setattr(limits, "LINE_BYTES", 100)
    lines = b"1 1 1", b"1 1 1", fifth, b" " * 200 + b"1 1 1"  # each fills a block
    with pytest.raises(ValueError, match=f"line {cause}"):
        read_bytes(BANNER + b"1 1 4\n" + b"".join(line.ljust(9) + b"\n" for line in lines))


@pytest.mark.parametrize("bad", [b"0 1 1", b"1 1 x", b"1 1 1\n1 1 1"])
def test_a_refusal_leaves_no_thread(monkeypatch, cores, bad):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 16)
    good, before = b"1 1 1\n" * 1_500_000, set(threading.enumerate())
    with pytest.raises(ValueError) as refusal:
        read_bytes(BANNER + b"1 1 3000001\n" + good + bad + b"\n" + good)
    assert set(threading.enumerate()) <= before, refusal


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".tar.gz", ".npz"])
def test_wrong_or_cut_packing(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write(path, sp.eye_array(500))
    whole = path.read_bytes()
    for data in whole[:-5], whole[: len(whole) // 2], BANNER + b"1 1 0\n":
        path.write_bytes(data)
        with pytest.raises(ValueError, match=re.escape(path.name)):
            read(path)


@pytest.mark.parametrize(
    "changes",
    [
        {"indices": [0, 9]},
        {"indices": [0.5, 1.0]},
        {"indptr": [0, 3, 2]},
        {"shape": [10**15, 2]},
        {"shape": [2]},
        {"format": "lil"},
        {"data": ["a", "b"]},
        {"data": np.array([1, None])},
    ],
    ids=str,
)
def test_invalid_npz(tmp_path, changes):
    arrays = dict(format="csr", shape=[2, 2], data=[1, 2], indices=[0, 1], indptr=[0, 1, 2])
    np.savez(tmp_path / "a.npz", **arrays | changes)
    with pytest.raises(ValueError, match=r"a\.npz: "):
        read(tmp_path / "a.npz")


def test_text_mode_and_missing_files(tmp_path):
    with pytest.raises(TypeError, match="binary"):
        read(io.StringIO())
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "missing.mtx")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_oversized_files_are_refused_within_2_gb(tmp_path):
    causes = oversized_files(tmp_path)
    refusals = refusals_under_the_cap(causes)
    for (path, cause), (message, _) in zip(causes.items(), refusals, strict=True):
        assert message.startswith(str(path)) and cause in message
