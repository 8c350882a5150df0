"""Draw where the entries of the operands and of their product lie, as a PNG.

examples:
  acspgemm spy A.mtx -o A.png               A and A A
  acspgemm spy A.mtx B.mtx -t 2 -o AB.png   A, B^T and A B^T
"""

import argparse
from importlib.util import find_spec

import acspgemm
from acspgemm.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_operands(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="the PNG; - is standard output"
    )
    parser.add_argument("--no-product", action="store_true", help="draw only the operands")
    arguments.add_product_options(parser)


def run(args: argparse.Namespace) -> None:
    if not find_spec("matplotlib"):
        raise RuntimeError("spy needs matplotlib; install 'acspgemm[plot]'")
    if args.output != "-" and not args.output.lower().endswith(".png"):
        raise ValueError(f"{args.output}: spy draws a PNG, so the name must end in .png")

    from acspgemm.cli import drawing, operands, output

    output.check_destination(args.output)
    loaded = operands.load(args)
    panels = {operand.name: operand.matrix for operand in loaded}
    if not args.no_product:
        if cause := operands.mismatch(loaded):
            raise ValueError(f"{cause}; --no-product draws the operands alone")
        product = loaded[0].matrix
        options = arguments.product_options(args)
        for right in loaded[1:]:
            product = acspgemm.matmul(product, right.matrix, progress=True, **options)
        panels[" @ ".join(operand.name for operand in loaded)] = product
    figure = drawing.draw(panels)
    with output.opened(args.output) as file:
        figure.savefig(file, format="png", bbox_inches="tight")
