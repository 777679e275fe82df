"""Terms of a node's polynomials that give a bound, or that can be spared."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.newton import NewtonThreshold, minimal_points
from symgeo.algebra.polynomials import exponents, factors, monomial, select_terms, widen
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, NEAR, Node


def nonzero_derivative(node: Node, poly: fmpq_mpoly, content: np.ndarray, taken: np.ndarray) -> np.ndarray | None:
    """Find a low derivative of ``poly / x^content``, in coordinates not `taken`, that has no zero on the stratum."""
    own = node.powers(poly)
    powers, near, free = own - content, node.mask(NEAR), node.mask(FREE)
    candidates = powers[~powers[:, near & taken].any(axis=1)] * near
    uncertain = powers[powers[:, node.mask(FUNCTION)].any(axis=1)] * near
    best = None
    for row in sorted({tuple(row) for row in candidates.tolist()}, key=lambda row: (sum(row), row))[:8]:
        derivative = np.array(row)
        if best is not None and best.sum() <= derivative.sum():
            break
        if (uncertain <= derivative).all(axis=1).any():
            continue
        chosen = (powers * near == derivative).all(axis=1)
        rest = powers[chosen] * ~near
        if rest.any() and not node.is_unit(select_terms(poly, own, chosen) / monomial(content + derivative)):
            # Differentiate on, down to a constant: by a term that no other term is a multiple of.
            trials = np.vstack([rest[::-1][:20], rest[:5]])
            tops = (r for r in trials if not r[taken | ~free].any() and (rest >= r).all(axis=1).sum() == 1)
            if (top := next(tops, None)) is None:
                continue
            derivative = derivative + top
        if best is None or derivative.sum() < best.sum():
            best = derivative
    return best


def high_terms(node: Node, poly: fmpq_mpoly, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Mark the terms that are multiples of ``lowest monomial * x_i**depth``, and return the divisors that occur."""
    powers = node.powers(poly) * node.mask(NEAR)
    steps = depth * np.eye(node.size, dtype=np.int64)[node.of_kind(NEAR)]
    marked, used = np.zeros(len(powers), dtype=bool), []
    for row in minimal_points((minimal_points(powers)[:, None] + steps[None]).reshape(-1, node.size)):
        if (fresh := (powers >= row).all(axis=1) & ~marked).any():
            marked |= fresh
            used.append(powers[fresh].min(axis=0))
    return marked, np.array(used, dtype=np.int64).reshape(len(used), node.size)


def curve_weights(node: Node, threshold: NewtonThreshold | None) -> list[int]:
    """Return positive weights for the NEAR coordinates, at or close to those that attain the threshold."""
    near = node.of_kind(NEAR)
    weights = threshold.weights if threshold else [1] * node.size
    is_inside = all(weights[i] for i in near)
    return [(w if is_inside else 1000 * w + 1) * (i in near) for i, w in enumerate(weights)]


def in_surfaces(node: Node, surfaces: Sequence[fmpq_mpoly], poly: fmpq_mpoly) -> fmpq_mpoly:
    """Write a polynomial in the node's variables and one more for each surface, which takes what division gives it."""
    context = poly.context()
    names = list(zip(context.gens()[node.size :], (widen(s, context.nvars()) for s in surfaces), strict=True))
    factor = monomial(exponents(poly).min(axis=0) * np.pad(node.mask(NEAR, FREE), (0, len(surfaces))))
    rest, total = poly / factor, 0 * poly
    for name, surface in names:
        while not (division := divmod(rest, surface))[1]:
            factor, rest = factor * name, division[0]
    for name, surface in names:
        quotient, rest = divmod(rest, surface)
        total += name * quotient
    return factor * (total + rest)


def common_factors(node: Node, generators: Sequence[fmpq_mpoly]) -> tuple[list[Any], tuple[Any, ...], int] | None:
    """Write an ideal as ``common * (rest)**power``, up to units, or return None if that does not lower a degree."""
    split = [_without_units(node, generator) for generator in generators]
    common = []
    for name, (factor, _) in list(split[0].items()):
        if count := min(other.get(name, (factor, 0))[1] for other in split):
            common.append((factor, count))
            for other in split:
                other[name] = factor, other[name][1] - count
    power = math.gcd(*(count for other in split for _, count in other.values())) or 1
    degrees = [sum(f.total_degree() * count for f, count in other.values()) // power for other in split]
    if degrees == [generator.total_degree() for generator in generators]:
        return None
    one = node.ring.constant(1)
    return common, tuple(math.prod((f ** (k // power) for f, k in other.values()), start=one) for other in split), power


def _without_units(node: Node, generator: fmpq_mpoly) -> dict[str, tuple[fmpq_mpoly, int]]:
    content = generator.term_content()
    found = [(node.ring.gen(i), int(degree)) for i, degree in enumerate(content.degrees()) if degree]
    cofactor = generator / content
    if not node.is_unit(cofactor):
        found += factors(cofactor)
    return {str(factor): (factor, count) for factor, count in found if not node.is_unit(factor)}
