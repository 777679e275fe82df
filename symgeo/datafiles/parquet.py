"""Stream the rows of a Parquet file."""

from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import numpy as np
from pyarrow import types

from symgeo.datafiles.batches import Request, as_array, check_for_counts, choose_columns, quoted
from symgeo.datafiles.binary import ArrayBlock, BinaryReader
from symgeo.datafiles.streams import reporting_damage
from symgeo.errors import SymgeoError

MAGIC = b"PAR1"
_BATCH_ROWS = 1 << 16
_SAMPLE_ROWS = 300
_NUMBERS = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
_TEXT = (types.is_string, types.is_large_string, types.is_dictionary)


class ParquetReader(BinaryReader):
    def __init__(self, file: IO[bytes], request: Request) -> None:
        from pyarrow.parquet import ParquetFile

        super().__init__(request)
        with reporting_damage():
            self._file = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            schema = self._file.schema_arrow
            index = (schema.pandas_metadata or {}).get("index_columns", ())
        real = [j for j, field in enumerate(schema) if any(test(field.type) for test in _NUMBERS)]
        usable = [j for j in real if schema.names[j] not in index]
        columns = choose_columns(request, schema.names, len(schema), usable)
        for field in (schema[j] for j in columns if j not in real):
            raise SymgeoError(f"The column {quoted(field.name)} holds {field.type}, not numbers. Convert it to floats.")
        self._names = [schema.names[j] for j in columns]
        self._labels = [field.name for field in schema if any(test(field.type) for test in _TEXT)][:1]
        if len(columns) == 1:
            later = [schema.names[j] for j in usable if j > columns[0] and types.is_integer(schema[j].type)]
            with reporting_damage():
                for batch in self._file.iter_batches(_SAMPLE_ROWS, columns=self._names + later):
                    counts = [name for name in later if _may_be_counts(_floats(batch, [name]).ravel())]
                    values = _floats(batch, self._names).ravel().tolist()
                    check_for_counts(request, values, counts, is_alone=len(schema) == len(usable) == 2)
                    break

    def _blocks(self) -> Iterator[ArrayBlock]:
        with reporting_damage():
            for batch in self._file.iter_batches(_BATCH_ROWS, columns=self._names + self._labels, use_threads=False):
                yield ArrayBlock(_floats(batch, self._names), partial(self._label, batch))

    def _label(self, batch: Any, row: int) -> str | None:
        return next((str(batch[name][row].as_py() or "").strip() for name in self._labels), None)


def _may_be_counts(values: np.ndarray) -> bool:
    """Years and row numbers are none."""
    return bool(values.min() >= 0 and np.any(np.diff(values) != 1))


def _floats(batch: Any, names: list[str]) -> np.ndarray:
    # Arrow gives the nearest float to a decimal only by way of its digits.
    columns = (batch[name].cast("string") if types.is_decimal(batch[name].type) else batch[name] for name in names)
    return as_array(column.cast("float64", safe=False).fill_null(np.nan) for column in columns)
