"""Questions about real solutions. Only their size leaves one open, so a busy machine finds the same charts."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from flint import fmpq

from symgeo.algebra.realzeros import find_point, has_solution
from symgeo.algebra.solver import Condition
from symgeo.runtime.deadline import Deadline, OutOfTime
from symgeo.verdict import Verdict

# An alarm cannot interrupt z3, so it is told when the user's call ends.
DEADLINE: ContextVar[Deadline] = ContextVar("deadline")
_MAX_SECONDS = 300
_Z3_ROUNDING = 0.1


def decide(conditions: Sequence[Condition]) -> Verdict:
    """Tell whether the conditions have a real solution."""
    return _in_time(has_solution, conditions)


def solution(conditions: Sequence[Condition]) -> list[fmpq] | None:
    return _in_time(find_point, conditions)


def _in_time(ask: Callable[..., Any], conditions: Sequence[Condition]) -> Any:
    deadline = DEADLINE.get(Deadline(_MAX_SECONDS)).within(_MAX_SECONDS)
    answer = ask(conditions, seconds=deadline.left + _Z3_ROUNDING)
    if deadline.expired:
        raise OutOfTime
    return answer
