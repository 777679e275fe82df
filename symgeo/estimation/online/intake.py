"""Turn what a user passes into valid rows, and count or refuse the others."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.column_names import require_no_stray_column, table_of
from symgeo.estimation.likelihood.observations import InvalidObservation, admission_of, chunks_of, columns_of
from symgeo.estimation.likelihood.tables import read_table, read_weights
from symgeo.estimation.online.rows import NotFinite, Rows, joined, no_rows
from symgeo.estimation.online.runs import Run, Runner
from symgeo.runtime.deadline import OutOfTime, suppress_refusal

_DRAWN_AT_ONCE = 1 << 14


class InvalidItem(InvalidObservation):
    """A bad item from an iterator, which cannot give the others again. ``rejected`` lists all that were left out."""

    consequence = "The valid items drawn so far were taken in, so the iterator can be passed again to go on."
    rejected: tuple[Any, ...] = ()


class Intake:
    """Feeds a runner from arrays, tables and iterators."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self.admission = runner, admission_of(runner.likelihood)

    def chunks(self, source: Any, options: Mapping[str, Any], *, first: bool = False) -> Iterator[Rows]:
        """``options`` has the weights and the censoring that were given.

        Only the ``first`` block is suspected of being a tally, since any short block of counts may look like one.
        """
        likelihood = self._runner.likelihood
        if first or len(table_of(source) or ()) > 1:
            require_no_stray_column(source, likelihood.family, options)
        if not options:
            yield from map(Rows, chunks_of(source, likelihood.column_names, likelihood.family))
            return
        data, given = read_table(likelihood, source, **options)
        weights = given.get("weights")
        if weights is not None:
            read_weights(np.where(np.isnan(weights), 0, weights))
        yield Rows(np.vstack([data, *(given[name] for name in self._runner.settings.censoring)]), weights)

    def taken(self, run: Run, chunks: Iterable[Rows], position: int = 0) -> Run:
        for rows in chunks:
            run, position = self._advanced(run, rows, position), position + rows.n
        return run

    def gathered(self, chunks: Iterable[Rows]) -> Rows:
        """Return a copy of the valid rows. Each chunk is copied at once, since its source may use the memory again."""
        return joined(no_rows(self._runner.fitting.width), *(joined(self.admitted(rows, 0)[0]) for rows in chunks))

    def _advanced(self, run: Run, rows: Rows, position: int) -> Run:
        # If all finite numbers are valid, the summary betrays the others, and a second pass over memory is saved.
        plain = len(rows.data) == 1 and rows.weights is None and self._runner.settings.method == "jet"
        if plain and self.admission.any_finite_number and self._runner.likelihood.order > 1:
            with suppress(NotFinite):
                return self._runner.advance(run, rows)
        valid, skipped = self.admitted(rows, position)
        return self._runner.advance(replace(run, skipped=run.skipped + skipped), valid)

    def admitted(self, rows: Rows, position: int) -> tuple[Rows, int]:
        """Return the rows that count, and the number skipped. One with the weight 0 is neither checked nor counted."""
        counted = None if rows.weights is None else rows.weights != 0
        valid = self._valid(rows)
        invalid = ~valid if counted is None else counted & ~valid
        if (skipped := int(np.count_nonzero(invalid))) and self._runner.settings.on_invalid == "raise":
            raise self._refusal(rows, int(invalid.argmax()), position) from None
        return (rows if valid.all() else rows.at(valid)), skipped

    def _refusal(self, rows: Rows, index: int, position: int) -> InvalidObservation:
        """The weight and the censoring are shown only if something is missing."""
        row = np.append(rows.data[:, index], [] if rows.weights is None else rows.weights[index])
        return self.admission.refusal(
            row if np.isnan(row).any() else row[: len(self.admission.names)], position + index
        )

    def _valid(self, rows: Rows) -> np.ndarray:
        if rows.weights is None and len(rows.data) == len(self.admission.names):
            return self.admission.valid(rows.data)
        valid = (rows.counts > 0) & ~np.isnan(rows.data).any(axis=0)
        return valid & self.admission.valid(self._runner.fitting.batch(rows, valid).data)

    def draw(self, items: Iterator[Any], drawn: list[Any], *, whole: bool) -> int:
        """Fill an empty list with some items, or all, and return their number. It keeps them if the iterator raises.

        Where a single number can be judged at once, none is drawn beyond a bad one. Nor is any if the first is a block
        of rows, since the rest may then fill the memory.
        """
        drawn.extend(items if whole else islice(items, 1))
        if whole or not drawn or self._is_block(drawn[0]):
            return len(drawn)
        lo, hi, is_count = self.admission.lone_values
        if math.isnan(lo) or self._runner.settings.on_invalid == "skip":
            drawn.extend(islice(items, _DRAWN_AT_ONCE - 1))
            return len(drawn)
        for item in islice(chain([drawn.pop()], items), _DRAWN_AT_ONCE):
            drawn.append(item)
            is_number = isinstance(item, float | int | np.number)
            if item is None or isinstance(item, str) or (is_number and (not lo < item < hi or (is_count and item % 1))):
                break
        return len(drawn)

    def salvaged(
        self, run: Run, drawn: list[Any], options: Mapping[str, Any], position: int
    ) -> tuple[Run, SymgeoError | None]:
        """Return the run with every valid item that was drawn, and an error whose ``rejected`` lists the others."""
        try:
            return self.taken(run, self.chunks(drawn, options), position), None
        except OutOfTime:
            raise
        except SymgeoError as error:
            refusal: Any = error
        with suppress_refusal():
            (rows,) = self.chunks(np.hstack([self._column(item) for item in drawn]).T, options)
            valid = self._valid(rows)
            if len(bad := np.flatnonzero(~valid & (rows.counts != 0))):
                return self._runner.advance(run, rows.at(valid)), self._invalid_items(drawn, rows, bad, position)
        refusal.rejected = tuple(drawn)  # no item is at fault, but weights of another length, say
        return run, refusal

    def _invalid_items(self, drawn: list[Any], rows: Rows, bad: np.ndarray, position: int) -> InvalidItem:
        item, row = drawn[bad[0]], rows.data[: len(self.admission.names), bad[0]]
        unreadable = np.isnan(self._column(item, 0.0)).sum() < np.isnan(row).sum()
        fault = "is a block of rows, which needs its own call" if self._is_block(item) else "is not a row of numbers"
        reason = fault if unreadable else self._refusal(rows, bad[0], position).reason
        error = InvalidItem(position + int(bad[0]), item, reason)
        error.rejected = tuple(drawn[index] for index in bad)
        return error

    def _is_block(self, item: Any) -> bool:
        is_long = isinstance(item, np.ndarray) and item.size > len(self.admission.names)
        return is_long or getattr(item, "ndim", 0) > 1

    def _column(self, item: Any, unreadable: float = np.nan) -> np.ndarray:
        with suppress_refusal():
            return columns_of([item], self.admission.names)
        return np.full((len(self.admission.names), 1), unreadable)
