"""The density, tails and quantiles of a family of one variable, for arrays of parameters, to eight digits."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from symgeo.compiling.lambdify import Compiled, lambdify
from symgeo.compiling.sums import SumKernel
from symgeo.families.expectations import distribution_function
from symgeo.families.family import Family
from symgeo.quadrature.features import find_features
from symgeo.simplify.calculus import differentiate

Values = Sequence[Any] | np.ndarray
"""A number or an array for each of `Law.symbols`."""

_MOST_STEPS = 300
_SETTLED = 1e-9  # a Newton step from here leaves an error of its square


class Law:
    """Every method broadcasts, and gives nan where the parameters break a constraint."""

    def __init__(self, family: Family) -> None:
        self.family, (self.x,), (self.support,) = family, family.variables, family.supports
        self.symbols = tuple(dict.fromkeys(family.params + family.covariates + family.constants))
        self.names = [symbol.name for symbol in self.symbols]
        self.is_discrete = self.support.discrete or self.support.points is not None
        self._log_tails: dict[bool, Compiled] = {}

    def compiled(self, expression: Any) -> Compiled:
        """Return a function of x and the symbols."""
        return lambdify([self.x, *self.symbols], expression)

    @cached_property
    def exact_tails(self) -> tuple[sp.Expr, sp.Expr] | None:
        """P(X <= x) and P(X > x) for x inside the support, where the rules of integration reach."""
        family, links = self.family.core or (self.family, {})
        if self.support.points is not None or (above := distribution_function(family, upper=True)) is None:
            return None
        tails = sp.Tuple(distribution_function(family, upper=False), above)
        if tails.has(sp.hyper, sp.meijerg):
            return None
        for centre in find_features([family.density], x := family.variables[0], discrete=False).centres:
            tails = tails.replace(lambda node: node.is_Add, partial(_about, x=x, centre=centre))
        own = {family.from_user(symbol): link for symbol, link in links.items()}  # the core adds signs to its symbols
        return self.family.from_user(tails.xreplace(own)).args

    def ends(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of the support, with those that a condition sets. One that depends on a nan is left out."""
        ends = self._ends.terms([], list(values))
        return np.fmax.reduce(ends[..., 0::2], -1, initial=-np.inf), np.fmin.reduce(ends[..., 1::2], -1, initial=np.inf)

    def log_density(self, x: Any, values: Values) -> np.ndarray:
        low, high = self.ends(values)
        inside = (low <= x) & (x <= high) & np.isfinite(x)
        if self.is_discrete:
            inside &= np.isin(x, np.array(self.support.points, float)) if self.support.points else np.floor(x) == x
        return self.where(inside, self._log_density, [x], values, np.where(np.isnan(x), np.nan, -np.inf))

    def log_tail(self, x: Any, values: Values, *, upper: bool) -> np.ndarray:
        """Return ``log P(X > x)`` if ``upper``, and otherwise ``log P(X <= x)``."""
        if upper not in self._log_tails:
            self._log_tails[upper] = self.compiled(sp.log(self._tail(upper)))
        (low, high), x = self.ends(values), np.floor(x) if self.support.discrete else x
        is_below = x < low if self.is_discrete else x <= low
        outside = np.where(np.isnan(x), np.nan, np.where(is_below == upper, 0.0, -np.inf))
        return np.minimum(self.where(~is_below & (x < high), self._log_tails[upper], [x], values, outside), 0)

    def log_between(self, lo: Any, hi: Any, values: Values) -> np.ndarray:
        """Return ``log P(lo < X < hi)`` for a continuous law, however small it is beside both tails."""
        low, high = self.ends(values)
        below, above = self.log_tail(hi, values, upper=False), self.log_tail(lo, values, upper=True)
        tail = np.where(lo >= hi, -np.inf, np.minimum(below, above))
        inside = (low < lo) & (lo < hi) & (hi < high)
        return np.minimum(self.where(inside, self._log_between, [lo, hi], values, tail), 0)

    def quantile(self, probability: Any, values: Values, *, upper: bool = False, near: Any = np.nan) -> np.ndarray:
        """Return the least x at which the lower tail reaches a probability, or the upper tail has fallen to it.

        A guess, ``near``, saves steps.
        """
        probability, *arrays = np.broadcast_arrays(np.asarray(probability, float), near, *values)
        result = np.full(probability.shape, np.nan)
        # The smaller tail has the more digits.
        for side, share in ((upper, probability), (not upper, 1 - probability)):
            if (rows := (share >= 0) & (share <= 0.5) & np.isnan(result)).any():
                table = np.array([array[rows] for array in arrays], float)
                result[rows] = self._solve(share[rows], table[0], table[1:], side)
        return result

    def sample(self, shape: tuple[int, ...], values: Values, rng: np.random.Generator) -> np.ndarray:
        return self.quantile(rng.integers(1, 2**53, shape) / 2**53, values)

    def where(self, wanted: Any, function: Callable[..., Any], first: Values, values: Values, otherwise: Any) -> Any:
        """Return ``function(*first, *values)`` where it is wanted, and nan outside the model's domain."""
        allowed = (self._constraints.terms([], list(values)) > 0).all(axis=-1)
        result, wanted, *arrays = np.broadcast_arrays(
            np.where(allowed, otherwise, np.nan), wanted & allowed, *first, *values
        )
        result = result.astype(float)
        if wanted.any():
            result[wanted] = function(*[array[wanted] for array in arrays])
        return result

    @cached_property
    def _ends(self) -> SumKernel:
        """Pairs of a lower and an upper end."""
        ends = list(self.support.ends)
        for margin in self.family.written_margins:
            if (rate := differentiate(margin, self.x)) != 0 and not rate.has(self.x):
                root = -margin.xreplace({self.x: 0}) / rate
                ends += [sp.Piecewise((root, side * rate > 0), (-side * sp.oo, True)) for side in (1, -1)]
        return SumKernel(ends, [], self.symbols)

    @cached_property
    def _centre(self) -> SumKernel:
        """A place near the mass, since quadrature far out in a tail is slow."""
        centres = find_features([self.family.density], self.x, discrete=self.is_discrete).centres
        return SumKernel([*centres, sp.S.Zero][:1], [], self.symbols)

    @cached_property
    def _constraints(self) -> SumKernel:
        """Expressions that are positive just in the model's domain. Covariates may lie on its edge."""
        gaps = [sp.S.One, *self.family.domain.positive]
        for symbol, (low, high, integer) in self.family.domain.ranges:
            gaps += [gap + int(integer) for gap in (symbol - low, high - symbol) if not gap.has(sp.oo, -sp.oo)]
            gaps += [sp.Piecewise((1, sp.Eq(sp.floor(symbol), symbol, evaluate=False)), (0, True))] * integer
        closed = sp.Rational(np.finfo(float).tiny)
        return SumKernel([gap + closed if gap.has(*self.family.covariates) else gap for gap in gaps], [], self.symbols)

    @cached_property
    def _log_density(self) -> Compiled:
        return self.compiled(sp.log(self.family.density, evaluate=False))

    @cached_property
    def _log_between(self) -> Compiled:
        ends = sp.Dummy(real=True), sp.Dummy(real=True)
        if self.exact_tails is None:
            mass = self._integral(*ends)
        else:
            below, above = ([tail.xreplace({self.x: end}) for end in ends] for tail in self.exact_tails)
            mass = sp.Piecewise((below[1] - below[0], below[0] < sp.Rational(2, 3)), (above[0] - above[1], True))
        return lambdify([*ends, *self.symbols], sp.log(mass))

    def _tail(self, upper: bool) -> sp.Expr:
        if self.exact_tails is not None:
            return self.exact_tails[upper]
        if (points := self.support.points) is not None:
            x, is_in_tail = self.x, sp.Lt if upper else sp.Ge
            return sp.Add(
                *[sp.Piecewise((self.family.density.subs(x, k), is_in_tail(x, k)), (0, True)) for k in points]
            )
        if upper:
            return self._integral(self.x + int(self.is_discrete), self.support.hi)
        return self._integral(self.support.lo, self.x)

    def _integral(self, lo: sp.Expr, hi: sp.Expr) -> sp.Expr:
        t = sp.Dummy(**self.x.assumptions0)
        return (sp.Sum if self.is_discrete else sp.Integral)(self.family.density.xreplace({self.x: t}), (t, lo, hi))

    def _distinct_tails(self, x: np.ndarray, values: np.ndarray, upper: bool) -> np.ndarray:
        """Early midpoints are shared by many rows, which matters where each needs a quadrature."""
        if self.exact_tails is not None:
            return self.log_tail(x, values, upper=upper)
        distinct, inverse = np.unique(np.vstack([x, values]), axis=1, return_inverse=True)
        return self.log_tail(distinct[0], distinct[1:], upper=upper)[inverse.ravel()]

    @np.errstate(all="ignore")
    def _solve(self, share: np.ndarray, near: np.ndarray, values: np.ndarray, upper: bool) -> np.ndarray:
        """Take Newton's steps for the logit of the tail while they gain, and else bisect."""
        whole, sign, target = self.support.discrete, -1 if upper else 1, np.log(share)
        low, high = (np.broadcast_to(end, target.shape).astype(float) for end in self.ends(values))
        end, live, last = (high if upper else low).copy(), np.flatnonzero(share > 0), np.full(len(share), np.inf)
        result = self.where(False, np.negative, [], values, np.where(share > 0, np.nan, end))
        low -= self.is_discrete
        near = np.where(np.isnan(near), self._centre.terms([], list(values))[..., 0], near)
        near = np.floor(near) if whole else np.where(sign * (near - end) < 0, 2 * end - near, near)  # past the end
        x = np.where((low < near) & (near < high), near, _middle(low, high, whole))[live]
        for _ in range(_MOST_STEPS):
            if not len(live):
                break
            tail = self._distinct_tails(x, values[:, live], upper)
            excess = sign * (tail - target[live])
            reached = excess >= -1e-14 * self.is_discrete  # a probability such as 1/2 is often exactly that of a step
            low[live], high[live] = np.where(reached, low[live], x), np.where(reached, x, high[live])
            following = _middle(low[live], high[live], whole)
            done, found = (following <= low[live]) | (following >= high[live]), high[live]
            if not self.is_discrete:
                # Towards a finite end a tail is a power of the distance, so steps go by ratios of that distance.
                rest, distance = np.log(-np.expm1(tail)), x - end[live]
                excess -= sign * (rest - np.log1p(-share[live]))
                step = -excess * np.exp(tail + rest - self.log_density(x, values[:, live]))
                newton = x + np.where(np.isfinite(distance), distance * np.expm1(step / distance), step)
                gains = (low[live] < newton) & (newton < high[live]) & (np.abs(excess) < last[live] / 2)
                is_settled = (np.abs(excess) < _SETTLED) | (
                    (np.abs(step) < 2 * np.spacing(abs(x))) & (np.abs(excess) < 0.5)
                )
                following = np.where(gains, newton, following)
                found = np.where(is_settled, np.where(gains, newton, x), found)
                done, last[live] = done | is_settled, np.fmin(last[live], np.abs(excess))
            result[live[done]] = np.where(np.isnan(tail), np.nan, found)[done]
            going = ~done & ~np.isnan(tail)
            live, x = live[going], following[going]
        return result


