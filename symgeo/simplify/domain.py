"""The ranges of parameters, and the joint constraints on them."""

import operator
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp

from symgeo.simplify import signs

Point = dict[sp.Symbol, sp.Expr]

_COMPARISONS = {sp.Gt: operator.gt, sp.Ge: operator.ge, sp.Lt: operator.lt, sp.Le: operator.le}
_REPAIRS = 120
_PLAIN_DRAWS = 8  # later ones look further out, and heed the constraints on a single symbol
_CENTRAL_DRAW = 12
_GRID = 997  # a prime, so that sample points avoid the integers and halves where formulas have poles


class Range(NamedTuple):
    """An open interval, or the integers of a closed one."""

    lo: sp.Expr = -sp.oo
    hi: sp.Expr = sp.oo
    integer: bool = False

    def replaced(self, values: Mapping[sp.Symbol, sp.Expr]) -> "Range":
        return Range(self.lo.xreplace(values), self.hi.xreplace(values), self.integer)

    def as_set(self) -> sp.Set:
        if not self.integer:
            return sp.Interval.open(self.lo, self.hi)
        if self.hi is sp.oo and self.lo in (-sp.oo, 0, 1):
            return {-sp.oo: sp.S.Integers, 0: sp.S.Naturals0, 1: sp.S.Naturals}[self.lo]
        return sp.Range(self.lo, self.hi + 1)


@dataclass(frozen=True)
class Domain:
    """A range for each symbol, whose ends may use earlier symbols, and expressions that must be positive.

    The symbols in ``integrated`` are continuous variables of integration, of whose values a null set does not matter.
    """

    ranges: tuple[tuple[sp.Symbol, Range], ...] = ()
    positive: tuple[sp.Expr, ...] = ()
    integrated: frozenset[sp.Symbol] = frozenset()

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(symbol for symbol, _ in self.ranges)

    def __getitem__(self, symbol: sp.Symbol) -> Range:
        return dict(self.ranges)[symbol]

    def extended(self, ranges: Mapping[sp.Symbol, Range]) -> "Domain":
        """Add symbols, or give new ranges to present ones."""
        return Domain(tuple({**dict(self.ranges), **ranges}.items()), self.positive, self.integrated)

    def integrating(self, symbols: Iterable[sp.Symbol]) -> "Domain":
        return Domain(self.ranges, self.positive, self.integrated.union(symbols))

    def constrained(self, positive: Iterable[sp.Expr]) -> "Domain":
        return Domain(self.ranges, tuple(dict.fromkeys((*self.positive, *positive))), self.integrated)

    def renamed(self, names: Mapping[sp.Symbol, sp.Symbol]) -> "Domain":
        ranges = tuple((names.get(symbol, symbol), span.replaced(names)) for symbol, span in self.ranges)
        return Domain(ranges, tuple(expr.xreplace(names) for expr in self.positive))

    def fixed(self, point: Point) -> "Domain":
        """Return the domain of the other symbols, once those of the point have their values."""
        ranges = tuple((symbol, span.replaced(point)) for symbol, span in self.ranges if symbol not in point)
        kept = [expr.xreplace(point) for expr in self.positive]
        for symbol in point.keys() & set(self.symbols):
            lo, hi, integer = self[symbol].replaced(point)
            gaps = [gap for gap in (point[symbol] - lo, hi - point[symbol]) if not gap.has(sp.oo)]
            kept += [gap + 1 if integer else gap for gap in gaps]
        return Domain(ranges, tuple(expr for expr in kept if expr.free_symbols))

    def sign(self, expr: sp.Expr) -> int | None:
        """Return 1 if the expression is never negative, -1 if it is never positive, 0 if it is zero, or None."""
        return signs.sign(expr, self, False)

    def strict_sign(self, expr: sp.Expr) -> int | None:
        """Return 1 if the expression is positive at every point, -1 if it is negative, 0 if it is zero, or None."""
        return signs.sign(expr, self, True)

    def is_nonzero(self, expr: sp.Expr) -> bool:
        """Tell whether the expression is proved to have no zero."""
        return signs.is_nonzero(expr, self)

    def assumptions(self, symbol: sp.Symbol) -> dict[str, bool]:
        """Return SymPy's assumptions for a symbol of this domain."""
        lo, hi, integer = self[symbol]
        facts = {"integer" if integer else "real": True}
        if self.sign(lo) in (0, 1):
            facts["nonnegative" if integer and not lo.is_positive else "positive"] = True
        elif self.sign(hi) in (0, -1) and not integer:
            facts["negative"] = True
        return facts

    def violation(self, point: Point, *, closed: bool = False) -> Any:
        """Return a relation that the point breaks, or None. Relations among symbols with no value are passed over."""
        for symbol, (lo, hi, integer) in self.ranges:
            if symbol not in point:
                continue
            if integer and point[symbol].is_integer is False:
                return f"an integer {symbol}"
            above, below = (sp.Ge, sp.Le) if closed or integer else (sp.Gt, sp.Lt)
            for relation, end in ((above, lo), (below, hi)):
                if _fails(point[symbol], relation, end.xreplace(point)):
                    return relation(symbol, end, evaluate=False)
        relation = sp.Ge if closed else sp.Gt
        broken = (e for e in self.positive if _fails(e.xreplace(point), relation, sp.S.Zero))
        return next((relation(expr, 0, evaluate=False) for expr in broken), None)

    def samples(self, count: int) -> list[Point]:
        """Return up to ``count`` fixed rational points, of mixed signs and sizes. None are found in an empty domain."""
        return [] if self.sample(0) is None else [p for index in range(count) if (p := self.sample(index)) is not None]

    def sample(self, index: int) -> Point | None:
        point = _sample(self, index)
        return None if point is None else dict(point)

    def near_edges(self, point: Point, symbols: Iterable[sp.Symbol] | None = None) -> list[Point]:
        """Return copies of a point with one symbol moved close to an end of its range, or far out."""
        moved = []
        for symbol in self.symbols if symbols is None else symbols:
            lo, hi, integer = self[symbol].replaced(point)
            for end in () if integer else (lo, hi):
                value = point[symbol] + 5 * sp.sign(end) if end.is_infinite else end + (point[symbol] - end) / 16
                moved.append({**point, symbol: value})
        return [candidate for candidate in moved if self.violation(candidate) is None]


