"""Turn the blocks of a binary table into batches: check those already read, and leave out totals."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from symgeo.datafiles.batches import FileBatch, Position, Request, changed_file, quoted
from symgeo.datafiles.totals import (
    KEEP_ALL,
    MOST_STATISTICS,
    NEARBY_ROWS,
    STATISTIC,
    DoubtfulTotal,
    LabelOf,
    RunningSums,
    is_summary,
)
from symgeo.errors import SymgeoError


class ArrayBlock(NamedTuple):
    values: np.ndarray
    label: LabelOf = lambda row: None


class BinaryReader(ABC):
    """A reader whose position counts rows where that of text counts bytes."""

    place_name = "Index"

    def __init__(self, request: Request) -> None:
        self._request, self._assumed, self._totals = request, list[str](), 0

    @property
    def notes(self) -> list[str]:
        return self._assumed + [f"rows of totals left out: {self._totals:,}"] * bool(self._totals)

    def batches(self, start: Position) -> Generator[FileBatch, None, None]:
        done, checksum, rows, sums = 0, 0, start.rows, RunningSums.restored(start.rows, start.sums)
        for before, block, is_last in _in_context(self._blocks()):
            with np.errstate(all="ignore"):
                values = np.ascontiguousarray(block.values, dtype=float)
            known = max(0, min(len(values), start.offset - done))
            done, checksum = done + known, zlib.crc32(values[:known].tobytes(), checksum)
            if done == start.offset and checksum != start.checksum:
                raise changed_file()
            if known < len(values):
                values, places = values[known:], np.arange(done, done + len(values) - known)
                done, checksum = done + len(values), zlib.crc32(values.tobytes(), checksum)
                if totals := self._find_totals(sums, values, partial(_label, before, block, known), places, is_last):
                    values, places = np.delete(values, totals, axis=0), np.delete(places, totals)
                    self._totals += len(totals)
                rows += len(values)
                yield FileBatch(values, places, Position(rows, done, checksum, sums=sums.saved()))
        if done < start.offset:
            raise changed_file()

    @abstractmethod
    def _blocks(self) -> Iterator[ArrayBlock]: ...

    def _find_totals(
        self, sums: RunningSums, values: np.ndarray, label_of: LabelOf, places: np.ndarray, is_last: bool
    ) -> list[int]:
        """Return the rows that are totals. Refuse a last row that a label calls a summary and no sum explains."""
        if not self._request.has_totals:
            return []
        column = values[:, self._request.summed_column]
        try:
            totals = sums.find(column, label_of, (), is_last)
        except DoubtfulTotal as doubt:
            raise doubt.refusal(column, self.place_name, places) from None
        for row in range(len(values))[-MOST_STATISTICS:] if is_last else ():
            label = label_of(row) or ""
            if row not in totals and (is_summary(label) or (row - 1 in totals and STATISTIC.fullmatch(label))):
                others = set(range(row - NEARBY_ROWS, len(values))) - {row, *totals}
                if label not in map(label_of, others):
                    raise SymgeoError(
                        f"{self.place_name} {places[row]} looks like a summary, and no observation: {quoted(label)}. "
                        f"If so, delete it.{KEEP_ALL}"
                    )
        return totals


def _label(before: ArrayBlock, block: ArrayBlock, first: int, row: int) -> str | None:
    """Return the label of a row, counted from the row ``first`` of a block."""
    if first + row >= 0:
        return block.label(first + row)
    row += first + len(before.values)
    return before.label(row) if row >= 0 else None


def _in_context(blocks: Iterable[ArrayBlock]) -> Iterator[tuple[ArrayBlock, ArrayBlock, bool]]:
    """Yield each block after the one before it, and whether it is the last. That holds the last few rows together."""
    before = block = ArrayBlock(np.empty(0))
    for current, following in pairwise(chain(blocks, [None])):
        assert current is not None
        if following is None and len(current.values) < MOST_STATISTICS and len(block.values):
            label = partial(_label, block, current, -len(block.values))
            block = ArrayBlock(np.concatenate([block.values, current.values]), label)
        else:
            if len(block.values):
                yield before, block, False
            before, block = block, current
    yield before, block, True
