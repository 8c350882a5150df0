"""Files that must be read, however they are spelled or packed."""

import bz2
import gzip
import io
import re
import tarfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from mtx_reference import assert_same_bits, read_bytes

from acspgemm.io import read, row_order, text

CLEAN = b"""%%MatrixMarket matrix coordinate real general
% a comment
3 4 5
1 1 1.5e+02
3 4 -2.25e-03
2 2 7
1 3 0.125
3 1 -4.0e+00
"""
DENSE = [[150, 0, 0.125, 0], [0, 7, 0, 0], [-4, 0, 0, -0.00225]]

QUIRKS = {
    "upper case": bytes.upper,
    "lower case": bytes.lower,
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "tabs": lambda data: data.replace(b" ", b"\t"),
    "padding": lambda data: data.replace(b" ", b"   ").replace(b"\n", b"  \n  "),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n\n \t\r\n"),
    "comment lines": lambda data: b"% title\n" + data.replace(b"\n", b"\n% 1 1 9,5\n"),
    "trailing comments": lambda data: data.replace(b"\n", b" % 5% more\n"),
    "other encodings": lambda data: data.replace(b"\n", b"\n%\xe9\x00\x93\xfa\xff\n"),
    "single percent": lambda data: data[1:],
    "leading plus": lambda data: re.sub(rb"(?<=\s)(?=\d)", b"+", data),
    "D exponents": lambda data: data.replace(b"e+", b"D+").replace(b"e-", b"d-"),
    "decimal commas": lambda data: data.replace(b".", b","),
    "bare fractions": lambda data: data.replace(b" 0.", b" ."),
    "no last line end": bytes.rstrip,
    "last line ends in a space": lambda data: data.rstrip() + b" ",
}


@pytest.mark.parametrize("block_bytes", [1, 23, 1 << 20])
@pytest.mark.parametrize("quirk", QUIRKS)
def test_quirk_gives_the_clean_matrix(quirk, block_bytes, cores, monkeypatch, tmp_path):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    (tmp_path / "a.mtx").write_bytes(data := QUIRKS[quirk](CLEAN))
    for matrix in read_bytes(data), read(tmp_path / "a.mtx"):
        assert type(matrix) is sp.csr_array
        np.testing.assert_array_equal(matrix.toarray(), DENSE)


@pytest.fixture(scope="module")
def large():
    """A matrix whose text spans several of our blocks and of SciPy's."""
    rng = np.random.default_rng(0)
    matrix = sp.random_array((3000, 2000), density=0.022, rng=rng, format="csr")
    matrix.data = rng.standard_normal(matrix.nnz) * 10.0 ** rng.integers(-9, 9, matrix.nnz)
    file = io.BytesIO()
    scipy.io.mmwrite(file, matrix)
    return matrix, file.getvalue().replace(b"E", b"e")


@pytest.mark.parametrize("quirk", QUIRKS)
def test_quirk_in_a_large_file(quirk, large, cores):
    matrix, data = large
    assert_same_bits(read_bytes(QUIRKS[quirk](data)), matrix)


@pytest.mark.parametrize("last", [b"+1 1 -1,5D2 % note", b"1\t1 -1.5e+2\r", b"1 1 -150 %"])
def test_quirk_on_the_last_line_alone(last):
    data = b"%%MatrixMarket matrix coordinate real general\n1 1 2001\n" + b"1 1 1\n" * 2000
    assert read_bytes(data + last)[0, 0] == 1850


def test_an_open_file_is_read_from_where_it_stands(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 23)
    (tmp_path / "a").write_bytes(b"other data\n" + CLEAN.replace(b" 7", b" " * 1000 + b"7"))
    with open(tmp_path / "a", "rb") as file:
        file.readline()
        np.testing.assert_array_equal(read(file).toarray(), DENSE)


