"""The course of a run: the choice of a method, the recorded path, and merges.

A Run never changes. An estimator replaces its Run only when a whole call has succeeded, which is why an error or an
interrupt loses nothing.
"""

import numbers
import reprlib
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.log_likelihood import ModelLikelihood, likelihood_of
from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.likelihood.tables import read_initial
from symgeo.estimation.online.cells.method import CellMethod, CellState
from symgeo.estimation.online.diagnostics import Reading
from symgeo.estimation.online.expansions.method import ExpansionMethod, ExpansionState
from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.gauss_newton.method import GaussNewtonMethod, GaussNewtonState
from symgeo.estimation.online.gauss_newton.predictors import is_network
from symgeo.estimation.online.path import next_mark
from symgeo.estimation.online.rows import Rows, Start, joined
from symgeo.estimation.online.zhu_rohwer.state import AncillaryMethod, AncillaryState
from symgeo.families.family import Family

MOST_FOR_HESSIAN = 20  # parameters; beyond, the information is Gauss and Newton's
MOST_PARAMETERS = 1000
CENSORING = ("event", "upper", "entry")
_LONGEST_WARMUP = 10_000_000

State = Start | CellState | ExpansionState | GaussNewtonState | AncillaryState
Record = tuple[float, ...]
S = TypeVar("S")


class Method(Protocol[S]):
    """The rules by which a state of type S changes. Each returns a new state."""

    most_waiting: int  # rows that `update` may collect for one call of `absorb`

    def empty(self) -> S: ...
    def absorb(self, state: S, rows: Rows, /) -> S: ...
    def merge(self, first: S, second: S, /) -> S: ...
    def read(self, state: S, /) -> Reading: ...


class Settings(NamedTuple):
    method: str
    initial: dict[str, float]
    warmup: int | None
    on_invalid: str
    record: bool
    censoring: tuple[str, ...] = ()


@lru_cache(maxsize=32)
def likelihood_for(family: Family) -> ModelLikelihood:
    """The order 1 is that of the Gauss-Newton method, which derives no Hessian."""
    if (count := len(family.params)) > MOST_PARAMETERS:
        raise SymgeoError(
            f"An estimator takes up to {MOST_PARAMETERS} parameters, not {count}. Fix some with model.fix()."
        )
    return (
        likelihood_of(family, 1, False) if count > MOST_FOR_HESSIAN or is_network(family) else likelihood_of(family, 2)
    )


def read_settings(
    likelihood: ModelLikelihood, method: Any, initial: Any, warmup: Any, on_invalid: Any, record: Any
) -> Settings:
    for name, value, choices in (
        ("method", method, ("jet", "ancillary")),
        ("on_invalid", on_invalid, ("raise", "skip")),
    ):
        if not isinstance(value, str) or value not in choices:
            raise SymgeoError(f"{name} must be {' or '.join(map(repr, choices))}, and is {reprlib.repr(value)}.")
    if not isinstance(record, bool):
        raise SymgeoError(f"record must be True or False, and is {reprlib.repr(record)}.")
    is_whole = isinstance(warmup, numbers.Integral) and not isinstance(warmup, bool)
    if warmup is not None and not (is_whole and 0 <= int(warmup) <= _LONGEST_WARMUP):
        raise SymgeoError(f"warmup must be a whole number up to {_LONGEST_WARMUP:,}, and is {reprlib.repr(warmup)}.")
    return Settings(method, read_initial(likelihood, initial), warmup and int(warmup), on_invalid, record)


@dataclass(frozen=True)
class Run:
    state: State
    skipped: int = 0
    records: tuple[Record, ...] = ()


