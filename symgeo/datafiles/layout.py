"""Work out from the start of a text file how it is laid out: delimiter, header, columns and decimal mark."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from symgeo.datafiles.batches import COUNTS, Request, check_for_counts, choose_columns, name_key, quoted
from symgeo.datafiles.cells import SPACES, Record, is_blank, is_comment, is_missing, marks_of, number, records, unit_of
from symgeo.datafiles.header import find_header, uncommented
from symgeo.datafiles.totals import TOTAL
from symgeo.errors import SymgeoError

_SAMPLE_ROWS = 300
_SAMPLE_CELLS = 20_000
_MOST_CLASSES = 50
_INDEX = re.compile(r"(.*[ _])?(id|index|no\.?|row|obs|sample|trial|run|[it#]|time|hour|day|week|month|year)")


@dataclass(frozen=True)
class TextLayout:
    delimiter: str
    width: int
    names: list[str] | None
    columns: list[int]
    numeric: list[int]
    """All the columns of numbers, chosen or not."""
    decimal: str | None
    """None while no cell has shown it."""
    start: int
    """The index of the first line of data."""
    starts_with_text: bool
    """Whether the first column holds text, which may begin with # and yet be no comment."""
    units: list[str]
    """The percent or currency sign of each chosen column, if it has one."""
    label: int | None
    """The first column of text that nearly every row fills."""
    total_is_data: bool
    """Whether most rows hold the word Total, which then marks no summary."""
    notes: list[str]


def find_layout(head: list[str], request: Request, line: int) -> TextLayout:
    """``head`` holds the first lines of the file, from ``line`` on."""
    _refuse_other_formats(head)
    declared = re.fullmatch(r'"?sep=([\t -!#-~])"?\W*', head[0], re.IGNORECASE)  # Excel's convention
    begin = 1 if declared else 0
    delimiter = request.delimiter or (declared[1] if declared else _guess_delimiter(head, request))
    rows = _sample(head, begin, delimiter)
    content = [row for row in rows if not is_comment(row.cells)]
    with_numbers = [row.cells for row in content if any(map(marks_of, row.cells))]
    if not with_numbers:
        raise _no_numbers(content)
    width = Counter(map(len, reversed(with_numbers))).most_common(1)[0][0]
    table = [cells for cells in with_numbers if len(cells) == width]
    numeric = [j for j in range(width) if _is_numeric([cells[j] for cells in table])]
    header, first = find_header(rows, numeric, width, request, line)
    names = None if header is None else _names(head, header, width, delimiter)
    body = [row.cells for row in content if row.start >= first and len(row.cells) == width]
    usable = [j for j in numeric if width == 1 or not _numbers_the_rows(j, body, names)]
    columns = choose_columns(
        request, names, width, usable if names or len(numeric) > len(request.variables + request.named) else numeric
    )
    chosen, others = ([cells[j] for cells in body for j in group] for group in (columns, numeric))
    if len(columns) == 1:
        values = [value for cell in chosen if (value := number(cell, marks_of(cell)[:1] or ".")) is not None]
        whole = (j for j in usable if j > columns[0] and all(cells[j].isdecimal() for cells in body))
        counts = [names[j] if names else str(j + 1) for j in whole]
        check_for_counts(request, values, counts, is_alone=width == len(usable) == 2)
    # 97 beside 1.234 speaks for a point between thousands, whatever the other columns show.
    has_hundreds = any(re.fullmatch(r"-?[0-9]{2,3}", cell) for cell in chosen)
    units = [Counter(unit_of(cells[j]) for cells in body if marks_of(cells[j])) for j in columns]
    filled = (j for j in range(width) if j not in numeric and sum(bool(row[j]) for row in body) >= 0.6 * len(body))
    return TextLayout(
        delimiter=delimiter,
        width=width,
        names=names,
        columns=columns,
        numeric=numeric,
        decimal=request.decimal or _decimal_shown(chosen) or _decimal_shown(others, "," if has_hundreds else ".,"),
        start=first,
        starts_with_text=0 not in numeric,
        units=[max(votes, key=votes.__getitem__, default="") for votes in units],
        label=next(filled, None),
        total_is_data=sum(any(map(TOTAL.fullmatch, cells)) for cells in body) > 0.6 * len(body),
        notes=_notes(sum(row.start < first and row is not header for row in content), names, columns, request),
    )


def _notes(titles: int, names: list[str] | None, columns: list[int], request: Request) -> list[str]:
    notes = [f"ignored {titles} line{'s' * (titles > 1)} of titles or units above the data"] if titles else []
    for variable, column in zip(request.variables, columns, strict=False):
        if names and not request.columns and name_key(names[column]) != name_key(variable):
            notes.append(f"read {variable} from column {quoted(names[column])}")
    return notes


def _refuse_other_formats(head: list[str]) -> None:
    start = "\n".join(head)[:4096]
    if re.match(r'\s*(\{\s*"|\[\s*[-\d\[{]|<[?!a-zA-Z]+( |>(?![,;\t])))', start):
        raise SymgeoError("This file looks like JSON, XML or HTML. Save the data as CSV, one observation on each line.")


