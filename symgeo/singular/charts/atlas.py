"""What every kind of atlas offers, and the sequence that makes its charts on demand."""

import operator
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.singular.charts.chart import Chart
from symgeo.singular.problem import Problem


class Atlas(Protocol):
    @property
    def problem(self) -> Problem: ...

    @property
    def size(self) -> int: ...

    @property
    def is_cheap(self) -> bool:
        """Whether each chart has short formulas, so that a few dozen can be made at once."""

    def threshold(self) -> tuple[sp.Rational, int]:
        """Return the least (h + 1)/(2k) over all charts, and the most times that one chart attains it."""

    def region(self) -> Any:
        """Return the inequalities on the variables that give the set which the charts tile."""

    def chart(self, index: int) -> Chart: ...

    def is_sound(self) -> bool:
        """Recheck, in exact arithmetic, that the charts cover the region and that their units do not vanish."""


@dataclass(frozen=True, repr=False)
class LazyCharts(Sequence[Chart]):
    """A read-only sequence that builds each chart when it is asked for."""

    _atlas: Atlas

    def __len__(self) -> int:
        if self._atlas.size > sys.maxsize:
            raise SymgeoError(f"There are {self._atlas.size} charts, too many for len(). Index or iterate instead.")
        return self._atlas.size

    def __getitem__(self, index: Any) -> Any:
        positions = range(self._atlas.size)
        if isinstance(index, slice):
            return tuple(map(self._atlas.chart, positions[index]))
        if not -self._atlas.size <= operator.index(index) < self._atlas.size:
            raise IndexError(f"there are {self._atlas.size} charts")
        return self._atlas.chart(positions[index])

    def __iter__(self) -> Iterator[Chart]:
        return map(self._atlas.chart, range(self._atlas.size))

    def __repr__(self) -> str:
        return f"<{self._atlas.size} charts, each made on demand>"
