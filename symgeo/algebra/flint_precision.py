"""Let threads take turns with FLINT's precision. A ball holds its number at any precision, but may be too wide."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import flint

BITS = 384
_LOCK = threading.RLock()


@contextmanager
def precision(bits: int = BITS) -> Iterator[None]:
    """Set FLINT's working precision, which is one for the process, and put it back afterwards."""
    with _LOCK, flint.ctx.workprec(bits):
        yield


def _renew_lock() -> None:
    """After a fork, the thread that held it may be gone."""
    global _LOCK
    _LOCK = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
