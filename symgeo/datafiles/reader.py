"""Open a data file of any supported kind."""

import os
import stat
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from symgeo.datafiles.arrays import MAGIC, ArrayReader
from symgeo.datafiles.batches import Batch, Position, Request
from symgeo.datafiles.streams import CountedFile, buffered, decompressed
from symgeo.datafiles.text import TextReader
from symgeo.errors import SymgeoError

_FOREIGN = {
    b"PK\x03\x04": "a zip archive, such as an .xlsx workbook or an .npz file",
    b"\xd0\xcf\x11\xe0": "an .xls workbook",
    b"PAR1\x15": "a Parquet file",
    b"ARROW1": "an Arrow file",
    b"\x89HDF": "an HDF5 file",
    b"%PDF": "a PDF document",
    **{bytes([0x80, protocol]): "a Python pickle, which could run code" for protocol in range(2, 6)},
}


class DataFile:
    """The columns that a request names, from CSV, TSV, plain columns or ``.npy``, compressed or not.

    >>> import io
    >>> data = DataFile(io.BytesIO(b"Day;X\\r\\nMon;1,5\\r\\nTue;-2,25\\r\\n"), Request(("x",)))
    >>> [batch.values.tolist() for batch in data.batches()], data.notes
    ([[[1.5], [-2.25]]], ['read commas as decimal marks'])
    """

    def __init__(self, file: BinaryIO, request: Request, size: int | None = None) -> None:
        self.size, self._raw = size, CountedFile(file)
        stream = decompressed(buffered(self._raw))
        for magic, kind in _FOREIGN.items():
            if stream.peek().startswith(magic):
                raise SymgeoError(f"This file is {kind}. Save the data as CSV or .npy, with or without gzip.")
        self._reader = (ArrayReader if stream.peek().startswith(MAGIC) else TextReader)(stream, request)

    @property
    def bytes_read(self) -> int:
        return self._raw.count

    @property
    def notes(self) -> list[str]:
        """What was left out or assumed so far, for the user to see."""
        return self._reader.notes

    def place(self, batch: Batch, row: int) -> str:
        """Where a row of a batch stands in the file, such as "Line 12"."""
        return f"{self._reader.place_name} {batch.places[row]}"

    def batches(self, start: Position | None = None) -> Generator[Batch, None, None]:
        """The rows, or those after the end of a batch from an earlier reading."""
        return self._reader.batches(start or Position())


@contextmanager
def open_data(path: str, request: Request) -> Iterator[DataFile]:
    """``path`` is a file name, or ``-`` for standard input."""
    if path == "-":
        if sys.stdin is None:
            raise SymgeoError("Standard input is closed. Pipe the data in, or give a file name.")
        yield DataFile(sys.stdin.buffer, request)
        return
    try:
        file = open(path, "rb")  # noqa: SIM115  (errors of the caller's own block must not be caught here)
    except (OSError, ValueError) as fault:
        raise SymgeoError(f"Cannot open {path}: {getattr(fault, 'strerror', fault)}. Check the file name.") from None
    with file:
        status = os.fstat(file.fileno())
        yield DataFile(file, request, status.st_size if stat.S_ISREG(status.st_mode) else None)
