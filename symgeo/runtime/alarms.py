"""Raise an exception in a thread once its time is up. One watcher serves all threads, and ends when idle."""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any

_POLL_SECONDS = 0.01


class Expired(BaseException):
    """What an alarm raises. It is no Exception, so that the ``except Exception`` clauses in SymPy let it pass."""


@dataclass
class Alarm:
    """Raises ``exception`` in ``thread``, below ``frame``, from ``deadline`` on and until it is disarmed."""

    deadline: float
    exception: type[Expired]
    thread: int
    frame: FrameType | None
    armed: bool = True


class Watcher:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.firing = threading.Lock()
        self._alarms: list[Alarm] = []

    def add(self, alarm: Alarm) -> None:
        with self.firing:
            self._alarms.append(alarm)
            if len(self._alarms) == 1:
                threading.Thread(target=self._watch, name="symgeo-limit", daemon=True).start()

    def _watch(self) -> None:
        hook = None
        while True:
            time.sleep(_POLL_SECONDS)
            with self.firing:
                self._alarms = [alarm for alarm in self._alarms if alarm.armed]
                if not self._alarms:
                    if hook is not None and sys.unraisablehook is hook:
                        sys.unraisablehook = hook.args[0]
                    return
                now = time.monotonic()
                # A thread holds one pending exception, so its outermost limit is set last and wins.
                for alarm in reversed(self._alarms):
                    if alarm.deadline <= now and _is_interruptible(alarm) and alarm.armed:
                        if sys.unraisablehook is not hook:
                            hook = sys.unraisablehook = partial(_report_unless_alarm, sys.unraisablehook)
                        thread, exception = ctypes.c_ulong(alarm.thread), ctypes.py_object(alarm.exception)
                        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, exception)


def _report_unless_alarm(report: Callable[[Any], object], unraisable: Any) -> None:
    """An alarm that lands in a generator being collected is lost, and rings again, so it needs no traceback."""
    if not issubclass(unraisable.exc_type, Expired):
        report(unraisable)


def _is_interruptible(alarm: Alarm) -> bool:
    """Cutting short an import leaves a broken module, a thread start hangs, and a finaliser leaks."""
    frame = sys._current_frames().get(alarm.thread)
    while frame is not None and frame is not alarm.frame:
        code = frame.f_code
        if (
            code is threading.Thread.start.__code__
            or code.co_name == "__del__"
            or "importlib._boot" in code.co_filename
        ):
            return False
        frame = frame.f_back
    return frame is not None


WATCHER = Watcher()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=WATCHER.reset)
