"""Split text into records and cells, and read a cell as a number, in every spelling that has one meaning."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

SPACES = " "
"""The delimiter that stands for any run of spaces and tabs."""

_PLAIN = str.maketrans(
    "０１２３４５６７８９．，＋－−–\xa0\u202f\u2009’", "0123456789.,+---   '", "\ufeff\u200b\u200e\u200f"
)
_WORDS = {"true": 1.0, "false": 0.0, "nan": math.nan, "-nan": math.nan} | {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}
_MISSING = re.compile(
    r"|na|n/a|n\.[ad]\.|(?-i:ND)|<na>|null|none|nil|missing|[-–—.?:]+|\\n|#[a-z0-9/]+[!?]|#n/a|#nv|####+", re.IGNORECASE
)
_CURRENCIES = "USD|EUR|GBP|JPY|CHF|CNY|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|kr|zł|Kč"
_UNIT = re.compile(rf" *([A-Z]{{0,2}}\$|\b(?:{_CURRENCIES})\b|[^\w\s.,'()+-]) *")
_MAX_NUMBER_LENGTH = 1100


class Record(NamedTuple):
    cells: list[str]
    start: int
    end: int
    """The index of the line at which the next record starts."""
    swallows_rows: bool = False
    """Whether a quotation spans lines that would be rows of their own without it."""


def records(lines: Sequence[str], delimiter: str, start: int = 0, *, more_follows: bool = False) -> Iterator[Record]:
    """Yield the records from a line on. If ``more_follows``, stop before one whose quotation is open at the end."""
    while start < len(lines):
        reader = _reader(map(lines.__getitem__, range(start, len(lines))), delimiter)
        try:
            cells, count = next(reader), reader.line_num
        except csv.Error:
            if more_follows and start + reader.line_num == len(lines):
                return
            cells, count = _unquoted_cells(lines[start], delimiter), 1
        spanned = [_unquoted_cells(line, delimiter) for line in lines[start : start + count]] if count > 1 else []
        swallows_rows = sum(len(row) >= len(cells) and any(map(marks_of, row)) for row in spanned) > 1
        if swallows_rows and '"' in (cell.strip() for cell in spanned[0]):  # a ditto mark
            cells, count, swallows_rows = spanned[0], 1, False
        # Quoted emptiness is a missing value, where an empty line is no row at all.
        cells = [cell.strip() for cell in cells] or [""]
        yield Record(['""'] if cells == [""] and '"' in lines[start] else cells, start, start + count, swallows_rows)
        start += count


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    ended = ((line.replace("\t", " ").strip(" ") if delimiter == SPACES else line) + "\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)


def is_comment(cells: list[str]) -> bool:
    """A first cell such as #1001 is a label."""
    return is_remark(cells) and not (len(cells) > 1 and re.fullmatch(r"#\w+", cells[0]))


def _unquoted_cells(line: str, delimiter: str) -> list[str]:
    """Split a line whose quotation marks do not pair up, so that they are plain characters."""
    cells = line.split() if delimiter == SPACES else line.split(delimiter)
    return [re.sub(r'^ *"([^"]*)" *$', r"\1", cell) for cell in cells]


def is_blank(cells: list[str]) -> bool:
    return not any(cells)


def is_missing(cell: str) -> bool:
    return cell == '""' or _MISSING.fullmatch(cell) is not None


def is_remark(cells: list[str]) -> bool:
    """A comment, or the fence round a table that was copied from Markdown."""
    return cells[0].startswith(("#", "```")) and not is_missing(cells[0])


@cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    groups = "|".join(rf"(?:{re.escape(mark)}[0-9]{{3}})+" for mark in ".,' " if mark != decimal)
    point = re.escape(decimal)
    return re.compile(
        rf"([+-]?)([0-9]+|[1-9][0-9]{{0,2}}(?:{groups})|(?={point}[0-9]))({point}[0-9]*)?([eEdD][+-]?[0-9]{{1,9}})?"
    )


def _without_unit(text: str) -> tuple[str, str]:
    """Split off a percent or currency sign, which may stand on either side of a minus sign or a bracket."""
    match = _UNIT.search(text)
    if match is None or not (match[1] == "%" or match[1].isalpha() or unicodedata.category(match[1][-1]) == "Sc"):
        return text, ""
    before, after = text[: match.start()], text[match.end() :]
    return (text, "") if before.strip("(+-") and after.strip(")-") else (before + after, match[1])


def unit_of(cell: str) -> str:
    return _without_unit(cell.translate(_PLAIN).strip())[1]


def number(cell: str, decimal: str) -> float | None:
    """Return the value of a cell under this decimal mark, or None. As in a spreadsheet, 12% is 0.12."""
    text = cell.translate(_PLAIN).strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if len(text) > _MAX_NUMBER_LENGTH:
        return None
    text, unit = _without_unit(text)
    if text == "-" and unit not in ("", "%"):  # the zero of accountants
        return 0.0
    if text.startswith("(") and text.endswith(")"):  # the two negatives of accountants
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if (match := _number_pattern(decimal).fullmatch(text)) is None:
        return None
    sign, whole, fraction, exponent = match.groups("")
    if exponent and not whole.isdecimal() and whole:  # nobody groups the digits of a mantissa
        return None
    return float(f"{sign}{re.sub('[^0-9]', '', whole)}.{fraction[1:]}e{int(exponent[1:] or 0) - 2 * (unit == '%')}")


def marks_of(cell: str) -> str:
    """The decimal marks under which a cell is a number."""
    return "".join(decimal for decimal in ".," if number(cell, decimal) is not None)
