"""Stream the rows of a delimited text file. Every line becomes a row, an error, or a count in the notes."""

import io
import zlib
from collections import Counter
from collections.abc import Generator, Iterator
from itertools import chain, islice

import numpy as np

from symgeo.datafiles.batches import FileBatch, Position, Request, changed_file, quoted
from symgeo.datafiles.cells import Record, is_blank, is_remark, marks_of, number, records
from symgeo.datafiles.labels import RowLabels, footer_start
from symgeo.datafiles.layout import find_layout
from symgeo.datafiles.rows import BadRow, Bound, MissingValue, RowReader, plain_rows
from symgeo.datafiles.streams import Text
from symgeo.datafiles.totals import KEEP_ALL, TOTAL, DoubtfulTotal, RunningSums, is_summary
from symgeo.errors import SymgeoError

_FEW_LINES = 32
_ADVICE = "Correct it, or give --skip-invalid to skip and count such rows."


class TextReader:
    place_name = "Line"

    def __init__(self, stream: io.BufferedReader, request: Request) -> None:
        self._request, self._text, self._line = request, Text(stream), 1
        self._blocks = self._text.blocks()
        head, is_last = self._head()
        self._layout = layout = find_layout(head.split("\n")[:-1], request, self._line)
        self._line = self._first_line = self._line + layout.start
        self._blocks = chain([(head.split("\n", layout.start)[-1], is_last)], self._blocks)
        self._rows = RowReader(layout)
        self._summed = request.summed_column
        self._ignored: Counter[str] = Counter()
        self._first_fault: list[str] = []
        self._above = ""

    @property
    def notes(self) -> list[str]:
        """What was left out or assumed so far."""
        counted = [f"{kind}: {count:,}" for kind, count in self._ignored.items() if count]
        comma = ["read commas as decimal marks"] * (self._rows.decimal == "," != self._request.decimal)
        percent = ["read percentages as fractions, 12% as 0.12"] * ("%" in self._layout.units)
        return [*self._layout.notes, *comma, *percent, *counted, *self._first_fault]

    def batches(self, start: Position) -> Generator[FileBatch, None, None]:
        names = self._layout.names or [""] * self._layout.width
        columns = [f"{j + 1} {names[j]}" for j in self._layout.columns]
        if start.columns not in (None, columns):
            raise changed_file()
        position, left_over, sums = start, "", RunningSums.restored(start.rows, start.sums)
        self._rows.decimal = start.decimal or self._rows.decimal
        for fresh, is_last in self._after(start):
            block, lines = left_over + fresh, None
            if is_last or (values := plain_rows(block, self._layout, self._rows.decimal)) is None:
                lines = self._lines_of_data(block, is_last)
                values, indices, used = self._read(lines, is_last)
            else:
                indices, used = np.arange(len(values)), len(values)
            labels = RowLabels(block, indices, self._layout, self._above)
            if self._request.has_totals and (totals := self._totals(sums, values, labels, is_last)):
                values, indices = np.delete(values, totals, axis=0), np.delete(indices, totals)
                self._ignored["rows of totals left out"] += len(totals)
            left_over = "".join(line + "\n" for line in lines[used:]) if lines else ""
            self._above = block.removesuffix(left_over)
            data = self._text.to_bytes(self._above)
            counts = position.rows + len(values), position.offset + len(data), zlib.crc32(data, position.checksum)
            position = Position(*counts, self._rows.decimal, columns, sums.saved())
            first, self._line = self._line, self._line + used
            yield FileBatch(values, first + indices, position)

    def _head(self) -> tuple[str, bool]:
        """Return the first block after the lines that the user asked to skip."""
        remaining = self._request.skip_lines or 0
        for block, is_last in self._blocks:
            *skipped, rest = block.split("\n", min(remaining, len(block)))
            remaining -= len(skipped)
            self._line += len(skipped)
            if rest.strip():
                return rest, is_last
            self._line += rest.count("\n")
        raise SymgeoError("The file is empty" + " after the skipped lines" * bool(self._request.skip_lines) + ".")

    def _after(self, start: Position) -> Iterator[tuple[str, bool]]:
        """Yield the blocks from a position on. Those before it are only checked, which is far quicker than reading."""
        remaining, checksum = start.offset, 0
        for block, is_last in self._blocks:
            if remaining:
                data = self._text.to_bytes(block)
                known, block = data[:remaining], self._text.from_bytes(data[remaining:])
                remaining, checksum = remaining - len(known), zlib.crc32(known, checksum)
                self._line += known.count(b"\n")
                self._above = self._text.from_bytes(known)
            if not remaining and checksum != start.checksum:
                break
            if block:
                yield block, is_last
        if remaining or checksum != start.checksum:
            raise changed_file()

    def _lines_of_data(self, block: str, is_last: bool) -> list[str]:
        lines = block.split("\n")[:-1]
        end = footer_start(lines, self._layout) if is_last else len(lines)
        self._ignored["lines of notes ignored below the data"] += sum(map(bool, lines[end:]))
        return lines[:end]

    def _read(self, lines: list[str], is_last: bool) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the rows, the index of each row's line, and how many lines that used.

        Runs of plain lines are read at once. The run shrinks round a line that is not plain, and grows again after it.
        """
        values, is_row = np.empty((len(lines), len(self._layout.columns))), np.zeros(len(lines), dtype=bool)
        done, size = 0, len(lines)
        while done < len(lines):
            run = lines[done : done + size]
            if (found := plain_rows("\n".join(run) + "\n", self._layout, self._rows.decimal)) is not None:
                values[done : done + len(run)], is_row[done : done + len(run)] = found, True
                done, size = done + len(run), 2 * size
            elif len(run) > _FEW_LINES:
                size = max(len(run) // 8, _FEW_LINES)
            else:
                few = list(islice(records(lines, self._layout.delimiter, done, more_follows=not is_last), _FEW_LINES))
                if not few:
                    break
                for record in few:
                    if (row := self._row(record)) is not None:
                        values[record.start], is_row[record.start] = row, True
                done = few[-1].end
        return values if is_row.all() else values[is_row], np.flatnonzero(is_row), done

    def _row(self, record: Record) -> list[float] | None:
        layout, cells, line = self._layout, record.cells, self._line + record.start
        self._ignored["rows that a quotation spreads over several lines"] += record.end - record.start > 1
        if is_blank(cells):
            self._ignored["blank lines ignored"] += 1
            return None
        if is_remark(cells) and not (layout.starts_with_text and len(cells) == layout.width):
            self._ignored["comment lines ignored"] += 1
            return None
        try:
            return self._rows.values(record, line)
        except BadRow as fault:
            values = [np.nan] * len(layout.columns)
            if self._request.has_totals and not layout.total_is_data and any(map(TOTAL.fullmatch, cells)):
                # The label may stand where a value would. `_totals` accepts or rejects the row.
                cell = "".join(cells[layout.columns[self._summed] :][:1])
                values[self._summed] = number(cell, self._rows.decimal or marks_of(cell)[:1] or ".") or np.nan
            else:
                self._reject(line, str(fault), self._advice(fault, line))
            return values

    def _advice(self, fault: BadRow, line: int) -> str:
        is_on_top = line == self._first_line and not self._layout.names
        heading = f" If it is a heading, give --skip-lines {line}." * is_on_top
        if isinstance(fault, Bound):
            return f"Write both ends of each value in two columns, with inf for an open end, and give --upper.{heading}"
        if isinstance(fault, MissingValue) and self._request.has_bounds:
            return f"If that means an open end, write inf or -inf there. If it is a mistake: {_ADVICE}"
        return _ADVICE + heading

    def _reject(self, line: int, fault: str, advice: str) -> None:
        if not self._request.skip_invalid:
            raise SymgeoError(f"Line {line} {fault}. {advice}")
        self._first_fault = self._first_fault or [f"the first unreadable row: line {line} {fault}"]

    def _totals(self, sums: RunningSums, values: np.ndarray, labels: RowLabels, is_last: bool) -> list[int]:
        """Return the rows that are totals. Reject those that a label calls a summary and no sum explains."""
        column, is_first = values[:, self._summed].copy(), not sums.rows
        suspects, statistics = labels.suspects(is_last), list(labels.statistics() if is_last else ())
        column[statistics] = np.nan
        try:
            totals = sums.find(column, labels.label, suspects, is_last)
        except DoubtfulTotal as doubt:
            raise doubt.refusal(column, self.place_name, self._line + labels.indices) from None
        suspects.update(statistics)
        if any(map(sums.has_statistic, values[statistics, self._summed])):
            totals += statistics
        last = len(values) - 1
        if is_first and is_last and last not in totals and labels.ends_in_a_sum():
            if is_summary(labels.label(last)):
                totals.append(last)
            suspects.add(last)
        for row in sorted(suspects.difference(totals)):
            index = labels.indices[row]
            self._reject(
                self._line + index,
                f"looks like a summary or a note, and no observation: {quoted(labels.lines[index])}",
                _ADVICE + KEEP_ALL,
            )
            values[row] = np.nan
        return totals
