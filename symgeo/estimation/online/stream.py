"""All that changes in an estimator: its run, and the rows that wait to join it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimation.online.diagnostics import DRIFT, OrderMatters, Reading, warn
from symgeo.estimation.online.intake import Intake
from symgeo.estimation.online.passes import may_need_passes, settled
from symgeo.estimation.online.pending import Pending
from symgeo.estimation.online.rows import Rows
from symgeo.estimation.online.runs import CENSORING, Run, Runner

Options = Mapping[str, Any]  # the weights and the censoring that were given
_FEW = 256  # rows


class Stream:
    """Feeds a run. Each change happens whole or not at all, and threads take turns."""

    def __init__(self, runner: Runner, run: Run) -> None:
        self.runner, self.run, self.pending = runner, run, Pending()
        self._lock, self._drift_announced = threading.RLock(), False
        self._last_read: tuple[Run, int, Run, Reading] | None = None

    @property
    def n(self) -> int:
        with self._lock:
            return self.run.state.n + len(self.pending) // self.runner.fitting.width

    def defer(self, rows: Rows) -> None:
        """Let a few rows wait."""
        with self.changing(()):
            rows, skipped = Intake(self.runner).admitted(rows, 0)
            is_full = self.n - self.run.state.n >= self.runner.method.most_waiting
            run, used = self.flushed() if is_full else (self.run, 0)
            self.commit(replace(run, skipped=run.skipped + skipped), used)
            self.pending.collect()
            self.pending.values += rows.data.T.tobytes()

    def free_slots(self) -> Iterator[int]:
        """Return places in ``pending.slots`` for valid values. There are none until a row has ruled out censoring."""
        with self._lock:
            self.pending.offer(self.runner.method.most_waiting if self.n else 0)
            return self.pending.free

    def take(self, source: Any, options: Options) -> None:
        """Take in data that can be read twice."""
        if not options and isinstance(source, np.ndarray | list) and np.iterable(source) and 0 < len(source) <= _FEW:
            return self.defer(*Intake(self.runner).chunks(source, options))
        with self.changing(options):
            intake, (before, used) = Intake(self.runner), self.flushed()
            run = intake.taken(before, intake.chunks(source, options, first=not before.state.n))
            if not before.state.n and may_need_passes(run):
                with suppress(OrderMatters):  # the rows are kept all the same, and reading will raise
                    run = self._settled(run, lambda: [source], options)
            return self.commit(run, used)

    def drain(self, items: Iterator[Any], options: Options) -> None:
        """Take in an iterator, which cannot give its items again. So whatever goes wrong, those drawn are kept."""
        drawn: list[Any] = []
        position = 0

        def take_drawn(options: Options) -> None:
            with self.changing(options):
                run, used = self.flushed()
                run, error = Intake(self.runner).salvaged(run, drawn, options, position)
                self.run, self.pending.values[: 8 * used], drawn[:] = run, b"", []
            if error is not None:
                raise error

        with self.changing(options):
            intake = Intake(self.runner)
        try:
            while count := intake.draw(items, drawn, whole=bool(options)):
                take_drawn(options)
                position += count
        finally:
            if drawn:
                take_drawn({name: _head(column, len(drawn)) for name, column in options.items()})

    def reread(self, read: Callable[[], Iterable[Any]], options: Options) -> None:
        with self.changing(options):
            run, used = self.flushed()
            self.commit(self._settled(run, read, options), used)

    def _settled(self, run: Run, read: Callable[[], Iterable[Any]], options: Options) -> Run:
        intake = Intake(self.runner.with_settings(record=False))

        def chunks() -> Iterator[Rows]:
            return (rows for block in read() for rows in intake.chunks(block, options))

        return settled(self.runner, run, lambda blank: intake.taken(blank, chunks()), lambda: intake.gathered(chunks()))

    def merge(self, other: "Stream") -> None:
        theirs = other.flushed()[0]
        with self.changing((other if theirs.state.n else self).runner.settings.censoring):
            ours, used = self.flushed()
            self.commit(self.runner.merge(ours, theirs), used)

    def compacted(self) -> Run:
        with self._lock:
            run, used = self.flushed()
            self.commit(self.runner.compact(run), used)
            return self.run

    @contextmanager
    def changing(self, options: Iterable[str]) -> Iterator[None]:
        """Keep other threads out while rows with these options come in, and afterwards tell of drift, once."""
        with self._lock:
            self._expect(tuple(name for name in CENSORING if name in options))
            yield
        if self.run.state.drifted and self.runner.settings.method == "jet" and not self._drift_announced:
            self._drift_announced = True
            warn(DRIFT)

    def _expect(self, censoring: tuple[str, ...]) -> None:
        """The first rows decide which columns of censoring there are."""
        if censoring == (earlier := self.runner.settings.censoring):
            return
        if self.n:
            raise SymgeoError(
                f"The earlier rows came with {' and '.join(earlier) or 'no censoring'}, and these with "
                f"{' and '.join(censoring) or 'no censoring'}. Give update_many the same options each time."
            )
        self.runner = self.runner.with_settings(censoring=censoring)
        self.run = replace(self.runner.new_run(), skipped=self.run.skipped)

    def commit(self, run: Run, used: int) -> None:
        self.run, self.pending.values[: 8 * used] = run, b""  # Python delivers no interrupt between two stores

    def flushed(self) -> tuple[Run, int]:
        """Return the run as it would be after the pending values, and their number."""
        with self._lock:
            data = np.ascontiguousarray(self.pending.array().reshape(-1, self.runner.fitting.width).T)
            return self.runner.advance(self.run, Rows(data)), data.size

    def read(self) -> tuple[Run, Reading]:
        with self._lock:
            last = self._last_read
            if last is None or last[0] is not self.run or last[1] != len(self.pending):
                run, used = self.flushed()
                last = self._last_read = self.run, used, run, self.runner.confirmed_reading(run.state)
            return last[2], last[3]


def _head(column: Any, size: int) -> Any:
    return column if isinstance(column, str) or not np.iterable(column) else list(islice(column, size))
