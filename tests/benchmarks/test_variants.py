"""Other types, layouts and sizes of the same products, and the start of a process."""

import os
import subprocess
import sys

import cases
import pytest

import acspgemm
from matrices import generators

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")


@pytest.fixture(scope="module", params=cases.NAMES)
def case(request):
    return request.param


@pytest.mark.parametrize("types", ["f4 i4", "c16 i4", "f8 i8"])
def test_types(benchmark, case, types):
    benchmark.group = f"types of {case}"
    usual = cases.on_gpu(case)
    retyped = [cases.retyped(matrix, *types.split()) for matrix in usual]

    def waiting(operands):
        return lambda: (acspgemm.matmul(*operands), cupy.cuda.runtime.deviceSynchronize())

    cases.time_on_gpu(benchmark, lambda: acspgemm.matmul(*retyped))
    benchmark.extra_info["over_float64"] = cases.time_ratio(waiting(retyped), waiting(usual))


def reversed_rows(matrix):
    lengths, result = cupy.diff(matrix.indptr), matrix.copy()
    rows = cupy.searchsorted(matrix.indptr, cupy.arange(matrix.nnz, dtype="i4"), "right") - 1
    order = 2 * matrix.indptr[rows] + lengths[rows] - 1 - cupy.arange(matrix.nnz)
    result.indices, result.data = matrix.indices[order], matrix.data[order]
    result.has_canonical_format = result.has_sorted_indices = False
    return result


LAYOUTS = {
    "unsorted": lambda a, b: (reversed_rows(a), reversed_rows(b)),
    "csc": lambda a, b: (a.tocsc(), b.tocsc()),
    "A.T @ A": lambda a, b: (a.T, a),
    "A @ A.T": lambda a, b: (a, a.T),
}


@pytest.mark.parametrize("library", ["acspgemm", "cupy"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(benchmark, case, layout, library):
    """Each run gets fresh copies, since CuPy sorts its operands in place."""
    benchmark.group = f"{layout} of {case}"
    a, b = LAYOUTS[layout](*cases.on_gpu(case))
    if cupy.diff(a.tocsc().indptr).astype(float) @ cupy.diff(b.tocsr().indptr).astype(float) > 1e9:
        pytest.skip("too many products for CuPy")
    multiply = acspgemm.matmul if library == "acspgemm" else lambda a, b: a @ b
    with cases.skipping_failures(library == "cupy"):
        cases.time_on_gpu(benchmark, multiply, lambda: (a.copy(), b.copy()), rounds=3)


GROWING = {
    "stencil": lambda n: generators.star_stencil(round(1000 * n**0.5), 2),
    "mesh": lambda n: generators.box_stencil(round(45 * n ** (1 / 3))),
    "graph": lambda n: generators.rmat(17 if n == 1 else 20, 4, seed=6, skew=0.45),
}


@pytest.mark.parametrize("size", [1, 10])
@pytest.mark.parametrize("kind", GROWING)
def test_growth(benchmark, kind, size):
    benchmark.group = f"growth of a {kind}"
    a = cases.to_gpu(generators.with_values(GROWING[kind](size), seed=0))
    benchmark.extra_info["products"] = acspgemm.explain(a, a).products
    cases.time_on_gpu(benchmark, lambda: acspgemm.matmul(a, a))


def test_a_small_product(benchmark):
    pattern = generators.uniform(1000, 1000, 8, seed=1)
    a, b = (cases.to_gpu(generators.with_values(pattern, seed)) for seed in (0, 1))
    cases.time_on_gpu(benchmark, lambda: acspgemm.matmul(a, b), rounds=500)


@pytest.mark.parametrize("memory_limit", [None, 1 << 30])
def test_row_blocks(benchmark, memory_limit):
    benchmark.group = "row blocks"
    options = {"memory_limit": memory_limit}
    benchmark.pedantic(acspgemm.matmul, cases.load("rmat20"), options, rounds=2, warmup_rounds=1)


FIRST_PRODUCT = """
import time, cupy, cupyx.scipy.sparse, acspgemm
from matrices import generators
a = cupyx.scipy.sparse.csr_matrix(generators.with_values(generators.rmat(14, 8, seed=1), seed=0))
start = time.perf_counter()
acspgemm.matmul(a, a)
print(time.perf_counter() - start)
"""


def test_the_first_product_of_a_process(benchmark, tmp_path):
    def first_product():
        environment = os.environ | {"ACSPGEMM_CACHE_DIR": str(tmp_path), "CUDA_CACHE_DISABLE": "1"}
        return float(
            subprocess.check_output([sys.executable, "-c", FIRST_PRODUCT], env=environment)
        )

    benchmark.extra_info["seconds_with_empty_cache"] = first_product()
    benchmark.extra_info["seconds_with_cache"] = benchmark.pedantic(first_product, rounds=1)
