"""Search for a tree of steps whose leaves are all monomial, deepening the limit on blow-ups until one is found."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from symgeo.algebra.sizes import TooLarge
from symgeo.singular.charts.proof.blow_ups import PatchStep
from symgeo.singular.charts.proof.leaves import as_leaf
from symgeo.singular.charts.proof.patch import Patch
from symgeo.singular.charts.proof.stratum import Stuck
from symgeo.singular.charts.proof.tree import Plan
from symgeo.singular.charts.search.moves import Moves

# Trees are searched, replayed, measured and pickled by recursion, which this keeps within Python's own limit.
MAX_STEPS = 200
_MAX_DEPTH = 120
_TERMS_PER_UNIT_OF_WORK = 30


class _OutOfWork(Exception):
    pass


@dataclass
class _Option:
    step: PatchStep
    cost: int
    children: list["_Goal"] | None = None
    is_invalid: bool = False


@dataclass
class _Goal:
    """A patch, the steps tried on it so far, and the greatest depth that is known to be too small for it.

    `height` is the most steps on one branch of its plan.
    """

    patch: Patch
    plan: Plan | None = None
    height: int = 0
    too_small: float = -1
    options: list[_Option] = field(default_factory=list)
    moves: Iterator[tuple[PatchStep, int]] | None = None


class Planner:
    """A search that can be paused. It is limited by work done, so that its answer does not depend on the clock."""

    def __init__(self, root: Patch) -> None:
        self._goals: dict[str, _Goal] = {}
        self._root = self._goal(root)
        self._depth, self._work = 1, 0

    @property
    def is_exhausted(self) -> bool:
        return self._root.too_small >= _MAX_DEPTH

    def advance(self, work: int) -> Plan | None:
        self._work = work
        try:
            while not self.is_exhausted and not self._solve(self._root, self._depth, 0, MAX_STEPS):
                self._depth += 1 + self._depth // 4
        except _OutOfWork:
            pass
        return self._root.plan

    def _goal(self, patch: Patch) -> _Goal:
        return self._goals.setdefault(patch.key(), _Goal(patch))

    def _solve(self, goal: _Goal, depth: int, idle: int, steps: int) -> bool:
        """Look for a plan with at most `steps` steps on each branch, which cost at most `depth`.

        `idle` counts the steps since the last one that cost anything, to stop changes that go round in circles.
        """
        if goal.moves is None:
            self._open(goal)
        if goal.plan is not None or depth <= goal.too_small:
            return goal.plan is not None and goal.height <= steps
        is_hopeless = True
        for option in self._options(goal) if steps and idle <= 3 * goal.patch.stratum.dimension + 20 else ():
            if option.cost > depth:
                is_hopeless = False
            elif (children := self._children(goal, option)) is not None:
                hardest_first = sorted(children, key=lambda child: (-child.too_small, -len(child.patch.stratum.near)))
                for child in hardest_first:
                    if not self._solve(child, depth - option.cost, 0 if option.cost else idle + 1, steps - 1):
                        is_hopeless &= child.too_small == math.inf
                        break
                else:
                    goal.plan = Plan(option.step, tuple(child.plan for child in children if child.plan))
                    goal.height = 1 + max((child.height for child in children), default=0)
                    return True
        goal.too_small = math.inf if is_hopeless else depth
        return False

    def _open(self, goal: _Goal) -> None:
        try:
            goal.plan = None if as_leaf(goal.patch) is None else Plan()
            goal.moves = iter(() if goal.plan else Moves(goal.patch))
        except (Stuck, TooLarge):
            goal.moves = iter(())

    def _options(self, goal: _Goal) -> Iterator[_Option]:
        yield from list(goal.options)
        try:
            for step, cost in goal.moves or ():
                goal.options.append(_Option(step, cost))
                yield goal.options[-1]
        except (Stuck, TooLarge):
            return

    def _children(self, goal: _Goal, option: _Option) -> list[_Goal] | None:
        if option.children is None and not option.is_invalid:
            patch = goal.patch
            terms = sum(map(len, patch.ideal)) + sum(len(factor.poly) for factor in patch.factors)
            if self._work <= terms // 3:  # long polynomials wait for a round with work to spare
                raise _OutOfWork
            try:
                option.children = [self._goal(branch.patch) for branch in option.step.take(patch)]
            except (Stuck, TooLarge):
                option.is_invalid = True
            self._work -= (1 + terms // _TERMS_PER_UNIT_OF_WORK) * len(option.children or [None])
        return option.children
