"""The recorded path of an estimator."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symgeo.display import Displayed, Row


def next_mark(n: int) -> int:
    """Return the n of the next record: every observation at first, and then every 2%."""
    return n + max(1, n // 50)


@dataclass(frozen=True, repr=False, eq=False)
class Path(Displayed):
    """Readings of an estimator as its data grew.

    Attributes
    ----------
    n : ndarray of int, shape (m,)
        The sample sizes, which grow by about 2% a step and end at the present one.
    estimate, stderr : dict of str to ndarray of shape (m,)
        One array for each parameter.
    effective_n : ndarray, shape (m,)
    """

    n: np.ndarray
    estimate: dict[str, np.ndarray]
    stderr: dict[str, np.ndarray]
    effective_n: np.ndarray

    def _title(self) -> str:
        return "Path of an on-line estimate"

    def _rows(self) -> Sequence[Row]:
        rows = [Row("readings", len(self.n))]
        if len(self.n):
            rows.append(Row("last n", int(self.n[-1])))
            rows.append(Row("last estimate", {name: float(values[-1]) for name, values in self.estimate.items()}))
        return rows


def path_from(records: Sequence[Sequence[float]], names: Sequence[str]) -> Path:
    """Each record holds n, the effective n, the estimates and the standard errors."""
    n, effective_n, *columns = np.array(records, dtype=float).reshape(len(records), 2 + 2 * len(names)).T
    estimate, stderr = (dict(zip(names, part, strict=False)) for part in (columns, columns[len(names) :]))
    return Path(n.astype(np.int64), estimate, stderr, effective_n)
