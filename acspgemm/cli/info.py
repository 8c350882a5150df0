"""Describe one or two matrices, and estimate the size of their product.

examples:
  acspgemm info A.mtx                 A, and the size of A A
  acspgemm info A.mtx B.mtx --json
  acspgemm info A.mtx -t 1            the size of A^T A
"""

import argparse
from typing import Any

import acspgemm
from acspgemm.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_operands(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    from acspgemm.cli import operands, output
    from acspgemm.report import size_text

    left, right = operands.load(args, most=2)
    described, lines = [], []
    for name, matrix in {left.name: left.matrix, right.name: right.matrix}.items():
        lengths = _row_lengths(matrix)
        described.append({"name": name, **output.matrix_facts(matrix), "row_lengths": lengths})
        lines += [
            f"{name}: {output.matrix_text(matrix)}",
            "  row lengths: min {min:,}, median {median:,.1f}, mean {mean:,.1f}, max {max:,}; "
            "{empty:,} empty".format(**lengths),
        ]

    product = None
    if cause := operands.mismatch([left, right]):
        lines.append(cause)
    else:
        size = acspgemm.estimate(left.matrix, right.matrix)
        rows, cols = left.matrix.shape[0], right.matrix.shape[1]
        product = {
            "shape": [rows, cols],
            "products": int(size.products),
            "estimated_entries": int(size.nnz),
            "estimated_bytes": int(size.nbytes),
        }
        lines += [
            f"{left.name} @ {right.name}: {rows:,} x {cols:,}",
            f"  {size.products:,} scalar products, about {size.nnz:,} entries in "
            f"{size_text(size.nbytes)}",
        ]
    output.report(args, {"operands": described, "product": product}, lines)


def _row_lengths(matrix: Any) -> dict[str, float]:
    import numpy as np

    lengths = np.diff(matrix.indptr)
    empty = int(np.count_nonzero(lengths == 0))
    lengths = lengths if len(lengths) else np.zeros(1, int)
    return {
        "min": int(lengths.min()),
        "median": float(np.median(lengths)),
        "mean": float(lengths.mean()),
        "max": int(lengths.max()),
        "empty": empty,
    }
