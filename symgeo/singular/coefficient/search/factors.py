"""The factors that keep a node from having normal crossings: the search straightens them or blows them up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.polynomials import factors
from symgeo.singular.coefficient.proof.node import NEAR, Node


class NonmonomialFactor(NamedTuple):
    """An irreducible factor, other than a coordinate, of a generator or a constraint."""

    factor: fmpq_mpoly
    restricted: fmpq_mpoly
    generator: fmpq_mpoly
    part: int | None

    def is_whole_generator(self, node: Node) -> bool:
        return self.part is not None and len(node.parts[self.part].generators) > 1 and self.factor == self.generator


def nonmonomial_factors(node: Node) -> list[NonmonomialFactor]:
    """Return the factors in K, lowest first; when there are none, those in the prior and the constraints."""
    of_k = [(g, j) for j, part in enumerate(node.parts) if part.order or part.prior < 0 for g in part.generators]
    others = [(g, j) for j, part in enumerate(node.parts) if not part.order for g in part.generators]
    return _targets(node, of_k) or _targets(node, [*others, *((constraint, None) for constraint in node.constraints)])


def _targets(node: Node, polys: Sequence[tuple[fmpq_mpoly, int | None]]) -> list[NonmonomialFactor]:
    near, found = node.mask(NEAR), []
    for poly, part in sorted(polys, key=lambda pair: (node.powers(pair[0])[:, near].sum(axis=1).min(), len(pair[0]))):
        if not node.is_monomial(poly):
            for factor, _ in factors(poly):
                if not node.is_monomial(factor) and not node.is_unit(factor):
                    found.append(NonmonomialFactor(factor, node.restrict(factor), poly, part))
    return found


def burden_of(node: Node) -> np.ndarray:
    """Return the sum of each variable's exponents, which gauges the cost of a substitution for it."""
    return sum((node.powers(poly).sum(axis=0) for poly in node.polynomials()), np.zeros(node.size, np.int64))
