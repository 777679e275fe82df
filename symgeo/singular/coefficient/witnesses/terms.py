"""Terms of a node's polynomials that give a bound, or that can be spared."""

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import select_terms
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, NEAR, Node


def nonzero_derivative(node: Node, poly: fmpq_mpoly, content: np.ndarray, taken: np.ndarray) -> np.ndarray | None:
    """Find a low derivative of ``poly / x^content``, in coordinates not `taken`, that has no zero on the stratum."""
    powers, near, free = node.powers(poly) - content, node.mask(NEAR), node.mask(FREE)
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
        if rest.any():
            monomial = node.ring.term(1, tuple((content + derivative).tolist()))
            if not node.is_unit(select_terms(poly, node.powers(poly), chosen) / monomial):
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
