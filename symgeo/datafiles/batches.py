"""What the readers of every format take and give."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from symgeo.errors import SymgeoError

COUNTS = re.compile(r"counts?|freq\.?|frequency|frequencies|n|tally|occurrences|(number|no\.?) of .*|anzahl")


class Request(NamedTuple):
    """Which numbers to read, and what the user has said about the file."""

    variables: tuple[str, ...]
    columns: tuple[str, ...] = ()
    """A name or a position from 1 for each variable. Without them, the variables' own names are tried."""
    delimiter: str | None = None
    decimal: str | None = None
    skip_lines: int | None = None
    skip_invalid: bool = False
    """Give nan for a row that cannot be read, rather than an error."""
    further: tuple[str, ...] = ()
    """Columns to read after those of the variables, such as covariates, by name or position."""
    weights: str | None = None
    """The column of weights, which is read last."""
    is_unweighted: bool = False
    """The user has said that no column holds counts."""
    has_totals: bool = True
    """Whether a row could be a total."""
    sheet: str | None = None
    has_bounds: bool = False
    """Whether the columns hold ends of intervals, which may be infinite."""

    @property
    def named(self) -> tuple[str, ...]:
        """The columns that are read beside those of the variables."""
        return self.further if self.weights is None else (*self.further, self.weights)

    @property
    def summed_column(self) -> int:
        """The column, among those read, in which totals are looked for."""
        return -1 if self.weights else 0


class Position(NamedTuple):
    """How far a file has been read: enough to go on from there, and to tell that it is the same file."""

    rows: int = 0
    offset: int = 0
    checksum: int = 0
    decimal: str | None = None
    columns: list[str] | None = None
    """The numbers and names of the columns that were read, which a changed header would alter."""
    sums: list[float] | None = None
    """The fields of `totals.RunningSums`."""


class FileBatch(NamedTuple):
    values: np.ndarray
    """Of shape (rows, columns)."""
    places: np.ndarray
    """For each row, its line in a text file or its index in an array."""
    end: Position


def changed_file() -> SymgeoError:
    return SymgeoError(
        "The data do not begin with those that the checkpoint has read. Give the same data from their start "
        "(rows may be added at the end), or delete the checkpoint to start again."
    )


def as_array(columns: Iterable[Any]) -> np.ndarray:
    """Stack Arrow columns of floats. Arrow's own `to_numpy` would import pandas."""
    return np.stack([np.from_dlpack(column) for column in columns], axis=1)


def quoted(text: str) -> str:
    """Text from a file, short and safe to print."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def choose_columns(request: Request, names: Sequence[str] | None, width: int, usable: Sequence[int]) -> list[int]:
    """Return the columns to read. ``usable`` are those that could be observations, for when nothing is named."""
    named = [_column(wanted, names, width) for wanted in request.named]
    observed = _observed_columns(request, names, width, [j for j in usable if j not in named])
    for j in usable:
        if names and j not in (*observed, *named) and COUNTS.fullmatch(name_key(names[j])):
            _refuse_counts(request, names[j])
    return observed + named


def check_for_counts(request: Request, values: list[float], counts: list[str], *, is_alone: bool) -> None:
    """Stop if the first ``values`` look like the classes of a table, and the columns ``counts`` hold whole numbers.

    Classes are distinct, and fill most of a grid or, if the two columns stand alone, are in order.
    """
    ordered = sorted(set(values))
    if counts and 4 <= len(values) == len(ordered):
        is_dense = ordered[-1] - ordered[0] < 1.5 * len(values) * min(b - a for a, b in pairwise(ordered))
        if is_dense or (is_alone and not request.columns and values in (ordered, ordered[::-1])):
            _refuse_counts(request, counts[0])


def _refuse_counts(request: Request, name: str) -> None:
    """Stop at what may be a frequency table, unless the user has said whether it is one."""
    if request.weights is None and not request.is_unweighted:
        raise SymgeoError(
            f"The column {quoted(name)} may say how often each value occurred. If so, give --weights {quoted(name)}. "
            "If each row is one observation, give --no-weights."
        )


def _observed_columns(request: Request, names: Sequence[str] | None, width: int, usable: Sequence[int]) -> list[int]:
    if request.columns:
        return [_column(wanted, names, width) for wanted in request.columns]
    if names and all(_matches(variable, names) for variable in request.variables):
        return [_column(variable, names, width) for variable in request.variables]
    # If only some variables have a column of their name, taking the columns in order might swap them.
    if len(usable) == len(request.variables) and not any(_matches(name, names or ()) for name in request.variables):
        return list(usable)
    raise SymgeoError(
        f"Cannot tell which column holds {' and '.join(request.variables)}: {_listing(names, width)}. "
        f"Give --column with a name or a number{', once for each variable' * (len(request.variables) > 1)}."
        + (" If the commas are decimal marks, give --decimal ','." if width == 2 and not names else "")
    )


def _matches(wanted: str, names: Sequence[str]) -> list[int]:
    exact = [index for index, name in enumerate(names) if name == wanted]
    return exact or [index for index, name in enumerate(names) if name_key(name) == name_key(wanted)]


def _column(wanted: str, names: Sequence[str] | None, width: int) -> int:
    found = _matches(wanted, names or ())
    if len(found) > 1:
        numbers = " or ".join(str(index + 1) for index in found[:10])
        raise SymgeoError(f"Several columns are named {quoted(wanted)}. Give a number in its place: {numbers}.")
    if found:
        return found[0]
    if wanted.isascii() and wanted.isdecimal() and len(wanted) < 10 and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    raise SymgeoError(
        f"There is no column {quoted(wanted)}: {_listing(names, width)}. Give a name, or a number from 1."
    )


def _listing(names: Sequence[str] | None, width: int) -> str:
    if not names:
        return f"the file has {width} column{'s' * (width != 1)} and no header"
    return "the columns are " + ", ".join(map(quoted, names[:20])) + (", ..." if len(names) > 20 else "")
