"""The course of a run: the start, the hand-over to a method, the recorded path, and merges.

A Run never changes. An estimator replaces its Run only when a whole call has succeeded, which is why an error or an
interrupt loses nothing. Everything here is scheduled by n alone, so how the data are cut into calls does not matter.
"""

import numbers
import reprlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.search import Search
from symgeo.estimation.likelihood.log_likelihood import Likelihood, require_finite
from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.online.jet_method.state import JetMethod, JetState
from symgeo.estimation.online.path import next_mark
from symgeo.estimation.online.start import LONGEST_START, Start, drifts, read_start
from symgeo.estimation.online.zhu_rohwer.state import AncillaryMethod, AncillaryState
from symgeo.reading.expressions import read_point

MOST_SAVED = 1024  # rows that wait; more are summed before the state is saved
_LONGEST_WARMUP = 10_000_000

State = Start | JetState | AncillaryState
Record = tuple[float, ...]


S = TypeVar("S")


class Method(Protocol[S]):
    """The rules by which a state of type S changes after the start. Each returns a new state."""

    default_warmup: int
    most_waiting: int

    def __init__(self, likelihood: Likelihood) -> None: ...
    def ready(self, data: np.ndarray, optimum: LocalMaximum) -> bool: ...
    def begin(self, data: np.ndarray, optimum: LocalMaximum, drifted: bool) -> S: ...
    def absorb(self, state: S, data: np.ndarray, /) -> S: ...
    def merge(self, first: S, second: S, /) -> S: ...
    def read(self, state: S, /) -> Estimate: ...
    def troubles(self, state: S, /) -> tuple[str, ...]: ...


METHODS: dict[str, type[Method]] = {"jet": JetMethod, "ancillary": AncillaryMethod}


class Settings(NamedTuple):
    method: str
    initial: dict[str, float]
    warmup: int
    on_invalid: str
    record: bool


def read_settings(
    likelihood: Likelihood, method: Any, initial: Any, warmup: Any, on_invalid: Any, record: Any
) -> Settings:
    for name, value, choices in (("method", method, tuple(METHODS)), ("on_invalid", on_invalid, ("raise", "skip"))):
        if not isinstance(value, str) or value not in choices:
            raise SymgeoError(f"{name} must be {' or '.join(map(repr, choices))}, and is {reprlib.repr(value)}.")
    if not isinstance(record, bool):
        raise SymgeoError(f"record must be True or False, and is {reprlib.repr(record)}.")
    warmup = METHODS[method].default_warmup if warmup is None else warmup
    if isinstance(warmup, bool) or not isinstance(warmup, numbers.Integral) or not 0 <= int(warmup) <= _LONGEST_WARMUP:
        raise SymgeoError(f"warmup must be a whole number up to {_LONGEST_WARMUP:,}, and is {reprlib.repr(warmup)}.")
    return Settings(method, _read_initial(likelihood, initial), int(warmup), on_invalid, record)


def _read_initial(likelihood: Likelihood, initial: Any) -> dict[str, float]:
    if initial is None or (isinstance(initial, dict) and not initial):
        return {}
    family = likelihood.family
    users = [family.to_user(symbol) for symbol in family.params]
    exact = {
        family.from_user(s): value for s, value in read_point(initial, users, partial=True, what="initial").items()
    }
    point = {symbol.name: float(value) for symbol, value in exact.items()}
    axes = dict(zip(likelihood.names, likelihood.coordinates.axes, strict=True))
    violated = family.domain.violation(exact)
    if violated is None and not all(axes[name].lo < value < axes[name].hi for name, value in point.items()):
        violated = "values that floats can tell from its edge"
    if violated is not None:
        raise SymgeoError(f"initial is outside the model's domain, which needs {violated}. Change it, or leave it out.")
    return point


@dataclass(frozen=True)
class Run:
    state: State
    skipped: int = 0
    records: tuple[Record, ...] = ()


