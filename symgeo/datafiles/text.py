"""Stream the rows of a delimited text file. Every line becomes a row, an error, or a count in the notes."""

import io
import math
import re
import zlib
from collections import Counter
from collections.abc import Generator, Iterator
from itertools import chain, islice

import numpy as np

from symgeo.datafiles.batches import Batch, Position, Request, changed_file, quoted
from symgeo.datafiles.cells import SPACES, Record, is_blank, is_missing, is_remark, marks_of, number, records
from symgeo.datafiles.layout import Layout, find_layout
from symgeo.datafiles.streams import Text
from symgeo.errors import SymgeoError

_FOOTER_ROWS = 4
_FEW_LINES = 32
_SUMMARY = re.compile(
    r"(?i)((grand |sub-?)?total[se]?|totaal|sum|summe|gesamt|somme|mean|average|median|count|合计|合計|итого)\b.{0,20}"
)
_ADVICE = "Correct it, or give --skip-invalid to skip and count such rows."


class _BadRow(Exception):
    """What is wrong with a row, as the end of a sentence that starts with its line."""


def _quoted_cells_only(delimiter: str) -> re.Pattern[str]:
    """Match text in which quotation marks only enclose whole cells, each within one line."""
    inner = f"[^{re.escape(delimiter)}\\n]"
    return re.compile(rf'[^"]*+(?:(?<!{inner})(?:"[^"\n]*+")++(?!{inner})[^"]*+)*+')


