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
from symgeo.datafiles.batches import FileBatch, Position, Request
from symgeo.datafiles.binary import BinaryReader
from symgeo.datafiles.streams import BLOCK_BYTES, CountedFile, buffered, decompressed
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

    def __init__(self, file: IO[bytes], request: Request, size: int | None = None, *, keep: bool = False) -> None:
        """With ``keep``, what comes through a pipe is copied to a temporary file, so that it can be read again."""
        super().__init__()
        with ExitStack() as opened:
            copy = opened.enter_context(tempfile.TemporaryFile()) if keep and not file.seekable() else None
            self.size, self._counted, self._request = size, CountedFile(file, copy), request
            self._kept = file if file.seekable() else copy
            self._origin = file.tell() if file.seekable() else 0
            self._reader = self._open(request, opened)
            self.push(opened.pop_all())

    def _open(self, request: Request, opened: ExitStack) -> TextReader | BinaryReader:
        stream = buffered(self._counted)
        if stream.peek().startswith(parquet.MAGIC + b"\x15"):
            return parquet.ParquetReader(self._whole(stream, opened), request)
        if stream.peek().startswith(containers.MAGIC):
            table, request = containers.unzipped(self._whole(stream, opened), request, opened)
            self._counted = CountedFile(table)
            stream = buffered(self._counted)
        stream = decompressed(stream)
        for magic, kind in _FOREIGN.items():
            if stream.peek().startswith(magic):
                raise SymgeoError(f"This file is {kind}. Save the data as plain CSV, .xlsx, Parquet or .npy.")
        return (arrays.ArrayReader if stream.peek().startswith(arrays.MAGIC) else TextReader)(stream, request)

    def _whole(self, stream: io.BufferedReader, opened: ExitStack) -> IO[bytes]:
        """Zip and Parquet keep their index at the end, so they are read from a file that can seek."""
        if self._kept is None:
            self._kept = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(stream, self._kept)
        while self._counted.is_copied and stream.read(BLOCK_BYTES):
            pass
        self.size = None
        self._kept.seek(self._origin)
        return self._kept

    @property
    def can_be_reread(self) -> bool:
        return self._kept is not None

    def reopened(self) -> "DataFile":
        """Return the same data from their start. This reading must have ended."""
        assert self._kept is not None
        self._kept.seek(self._origin)
        return DataFile(self._kept, self._request)

    @property
    def bytes_read(self) -> int:
        return self._counted.count

    @property
    def notes(self) -> list[str]:
        """What was left out or assumed so far, for the user to see."""
        return self._reader.notes

    def place(self, batch: FileBatch, row: int) -> str:
        """Say where a row of a batch stands in the file, such as "Line 12"."""
        return f"{self._reader.place_name} {batch.places[row]}"

    def batches(self, start: Position | None = None) -> Generator[FileBatch, None, None]:
        """Yield the rows, or those after the end of a batch from an earlier reading."""
        return self._reader.batches(start or Position())


@contextmanager
def open_data(path: str, request: Request, *, keep: bool = False) -> Iterator[DataFile]:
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
        yield opened.enter_context(DataFile(file, request, size, keep=keep))
