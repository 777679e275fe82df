"""``symgeo rlct``: the learning coefficient of a function K, or of a density."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symgeo.cli.options import add_model_options, assignments, emit, model_options
from symgeo.errors import SymgeoError

if TYPE_CHECKING:
    from symgeo.singular.coefficient.result import LearningCoefficient

SUMMARY = "prove the learning coefficient (real log canonical threshold) of a function or a density"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("expression", help="K, such as '(a*b)^2 + c^4', or generators such as '[a*b, c^2]'")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--density", action="store_true", help="the expression is a density, and --at its true parameter")
    mode.add_argument("--verify", action="store_true", help="the expression is the path of a certificate to check")
    parser.add_argument("--variables", metavar="NAMES", help="the variables of K, such as a,b (default: every symbol)")
    parser.add_argument(
        "--at", metavar="POINT", action="append", help="such as a=1,b=0, or 'global' (default: the origin)"
    )
    parser.add_argument(
        "--prior", default="1", help="the density of the prior, such as 'abs(a)^(alpha-1)' (default: 1)"
    )
    parser.add_argument("--constraint", metavar="INEQUALITY", action="append", help="such as 'a >= 0'; repeatable")
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="then print bounds (default: 60)")
    parser.add_argument("--explain", action="store_true", help="print the steps of the proof")
    parser.add_argument("--certificate", type=Path, metavar="FILE", help="save the proof as JSON")
    parser.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="show the bounds so far (default: on a terminal)"
    )
    add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    _check_flags(args)
    result = _compute(args)
    if args.explain:
        from symgeo.display import Report, Row

        if args.json:
            emit(Report(result._title(), [*result._rows(), Row("explanation", result.explain())]), args)
        else:
            print(result.explain(latex=args.latex))
    else:
        emit(result, args)
    if args.certificate:
        try:
            args.certificate.write_text(result.certificate(), encoding="utf-8")
        except OSError as fault:
            raise SymgeoError(f"Cannot save the certificate: {fault}.") from None
    if result.interrupted:
        raise KeyboardInterrupt


def _check_flags(args: argparse.Namespace) -> None:
    if args.density and (args.variables or args.constraint):
        raise SymgeoError("With --density, name the parameters with --params and their ranges with --domain.")
    if args.density and (not args.at or _place(args.at) == "global"):
        raise SymgeoError("--density needs the true parameter, such as --at a=0,b=0.")
    if not args.density and any(model_options(args).values()):
        raise SymgeoError("--x, --params, --support, --discrete and --domain describe a model: add --density.")
    if args.verify and (args.variables or args.constraint or args.at or args.prior != "1"):
        raise SymgeoError("A certificate states its own problem: give --verify the file alone.")
    if args.certificate and not args.certificate.parent.is_dir():
        raise SymgeoError(f"Cannot save the certificate: there is no folder {args.certificate.parent}.")


def _place(texts: list[str] | None) -> Any:
    """Return 'global', values in the order of the variables, or values by name."""
    if texts and len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    return assignments(texts) or None


def _compute(args: argparse.Namespace) -> "LearningCoefficient":
    import symgeo

    if args.verify:
        return symgeo.verify_certificate(Path(args.expression), timeout=args.timeout)
    options = {"prior": args.prior, "timeout": args.timeout, "progress": args.progress}
    if args.density:
        return symgeo.Model(args.expression, **model_options(args)).learning_coefficient(_place(args.at), **options)
    return symgeo.learning_coefficient(
        args.expression, args.variables, at=_place(args.at), constraints=args.constraint or (), **options
    )
