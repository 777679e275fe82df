"""The limit of a program at a removable singularity, or at infinite arguments.

The point is approached from several directions, by distances such as 2**-200, 2**-800 and 2**-3200, with each value
enclosed by Arb. That the values have stopped changing is observed, and not proved.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb, fmpq

from symgeo.algebra.balls import precision
from symgeo.functions.table import COMPARISONS
from symgeo.programs.balls import NOT_REAL, SINGULAR, Undefined, column
from symgeo.programs.program import Node
from symgeo.programs.refining import FLOAT_RANGE, Refiner

NO_LIMIT = Undefined()

_GROWTH = 4
# A distance of 2**-(2**this) settles even 1/log(x), and costs no precision beside zero or infinity.
_FAR_EXPONENT = 1200
# The changes of log(log(x)) keep their size. Those of its reciprocal, which converges, shrink by only 0.3% a step.
_STEADY = 1 - 2.0**-20


class Approach:
    """The ways to one point. Its coordinates are fractions, balls, or the floats inf and -inf."""

    def __init__(self, refiner: Refiner, point: Sequence[Any]) -> None:
        self._refiner, self._point = replace(refiner, bits=refiner.bits + 8, as_floats=True), point
        steps = refiner.program.steps
        constants = [step.literal for step in steps if step.op == "number" and not isinstance(step.literal, str)]
        numbers = [*(fmpq(*c.as_integer_ratio()) for c in constants), *(z for z in point if type(z) in (arb, fmpq))]
        self._spread = max((abs(_magnitude(arb(z))) for z in numbers), default=0)
        """The bits between 1 and the most extreme number in sight, which sets the scale of the function's features."""
        self._depth = refiner.bits + 64 + 2 * self._spread
        self.moving = [j for j, z in enumerate(point) if type(z) is float]
        """The coordinates in which the limit is taken."""
        self._decided: dict[Node, Any] = {}
        self._find_singular_coordinates()

    def limits(self, wanted: np.ndarray) -> list[Any]:
        """For each wanted output a ball, which may be infinite; `NOT_REAL`; `NO_LIMIT`; or None if it stays open."""
        directions = self._directions()
        found = np.full((len(wanted), len(directions)), None, dtype=object)
        is_open = np.repeat(wanted[:, None], len(directions), axis=1)
        for depths in self._schedules():
            self._follow(depths, directions, found, is_open)
        with precision(self._refiner.bits + 64):
            return [self._common(sides) for sides in found]

    def _schedules(self) -> Iterator[list[int]]:
        """Series of depths to try in turn. The distance from the point is 2 to the power of minus the depth."""
        centres = [self._point[j] for j in self.moving]
        if self._refiner.is_elementary and all(type(z) is float or z == 0 for z in centres):
            yield [2**_FAR_EXPONENT * _GROWTH**k for k in range(3)]
        yield [self._depth * _GROWTH**k for k in range(7 if self._refiner.is_elementary else 5)]
        if centres and all(type(z) is float for z in centres):
            # No precision suffices for cosh(x) - sinh(x) at 2**200, but exponentials settle long before.
            yield [self._spread + 10, self._spread + 12]

    def _find_singular_coordinates(self) -> None:
        """Only the coordinates that lead to a pole move. Conditions keep the truth that they have at the point."""
        steps = self._refiner.program.steps
        sources: list[set[int]] = []
        for op, args, literal, _ in steps:
            sources.append({literal} if op == "input" else set().union(*(sources[arg] for arg in args)))
        while True:
            with precision(_GROWTH * self._depth), np.errstate(all="ignore"):
                inputs = self._near(self._depth, self._directions()[:1])
                values = [value[0] for value in self._refiner.steps(inputs, known=self._decided)]
            blamed: set[int] = set()
            for node, (op, args, _, _) in enumerate(steps):
                if op in COMPARISONS and values[node] is not None and sources[node].isdisjoint(self.moving):
                    self._decided[node] = column([values[node]])
                if args and _is_lost(values[node]) and not any(_is_lost(values[arg]) for arg in args):
                    blamed |= sources[args[0] if op == "power" else args[-1]] or sources[node]
                if op in ("mul", "div"):
                    # x/y has no limit at the origin, although it is 0 wherever x is.
                    singular = {j for j in self.moving if type(self._point[j]) is not float}
                    for zero, other in (args, args[::-1]):
                        if values[zero] == 0 and not singular.isdisjoint(sources[other]):
                            blamed |= sources[zero]
            if blamed <= set(self.moving):
                return
            self.moving = sorted({*self.moving, *blamed})

    def _directions(self) -> list[dict[int, fmpq]]:
        """All up and all down, and each coordinate against the others, at speeds that differ."""
        flipped = [None, *self.moving] if len(self.moving) > 1 else [None]
        if len(self.moving) == 1 and type(self._point[self.moving[0]]) is float:
            return [{self.moving[0]: fmpq(1)}]
        return [
            {
                j: fmpq(side * (-1 if j == odd else 1) * (64 + (37 * j + 11) * (2 * k + side + 2) % 61), 64)
                for j in self.moving
            }
            for k, odd in enumerate(flipped)
            for side in (1, -1)
        ]

    def _near(self, depth: int, directions: Sequence[dict[int, fmpq]]) -> list[np.ndarray]:
        distance = arb((1, -depth)) if depth >= 2**_FAR_EXPONENT else fmpq(1, 2**depth)

        def moved(z: Any, speed: fmpq) -> Any:
            return abs(speed) / (distance if z > 0 else -distance) if type(z) is float else z + speed * distance

        with precision(64 if type(distance) is arb else depth * _GROWTH):
            return [
                column([moved(z, direction[j]) for direction in directions] if j in self.moving else [z])
                for j, z in enumerate(self._point)
            ]

    def _follow(self, depths: list[int], directions: Any, found: np.ndarray, is_open: np.ndarray) -> None:
        """Fill in the limits that show along these depths."""
        paths: dict[Any, list[arb]] = {index: [] for index in zip(*np.nonzero(is_open), strict=True)}
        alive = is_open.copy()
        for depth in depths:
            if not alive.any():
                break
            losses = [2 * _FAR_EXPONENT] if depth >= 2**_FAR_EXPONENT else list(self._refiner.losses(2**9))
            values = self._refiner(self._near(depth, directions), alive, known=self._decided, losses=losses)
            for index in zip(*np.nonzero(alive), strict=True):
                if is_ball := type(value := values[index]) is arb:
                    paths[index].append(value)
                    with precision(self._refiner.bits + 64):
                        value = self._limit(paths[index])
                if value is not None and value is not SINGULAR:
                    found[index], is_open[index] = value, False
                alive[index] = is_ball and value is None
        for index, path in paths.items():
            if is_open[index] and len(path) > 2:
                with precision(self._refiner.bits + 64):
                    found[index] = self._trend(path, depths[len(path) - 1])
                is_open[index] = found[index] is None

    def _limit(self, path: list[arb]) -> Any:
        """What the values along one direction tend to, or None if that does not show yet."""
        if len(path) < 2:
            return None
        earlier, last = path[-2:]
        if abs(last) < arb(2) ** -FLOAT_RANGE and (last.is_zero() or 2 * abs(last) < abs(earlier)):
            return arb(0)
        if self._agree(earlier, last):
            return last
        return _infinity(last) if abs(last) > arb(2) ** FLOAT_RANGE and abs(last) > 2 * abs(earlier) else None

    def _trend(self, path: list[arb], depth: int) -> Any:
        """For values that never settled: `NO_LIMIT` if they swing, infinity if they grow steadily, and else None."""
        changes = [b - a for a, b in pairwise(path)]
        if sum(a * b < 0 for a, b in pairwise(changes)) > 1:
            return NO_LIMIT
        # x**a * log(x) grows like a logarithm until the depth is 1/a.
        is_deep = depth.bit_length() > self._spread + 8
        return _infinity(changes[-1]) if is_deep and all(b / a > _STEADY for a, b in pairwise(changes)) else None

    def _agree(self, a: arb, b: arb) -> bool:
        return a == b or abs(a - b) < abs(b) * arb(2) ** (6 - self._refiner.bits)

    def _common(self, sides: Sequence[Any]) -> Any:
        real = [side for side in sides if side is not NOT_REAL]
        balls = [side for side in real if type(side) is arb]
        if any(side is NO_LIMIT for side in real) or not all(self._agree(ball, balls[0]) for ball in balls[1:]):
            return NO_LIMIT
        if not real:
            return NOT_REAL
        return balls[0] if len(balls) == len(real) else None


def _infinity(sign: arb) -> arb:
    return arb.pos_inf() if sign > 0 else arb.neg_inf()


def _is_lost(value: Any) -> bool:
    return value is SINGULAR or value is None or (type(value) is arb and not (value.is_finite() or value.is_exact()))


def _magnitude(ball: arb) -> int:
    mantissa, exponent = ball.mid().man_exp()
    return int(mantissa.bit_length() + exponent)
