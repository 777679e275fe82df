"""The normal form of a node: the same value, without unit factors, absorbed terms or idle variables."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.numberfields import RATIONALS, as_univariate, evaluate
from symgeo.algebra.polynomials import (
    at_sample,
    coefficients_in,
    exponents,
    factors,
    from_terms,
    monic,
    variables_of,
    without_multiples,
)
from symgeo.errors import SymgeoError
from symgeo.singular.coefficient.proof.node import CONSTANT, EMPTY_NODE, FREE, FUNCTION, NEAR, ROOT, ZERO, Node, Part
from symgeo.singular.coefficient.proof.steps import require
from symgeo.singular.coefficient.witnesses.ordering import canonical_order

Factored = dict[str, tuple[fmpq_mpoly, int]]


class NotIntegrable(SymgeoError):
    def __init__(self) -> None:
        super().__init__("The prior has infinite mass near the point. Its exponents must be above -1.")


def normalise(node: Node) -> tuple[Node, tuple[int, ...]]:
    """Return the normal form and, for each of its variables, its index in `node`."""
    for i in node.of_kind(ROOT):
        modulus = evaluate(node.field.minimal, node.ring.gen(i))
        node = node.mapped(lambda poly, modulus=modulus: poly % modulus)  # type: ignore[misc]
    on_stratum = _simplify_stratum(node)
    in_region = on_stratum and _simplify_constraints(on_stratum)
    if in_region is None:
        return EMPTY_NODE, ()
    node = _drop_idle_conditions(_simplify_parts(in_region))
    if not node.constraints and not node.equations and any(v.prior <= -1 for v in node.variables):
        raise NotIntegrable
    used = {i for poly in node.polynomials() for i in variables_of(poly)}
    kept = [i for i, variable in enumerate(node.variables) if i in used or variable.order or variable.prior <= -1]
    kinds = {node.variables[i].kind for i in kept}
    if FUNCTION not in kinds:
        node = replace(node, variables=tuple(variable._replace(tied=False) for variable in node.variables))
    return _in_canonical_order(node if ROOT in kinds else replace(node, field=RATIONALS), kept)


def _in_canonical_order(node: Node, kept: Sequence[int]) -> tuple[Node, tuple[int, ...]]:
    """Return the node on the variables `kept`, sorted, and the old index of each."""
    origin = canonical_order(node, kept)
    require(sorted(origin) == list(kept), "the new order is a renumbering")
    columns, powers = list(origin), node.powers
    variables = (node.variables[i] for i in origin)
    idle = tuple(variable for i, variable in enumerate(node.variables) if i not in kept)
    node = node.mapped(lambda poly: from_terms(len(origin), powers(poly)[:, columns], poly.coeffs()), variables)
    parts = [part._replace(generators=_sorted(map(monic, part.generators))) for part in node.parts]
    ordered = replace(
        node,
        parts=tuple(
            sorted(parts, key=lambda part: (at_sample(part.prior), part.order, list(map(str, part.generators))))
        ),
        constraints=_sorted(poly / abs(poly.leading_coefficient()) for poly in node.constraints),
        equations=_sorted(map(monic, node.equations)),
        nonzeros=_sorted(map(monic, node.nonzeros)),
        relations=_sorted(map(monic, node.relations)),
        idle=idle,
    )
    return ordered, origin


def _sorted(polys: Iterable[fmpq_mpoly]) -> tuple[fmpq_mpoly, ...]:
    return tuple(sorted(polys, key=lambda poly: (poly.total_degree(), len(poly), str(poly))))


def _distinct(polys: Sequence[fmpq_mpoly]) -> tuple[fmpq_mpoly, ...]:
    return tuple({str(poly): poly for poly in polys}.values())


def _product(node: Node, polys: Sequence[fmpq_mpoly]) -> fmpq_mpoly:
    return math.prod(polys, start=node.ring.constant(1))


def _simplify_stratum(node: Node) -> Node | None:
    """Factor the nonzeros, make the equations square-free, and make NEAR the coordinates that vanish."""
    if not node.equations and not node.nonzeros:
        return node
    bare = replace(node, nonzeros=())
    nonzeros = [node.restrict(poly) for poly in node.nonzeros]
    if any(poly.is_zero() for poly in nonzeros):
        return None
    node = replace(node, nonzeros=_distinct([factor for poly in nonzeros for factor in bare.open_factors(poly)]))
    restricted = (node.restrict(poly) for poly in node.equations)
    equations = _distinct([_product(node, node.open_factors(poly)) for poly in restricted if not poly.is_zero()])
    if any(poly.is_constant() for poly in equations):
        return None
    node = replace(node, equations=tuple(e for e in equations if not any(e is not d and e % d == 0 for d in equations)))
    vanishing = [variables_of(e)[0] for e in node.equations if node.is_monomial(e) and e.total_degree() == 1]
    return _simplify_stratum(node.with_kind(vanishing, NEAR)) if vanishing else node


def _simplify_constraints(node: Node) -> Node | None:
    """Drop squared factors, and replace each unit by its restriction, which has the same sign near the stratum."""
    kept = []
    for constraint in node.constraints:
        if constraint.is_zero():
            return None
        simple = node.ring.constant(1 if constraint.leading_coefficient() > 0 else -1)
        for factor in (factor for factor, count in factors(constraint) if count % 2):
            simple *= _sign_near_stratum(node, factor)
        if simple.is_constant() and simple.leading_coefficient() < 0:
            return None
        if not simple.is_constant():
            kept.append(simple / abs(simple.leading_coefficient()))
    if any(left == -right for left in kept for right in kept):
        return None
    return replace(node, constraints=_distinct(kept)) if node.constraints else node


def _sign_near_stratum(node: Node, factor: fmpq_mpoly) -> fmpq_mpoly:
    if not node.is_unit(factor):
        return factor
    restricted = node.restrict(factor)
    if restricted.is_constant() or node.involves(restricted, FREE, CONSTANT, FUNCTION):
        return restricted
    return node.ring.constant(node.field.sign(as_univariate(restricted, node.of_kind(ROOT)[0])))


def _simplify_parts(node: Node) -> Node:
    """Move factors that all generators of a part share into parts of their own, or onto the coordinates."""
    principal: dict[str, Part] = {}
    proper = []
    for part in node.parts:
        common, root, generators = _simplify_ideal(node, part.generators)
        for name, (factor, count) in common.items():
            _, order, prior = principal.get(name, Part((), ZERO))
            principal[name] = Part((factor,), order + count * part.order, prior + count * part.prior)
        if generators:
            proper.append(Part(generators, part.order * root, part.prior * root))
    variables = list(node.variables)
    for (factor,), order, prior in principal.values():
        if node.is_monomial(factor):
            (i,) = variables_of(factor)
            variables[i] = variables[i]._replace(order=variables[i].order + order, prior=variables[i].prior + prior)
        elif order or prior:
            proper.append(Part((factor,), order, prior))
    for i in (variables_of(p)[0] for p in node.nonzeros if node.is_monomial(p)):
        variables[i] = variables[i]._replace(order=ZERO, prior=ZERO)
    return replace(node, variables=tuple(variables), parts=tuple(proper))


def _simplify_ideal(node: Node, generators: Sequence[fmpq_mpoly]) -> tuple[Factored, fmpq, tuple[fmpq_mpoly, ...]]:
    """Write an ideal as ``common * (rest)**root``, up to bounded factors. An empty rest is the unit ideal."""
    common: Factored = {}
    root = 1
    while True:
        generators = _absorb(node, generators)
        if not generators:
            raise SymgeoError("K or the prior is zero on a whole neighbourhood, so there is no learning coefficient.")
        if any(generator.is_constant() for generator in generators):
            return common, fmpq(root), ()
        split = [_without_units(node, generator) for generator in generators]
        for name, (factor, _) in list(split[0].items()):
            if count := min(other.get(name, (factor, 0))[1] for other in split):
                common[name] = factor, common.get(name, (factor, 0))[1] + root * count
                for other in split:
                    other[name] = factor, other[name][1] - count
        shared = math.gcd(*(count for other in split for _, count in other.values())) or 1
        root *= shared
        rest = [_product(node, [f ** (count // shared) for f, count in other.values()]) for other in split]
        if all(new.total_degree() == old.total_degree() for new, old in zip(rest, generators, strict=True)):
            return common, fmpq(root), _distinct(rest)
        generators = rest


def _without_units(node: Node, generator: fmpq_mpoly) -> Factored:
    content = generator.term_content()
    found = [(node.ring.gen(i), int(degree)) for i, degree in enumerate(content.degrees()) if degree]
    cofactor = generator / content
    if not node.is_unit(cofactor):
        found += factors(cofactor)
    return {str(factor): (factor, count) for factor, count in found if not node.is_unit(factor)}


def _absorb(node: Node, generators: Sequence[fmpq_mpoly]) -> list[fmpq_mpoly]:
    """Remove the terms that are multiples of a monomial generator."""
    generators = [monic(generator) for generator in generators if not generator.is_zero()]
    monomials = [generator for generator in generators if node.is_monomial(generator)]
    if not monomials or len(generators) == 1:
        return generators
    rows = minimal_points(np.vstack([exponents(monomial) for monomial in monomials]))
    others = [without_multiples(generator, rows) for generator in generators if not node.is_monomial(generator)]
    kept = [node.ring.term(1, tuple(row)) for row in rows.tolist()] + [monic(g) for g in others if not g.is_zero()]
    return _absorb(node, kept) if any(map(node.is_monomial, others)) else kept


def _drop_idle_conditions(node: Node) -> Node:
    """Drop nonzeros that a coordinate which matters to nothing else can always meet."""
    if not node.nonzeros:
        return node
    busy = {
        i
        for poly in (*node.generators(), *node.constraints, *node.equations, *node.relations)
        for i in variables_of(poly)
    }
    nonzeros = node.nonzeros
    for i in node.of_kind(FREE):
        if i in busy or node.variables[i].is_divisor:
            continue
        with_it = [poly for poly in nonzeros if poly.degrees()[i] > 0]
        if all(any(c.is_constant() and not c.is_zero() for c in coefficients_in(poly, i)) for poly in with_it):
            nonzeros = tuple(poly for poly in nonzeros if poly.degrees()[i] == 0)
    return replace(node, nonzeros=nonzeros)
