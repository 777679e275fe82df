"""Open a data file of any supported kind."""

import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from symgeo.datafiles import arrays, containers, parquet
from symgeo.datafiles.batches import Batch, Position, Request
from symgeo.datafiles.streams import CountedFile, buffered, decompressed
from symgeo.datafiles.text import TextReader
from symgeo.errors import SymgeoError

_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password",
    b"ARROW1": "an Arrow file",
    b"\x89HDF": "an HDF5 file",
    b"%PDF": "a PDF document",
    **dict.fromkeys((containers.MAGIC, parquet.MAGIC + b"\x15"), "a workbook, archive or Parquet file packed again"),
    **{bytes([0x80, protocol]): "a Python pickle, which could run code" for protocol in range(2, 6)},
}


class DataFile(ExitStack):
    """The columns that a request names, from text, ``.npy``, Parquet or ``.xlsx``, compressed or not.

    >>> import io
    >>> data = DataFile(io.BytesIO(b"Day;X\\r\\nMon;1,5\\r\\nTue;-2,25\\r\\n"), Request(("x",)))
    >>> [batch.values.tolist() for batch in data.batches()], data.notes
    ([[[1.5], [-2.25]]], ['read commas as decimal marks'])
    """

    def __init__(self, file: IO[bytes], request: Request, size: int | None = None) -> None:
        super().__init__()
        self.size, self._counted = size, CountedFile(file)
        with ExitStack() as opened:
            self._reader = self._open(file, request, opened)
            self.push(opened.pop_all())

    def _open(
        self, file: IO[bytes], request: Request, opened: ExitStack
    ) -> TextReader | arrays.ArrayReader | parquet.ParquetReader:
        stream = buffered(self._counted)
        if stream.peek().startswith(parquet.MAGIC + b"\x15"):
            self.size = None
            return parquet.ParquetReader(_seekable(file, stream, opened), request)
        if stream.peek().startswith(containers.MAGIC):
            table, request = containers.unzipped(_seekable(file, stream, opened), request, opened)
            self.size, self._counted = None, CountedFile(table)
            stream = buffered(self._counted)
        stream = decompressed(stream)
        for magic, kind in _FOREIGN.items():
            if stream.peek().startswith(magic):
                raise SymgeoError(f"This file is {kind}. Save the data as plain CSV, .xlsx, Parquet or .npy.")
        return (arrays.ArrayReader if stream.peek().startswith(arrays.MAGIC) else TextReader)(stream, request)

    @property
    def bytes_read(self) -> int:
        return self._counted.count

    @property
    def notes(self) -> list[str]:
        """What was left out or assumed so far, for the user to see."""
        return self._reader.notes

    def place(self, batch: Batch, row: int) -> str:
        """Say where a row of a batch stands in the file, such as "Line 12"."""
        return f"{self._reader.place_name} {batch.places[row]}"

    def batches(self, start: Position | None = None) -> Generator[Batch, None, None]:
        """Yield the rows, or those after the end of a batch from an earlier reading."""
        return self._reader.batches(start or Position())


def _seekable(file: IO[bytes], stream: io.BufferedReader, opened: ExitStack) -> IO[bytes]:
    """Zip and Parquet keep their index at the end, so a pipe is copied to a temporary file."""
    if not file.seekable():
        file = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, file)
    file.seek(0)
    return file


@contextmanager
def open_data(path: str, request: Request) -> Iterator[DataFile]:
    """``path`` is a file name, or ``-`` for standard input."""
    with ExitStack() as opened:
        if path != "-":
            try:
                file: IO[bytes] = opened.enter_context(open(path, "rb"))
            except (OSError, ValueError) as fault:
                reason = getattr(fault, "strerror", fault)
                raise SymgeoError(f"Cannot open {path}: {reason}. Check the file name.") from None
            status = os.fstat(file.fileno())
            size = status.st_size if stat.S_ISREG(status.st_mode) else None
        elif sys.stdin is None:
            raise SymgeoError("Standard input is closed. Pipe the data in, or give a file name.")
        else:
            file, size = sys.stdin.buffer, None
        yield opened.enter_context(DataFile(file, request, size))
