"""The benchmark cases give SciPy's answer, and the same bits on every run. Nothing is timed."""

import cases
import pytest
from support import assert_same, scipy_product

import acspgemm
from acspgemm.tuning import DEFAULT
from matrices import generators

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")


def equal(first, second, arrays=("indptr", "indices", "data")):
    return all(cupy.array_equal(getattr(first, name), getattr(second, name)) for name in arrays)


@pytest.mark.parametrize("case", [*cases.NAMES, *generators.UNUSUAL])
def test_agreement(case, use_device):
    a, b = map(cases.to_gpu, cases.load(case))
    expected = scipy_product(*cases.load(case))
    exact = acspgemm.matmul(a, b, exact=True)
    assert_same(exact.get(), expected)

    first = acspgemm.explain(a, b)
    assert equal(first.result, exact, ("indptr", "indices"))
    assert equal(first.result, exact) or (
        first.rows["shared"] and cupy.allclose(first.result.data, exact.data, rtol=1e-12, atol=0)
    )
    del exact, expected
    assert all(equal(acspgemm.matmul(a, b), first.result) for _ in range(20))

    patterns = first.rows["hash table"]
    tiles = first.chunks - patterns
    use_device(
        most_pool_words=max(patterns // 2, DEFAULT.hash_words), most_new_tiles=tiles // 32 + 1
    )
    cramped = acspgemm.explain(a, b)
    assert equal(cramped.result, first.result)
    # Thread merges, references, sorts and dense chunks leave nothing in the pool.
    if first.chunks > 1000 and not first.merges["dense"]:
        assert cramped.restarts["pool full"] >= 5
    del first, cramped
    cupy.get_default_memory_pool().free_all_blocks()
