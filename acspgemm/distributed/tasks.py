"""What the workers hold and run."""

import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acspgemm import libraries, routing, threads
from acspgemm.device import gpu
from acspgemm.engine import operands
from acspgemm.engine.columns import is_too_wide, with_old_columns
from acspgemm.io.folders import FolderWriter
from acspgemm.matrix import Matrix
from acspgemm.options import Options

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # a tuple, whose size Dask can tell

# A block sizes itself to the GPU's free memory, so a worker's threads take turns.
_gpu_turn = threading.Lock()


@dataclass
class Part:
    """A block of A's rows, and the options with those rows of the mask."""

    number: int
    a: Matrix
    options: Options


@dataclass
class Shared:
    """What every block needs: B, and the form of the result."""

    b: Matrix
    names: np.ndarray | None  # the old numbers of B's columns, if it has new ones
    width: int
    kind: Any  # the result's class
    axis: int  # of the result, along which the blocks follow each other
    on_gpu: Matrix | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Workers pass this object to each other, and each uploads B for itself."""
        return {**vars(self), "on_gpu": None}

    def __sizeof__(self) -> int:
        return self.b.nbytes

    def multiply(self, part: Part) -> Matrix:
        """Multiply on the calling thread alone. ``"auto"`` takes the GPU wherever there is one."""
        options = part.options
        with threads.limited_to(1):
            if options.device == "cpu" or (options.device == "auto" and gpu.missing_gpu()):
                return routing.multiply(part.a, self.b, options, to_host=True)
            with _gpu_turn:
                return routing.multiply(part.a, self._uploaded(options), options, to_host=True)

    def _uploaded(self, options: Options) -> Matrix:
        if self.on_gpu is None:
            device = gpu.open_gpu()
            if is_too_wide(device, self.b):
                self.on_gpu = operands.to_device(device, self.b)
            else:
                self.on_gpu = operands.prepared(device, self.b, options.dtype)
                operands.put_in_order(device, self.on_gpu)
            device.synchronize()
        return self.on_gpu

    def as_scipy(self, rows: Matrix) -> Any:
        """Give a block, or the whole result, its class and its columns' own numbers."""
        shape = (self.width, rows.rows) if self.axis else (rows.rows, self.width)
        rows = with_old_columns(rows, self.names, self.width)
        return libraries.wrapped(self.kind, rows, shape)


def missing_gpu() -> str | None:
    return gpu.missing_gpu()


def hold(shared: Shared) -> Shared:
    """A copy, so that B leaves the GPU with this task's result, and not with the task."""
    return replace(shared)


def block_arrays(part: Part, shared: Shared) -> Arrays:
    return shared.multiply(part).arrays


def block_matrix(part: Part, shared: Shared) -> Any:
    return shared.as_scipy(shared.multiply(part))


def write_block(part: Part, shared: Shared, writer: FolderWriter) -> int:
    block = block_matrix(part, shared)
    writer.write(part.number, block)
    return block.nnz
