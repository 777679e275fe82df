"""Flags and output shared by the commands."""

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from symgeo.errors import SymgeoError

if TYPE_CHECKING:
    from symgeo.display import Displayed
    from symgeo.model import Model


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the model")
    group.add_argument("--x", metavar="NAMES", help="the observed variable(s), such as x,y (default: x)")
    group.add_argument("--params", metavar="NAMES", help="the parameters, such as mu,s (default: every other symbol)")
    group.add_argument(
        "--support", metavar="LO,HI", action="append", help="such as 0,oo; once for each variable (default: inferred)"
    )
    group.add_argument("--discrete", action="store_true", help="sum over the integers of the support")
    group.add_argument(
        "--domain", metavar="NAME=LO,HI", action="append", help="the range of a parameter, such as s=0,oo; repeatable"
    )


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of Model that the flags of `add_model_options` stand for."""
    observed = split_commas(args.x) if args.x else []
    supports = [_interval(text, "--support") for text in args.support or ()]
    domain = dict(_assignment(text) for text in args.domain or ())
    return {
        "x": _one_or_all(observed),
        "params": split_commas(args.params) if args.params else None,
        "support": _one_or_all(supports),
        "discrete": args.discrete,
        "domain": {name: _interval(text, "--domain") for name, text in domain.items()} or None,
    }


def add_density_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("density", help="a formula such as 't*exp(-t*x)', or probabilities such as '[p, 1 - p]'")
    parser.add_argument("--at", metavar="POINT", action="append", help="such as mu=0,s=2 (default: stay symbolic)")
    parser.add_argument("--log", action="store_true", help="the formula is the logarithm of the density")
    parser.add_argument("--normalise", action="store_true", help="divide the formula by its mass")
    parser.add_argument("--constraint", metavar="INEQUALITY", action="append", help="such as 'p + q < 1'; repeatable")
    parser.add_argument("--covariates", metavar="NAMES", help="the inputs of a regression, such as t,z")
    add_model_options(parser)


def read_model(args: argparse.Namespace) -> "Model":
    from symgeo.model import Model

    options = {
        **model_options(args),
        "constraints": args.constraint or (),
        "normalise": args.normalise,
        "covariates": args.covariates,
    }
    return Model.from_log_density(args.density, **options) if args.log else Model(args.density, **options)


def assignments(texts: str | Iterable[str] | None) -> dict[str, str]:
    """Read a=1,b=2 from one flag or from a repeated one."""
    values: dict[str, str] = {}
    for text in [texts] if isinstance(texts, str) else texts or ():
        for name, value in map(_assignment, split_commas(text)):
            if values.setdefault(name, value) != value:
                raise SymgeoError(f"{name!r} is given two values. Give it one.")
    return values


def split_commas(text: str) -> list[str]:
    """Split at the commas that stand outside brackets."""
    parts, depth, start = [], 0, 0
    for index, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            parts.append(text[start:index].strip())
            start = index + 1
    return [*parts, text[start:].strip()]


def emit(shown: "Displayed", args: argparse.Namespace) -> None:
    from symgeo.display import as_json, as_latex, as_text

    print(as_json(shown) if args.json else as_latex(shown) if args.latex else as_text(shown))


def _one_or_all(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items or None


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise SymgeoError(f"Cannot read {text[:60]!r}: write NAME=VALUE, such as mu=0.")
    return name, value


def _interval(text: str, flag: str) -> tuple[str, str] | str:
    if text in ("simplex", "covariance"):
        return text
    ends = split_commas(text)
    if len(ends) == 1 and ends[0][:1] in ("(", "[") and ends[0][-1:] in (")", "]"):
        ends = split_commas(ends[0][1:-1])
    if len(ends) != 2:
        raise SymgeoError(f"Cannot read {text[:60]!r} in {flag}: give two ends, such as 0,oo.")
    return ends[0], ends[1]
