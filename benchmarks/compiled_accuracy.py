"""symgeo.lambdify against Arb: the log-density, score and second derivatives of SciPy's families.

Parameters run from 1e-6 to 1e6, and x out to the 1e-300 quantiles. The reference walks the SymPy expression as it
stands, so it shares none of the compiler's rewrites.
"""

import json
import math
from collections import Counter
from functools import cache
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import sympy as sp
from flint import arb, ctx

import symgeo
from symgeo.algebra.balls import Balls
from symgeo.algebra.flint_precision import precision
from symgeo.compiling.sums import SumKernel
from symgeo.programs.logarithms import stabilise
from symgeo.reading.expressions import read_expression

FAMILIES = {family["name"]: family for family in json.loads(Path(__file__).with_name("catalogue.json").read_text())}
DEPTHS = (0.1, 1, 5, 30, 150, 400, 300 * math.log(10))
"""How far below its peak, in logarithms, the density is sampled."""
OUTCOMES = ("right", "wrong", "refused", "no finite reference")
SMALLEST_NORMAL = np.finfo(float).tiny
x = sp.Symbol("x", real=True)


class Reference(Balls):
    def _evaluate(self, expr):
        if isinstance(expr, sp.Piecewise):
            return self(next(piece for piece, test in expr.args if test.xreplace(self._point)))
        if isinstance(expr, sp.Subs):
            point = {v: p.xreplace(self._point) for v, p in zip(expr.variables, expr.point, strict=True)}
            return Reference(self._point | point)(expr.expr)
        if isinstance(expr, sp.Derivative):
            *others, last = expr.variables
            inner, step = sp.Derivative(expr.expr, *others) if others else expr.expr, sp.S.Half ** (ctx.prec // 4)
            low, high = (Reference(self._point | {last: self._point[last] + h})(inner) for h in (-step, step))
            return (high - low) / self(2 * step) * arb(1, self(step**2))
        if isinstance(expr, sp.besselk):
            return bessel_k(*(arg.xreplace(self._point) for arg in expr.args), ctx.prec)
        return super()._evaluate(expr)


@cache
def bessel_k(order, z, _bits):
    """Slow at high orders, and the same for every x."""
    return Balls({})(z).bessel_k(Balls({})(order))


def true_values(expressions, point):
    """The nearest floats, and nan where Arb finds no finite value."""
    values = np.full(len(expressions), np.nan)
    for bits in (256, 1024) if expressions[0].has(sp.besselk) else (256, 1024, 4096):
        with precision(bits):
            reference = Reference({symbol: sp.Rational(float(value)) for symbol, value in point.items()})
            for line in np.flatnonzero(np.isnan(values)):
                ball = reference(expressions[line])
                if ball.is_finite() and (ball.rel_accuracy_bits() > 50 or abs(ball) < arb(2) ** -1080):
                    values[line] = float(ball)
    return values


def draw_parameter(rng, low, high):
    size = 10.0 ** rng.choice([rng.uniform(-6, 6), rng.uniform(-1, 1), rng.integers(-6, 7)])
    if high != "oo":
        return low + (high - low) * size / (1 + size)
    return size * rng.choice([-1, 1]) if low == "-oo" else low + size


def tail_points(log_density, low, high, centre):
    """Places where the density, in a logarithmic coordinate, has fallen by each of `DEPTHS`."""
    if math.isfinite(low) and math.isfinite(high):
        place, slope = (lambda u: low + (high - low) / (1 + np.exp(-u))), (lambda u: -abs(u))
    elif math.isfinite(low) or math.isfinite(high):
        place, slope = (lambda u: low + np.exp(u) if math.isfinite(low) else high - np.exp(u)), (lambda u: u)
    else:
        place, slope = (lambda u: centre + 1e-9 * np.sinh(u)), abs
    grid = np.linspace(-709, 709, 4001)
    for _ in range(3):
        with np.errstate(all="ignore"):
            places = place(grid)
            heights = log_density(places) + slope(grid)
        heights[~(np.isfinite(heights) & (low < places) & (places < high))] = -np.inf
        inside = np.flatnonzero(heights >= heights.max() - DEPTHS[-1])
        if len(inside) > 200:
            break
        grid = np.linspace(grid[max(inside[0] - 1, 0)], grid[min(inside[-1] + 1, len(grid) - 1)], len(grid))
    levels = [np.flatnonzero(np.isfinite(heights) & (heights >= heights.max() - depth)) for depth in DEPTHS]
    return np.unique([places[level[end]] for level in levels if len(level) for end in (0, -1)])


@cache
def derivatives(name):
    symbols = [x, *(sp.Symbol(parameter, real=True) for parameter in FAMILIES[name]["domain"])]
    log_density = sp.log(read_expression(FAMILIES[name]["density"], symbols))
    score = {parameter: log_density.diff(parameter) for parameter in symbols[1:]}
    second = [score[p].diff(q) for p, q in combinations_with_replacement(score, 2)]
    return symbols, [log_density, *score.values(), *second]


def sweep(name, draws, backend=None, seed=0):
    """A count of each outcome, and the points with a wrong value or a refusal."""
    family, rng, counts, faults = FAMILIES[name], np.random.default_rng(seed), Counter(), []
    symbols, expressions = derivatives(name)
    function = symgeo.lambdify(symbols, expressions, backend=backend)
    rough = SumKernel([stabilise(expressions[0])], [x], symbols[1:])
    ends = [read_expression(end, symbols) for end in family["support"] or ("-oo", "oo")]
    whole = np.round if family["discrete"] else np.asarray
    for _ in range(draws):
        values = [float(draw_parameter(rng, *limits)) for limits in family["domain"].values()]
        point = dict(zip(symbols[1:], values, strict=True))
        low, high = (float(end.xreplace(point)) for end in ends)
        centre = point.get(sp.Symbol("mu", real=True), 0)
        places = tail_points(lambda at, given=values: rough.terms([whole(at)], given)[:, 0], low, high, centre)
        for place in np.unique(whole(places)).tolist():
            truth = true_values(expressions, point | {x: place})
            if not (is_finite := np.isfinite(truth)).any():
                continue
            try:  # the loop and the call with single floats are compiled apart
                found = np.array([np.ravel(function([place] * 2, *values))[::2], function(place, *values)])
            except symgeo.SymgeoError:
                counts["refused"] += int(is_finite.sum())
                faults.append((place, *values))
                continue
            with np.errstate(all="ignore"):
                is_right = (abs(found - truth) <= 5e-9 * np.maximum(abs(truth), SMALLEST_NORMAL)).all(axis=0)
            counts["right"] += int((is_finite & is_right).sum())
            counts["wrong"] += int((is_finite & ~is_right).sum())
            counts["no finite reference"] += int((~is_finite).sum())
            faults += [(place, *values, j, truth[j], found[:, j]) for j in np.flatnonzero(is_finite & ~is_right)]
    return counts, faults


def rows(names, draws):
    total = Counter()
    for name in names:
        counts, _ = sweep(name, draws)
        total.update(counts)
        yield name, *(counts[outcome] for outcome in OUTCOMES)
    yield "all", *(total[outcome] for outcome in OUTCOMES)


if __name__ == "__main__":
    from harness import arguments, print_table

    quick = arguments(__doc__).parse_args().quick
    print_table(["Family", *map(str.capitalize, OUTCOMES)], rows(["gamma"], 1) if quick else rows(FAMILIES, 12))
