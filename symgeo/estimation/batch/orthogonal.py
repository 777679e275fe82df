"""Rewrite a model in orthogonal combinations of its coefficients, where its own are too collinear for floats.

A cubic in calendar years is determined well enough by its design, whose condition the information matrix squares.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from symgeo.estimation.batch.samples import sample_of
from symgeo.estimation.likelihood.censoring import CensoredBatch
from symgeo.estimation.likelihood.centring import find_centring
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood
from symgeo.simplify.calculus import differentiate

_COLLINEAR, _REDUNDANT = 1e-4, 1e-12  # the share of a coefficient's scores that those before it do not explain
_ROWS = 4096
_FAR = 3.0  # the distance of a covariate from 0, in its range


Substitution = dict[sp.Symbol, sp.Expr]
"""Each old parameter that has changed in terms of the new ones, which keep the names."""


def orthogonalised(
    likelihood: ModelLikelihood, batch: Batch, point: np.ndarray
) -> tuple[ModelLikelihood, Batch, Substitution] | None:
    """Return the likelihood and the batch in better parameters, if there are any."""
    family = likelihood.family
    if (centring := find_centring(family, likelihood.term)) is not None:
        density, formulas = centring.applied(family.density), {centring.symbol: centring.original}
    elif (found := _rotated(likelihood, batch) or _recombined(likelihood, batch, point)) is not None:
        density, formulas = found
    else:
        return None
    other = ModelLikelihood(replace(family, density=density), likelihood.order, centred=False)
    if isinstance(batch, CensoredBatch):
        batch = replace(batch, model=other)
    return other, replace(batch, likelihood=other), formulas


def _rotated(likelihood: ModelLikelihood, batch: Batch) -> tuple[sp.Expr, Substitution] | None:
    """Time each ``a*cos(w*t) + b*sin(w*t)`` from the middle of the data. Far from 0, a and b spin as w changes."""
    density, free, formulas = likelihood.family.density, _free(likelihood), Substitution()
    rows = dict(zip(likelihood.columns, batch.data, strict=True))
    far = [t for t in likelihood.covariates if abs(rows[t].mean()) > _FAR * np.ptp(rows[t])]
    shift = {t: t - sp.Rational(rows[t].mean()) for t in far}
    products = {node.as_coeff_Mul()[1] for node in density.atoms(sp.Mul)}
    for angle in sp.ordered({wave.args[0] for wave in density.atoms(sp.sin)}):
        waves, later = (sp.cos(angle), sp.sin(angle)), angle.xreplace(shift)
        turn = sp.expand(angle - later)
        a, b = (next((p for p in free if p * wave in products), 0) for wave in waves)
        if not (a and b and turn.has(*likelihood.params)) or turn.has(*likelihood.columns):
            continue
        # The density must hold a and b in that one sum alone.
        total = sp.Dummy(real=True)
        if density.xreplace({waves[0]: (total - b * waves[1]) / a}).has(a, b):
            continue
        density = density.xreplace({waves[0]: sp.cos(later), waves[1]: sp.sin(later)})
        formulas |= {a: a * sp.cos(turn) - b * sp.sin(turn), b: a * sp.sin(turn) + b * sp.cos(turn)}
    return (density, formulas) if formulas else None


def _free(likelihood: ModelLikelihood) -> list[sp.Symbol]:
    tied, bounded = sp.Tuple(*likelihood.walls, *likelihood.kinks), likelihood.coordinates.bounded
    return [p for p, is_bounded in zip(likelihood.params, bounded, strict=True) if not (is_bounded or tied.has(p))]


def _recombined(likelihood: ModelLikelihood, batch: Batch, point: np.ndarray) -> tuple[sp.Expr, Substitution] | None:
    """Orthogonalise the columns of the longest linear predictor."""
    family, free = likelihood.family, _free(likelihood)
    sums = [_linear_part(node, free) for node in sp.ordered(family.density.atoms(sp.Add))]
    # Columns that hold a parameter are collinear only at some points, as on the way to a limit.
    sums = [{symbol: column for symbol, column in part.items() if not column.has(*family.params)} for part in sums]
    coefficients = max(sums, key=len, default={})
    if len(coefficients) < 2:
        return None
    design = likelihood.kernel(list(coefficients.values())).terms(list(sample_of(batch, _ROWS).data), point.tolist())
    if len(design) <= len(coefficients) or not np.isfinite(design).all():
        return None
    triangle = np.linalg.qr(design).R
    if not _REDUNDANT < (np.abs(triangle.diagonal()) / np.linalg.norm(design, axis=0)).min() < _COLLINEAR:
        return None
    change = sp.Matrix(np.linalg.inv(triangle) * np.sqrt(len(design))).applyfunc(sp.Rational)
    old, new = list(coefficients), [sp.Dummy(real=True) for _ in coefficients]

    def collected(node: sp.Expr) -> sp.Expr:
        """Keep each new coefficient's column together, so that it cancels in the data and not in the sums."""
        part = _linear_part(node, old)
        rest = node.xreplace(dict.fromkeys(part, sp.S.Zero))
        columns = change.T * sp.Matrix([part.get(symbol, 0) for symbol in old])
        return rest + sp.Add(*(symbol * column for symbol, column in zip(new, columns, strict=True)))

    density = family.density.replace(lambda node: node.is_Add and len(_linear_part(node, old)) > 1, collected)
    density = density.xreplace(dict(zip(old, change * sp.Matrix(new), strict=True)))
    return density.xreplace(dict(zip(new, old, strict=True))), dict(zip(old, change * sp.Matrix(old), strict=True))


def _linear_part(node: sp.Expr, symbols: Sequence[sp.Symbol]) -> dict[sp.Symbol, sp.Expr]:
    """Return the multiplier of each symbol in a sum, for those whose multiplier holds none of the symbols."""
    slopes = {symbol: differentiate(node, symbol) for symbol in symbols if symbol in node.free_symbols}
    return {symbol: slope for symbol, slope in slopes.items() if not slope.has(*symbols)}
