"""Seeded products whose rows lie around the shipped limits, which small random ones never reach.

ACSPGEMM_SOAK sets how many, as a tenth of it.
"""

import os

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_same, pruned, random_values, scipy_product, with_rows

import acspgemm
from acspgemm.tuning import DEFAULT

LENGTHS = [1, 4, DEFAULT.merge_ways, 32, 128, 256, DEFAULT.share_crowded_above]
LENGTHS += [DEFAULT.tall_entries, DEFAULT.narrow_columns]
PRODUCTS = [
    DEFAULT.scattered_merge_products,
    DEFAULT.merge_products,
    DEFAULT.reference_products,
    DEFAULT.sort_products,
    DEFAULT.light_products,
    DEFAULT.patient_hash_walk,
    DEFAULT.hash_products,
    DEFAULT.twin_products,
    DEFAULT.least_crowded_work,
]


def near(rng, limits):
    return max(int(rng.choice(limits) * rng.choice([1, 1, 0.7, 1.4]) + rng.integers(-1, 2)), 1)


def matrix(rng, rows, length, width, dtype, cancelling):
    """Most rows have ``length`` entries. They may be twins, runs, unsorted, or beside a hub."""
    twins, length = rng.choice([1, 1, 2, 3, 5]), min(length, width)
    lengths = np.full(-(-rows // twins), length)
    if rng.random() < 0.4:
        lengths = np.where(rng.random(lengths.size) < 0.5, length, rng.integers(length + 1))
    span = min(length * rng.choice([1, 2, 10, 10**6]), width)
    if rng.random() < 0.2:
        lengths[rng.integers(lengths.size)] = min(span, 20 * length)
    order = rng.choice(["sorted"] * 4 + ["shuffled", "repeated"])
    pattern = with_rows(lengths, width, rng.integers(2**30), span=span, order=order)
    result = pattern[np.arange(rows) // twins]
    result.data = random_values(rng, result.nnz, dtype, cancelling)
    return result


def rule_for(rng, product):
    rule = [{}, {"top_k": near(rng, [1, 32, 256])}, {"threshold": 0}][rng.integers(3)]
    if not rule or rng.random() < 0.3:
        kept = rng.random(product.nnz) < rng.choice([0.01, 0.3, 1])
        mask = sp.csr_array((kept, product.indices, product.indptr), product.shape, copy=True)
        mask.eliminate_zeros()
        rule |= {"mask": mask, "complement": rng.random() < 0.2}
    return rule


@pytest.mark.parametrize("seed", range(int(os.environ.get("ACSPGEMM_SOAK", 100)) // 10))
def test_the_product_and_a_pruned_one_are_scipys(device, seed):
    rng = np.random.default_rng(seed)
    length, products = near(rng, LENGTHS), near(rng, PRODUCTS)
    rows = int(np.clip(rng.integers(300_000) // max(products, length), 2, 300))
    inner = length * int(rng.choice([1, 2, 8] if products < 5000 else [1, 2]))
    piece = max(products // length, 1)
    width = max(int(rng.choice([20, 500, DEFAULT.narrow_columns, 4000, 40_000, 10**6])), piece)
    kind = rng.choice(["f8", "f4"]), rng.random() < 0.5
    a, b = matrix(rng, rows, length, inner, *kind), matrix(rng, inner, piece, width, *kind)
    expected = scipy_product(a, b)
    assert_same(acspgemm.matmul(a, b, device="gpu", exact=not kind[1]), expected)
    rule = rule_for(rng, expected)
    assert_same(acspgemm.matmul(a, b, device="gpu", **rule), pruned(expected, **rule))
