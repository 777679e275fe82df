"""K and a prior, compiled for the sampler. Coordinates are offsets from the point, which keeps small ones precise."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symgeo.algebra.heuristics.squares import as_sum_of_squares
from symgeo.algebra.polynomials import factors, to_expression, to_polynomial
from symgeo.compiling.backends import FloatBackend
from symgeo.compiling.lambdify import lambdify
from symgeo.errors import SymgeoError
from symgeo.families.probing import sample_points
from symgeo.runtime.deadline import Deadline, suppress_refusal
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Point
from symgeo.singular.from_model.cells import Cell, true_support
from symgeo.singular.from_model.true_point import ModelAtTruth, TruePoint
from symgeo.singular.monte_carlo.tempering import Floats

_EPSILON = float(np.finfo(float).eps)
_NEGATIVE = 1e-12
_PROBES = 4
_NODES = 20
_WALK = 250
_MAX_CELLS = 256
_MAX_TERMS_SEARCHED = 100
_NOISE_IN_SCORES = 30 * _EPSILON


class _OnRows:
    """Several expressions as one function of the rows of an array.

    The sampler lives where they cancel, and measures their rounding itself, so nothing is recomputed.
    """

    def __init__(self, symbols: Sequence[sp.Symbol], expressions: Sequence[sp.Expr]) -> None:
        self._function = FloatBackend(expressions, symbols, "numpy", careful=False)

    def __call__(self, *arguments: Any) -> Floats:
        columns = [np.asarray(column, dtype=float) if np.ndim(column) else float(column) for column in arguments]
        return self._function(columns, np.broadcast_shapes(*map(np.shape, columns)))


class _PriorOnBox:
    """The part that every target shares: a box around a point, with a prior and constraints on it."""

    def __init__(self, point: Point, prior: sp.Expr, constraints: Sequence[Any], radius: float) -> None:
        self.dimension, self.radius = len(point), radius
        self.offsets = [sp.Dummy(real=True) for _ in point]
        self.shift = {w: value + offset for (w, value), offset in zip(point.items(), self.offsets, strict=True)}
        gaps = []
        for constraint in constraints:
            if not isinstance(constraint, sp.Ge | sp.Gt | sp.Le | sp.Lt):
                raise SymgeoError(
                    f"Cannot sample under the constraint {constraint}. Give inequalities, such as a >= 0."
                )
            gaps.append(constraint.gts - constraint.lts)
        parts = [part.xreplace(self.shift) for part in (prior, *gaps)]
        self._prior = None if prior == 1 and not gaps else _OnRows(self.offsets, parts)

    def log_prior(self, w: Floats) -> Floats:
        if self._prior is None:
            return np.zeros(w.shape[1])
        values = self._prior(*w)
        allowed = (values[1:] >= 0).all(axis=0) & np.isfinite(values[0])
        if (allowed & (values[0] < -_NEGATIVE) & (np.abs(w).max(axis=0) <= self.radius)).any():
            raise SymgeoError("The prior is negative in the box. Use Abs, add constraints=, or lower radius=.")
        return np.where(allowed, np.log(np.abs(values[0])), -np.inf)


class FormulaTarget(_PriorOnBox):
    """A K that is given as a formula. ``spread`` is the ratio of its extreme coefficients."""

    def __init__(self, K: sp.Expr, point: Point, prior: sp.Expr, constraints: Sequence[Any], radius: float) -> None:
        super().__init__(point, prior, constraints, radius)
        K = _with_squares(K.xreplace(self.shift), self.offsets)
        least, largest = _coefficient_range(K)
        self.spread = float(largest / least)
        self._energy = _OnRows(self.offsets, [K])
        self._precise = lambdify(self.offsets, K, backend="mpmath", digits=80)
        self._functions = list(dict.fromkeys(_valley_functions(K, self.offsets)))
        self._valleys: dict[int, _OnRows] = {}
        self.valley_count = len(self._functions)

    def energy(self, w: Floats) -> Floats:
        return self._energy(*w)[0]

    def valleys(self, w: Floats, rows: list[int]) -> tuple[Floats, Floats]:
        for row in set(rows) - self._valleys.keys():
            function = self._functions[row]
            self._valleys[row] = _OnRows(self.offsets, [function, *(differentiate(function, u) for u in self.offsets)])
        values = np.array([self._valleys[row](*w) for row in rows]).reshape(len(rows), len(w) + 1, w.shape[1])
        return values[:, 0], values[:, 1:]

    def rounding(self, w: Floats) -> float:
        probes = w[:, :: w.shape[1] // _PROBES]
        # The nudge shows where a valley is so narrow that few floats lie across it.
        nudged = probes * (1 + 2 * _EPSILON * np.arange(len(w))[:, None] % (6 * _EPSILON))
        exact = [float(self._precise(*map(float, column))) for column in nudged.T]
        return float(np.abs(self.energy(probes) - exact).mean())


class ModelTarget(_PriorOnBox):
    """A model's K, with the mean over x taken at fixed values drawn from the true law and from its flanks.

    Each value adds r - 1 - log(r), where r = p/p0, so the sum has no cancellation and vanishes where K does. An outcome
    that the truth rules out adds its probability. ``spread`` is the ratio of K's extreme curvatures other than 0.
    """

    def __init__(
        self, model: ModelAtTruth, constraints: Sequence[Any], radius: float, rng: np.random.Generator
    ) -> None:
        truth, log_density = model.truth, model.log_density
        super().__init__(truth.point, model.prior, constraints, radius)
        possible, impossible = true_support(model.density, truth)
        self._impossible = _OnRows(self.offsets, [sp.Add(*impossible).xreplace(self.shift)]) if impossible else None
        symbols, shifted = [*truth.variables, *self.offsets], log_density.xreplace(self.shift)
        self._log = _OnRows(symbols, [shifted])
        scores = [differentiate(shifted, u) for u in self.offsets]
        self._with_score = _OnRows(symbols, [shifted, *scores])
        self._has_score = [score.xreplace(dict.fromkeys(self.offsets, sp.S.Zero)) != 0 for score in scores]
        nodes = np.unique(np.hstack([self._draw_nodes(truth, rng), self._in_each_cell(possible, truth)]), axis=1)
        self._nodes = nodes[:, np.isfinite(self._at_truth(nodes)), None]
        self._truth = self._at_truth(self._nodes)
        self.valley_count = len(self._truth)
        self.spread = self._curvature_ratio()

    def _curvature_ratio(self) -> float:
        """Look along the axes too, since a tiny score is told from rounding error there."""
        scores = np.nan_to_num(self._with_score(*self._nodes, *np.zeros(self.dimension))[1:, :, 0], posinf=0, neginf=0)
        principal, along_axes = np.linalg.svd(scores, compute_uv=False), np.abs(scores).max(axis=1)
        moving = along_axes[self._has_score]
        slopes = np.concatenate([principal[principal > _NOISE_IN_SCORES * principal[0]], moving[moving > 0]])
        return float((slopes.max() / slopes.min()) ** 2) if len(slopes) else 1.0

    def _at_truth(self, nodes: Floats) -> Floats:
        return np.nan_to_num(self._log(*nodes, *np.zeros(self.dimension))[0], nan=-np.inf, neginf=-np.inf)

    def _in_each_cell(self, cells: list[Cell], truth: TruePoint) -> Floats:
        """Return values in every outcome, and on each side of every kink, however rare that is."""
        count = 2 + self.dimension if 1 < len(cells) <= _MAX_CELLS else 0
        points = [dict(where.fixed) | sample for _, where in cells for sample in where.first_samples(count)]
        return np.array([[float(point[x]) for point in points] for x in truth.variables])

    def _draw_nodes(self, truth: TruePoint, rng: np.random.Generator) -> Floats:
        """Run short Metropolis chains on powers of the true density."""
        count = _NODES + self.dimension * (1 if len(truth.variables) == 1 else 3)
        nodes = np.array(
            [[float(value) for value in sample.values()] for sample in sample_points(truth.space, count)]
        ).T
        ends = _OnRows(truth.variables, [end for support in truth.supports for end in support.ends])
        powers, level = np.linspace(0.3, 1.0, count), self._at_truth(nodes)
        for step in range(_WALK * len(nodes)):
            axis, proposal = step % len(nodes), nodes.copy()
            support = truth.supports[axis]
            proposal[axis] += rng.standard_normal(count) * 10 ** rng.uniform(-2.0, 2.5, count)
            if support.values() is not None and len(support.values() or ()) <= count:
                proposal[axis] = rng.choice(np.array(support.values(), dtype=float), count)
            elif support.discrete:
                proposal[axis] = np.round(proposal[axis])
            limits, height = ends(*proposal), self._at_truth(proposal)
            inside = ((limits[::2] <= proposal) & (proposal <= limits[1::2])).all(axis=0) & np.isfinite(height)
            taken = inside & (powers * (height - level) > -rng.standard_exponential(count))
            nodes, level = np.where(taken, proposal, nodes), np.where(taken, height, level)
        return nodes

    def energy(self, w: Floats) -> Floats:
        gaps = self._log(*self._nodes, *w)[0] - self._truth
        energy = np.where(np.abs(gaps) < 1e-4, gaps**2 / 2, np.expm1(gaps) - gaps).mean(axis=0)
        return energy if self._impossible is None else energy + self._impossible(*w)[0]

    def valleys(self, w: Floats, rows: list[int]) -> tuple[Floats, Floats]:
        values = self._with_score(*self._nodes[:, rows], *w)
        return values[0] - self._truth[rows], values[1:].transpose(1, 0, 2)

    def rounding(self, w: Floats) -> float:
        error = 20 * _EPSILON * (1 + float(np.abs(self._truth).max()))
        return error * float(np.sqrt(self.energy(w[:, :_PROBES]).mean())) + error**2


def _coefficient_range(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return roughly the least and the largest size of a coefficient, were the expression multiplied out."""
    if expr.is_number:
        return (sp.Float(abs(float(expr)) or 1),) * 2
    if expr.is_Symbol or not all(isinstance(argument, sp.Expr) for argument in expr.args):
        return sp.S.One, sp.S.One
    if expr.is_Pow and expr.exp.is_number:
        least, largest = _coefficient_range(expr.base)
        is_unit = expr.base.is_Add and abs(expr.base.as_coeff_Add()[0]) >= largest / 2  # then first-order terms lead
        top = largest ** float(expr.exp)
        return top * (least / largest) ** (1 if is_unit else abs(float(expr.exp))), top
    lows, highs = zip(*map(_coefficient_range, expr.args), strict=True)
    return (sp.Mul(*lows), sp.Mul(*highs)) if expr.is_Mul else (min(lows), max(highs))


