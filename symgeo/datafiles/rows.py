"""Read the chosen numbers from rows of text: runs of plain lines at once, and any other row cell by cell."""

import re

import numpy as np
import pyarrow as pa
from pyarrow import csv

from symgeo.datafiles.batches import as_array, quoted
from symgeo.datafiles.cells import SPACES, Record, is_missing, marks_of, number, unit_of
from symgeo.datafiles.layout import TextLayout
from symgeo.errors import SymgeoError


class BadRow(Exception):
    """What is wrong with a row, as the end of a sentence that starts with its line."""


class MissingValue(BadRow):
    """A chosen cell is empty, or says so."""


class Bound(BadRow):
    """A cell such as <0.5 or 4+ is a censored value. Skipping those would bias the fit."""


def _quoted_cells_only(delimiter: str) -> re.Pattern[str]:
    """Match text in which quotation marks only enclose whole cells, each within one line."""
    inner = f"[^{re.escape(delimiter)}\\n]"
    return re.compile(rf'[^"]*+(?:(?<!{inner})(?:"[^"\n]*+")++(?!{inner})[^"]*+)*+')


def plain_rows(text: str, layout: TextLayout, decimal: str | None) -> np.ndarray | None:
    """Return the chosen columns if each of these whole lines is a row with plain numbers there, and otherwise None."""
    if "%" in layout.units or ("#" in text and not layout.starts_with_text):
        return None
    if layout.delimiter == SPACES:
        if not text.isascii():
            return None
        text = _singly_spaced(text)
    if '"' in text and not _quoted_cells_only(layout.delimiter).fullmatch(text):
        return None
    data, names = text.encode(errors="replace"), [str(j) for j in range(layout.width)]
    types = {names[j]: pa.float64() for j in layout.columns}
    mark = decimal or "\n"  # while the mark is unknown, only whole numbers are plain
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[], decimal_point=mark),
            pa.system_memory_pool(),
        )
    except pa.ArrowInvalid:
        return None
    return as_array(table[names[j]].combine_chunks() for j in layout.columns)


def _singly_spaced(text: str) -> str:
    text = text.replace("\t", " ")
    if " " not in text:
        return text
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").removeprefix(" ")


class RowReader:
    """Reads one row at a time, and remembers the decimal mark and the currency once a cell has shown them."""

    def __init__(self, layout: TextLayout) -> None:
        self._layout, self.decimal = layout, layout.decimal
        self._units = dict(zip(layout.columns, layout.units, strict=True))

    def values(self, record: Record, line: int) -> list[float]:
        if record.swallows_rows:
            raise SymgeoError(
                f"A quotation mark on line {line} joins {record.end - record.start} lines that each look like a row. "
                "Remove the stray mark or, if they are one cell, its line breaks."
            )
        self._check_width(record.cells)
        return [self._value(record.cells[column], column, line) for column in self._layout.columns]

    def _check_width(self, cells: list[str]) -> None:
        """Only empty cells at the end may come and go: any other difference may have shifted the columns."""
        layout = self._layout
        names = layout.names or ["unnamed"] * layout.width
        if any(cells[layout.width :]) or any(names[len(cells) :]) or len(cells) <= max(layout.columns):
            shown = quoted(layout.delimiter.join(cells))
            raise BadRow(f"has {len(cells)} field{'s' * (len(cells) > 1)} where the table has {layout.width}: {shown}")

    def _value(self, cell: str, column: int, line: int) -> float:
        value = number(cell, self.decimal or self._settle_decimal(cell, line))
        # Accountants give only the first row its currency sign, but 12 beside 12% could mean either.
        own = unit_of(cell)
        unit = self._units[column] = self._units[column] or ("" if own == "%" else own)
        units = {unit, own}
        if value is not None and (value == 0 or len(units if "%" in units else units - {""}) <= 1):
            return value
        names = self._layout.names
        place = f"column {quoted(names[column]) if names and names[column] else column + 1}"
        if value is not None:
            raise BadRow(f"has {quoted(cell)} in {place}, where other rows have {quoted(unit) if unit else 'no unit'}")
        if is_missing(cell):
            raise MissingValue(f"has no value in {place}" + (f", only {quoted(cell)}" if cell.strip('"') else ""))
        if marks_of(cell):
            raise BadRow(f"has {quoted(cell)} in {place}, but the file's decimal mark is {self.decimal!r}")
        if marks_of(re.sub(r"^[<>≤≥]=?|\+$", "", cell)):
            raise Bound(f"has {quoted(cell)} in {place}, which is only a bound")
        raise BadRow(f"has {quoted(cell)} in {place}, which is not a number")

    def _settle_decimal(self, cell: str, line: int) -> str:
        """The mark to read a cell with, while the file has shown none. The first cell that has one decides."""
        marks = marks_of(cell)
        if len(marks) == 1:
            self.decimal = marks
        elif marks and repr(number(cell, ".")) != repr(number(cell, ",")):
            raise SymgeoError(
                f"Line {line} has {quoted(cell)}, which is {number(cell, '.'):g} with a decimal point and "
                f"{number(cell, ','):g} with a decimal comma. Give --decimal '.' or --decimal ','."
            )
        return self.decimal or "."
