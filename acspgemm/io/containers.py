"""Open the Matrix Market text inside a file. The file's name alone says how it is packed."""

import bz2
import gzip
import io
import os
import re
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, cast

from acspgemm.io import limits
from acspgemm.io.errors import FileFault

# The longest suffix first.
_PACKINGS = {".tar.gz": "tar", ".tgz": "tar", ".gz": "gzip", ".bz2": "bzip2", ".npz": "npz"}
_FOREIGN_SUFFIXES = (".xz", ".zst", ".lz4", ".zip", ".7z", ".tar", ".npy", ".mat", ".h5")
_ARCHIVE_SUFFIX = re.compile(r"(\.mtx)?\.(tar\.gz|tgz)$", re.IGNORECASE)

# The default of the gzip program. Python's, 9, is several times slower for files 1% smaller.
_GZIP_LEVEL = 6


def packing_of(path: str) -> str:
    suffixes = filter(path.lower().endswith, _PACKINGS)
    return _PACKINGS.get(next(suffixes, ""), "plain")


def check_suffix(path: str) -> None:
    """Refuse to write under a name that promises another format."""
    if path.lower().endswith(_FOREIGN_SUFFIXES):
        raise ValueError(
            f"{path}: this format cannot be written; end the name in .mtx, {', '.join(_PACKINGS)}"
        )


@contextmanager
def unpacked(file: IO[bytes], packing: str) -> Iterator[IO[bytes]]:
    if packing == "plain":
        yield file
        return
    with bz2.open(file) if packing == "bzip2" else gzip.open(file) as opened:
        stream = cast(IO[bytes], opened)
        if packing != "tar":
            yield stream
            return
        allowance = limits.SPARE_BYTES + limits.ARCHIVE_RATIO * os.fstat(file.fileno()).st_size
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            member = _find_matrix(archive, allowance)
            yield cast(IO[bytes], archive.extractfile(member))
        # The checksum is at the very end, and gzip compares it only on arriving there.
        stream.seek(allowance, io.SEEK_CUR)
        if stream.read(1):
            raise _oversized_archive()


def _find_matrix(archive: tarfile.TarFile, allowance: int) -> tarfile.TarInfo:
    """Take ``name/name.mtx``, as SuiteSparse lays it out, or else the only ``.mtx``."""
    candidates, other_format = [], None
    for member in archive:
        path = PurePosixPath(member.name)
        if path.name == f"{path.parent.name}.rb":
            other_format = member.name
        # macOS adds a `._name` member for each file's attributes.
        if member.isfile() and path.suffix.lower() == ".mtx" and not path.name.startswith("._"):
            if path.stem == path.parent.name:
                return member
            candidates.append(member)
        if member.offset_data + member.size > allowance:
            raise _oversized_archive()
    if other_format:
        # SuiteSparse puts dense right-hand sides beside it, as .mtx files.
        raise FileFault(f"{other_format!r} is Rutherford-Boeing; get the Matrix Market archive")
    if len(candidates) != 1:
        names = ", ".join(repr(member.name) for member in candidates[:5]) or "none"
        raise FileFault(
            f"the archive must hold name/name.mtx or exactly one .mtx file, and it holds {names}"
        )
    return candidates[0]


def _oversized_archive() -> FileFault:
    return FileFault(
        f"the archive expands past the limit of {limits.SPARE_BYTES >> 20} MiB plus "
        f"{limits.ARCHIVE_RATIO} times its size; unpack it, and read the .mtx file"
    )


@contextmanager
def packed(file: IO[bytes], packing: str, path: str) -> Iterator[IO[bytes]]:
    if packing == "plain":
        yield file
    elif packing == "bzip2":
        with bz2.open(file, "wb") as bzip2_stream:
            yield cast(IO[bytes], bzip2_stream)
    elif packing == "gzip":
        with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as gzip_stream:
            yield cast(IO[bytes], gzip_stream)
    else:
        # A member's size precedes its bytes, so the text has to be finished first.
        with tempfile.TemporaryFile() as text:
            yield text
            name = _ARCHIVE_SUFFIX.sub("", os.path.basename(path)) or "matrix"
            member = tarfile.TarInfo(f"{name}/{name}.mtx")
            member.size, member.mtime = text.tell(), int(time.time())
            text.seek(0)
            with packed(file, "gzip", path) as stream, tarfile.open(None, "w|", stream) as archive:
                archive.addfile(member, text)
