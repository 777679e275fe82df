"""Read what the words in a table say of its rows: which are summaries, and where the notes below it start."""

import re
from dataclasses import dataclass

import numpy as np

from symgeo.datafiles.cells import is_blank, is_missing, marks_of, records
from symgeo.datafiles.layout import Layout
from symgeo.datafiles.totals import LAST_ROWS, SUMMARY, SUMMARY_WORD, TOTAL, Label

_MOST_NOTES = 40
_NOTE = re.compile(r"[^\W\d][\w ]*: +\S.*|[*†©].*[^\W\d].*|\([0-9]+ rows?\b.*\)")
_SENTENCE = re.compile(r"(\S+ +){2,}\S+|(?i:(foot)?notes?|sources?):?")
_MOST_STATISTICS = 12
_STATISTIC = re.compile(
    rf"(?i)({SUMMARY_WORD.pattern}|min|max|s\.?[de]|sem|std|var|range|mode|iqr|n|rows|records)\.?:?( *\(.*\))?"
)


@dataclass(frozen=True)
class RowLabels:
    """The labels of the rows in a block of text. ``indices`` has the line of each row."""

    block: str
    lines: list[str]
    indices: np.ndarray
    layout: Layout

    def label(self, row: int) -> Label:
        cells, column = self._cells(row), self.layout.label
        if not self.layout.total_is_data and any(map(SUMMARY.fullmatch, cells)):
            return Label.SUMMARY
        return Label.BLANK if column is not None and not any(cells[column:][:1]) else Label.ORDINARY

    def suspects(self, is_last: bool) -> set[int]:
        """Return the rows labelled Total, and those of the last that a word such as Mean sets apart from the rest."""
        rows, found = range(len(self.indices)), set()
        if not self.layout.total_is_data and ("otal" in self.block or "OTAL" in self.block):
            worded = (row for row in rows if "total" in self.lines[self.indices[row]].lower())
            found = {row for row in worded if any(map(TOTAL.fullmatch, self._cells(row)))}
        if is_last:
            found.update(row for row in rows[-LAST_ROWS:] if self._is_new(row, SUMMARY))
            # A row of data may be called Max or SD, but seldom two such rows in turn.
            closing = self._closing()
            if len(brief := [row for row in closing if row not in found]) > 1 or self._word(-1).endswith(":"):
                found.update(brief)
        return found

    def statistics(self) -> range:
        """Return the rows of a block such as Mean, SD, Min, Max that ends the table, from its first clear sign on."""
        closing = self._closing()
        for row in closing[:-1]:
            if self._is_new(row, SUMMARY) or (row and self.indices[row] > self.indices[row - 1] + 1):
                return range(row, closing.stop)
        return range(0)

    def _closing(self) -> range:
        start = end = len(self.indices)
        while start > max(end - _MOST_STATISTICS, 1) and self._is_new(start - 1, _STATISTIC):
            start -= 1
        return range(start, end)

    def _is_new(self, row: int, pattern: re.Pattern[str]) -> bool:
        """Tell whether a row starts with such a word, and no row above it does."""
        word = self._word(row)
        if not pattern.fullmatch(word):
            return False
        above = "\n".join(self.lines[: self.indices[row]])
        return not re.search(rf"(?<!\w){re.escape(word)}(?!\w)", above)

    def _word(self, row: int) -> str:
        return next(filter(None, self._cells(row)), "") if len(self.indices) else ""

    def _cells(self, row: int) -> list[str]:
        return next(records(self.lines, self.layout.delimiter, int(self.indices[row]))).cells


def footer_start(lines: list[str], layout: Layout) -> int:
    """Return the index at which the closing notes of a file start, or the number of lines if it has none.

    They start after a blank line or with a line of prose, and hold no row of data.
    """
    rows = list(records(lines, layout.delimiter, max(len(lines) - _MOST_NOTES, 0)))
    start = len(lines)
    for above, row in reversed(list(zip([None, *rows], rows, strict=False))):
        cells, text = row.cells, " ".join(filter(None, row.cells))
        if is_blank(cells):
            continue
        is_set_off = above is not None and is_blank(above.cells)
        has_value = len(cells) <= layout.width and any(marks_of(cells[j]) for j in layout.columns if j < len(cells))
        # "Source: Eurostat, 2023" may have the form of a row, and "Alien: Covenant,6.4" that of a note.
        if _NOTE.fullmatch(text) and (not has_value or is_set_off or re.match(r"(?i)(sources?|notes?):", text)):
            start = row.start
        elif has_value or marks_of(cells[0]) or is_missing(text) or not re.search(r"[^\W\d]", text):
            break
        elif (len(cells) != layout.width or not any(cells[1:])) and (is_set_off or _SENTENCE.fullmatch(text)):
            start = row.start
    # A quotation that opens above the lines looked at would end in what seems to be a note.
    return start if "".join(lines[start:]).count('"') % 2 == 0 else len(lines)
