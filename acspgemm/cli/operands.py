"""Turn the files on the command line into the operands of a product."""

import argparse
import sys
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from acspgemm.io import read


@dataclass(frozen=True)
class Operand:
    name: str
    matrix: csr_array

    def __str__(self) -> str:
        return "{} ({:,} x {:,})".format(self.name, *self.matrix.shape)


def load(
    args: argparse.Namespace, most: int | None = None, known: dict[str, Operand] | None = None
) -> list[Operand]:
    """Read each file once, then convert and transpose. A single file gives two operands.

    `known` has the files that were read already, by path.
    """
    paths = args.files * 2 if len(args.files) == 1 else args.files
    if most and len(paths) > most:
        args.usage_error(f"this command takes at most {most} files, not {len(paths)}")
    if (last := max(args.transpose, default=0)) > len(paths):
        args.usage_error(f"--transpose {last}: there are only {len(paths)} operands")

    files = {
        path: _with_dtype((known or {}).get(path) or read_file(path), args.dtype)
        for path in dict.fromkeys(paths)
    }
    operands = [files[path] for path in paths]
    for number in set(args.transpose):
        plain = operands[number - 1]
        operands[number - 1] = Operand(f"{plain.name}^T", plain.matrix.T.tocsr())
    return operands


def mismatch(operands: list[Operand]) -> str | None:
    """Say which shapes do not allow the product, if any."""
    for number, (left, right) in enumerate(pairwise(operands), 2):
        inner = left.matrix.shape[1]
        if inner != right.matrix.shape[0]:
            hint = f"; try --transpose {number}" if inner == right.matrix.shape[1] else ""
            return (
                f"cannot multiply {left} by {right}: the columns of the first must match the "
                f"rows of the second{'' if right.name.endswith('^T') else hint}"
            )
    return None


def load_matching(
    args: argparse.Namespace, most: int | None = None, known: dict[str, Operand] | None = None
) -> list[Operand]:
    operands = load(args, most, known)
    if cause := mismatch(operands):
        raise ValueError(cause)
    return operands


def name_of(path: str) -> str:
    return "<stdin>" if path == "-" else path


def read_file(path: str) -> Operand:
    return Operand(name_of(path), read(sys.stdin.buffer if path == "-" else path, progress=True))


def _with_dtype(operand: Operand, dtype: str | None) -> Operand:
    name, matrix = operand.name, operand.matrix
    if not dtype or matrix.dtype == dtype:
        return operand
    values = _convert(matrix.data, np.dtype(dtype), name)
    return Operand(name, csr_array((values, matrix.indices, matrix.indptr), matrix.shape))


def _convert(values: np.ndarray, dtype: np.dtype, name: str) -> np.ndarray:
    """Allow rounding between floating-point types, and any value to bool, but no other loss."""
    if dtype.kind == "b":
        return values != 0
    kept = values if dtype.kind == "c" else values.real
    with np.errstate(all="ignore"):
        converted = kept.astype(dtype)
    if dtype.kind == "i":
        lost = converted != values
    else:
        lost = np.isfinite(values) & ~np.isfinite(converted) | (values != 0) & (converted == 0)
        if kept.dtype != values.dtype:
            lost |= values.imag != 0
    if lost.any():
        raise ValueError(f"{name}: --dtype {dtype} cannot hold the value {values[lost.argmax()]}")
    return converted
