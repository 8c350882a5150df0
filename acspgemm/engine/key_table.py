"""A hash table on the device that sizes itself."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from acspgemm.device.base import Device
from acspgemm.device.layouts import cuda
from acspgemm.device.memory import OutOfMemory
from acspgemm.device.sources import C_TYPES, Kernel
from acspgemm.engine.compaction import Selection
from acspgemm.engine.job import BYTE, INT
from acspgemm.matrix import Array

CLEAR_SLOTS = Kernel("key_table.cu", "clear_slots", 256)
INSERT_KEYS = Kernel("key_table.cu", "insert_keys", 1024)
READ_CLAIMED = Kernel("key_table.cu", "read_claimed", 256)
MARK_FIRSTS = Kernel("key_table.cu", "mark_firsts", 256)
NUMBER_CLAIMED = Kernel("key_table.cu", "number_claimed", 256)
LOOK_UP = Kernel("key_table.cu", "look_up", 256)

_LONG = np.dtype(np.int64)
_SLOT_BYTES = 16
_MOST_KEYS = (2**32 - 1) // 3  # which take 2^31 slots


class KeyTable:
    """Keys with an aggregate each. ``op`` is named as in ``reduction.cuh``."""

    def __init__(self, device: Device, room: int, op: str, dtype: np.dtype = _LONG) -> None:
        self.op, self.dtype, self.size = op, dtype, 0
        if room > _MOST_KEYS:
            raise OutOfMemory(f"a table on the GPU holds at most {_MOST_KEYS:,} distinct keys")
        self.bits = max((room * 3 // 2).bit_length(), 4)
        self.room = 3 << self.bits >> 2
        self._slots = device.empty(_SLOT_BYTES * (2**self.bits + 1), BYTE)
        self._launch(device, CLEAR_SLOTS, cuda.KeyTable(count=2 << self.bits), _LONG)

    def _launch(self, device: Device, kernel: Kernel, args: Any, key: np.dtype) -> None:
        args.slots, args.bits = device.address(self._slots), self.bits
        blocks, shared_bytes = device.covering(args.count, kernel.threads), 0
        if args.near_bits:
            blocks, shared_bytes = min(blocks, device.processors), _SLOT_BYTES << args.near_bits
        variant = f"KEY={C_TYPES[key]} ITEM={C_TYPES[self.dtype]} OPERATION={self.op}"
        device.launch(kernel, blocks, args, variant, shared_bytes)

    def insert(
        self, device: Device, keys: Array, values: Array, repeats: bool, stride: int = 1
    ) -> Array | None:
        """Return the slots of the new keys, or None if the table overflowed and is of no use."""
        count = keys.size // stride
        claimed = device.empty(min(count, self.room - self.size), INT)
        status = device.zeros(ctypes.sizeof(cuda.TableStatus), BYTE)
        args = cuda.KeyTable(count=count, stride=stride, first_id=self.size, capacity=claimed.size)
        args.claimed, args.status, args.keys = map(device.address, (claimed, status, keys))
        args.values = 0 if values is None else device.address(values)
        if repeats:
            args.near_bits = ((device.shared_bytes - 4096) // _SLOT_BYTES).bit_length() - 1
        self._launch(device, INSERT_KEYS, args, keys.dtype)
        outcome = device.read(cuda.TableStatus, args.status)
        self.size += outcome.claimed
        return None if outcome.full else claimed[: outcome.claimed]

    def read(self, device: Device, claimed: Array, key: np.dtype) -> tuple[Array, Array]:
        keys, results = device.empty_entries(claimed.size, key, self.dtype)
        args = cuda.KeyTable(count=claimed.size)
        args.claimed, args.new_keys, args.results = map(device.address, (claimed, keys, results))
        self._launch(device, READ_CLAIMED, args, key)
        return keys, results

    def number(self, device: Device, claimed: Array, keys: Array) -> Array:
        """Give the new keys the next ids, in order of first appearance, and return them so."""
        firsts = Selection(device, keys.size, cleared=True)
        new_keys = device.empty(claimed.size, keys.dtype)
        args = cuda.KeyTable(firsts.view, count=claimed.size, first_id=self.size - claimed.size)
        args.claimed, args.new_keys = device.address(claimed), device.address(new_keys)
        self._launch(device, MARK_FIRSTS, args, keys.dtype)
        firsts.rank_marks()
        self._launch(device, NUMBER_CLAIMED, args, keys.dtype)
        return new_keys

    def look_up(self, device: Device, keys: Array) -> Array:
        ids = device.empty(keys.size, _LONG)
        args = cuda.KeyTable(count=keys.size, stride=1)
        args.keys, args.results = device.address(keys), device.address(ids)
        self._launch(device, LOOK_UP, args, keys.dtype)
        return ids


def survey(device: Device, keys: Array) -> tuple[int, bool]:
    """Guess from a sample how many keys are distinct, and whether some are common."""
    stride = keys.size // device.tuning.sampled_keys
    if stride < device.tuning.least_key_stride:
        return keys.size, True
    taken = keys.size // stride
    table = KeyTable(device, taken, "count")
    table.insert(device, keys, None, repeats=False, stride=stride)
    repeats = taken - table.size
    # Among `taken` keys drawn evenly from d, about taken**2 / 2d repeat another.
    distinct = max(table.size, taken * taken // (2 * repeats + 1))
    return min(distinct, keys.size, _MOST_KEYS), device.tuning.keys_per_repeat * repeats > taken


def aggregate(device: Device, keys: Array, values: Array, op: str) -> tuple[Array, Array]:
    """Return the distinct keys in any order, and their aggregates. Values have 64 bits."""
    room, repeats = survey(device, keys)
    while True:
        table = KeyTable(device, room, op, _LONG if values is None else values.dtype)
        if (claimed := table.insert(device, keys, values, repeats)) is not None:
            return table.read(device, claimed, keys.dtype)
        room = _grown(table.room, keys.size)


def _grown(room: int, enough: int) -> int:
    return max(min(8 * room, enough, _MOST_KEYS), room + 1)


class Numbering:
    """Ids for keys, in order of first appearance over many batches."""

    def __init__(self) -> None:
        self._batches: list[Array] = []
        self._table: KeyTable | None = None
        self.size = 0

    def insert(self, device: Device, keys: Array) -> Array:
        """Return the new keys. The caller must not change them."""
        distinct, repeats = survey(device, keys)
        room = self.size + distinct
        while True:
            # Until the batch is in, the table is no more than a draft.
            table, self._table = self._table, None
            if table is None or table.room < room:
                table = _rebuilt(device, self._batches, max(room, min(2 * self.size, _MOST_KEYS)))
            if (claimed := table.insert(device, keys, None, repeats)) is not None:
                break
            room = _grown(table.room, self.size + keys.size)
        new_keys = table.number(device, claimed, keys)
        if new_keys.size:
            self._batches.append(new_keys)
        self._table, self.size = table, table.size
        return new_keys

    def look_up(self, device: Device, keys: Array) -> Array:
        self._table = self._table or _rebuilt(device, self._batches, self.size)
        return self._table.look_up(device, keys)


def _rebuilt(device: Device, batches: Sequence[Array], room: int) -> KeyTable:
    """Each key's position among the batches is its id."""
    table = KeyTable(device, room, "first")
    if batches and table.insert(device, device.xp.concatenate(batches), None, False) is None:
        return _rebuilt(device, batches, 2 * table.room)
    return table
