"""The geometry of a model from that of its core, by the chain rule. The entries are quick to get, but not shortened."""

from functools import partial
from itertools import combinations_with_replacement, product

import numpy as np
import sympy as sp

from symgeo.families.expectations import is_closed
from symgeo.families.family import Family
from symgeo.geometry import tensors
from symgeo.geometry.evaluation import Quantity, compute
from symgeo.geometry.moments import Geometry
from symgeo.simplify.calculus import KINKS, differentiate
from symgeo.simplify.domain import Point


class Pullback:
    """A family's core at a point: its ``metric`` G, and the ``slopes`` J of its links, in the family's symbols."""

    def __init__(self, family: Family, core: Family, values: Point, point: Point) -> None:
        self._params, self._core, self._values, self._point = family.params, Geometry(core), values, point
        self._slopes = [[differentiate(values[link], p) for p in family.params] for link in core.params]
        self.slopes = sp.Matrix(self._slopes).xreplace(point)
        self.metric = sp.Matrix(self.slopes.rows, self.slopes.rows, self._of_core(tensors.fisher))

    def fisher(self) -> list[sp.Expr]:
        """Return the entries of ``J' G J``."""
        columns, images = self.slopes.T.tolist(), (self.metric * self.slopes).T.tolist()
        result = sp.zeros(len(columns))
        for i, j in combinations_with_replacement(range(result.rows), 2):
            result[i, j] = result[j, i] = sp.Add(*(a * b for a, b in zip(columns[i], images[j], strict=True)))
        return list(result)

    def connection(self, alpha: sp.Expr) -> list[sp.Expr] | None:
        """Return the entries of the alpha-connection: that of the core, and a term in the bending of the links."""
        slopes = np.array(self.slopes)
        symbols = np.reshape(self._of_core(partial(tensors.connection, alpha=alpha)), (len(slopes),) * 3)
        entries = []
        for i, j in product(range(len(self._params)), repeat=2):
            bends = sp.Matrix([differentiate(row[i], self._params[j]) for row in self._slopes]).xreplace(self._point)
            covector = slopes[:, j].dot(np.tensordot(slopes[:, i], symbols, 1)) + np.ravel(self.metric * bends)
            entries.extend(covector.dot(slopes))
        return entries if _is_usable(sp.Tuple(*entries)) else None

    def _of_core(self, formula: Quantity) -> list[sp.Expr]:
        entries = self._core.family.from_user(sp.Tuple(*compute(formula, self._core, {})[0]))
        return list(entries.xreplace(self._values).xreplace(self._point))


def pullback(family: Family, point: Point) -> Pullback | None:
    """Return the core at the point, if the family has one, with smooth links and a metric in closed form."""
    if family.core is None:
        return None
    core, links = family.core
    formulas = {link.name: formula for link, formula in links.items()}
    values = {s: family.from_user(formulas.get(s.name, s)) for s in core.params + core.constants}
    if sp.Tuple(*values.values()).has(*KINKS, sp.floor, sp.ceiling, *family.variables):
        return None
    moving = tuple(s for s, value in values.items() if not value.free_symbols.isdisjoint(family.params))
    factors = Pullback(family, core.rebuilt(params=moving), values, point)
    return factors if _is_usable(sp.Tuple(*factors.metric, *factors.slopes)) else None


def _is_usable(entries: sp.Tuple) -> bool:
    return is_closed(entries) and not entries.has(sp.nan, sp.zoo)
