"""Damage files at random. The reader must agree with an independent parser, or refuse."""

import os
import random

import mtx_reference
import pytest
import scipy.sparse as sp

from acspgemm.io import alphabet, read, text, write

MUTANTS = int(os.environ.get("ACSPGEMM_MUTANTS", 200))
SEEDS = {
    "coordinate real general": "4 5 5|1 1 1.5e+02|4 5 -.25|% note|2 2 7.|1 3 inf|3 1 +4D-1",
    "coordinate double symmetric": "3 3 3|1 1 0,5|3 1 -2,25|3 2 1e3",
    "coordinate integer skew-symmetric": "3 3 3|2 1 15|3 1 -9223372036854775807|3 2 1e2",
    "coordinate complex hermitian": "3 3 2|1 1 2.5 0|3 2 -1e-3 nan",
    "coordinate pattern general": "12 12 3|1 12|10 2|7 7",
    "array real general": f"2 2|0.{'1234567890' * 15}|-0|{' ' * 140}3e5|4",
    "array complex symmetric": "2 2|1 2|3.5 -4|0 6e1",
    "array integer general": "1 3|10|-20|+30",
}
PIECES = [
    *(bytes([byte]) for byte in b"0123456789  \n\n\t\r..,,++--eEdD%x_\0\x0b\x0c\x85\xa0\xff"),
    *(b"inf", b"nan", b"inity", b"e-3", b" % c", b"\n\n", b"99999999999999999999"),
]


def mutate(data, rng):
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.randint(0 if rng.random() < 0.1 else min(50, len(data)), len(data))
        lines = data.split(b"\n")
        line = rng.randrange(len(lines))
        data = rng.choice(
            [
                *[data[:at] + rng.choice(PIECES) + data[at:]] * 4,
                *[data[:at] + rng.choice(PIECES) + data[at + 1 :]] * 3,
                data[:at] + data[at + 1 :],
                data[:at],
                b"\n".join(lines[: line + 1] + lines[line:]),
            ]
        )
    return data


@pytest.mark.parametrize("banner", SEEDS)
@pytest.mark.parametrize("sample_bytes", [3, 1 << 20])
def test_mutants_of_text(banner, sample_bytes, cores, monkeypatch):
    monkeypatch.setattr(alphabet, "SAMPLE_BYTES", sample_bytes)
    rng = random.Random(banner)
    seed = f"%%MatrixMarket matrix {banner}|{SEEDS[banner]}|".replace("|", "\n").encode()
    accepted = 0
    for _ in range(MUTANTS):
        data = mutate(seed, rng)
        monkeypatch.setattr(text, "BLOCK_BYTES", rng.choice([7, 1 << 20]))
        try:
            matrix = mtx_reference.read_bytes(data)
        except ValueError as error:
            assert str(error).startswith("<stream>, line "), data
            if not any(cause in str(error) for cause in ("ambiguous comma", "memory", "64-bit")):
                with pytest.raises(mtx_reference.Refused):
                    print(data, error, mtx_reference.parse(data))
            continue
        print(data)
        mtx_reference.assert_entries(matrix, *mtx_reference.parse(data))
        accepted += 1
    assert MUTANTS // 20 < accepted < MUTANTS


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".tar.gz", ".npz"])
def test_mutants_of_packed_files(tmp_path, suffix):
    rng = random.Random(suffix)
    original = sp.random_array((9, 9), density=0.3, rng=0, format="csr")
    path = tmp_path / f"a{suffix}"
    write(path, original)
    whole = path.read_bytes()
    for _ in range(MUTANTS // 4):
        data = bytearray(whole)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        path.write_bytes(data)
        try:
            matrix = read(path)
        except ValueError as error:
            assert str(error).startswith(str(path))
        else:
            mtx_reference.assert_same_bits(matrix, original)
