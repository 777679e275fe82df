"""Stream the rows of a NumPy ``.npy`` file. Arrays of Python objects are refused, so nothing is ever unpickled."""

import io
import math
import tempfile
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
from numpy.lib import format as npy

from symgeo.datafiles.batches import Request, choose_columns
from symgeo.datafiles.binary import ArrayBlock, BinaryReader
from symgeo.datafiles.streams import BLOCK_BYTES, MAX_LINE_BYTES
from symgeo.errors import SymgeoError

MAGIC = npy.MAGIC_PREFIX
_REAL_KINDS = "biuf"


class ArrayReader(BinaryReader):
    def __init__(self, stream: io.BufferedReader, request: Request) -> None:
        super().__init__(request)
        self._stream = stream
        shape, self._is_by_column, self._dtype = _header(stream)
        fields = self._dtype.names
        if self._dtype.hasobject:
            raise SymgeoError("The array holds pickled Python objects, which could run code. Save it with dtype=float.")
        if not 1 <= len(shape) <= (1 if fields else 2) or min(shape) < 0:
            raise SymgeoError(f"The array has the shape {shape}. Save it as (rows,) or (rows, columns).")
        if len(shape) == 2 and shape[0] == len(request.variables) < shape[1] and not (request.columns or request.named):
            shape, self._is_by_column = shape[::-1], not self._is_by_column
            self._assumed.append("read each row of the array as a variable")
        self._rows, self._width = shape[0], math.prod(shape[1:])
        if not 0 < self._width * self._dtype.itemsize <= MAX_LINE_BYTES:
            raise SymgeoError(f"The rows of this array of shape {shape} are empty or too long. Transpose it.")
        types = [self._dtype[name] for name in fields] if fields else [self._dtype] * self._width
        real = [column for column, dtype in enumerate(types) if dtype.kind in _REAL_KINDS]
        self._columns = choose_columns(request, fields, len(types), real) if real else [0]
        for column in self._columns:
            if column not in real:
                raise SymgeoError(f"The array holds {types[column]}, not real numbers. Save it with dtype=float.")

    def _blocks(self) -> Iterator[ArrayBlock]:
        is_by_column = self._is_by_column and self._width > 1
        yield from map(ArrayBlock, self._by_column() if is_by_column else self._by_row())
        if self._stream.peek(1):
            raise SymgeoError("More data follow the array in this file. Join the arrays, and save them in one call.")

    def _items(self, count: int, size: int) -> Iterator[bytes]:
        """The next ``count`` items of this many bytes, a block at a time."""
        step = max(1, BLOCK_BYTES // size)
        for first in range(0, count, step):
            wanted = min(step, count - first) * size
            data = self._stream.read(wanted)
            if len(data) < wanted:
                raise SymgeoError(f"The file is cut short of the {self._rows:,} rows in its header. Copy it again.")
            yield data

    def _by_row(self) -> Iterator[np.ndarray]:
        fields = self._dtype.names
        for data in self._items(self._rows, self._width * self._dtype.itemsize):
            items = np.frombuffer(data, self._dtype)
            if fields:
                yield np.stack([items[fields[column]] for column in self._columns], axis=1)
            else:
                yield items.reshape(-1, self._width)[:, self._columns]

    def _by_column(self) -> Iterator[np.ndarray]:
        """Columns that lie one after another wait in temporary files, since a pipe or gzip cannot jump among them."""
        size = self._dtype.itemsize
        with ExitStack() as stack:
            spools = {column: stack.enter_context(tempfile.TemporaryFile()) for column in self._columns}
            for column in range(self._width):
                for data in self._items(self._rows, size):
                    if column in spools:
                        spools[column].write(data)
            for spool in spools.values():
                spool.seek(0)
            for _ in range(0, self._rows, BLOCK_BYTES // size):
                parts = {column: spool.read(BLOCK_BYTES // size * size) for column, spool in spools.items()}
                yield np.stack([np.frombuffer(parts[column], self._dtype) for column in self._columns], axis=1)


def _header(stream: io.BufferedReader) -> tuple[tuple[int, ...], bool, np.dtype]:
    start = io.BytesIO(stream.peek())
    try:
        with warnings.catch_warnings(action="ignore"):  # about files from Python 2, and old names of types
            read = npy.read_array_header_1_0 if npy.read_magic(start)[0] == 1 else npy.read_array_header_2_0
            header = read(start)
    except (ValueError, TypeError, SyntaxError, LookupError, RecursionError, MemoryError, tokenize.TokenError):
        raise SymgeoError("The header of this .npy file is damaged. Save the array again.") from None
    stream.read(start.tell())
    return header
