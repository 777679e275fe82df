"""The Fisher metric and what is built on it. Each formula returns its entries in row-major order."""

from collections.abc import Callable
from itertools import combinations_with_replacement, product

import sympy as sp

from symgeo.families.expectations import is_closed
from symgeo.geometry.evaluation import MomentsAt
from symgeo.geometry.moments import Key
from symgeo.integration.terms import Moment, combined
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.matrices import determinant
from symgeo.simplify.tidy import normal_form, tidy

Table = dict[tuple[int, ...], Moment]


def _table(view: MomentsAt, rank: int, key: Callable[..., Key]) -> Table:
    """Return the moment for each index, deriving only one of those that symmetry makes equal."""
    keys = {i: tuple(sorted(tuple(sorted(part)) for part in key(*i))) for i in product(range(view.size), repeat=rank)}
    distinct = list(dict.fromkeys(keys.values()))
    moments = dict(zip(distinct, view.moments(distinct), strict=True))
    return {index: moments[key] for index, key in keys.items()}


def _built(view: MomentsAt, value: sp.Expr, parts: list[Moment]) -> Moment:
    result = combined(value, parts)
    return result._replace(value=tidy(value, view.domain.constrained(result.conditions)))


def _matrix(view: MomentsAt, moments: list[Moment]) -> sp.Matrix:
    return sp.Matrix(view.size, view.size, [moment.value for moment in moments])


def fisher(view: MomentsAt) -> list[Moment]:
    return list(_table(view, 2, lambda i, j: ((i,), (j,))).values())


def inverse_metric(view: MomentsAt) -> sp.Matrix:
    return view.inverse(_matrix(view, fisher(view)))


def amari_chentsov(view: MomentsAt) -> list[Moment]:
    return list(_table(view, 3, lambda i, j, k: ((i,), (j,), (k,))).values())


def connection(view: MomentsAt, alpha: sp.Expr) -> list[Moment]:
    exponential = list(_table(view, 3, lambda i, j, k: ((i, j), (k,))).values())
    if alpha == 1:
        return exponential
    pairs = zip(exponential, amari_chentsov(view), strict=True)
    return [_built(view, e.value + (1 - alpha) / 2 * t.value, [e, t]) for e, t in pairs]


def jeffreys_prior(view: MomentsAt) -> list[Moment]:
    metric = fisher(view)
    view.check_regular(_matrix(view, metric))
    return [_built(view, sp.sqrt(determinant(_matrix(view, metric), view.domain)), metric)]


def raised(view: MomentsAt, covector: list[Moment]) -> list[Moment]:
    """Multiply by the inverse of the metric."""
    metric = fisher(view)
    vector = inverse_metric(view) * sp.Matrix([moment.value for moment in covector])
    return [_built(view, entry, [*metric, *covector]) for entry in vector]


def bias(view: MomentsAt) -> list[Moment]:
    """Cox and Snell's formula, which Bartlett's identities reduce to a trace of the mixture connection."""
    d, upper = view.size, inverse_metric(view)
    mixture = connection(view, sp.S.NegativeOne)
    traces = (sp.Add(*(g * moment.value for g, moment in zip(upper, mixture[k::d], strict=True))) for k in range(d))
    return raised(view, [combined(-trace / 2, mixture) for trace in traces])


def efron_curvature(view: MomentsAt) -> list[Moment]:
    """The squared norm of the part of the Hessian of l that is orthogonal to the constants and to the scores."""
    d, metric, exponential = view.size, fisher(view), connection(view, sp.S.One)
    upper = inverse_metric(view)
    hessians = _table(view, 4, lambda i, j, k, m: ((i, j), (k, m)))
    inner = _inner_products(view, upper, [moment.value for moment in exponential])
    value = sp.Add(*(upper[i, k] * upper[j, m] * (h.value - inner(i, j, k, m)) for (i, j, k, m), h in hessians.items()))
    return [_built(view, value - d, [*metric, *exponential, *hessians.values()])]


def _inner_products(
    view: MomentsAt, upper: sp.Matrix, symbols: list[sp.Expr]
) -> Callable[[int, int, int, int], sp.Expr]:
    """Return the function g^ab * Gamma_ij,a * Gamma_km,b of four indices."""
    d = view.size
    rows = sp.Matrix(d * d, d, symbols)
    lifted = (rows * upper).applyfunc(lambda entry: normal_form(entry, view.domain))
    return lambda i, j, k, m: sp.Add(*(lifted[i * d + j, a] * rows[k * d + m, a] for a in range(d)))


def scalar_curvature(view: MomentsAt) -> list[Moment]:
    metric = fisher(view)
    upper = inverse_metric(view)
    planes = [
        (i, j, k, m) for i, j, k, m in product(range(view.size), repeat=4) if i < j and k < m and (i, j) <= (k, m)
    ]
    if not planes:
        return [combined(sp.S.Zero, metric)]
    symbols, seconds = _from_metric(view, planes) or _from_moments(view, planes)
    inner = _inner_products(view, upper, [moment.value for moment in symbols])
    value = sp.S.Zero
    for (i, j, k, m), second in zip(planes, seconds, strict=True):
        area = upper[i, k] * upper[j, m] - upper[i, m] * upper[j, k]
        value += (2 if (i, j) == (k, m) else 4) * area * (second.value + inner(j, k, i, m) - inner(j, m, i, k))
    return [_built(view, value, [*metric, *symbols, *seconds])]


def levi_civita(metric: sp.Matrix, params: tuple[sp.Symbol, ...]) -> list[sp.Expr]:
    """Return the Christoffel symbols of the first kind of a metric in closed form."""

    def slope(i: int, j: int, k: int) -> sp.Expr:
        return differentiate(metric[i, j], params[k])

    indices = product(range(len(params)), repeat=3)
    return [(slope(j, k, i) + slope(i, k, j) - slope(i, j, k)) / 2 for i, j, k in indices]


def _from_metric(view: MomentsAt, planes: list[tuple[int, int, int, int]]) -> tuple[list[Moment], list[Moment]] | None:
    """Differentiate a closed metric. This needs no moment beyond it, so it also serves a density with a kink."""
    general = fisher(MomentsAt(view.geometry, {})) if view.point else fisher(view)
    metric, params = _matrix(view, general), view.geometry.family.params
    if not is_closed(metric):
        return None

    def second(i: int, j: int, k: int, m: int) -> sp.Expr:
        return differentiate(differentiate(metric[i, j], params[k]), params[m])

    seconds = [
        (second(i, m, j, k) + second(j, k, i, m) - second(j, m, i, k) - second(i, k, j, m)) / 2 for i, j, k, m in planes
    ]
    values = view.values([combined(value, general) for value in (*levi_civita(metric, params), *seconds)])
    return None if values is None else (values[: view.size**3], values[view.size**3 :])


def _from_moments(view: MomentsAt, planes: list[tuple[int, int, int, int]]) -> tuple[list[Moment], list[Moment]]:
    """Use Gauss's equation for the surface 2*sqrt(q), whose second derivatives are (l_ij + l_i*l_j/2)*sqrt(q)."""
    symbols, derivative = connection(view, sp.S.Zero), view.geometry.derivative
    bends = {}
    for i, j in combinations_with_replacement(range(view.size), 2):
        bends[i, j] = bends[j, i] = derivative((i, j)) + derivative((i,)) * derivative((j,)) / 2
    return symbols, view.expectations([bends[i, k] * bends[j, m] - bends[i, m] * bends[j, k] for i, j, k, m in planes])
