"""The writer: exact values, files that others can read, and nothing lost on failure."""

import errno
import io
import os
import signal
import stat
import sys
import tarfile

import mtx_reference
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from mtx_reference import assert_same_bits, read_bytes

from acspgemm.io import formatting, read, write

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def written(matrix, **options):
    file = io.BytesIO()
    write(file, matrix, **options)
    return file.getvalue()


def random_bits(dtype):
    """A matrix whose values are random bit patterns, and the extremes of the dtype."""
    rng = np.random.default_rng(1)
    matrix = sp.random_array((40, 30), density=0.4, rng=rng, format="csr")
    values = np.frombuffer(rng.bytes(matrix.nnz * np.dtype(dtype).itemsize), dtype).copy()
    if values.dtype.kind in "fc":
        parts = values.view(values.real.dtype)
        parts[np.isnan(parts)] = np.nan
        limits = np.finfo(dtype)
        parts[:6] = -0.0, np.inf, -np.inf, np.nan, limits.smallest_subnormal, limits.max
    else:
        values[:2] = np.iinfo(dtype).max, np.iinfo(dtype).min + 1
        values[values == 0] = 1
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


@pytest.mark.parametrize("layout", ["coordinate", "array"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16", "i1", "u4", "i8", "u8"])
def test_round_trip_keeps_every_bit(dtype, layout, monkeypatch):
    monkeypatch.setattr(formatting, "BLOCK_ENTRIES", 97)
    matrix = random_bits(dtype)
    found = read_bytes(written(matrix, layout=layout))
    found.data = found.data.astype(dtype, casting="same_kind" if dtype != "u4" else "unsafe")
    assert_same_bits(found, matrix)


@pytest.mark.parametrize("suffix", [".mtx", ".txt", ".mtx.gz", ".mtx.bz2", ".tar.gz", ".npz"])
def test_packings(tmp_path, suffix):
    matrix, path = random_bits("f8"), tmp_path / f"a{suffix}"
    write(path, matrix)
    assert os.listdir(tmp_path) == [path.name]
    assert_same_bits(read(path), matrix)
    if suffix == ".npz":
        assert_same_bits(sp.load_npz(path), matrix)
    elif suffix != ".tar.gz":
        assert_same_bits(scipy.io.mmread(path, spmatrix=False).tocsr(), matrix)


@pytest.mark.parametrize(
    ("name", "member"),
    [("a.b.TGZ", "a.b/a.b.mtx"), ("a.mtx.tar.gz", "a/a.mtx"), (".tar.gz", "matrix/matrix.mtx")],
)
def test_an_archive_has_the_layout_of_suitesparse(tmp_path, name, member):
    write(tmp_path / name, [[1]])
    with tarfile.open(tmp_path / name) as archive:
        assert archive.getnames() == [member]


@pytest.mark.parametrize("layout", ["coordinate", "array"])
@pytest.mark.parametrize("symmetry", ["symmetric", "skew-symmetric", "hermitian"])
def test_symmetries(symmetry, layout, monkeypatch):
    monkeypatch.setattr(formatting, "BLOCK_ENTRIES", 20)
    half = sp.random_array((9, 9), density=0.4, rng=2, dtype=complex, format="csr")
    across = {"symmetric": half.T, "skew-symmetric": -half.T, "hermitian": half.T.conj()}
    matrix = half + across[symmetry]
    data = written(matrix, layout=layout, symmetry=symmetry)
    assert data.startswith(f"%%MatrixMarket matrix {layout} complex {symmetry}\n".encode())
    mtx_reference.assert_entries(matrix.sorted_indices(), *mtx_reference.parse(data))
    with pytest.raises(ValueError, match=symmetry):
        written(half, layout=layout, symmetry=symmetry)


def test_csc_is_listed_by_columns():
    matrix = sp.csc_array(([1, 2, 3, 4], [1, 0, 1, 0], [0, 3, 3, 4]), shape=(2, 3))
    assert written(matrix).splitlines()[1:] == [b"2 3 3", b"1 1 2", b"2 1 4", b"1 3 4"]
    assert matrix.indices.tolist() == [1, 0, 1, 0]
    assert_same_bits(read_bytes(written(matrix, layout="array")), sp.csr_array(matrix.toarray()))


def test_a_path_of_bytes_and_no_comment(tmp_path):
    path = tmp_path / "é.mtx.gz"
    write(os.fsencode(path), [[0, 2.5]], comment=None)
    assert scipy.io.mmread(path, spmatrix=False).toarray().tolist() == [[0, 2.5]]
    assert read(os.fsencode(path)).toarray().tolist() == [[0, 2.5]]


def test_pattern_and_comment():
    assert written([[0, 2.5], [0, 0]], pattern=True, comment="é\n\n1 1").decode() == (
        "%%MatrixMarket matrix coordinate pattern general\n% é\n% \n% 1 1\n2 2 1\n1 2\n"
    )


@pytest.mark.parametrize("comment", ["x" * 1021, "x" * 1022, "é行𝄞 " * 700], ids=len)
def test_no_line_is_longer_than_the_format_allows(comment):
    lines = written([[1]], comment=comment).splitlines(keepends=True)
    assert max(map(len, lines)) <= 1024
    assert "".join(line.decode()[2:-1] for line in lines if line.startswith(b"% ")) == comment
    assert (len(lines) == 4) == (len(comment) == 1021)


@pytest.mark.parametrize(
    ("value", "options", "words", "entry"),
    [
        (2.5, {"symmetry": "hermitian"}, "real symmetric", "1 1 2.5"),
        (2, {"symmetry": "hermitian"}, "integer symmetric", "1 1 2"),
        (2j, {"symmetry": "hermitian", "pattern": True}, "pattern symmetric", "1 1"),
        (np.uint64(2**63 - 1), {}, "integer general", "1 1 9223372036854775807"),
        (np.uint64(2**63), {}, "unsigned-integer general", "1 1 9223372036854775808"),
    ],
)
def test_the_banner_is_standard_if_the_values_allow(value, options, words, entry):
    expected = f"%%MatrixMarket matrix coordinate {words}\n1 1 1\n{entry}\n"
    assert written([[value]], **options).decode() == expected


def test_duplicates_are_summed_before_the_field_is_chosen():
    matrix = sp.csr_array((np.uint64([2**62, 2**62]), [0, 0], [0, 2]), shape=(1, 1))
    assert written(matrix).endswith(b"unsigned-integer general\n1 1 1\n1 1 9223372036854775808\n")


def test_a_nan_does_not_hide_a_lack_of_symmetry():
    with pytest.raises(ValueError, match="not symmetric"):
        written([[0, complex(1, np.nan)], [complex(2, np.nan), 0]], symmetry="symmetric")


@pytest.mark.parametrize("layout", ["coordinate", "array"])
@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (2, 2)])
def test_no_entries(shape, layout):
    assert_same_bits(read_bytes(written(sp.csr_array(shape), layout=layout)), sp.csr_array(shape))


