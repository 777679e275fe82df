"""Questions about real solutions. Only their size leaves one open, so a busy machine finds the same charts."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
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


@dataclass(frozen=True)
class _Question:
    """FLINT's polynomials have no hash, so their text stands for them."""

    text: str
    conditions: Sequence[Condition] = field(compare=False)


def decide(conditions: Sequence[Condition]) -> Verdict:
    """Tell whether the conditions have a real solution."""
    return _answer(has_solution, _Question(str(conditions), conditions))


def solution(conditions: Sequence[Condition]) -> list[fmpq] | None:
    return _answer(find_point, _Question(str((conditions, conditions[0][0].context())), conditions))


@lru_cache(maxsize=4096)
def _answer(ask: Callable[..., Any], question: _Question) -> Any:
    deadline = DEADLINE.get(Deadline(_MAX_SECONDS)).within(_MAX_SECONDS)
    answer = ask(question.conditions, seconds=deadline.left + _Z3_ROUNDING)
    if deadline.expired:
        raise OutOfTime
    return answer
