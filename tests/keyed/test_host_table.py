"""The host's table of keys, beside pandas."""

import numpy as np
import pandas as pd
import pytest

from acspgemm import keyed, tuning
from acspgemm.keyed.host_table import HostNumbering

EXTREMES = [0, -1, -(2**63), 2**63 - 1]
KEYS = {
    "repeats": lambda rng: rng.integers(-300, 300, 2000),
    "ascending": lambda rng: np.arange(2000),
    "high bits": lambda rng: rng.integers(900, size=2000) << 53,
    "extremes": lambda rng: rng.choice([*EXTREMES, *rng.integers(2**62, size=40)], 2000),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(tuning, "HOST_KEY_BATCH", 150)


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("all_collide", [False, True])
def test_ids_do_not_depend_on_the_hash(monkeypatch, kind, all_collide):
    if all_collide:
        monkeypatch.setattr(
            HostNumbering, "_home", lambda _, slots, keys: np.full(keys.size, slots.size - 3)
        )
    keys, labels = KEYS[kind](np.random.default_rng(0))[:1000], keyed.Relabeler("cpu")
    distinct = pd.unique(keys)
    new = [labels.insert(part) for part in np.split(keys, [1, 1, 700])]
    np.testing.assert_array_equal(np.concatenate(new), distinct)
    asked = np.concatenate([keys, keys + 1, EXTREMES])
    np.testing.assert_array_equal(labels.lookup(asked), pd.Index(distinct).get_indexer(asked))


def test_an_interrupted_insert_adds_nothing(monkeypatch):
    labels, add = keyed.Relabeler("cpu"), HostNumbering._add
    labels.insert([9, 4])

    def add_until_interrupted(self, slots, size, keys):
        size = add(self, slots, size, keys)
        if 500 in keys:
            raise KeyboardInterrupt
        return size

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(HostNumbering, "_add", add_until_interrupted)
        labels.insert(np.arange(1000))
    assert (labels.lookup([0, 4, 9, 500]).tolist(), len(labels)) == ([-1, 1, 0, -1], 2)
    assert labels.insert([500, 4]).tolist() == [500]
