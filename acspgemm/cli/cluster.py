"""Products on a Dask cluster, for ``multiply --scheduler``."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

import acspgemm
from acspgemm.report import Report

# Dask's own default retries for half a minute.
_CONNECT_SECONDS = 3


@contextmanager
def connected(address: str) -> Iterator[Callable[..., Report]]:
    """Yield a function like `acspgemm.explain` that runs on the scheduler's workers."""
    if not find_spec("distributed"):
        raise RuntimeError("--scheduler needs Dask; install 'acspgemm[dask]'")
    from distributed import Client

    try:
        asyncio.run(asyncio.wait_for(_greet(address), 1.25 * _CONNECT_SECONDS))
        client = Client(address, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        # Dask starts its cause with the repr of a connector.
        cause = str(error.__cause__ or error).rpartition(">: ")[2] or "no answer"
        raise RuntimeError(f"cannot reach a Dask scheduler at {address}: {cause}") from error
    with client:
        yield partial(_explain, client, address)


async def _greet(address: str) -> None:
    """A client waits for ever on a port that is open but silent. This can be cancelled."""
    from distributed import Security
    from distributed.comm import connect

    settings = Security().get_connection_args("client")
    await (await connect(address, timeout=_CONNECT_SECONDS, **settings)).close()


def _explain(client: Any, address: str, left: Any, right: Any, **options: Any) -> Report:
    from acspgemm.distributed import matmul

    start = time.perf_counter()
    result = matmul(client, left, right, **options)
    seconds = time.perf_counter() - start
    products = acspgemm.estimate(left, right).products
    return Report(result, "cluster", address, seconds, products=products)
