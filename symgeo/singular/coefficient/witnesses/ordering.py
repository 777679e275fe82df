"""Number a node's variables by their role alone, so that nodes which differ by a renaming usually come out equal.

Any order is correct. A poor one only makes the search solve the same node twice.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.simplex import at_sample
from symgeo.singular.coefficient.proof.node import Node, Part


def polynomial_key(poly: fmpq_mpoly) -> tuple[Any, ...]:
    return poly.total_degree(), len(poly), str(poly)


def part_key(part: Part) -> tuple[Any, ...]:
    return at_sample(part.prior), part.order, list(map(str, part.generators))


def canonical_order(node: Node, kept: Sequence[int]) -> tuple[int, ...]:
    """Return the variables `kept`, sorted."""
    return tuple(kept[i] for i in np.argsort(_colours(node, kept), kind="stable"))


def _mix(values: np.ndarray) -> np.ndarray:
    values = (values ^ (values >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return (values ^ (values >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


def _hashes(items: Iterable[object]) -> np.ndarray:
    return _mix(np.array([zlib.crc32(str(item).encode()) + 1 for item in items], dtype=np.uint64))


class Colouring:
    """Colour refinement on the graph that joins variables to terms and terms to polynomials."""

    def __init__(self, node: Node, kept: Sequence[int]) -> None:
        polys = node.polynomials()
        roles = [(part.order, part.prior, len(part.generators)) for part in node.parts for _ in part.generators]
        counts = {
            "constraint": node.constraints,
            "equation": node.equations,
            "nonzero": node.nonzeros,
            "relation": node.relations,
        }
        self.roles = _hashes([*roles, *(role for role, group in counts.items() for _ in group)])
        self.lengths = np.array([len(poly) for poly in polys], dtype=np.int64)
        powers = np.vstack([np.zeros((0, node.size), np.int64), *map(node.powers, polys)])
        self.table = _mix(powers[:, list(kept)].astype(np.uint64))
        self.initial = _hashes(tuple(node.variables[i]) for i in kept)

    def refine(self, colours: np.ndarray) -> np.ndarray:
        classes = 0
        while len(self.lengths) and classes < (classes := len(set(colours.tolist()))) < len(colours):
            terms = _mix(self.table @ colours + np.uint64(1))
            polys = _mix(np.add.reduceat(terms, np.cumsum(self.lengths) - self.lengths) + self.roles)
            colours = _mix(colours + _mix(terms + np.repeat(polys, self.lengths)) @ self.table)
        return colours


def _colours(node: Node, kept: Sequence[int]) -> np.ndarray:
    colouring = Colouring(node, kept)
    colours = colouring.refine(colouring.initial)
    for turn in range(len(kept)):
        order = np.argsort(colours, kind="stable")
        ties = np.flatnonzero(colours[order][1:] == colours[order][:-1])
        if not len(ties):
            break
        colours[order[ties[:1]]] += np.uint64(turn + 1)
        colours = colouring.refine(colours)
    return colours
