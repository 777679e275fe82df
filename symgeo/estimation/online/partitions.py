"""Fit a Dask collection by fitting its partitions and merging the estimators."""

import copy
from typing import Any, Literal, NamedTuple

from symgeo.errors import SymgeoError, import_extra
from symgeo.estimation.likelihood.observations import InvalidObservation
from symgeo.estimation.online.diagnostics import TROUBLES
from symgeo.estimation.online.estimator import OnlineEstimator

_MERGED_AT_ONCE = 8


class _Shard(NamedTuple):
    """The fit of consecutive partitions, or the first bad value in them."""

    estimator: OnlineEstimator
    refusal: InvalidObservation | None


def fit_dask(
    model: Any,
    data: Any,
    *,
    method: Literal["jet", "ancillary"] = "jet",
    initial: Any = None,
    warmup: int | None = None,
    on_invalid: Literal["raise", "skip"] = "raise",
) -> OnlineEstimator:
    """Fit a model to a Dask array, series or frame, on whichever scheduler Dask is set to use.

    Each partition gets its own estimator, and these are merged in a tree. No process holds more than a partition.

    Parameters
    ----------
    model, method, initial, warmup, on_invalid
        As for `OnlineEstimator`.
    data : Dask array of shape (n,) or (n, k), series or frame
        One row for each observation.

    Returns
    -------
    OnlineEstimator
        It can take more data. The ``position`` of a bad value counts rows from the start of the collection.

    Examples
    --------
    >>> import dask.array as da, symgeo
    >>> data = da.random.default_rng(0).exponential(0.5, 100_000, chunks=20_000)
    >>> e = symgeo.fit_dask("lam*exp(-lam*x)", data)
    >>> e.n, round(e.estimate["lam"], 1)
    (100000, 2.0)
    """
    dask = import_extra("dask", "dask")
    blank = OnlineEstimator(model, method=method, initial=initial, warmup=warmup, on_invalid=on_invalid)
    shared = dask.delayed(blank, traverse=False, pure=False)
    shards = [dask.delayed(_fitted)(shared, partition) for partition in _partitions(data)]
    while len(shards) > 1:
        groups = (shards[first : first + _MERGED_AT_ONCE] for first in range(0, len(shards), _MERGED_AT_ONCE))
        shards = [dask.delayed(_merged)(*group) for group in groups]
    if shards:
        fitted, refusal = shards[0].compute()
        if refusal is not None:
            raise refusal
        blank.merge(fitted)
    return blank


def _partitions(data: Any) -> list[Any]:
    if not hasattr(data, "to_delayed"):
        raise SymgeoError(
            f"fit_dask takes a Dask array, series or frame, not {type(data).__name__}. "
            "For data in memory, use OnlineEstimator.update_many."
        )
    if not hasattr(data, "chunks"):
        return list(data.to_delayed())
    if data.ndim not in (1, 2):
        raise SymgeoError(f"The Dask array must have shape (n,) or (n, k), and has {data.shape}. Reshape it.")
    whole_rows = data.rechunk({1: -1}) if data.ndim == 2 and len(data.chunks[1]) > 1 else data
    return list(whole_rows.to_delayed().ravel())


def _fitted(blank: OnlineEstimator, partition: Any) -> _Shard:
    estimator = _silent_copy(blank)
    try:
        estimator.update_many(partition)
    except InvalidObservation as refusal:
        return _Shard(estimator, refusal)
    return _Shard(estimator, None)


def _merged(*shards: _Shard) -> _Shard:
    total = _silent_copy(shards[0].estimator)  # a task must not change its inputs, as it may be run again
    if shards[0].refusal is not None:
        return shards[0]
    for estimator, refusal in shards[1:]:
        if refusal is not None:
            return _Shard(total, InvalidObservation(total.n + refusal.position, refusal.value, refusal.reason))
        total.merge(estimator)
    return _Shard(total, None)


def _silent_copy(estimator: OnlineEstimator) -> OnlineEstimator:
    """Warnings belong to the caller, and to the whole of the data."""
    duplicate = copy.copy(estimator)
    duplicate._announced.update(TROUBLES)
    return duplicate
