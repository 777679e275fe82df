"""Adaptive Gauss quadrature between landmarks.

Each landmark is responsible for the axis up to half-way to the next: a *side*. A side is covered by *panels* in
``u = log(distance from the landmark)``, in which singularities and heavy tails are plain exponentials. A panel that
reaches ``u = -inf`` or ``inf`` is integrated in the distance or its reciprocal, and moves outwards when it fails.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.programs.precise import precise
from symgeo.quadrature.landmarks import UNNAMED, Landmarks
from symgeo.quadrature.options import Divergent, Inputs, Integrand, QuadratureOptions, Totals, take

_MAX_PANELS = 500
# How far an integrand is followed towards a singularity or infinity, as the logarithm of a distance.
_FLOAT_DEPTH, _FAR, _PRECISE_DEPTH = 100.0, 2.0**14, 2.0**26
# The integral of an absolute value has kinks, so an inner one that changes sign has a rough size.
_LEVEL, _ROUGHLY_LEVEL = 1 - 1e-9, 0.9
_FIRST_CUTS = np.array([0.75, 2.25, *(2.0**k for k in range(2, 12))])
_MAX_POINTS = 50_000  # in one evaluation, to bound memory
# On a singularity two Gauss rules agree far better than either does with the truth.
_END_CAUTION = 1000
# Nearer to a landmark than this share of its size, the variable no longer carries the distance accurately.
_SHIFT_BELOW = 1e-3


class _Sides(NamedTuple):
    row: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    """The signed distance at ``u = 0``."""
    anchor: np.ndarray
    log_origin: np.ndarray
    """The ``u`` at which the distance is as large as the origin."""


class _Panels(NamedTuple):
    side: np.ndarray
    lo: np.ndarray
    hi: np.ndarray

    def select(self, chosen: np.ndarray) -> "_Panels":
        return _Panels(self.side[chosen], self.lo[chosen], self.hi[chosen])


@cache
def _gauss_rule(order: int, digits: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights on (0, 1), by Newton's method on the Legendre polynomial."""
    arithmetic = precise(digits + 10)
    x = arithmetic.array(np.polynomial.legendre.leggauss(order)[0])
    for _ in range(2 + max(0, math.ceil(math.log2(digits / 14)))):
        previous, current = x * 0 + 1, x
        for k in range(2, order + 1):
            previous, current = current, (x * current * (2 * k - 1) - previous * (k - 1)) / k
        slope = (x * current - previous) * order / (x * x - 1)
        x = x - current / slope
    return (x + 1) / 2, 1 / ((1 - x * x) * slope * slope)


def integrate(
    integrand: Callable[[int], Integrand], inputs: Inputs, marks: Landmarks, name: str, options: QuadratureOptions
) -> Totals:
    """Integrate over each row's range. ``integrand(anchor)`` measures its variable, the last input, from there."""
    return _Integration(integrand, inputs, marks, name, options).totals()


