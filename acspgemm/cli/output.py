"""Where a command's result and its report go."""

import argparse
import errno
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any, NamedTuple

from acspgemm.io import write
from acspgemm.io.atomic import descriptor_of, replacing
from acspgemm.io.containers import check_suffix


class Saved(NamedTuple):
    """What `save` has to report."""

    line: str
    facts: dict[str, Any]


def check_destination(path: str | None) -> None:
    """Fail before the long work, if the result could not be saved after it."""
    if path is None or path == "-":
        return
    check_suffix(path)
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or not os.path.basename(path):
        raise OSError(errno.EISDIR, "Names a folder, not a file", path or "''")
    if not os.path.isdir(folder):
        raise OSError(errno.ENOENT, "Its folder does not exist", path)
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), path)


def opened(path: str) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdout.buffer) if path == "-" else replacing(path)


def write_matrix(path: str, matrix: Any) -> None:
    write(sys.stdout.buffer if path == "-" else path, matrix, progress=True)


def save(path: str | None, what: str, writer: Callable[[str, Any], None], result: Any) -> Saved:
    line, seconds = f"not saved; add -o FILE to keep {what}", None
    if path is not None:
        start = time.perf_counter()
        writer(path, result)
        seconds = time.perf_counter() - start
        line = (
            f"written to {'standard output' if path == '-' else path} in {duration_text(seconds)}"
        )
    return Saved(line, {"output": path, "write_seconds": seconds})


def report(args: argparse.Namespace, facts: dict[str, Any], lines: list[str]) -> None:
    """Print the facts or the lines: on standard error if the result has standard output."""
    sys.stdout.flush()
    path = getattr(args, "output", None) or ""
    file = sys.stderr if path == "-" or descriptor_of(path) == 1 else sys.stdout
    print(json.dumps(facts) if args.json else printable("\n".join(lines)), file=file)


def printable(text: str) -> str:
    """Escape the bytes of a file's name that are not UTF-8, as standard error does."""
    return text.encode(errors="backslashreplace").decode()


def matrix_facts(matrix: Any) -> dict[str, Any]:
    return {"shape": list(matrix.shape), "entries": int(matrix.nnz), "dtype": str(matrix.dtype)}


def matrix_text(matrix: Any) -> str:
    rows, cols = matrix.shape
    return f"{rows:,} x {cols:,}, {count_text(matrix.nnz, 'entry', 'entries')}, {matrix.dtype}"


def count_text(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def duration_text(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"
