"""Products beside cuSPARSE and SciPy. The results are grouped by case."""

import cases
import pytest

import acspgemm
from acspgemm.device import gpu
from matrices import generators


@pytest.fixture(scope="module", params=[*cases.NAMES, *generators.UNUSUAL])
def case(request):
    return request.param


@pytest.fixture
def pair(case, benchmark):
    benchmark.group = case
    return cases.load(case)


def nbytes(matrix):
    return matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes


@pytest.mark.gpu
def test_acspgemm(benchmark, case, pair):
    a, b = map(cases.to_gpu, pair)
    cases.time_on_gpu(benchmark, lambda: acspgemm.matmul(a, b))
    report = acspgemm.explain(a, b)
    scratch = report.peak_bytes - nbytes(report.result)
    allowed = 1.5 * (nbytes(a) + nbytes(b) + nbytes(report.result)) + (64 << 20)
    benchmark.extra_info.update(
        products=report.products,
        peak_bytes=report.peak_bytes,
        scratch_share=scratch / allowed,
        best_peer_ms=cases.peers().get(case, {}).get("best_ms"),
    )
    assert scratch <= allowed


@pytest.mark.gpu
def test_cusparse(benchmark, pair):
    import cupy

    a, b = map(cases.to_gpu, pair)
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        with cases.skipping_failures():
            entries = (a @ b).nnz
        if not entries:
            pytest.skip("cuSPARSE returns an empty matrix")
        benchmark.extra_info["peak_bytes"] = pool.total_bytes()
        cases.time_on_gpu(benchmark, lambda: a @ b, rounds=5)
    pool.free_all_blocks()


def test_host_operands(benchmark, pair):
    def on(device):
        return lambda: acspgemm.matmul(*pair, device)

    has_gpu = not gpu.missing_gpu()
    cases.time_on_host(benchmark, on("auto"), 3 if has_gpu else 1)
    if has_gpu:
        benchmark.extra_info["over_gpu"] = cases.time_ratio(on("auto"), on("gpu"), runs=1)
        benchmark.extra_info["over_cpu"] = cases.time_ratio(on("auto"), on("cpu"), runs=1)


@pytest.mark.gpu
def test_cupy_with_transfers(benchmark, pair):
    with cases.skipping_failures():
        cases.time_on_gpu(
            benchmark, lambda a, b: (cases.to_gpu(a) @ cases.to_gpu(b)).get(), lambda: pair, 2
        )


def test_scipy(benchmark, pair):
    a, b = pair
    if b.shape[1] > 10**8:
        pytest.skip("SciPy's scratch has a slot for each column")
    benchmark.pedantic(lambda: (a @ b).sort_indices(), rounds=1)
