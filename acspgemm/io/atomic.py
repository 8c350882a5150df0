"""Replace a file only once its new contents are complete."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import IO

TEMPORARY_NAME = ".acspgemm-{}.tmp"
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}


def descriptor_of(path: str) -> int | None:
    """Return the descriptor that a path such as ``/dev/stdout`` or ``/dev/fd/3`` names."""
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", path)
    return int(numbered[1]) if numbered else _STANDARD_STREAMS.get(path)


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """Yield a temporary file that takes the place of `path` if the block ends without an error.

    A link is followed, and an existing file keeps its permissions. A device or a named pipe has
    no contents to protect, and is written directly. A descriptor is written where it stands.
    """
    try:
        with _opened(path) as file:
            yield file
    except OSError as error:
        if error.errno:
            raise OSError(error.errno, error.strerror, path) from None
        raise


def _opened(path: str) -> AbstractContextManager[IO[bytes]]:
    if (descriptor := descriptor_of(path)) is not None:
        return open(descriptor, "wb", closefd=False)
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        return open(path, "wb")  # which refuses a folder's name
    return _beside(os.path.realpath(path))


@contextmanager
def _beside(target: str) -> Iterator[IO[bytes]]:
    temporary = os.path.join(os.path.dirname(target), TEMPORARY_NAME.format(secrets.token_hex(8)))
    try:
        with open(temporary, "xb") as file:
            if os.path.exists(target):
                # A rename would get past a read-only file's protection, so ask as a write does.
                os.close(os.open(target, os.O_WRONLY))
                shutil.copymode(target, temporary)
            yield file
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            os.remove(temporary)
        raise
