"""Watanabe's expansion of the free energy."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_expression
from symgeo.reading.types import ExprLike
from symgeo.singular.charts.standard_form import StandardForm
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.result import ModelCoefficient
from symgeo.singular.selection.coefficients import as_result

Coefficient = LearningCoefficient | StandardForm | Sequence[ExprLike]


@dataclass(frozen=True, repr=False)
class FreeEnergy(Displayed):
    """Two approximations of minus the log marginal likelihood. Smaller is better.

    Attributes
    ----------
    value : Expr
        ``-log_likelihood + lambda*log(n) - (m - 1)*log(log(n))``.
    bic : Expr or None
        ``-log_likelihood + d*log(n)/2``, which is half the usual BIC; None if the number d of parameters is not known.
    """

    value: sp.Expr
    bic: sp.Expr | None

    def __float__(self) -> float:
        return float(self.value)

    def _title(self) -> str:
        return "Free energy, up to a bounded term"

    def _rows(self) -> Sequence[Row]:
        named = [("free energy", self.value), ("by BIC", self.bic)]
        return [Row(key, float(value) if value.is_number else value) for key, value in named if value is not None]


def free_energy(
    coefficient: Coefficient, n: ExprLike = "n", *, log_likelihood: ExprLike = 0, dimension: int | None = None
) -> FreeEnergy:
    """Return ``-log_likelihood + lambda*log(n) - (m - 1)*log(log(n))``, beside what BIC puts in its place.

    Parameters
    ----------
    coefficient : LearningCoefficient, StandardForm or (lambda, m)
        Bounds and estimates are refused. A local coefficient gives the free energy of a neighbourhood of its point.
    n : number or symbol
        The size of the sample, 3 or more.
    log_likelihood : number or symbol
        Its maximum over the model.
    dimension : int, optional
        The number of parameters, for BIC. The result of a `Model` and a `StandardForm` know it.

    Examples
    --------
    >>> free_energy(("1/2", 2), dimension=2)
    Free energy, up to a bounded term
      free energy  log(n)/2 - log(log(n))
      by BIC       log(n)
    """
    result = as_result(coefficient, "the coefficient")
    value, multiplicity = result.value, result.multiplicity
    if value is None or multiplicity is None:
        raise SymgeoError(f"Only the bounds {result.bounds} are proved. Raise timeout=, or pass (lambda, m) yourself.")
    size, fit = read_size(n), read_expression(log_likelihood, what="log_likelihood")
    if dimension is None and isinstance(coefficient, ModelCoefficient | StandardForm):
        dimension = len(coefficient.at if isinstance(coefficient, ModelCoefficient) else coefficient.variables)
    if dimension is not None and not (isinstance(dimension, numbers.Integral) and int(dimension) >= 0):
        raise SymgeoError(f"dimension is {dimension!r}. Give the number of parameters.")
    bic = None if dimension is None else sp.Rational(dimension, 2) * sp.log(size) - fit
    return FreeEnergy(value * sp.log(size) - (multiplicity - 1) * sp.log(sp.log(size)) - fit, bic)


def read_size(n: Any) -> sp.Expr:
    size = read_expression(n, what="n")
    if size.is_number and not (size.is_finite and size >= 3):
        raise SymgeoError(f"n is {size}. Give the size of the sample, 3 or more.")
    return size
