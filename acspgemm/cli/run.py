"""Run an unchanged Python program, with its sparse products sent to acspgemm.

examples:
  acspgemm run solve.py --size 1000          as python solve.py --size 1000
  acspgemm run --min-products 0 solve.py     take even the smallest products
  acspgemm run -m pytest -x tests            as python -m pytest -x tests
"""

import argparse
import atexit
import builtins
import os
import runpy
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib.machinery import SourceFileLoader
from types import ModuleType

import acspgemm
from acspgemm.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--min-products N] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser.add_argument(
        "--min-products",
        type=_count,
        metavar="N",
        help="take every product of about N multiplications or more; by default, those that SciPy "
        "would do faster are left to it",
    )
    parser.add_argument("-m", dest="module", action="store_true", help="the program is a module")
    parser.add_argument(
        "program",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT",
        help="the program; everything after it is its own",
    )


def run(args: argparse.Namespace) -> Callable[[], None]:
    from pkgutil import get_importer

    argv = args.program[1:] if args.program[:1] == ["--"] else args.program
    if not argv:
        args.usage_error("name a script, or a module after -m")
    name, source = argv[0], None
    if args.module:
        folder, argv = os.getcwd(), ["-m", *argv[1:]]
    elif get_importer(name):  # a folder or a zip file, with a __main__.py
        folder, name = os.path.abspath(name), "__main__"
    else:
        folder = os.path.dirname(os.path.realpath(name))
        with open(name, "rb") as file:
            source = file.read()

    # The program's threads and exit handlers outlive its last line.
    until_exit = ExitStack()
    until_exit.enter_context(acspgemm.accelerate(args.min_products))
    atexit.register(until_exit.close)

    sys.argv = argv
    if not sys.flags.safe_path:
        sys.path[0] = folder
    elif name == "__main__":
        sys.path.insert(0, folder)
    return partial(_execute, name, source)


def _execute(name: str, source: bytes | None) -> None:
    """Run a script's source, or else a module, as a ``__main__`` that stays until the exit."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins)
    try:
        if source is None:
            # What the interpreter itself calls. The public functions take ``__main__`` back.
            runpy._run_module_as_main(name, name != "__main__")  # type: ignore[attr-defined]
        else:
            path = os.path.abspath(name)
            loader = SourceFileLoader("__main__", path)
            vars(main).update(__file__=path, __loader__=loader)
            if sys.version_info < (3, 15):
                vars(main).update(__cached__=None)
            exec(compile(source, path, "exec"), vars(main))
    except BaseException as error:
        # The interpreter reports it and chooses the status, but shows only the program's frames.
        hook, frames = sys.excepthook, error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook = lambda kind, value, _: hook(kind, value.with_traceback(frames), frames)
        raise


def _count(text: str) -> float:
    if (count := arguments.real_number(text)) < 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up")
    return count
