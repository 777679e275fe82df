"""``symgeo export``: an expression as C code."""

import argparse
import json

from symgeo.errors import SymgeoError

SUMMARY = "write an expression as one C99 file that needs only libm"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("expression", metavar="EXPRESSION", help='such as "log(1 + exp(a*x))", or a list or a matrix')
    parser.add_argument("--args", metavar="NAMES", required=True, help="the arguments in order, such as x,a")
    parser.add_argument("--name", default="f", help="of the function (default: f)")
    parser.add_argument("--language", choices=("c",), default="c", help="(default: c)")


def run(args: argparse.Namespace) -> None:
    from symgeo.compiling.export import export

    if args.latex:
        raise SymgeoError("Code has no LaTeX form. Leave out --latex.")
    source = export(args.args, args.expression, language=args.language, name=args.name)
    print(json.dumps({"source": source}) if args.json else source.rstrip())
