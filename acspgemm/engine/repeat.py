"""A sized product that is written again and again, with new values."""

from dataclasses import replace

import numpy as np

from acspgemm.device.base import Device
from acspgemm.device.layouts import cuda
from acspgemm.device.sources import C_TYPES, VALUE_VARIANTS
from acspgemm.engine import chunk_copy, merge, operands, pipeline, row_offsets
from acspgemm.engine.columns import compacted_on_device, is_too_wide, with_old_columns
from acspgemm.engine.conversion import converted
from acspgemm.engine.job import INT, Job, slot_bytes
from acspgemm.matrix import Array, Matrix
from acspgemm.options import Options


class _Pattern:
    """A private copy of a pattern in the kernels' form, and where its values come from."""

    def __init__(self, device: Device, matrix: Matrix, sort: bool) -> None:
        xp, numbers = device.xp, device.xp.arange(matrix.columns.size, dtype=INT)
        offsets, columns = xp.array(matrix.offsets), xp.array(matrix.columns)
        copy = replace(matrix, offsets=offsets, columns=columns, values=numbers, on_device=True)
        self.names = None
        if sort and is_too_wide(device, copy):
            copy, self.names = compacted_on_device(device, copy)
        self.matrix = operands.prepared(device, copy, INT)
        is_moved = bool(sort and operands.put_in_order(device, self.matrix).falls)
        self._order = self.matrix.values if is_moved or matrix.transposed else None

    def with_values(self, device: Device, values: Array, dtype: np.dtype) -> Matrix:
        if isinstance(values, np.ndarray):
            values = device.upload(values)
        values = converted(device, device.own(values, "an array of values"), dtype)
        if self._order is not None:
            values = values[self._order]
        return self.matrix.with_arrays(self.matrix.offsets, self.matrix.columns, values)


class Repeat:
    """Stages 1, 2 and 4 depend on the patterns alone, so they run once for each size of value."""

    def __init__(self, device: Device, a: Matrix, b: Matrix, options: Options) -> None:
        self._place, self._options = device.number, options
        self._a, self._b = _Pattern(device, a, sort=False), _Pattern(device, b, sort=True)
        self._width = b.meant_width
        self._jobs: dict[int, tuple[Job, Array]] = {}
        a, b = (
            pattern.with_values(device, device.zeros(x.columns.size, options.dtype), options.dtype)
            for pattern, x in ((self._a, a), (self._b, b))
        )
        self._sized(device, a, b)
        device.synchronize()

    def _sized(self, device: Device, a: Matrix, b: Matrix) -> tuple[Job, Array]:
        size = slot_bytes(b.values.dtype)
        if size not in self._jobs:
            job = pipeline.size(device, a, b, self._options)
            offsets = row_offsets.offsets(job)
            self._jobs[size] = self._at_rest(job), offsets
        return self._jobs[size]

    def _at_rest(self, job: Job) -> Job:
        """A job between calls holds no values."""
        job.a, job.b, job.merged, job.dense = self._a.matrix, self._b.matrix, [], None
        return job

    def multiply(self, device: Device, a_values: Array, b_values: Array, dtype: np.dtype) -> Matrix:
        if device.number != self._place:
            raise ValueError(f"this plan is on GPU {self._place}, not on GPU {device.number}")
        if dtype not in C_TYPES:
            raise ValueError(f"a plan on the GPU does not take {dtype}; make it with device='cpu'")
        a = self._a.with_values(device, a_values, dtype)
        b = self._b.with_values(device, b_values, dtype)
        job, offsets = self._sized(device, a, b)
        job.device, job.a, job.b, job.variant = device, a, b, VALUE_VARIANTS[dtype]
        job.args.a.values, job.args.b.values = device.address(a.values), device.address(b.values)
        try:
            if job.status.rows_of[cuda.SHARED]:
                merge.merge_shared_rows(job, keep_zeros=True, count=False)
            rooms = row_offsets.reserve_result(job)
            chunk_copy.copy_chunks(job)
            result = row_offsets.as_matrix(job, rooms)
        finally:
            self._at_rest(job)
        result.offsets = device.copied(offsets)
        return with_old_columns(result, self._b.names, self._width)