def plain_rows(lines: list[str], layout: Layout, decimal: str | None) -> np.ndarray | None:
    """Return the chosen columns if each line is one row with plain numbers in them, and otherwise None."""
    text = "\n".join(lines)
    if "#" in text and not layout.starts_with_text:
        return None
    if '"' in text and not _quoted_cells_only(layout.delimiter).fullmatch(text):
        return None
    if not text.strip() or (layout.delimiter == SPACES and not text.isascii()):
        return None
    if decimal != ".":  # a point is then no decimal mark, or not yet known to be one
        text = text.replace(".", "?")
        lines = (text.replace(",", ".") if decimal == "," != layout.delimiter else text).split("\n")
    fields = [(str(j), float if j in layout.columns else "U1") for j in range(layout.width)]
    delimiter = None if layout.delimiter == SPACES else layout.delimiter
    try:
        table = np.loadtxt(lines, fields, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
    except ValueError:
        return None
    return np.stack([table[str(j)] for j in layout.columns], axis=1) if len(table) == len(lines) else None


class TextReader:
    place_name = "Line"

    def __init__(self, stream: io.BufferedReader, request: Request) -> None:
        self._request, self._text, self._line = request, Text(stream), 1
        self._blocks = self._text.blocks()
        head, is_last = self._head()
        self._layout = layout = find_layout(head.split("\n")[:-1], request)
        self._line = self._first_line = self._line + layout.start
        self._blocks = chain([(head.split("\n", layout.start)[-1], is_last)], self._blocks)
        self._decimal = layout.decimal
        self._ignored: Counter[str] = Counter()
        self._first_fault: list[str] = []

    @property
    def notes(self) -> list[str]:
        """What was left out or assumed so far."""
        counted = [f"{kind}: {count:,}" for kind, count in self._ignored.items() if count]
        comma = ["read commas as decimal marks"] * (self._decimal == "," != self._request.decimal)
        return [*self._layout.notes, *comma, *counted, *self._first_fault]

    def batches(self, start: Position) -> Generator[Batch, None, None]:
        position, left_over = start, ""
        self._decimal = start.decimal or self._decimal
        for fresh, is_last in self._after(start):
            block = left_over + fresh
            lines = block.split("\n")
            lines.pop()
            values, indices, used = self._read(lines, is_last)
            left_over = "".join(line + "\n" for line in lines[used:])
            data = self._text.to_bytes(block.removesuffix(left_over))
            checksum = zlib.crc32(data, position.checksum)
            position = Position(position.rows + len(values), position.offset + len(data), checksum, self._decimal)
            first, self._line = self._line, self._line + used
            yield Batch(values, first + indices, position)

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
            if not remaining and checksum != start.checksum:
                break
            if block:
                yield block, is_last
        if remaining or checksum != start.checksum:
            raise changed_file()

    def _read(self, lines: list[str], is_last: bool) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the rows, the index of each row's line, and how many lines that used.

        Runs of plain lines are read at once. The run shrinks round a line that is not plain, and grows again after it.
        """
        values, is_row = np.empty((len(lines), len(self._layout.columns))), np.zeros(len(lines), dtype=bool)
        footer = self._footer(lines) if is_last else []
        done, size, plain_end = 0, len(lines), min(footer, default=len(lines))
        while done < len(lines):
            run = lines[done : min(done + size, plain_end)]
            if run and (found := plain_rows(run, self._layout, self._decimal)) is not None:
                values[done : done + len(run)], is_row[done : done + len(run)] = found, True
                done, size = done + len(run), 2 * size
            elif len(run) > _FEW_LINES:
                size = max(len(run) // 8, _FEW_LINES)
            else:
                few = list(islice(records(lines, self._layout.delimiter, done, more_follows=not is_last), _FEW_LINES))
                if not few:
                    break
                for record in few:
                    if (row := self._row(record, record.start in footer)) is not None:
                        values[record.start], is_row[record.start] = row, True
                done = few[-1].end
        return values if is_row.all() else values[is_row], np.flatnonzero(is_row), done

    def _footer(self, lines: list[str]) -> list[int]:
        """Return those of the last rows that a word such as Total marks as a summary, unless earlier rows use it."""
        filled = islice((index for index in reversed(range(len(lines))) if lines[index].strip(" \t,;|")), _FOOTER_ROWS)
        labels = {i: next(filter(None, next(records([lines[i]], self._layout.delimiter)).cells), "") for i in filled}
        return [i for i, label in labels.items() if _SUMMARY.fullmatch(label) and label not in "\n".join(lines[:i])]

    def _row(self, record: Record, is_summary: bool) -> list[float] | None:
        layout, cells, line = self._layout, record.cells, self._line + record.start
        self._ignored["rows that a quotation spreads over several lines"] += record.end - record.start > 1
        if is_blank(cells):
            self._ignored["blank lines ignored"] += 1
            return None
        if is_remark(cells) and not (layout.starts_with_text and len(cells) == layout.width):
            self._ignored["comment lines ignored"] += 1
            return None
        try:
            if is_summary:
                raise _BadRow(f"looks like a summary of the rows above it: {quoted(layout.delimiter.join(cells))}")
            self._check_width(cells)
            return [self._value(cells[column], column, line) for column in layout.columns]
        except _BadRow as fault:
            if not self._request.skip_invalid:
                heading = f" If it is a heading, give --skip-lines {line}." * (line == self._first_line)
                raise SymgeoError(f"Line {line} {fault}. {_ADVICE}{heading}") from None
            self._first_fault = self._first_fault or [f"the first unreadable row: line {line} {fault}"]
            return [math.nan] * len(layout.columns)

    def _check_width(self, cells: list[str]) -> None:
        """Only empty cells at the end may come and go: any other difference may have shifted the columns."""
        layout = self._layout
        names = layout.names or ["unnamed"] * layout.width
        if any(cells[layout.width :]) or any(names[len(cells) :]) or len(cells) <= max(layout.columns):
            shown = quoted(layout.delimiter.join(cells))
            raise _BadRow(f"has {len(cells)} field{'s' * (len(cells) > 1)} where the table has {layout.width}: {shown}")

    def _value(self, cell: str, column: int, line: int) -> float:
        value = number(cell, self._decimal or self._settle_decimal(cell, line))
        if value is not None:
            return value
        names = self._layout.names
        place = f"column {quoted(names[column]) if names and names[column] else column + 1}"
        if is_missing(cell):
            raise _BadRow(f"has no value in {place}" + (f", only {quoted(cell)}" if cell.strip('"') else ""))
        if marks_of(cell):
            raise _BadRow(f"has {quoted(cell)} in {place}, but the file's decimal mark is {self._decimal!r}")
        raise _BadRow(f"has {quoted(cell)} in {place}, which is not a number")

    def _settle_decimal(self, cell: str, line: int) -> str:
        """The mark to read a cell with, while the file has shown none. The first cell that has one decides."""
        marks = marks_of(cell)
        if len(marks) == 1:
            self._decimal = marks
        elif marks and repr(number(cell, ".")) != repr(number(cell, ",")):
            if "," in cell or self._layout.points_may_group:
                raise SymgeoError(
                    f"Line {line} has {quoted(cell)}, which is {number(cell, '.'):g} with a decimal point and "
                    f"{number(cell, ','):g} with a decimal comma. Give --decimal '.' or --decimal ','."
                )
            self._decimal = "."
        return self._decimal or "."