class _Integration:
    def __init__(
        self,
        integrand: Callable[[int], Integrand],
        inputs: Inputs,
        marks: Landmarks,
        name: str,
        options: QuadratureOptions,
    ) -> None:
        self._integrand, self._inputs, self._name, self._options = integrand, inputs, name, options
        self._arithmetic, self._lost, self._count = options.arithmetic, marks.lost, len(marks.lost)
        self._sides, self._first = self._lay_out(marks)
        order = max(8, options.digits)
        rules = [_gauss_rule(n, self._arithmetic.digits) for n in (order, order + 1 + 2 * (order // 6))]
        self._nodes = self._arithmetic.array(np.concatenate([nodes for nodes, _ in rules]))
        self._coarse, self._fine = (self._arithmetic.array(weights) for _, weights in rules)

    def totals(self) -> Totals:
        options, panels = self._options, self._first
        sums = self._evaluate(panels)
        while True:
            rows = self._sides.row[panels.side]
            value, error, size, inherited = (options.add_by_row(part, rows, self._count) for part in sums)
            allowed = size * options.tolerance
            open_ = (error > allowed) & self._arithmetic.finite(size)
            counts = np.bincount(rows, minlength=self._count)
            share = (allowed / np.maximum(counts, 1))[:, rows]
            # The errors of an inner integral are noise that no refinement here can remove.
            is_poor = open_[:, rows] & (sums[1] > share) & (sums[1] > sums[3] * 4)
            # While an end is still rising, the size that sets the tolerance is unknown, so the other panels wait.
            failing = (is_poor & ((error < math.inf)[:, rows] | (sums[1] == math.inf))).any(axis=0)
            split = failing & (counts[rows] < _MAX_PANELS) & self._can_split(panels)
            if not split.any():
                break
            children = _halves(panels.select(split))
            panels = _Panels(*map(np.concatenate, zip(panels.select(~split), children, strict=True)))
            sums = np.concatenate([sums[..., ~split], self._evaluate(children)], axis=-1)
        self._diagnose(panels, sums, failing)
        error = error + inherited + size * self._arithmetic.rounding
        error[:, self._lost] = self._arithmetic.number("inf")
        return Totals(value, error, size)

    def _lay_out(self, marks: Landmarks) -> tuple[_Sides, _Panels]:
        arithmetic, finite = self._arithmetic, self._arithmetic.finite(marks.position)
        left = np.flatnonzero((marks.row[1:] == marks.row[:-1]) & (marks.position[1:] > marks.position[:-1]))
        own, other = np.concatenate([left, left + 1]), np.concatenate([left + 1, left])
        # A whole line with no landmark on it is cut at zero.
        bare = ~finite[own] & ~finite[other]
        own, other, bare = (part[finite[own] | bare] for part in (own, other, bare))
        origin = np.where(bare, self._options.zeros(len(own)), marks.position[own])
        direction, bounded = np.where(other > own, 1.0, -1.0), finite[other]
        width = np.where(np.isfinite(marks.width[own]), marks.width[own], np.nan)
        reach = np.where(np.isnan(width), np.maximum(np.abs(arithmetic.floats(origin)), 1), width)
        unit = np.where(bounded, (marks.position[other] - origin) / 2, arithmetic.array(direction * reach))
        log_unit, log_origin = (arithmetic.floats(arithmetic.function("log")(abs(part))) for part in (unit, origin))
        anchor = np.where(bare, UNNAMED, marks.anchor[own])
        starts = np.log(np.where(bounded, width, reach)) - log_unit
        stops = np.where(bounded, 0, np.log(np.maximum(marks.span[marks.row[own]], reach)) - log_unit + 2.25)
        sides = _Sides(marks.row[own], origin, unit, anchor, log_origin - log_unit)
        return sides, _first_panels(starts, stops, bounded)

    def _can_split(self, panels: _Panels) -> np.ndarray:
        depth = _PRECISE_DEPTH if self._arithmetic.dtype is object else _FLOAT_DEPTH
        resolved = self._sides.log_origin[panels.side] - math.log(10) * (self._arithmetic.digits - 5)
        floor = np.where(self._sides.anchor[panels.side] == UNNAMED, np.maximum(resolved / 1.5, -depth), -depth)
        is_wide = panels.hi - panels.lo > 1e-13 * np.maximum(1, np.abs(panels.hi))
        return np.where(
            panels.lo == -np.inf, panels.hi > floor, np.where(panels.hi == np.inf, panels.lo < depth, is_wide)
        )

    def _evaluate(self, panels: _Panels) -> np.ndarray:
        """The value, error, size and inherited error of each panel: an array (4, integrands, panels)."""
        log_origin = self._sides.log_origin[panels.side]
        is_near = np.where(panels.lo == -np.inf, panels.hi, panels.lo) < log_origin + math.log(_SHIFT_BELOW)
        anchors = np.where(is_near, self._sides.anchor[panels.side], UNNAMED)
        batch = max(1, _MAX_POINTS // len(self._nodes))
        order, parts = np.argsort(anchors, kind="stable"), []
        for anchor in np.unique(anchors).tolist() or [UNNAMED]:
            members = np.flatnonzero(anchors == anchor)
            for start in range(0, max(1, len(members)), batch):
                parts.append(self._apply_rules(panels.select(members[start : start + batch]), anchor))
        return np.concatenate(parts, axis=-1)[..., np.argsort(order)]

    def _apply_rules(self, panels: _Panels, anchor: int) -> np.ndarray:
        unit = self._sides.unit[panels.side][:, None]
        distance, slope = self._distances(panels)
        points = distance * unit
        if anchor == UNNAMED:
            points = points + self._sides.origin[panels.side][:, None]
        rows = np.repeat(self._sides.row[panels.side], len(self._nodes))
        found = self._integrand(anchor)([*take(self._inputs, rows), points.ravel()], self._options)
        value, error, size = (part.reshape(len(part), *points.shape) for part in found)
        cut, slope = len(self._coarse), slope * abs(unit)
        weights = slope[:, cut:] * self._fine
        coarse = (value[..., :cut] * (slope[:, :cut] * self._coarse)).sum(axis=-1)
        is_end = np.isinf(panels.hi - panels.lo)
        # Where the mass in each octave grows towards an end, the nodes say nothing of how much lies beyond them.
        octaves = size[..., cut : cut + 4] * (slope * self._nodes)[:, cut : cut + 4]
        cancels = (size[..., cut] > abs(value[..., cut]) * 1.001).astype(bool)
        level = octaves[..., 1:].max(axis=-1) * np.where(cancels, _ROUGHLY_LEVEL, _LEVEL)
        is_rising = is_end & (octaves[..., 0] > level)
        fine, size = ((part[..., cut:] * weights).sum(axis=-1) for part in (value, size))
        inherited = (error[..., cut:] * weights).sum(axis=-1) if error.any() else size * 0
        difference = abs(fine - coarse)
        is_suspect = is_end & (difference > size * self._arithmetic.rounding + inherited * 4)
        # A tail that falls only as a power of u is about u times what the nodes see of it.
        caution = _END_CAUTION * np.maximum(1, np.minimum(np.abs(panels.lo), np.abs(panels.hi)) / _FLOAT_DEPTH)
        error = np.where(is_rising, self._arithmetic.number("inf"), difference * np.where(is_suspect, caution, 1))
        return np.stack([fine, error, np.where(self._arithmetic.finite(coarse), size, abs(coarse)), inherited])

    def _distances(self, panels: _Panels) -> tuple[np.ndarray, np.ndarray]:
        """``exp(u)`` at the nodes of each panel, and its derivative along the unit interval."""
        exp, array, nodes = self._arithmetic.function("exp"), self._arithmetic.array, self._nodes
        distance, slope = (self._options.zeros(len(panels.side), len(nodes)) for _ in range(2))
        inner, outer = panels.lo == -np.inf, panels.hi == np.inf
        edge = exp(array(panels.hi[inner]))[:, None]
        distance[inner], slope[inner] = edge * nodes, edge
        distance[outer] = exp(array(panels.lo[outer]))[:, None] / nodes
        slope[outer] = distance[outer] / nodes
        # Far out, what is left falls at most as a power of u, and so the nodes are spread evenly in 1/u.
        start = np.where(inner, panels.hi, panels.lo)
        far = (inner | outer) & (np.abs(start) > _FAR) & (self._arithmetic.dtype is object)
        u = array(start[far])[:, None] / nodes
        distance[far] = exp(u)
        slope[far] = distance[far] * abs(u) / nodes
        middle = ~inner & ~outer
        lo, hi = array(panels.lo[middle])[:, None], array(panels.hi[middle])[:, None]
        distance[middle] = exp(lo + (hi - lo) * nodes)
        slope[middle] = distance[middle] * (hi - lo)
        return distance, slope

    def _diagnose(self, panels: _Panels, sums: np.ndarray, failing: np.ndarray) -> None:
        """Record why the worst panel failed."""
        broken = ~self._arithmetic.finite(sums[2])
        stuck = failing & np.isinf(panels.hi - panels.lo) & ~self._can_split(panels)
        is_infinite = (sums[2] == math.inf).any(axis=0) & (panels.hi == np.inf)
        trouble: SymgeoError
        for index in np.flatnonzero(stuck | is_infinite)[:4]:
            end = panels.select(np.array([index, index]))
            place = f"{self._name} = {self._place(end):.6g}"
            # The same panel a little further in tells whether the contributions are dying away.
            value, _, size, inherited = self._evaluate(end._replace(lo=end.lo / [1, 1.5], hi=end.hi / [1, 1.5]))
            is_one_signed = (abs(value[:, 0]) > size[:, 0] / 2) & (size[:, 0] > size[:, 1] * (1 - 1e-12))
            # Fubini's theorem needs the absolute value of a nested integral to converge.
            is_nested = (inherited[:, 0] > 0) & (size[:, 0] > size[:, 1] * _ROUGHLY_LEVEL)
            if np.any(is_one_signed | is_nested) or is_infinite[index]:
                trouble = Divergent(f"The integral or sum diverges at {place}.")
            else:
                trouble = SymgeoError(f"The integral or sum diverges at {place}, or converges too slowly to evaluate.")
            self._options.troubles.append(trouble)
        for chosen, fault in (
            (broken.sum(axis=0) > 0, "is not a finite real number"),
            (failing, "oscillates or varies too wildly"),
        ):
            if chosen.any():
                place = f"{self._name} = {self._place(panels.select(chosen)):.6g}"
                self._options.troubles.append(SymgeoError(f"The integrand {fault} near {place}. Check the limits."))

    def _place(self, panels: _Panels) -> Any:
        origin, unit = (float(part[panels.side[0]]) for part in (self._sides.origin, self._sides.unit))
        return origin + unit * np.exp((panels.lo[0] + panels.hi[0]) / 2)


def _first_panels(starts: np.ndarray, stops: np.ndarray, bounded: np.ndarray) -> _Panels:
    """Panels that grow from the finest scale of each side, at ``u = start`` (nan if it has none), to its largest."""
    inner = starts[:, None] + _FIRST_CUTS
    cuts = np.column_stack(
        [np.where(inner < stops[:, None] - 0.75, inner, np.nan), stops, np.where(bounded, np.nan, np.inf)]
    )
    side, column = np.nonzero(~np.isnan(cuts))
    hi = cuts[side, column]
    return _Panels(side, np.where(side == np.append(-1, side[:-1]), np.roll(hi, 1), -np.inf), hi)


def _stride(u: np.ndarray) -> np.ndarray:
    """How far an end panel moves on. Beyond the reach of floats, only a plain tail is left to follow."""
    return np.maximum(2, np.abs(u) * np.where(np.abs(u) > _FLOAT_DEPTH, 3, 0.5))


def _halves(panels: _Panels) -> _Panels:
    cut = (panels.lo + panels.hi) / 2
    cut = np.where(panels.lo == -np.inf, panels.hi - _stride(panels.hi), cut)
    cut = np.where(panels.hi == np.inf, panels.lo + _stride(panels.lo), cut)
    return _Panels(np.tile(panels.side, 2), np.concatenate([panels.lo, cut]), np.concatenate([cut, panels.hi]))
