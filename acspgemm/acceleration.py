"""Taking over the sparse products of unchanged SciPy and CuPy programs."""

import importlib
import inspect
import numbers
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from typing import Any

import scipy

from acspgemm import blocked, libraries, routing, row_blocks, threads, tuning
from acspgemm.device import gpu
from acspgemm.product import engine_takes, matmul

_SCIPY_CLASSES = {"scipy.sparse._compressed": "_cs_matrix", "scipy.sparse._bsr": "_bsr_base"}
# CuPy 14.3 adds the second, for bools.
_CUPY_FUNCTIONS = {"spgemm", "_cupy_spgemm_int64"}


@dataclass(eq=False)
class _Request:
    thread: int
    min_products: float | None


_lock = threading.Lock()
_requests: list[_Request] = []
_originals: list[tuple[Any, str, Any]] = []


@contextmanager
def accelerate(min_products: float | None = None) -> Iterator[None]:
    """Send every sparse product of SciPy and CuPy in this process to `acspgemm.matmul`.

    It holds for all threads until the last ``with`` block ends. A thread follows its own innermost
    block, or else the latest one of any thread.

    Parameters
    ----------
    min_products
        Take the products of about this many multiplications or more, on the GPU if there is one.
        0 takes them all. By default, a product that SciPy would do faster is left to SciPy.

    Raises
    ------
    RuntimeError
        If this version of SciPy multiplies in a way that acspgemm does not know.

    Examples
    --------
    >>> import scipy.sparse, acspgemm
    >>> A = scipy.sparse.csr_array([[1, 2], [0, 3]])
    >>> with acspgemm.accelerate():
    ...     (A @ A).nnz
    3
    """
    if not (min_products is None or (isinstance(min_products, numbers.Real) and min_products >= 0)):
        raise ValueError(f"min_products must be a number from 0 up, not {min_products!r}")
    request = _Request(threading.get_ident(), min_products)
    try:
        with _lock:
            if not _originals:
                _install()
            _requests.append(request)
        yield
    finally:
        with _lock:
            if request in _requests:
                _requests.remove(request)
            while _originals and not _requests:
                setattr(*_originals.pop())


def _install() -> None:
    for module, name in _SCIPY_CLASSES.items():
        try:
            owner = getattr(importlib.import_module(module), name)
            known = [*inspect.signature(vars(owner)["_matmul_sparse"]).parameters]
        except (ImportError, AttributeError, KeyError):
            known = []
        if known != ["self", "other"]:
            raise RuntimeError(
                f"accelerate does not know how SciPy {scipy.__version__} multiplies: it has no "
                f"{name}._matmul_sparse(self, other). Upgrade acspgemm, or call acspgemm.matmul"
            )
        _replace(owner, "_matmul_sparse", _scipy_hook)
    if gpu.has_driver():
        with suppress(ImportError):
            cusparse = importlib.import_module("cupyx.cusparse")
            for name in _CUPY_FUNCTIONS & vars(cusparse).keys():
                _replace(cusparse, name, _cupy_hook)


def _replace(owner: Any, name: str, make_hook: Callable[[Any], Any]) -> None:
    original = getattr(owner, name)
    _originals.append((owner, name, original))
    setattr(owner, name, wraps(original)(make_hook(original)))


def _min_products() -> float | None:
    requests = _requests[::-1]
    own = [request for request in requests if request.thread == threading.get_ident()]
    return (own or requests)[0].min_products if requests else float("inf")


def _scipy_hook(original: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def hook(self: Any, other: Any) -> Any:
        least = _min_products()
        most = self.nnz * other.nnz
        if most < (tuning.GPU_LEAST_PRODUCTS if least is None else least):
            return original(self, other)
        if other.format not in ("csr", "csc") and self.format != "bsr" and other.ndim == 2:
            other = other.asformat(self.format)
        if not (engine_takes(self, other) and _is_worth_taking(self, other, least)):
            return original(self, other)
        return matmul(self, other, "auto" if least is None or gpu.missing_gpu() else "gpu")

    return hook


def _is_worth_taking(A: Any, B: Any, least: float | None) -> bool:
    if A.format == "bsr":
        return blocked.gpu_pays(A, B) if least is None else blocked.rough_products(A, B) >= least
    if least == 0:
        return True
    a, b = libraries.read_pair(A, B)
    products = routing.rough_products(a, b)
    if least and products < least <= tuning.GPU_LEAST_PRODUCTS:  # too few for a sample to show
        products = row_blocks.count_products(a, b)
    if least is not None:
        return products >= least
    if routing.is_worth_a_gpu(a, b, products) and not gpu.missing_gpu():
        return True
    return min(threads.available(), products // tuning.THREAD_PRODUCTS) >= tuning.THREADS_TO_WIN


def _cupy_hook(original: Callable[..., Any]) -> Callable[..., Any]:
    def hook(a: Any, b: Any, alpha: Any = 1) -> Any:
        taken = alpha == 1 and engine_takes(a, b) and a.format == b.format == "csr"
        if taken and blocked.rough_products(a, b) >= (_min_products() or 0):
            return matmul(a, b)
        return original(a, b, alpha)

    return hook
