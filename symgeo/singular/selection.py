"""Watanabe's expansion of the free energy, and Drton and Plummer's singular BIC."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import mpmath
import sympy as sp

from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_expression, read_expressions, read_timeout
from symgeo.reading.types import ExprLike
from symgeo.singular.charts.standard_form import StandardForm
from symgeo.singular.coefficient.learning_coefficient import resolve
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.coefficient import resolve_model
from symgeo.singular.from_model.result import ModelCoefficient
from symgeo.singular.monte_carlo.estimate import EstimatedCoefficient

Pair = tuple[sp.Expr, int]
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


@dataclass(frozen=True, repr=False)
class SingularBIC(Displayed):
    """Approximate log marginal likelihoods of nested models. Larger is better.

    Attributes
    ----------
    scores, bic : tuple of float
        Singular BIC, and ``log_likelihood - d*log(n)/2``, where d is the dimension of the model as a set of laws.
    best, best_by_bic : int
        The index of the model that each picks.
    probabilities : tuple of float
        The approximate posterior probabilities of the models.
    coefficients : tuple of tuple
        ``coefficients[i][j]`` is (lambda, m) of model i at a truth in model j. Pass it to later calls to save time.
    """

    scores: tuple[float, ...]
    bic: tuple[float, ...]
    best: int
    best_by_bic: int
    probabilities: tuple[float, ...]
    coefficients: tuple[tuple[Pair, ...], ...]

    def _title(self) -> str:
        return "Singular BIC"

    def _rows(self) -> Sequence[Row]:
        return [
            Row("best", self.best),
            Row("scores", [round(score, 2) for score in self.scores]),
            Row("probabilities", [round(share, 3) for share in self.probabilities]),
            Row("best by BIC", self.best_by_bic),
            Row("BIC", [round(score, 2) for score in self.bic]),
        ]


def free_energy(
    coefficient: Coefficient, n: ExprLike = "n", *, log_likelihood: ExprLike = 0, dimension: int | None = None
) -> FreeEnergy:
    """Return ``-log_likelihood + lambda*log(n) - (m - 1)*log(log(n))``, beside what BIC puts in its place.

    Parameters
    ----------
    coefficient : LearningCoefficient, StandardForm or (lambda, m)
        Bounds and estimates are refused.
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
    value, multiplicity = _proved_pair(coefficient, "the coefficient")
    size, fit = _read_size(n), read_expression(log_likelihood, what="log_likelihood")
    if dimension is None and isinstance(coefficient, ModelCoefficient | StandardForm):
        dimension = len(coefficient.at if isinstance(coefficient, ModelCoefficient) else coefficient.variables)
    if dimension is not None and not (isinstance(dimension, numbers.Integral) and int(dimension) >= 0):
        raise SymgeoError(f"dimension is {dimension!r}. Give the number of parameters.")
    bic = None if dimension is None else sp.Rational(dimension, 2) * sp.log(size) - fit
    return FreeEnergy(value * sp.log(size) - (multiplicity - 1) * sp.log(sp.log(size)) - fit, bic)


def singular_bic(
    log_likelihoods: Any, n: Any, coefficients: Any, *, prior: Any = None, timeout: float | None = 60
) -> SingularBIC:
    """Score nested models by Drton and Plummer's singular BIC.

    With ``L[i][j] = exp(log_likelihoods[i]) * log(n)**(m - 1) / n**lambda``, where (lambda, m) belong to model i at a
    generic truth in model j, the scores are the logarithms of the positive solution S of
    ``S[i] = sum(L[i][j]*S[j]*prior[j] for j <= i) / sum(S[j]*prior[j] for j <= i)``.

    Parameters
    ----------
    log_likelihoods : list of float
        The maximised log-likelihoods, from the smallest model to the largest.
    n : int
        The size of the sample, 3 or more.
    coefficients : function of (i, j), or rows
        For each j <= i, one of: a K, which is resolved at the origin; ``(model, at, ...)``, which is resolved at each
        point given, and the worst counts; a proved result; or a pair (lambda, m). Bounds are refused.
    prior : list of float, optional
        The prior weights of the models. They are equal by default.
    timeout : float or None
        Seconds for each coefficient.

    Examples
    --------
    >>> from symgeo.builders import reduced_rank
    >>> result = singular_bic([-130.0, -110.0, -109.5], 40, lambda i, j: reduced_rank(2, 2, i, true_rank=j))
    >>> result.best, result.coefficients[2]
    (1, ((3/2, 1), (2, 2), (2, 1)))
    """
    fits, size, seconds = _read_numbers(log_likelihoods, "log_likelihoods"), _read_size(n), read_timeout(timeout)
    weights = [1.0] * len(fits) if prior is None else _read_numbers(prior, "prior")
    if not size.is_number:
        raise SymgeoError(f"n is {size}. Give the size of the sample as a number.")
    if len(weights) != len(fits) or min(weights) <= 0:
        raise SymgeoError(f"prior needs one positive weight for each of the {len(fits)} models.")
    table = tuple(tuple(_entry(coefficients, i, j, seconds) for j in range(i + 1)) for i in range(len(fits)))
    log_n = math.log(size)
    terms = [
        [fit - float(value) * log_n + (multiplicity - 1) * math.log(log_n) for value, multiplicity in row]
        for fit, row in zip(fits, table, strict=True)
    ]
    scores = _solve(terms, weights)
    bic = [fit - float(row[-1][0]) * log_n for fit, row in zip(fits, table, strict=True)]
    shares = [weight * math.exp(score - max(scores)) for weight, score in zip(weights, scores, strict=True)]
    by_bic = [score + math.log(weight) for weight, score in zip(weights, bic, strict=True)]
    probabilities = tuple(share / sum(shares) for share in shares)
    return SingularBIC(tuple(scores), tuple(bic), _best(shares), _best(by_bic), probabilities, table)


