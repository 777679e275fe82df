"""Polynomial changes of coordinates. Inverses are found elsewhere, and checked here by substitution."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import sympy as sp
from flint import fmpq_mat, fmpq_mpoly

from symgeo.algebra.implicit import polynomial_inverse, pull_back
from symgeo.algebra.polynomials import monic, rational, ring, substitute, to_expression, to_polynomial, variables_of
from symgeo.singular.coefficient.proof.blow_ups import tie
from symgeo.singular.coefficient.proof.node import FREE, MAX_NODE_TERMS, NEAR, Node
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.steps import InvalidStep, Outcome, read_integers, read_polynomial, require


def read_images(texts: Any, moved: list[int], size: int) -> list[fmpq_mpoly]:
    """Read polynomials in the variables `moved` that form a change of coordinates near their origin."""
    require(isinstance(texts, tuple) and len(set(moved)) == len(moved) == len(texts) > 0, "each has one image")
    images = [read_polynomial(text, size) for text in texts]
    origin = [0] * size
    require(all(set(variables_of(p)) <= set(moved) and p(*origin) == 0 for p in images), "the map fixes the origin")
    slopes = [{i: p.derivative(i)(*origin) for i in variables_of(p)} for p in images]
    require(fmpq_mat([[row.get(i, 0) for i in moved] for row in slopes]).det(), "the map is invertible")
    return images


def checked_inverse(images: Sequence[fmpq_mpoly]) -> list[fmpq_mpoly] | None:
    """Return the inverse of a map, if a polynomial one is found."""
    if (inverse := polynomial_inverse(images)) is not None:
        identity = tuple(substitute(component, dict(enumerate(images))) for component in inverse)
        require(identity == tuple(images[0].context().gens()), "the inverse undoes the map")
    return inverse


def change_coordinates(node: Node, indices: Any, texts: Any) -> Outcome:
    """Apply a local change of NEAR coordinates, or a polynomial automorphism of a node that is all FREE."""
    moved = read_integers(indices, 0, node.size)
    images = read_images(texts, moved, node.size)
    is_global = moved == node.of_kind(FREE) == list(range(node.size)) and checked_inverse(images)
    require(is_global or set(moved) <= set(node.of_kind(NEAR)), "the map changes coordinates on the whole stratum")
    node = tie(node.with_divisors_as_parts(moved), moved, moved)
    return Outcome([node.mapped(lambda p: substitute(p, dict(zip(moved, images, strict=True)), MAX_NODE_TERMS))])


def _is_term(expression: sp.Expr, variables: Collection[sp.Symbol]) -> bool:
    """Tell whether an expression is a rational multiple of a monomial."""
    if not isinstance(expression, sp.Expr):
        return False
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(expression) if not factor.is_Rational)
    return all(base in variables and exponent.is_Integer and exponent > 0 for base, exponent in powers)


def is_multiplied_out(expression: sp.Expr, variables: Collection[sp.Symbol]) -> bool:
    """Tell whether an expression is a polynomial that holds no power of a sum, so that it is cheap to expand."""
    is_compound = expression.is_Add or expression.is_Mul
    return _is_term(expression, variables) or (
        is_compound and all(is_multiplied_out(a, variables) for a in expression.args)
    )


def about_point(expression: sp.Expr, statement: Statement) -> fmpq_mpoly:
    poly = to_polynomial(expression, statement.variables)
    point, gens = statement.point or (), poly.context().gens()
    return substitute(poly, {i: gens[i] + rational(value) for i, value in enumerate(point) if value})


def flat_part(expression: sp.Expr, statement: Statement) -> tuple[fmpq_mpoly, list[sp.Expr]]:
    """Return the sum of the monomials in a sum, in coordinates about the point, and its other terms."""
    flat, others = sp.sift(sp.Add.make_args(expression), partial(_is_term, variables={*statement.variables}), True)
    return about_point(sp.Add(*flat), statement), others


def change_statement(
    statement: Statement, inner: tuple[str, ...], texts: tuple[str, ...]
) -> tuple[Statement, list[fmpq_mpoly] | None]:
    """Return the statement in its `inner` coordinates, if it has any, and the images to put for those."""
    size = len(statement.variables)
    images = read_images(texts, list(range(size)), size) if texts else None
    require(not images or statement.point or checked_inverse(images), "the change of coordinates is global")
    return _in_inner_coordinates(statement, inner) if inner else statement, images


def _in_inner_coordinates(statement: Statement, texts: tuple[str, ...]) -> Statement:
    """Return the statement in which the given polynomials, about the point, are the variables."""
    variables, size = statement.variables, len(statement.variables)
    inner, inverse = read_images(texts, list(range(size)), size), cache(lambda: checked_inverse(inner))
    require(statement.point is not None or inverse(), "the change of coordinates is global")
    named = {str(monic(p)): x / p.leading_coefficient() for p, x in zip(inner, ring(size).gens(), strict=True)}
    kept = {i for i, poly in enumerate(inner) if poly == ring(size).gen(i)}

    def recognised(poly: fmpq_mpoly) -> fmpq_mpoly | None:
        if kept.issuperset(variables_of(poly)):
            return poly
        constant = poly[(0,) * size]
        coordinate = named.get(str(monic(poly - constant)))
        return None if coordinate is None else constant + poly.leading_coefficient() * coordinate

    @cache
    def rewrite(expression: sp.Expr) -> sp.Expr:
        if expression.free_symbols.isdisjoint(variables):
            return expression
        is_sum = expression.is_Add and is_multiplied_out(expression, set(variables))
        if is_sum and (outer := recognised(about_point(expression, statement))) is not None and len(outer) <= 2:
            return to_expression(outer, variables)
        flat, others = flat_part(expression, statement)
        if (outer := recognised(flat)) is None:
            if (outer := pull_back(flat, inner)) is None and (images := inverse()):
                outer = substitute(flat, dict(enumerate(images)))
            if outer is None or substitute(outer, dict(enumerate(inner))) != flat:
                raise InvalidStep("the problem is no polynomial in the new coordinates")
        require(len(outer) <= 4 * len(flat) + 30, "the new coordinates keep the problem short")
        require(all(term.is_Mul or term.is_Pow or term.is_Function or term.is_Atom for term in others), "it is plain")
        return sp.Add(
            to_expression(outer, variables), *(t.func(*map(rewrite, t.args)) if t.args else t for t in others)
        )

    return replace(statement.mapped(rewrite), point=statement.point and (sp.S.Zero,) * size)
