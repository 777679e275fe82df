"""Deal out the caller's time, so that no step's share of it decides between a value and bounds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit
from symgeo.singular.coefficient.learning_coefficient import resolve
from symgeo.singular.coefficient.result import LearningCoefficient

T = TypeVar("T")
Result = TypeVar("Result", bound=LearningCoefficient)


@dataclass(frozen=True)
class Budget:
    """The time for a step. ``expired`` gathers the deadlines that cut short any step of the same attempt."""

    deadline: Deadline
    progress: bool | None = False
    is_shared: bool = True
    expired: list[Deadline] = field(default_factory=list)

    def share(self, part: float) -> "Budget":
        """Return a part of the time that is left, so that a slow step leaves some for the others."""
        return replace(self, deadline=self.deadline.within(part * self.deadline.left)) if self.is_shared else self

    def is_spent(self) -> bool:
        if spent := self.deadline.expired:
            self.expired.append(self.deadline)
        return spent

    def call(self, function: Callable[..., T], *args: Any) -> T:
        try:
            return call_with_limit(self.deadline.left, function, *args)
        except OutOfTime:
            self.expired.append(self.deadline)
            raise

    def resolve(self, K: Any, **options: Any) -> LearningCoefficient:
        result = resolve(K, **options, timeout=self.deadline.left, progress=self.progress)
        if not result.exact and self.deadline.expired:
            self.expired.append(self.deadline)
        return result


def within_timeout(find: Callable[[Budget], Result], seconds: float, progress: bool | None = False) -> Result:
    """Give each step a share of the time. If one runs out and only bounds result, let each take all that is left."""
    budget = Budget(Deadline(seconds), progress)
    undivided = replace(budget, is_shared=False)
    try:
        first = find(budget)
    except OutOfTime:
        if budget.deadline.expired:
            raise
        return find(undivided)
    except SymgeoError:
        if not budget.expired or budget.deadline.expired:
            raise
        return find(undivided)  # it may have been refused for want of what the step would have found
    if first.exact or first.interrupted or not budget.expired or budget.deadline.expired:
        return first
    try:
        second = find(undivided)
    except OutOfTime:
        return first
    if second.exact:
        return second
    if sp.Tuple(*first.bounds, *second.bounds).free_symbols:  # they are functions of a prior's exponents
        return replace(first, interrupted=second.interrupted)
    closer = second if second.bounds[1] < first.bounds[1] else first
    bounds = max(first.bounds[0], second.bounds[0]), closer.bounds[1]
    return replace(
        closer,
        bounds=bounds,
        interrupted=second.interrupted,
        _record=closer._record if bounds == closer.bounds else None,
    )
