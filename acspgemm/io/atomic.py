"""Replace a file only once its new contents are complete."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

TEMPORARY_NAME = ".acspgemm-{}.tmp"


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """Yield a temporary file that takes the place of `path` if the block ends without an error.

    A link is followed, and an existing file keeps its permissions. A device or a named pipe has
    no contents to protect, and is written directly.
    """
    direct = os.path.exists(path) and not os.path.isfile(path)
    try:
        with open(path, "wb") if direct else _beside(os.path.realpath(path)) as file:
            yield file
    except OSError as error:
        if error.errno:
            raise OSError(error.errno, error.strerror, path) from None
        raise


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
