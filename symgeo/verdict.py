"""The answer to a question that may stay undecided."""

from collections.abc import Iterable
from enum import Enum
from typing import NoReturn


class Verdict(Enum):
    """Proved true, proved false, or neither. It has no truth value, so that "unknown" cannot pass for "no".

    >>> Verdict.all([Verdict.HOLDS, Verdict.UNKNOWN])
    <Verdict.UNKNOWN: 'unknown'>
    """

    HOLDS = "holds"
    FAILS = "fails"
    UNKNOWN = "unknown"

    def __bool__(self) -> NoReturn:
        raise TypeError("A verdict has three values. Compare it with Verdict.HOLDS or Verdict.FAILS.")

    def __invert__(self) -> "Verdict":
        return self if self is Verdict.UNKNOWN else Verdict.of(self is Verdict.FAILS)

    @staticmethod
    def of(proved: bool | None) -> "Verdict":
        return Verdict.UNKNOWN if proved is None else Verdict.HOLDS if proved else Verdict.FAILS

    @staticmethod
    def all(verdicts: Iterable["Verdict"]) -> "Verdict":
        """Return the conjunction. It stops at the first verdict that fails."""
        result = Verdict.HOLDS
        for verdict in verdicts:
            if verdict is Verdict.FAILS:
                return verdict
            if verdict is Verdict.UNKNOWN:
                result = verdict
        return result

    @staticmethod
    def any(verdicts: Iterable["Verdict"]) -> "Verdict":
        """Return the disjunction. It stops at the first verdict that holds."""
        return ~Verdict.all(~verdict for verdict in verdicts)
