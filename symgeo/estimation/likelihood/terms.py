"""One row's term of a log-likelihood and its derivatives in unconstrained coordinates, compiled.

Data are float arrays of shape (columns, rows) throughout this package: the observed variables, then the covariates.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from sympy.functions.special.bessel import BesselBase

from symgeo.compiling.scalar import scalar_function
from symgeo.estimation.likelihood.bessel import with_log_bessel, without_log_bessel
from symgeo.estimation.likelihood.jets import JetLayout, layout_of
from symgeo.estimation.likelihood.kernels import RowKernel
from symgeo.estimation.likelihood.kinks import moving_kinks
from symgeo.estimation.likelihood.transforms import Axis, Coordinates, ends_of, slope
from symgeo.programs.logarithms import log_abs, softplus
from symgeo.programs.lowering import lower
from symgeo.programs.precise import precise
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Domain

_MOST_FOR_HESSIAN = 12  # beyond, differences of the score cost less than deriving its derivatives
_MOST_FOR_ONE_PASS = 4
# Relative to the size of its terms. Cancellation in loggamma(nu + 1) - loggamma(nu) would fake a maximum at 1e30.
ROUNDING = 1e-15
_CHECKED_DIGITS, _FAKED = 350, 1e-4


class Likelihood:
    """The sum of ``term`` over the rows of ``columns``, as a function of ``params``. All is derived on first use.

    A row is impossible where one of the ``margins`` is negative. ``order``, 1 or 2, is that of the symbolic
    derivatives, and by default follows from the number of parameters. ``settings`` are further symbols, whose values a
    `Batch` supplies.
    """

    def __init__(
        self,
        term: sp.Expr,
        columns: Sequence[sp.Symbol],
        params: Sequence[sp.Symbol],
        domain: Domain,
        *,
        covariates: Sequence[sp.Symbol] = (),
        margins: Sequence[sp.Expr] = (),
        settings: Sequence[sp.Symbol] = (),
        order: int | None = None,
    ) -> None:
        self.columns, self.params, self.domain, self.margins = tuple(columns), tuple(params), domain, tuple(margins)
        self.covariates, self.settings = tuple(covariates), tuple(settings)
        self.names, self.column_names = (tuple(symbol.name for symbol in group) for group in (params, columns))
        self.order = order or (2 if len(params) <= _MOST_FOR_HESSIAN else 1)
        ranges = dict(domain.ranges)
        ends = [ends_of(ranges[symbol]) for symbol in params]
        self.coordinates = Coordinates(Axis(float(lo), float(hi)) for lo, hi in ends)
        self.slopes = [sp.S.One * slope(symbol, *pair) for symbol, pair in zip(params, ends, strict=True)]
        self.constraints = tuple(gap for gap in inequalities(domain) if not gap.free_symbols.isdisjoint(params))
        # Terms without a parameter, such as log(x!), do not move the maximum.
        self.constant, self.term = term.as_independent(*params, as_Add=True)

    def with_term(self, term: sp.Expr, order: int | None = None) -> "Likelihood":
        """Return another function of the same columns and parameters, to be compiled and differentiated likewise."""
        return Likelihood(term, self.columns, self.params, self.domain, order=order or self.order)

    @cached_property
    def layout(self) -> JetLayout:
        return layout_of(len(self.params))

    @cached_property
    def kinks(self) -> tuple[sp.Expr, ...]:
        """The expressions in columns and parameters at whose zeros the formula changes."""
        return moving_kinks(self.term, self.columns, self.params)

    @cached_property
    def is_mixture(self) -> bool:
        """Whether the density is a sum of several parts, and so is likely to have many maxima."""
        sums = [part.args[0] for part in sp.Add.make_args(self.term) if isinstance(part, sp.log | log_abs)]
        by_parts = any(sum(part.has(*self.columns) for part in sp.Add.make_args(total)) > 1 for total in sums)
        return by_parts or any(isinstance(part, softplus) for part in sp.Add.make_args(self.term))

    @property
    def walls(self) -> tuple[sp.Expr, ...]:
        """All that must not be negative, beside the ranges of the parameters."""
        return self.margins + self.constraints

    @cached_property
    def derivatives(self) -> list[sp.Expr]:
        """The derivatives of `term` up to `order`, as `layout` lists them."""
        indices = self.layout.derivatives if self.order > 1 else [(index,) for index in range(len(self.params))]
        found: dict[tuple[int, ...], sp.Expr] = {(): with_log_bessel(self._exponential_form, self.params)}
        for index in indices:
            symbol, factor = self.params[index[-1]], self.slopes[index[-1]]
            terms = sp.Add.make_args(differentiate(found[index[:-1]], symbol))
            found[index] = _primitive_powers(sp.Add(*(factor * term for term in terms)))
        if self.term.has(BesselBase):
            return [without_log_bessel(found[index]) for index in indices]
        return [found[index] for index in indices]

    @cached_property
    def _exponential_form(self) -> sp.Expr:
        return self.term.replace(sp.Pow, self._as_exponential)

    def _as_exponential(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        """SymPy would turn (x/s)^k into x^3 (x/s)^(k - 3), which costs a power for each order and can overflow."""
        if not exponent.is_number and base.is_positive:
            return sp.exp(exponent * sp.log(base))
        if not exponent.is_number and not exponent.is_integer and base in self.margins and self.term.has(log_abs(base)):
            return sp.exp(exponent * log_abs(base))
        may_vanish = base.is_nonnegative or not set(self.covariates).isdisjoint(sp.Mul.make_args(base))
        if may_vanish and not exponent.is_number and not exponent.is_integer:  # avoids 0 * log(0), as at a dose of 0
            at_zero = sp.Piecewise((0, exponent > 0), (sp.oo, True))
            return sp.Piecewise((at_zero, sp.Eq(base, 0)), (sp.exp(exponent * sp.log(base)), True))
        return base**exponent

    def _value_and_size(self, term: sp.Expr) -> list[sp.Expr]:
        """The term where the row is possible, and the size that sets its rounding error."""
        value = term
        for wall in self.walls:
            if wall.has(*self.columns):
                value = sp.Piecewise((value, sp.Ge(wall, 0, evaluate=False)), (-sp.oo, True), evaluate=False)
        return [value, _size(term)]

    @cached_property
    def value_kernel(self) -> RowKernel:
        return self.kernel(self._value_and_size(self.term))

    @cached_property
    def constant_kernel(self) -> RowKernel:
        return self.kernel([self.constant])

    @cached_property
    def fixed_constant(self) -> float | None:
        """The part without a parameter, if it is the same in every row."""
        return None if self.constant.free_symbols else scalar_function([], [self.constant])()[0]

    @cached_property
    def score_kernel(self) -> RowKernel:
        return self.kernel(self.derivatives[: len(self.params)])

    @cached_property
    def has_value_in_jet(self) -> bool:
        """Whether `jet_kernel` ends with the outputs of `value_kernel`.

        With few parameters a jet costs little more than a value, so one pass and one compilation serve for both.
        """
        is_small = self.order > 1 and len(self.params) <= _MOST_FOR_ONE_PASS
        return is_small and not self.kinks and not self.term.has(BesselBase)

    @cached_property
    def jet_kernel(self) -> RowKernel:
        value = self._value_and_size(self._exponential_form) if self.has_value_in_jet else []
        return RowKernel(self.derivatives, self.columns, self.params + self.settings, self.layout.pairs, value)

    def kernel(self, expressions: Sequence[sp.Expr]) -> RowKernel:
        return RowKernel(expressions, self.columns, self.params + self.settings)

    @cached_property
    def _joint_constraints(self) -> Callable[..., tuple[float, ...]] | None:
        joint = [gap for gap in self.constraints if not gap.has(*self.columns)]
        return scalar_function(self.params, joint) if joint else None

    def allows(self, point: np.ndarray) -> bool:
        """Tell whether a point lies in the parameter domain."""
        if not self.coordinates.contains(point):
            return False
        return self._joint_constraints is None or all(gap > 0 for gap in self._joint_constraints(*point.tolist()))

    def terms(self, data: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return what each observation adds to a jet, one row each."""
        return self.jet_kernel.rows(data, point.tolist())[:, : self.layout.size]

    def scores(self, data: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return the gradient of each observation's term, one row each."""
        return self.score_kernel.rows(data, point.tolist())

    def log_densities(self, data: Sequence[Any] | np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return the whole term for each observation. The columns broadcast."""
        columns, values = list(data), list(point)
        constant = self.fixed_constant
        terms = self.value_kernel.terms(columns, values)[..., 0]
        return terms + (self.constant_kernel.terms(columns, values)[..., 0] if constant is None else constant)

    def keeps_its_digits(self, data: np.ndarray, point: np.ndarray) -> bool:
        """Tell whether floats give the term rightly for a few rows. Far out, cancellation may fake any height."""
        arithmetic, program = precise(_CHECKED_DIGITS), lower([self.term], self.columns + self.params)
        (exact,) = program.run(arithmetic, [arithmetic.array(values) for values in (*data, *point)])
        rounded = self.value_kernel.terms(list(data), point.tolist())[:, 0]
        return not (np.abs(rounded - arithmetic.floats(exact)) > _FAKED * (1 + np.abs(rounded))).any()

    def values_at(self, data: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Score each row of ``points`` as a start: its log-likelihood, less a wide margin for rounding, or -inf."""
        # With the points on the last axis, NumPy's inner loops are the long ones.
        values, sizes = self.value_kernel.terms(list(data[:, :, None]), list(points.T.copy())).sum(axis=0).T
        values = values - 1e4 * ROUNDING * sizes
        return np.where(np.isfinite(values), values, -np.inf)


def inequalities(domain: Domain) -> list[sp.Expr]:
    """Return what a domain needs to be positive, beside its ranges with numbers for ends."""
    gaps = list(domain.positive)
    for symbol, (lo, hi, _) in domain.ranges:
        gaps += [gap for end, gap in ((lo, symbol - lo), (hi, hi - symbol)) if not end.is_number]
    return gaps


def _size(term: sp.Expr) -> sp.Expr:
    if isinstance(term, sp.Piecewise):
        return sp.Piecewise(*((_size(value), condition) for value, condition in term.args))
    return sp.Add(*map(_size, term.args)) if term.is_Add else sp.Abs(term, evaluate=False)


def _primitive_powers(expr: sp.Expr) -> sp.Expr:
    """Write (2x - 2mu)^2 as 4 (x - mu)^2, which the kernel has at hand."""
    factors = []
    if expr.is_Add:
        return sp.Add(*map(_primitive_powers, expr.args))
    for factor in sp.Mul.make_args(expr):
        if factor.is_Pow and factor.exp.is_Integer and factor.base.is_Add:
            content, rest = factor.base.primitive()
            factor = content**factor.exp * rest**factor.exp
        factors.append(factor)
    return expr if tuple(factors) == sp.Mul.make_args(expr) else sp.Mul(*factors)
