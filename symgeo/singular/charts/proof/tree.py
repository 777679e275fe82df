"""Replay a plan. This is the whole proof of an atlas, and it uses nothing of the search that made the plan."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from symgeo.singular.charts.proof.blow_ups import PatchStep
from symgeo.singular.charts.proof.leaves import Leaf, as_leaf
from symgeo.singular.charts.proof.maps import Map
from symgeo.singular.charts.proof.patch import Patch
from symgeo.singular.charts.proof.stratum import Stuck
from symgeo.singular.charts.proof.toric import Principalisation


@dataclass(frozen=True)
class Plan:
    """A step, and a plan for each patch that it leads to. A leaf has no step."""

    step: PatchStep | None = None
    children: tuple["Plan", ...] = ()


@dataclass
class PatchTree:
    """A patch, the map to its parent's coordinates, and the number of charts below it.

    `tiles.measure` fills in the rest: `origins` are the origins of those charts in this patch's coordinates. Each
    variable is within ``2**e`` for its e in `ranges`, and each near one must be kept within its e in `radii`. `cuts`
    has the exponents of the step's borders.
    """

    patch: Patch
    map: Map
    step: PatchStep | None
    children: list["PatchTree"]
    leaf: Leaf | None
    size: int
    origins: list[list[Any]] = field(default_factory=list)
    ranges: dict[int, int] = field(default_factory=dict)
    radii: dict[int, int] = field(default_factory=dict)
    cuts: dict[int, int] = field(default_factory=dict)

    def nodes(self) -> Iterator["PatchTree"]:
        yield self
        for child in self.children:
            yield from child.nodes()


def replay(plan: Plan, patch: Patch, toric: Principalisation, change: Map = None) -> PatchTree:
    """Return the tree of patches, or raise Stuck if a step does not apply, a branch is missing or a leaf is false."""
    if plan.step is None:
        if (leaf := as_leaf(patch)) is None:
            raise Stuck("a leaf is not monomial")
        return PatchTree(patch, change, None, [], leaf, 0 if leaf.origin is None else toric.count(leaf.ideal))
    branches = plan.step.take(patch)
    if len(branches) != len(plan.children):
        raise Stuck("a branch is missing")
    children = [replay(below, b.patch, toric, b.map) for below, b in zip(plan.children, branches, strict=True)]
    return PatchTree(patch, change, plan.step, children, None, sum(child.size for child in children))