def _fails(left: sp.Expr, relation: Any, right: sp.Expr) -> bool:
    if left.is_Rational and right in (sp.oo, -sp.oo):  # SymPy is slow to compare these
        return (relation in (sp.Gt, sp.Ge)) == (right is sp.oo)
    if left.is_Number and right.is_Number and sp.nan not in (left, right):
        return not _COMPARISONS[relation](left, right)
    if left.free_symbols or right.free_symbols:
        return False
    if (side := Domain().strict_sign(left - right)) is None:
        return (left - right).is_extended_real is False or sp.nan in (left, right)
    return not _COMPARISONS[relation](side, 0)


@lru_cache(maxsize=2_000)
def _sample(domain: Domain, index: int) -> Point | None:
    """Draw a point, and draw again the symbols of a broken constraint until none is left."""
    if any(Domain(domain.ranges).sign(expr) in (0, -1) for expr in domain.positive):
        return None
    generator = random.Random(index)
    point: Point = {}
    stale = set(domain.symbols)
    for attempt in range(_REPAIRS + 20 * len(domain.positive)):
        for position, (symbol, span) in enumerate(domain.ranges):
            if symbol in stale or (span.lo.free_symbols | span.hi.free_symbols) & stale:
                stale.add(symbol)
                # The second point has the signs opposite to the first, and the next two mix them.
                flip = (index + position * (index // 2)) % 2 if attempt == 0 else generator.randrange(2)
                span = span if attempt <= _PLAIN_DRAWS else Range(*signs.symbol_bounds(symbol, domain))
                point[symbol] = _draw(span.replaced(point), generator, bool(flip), attempt)
        violated = domain.violation(point)
        if violated is None:
            return point
        if attempt == _CENTRAL_DRAW and domain.violation(central := _central(domain, generator)) is None:
            return central
        involved = sorted(getattr(violated, "free_symbols", domain.symbols), key=str)
        stale = set(involved if attempt % 4 == 3 else generator.sample(involved, min(len(involved), 1 + attempt % 4)))
    return None


def _central(domain: Domain, generator: random.Random) -> Point:
    """Draw a point whose two-sided symbols are small, which puts it inside simplices and positive definite cones."""
    point: Point = {}
    for symbol, span in domain.ranges:
        lo, hi, integer = span = span.replaced(point)
        point[symbol] = _draw(span, generator, bool(generator.randrange(2)), 0)
        is_signed = lo.is_extended_negative and hi.is_extended_positive
        if not integer and (is_signed or not (lo.is_infinite or hi.is_infinite)):
            anchor, shrinkage = (0, 12) if is_signed else (lo, 1)
            point[symbol] = anchor + (point[symbol] - anchor) / (shrinkage * len(domain.ranges))
    return point


def _draw(span: Range, generator: random.Random, flip: bool, attempt: int) -> sp.Expr:
    lo, hi, integer = span
    share = sp.Rational(generator.randrange(150, 450) + 400 * flip, _GRID)
    size = sp.Rational(generator.randrange(350, 950) if flip else generator.randrange(1100, 3800), _GRID)
    if attempt > _PLAIN_DRAWS:
        spread = generator.choice((1, 3, 10, 40))
        share, size = (
            (1 - share / spread if flip else share / spread),
            size * sp.S(spread) ** generator.choice((-1, 1, 1)),
        )
    if integer:
        size = sp.ceiling(2 * size + 2)
    if lo.is_infinite:
        return (-size if flip else size) if hi.is_infinite else hi - size
    if hi.is_infinite:
        return lo + size
    value = lo + (hi - lo) * share
    return sp.floor(value) if integer and value.is_real else value
