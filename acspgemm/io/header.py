"""The banner, the comments and the size line of a Matrix Market file."""

import re
from dataclasses import dataclass

import numpy as np

from acspgemm.io import limits
from acspgemm.io.errors import FileFault, quote
from acspgemm.io.text import BLANKS, Text, words_of

LAYOUTS = ("coordinate", "array")
SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")
FIELD_DTYPES: dict[str, np.dtype] = {
    "real": np.dtype(np.float64),
    "integer": np.dtype(np.int64),
    "unsigned-integer": np.dtype(np.uint64),
    "complex": np.dtype(np.complex128),
    "pattern": np.dtype(np.float64),
}

_BANNER_OR_DATA = re.compile(
    rb"\n(?=[^\n])[ \t\r]*(?:%%?matrixmarket[ \t]+(?:matrix|vector)\b|[^% \t\r\n])", re.IGNORECASE
)
_DATA = re.compile(rb"\n[ \t\r]*[^% \t\r\n]")
_COMMENT = re.compile(rb"[ \t\r]%.*")
_SIZE = re.compile(rb"\+?[0-9]{1,30}")
# NIST's reader takes 1,024 bytes as a line, with "% " and the line end. No character is cut in two.
_COMMENT_PIECE = re.compile(rb".{1,1021}(?![\x80-\xbf])|^$")
_EXAMPLE = "'%%MatrixMarket matrix coordinate real general'"


@dataclass(frozen=True)
class Header:
    layout: str
    field: str
    symmetry: str
    shape: tuple[int, int]
    entries: int
    size_line: int

    @property
    def dtype(self) -> np.dtype:
        return FIELD_DTYPES[self.field]

    @property
    def index_columns(self) -> int:
        return 2 if self.layout == "coordinate" else 0

    @property
    def value_columns(self) -> int:
        return {"pattern": 0, "complex": 2}.get(self.field, 1)


def read_header(text: Text) -> Header:
    banner = text.skip_to(_BANNER_OR_DATA)
    if banner is None:
        raise FileFault(f"no banner such as {_EXAMPLE}, and no data", 1)
    layout, field, symmetry = _parse_banner(banner, text.lines)
    sizes = text.skip_to(_DATA)
    if sizes is None:
        raise FileFault("no size line: the file ends before it", text.lines)
    shape, entries = _parse_sizes(sizes, layout, symmetry, text.lines)
    limits.check_memory(shape, entries, text.lines)
    return Header(layout, field, symmetry, shape, entries, text.lines)


def format_header(layout: str, field: str, symmetry: str, *sizes: int, comment: str = "") -> bytes:
    lines = [f"%%MatrixMarket matrix {layout} {field} {symmetry}".encode()]
    for line in comment.splitlines():
        lines += [b"% " + piece for piece in _COMMENT_PIECE.findall(line.encode())]
    return b"\n".join([*lines, " ".join(map(str, sizes)).encode(), b""])


def conflict(layout: str, field: str, symmetry: str) -> str | None:
    """Say why a banner's words do not go together, if they do not."""
    if layout == "array" and field == "pattern":
        return "an array cannot be a pattern"
    if symmetry == "skew-symmetric" and field in ("pattern", "unsigned-integer"):
        return f"a skew-symmetric matrix has negative values, so it cannot be {field}"
    return None


def _parse_banner(text: bytes, line: int) -> tuple[str, str, str]:
    if not text.lstrip(BLANKS).startswith(b"%"):
        raise FileFault(
            f"no banner such as {_EXAMPLE} before {quote(text)}; the file must be ASCII or "
            "UTF-8 text, or have a name that ends in .gz, .bz2, .tar.gz or .npz",
            line,
        )
    if b"\r" in text.strip(BLANKS):
        raise FileFault("lines end in a bare carriage return; save them with LF or CRLF", line)
    banner = _COMMENT.sub(b"", text.strip(BLANKS)).lower()
    words = [word.decode("ascii", "replace") for word in words_of(banner)[1:]]
    if words[0] != "matrix":
        raise FileFault(f"the banner has {words[0][:40]!r}, and only a matrix can be read", line)
    if len(words) != 4:
        raise FileFault(f"the banner must have five words, as in {_EXAMPLE}", line)
    _, layout, field, symmetry = words
    field = "real" if field == "double" else field
    for word, known in (layout, LAYOUTS), (field, tuple(FIELD_DTYPES)), (symmetry, SYMMETRIES):
        if word not in known:
            raise FileFault(f"the banner has {word[:40]!r}, not one of {', '.join(known)}", line)
    if cause := conflict(layout, field, symmetry):
        raise FileFault(cause, line)
    return layout, field, symmetry


def _parse_sizes(text: bytes, layout: str, symmetry: str, line: int) -> tuple[tuple[int, int], int]:
    words = words_of(_COMMENT.sub(b"", text))
    names = "rows columns entries" if layout == "coordinate" else "rows columns"
    if len(words) != len(names.split()) or not all(map(_SIZE.fullmatch, words)):
        raise FileFault(
            f"no size line: expected '{names}' as whole numbers, found {quote(text)}", line
        )
    rows, cols, *declared = map(int, words)
    if max(rows, cols) >= 2**63:
        raise FileFault(f"the shape {rows} x {cols} does not fit 64-bit indices", line)
    if symmetry != "general" and rows != cols:
        raise FileFault(f"a {symmetry} matrix must be square, not {rows} x {cols}", line)
    if declared:
        return (rows, cols), declared[0]
    if symmetry == "general":
        return (rows, cols), rows * cols
    side = rows - 1 if symmetry == "skew-symmetric" else rows
    return (rows, cols), side * (side + 1) // 2
