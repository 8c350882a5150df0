"""The public reader."""

import errno
import io
import os
import tarfile
import zipfile
import zlib
from typing import IO

from scipy.sparse import csr_array

from acspgemm.io.assembly import assemble
from acspgemm.io.body import Body
from acspgemm.io.containers import packing_of, unpacked
from acspgemm.io.errors import FileFault
from acspgemm.io.folders import read_folder
from acspgemm.io.header import read_header
from acspgemm.io.npz import read_npz
from acspgemm.io.text import Text
from acspgemm.progress import discreet_bar

_UNPACKING_ERRORS = (EOFError, OSError, zlib.error, tarfile.TarError, zipfile.BadZipFile)
_TOO_LARGE = "the matrix needs more memory than is available"


def read(
    source: str | bytes | os.PathLike[str] | IO[bytes], *, progress: bool = False
) -> csr_array:
    r"""Read a sparse matrix from a file, or from a folder of blocks.

    Parameters
    ----------
    source : path or binary file
        A name that ends in ``.gz``, ``.bz2``, ``.tar.gz``, ``.tgz`` or ``.npz`` is unpacked
        accordingly. Any other name, and an open file, is read as Matrix Market text. A folder
        is one that `acspgemm.distributed.matmul` wrote with ``out``.
    progress : bool, optional
        Show a progress bar for a long read, if standard error is a terminal.

    Returns
    -------
    scipy.sparse.csr_array
        From Matrix Market, with sorted indices, symmetry expanded and duplicates summed. The
        values are float64 (real and pattern), int64, uint64 or complex128. From ``.npz``, the
        dtype is the file's, and a CSR matrix keeps its stored order and its duplicates.

    Raises
    ------
    ValueError
        If the file is malformed, ambiguous, or declares more than memory can hold. The message
        gives its name, the line and the cause. Also if a folder is unfinished or incomplete.
    OSError
        If the file cannot be opened or read.

    Examples
    --------
    >>> from io import BytesIO
    >>> text = b"%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 1,5D+02\n"
    >>> read(BytesIO(text)).toarray()
    array([[  0., 150.],
           [150.,   0.]])
    """
    if isinstance(source, io.TextIOBase):
        raise TypeError("read needs a path, or a file opened in binary mode")
    if not isinstance(source, str | bytes | os.PathLike):
        return _read_file(source, "plain", str(getattr(source, "name", "<stream>")), None, progress)
    path = os.fsdecode(source)
    if os.path.isdir(path):
        try:
            return read_folder(path, read, progress)
        except MemoryError as error:
            raise ValueError(f"{path}: {_TOO_LARGE}: {error}") from None
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size if file.seekable() else None
        return _read_file(file, packing_of(path), path, size, progress)


def _read_file(
    file: IO[bytes], packing: str, name: str, size: int | None, progress: bool
) -> csr_array:
    """Read an open file, and put its name on whatever is wrong with it."""
    try:
        if packing == "npz":
            return read_npz(file)
        return _read_matrix_market(file, packing, name, size, progress)
    except FileFault as fault:
        raise ValueError(fault.message(name)) from None
    except MemoryError:
        raise ValueError(f"{name}: {_TOO_LARGE}") from None
    except _UNPACKING_ERRORS as error:
        # The decompressors report bad data as OSError too.
        if packing == "plain" or getattr(error, "errno", None) == errno.EIO:
            raise
        raise ValueError(f"{name}: damaged, or not {packing} data: {error}") from None


def _read_matrix_market(
    file: IO[bytes], packing: str, name: str, size: int | None, progress: bool
) -> csr_array:
    with discreet_bar(progress, "reading", name, size, "B") as bar:

        def on_read(text_bytes: int) -> None:
            bar.update((file.tell() if size else text_bytes) - bar.n)

        with unpacked(file, packing) as stream:
            text = Text(stream, packing != "plain", on_read)
            header = read_header(text)
            return assemble(Body(text, header), header)
