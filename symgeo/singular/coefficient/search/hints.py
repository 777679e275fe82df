"""Guesses that help to pose an expanded K. Whatever comes of them is checked when the problem is posed."""

import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.heuristics.squares import as_sum_of_squares
from symgeo.algebra.polynomials import factors, ring, substitute, to_polynomial, variables_of, widen
from symgeo.runtime.deadline import Deadline, suppress_refusal
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.witnesses.estimating import SumOfSquares


class SquareFinder:
    """Looks for sums of squares, for `seconds` each, and remembers what it found and what it did not."""

    def __init__(self, dimension: int, deadline: Deadline) -> None:
        self.dimension, self.deadline, self.seconds = dimension, deadline, 0.3
        self._found: dict[str, SumOfSquares] = {}
        self.failed: set[str] = set()

    def find(self, used: dict[str, SumOfSquares], poly: fmpq_mpoly) -> SumOfSquares | None:
        """Return the squares, and note them in `used`."""
        text = str(poly)
        if text not in self._found and text not in self.failed:
            size = min(poly.context().nvars(), max(self.dimension, max(variables_of(poly)) + 1))
            plain = poly.project_to_context(ring(size))
            if found := as_sum_of_squares(plain, self.deadline.within(self.seconds)):
                self._found[text] = found
            else:
                self.failed.add(text)
        if text not in self._found:
            return None
        used[text] = self._found[text]
        return [(c, widen(f, poly.context().nvars())) for c, f in used[text]]

    def retry(self, seconds: float) -> bool:
        """Allow more time from now on. Return whether there is anything to try again."""
        anything, self.seconds = bool(self.failed), seconds
        self.failed = set()
        return anything


def vanishing_factors(statement: Statement) -> list[fmpq_mpoly]:
    """Return the polynomial factors of K, about its rational point, that vanish there."""
    variables, polys = statement.variables, []
    shift = {
        i: to_polynomial(variables[i] + value, variables) for i, value in enumerate(statement.point or ()) if value
    }
    for factor in (factor for summand in statement.summands for factor in sp.Mul.make_args(summand)):
        with suppress_refusal():
            poly = substitute(to_polynomial(factor.as_base_exp()[0], variables), shift)
            polys += [f for f, _ in factors(poly) if statement.point is None or f(*[0] * len(variables)) == 0]
    return polys
