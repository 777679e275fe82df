"""The public one-pass estimator."""

import os
import reprlib
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np

from symgeo.errors import SymgeoError, SymgeoWarning
from symgeo.estimation.likelihood.log_likelihood import NotFinite, likelihood_of
from symgeo.estimation.likelihood.observations import admission_of, chunks_of, columns_of
from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.online import statefile, summary
from symgeo.estimation.online.path import Path, path_from
from symgeo.estimation.online.runs import MOST_SAVED, Run, Runner, read_settings
from symgeo.estimation.online.zhu_rohwer.auxiliary import auxiliary_density
from symgeo.model import Model, family_of
from symgeo.reading.types import ExprLike, PointLike
from symgeo.runtime.deadline import OutOfTime

_LONGEST_DEFERRED = 64


class OnlineEstimator:
    """The maximum-likelihood estimate of a model, in one pass over the data and in constant memory.

    Parameters
    ----------
    model : Model, str or SymPy expression
        A density is read as by ``Model(density)``. Every symbol but the observed ones must be a parameter.
    method : {"jet", "ancillary"}
        "jet" sums three derivatives of the log-likelihood, and takes any number of parameters. "ancillary" is the
        algorithm of Zhu and Rohwer (1996), for one parameter.
    initial : dict or sequence, optional
        A place from which to look for the maximum, besides those that the data suggest. It settles a tie, such as the
        labels of a mixture.
    warmup : int, optional
        The least number of observations to keep and fit as a batch: 4096 for "jet" and 64 for "ancillary". The start
        doubles, up to 65,536, until the method can take over.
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
        If the data are sorted or drifting, or the estimate runs to the boundary or fails to settle.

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
        model = _model_of(model)
        likelihood = likelihood_of(family_of(model))
        runner = Runner(likelihood, read_settings(likelihood, method, initial, warmup, on_invalid, record))
        self._restore(model, runner, runner.new_run(), np.empty((len(family_of(model).variables), 0)), {})

    def _restore(self, model: Model, runner: Runner, run: Run, pending: np.ndarray, metadata: dict) -> None:
        self._model, self._runner, self._run, self.metadata = model, runner, run, metadata
        self._admission = admission_of(runner.likelihood)
        lo, hi, self._whole = self._admission.lone_values
        self._lo, self._hi = max(lo, -sys.float_info.max), min(hi, sys.float_info.max)
        self._width, self._room = len(pending), runner.room(run)
        self._pending: list[float] = pending.T.ravel().tolist()  # valid rows that wait, one after another
        self._lock = threading.RLock()
        self._announced: set[str] = set()
        self._last_read: tuple[Run, int, Run, Estimate] | None = None

    def update(self, x: Any) -> None:
        """Take in one observation: a number, or a row of numbers if there are several observed variables."""
        plain = isinstance(x, float) or type(x) is int
        if plain and self._lo < x < self._hi and not (self._whole and x % 1) and len(self._pending) < self._room:
            self._pending.append(x)
        else:
            self._take([columns_of([x], self._admission.names)])

    def update_many(self, xs: Any) -> None:
        """Take in observations from an array, a list, a generator, or a pandas column or frame.

        The shape is (n,), or (n, k) for k observed variables. If the call fails or is interrupted, the estimator is as
        it was before. A bad value raises a SymgeoError whose attribute ``position`` is its index in ``xs``.
        """
        if isinstance(xs, np.ndarray) and xs.ndim:
            self._runner.likelihood.jet_kernel.expect(len(xs) * (self.method == "jet"))
        self._take(chunks_of(xs, self._admission.names))

    def merge(self, other: "OnlineEstimator") -> None:
        """Take in what another estimator, of the same model and method, has learnt from other data."""
        if not isinstance(other, OnlineEstimator):
            raise SymgeoError(f"merge takes an OnlineEstimator, not {reprlib.repr(other)}. For data, use update_many.")
        if other is self:
            raise SymgeoError("Merging an estimator with itself would count each observation twice. Pass another one.")
        if other.method != self.method:
            raise SymgeoError(f"Cannot merge the methods {self.method!r} and {other.method!r}. Use one for all shards.")
        if not self._runner.likelihood.same_model(other._runner.likelihood):
            raise SymgeoError(
                f"Cannot merge estimators of different models: {self.model.density} and {other.model.density}. Give "
                "all shards the same density, order of parameters, support and domain."
            )
        theirs = other._flushed()[0]
        with self._changing():
            ours, used = self._flushed()
            self._commit(self._runner.merge(ours, theirs), used)

    @property
    def model(self) -> Model:
        return self._model

    @property
    def method(self) -> str:
        return self._runner.settings.method

    @property
    def n(self) -> int:
        """The number of observations taken in."""
        return self._run.state.n + len(self._pending) // self._width

    @property
    def skipped(self) -> int:
        """The number of observations left out under ``on_invalid="skip"``."""
        return self._run.skipped

    @property
    def effective_n(self) -> float:
        """For "ancillary", n discounted by cos^2 of each turn of the osculating plane. For "jet", n itself."""
        return float(self.n) if self.method == "jet" else self._read()[1].effective_n

    @property
    def estimate(self) -> dict[str, float]:
        """The estimate of each parameter. Before any data it is ``initial``, or NaN."""
        return self._named(self._reading().point.tolist())

    @property
    def stderr(self) -> dict[str, float]:
        """The model-based standard errors. They are infinite while the likelihood has no maximum."""
        return self._named(self._runner.standard_errors(self._reading()).tolist())

    def covariance(self, kind: Literal["model", "sandwich"] = "model") -> np.ndarray:
        """Return the covariance of the estimate, of shape (d, d) and in the order of `estimate`.

        With H the summed information and J the summed outer product of the score, "model" is ``H^-1``, and "sandwich"
        is ``H^-1 J H^-1``, which also holds if the model is wrong.
        """
        return summary.covariance(self._runner.likelihood, self._reading(), kind)

    def confidence_interval(
        self, level: float = 0.95, *, kind: Literal["model", "sandwich"] = "model"
    ) -> dict[str, tuple[float, float]]:
        """Return Wald intervals, from the covariance of that ``kind``.

        A bounded parameter's interval is symmetric in its logarithm or logit, and so stays in the domain.
        """
        return self._named(summary.intervals(self._runner.likelihood, self._reading(), level, kind))

    def summary(self, level: float = 0.95, *, kind: Literal["model", "sandwich"] = "model") -> summary.Summary:
        """Return the present results as a frozen table, which lists the warnings as well."""
        return summary.summarise(self._runner, self._read()[0], self._reading(), level, kind)

    @property
    def path(self) -> Path:
        """The readings so far, for an estimator created with ``record=True``."""
        if not self._runner.settings.record:
            raise SymgeoError("This estimator has not recorded its path. Create it with record=True.")
        run, reading = self._read()
        records = run.records
        if run.state.n and records[-1][0] < run.state.n:
            records += (self._runner.record_of(run.state.n, reading),)
        return path_from(records, self._runner.likelihood.names)

    def auxiliary_density(self, *x: Any) -> Any:
        """Return Zhu and Rohwer's ``r = q exp(theta2 l2)`` at the present state, for ``method="ancillary"``.

        It takes one array for each observed variable. Its mass need not be 1, nor even finite if l2 is unbounded.
        """
        if self.method != "ancillary" or not self.n:
            raise SymgeoError('The auxiliary density needs method="ancillary" and at least one observation.')
        run, reading = self._read()
        return auxiliary_density(self._runner.likelihood, run.state, reading.point, x)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state as JSON. The file is replaced in one step, so a crash leaves the old one or the new."""
        statefile.write(path, self._snapshot())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Return the estimator that `save` wrote. It goes on exactly as the original would have."""
        estimator = cls.__new__(cls)
        estimator.__setstate__(statefile.read(path))
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        return statefile.to_document(self._snapshot()) | {"model": self._model}

    def __setstate__(self, state: dict[str, Any] | statefile.Snapshot) -> None:
        self._restore(*(statefile.from_document(state, state["model"]) if isinstance(state, dict) else state))

    def __repr__(self) -> str:
        return repr(summary.summarise(self._runner, *self._read(), 0.95, "model"))

    def _repr_latex_(self) -> str:
        return summary.summarise(self._runner, *self._read(), 0.95, "model")._repr_latex_()

    def _snapshot(self) -> statefile.Snapshot:
        with self._changing(announce=False):
            if len(self._pending) > MOST_SAVED * self._width:
                self._commit(*self._flushed())
            return statefile.Snapshot(self._model, self._runner, self._run, self._waiting(), self.metadata)

    @contextmanager
    def _changing(self, *, announce: bool = True) -> Iterator[None]:
        """Keep other threads out, and afterwards warn of any new trouble."""
        with self._lock:
            yield
        for trouble in self._runner.troubles(self._run.state) if announce else ():
            if trouble not in self._announced:
                self._announced.add(trouble)
                _warn(trouble)

    def _take(self, chunks: Iterable[np.ndarray]) -> None:
        with self._changing():
            run, used, position = self._run, 0, 0
            for chunk in chunks:
                few = chunk.shape[1] <= min(self._room - len(self._pending) // self._width, _LONGEST_DEFERRED)
                if few and not position:  # a short first chunk is the only one
                    valid = self._admitted(chunk, position)
                    self._pending += valid.T.ravel().tolist()
                else:
                    run, used = (run, used) if position else self._flushed()
                    run, valid = self._advanced(run, chunk, position)
                run = replace(run, skipped=run.skipped + chunk.shape[1] - valid.shape[1])
                position += chunk.shape[1]
            self._commit(run, used)

    def _commit(self, run: Run, used: int) -> None:
        self._run, self._room, self._pending[:used] = run, self._runner.room(run), ()  # no interrupt falls in between

    def _waiting(self) -> np.ndarray:
        return np.array(self._pending.copy(), dtype=float).reshape(-1, self._width).T.copy()

    def _advanced(self, run: Run, chunk: np.ndarray, position: int) -> tuple[Run, np.ndarray]:
        """Return the run after the chunk, and the valid part of the chunk."""
        # If all finite numbers are valid, the sums betray the others, and a second pass over memory is saved.
        if self._admission.any_finite_number and self.method == "jet":
            with suppress(NotFinite):
                return self._runner.advance(run, chunk), chunk
        valid = self._admitted(chunk, position)
        return self._runner.advance(run, valid), valid

    def _admitted(self, chunk: np.ndarray, position: int) -> np.ndarray:
        valid = self._admission.valid(chunk)
        if valid.all():
            return chunk
        if self._runner.settings.on_invalid == "skip":
            return chunk.compress(valid, axis=1)
        first = int(valid.argmin())
        raise self._admission.refusal(chunk[:, first], position + first) from None

    def _flushed(self) -> tuple[Run, int]:
        """Return the run as it would be after the pending values, and their number."""
        with self._lock:
            data = self._waiting()
            return self._runner.advance(self._run, data), data.size

    def _read(self) -> tuple[Run, Estimate]:
        with self._lock:
            last = self._last_read
            if last is None or last[0] is not self._run or last[1] != len(self._pending):
                run, used = self._flushed()
                last = self._last_read = self._run, used, run, self._runner.read(run.state)
            return last[2], last[3]

    def _reading(self) -> Estimate:
        reading = self._read()[1]
        for trouble in reading.troubles:
            _warn(trouble)
        return reading

    def _named(self, values: list[Any]) -> dict[str, Any]:
        return dict(zip(self._runner.likelihood.names, values, strict=True))


_model_of_text = lru_cache(maxsize=32)(Model)


def _model_of(source: Any) -> Model:
    try:
        return source if isinstance(source, Model) else (_model_of_text if isinstance(source, str) else Model)(source)
    except OutOfTime:
        raise
    except SymgeoError as error:
        raise SymgeoError(f"{error} Options of a density go to symgeo.Model, and the Model to the estimator.") from None


def _warn(message: str) -> None:
    """Attribute the warning to the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("symgeo", "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SymgeoWarning, stacklevel=level)
