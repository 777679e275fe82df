"""Share independent pieces of work among threads.

The threads live for one call. A kept pool breaks after a fork.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_MAX_THREADS = 8


def thread_count() -> int:
    """The cores that this process may use, or ``NUMBA_NUM_THREADS`` if that is fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(1, min(cores, int(limit) if limit.isdecimal() else _MAX_THREADS))


def share_out(work: Callable[[int], object], pieces: int) -> None:
    """Call ``work(0)`` to ``work(pieces - 1)``. An error or Ctrl-C cancels the pieces that have not begun."""
    waiting = iter(range(pieces))

    def take_pieces() -> None:
        try:
            for piece in waiting:
                work(piece)
        finally:
            list(waiting)

    if pieces == 1 or (helpers := min(thread_count(), pieces) - 1) < 1:
        return take_pieces()
    with ThreadPoolExecutor(helpers) as pool:
        futures = [pool.submit(take_pieces) for _ in range(helpers)]
        take_pieces()  # this thread has a core already
    for future in futures:
        future.result()
    return None
