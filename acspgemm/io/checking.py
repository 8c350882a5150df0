"""Check and respell a file's blocks on several threads, ahead of the parser."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import partial

import numpy as np

from acspgemm import threads
from acspgemm.io import grammar
from acspgemm.io.ahead import map_ahead
from acspgemm.io.header import Header
from acspgemm.io.spelling import respell
from acspgemm.io.text import Text

# A check costs under half of a parse, so with fewer cores the parser's own thread keeps up.
_LEAST_CORES = 4
# More would only wait for the one thread that reads.
_MOST_CHECKERS = 8
# glibc follows sizes of up to 32 MiB.
_KEPT_BYTES = 31 << 20


@dataclass(frozen=True)
class Block:
    written: bytes  # with its comments blanked
    respelled: bytes
    scan: grammar.Scan
    negative: np.ndarray | None  # in an array of reals, which numbers have a minus sign


def check_blocks(text: Text, header: Header) -> Generator[Block, None, None]:
    """Yield the rest of the text. A fault counts lines from the start of its block."""
    # Having freed this much at once, glibc keeps the blocks' memory for reuse. Otherwise a new
    # process faults it in again for each block, and reads a fifth more slowly.
    np.empty(_KEPT_BYTES, np.uint8)
    # The limit on a compressed file's expansion needs the count of all entries so far.
    checkers, scale = share_out(1 if text.compressed else threads.available())
    blocks = iter(partial(text.take_block, scale), b"")
    return map_ahead(partial(_check, header=header), blocks, checkers)


def share_out(cores: int) -> tuple[int, int]:
    """Return how many threads check, and how many times the usual block each takes.

    A block takes the GIL about a hundred times whatever its size, so more threads get larger ones.
    """
    if cores < _LEAST_CORES:
        return 0, 1
    checkers = min(cores // 2, _MOST_CHECKERS)
    return checkers, checkers


def _check(text: bytes, header: Header) -> Block:
    written, classes = grammar.classify(text)
    scan = grammar.scan(written, classes, header)
    respelled = respell(written, classes, scan, header)
    has_signed_zeros = header.layout == "array" and header.dtype.kind in "fc"
    negative = grammar.negative_numbers(classes) if has_signed_zeros else None
    return Block(written, respelled, scan, negative)
