"""Work on the next items of a sequence on other threads, and hand out the results in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NoReturn


def map_ahead[Item, Result](
    work: Callable[[Item], Result], items: Iterator[Item], threads: int
) -> Generator[Result, None, None]:
    """Yield and raise just what ``map(work, items)`` would. Closing it ends the threads.

    Only the caller's thread takes items, and it holds one more than there are threads.
    """
    # A single item is not worth starting a thread.
    yield from map(work, islice(items, 1) if threads else items)
    if not threads:
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="acspgemm-read")
    try:
        started = _start_each(work, items, pool)
        waiting = deque(islice(started, threads))
        while waiting:
            waiting.extend(islice(started, 1))
            yield waiting.popleft()()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_each[Item, Result](
    work: Callable[[Item], Result], items: Iterator[Item], pool: ThreadPoolExecutor
) -> Iterator[Callable[[], Result]]:
    """Yield for each item a function that waits for its result."""
    try:
        for item in items:
            try:
                yield pool.submit(work, item).result
            except RuntimeError:  # no thread can start, or the main thread has ended
                yield partial(work, item)
    except Exception as error:
        yield partial(_raise, error)


def _raise(error: Exception) -> NoReturn:
    raise error
