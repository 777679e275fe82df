"""Drton and Plummer's singular BIC, for models in any partial order, with exact coefficients or bounds."""

import math
import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError, SymgeoWarning
from symgeo.reading.expressions import read_expressions
from symgeo.runtime.deadline import read_timeout
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.result import Scope, read_scope
from symgeo.singular.selection.coefficients import CoefficientLike, coefficient_of
from symgeo.singular.selection.energy import read_size

Order = Iterable[tuple[int, int]] | Callable[[int, int], bool]
TableEntry = tuple[sp.Expr, int] | LearningCoefficient | None

MAX_MODELS = 1_000


@dataclass(frozen=True, repr=False)
class SingularBIC(Displayed):
    """Approximate log marginal likelihoods of models. Larger is better.

    Attributes
    ----------
    best : int or None
        The index of the model that singular BIC picks; None if that depends on coefficients that are only bounded.
    possible : tuple of int
        The models that the bounds do not rule out. With exact coefficients it holds `best` alone.
    scores, probabilities : tuple of float
        Singular BIC, and the approximate posterior probabilities. Where a coefficient is only bounded they use its
        upper bound, as Drton and Plummer do.
    score_bounds : tuple of tuple
        An interval for each score, over all coefficients within their bounds. Those count with multiplicity 1.
    bic : tuple of float
        ``log_likelihood - d*log(n)/2``, where d is the dimension of the model as a set of laws.
    best_by_bic : int
    coefficients : tuple of tuple
        ``coefficients[i][j]`` belongs to model i at a truth in model j: (lambda, m), or a result with bounds, or None
        if j is no submodel of i. Pass it to later calls to save time.
    """

    scores: tuple[float, ...]
    bic: tuple[float, ...]
    best: int | None
    best_by_bic: int
    probabilities: tuple[float, ...]
    coefficients: tuple[tuple[TableEntry, ...], ...]
    score_bounds: tuple[tuple[float, float], ...]
    possible: tuple[int, ...]

    @property
    def decided(self) -> bool:
        """Whether the choice is the same for all coefficients within their bounds."""
        return self.best is not None

    def _title(self) -> str:
        return "Singular BIC"

    def _name(self, index: int) -> Any:
        return index

    def _rows(self) -> Sequence[Row]:
        choice = (
            f"undecided among {list(map(self._name, self.possible))}" if self.best is None else self._name(self.best)
        )
        is_exact = all(low == high for low, high in self.score_bounds)
        intervals = [(round(low, 2), round(high, 2)) for low, high in self.score_bounds]
        return [
            Row("best", choice),
            Row("scores" if is_exact else "scores at upper bounds", [round(score, 2) for score in self.scores]),
            Row("probabilities", [round(p, 3) for p in self.probabilities]) if is_exact else Row("ranges", intervals),
            Row("best by BIC", self._name(self.best_by_bic)),
            Row("BIC", [round(score, 2) for score in self.bic]),
        ]


def singular_bic(
    log_likelihoods: ArrayLike,
    n: int,
    coefficients: Callable[[int, int], CoefficientLike]
    | Sequence[Sequence[CoefficientLike | None]]
    | Mapping[tuple[int, int], CoefficientLike],
    *,
    order: Order | None = None,
    scope: Scope = "global",
    prior: ArrayLike | None = None,
    timeout: float | None = 60,
) -> SingularBIC:
    """Score models by Drton and Plummer's singular BIC.

    With ``L[i][j] = exp(log_likelihoods[i]) * log(n)**(m - 1) / n**lambda``, where (lambda, m) belong to model i at a
    generic truth in model j, the scores are the logarithms of the positive solution S of
    ``S[i] = sum(L[i][j]*S[j]*prior[j]) / sum(S[j]*prior[j])``, with sums over i and its submodels j.

    Parameters
    ----------
    log_likelihoods : list of float
        The maximised log-likelihoods.
    n : int
        The size of the sample, 3 or more.
    coefficients : function of (i, j), rows, or dict
        For i and each submodel j, one of: a K; ``(model, at, ...)``, with points that give the truth; a result, which
        may be bounds; or a pair (lambda, m), which is taken on trust.
    order : pairs (j, i), or function of (j, i), optional
        Which models j lie within which models i. What follows is added. By default each lies within the next.
    scope : {"global", "local"}
        The criterion needs the least coefficient over all parameters that give the truth. So a K, a model or a local
        result is resolved over all of those. With "local", the values at the origin or at the given points are used.
    prior : list of float, optional
        The prior weights of the models. They are equal by default.
    timeout : float or None
        Seconds for each coefficient.

    Returns
    -------
    SingularBIC

    Warns
    -----
    SymgeoWarning
        If bounds on the coefficients leave the choice open.

    Examples
    --------
    >>> from symgeo.builders import reduced_rank
    >>> result = singular_bic([-130.0, -110.0, -109.5], 40, lambda i, j: reduced_rank(2, 2, i, true_rank=j))
    >>> result.best, result.coefficients[2]
    (1, ((3/2, 1), (2, 2), (2, 1)))
    """
    fits, size = _read_numbers(log_likelihoods, "log_likelihoods"), read_size(n)
    if not size.is_number:
        raise SymgeoError(f"n is {size}. Give the size of the sample as a number.")
    log_prior, within = read_log_prior(prior, len(fits)), read_submodels(order, len(fits))
    table = resolved(coefficients, within, read_scope(scope), read_timeout(timeout))
    result = scored(fits, float(size), table, log_prior)
    warn_if_undecided(result)
    return result


def warn_if_undecided(result: SingularBIC) -> None:
    if not result.decided:
        rivals = list(map(result._name, result.possible))
        message = (
            f"Some coefficients are only bounded, which leaves the choice among {rivals} open. Raise timeout=, or pass "
            "scope='local' to use the values at the given points."
        )
        warnings.warn(message, SymgeoWarning, stacklevel=3)


