"""The state of one product on a device, which the stages pass on."""

import ctypes
from typing import Any

import numpy as np

from acspgemm.device.base import STATUS_BYTES, Device
from acspgemm.device.layouts import cuda, packer
from acspgemm.device.sources import VALUE_VARIANTS, Kernel
from acspgemm.engine import conversion
from acspgemm.matrix import Array, Matrix, index_type
from acspgemm.report import Report

BYTE = np.dtype(np.uint8)
SHORT_STEPS = " STEP_LANES=8"
FLAT = " STEP_LANES=32 FLAT"
GAPLESS = " GAPLESS"
INT = index_type(wide=False)
SHARED_ROW_BYTES = ctypes.sizeof(cuda.SharedRow)
_pack_job, _ = packer(cuda.Job, "a", "mailbox")
_TOTALS = cuda.Status.entries.offset


def csr_view(device: Device, matrix: Matrix) -> Any:
    """The kernels' view of a matrix with int32 indices."""
    starts, columns, values = device.addresses(matrix)
    sizes = matrix.rows, matrix.width, matrix.columns.size
    return cuda.Csr(starts, starts + 4, columns, values, *sizes)


def output_view(device: Device, matrix: Matrix) -> Any:
    return cuda.Output(*device.addresses(matrix), matrix.offsets.itemsize == 8)


