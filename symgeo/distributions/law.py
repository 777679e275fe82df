"""The density, tails, quantiles and moments of a model of one variable, for arrays of parameters."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeo.compiling.lambdify import Compiled, lambdify
from symgeo.errors import SymgeoError
from symgeo.families.expectations import distribution_function
from symgeo.model import Model, family_of
from symgeo.programs.logarithms import stabilise
from symgeo.runtime.deadline import suppress_refusal

Values = Sequence[Any] | np.ndarray
"""A number or an array for each parameter and constant, in the order of `Law.symbols`."""

_MOST_STEPS = 300
_SETTLED = 1e-9  # a Newton step from here leaves an error of its square


class Law:
    """Every method broadcasts, and gives nan where the parameters break a constraint."""

    def __init__(self, model: Model) -> None:
        self.model, self.family = model, family_of(model)
        if len(self.family.variables) != 1:
            raise SymgeoError("The model has several observed variables. Give a model of one.")
        (self.x,), (self.support,) = self.family.variables, self.family.supports
        if self.support.points is not None and not all(point.is_Integer for point in self.support.points):
            raise SymgeoError("The outcomes are not whole numbers. Number them 0, 1, ... in a list of probabilities.")
        self.symbols = self.family.params + self.family.constants
        self.names = [symbol.name for symbol in self.symbols]
        self._expectations: dict[object, Compiled] = {}
        self._tails: dict[bool, Compiled] = {}

    def compiled(self, expression: Any) -> Compiled:
        """Return a function of x and the symbols."""
        return lambdify([self.x, *self.symbols], expression)

    def ends(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        return self._ends(0, *values)

    def log_density(self, x: Any, values: Values) -> np.ndarray:
        low, high = self.ends(values)
        inside = (low <= x) & (x <= high) & np.isfinite(x)
        if self.support.discrete:
            inside &= np.isin(x, np.array(self.support.points, float)) if self.support.points else np.floor(x) == x
        return self._only_where(inside, self._log_density, x, values, np.where(np.isnan(x), np.nan, -np.inf))

    def log_tail(self, x: Any, values: Values, *, upper: bool) -> np.ndarray:
        """Return ``log P(X > x)`` if ``upper``, and otherwise ``log P(X <= x)``."""
        if upper not in self._tails:
            self._tails[upper] = self.compiled(sp.log(self._tail(upper)))
        (low, high), x = self.ends(values), np.floor(x) if self.support.discrete else x
        is_below = x < low if self.support.discrete else x <= low
        outside = np.where(np.isnan(x), np.nan, np.where(is_below == upper, 0.0, -np.inf))
        return np.minimum(self._only_where(~is_below & (x < high), self._tails[upper], x, values, outside), 0)

    def quantile(self, probability: Any, values: Values, *, upper: bool = False) -> np.ndarray:
        """Return the least x at which the lower tail reaches a probability, or the upper tail has fallen to it."""
        probability, *arrays = np.broadcast_arrays(np.asarray(probability, float), *values)
        result = np.full(probability.shape, np.nan)
        # The smaller tail has the more digits.
        for side, share in ((upper, probability), (not upper, 1 - probability)):
            rows = (share >= 0) & (share <= 0.5) & np.isnan(result)
            with np.errstate(all="ignore"):
                result[rows] = self._solve(np.log(share[rows]), np.array([a[rows] for a in arrays], float), side)
        return result

    def sample(self, shape: tuple[int, ...], values: Values, rng: np.random.Generator) -> np.ndarray:
        return self.quantile(rng.integers(1, 2**53, shape) / 2**53, values)

    def exact_expectation(self, expression: sp.Expr) -> sp.Expr:
        """Return the expectation in the family's symbols, or nan if it does not exist."""
        with suppress_refusal():
            return self.family.from_user(self.model.expect(self.family.to_user(expression)))
        return sp.nan

    def expectation(self, expression: sp.Expr, values: Values) -> np.ndarray:
        return self._evaluate(expression, lambda: self.exact_expectation(expression), values)

    def central_moment(self, order: int, values: Values) -> np.ndarray:
        """Derive it whole, since a difference of raw moments in floats would cancel far from 0."""

        def derive() -> sp.Expr:
            raw = [sp.S.One, *(self.exact_expectation(self.x**k) for k in range(1, order + 1))]
            if raw[-1].is_infinite and order % 2 == 0 and not raw[1].has(sp.nan, sp.oo, -sp.oo):
                return sp.oo
            return sp.Add(*[sp.binomial(order, k) * raw[k] * (-raw[1]) ** (order - k) for k in range(order + 1)])

        return self._evaluate(("central", order), derive, values) if order else self.expectation(sp.S.One, values)

    def _evaluate(self, key: object, derive: Callable[[], sp.Expr], values: Values) -> np.ndarray:
        if key not in self._expectations:
            self._expectations[key] = self.compiled(derive())
        return self._only_where(True, self._expectations[key], 0.0, values, np.nan)

    @cached_property
    def _ends(self) -> Compiled:
        return self.compiled(self.support.ends)

    @cached_property
    def _log_density(self) -> Compiled:
        return self.compiled(stabilise(self.family.log_density))

    @cached_property
    def _margins(self) -> Compiled:
        """Expressions that are positive just where the symbols lie in the model's domain."""
        margins = [*self.family.domain.positive]
        for symbol, (low, high, integer) in self.family.domain.ranges:
            margins += [gap + int(integer) for gap in (symbol - low, high - symbol) if not gap.has(sp.oo)]
            margins += [sp.Piecewise((1, sp.Eq(sp.floor(symbol), symbol, evaluate=False)), (0, True))] * integer
        return self.compiled([sp.S.One, *margins])

    def _only_where(self, wanted: Any, function: Callable[..., Any], x: Any, values: Values, otherwise: Any) -> Any:
        allowed = np.all(np.array(self._margins(0, *values)) > 0, axis=0)
        result, wanted, *arrays = np.broadcast_arrays(
            np.where(allowed, otherwise, np.nan), wanted & allowed, x, *values
        )
        result = result.astype(float)
        if wanted.any():
            result[wanted] = function(*[array[wanted] for array in arrays])
        return result

    def _tail(self, upper: bool) -> sp.Expr:
        family, x = self.family, self.x
        if points := self.support.values():
            is_in_tail = sp.Lt if upper else sp.Ge
            return sp.Add(*[sp.Piecewise((family.density.subs(x, k), is_in_tail(x, k)), (0, True)) for k in points])
        if (exact := distribution_function(family, upper=upper)) is not None:
            return exact
        t, step = sp.Dummy(**x.assumptions0), int(self.support.discrete)
        limits = (t, x + step, self.support.hi) if upper else (t, self.support.lo, x)
        return (sp.Sum if step else sp.Integral)(family.density.xreplace({x: t}), limits)

    def _solve(self, target: np.ndarray, values: np.ndarray, upper: bool) -> np.ndarray:
        """Bisect until the logarithm of the tail is near its target, and then take Newton's steps."""
        discrete, sign = self.support.discrete, -1 if upper else 1
        values = values.reshape(len(self.symbols), len(target))
        low, high = (np.broadcast_to(end, target.shape).astype(float) for end in self.ends(values))
        result, live = low.copy() if not upper else high.copy(), np.flatnonzero(target > -np.inf)
        low -= discrete
        result[live], x = np.nan, _middle(low[live], high[live], discrete)
        for _ in range(_MOST_STEPS):
            if not len(live):
                break
            # Early midpoints are shared by many rows, which matters where each needs a quadrature.
            distinct, inverse = np.unique(np.vstack([x, values[:, live]]), axis=1, return_inverse=True)
            tail = self.log_tail(distinct[0], distinct[1:], upper=upper)[inverse.ravel()]
            excess = sign * (tail - target[live])
            reached = excess >= -1e-14 * discrete  # a probability such as 1/2 is often exactly that of a step
            low[live], high[live] = np.where(reached, low[live], x), np.where(reached, x, high[live])
            following = _middle(low[live], high[live], discrete)
            done, found = (following <= low[live]) | (following >= high[live]), high[live]
            if not discrete:
                newton = x - excess * np.exp(tail - self.log_density(x, values[:, live]))
                is_close = (np.abs(excess) < 0.5) & (low[live] <= newton) & (newton <= high[live])
                is_inside = is_close & (low[live] < newton) & (newton < high[live])
                is_settled = is_close & ((np.abs(excess) < _SETTLED) | (newton == x))
                following, found = np.where(is_inside, newton, following), np.where(is_settled, newton, found)
                done |= is_settled
            result[live[done]] = np.where(np.isnan(tail), np.nan, found)[done]
            going = ~done & ~np.isnan(tail)
            live, x = live[going], following[going]
        return result


def _middle(low: np.ndarray, high: np.ndarray, discrete: bool) -> np.ndarray:
    """Return a point between two ends. Ends of very different sizes are split by their exponents."""
    largest = np.finfo(float).max
    flip = np.where(high <= 0, -1, 1)
    near, far = np.minimum(flip * low, flip * high), np.maximum(flip * low, flip * high)
    middle = np.where(far > 4 * near, np.sqrt(near) * np.sqrt(far), near + (far - near) / 2)
    middle = np.where(near == 0, np.maximum(np.minimum(far, 2) ** 2 / 4 * np.minimum(far, 1), 5e-324), middle)
    middle = np.where(far == np.inf, np.clip(2 * near * near, 1, largest), middle)
    middle = np.where((low < 0) & (high > 0), 0.0, flip * middle)
    return np.clip(np.floor(middle), low + 1, high) if discrete else middle
