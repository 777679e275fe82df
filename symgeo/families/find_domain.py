"""Find the ranges that the user left out, by walking outwards from a valid point until the density stops being one."""

from collections.abc import Iterable, Iterator

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.boundaries import boundaries
from symgeo.families.declarations import Draft
from symgeo.families.find_support import Candidate
from symgeo.families.probing import as_values, floats, grid, is_plausible
from symgeo.integration.conditions import essential_part, open_conditions
from symgeo.simplify.domain import Domain, Point, Range

_PROBES = 3
_MAX_CAPPED = 4
_NUDGE = sp.Rational(1, 10**5)


def find_domains(draft: Draft, candidate: Candidate) -> Iterator[Domain]:
    """Yield domains around the candidate's point, the widest first.

    The narrower ones serve when a boundary that the probes passed changes the mass, as the sign of a scale can.
    """
    search = _Search(draft, candidate)
    for _ in range(2 if search.domain.positive else 1):
        for symbol in search.cuts:
            search.widen(symbol, -1)
            search.widen(symbol, 1)
    widest, cell = search.settled(), _Search(draft, candidate).settled()
    yield widest
    for symbol in [symbol for symbol in search.cuts if widest[symbol] != cell[symbol]][:_MAX_CAPPED]:
        yield widest.extended({symbol: cell[symbol]})
    yield cell
    # A probability or a branching rate loses mass beyond 1, which no factor of the formula need show.
    for symbol in list(search.cuts)[:_MAX_CAPPED]:
        multiples = {
            abs(e.as_coeff_Mul()[0]) for e in draft.density.atoms(sp.Mul) - {draft.density} if symbol in e.args
        }
        for cap in sorted({sp.S.One, *(1 / multiple for multiple in multiples)}, reverse=True):
            if 0 <= cell[symbol].lo < cap < cell[symbol].hi:
                yield cell.extended({symbol: cell[symbol]._replace(hi=cap)})
    yield _Search(draft, candidate, within_unit=True).settled()
    # Beyond a joint constraint, written conditions may leave no mass at all, which looks valid on a grid.
    yield pruned(search.domain)


def pruned(domain: Domain) -> Domain:
    """Drop the constraints that the ranges imply, and write the others as simply as the ranges allow."""
    box = Domain(domain.ranges)
    kept = open_conditions((e for e in domain.positive if box.sign(e) != 1), box)
    return box.constrained(domain.positive if kept is None else kept)


def bounds_on(value: sp.Expr, span: Range) -> list[sp.Expr]:
    """Return what must be positive for a value to lie in a range."""
    gaps = [gap for gap, end in ((value - span.lo, span.lo), (span.hi - value, span.hi)) if not end.is_infinite]
    return [gap + int(span.integer) for gap in gaps]


def narrowed(domain: Domain, conditions: Iterable[sp.Expr], declared: frozenset[str] = frozenset()) -> Domain:
    """Add conditions under which the formula is a density, as ends of ranges where they can be."""
    for condition in conditions:
        if domain.sign(condition) == 1:
            continue  # it fails on a null set at most, which the check at each point sees
        condition = essential_part(condition, domain)
        (symbol, *others), roots = condition.free_symbols, _real_roots(condition)
        if not others and symbol.name in declared:
            raise SymgeoError(f"The formula is a density only where {condition} > 0. Narrow the domain of {symbol}.")
        if others or len(roots) != 1 or sp.degree(condition) != 1 or domain[symbol].integer:
            domain = domain.constrained([condition])
        else:
            end = "lo" if condition.coeff(symbol) > 0 else "hi"
            domain = domain.extended({symbol: domain[symbol]._replace(**{end: roots[0]})})
    return domain


def _real_roots(polynomial: sp.Expr) -> list[sp.Expr]:
    if len(polynomial.free_symbols) != 1 or not polynomial.is_polynomial():
        return []
    (symbol,) = polynomial.free_symbols
    if polynomial == symbol:
        return [sp.S.Zero]
    coefficients = sp.Poly(polynomial, symbol).all_coeffs()
    if len(coefficients) == 2:
        return [-coefficients[1] / coefficients[0]]
    return [root for root in sp.roots(coefficients) if root.is_real] if len(coefficients) == 3 else []