class Runner:
    """Advances runs of one model with one set of options."""

    def __init__(self, likelihood: ModelLikelihood, settings: Settings) -> None:
        self.likelihood, self.settings = likelihood, settings
        self.fitting = Fitting(likelihood, settings.initial, settings.warmup, settings.censoring)
        if settings.censoring and (settings.method == "ancillary" or likelihood.order == 1):
            raise SymgeoError(
                f'Censoring needs method="jet", at most {MOST_FOR_HESSIAN} parameters and no network. Use symgeo.fit.'
            )
        self.method: Method
        self._last_read: tuple[State, Reading] | None = None
        if settings.method == "ancillary":
            self.method = AncillaryMethod(self.fitting)
        elif likelihood.order == 1:
            self.method = GaussNewtonMethod(self.fitting)
        else:
            self.method = CellMethod(self.fitting) if self.fitting.width == 1 else self.expansions

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self.likelihood, self.settings)

    def with_settings(self, **changes: Any) -> "Runner":
        return Runner(self.likelihood, self.settings._replace(**changes))

    @cached_property
    def expansions(self) -> ExpansionMethod:
        return ExpansionMethod(self.fitting)

    def _method_of(self, state: State) -> Method:
        """One variable has expansions too, in a further pass and in older files."""
        return self.expansions if isinstance(state, ExpansionState) else self.method

    def new_run(self) -> Run:
        return Run(self.method.empty())

    def advance(self, run: Run, rows: Rows) -> Run:
        """The rows must be valid, except that "jet" raises NotFinite for NaN and infinity in one variable."""
        state, records, record = run.state, run.records, self.settings.record
        with np.errstate(all="ignore"):
            while rows.n:
                mark = next_mark(int(records[-1][0]) if records else 0) if record else state.n + rows.n
                piece, rows = rows.cut(mark - state.n)
                state = self._method_of(state).absorb(state, piece)
                if record and state.n == mark:
                    records += (self.record_of(state),)
        return Run(state, run.skipped, records)

    def compact(self, run: Run) -> Run:
        """Only cells hold more than they need."""
        if not (isinstance(run.state, CellState) and isinstance(self.method, CellMethod)):
            return run
        with np.errstate(all="ignore"):
            return replace(run, state=self.method.compact(run.state))

    def read(self, state: State) -> Reading:
        if not state.n:
            point = np.array([self.settings.initial.get(name, np.nan) for name in self.likelihood.names])
            return Reading(Estimate(point, None, None, 0.0, ()))
        with np.errstate(all="ignore"):
            reading, centring = self.inner_reading(state), self.likelihood.centring
            return reading._replace(estimate=centring.outward(reading.estimate)) if centring else reading

    @np.errstate(all="ignore")
    def confirmed_reading(self, state: State) -> Reading:
        """Raise, as `fit` does, if the model is no density at the estimate or floats miss its censored mass."""
        reading, family = self.read(state), self.likelihood.family
        if reading.refusal or reading.estimate.covariance is None:
            return reading
        if not family.is_proved:
            family.check_point(dict(zip(family.params, map(sp.Rational, reading.estimate.point), strict=True)))
        if self.settings.censoring and isinstance(state, ExpansionState):
            self.fitting.batch(state.rows).log_likelihood(self.inner_reading(state).estimate.point)
        return reading

    def inner_reading(self, state: State) -> Reading:
        """The reading that shows that no further pass is needed is also the one that the user asks for next."""
        state = (state.refit or state) if isinstance(state, CellState) else state
        last = self._last_read
        if last is None or last[0] is not state:
            last = self._last_read = state, self._method_of(state).read(state)
        return last[1]

    def standard_errors(self, estimate: Estimate) -> np.ndarray:
        if estimate.covariance is None:
            return np.full(len(estimate.point), np.inf)
        with np.errstate(all="ignore"):
            return np.sqrt(estimate.covariance.diagonal()) * self.likelihood.coordinates.slopes(estimate.point)

    def record_of(self, state: State) -> Record:
        """A refused reading is NaN, and so are those in the start of a large model, which would each train it anew."""
        untrained = isinstance(state, Start) and isinstance(self.method, GaussNewtonMethod)
        if untrained or (reading := self.read(state)).refusal:
            return (float(state.n), float(state.n), *[np.nan] * (2 * len(self.likelihood.names)))
        estimate = reading.estimate
        return (
            float(state.n),
            estimate.effective_n,
            *estimate.point.tolist(),
            *self.standard_errors(estimate).tolist(),
        )

    def merge(self, run: Run, other: Run) -> Run:
        ours, theirs = run.state, other.state
        with np.errstate(all="ignore"):
            if isinstance(ours, ExpansionState) != isinstance(theirs, ExpansionState):
                ours, theirs = (
                    ExpansionState(s.n, (), joined(s.nodes, *s.recent), drifted=s.drifted)
                    if isinstance(s, CellState)
                    else s
                    for s in (ours, theirs)
                )
            state = self._method_of(ours).merge(ours, theirs) if theirs.n else ours
        records = _spaced(run.records) + self.last_record(state) if theirs.n else run.records
        return Run(state, run.skipped + other.skipped, records)

    def first_of_several(self) -> Run:
        """Return the run with which each shard begins, if there will be further passes.

        Shards of a network would each find other weights, so the first pass only draws a sample.
        """
        return Run(self.method.held_at(None)) if isinstance(self.method, GaussNewtonMethod) else self.new_run()

    def last_record(self, state: State) -> tuple[Record, ...]:
        return (self.record_of(state),) if self.settings.record else ()


def _spaced(records: tuple[Record, ...]) -> tuple[Record, ...]:
    """Drop the last record if it came early, from a merge, so that many small merges do not fill the memory."""
    early = len(records) > 1 and records[-1][0] < next_mark(int(records[-2][0]))
    return records[:-1] if early else records
