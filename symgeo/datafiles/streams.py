"""The bytes of a file, whatever its compression, and its lines, whatever its encoding."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import chardet
from xopen import xopen

from symgeo.errors import SymgeoError

BLOCK_BYTES = 1 << 19
MAX_LINE_BYTES = 1 << 22

_BUFFER_BYTES = 1 << 19
_FOOTER_BYTES = 4096
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Report whatever a library raises on a bad file as a SymgeoError. Each has exceptions of its own."""
    try:
        yield
    except SymgeoError:
        raise
    except Exception as fault:
        raise SymgeoError(f"The file is damaged, locked or cut short ({fault}). Copy or export it again.") from None


class CountedFile(io.RawIOBase):
    """A file that counts the bytes read, for the progress bar, and may copy them. Any fault is a SymgeoError."""

    def __init__(self, file: IO[bytes], copy: IO[bytes] | None = None) -> None:
        self._file, self._copy, self.count = file, copy, 0

    @property
    def is_copied(self) -> bool:
        return self._copy is not None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with reporting_damage():
            data = self._file.read(len(buffer))
        if self._copy is not None:
            self._copy.write(data)
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


def buffered(file: CountedFile) -> io.BufferedReader:
    return io.BufferedReader(file, _BUFFER_BYTES)


def decompressed(stream: io.BufferedReader) -> io.BufferedReader:
    return buffered(CountedFile(xopen(stream, "rb", threads=0)))


class Text:
    """The text of a stream, with line feeds for line ends."""

    def __init__(self, stream: io.BufferedReader) -> None:
        encoding = chardet.detect(stream.peek(), include_encodings=_ENCODINGS, compat_names=False)["encoding"]
        if encoding is None:
            raise SymgeoError(
                "This is a binary file of a kind that symgeo does not read. Save the data as CSV or .npy."
            )
        # Text that starts as ASCII may go on as UTF-8.
        self._file = io.TextIOWrapper(stream, encoding.replace("ascii", "utf-8"), "surrogateescape")
        self._codec = "cp1252" if encoding == "cp1252" else "utf-8"

    def blocks(self) -> Iterator[tuple[str, bool]]:
        """Yield runs of whole lines, each with whether it is the last. The last holds the last few rows together."""
        block = self._read()
        while len(following := self._read()) >= min(BLOCK_BYTES, _FOOTER_BYTES):
            yield block, False
            block = following
        block = (block + following).rstrip("\x1a")  # the end-of-file mark of DOS
        yield block if block.endswith("\n") else block + "\n", True

    def to_bytes(self, text: str) -> bytes:
        """Return the bytes that the offset and the checksum of a checkpoint refer to."""
        return text.encode(self._codec, "surrogateescape")

    def from_bytes(self, data: bytes) -> str:
        return data.decode(self._codec, "surrogateescape")

    def _read(self) -> str:
        with reporting_damage():
            block, rest = self._file.read(BLOCK_BYTES), self._file.readline(MAX_LINE_BYTES)
        if len(rest) == MAX_LINE_BYTES:
            raise SymgeoError(f"A line is longer than {MAX_LINE_BYTES >> 20} MB. Put each observation on its own line.")
        return block + rest