class Runner:
    """Advances runs of one model with one set of options."""

    def __init__(self, likelihood: Likelihood, settings: Settings) -> None:
        self.likelihood, self.settings = likelihood, settings
        self.method = METHODS[settings.method](likelihood)
        centring = likelihood.centring
        self._search = Search(likelihood, centring.inward(settings.initial) if centring else settings.initial)

    def new_run(self) -> Run:
        return Run(Start(np.empty((len(self.likelihood.family.variables), 0)), max(self.settings.warmup, 1)))

    def room(self, run: Run) -> int:
        """Return how many observations may wait. Every reading has to go through them again."""
        return min(run.state.due - run.state.n, self.method.most_waiting)

    def advance(self, run: Run, data: np.ndarray) -> Run:
        """The data must be valid, except that the jet method raises NotFinite for NaN and infinity."""
        state, records = run.state, run.records
        with np.errstate(all="ignore"):
            while data.shape[1]:
                mark = next_mark(int(records[-1][0]) if records else 0) if self.settings.record else state.due
                size = min(mark, state.due) - state.n
                state, data = self._absorb(state, data[:, :size]), data[:, size:]
                if self.settings.record and state.n == mark:
                    records += (self.record_of(state.n, self.read(state)),)
        return Run(state, run.skipped, records)

    def _absorb(self, state: State, data: np.ndarray) -> State:
        if not isinstance(state, Start):
            return self.method.absorb(state, data)
        require_finite(data)
        start = Start(np.hstack([state.data, data]), state.due)
        if start.n < start.due:
            return start
        optimum = self._search.maximum(start.data)
        if start.n < LONGEST_START and not self.method.ready(start.data, optimum):
            return replace(start, due=min(2 * start.n, LONGEST_START))
        return self.method.begin(start.data, optimum, drifts(self.likelihood, start.data, optimum.point))

    def read(self, state: State) -> Estimate:
        if not state.n:
            point = np.array([self.settings.initial.get(name, np.nan) for name in self.likelihood.names])
            return Estimate(point, None, None, 0.0, ())
        with np.errstate(all="ignore"):
            reading = read_start(self._search, state) if isinstance(state, Start) else self.method.read(state)
            return self.likelihood.centring.outward(reading) if self.likelihood.centring else reading

    def troubles(self, state: State) -> tuple[str, ...]:
        """Return what is known to be wrong without a new reading."""
        return () if isinstance(state, Start) else self.method.troubles(state)

    def standard_errors(self, reading: Estimate) -> np.ndarray:
        if reading.covariance is None:
            return np.full(len(reading.point), np.inf)
        with np.errstate(all="ignore"):
            return np.sqrt(reading.covariance.diagonal()) * self.likelihood.coordinates.slopes(reading.point)

    def record_of(self, n: int, reading: Estimate) -> Record:
        return (float(n), reading.effective_n, *reading.point.tolist(), *self.standard_errors(reading).tolist())

    def merge(self, run: Run, other: Run) -> Run:
        """A run that is still in its start has all its observations, and passes them on as they are."""
        ours, theirs, skipped = run.state, other.state, run.skipped + other.skipped
        if isinstance(theirs, Start):
            return replace(self.advance(run, theirs.data), skipped=skipped)
        with np.errstate(all="ignore"):
            if isinstance(ours, Start):
                state, data = theirs, ours.data
                while data.shape[1]:
                    size = state.due - state.n
                    state, data = self.method.absorb(state, data[:, :size]), data[:, size:]
            else:
                state = self.method.merge(ours, theirs)
        latest = (self.record_of(state.n, self.read(state)),) if self.settings.record else ()
        return Run(state, skipped, _spaced(run.records) + latest)


def _spaced(records: tuple[Record, ...]) -> tuple[Record, ...]:
    """Drop the last record if it came early, from a merge, so that many small merges do not fill the memory."""
    early = len(records) > 1 and records[-1][0] < next_mark(int(records[-2][0]))
    return records[:-1] if early else records
