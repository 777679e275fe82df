"""Elliptical densities, such as the multivariate normal and t: functions of one quadratic form, the squared radius.

In any dimension, their mass and their moments come down to integrals over that one variable.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.families.blocks import matrix_of
from symgeo.families.declarations import Draft
from symgeo.families.layout import Layout
from symgeo.families.probing import roots_of_sums
from symgeo.integration.support import Support
from symgeo.reading.arrays import MAX_INVERTED, adjugate_and_determinant
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.canonical import cancel
from symgeo.simplify.domain import Domain, Point, Range
from symgeo.simplify.fractions import Field

RADIUS = sp.Symbol("r²", real=True)
_DETERMINANT = sp.Symbol("det()", real=True)


@dataclass(frozen=True)
class Elliptical:
    """A density in ``r² = (x - centre)' A (x - centre)``, where A is ``matrix**power`` and the power is 1 or -1.

    ``radial`` is the density of r², with a symbol for the determinant of the matrix, whose value is in ``volume``.
    """

    centre: sp.Matrix
    matrix: sp.Matrix
    inverse: sp.Matrix
    power: int
    radial: sp.Expr
    volume: dict[sp.Symbol, sp.Expr]

    def radial_draft(self, draft: Draft) -> Draft:
        kept = self.radial.free_symbols
        ranges = [*draft.limits.ranges, (_DETERMINANT, Range(sp.S.Zero, sp.oo))]
        limits = Domain(tuple(pair for pair in ranges if pair[0] in kept))
        return replace(
            draft,
            density=self.radial,
            variables=(RADIUS,),
            params=None,
            supports=(Support(sp.S.Zero, sp.oo),),
            discrete=(False,),
            limits=limits.constrained(e for e in draft.limits.positive if e.free_symbols <= kept),
            declared=(draft.declared | {_DETERMINANT}) & kept,
            users=draft.users | {symbol.name: symbol for symbol in (RADIUS, _DETERMINANT)},
            covariates=tuple(t for t in draft.covariates if t in kept),
            layout=Layout(),
        )


def elliptical_components(draft: Draft) -> list[Elliptical]:
    """Return the density, or its components under the weights of a simplex, if each is elliptical in a covariance."""
    symbols = {symbol.name: symbol for symbol in draft.limits.symbols}
    matrices = [matrix_of(block, symbols) for block in draft.layout.blocks if block.kind == "covariance"]
    if not matrices or any(draft.discrete) or any(s not in (None, Support(-sp.oo, sp.oo)) for s in draft.supports):
        return []
    found = [as_elliptical(part, draft.variables, matrices) for part in _components(draft, symbols)]
    return [part for part in found if part is not None] if None not in found else []


def _components(draft: Draft, symbols: dict[str, sp.Symbol]) -> list[sp.Expr]:
    factor, total = draft.density.as_independent(*draft.variables, as_Add=False)
    for block in (block for block in draft.layout.blocks if block.kind == "simplex" and total.is_Add):
        free = [symbols[name] for name in block.names]
        parts = [[factor * term / w for term in total.args if w in term.args] for w in (*free, 1 - sp.Add(*free))]
        if len(parts) == len(total.args) and all(len(part) == 1 and not part[0].has(*free) for part in parts):
            return [part[0] for part in parts]
    return [draft.density]


def as_elliptical(
    density: sp.Expr, variables: Sequence[sp.Symbol], matrices: list[sp.Matrix], sample: Point | None = None
) -> Elliptical | None:
    """Find the form of a density on the whole space, given the covariances that it may be written with.

    With a ``sample``, a point at which it is known to be a density, any other matrix will do too.
    """
    size, forms = len(variables), set(_polynomials(density, variables))
    if len(forms) != 1 or size < 2:
        return None
    (form,) = forms
    gradient = sp.Matrix([differentiate(form, x) for x in variables])
    hessian = sp.Matrix([[differentiate(slope, x) for x in variables] for slope in gradient])
    centre = {x: next((r for r in roots_of_sums(form, x) if not r.has(*variables)), sp.S.Zero) for x in variables}
    if hessian.has(*variables) or not _is_zero(gradient.xreplace(centre)):
        return None
    if size > MAX_INVERTED and hessian.free_symbols and not hessian.is_diagonal():
        return None
    known = [m for m in matrices if m.rows == size and m.free_symbols <= form.free_symbols]
    side = None if sample is None else sign_of(hessian[0].xreplace(sample))
    for matrix in [*known, side * hessian / 2] if side else known:
        adjugate, volume = adjugate_and_determinant(matrix)
        for power, precision in ((1, matrix), (-1, adjugate / volume)):
            if volume == 0 or precision[0] == 0:
                continue
            scale = cancel(hessian[0] / precision[0] / 2, Domain())
            if (matrix not in known or not scale.has(*matrix.free_symbols)) and _is_zero(
                hessian - 2 * scale * precision
            ):
                sphere = (
                    sp.pi ** sp.Rational(size, 2)
                    / sp.gamma(sp.Rational(size, 2))
                    * RADIUS ** (sp.Rational(size, 2) - 1)
                )
                height = density.xreplace({form: form.xreplace(centre) + scale * RADIUS})
                named = {_DETERMINANT: volume} if matrix in known else {}
                radial = sphere * height * volume ** sp.Rational(-power, 2)
                radial = radial.xreplace({value: symbol for symbol, value in named.items()})
                return Elliptical(sp.Matrix([*centre.values()]), matrix, adjugate / volume, power, radial, named)
    return None


def _polynomials(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> Iterator[sp.Expr]:
    """Yield the largest parts that are polynomials in the variables."""
    if expr.has(*variables):
        if isinstance(expr, sp.Expr) and expr.is_polynomial(*variables):
            yield expr
        else:
            for argument in expr.args:
                yield from _polynomials(argument, variables)


def _is_zero(matrix: sp.Matrix) -> bool:
    entries = [entry for entry in matrix if entry != 0]
    return not entries or not any(map(Field(entries).fraction, entries))
