"""Counting a call's device memory, and refusing what does not fit."""

import math
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from acspgemm.matrix import Array
from acspgemm.report import size_text


class OutOfMemory(MemoryError):
    """A request for device memory that cannot be met. ``excess`` is its size over the room left."""

    def __init__(self, message: str, excess: float = 2.0) -> None:
        super().__init__(message)
        self.excess = excess


def refusal(wanted: int, held: int, total: float, what: str) -> OutOfMemory:
    return OutOfMemory(
        f"the product needs at least {size_text(held + wanted)} of GPU memory, "
        f"but {what} is {size_text(total)}",
        wanted / max(total - held, 1),
    )


class Meter:
    """The bytes that one call holds on the device, and their peak."""

    def __init__(self, limit: float | None) -> None:
        self.limit = limit
        self.held = self.peak = 0

    def admit(self, nbytes: int) -> None:
        if self.limit is not None and self.held + nbytes > self.limit:
            raise refusal(nbytes, self.held, self.limit, "memory_limit")
        self.peak = max(self.peak, self.held + nbytes)

    def room(self) -> float:
        return math.inf if self.limit is None else self.limit - self.held

    @contextmanager
    def allowing(self, nbytes: float) -> Iterator[None]:
        """Refuse more than ``nbytes`` beyond what is held now."""
        limit = self.limit
        self.limit = min(self.held + nbytes, limit or math.inf)
        try:
            yield
        finally:
            self.limit = limit

    def hold(self, array: Array) -> Array:
        self.held += array.nbytes
        weakref.finalize(array, self._release, array.nbytes).atexit = False
        return array

    def _release(self, nbytes: int) -> None:
        self.held -= nbytes
