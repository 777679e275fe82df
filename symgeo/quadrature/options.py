"""What one attempt at quadrature works with, what it finds, and what went wrong on the way."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.programs.floats import Floats
from symgeo.programs.precise import Precise
from symgeo.programs.program import Program
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit

T = TypeVar("T")

Arithmetic = Floats | Precise

Inputs = list[np.ndarray]
"""The values of some symbols in a batch of rows: one array each, with one element if all rows share it."""


_CHEAP = {"input", "number", "add", "sub", "mul", "div", "neg", "abs", "sqrt", "exp", "log", "power", "where"}
# The rough cost of each kind of work, in operations on one float.
_CALL, _STEP, _NODE, _SPECIAL_FUNCTION, _MPMATH = 40_000, 300, 15, 20, 600


class Divergent(SymgeoError):
    """An integral or a sum has no finite value."""


class TooMuchWork(SymgeoError):
    def __init__(self) -> None:
        super().__init__(
            "The digits asked for were not reached with the work allowed. An integrand may oscillate, or have too "
            "many variables."
        )


@dataclass
class WorkLeft:
    """The work that is left. It is counted and not timed, so that every machine gives up at the same place."""

    left: float = math.inf

    def spend(self, program: Program, points: int, arithmetic: Arithmetic) -> None:
        """Pay for running a program at some points, or raise `TooMuchWork`."""
        operations = _NODE + sum(1 if step.op in _CHEAP else _SPECIAL_FUNCTION for step in program.steps)
        price = _MPMATH * max(1, arithmetic.digits / 100) if arithmetic.dtype is object else 1
        self.left -= _CALL + _STEP * len(program.steps) + operations * points * price
        if self.left < 0:
            raise TooMuchWork


class Totals(NamedTuple):
    """Arrays with a line for each expression and a column for each row of a batch."""

    value: np.ndarray
    error: np.ndarray
    size: np.ndarray
    """The integral of the absolute value, against which tolerances are set."""


Integrand = Callable[[Inputs, "QuadratureOptions"], Totals]


@dataclass
class QuadratureOptions:
    arithmetic: Arithmetic
    digits: int
    """Each integral is wanted to this many digits of its size."""
    deadline: Deadline
    """The caller's limit, which ends the whole call."""
    budget: WorkLeft = field(default_factory=WorkLeft)
    troubles: list[SymgeoError] = field(default_factory=list)
    """Reasons for a bad value. One is raised only if that value reaches a result."""
    known: dict[Any, Totals] = field(default_factory=dict)
    """The integrals that were found at a single point."""

    @property
    def tolerance(self) -> Any:
        return self.arithmetic.number(Fraction(1, 10**self.digits))

    def within_time(self, function: Callable[..., T], *args: Any) -> T:
        """Call a function, and interrupt it at the deadline. Floating-point faults in it are silent."""
        try:
            with np.errstate(all="ignore"):
                return call_with_limit(self.deadline.left, function, *args)
        except OutOfTime:
            raise OutOfTime(
                "The digits asked for were not reached in the time allowed. An integrand may oscillate, or have too "
                "many variables."
            ) from None

    def zeros(self, *shape: int) -> np.ndarray:
        return np.full(shape, self.arithmetic.number(Fraction(0)), dtype=self.arithmetic.dtype)

    def add_by_row(self, values: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
        """Add up the columns of ``values`` that belong to the same row."""
        totals = self.zeros(len(values), count)
        np.add.at(totals.T, rows, values.T)
        return totals


def take(inputs: Inputs, rows: np.ndarray | slice) -> Inputs:
    return [values if len(values) == 1 else values[rows] for values in inputs]
