"""Entries in a scattered order, which reach their rows in two passes."""

import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from support import assert_same, random_values

from acspgemm.io import buckets, read


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(buckets, "PIECE_ENTRIES", 64)


def scattered(height, entries, dtype=float, index=np.int32):
    rng = np.random.default_rng(0)
    coords = tuple(rng.integers(0, size, entries, dtype=index) for size in (height, 40))
    return sp.coo_array((random_values(rng, entries, dtype), coords), shape=(height, 40))


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", [float, complex, np.int64, np.uint64])
@pytest.mark.parametrize("entries", [2048, 2049, 20_000])
@pytest.mark.parametrize("height", [15, 1024, 1025, 100_000])
def test_two_passes_give_scipys_matrix(height, entries, dtype, index):
    listed = scattered(height, entries, dtype, index)
    expected, rows = listed.tocsr(), listed.row.copy()
    assert_same(buckets.to_csr(listed), expected)
    assert not np.array_equal(listed.row, rows), "one pass was taken"


def test_a_file_with_duplicates_in_any_order():
    listed, file = scattered(300, 5000), io.BytesIO()
    scipy.io.mmwrite(file, listed)
    assert_same(read(io.BytesIO(file.getvalue())), listed.tocsr())


def test_a_sum_that_wraps_keeps_its_line():
    listed = scattered(300, 5000)
    lines = [f"{row + 2} {col + 1} 1" for row, col in zip(*listed.coords, strict=True)]
    lines[10] = lines[4000] = f"1 1 {2**62}"
    text = "%%MatrixMarket matrix coordinate integer general\n301 40 5000\n" + "\n".join(lines)
    with pytest.raises(ValueError, match=r"line 4003: the duplicates at \(1, 1\)"):
        read(io.BytesIO(text.encode()))
