"""Each accumulator, at the boundaries of its capacity."""

import numpy as np
import pytest
import scipy.sparse as sp
from support import DTYPES, assert_same, mixed_pair, random_values, scipy_product, with_rows

import acspgemm
from acspgemm.tuning import DEFAULT
from matrices.generators import band

cancelling = pytest.mark.parametrize("cancelling", [False, True])


def run(a, b, **options):
    report = acspgemm.explain(a, b, device="gpu", **options)
    assert_same(report.result, scipy_product(a, b))
    assert report.products == np.diff(b.indptr)[a.indices].sum()
    return report


def one_row(lengths, width, copies=1, **options):
    """Rows of A that each take every row of a B with these lengths."""
    b = with_rows(lengths, width, seed=1, **options)
    options.pop("span", None)
    return with_rows([len(lengths)] * copies, len(lengths), **options), b


def spread(products, pieces):
    return [len(piece) for piece in np.array_split(np.arange(products), pieces)]


@cancelling
@pytest.mark.parametrize("ways", range(2, DEFAULT.merge_ways + 2))
def test_a_thread_merges_a_few_rows(device, ways, cancelling):
    report = run(*one_row([5] * ways, 20, copies=64, cancelling=cancelling))
    assert report.rows["thread merge"] == (64 if ways <= DEFAULT.merge_ways else 0)


@pytest.mark.parametrize("beyond", [0, 1])
def test_thread_merges_end_at_their_products(device, beyond):
    report = run(*one_row(spread(DEFAULT.merge_products + beyond, 4), 10**5, copies=32))
    assert report.rows["sort" if beyond else "thread merge"] == 32


@cancelling
@pytest.mark.parametrize("beyond", [0, 1])
def test_one_entry_of_a_is_a_reference(device, beyond, cancelling):
    lengths = [DEFAULT.reference_products + beyond]
    report = run(*one_row(lengths, 10**5, copies=40, cancelling=cancelling))
    assert report.rows["reference"] == (0 if beyond else 40)


@cancelling
@pytest.mark.parametrize("width", [50_000, 2**24 - 1, 2**24, 2**30])
@pytest.mark.parametrize("products", [33, 64, 65, 128, 129, DEFAULT.sort_products])
def test_products_that_seldom_meet_are_sorted(device, products, width, cancelling):
    a, b = one_row(spread(products, 33), width, copies=3, cancelling=cancelling)
    b.indices[b.indptr[1:4] - 1] = width - 1
    assert run(a, b).rows["sort"] == 3


def test_the_sort_ends_at_its_products(device):
    assert run(*one_row(spread(DEFAULT.sort_products + 1, 20), 10**6)).rows["sort"] == 0


