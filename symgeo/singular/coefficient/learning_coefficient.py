"""The learning coefficient of a non-negative function, with proof."""

import warnings
from contextlib import suppress
from typing import Any

import sympy as sp

from symgeo.algebra.mpmath_precision import keeping_precision
from symgeo.errors import SymgeoError, SymgeoWarning
from symgeo.reading.types import ConstraintsLike, ExprLike, PointLike, SymbolsLike
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit, read_timeout, suppress_refusal
from symgeo.runtime.progress import progress_bar
from symgeo.singular.coefficient.negative_point import negative_point
from symgeo.singular.coefficient.proof.phases import meets_axis
from symgeo.singular.coefficient.proof.posing import K_NEGATIVE
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.theorems import EMPTY, Bounds
from symgeo.singular.coefficient.result import LearningCoefficient, result_of
from symgeo.singular.coefficient.search.branching import NotIntegrable
from symgeo.singular.coefficient.search.driver import Driver, Formulation
from symgeo.singular.coefficient.stating import place_of, statement_of
from symgeo.singular.coefficient.transitions import prove_phases, symbolic_exponents
from symgeo.singular.problem import LossLike, describe_briefly, read_problem

_READING_SECONDS = 2  # even under a shorter limit, so that bad input is still named
_WITNESS_SECONDS = 10


def learning_coefficient(
    K: LossLike,
    variables: SymbolsLike | None = None,
    *,
    prior: ExprLike = 1,
    at: PointLike | None = None,
    constraints: ConstraintsLike = (),
    timeout: float | None = 60,
    progress: bool | None = False,
) -> LearningCoefficient:
    """Return the learning coefficient (real log canonical threshold) of K and its multiplicity.

    They are the numbers lambda and m for which the prior volume of ``K < t`` near the point is of order
    ``t**lambda * log(1/t)**(m - 1)``. In a chart where ``K = prod u**(2k)`` and the volume is ``prod |u|**h du``,
    ``lambda = min (h + 1)/(2k)``; so d independent squares give d/2 (Watanabe, *Algebraic Geometry and Statistical
    Learning Theory*).

    A value is returned only when it is proved. Otherwise the result holds proved bounds, and a SymgeoWarning says
    why. Ctrl-C also returns the bounds so far.

    Parameters
    ----------
    K : expression, list of expressions, or matrix
        A non-negative function that is analytic at the point. A list stands for the sum of the squares of its
        members, and a symmetric matrix ``A`` for ``w.T*A*w``. Squares left unexpanded are solved faster.
    variables : list of symbols or names, optional
        The parameters; by default every symbol, sorted by name. Other symbols are constants.
    prior : expression, optional
        A product of powers of polynomials or their absolute values, times a positive continuous function; or
        a sum of such products. With symbols in its exponents, the result is a piecewise function of them.
    at : dict, sequence or "global", optional
        A zero of K, or "global" for the worst point of the real zero set. By default the origin, or the minimum
        of a quadratic K.
    constraints : list of inequalities, optional
        The region of the parameters, such as ``["a >= 0", "a <= 1"]``.
    timeout : float or None, optional
        Seconds for reading K and for the search.
    progress : bool or None, optional
        Whether a long search shows its bounds on standard error. None shows them on a terminal only.

    Returns
    -------
    LearningCoefficient

    Raises
    ------
    SymgeoError
        If K is not zero at the point, or is negative near it.

    Examples
    --------
    >>> tuple(learning_coefficient("(a*b + c*d)^2 + (a*b^3 + c*d^3)^2"))
    (2/3, 1)
    >>> learning_coefficient(["x^2 - 2", "y^2"], at="global").value
    3/4
    """
    result = resolve(K, variables, prior=prior, at=at, constraints=constraints, timeout=timeout, progress=progress)
    warn_if_inexact(result)
    return result


def warn_if_inexact(result: LearningCoefficient) -> None:
    """Warn the caller of the public function that calls this one."""
    if not result.exact:
        lower, upper = result.bounds
        message = f"The learning coefficient is not determined: it lies in [{lower}, {upper}]. {' '.join(result.notes)}"
        warnings.warn(message, SymgeoWarning, stacklevel=3)


