"""Keep threads from leaving mpmath's precision changed.

SymPy raises the precision, which is one for the process, whenever it looks at a constant, and then sets back what it
found. Of two threads that overlap, one can so set back the other's raised value. No result of ours rests on it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import mpmath

_LOCK = threading.Lock()
# The precision from before the first of the calls that are running, once for each of them.
_running: list[int] = []
_overlapped = threading.Event()


@contextmanager
def keeping_precision() -> Iterator[None]:
    """When the last of some overlapping calls ends, set back the precision that the first one found."""
    with _LOCK:
        if _running:
            _overlapped.set()
        _running.append(_running[0] if _running else mpmath.mp.prec)
    try:
        yield
    finally:
        with _LOCK:
            before = _running.pop()
            if not _running and _overlapped.is_set():
                mpmath.mp.prec = before
                _overlapped.clear()
