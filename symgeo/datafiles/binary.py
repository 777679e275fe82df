"""Turn the blocks of a binary table into batches: check those already read, and leave out totals."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from symgeo.datafiles.batches import Batch, Position, Request, changed_file
from symgeo.datafiles.totals import DoubtfulTotal, LabelOf, RunningSums


class Block(NamedTuple):
    values: np.ndarray
    label: LabelOf = lambda row: None

    def after(self, rows: int) -> "Block":
        return Block(self.values[rows:], lambda row: self.label(rows + row))


class BinaryReader(ABC):
    """A reader whose position counts rows where that of text counts bytes."""

    place_name = "Index"

    def __init__(self, request: Request) -> None:
        self._request, self._assumed, self._totals = request, list[str](), 0

    @property
    def notes(self) -> list[str]:
        return self._assumed + [f"rows of totals left out: {self._totals:,}"] * bool(self._totals)

    def batches(self, start: Position) -> Generator[Batch, None, None]:
        done, checksum, rows, sums = 0, 0, start.rows, RunningSums.restored(start.rows, start.sums)
        for block, is_last in _marking_the_last(self._blocks()):
            with np.errstate(all="ignore"):
                values = np.ascontiguousarray(block.values, dtype=float)
            known = max(0, min(len(values), start.offset - done))
            done, checksum = done + known, zlib.crc32(values[:known].tobytes(), checksum)
            if done == start.offset and checksum != start.checksum:
                raise changed_file()
            if known < len(values):
                values, places = values[known:], np.arange(done, done + len(values) - known)
                done, checksum = done + len(values), zlib.crc32(values.tobytes(), checksum)
                if totals := self._find_totals(sums, block.after(known), places, is_last):
                    values, places = np.delete(values, totals, axis=0), np.delete(places, totals)
                    self._totals += len(totals)
                rows += len(values)
                yield Batch(values, places, Position(rows, done, checksum, sums=sums.saved()))
        if done < start.offset:
            raise changed_file()

    @abstractmethod
    def _blocks(self) -> Iterator[Block]: ...

    def _find_totals(self, sums: RunningSums, block: Block, places: np.ndarray, is_last: bool) -> list[int]:
        column = block.values[:, self._request.summed_column].astype(float)
        try:
            return sums.find(column, block.label, (), is_last) if self._request.has_totals else []
        except DoubtfulTotal as doubt:
            raise doubt.refusal(column, self.place_name, places) from None


def _marking_the_last(blocks: Iterable[Block]) -> Iterator[tuple[Block, bool]]:
    return ((block, following is None) for block, following in pairwise(chain(blocks, [None])) if block)
