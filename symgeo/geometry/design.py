"""The geometry of a regression on given inputs. Its rows are independent, so their tensors add up."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import sympy as sp

from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.families.designs import Design
from symgeo.families.expectations import is_closed
from symgeo.geometry import elliptical, tensors
from symgeo.geometry.evaluation import MomentsAt, Quantity, Singular, compute
from symgeo.geometry.moments import Geometry
from symgeo.geometry.pullback import Pullback, pullback
from symgeo.integration.terms import Moment, combined
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.programs.precise import Precise, precise
from symgeo.runtime.deadline import OutOfTime
from symgeo.simplify.domain import Domain, Point
from symgeo.simplify.matrices import determinant, inverse
from symgeo.simplify.tidy import tidy

RowTensor = Callable[[Geometry, Point], list[sp.Expr]]
"""The entries of one row's tensor at a point, in the user's symbols."""

_DIGITS, _WORKING_DIGITS = 15, 50
_MAX_EXACT_ROWS = 100
_MAX_DIRECT = 8  # parameters; up to here the direct derivation is quick, and gives the shorter formulas
_MAX_TERMS = 200_000
_MAX_TIDIED = 12  # rows, beyond which a common denominator makes a sum longer


def by_formula(formula: Quantity) -> RowTensor:
    return lambda geometry, point: compute(formula, geometry, point)[0]


def row_fisher(geometry: Geometry, point: Point) -> list[sp.Expr]:
    """Return the Fisher matrix of one observation, by the structure of the density where it has some."""
    family = geometry.family
    if (entries := elliptical.fisher(family, point)) is not None:
        return entries
    if len(family.params) > _MAX_DIRECT and (core := pullback(family, point)) is not None:
        return list(family.to_user(sp.Tuple(*core.fisher())))
    return compute(tensors.fisher, geometry, point)[0]


def _second_moments(view: MomentsAt, alpha: sp.Expr) -> list[Moment]:
    """Return ``E[h_ij h_km]`` for ``h_ij = l_ij + (1 - alpha)/2 l_i l_j``. At alpha = 1, h is centred first."""
    geometry, derivative = view.geometry, view.geometry.derivative
    pairs = [(min(pair), max(pair)) for pair in product(range(view.size), repeat=2)]
    geometry.check([(pair,) for pair in pairs], view.point)
    bends = {(i, j): derivative((i, j)) + (1 - alpha) / 2 * derivative((i,)) * derivative((j,)) for i, j in pairs}
    products = [bends[a] * bends[b] for a, b in product(pairs, repeat=2)]
    distinct = list(dict.fromkeys(products))
    moments = dict(zip(distinct, view.expectations(distinct), strict=True))
    means = product(tensors.fisher(view), repeat=2)
    return [
        combined(moments[e].value - int(alpha == 1) * g.value * h.value, [moments[e], g, h])
        for e, (g, h) in zip(products, means, strict=True)
    ]


def _is_rational(entry: sp.Expr) -> bool:
    return (
        is_closed(entry) and not entry.has(sp.Function, sp.Float) and all(p.exp.is_Integer for p in entry.atoms(sp.Pow))
    )


class Experiment:
    """A model with covariates, at a point that may be partial, observed once in each row of a design."""

    def __init__(self, geometry: Geometry, point: Point, design: Design) -> None:
        self._geometry, self._point, self._design = geometry, point, design
        self._family = family = geometry.family
        self._size = len(family.params)
        self._domain = Domain(family.domain.fixed(point | design[0][0]).ranges)
        self._is_numeric = not self._domain.ranges and all(v.is_number for row, _ in design for v in row.values())
        self._digits: float = np.inf
        self._core = pullback(family, point) if self._is_numeric else None

    def fisher(self) -> list[sp.Expr]:
        if self._core is not None and self._size > _MAX_DIRECT and (total := self._in_floats(self._core)) is not None:
            return [sp.Float(entry, _DIGITS) for entry in total.ravel().tolist()]
        return self._finished(self._metric())

    def total(self, tensor: RowTensor) -> list[sp.Expr]:
        return self._finished(self._sum(tensor))

    def jeffreys_prior(self) -> list[sp.Expr]:
        return self._finished([self._tidied(sp.sqrt(determinant(self._inverse_metric()[1], self._domain)))])

    def bias(self) -> list[sp.Expr]:
        """Cox and Snell's formula, as in `tensors.bias`. The sums already carry its factor 1/n."""
        upper, size = self._inverse_metric()[0], self._size
        mixture = self._connection(sp.S.NegativeOne)
        traces = [sp.Add(*(g * m for g, m in zip(upper, mixture[k::size], strict=True))) for k in range(size)]
        return self._finished([self._tidied(entry) for entry in -upper * sp.Matrix(traces) / 2])

    def efron_curvature(self) -> list[sp.Expr]:
        """The squared norm of the second fundamental form of the exponential embedding."""
        return self._curvature(sp.S.One, lambda g, i, j, k, m: g[i, k] * g[j, m])

    def scalar_curvature(self) -> list[sp.Expr]:
        """Gauss's equation for the surface 2*sqrt(q) of all rows side by side, whose metric is the sum of theirs."""
        if self._size == 1:
            self._inverse_metric()
            return [sp.S.Zero]
        return self._curvature(sp.S.Zero, lambda g, i, j, k, m: g[i, j] * g[k, m] - g[i, k] * g[j, m])

    def _curvature(self, alpha: sp.Expr, weight: Callable[..., sp.Expr]) -> list[sp.Expr]:
        """Contract the inner products of the second derivatives of an embedding, less their parts along the scores."""
        upper, size = self._inverse_metric()[0], self._size
        symbols = sp.Matrix(size**2, size, self._connection(alpha))
        whole, along = self._sum(by_formula(partial(_second_moments, alpha=alpha))), symbols * upper * symbols.T
        weights = [weight(upper, *index) for index in product(range(size), repeat=4)]
        terms = [term for w, a, b in zip(weights, whole, along, strict=True) for term in (w * a, -w * b)]
        value = sp.Add(*terms)
        if self._digits < np.inf and value.is_Rational and value:
            self._digits -= float(sp.log(sp.Add(*map(abs, terms)) / abs(value), 10))
            if self._digits < 1:
                return [sp.S.Zero]
        return self._finished([self._tidied(value)])

    def _connection(self, alpha: sp.Expr) -> list[sp.Expr]:
        formula = by_formula(partial(tensors.connection, alpha=alpha))
        return self._sum(formula, self._core.connection(alpha) if self._core else None)

    def _metric(self) -> list[sp.Expr]:
        return self._sum(row_fisher, self._core.fisher() if self._core else None)

    def _inverse_metric(self) -> tuple[sp.Matrix, sp.Matrix]:
        """Return the inverse of the metric, and the metric. Each factor of ten in its condition costs a digit."""
        metric = sp.Matrix(self._size, self._size, self._metric())
        upper = inverse(metric, self._domain)
        if upper is not None and self._digits < np.inf and not upper.free_symbols:
            self._digits -= float(sp.log(max(abs(metric[k, k] * upper[k, k]) for k in range(self._size)), 10))
        if upper is None or self._digits < _DIGITS / 3:
            raise Singular(self._point)
        return upper, metric

    def _tidied(self, value: sp.Expr) -> sp.Expr:
        return tidy(value, self._domain) if len(self._design) <= _MAX_TIDIED and not value.is_number else value

    def _finished(self, values: list[sp.Expr]) -> list[sp.Expr]:
        if self._digits < np.inf:
            return [value.evalf(int(min(self._digits, _DIGITS))) for value in values]
        return list(self._family.to_user(sp.Tuple(*values)))

    def _sum(self, tensor: RowTensor, entries: list[sp.Expr] | None = None) -> list[sp.Expr]:
        """Add up a tensor, whose ``entries`` for a general row may be known already."""
        entries = entries or list(self._family.from_user(sp.Tuple(*tensor(self._geometry, self._point))))
        is_exact = len(self._design) <= _MAX_EXACT_ROWS and all(map(_is_rational, set(entries)))
        if self._is_numeric and not is_exact:
            return self._numeric_sum(tensor, entries)
        if len(self._design) * len(entries) > _MAX_TERMS:
            raise SymgeoError(f"The sums would have over {_MAX_TERMS:,} terms. Give every parameter a value with at=.")
        rows = [[count * e for e in self._row(tensor, entries, row)] for row, count in self._design]
        return [self._tidied(sp.Add(*terms)) for terms in zip(*rows, strict=True)]

    def _numeric_sum(self, tensor: RowTensor, entries: list[sp.Expr]) -> list[sp.Expr]:
        """Add up with digits to spare, since the inverse of the metric of a poor design loses many."""
        arithmetic, self._digits = precise(_WORKING_DIGITS), min(self._digits, _WORKING_DIGITS - 10)
        table = self._table([entry if is_closed(entry) else sp.nan for entry in entries], arithmetic)
        for k in np.flatnonzero(~arithmetic.finite(table).all(axis=0)):
            table[:, k] = lower(self._row(tensor, entries, self._design[k][0]), []).run(arithmetic, [])
        counts = np.array([count for _, count in self._design], dtype=object)
        pairs = zip(table.dot(counts), abs(table).dot(counts) * 10.0 ** (10 - _WORKING_DIGITS), strict=True)
        return [sp.Rational(str(total)) if abs(total) > rounding else sp.S.Zero for total, rounding in pairs]

    def _row(self, tensor: RowTensor, entries: list[sp.Expr], row: Point) -> list[sp.Expr]:
        """Put a row into the general formula, or derive its tensor afresh where that leaves no value."""
        values = sp.Tuple(*entries).xreplace(row)
        if values.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I) or (self._is_numeric and not is_closed(values)):
            values = self._family.from_user(sp.Tuple(*self._afresh(tensor, row)))
        if floats := values.atoms(sp.Float):
            self._digits = min(self._digits, _DIGITS)
        return list(values.xreplace({number: sp.Rational(number) for number in floats}))

    def _afresh(self, tensor: RowTensor, row: Point) -> list[sp.Expr]:
        """At a dose of 0, ``t**b`` is 0 for all b near a positive value, though its general slope has log(t) in it."""
        family = self._family.fixed(row)
        point = {family.from_user(symbol): value for symbol, value in self._point.items()}
        powers = [power for power in family.density.atoms(sp.Pow) if power.base == 0]
        zeros = {power: sp.S.Zero for power in powers if family.domain.sign(power.exp.xreplace(point)) == 1}
        try:
            if unsigned := [power for power in powers if power not in zeros and not power.exp.has(*family.variables)]:
                raise SymgeoError(f"{unsigned[0]} needs a positive exponent. Give it one with at= or domain=.")
            family = replace(family, density=family.density.xreplace(zeros))
            family.check_point(point)
            return tensor(Geometry(family), point)
        except OutOfTime:
            raise
        except SymgeoError as error:
            raise SymgeoError(f"In the row {describe_point(row)} of the design: {error}") from None

    def _table(self, expressions: list[sp.Expr], arithmetic: Precise | None = None) -> np.ndarray:
        """Return the value of each expression in each row, in hardware floats if no arithmetic is given."""
        covariates = list(self._design[0][0])
        columns = [[row[symbol] for row, _ in self._design] for symbol in covariates]
        if arithmetic is None:
            inputs = [np.array(column, dtype=float) for column in columns]
        else:
            inputs = [arithmetic.array(lower(column, []).run(arithmetic, [])) for column in columns]
        with np.errstate(all="ignore"):
            values = lower(expressions, covariates).run(arithmetic or DOUBLE, inputs)
        return np.array([np.broadcast_to(value, len(self._design)) for value in values])

    def _in_floats(self, factors: Pullback) -> np.ndarray | None:
        links = factors.metric.rows
        table = self._table([*factors.metric, *factors.slopes]).astype(float)
        metric = table[: links**2].reshape(links, links, -1) * [count for _, count in self._design]
        slopes = table[links**2 :].reshape(links, self._size, -1)
        total = np.tensordot(slopes, np.einsum("abn,bjn->ajn", metric, slopes), axes=([0, 2], [0, 2]))
        return (total + total.T) / 2 if np.isfinite(total).all() else None
