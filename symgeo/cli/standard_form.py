"""`symgeo standard-form`: charts in which K is a monomial times a unit."""

import argparse

from symgeo.cli.options import assignments, emit, split_commas
from symgeo.errors import SymgeoError

SUMMARY = "put K into standard form, chart by chart"

_MAX_PRINTED = 24


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("K", help='such as "x^2 + x*y + y^2", a matrix "[[2, 1], [1, 2]]", or generators "[x*y, y^3]"')
    parser.add_argument("--variables", metavar="NAMES", help="such as x,y; other symbols are constants (default: all)")
    parser.add_argument("--prior", default="1", help="the prior density (default: 1)")
    parser.add_argument("--at", metavar="POINT", help="x=1,y=0, or 1,0, or global (default: the origin)")
    parser.add_argument(
        "--constraint", metavar="INEQUALITY", action="append", default=[], help='such as "x >= 0"; repeatable'
    )
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=60, help="(default: 60)")
    parser.add_argument(
        "--charts", metavar="N", type=int, default=_MAX_PRINTED, help=f"print at most N (default: {_MAX_PRINTED})"
    )
    parser.add_argument("--verify", action="store_true", help="recheck the result before printing it")


def run(args: argparse.Namespace) -> None:
    from symgeo.display import Report
    from symgeo.singular.charts.standard_form import standard_form

    if args.charts < 0:
        raise SymgeoError("--charts is negative. Give the number of charts to print.")
    form = standard_form(
        args.K, args.variables, prior=args.prior, at=_point(args.at), constraints=args.constraint, timeout=args.timeout
    )
    if args.verify and not form.verify():
        raise SymgeoError("The charts failed their check. This is a bug in symgeo: please report the command.")
    emit(Report(form._title(), form._rows_with(form.charts[: args.charts])), args)


def _point(text: str | None) -> str | dict[str, str] | list[str] | None:
    if text is None or text.strip().lower() in ("global", "origin"):
        return text
    return assignments(text) if "=" in text else split_commas(text.strip())
