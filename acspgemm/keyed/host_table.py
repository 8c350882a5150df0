"""Numbering keys on the host, in a hash table that NumPy probes for many keys at once."""

import secrets

import numpy as np

from acspgemm import tuning

_EMPTY = np.iinfo(np.int64).max


class HostNumbering:
    """Takes the calls of ``key_table.Numbering``, with int64 keys and no device.

    A slot holds the id of its key, and a key whose slot is taken tries the next. Equal keys probe
    in step, so the first of them claims a slot for all, whatever the hash.
    """

    def __init__(self) -> None:
        self.size = 0
        self._keys = np.zeros(1, np.int64)  # by id, with room to grow
        self._slots: np.ndarray | None = None
        # Drawn afresh, so that no set of keys collides every time.
        self._factor = np.uint64(secrets.randbits(64) | 1)

    def insert(self, device: None, keys: np.ndarray) -> np.ndarray:
        """Return the new keys. The caller must not change them."""
        # After an interruption, the slots are rebuilt from the keys of earlier calls.
        slots, self._slots, size = self._slots, None, self.size
        for start in range(0, keys.size, tuning.HOST_KEY_BATCH):
            batch = keys[start : start + tuning.HOST_KEY_BATCH]
            if slots is None or size + batch.size > self._keys.size:
                slots = self._rebuilt(size, size + batch.size)
            size = self._add(slots, size, batch)
        new_keys = self._keys[self.size : size]
        self.size, self._slots = size, slots
        return new_keys

    def look_up(self, device: None, keys: np.ndarray) -> np.ndarray:
        if self._slots is None:
            self._slots = self._rebuilt(self.size, self.size)
        ids = np.empty(keys.size, np.int64)
        for start in range(0, keys.size, tuning.HOST_KEY_BATCH):
            part = slice(start, start + tuning.HOST_KEY_BATCH)
            ids[part] = self._find(self._slots, keys[part])
        return ids

    def _rebuilt(self, size: int, room: int) -> np.ndarray:
        """Return slots that hold the first ``size`` keys, and are half empty with ``room``."""
        known, room = self._keys[:size], 1 << room.bit_length()
        self._keys = np.concatenate([known, np.zeros(room - size, np.int64)])
        slots = np.full(2 * room, _EMPTY)
        for start in range(0, size, tuning.HOST_KEY_BATCH):
            self._add(slots, start, known[start : start + tuning.HOST_KEY_BATCH])
        return slots

    def _home(self, slots: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """The second product keeps evenly spaced keys from forming long runs of slots."""
        mixed = keys.view(np.uint64) * self._factor
        mixed ^= mixed >> 32
        mixed *= self._factor
        mixed >>= 65 - slots.size.bit_length()
        return mixed.view(np.int64)

    def _add(self, slots: np.ndarray, size: int, keys: np.ndarray) -> int:
        """Number the new ones of ``keys`` from ``size``, and return the size after them."""
        self._keys[size : size + keys.size] = keys
        claimed = np.full(keys.size, -1)
        ids, places, left = np.arange(size, size + keys.size), self._home(slots, keys), keys
        while ids.size:
            held = slots[places]
            free = np.flatnonzero(held == _EMPTY)
            wanted, bidders = places[free], ids[free]
            np.minimum.at(slots, wanted, bidders)
            held[free] = winners = slots[wanted]
            claimed[winners - size] = wanted
            on = np.flatnonzero(self._keys[held] != left)
            ids, places, left = ids[on], (places[on] + 1) & (slots.size - 1), left[on]
        firsts = np.flatnonzero(claimed >= 0)
        slots[claimed[firsts]] = np.arange(size, size + firsts.size)
        self._keys[size : size + firsts.size] = keys[firsts]
        return size + firsts.size

    def _find(self, slots: np.ndarray, keys: np.ndarray) -> np.ndarray:
        places = self._home(slots, keys)
        ids = held = slots[places]
        asking = np.arange(keys.size)
        while asking.size:
            on = np.flatnonzero((self._keys.take(held, mode="clip") != keys) & (held != _EMPTY))
            asking, places, keys = asking[on], (places[on] + 1) & (slots.size - 1), keys[on]
            ids[asking] = held = slots[places]
        ids[ids == _EMPTY] = -1
        return ids
