"""Integrals along straight chords by adaptive quadrature, which sees what a solver's steps may jump over."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.quadrature.evaluation import tabulate
from symgeo.quadrature.formula import Formula


class Chords:
    """Functions of the parameters, along chords on which each of ``limits`` must keep its sign."""

    def __init__(self, params: Sequence[sp.Symbol], functions: Sequence[sp.Expr], limits: Sequence[sp.Expr]) -> None:
        s = sp.Dummy("s", real=True)
        start, end = (sp.symbols(f"{name}:{len(params)}", cls=sp.Dummy, real=True) for name in "pq")
        if len(params) == 1:  # the parameter itself keeps more digits than a share of a long way
            place, span, width = {params[0]: s}, (s, start[0], end[0]), end[0] - start[0]
        else:
            place = {theta: p * (1 - s) + q * s for theta, p, q in zip(params, start, end, strict=True)}
            span, width = (s, 0, 1), sp.S.One
        signs = [sp.sign(limit.xreplace(place), evaluate=False) for limit in limits if limit.free_symbols]
        integrals = [sp.Integral(f, span) for f in (*(f.xreplace(place) for f in functions), *signs)]
        self._count, self._means = len(functions), Formula([i / width for i in integrals], [*start, *end])

    def means(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return the mean of each function on the chord between each pair of rows, which must differ."""
        means, troubles = tabulate(self._means, [*starts.T, *ends.T])
        if np.any(np.abs(means[self._count :]) < 1 - 1e-11):
            raise SymgeoError(
                "The path between these points leaves the domain, or crosses a value at which the density jumps. "
                "Choose points on the same side."
            )
        if troubles:
            raise SymgeoError("The Fisher information is infinite or undefined between these points. Choose others.")
        return means[: self._count]
