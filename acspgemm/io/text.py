"""Read a stream in blocks of whole lines, keeping count of the lines."""

import codecs
import io
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from acspgemm.io import limits
from acspgemm.io.errors import FileFault

# Larger blocks leave the cache, and those of 512 KiB take a fifth longer to check.
BLOCK_BYTES = 1 << 20
# How far to look for the end of a block's last line. Finishing a longer one costs a copy.
_USUAL_LINE_BYTES = 256

BLANKS = b" \t\r"
_WORD = re.compile(b"[^%s]+" % BLANKS)


def words_of(line: bytes) -> list[bytes]:
    return _WORD.findall(line)


def line_at(block: bytes, number: int) -> bytes:
    """Return one line of a block, counting from 0."""
    return block.split(b"\n", number + 1)[number]


class Text:
    """The unread part of a file. Whoever takes a block adds its lines and entries to the counts."""

    def __init__(self, stream: IO[bytes], compressed: bool, on_read: Callable[[int], None]) -> None:
        self.lines = 0
        self.entries = 0
        self.compressed = compressed
        self._stream = stream
        self._seeks_cheaply = not compressed and _is_disk_file(stream)
        self._on_read = on_read
        self._bytes_read = 0
        self._unread = b""

    def take_block(self, scale: int = 1) -> bytes:
        """Return the next lines, each with its line end, or nothing at the end of the file.

        They fill about `scale` times `BLOCK_BYTES`. A fault counts lines from the block's start.
        """
        if self._unread:
            block, self._unread = self._unread, b""
            return block
        if self.compressed:
            limits.check_expansion(self._bytes_read, self.entries, 0)
        block = self._read_lines(scale * BLOCK_BYTES)
        if not block:
            return b""
        if not self._bytes_read:
            block = block.removeprefix(codecs.BOM_UTF8)
        self._bytes_read += len(block)
        self._on_read(self._bytes_read)
        return block if block.endswith(b"\n") else block + b"\n"

    @contextmanager
    def placing_faults(self) -> Iterator[None]:
        """Turn a line of the first block that is not yet counted into a line of the file."""
        try:
            yield
        except FileFault as fault:
            raise FileFault(fault.cause, self.lines + (fault.line or 0)) from None

    def skip_to(self, start: re.Pattern[bytes]) -> bytes | None:
        """Return the next line that matches. `start` begins with the line end before it."""
        with self.placing_faults():
            while block := self.take_block():
                if match := start.search(b"\n" + block):
                    end = block.index(b"\n", match.start())
                    self.lines += block.count(b"\n", 0, end + 1)
                    self._unread = block[end + 1 :]
                    return block[match.start() : end]
                self.lines += block.count(b"\n")
        return None

    def _read_lines(self, size: int) -> bytes:
        """Read `size` bytes, and the rest of their last line."""
        stream = self._stream
        if self._seeks_cheaply:
            # Joining the rest to the block would copy it, so look for the line's end first.
            start = stream.tell()
            stream.seek(start + size)
            size += stream.read(_USUAL_LINE_BYTES).find(b"\n") + 1
            stream.seek(start)
        block = stream.read(size)
        if not block or block.endswith(b"\n"):
            return block
        rest = stream.readline(limits.LINE_BYTES)
        if len(rest) == limits.LINE_BYTES:
            line = block.count(b"\n") + 1
            raise FileFault(f"the line is longer than {limits.LINE_BYTES >> 20} MiB", line)
        return block + rest


def _is_disk_file(stream: IO[bytes]) -> bool:
    """A stream that unpacks is seekable too, but goes back by starting again."""
    raw = getattr(stream, "raw", None)
    return isinstance(raw, io.FileIO) and stat.S_ISREG(os.fstat(raw.fileno()).st_mode)
