"""SciPy's and PyAMG's own tests, from the installed packages, with their products on the device.

Every test that multiplies runs, slow ones included, but for PyAMG's `test_quadratic`. That one
depends on the unsorted order in which SciPy leaves a product. Whole modules are taken, so that the
tests of a new version run too. These launch no kernel, and are left out to save time:

- `test_sparsetools`, which calls SciPy's C++ routines on arrays of gigabytes;
- the slowest tests of sums, comparisons, slices and diagonals;
- most of the 64-bit tests, which repeat all of `test_base` at five choices of index width;
- the modules of `linalg` and `csgraph` that are not named below.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PRODUCTS = (
    "test_mu or mul or matmat or pow or dot or expm or test_inv or getrow or getcol"
    " or empty_arithmetic or zero_matrix_arithmetic or inplace_success or spsolve_triangular"
)
# A package and a -k expression. Parts take about a minute on the emulator, and xdist spreads them.
PARTS = {
    "scipy-formats": (
        "scipy.sparse.tests",
        f"not (64bit or sparsetools) and ({PRODUCTS})",
    ),
    "scipy-int64": (
        "scipy.sparse.tests",
        f"all_64 and ({PRODUCTS})",
    ),
    "scipy-algorithms": (
        "scipy.sparse.linalg scipy.sparse.csgraph",
        "(linsolve or svds or expm or matfuncs or matching)"
        " and not (test_expm_multiply_dtype or test_threads_parallel)",
    ),
    "pyamg-rootnode": ("pyamg", "rootnode"),
    "pyamg-aggregation": ("pyamg", "aggregation and not rootnode"),
    "pyamg-others": ("pyamg", "not (aggregation or rootnode or test_quadratic)"),
}

# Each part launches thousands. With none, it would only compare SciPy with itself.
LEAST_LAUNCHES = 500


@pytest.mark.parametrize("part", PARTS)
def test_their_tests_pass(part, tmp_path):
    packages, selection = PARTS[part]
    pytest.importorskip(packages.partition(".")[0])
    tests = Path(__file__).parents[1]
    command = [sys.executable, "-m", "pytest", "-p", "accelerated", "-p", "no:cacheprovider"]
    paths = os.pathsep.join(map(str, [tests, tests.parent]))
    done = subprocess.run(
        [*command, "-q", "--disable-warnings", "--pyargs", *packages.split(), "-k", selection],
        cwd=tmp_path,
        # Idle BLAS threads would spin on the cores of the other parts.
        env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert int(re.search(r"kernels launched: (\d+)", done.stdout)[1]) >= LEAST_LAUNCHES
