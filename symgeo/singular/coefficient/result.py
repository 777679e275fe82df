"""The result of `learning_coefficient`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import sympy as sp

from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.singular.coefficient import certificate
from symgeo.singular.coefficient.proof.posing import K_NEGATIVE
from symgeo.singular.coefficient.record import ProofRecord
from symgeo.singular.coefficient.witnesses.forms import constants_of
from symgeo.singular.coefficient.wording import Line, as_number

if TYPE_CHECKING:
    from symgeo.singular.coefficient.explanation import ProofStep


@dataclass(frozen=True, repr=False)
class LearningCoefficient(Displayed):
    """A learning coefficient with its multiplicity, or proved bounds on it.

    The prior volume of ``K < t`` is of order ``t**value * log(1/t)**(multiplicity - 1)`` as t tends to 0.
    ``lam, m = result`` unpacks the value and the multiplicity.

    Attributes
    ----------
    value : sympy.Rational or None
        The learning coefficient, if it is proved. If the prior has symbolic exponents, it is a piecewise function of
        them, and so may the multiplicity and the bounds be.
    multiplicity : int or None
        The order of the pole, if it is proved.
    bounds : tuple
        Proved lower and upper bounds on the value; equal when the result is exact. The upper one may be ``oo``.
    notes : tuple of str
        Why the result is not exact.
    interrupted : bool
        Whether Ctrl-C ended the search.

    Examples
    --------
    >>> import symgeo
    >>> result = symgeo.learning_coefficient("x^2*y^2")
    >>> tuple(result), result.exact, result.bounds
    ((1/2, 2), True, (1/2, 1/2))
    """

    value: sp.Rational | None
    multiplicity: int | None
    bounds: tuple[sp.Expr, sp.Expr]
    notes: tuple[str, ...] = ()
    interrupted: bool = False
    _record: ProofRecord | list[ProofRecord] | None = field(default=None, compare=False)

    @property
    def exact(self) -> bool:
        """Whether the value and the multiplicity are proved."""
        return self.value is not None

    def __iter__(self) -> Iterator[sp.Rational | int | None]:
        return iter((self.value, self.multiplicity))

    def explain(self, latex: bool = False, *, max_steps: int = 200) -> str:
        """Return the proof as indented text.

        Parameters
        ----------
        latex : bool, optional
            Return LaTeX for math mode instead.
        max_steps : int, optional
            The number of steps to show.

        Examples
        --------
        >>> import symgeo
        >>> symgeo.learning_coefficient("x^2*y^4").explain().splitlines()[2]
        'Result: lambda = 1/4, multiplicity 1.'
        """
        from symgeo.singular.coefficient.explanation import explain

        if type(max_steps) is not int or max_steps < 0:
            raise SymgeoError("max_steps must be a whole number, such as 200.")
        if not isinstance(self._record, list):
            return explain([self._proof()], [], latex, max_steps)
        heading: list[Line] = [
            [sp.Symbol("lambda"), " = " if self.exact else " >= ", self.bounds[0]],
            ["Each proof is shown for one sample of the exponents, and holds on a range around it."],
        ]
        return explain(self._record, heading, latex, max_steps)

    def certificate(self) -> str:
        """Return the proof as JSON text, which `symgeo.verify_certificate` replays.

        Examples
        --------
        >>> import symgeo
        >>> text = symgeo.learning_coefficient("x^2*y^4").certificate()
        >>> symgeo.verify_certificate(text).value
        1/4
        """
        if not isinstance(self._record, list):
            return certificate.write(self._proof())
        if not self.exact:
            raise SymgeoError("Only a whole phase diagram has a certificate. Narrow the range of the exponents.")
        return certificate.write_phases(self._record)

    def proof_tree(self) -> "ProofStep":
        """Return the first step of the proof, which has a ``label``, ``bounds``, ``multiplicity`` and ``children``.

        Subproblems that differ only by a renaming are the same object.

        Examples
        --------
        >>> import symgeo
        >>> symgeo.learning_coefficient("x^2*y^2").proof_tree().multiplicity
        2
        """
        from symgeo.singular.coefficient.explanation import proof_tree

        return proof_tree(self._proof())

    def _title(self) -> str:
        return "Learning coefficient" if self.exact else "Bounds on the learning coefficient"

    def _rows(self) -> Sequence[Row]:
        rows = [
            Row("value", self.value, r"\lambda"),
            Row("multiplicity", self.multiplicity, "m"),
            Row("exact", self.exact),
        ]
        if not (self.exact and self.bounds[0].free_symbols):
            rows.append(Row("bounds", self.bounds))
        return [*rows, Row("notes", " ".join(self.notes))] if self.notes else rows

    def _proof(self) -> ProofRecord:
        if self._record is None:
            raise SymgeoError("This result has no proof. Its notes say why the search found none.")
        if not isinstance(self._record, ProofRecord):
            raise SymgeoError("A phase diagram has a proof for each range of the exponents. Put in numbers for them.")
        return self._record


def result_of(record: ProofRecord, reason: str = "", interrupted: bool = False) -> LearningCoefficient:
    """Return what a record proves. `reason` says why the search stopped, in case that was too early."""
    outcome = record.conclusion()
    lower, upper = outcome.bounds
    bounds = as_number(lower.value), as_number(upper.value)
    if outcome.exact:
        return LearningCoefficient(bounds[0], lower.multiplicity, bounds, _record=record)
    notes = [reason] if reason else []
    if lower.value == upper.value and lower != upper:
        notes.append(f"The bounds meet, but the multiplicity may be from {upper.multiplicity} to {lower.multiplicity}.")
    for role in outcome.doubts:
        subject = "K" if role == K_NEGATIVE else "the prior"
        notes.append(f"It is not proved that {subject} is non-negative; the bounds hold if it is.")
    if constants := constants_of(record.statement):
        names = ", ".join(map(str, constants))
        advice = f"Put in numbers, or give signs with constraints such as '{constants[0]} > 0'."
        notes.append(f"The bounds hold for all values of {names}. {advice}")
    return LearningCoefficient(None, None, bounds, tuple(notes), interrupted, record)
