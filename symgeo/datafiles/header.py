"""Tell the header of a table from the titles above it and from its first row of data."""

import re

from symgeo.datafiles.batches import Request, name_key, quoted
from symgeo.datafiles.cells import Record, is_comment, is_missing, marks_of, number
from symgeo.errors import SymgeoError

_UNIT = re.compile(r"\[.*\]|\(.*\)")
_YEAR = re.compile(r"((18|19|20)[0-9]{2}|2100)(\.0)?")
_BOUND = re.compile(r"[<>≤≥][^>]*$")
_NEARLY_A_NUMBER = re.compile(rf"[-+]?[.,]?\d|{_BOUND.pattern}")
_FEW_ROWS = 4


def find_header(
    rows: list[Record], numeric: list[int], width: int, request: Request, line: int
) -> tuple[Record | None, int]:
    """Return the row of names, if any, and the index at which the data start. Index 0 is the file's ``line``."""
    asked = (*(request.columns or request.variables), *request.named)
    wanted = {name_key(name) for name in asked if not (name.isdecimal() and len(name) < 4 and int(name) <= width)}
    content = [row for row in rows if not is_comment(row.cells)]
    for row, following in zip(content, [*content[1:], None], strict=True):
        if wanted and len(row.cells) >= width and wanted <= set(map(name_key, row.cells)):
            own = [row.cells[j] for j in numeric]
            if own and all(map(marks_of, own)) and wanted.isdisjoint(map(name_key, own)):
                continue  # a row of data with a label such as X
            return row, following.end if following and _is_units(following.cells, numeric, width) else row.end
        if all(map(marks_of, row.cells)):
            break  # nothing below a row of numbers is a header
    first, numbered = _first_data(content, numeric, width)
    above = [row for row in rows if row.start < first.start]
    least = 1 if width == 1 else max(2, width - 1)
    fitting = [row for row in above if not is_comment(row.cells) and len(row.cells) >= least]
    if len(fitting) > 1 and (_is_dashes(fitting[-1].cells) or any(map(_UNIT.fullmatch, fitting[-1].cells))):
        return fitting[-2], first.start
    # numpy.savetxt writes its header as a comment.
    commented = [row for row in above[-1:] if len(uncommented(row.cells)) == width]
    header = next(reversed(fitting or commented), None)
    body = [row.cells for row in content if row.start > numbered.start and len(row.cells) == width]
    if len(numbered.cells) == width:
        reading = _numbered_header(numbered.cells, body, numeric, is_below_names=header is not None)
        if reading is True:
            return numbered, numbered.end
        if reading and request.skip_lines is None:
            raise SymgeoError(
                f"Line {line + numbered.start}, {quoted(','.join(numbered.cells))}, may be data or {reading}. Give "
                f"--skip-lines {line + numbered.start} to leave it out, or --skip-lines 0 to read it."
            )
    return header, first.start


def _first_data(content: list[Record], numeric: list[int], width: int) -> tuple[Record, Record]:
    """Return the first row of data, and the first with numbers. Doubtful rows between cause an error, and no loss."""

    def values(row: Record) -> list[str]:
        return [row.cells[j] for j in numeric or range(width)] if len(row.cells) == width else []

    def is_doubtful(row: Record) -> bool:
        cells = [] if _is_dashes(row.cells) else values(row)
        return bool(cells) and all(is_missing(cell) or _NEARLY_A_NUMBER.match(cell) for cell in cells)

    numbered = (j for j, row in enumerate(content) if any(map(marks_of, values(row))) or all(map(marks_of, row.cells)))
    first = last = next(numbered, 0)
    while first and is_doubtful(content[first - 1]):
        first -= 1
    return content[first], content[last]


def _is_dashes(cells: list[str]) -> bool:
    """A row of units in which no column has one."""
    return set(cells) == {"", "-"}


def _is_units(cells: list[str], numeric: list[int], width: int) -> bool:
    if len(cells) != width or any(map(marks_of, cells)) or any(map(_BOUND.match, cells)):
        return False
    if _is_dashes(cells):
        return True
    values = [cells[j] for j in numeric if not is_missing(cells[j])]
    is_bare = width > len(numeric) and not any(cells[j] for j in range(width) if j not in numeric)
    return bool(values) and (len(numeric) > 1 or is_bare or all(map(_UNIT.fullmatch, values)))


def _numbered_header(
    cells: list[str], body: list[list[str]], numeric: list[int], *, is_below_names: bool
) -> bool | str:
    """Tell whether a first row of numbers holds headings or, if that is in doubt, say what they would be."""
    labels = cells[not cells[0] :]
    if labels and labels == [str(j) for j in range(len(labels))] and not is_below_names:
        return not cells[0] or (len(body) > _FEW_ROWS and "the column names that pandas makes up")
    columns = [j for j in numeric if marks_of(cells[j])]
    below = [row[j] for row in body for j in columns if marks_of(row[j])]
    if below and all(_YEAR.fullmatch(cells[j]) for j in columns):
        is_apart = not any(600 < abs(number(cell, marks_of(cell)[0]) or 0) < 6000 for cell in below)
        if is_below_names:
            return is_apart and "years as headings"
        has_name = any(cells[j] and not is_missing(cells[j]) for j in numeric if j not in columns)
        if has_name or (len(cells) > 1 and is_apart):
            return True
        return sum(bool(_YEAR.fullmatch(cell)) for cell in below) < 0.9 * len(below) and "years as headings"
    is_odd = all(cells[j].isdecimal() for j in columns) and sum(map(str.isdecimal, below)) < 0.02 * len(below)
    has_fractions = sum("." in cell or "," in cell for cell in below) > 0.9 * len(below)
    return is_odd and has_fractions and len(body) > _FEW_ROWS and not is_below_names and "numbers as headings"


def uncommented(cells: list[str]) -> list[str]:
    if not cells[0].startswith("#"):
        return cells
    return [cell for cell in [cells[0].lstrip("# ")] if cell] + cells[1:]
