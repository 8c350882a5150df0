"""The ``acspgemm`` command.

Each command is a module whose docstring is its help: a summary, a blank line, and examples. It has
``add_arguments(parser)``, and ``run(args)``, which raises on failure and may return a program to
hand the process over to. NumPy and SciPy are imported only inside functions, so that ``--help``
does not wait for them.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from acspgemm import progress
from acspgemm.cli import bench, info, jaccard, multiply, run, spy, triangles

_COMMANDS = {
    "multiply": multiply,
    "info": info,
    "bench": bench,
    "spy": spy,
    "jaccard": jaccard,
    "triangles": triangles,
    "run": run,
}

_EXAMPLES = """examples:
  acspgemm multiply A.mtx B.mtx -o C.mtx
  acspgemm info A.mtx
  acspgemm run script.py
  acspgemm multiply --help"""

# What a shell reports for a process that ends on SIGINT or SIGPIPE.
_INTERRUPTED, _BROKEN_PIPE = 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see '{self.prog} --help'\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments, without the program's name. The default is the process's own.

    Returns
    -------
    int
        The exit status. ``--help`` and bad usage raise `SystemExit`, as in `argparse`.
        Whatever the program of ``run`` raises passes through.
    """
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # the shell closed it
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    args = _parse(sys.argv[1:] if argv is None else argv)
    try:
        with progress.discreetly():
            program = args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("acspgemm: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return _BROKEN_PIPE
    except Exception as error:
        if os.environ.get("ACSPGEMM_TRACEBACK"):
            raise
        print(f"acspgemm: {' '.join(_explain(error).splitlines())}", file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_output()
        return 1
    if program:
        program()
    return 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="acspgemm",
        description="Multiply sparse matrices on an NVIDIA GPU, or on the CPU without one.",
        epilog=_EXAMPLES,
        formatter_class=formatter,
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        summary, _, examples = (module.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            name, help=summary, description=summary, epilog=examples, formatter_class=formatter
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run, usage_error=command.error)
    if argv and argv[0] in commands.choices:
        # Only a parser without subcommands allows options between the files.
        command = commands.choices[argv[0]]
        parse = command.parse_args if argv[0] == "run" else command.parse_intermixed_args
        return parse(argv[1:])
    return parser.parse_args(argv)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory: {error}".removesuffix(": ")
    if isinstance(error, ValueError | RuntimeError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error} (ACSPGEMM_TRACEBACK=1 shows where)"


def _abandon_output() -> None:
    """Keep Python from flushing standard output again at exit, and reporting that it failed."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
