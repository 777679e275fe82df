"""The value at a point of expressions that hold integrals and sums, with an estimate of its error."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.programs.floats import DOUBLE, EXTENDED
from symgeo.programs.lowering import lower
from symgeo.programs.precise import precise
from symgeo.quadrature.formula import Formula
from symgeo.quadrature.options import Arithmetic, Divergent, Inputs, QuadratureOptions, Totals, WorkLeft
from symgeo.runtime.deadline import Deadline

__all__ = ["Approximation", "Divergent", "approximate", "evaluate"]

Point = Mapping[sp.Symbol, Any]

_MAX_WORK = 1e10  # operations on floats, which take most of a minute


@dataclass(frozen=True)
class Approximation:
    """A number, and an estimate of its absolute error. The value is exactly 0 if it cannot be told from 0."""

    value: sp.Expr
    error: float

    def __float__(self) -> float:
        return float(self.value)


def evaluate(
    expressions: Sequence[sp.Expr], point: Point, *, digits: int = 15, timeout: float = math.inf
) -> list[Approximation]:
    """Evaluate expressions to ``digits`` significant digits each, however much cancels within them.

    Raises `Divergent` if an integral or a sum diverges, and `SymgeoError` if the digits cannot be had.

    >>> x, s = sp.symbols("x s")
    >>> peak = sp.Integral(sp.exp(-((x - 10**6) / s) ** 2), (x, -sp.oo, sp.oo))
    >>> (mass,) = evaluate([peak], {s: sp.Rational(1, 1000)})
    >>> f"{float(mass):.14e}", mass.error < 1e-18
    ('1.77245385090552e-03', True)
    """
    formula, values = _prepared(expressions, point)
    deadline, budget, context = Deadline(timeout), WorkLeft(_MAX_WORK), precise(digits + 10).context
    results: list[Approximation | None] = [Approximation(sp.S.Zero, 0.0) if e == 0 else None for e in expressions]
    zero_errors: list[list[Any]] = [[] for _ in expressions]
    troubles: list[SymgeoError] = []
    failures = 0
    for arithmetic, wanted in _attempts(formula.depth, digits, _spread(values)):
        options = QuadratureOptions(arithmetic, wanted, deadline, budget)
        totals, converged = options.within_time(_attempt, formula, values, options)
        for line, (value, error) in enumerate(zip(totals.value[:, 0], totals.error[:, 0], strict=True)):
            if results[line] is not None or not context.isfinite(value + error):
                continue
            if error < abs(value) / 10**digits and arithmetic is not DOUBLE:
                results[line] = Approximation(_float(value, digits + 3), float(error))
            elif abs(value) <= error:
                zero_errors[line].append(error)
                if _is_zero(zero_errors[line], formula.depth):
                    results[line] = Approximation(sp.S.Zero, float(error))
        if None not in results:
            return results  # type: ignore[return-value]
        _stop_if_nested_and_divergent(formula, options, converged)
        if arithmetic.dtype is object:
            troubles, failures = options.troubles or troubles, failures + (not converged)
            if failures == 2:
                break
    raise _reason(troubles, digits)


def approximate(
    expressions: Sequence[sp.Expr],
    point: Point,
    *,
    tolerance: float = 1e-9,
    work: float = _MAX_WORK,
    timeout: float = math.inf,
) -> list[Approximation]:
    """Evaluate expressions in floats, each integral to ``tolerance`` times that of its absolute value.

    This takes milliseconds. Where floats fail it turns to mpmath, and it raises the errors of `evaluate`.
    """
    formula, values = _prepared(expressions, point)
    deadline, budget, digits = Deadline(timeout), WorkLeft(work), max(1, math.ceil(-math.log10(tolerance)))
    working = 2 * digits + 20 + 2 * _spread(values)
    for arithmetic in (DOUBLE, precise(working), precise(3 * working))[digits > 13 or not formula.depth :]:
        options = QuadratureOptions(arithmetic, digits, deadline, budget)
        totals, converged = options.within_time(_attempt, formula, values, options)
        if converged and precise(working).finite(totals.value + totals.error).all():
            pairs = zip(totals.value[:, 0], totals.error[:, 0], strict=True)
            return [Approximation(_float(value, max(15, digits)), float(error)) for value, error in pairs]
        _stop_if_nested_and_divergent(formula, options, converged)
    raise _reason(options.troubles, digits)


def tabulate(formula: Formula, inputs: Inputs, *, timeout: float = math.inf) -> tuple[np.ndarray, list[SymgeoError]]:
    """Bare integrals for a batch of float inputs, to 12 digits of their sizes: nan where they fail, and the reasons.

    ``timeout`` is for each hundred rows in floats, and for each row that needs mpmath.
    """
    count = max((len(values) for values in inputs), default=1)
    options = QuadratureOptions(
        DOUBLE, 12, Deadline(timeout * (1 + count / 100)), WorkLeft(_MAX_WORK * (1 + count / 100))
    )
    table, troubles = options.within_time(_converged_values, formula, inputs, options), []
    failed = np.isnan(table).any(axis=0)
    for column in inputs:
        failed &= ~np.isnan(column)
    for row in np.flatnonzero(failed):
        values = [sp.Float(column[row % len(column)]) for column in inputs]
        options = QuadratureOptions(precise(50 + 2 * _spread(values)), 14, Deadline(timeout), WorkLeft(_MAX_WORK))
        table[:, [row]] = options.within_time(_converged_values, formula, _inputs(values, options.arithmetic), options)
        if np.isnan(table[:, row]).any():
            troubles.append(_reason(options.troubles, 12))
    return table, troubles


def _converged_values(formula: Formula, inputs: Inputs, options: QuadratureOptions) -> np.ndarray:
    totals = formula(inputs, options)
    return np.where(_converged(totals, options), options.arithmetic.floats(totals.value), np.nan)


@lru_cache(maxsize=128)
def _formula(expressions: tuple[sp.Expr, ...]) -> tuple[Formula, list[sp.Symbol]]:
    symbols = sorted(set().union(*[e.free_symbols for e in expressions]), key=sp.default_sort_key)
    return Formula(expressions, symbols), symbols


def _prepared(expressions: Sequence[sp.Expr], point: Point) -> tuple[Formula, list[sp.Expr]]:
    formula, symbols = _formula(tuple(sp.sympify(expression, strict=True) for expression in expressions))
    missing = [str(symbol) for symbol in symbols if symbol not in point]
    if missing:
        raise SymgeoError(f"A number is needed for {', '.join(missing)} to evaluate this. Give a value for each.")
    return formula, [sp.sympify(point[symbol], strict=True) for symbol in symbols]


def _inputs(values: list[sp.Expr], arithmetic: Arithmetic) -> Inputs:
    exact = lower(values, []).run(precise(2 * arithmetic.digits), [])
    return [arithmetic.array(np.array([+value], dtype=object).ravel()) for value in exact]


def _spread(values: list[sp.Expr]) -> int:
    """How many powers of ten the inputs lie from 1. Terms of an integrand that cancel lose digits accordingly."""
    sizes = [abs(value[0]) for value in _inputs(values, precise(20))]
    context = precise(20).context
    return min(500, max((abs(int(context.log10(size))) for size in sizes if 0 < size < math.inf), default=0))


def _attempts(depth: int, digits: int, spread: int) -> Iterator[tuple[Arithmetic, int]]:
    """Arithmetics, and the digits to ask of each integral, from the cheapest that may do."""
    if depth > 1:
        # Nested integrals take millions of nodes, which only hardware does in time.
        yield DOUBLE, 8
        if EXTENDED.digits >= digits + 3 and spread < 3:
            yield EXTENDED, digits + 2
    for wanted in (digits + 4, digits + 16, 2 * digits + 30, *[4 * digits + 100, 8 * digits + 400] * (depth == 0)):
        yield precise(2 * wanted + 10 + 2 * spread), wanted


def _attempt(formula: Formula, values: list[sp.Expr], options: QuadratureOptions) -> tuple[Totals, bool]:
    """The expressions as mpmath numbers, and whether every integral met its tolerance."""
    integrals = formula.integrals(_inputs(values, options.arithmetic), options)
    # The formula around the integrals may cancel too, which a second precision shows.
    totals = []
    for factor in (1, 2):
        outer = QuadratureOptions(
            precise(factor * max(30, options.arithmetic.digits)), options.digits, options.deadline
        )
        exact = Totals(*map(outer.arithmetic.array, integrals))
        totals.append(formula.combine(_inputs(values, outer.arithmetic), exact, outer))
    rough, fine = totals
    return fine._replace(error=fine.error + abs(fine.value - rough.value)), bool(_converged(integrals, options).all())


def _stop_if_nested_and_divergent(formula: Formula, options: QuadratureOptions, converged: bool) -> None:
    """Only hardware follows a nested integral to an end in time, so more digits would settle nothing."""
    if formula.depth > 1 and not converged and isinstance(reason := _reason(options.troubles, 0), Divergent):
        raise reason


def _converged(totals: Totals, options: QuadratureOptions) -> np.ndarray:
    met = (totals.error <= totals.size * options.tolerance * 20) & options.arithmetic.finite(totals.size)
    if options.arithmetic.dtype is object:
        return met
    # An integrand may be zero, but when all of them are, or one nearly is, suspect underflow.
    return met & np.where(totals.size == 0, totals.size.any(axis=0), totals.size > 1e-280)


def _is_zero(errors: list[Any], depth: int) -> bool:
    """Whether a value has stayed within its error while that error fell by many digits."""
    return len(errors) >= (2 if depth else 4) and errors[-1] <= errors[-2] / 10**4


def _float(value: Any, digits: int) -> sp.Expr:
    return sp.Float._new(value._mpf_, value.context.prec).evalf(digits)


def _reason(troubles: list[SymgeoError], digits: int) -> SymgeoError:
    fallback = SymgeoError(
        f"The expression could not be evaluated to {digits} digits at this point: it is infinite, not real, or too "
        "sensitive to rounding there."
    )
    return next((trouble for trouble in troubles if isinstance(trouble, Divergent)), (*troubles, fallback)[0])
