"""Where arrays are worked on, and moving them between the host and the GPU."""

import sys
from typing import Any

import numpy as np

from acspgemm.device import gpu
from acspgemm.device.base import Device
from acspgemm.engine import operands
from acspgemm.matrix import Array, Matrix
from acspgemm.options import checked_device


def choose_device(name: str, gpu_pays: bool) -> Device | None:
    """Return the GPU, or None for the CPU, for the ``device`` argument of a public function."""
    if checked_device(name) == "gpu" or (name == "auto" and gpu_pays and not gpu.missing_gpu()):
        return gpu.open_gpu()
    return None


def is_cupy_array(array: Any) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(array, cupy.ndarray)


def plain_array(given: Any) -> Array:
    """Return an array of CuPy or NumPy that is contiguous, and in this machine's byte order."""
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        raise ValueError("an array has masked elements; leave them out, or call filled() on it")
    array = given if is_cupy_array(given) else np.asarray(given)
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return array.astype(dtype, order="C", copy=False)


def moved(array: Array | None, device: Device | None, name: str = "an array") -> Array:
    """Return a plain 1-D array on a device, or with None on the host."""
    if array is None:
        return None
    if is_cupy_array(array):
        return device.own(array, name) if device else gpu.open_gpu().download(array)
    return device.upload(array) if device else array


def placed(result: Array, to_gpu: bool) -> Array:
    return moved(result, gpu.open_gpu() if to_gpu else None)


def on_host(matrix: Matrix) -> Matrix:
    return operands.to_host(gpu.open_gpu(), matrix) if matrix.on_device else matrix


def on_gpu(matrix: Matrix) -> Matrix:
    return matrix if matrix.on_device else operands.to_device(gpu.open_gpu(), matrix)
