"""Tell the header of a table from the titles above it and from its first row of data."""

import re

from symgeo.datafiles.batches import Request, name_key, quoted
from symgeo.datafiles.cells import Record, is_comment, is_missing, marks_of, number
from symgeo.errors import SymgeoError

_UNIT = re.compile(r"\[.*\]|\(.*\)")
_YEAR = re.compile(r"(18|19|20)[0-9]{2}|2100")


def find_header(
    rows: list[Record], numeric: list[int], width: int, request: Request, line: int
) -> tuple[Record | None, int]:
    """Return the row of names, if any, and the index at which the data start. Index 0 is the file's ``line``."""
    asked = (*(request.columns or request.variables), *request.named)
    wanted = {name_key(name) for name in asked if not (name.isdecimal() and len(name) < 4)}
    content = [row for row in rows if not is_comment(row.cells)]
    for row, following in zip(content, [*content[1:], None], strict=True):
        if wanted and len(row.cells) >= width and wanted <= set(map(name_key, row.cells)):
            return row, following.end if following and _is_units(following.cells, numeric, width) else row.end
        if all(map(marks_of, row.cells)):
            break  # nothing below a row of numbers is a header
    first = _first_data(content, numeric, width)
    above = [row for row in rows if row.start < first.start]
    least = 1 if width == 1 else max(2, width - 1)
    fitting = [row for row in above if not is_comment(row.cells) and len(row.cells) >= least]
    if len(fitting) > 1 and (_is_dashes(fitting[-1].cells) or any(map(_UNIT.fullmatch, fitting[-1].cells))):
        return fitting[-2], first.start
    # numpy.savetxt writes its header as a comment.
    commented = [row for row in above[-1:] if len(uncommented(row.cells)) == width]
    header = next(reversed(fitting or commented), None)
    body = [row.cells for row in content if row.start > first.start and len(row.cells) == width]
    if header is None and len(first.cells) == width and _is_numbered_header(first, body, numeric, request, line):
        return first, first.end
    return header, first.start


def _first_data(content: list[Record], numeric: list[int], width: int) -> Record:
    """Doubtful rows just above the first numbers count as data. There they cause an error, and are not lost."""

    def values(row: Record) -> list[str]:
        return [row.cells[j] for j in numeric or range(width)] if len(row.cells) == width else []

    def is_doubtful(row: Record) -> bool:
        cells = [] if _is_dashes(row.cells) else values(row)
        return bool(cells) and all(is_missing(cell) or re.match(r"[-+]?[.,]?\d", cell) for cell in cells)

    numbered = (j for j, row in enumerate(content) if any(map(marks_of, values(row))) or all(map(marks_of, row.cells)))
    first = next(numbered, 0)
    while first and is_doubtful(content[first - 1]):
        first -= 1
    return content[first]


def _is_dashes(cells: list[str]) -> bool:
    """A row of units in which no column has one."""
    return set(cells) == {"", "-"}


def _is_units(cells: list[str], numeric: list[int], width: int) -> bool:
    if len(cells) != width or any(map(marks_of, cells)):
        return False
    if _is_dashes(cells):
        return True
    values = [cells[j] for j in numeric if not is_missing(cells[j])]
    is_bare = width > len(numeric) and not any(cells[j] for j in range(width) if j not in numeric)
    return bool(values) and (len(numeric) > 1 or is_bare or all(map(_UNIT.fullmatch, values)))


def _is_numbered_header(first: Record, body: list[list[str]], numeric: list[int], request: Request, line: int) -> bool:
    """Tell whether a first row of numbers holds headings: years, or the 0, 1, ... that pandas makes up."""
    cells = first.cells
    labels = cells[not cells[0] :]
    if labels and labels == [str(j) for j in range(len(labels))]:
        if not cells[0]:
            return True
        is_doubtful, kind = len(body) > 4, "the column names that pandas makes up"
    else:
        years = [j for j in numeric if marks_of(cells[j])]
        if not years or not body or not all(_YEAR.fullmatch(cells[j]) for j in years):
            return False
        below = [row[j] for row in body for j in years]
        values = [value for cell in below if (value := number(cell, marks_of(cell)[:1] or ".")) is not None]
        has_name = any(cells[j] and not is_missing(cells[j]) for j in numeric if j not in years)
        if has_name or (len(cells) > 1 and not any(600 < abs(value) < 6000 for value in values)):
            return True
        is_doubtful, kind = sum(bool(_YEAR.fullmatch(cell)) for cell in below) < 0.9 * len(below), "years as headings"
    if is_doubtful and request.skip_lines is None:
        raise SymgeoError(
            f"Line {line + first.start}, {quoted(','.join(cells))}, may be data or {kind}. Give --skip-lines "
            f"{line + first.start} to leave it out, or --skip-lines {line + first.start - 1} to read it."
        )
    return False


def uncommented(cells: list[str]) -> list[str]:
    if not cells[0].startswith("#"):
        return cells
    return [cell for cell in [cells[0].lstrip("# ")] if cell] + cells[1:]
