"""Stream the rows of a Parquet file."""

from collections.abc import Generator, Iterator
from typing import IO

import numpy as np

from symgeo.datafiles.batches import Batch, Position, Request, batches_of_arrays, choose_columns, quoted
from symgeo.datafiles.streams import reporting_damage
from symgeo.errors import SymgeoError, import_extra

MAGIC = b"PAR1"
_BATCH_ROWS = 1 << 16


class ParquetReader:
    place_name = "Index"

    def __init__(self, file: IO[bytes], request: Request) -> None:
        parquet, types = import_extra("pyarrow.parquet", "parquet"), import_extra("pyarrow.types", "parquet")
        self.notes: list[str] = []
        with reporting_damage():
            self._file = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            schema = self._file.schema_arrow
            index = (schema.pandas_metadata or {}).get("index_columns", ())
        tests = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
        real = [j for j, field in enumerate(schema) if any(test(field.type) for test in tests)]
        usable = [j for j in real if schema.names[j] not in index]
        columns = choose_columns(request, schema.names, len(schema), usable)
        for field in (schema[j] for j in columns if j not in real):
            raise SymgeoError(f"The column {quoted(field.name)} holds {field.type}, not numbers. Convert it to floats.")
        self._names = [schema.names[j] for j in columns]

    def batches(self, start: Position) -> Generator[Batch, None, None]:
        return batches_of_arrays(self._arrays(), start)

    def _arrays(self) -> Iterator[np.ndarray]:
        with reporting_damage():
            for batch in self._file.iter_batches(_BATCH_ROWS, columns=self._names, use_threads=False):
                columns = (batch[name].cast("float64", safe=False) for name in self._names)
                yield np.stack([column.to_numpy(zero_copy_only=False) for column in columns], axis=1)
