"""Lower expressions for a target that has no quadrature, and only some of the functions."""

import re
from collections.abc import Callable, Sequence

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.programs.lowering import lower
from symgeo.programs.program import Program, Step

WITH_ORDER = ("polygamma", "besseli", "besseli_scaled")
"""Operations whose first argument these targets take only as a small whole number."""

_MAX_ORDER, _MAX_TERMS = 8, 10_000


def lower_for(
    target: str, expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], has: Callable[[str], bool]
) -> Program:
    """Return the stable program, or refuse it if the target lacks an operation."""
    expressions = [written_out(expression) for expression in expressions]
    if any(expression.has(sp.Integral, sp.Sum) for expression in expressions):
        raise SymgeoError(f"{target} cannot evaluate an integral or a long sum. Use lambdify's default backend.")
    program = lower(expressions, symbols, minds_zeros=True)
    for step in program.steps:
        if step.args and not has(step.op):
            lacking = re.sub("^(partial_)?(log_)?|_scaled|_sign", "", step.op) + " of this order" * (
                "bessel" in step.op
            )
            raise SymgeoError(f"symgeo has no {target} routine for {lacking}. Use lambdify's default backend.")
        if step.op in WITH_ORDER and not _is_small_order(program.steps[step.args[0]]):
            raise SymgeoError(
                f"For {target}, the order of {step.op.removesuffix('_scaled')} must be a whole number from 0 to "
                f"{_MAX_ORDER}. Use lambdify's default backend."
            )
    return program


def _is_small_order(step: Step) -> bool:
    return step.op == "number" and step.literal in range(_MAX_ORDER + 1)


def written_out(expression: sp.Expr) -> sp.Expr:
    """Replace each short sum by its terms."""

    def is_short(part: sp.Basic) -> bool:
        if not isinstance(part, sp.Sum):
            return False
        count = sp.prod(high - low + 1 for _, low, high in part.limits)
        return count.is_Integer and 0 < count <= _MAX_TERMS

    def terms(total: sp.Sum) -> sp.Expr:
        term = total.function
        for index, low, high in total.limits:
            term = sp.Add(*[term.xreplace({index: low + step}) for step in range(high - low + 1)])
        return term

    return expression.replace(is_short, terms)
