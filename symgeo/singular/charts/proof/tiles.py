"""Give every step explicit borders, so that the charts' domains are compact tiles on which no unit vanishes.

A patch is resolved on any compact part of its stratum, provided that its near variables are small enough. So ranges
pass down the tree, and the smaller radii that the near variables need pass back up. A branch in which
a variable is near is measured first: its radius is then the border of the branches in which that variable is free.
"""

from itertools import pairwise
from typing import Any

from flint import fmpq, fmpq_mpoly, fmpq_poly

from symgeo.algebra.numberfields import as_univariate
from symgeo.algebra.polynomials import coefficients_in
from symgeo.singular.charts.proof.blow_ups import BlowUp, Split, Straighten
from symgeo.singular.charts.proof.bounds import Extent, ceil_log, distance_floor, floor_log
from symgeo.singular.charts.proof.field import root_intervals
from symgeo.singular.charts.proof.maps import MonomialMap, Root, ShearMap
from symgeo.singular.charts.proof.sheets import Sheets
from symgeo.singular.charts.proof.stratum import Stuck
from symgeo.singular.charts.proof.tree import PatchTree

BORDER = -1
_MAX_BITS = 10_000


def measure(root: PatchTree) -> dict[int, int]:
    """Fill in the radii and cuts of a tree, and return the exponents of the box that it covers."""
    _locate_origins(root)
    ranges = {index: _reach(root, index) for index in range(root.patch.stratum.size - 1)}
    _measure(root, Extent(root.patch.stratum, ranges))
    return {**ranges, **root.radii}


def _measure(node: PatchTree, extent: Extent) -> None:
    node.ranges = extent.ranges
    node.radii = {index: extent.ranges[index] for index in node.patch.stratum.near}
    match node.step:
        case BlowUp():
            _measure_blow_up(node, extent, dict(node.step.centre))
        case Straighten():
            _measure_straighten(node, extent, node.step)
        case Split() | Sheets():
            _measure_split(node, extent, node.step)
    for unit in node.patch.dropped:
        extent.keep_nonzero(node.radii, unit)
    if any(abs(exponent) > _MAX_BITS for exponent in (*node.radii.values(), *node.ranges.values())):
        raise Stuck("the tiles are too small to write down")


def _inherit(node: PatchTree, child: PatchTree, excluded: Any) -> None:
    for index in node.radii.keys() - excluded:
        node.radii[index] = min(node.radii[index], child.radii[index])


