"""Match one pattern against every line of a text at once.

A *mask* has one bit for each byte of the text, in 64-bit words. A mask of *cursors* holds at most
one bit in each line: how far that line has matched. A line that stops matching loses its cursor.
Adding the cursors to the mask of a class of bytes carries each past its run of that class, so a
step costs a few NumPy operations on an eighth of the text's size, however many lines there are.
"""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.uint64]

_FULL_WORD = np.uint64(2**64 - 1)


def pack(flags: np.ndarray) -> Mask:
    """Mark the bytes that are not zero. Their number must be a multiple of 64."""
    return np.packbits(flags, bitorder="little").view("<u8")


def unpack(mask: Mask) -> NDArray[np.bool_]:
    return np.unpackbits(mask.view(np.uint8), bitorder="little").view(np.bool_)


def among(chosen: Mask, candidates: Mask) -> NDArray[np.bool_]:
    """Return a flag for each bit of `candidates`: whether `chosen` has it too."""
    return unpack(chosen)[np.flatnonzero(unpack(candidates))]


def has_any(mask: Mask) -> bool:
    return bool(mask.max())  # three times as fast as `any`


def count(mask: Mask) -> int:
    return int(np.bitwise_count(mask).sum(dtype=np.uint32))


def advance(cursors: Mask) -> Mask:
    """Move every cursor on by one byte."""
    moved = cursors << np.uint64(1)
    moved[1:] |= cursors[:-1] >> 63
    return moved


def starts_after(separators: Mask) -> Mask:
    """Put a cursor on the first byte, and after each separator."""
    cursors = advance(separators)
    cursors[0] |= 1
    return cursors


def optional(cursors: Mask, members: Mask) -> Mask:
    """Step over one byte of a class, where there is one: ``x?``."""
    moving = cursors & members
    moved = cursors + moving
    moving >>= np.uint64(63)
    moved[1:] |= moving[:-1]
    return moved


class Run:
    """Steps over runs of one class of bytes, which must not include the line end."""

    def __init__(self, members: Mask) -> None:
        self.members = members
        self._others = ~members
        self._fills_a_word = members.max() == _FULL_WORD

    def one_or_more(self, cursors: Mask) -> Mask:
        """``x+``"""
        return self._step_over(cursors & self.members, self.members)

    def zero_or_more(self, cursors: Mask) -> Mask:
        """``x*``"""
        members = self.members
        return self._step_over(cursors, members) if has_any(cursors & members) else cursors

    def after_optional(self, cursors: Mask, first: Mask) -> Mask:
        """``(y x*)?``, where no cursor is on an ``x``"""
        return self._step_over(cursors, self.members | (cursors & first))

    def covered(self, starts: Mask) -> Mask:
        """Mark the bytes from each start to the end of its run, which may hold more starts."""
        return (self.members & ~self._carry(starts, self.members)) | starts

    def _step_over(self, cursors: Mask, members: Mask) -> Mask:
        moved = self._carry(cursors, members)
        moved &= self._others
        return moved

    def _carry(self, cursors: Mask, members: Mask) -> Mask:
        total = cursors + members
        carries = total < cursors
        if self._fills_a_word:
            # A word of ones passes on the carry that it receives.
            origins = np.where(total == _FULL_WORD, 0, np.arange(len(total)))
            carries = carries[np.maximum.accumulate(origins)]
        total[1:] += carries[:-1]
        return total
