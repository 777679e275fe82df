"""Take the one table out of a zip archive or an Excel workbook, as a stream of bytes."""

import csv
import io
import tempfile
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO, Any

from symgeo.datafiles.batches import Request, name_key, quoted
from symgeo.datafiles.streams import reporting_damage
from symgeo.errors import SymgeoError

MAGIC = b"PK\x03\x04"


def unzipped(file: IO[bytes], request: Request, stack: ExitStack) -> tuple[IO[bytes], Request]:
    """Return the table, and the request with what the container settles. ``stack`` closes what is opened here."""
    with reporting_damage():
        archive = stack.enter_context(zipfile.ZipFile(file))
        names = archive.namelist()
        if "xl/workbook.xml" in names:
            return _sheet_as_csv(file, request, stack), request._replace(delimiter="\t")
        if "mimetype" in names or "[Content_Types].xml" in names:
            raise SymgeoError("This is an office document, but no .xlsx workbook. Save the data as .xlsx or CSV.")
        visible = [name for name in names if not name.endswith("/") and not name.rpartition("/")[2].startswith(".")]
        return stack.enter_context(archive.open(_choose(visible, request.sheet, "files"))), request


def _choose(names: Sequence[str], wanted: str | None, kind: str) -> str:
    found = [name for name in names if wanted is None or name_key(name) == name_key(wanted)]
    if len(found) == 1:
        return found[0]
    if not names:
        raise SymgeoError(f"The file holds no {kind} with data. Check that the export finished.")
    raise SymgeoError(f"The file holds the {kind} {', '.join(map(quoted, names[:20]))}. Name one with --sheet.")


def _sheet_as_csv(file: IO[bytes], request: Request, stack: ExitStack) -> IO[bytes]:
    """Write a sheet as text with a line for each row, since it has the titles, totals and footers of a text file."""
    import openpyxl

    table = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    text = io.TextIOWrapper(table, "utf-8-sig", newline="")
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        stack.callback(book.close)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs store wrong ones, which would cut the table short
        shown = [sheet for sheet in book.worksheets if request.sheet or sheet.sheet_state == "visible"]
        filled = [sheet.title for sheet in shown if any(value is not None for row in sheet.values for value in row)]
        sheet = book[_choose(filled, request.sheet, "sheets")]
        width = max(len(row) for row in sheet.values)
        rows = ([*row, *[None] * (width - len(row))] for row in sheet.values)
        csv.writer(text, delimiter="\t").writerows([_spelled(v, request.decimal or ".") for v in row] for row in rows)
    text.detach().seek(0)
    return table


def _spelled(value: Any, decimal: str) -> str:
    """An exponent keeps a number such as 1.234 from looking as if it had a mark between thousands."""
    if isinstance(value, float):
        return repr(value).replace(".", decimal) + "e0" * ("e" not in repr(value))
    return "" if value is None else " ".join(str(value).split())
