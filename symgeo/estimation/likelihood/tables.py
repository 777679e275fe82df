"""Read a whole table with its weights and censoring, and starting values, as a user gives them."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.censoring import CensoredBatch, censored_batch
from symgeo.estimation.likelihood.column_names import matching, require_no_stray_column, require_one_index, table_of
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood
from symgeo.estimation.likelihood.observations import admission_of, chunks_of
from symgeo.families.family import Family
from symgeo.reading.expressions import read_point


def read_batch(likelihood: ModelLikelihood, source: Any, **options: Any) -> Batch | CensoredBatch:
    """Read and check the data. The options are ``weights``, ``event``, ``upper`` and ``entry``, as `fit` has them."""
    data, given = read_table(likelihood, source, **options)
    require_no_stray_column(source, likelihood.family, options)
    weights = read_weights(given.pop("weights")) if "weights" in given else None
    counted = np.ones(data.shape[1], bool) if weights is None else weights > 0
    if not counted.any():
        raise SymgeoError("There are no observations with a weight above 0, so there is nothing to fit.")
    batch = censored_batch(likelihood, data, weights, counted, **given) if given else Batch(likelihood, data, weights)
    admission = admission_of(likelihood)
    if not admission.admits_all(*batch.extremes) and (invalid := counted & ~admission.valid(batch.data)).any():
        position = int(invalid.argmax())
        raise admission.refusal(data[:, position], position)
    return batch if weights is None or counted.all() else batch.take(np.flatnonzero(counted), weights[counted])


def read_table(likelihood: ModelLikelihood, source: Any, **options: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return a copy of the data, and a column for each option that is an array or the name of a column."""
    options, table = {name: value for name, value in options.items() if value is not None}, table_of(source)
    if type(source).__name__ == "CensoredData":  # scipy.stats is slow to import
        if options:
            raise SymgeoError(
                f"CensoredData loses the order of the rows, so {min(options)}= cannot go with it. Give the values as "
                "an array, with event= or upper=."
            )
        source, options["upper"] = _ends_of(source)
    for name, label in [(name, value) for name, value in options.items() if isinstance(value, str)]:
        if table is None or len(matches := matching(label, (), list(table))) != 1:
            known = "no names" if table is None else "the columns " + ", ".join(map(str, table))
            raise SymgeoError(f"{name} names the column {label!r}, but the data have {known}. Give an array or a name.")
        if name == "event" and label.casefold().removeprefix("is_") == "censored":
            raise SymgeoError(
                f"event is 1 where a row was observed, and the column {label!r} seems to say the opposite. Give the "
                f"array itself, such as event=(data[{label!r}] == 0)."
            )
        options[name] = table[label := matches[0]]
        if label not in likelihood.column_names:
            source = {other: column for other, column in (table_of(source) or {}).items() if other != label}
    data = _joined(source, likelihood.column_names, likelihood.family)
    given = {name: _option_column(name, value) for name, value in options.items()}
    for name, column in given.items():
        if len(column) != data.shape[1]:
            raise SymgeoError(f"{name} has {len(column)} values for {data.shape[1]} rows. Give one for each row.")
    if options:
        require_one_index([*((table_of(source) or {None: source}).values()), *options.values()])
    return data, given


def _ends_of(data: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper ends of the rows of SciPy's CensoredData, which has no public way to read them."""
    exact, left, right, intervals = data._uncensored, data._left, data._right, data._interval
    # Its rows exceed their lower ends, which matters for counts.
    lows = np.nextafter([*right, *intervals[:, 0]], np.inf)
    return np.r_[exact, np.full(len(left), -np.inf), lows], np.r_[
        exact, left, np.full(len(right), np.inf), intervals[:, 1]
    ]


def _joined(source: Any, names: tuple[str, ...], family: Family | None = None) -> np.ndarray:
    return np.hstack([np.empty((len(names), 0)), *chunks_of(source, names, family)])


def _option_column(name: str, value: Any) -> np.ndarray:
    if isinstance(value, Mapping | bytes) or not np.iterable(value):
        raise SymgeoError(
            f"{name} is {reprlib.repr(value)}. Give an array with a value for each row, or a column's name."
        )
    return _joined(value, (name,))[0]


def read_weights(weights: np.ndarray) -> np.ndarray:
    if (bad := ~((weights >= 0) & (weights < np.inf))).any():
        position = int(bad.argmax())
        raise SymgeoError(f"The weight at position {position} is {weights[position]}. Give finite weights, from 0 up.")
    return weights


def read_initial(likelihood: ModelLikelihood, initial: Any) -> dict[str, float]:
    """Return starting values by name, for some or all of the parameters."""
    if initial is None or (isinstance(initial, dict) and not initial):
        return {}
    family = likelihood.family
    given = family.layout.unpack(initial) if isinstance(initial, Mapping) else initial
    if isinstance(given, Mapping):
        given = {str(name): value for name, value in given.items()}
    exact = read_point(given, family.params, partial=True, what="initial")
    point = {symbol.name: float(value) for symbol, value in exact.items()}
    axes = dict(zip(likelihood.names, likelihood.coordinates.axes, strict=True))
    violated = family.domain.violation(exact)
    if violated is None and not all(axes[name].lo < value < axes[name].hi for name, value in point.items()):
        violated = "values that floats can tell from its edge"
    if violated is not None:
        raise SymgeoError(f"initial is outside the model's domain, which needs {violated}. Change it, or leave it out.")
    return point
