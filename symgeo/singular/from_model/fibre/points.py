"""Look for degenerate points of the fibre. Nothing here needs proof, except that a point does lie on it."""

import numpy as np
import sympy as sp

from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Point
from symgeo.singular.from_model.fibre.equations import Equations
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.true_point import ModelAtTruth
from symgeo.singular.from_model.witnesses import proved_sign


class Fibre:
    """Moves along the fibre, which make parameters vanish, coincide or reach an edge."""

    def __init__(self, model: ModelAtTruth, equations: Equations) -> None:
        self._model, self._equations = model, equations
        self._system = sp.Matrix(equations.functions)
        self._slopes = {w: self._system.applyfunc(lambda f, w=w: differentiate(f, w)) for w in model.truth.params}
        self._blocks: list[list[sp.Symbol]] = []
        for w, slopes in self._slopes.items():
            if not slopes.has(w):
                block = next((block for block in self._blocks if not slopes.has(*block)), None)
                self._blocks.append([w]) if block is None else block.append(w)

    def holds(self, point: Point) -> bool:
        """Tell whether a point is proved to lie in the closed domain and to give the true law."""
        truth, density = self._model.truth, self._model.density
        for function in self._equations.functions:
            value = function.xreplace(point)
            if value != 0 and (value.has(sp.nan, sp.zoo) or proved_sign(value) or not Atoms().is_zero(value)):
                return False
        if not truth.allows(point):
            return False
        is_defined = not density.xreplace(point).has(sp.nan, sp.zoo)
        return is_defined and (self._equations.is_complete or self._model.has_true_law(point))

    def sparsest(self, point: Point, *, backwards: bool = False) -> Point:
        """Solve again for each block of parameters that enter linearly, with as many zeros as can be.

        That lowers the rank of each factor of a matrix product to that of the product.
        """
        for block in self._blocks[::-1] if backwards else self._blocks:
            point = self._solved(point | dict.fromkeys(block, sp.S.Zero), block) or point
        return point

    def zeroed(self, point: Point) -> Point:
        """Set to 0 one parameter after another, where a block that enters linearly can make up for it."""
        for w in point:
            moved = point | {w: sp.S.Zero}
            blocks = ([v for v in block if moved[v] != 0] for block in ([], *self._blocks))
            point = next(filter(None, (self._solved(moved, block) for block in blocks)), point)
        return point

    def _solved(self, point: Point, block: list[sp.Symbol]) -> Point | None:
        """Return a point of the fibre that differs from this one in as few parameters of the block as can be."""
        rows = sp.Matrix.hstack(*(self._slopes[w] for w in block), -self._system).xreplace(point)
        if block and all(entry.is_Rational for entry in rows):
            reduced, pivots = rows.rref()
            steps = {block[k]: reduced[row, -1] for row, k in enumerate(pivots) if k < len(block)}
            point = point | {w: point[w] + step for w, step in steps.items()}
        return point if self.holds(point) else None

    def neighbours(self, point: Point) -> list[Point]:
        """Move one parameter to 0, to an end of its range, to the value of another, or to a root of an equation."""
        domain, values = self._model.family.domain, list(dict.fromkeys(point.values()))
        found: list[Point] = []
        for w in point:
            ends = [end for end in domain[w][:2] if end.is_number and end.is_finite]
            targets = dict.fromkeys([sp.S.Zero, *ends, *values, *self._roots(point, w)])
            moved = (point | {w: value} for value in targets if value != point[w])
            found += filter(self.holds, moved)
        return sorted(found, key=self._richness)

    def _roots(self, point: Point, w: sp.Symbol) -> list[sp.Expr]:
        """Return the rational roots of the first equation that one parameter changes."""
        others = {v: value for v, value in point.items() if v != w}
        polys = (sp.numer(sp.together(function.xreplace(others))).as_poly(w) for function in self._equations.functions)
        poly = next((poly for poly in polys if poly is not None and poly.degree() > 0), None)
        return list(poly.ground_roots()) if poly is not None and all(c.is_Rational for c in poly.coeffs()) else []

    def _richness(self, point: Point) -> tuple[int, int]:
        """Return a rough rank of the Fisher matrix, and the number of distinct values. Less is more degenerate."""
        slopes = np.array(sp.Matrix.hstack(*self._slopes.values()).xreplace(point), dtype=float)
        return int(np.linalg.matrix_rank(slopes)), len(set(point.values()))
