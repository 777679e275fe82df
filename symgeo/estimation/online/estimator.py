"""The public one-pass estimator."""

import os
import reprlib
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from symgeo.errors import SymgeoError
from symgeo.estimation.batch.fit import as_model
from symgeo.estimation.likelihood.observations import admission_of, columns_of
from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.online import statefile, summary
from symgeo.estimation.online.diagnostics import OrderMatters, warn
from symgeo.estimation.online.path import Path, path_from
from symgeo.estimation.online.rows import Rows
from symgeo.estimation.online.runs import Run, Runner, likelihood_for, read_settings
from symgeo.estimation.online.stream import Stream
from symgeo.estimation.online.summary import Summary
from symgeo.estimation.online.zhu_rohwer.auxiliary import auxiliary_density
from symgeo.model import Model, family_of
from symgeo.reading.types import DataLike, ExprLike, ParameterValue, PointLike

Kind = Literal["model", "sandwich"]
_PLAIN_NUMBERS = frozenset({float, int, np.float64, np.int64})


class OnlineEstimator:
    """The maximum-likelihood estimate of a model, in one pass over the data and in constant memory.

    Parameters
    ----------
    model : Model, str or SymPy expression
        A density is read as by ``Model(density)``. Every symbol must be observed, a covariate or a parameter.
    method : {"jet", "ancillary"}
        "jet" suits any model: it summarises one variable by cells, and several columns by sums of derivatives.
        "ancillary" is the algorithm of Zhu and Rohwer (1996), for one parameter.
    initial : dict or sequence, optional
        A place from which to look for the maximum, besides those that the data suggest. It settles a tie, such as the
        labels of a mixture.
    warmup : int, optional
        The least number of observations to keep as they are, and fit as a batch.
    on_invalid : {"raise", "skip"}
        What to do with NaN, infinity and values outside the support.
    record : bool
        Whether to keep the `path`.

    Attributes
    ----------
    metadata : dict
        Yours to fill with JSON data, which `save` and `load` keep.

    Warns
    -----
    SymgeoWarning
        If the data are sorted or drifting, or the estimate runs to the boundary, or has no standard error.

    Examples
    --------
    >>> import numpy as np, symgeo
    >>> data = 3 + 2 * np.random.default_rng(0).standard_cauchy(100_000)
    >>> e = symgeo.OnlineEstimator("s/(pi*(s^2 + (x - mu)^2))")
    >>> e.update_many(data)
    >>> {name: round(value, 1) for name, value in e.estimate.items()}
    {'mu': 3.0, 's': 2.0}
    >>> round(e.stderr["mu"], 3)
    0.009
    """

    def __init__(
        self,
        model: Model | ExprLike,
        *,
        method: Literal["jet", "ancillary"] = "jet",
        initial: PointLike | None = None,
        warmup: int | None = None,
        on_invalid: Literal["raise", "skip"] = "raise",
        record: bool = False,
    ) -> None:
        model = as_model(model)
        likelihood = likelihood_for(family_of(model))
        runner = Runner(likelihood, read_settings(likelihood, method, initial, warmup, on_invalid, record))
        self._restore(model, runner, runner.new_run(), {})

    def _restore(self, model: Model, runner: Runner, run: Run, metadata: dict[str, Any]) -> None:
        self._model, self._stream, self.metadata = model, Stream(runner, run), metadata
        self._likelihood, self._slots = runner.likelihood, self._stream.pending.slots
        self._free_slots: Iterator[int] = iter(())
        lo, hi, self._whole = admission_of(runner.likelihood).lone_values
        self._lo, self._hi = max(lo, -sys.float_info.max), min(hi, sys.float_info.max)
        self._plain_type = None if self._whole else float

    # Overloads, because a type checker cannot follow the quick test for a plain number below.
    @overload
    def update(self, x: float) -> None: ...
    @overload
    def update(self, x: DataLike) -> None: ...
    def update(self, x: Any) -> None:
        """Take in one observation.

        Parameters
        ----------
        x : number or row
            A row has the observed variables and then the covariates.

        Examples
        --------
        >>> e = OnlineEstimator("t*exp(-t*x)")
        >>> e.update(2.5)
        >>> e.n
        1
        """
        # The usual case comes first, and is written in the fewest bytecodes.
        if (x.__class__ is self._plain_type and self._lo < x and x < self._hi) or (
            type(x) in _PLAIN_NUMBERS and self._lo < x < self._hi and not (self._whole and x % 1)
        ):
            for slot in self._free_slots:  # the quickest way to take one, if there is one
                self._slots[slot] = x
                return
        self._stream.defer(Rows(columns_of([x], self._likelihood.column_names)))
        self._free_slots = self._stream.free_slots()

    def update_many(
        self,
        xs: DataLike | Iterable[DataLike],
        *,
        weights: ArrayLike | str | None = None,
        event: ArrayLike | str | None = None,
        upper: ArrayLike | str | None = None,
        entry: ArrayLike | str | None = None,
    ) -> None:
        """Take in observations, in any order.

        If the call fails or is interrupted, the estimator is as it was before. But an iterator cannot give its items
        again, so every valid one that it has given stays taken in, whatever goes wrong.

        Parameters
        ----------
        xs : array, list, iterator, frame or dict of columns
            Of shape (n,), or (n, k) with the observed variables and then the covariates.
        weights, event, upper, entry : array or name of a column, optional
            As for `fit`. If one call has any of the last three, every call must have the same ones.

        Raises
        ------
        SymgeoError
            For a bad value. The attribute ``position`` is its index in ``xs``.

        Examples
        --------
        >>> e = OnlineEstimator("t*exp(-t*x)")
        >>> e.update_many([1, 5], weights=[3, 1])
        >>> e.n, round(e.estimate["t"], 3)
        (2, 0.5)
        """
        options = _given(weights=weights, event=event, upper=upper, entry=entry)
        if isinstance(xs, Iterator):
            self._stream.drain(xs, options)
        else:
            self._stream.take(xs, options)

    def reread(
        self,
        read: Callable[[], Iterable[DataLike]],
        *,
        weights: str | None = None,
        event: str | None = None,
        upper: str | None = None,
        entry: str | None = None,
    ) -> None:
        """Read the data again as often as it takes to reach their batch fit, which is usually not at all.

        Parameters
        ----------
        read : callable
            Each call returns an iterator over blocks, as `update_many` takes them, of all the data taken in so far.
        weights, event, upper, entry : str, optional
            The names of these columns in the blocks.

        Examples
        --------
        >>> e = OnlineEstimator("t*exp(-t*x)")
        >>> e.update_many([1, 2, 3, 2])
        >>> e.reread(lambda: iter([[1, 2], [3, 2]]))
        >>> e.n, round(e.estimate["t"], 3)
        (4, 0.5)
        """
        if not callable(read):
            raise SymgeoError(f"reread takes a function that yields blocks of the data, not {reprlib.repr(read)}.")
        self._stream.reread(read, _given(weights=weights, event=event, upper=upper, entry=entry))

    def merge(self, other: "OnlineEstimator") -> None:
        """Take in what another estimator has learnt from other data.

        Parameters
        ----------
        other : OnlineEstimator
            Of the same model and method.

        Examples
        --------
        >>> e = OnlineEstimator("t*exp(-t*x)")
        >>> e.update_many([1, 2, 3, 2])
        >>> other = OnlineEstimator(e.model)
        >>> other.update(12)
        >>> e.merge(other)
        >>> e.n, round(e.estimate["t"], 3)
        (5, 0.25)
        """
        if not isinstance(other, OnlineEstimator):
            raise SymgeoError(f"merge takes an OnlineEstimator, not {reprlib.repr(other)}. For data, use update_many.")
        if other is self:
            raise SymgeoError("Merging an estimator with itself would count each observation twice. Pass another one.")
        if other.method != self.method:
            raise SymgeoError(f"Cannot merge the methods {self.method!r} and {other.method!r}. Use one for all shards.")
        if not self._likelihood.same_model(other._likelihood):
            raise SymgeoError(
                f"Cannot merge estimators of different models: {self.model.density} and {other.model.density}. Give "
                "all shards the same density, order of parameters, support and domain."
            )
        self._stream.merge(other._stream)

    @property
    def model(self) -> Model:
        """The model that is fitted, as a `Model` even if it was given as a formula."""
        return self._model

    @property
    def method(self) -> str:
        """The algorithm: "jet" or "ancillary"."""
        return self._runner.settings.method

    @property
    def on_invalid(self) -> str:
        """What is done with a bad value: "raise" or "skip". It may be changed."""
        return self._runner.settings.on_invalid

    @on_invalid.setter
    def on_invalid(self, value: Literal["raise", "skip"]) -> None:
        read_settings(self._likelihood, self.method, None, None, value, False)
        self._stream.runner = self._runner.with_settings(on_invalid=value)

    @property
    def n(self) -> int:
        """The number of rows taken in, whatever their weights."""
        return self._stream.n

    @property
    def skipped(self) -> int:
        """The number of observations left out under ``on_invalid="skip"``."""
        return self._stream.run.skipped

    @property
    def effective_n(self) -> float:
        """For "ancillary", n discounted by cos^2 of each turn of the osculating plane. For "jet", the total weight."""
        return self._stream.read()[1].estimate.effective_n

    @property
    def estimate(self) -> dict[str, ParameterValue]:
        """The estimate of each parameter, as a float or an array. Before any data it is ``initial``, or NaN."""
        return summary.named(self._likelihood, self._reading().point, complete=True)

    @property
    def stderr(self) -> dict[str, ParameterValue]:
        """The model-based standard errors. They are infinite while the likelihood has no maximum."""
        return summary.named(self._likelihood, self._runner.standard_errors(self._reading()))

    @property
    def flat_directions(self) -> np.ndarray:
        """The directions that have no standard error: unit vectors, one in each row, ordered as `covariance` is."""
        reading = self._stream.read()[1]
        if reading.flat is None:
            return np.empty((0, len(reading.estimate.point)))
        directions = reading.flat * self._likelihood.coordinates.slopes(reading.estimate.point)
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)

    def covariance(self, kind: Kind = "model") -> np.ndarray:
        """Return the covariance of the estimate, of shape (d, d) and in the order of `estimate`.

        Parameters
        ----------
        kind : {"model", "sandwich"}
            With H the summed information and J the summed outer product of the score, "model" is ``H^-1``, and
            "sandwich" is ``H^-1 J H^-1``, which also holds if the model is wrong.

        Examples
        --------
        >>> e = OnlineEstimator("t*exp(-t*x)")
        >>> e.update_many([1, 2, 3, 2])
        >>> e.covariance()  # t^2/n
        array([[0.0625]])
        """
        return summary.covariance(self._likelihood, self._reading(), kind)

    def confidence_interval(
        self, level: float = 0.95, *, kind: Kind = "model"
    ) -> dict[str, tuple[ParameterValue, ParameterValue]]:
        """Return Wald intervals, from the covariance of that ``kind``.

        A bounded parameter's interval is symmetric in its logarithm or logit, and so stays in the domain.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.
        kind
            As for `covariance`.

        Examples
        --------
        >>> e = OnlineEstimator("t*exp(-t*x)")
        >>> e.update_many([1, 2, 3, 2])
        >>> [round(end, 2) for end in e.confidence_interval()["t"]]
        [0.19, 1.33]
        """
        return summary.intervals(self._likelihood, self._reading(), level, kind)

    def summary(self, level: float = 0.95, *, kind: Kind = "model") -> Summary:
        """Return the present results as a frozen table, which lists the warnings as well.

        Parameters
        ----------
        level, kind
            As for `confidence_interval`.

        Examples
        --------
        >>> e = OnlineEstimator("t*exp(-t*x)")
        >>> e.update_many([1, 2, 3, 2])
        >>> round(e.summary().stderr["t"], 3)
        0.25
        """
        run, reading = self._stream.read()
        return replace(summary.summarise(self._runner, run, self._reading(), level, kind), notes=reading.notes)

    @property
    def path(self) -> Path:
        """The readings so far, for an estimator created with ``record=True``."""
        if not self._runner.settings.record:
            raise SymgeoError("This estimator has not recorded its path. Create it with record=True.")
        run = self._stream.flushed()[0]
        records = run.records
        if run.state.n and records[-1][0] < run.state.n:
            records += (self._runner.record_of(run.state),)
        return path_from(records, self._likelihood.names)

    def auxiliary_density(self, *x: ArrayLike) -> float | np.ndarray:
        """Return Zhu and Rohwer's ``r = q exp(theta2 l2)`` at the present state, for ``method="ancillary"``.

        Its mass need not be 1, nor even finite if l2 is unbounded.

        Parameters
        ----------
        *x : number or array
            One for each observed variable. They broadcast.

        Examples
        --------
        >>> e = OnlineEstimator("t*exp(-t*x)", method="ancillary")
        >>> e.update_many([1, 2, 3])
        >>> e.auxiliary_density([1, 2]).round(3)  # in an exponential family, r = q
        array([0.303, 0.184])
        """
        if self.method != "ancillary" or not self.n:
            raise SymgeoError('The auxiliary density needs method="ancillary" and at least one observation.')
        return auxiliary_density(self._likelihood, self._stream.read()[0].state, self._reading().point, x)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state as JSON.

        Parameters
        ----------
        path : str or Path
            A file there is replaced in one step, so a crash leaves the old one or the new.

        Examples
        --------
        See `load`.
        """
        statefile.write(path, self._snapshot())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Return the estimator that `save` wrote. It goes on exactly as the original would have.

        Parameters
        ----------
        path : str or Path

        Examples
        --------
        >>> import tempfile
        >>> e = OnlineEstimator("t*exp(-t*x)")
        >>> e.update_many([1, 2, 3, 2])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     e.save(f"{folder}/state.json")
        ...     OnlineEstimator.load(f"{folder}/state.json").n
        4
        """
        estimator = cls.__new__(cls)
        estimator.__setstate__(statefile.read(path))
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        return statefile.to_document(self._snapshot()) | {"model": self._model}

    def __setstate__(self, state: dict[str, Any] | statefile.Snapshot) -> None:
        self._restore(*(statefile.from_document(state, state["model"]) if isinstance(state, dict) else state))

    def __repr__(self) -> str:
        return repr(self._shown())

    def _repr_latex_(self) -> str:
        return self._shown()._repr_latex_()

    def _shown(self) -> Summary:
        run, (estimate, refusal, *_) = self._stream.read()
        if refusal:
            estimate = Estimate(np.nan * estimate.point, None, None, estimate.effective_n, (refusal,))
        return summary.summarise(self._runner, run, estimate, 0.95, "model")

    def _snapshot(self) -> statefile.Snapshot:
        return statefile.Snapshot(self._model, self._runner, self._stream.compacted(), self.metadata)

    @property
    def _runner(self) -> Runner:
        return self._stream.runner

    def _reading(self) -> Estimate:
        reading = self._stream.read()[1]
        if reading.refusal:
            raise OrderMatters(reading.refusal)
        for trouble in reading.estimate.troubles:
            warn(trouble)
        return reading.estimate


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
