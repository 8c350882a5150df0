"""Time a product with acspgemm, cuSPARSE and SciPy, and show acspgemm's stages.

examples:
  acspgemm bench A.mtx
  acspgemm bench A.mtx B.mtx --dtype float32 --repeat 9 --json
"""

import argparse

from acspgemm.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_operands(parser)
    arguments.add_product_options(parser)
    parser.add_argument(
        "--repeat",
        type=arguments.positive_integer,
        default=5,
        metavar="N",
        help="timed runs of each library, after one to warm up (default 5)",
    )
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    from dataclasses import asdict

    from acspgemm.cli import operands, output
    from acspgemm.cli.output import duration_text
    from acspgemm.cli.timing import Contest

    left, right = operands.load_matching(args, most=2)
    contest = Contest(left.matrix, right.matrix, arguments.product_options(args), args.repeat)
    timings, ran = contest.run()

    lines = [
        f"{left.name} @ {right.name}: {output.matrix_text(ran.result)}",
        f"{ran.products:,} scalar products; the median of {output.count_text(args.repeat, 'run')}",
        "",
        f"{'library':10}{'operands':10}{'runs on':9}{'time':>10}  result",
    ]
    for timing in timings:
        time = "-" if timing.seconds is None else duration_text(timing.seconds)
        lines.append(
            f"{timing.library:10}{timing.operands:10}{timing.device:9}{time:>10}  {timing.result}"
        )
    lines += ["", f"stages of acspgemm on the {ran.device.upper()} ({ran.device_name}):"]
    lines += [f"  {name:27}{duration_text(s):>10}" for name, s in ran.stage_seconds.items()]
    facts = {
        **output.matrix_facts(ran.result),
        "products": int(ran.products),
        "repeat": args.repeat,
        "timings": [asdict(timing) for timing in timings],
        "device": ran.device,
        "device_name": ran.device_name,
        "stage_seconds": ran.stage_seconds,
    }
    output.report(args, facts, lines)