def _with_squares(K: sp.Expr, symbols: list[sp.Dummy]) -> sp.Expr:
    """Factor an expanded polynomial and look for squares in it, since sums of squares lose no digits."""
    poly = None
    with suppress_refusal():  # it may be no polynomial
        poly = None if _shows_squares(K) else to_polynomial(K, symbols)
    if poly is None:
        return K
    product = sp.sign(sp.Rational(str(poly.leading_coefficient())))
    for factor, count in factors(poly):
        is_searched = count % 2 and len(factor) <= _MAX_TERMS_SEARCHED  # a clock would make one seed give two estimates
        squares = as_sum_of_squares(factor, Deadline(math.inf)) if is_searched else None
        terms = [sp.Rational(str(c)) * to_expression(f, symbols) ** 2 for c, f in squares or ()]
        product *= (sp.Add(*terms) if terms else to_expression(factor, symbols)) ** count
    return product


def _shows_squares(expr: sp.Expr) -> bool:
    if expr.is_Add or expr.is_Mul:
        return all(map(_shows_squares, expr.args))
    if expr.is_Pow:
        return bool(expr.exp.is_even) or _shows_squares(expr.base)
    return isinstance(expr, sp.Abs | sp.exp) or bool(expr.is_number and expr.is_positive)


def _valley_functions(K: sp.Expr, symbols: list[sp.Dummy]) -> list[sp.Expr]:
    """Return functions with simple zeros along the valleys of K. Any would be valid; good ones make moves succeed."""
    if K.is_Mul or (K.is_Add and _shows_squares(K)):
        return [function for part in K.args for function in _valley_functions(part, symbols)]
    if (K.is_Pow and K.exp.is_even) or isinstance(K, sp.Abs):
        base = K.args[0]
        if _shows_squares(base):
            return _valley_functions(base, symbols)
        return [base] if len(base.free_symbols) > 1 or not base.is_Symbol else []
    if K.is_Pow:
        return _valley_functions(K.base, symbols)
    squared = [
        f
        for term in sp.Add.make_args(K)
        if term != K and _shows_squares(term)
        for f in _valley_functions(term, symbols)
    ]
    return squared + [slope for u in symbols if (slope := differentiate(K, u)).free_symbols]
