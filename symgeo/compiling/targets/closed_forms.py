"""Lower expressions for a target that has no quadrature, and only some of the functions."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.functions.floats import MAX_POLYGAMMA_ORDER
from symgeo.programs.lowering import lower
from symgeo.programs.program import Program, Step
from symgeo.reading.arrays import flattened
from symgeo.reading.tokens import Unreadable

WITH_ORDER = ("polygamma", "besseli", "besseli_scaled")
"""Operations whose first argument these targets take only as a small whole number."""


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
                f"{MAX_POLYGAMMA_ORDER}. Use lambdify's default backend."
            )
    return program


def _is_small_order(step: Step) -> bool:
    return step.op == "number" and step.literal in range(MAX_POLYGAMMA_ORDER + 1)


def written_out(expression: sp.Expr) -> sp.Expr:
    """Replace the sums by their terms, unless those are too many."""
    with suppress(Unreadable):
        return flattened(expression, every_sum=True) if expression.has(sp.Sum) else expression
    return expression
