"""Proposals that use a continuous symmetry of a node to look at fewer points, or fewer variables."""

from collections.abc import Iterator

import numpy as np
from flint import fmpq, fmpq_mat

from symgeo.algebra.heuristics.flows import moving_fields
from symgeo.algebra.polynomials import constant_term, variables_of
from symgeo.algebra.simplex import coprime_integers, maximise
from symgeo.singular.coefficient.proof.node import FREE, NEAR, Node
from symgeo.singular.coefficient.search.factors import burden_of
from symgeo.singular.coefficient.search.structures.positivity import in_cone
from symgeo.singular.coefficient.search.structures.spans import combined
from symgeo.singular.coefficient.witnesses.steps import RuleStep


def deepest_point(node: Node) -> Iterator[RuleStep]:
    """Look for a scaling symmetry that contracts as many FREE coordinates as possible."""
    fixed = {i for poly in node.nonzeros for i in variables_of(poly)}
    near, free = ([i for i in node.of_kind(k) if i not in fixed and not node.variables[i].tied] for k in (NEAR, FREE))
    if not free:
        return
    columns = near + free
    gaps = np.vstack(
        [np.zeros((1, node.size), np.int64), *(node.powers(p) - node.powers(p)[0] for p in node.polynomials())]
    )
    gaps = gaps[:, columns]
    reduced, rank = fmpq_mat((gaps.T @ gaps).tolist()).rref()
    rows = reduced.tolist()[:rank]
    binding = [row[len(near) :] for row in rows if not any(row[: len(near)])]
    speeds = [fmpq(1)] * len(free)
    if binding:
        cone = maximise([0] * len(free), binding + [[-c for c in row] for row in binding], [0] * (2 * len(binding)))
        speeds = cone.primal if cone else []
    if any(speeds):
        weights = dict(zip(free, speeds, strict=True))
        for row in rows[: rank - len(binding)]:
            pivot = next(j for j, entry in enumerate(row) if entry)
            weights[near[pivot]] = -sum(map(fmpq.__mul__, row[len(near) :], speeds), fmpq(0))
        yield RuleStep("deepest", (coprime_integers([weights.get(i, 0) for i in range(node.size)]),))


def slices(node: Node) -> Iterator[RuleStep]:
    """Look for affine symmetries that move the points of the stratum."""
    near = node.mask(NEAR)
    spaces = [*(part.generators for part in node.parts), *([constraint] for constraint in node.constraints)]
    orders = [node.powers(poly)[:, near].sum(axis=1) for space in spaces for poly in space]
    # Such a field lowers the degree of one term and keeps that of another, so homogeneous nodes rarely have one.
    if node.of_kind(FREE) or near.sum() < 3 or not any(np.ptp(degrees) for degrees in orders):
        return
    burden = burden_of(node)
    plain = [i for i in node.of_kind(NEAR) if not node.variables[i].tied and not node.variables[i].is_divisor]
    if not plain:
        return
    variables = node.ring.gens()
    speeds = [variables[i] for i in node.of_kind(NEAR)]
    if len(plain) < len(speeds) <= len(plain) + 3:
        speeds += [variables[i] * variables[j] for i in plain for j in node.of_kind(NEAR) if j not in plain]
    if fields := moving_fields(spaces, sorted(plain, key=lambda i: -burden[i]), speeds):
        texts = (tuple((i, str(speed)) for i, speed in field.items()) for field in fields.values())
        yield RuleStep("slice", (tuple(fields), tuple(texts)))


def into_interior(node: Node) -> Iterator[RuleStep]:
    """Look for an affine symmetry along which every constraint grows."""
    gradients = [[constant_term(c.derivative(i)) for i in range(node.size)] for c in node.constraints]
    if not (gradients and all(map(any, gradients)) and node.parts and node.mask(NEAR).all()):
        return
    plain = [i for i, variable in enumerate(node.variables) if not variable.is_divisor]
    if not plain or not any(np.ptp(node.powers(g).sum(axis=1)) for g in node.generators()):
        return
    zero, found = node.ring.constant(0), moving_fields([p.generators for p in node.parts], plain, node.ring.gens())
    if fields := [[field.get(i, zero) for i in range(node.size)] for field in found.values()]:
        rates = fmpq_mat(gradients) * fmpq_mat([list(map(constant_term, field)) for field in fields]).transpose()
        weights = in_cone(rates.tolist())
        speeds = (combined(weights, column) for column in zip(*fields, strict=True))
        yield RuleStep("interior", (tuple(map(str, speeds)),))
