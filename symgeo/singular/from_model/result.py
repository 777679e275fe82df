"""The result of `Model.learning_coefficient`."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import sympy as sp

from symgeo.display import Row, latex_text
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import OutOfTime, call_with_limit, read_timeout
from symgeo.singular.coefficient.record import ProofRecord
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.budget import Result
from symgeo.singular.from_model.kullback_leibler import taylor_polynomial
from symgeo.singular.from_model.true_point import ModelAtTruth

Scope = Literal["local", "global"]

_MAX_ORDER = 60
_SECONDS_TO_SHOW = 3
_MAX_TERMS_SHOWN = 40


@dataclass(frozen=True, repr=False, kw_only=True)
class ModelCoefficient(LearningCoefficient):
    """The learning coefficient of a model at a true parameter, with what lies behind it.

    Attributes
    ----------
    at : dict
        The true parameter. For a global result it is the worst point found with the same law, and it attains the value
        if there is one. The other attributes describe this point.
    scope : {"local", "global"}
        Whether the value belongs to a neighbourhood of the point, or is the least over all points with its law.
    generators : tuple of Expr
        Functions whose squares add up to within constant factors of K near the point. When the result has no
        certificate, they may be only some of them.
    fisher_rank : int or None
        The rank of the Fisher matrix, or None if it was not found.
    unidentifiable : tuple of Matrix
        A basis of its kernel: the directions in which the density does not change to first order.

    Examples
    --------
    >>> import symgeo
    >>> result = symgeo.Model("exp(-(x - a*b)^2/2)/sqrt(2*pi)").learning_coefficient({"a": 0, "b": 0})
    >>> tuple(result), result.generators, result.fisher_rank, result.taylor(4)
    ((1/2, 2), (a*b,), 0, a**2*b**2/2)
    """

    at: dict[sp.Symbol, sp.Expr] = field(hash=False)
    generators: tuple[sp.Expr, ...]
    fisher_rank: int | None
    unidentifiable: tuple[sp.ImmutableMatrix, ...]
    scope: Scope = "local"
    _order: int = field(default=4, compare=False)
    _steps: tuple[str, ...] = field(compare=False)
    _model: ModelAtTruth = field(compare=False)
    _expansions: dict[int, sp.Expr] = field(default_factory=dict, compare=False)

    def taylor(self, order: int | None = None, *, timeout: float | None = 60) -> sp.Expr:
        """Return the Taylor polynomial of ``K = E_truth[log(truth/model)]`` about the point.

        ``order`` is its total degree, by default the one given to `Model.learning_coefficient`. Coefficients with no
        closed form are floats, from quadrature. The expansion is for reading: the proof does not use it.
        """
        order = self._order if order is None else read_order(order)
        if order not in self._expansions:
            polynomial = call_with_limit(read_timeout(timeout), taylor_polynomial, self._model, order)
            self._expansions[order] = self._model.family.to_user(polynomial)
        return self._expansions[order]

    def explain(self, latex: bool = False, **options: Any) -> str:
        """Return the steps from the density to its generators, and then those of their resolution."""
        lines = [*self._steps, "Generators: " + ", ".join(map(str, self.generators))]
        rest = super().explain(latex=latex, **options) if self._record is not None else ""
        if latex:
            return "\\begin{array}{l}\n" + " \\\\\n".join([*map(latex_text, lines), rest]) + "\n\\end{array}"
        return "\n".join([*lines, rest])

    def _proof(self) -> ProofRecord:
        if self._record is None:
            raise SymgeoError("This result rests on steps that no certificate covers. explain() lists them.")
        return super()._proof()

    def _rows(self) -> Sequence[Row]:
        return [
            *super()._rows(),
            Row("at" if self.scope == "local" else "worst point", self.at),
            Row("generators", self.generators),
            Row(f"K to order {self._order}", self._shown_expansion()),
            Row("Fisher rank", self.fisher_rank),
            Row("unidentifiable", [tuple(direction) for direction in self.unidentifiable]),
        ]

    def _shown_expansion(self) -> Any:
        try:
            polynomial = self.taylor(timeout=_SECONDS_TO_SHOW)
        except OutOfTime:
            return "slow to derive; call taylor()"
        except SymgeoError as error:
            return f"none. {error}"
        count = len(sp.Add.make_args(polynomial))
        return polynomial if count <= _MAX_TERMS_SHOWN else f"{count} terms; call taylor()"


def regular(rank: int) -> LearningCoefficient:
    """Return the coefficient of a sum of so many squares of coordinates."""
    return LearningCoefficient(sp.Rational(rank, 2), 1, (sp.Rational(rank, 2),) * 2)


def of_sum(parts: Sequence[LearningCoefficient]) -> LearningCoefficient:
    """Return the coefficient of a sum of functions in separate variables."""
    lower, upper = (sp.Add(*(part.bounds[end] for part in parts)) for end in (0, 1))
    if not all(part.exact for part in parts):
        return LearningCoefficient(None, None, (lower, upper))
    return LearningCoefficient(lower, 1 + sum((part.multiplicity or 1) - 1 for part in parts), (lower, upper))


def with_value(result: Result, proved: LearningCoefficient) -> Result:
    """Put into a result a value that was proved in another way, which has no certificate."""
    value, multiplicity = proved
    return replace(result, value=value, multiplicity=multiplicity, bounds=proved.bounds, notes=(), _record=None)


def badness(result: LearningCoefficient) -> tuple[sp.Expr, bool, int]:
    """Return a key that sorts the result with the worst proved singularity first."""
    return result.bounds[1], not result.exact, -(result.multiplicity or 0)


def strength(bound: LearningCoefficient) -> tuple[sp.Expr, float]:
    """Return a key that sorts lower bounds, with the one that says most last."""
    return bound.bounds[0], -(bound.multiplicity or math.inf)


def least(results: Sequence[Result]) -> Result:
    """Return the result for a union of parts, each of which has one. It is that of the worst part, if that is known."""
    worst = min(results, key=badness)
    rivals = [result for result in results if not result.exact and result.bounds[0] <= worst.bounds[1]]
    if not rivals:
        return worst
    bounds = min(result.bounds[0] for result in results), worst.bounds[1]
    notes = tuple(dict.fromkeys(note for result in rivals for note in result.notes))
    interrupted = any(result.interrupted for result in results)
    return replace(
        worst, value=None, multiplicity=None, bounds=bounds, notes=notes, interrupted=interrupted, _record=None
    )


def read_scope(scope: Any) -> Scope:
    if not isinstance(scope, str) or scope not in ("local", "global"):
        raise SymgeoError(f"scope is {scope!r}. Give 'local' or 'global'.")
    return "local" if scope == "local" else "global"


def read_order(order: Any) -> int:
    if isinstance(order, bool) or not isinstance(order, numbers.Integral) or not 2 <= int(order) <= _MAX_ORDER:
        raise SymgeoError(f"order is {order!r}. Give the degree of the expansion, an integer from 2 to {_MAX_ORDER}.")
    return int(order)
