"""Let threads take turns with mpmath's precision, which is one for the process.

SymPy raises that precision whenever it looks at a constant, and then sets back what it found. Two threads that overlap
would compute with each other's digits, and leave the precision changed. Python runs them one at a time in any case.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import mpmath

_turn = threading.RLock()


@contextmanager
def keeping_precision() -> Iterator[None]:
    """Wait for the symbolic calls of other threads. Afterwards, also after a time-out, set the precision back."""
    with _turn:
        before = mpmath.mp.prec
        try:
            yield
        finally:
            mpmath.mp.prec = before


def _forget_other_threads() -> None:
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