@pytest.mark.parametrize(
    ("banner", "body", "expected"),
    [
        ("coordinate pattern general", "2 2 2|1 2|2 1", [[0.0, 1], [1, 0]]),
        ("coordinate pattern symmetric", "2 2 2|1 1|2 1", [[1.0, 1], [1, 0]]),
        ("coordinate real symmetric", "3 3 2|1 2 5|3 2 6", [[0.0, 5, 0], [5, 0, 6], [0, 6, 0]]),
        ("coordinate integer skew-symmetric", "2 2 2|2 1 3|1 1 0", [[0, -3], [3, 0]]),
        ("coordinate complex hermitian", "2 2 2|2 1 1 2|1 1 3 0", [[3, 1 - 2j], [1 + 2j, 0]]),
        ("coordinate complex symmetric", "2 2 1|2 1 1 2", [[0, 1 + 2j], [1 + 2j, 0]]),
        ("coordinate real general", "1 2 3|1 1 1|1 1 2|1 2 4", [[3.0, 4]]),
        ("coordinate real general", "1 3 3|1 3 1|1 1 2|1 2 4", [[2.0, 4, 1]]),
        (
            "coordinate real general",
            "1 3 3|1 1 -Infinity|1 2 NaN|1 3 +INF",
            [[-1e999, np.nan, 1e999]],
        ),
        ("coordinate real general", "1 3 3|1 1 1e999|1 2 1e-999|1 3 5e-324", [[1e999, 0, 5e-324]]),
        ("coordinate real general", "1 2 2|1 1 1,250|1 2 0,5", [[1.25, 0.5]]),
        ("coordinate integer general", "1 3 3|1 1 1e+05|1 2 -2.0|1 3 1.5D1", [[100000, -2, 15]]),
        ("coordinate integer general", "1 1 1|1 1 9007199254740993.0", [[2**53 + 1]]),
        ("coordinate unsigned-integer general", "1 1 1|1 1 18446744073709551615", [[2**64 - 1]]),
        ("coordinate real general", "2 1 0", [[0.0], [0]]),
        ("array double general", "2 3|1|2|3|0|5|6", [[1.0, 3, 5], [2, 0, 6]]),
        ("array integer symmetric", "2 2|1|2|3", [[1, 2], [2, 3]]),
        ("array real skew-symmetric", "3 3|1|2|3", [[0.0, -1, -2], [1, 0, -3], [2, 3, 0]]),
        ("array real skew-symmetric", "1 1", [[0.0]]),
        ("array complex hermitian", "2 2|1 0|2 3|4 0", [[1, 2 - 3j], [2 + 3j, 4]]),
        ("array real general", "0 3|", np.zeros((0, 3))),
    ],
)
def test_kinds_of_file(banner, body, expected):
    matrix = read_bytes(f"%%MatrixMarket matrix {banner}|{body}|".replace("|", "\n").encode())
    np.testing.assert_array_equal(matrix.toarray(), np.array(expected), strict=True)
    assert sp.csr_array(
        (matrix.data, matrix.indices, matrix.indptr), matrix.shape
    ).has_canonical_format


@pytest.mark.parametrize("piece_entries", [1, 2, 5, 100])
def test_entries_in_and_nearly_in_row_order(piece_entries, monkeypatch):
    monkeypatch.setattr(row_order, "PIECE_ENTRIES", piece_entries)
    rng = np.random.default_rng(piece_entries)
    for trial in range(150):
        places = np.sort(rng.choice(9 * 4, rng.integers(2, 20), replace=False))
        at = rng.integers(len(places) - 1)
        if trial % 3:  # repeat an entry, or swap two
            places[[at, at + 1]] = places[[at + 1, at if trial % 3 == 1 else at + 1]]
        listed = sp.coo_array((rng.random(len(places)), np.divmod(places, 4)), shape=(9, 4))
        assert (row_order.adopt(listed) is None) == bool(trial % 3)
        file = io.BytesIO()
        scipy.io.mmwrite(file, listed)
        assert_same_bits(read_bytes(file.getvalue()), listed.tocsr())


def test_columns_past_32_bits():
    matrix = read_bytes(CLEAN.replace(b"3 4", b"3 5000000000"))
    assert matrix.shape == (3, 5_000_000_000)
    assert matrix[2, 4_999_999_999] == -0.00225


@pytest.mark.parametrize(("suffix", "pack"), [(".GZ", gzip.compress), (".bz2", bz2.compress)])
def test_compressed(tmp_path, suffix, pack):
    path = tmp_path / f"a.mtx{suffix}"
    path.write_bytes(pack(CLEAN))
    np.testing.assert_array_equal(read(path).toarray(), DENSE)


def archive_of(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


@pytest.mark.parametrize(
    "members",
    [
        {"a/a_b.mtx": b"right-hand side", "a/a.mtx": CLEAN, "a/a_coord.mtx": b"coordinates"},
        {"a/a.rb": b"another format", "a/a.mtx": CLEAN},
        {"README": b"text", "._only.mtx": b"attributes", "only.mtx": CLEAN},
    ],
)
def test_archive(tmp_path, members):
    np.testing.assert_array_equal(read(archive_of(tmp_path / "a.tar.gz", members)).toarray(), DENSE)


def test_archive_with_no_clear_choice(tmp_path):
    with pytest.raises(ValueError, match=r"a\.tgz.*'x\.mtx', 'y\.mtx'"):
        read(archive_of(tmp_path / "a.tgz", {"x.mtx": CLEAN, "y.mtx": CLEAN}))


@pytest.mark.parametrize("names", [("a/a.rb", "a/a_b.mtx"), ("a/a_b.mtx", "a/a.rb")])
def test_a_right_hand_side_is_not_taken_for_the_matrix(tmp_path, names):
    with pytest.raises(ValueError, match=r"a\.tgz: 'a/a\.rb' is Rutherford-Boeing"):
        read(archive_of(tmp_path / "a.tgz", dict.fromkeys(names, CLEAN)))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia"])
def test_npz(tmp_path, format):
    original = sp.csr_matrix(np.float32(DENSE)).asformat(format)
    sp.save_npz(tmp_path / "a.npz", original)
    matrix = read(tmp_path / "a.npz")
    assert type(matrix) is sp.csr_array
    np.testing.assert_array_equal(matrix.toarray(), original.toarray(), strict=True)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(5, "Input/output error")])
def test_a_failure_of_the_source_is_raised_as_it_is(large, failure, cores):
    class Failing(io.BytesIO):
        def read(self, size):
            if self.tell() > 3_000_000:
                raise failure
            return super().read(size)

    with pytest.raises(type(failure)):
        read(Failing(large[1]))
