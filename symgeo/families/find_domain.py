"""Find the ranges that the user left out, by walking outwards from a valid point until the density stops being one.

The zeros of the formula's boundaries cut each range into cells. A range ends only where the probes just beyond it all
fail, or by a convention. A cell in which some fail and some pass is taken whole, and the domain is then loose. One that
is too wide is caught by the check of each point, whereas nothing would catch one that is too narrow.
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from itertools import compress, pairwise

import numpy as np
import sympy as sp

from symgeo.families import conventions
from symgeo.families.boundaries import boundaries, remainders, zeros
from symgeo.families.declarations import Draft
from symgeo.families.find_support import Candidate
from symgeo.families.narrowing import bounds_on, pruned
from symgeo.families.probing import Probe, as_float, as_rows, as_values, floats
from symgeo.families.screening import MASS_TOLERANCE, Screen, may_cancel, screened_mass
from symgeo.simplify.domain import Domain, Point, Range

# How far into a cell its probes lie, as shares of a finite one and as distances along an endless one.
_SHARES, _DISTANCES = (2e-3, 0.23, 0.61, 0.94), (2e-3, 0.43, 1.7, 5.3)
_SAMPLES = 6
_NUDGE = 1e-5
_SEGMENT = np.linspace(0, 1, 257)


class SearchDepth(IntEnum):
    """What a search uses, each in addition to those before it."""

    FACTORS = 0
    TANGENCIES = 1
    GUESSES = 2
    MASS = 3


def search_domain(draft: Draft, candidate: Candidate, is_kernel: bool, *, weighs: bool) -> "DomainSearch":
    """Return a finished search. Its probes check the sign and the tails, and if it ``weighs`` also the mass."""
    search = _with_least_effort(draft, candidate, is_kernel, weighs)
    # Such a constraint is the density at one place, and a negative weight may put its least value elsewhere.
    if not search.is_loose and all(e.is_polynomial() for e in search.domain.positive):
        return search
    limits, witness = candidate.limits, candidate.witness
    weights = conventions.positive_weights(draft.density, draft.space(candidate.supports), witness) - draft.declared
    signed = {w: limits[w]._replace(lo=sp.S.Zero) for w in weights if witness[w] > 0 and search.domain.sign(w) != 1}
    if not signed:
        return search
    narrower = _with_least_effort(draft, candidate._replace(limits=limits.extended(signed)), is_kernel, weighs)
    return search if narrower.is_loose else narrower


def _with_least_effort(draft: Draft, candidate: Candidate, is_kernel: bool, weighs: bool) -> "DomainSearch":
    if weighs:
        return DomainSearch(draft, candidate, is_kernel, SearchDepth.MASS)
    for effort in (SearchDepth.FACTORS, SearchDepth.TANGENCIES, SearchDepth.GUESSES):
        search = DomainSearch(draft, candidate, is_kernel, effort)
        # Where a joint constraint leaves only a sliver beyond a guessed end, the probes would miss it.
        if not search.is_loose or (effort is SearchDepth.TANGENCIES and search.domain.positive):
            break
    return search


def _in_floats(point: Point) -> Probe:
    return {symbol: as_float(value) for symbol, value in point.items()}


class DomainSearch:
    """One walk, which leaves its result in ``domain`` and ``is_loose``."""

    def __init__(self, draft: Draft, candidate: Candidate, is_kernel: bool, effort: SearchDepth) -> None:
        self._draft, self._is_kernel = draft, is_kernel
        self._thorough, self._weighs = effort >= SearchDepth.TANGENCIES, effort is SearchDepth.MASS
        self._density, self._space = draft.density, draft.space(candidate.supports)
        limits, self._witness = candidate.limits, candidate.witness
        inferred = [s for s, span in limits.ranges if s not in draft.declared and not span.integer]
        found = boundaries(self._density, self._space, thorough=self._thorough) if inferred or limits.ranges[1:] else []
        roots = {boundary: zeros(boundary) for boundary in found}
        # A declared range that breaks a requirement by itself is an error to report, and is not narrowed silently.
        required = [e for e in limits.positive if e in draft.limits.positive or not self._is_declared(e)]
        joint = [b for b in found if not roots[b] and not self._is_declared(b)]
        joint = [b if floats(b, as_values(self._witness))[0] > 0 else -b for b in joint]
        self._doubtful = [boundary for boundary in joint if limits.sign(boundary) != 1]
        moving = (pair for pair in limits.ranges if pair[1].lo.free_symbols or pair[1].hi.free_symbols)
        self._required = [*required, *(gap for symbol, span in moving for gap in bounds_on(symbol, span))]
        self._cuts, cells = {}, {}
        for symbol in inferred:
            inner = {sp.S.Zero, *(root for b in found if b.has(symbol) for root in roots[b])}
            if symbol in self._probabilities or any(b.has(symbol) and b.as_coeff_Add()[0] == 1 for b in joint):
                inner.add(sp.S.One)
            inner |= self._critical_values(symbol) if effort >= SearchDepth.GUESSES else set()
            (lo, hi, _), value = limits[symbol], self._witness[symbol]
            self._cuts[symbol] = cuts = [lo, *sorted(cut for cut in inner if lo < cut < hi and cut != value), hi]
            cells[symbol] = Range(max(c for c in cuts if c < value), min(c for c in cuts if c > value))
        self.domain = Domain(limits.ranges).extended(cells).constrained([*required, *self._doubtful])
        self.is_loose = False
        self._walk()

    def _is_declared(self, boundary: sp.Expr) -> bool:
        return len(boundary.free_symbols) == 1 and boundary.free_symbols <= self._draft.declared

    def _critical_values(self, symbol: sp.Symbol) -> set[sp.Expr]:
        """A probability, a branching rate or an exponent fails beyond 1 or -1, which no factor need show."""
        products = (e for e in self._density.atoms(sp.Mul) - {self._density} if symbol in e.args and self._weighs)
        return {
            side / multiple for multiple in (sp.S.One, *(e.as_coeff_Mul()[0] for e in products)) for side in (-1, 1)
        }

    def _walk(self) -> None:
        # The probes of one symbol start from valid points, so that they do not fail through the fault of another.
        self._bases: list[Probe] = []
        if self._cuts or self._doubtful:
            self._bases = self._valid([_in_floats(self._witness), *self._samples(self.domain, 2)[1:]])
        self._found = list(self._bases)
        for _ in range(0 if not self._bases else 2 if self.domain.positive else 1):
            before = self.domain
            for symbol in self._cuts:
                self._widen(symbol, -1)
                self._widen(symbol, 1)
            for boundary in [b for b in self._doubtful if self._can_cross(b)]:
                self._doubtful.remove(boundary)
                self.domain = Domain(self.domain.ranges, tuple(e for e in self.domain.positive if e != boundary))
            if self.domain == before:
                break
        self.domain = pruned(self.domain)

    def valid_points(self) -> list[Point]:
        """Return valid points of the domain, the farthest from the start first."""
        exact = ({s: sp.Rational(f"{value:.6g}") for s, value in point.items()} for point in self._found[::-1])
        return [point for point in exact if self.domain.violation(point) is None]

    def _valid(self, points: list[Probe], *, weighs: bool = False) -> list[Probe]:
        valid = list(compress(points, Screen(self._density, self._space, points).plausible())) if points else []
        masses = (screened_mass(self._density, self._space, p) if weighs or self._weighs else 1 for p in valid)
        return list(compress(valid, (mass is None or abs(mass - 1) < MASS_TOLERANCE for mass in masses)))

    def _within(self, points: Sequence[Probe], constraints: Sequence[sp.Expr]) -> list[Probe]:
        rows, holds = as_rows(points) if points and constraints else {}, np.full(len(points), True)
        for constraint in constraints if points else ():
            holds &= floats(constraint, rows).ravel() > 0
        return [point for point, is_within in zip(points, holds, strict=True) if is_within]

    def _widen(self, symbol: sp.Symbol, side: int) -> None:
        """Probe the rest of the symbol's first cell on one side, and then take further cells while they pass."""
        cuts, (near, edge) = self._cuts[symbol][::side], self.domain[symbol][:2][::side]
        # Just beside a critical value, a sum converges or diverges too slowly for that to show.
        is_endless = any(support.discrete and support.hi.is_infinite for support in self._space.values())
        is_slow, is_mixed = self._weighs or (is_endless and not may_cancel(self._density)), False
        if side * (cuts[cuts.index(edge) - 1] - self._witness[symbol]) < 0 and not self._flattens(symbol, edge):
            _, is_mixed = self._probe(self._ladder(symbol, self._witness[symbol], edge, side, skip=1), self._doubtful)
            self.is_loose |= is_mixed
        for start, end in pairwise(cuts[cuts.index(edge) :]):
            probes = self._ladder(symbol, start, end, side, skip=int(is_slow or self._flattens(symbol, start)))
            if not self._within(probes, self._doubtful):
                probes += self._samples(self.domain.extended({symbol: Range(*(start, end)[::side])}), _SAMPLES // 2)
            if not probes or self._ends_by_convention(symbol, start, probes[-1]):
                return
            # Probes that had begun to fail before a cut say nothing about the cut.
            was_mixed, (any_valid, is_mixed) = is_mixed, self._probe(probes, self._doubtful)
            if not (any_valid or was_mixed) or (is_mixed and start in (0, 1) and symbol in self._rather_positive):
                return
            self.is_loose |= is_mixed
            self.domain = self.domain.extended({symbol: Range(*(near, end)[::side])})
            if any_valid:
                self._bases[2:] = self._within(self._found[-1:], self._doubtful) or self._bases[2:]

    def _flattens(self, symbol: sp.Symbol, value: sp.Expr) -> bool:
        """Tell whether a power of x becomes x^0. Just beside that, signs and tails settle beyond any grid."""
        powers = (power for power in self._density.atoms(sp.Pow) if power.base.has(*self._space))
        return any(power.exp.xreplace({symbol: value}) == 0 for power in powers)

    def _samples(self, domain: Domain, count: int) -> list[Probe]:
        return list(map(_in_floats, domain.samples(count)))

    def _ladder(self, symbol: sp.Symbol, start: sp.Expr, end: sp.Expr, side: int, skip: int) -> list[Probe]:
        """Return valid points with one symbol moved ever further from a start towards an end."""
        first, length = as_float(start), abs(as_float(end) - as_float(start))
        unit = max(abs(first), 1) if length == math.inf else length
        offsets = [unit * step for step in (_DISTANCES if length == math.inf else _SHARES)]
        points = [{**base, symbol: first + side * offset} for offset in offsets[skip:] for base in self._bases]
        return self._within(points, self._required)

    def _probe(self, probes: list[Probe], doubtful: list[sp.Expr]) -> tuple[bool, bool]:
        """Tell whether any probe passes, and whether any fails that the doubtful constraints do not rule out."""
        valid = self._valid(probes)
        if valid and len(valid) < len(probes):  # a density that has just turned negative is so between the places
            valid = list(compress(valid, Screen(self._density, self._space, valid, fine=True).plausible()))
        self._found += valid[len(valid) // 2 :][:1]
        return bool(valid), any(probe not in valid for probe in self._within(probes, doubtful))

    def _can_cross(self, boundary: sp.Expr) -> bool:
        """Tell whether the formula is a density beyond a joint constraint too."""
        without = Domain(self.domain.ranges, tuple(e for e in self.domain.positive if e != boundary))
        if boundary in self._required or without.sign(boundary) == 1:
            return False
        if boundary in remainders(self._density, [*self._space]):
            return False
        if not (far := self._samples(without.constrained([-boundary]), _SAMPLES)):
            return False
        others = [e for e in self._doubtful if e != boundary]
        near = self._within([self._just_beyond(boundary, end) for end in far], [*self._required, *others])
        any_valid, is_mixed = self._probe(far, others)
        if is_mixed or not any_valid:
            if not self._probe(near, others)[0] or boundary.free_symbols <= self._rather_positive:
                return False
            self.is_loose = True
        return True

    def _just_beyond(self, boundary: sp.Expr, end: Probe) -> Probe:
        """Return the first point past a boundary, on the way from a valid point to an end that lies beyond it."""
        counts = {symbol for symbol, span in self.domain.ranges if span.integer}
        path = {s: end[s] + (1 - _SEGMENT) * (s not in counts) * (self._bases[0][s] - end[s]) for s in end}
        step = np.argmax(floats(boundary, path) < 0)
        return {symbol: float(values[step]) for symbol, values in path.items()}

    def _ends_by_convention(self, symbol: sp.Symbol, edge: sp.Expr, beyond: Probe) -> bool:
        if edge in (0, 1) and symbol in self._probabilities:
            return True
        density, space, base = self._density, self._space, self._bases[0]
        others = [s for s in self._cuts if s != symbol and s in (self._draft.params or self._cuts)]
        if edge == 0 and conventions.is_half_turn(density, space, base, symbol, others):
            return True
        if self._is_smooth_across(symbol, as_float(edge), beyond):
            return False
        if edge == 0 and conventions.is_scale(density, space, symbol):
            return True
        is_new = edge != 0 or not conventions.is_mirrored(density, space, base, symbol, others)
        return not (is_new and self._valid([beyond], weighs=not self._is_kernel))

    def _is_smooth_across(self, symbol: sp.Symbol, edge: float, beyond: Probe) -> bool:
        """A scale collapses the density at 0, whereas a removable singularity leaves it as it was."""
        point, nudge = {**beyond, symbol: edge}, _NUDGE * min(1, abs(beyond[symbol] - edge))
        places = (*(edge + k * nudge for k in (-1, 2)), self._bases[0][symbol])
        below, above, start = Screen(self._density, self._space, [{**point, symbol: v} for v in places]).heights
        if not np.any(start > 0):
            # The grid misses the mass whatever the symbol is, as it does for a narrow peak far away.
            divisors = {power.base for power in self._density.atoms(sp.Pow) if power.exp.is_negative}
            return all(floats(e, as_values(point))[0] != 0 for e in divisors if not e.has(*self._space))
        largest = np.max(np.abs(below), where=np.isfinite(below), initial=0)
        return bool(largest > 0 and np.allclose(below, above, rtol=0.05, atol=1e-4 * largest, equal_nan=True))

    @cached_property
    def _probabilities(self) -> set[sp.Symbol]:
        return conventions.probabilities(self._density, self._space)

    @cached_property
    def _rather_positive(self) -> set[sp.Symbol]:
        """The scales and weights that stay positive if only some of their negative values give a density."""
        products = (product.args for product in self._density.atoms(sp.Mul) if product.has(*self._space))
        scales = {
            f.base for factors in products for f in factors if f.is_Pow and f.exp.is_negative and f.base.is_Symbol
        }
        if not self._thorough:
            return scales  # an exact boundary may yet be found for a weight
        return scales | conventions.positive_weights(self._density, self._space, self._witness)
