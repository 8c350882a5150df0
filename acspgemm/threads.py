"""The host threads that CPU products and transfers share."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available() -> int:
    return min(_limit.get() or _cores(), _cores())


def describe(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so each process has its own pool."""
    return ThreadPoolExecutor(_cores(), thread_name_prefix="acspgemm")


def for_each[Item](work: Callable[[Item], object], items: Sequence[Item], threads: int) -> None:
    """Run ``work`` on each item. After an error or Ctrl-C, no thread goes on."""
    waiting = list(reversed(items))

    def drain() -> None:
        while True:
            try:
                item = waiting.pop()
            except IndexError:
                return
            try:
                work(item)
            except BaseException:
                waiting.clear()
                raise

    helpers = []
    try:
        with suppress(RuntimeError):  # once the main thread has ended, the pool takes no work
            for _ in range(min(threads, len(items)) - 1):
                helpers.append(_pool(os.getpid()).submit(drain))
        drain()
    finally:
        waiting.clear()
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
