"""Match the columns of a frame or a dictionary to the symbols of a model, and never against their names."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from symgeo.datafiles.batches import COUNTS, name_key
from symgeo.errors import SymgeoError
from symgeo.families.family import Family

# Counts by these are themselves observations, such as the storms of each year.
_UNITS = re.compile(r"(.*[ _])?(year|quarter|month|week|day|date|hour|id)", re.IGNORECASE)


def table_of(source: Any) -> dict[Any, Any] | None:
    """Return the columns by label of a frame, an Arrow table, a structured array or a mapping. Else return None."""
    if isinstance(source, Mapping):
        return dict(source)
    if isinstance(source, np.ndarray):
        labels = source.dtype.names
    else:
        labels = getattr(source, "column_names" if hasattr(type(source), "column_names") else "columns", None)
    return None if labels is None else {label: source[label] for label in labels}


def require_one_index(columns: Iterable[Any]) -> None:
    """Columns are paired by position, which must not go against the row labels of pandas."""
    indexes = [column.index for column in columns if hasattr(getattr(column, "index", None), "equals")]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise SymgeoError(
            "The columns have different indexes, so it is not clear which values make a row. Join them in one frame, "
            "or pass each with .to_numpy() if they are in the same order."
        )


def require_no_stray_column(source: Any, family: Family, options: Mapping[str, Any]) -> None:
    """Refuse a column that would be passed over, although its name says that it matters."""
    names, table = tuple(symbol.name for symbol in family.variables + family.covariates), table_of(source) or {}
    named = {label for value in options.values() if isinstance(value, str) for label in matching(value, (), [*table])}
    used = [label for name in names for label in matching(name, names, [*table])]
    unweighted = options.get("weights") is None and len(names) == 1
    for label in [label for label in table if used and label not in (*used, *named)]:
        if str(label) in map(str, family.params):
            raise SymgeoError(
                f"{label} is a column of the data, but the model takes it for a parameter. List it in "
                "Model(..., covariates=), or leave the column out."
            )
        if unweighted and COUNTS.fullmatch(name_key(str(label))):
            raise SymgeoError(
                f"The column {label!r} may say how often each value occurred. If so, give weights={label!r}. If each "
                "row is one observation, leave the column out."
            )
    if unweighted and len(table) < 2 and _is_tally(next(iter(table.values()), source), names[0]):
        raise SymgeoError(
            "The data look like the result of value_counts() or groupby().size(). If so, give its index as the data "
            "and itself as weights=. If its values are the observations, pass them with .to_numpy()."
        )


def _is_tally(column: Any, variable: str) -> bool:
    if not (hasattr(column, "is_monotonic_decreasing") and hasattr(column, "index")):
        return False
    index, key = column.index, column.index.name
    if column.name in ("count", "proportion"):
        return key is not None or column.is_monotonic_decreasing
    holds_values = index.dtype.kind in "fiub" or index.dtype.name == "category"  # as the bins of pandas.cut
    is_size = column.name in (None, "size") and column.dtype.kind in "iu" and key is not None and holds_values
    return is_size and (key == variable or not _UNITS.fullmatch(str(key)))


def named_columns(source: Any, names: tuple[str, ...], family: Family | None) -> list[np.ndarray] | None:
    """Return a column for each name, or None if the source has no labels and is to be read row by row."""
    table = table_of(source)
    blocks = [] if family is None else [block for block in family.layout.blocks if block.names[0] in names]
    is_one_array = len(blocks) == 1 and blocks[0].names == names
    if is_one_array:
        # The whole table is one observed array, some of whose entries may follow from the others.
        is_whole = table is None or (blocks[0].name not in map(str, table) and not set(names) <= set(table))
        if is_whole and np.ndim(source) > 1 and np.shape(source)[1:] != (len(names),):
            table = {blocks[0].name: np.asarray(source)}
    if table is None:
        return None
    given = table
    if family is not None and blocks:
        table = family.layout.unpack({label: _as_array(column) for label, column in table.items()})
    labels = _labels_for(names, list(table), len(names) == 1 or (is_one_array and not isinstance(source, Mapping)))
    require_one_index(given.get(label) for label in labels)
    if repeated := [label for label in labels if hasattr(given.get(label), "columns")]:
        raise SymgeoError(f"Several columns are named {repeated[0]}. Keep one of them.")
    columns = [_as_array(table[label]) for label in labels]
    if any(column.ndim == 0 for column in columns) or len(set(map(len, columns))) > 1:
        shapes = ", ".join(f"{name} has the shape {column.shape}" for name, column in zip(names, columns, strict=True))
        raise SymgeoError(f"The data must be columns of one length, but {shapes}. For one observation, call update.")
    return columns


def in_named_order(row: Any, names: tuple[str, ...]) -> Any:
    """Return the values of a row that has labels, such as a named tuple, in the order of the names."""
    labels = labels_of(row)
    if labels is None:
        return row
    values = dict(zip(labels, row.values() if isinstance(row, Mapping) else row, strict=True))
    return [values[label] for label in _labels_for(names, labels, len(names) == 1)]


def labels_of(row: Any) -> list[Any] | None:
    """Return the labels of a mapping, a pandas row, a named tuple or a record. Else return None."""
    if hasattr(row, "keys"):
        return list(row.keys())
    labels = row.dtype.names if isinstance(row, np.void) else getattr(row, "_fields", None)
    return None if labels is None else list(labels)


def _as_array(column: Any) -> np.ndarray:
    try:
        return np.asanyarray(column)
    except ValueError:  # ragged
        return np.asarray(column, dtype=object)


def _labels_for(names: tuple[str, ...], labels: list[Any], by_position: bool) -> list[Any]:
    matches = [matching(name, names, labels) for name in names]
    if all(len(match) == 1 for match in matches):
        return [match[0] for match in matches]
    unlabelled = list(map(str, labels)) == list(map(str, range(len(labels))))
    in_order = len(labels) == len(names) and all(m in ([], [label]) for m, label in zip(matches, labels, strict=True))
    if in_order and (by_position or unlabelled):
        return labels
    missing = ", ".join(name for name, match in zip(names, matches, strict=True) if len(match) != 1)
    raise SymgeoError(
        f"The data have the columns {', '.join(map(str, labels[:20]))}, and it is not clear which is {missing}. "
        f"Name the columns as the model does: {', '.join(names[:20])}. Or give an array with its columns in that "
        "order. An index is no column until reset_index()."
    )


def matching(name: str, names: tuple[str, ...], labels: list[Any]) -> list[Any]:
    """An exact match wins. Case and spaces are passed over only where the model's own names do not differ by them."""
    exact = [label for label in labels if str(label) == name]
    if exact or sum(other.casefold() == name.casefold() for other in names) > 1:
        return exact
    return [label for label in labels if str(label).strip().casefold() == name.casefold()]
