"""The normal form of a node: the same value, without unit factors, absorbed terms or idle variables."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra import polynomials
from symgeo.algebra.newton import minimal_points
from symgeo.algebra.numberfields import RATIONALS, as_univariate, evaluate
from symgeo.algebra.polynomials import exponents, factors, from_terms, monic, monomial, variables_of, without_multiples
from symgeo.errors import SymgeoError
from symgeo.singular.coefficient.proof.node import CONSTANT, FREE, FUNCTION, NEAR, ROOT, ZERO, Node, Part
from symgeo.singular.coefficient.witnesses.ordering import canonical_order, part_key, polynomial_key
from symgeo.singular.coefficient.witnesses.terms import common_factors


def normalise(node: Node) -> tuple[Node, tuple[int, ...]]:
    """Return the normal form and, for each of its variables, its index in `node`."""
    for i in node.of_kind(ROOT):
        modulus = evaluate(node.field.minimal, node.ring.gen(i))
        node = node.mapped(lambda poly, modulus=modulus: poly % modulus)  # type: ignore[misc]
    on_stratum = _simplify_stratum(node)
    if (in_region := on_stratum and _simplify_constraints(on_stratum)) is None:
        return Node((), equations=(polynomials.ring(0).constant(1),)), ()
    node = _drop_idle_conditions(_simplify_parts(in_region))
    used = node.used()
    kept = [i for i, variable in enumerate(node.variables) if i in used or variable.order or variable.prior <= -1]
    if used.isdisjoint(node.of_kind(FUNCTION)):
        node = node.with_variables((i for i, variable in enumerate(node.variables) if variable.tied), tied=False)
    if sorted(origin := canonical_order(node, kept)) != kept:
        raise ArithmeticError("The new order of the variables is no renumbering.")
    columns, variables = list(origin), (node.variables[i] for i in origin)
    new = node.mapped(lambda poly: from_terms(len(kept), node.powers(poly)[:, columns], poly.coeffs()), variables)
    parts = sorted((part._replace(generators=_scaled(part.generators)) for part in new.parts), key=part_key)
    field = RATIONALS if used.isdisjoint(node.of_kind(ROOT)) else node.field
    conditions = _scaled(new.constraints, _unit_scale), *map(_scaled, new.conditions[1:])
    idle = tuple(variable for i, variable in enumerate(node.variables) if i not in kept)
    return Node(new.variables, field, tuple(parts), *conditions, idle=idle), origin  # type: ignore[misc, arg-type]


def _unit_scale(poly: fmpq_mpoly) -> fmpq_mpoly:
    return poly / abs(poly.leading_coefficient())


def _scaled(polys: Sequence[fmpq_mpoly], scale: Callable[..., fmpq_mpoly] = monic) -> tuple[fmpq_mpoly, ...]:
    return tuple(sorted(map(scale, polys), key=polynomial_key))


def _distinct(polys: Sequence[fmpq_mpoly]) -> tuple[fmpq_mpoly, ...]:
    return tuple({str(poly): poly for poly in polys}.values())


def _simplify_stratum(node: Node) -> Node | None:
    """Factor the nonzeros, make the equations square-free, and make NEAR the coordinates that vanish."""
    bare, nonzeros = replace(node, nonzeros=()), list(map(node.restrict, node.nonzeros))
    if not all(nonzeros):
        return None
    node = replace(node, nonzeros=_distinct([factor for poly in nonzeros for factor in bare.open_factors(poly)]))
    restricted = filter(None, map(node.restrict, node.equations))
    equations = _distinct([math.prod(node.open_factors(e), start=node.ring.constant(1)) for e in restricted])
    if any(poly.is_constant() for poly in equations):
        return None
    node = replace(node, equations=tuple(e for e in equations if not any(e is not d and e % d == 0 for d in equations)))
    vanishing = [variables_of(e)[0] for e in node.equations if node.is_monomial(e) and e.total_degree() == 1]
    return _simplify_stratum(node.with_variables(vanishing, kind=NEAR)) if vanishing else node


def _simplify_constraints(node: Node) -> Node | None:
    """Drop squared factors, and replace each unit by its restriction, which has the same sign near the stratum."""
    if not all(node.constraints):
        return None
    kept = []
    for constraint in node.constraints:
        odd = [_sign_near_stratum(node, factor) for factor, count in factors(constraint) if count % 2]
        kept.append(_unit_scale(math.prod(odd, start=node.ring.constant(constraint.leading_coefficient()))))
    if any(-side == 1 or -side in kept for side in kept):
        return None
    return replace(node, constraints=_distinct([side for side in kept if side != 1])) if kept else node


def _sign_near_stratum(node: Node, factor: fmpq_mpoly) -> fmpq_mpoly:
    factor = node.restrict(factor) if node.is_unit(factor) else factor
    if factor.is_constant() or node.involves(factor, NEAR, FREE, CONSTANT, FUNCTION):
        return factor
    return node.ring.constant(node.field.sign(as_univariate(factor, node.of_kind(ROOT)[0])))


def _simplify_parts(node: Node) -> Node:
    """Move factors that all generators of a part share into parts of their own, or onto the coordinates."""
    principal, proper, pending = dict[str, Part](), [], list(node.parts)
    while pending:
        generators, order, prior = pending.pop()
        if not (generators := tuple(_absorb(node, generators))):
            raise SymgeoError("K or the prior is zero on a whole neighbourhood, so there is no learning coefficient.")
        if (found := common_factors(node, generators)) is None:
            proper.append(Part(_distinct(generators), order, prior))
            continue
        # Each generator has to be a unit, times the common factors, times a power of its rest.
        common, rests, power = found
        shared = math.prod(factor**count for factor, count in common)
        if not all(node.is_unit(g / (shared * rest**power)) for g, rest in zip(generators, rests, strict=True)):
            raise ArithmeticError("A factor that was taken for a unit may vanish.")
        pending.append(Part(rests, order * power, prior * power))
        for factor, count in common:
            old = principal.get(str(factor), Part((factor,), ZERO))
            principal[str(factor)] = old._replace(order=old.order + count * order, prior=old.prior + count * prior)
    node = with_monomials_as_divisors(replace(node, parts=(*proper, *principal.values())))
    units = (i for poly in node.nonzeros if node.is_monomial(poly) for i in variables_of(poly))
    return node.with_variables(units, order=ZERO, prior=ZERO)


def with_monomials_as_divisors(node: Node) -> Node:
    variables, parts = list(node.variables), []
    for part in node.parts:
        if len(part.generators) == 1 and node.is_monomial(part.generators[0]):
            for i in variables_of(part.generators[0]):
                v, k = variables[i], int(part.generators[0].degrees()[i])
                variables[i] = v._replace(order=v.order + k * part.order, prior=v.prior + k * part.prior)
        elif len(part.generators) > 1 or part.order or part.prior:
            parts.append(part)
    return replace(node, variables=tuple(variables), parts=tuple(parts))


def _absorb(node: Node, generators: Sequence[fmpq_mpoly]) -> list[fmpq_mpoly]:
    """Remove the terms that are multiples of a monomial generator."""
    generators = [monic(generator) for generator in generators if not generator.is_zero()]
    monomials = list(filter(node.is_monomial, generators))
    if not monomials or len(generators) == 1:
        return generators
    rows = minimal_points(np.vstack(list(map(exponents, monomials))))
    others = [without_multiples(generator, rows) for generator in generators if not node.is_monomial(generator)]
    kept = list(map(monomial, rows)) + [monic(g) for g in others if not g.is_zero()]
    return _absorb(node, kept) if any(map(node.is_monomial, others)) else kept


def _drop_idle_conditions(node: Node) -> Node:
    """Drop nonzeros that a coordinate which matters to nothing else can always meet."""
    for i in node.of_kind(FREE) if node.nonzeros else ():
        is_idle = i not in replace(node, nonzeros=()).used() and not node.variables[i].is_divisor
        own = [poly for poly in node.nonzeros if poly.degrees()[i]]
        if is_idle and all(any(c.total_degree() == 0 for c in polynomials.coefficients_in(poly, i)) for poly in own):
            node = replace(node, nonzeros=tuple(poly for poly in node.nonzeros if poly not in own))
    return node
