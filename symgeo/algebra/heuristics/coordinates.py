"""Look for coordinates in which polynomials are short. Any answer is a valid change of coordinates."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq_mat, fmpq_mpoly

from symgeo.algebra.heuristics.shears import likely_shears
from symgeo.algebra.heuristics.symmetries import split_by_symmetry
from symgeo.algebra.implicit import independent_columns
from symgeo.algebra.polynomials import add_all, exponents, factors, select_terms, substitute
from symgeo.algebra.sizes import TooLarge
from symgeo.runtime.deadline import Deadline

_MAX_TERMS = 60_000
_MAX_PIECES = 6
_MAX_BITS = 128  # longer coefficients are accidents, and make one uninterruptible substitution take seconds


class _Coordinates(NamedTuple):
    """The polynomials in new coordinates, and the old variables in terms of the new."""

    polys: list[fmpq_mpoly]
    images: list[fmpq_mpoly]

    @property
    def length(self) -> int:
        return sum(map(len, self.polys))

    def after(self, change: Mapping[int, fmpq_mpoly]) -> "_Coordinates":
        images = [substitute(image, change, _MAX_TERMS) for image in self.images]
        if max(c.height_bits() for image in images for c in image.coeffs()) > _MAX_BITS:
            raise TooLarge("A change of coordinates has very long coefficients.")
        return _Coordinates([substitute(poly, change, _MAX_TERMS) for poly in self.polys], images)


def simpler_coordinates(polys: Sequence[fmpq_mpoly], deadline: Deadline) -> list[fmpq_mpoly] | None:
    """Return images of the variables that give the polynomials fewer terms, or None.

    The map fixes the origin and is composed of invertible linear maps and shears, so its Jacobian is constant.
    """
    polys = [poly for poly in polys if not poly.is_constant()]
    if not polys or sum(map(len, polys)) > _MAX_TERMS:
        return None
    best = start = _Coordinates(polys, list(polys[0].context().gens()))
    while (shorter := _shorter(best, deadline)) is not None:
        best = shorter
    return None if best is start else best.images


def _shorter(view: _Coordinates, deadline: Deadline) -> _Coordinates | None:
    best = _without_shears(view, deadline)
    for propose in (_by_linear_factors, _by_symmetries):
        with contextlib.suppress(TooLarge):
            for candidate in propose(best if 2 * best.length < view.length else view, deadline):
                if candidate.length < 2 * best.length:
                    best = min(best, _without_shears(candidate, deadline), key=lambda v: v.length)
    return best if best.length < view.length else None


def _without_shears(view: _Coordinates, deadline: Deadline) -> _Coordinates:
    while not deadline.expired:
        best = view
        for tried, shear in enumerate(likely_shears(view.polys), 1):
            with contextlib.suppress(TooLarge):
                best = min(best, view.after(shear), key=lambda v: v.length)
            if (best is not view and tried >= 8) or deadline.expired:
                break
        if view.length - best.length <= view.length // 200:  # such a gain in a long polynomial is chance
            break
        view = best
    return view


def _linear_change(view: _Coordinates, matrix: fmpq_mat) -> _Coordinates:
    variables = view.polys[0].context().gens()
    rows = (add_all([c * v for c, v in zip(row, variables, strict=True)]) for row in matrix.tolist())
    return view.after(dict(enumerate(rows)))


def _homogeneous_parts(poly: fmpq_mpoly) -> list[fmpq_mpoly]:
    """Return the parts of positive degree, the lowest first: those are what a non-linear change leaves alone."""
    powers = exponents(poly)
    degrees = powers.sum(axis=1)
    return [select_terms(poly, powers, degrees == degree) for degree in np.unique(degrees[degrees > 0])]


def _by_linear_factors(view: _Coordinates, deadline: Deadline) -> Iterator[_Coordinates]:
    """Take the linear factors of the lowest parts, or of the highest, as the variables."""
    context = view.polys[0].context()
    size = context.nvars()
    parts = sorted((part for poly in view.polys for part in _homogeneous_parts(poly)), key=lambda p: p.total_degree())
    for end in (parts[:_MAX_PIECES], parts[: -_MAX_PIECES - 1 : -1]):
        if deadline.expired:
            return
        forms = [f for part in end for f, _ in sorted(factors(part), key=lambda fk: -fk[1]) if f.total_degree() == 1]
        if any(len(form) > 1 for form in forms):
            rows = [[form.derivative(i)(*[0] * size) for i in range(size)] for form in (*forms, *context.gens())]
            independent = independent_columns(fmpq_mat(rows).transpose())
            yield _linear_change(view, fmpq_mat([rows[j] for j in independent]).inv())


def _by_symmetries(view: _Coordinates, deadline: Deadline) -> Iterator[_Coordinates]:
    """Refine the variables by the symmetries of the whole, then of its parts, starting from either end."""
    size = view.polys[0].context().nvars()
    for from_the_top in (False, True):
        current, blocks, piece = view, [size], 0
        while len(blocks) < size and not deadline.expired:
            pieces = _pieces(current.polys, from_the_top)
            if piece >= len(pieces):
                break
            split = split_by_symmetry(pieces[piece], blocks, deadline)
            if split is None:
                piece += 1
            else:
                current, blocks = _linear_change(current, split[0]), split[1]
        if current is not view:
            yield current
        if len({part.total_degree() for poly in view.polys for part in _homogeneous_parts(poly)}) == 1:
            return


def _pieces(polys: list[fmpq_mpoly], from_the_top: bool) -> list[list[fmpq_mpoly]]:
    """Group the polynomials, and then their homogeneous parts by degree, into systems that may have symmetries."""
    by_degree: dict[int, list[fmpq_mpoly]] = {}
    for poly in polys:
        for part in _homogeneous_parts(poly):
            by_degree.setdefault(int(part.total_degree()), []).append(part)
    # Forms of degree two or less have too many symmetries to tell good coordinates from bad.
    degrees = sorted((d for d in by_degree if d > 2 or len(by_degree[d]) > 1), reverse=from_the_top)
    parts = [by_degree[degree] for degree in degrees[:_MAX_PIECES]] if len(by_degree) > 1 else []
    return [polys, *parts]
