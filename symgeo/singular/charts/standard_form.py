"""Watanabe's standard form of a function K near one of its zeros."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import sympy as sp

from symgeo.algebra.lift import NotAnalytic
from symgeo.algebra.mpmath_precision import keeping_precision
from symgeo.display import Displayed, Row, describe_point
from symgeo.errors import SymgeoError
from symgeo.reading.types import ConstraintsLike, ExprLike, PointLike, SymbolsLike
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit, read_timeout
from symgeo.singular.charts.atlas import Atlas, LazyCharts
from symgeo.singular.charts.blow_up import MAX_VARIABLES
from symgeo.singular.charts.chart import Chart
from symgeo.singular.charts.pickling import PicklesAsWritten
from symgeo.singular.charts.proof.questions import DEADLINE
from symgeo.singular.charts.recheck import least_ratio, passes_substitution
from symgeo.singular.charts.regular.atlas import regular_atlas
from symgeo.singular.charts.regular.inert import with_inert_constants
from symgeo.singular.charts.regular.quadratic import place
from symgeo.singular.charts.resolution.atlas import singular_atlas
from symgeo.singular.problem import LossLike, Problem, read_problem

T = TypeVar("T")

_MAX_EAGER = 24
_MAX_SHOWN = 6
_SPOT_CHECKS = 8
_NOT_FOUND = (
    "No complete set of charts was found in {:g} s. Pass a larger timeout=, or call learning_coefficient, which needs "
    "no charts and reaches much larger K."
)


@dataclass(frozen=True, repr=False)
class StandardForm(Displayed, PicklesAsWritten):
    """Charts in each of which ``K(w(u)) == unit * prod(u**(2*k))``, and what their exponents give.

    Attributes
    ----------
    learning_coefficient : Rational
        The least ``(h + 1)/(2*k)`` over all coordinates of all charts.
    multiplicity : int
        The most coordinates of one chart that attain it.
    charts : sequence of Chart
        A tuple, or a sequence that makes each on demand if there are more than 24 or their formulas are long.
    function, variables, prior
        K, its variables and the prior.
    centre : dict or None
        The point, or None for ``at="global"``.
    region : Boolean
        The neighbourhood that the images of the charts' domains tile.
    assumptions : tuple
        The conditions on symbolic constants under which all this holds.

    Examples
    --------
    >>> form = standard_form("x^2 + y^4")
    >>> form.learning_coefficient, form.multiplicity, form.verify()
    (3/4, 1, True)
    """

    learning_coefficient: sp.Rational
    multiplicity: int
    charts: Sequence[Chart] = field(hash=False)
    function: sp.Expr
    variables: tuple[sp.Symbol, ...]
    prior: sp.Expr
    centre: dict[sp.Symbol, sp.Expr] | None = field(hash=False)
    region: sp.Basic
    assumptions: tuple[sp.Basic, ...]
    _atlas: Atlas = field(compare=False)

    def verify(self, *, timeout: float | None = 300) -> bool:
        """Recheck the result, and return whether it holds.

        The steps that made the charts are replayed in exact arithmetic, which proves the cover, the units and the
        exponents. ``charts`` must be exactly those charts. Each is then substituted into K and differentiated,
        numerically at high precision; of more than 24 charts made on demand, 8 evenly spaced ones are.

        Parameters
        ----------
        timeout : float or None, optional
            Seconds, after which the call is refused.

        Examples
        --------
        >>> standard_form("x^2*y^2").verify()
        True
        """
        return _within_limit(timeout, self._holds, "verify() did not finish in {:g} s. Pass a larger timeout=.")

    def _holds(self) -> bool:
        atlas, claim = self._atlas, (self.learning_coefficient, self.multiplicity)
        problem = atlas.problem
        stated = (self.function, self.variables, self.prior, self.centre, self.assumptions)
        if stated != (problem.function, problem.variables, problem.prior, problem.point, problem.assumptions):
            return False
        if not atlas.is_sound() or claim != atlas.threshold() or self.region != atlas.region():
            return False
        if isinstance(self.charts, LazyCharts):
            if self.charts._atlas != atlas:
                return False
            count = atlas.size if atlas.size <= _MAX_EAGER else _SPOT_CHECKS
            checked = [atlas.chart(i * (atlas.size - 1) // max(count - 1, 1)) for i in range(count)]
        else:
            checked = list(self.charts)
            if len(checked) != atlas.size or any(chart not in checked for chart in LazyCharts(atlas)):
                return False
            if least_ratio(checked) != claim:
                return False
        return all(passes_substitution(chart, self.function, self.prior) for chart in checked)

    def _title(self) -> str:
        return "Standard form"

    def _rows(self) -> Sequence[Row]:
        return self._rows_with(self.charts[: _MAX_SHOWN if self._atlas.size <= _MAX_SHOWN else 1])

    def _rows_with(self, shown: Sequence[Chart]) -> list[Row]:
        rows = [
            Row("learning coefficient", self.learning_coefficient, r"\lambda"),
            Row("multiplicity", self.multiplicity, "m"),
            Row("centre", self.centre or "global"),
            Row("region", "everywhere" if self.region is sp.true else self.region),
        ]
        if self.assumptions:
            rows.append(Row("assumptions", self.assumptions))
        rows.append(Row("number of charts", self._atlas.size))
        return [*rows, Row("charts", list(shown))] if shown else rows


def standard_form(
    K: LossLike,
    variables: SymbolsLike | None = None,
    *,
    prior: ExprLike = 1,
    at: PointLike | None = None,
    constraints: ConstraintsLike = (),
    timeout: float | None = 60,
) -> StandardForm:
    """Return charts in which K is a monomial times a unit, and the learning coefficient that they show.

    In each chart ``K(w(u)) == unit * prod(u**(2*k))``, and the pulled-back prior is ``prod(|u|**h)`` times a positive
    factor. The learning coefficient is the least ``(h + 1)/(2*k)``, so d squares give d/2.

    Parameters
    ----------
    K : expression, matrix or list
        A function that is not negative near the point; a symmetric matrix ``A``, meaning ``w.T*A*w``; or a flat list
        of generators, meaning the sum of their squares.
    variables : list of Symbol or str, optional
        The other symbols are constants. The default is every symbol that is not declared positive, sorted by name,
        and w1, w2, ... for a matrix.
    prior : expression
        A density, which may vanish at the point.
    at : dict, list or "global", optional
        A zero of K. The default is the origin, or the minimum of a quadratic K.
    constraints : list of inequalities
        On the variables, such as ``"a >= 0"``, or on the constants, such as ``"a*c > b^2"``.
    timeout : float or None
        Seconds, after which the call is refused.

    Raises
    ------
    SymgeoError
        If K is not zero at the point or is negative near it, or if no charts are found.

    Examples
    --------
    >>> form = standard_form("x^2 + 2*y^2")
    >>> form.learning_coefficient, form.multiplicity
    (1, 1)
    >>> chart = form.charts[0]
    >>> chart.substitution
    {x: u1/sqrt(2*u2**2 + 1), y: u1*u2/sqrt(2*u2**2 + 1)}
    >>> chart.k, chart.h, chart.unit, chart.jacobian
    ((1, 0), (1, 0), 1, u1/(2*u2**2 + 1))
    """
    return _within_limit(timeout, lambda: _resolve(read_problem(K, variables, prior, at, constraints)), _NOT_FOUND)


def regular_form(
    K: sp.Expr,
    centre: dict[sp.Symbol, sp.Expr],
    hessian: sp.Matrix,
    *,
    prior: Any = sp.S.One,
    assumptions: Sequence[Any] = (),
    timeout: float | None = 60,
) -> StandardForm:
    """Return the form of a K that the caller knows to be analytic, with a zero minimum and a definite Hessian."""
    K, hessian = with_inert_constants(K), with_inert_constants(hessian)
    problem = Problem(K, tuple(centre), centre, sp.sympify(prior, strict=True), assumptions=tuple(assumptions))

    def form() -> StandardForm:
        if (atlas := regular_atlas(problem, tuple(map(tuple, (hessian / 2).tolist())))) is None:
            raise SymgeoError(
                f"At {describe_point(centre)} the Hessian of K is singular or the prior is not positive, and then "
                "charts need K in closed form. Use learning_coefficient for the value."
            )
        return _form_of(atlas)

    return _within_limit(timeout, form, _NOT_FOUND)


@keeping_precision()
def _within_limit(timeout: float | None, work: Callable[[], T], refusal: str) -> T:
    seconds = read_timeout(timeout)
    token = DEADLINE.set(Deadline(seconds))
    try:
        return call_with_limit(seconds, work)
    except OutOfTime:
        raise OutOfTime(refusal.format(seconds)) from None
    finally:
        DEADLINE.reset(token)


def _resolve(problem: Problem) -> StandardForm:
    if (count := len(problem.variables)) > MAX_VARIABLES:
        raise SymgeoError(f"K has {count} variables, and the limit is {MAX_VARIABLES}. Call learning_coefficient.")
    if problem.function.free_symbols.isdisjoint(problem.variables):
        raise SymgeoError(f"K = {problem.function} depends on no variable. Check K, and variables= if you gave it.")
    problem = place(problem)
    try:
        return _form_of(regular_atlas(problem) or singular_atlas(problem))
    except NotAnalytic as error:
        raise NotAnalytic(f"{error} learning_coefficient needs no charts, and takes more kinks and poles.") from None


def _form_of(atlas: Atlas) -> StandardForm:
    problem, charts = atlas.problem, LazyCharts(atlas)
    return StandardForm(
        *atlas.threshold(),
        charts=tuple(charts) if atlas.size <= _MAX_EAGER and atlas.is_cheap else charts,
        function=problem.function,
        variables=problem.variables,
        prior=problem.prior,
        centre=problem.point,
        region=atlas.region(),
        assumptions=problem.assumptions,
        _atlas=atlas,
    )
