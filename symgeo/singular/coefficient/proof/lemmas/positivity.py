"""The lemma on sums of non-negative terms: mixtures and non-negative matrix factorisation."""

from dataclasses import replace
from typing import Any

import numpy as np

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import exponents
from symgeo.singular.coefficient.proof.lemmas.hypotheses import Span, read_row
from symgeo.singular.coefficient.proof.node import NEAR, Node
from symgeo.singular.coefficient.proof.steps import Outcome, read_index, require


def monomial_signs(node: Node, powers: np.ndarray) -> np.ndarray:
    """Return the sign that each monomial in the NEAR coordinates keeps on the region, and 0 for the other rows."""
    sides = [(x in node.constraints) - (-x in node.constraints) for x in node.ring.gens()]
    return np.where(powers % 2, sides, 1).prod(axis=1) * ~powers[:, ~node.mask(NEAR)].any(axis=1)


def positive_terms(node: Node, part: Any, sum_texts: Any) -> Outcome:
    """A sum of non-negative terms is comparable to its largest, so each term becomes a generator.

    Each sum is a linear combination of the generators. Its other terms are higher multiples of the non-negative ones.
    """
    index, near = read_index(part, len(node.parts)), node.mask(NEAR)
    generators, sums = list(node.parts[index].generators), read_row(sum_texts, node.size)
    require(all(sums) and Span(generators).holds(sums), "the sums are combinations of the generators")
    for total in sums:
        powers = exponents(total)
        lowest = minimal_points(powers * near).tolist()
        terms = zip((powers * near).tolist(), monomial_signs(node, powers).tolist(), total.coeffs(), strict=True)
        require(all(sign * c > 0 for row, sign, c in terms if row in lowest), "the lowest terms are not negative")
        generators += [node.ring.term(1, tuple(row)) for row in lowest]
    parts = (p._replace(generators=tuple(generators)) if j == index else p for j, p in enumerate(node.parts))
    return Outcome([replace(node, parts=tuple(parts))])
