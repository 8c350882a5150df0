"""Multiply matrices from left to right.

examples:
  acspgemm multiply A.mtx B.mtx -o C.mtx           C = A B
  acspgemm multiply A.mtx -o C.npz --verify        A A, compared with SciPy
  acspgemm multiply A.mtx -t 2 -o gram.mtx.gz      A A^T
  acspgemm multiply P.mtx A.mtx P.mtx -t 1 -o -    P^T A P, to standard output
  acspgemm multiply A.mtx --mask A.mtx -o C.mtx    A A, only where A has entries
  acspgemm multiply A.mtx -t 2 --top-k 10 -o C.mtx
  acspgemm multiply A.npz -o C.npz --scheduler tcp://127.0.0.1:8786
"""

import argparse
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import acspgemm
from acspgemm.cli import arguments, pruning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_operands(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="where to save the product, in the format that its name ends in; - is standard output",
    )
    arguments.add_product_options(parser)
    parser.add_argument(
        "--verify", action="store_true", help="compare with SciPy, and fail on a difference"
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="multiply on the workers of this Dask scheduler"
    )
    arguments.add_json(parser)
    pruning.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    keep = pruning.requested(args)
    if args.scheduler == "":
        args.usage_error("--scheduler needs an address")

    from acspgemm.cli import cluster, output

    output.check_destination(args.output)
    engine = cluster.connected(args.scheduler) if args.scheduler else nullcontext(acspgemm.explain)
    with engine as explain:
        product, facts, lines = _chain(args, explain, keep)
    saved = output.save(args.output, "the product", output.write_matrix, product)
    output.report(args, facts | saved.facts, [*lines, saved.line])


def _chain(
    args: argparse.Namespace, explain: Callable[..., Any], keep: dict[str, Any]
) -> tuple[Any, dict[str, Any], list[str]]:
    """Read and multiply. Return the product, and the facts and lines of the report."""
    from acspgemm.cli import output
    from acspgemm.cli.output import duration_text

    start = time.perf_counter()
    (first, *others), keep = _load(args, keep)
    read_seconds = time.perf_counter() - start

    product, name = first.matrix, first.name
    steps, lines = [], [f"read in {duration_text(read_seconds)}"]
    for number, right in enumerate(others, 1):
        name += f" @ {right.name}"
        last = number == len(others)
        product, step = _multiply(explain, product, right.matrix, args, keep if last else {})
        place = "cluster" if args.scheduler else step["device"].upper()
        steps.append({"expression": name, **output.matrix_facts(product), **step})
        lines += [
            f"{name}: {output.matrix_text(product)}",
            f"  {step['products']:,} scalar products in {duration_text(step['seconds'])} "
            f"on the {place} ({step['device_name']})",
        ]
        if args.verify:
            lines.append(f"  verified: {step['verified']}")

    facts = {**output.matrix_facts(product), "steps": steps, "read_seconds": read_seconds}
    return product, facts, lines


def _load(args: argparse.Namespace, keep: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """Return the operands, and `keep` with the mask's matrix in place of its path."""
    from acspgemm.cli import operands

    mask = None if args.mask is None else operands.read_file(args.mask)
    loaded = operands.load_matching(args, known={args.mask: mask} if mask else None)
    pruning.check_operands(args, [operand.matrix for operand in loaded], mask)
    return loaded, keep | {"mask": mask.matrix} if mask else keep


def _multiply(
    explain: Callable[..., Any],
    left: Any,
    right: Any,
    args: argparse.Namespace,
    keep: dict[str, Any],
) -> tuple[Any, dict[str, Any]]:
    from acspgemm.cli.verification import pruned, verify

    options = arguments.product_options(args) | keep
    ran = explain(left, right, progress=True, **options)
    verified = None
    if args.verify:
        # Only the GPU regroups sums, and never those of a pruned product.
        exact = args.exact or "cpu" in (args.device, ran.device) or bool(keep)
        expected = pruned(left @ right, **keep) if keep else left @ right
        verified = verify(ran.result, expected, left, right, exact)
    return ran.result, {
        "products": int(ran.products),
        "device": ran.device,
        "device_name": ran.device_name,
        "seconds": ran.seconds,
        "verified": verified,
    }
