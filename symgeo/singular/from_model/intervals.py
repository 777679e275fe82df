"""Interval arithmetic with open and infinite ends."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

import sympy as sp
from flint import arb

_INFINITY = arb.pos_inf()
_LEAST_GAMMA = "0.88"


class Modulus(sp.Function):
    """An absolute value that SymPy leaves alone."""


End = tuple[arb, bool]
"""A ball that holds an end of an interval, and whether that end is left out."""


@dataclass(frozen=True)
class Span:
    """An interval with exact ends. An open end is not approached on any compact part of the support."""

    lo: arb
    hi: arb
    lo_open: bool = False
    hi_open: bool = False

    @staticmethod
    def around(ends: Iterable[End]) -> "Span":
        """Return the least interval that holds them all."""
        ends = list(ends)
        if not ends or any(ball.is_nan() or not ball.rad().is_finite() for ball, _ in ends):
            return LINE
        lo, lo_open = min((ball.lower(), is_open) for ball, is_open in ends)
        hi, hi_closed = max((ball.upper(), not is_open) for ball, is_open in ends)
        return Span(lo, hi, lo_open, not hi_closed)

    @staticmethod
    def of(*values: arb | int) -> "Span":
        return Span.around((arb(value), False) for value in values)

    @property
    def ends(self) -> tuple[End, End]:
        return (self.lo, self.lo_open), (self.hi, self.hi_open)

    @property
    def is_finite(self) -> bool:
        return self.lo.is_finite() and self.hi.is_finite()

    @property
    def ball(self) -> arb:
        return self.lo.union(self.hi) if self.is_finite else arb.nan()

    @property
    def sign(self) -> int:
        """1 or -1 if the interval lies on that side and leaves out zero, and else 0."""
        return 0 if (self.lo == 0 and not self.lo_open) or (self.hi == 0 and not self.hi_open) else self.side

    @property
    def side(self) -> int:
        """The same, but zero may be included."""
        return 1 if self.lo >= 0 else -1 if self.hi <= 0 else 0

    @property
    def is_clear_of_zero(self) -> bool:
        return self.lo > 0 or self.hi < 0

    def __add__(self, other: "Span") -> "Span":
        return Span.around((a + b, p or q) for (a, p), (b, q) in zip(self.ends, other.ends, strict=True))

    def __neg__(self) -> "Span":
        return Span(self.hi.neg(exact=True), self.lo.neg(exact=True), self.hi_open, self.lo_open)

    def __mul__(self, other: "Span") -> "Span":
        return Span.around(_product(left, right) for left in self.ends for right in other.ends)

    def __abs__(self) -> "Span":
        if self.side:
            return self if self.side > 0 else -self
        return Span.around([(arb(0), False), self.ends[1], (-self).ends[1]])

    def __or__(self, other: "Span") -> "Span":
        return Span.around([*self.ends, *other.ends])

    def maximum(self, other: "Span") -> "Span":
        return Span.around([max(self.ends[0], other.ends[0]), (self | other).ends[1]])

    def mapped(self, function: Callable[[arb], arb], at_minus_infinity: arb, at_infinity: arb) -> "Span":
        """Return the image under a strictly monotonic function with these limits."""
        return Span.around(
            (function(end) if end.is_finite() else at_infinity if end > 0 else at_minus_infinity, is_open)
            for end, is_open in self.ends
        )

    def exp(self) -> "Span":
        image = self.mapped(arb.exp, arb(0), _INFINITY)
        return image if image.lo > 0 else Span(arb(0), image.hi, True, image.hi_open)

    def log(self) -> "Span":
        return self.mapped(lambda end: end.log() if end > 0 else -_INFINITY, -_INFINITY, _INFINITY)

    def power(self, exponent: int) -> "Span":
        if exponent >= 0:
            base = self if exponent % 2 else abs(self)
            return base.mapped(lambda end: end**exponent, -_INFINITY, _INFINITY)
        base = self.power(-exponent)
        return (
            base.mapped(lambda end: 1 / end if end != 0 else base.side * _INFINITY, arb(0), arb(0))
            if base.side
            else LINE
        )

    def real_power(self, exponent: "Span") -> "Span":
        """A negative base has a real power only where the exponent is an integer, as in ``(-1)**x``."""
        if self.lo < 0 and not (exponent.is_finite and exponent.lo.ceil() > exponent.hi):
            size = abs(self).real_power(exponent)
            return size | -size
        image = (exponent * self.log()).exp()
        return image if self.sign > 0 else Span(image.lo, image.hi)


LINE = Span(-_INFINITY, _INFINITY, True, True)


def _product(left: End, right: End) -> End:
    if zeros := [is_open for end, is_open in (left, right) if end == 0]:
        return arb(0), all(zeros)
    return left[0] * right[0], left[1] or right[1]


def _cosh(z: Span) -> Span:
    return abs(z).mapped(arb.cosh, _INFINITY, _INFINITY)


def _gamma(z: Span) -> Span:
    if z.sign < 1:
        return LINE
    ends = z.mapped(lambda end: end.gamma() if end > 0 else _INFINITY, _INFINITY, _INFINITY)
    return ends if z.lo >= 2 or z.hi <= 1 else ends | Span.of(arb(_LEAST_GAMMA))


def _wave(function: Callable[[arb], arb], z: Span) -> Span:
    image = Span.of(function(z.ball))
    return Span(max(image.lo, arb(-1)), min(image.hi, arb(1)))


IMAGES: dict[type, Callable[..., Span]] = {
    sp.exp: Span.exp,
    sp.log: Span.log,
    sp.Abs: abs,
    Modulus: abs,
    sp.sign: lambda z: Span.of(z.sign) if z.sign else Span.of(-1, 1),
    sp.Heaviside: lambda z, at_zero: Span.of(int(z.sign > 0)) if z.sign else Span.of(0, 1) | at_zero,
    sp.Max: lambda *args: reduce(Span.maximum, args),
    sp.Min: lambda *args: -reduce(Span.maximum, (-z for z in args)),
    sp.sin: lambda z: _wave(arb.sin, z),
    sp.cos: lambda z: _wave(arb.cos, z),
    sp.cosh: _cosh,
    sp.sech: lambda z: _cosh(z).power(-1),
    sp.gamma: _gamma,
    sp.loggamma: lambda z: _gamma(z).log(),
}