def _measure_blow_up(node: PatchTree, extent: Extent, weights: dict[int, int]) -> None:
    """Chart i holds the points at which ``|x_i|**(1/w_i) * 2**cuts[i]`` is the largest."""
    charts = [(child, child.map.pivot) for child in node.children if isinstance(child.map, MonomialMap)]
    for pivot in reversed(weights):
        own = [child for child, index in charts if index == pivot]
        needs = [0]
        for other, index in charts:
            if index in node.cuts:
                needs.append(node.cuts[index] - other.radii[pivot] // weights[pivot])
                needs += [node.cuts[index] - (-_reach(child, index) // weights[index]) for child in own]
        ranges = {index: weights[index] * (max(needs) - node.cuts.get(index, max(needs))) for index in weights}
        ranges[pivot] = -(-extent.ranges[pivot] // weights[pivot])
        node.cuts[pivot] = max(needs)
        for child in own:
            _measure(child, Extent(child.patch.stratum, extent.ranges | ranges, extent.floors))
            _inherit(node, child, weights)
            node.radii[pivot] = min(node.radii[pivot], weights[pivot] * child.radii[pivot])


def _measure_straighten(node: PatchTree, extent: Extent, step: Straighten) -> None:
    (child,), poly = node.children, step.poly(node.patch.stratum)
    _measure(child, Extent(child.patch.stratum, extent.ranges | {step.index: extent.upper(poly)}, extent.floors))
    _inherit(node, child, {step.index})
    extent.shrink(node.radii, poly, child.radii[step.index])
    extent.keep_nonzero(node.radii, poly.derivative(step.index))


def _measure_split(node: PatchTree, extent: Extent, step: Split | Sheets) -> None:
    """The last branch holds the points farther than ``2**cuts[BORDER]`` from the zeros."""
    stratum, (*zeros, rest) = node.patch.stratum, node.children
    poly, known = step.poly(stratum), list(zip(stratum.facts, extent.floors, strict=True))
    for child in zeros:
        _measure_on_zeros(child, extent, step.index)
        _inherit(node, child, ())
    borders = [child.radii[step.index] for child in zeros]
    if isinstance(step, Split) and poly.degrees()[step.index] > 1:
        roots = [_lifted(child, [fmpq(0)] * stratum.size)[step.index] for child in zeros]
        gaps = [low - high for (_, high), (low, _) in pairwise(root_intervals(as_univariate(poly, step.index)))]
        gaps += [origin[step.index] - root for origin in rest.origins for root in roots]
        border = node.cuts[BORDER] = min([-1, *borders, *(floor_log(gap) - 2 for gap in gaps if gap)])
        floor = distance_floor(poly, step.index, border)
    else:
        gaps = [poly(*origin) for origin in rest.origins]
        floor = border = node.cuts[BORDER] = min([-1, *borders, *(floor_log(gap) - 1 for gap in gaps if gap)])
    if isinstance(step, Sheets):
        floor -= 1
        extent.shrink(node.radii, poly - stratum.restrict(poly), floor)
        leading = coefficients_in(poly, step.index)[-1]
        extent.keep_nonzero(node.radii, leading)
        # Cauchy's bound on the roots.
        node.cuts[step.index] = max(extent.upper(poly), 0) - extent.lower(stratum.restrict(leading)) + 3
        if stratum.is_unit(slope := poly.derivative(step.index)):
            extent.keep_nonzero(node.radii, slope)
    floors = extent.floors_of(rest.patch.stratum, [*known, (stratum.restrict(poly), floor)])
    _measure(rest, Extent(rest.patch.stratum, extent.ranges, floors))
    _inherit(node, rest, ())


def _measure_on_zeros(child: PatchTree, parent: Extent, index: int) -> None:
    stratum, change = child.patch.stratum, child.map
    extent = Extent(stratum, parent.ranges | {index: -1})
    known: list[tuple[fmpq_mpoly, int]] = list(zip(parent.stratum.facts, parent.floors, strict=True))
    tails = []
    if isinstance(change, ShearMap):
        moved = [(*change.cleared(fact), floor) for fact, floor in known]
        known = []
        for poly, power, floor in moved:
            value, floor = stratum.restrict(poly), floor + power * parent.lower(change.slope)
            if value != poly:
                tails.append((poly - value, floor - 1))
            known.append((value, floor - (value != poly)))
    extent = Extent(stratum, extent.ranges, extent.floors_of(stratum, known))
    _measure(child, extent)
    for tail, bound in tails:
        extent.shrink(child.radii, tail, bound)


def _reach(node: PatchTree, index: int) -> int:
    """Return a range for a free coordinate that has the origins of the charts well inside it."""
    return max([0, *(ceil_log(origin[index]) + 1 for origin in node.origins if origin[index])])


def _locate_origins(node: PatchTree) -> None:
    """Irrational coordinates are approximated. They only serve to keep each chart's origin inside its own tile."""
    stratum = node.patch.stratum
    if node.leaf is not None and node.leaf.origin is not None:
        node.origins = [[*node.leaf.origin, *[fmpq(0)] * len(stratum.depends), stratum.numbers.approximation]]
    for child in node.children:
        _locate_origins(child)
    lifted = (_lifted(child, origin) for child in node.children for origin in child.origins)
    node.origins += map(list, dict.fromkeys(map(tuple, lifted)))


def _lifted(child: PatchTree, point: list[Any]) -> list[Any]:
    """Map a point of a child's stratum to its parent's."""
    old = [*point[:-1], child.patch.stratum.numbers.approximation]
    match child.map:
        case MonomialMap(weights=weights):
            return [fmpq(0) if index in weights else value for index, value in enumerate(old)]
        case ShearMap(index=index, slope=slope, offset=offset, old_numbers=numbers):
            old[index] = -offset(*old) / slope(*old)
            old[-1] = numbers.approximation
        case Root(index=index, poly=poly, kind=kind, sheet=sheet) if kind != "local":
            equation = fmpq_poly([coefficient(*old) for coefficient in coefficients_in(poly, index)])
            roots = [(low + high) / 2 for low, high in root_intervals(equation)]
            is_flipped = equation.degree() == 2 and equation[2] < 0
            old[index] = roots[sheet if kind == "ranked" else -((sheet > 0) != is_flipped)]
    return old