def segment_shift(rows: int) -> int:
    """Segments of ``2**shift`` rows cover ``rows + 1`` offsets."""
    return (rows // cuda.SEGMENTS | 0xFFF).bit_length()


def slot_bytes(dtype: np.dtype) -> int:
    """The shared memory for an entry of a block, which holds its column and then its sum."""
    return dtype.itemsize + 3 & -4


def floor_power_of_two(number: int) -> int:
    return 1 << (number >> 1).bit_length()


class Job:
    """``args`` is what the kernels take, and ``status`` the last copy of what they report."""

    __slots__ = (
        "a",
        "a_size",
        "args",
        "b",
        "b_rows",
        "b_size",
        "dense",
        "device",
        "hashing",
        "held",
        "is_nested",
        "merged",
        "offsets",
        "pattern_variant",
        "report",
        "rows",
        "scanned",
        "segments",
        "sorts_tiles",
        "spent",
        "status",
        "step_variant",
        "tile_variant",
        "tuning",
        "variant",
        "wide",
    )

    def __init__(
        self,
        device: Device,
        a: Matrix,
        b: Matrix,
        report: Report | None,
        rows: int | None = None,
        sharing: bool = False,
        statuses: tuple[int, int] = (0, 0),
    ) -> None:
        """Without the device's ``statuses`` the job makes its own, and can outlive a call."""
        self.device, self.report, self.a, self.b = device, report, a, b
        self.tuning = tuning = device.tuning
        self.rows = rows = a.offsets.size - 1 if rows is None else rows
        self.b_rows = b_rows = b.offsets.size - 1
        self.a_size = a_size = a.columns.size
        self.b_size = b_size = b.columns.size
        dtype = b.values.dtype
        self.variant, self.pattern_variant = VALUE_VARIANTS[dtype], ""
        self.step_variant = self.tile_variant = " STEP_LANES=32"
        self.dense: Any = None  # the owner of dense chunks
        self.merged: list[tuple[Array, Matrix]] = []
        self.status: Any = None
        self.offsets: Any = None  # their room
        self.wide = False  # the result is known to need int64 indices
        self.hashing = self.scanned = self.is_nested = False
        self.sorts_tiles = True
        self.spent = 0  # of `spare_bytes`

        status, stale = statuses
        most_shared = a_size // tuning.share_crowded_above if sharing else 0
        head, shared_bytes = 0 if status else STATUS_BYTES, most_shared * SHARED_ROW_BYTES
        owner, start = device.reserve(head + shared_bytes + 5 * rows)
        self.held = [owner]
        if not status:
            status = start
            device.clear(status, STATUS_BYTES)
        counts, shift = start + head + shared_bytes, segment_shift(rows)
        self.segments = (rows >> shift) + 1
        a_starts, a_columns, a_values = device.addresses(a)
        b_starts, b_columns, b_values = device.addresses(b)
        if a.columns.itemsize == 8:
            a_starts, a_columns, b_starts, b_columns = self._narrowed()
        self.args = args = cuda.Job()
        # fmt: off
        _pack_job(
            args, 0,
            a_starts, a_starts + 4, a_columns, a_values, rows, a.width, a_size,
            b_starts, b_starts + 4, b_columns, b_values, b_rows, b.width, b_size,
            counts, status + _TOTALS, rows, shift,
            status, counts + 4 * rows, start + head, most_shared,
            slot_bytes(dtype), report is not None, stale, device.mailbox,
        )
        # fmt: on

    def nested(self, a: Matrix, b: Matrix, rows: int | None = None) -> "Job":
        """A job whose result is scratch of this one."""
        job = Job(self.device, a, b, self.report, rows)
        job.is_nested, job.spent = True, self.spent
        return job

    def _narrowed(self) -> list[int]:
        """Return the addresses of int32 copies of operands that both have int64 indices."""
        arrays = self.a.offsets, self.a.columns, self.b.offsets, self.b.columns
        count = arrays[0].size + self.a_size + self.b_rows + 1 + self.b_size
        return conversion.convert_into(self.device, self.scratch(4 * count), INT, arrays)

    def scratch(self, nbytes: int) -> int:
        """Allocate memory that lives as long as the job, and return its address."""
        owner, address = self.device.reserve(nbytes)
        self.held.append(owner)
        return address

    def spare_bytes(self, earned: int = 0) -> int:
        """What is left for scratch that only saves time, within the memory promise and limit."""
        operands = (self.a_size + self.b_size) * (4 + self.b.values.itemsize)
        spare = self.tuning.spare_bytes + operands // 2 + earned - self.spent
        meter = self.device.meter
        return int(min(spare, meter.room() / 3)) if meter else spare

    def drop_pool(self) -> None:
        """Free the pool of patterns, which is the latest scratch."""
        self.held.pop()
        self.hashing, self.spent = False, self.spent - 8 * self.args.pool.capacity

    def forget_guess(self) -> None:
        """Free what stage 2 took, where stage 1 shows that it started in vain."""
        if self.hashing:
            self.drop_pool()
            if self.pattern_variant:
                self.held.pop()
                self.pattern_variant = ""

    def shared_chunks(self) -> int:
        return self.status.shared >> 32

    def read_status(self) -> Any:
        self.device.post(self.args.status, _TOTALS, self.segments)
        self.status = self.device.receive(cuda.Status)
        return self.status

    def restart(self) -> None:
        """Give the device the host's copy of the status, before a relaunch."""
        self.device.copy(self.args.status, ctypes.addressof(self.status), _TOTALS)
        if self.report:
            self.report.restarts["pool full"] += 1

    def spread_rows(self, kernel: Kernel, products: int, costliest: int = 1) -> int:
        """Return the blocks of a kernel whose warps each look for one kind among a few rows."""
        self.args.rows_per_group = self.rows_per_warp(products, costliest)
        return self.blocks_over_rows(kernel)

    def blocks_over_rows(self, kernel: Kernel) -> int:
        return -(-self.rows // (self.args.rows_per_group * kernel.threads >> 5))

    def rows_per_warp(self, products: int, costliest: int) -> int:
        """Rows that cost little together are worth few warps. Costly rows are often neighbours, so
        a warp takes few where some cost far more than most."""
        tuning, processors = self.tuning, self.device.processors
        least = tuning.least_warps_per_processor * processors
        if self.rows < 2 * least:
            return 1
        warps = min(products // tuning.warp_products, tuning.warps_per_processor * processors)
        by_count = self.rows // max(warps, least)
        if by_count < 4:
            return floor_power_of_two(by_count)
        by_cost = products // (tuning.longest_warps_per_processor * processors * costliest)
        return floor_power_of_two(min(by_count, max(by_cost, 2, 2048 // costliest), 32))

    def lap(self, stage: str) -> None:
        if self.report:
            self.device.synchronize()
            self.report.lap(stage)
