"""Write a single generator as a linear form in new coordinates, as a loss is in the last layer at a saddle."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.polynomials import exponents, from_terms
from symgeo.singular.coefficient.proof.lemmas.hypotheses import LinearSpan
from symgeo.singular.coefficient.proof.lemmas.last_layers import lowest_form
from symgeo.singular.coefficient.proof.node import Node
from symgeo.singular.coefficient.search.structures.spans import Basis, independent
from symgeo.singular.coefficient.witnesses.steps import RuleStep

_MAX_COEFFICIENTS = 40  # all their products enter one linear system
_MAX_CHOICES = 400  # in the search for a layer


def linear_forms(node: Node) -> Iterator[RuleStep]:
    (poly,) = node.generators()
    form = lowest_form(node, poly)
    if max(form.degrees()) != 1 or form.total_degree() < 2:
        return
    for layer in _layers(node, poly, form):
        slopes = [form.derivative(i) for i in layer]
        coefficients = [slopes[k] for k in independent(slopes)]
        if len(coefficients) <= _MAX_COEFFICIENTS and (coordinates := _divided(node, poly, coefficients)):
            yield RuleStep("linear-form", (tuple(map(str, coordinates)), tuple(map(str, coefficients))))


def _layers(node: Node, poly: fmpq_mpoly, form: fmpq_mpoly) -> Iterator[list[int]]:
    """Yield sets of variables in which the lowest form is linear, and in which no term has more than its share."""
    powers, lowest = node.powers(poly), node.powers(form)
    shares = -(-powers.sum(axis=1) // int(form.total_degree()))
    pending: list[list[int]] = [[]]
    for _ in range(_MAX_CHOICES):
        if not pending:
            return
        layer = pending.pop()
        if len(missed := lowest[~lowest[:, layer].any(axis=1)]):
            room = shares - powers[:, layer].sum(axis=1)
            pending += [[*layer, i] for i in np.flatnonzero(missed[0]).tolist() if (powers[:, i] <= room).all()]
        else:
            yield layer


def _divided(node: Node, poly: fmpq_mpoly, divisors: list[fmpq_mpoly]) -> list[fmpq_mpoly]:
    """Return quotients with no remainder, if `poly` is made of the divisors and their products, times monomials."""
    pairs = [(k, node.ring.constant(1)) for k in range(len(divisors))]
    pairs += [(k, divisors[j]) for k, j in combinations_with_replacement(range(len(divisors)), 2)]
    pairs = [pairs[n] for n in independent([divisors[k] * factor for k, factor in pairs])]
    products, quotients = [divisors[k] * factor for k, factor in pairs], [node.ring.constant(0)] * len(divisors)
    powers, coefficients = node.powers(poly), np.array(poly.coeffs(), dtype=object)
    outer = powers * ~np.vstack(list(map(exponents, divisors))).any(axis=0)
    basis, span = Basis(products), LinearSpan(products)
    for monomial in dict.fromkeys(map(tuple, outer.tolist())):
        chosen = (outer == monomial).all(axis=1)
        cofactor = from_terms(node.size, powers[chosen] - monomial, coefficients[chosen])
        if not span.holds([cofactor]):
            return []
        for (k, factor), c in zip(pairs, basis.coefficients(cofactor), strict=True):
            quotients[k] += node.ring.term(c, monomial) * factor
    return quotients