def _about(total: sp.Expr, x: sp.Symbol, centre: sp.Expr) -> sp.Expr:
    """Write ``x^2 - 2*m*x + m^2`` as ``(x - m)^2``, which keeps its digits far from 0."""
    if not (total.has(x**2) and total.is_polynomial(x)):
        return total
    offset = sp.Dummy(real=True)
    shifted = sp.expand(total.xreplace({x: centre + offset}))
    return shifted.xreplace({offset: x - centre}) if len(sp.Add.make_args(shifted)) < len(total.args) else total


def _middle(low: np.ndarray, high: np.ndarray, whole: bool) -> np.ndarray:
    """Return a point between two ends. Ends of very different sizes are split by their exponents."""
    largest = np.finfo(float).max
    flip = np.where(high <= 0, -1, 1)
    near, far = np.minimum(flip * low, flip * high), np.maximum(flip * low, flip * high)
    middle = np.where(far > 4 * near, np.sqrt(near) * np.sqrt(far), near + (far - near) / 2)
    middle = np.where(near == 0, np.maximum(np.minimum(far, 2) ** 2 / 4 * np.minimum(far, 1), 5e-324), middle)
    middle = np.where(far == np.inf, np.clip(2 * near * near, 1, largest), middle)
    middle = np.where((low < 0) & (high > 0), 0.0, flip * middle)
    return np.clip(np.floor(middle), low + 1, high) if whole else middle
