"""``unique`` and ``Relabeler``."""

import threading
from typing import Any

import numpy as np

from acspgemm.device import gpu
from acspgemm.engine.key_table import Numbering
from acspgemm.keyed import arrays
from acspgemm.keyed.host_table import HostNumbering
from acspgemm.matrix import Array
from acspgemm.options import checked_device
from acspgemm.placement import moved


def unique(keys: Any, device: str = "auto") -> tuple[Array, Array]:
    """Return the distinct keys in order of first appearance, and each key's index among them.

    ``keys`` is a 1-D array of NumPy or CuPy, and the results live where it lives.

    Examples
    --------
    >>> from acspgemm import keyed
    >>> keyed.unique([7, 7, -2, 7])
    (array([ 7, -2]), array([0, 0, 1, 0]))
    """
    keys = arrays.checked_keys(keys)
    chosen = arrays.choose_device(device, keys)
    items = moved(keys, chosen)
    if chosen:
        numbering = Numbering()
        distinct, ids = numbering.insert(chosen, items), numbering.look_up(chosen, items)
    else:
        # Asked for the first places too, NumPy would take its slower, stable sort.
        ascending, places = np.unique(items, return_inverse=True)
        firsts = np.full(ascending.size, items.size)
        np.minimum.at(firsts, places, np.arange(items.size))
        order = np.argsort(firsts)
        distinct, ids = ascending[order], np.argsort(order)[places]
    return arrays.placed_like(keys, distinct), arrays.placed_like(keys, ids)


class Relabeler:
    """Gives keys the ids 0, 1, 2, ... in order of first appearance, over many batches.

    With ``device="auto"``, the first batch decides where the table lives.

    Examples
    --------
    >>> from acspgemm import keyed
    >>> labels = keyed.Relabeler()
    >>> labels.insert([7, 7, -2]), labels.insert([5, 7])
    (array([ 7, -2]), array([5]))
    >>> labels.lookup([5, 6, 7]), len(labels)
    (array([ 2, -1,  0]), 3)
    """

    def __init__(self, device: str = "auto") -> None:
        self._choice = checked_device(device)
        self._lock = threading.Lock()
        self._numbering: Numbering | HostNumbering | None = None
        self._place: int | None = None
        self._signs: set[str] = set()

    def __len__(self) -> int:
        return self._numbering.size if self._numbering else 0

    def insert(self, keys: Any) -> Array:
        """Add a batch, and return its new keys, in the order of their ids."""
        keys = arrays.checked_keys(keys)
        with self._lock:
            signs = self._signs_with(keys)
            if self._numbering is None:
                chosen = arrays.choose_device(self._choice, keys)
                self._place = chosen.number if chosen else None
                self._numbering = Numbering() if chosen else HostNumbering()
            device = self._device()
            new_keys = self._numbering.insert(device, _as_int64(moved(keys, device)))
            self._signs = signs
        return arrays.placed_like(keys, new_keys.astype(keys.dtype))

    def lookup(self, keys: Any) -> Array:
        """Return the id of each key, or -1 for one that was never inserted."""
        keys = arrays.checked_keys(keys)
        with self._lock:
            self._signs_with(keys)
            device = self._device()
            numbering = self._numbering or HostNumbering()
            ids = numbering.look_up(device, _as_int64(moved(keys, device)))
        return arrays.placed_like(keys, ids)

    def _signs_with(self, keys: Array) -> set[str]:
        signs = self._signs | ({keys.dtype.str[1:]} if keys.size else set())
        if "u8" in signs and signs & {"i4", "i8"}:
            raise TypeError("one Relabeler cannot take both uint64 and signed keys")
        return signs

    def _device(self) -> Any:
        if self._place is None:
            return None
        device = gpu.open_gpu()
        if device.number != self._place:
            raise ValueError(f"this Relabeler is on GPU {self._place}, not on GPU {device.number}")
        return device


def _as_int64(keys: Array) -> Array:
    return keys.view(np.int64) if keys.itemsize == 8 else keys.astype(np.int64)