def test_duplicates_are_summed_in_the_dtype_and_the_matrix_is_unchanged():
    matrix = sp.csr_array((np.ones(3, bool), [1, 0, 1], [0, 3]), shape=(1, 2))
    assert read_bytes(written(matrix)).toarray().tolist() == [[1, 1]]
    assert matrix.indices.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("name", "matrix", "options", "error", "cause"),
    [
        ("a.mtx", [1, 2], {}, ValueError, "2-D"),
        ("a.mtx", None, {}, TypeError, "sparse matrix or numbers"),
        ("a.mtx", [[1]], {"layout": "dense"}, ValueError, "layout must be"),
        ("a.mtx", [[1]], {"layout": "array", "pattern": True}, ValueError, "pattern"),
        ("a.mtx", [[1, 1]], {"symmetry": "symmetric"}, ValueError, "square"),
        ("a.npz", [[1]], {"comment": "x"}, ValueError, "do not apply"),
        ("missing/a.mtx", [[1]], {}, FileNotFoundError, r"missing.+a\.mtx"),
    ],
)
def test_refusals(tmp_path, name, matrix, options, error, cause):
    with pytest.raises(error, match=cause):
        write(tmp_path / name, matrix, **options)
    assert not os.listdir(tmp_path)


@posix_only
@pytest.mark.parametrize("name", ["a.mtx", "a.mtx.gz", "a.npz"])
def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path, name):
    import resource

    path = tmp_path / name
    path.write_bytes(b"old")
    matrix = sp.random_array((1000, 1000), density=0.13, rng=0)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    try:
        with pytest.raises(OSError, match=name) as raised:
            write(path, matrix)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert raised.value.errno == errno.EFBIG
    assert (os.listdir(tmp_path), path.read_bytes()) == ([name], b"old")


def test_ctrl_c_inside_scipys_writer_is_not_lost():
    class Interrupted(io.BytesIO):
        def write(self, data):
            if self.tell():  # after the header
                signal.raise_signal(signal.SIGINT)
            return super().write(data)

    # A shell's background job starts with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write(Interrupted(), random_bits("f8"))
    finally:
        signal.signal(signal.SIGINT, before)


@posix_only
def test_links_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target.mtx", tmp_path / "link.mtx"
    target.touch(0o600)
    link.symlink_to(target)
    write(link, [[3]])
    assert link.is_symlink() and read(target)[0, 0] == 3
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["A.npz", "A.mtx"])
@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array])
def test_a_broken_matrix_replaces_nothing(tmp_path, name, kind):
    (tmp_path / name).write_text("kept")
    matrix = kind(np.eye(3))
    matrix.indices[0] = 7
    with pytest.raises(ValueError, match="out of range"):
        write(tmp_path / name, matrix)
    assert (tmp_path / name).read_text() == "kept"


@pytest.mark.parametrize(
    ("name", "error"), [("A.mtx/", OSError), ("new/", OSError), ("A.mtx.XZ", ValueError)]
)
def test_a_name_that_means_something_else_is_refused(tmp_path, name, error):
    (tmp_path / "A.mtx").write_text("kept")
    with pytest.raises(error, match=name):
        write(f"{tmp_path}/{name}", np.eye(2))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