def read_log_prior(prior: Any, count: int) -> list[float]:
    weights = [1.0] * count if prior is None else _read_numbers(prior, "prior")
    if len(weights) != count or min(weights) <= 0:
        raise SymgeoError(f"prior needs one positive weight for each of the {count} models.")
    return list(map(math.log, weights))


def read_submodels(order: Any, count: int) -> list[list[int]]:
    """Return, for each model, the models within it, itself included."""
    if count > MAX_MODELS:
        raise SymgeoError(f"There are {count:,} models; the limit is {MAX_MODELS:,}. Compare fewer.")
    if callable(order):
        order = [(j, i) for j in range(count) for i in range(count) if order(j, i)]
    pairs = zip(range(count), range(1, count), strict=False) if order is None else order
    inside = np.eye(count, dtype=bool)
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        ends = list(pair) if isinstance(pair, Iterable) else []
        if len(ends) != 2 or not all(isinstance(end, numbers.Integral) and 0 <= int(end) < count for end in ends):
            raise SymgeoError(f"order holds {pair!r}. Give pairs (smaller, larger) of indices from 0 to {count - 1}.")
        inside[int(ends[1]), int(ends[0])] = True
    for k in range(count):
        inside[inside[:, k]] |= inside[k]
    if len(circle := np.argwhere(np.triu(inside & inside.T, 1))):
        raise SymgeoError(
            f"By order=, models {circle[0, 0]} and {circle[0, 1]} lie within each other. Keep one of them."
        )
    return [np.flatnonzero(row).tolist() for row in inside]


def resolved(
    coefficients: Any, within: list[list[int]], scope: Scope, seconds: float
) -> list[dict[int, LearningCoefficient]]:
    def entry(i: int, j: int) -> LearningCoefficient:
        what = f"the coefficient of model {i} at a truth in model {j}"
        if callable(coefficients):
            given = coefficients(i, j)
        else:
            try:
                given = coefficients[i, j] if isinstance(coefficients, Mapping) else coefficients[i][j]
            except (LookupError, TypeError):
                raise SymgeoError(
                    f"Cannot find {what}. Give a function of (i, j), or rows indexed by i and j."
                ) from None
        result = coefficient_of(given, scope, seconds, what)
        if result.interrupted:
            raise KeyboardInterrupt
        if result.bounds[1] == sp.oo:
            raise SymgeoError(
                f"Only the bounds {result.bounds} are proved for {what}. Raise timeout=, or pass (lambda, m)."
            )
        return result

    return [{j: entry(i, j) for j in submodels} for i, submodels in enumerate(within)]


def scored(
    fits: list[float], n: float, table: list[dict[int, LearningCoefficient]], log_prior: list[float]
) -> SingularBIC:
    def terms(i: int, end: int) -> dict[int, float]:
        penalties = {j: float(c.bounds[end]) * math.log(n) for j, c in table[i].items()}
        return {
            j: fits[i] - penalties[j] + ((c.multiplicity or 1) - 1) * math.log(math.log(n)) for j, c in table[i].items()
        }

    scores, bounds = [0.0] * len(fits), [(0.0, 0.0)] * len(fits)
    for i in sorted(range(len(fits)), key=lambda i: len(table[i])):  # submodels come first
        scores[i] = _score(i, terms(i, 1), list(zip(scores, scores, strict=True)), log_prior)
        low = _score(i, terms(i, 1), [(high, low) for low, high in bounds], log_prior)
        bounds[i] = low, _score(i, terms(i, 0), bounds, log_prior)
    lows, highs = np.transpose(bounds) + log_prior
    leader = int(lows.argmax())
    possible = tuple(i for i in range(len(fits)) if i == leader or highs[i] > lows[leader])
    bic = [fit - float(row[i].bounds[1]) * math.log(n) for i, (fit, row) in enumerate(zip(fits, table, strict=True))]
    return SingularBIC(
        scores=tuple(scores),
        bic=tuple(bic),
        best=leader if len(possible) == 1 else None,
        best_by_bic=int(np.add(bic, log_prior).argmax()),
        probabilities=tuple(softmax(np.add(scores, log_prior)).tolist()),
        coefficients=tuple(tuple(_plain(row.get(j)) for j in range(max(row) + 1)) for row in table),
        score_bounds=tuple(bounds),
        possible=possible,
    )


def _score(i: int, terms: dict[int, float], scores: list[tuple[float, float]], log_prior: list[float]) -> float:
    """Solve for the score of model i, which is a weighted mean of its terms. All is in logarithms.

    A submodel weighs in with the second of its two scores if its term raises the mean, and else with the first. So
    intervals give the largest solution, and reversed intervals the smallest.
    """

    def excess(score: float) -> float:
        weights = [log_prior[j] + (score if j == i else scores[j][term > score]) for j, term in terms.items()]
        shares = np.subtract(weights, max(weights))
        return float(logsumexp(shares + np.subtract(list(terms.values()), score)) - logsumexp(shares))

    low, high = min(terms.values()), max(terms.values())
    return low if excess(low) <= 0 else high if excess(high) >= 0 else float(brentq(excess, low, high))


def _plain(result: LearningCoefficient | None) -> TableEntry:
    if result is None:
        return None
    return (
        (result.bounds[0], result.multiplicity)
        if result.multiplicity
        else LearningCoefficient(None, None, result.bounds)
    )


def _read_numbers(values: Any, what: str) -> list[float]:
    found = read_expressions(values, what=what)
    if not found or not all(value.is_number and value.is_finite for value in found):
        raise SymgeoError(f"Cannot read {what}: give one finite number for each model.")
    return [float(value) for value in found]
