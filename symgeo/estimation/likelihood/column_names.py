"""Match the columns of a frame or a dictionary to the symbols of a model, and never against their names."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from symgeo.datafiles.batches import COUNTS, name_key
from symgeo.errors import SymgeoError
from symgeo.families.family import Family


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
    is_tally = getattr(source, "name", None) in ("count", "proportion") if hasattr(source, "value_counts") else False
    if unweighted and not table and is_tally and (source.index.name is not None or source.is_monotonic_decreasing):
        raise SymgeoError(
            "The data look like the result of value_counts(). If so, give its index as the data and itself as "
            "weights=. If its values are the observations, pass them with .to_numpy()."
        )


def named_columns(source: Any, names: tuple[str, ...], family: Family | None) -> list[np.ndarray] | None:
    """Return a column for each name, or None if the source has no labels and is to be read row by row."""
    table = table_of(source)
    blocks = [] if family is None else [block for block in family.layout.blocks if block.names[0] in names]
    if len(blocks) == 1 and blocks[0].names == names:
        # The whole table is one observed array, some of whose entries may follow from the others.
        is_whole = table is None or (blocks[0].name not in map(str, table) and not set(names) <= set(table))
        if is_whole and np.ndim(source) > 1 and np.shape(source)[1:] != (len(names),):
            table = {blocks[0].name: np.asarray(source)}
    if table is None:
        return None
    given = table
    if family is not None and blocks:
        table = family.layout.unpack({label: _as_array(column) for label, column in table.items()})
    by_position = not (isinstance(source, Mapping) and len(names) > 1) and not (family and family.covariates)
    labels = _labels_for(names, list(table), by_position)
    require_one_index(given.get(label) for label in labels)
    if repeated := [label for label in labels if hasattr(given.get(label), "columns")]:
        raise SymgeoError(f"Several columns are named {repeated[0]}. Keep one of them.")
    columns = [_as_array(table[label]) for label in labels]
    if any(column.ndim == 0 for column in columns) or len(set(map(len, columns))) > 1:
        shapes = ", ".join(f"{name} has the shape {column.shape}" for name, column in zip(names, columns, strict=True))
        raise SymgeoError(f"The data must be columns of one length, but {shapes}. For one observation, call update.")
    return columns


def _as_array(column: Any) -> np.ndarray:
    try:
        return np.asanyarray(column)
    except ValueError:  # ragged
        return np.asarray(column, dtype=object)


def _labels_for(names: tuple[str, ...], labels: list[Any], by_position: bool) -> list[Any]:
    matches = [matching(name, names, labels) for name in names]
    if all(len(match) == 1 for match in matches):
        return [match[0] for match in matches]
    unlabelled = labels == list(range(len(labels)))
    in_order = len(labels) == len(names) and all(m in ([], [label]) for m, label in zip(matches, labels, strict=True))
    if in_order and (by_position or unlabelled):
        return labels
    missing = ", ".join(name for name, match in zip(names, matches, strict=True) if len(match) != 1)
    raise SymgeoError(
        f"The data have the columns {', '.join(map(str, labels[:20]))}, and it is not clear which is {missing}. "
        f"Name the columns as the model does: {', '.join(names[:20])}. An index is no column until reset_index()."
    )


def matching(name: str, names: tuple[str, ...], labels: list[Any]) -> list[Any]:
    """An exact match wins. Case and spaces are passed over only where the model's own names do not differ by them."""
    exact = [label for label in labels if str(label) == name]
    if exact or sum(other.casefold() == name.casefold() for other in names) > 1:
        return exact
    return [label for label in labels if str(label).strip().casefold() == name.casefold()]