def _best(scores: list[float]) -> int:
    return scores.index(max(scores))


def _solve(terms: list[list[float]], weights: list[float]) -> list[float]:
    """Solve S**2 + b*S - c = 0 for each model in turn. Unlike floats, mpmath's numbers hold exp(-10**6)."""
    context = mpmath.MPContext()
    context.dps = 40
    masses: list[Any] = []
    for row, weight in zip(terms, weights, strict=True):
        *smaller, own = map(context.exp, row)
        b = context.fsum(masses) / weight - own
        c = context.fdot(smaller, masses) / weight
        root = context.sqrt(b**2 + 4 * c)
        masses.append(weight * (2 * c / (root + b) if b > 0 else (root - b) / 2))
    return [float(context.log(mass / weight)) for mass, weight in zip(masses, weights, strict=True)]


def _entry(coefficients: Any, i: int, j: int, seconds: float) -> Pair:
    what = f"the coefficient of model {i} at a truth in model {j}"
    if callable(coefficients):
        entry = coefficients(i, j)
    else:
        try:
            entry = coefficients[i, j] if isinstance(coefficients, Mapping) else coefficients[i][j]
        except (LookupError, TypeError):
            raise SymgeoError(f"Cannot find {what}. Give a function of (i, j), or rows with j = 0, ..., i.") from None
    if isinstance(entry, tuple | list) and len(entry) > 1 and hasattr(entry[0], "_family"):
        pairs = [_proved_pair(resolve_model(entry[0]._family, at, timeout=seconds), what) for at in entry[1:]]
        return min(pairs, key=lambda pair: (pair[0], -pair[1]))
    if isinstance(entry, str | sp.Expr | int):
        K = read_expression(entry, what=what)
        return (sp.S.Zero, 1) if K == 0 else _proved_pair(resolve(K, timeout=seconds) if K.free_symbols else K, what)
    return _proved_pair(entry, what)


def _proved_pair(given: Any, what: str) -> Pair:
    if isinstance(given, EstimatedCoefficient):
        raise SymgeoError(f"Cannot use an estimate as {what}. To use its numbers all the same, pass (lambda, m).")
    if isinstance(given, StandardForm):
        return given.learning_coefficient, given.multiplicity
    if isinstance(given, LearningCoefficient):
        if given.value is None or given.multiplicity is None:
            raise SymgeoError(
                f"Only the bounds {given.bounds} are proved for {what}. Raise timeout=, or pass (lambda, m) yourself."
            )
        return given.value, given.multiplicity
    pair = read_expressions(given, what=what) if isinstance(given, tuple | list) else []
    if len(pair) != 2 or pair[0].is_negative or not (pair[1].is_Integer and pair[1] > 0 and pair[0].is_comparable):
        raise SymgeoError(f"Cannot use {given!r} as {what}. Give a proved result, or (lambda, m) such as ('3/4', 1).")
    return pair[0], int(pair[1])


def _read_size(n: Any) -> sp.Expr:
    size = read_expression(n, what="n")
    if size.is_number and not (size.is_finite and size >= 3):
        raise SymgeoError(f"n is {size}. Give the size of the sample, 3 or more.")
    return size


def _read_numbers(values: Any, what: str) -> list[float]:
    found = read_expressions(values, what=what)
    if not found or not all(value.is_number and value.is_finite for value in found):
        raise SymgeoError(f"Cannot read {what}: give one finite number for each model.")
    return [float(value) for value in found]
