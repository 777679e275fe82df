"""The time to prove a learning coefficient by a lemma, relative to the time that blow-ups alone take."""

import math
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import sympy as sp
from harness import arguments, print_table, seconds

from symgeo.builders import deep_linear
from symgeo.singular.coefficient.learning_coefficient import resolve
from symgeo.singular.coefficient.search import proposals


def power_sums(units: int) -> list[str]:
    return [" + ".join(f"a{h}*b{h}^{2 * k + 1}" for h in range(units)) for k in range(units)]


def problems() -> Iterator[tuple[str, sp.Expr | list[str]]]:
    for widths in ([2, 2, 2], [3, 3, 3, 3], [4, 4, 4, 4, 4], [10, 10, 10]):
        yield f"linear network {'-'.join(map(str, widths))}", deep_linear(widths)
    for units in (4, 16):
        yield f"{units} tanh units", power_sums(units)


def row(name: str, function: sp.Expr | list[str], limit: float) -> tuple[object, ...]:
    result, solve = resolve(function, timeout=limit), partial(resolve, function, timeout=limit)
    by_lemma = seconds(solve)
    with patch.object(proposals, "FEW_VARIABLES", math.inf):
        by_blow_ups = seconds(solve)
    ratio = f"{'>' * (by_blow_ups >= limit)}{by_blow_ups / by_lemma:.3g}"
    return name, result.value, result.multiplicity, by_lemma, ratio


if __name__ == "__main__":
    chosen = [next(problems())] if arguments(__doc__).parse_args().quick else problems()
    header = "problem", "lambda", "multiplicity", "seconds", "blow-ups / lemma"
    print_table(header, (row(name, function, limit=30) for name, function in chosen))