def _sample(head: list[str], begin: int, delimiter: str) -> list[Record]:
    rows, cells = [], 0
    for row in records(head, delimiter, begin):
        if not is_blank(row.cells):
            rows.append(row)
            cells += len(row.cells)
        if len(rows) >= _SAMPLE_ROWS or (cells > _SAMPLE_CELLS and len(rows) > 20):
            break
    return rows


def _guess_delimiter(head: list[str], request: Request) -> str:
    # A quotation counts as one piece of text, whatever it holds.
    bare = re.sub(r'"[^"]{0,2000}"', lambda match: "0" if re.search(r"\d", match[0]) else "a", "\n".join(head))
    every = (line.strip(" ") for line in bare.split("\n"))
    lines = list(
        islice(
            (line for line in every if line.strip(" \t,;|") and not is_comment(re.split("[\t;|,]", line))),
            _SAMPLE_ROWS,
        )
    )
    body = [line for line in lines if re.search(r"\d", line)]
    if body and all(unit_of(line) and marks_of(line) for line in body[-20:]):
        return "\t"  # one column, such as 1,5 €
    common = [mark for mark in "\t;|," if sum(mark in line for line in body) > len(body) / 2]
    # A mark that cuts no number out of most lines stands inside a text column.
    cutting = [m for m in common if sum(any(map(marks_of, line.split(m))) for line in body[-20:]) > len(body[-20:]) / 2]
    if not cutting:
        return SPACES
    if cutting[0] == "\t" and len({line.count("\t") for line in body[len(body) // 2 :]}) > 1 and _all_numbers(body[-1]):
        return SPACES  # columns lined up with as many tabs as it takes
    if cutting[0] != ",":
        return cutting[0]
    worded = [line for line in lines if not _all_numbers(line)]
    if len(worded) > max(1, len(lines) / 2) or (worded and "," in worded[0] and "," in worded[-1]):
        return ","
    # Every comma could be a decimal mark. A header without commas says that they are.
    is_headed = bool(worded) and "," not in worded[-1]
    is_spaced = len(body[-1].split()) > 1
    return SPACES if request.decimal == "," or is_spaced or (is_headed and len(request.variables) == 1) else ","


def _all_numbers(line: str) -> bool:
    return all(map(marks_of, re.split(r"[ \t]+", line.strip())))


def _no_numbers(content: list[Record]) -> SymgeoError:
    if len(content) < 2:
        return SymgeoError("The file has no rows of data. Check that the export finished.")
    return SymgeoError(
        f"Found no numbers in lines such as {quoted(' '.join(content[-1].cells))}. Remove units, "
        "or name the separator with --delimiter."
    )


def _is_numeric(cells: list[str]) -> bool:
    given = [cell for cell in cells[-40:] if not is_missing(cell)]
    return sum(bool(marks_of(cell)) for cell in given) * 2 >= max(1, len(given))


def _numbers_the_rows(column: int, body: list[list[str]], names: list[str] | None) -> bool:
    """Tell whether a column is an index. The values of a frequency table run 0, 1, 2 as well."""
    cells = [row[column] for row in body if marks_of(row[column])]
    if names and column == 0 and not names[0] and any(names) and all(map(str.isdecimal, cells)):
        return True  # as pandas and R write it, though rows were sorted or removed
    own, *later = map(name_key, names[column:] if names else [""])
    if len(cells) <= _MOST_CLASSES and not _INDEX.fullmatch(own) and any(map(COUNTS.fullmatch, later)):
        return False
    start = int(cells[0]) if cells and re.fullmatch(r"[0-9]{1,18}", cells[0]) else -1
    return len(cells) > (1 if names else 4) and cells == [str(start + step) for step in range(len(cells))]


def _names(head: list[str], header: Record, width: int, delimiter: str) -> list[str]:
    names = uncommented(header.cells)
    if width == 1:
        return [" ".join(names).strip()]
    if len(names) == width - 1 and all(not row.cells[-1] for row in _sample(head, header.end, delimiter)):
        return [*names, ""]
    is_from_r = '"' in head[header.start] or [line.split()[:1] for line in head[header.end :][:2]] == [["1"], ["2"]]
    if len(names) == width - 1 and delimiter in (SPACES, "\t") and is_from_r:
        return ["", *names]  # R gives its row names no heading
    if len(names) < width or any(names[width:]):
        raise SymgeoError(
            f"The header {quoted(delimiter.join(names))} has {len(names)} names, but the rows have {width} fields. "
            "Quote cells that hold the separator, such as numbers with a decimal comma, or give --delimiter."
        )
    return names[:width]


def _decimal_shown(cells: list[str], allowed: str = ".,") -> str | None:
    """The mark that most of those cells need which are numbers under only one."""
    votes = Counter(marks for marks in map(marks_of, cells[:2000]) if len(marks) == 1)
    return next((mark for mark, _ in votes.most_common(1) if mark in allowed), None)
