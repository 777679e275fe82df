"""New families from old ones: a change of parameters, and further constants."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.blocks import in_free_entries
from symgeo.families.building import build
from symgeo.families.declarations import assumed_range, read_draft
from symgeo.families.family import Family
from symgeo.families.layout import Layout
from symgeo.families.narrowing import bounds_on
from symgeo.reading.expressions import read_expression, read_symbols, sorted_symbols
from symgeo.simplify.domain import Point, Range

_LINKS = ("log", "logit")


def with_constants(family: Family, expr: sp.Expr) -> tuple[Family, sp.Expr]:
    """Return the family with the new symbols of a user's expression as constants, and the expression in its symbols."""
    expr, names = in_free_entries(expr, family.layout), {symbol.name for symbol in family.symbols}
    new = [symbol for symbol in sorted_symbols(expr) if symbol.name not in names]
    if new:
        domain = family.domain.extended({symbol: assumed_range(symbol) for symbol in new})
        family = family.rebuilt(domain=domain, user_symbols=(*family.user_symbols, *new))
    return family, family.from_user(expr)


def with_values(family: Family, point: Point) -> Family:
    fixed = family.fixed(point)
    if fixed.density.has(sp.nan, sp.zoo):
        raise SymgeoError("The formula of the density is undefined at these values. Type its limit as a new model.")
    return fixed


def reparametrised(family: Family, formulas: Any, params: Any, domain: Any) -> Family:
    """Return the family in which each old parameter is a formula in new ones."""
    if not isinstance(formulas, Mapping) or not formulas or not isinstance(domain, Mapping | None):
        raise SymgeoError("Give a dictionary of formulas for old parameters, such as {'s': 'exp(r)'} or {'s': 'log'}.")
    users = family.user_symbols[len(family.variables) :]
    values = {}
    for old, formula in zip(read_symbols(list(formulas), users, what="the formulas"), formulas.values(), strict=True):
        if old not in users:
            raise SymgeoError(f"{old} is not a parameter of the model, which has: {', '.join(map(str, users))}.")
        values[old] = _formula(family, old, formula)
    if any(value.has(*family.user_symbols[: len(family.variables)]) for value in values.values()):
        raise SymgeoError("A new parametrisation cannot use the observed variables. Give formulas in parameters only.")

    def moved(expr: sp.Expr) -> sp.Expr:
        return family.to_user(expr).xreplace(values)

    kept, positive = {}, [moved(expr) for expr in family.domain.positive]
    for symbol, (lo, hi, integer) in family.domain.ranges:
        span = Range(moved(lo), moved(hi), integer)
        if family.to_user(symbol) in values or sp.Tuple(lo, hi).free_symbols:
            positive += bounds_on(moved(symbol), span)
        else:
            kept[symbol.name] = span.as_set()
    constants = {family.to_user(symbol) for symbol in family.constants}
    order = dict.fromkeys(s for p in family.params for s in sorted_symbols(moved(p)) if s not in constants)
    given = {
        symbol.name: span
        for symbol, span in zip(read_symbols(list(domain or ())), (domain or {}).values(), strict=True)
    }
    draft = read_draft(
        moved(family.density),
        [family.to_user(x) for x in family.variables],
        list(order) if params is None else params,
        [(moved(s.lo), moved(s.hi)) if s.points is None else set(s.points) for s in family.supports],
        [support.discrete for support in family.supports],
        {**kept, **given},
        [gap > 0 for gap in positive],
        [family.to_user(t) for t in family.covariates],
    )
    if family.is_loose:  # its ranges only bound the search, which must find the valid points again
        draft = replace(draft, declared=frozenset(symbol for symbol in draft.declared if symbol.name in given))
    given_inputs = family.conditional and reparametrised(family.conditional, formulas, params, domain)
    blocks = {b.name: b for b in (*draft.layout.blocks, *family.layout.without({old.name for old in values}).blocks)}
    return replace(build(replace(draft, layout=Layout(tuple(blocks.values())))), conditional=given_inputs)


def _formula(family: Family, old: sp.Symbol, formula: Any) -> sp.Expr:
    if not isinstance(formula, str) or formula not in _LINKS:
        return read_expression(formula, family.user_symbols, what=f"the formula for {old}")
    lo, hi, integer = family.domain[family.from_user(old)].replaced(
        dict(zip(family.symbols, family.user_symbols, strict=True))
    )
    new = sp.Symbol(f"{formula}_{old.name}")
    if integer or lo.is_infinite or (hi.is_infinite and formula == "logit"):
        needs = "a finite lower end" if formula == "log" else "two finite ends"
        raise SymgeoError(
            f"The {formula} of {old} needs a range with {needs}, and it has ({lo}, {hi}). Give a formula."
        )
    if any(symbol.name == new.name for symbol in family.symbols):
        raise SymgeoError(f"The model already has a symbol {new}. Give a formula in another one.")
    return lo + (sp.exp(new) if formula == "log" else (hi - lo) / (1 + sp.exp(-new)))