class _Search:
    def __init__(self, draft: Draft, candidate: Candidate, *, within_unit: bool = False) -> None:
        self._draft, self._candidate = draft, candidate
        limits, witness = candidate.limits, candidate.witness
        found = boundaries(draft.density, draft.variables, candidate.supports)
        values = as_values(witness)
        joint = [b if floats(b, values)[0] > 0 else -b for b in found if len(b.free_symbols) > 1]
        self._doubtful = [b for b in joint if limits.sign(b) != 1]
        self.cuts: dict[sp.Symbol, list[sp.Expr]] = {}
        cells = {}
        for symbol, (lo, hi, integer) in limits.ranges:
            if symbol in draft.declared or integer:
                continue
            inner = {sp.S.Zero, *(root for b in found if b.free_symbols == {symbol} for root in _real_roots(b))}
            if within_unit or any(b.has(symbol) and b.as_coeff_Add()[0] == 1 for b in joint):
                inner.add(sp.S.One)
            self.cuts[symbol] = cuts = [lo, *sorted(cut for cut in inner if lo < cut < hi), hi]
            cells[symbol] = Range(
                max(c for c in cuts if c < witness[symbol]), min(c for c in cuts if c > witness[symbol])
            )
        # A declared range that breaks a requirement by itself is an error to report, and is not narrowed silently.
        required = [
            e
            for e in limits.positive
            if e in draft.limits.positive or len(e.free_symbols) > 1 or not e.free_symbols <= draft.declared
        ]
        self.domain = Domain(limits.ranges).extended(cells).constrained([*required, *self._doubtful])

    def _is_valid(self, point: Point) -> bool:
        return is_plausible(self._draft.density, self._draft.variables, self._candidate.supports, point)

    def widen(self, symbol: sp.Symbol, side: int) -> None:
        cuts = self.cuts[symbol][::side]
        while True:
            near, edge = self.domain[symbol][:2][::side]
            if edge == cuts[-1] or (edge == 0 and self._is_a_half_turn(symbol)):
                return
            beyond = cuts[cuts.index(edge) + 1]
            cell = self.domain.extended({symbol: Range(*(edge, beyond)[::side])})
            if not self._is_valid_throughout(cell, symbol, edge):
                return
            self.domain = self.domain.extended({symbol: Range(*(near, beyond)[::side])})

    def _is_a_half_turn(self, symbol: sp.Symbol) -> bool:
        """Tell whether the other sign of a concentration only repeats the family, with its direction turned by pi."""
        density = self._draft.density
        angles = {s for wave in density.atoms(sp.sin, sp.cos) for s in wave.free_symbols} & self.cuts.keys() - {symbol}
        turned = (density.xreplace({symbol: -symbol, angle: angle + sp.pi}) for angle in angles)
        return density.xreplace({symbol: -symbol}) != density and density in turned

    def _is_valid_throughout(self, cell: Domain, symbol: sp.Symbol, edge: sp.Expr) -> bool:
        first = cell.sample(0)
        if first is None or not self._is_valid(first) or not self._is_smooth_across({**first, symbol: edge}, symbol):
            return False
        return all(map(self._is_valid, [*cell.samples(_PROBES)[1:], *cell.near_edges(first, [symbol])]))

    def _is_smooth_across(self, point: Point, symbol: sp.Symbol) -> bool:
        """A scale collapses the density at 0, whereas a removable singularity leaves it as it was."""
        is_pole = any(
            power.exp.is_negative and power.base.xreplace({symbol: point[symbol]}) == 0
            for power in self._draft.density.atoms(sp.Pow)
        )
        if not is_pole and self._is_valid(point):
            return bool(np.any(self._heights(point) > 0)) or self._is_far_off(point, symbol)
        below, above = (self._heights({**point, symbol: point[symbol] + k * _NUDGE}) for k in (-1, 2))
        return bool(0 < np.max(below) < np.inf and np.allclose(below, above, rtol=0.05, atol=1e-4 * np.max(below)))

    def _is_far_off(self, point: Point, symbol: sp.Symbol) -> bool:
        """Tell whether the grid misses the mass whatever the symbol is, as it does for a narrow peak far away."""
        return not np.any(self._heights({**point, symbol: self._candidate.witness[symbol]}) > 0)

    def _heights(self, point: Point) -> np.ndarray:
        return floats(
            self._draft.density, grid(self._draft.density, self._draft.variables, self._candidate.supports, point)
        )

    def settled(self) -> Domain:
        """Return the domain without the joint constraints beyond which the density is just as valid."""
        domain = self.domain
        for boundary in self._doubtful:
            without = Domain(domain.ranges, tuple(e for e in domain.positive if e != boundary))
            if without.sign(boundary) != 1:
                beyond = without.constrained([-boundary]).samples(2 * _PROBES)
                if not beyond or not all(map(self._is_valid, beyond)):
                    continue
            domain = without
        return pruned(domain)
