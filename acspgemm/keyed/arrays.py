"""Checking keys and values, and choosing where they are worked on."""

from typing import Any

import numpy as np

from acspgemm import placement, tuning
from acspgemm.device.base import Device
from acspgemm.matrix import Array

# Each operation's name in the kernels, its function in NumPy, and the kinds of value it takes.
OPERATIONS: dict[str, tuple[str, Any, str]] = {
    "sum": ("sum", np.add, "biufc"),
    "prod": ("prod", np.multiply, "biufc"),
    "min": ("min", np.minimum, "biuf"),
    "max": ("max", np.maximum, "biuf"),
    "count": ("count", None, ""),
    "and": ("bit_and", np.bitwise_and, "biu"),
    "or": ("bit_or", np.bitwise_or, "biu"),
}


def _vector(array: Any, name: str) -> Array:
    array = placement.plain_array(array)
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D, not of shape {array.shape}")
    return array


def checked_keys(keys: Any) -> Array:
    untyped = isinstance(keys, list | tuple | range) and not keys
    keys = _vector(np.zeros(0, np.int64) if untyped else keys, "keys")
    if keys.dtype.kind not in "iu" or keys.itemsize < 4:
        raise TypeError(f"keys must be 32- or 64-bit integers, not {keys.dtype}")
    return keys


def checked_values(values: Any, keys: Array, op: str) -> Array | None:
    """Return the values, or None for a count."""
    if op not in OPERATIONS:
        raise ValueError(f"op must be one of {', '.join(OPERATIONS)}, not {op!r}")
    if values is None:
        if op != "count":
            raise ValueError(f"op={op!r} needs values")
        return None
    values = _vector(values, "values")
    if values.size != keys.size:
        raise ValueError(f"there are {keys.size:,} keys but {values.size:,} values")
    if op != "count" and (values.dtype.kind not in OPERATIONS[op][2] or values.dtype.char in "egG"):
        raise TypeError(f"op={op!r} does not take values of type {values.dtype}")
    return None if op == "count" else values


def result_dtype(values: Array | None, op: str) -> np.dtype:
    """As in NumPy, sums and products of integers have 64 bits."""
    if values is None:
        return np.dtype(np.int64)
    if op in ("sum", "prod") and values.dtype.kind in "biu":
        return np.dtype(np.uint64 if values.dtype.kind == "u" else np.int64)
    return values.dtype


def choose_device(device: str, keys: Array) -> Device | None:
    """Return the GPU, or None for the CPU."""
    large = keys.size >= tuning.GPU_LEAST_KEYS
    return placement.choose_device(device, placement.is_cupy_array(keys) or large)


def placed_like(keys: Array, result: Array) -> Array:
    return placement.placed(result, placement.is_cupy_array(keys))
