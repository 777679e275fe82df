"""The choice of a blow-up: its centre, its weights and the order of its charts."""

from collections.abc import Iterator, Sequence

import numpy as np

from symgeo.algebra.newton import minimal_points, newton_threshold
from symgeo.singular.coefficient.proof.node import NEAR, Node
from symgeo.singular.coefficient.search.factors import NonmonomialFactor
from symgeo.singular.coefficient.witnesses.ordering import Colouring
from symgeo.singular.coefficient.witnesses.steps import RuleStep

# What a blow-up should make simpler: all the non-monomial factors, the lowest one, or the ideals with their monomials.
FACTORS, LOWEST, IDEALS = "factors", "lowest", "ideals"
# Which coordinates to leave out of the centre when there is a choice.
LINEAR, NONLINEAR, NONE = "linear", "nonlinear", "none"


def blow_ups(node: Node, targets: Sequence[NonmonomialFactor], aim: str, spare: str) -> Iterator[RuleStep]:
    supports = [rows for rows in _supports(node, targets, aim) if rows.any(axis=1).all()]
    if not supports:
        return
    colouring = Colouring(node, range(node.size))
    colours = colouring.refine(colouring.initial).tolist()
    # For one polynomial the least centre is often a place where it is smooth, and blowing that up gains nothing.
    if spare == NONLINEAR or (spare == LINEAR and any(len(part.generators) > 1 for part in node.parts)):
        centre = _least_centre(node, np.vstack(supports), spare, colours)
        supports = [rows * centre for rows in supports]
    threshold = newton_threshold([(rows, 1) for rows in supports], [1] * node.size)
    if threshold is None or np.count_nonzero(threshold.weights) < 2:
        return
    # A chart in which a monomial generator dominates is nearly finished, so it should take the most points.
    finished = {int(i) for g in node.generators() if node.is_monomial(g) for i in np.flatnonzero(node.powers(g)[0])}
    groups: dict[tuple[bool, bool, int], list[int]] = {}
    for i in np.flatnonzero(threshold.weights).tolist():
        groups.setdefault((node.variables[i].is_divisor, i not in finished, colours[i]), []).append(i)
    yield RuleStep("blow-up", (tuple(tuple(groups[key]) for key in sorted(groups)), threshold.weights))


def _supports(node: Node, targets: Sequence[NonmonomialFactor], aim: str) -> list[np.ndarray]:
    """Return, for each ideal in a product that the blow-up aims at, its exponents in the NEAR coordinates."""
    vanishing = [target for target in targets if target.restricted.is_zero()]
    ideals: dict[object, list[np.ndarray]] = {}
    for k, target in enumerate(vanishing[:1] if aim == LOWEST else vanishing):
        generators = () if target.part is None else node.parts[target.part].generators
        if len(generators) < 2:
            ideals[k, None] = [node.powers(target.factor)]
        elif aim == IDEALS:
            ideals[target.part] = [node.powers(generator) for generator in generators]
        else:
            powers = node.powers(target.generator)
            ideals.setdefault(target.part, []).append(powers - powers.min(axis=0))
    if not vanishing:
        # A prior that is a sum of monomials has to become a single one.
        ideals = {j: [node.powers(g) for g in part.generators] for j, part in enumerate(node.parts) if part.prior}
    return [minimal_points(np.vstack(blocks) * node.mask(NEAR)) for blocks in ideals.values()]


def _least_centre(node: Node, rows: np.ndarray, spare: str, colours: list[int]) -> np.ndarray:
    """Return a minimal set of coordinates that meets every row."""
    degrees = np.vstack([node.powers(poly) - node.powers(poly).min(axis=0) for poly in node.polynomials()]).max(axis=0)
    sign = 1 if spare == LINEAR else -1
    centre = rows.sum(axis=0) > 0
    for i in sorted(np.flatnonzero(centre), key=lambda i: (sign * degrees[i], sign * colours[i])):
        centre[i] = False
        centre[i] = not rows[:, centre].any(axis=1).all()
    return centre
