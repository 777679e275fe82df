"""Time limits that hold in any thread and in Jupyter."""

import math
import numbers
import reprlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from symgeo.errors import SymgeoError
from symgeo.runtime.alarms import WATCHER, Alarm, Expired

T = TypeVar("T")


class OutOfTime(SymgeoError):
    """A step used up its time budget. That says nothing about the mathematics."""

    def __init__(self, message: str = "The time limit ran out. Simplify the input, or allow more time.") -> None:
        super().__init__(message)


@contextmanager
def suppress_refusal() -> Iterator[None]:
    """Suppress a `SymgeoError`, but let a time-out through, so that it is never taken for a refusal."""
    try:
        yield
    except OutOfTime:
        raise
    except SymgeoError:
        pass


class Deadline:
    """The moment that lies some seconds from now. It is the only clock that the library reads."""

    def __init__(self, seconds: float) -> None:
        self._moment = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(self._moment - time.monotonic(), 0.0)

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._moment

    def within(self, seconds: float) -> "Deadline":
        """Return the earlier of this deadline and the one ``seconds`` from now."""
        return Deadline(min(self.left, seconds))


def read_timeout(timeout: Any) -> float:
    """Return a user's time limit in seconds. None means no limit."""
    if timeout is None:
        return math.inf
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real) or not float(timeout) >= 0:
        raise SymgeoError(f"timeout is {reprlib.repr(timeout)}. Give a number of seconds, such as 60.")
    return float(timeout)


def call_with_limit(seconds: float, function: Callable[..., T], *args: Any) -> T:
    """Return ``function(*args)``, or raise OutOfTime after ``seconds``. Limits may nest.

    This interrupts Python code only: a call into C finishes first.
    """
    if seconds <= 0:
        raise OutOfTime

    class OwnAlarm(Expired):  # lets nested limits tell their own alarm from an outer one
        pass

    alarm = Alarm(time.monotonic() + seconds, OwnAlarm, threading.get_ident(), sys._getframe())
    try:
        try:
            WATCHER.add(alarm)
            return function(*args)
        finally:
            alarm.armed, alarm.frame = False, None
            with WATCHER.firing:
                _deliver_pending_alarm()
    except OwnAlarm:
        raise OutOfTime from None


def _deliver_pending_alarm() -> None:
    """Entering a Python function makes the interpreter raise an alarm that is set but not yet delivered."""
