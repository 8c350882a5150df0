"""Plain text with a line for each vertex or pair. Vertices count from 1, as in Matrix Market."""

import re
import sys
from array import array
from codecs import BOM_UTF8
from contextlib import nullcontext

import numpy as np

from acspgemm.cli import output
from acspgemm.cli.operands import name_of
from acspgemm.io.containers import packing_of

_PAIR = re.compile(rb"(\d{1,19})(?:\s*,\s*|\s+)(\d{1,19})")
_LINES_AT_ONCE = 1 << 16


def read_pairs(path: str, vertices: int) -> np.ndarray:
    """Return an (n, 2) array that counts from 0."""
    ends = array("q")
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        for number, line in enumerate((raw.removeprefix(BOM_UTF8).strip() for raw in file), 1):
            if not line or line.startswith((b"#", b"%")):
                continue
            pair = [*map(int, match.groups())] if (match := _PAIR.fullmatch(line)) else [0]
            if min(pair) < 1 or max(pair) > vertices:
                raise ValueError(
                    f"{name_of(path)}, line {number}: expected two vertices from 1 to "
                    f"{vertices:,}, not {line[:40].decode(errors='replace')!r}"
                )
            ends.extend(pair)
    return np.asarray(ends).reshape(-1, 2) - 1


def check_destination(path: str | None) -> None:
    if path and (path.lower().endswith(".mtx") or packing_of(path) != "plain"):
        raise ValueError(f"{path}: this result is plain text, so give it a name such as out.txt")
    output.check_destination(path)


def write(path: str, columns: list[np.ndarray]) -> None:
    with output.opened(path) as file:
        for first in range(0, len(columns[0]), _LINES_AT_ONCE):
            texts = (map(str, c[first : first + _LINES_AT_ONCE].tolist()) for c in columns)
            file.write("".join(" ".join(row) + "\n" for row in zip(*texts, strict=True)).encode())
