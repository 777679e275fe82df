"""A kept subprocess that runs one call at a time and can be killed at any moment.

Only this library's own objects cross the pipes. `multiprocessing` is avoided because it reruns a user's script.
"""

import atexit
import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, Any, ClassVar, TypeVar, cast

from symgeo.errors import SymgeoError

T = TypeVar("T")

_START_UP_SECONDS = 120
_LONGEST_CALL_SECONDS = 10**6
_START = "import sys; sys.path[:] = sys.argv[1:]; from symgeo.runtime.worker import serve; serve()"


class Worker:
    """One subprocess. At most one is kept between calls, and it ends when its parent does."""

    _idle: ClassVar[dict[int, "Worker"]] = {}  # by process id, so that a forked child starts its own

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name="symgeo-worker", daemon=True).start()

    @classmethod
    def call(cls, seconds: float, function: Callable[..., T], args: tuple[Any, ...]) -> T:
        """Run the call in a worker; raise TimeoutError, and kill the worker, when it takes too long."""
        seconds = min(seconds, _LONGEST_CALL_SECONDS)
        request = pickle.dumps((seconds, function, args))
        worker = cls._idle.pop(os.getpid(), None)
        if worker is not None and worker._process.poll() is not None:
            worker._stop()
            worker = None
        worker = worker or cls()
        try:
            succeeded, outcome = worker._exchange(request, seconds)
        except BaseException:
            worker._stop()
            raise
        if cls._idle.setdefault(os.getpid(), worker) is not worker:
            worker._stop()
        if not succeeded:
            raise outcome
        return outcome

    @classmethod
    def stop_idle(cls) -> None:
        if worker := cls._idle.pop(os.getpid(), None):
            worker._stop()

    def _exchange(self, request: bytes, seconds: float) -> tuple[bool, Any]:
        with contextlib.suppress(OSError):  # a dead worker is reported by the missing reply
            _send(self._requests, request)
        self._receive(_START_UP_SECONDS)  # sent once the call's imports are done
        return pickle.loads(self._receive(seconds))

    def _receive(self, seconds: float) -> bytes:
        try:
            reply = self._replies.get(timeout=seconds)
        except queue.Empty:
            raise TimeoutError from None
        if reply is None:
            raise SymgeoError("The worker process ended early, most likely out of memory. Try a smaller input.")
        return reply

    def _listen(self) -> None:
        with cast(IO[bytes], self._process.stdout) as stream:
            while (reply := _read(stream)) is not None:
                self._replies.put(reply)
        self._replies.put(None)

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with contextlib.suppress(OSError):
            self._requests.close()


atexit.register(Worker.stop_idle)


def _send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8, "big") + message)
    stream.flush()


def _read(stream: IO[bytes]) -> bytes | None:
    header = stream.read(8)
    size = int.from_bytes(header, "big")
    message = stream.read(size)
    return message if len(header) == 8 and len(message) == size else None


def _end_process_after(seconds: float) -> None:
    """Let the system end a busy worker whose parent has died. Zero cancels."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, seconds)


def serve() -> None:
    """Answer calls until the parent closes the pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and kills us
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # stray prints must not corrupt the replies
    while (request := _read(sys.stdin.buffer)) is not None:
        seconds, function, args = pickle.loads(request)
        _send(replies, b"")
        _end_process_after(seconds + 2)
        try:
            reply = pickle.dumps((True, function(*args)))
        except Exception as error:
            reply = pickle.dumps((False, error))
        _end_process_after(0)
        _send(replies, reply)
