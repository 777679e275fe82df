"""Evaluate a program in Arb, at a precision that rises until the balls are small enough."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb, fmpq

from symgeo.algebra.flint_precision import precision
from symgeo.functions.table import FUNCTIONS
from symgeo.programs.balls import BallArithmetic, Undefined, column, is_negligible
from symgeo.programs.program import Program

# The most bits that may cancel. Special functions at more than their limit take seconds.
_MAX_LOSS, _MAX_SPECIAL_LOSS, _MAX_MPMATH_LOSS = 2**17, 2**13, 2**11
FIRST_LOSS, _GROWTH = 2**7, 4
_FLOAT_RANGE = 1076
"""Beyond 2 to this power, or below its reciprocal, a number is infinite or zero as a float."""

_BALLS, _FRACTIONS = BallArithmetic(fractions=False, ties=False), BallArithmetic(fractions=True, ties=False)
_LAST_TRY = BallArithmetic(fractions=True, ties=True)


@dataclass(frozen=True)
class Refiner:
    """A program from ``lower(..., for_balls=True)``, and how many right bits its outputs need.

    If ``as_floats``, nothing is needed of a number beyond the range of a float.
    """

    program: Program
    bits: int
    as_floats: bool

    @property
    def is_elementary(self) -> bool:
        return self._max_loss == _MAX_LOSS

    @cached_property
    def _max_loss(self) -> int:
        entries = [
            FUNCTIONS.get(step.op) for step in self.program.steps if step.args and step.op not in ("either", "side")
        ]
        if any(entry is None or (entry.ball is None and entry.scalar is None) for entry in entries):
            return _MAX_MPMATH_LOSS
        is_special = any(entry.rounds_argument and entry.name not in ("erf", "erfc") for entry in entries if entry)
        return _MAX_SPECIAL_LOSS if is_special else _MAX_LOSS

    def __call__(
        self, inputs: Sequence[np.ndarray | Program], wanted: np.ndarray, *, losses: Sequence[int] | None = None
    ) -> np.ndarray:
        """The outputs (outputs, points) that are ``wanted``: balls, `Undefined`, or None where precision ran out.

        An input is a column of floats or of exact numbers, or a program of no inputs with an output for each point.
        """
        out, wanted = np.full(wanted.shape, None, dtype=object), wanted.copy()
        for loss in losses or self._losses():
            points = np.flatnonzero(wanted.any(axis=0))
            if not len(points):
                break
            is_last = loss >= self._max_loss
            arithmetic = _LAST_TRY if is_last else _FRACTIONS if loss > FIRST_LOSS else _BALLS
            with precision(self.bits + loss), np.errstate(all="ignore"):
                values = self.program.run(arithmetic, [_entered(given, points, arithmetic) for given in inputs])
                accepted = np.frompyfunc(self._acceptor(is_last), 1, 1)
                for line, value in enumerate(values):
                    if (is_open := wanted[line, points]).any():
                        found = accepted(np.broadcast_to(value, len(points))[is_open])
                        out[line, points[is_open]] = found
                        wanted[line, points[is_open]] = [value is None for value in found]
        return out

    def _losses(self) -> Iterator[int]:
        """The bits to allow for cancellation, in each attempt."""
        loss = FIRST_LOSS
        while loss < self._max_loss:
            yield loss
            loss *= _GROWTH
        yield self._max_loss + 2 * self.bits

    def _acceptor(self, is_last: bool) -> Any:
        huge, bits, as_floats = arb(2) ** _FLOAT_RANGE, self.bits, self.as_floats
        tiny = 1 / huge

        def accepted(value: Any) -> Any:
            if type(value) is Undefined:
                return value
            ball = value if type(value) is arb else arb(value)
            if ball.is_finite() and ball.rel_accuracy_bits() >= bits:
                return ball
            if ball.is_exact() and not ball.is_nan():
                return ball
            if as_floats:
                return arb(0) if abs(ball) < tiny else ball.mid() if abs(ball) > huge else None
            return arb(0) if is_last and is_negligible(ball) else None

        return accepted


def _entered(given: np.ndarray | Program, points: np.ndarray, arithmetic: BallArithmetic) -> np.ndarray:
    if isinstance(given, Program):
        given = np.concatenate(given.run(arithmetic, []))
    values = given[points] if len(given) > 1 else given
    if values.dtype == object:
        return values if arithmetic is not _BALLS else column([arb(v) if type(v) is fmpq else v for v in values])
    return column([arb(v) if arithmetic is _BALLS else fmpq(*v.as_integer_ratio()) for v in values.tolist()])
