"""Read what the words in a table say of its rows: which are summaries, and where the notes below it start."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symgeo.datafiles.cells import is_blank, is_missing, marks_of, number, records
from symgeo.datafiles.layout import TextLayout
from symgeo.datafiles.totals import LAST_ROWS, MOST_STATISTICS, NEARBY_ROWS, STATISTIC, SUMMARY, TOTAL, RunningSums

_MOST_NOTES = 40
_NOTE = re.compile(r"[^\W\d][\w ]*: +\S.*|[*†©].*[^\W\d].*|\([0-9]+ rows?\b.*\)")
_RULE = re.compile("_{5,}")
_SENTENCE = re.compile(r"(\S+ +){2,}\S+|(?i:(foot)?notes?|sources?):?")
_STAMP = re.compile(
    r"(?i)((last|report|file|data) )?(generated|created|exported|updated|modified|retrieved|printed|downloaded"
    r"|extracted|as of|date|version|page|copyright|©|sources?|notes?)( (on|at|in|by))?:?"
)
_MOST_CELLS = 20_000
_QUANTILE = re.compile(r"[0-9]{1,2}%")


@dataclass(frozen=True)
class RowLabels:
    """The labels of the rows in a block of text. ``indices`` has the line of each row."""

    block: str
    indices: np.ndarray
    layout: TextLayout
    above: str
    """Some lines before the block."""

    @cached_property
    def lines(self) -> list[str]:
        return self.block.split("\n")[:-1]

    @cached_property
    def _rows_above(self) -> list[list[str]]:
        rows = records(self.above.rsplit("\n", NEARBY_ROWS + 1)[-NEARBY_ROWS - 1 : -1], self.layout.delimiter)
        return [row.cells for row in rows if not is_blank(row.cells)]

    def label(self, row: int) -> str | None:
        if row < 0 and row < -len(self._rows_above):
            return None
        cells, column = self._cells(row) if row >= 0 else self._rows_above[row], self.layout.label
        if word := next(filter(SUMMARY.fullmatch, cells), None):
            return None if self.layout.total_is_data else word
        return None if column is None else "".join(cells[column:][:1])

    def suspects(self, is_last: bool) -> set[int]:
        """Return the rows labelled Total, and those of the last that a word such as Mean sets apart from the rest."""
        rows, found = range(len(self.indices)), set()
        # The search for one letter is far quicker, and settles a table of numbers.
        is_worded = any(part[-1] in self.block and part in self.block for part in ("otal", "OTAL"))
        if is_worded and not self.layout.total_is_data:
            worded = (row for row in rows if "total" in self.lines[self.indices[row]].lower())
            found = {row for row in worded if self._is_called_total(row)}
        if is_last:
            found.update(row for row in rows[-LAST_ROWS:] if self._is_new(row, SUMMARY))
            found.update(row for row in rows[-LAST_ROWS:] if self._is_new(row, _STAMP))
            found.update(rows[-1:] if self._is_last_apart() else ())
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

    def ends_in_a_sum(self) -> bool:
        """Tell whether, in a short table, the last row adds up any one column. A rate beside it will not add up."""
        columns = self.layout.numeric
        if not 0 < len(self.indices) * len(columns) <= _MOST_CELLS or len(columns) < 2:
            return False
        rows = [self._cells(row) for row in range(len(self.indices))]
        table = [[number("".join(cells[j:][:1]), self.layout.decimal or ".") for cells in rows] for j in columns]
        with np.errstate(all="ignore"):
            return any(RunningSums.is_last_a_sum(column, len(columns)) for column in np.array(table, dtype=float))

    def _is_called_total(self, row: int) -> bool:
        """Excel ends the rows of East with East Total."""
        cells = self._cells(row)
        groups = [cell.removesuffix(" Total") for cell in cells if cell.endswith(" Total")]
        return any(map(TOTAL.fullmatch, cells)) or any(row and group in self._cells(row - 1) for group in groups)

    def _is_last_apart(self) -> bool:
        """Tell whether the last row alone lacks a label, or has one and stands below the only blank line."""
        count = len(self.indices)
        if self.layout.label is None or count <= LAST_ROWS:
            return False
        if self.label(count - 1) == "":
            return not any(self.label(row) == "" for row in range(count - NEARBY_ROWS, count - 1))
        *gaps, last_gap = np.diff(self.indices[-NEARBY_ROWS:]).tolist()
        return last_gap > 1 == max(gaps) and not self.lines[self.indices[-1] - 1].strip(self.layout.delimiter + " ")

    def _closing(self) -> range:
        start = end = len(self.indices)
        # pandas' describe() has 25%, 50% and 75% between its min and max.
        while start > max(end - MOST_STATISTICS, 1) and (
            self._is_new(start - 1, STATISTIC) or (start < end and self._is_new(start - 1, _QUANTILE))
        ):
            start -= 1
        return range(start, end)

    def _is_new(self, row: int, pattern: re.Pattern[str]) -> bool:
        """Tell whether a row starts with such a word, and no row above it does."""
        word = self._word(row)
        if not pattern.fullmatch(word):
            return False
        above = self.above + "\n".join(self.lines[: self.indices[row]])
        return not re.search(rf"(?<!\w){re.escape(word)}(?!\w)", above)

    def _word(self, row: int) -> str:
        return next(filter(None, self._cells(row)), "") if len(self.indices) else ""

    def _cells(self, row: int) -> list[str]:
        return next(records(self.lines, self.layout.delimiter, int(self.indices[row]))).cells


def footer_start(lines: list[str], layout: TextLayout) -> int:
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
        is_note = _NOTE.fullmatch(text) and (not has_value or is_set_off or re.match(r"(?i)(sources?|notes?):", text))
        if is_note or _RULE.fullmatch(text):
            start = row.start
        elif has_value or marks_of(cells[0]) or is_missing(text) or not re.search(r"[^\W\d]", text):
            break
        elif (len(cells) != layout.width or not any(cells[1:])) and (is_set_off or _SENTENCE.fullmatch(text)):
            start = row.start
    # A quotation that opens above the lines looked at would end in what seems to be a note.
    return start if "".join(lines[start:]).count('"') % 2 == 0 else len(lines)
