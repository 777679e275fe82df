"""Choose how to pose a statement: where to cut it at kinks, and how to write it in other coordinates."""

from functools import cache, partial
from itertools import count
from typing import NamedTuple

import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.implicit import polynomial_inverse, pull_back
from symgeo.algebra.lift import Lift, NotAnalytic
from symgeo.algebra.polynomials import constant_term, monic, ring, substitute, variables_of
from symgeo.algebra.sizes import MAX_ORDER, TooLarge
from symgeo.errors import SymgeoError
from symgeo.singular.coefficient.proof.estimates import SizeFact, SizeRules
from symgeo.singular.coefficient.proof.posing import (
    SIGN_ROLES,
    Posing,
    RootNode,
    across_kink,
    by_estimates,
    in_coordinates,
)
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.theorems import InvalidStep, require
from symgeo.singular.coefficient.witnesses.estimating import Comparer, SquaresFinder
from symgeo.singular.coefficient.witnesses.forms import formulas_of
from symgeo.singular.coefficient.witnesses.rewriting import is_multiplied_out, is_term
from symgeo.singular.coefficient.witnesses.steps import read_polynomial

_MAX_PIECES = 256


class LocalExpansion(NamedTuple):
    """The order of Taylor series; polynomials to take as the variables; and then images to put for the variables."""

    order: int
    inner: tuple[str, ...] = ()
    images: tuple[str, ...] = ()


def pose(statement: Statement, expansion: LocalExpansion, find_squares: SquaresFinder) -> Posing:
    """Pose a statement whole if that can be done. Else cut at all kinks of K and the region, then at the others."""
    require(3 <= expansion.order <= MAX_ORDER, f"the order of the series is from 3 to {MAX_ORDER}")
    inner, images = ([read_polynomial(text, len(statement.variables)) for text in texts] for texts in expansion[1:])
    directly, pieces = partial(_by_estimates, expansion.order, images, find_squares), count()

    def in_pieces(piece: Statement) -> Posing:
        formulas = sp.Tuple(*piece.summands, *piece.constraints)
        if piece.is_piece and (kink := _first_kink(formulas, piece)) is not None:
            return across_kink(piece, kink, in_pieces)
        if next(pieces) > _MAX_PIECES:
            raise TooLarge(f"The kinks cut the region into more than {_MAX_PIECES} pieces. Constrain some signs.")
        try:
            posing = in_coordinates(piece, inner, _Rewriter(inner), directly) if inner else directly(piece)
        except NotAnalytic:
            if (kink := _first_kink(formulas, piece) or _first_kink(piece.prior, piece) or _first_jump(piece)) is None:
                raise
        else:
            # A case of a Piecewise has to be real and non-negative only where it applies.
            has_conditions = any(root.role in SIGN_ROLES for root in posing.roots)
            if not (has_conditions and _has_cases(piece)) or (kink := _first_jump(piece)) is None:
                return posing
        return across_kink(piece, kink, in_pieces)

    if not (posing := in_pieces(statement)).roots:
        raise SymgeoError("The prior is zero on a whole neighbourhood of the point. Check it, and at=.")
    return posing


def names_of(root: RootNode) -> tuple[str, ...]:
    """Return the user's name for each variable of a root, where it has one."""
    names = [*map(str, root.lift.symbols), *("" if c is None else str(c) for c, _ in root.lift.unknowns), ""]
    return tuple(names[min(i, len(names) - 1)] for i in root.origin)


def _first_kink(formula: sp.Basic, statement: Statement) -> sp.Expr | None:
    """Return the shortest, which holds no other."""
    kinks = (kink for kink in formula.atoms(sp.Abs, sp.Max, sp.Min) if kink.has(*statement.variables))
    return next(sp.ordered(kinks), None)


def _has_cases(statement: Statement) -> bool:
    terms = (term.as_coeff_Mul()[1] for total in formulas_of(statement).atoms(sp.Add) for term in total.args)
    return any(term.is_Pow and isinstance(term.base, sp.sign) for term in terms)


def _first_jump(statement: Statement) -> sp.Expr | None:
    return next(filter(statement.is_jump, sp.ordered(formulas_of(statement).atoms(sp.sign))), None)


def _by_estimates(order: int, images: list[fmpq_mpoly], find_squares: SquaresFinder, statement: Statement) -> Posing:
    comparer = Comparer(SizeRules(statement, order, images), find_squares)
    estimate = comparer.absolute if isinstance(statement.function, tuple) else comparer.nonnegative
    of_k = [*map(estimate, statement.summands), *map(comparer.absolute, statement.tail)]
    sides = (side for side in statement.constraints if not side.free_symbols <= statement.exponents.keys())
    units = list(filter(None, (_as_unit(side, comparer) for side in sides)))
    comparer.exponents = set(statement.exponents)
    return by_estimates(of_k, comparer.nonnegative(statement.prior), units)


def _as_unit(side: sp.Expr, comparer: Comparer) -> SizeFact | None:
    """Return an estimate of a constraint that has no series, but is positive."""
    try:
        comparer.rules.fraction(side)
    except NotAnalytic:
        if (unit := comparer.unit(side)) is None or not unit.is_nonnegative:
            raise
        return unit
    return None


class _Rewriter:
    """Writes the polynomial terms of a sum in the `inner` coordinates."""

    def __init__(self, inner: list[fmpq_mpoly]) -> None:
        self.inner, self.inverse = inner, cache(partial(polynomial_inverse, inner))
        pairs = list(zip(inner, ring(len(inner)).gens(), strict=True))
        self.named = {str(monic(poly)): x / poly.leading_coefficient() for poly, x in pairs if poly}
        self.kept = {i for i, (poly, x) in enumerate(pairs) if poly == x}

    def __call__(self, expression: sp.Expr, lift: Lift) -> tuple[set[sp.Expr], fmpq_mpoly]:
        is_sum = expression.is_Add and is_multiplied_out(expression, lift.varying)
        if is_sum and (outer := self._recognised(lift.polynomial(expression))) is not None and len(outer) <= 2:
            return set(expression.args), outer
        terms = [term for term in sp.Add.make_args(expression) if is_term(term, lift.varying)]
        if (outer := self._recognised(flat := lift.polynomial(sp.Add(*terms)))) is None:
            outer = pull_back(flat, self.inner)
        if outer is None and (images := self.inverse()):
            outer = substitute(flat, dict(enumerate(images)))
        if outer is None or len(outer) > 4 * len(flat) + 30:
            raise InvalidStep("the problem is no short polynomial in the new coordinates")
        return set(terms), outer

    def _recognised(self, poly: fmpq_mpoly) -> fmpq_mpoly | None:
        if self.kept.issuperset(variables_of(poly)):
            return poly
        coordinate = self.named.get(str(monic(poly - constant_term(poly))))
        return None if coordinate is None else constant_term(poly) + poly.leading_coefficient() * coordinate