@keeping_precision()
def resolve(
    K: LossLike,
    variables: SymbolsLike | None = None,
    *,
    prior: ExprLike = 1,
    at: PointLike | None = None,
    constraints: ConstraintsLike = (),
    timeout: float | None = 60,
    tail: Any = (),
    unknowns: Any = (),
    progress: bool | None = False,
) -> LearningCoefficient:
    """Do the work of `learning_coefficient` without warning. See `Statement` for `tail` and `unknowns`."""
    seconds = read_timeout(timeout)
    deadline = Deadline(seconds)
    reading = Deadline(max(seconds, _READING_SECONDS))
    try:
        problem = call_with_limit(reading.left, read_problem, K, variables, prior, at, constraints, unknowns)
        statement = call_with_limit(reading.left, statement_of, problem, tail, unknowns)
        has_phases = call_with_limit(reading.left, symbolic_exponents, statement)
    except OutOfTime:
        if not reading.expired:
            raise
        return LearningCoefficient(None, None, (sp.S.Zero, sp.oo), ("The time ran out while K was read. Allow more.",))
    if has_phases:
        return prove_phases(statement, problem.symbols, deadline, lambda case: prove(case, deadline, progress))
    return prove(statement, deadline, progress)


class _Enough(Exception):
    """The bounds are as tight as the caller needs."""


def prove(
    statement: Statement, deadline: Deadline, progress: bool | None = False, enough: Bounds | None = None
) -> LearningCoefficient:
    """Search for a proof, until the bounds meet or lie within `enough`."""
    interrupted = False
    with progress_bar(progress, desc="Resolving", unit=" nodes") as bar:

        def show(bounds: Bounds) -> None:
            bar.set_postfix_str(f"{bounds.lower.value} <= lambda <= {bounds.upper.value}", refresh=False)
            bar.update()
            if enough and bounds.lower >= enough.lower and bounds.upper <= enough.upper:
                raise _Enough

        driver = Driver(statement, deadline, show)
        try:
            with suppress(_Enough):
                driver.run()
        except KeyboardInterrupt:
            interrupted = True
    reason = "The search was interrupted." if interrupted else _why_stopped(deadline)
    if (attempt := driver.best()) is None:
        return LearningCoefficient(None, None, (sp.S.Zero, sp.oo), (reason,), interrupted)
    _refuse_if_undefined(statement, attempt)
    return result_of(driver.record(attempt), reason, interrupted)


def _why_stopped(deadline: Deadline) -> str:
    if deadline.expired:
        return "The time ran out. Try a longer timeout, or give K as a list of short generators."
    return "The search reached the limits of its rules or of its memory. Other coordinates may help."


def _refuse_if_undefined(statement: Statement, attempt: Formulation) -> None:
    if (role := attempt.negative()) is not None:
        raise SymgeoError(_negative_message(statement, role, attempt.expansion.order))
    for node in (root.node for root in attempt.posing.roots):
        if any(variable.prior <= -1 and meets_axis(node, i) for i, variable in enumerate(node.variables)):
            raise NotIntegrable
    lower = attempt.conclusion().bounds.lower
    if lower == EMPTY and statement.constraints:
        where = "" if statement.point is None else f" near {place_of(statement)}"
        raise SymgeoError(f"The constraints leave a region of no volume{where}. Check the inequalities.")
    if not lower.is_finite:
        if statement.point is not None:
            raise SymgeoError(f"K is not 0 at {place_of(statement)}. Pass a zero of K as at=, or at='global'.")
        region = " that the constraints allow" if statement.constraints else ""
        raise SymgeoError(f"K has no real zero{region}. Subtract its minimum, so that it vanishes somewhere.")


def _negative_message(statement: Statement, role: str, order: int) -> str:
    subject, expression = ("K", statement.summands[0]) if role == K_NEGATIVE else ("The prior", statement.prior)
    where = "somewhere" if statement.point is None else f"arbitrarily near {place_of(statement)}"
    advice = "Square it, use Abs, or restrict the region with constraints=."
    found = None
    # The call is refused in any case. The point only adds to the message.
    with suppress(OutOfTime), suppress_refusal():
        found = call_with_limit(_WITNESS_SECONDS, negative_point, statement, expression, order)
    if found is None:
        return f"{subject} is negative, or takes a root of a negative number, {where}. {advice}"
    point, value = found
    shown = value if len(str(value)) < 40 else value.evalf(6)
    return f"{subject} is negative {where}: it is {shown} at {describe_briefly(statement.variables, point)}. {advice}"
