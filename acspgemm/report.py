"""What ``explain`` returns."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any


def size_text(nbytes: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if nbytes < 1024:
            return f"{nbytes:.4g} {unit}"
        nbytes /= 1024
    return f"{nbytes:,.1f} TiB"


@dataclass
class Report:
    """How a product ran.

    Attributes
    ----------
    result
        The product, as ``matmul`` returns it.
    device, device_name
        ``"gpu"`` or ``"cpu"``, and its model or its threads.
    seconds, stage_seconds
        The whole time, and the time of each stage. The stages wait for each other here, so the
        whole is a little more than ``matmul`` takes.
    products
        Scalar multiplications.
    rows
        Rows by accumulator. Each stretch of a shared row counts as a row too, unless its merge is
        dense.
    chunks
        Patterns and tiles in the pool, and chunks of shared rows.
    restarts
        Relaunches after a full pool, and rows that outgrew their accumulator.
    merges
        Shared rows by merge case.
    row_blocks
        The pieces in which the result was made.
    peak_bytes
        The most GPU memory that the call held, result included.
    """

    result: Any = None
    device: str = "cpu"
    device_name: str = ""
    seconds: float = 0.0
    stage_seconds: dict[str, float] = field(default_factory=dict)
    products: int = 0
    rows: Counter[str] = field(default_factory=Counter)
    chunks: int = 0
    restarts: Counter[str] = field(default_factory=Counter)
    merges: Counter[str] = field(default_factory=Counter)
    row_blocks: int = 1
    peak_bytes: int = 0
    _last_lap: float = field(default_factory=time.perf_counter, repr=False, compare=False)

    def lap(self, stage: str) -> None:
        """Count the time since the last lap toward ``stage``."""
        now = time.perf_counter()
        self.stage_seconds[stage] = self.stage_seconds.get(stage, 0.0) + now - self._last_lap
        self.seconds += now - self._last_lap
        self._last_lap = now

    def skip(self) -> None:
        """Leave out the time since the last lap."""
        self._last_lap = time.perf_counter()

    def forget_counts(self) -> None:
        """Start the counts again, after an attempt that did not fit."""
        self.products = self.chunks = 0
        self.rows, self.restarts, self.merges = Counter(), Counter(), Counter()

    def __str__(self) -> str:
        def counts(counter: Counter[str]) -> str:
            return ", ".join(f"{name} {n:,}" for name, n in counter.items() if n) or "none"

        if not self.device_name:
            return f"left to the operands' own library, in {1e3 * self.seconds:.3f} ms"
        lines = [
            f"{self.products:,} products in {1e3 * self.seconds:.3f} ms "
            f"on the {self.device.upper()} ({self.device_name})",
            *(f"  {name:18}{1e3 * time:10.3f} ms" for name, time in self.stage_seconds.items()),
            f"row blocks: {self.row_blocks:,}",
        ]
        if self.device == "gpu":
            lines += [
                f"rows: {counts(self.rows)}",
                f"chunks: {self.chunks:,}",
                f"restarts: {counts(self.restarts)}",
                f"merges: {counts(self.merges)}",
                f"peak memory: {size_text(self.peak_bytes)}",
            ]
        return "\n".join(lines)
