"""Work out from the start of a text file how it is laid out: delimiter, header, columns and decimal mark."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from symgeo.datafiles.batches import Request, choose_columns, name_key, quoted
from symgeo.datafiles.cells import SPACES, Record, is_blank, is_missing, is_remark, marks_of, records
from symgeo.errors import SymgeoError

_SAMPLE_ROWS = 300
_SAMPLE_CELLS = 20_000
_UNIT = re.compile(r"\[.*\]|\(.*\)")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    names: list[str] | None
    columns: list[int]
    decimal: str | None
    """None while no cell has shown it."""
    points_may_group: bool
    """Whether 1.234 could be over a thousand: after semicolons, or among whole numbers in the hundreds."""
    start: int
    """The index of the first line of data."""
    starts_with_text: bool
    """Whether the first column holds text, which may begin with # and yet be no comment."""
    notes: list[str]


def find_layout(head: list[str], request: Request) -> Layout:
    """``head`` holds the first lines of the file, from the first that the user has not asked to skip."""
    _refuse_other_formats(head)
    declared = re.fullmatch(r'"?sep=([\t -!#-~])"?\W*', head[0], re.IGNORECASE)  # Excel's convention
    begin = 1 if declared else 0
    delimiter = request.delimiter or (declared[1] if declared else _guess_delimiter(head, request))
    rows = _sample(head, begin, delimiter)
    content = [row for row in rows if not _is_comment(row.cells)]
    with_numbers = [row.cells for row in content if any(map(marks_of, row.cells))]
    if not with_numbers:
        raise _no_numbers(content)
    width = Counter(map(len, reversed(with_numbers))).most_common(1)[0][0]
    table = [cells for cells in with_numbers if len(cells) == width]
    numeric = [j for j in range(width) if _is_numeric([cells[j] for cells in table])]
    header, first = _find_header(rows, numeric, width, request)
    names = None if header is None else _names(head, header, width, delimiter)
    body = [row.cells for row in content if row.start >= first and len(row.cells) == width]
    usable = [j for j in numeric if width == 1 or not _is_row_counter([cells[j] for cells in body], names)]
    columns = choose_columns(
        request, names, width, usable if names or len(numeric) > len(request.variables) else numeric
    )
    chosen, others = ([cells[j] for cells in body for j in group] for group in (columns, numeric))
    return Layout(
        delimiter=delimiter,
        width=width,
        names=names,
        columns=columns,
        decimal=request.decimal or _decimal_shown(chosen) or _decimal_shown(others),
        points_may_group=delimiter == ";" or any(re.fullmatch(r"-?[0-9]{3}", cell) for cell in chosen),
        start=first,
        starts_with_text=0 not in numeric,
        notes=_notes(sum(row.start < first and row is not header for row in content), names, columns, request),
    )


def _notes(titles: int, names: list[str] | None, columns: list[int], request: Request) -> list[str]:
    notes = [f"ignored {titles} line{'s' * (titles > 1)} of titles or units above the data"] if titles else []
    for variable, column in zip(request.variables, columns, strict=True):
        if names and not request.columns and name_key(names[column]) != name_key(variable):
            notes.append(f"read {variable} from column {quoted(names[column])}")
    return notes


def _refuse_other_formats(head: list[str]) -> None:
    start = "\n".join(head)[:4096]
    if re.match(r'\s*(\{\s*"|\[\s*[-\d\[{]|<[?!a-zA-Z]+[ >])', start):
        raise SymgeoError("This file looks like JSON, XML or HTML. Save the data as CSV, one observation on each line.")


def _is_comment(cells: list[str]) -> bool:
    """A first cell such as #1001 is a label."""
    return is_remark(cells) and not (len(cells) > 1 and re.fullmatch(r"#\w+", cells[0]))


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
            (line for line in every if line.strip(" \t,;|") and not _is_comment(re.split("[\t;|,]", line))),
            _SAMPLE_ROWS,
        )
    )
    body = [line for line in lines if re.search(r"\d", line)]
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
        f"Found no numbers in lines such as {quoted(' '.join(content[-1].cells))}. Remove units and currency signs, "
        "or name the separator with --delimiter."
    )


