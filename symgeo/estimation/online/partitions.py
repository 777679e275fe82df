"""Fit a Dask collection by summarising its partitions and merging the summaries."""

from typing import Any, Literal, NamedTuple, Protocol

from symgeo.errors import SymgeoError, import_extra
from symgeo.estimation.likelihood.observations import InvalidObservation
from symgeo.estimation.online.estimator import OnlineEstimator
from symgeo.estimation.online.intake import Intake
from symgeo.estimation.online.passes import settled
from symgeo.estimation.online.rows import Rows, joined
from symgeo.estimation.online.runs import Run, Runner
from symgeo.model import Model
from symgeo.reading.types import ExprLike, PointLike

_MERGED_AT_ONCE = 8


class DaskCollection(Protocol):
    """A Dask array, series or frame."""

    def to_delayed(self) -> object: ...


class _Shard(NamedTuple):
    """The summary of consecutive partitions, their number of rows, and the first bad value in them."""

    run: Run
    rows: int
    refusal: InvalidObservation | None = None


def fit_dask(
    model: Model | ExprLike,
    data: DaskCollection,
    *,
    method: Literal["jet", "ancillary"] = "jet",
    initial: PointLike | None = None,
    warmup: int | None = None,
    on_invalid: Literal["raise", "skip"] = "raise",
    weights: str | None = None,
    event: str | None = None,
    upper: str | None = None,
    entry: str | None = None,
) -> OnlineEstimator:
    """Fit a model to a Dask array, series or frame, on whichever scheduler Dask is set to use.

    Each partition is summarised, and the summaries are merged in a tree. If the order of the rows calls for it, the
    partitions are read again, and if they are small, gathered for a batch fit.

    Parameters
    ----------
    model, method, initial, warmup, on_invalid
        As for `OnlineEstimator`.
    data : Dask array of shape (n,) or (n, k), series or frame
        One row for each observation.
    weights, event, upper, entry : str, optional
        Names of columns of a frame, with the meanings that they have in `fit`.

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
    dask, partitions = import_extra("dask", "dask"), _partitions(data)
    given = {"weights": weights, "event": event, "upper": upper, "entry": entry}
    options = {option: name for option, name in given.items() if name is not None}
    if not all(isinstance(name, str) for name in options.values()):
        raise SymgeoError(f"fit_dask takes {', '.join(options)} as names of columns. Put them in the Dask frame.")
    estimator = OnlineEstimator(model, method=method, initial=initial, warmup=warmup, on_invalid=on_invalid)

    def one_pass(blank: Run) -> Run:
        shared = dask.delayed((estimator._runner, blank), traverse=False, pure=False)
        shards = [dask.delayed(_summarised)(shared, part, options, not k) for k, part in enumerate(partitions)]
        while len(shards) > 1:
            groups = (shards[first : first + _MERGED_AT_ONCE] for first in range(0, len(shards), _MERGED_AT_ONCE))
            shards = [dask.delayed(_merged)(shared, *group) for group in groups]
        run, _, refusal = shards[0].compute() if shards else _Shard(blank, 0)
        if refusal is not None:
            raise refusal
        return run

    def all_rows() -> Rows:
        shared = dask.delayed(estimator._runner, traverse=False, pure=False)
        return joined(*dask.compute(*(dask.delayed(_gathered)(shared, partition, options) for partition in partitions)))

    with estimator._stream.changing(options):
        runner = estimator._runner
        run = settled(runner, one_pass(runner.first_of_several()), one_pass, all_rows)
        estimator._stream.commit(run if run.state.n else Run(runner.new_run().state, run.skipped), 0)
    return estimator


def _partitions(data: Any) -> list[Any]:
    # A Delayed object answers to any attribute, so its class is asked.
    if not hasattr(type(data), "to_delayed"):
        raise SymgeoError(
            f"fit_dask takes a Dask array, series or frame, not {type(data).__name__}. Make one with from_delayed, "
            "or for data in memory use OnlineEstimator.update_many."
        )
    if not hasattr(type(data), "chunks"):
        return list(data.to_delayed())
    if data.ndim not in (1, 2):
        raise SymgeoError(f"The Dask array must have shape (n,) or (n, k), and has {data.shape}. Reshape it.")
    whole_rows = data.rechunk({1: -1}) if data.ndim == 2 and len(data.chunks[1]) > 1 else data
    return list(whole_rows.to_delayed().ravel())


def _summarised(shared: tuple[Runner, Run], partition: Any, options: dict[str, str], is_first: bool) -> _Shard:
    runner, blank = shared
    intake = Intake(runner)
    chunks = intake.chunks(partition, options, first=is_first and len(partition) > 1)
    try:
        return _Shard(runner.compact(intake.taken(blank, chunks)), len(partition))
    except InvalidObservation as refusal:
        return _Shard(blank, len(partition), refusal)


def _gathered(runner: Runner, partition: Any, options: dict[str, str]) -> Rows:
    intake = Intake(runner)
    return intake.gathered(intake.chunks(partition, options))


def _merged(shared: tuple[Runner, Run], *shards: _Shard) -> _Shard:
    (runner, run), rows = shared, 0
    for shard in shards:
        if (refusal := shard.refusal) is not None:
            return _Shard(run, rows, InvalidObservation(rows + refusal.position, refusal.value, refusal.reason))
        run, rows = runner.merge(run, shard.run), rows + shard.rows
    return _Shard(runner.compact(run), rows)
