"""Straight-line programs: the one form in which symgeo evaluates an expression.

A program names its inputs by position, so nothing that a user wrote reaches generated code.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from itertools import groupby
from typing import Any, NamedTuple, Protocol

Node = int
"""The position of a step in its program."""

CONSTANT, INVARIANT, VARYING = range(3)
"""How often a step changes: never, with the parameters, or with each element of the data."""

DECISIVE = "decisive"
"""The literal of a comparison on which a value may jump, unlike one that chooses between two equal forms."""


class Step(NamedTuple):
    """One operation on earlier steps. A leaf has a ``literal``: an input's position, a fraction or a name."""

    op: str
    args: tuple[Node, ...] = ()
    literal: Any = None
    level: int = CONSTANT


class Operations(Protocol):
    """What it takes to run a program."""

    def number(self, literal: Fraction | str) -> Any: ...

    def function(self, op: str) -> Callable[..., Any]: ...


@dataclass(frozen=True)
class Program:
    """Steps in the order of evaluation, each needed by an output and none repeated."""

    steps: tuple[Step, ...]
    outputs: tuple[Node, ...]

    def run(self, operations: Operations, inputs: Sequence[Any]) -> list[Any]:
        values: list[Any] = []
        for op, args, literal, _ in self.steps:
            if op == "input":
                values.append(inputs[literal])
            elif op == "number":
                values.append(operations.number(literal))
            else:
                values.append(operations.function(op)(*[values[node] for node in args]))
        return [values[node] for node in self.outputs]

    def part(self, outputs: Sequence[Node], given: Sequence[Node] | None = None) -> "Program":
        """The program that computes these nodes, from the nodes ``given`` as its inputs if there are any."""
        steps = list(self.steps)
        for position, node in enumerate(given or ()):
            steps[node] = Step("input", (), position, steps[node].level)
        return _pruned(steps, outputs)


def _pruned(steps: Sequence[Step], outputs: Sequence[Node]) -> Program:
    needed = set(outputs)
    for node in reversed(range(len(steps))):
        if node in needed:
            needed.update(steps[node].args)
    place = {node: position for position, node in enumerate(sorted(needed))}
    return Program(
        tuple(steps[node]._replace(args=tuple(place[arg] for arg in steps[node].args)) for node in place),
        tuple(place[node] for node in outputs),
    )


class Builder:
    """Writes a program step by step, and shares every step that is asked for twice.

    A ``fast_division`` one multiplies by a rounded fraction where it would otherwise divide.
    """

    def __init__(self, *, fast_division: bool = False) -> None:
        self.fast_division = fast_division
        self._steps: list[Step] = []
        self._nodes: dict[Step, Node] = {}
        self.zero, self.one = self.number(0), self.number(1)

    def input(self, position: int, level: int) -> Node:
        return self._share(Step("input", (), position, level))

    def number(self, value: int | Fraction | str) -> Node:
        return self._share(Step("number", (), value if isinstance(value, str) else Fraction(value)))

    def call(self, op: str, *args: Node) -> Node:
        if op in ("add", "mul"):
            args = tuple(sorted(args))
        return self._share(Step(op, args, None, max(self.level(node) for node in args)))

    def function(self, op: str) -> Callable[..., Node]:
        """With this, running a program on a builder copies its steps."""
        return partial(self.call, op)

    def decision(self, op: str, left: Node, right: Node) -> Node:
        return self._share(Step(op, (left, right), DECISIVE, max(self.level(left), self.level(right))))

    def step(self, node: Node) -> Step:
        return self._steps[node]

    def level(self, node: Node) -> int:
        return self._steps[node].level

    def product(self, factors: Iterable[Node]) -> Node:
        """Multiply the invariant factors apart from the varying ones, so that their product can leave a loop."""
        ordered = sorted((node for node in factors if node != self.one), key=lambda node: (self.level(node), node))
        groups = [list(group) for _, group in groupby(ordered, key=lambda node: self.level(node) == VARYING)]
        times = partial(self.call, "mul")
        return reduce(times, [reduce(times, group) for group in groups]) if groups else self.one

    def multiple(self, weight: Fraction, node: Node) -> Node:
        if node == self.one:
            return self.number(weight)
        if weight == -1:
            return self.call("neg", node)
        above, below = weight.as_integer_ratio()
        if self.fast_division or below.bit_count() == 1 or max(abs(above), below) > 2**20:
            return self.product([self.number(weight), node])
        # 49/49 is 1, and 49 times a rounded 1/49 is not.
        return self.call("div", self.multiple(Fraction(above), node), self.number(below))

    def combination(self, weights: dict[Node, Fraction]) -> Node:
        """Add up multiples of nodes, invariant ones first."""
        nodes = [node for node, weight in weights.items() if weight and node != self.zero]
        total, is_negated = None, False
        for node in sorted(nodes, key=lambda node: (self.level(node), node)):
            term, is_negative = self.multiple(abs(weights[node]), node), weights[node] < 0
            if total is None:
                total, is_negated = term, is_negative
            elif is_negated and not is_negative:
                total, is_negated = self.call("sub", term, total), False
            else:
                total = self.call("add" if is_negative == is_negated else "sub", total, term)
        return self.zero if total is None else self.call("neg", total) if is_negated else total

    def power(self, base: Node, exponent: int) -> Node:
        """Raise to a whole power by squaring, so that powers of one base share their steps and one division."""
        if exponent == 0 or base == self.one:
            return self.one
        if exponent < 0:
            return self.power(self.call("div", self.one, base), -exponent)
        result = base
        for bit in bin(exponent)[3:]:
            result = self.call("mul", result, result)
            if bit == "1":
                result = self.call("mul", result, base)
        return result

    def finish(self, outputs: Sequence[Node]) -> Program:
        return _pruned(self._steps, outputs)

    def _share(self, step: Step) -> Node:
        node = self._nodes.setdefault(step, len(self._steps))
        if node == len(self._steps):
            self._steps.append(step)
        return node
