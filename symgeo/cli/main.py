"""Entry point of the `symgeo` command: dispatch, and turn errors and warnings into short messages."""

import argparse
import importlib
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from symgeo import __version__
from symgeo.errors import SymgeoError, SymgeoWarning

_COMMANDS = ("curvatures", "fisher", "standard-form", "rlct", "fit", "export")
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    words = sys.argv[1:] if argv is None else argv
    args = _parser(words).parse_args([_shield(word) for word in words])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("default", SymgeoWarning)
        warnings.showwarning = _show_warning
        try:
            status = args.run(args)
            sys.stdout.flush()
        except SymgeoError as error:
            print(f"symgeo: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("symgeo: interrupted", file=sys.stderr)
            return _INTERRUPTED
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the reader has gone, as with `| head`
            return 1
        except OSError as error:
            print(f"symgeo: {error}", file=sys.stderr)
            return 1
    return status or 0


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="symgeo",
        description="Exact geometry of statistical models.",
        epilog='example: symgeo curvatures "1/(pi*(1 + (x - mu)^2))"',
    )
    parser.add_argument("--version", action="version", version=f"symgeo {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [word for word in words[:1] if word in _COMMANDS] or _COMMANDS:
        module = importlib.import_module(f"symgeo.cli.{name.replace('-', '_')}")
        # Abbreviated flags would become promises that block later flags.
        command = commands.add_parser(name, help=module.SUMMARY, description=module.SUMMARY, allow_abbrev=False)
        module.add_arguments(command)
        output = command.add_mutually_exclusive_group()
        output.add_argument("--json", action="store_true", help="print JSON")
        output.add_argument("--latex", action="store_true", help="print LaTeX")
        command.set_defaults(run=module.run)
    return parser


def _shield(word: str) -> str:
    """Keep argparse from taking a formula that starts with a minus sign, such as -oo or -log(x), for a flag."""
    return f" {word}" if re.match(r"-[^-]", word) and word != "-h" else word


def _show_warning(message: Warning | str, *_details: Any, **_more: Any) -> None:
    print(f"symgeo: warning: {message}", file=sys.stderr)