def _is_numeric(cells: list[str]) -> bool:
    given = [cell for cell in cells[-40:] if not is_missing(cell)]
    return sum(bool(marks_of(cell)) for cell in given) * 2 >= max(1, len(given))


def _is_row_counter(cells: list[str], names: list[str] | None) -> bool:
    start = int(cells[0]) if cells and re.fullmatch(r"[0-9]{1,18}", cells[0]) else -1
    return len(cells) > (1 if names else 4) and cells == [str(start + step) for step in range(len(cells))]


def _find_header(rows: list[Record], numeric: list[int], width: int, request: Request) -> tuple[Record | None, int]:
    """The row of names, if any, and the line at which the data start."""
    wanted = {name_key(name) for name in request.columns or request.variables if not name.isdecimal()}
    content = [row for row in rows if not _is_comment(row.cells)]
    for row, following in zip(content, [*content[1:], None], strict=True):
        if all(map(marks_of, row.cells)):
            break  # nothing below a row of numbers is a header
        if wanted and len(row.cells) >= width and wanted <= set(map(name_key, row.cells)):
            return row, following.end if following and _is_units(following.cells, numeric, width) else row.end
    first = _first_data(content, numeric, width)
    if _is_pandas_header(first, content, request):
        return first, first.end
    above = [row for row in rows if row.start < first.start]
    least = 1 if width == 1 else max(2, width - 1)
    fitting = [row for row in above if not _is_comment(row.cells) and len(row.cells) >= least]
    if len(fitting) > 1 and (_is_dashes(fitting[-1].cells) or any(map(_UNIT.fullmatch, fitting[-1].cells))):
        return fitting[-2], first.start
    # numpy.savetxt writes its header as a comment.
    commented = [row for row in above[-1:] if len(_uncommented(row.cells)) == width]
    return next(reversed(fitting or commented), None), first.start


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


def _is_pandas_header(first: Record, content: list[Record], request: Request) -> bool:
    """pandas names unnamed columns 0, 1, ..., which look like data."""
    indexed = not first.cells[0]
    labels = first.cells[indexed:]
    if not labels or labels != [str(j) for j in range(len(labels))] or first is not content[0]:
        return False
    later = [cell for row in content[1:] for cell in row.cells[indexed:]]
    if not indexed and request.skip_lines is None and len(later) > 4 and all("." in cell for cell in later):
        raise SymgeoError(
            f"The first line, {quoted(','.join(labels))}, may be data or the column names that pandas makes up. "
            "Give --skip-lines 1 to leave it out, or --skip-lines 0 to read it."
        )
    return indexed


def _uncommented(cells: list[str]) -> list[str]:
    if not cells[0].startswith("#"):
        return cells
    return [cell for cell in [cells[0].lstrip("# ")] if cell] + cells[1:]


def _names(head: list[str], header: Record, width: int, delimiter: str) -> list[str]:
    names = _uncommented(header.cells)
    if width == 1:
        return [" ".join(names).strip()]
    if len(names) == width - 1 and delimiter in (SPACES, "\t") and '"' in head[header.start]:
        return ["", *names]  # R gives its row names no heading
    if len(names) == width - 1 and all(not row.cells[-1] for row in _sample(head, header.end, delimiter)):
        return [*names, ""]
    if len(names) < width or any(names[width:]):
        raise SymgeoError(
            f"The header {quoted(delimiter.join(names))} has {len(names)} names, but the rows have {width} fields. "
            "Quote cells that hold the separator, such as numbers with a decimal comma, or give --delimiter."
        )
    return names[:width]


def _decimal_shown(cells: list[str]) -> str | None:
    """The mark that most of those cells need which are numbers under only one."""
    votes = Counter(marks for marks in map(marks_of, cells[:2000]) if len(marks) == 1)
    return votes.most_common(1)[0][0] if votes else None
