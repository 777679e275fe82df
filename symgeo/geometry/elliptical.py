"""The Fisher matrix of an elliptical density in any dimension, from moments of its radius.

With z = x - centre and u = z'Az, a score splits into three uncorrelated parts: a function of u, a linear form in z,
and a quadratic form in z of trace 0. The last two are averaged over the sphere in closed form.
"""

from itertools import combinations_with_replacement

import sympy as sp

from symgeo.families.blocks import matrix_of
from symgeo.families.elliptical import RADIUS, Elliptical, as_elliptical
from symgeo.families.family import Family, assemble
from symgeo.geometry.evaluation import compute
from symgeo.geometry.moments import Geometry
from symgeo.integration.support import Support
from symgeo.simplify.calculus import KINKS, differentiate
from symgeo.simplify.domain import Domain, Point, Range
from symgeo.simplify.tidy import tidy

_MAX_TIDIED = 3  # dimensions, beyond which a common denominator makes the entries longer


def fisher(family: Family, point: Point) -> list[sp.Expr] | None:
    """Return the entries in the user's symbols, or None unless the density is smooth and elliptical in an array."""
    if not family.layout.blocks or set(family.supports) != {Support(-sp.oo, sp.oo)} or family.density.has(*KINKS):
        return None
    symbols = {symbol.name: symbol for symbol in family.symbols}
    matrices = [matrix_of(block, symbols) for block in family.layout.blocks if block.kind == "covariance"]
    rest = family.domain.fixed(point)
    sample = rest.sample(0)
    law = as_elliptical(family.density, family.variables, matrices, None if sample is None else sample | point)
    if law is None or any(law.radial.has(symbol) for symbol in law.volume):
        return None
    size, (of_shapes, linear, quadratic) = len(family.variables), _radial_moments(family, law, point)
    inverse = law.inverse.xreplace(point)
    precision = law.matrix.xreplace(point) if law.power == 1 else inverse
    shifts, strains = [], []
    for symbol in family.params:
        centre, matrix = (
            m.applyfunc(lambda e, s=symbol: differentiate(e, s)).xreplace(point) for m in (law.centre, law.matrix)
        )
        shifts.append(centre)
        strains.append(law.power * matrix * inverse)
    # The radial part of each score, as a combination of the functions whose moments are known.
    loadings = [
        sp.Matrix([b.trace(), *(int(p == q) for q in _shapes(family, law))])
        for p, b in zip(family.params, strains, strict=True)
    ]
    result = sp.zeros(len(family.params))
    for i, j in combinations_with_replacement(range(result.rows), 2):
        overlap = sum(a * b for a, b in zip(strains[i], strains[j].T, strict=True))
        entry = (
            loadings[i].dot(of_shapes * loadings[j])
            + 4 * linear / size * shifts[i].dot(precision * shifts[j])
            + 2 * quadratic / (size * (size + 2)) * (overlap - loadings[i][0] * loadings[j][0] / size)
        )
        is_tidied = size <= _MAX_TIDIED and not entry.has(sp.Float, sp.Integral, sp.Piecewise)
        result[i, j] = result[j, i] = tidy(entry, rest) if is_tidied else entry
    return None if result.has(sp.nan, sp.zoo) else list(family.to_user(result))


def _shapes(family: Family, law: Elliptical) -> list[sp.Symbol]:
    """Return the parameters that change the law of the radius, such as degrees of freedom."""
    return [symbol for symbol in family.params if law.radial.has(symbol)]


def _radial_moments(family: Family, law: Elliptical, point: Point) -> tuple[sp.Matrix, sp.Expr, sp.Expr]:
    """Return the covariances of the radial scores, and E[u f**2] and E[u**2 f**2], where f is the slope of l in u."""
    kept = law.radial.free_symbols
    ranges = tuple(
        (s, span if sp.Tuple(*span[:2]).free_symbols <= kept else Range())
        for s, span in family.domain.ranges
        if s in kept
    )
    domain = Domain(ranges, tuple(e for e in family.domain.positive if e.free_symbols <= kept))
    users = {symbol.name: symbol for symbol in (*family.symbols, RADIUS)}
    radial = assemble(law.radial, (RADIUS,), tuple(_shapes(family, law)), (Support(sp.S.Zero, sp.oo),), domain, users)
    (u,), half = radial.variables, sp.Rational(len(family.variables), 2)
    slope = tidy(differentiate(radial.log_density, u) - (half - 1) / u, radial.region)
    scores = [(1 + slope * u / half) / 2, *(differentiate(radial.log_density, symbol) for symbol in radial.params)]
    wanted = [u * slope**2, u**2 * slope**2, *(a * b for a in scores for b in scores)]
    at = {radial.from_user(symbol): value for symbol, value in point.items() if symbol in kept}
    linear, quadratic, *products = compute(lambda view: view.expectations(wanted), Geometry(radial), at)[0]
    return sp.Matrix(len(scores), len(scores), products), linear, quadratic
