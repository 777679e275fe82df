"""Bounds from smooth hypersurfaces that cross normally, and so could serve as coordinates (the Jacobian criterion)."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.newton import newton_threshold
from symgeo.algebra.polynomials import add_all, exponents, ring, widen
from symgeo.algebra.realzeros import Condition, has_solution
from symgeo.singular.coefficient.proof.leaves import as_pole, has_point
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, NEAR, ZERO, Node
from symgeo.singular.coefficient.proof.poles import EMPTY, UNKNOWN, Bounds, Pole
from symgeo.singular.coefficient.proof.steps import read_polynomial, require
from symgeo.verdict import Verdict

_MAX_SIGNS = 4


class _Split(NamedTuple):
    """A polynomial as ``x^content * prod(surface^count) * rest``."""

    content: np.ndarray
    counts: list[int]
    rest: fmpq_mpoly


class Crossing:
    """The node in coordinates among which are the `surfaces` and the `kept` variables."""

    def __init__(self, node: Node, surfaces: Sequence[fmpq_mpoly]) -> None:
        self.node, self.surfaces = node, surfaces
        self.parts = [[self._split(generator) for generator in part.generators] for part in node.parts]
        self.kept = np.array([variable.is_divisor for variable in node.variables], dtype=bool)
        for split in (split for part in self.parts for split in part if split.rest.is_constant()):
            self.kept |= split.content > 0
        self.volume = [*(variable.prior + 1 for variable in node.variables), *[fmpq(1)] * len(surfaces)]
        # A part that is one monomial in these coordinates carries its share of the prior with it.
        self.other_priors = []
        for part, splits in zip(node.parts, self.parts, strict=True):
            if len(splits) == 1 and splits[0].rest.is_constant():
                row = [*splits[0].content.tolist(), *splits[0].counts]
                self.volume = [size + part.prior * k for size, k in zip(self.volume, row, strict=True)]
            elif part.prior:
                self.other_priors.append(part)

    def _split(self, poly: fmpq_mpoly) -> _Split:
        content = self.node.powers(poly).min(axis=0) * self.node.mask(NEAR, FREE)
        rest, counts = poly / self.node.ring.term(1, tuple(content.tolist())), []
        for surface in self.surfaces:
            counts.append(0)
            while (division := divmod(rest, surface))[1].is_zero():
                rest, counts[-1] = division[0], counts[-1] + 1
        return _Split(content, counts, rest)

    def bounds(self, seconds: float) -> Bounds:
        if min(self.volume) <= 0 or not self._is_normal(self.kept, seconds):
            return Bounds()
        return Bounds(self._lower_bound(), self._upper_bound(seconds))

    def _lower_bound(self) -> Pole:
        ideals = [
            ([[*s.content.tolist(), *s.counts] for s in splits if s.rest.is_constant()], part.order)
            for part, splits in zip(self.node.parts, self.parts, strict=True)
            if part.order
        ]
        if not all(rows for rows, _ in ideals) or any(p.prior < 0 for p in self.other_priors):
            return UNKNOWN
        orders = [*(variable.order for variable in self.node.variables), *[ZERO] * len(self.surfaces)]
        return as_pole(newton_threshold(ideals, self.volume, orders))

    def _is_normal(self, kept: np.ndarray, seconds: float) -> bool:
        """Check that at no point the surfaces through it, and the kept hyperplanes, have dependent gradients."""
        node, count = self.node, len(self.surfaces)
        if any(node.is_uncertain(node.restrict(surface)) for surface in self.surfaces):
            return False
        # A relation counts as one more surface, in the space that has its implicit function as a coordinate.
        surfaces = [*self.surfaces, *node.relations]
        size = node.size + len(surfaces)
        multipliers = ring(size).gens()[node.size :]

        def combined(polys: Sequence[fmpq_mpoly]) -> list[fmpq_mpoly]:
            return [c * widen(node.restrict(poly), size) for c, poly in zip(multipliers, polys, strict=True)]

        vanishing = combined(surfaces)
        for i in node.of_kind(NEAR, FREE, FUNCTION):
            scale = node.ring.gen(i) if kept[i] else 1
            vanishing.append(add_all(combined([scale * surface.derivative(i) for surface in surfaces])))
        stratum = [(widen(poly, size), relation) for poly, relation in node.stratum()]
        # Scale the multipliers so that the first non-zero one is 1.
        for first in range(count):
            values: dict[int | str, int] = {node.size + j: int(j == first) for j in range(first + 1)}
            conditions = [*stratum, *((poly.subs(values), "==") for poly in vanishing)]
            if has_solution(conditions, seconds=seconds) is not Verdict.FAILS:
                return False
        return True

    def _upper_bound(self, seconds: float) -> Pole:
        """Return the Newton bound at a point where all the surfaces meet."""
        node = self.node
        vanishing = self.kept & node.mask(NEAR)
        conditions: list[Condition] = [(node.restrict(surface), "==") for surface in self.surfaces]
        conditions += [(node.ring.gen(i), "!=") for i in node.of_kind(FREE) if self.volume[i] > 1]
        conditions += [(node.restrict(part.generators[0]), "!=") for part in self.other_priors]
        if not self._meets_region(conditions, seconds):
            return EMPTY
        ideals = [
            (np.vstack([self._monomials(split, vanishing) for split in splits]), part.order)
            for part, splits in zip(node.parts, self.parts, strict=True)
            if part.order
        ]
        orders = [variable.order * int(keep) for variable, keep in zip(node.variables, vanishing, strict=True)]
        return as_pole(newton_threshold(ideals, self.volume, [*orders, *[ZERO] * len(self.surfaces)]))

    def _meets_region(self, conditions: list[Condition], seconds: float) -> bool:
        """Tell whether, at a point that meets `conditions`, some orthant of the new coordinates is in the region."""
        node = self.node
        splits = [self._split(constraint) for constraint in node.constraints]
        signed = [j for j in range(len(self.surfaces)) if any(split.counts[j] % 2 for split in splits)]
        kept = self.kept | (sum((split.content for split in splits), np.zeros(node.size)) * node.mask(NEAR) > 0)
        if len(signed) > _MAX_SIGNS or ((kept != self.kept).any() and not self._is_normal(kept, seconds)):
            return False
        for signs in product((1, -1), repeat=len(signed)):
            sides = []
            for content, counts, rest in splits:
                sign = math.prod(s ** counts[j] for s, j in zip(signs, signed, strict=True))
                sides.append((node.ring.term(sign, tuple(content.tolist())) * node.restrict(rest), ">"))
            if has_point(node, [*conditions, *sides], seconds):
                return True
        return False

    def _monomials(self, split: _Split, vanishing: np.ndarray) -> np.ndarray:
        """Return monomials in the new coordinates that generate an ideal holding the polynomial."""
        rest, blocks = split.rest, []
        for j, surface in enumerate([*self.surfaces, None]):
            piece, rest = (rest, rest) if surface is None else divmod(rest, surface)
            counts = [count + (i == j) for i, count in enumerate(split.counts)]
            powers = (exponents(piece) + split.content) * vanishing
            blocks.append(np.hstack([powers, np.tile(np.array(counts, dtype=np.int64), (len(powers), 1))]))
        return np.vstack(blocks)


def normal_crossing(node: Node, texts: Any, seconds: float) -> Bounds:
    require(isinstance(texts, tuple) and 0 < len(texts) <= node.size + 20, "the data is a short list of surfaces")
    surfaces = [read_polynomial(text, node.size) for text in texts]
    require(not any(surface.is_constant() for surface in surfaces), "no surface is constant")
    return Crossing(node, surfaces).bounds(seconds)
