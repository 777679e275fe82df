"""Taylor series in the parameters, whose coefficients are functions of the observed variables."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from operator import add, mul

import sympy as sp
from flint import fmpq_mpoly
from sympy.functions.elementary.piecewise import ExprCondPair

from symgeo.algebra.lift import NotAnalytic
from symgeo.algebra.polynomials import multiply
from symgeo.functions.table import analytic_margin
from symgeo.simplify.calculus import KINKS, gamma_form
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.witnesses import proved_sign

Powers = tuple[int, ...]
SeriesTerms = dict[Powers, fmpq_mpoly]

_ARGUMENT = sp.Dummy("u", real=True)


def not_analytic(part: sp.Basic) -> NotAnalytic:
    return NotAnalytic(
        f"The density is not known to be analytic in the parameters at this point, because of a part of the form "
        f"{part.func.__name__ if part.is_Function else 'u**v'}. Choose another point, or parameters in which the "
        "density has a power series."
    )


class ParameterSeries:
    """Expands expressions about zero in ``symbols``, up to a degree. They have passed `require_analytic`.

    Each symbol counts for its grade, which is 1 by default.
    """

    def __init__(self, atoms: Atoms, symbols: Sequence[sp.Symbol], order: int, grades: Powers = ()) -> None:
        self._atoms, self._order, self._grades = atoms, order, grades or (1,) * len(symbols)
        self._origin = dict.fromkeys(symbols, sp.S.Zero)
        self._constant = (0,) * len(symbols)
        self._known: dict[sp.Expr, SeriesTerms] = {
            s: {tuple(int(s == other) for other in symbols): atoms.one} if grade <= order else {}
            for s, grade in zip(symbols, self._grades, strict=True)
        }

    def __call__(self, expr: sp.Expr) -> SeriesTerms:
        if expr not in self._known:
            self._known[expr] = {powers: c for powers, c in self._expand(expr).items() if not c.is_zero()}
        return self._known[expr]

    def _moves(self, expr: sp.Expr) -> bool:
        return not self._origin.keys().isdisjoint(expr.free_symbols)

    def _expand(self, expr: sp.Expr) -> SeriesTerms:
        if not self._moves(expr):
            return {self._constant: self._atoms.embed(expr)}
        if expr.is_Add or expr.is_Mul:
            return reduce(_plus if expr.is_Add else self._times, map(self, expr.args))
        if expr.is_Pow and self._moves(expr.exp):
            return self(sp.exp(sp.Mul(expr.exp, sp.log(expr.base, evaluate=False), evaluate=False), evaluate=False))
        if (formula := gamma_form(expr)) is not None:
            return self(formula)
        if expr.is_Piecewise and not any(self._moves(when) for _, when in expr.args):
            return self(_with_indicators(expr))
        moving = [argument for argument in expr.args if self._moves(argument)]
        if len(moving) != 1 or not (expr.is_Pow or expr.is_Function):
            raise not_analytic(expr)
        return self._composed(expr, moving[0])

    def _composed(self, expr: sp.Expr, inner: sp.Expr) -> SeriesTerms:
        step = {powers: c for powers, c in self(inner).items() if any(powers)}
        centre = inner.xreplace(self._origin)
        if isinstance(expr, sp.Abs) and (side := proved_sign(centre)):
            return self(side * inner)
        outer = expr.func(*(_ARGUMENT if argument == inner else argument for argument in expr.args))
        total: SeriesTerms = {}
        power = {self._constant: self._atoms.one}
        for k in range(self._order + 1):
            coefficient = _coefficient(outer, k).xreplace({_ARGUMENT: centre})
            if coefficient.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I, sp.Derivative, sp.Subs):
                raise not_analytic(expr)
            total = _plus(total, self._times(power, {self._constant: self._atoms.embed(coefficient)}))
            power = self._times(power, step)
        return total

    def _times(self, left: SeriesTerms, right: SeriesTerms) -> SeriesTerms:
        product: SeriesTerms = {}
        by_degree = sorted((degree_of(powers, self._grades), powers) for powers in right)
        for first, a in left.items():
            room = self._order - degree_of(first, self._grades)
            for degree, second in by_degree:
                if degree > room:
                    break
                b = right[second]
                powers, term = tuple(map(add, first, second)), multiply(a, b) if len(a) * len(b) > 999 else a * b
                product[powers] = product[powers] + term if powers in product else term
        return product


def degree_of(powers: Powers, grades: Powers) -> int:
    return sum(map(mul, powers, grades))


def monomials(grades: Powers, degree: int) -> Iterator[Powers]:
    """Yield the powers of all monomials of one degree."""
    if not grades or degree <= 0:
        yield from [(0,) * len(grades)] if degree == 0 else []
        return
    for power in range(degree // grades[0] + 1):
        yield from ((power, *rest) for rest in monomials(grades[1:], degree - power * grades[0]))


def _plus(left: SeriesTerms, right: SeriesTerms) -> SeriesTerms:
    return {**left, **{powers: left[powers] + c if powers in left else c for powers, c in right.items()}}


def _with_indicators(expr: sp.Piecewise) -> sp.Expr:
    conditions = [when for _, when in expr.args]
    indicators = (sp.Piecewise(*((int(w == when), w) for w in conditions)) for when in conditions)
    return sp.Add(*(value * indicator for (value, _), indicator in zip(expr.args, indicators, strict=True)))


@lru_cache(maxsize=2_000)
def _coefficient(function: sp.Expr, k: int) -> sp.Expr:
    """Return the k-th derivative over k!."""
    if k == 0:
        return function
    if function.is_Pow:
        return sp.expand_func(sp.binomial(function.exp, k)) * _ARGUMENT ** (function.exp - k)
    return sp.expand(_coefficient(function, k - 1).diff(_ARGUMENT) / k)


def require_analytic(expr: sp.Expr, centre: Mapping[sp.Symbol, sp.Expr]) -> None:
    """Refuse an expression that is not known to be analytic in these symbols, near these values.

    A value that varies with x passes here. The proof about the tails checks it for all x.
    """
    for node in set(sp.preorder_traversal(expr)):
        moving = [argument for argument in node.args if not argument.free_symbols.isdisjoint(centre)]
        if moving and not (node.is_Add or node.is_Mul or _is_analytic_step(node, moving, centre)):
            raise not_analytic(node)


def is_analytic(expr: sp.Expr, centre: Mapping[sp.Symbol, sp.Expr]) -> bool:
    try:
        require_analytic(expr, centre)
    except NotAnalytic:
        return False
    return True


def _is_analytic_step(node: sp.Basic, moving: list[sp.Basic], centre: Mapping[sp.Symbol, sp.Expr]) -> bool:
    if isinstance(node, sp.Piecewise | ExprCondPair):
        return True  # a condition that moves is a node of its own, and is refused
    if (formula := gamma_form(node)) is not None:
        return is_analytic(formula, centre)
    if node.is_Pow:
        margin = node.base if not node.exp.is_Integer else node.base**2 if node.exp < 0 else sp.S.One
    else:
        margin = analytic_margin(node) if moving == [node.args[-1]] else None
    if margin is None:
        return False
    value = margin.xreplace(centre)
    return proved_sign(value) > 0 or (bool(value.free_symbols) and not isinstance(node, KINKS))