@cancelling
@pytest.mark.parametrize("entries", [9, 31, 32, 33, 100])
@pytest.mark.parametrize("width", [40, 700, 10**6])
def test_products_that_often_meet_are_hashed(device, entries, width, cancelling):
    a, b = one_row([20] * entries, width, copies=5, span=40, cancelling=cancelling)
    b.indices[:] = b.indices % 40 + np.repeat(np.arange(entries) % 3 * (width // 3 - 13), 20)
    assert run(a, b).rows["hash table"] == 5


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_a_pattern_of_several_levels(device, dtype):
    b = sp.vstack([with_rows([100], 10**7, seed=1, dtype=dtype)] * 9, format="csr")
    assert run(with_rows([9] * 3, 9, dtype=dtype), b).rows["hash table"] == 3


@pytest.mark.parametrize("beyond", [0, 1])
def test_a_row_that_outgrows_the_table_restarts_on_a_bitmap(device, beyond):
    words = DEFAULT.hash_words + beyond
    # The first rows of B meet often, so that the table does not give the row up early.
    parts = np.array_split(32 * np.arange(words), 8)
    b = sp.csr_array([np.bincount(part, minlength=32 * words) * 0.1 for part in parts[:1] + parts])
    report = run(with_rows([9], 9), b)
    assert report.restarts["wrong accumulator"] == report.rows["bitmap"] == beyond
    assert report.rows["hash table"] == 1 - beyond


@cancelling
@pytest.mark.parametrize(
    ("lengths", "width"),
    [
        ([30] * 30, 10**5),
        ([30] * 30, 2**30),
        ([3] * 700, 10**6),
        ([2000] * 12, 2000),
        ([3000] * 12, 20_000),
        ([200] * 150, 32 * DEFAULT.table_words),
        ([200] * 150, 32 * DEFAULT.table_words + 64),
        ([200] * 150, 10**9),
        ([20_000, 1, 0, 5], 10**6),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_rows_are_ranked_in_a_bitmap(use_device, lengths, width, dtype, cancelling):
    use_device(sort_cost=1e6)
    a, b = one_row(lengths, width, copies=2, dtype=dtype, cancelling=cancelling)
    assert run(a, b).rows["bitmap"] == 2


@cancelling
@pytest.mark.parametrize("width", [150_000, 2**20])
@pytest.mark.parametrize("products", [480, 512, 513, 1024, 1025, 1537, 2048, 2049, 3000])
def test_a_block_sorts_rows_of_scattered_products(device, products, width, cancelling):
    a, b = one_row(spread(products, 33), width, copies=2, cancelling=cancelling)
    b.indices[b.indptr[1:4] - 1] = width - 1
    b.indices[b.indptr[4:-1]] = 0
    assert run(a, b).rows["block sort"] == 2


@cancelling
@pytest.mark.parametrize("order", ["sorted", "repeated"])
def test_runs_of_a_block_sort_that_cross_its_warps(use_device, order, cancelling):
    use_device(sort_cost=0)
    a, b = one_row([3] * 1000, 10**6, copies=2, cancelling=cancelling, order=order)
    b.indices[::3] = 0
    b.indices[1::3] = np.arange(1000) // 70 + (order == "sorted")
    assert run(a, b).rows["block sort"] == 2


@pytest.mark.parametrize("beyond", [0, 1])
@pytest.mark.parametrize(("products", "column_bits"), [(512, 23), (513, 22), (1024, 22)])
def test_a_block_sort_ends_at_keys_of_32_bits(device, products, column_bits, beyond):
    a, b = one_row(spread(products, 33), 2**column_bits + beyond)
    b.indices[0], b.indices[-1] = 0, b.shape[1] - 1
    assert run(a, b).rows["bitmap" if beyond else "block sort"] == 1


def test_a_block_sorts_each_column_range_of_a_longer_row(device):
    report = run(*one_row([200] * 60, 10**6))
    assert report.rows["block sort"] == 1 < report.chunks


@cancelling
@pytest.mark.parametrize("pieces", [DEFAULT.merge_ways + 1, 32, 33])
@pytest.mark.parametrize(
    "products", [33, DEFAULT.small_sort_products, DEFAULT.small_sort_products + 1]
)
def test_the_shortest_sorted_rows_count_columns_that_meet(device, pieces, products, cancelling):
    a, b = one_row(spread(products, pieces), 10**6, copies=40, cancelling=cancelling)
    b.indices[b.indptr[:-1:2]] = 0
    assert run(a, b).rows["sort"] == 40


@cancelling
@pytest.mark.parametrize("unknowns", [2, 3, 7, 12])
def test_rows_of_b_with_the_same_columns(device, unknowns, cancelling):
    mesh = sp.kron(band(400 // unknowns, 4), np.ones((unknowns, unknowns)), format="csr")
    mesh.data = random_values(np.random.default_rng(0), mesh.nnz, float, cancelling)
    a = mesh.copy()
    a.indices[::17] = a.indices[::17] * 7 % a.shape[1]  # breaks some runs
    assert run(a, mesh).rows["hash table"]


@cancelling
@pytest.mark.parametrize(
    "length", [32 * DEFAULT.rotated_steps - 32, 32 * DEFAULT.rotated_steps - 31]
)
@pytest.mark.parametrize("room", [-(1 << 30), 1 << 20])
def test_long_pieces_with_and_without_room_for_bitmaps(use_device, length, room, cancelling):
    use_device(spare_bytes=room, least_range_products=10**6)
    a, b = one_row([length] * 300, 600, copies=3, cancelling=cancelling)
    assert run(a, b).rows["bitmap"] == 3


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("entries", [DEFAULT.merge_batch + 1, DEFAULT.long_merge_batch + 1])
def test_merged_rows_of_more_than_one_batch(device, entries, dtype):
    report = run(*one_row(spread(entries, 4), 10**6, copies=70, dtype=dtype))
    assert report.rows["thread merge"] == 70


def test_a_long_row_whose_columns_crowd_into_one_place(device):
    a, b = one_row([400] * 100, 10**9)
    b.indices[:] %= 30_000
    b.indices[-1] = 10**9 - 1
    b.sum_duplicates()
    assert run(a, b).rows["bitmap"] == 1


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_type_in_every_accumulator(tiny_device, dtype):
    rows = run(*mixed_pair(dtype=dtype), exact=True).rows
    rows += run(*one_row([60] * 9, 1000, dtype=dtype)).rows
    rows += run(*one_row([8] * 10, 10**5, dtype=dtype)).rows
    assert set(rows) == {"thread merge", "reference", "sort", "hash table", "bitmap", "block sort"}
    assert run(*mixed_pair(dtype=dtype, cancelling=True)).rows["shared"]


@cancelling
@pytest.mark.parametrize("order", ["shuffled", "repeated"])
@pytest.mark.parametrize("width", [70, 3000, 10**6])
def test_unsorted_and_duplicated_operands(tiny_device, order, width, cancelling):
    run(*mixed_pair(width=width, order=order, cancelling=cancelling), exact=not cancelling)


@pytest.mark.parametrize("length", [64, 65, 256, 257, 1025])
def test_unsorted_rows_at_the_lengths_of_the_sort_passes(device, length):
    run(*one_row([length, 3, length - 1], 900, order="repeated"))


def test_a_gpu_with_little_shared_memory(device):
    device.shared_bytes = 64 << 10
    run(*one_row([900] * 12, 20_000, dtype=complex))
