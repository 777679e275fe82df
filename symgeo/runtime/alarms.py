"""Raise an exception in a thread once its time is up. One watcher serves all threads, and ends when idle."""

import ctypes
import os
import sys
import threading
import time
from dataclasses import dataclass
from types import FrameType

_POLL_SECONDS = 0.01


@dataclass
class Alarm:
    """Raises ``exception`` in ``thread``, below ``frame``, from ``deadline`` on and until it is disarmed."""

    deadline: float
    exception: type[BaseException]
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
        while True:
            time.sleep(_POLL_SECONDS)
            with self.firing:
                self._alarms = [alarm for alarm in self._alarms if alarm.armed]
                if not self._alarms:
                    return
                now = time.monotonic()
                # A thread holds one pending exception, so its outermost limit is set last and wins.
                for alarm in reversed(self._alarms):
                    if alarm.deadline <= now and _is_interruptible(alarm) and alarm.armed:
                        thread, exception = ctypes.c_ulong(alarm.thread), ctypes.py_object(alarm.exception)
                        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, exception)


def _is_interruptible(alarm: Alarm) -> bool:
    """An import that is cut short leaves a broken module, and a thread start that is cut short hangs."""
    frame = sys._current_frames().get(alarm.thread)
    while frame is not None and frame is not alarm.frame:
        if frame.f_code is threading.Thread.start.__code__ or "importlib._bootstrap" in frame.f_code.co_filename:
            return False
        frame = frame.f_back
    return frame is not None


WATCHER = Watcher()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=WATCHER.reset)
