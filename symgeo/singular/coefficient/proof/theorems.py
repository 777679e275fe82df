"""Poles (lambda, m), and theorems that bound the pole of a node. Only the rules in this package make theorems.

They cite three lemmas. *Comparison*: the pole grows with K, up to a factor, so depends only on the generators' ideal.
*Cover*: it is the least over a finite cover. *Change of variables*: it is kept by a map that carries its Jacobian.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, wraps
from typing import Any, NamedTuple

from flint import fmpq

from symgeo.errors import SymgeoError
from symgeo.singular.coefficient.proof.node import Node
from symgeo.singular.coefficient.proof.normal import normalise


class InvalidStep(SymgeoError):
    """A rule does not apply."""


def require(condition: object, claim: str) -> None:
    if not condition:
        raise InvalidStep(f"it is not shown that {claim}")


def read_integers(data: Any, low: int, high: int) -> list[int]:
    """Read a tuple of integers in ``range(low, high)``."""
    valid = isinstance(data, tuple) and all(type(entry) is int and low <= entry < high for entry in data)
    require(valid, f"the data are integers from {low} to {high - 1}")
    return list(data)


def read_index(data: Any, size: int) -> int:
    return read_integers((data,), 0, size)[0]


class Pole(NamedTuple):
    """The volume of ``K < t`` is of order ``t**value * log(1/t)**(multiplicity - 1)``. Worse is less."""

    value: Fraction | float
    negated_multiplicity: int

    @property
    def multiplicity(self) -> int:
        return -self.negated_multiplicity

    @property
    def is_finite(self) -> bool:
        return self.value != math.inf


# K has no zero on a region that is not empty; the region is empty; and the lower bound that always holds.
NO_ZERO = Pole(math.inf, -1)
EMPTY = Pole(math.inf, 0)
UNKNOWN = Pole(Fraction(0), -1)


class Bounds(NamedTuple):
    lower: Pole = UNKNOWN
    upper: Pole = EMPTY

    @property
    def exact(self) -> bool:
        return self.lower == self.upper

    def imply(self, other: "Bounds") -> bool:
        return self.lower >= other.lower and self.upper <= other.upper


def pole(value: Any, multiplicity: int) -> Pole:
    """Make a pole from a rational value, or from an `Affine` one."""
    return Pole(Fraction(int(value.p), int(value.q)) if isinstance(value, fmpq) else value, -multiplicity)


def of_union(poles: Sequence[Pole]) -> Pole:
    return min(poles, default=EMPTY)


def tightest(bounds: Sequence[Bounds]) -> Bounds:
    """Combine bounds on one and the same problem."""
    result = Bounds(max(b.lower for b in bounds), min(b.upper for b in bounds))
    if result.lower > result.upper:
        raise ArithmeticError(f"Two proved bounds contradict each other: {result}. This is a bug in symgeo.")
    return result


@dataclass(frozen=True)
class Theorem:
    node: Node
    bounds: Bounds


class Cases(NamedTuple):
    """The nodes that decide a node, and how their poles give its pole. With no `combine`, each has the same pole."""

    nodes: Sequence[Node]
    combine: Callable[[Sequence[Pole]], Pole] | None = of_union
    lower_only: bool = False


@dataclass(frozen=True)
class Reduction:
    node: Node
    cases: Cases

    @cached_property
    def children(self) -> list[tuple[Node, tuple[int, ...]]]:
        """The cases in normal form, each with the index that its variables had in the parent."""
        return [(case, tuple(range(case.size))) if case is self.node else normalise(case) for case in self.cases.nodes]

    def bounds(self, children: Sequence[Bounds]) -> Bounds:
        if (combine := self.cases.combine) is None:
            return tightest(children)
        upper = EMPTY if self.cases.lower_only else combine([b.upper for b in children])
        lower, cases = combine([b.lower for b in children]), zip(children, self.cases.nodes, strict=True)
        # A summand whose lower bound is 0 may have infinite mass, for which the others cannot make up.
        may_diverge = combine is not of_union and any(b.lower.value == 0 and n.has_doubtful_mass() for b, n in cases)
        return Bounds(min(lower, UNKNOWN) if may_diverge and lower != EMPTY else lower, upper)

    def theorem(self, premises: Sequence[Theorem]) -> Theorem:
        require([premise.node for premise in premises] == [child for child, _ in self.children], "all cases are proved")
        return Theorem(self.node, self.bounds([premise.bounds for premise in premises]))


def reduction(rule: Callable[..., Cases]) -> Callable[..., Reduction]:
    """Make a rule of a function from a node and its witnesses to cases."""
    return wraps(rule)(lambda node, *witnesses: Reduction(node, rule(node, *witnesses)))


def leaf(rule: Callable[..., Bounds]) -> Callable[..., Theorem]:
    """Make a rule of a function from a node, its witnesses, and the seconds for each question to z3, to bounds."""
    return wraps(rule)(lambda node, *witnesses: Theorem(node, rule(node, *witnesses)))
