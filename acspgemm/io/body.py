"""Read the entries of a Matrix Market file: count the checked blocks, and let SciPy parse."""

import re
from bisect import bisect_right
from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from acspgemm.io import pipes
from acspgemm.io.checking import Block, check_blocks
from acspgemm.io.errors import FileFault
from acspgemm.io.header import Header, format_header
from acspgemm.io.spelling import Commas
from acspgemm.io.text import Text

_SCIPY_FAULT = re.compile(r"Line (\d+): (.*)")


class Body:
    """The lines after the size line."""

    def __init__(self, text: Text, header: Header) -> None:
        self._text = text
        self._header = header
        self._first_entries: list[int] = []
        self._places: list[tuple[int, range | np.ndarray]] = []  # first line, and entries' lines
        self._negative: list[np.ndarray] = []

    def read_coordinates(self) -> coo_array:
        """Return the entries in the order listed."""
        return self._parse(*self._header.shape, self._header.entries)

    def read_array(self) -> np.ndarray:
        """Return the values in the order listed."""
        # As one row, because SciPy divides by the number of rows.
        values = self._parse(1, self._header.entries).ravel()
        if self._negative:
            # SciPy adds an array's values to zeros, which turns -0 into 0.
            parts = values.view(np.float64)
            parts[np.concatenate(self._negative) & (parts == 0)] = -0.0
        return values

    def line_of(self, entry: int) -> int:
        block = bisect_right(self._first_entries, entry) - 1
        first_line, entry_lines = self._places[block]
        return first_line + int(entry_lines[entry - self._first_entries[block]])

    def _parse(self, *sizes: int) -> Any:
        header = self._header
        plain_header = format_header(header.layout, header.field, "general", *sizes)
        try:
            with closing(self._checked_blocks()) as blocks:
                return pipes.parse(plain_header, blocks)
        except (ValueError, OverflowError) as error:
            if not (fault := _SCIPY_FAULT.match(str(error))):
                raise
            line = int(fault[1]) - plain_header.count(b"\n") + header.size_line
            raise FileFault(_range_fault(fault[2], header), line) from None

    def _checked_blocks(self) -> Generator[bytes, None, None]:
        text, header = self._text, self._header
        commas = Commas()
        with closing(check_blocks(text, header)) as blocks:
            while True:
                with text.placing_faults():
                    if not (block := next(blocks, None)):
                        break
                commas.note(block.written, block.scan, text.lines)
                self._count(block)
                yield block.respelled
        if text.entries < header.entries:
            raise FileFault(
                f"too few entries: the file ends after {text.entries:,} of the "
                f"{header.entries:,} declared by the size line (line {header.size_line})",
                text.lines,
            )
        commas.check()

    def _count(self, block: Block) -> None:
        text, declared = self._text, self._header.entries
        if block.negative is not None:
            self._negative.append(block.negative)
        self._first_entries.append(text.entries)
        self._places.append((text.lines + 1, block.scan.entry_lines))
        text.lines += block.scan.lines
        text.entries += len(block.scan.entry_lines)
        if text.entries > declared:
            raise FileFault(
                f"more entries than declared: the size line has {declared:,}",
                self.line_of(declared),
            )


def _range_fault(scipy_cause: str, header: Header) -> str:
    """Explain SciPy's refusal of a well-formed line, where only a number's size can be wrong."""
    rows, cols = header.shape
    for axis, size in ("row", rows), ("column", cols):
        if scipy_cause.lower().startswith(axis):
            return (
                f"the {axis} index is outside 1 to {size}; Matrix Market counts from 1, so "
                "0-based indices need 1 added"
            )
    outside = f"an index is outside the shape {rows} x {cols}"
    if header.dtype.kind not in "iu":
        return outside
    wider = "'unsigned-integer' or 'real'" if header.field == "integer" else "'integer' or 'real'"
    cause = f"the value is outside the range of {header.dtype} and needs the field {wider}"
    return f"{cause}, or {outside}" if header.index_columns else cause
