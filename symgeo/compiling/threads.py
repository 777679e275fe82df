"""Share independent pieces of work among threads.

The threads live for one call. A kept pool, Numba's included, breaks after a fork or when several threads call at once.
"""

import os
import threading
from collections.abc import Callable

_MAX_THREADS = 8


def thread_count() -> int:
    """The cores that this process may use, within the limit that ``NUMBA_NUM_THREADS`` sets for Numba itself."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(1, min(cores, int(limit) if limit.isdecimal() else _MAX_THREADS))


def share_out(work: Callable[[int], None], pieces: int) -> None:
    """Call ``work(0)`` to ``work(pieces - 1)``. The calling thread takes part, so Ctrl-C acts between pieces."""
    remaining = iter(range(pieces))
    faults: list[BaseException] = []

    def serve() -> None:
        try:
            for piece in remaining:
                if faults:
                    return
                work(piece)
        except BaseException as fault:
            faults.append(fault)

    helpers = [threading.Thread(target=serve, daemon=True) for _ in range(min(thread_count(), pieces) - 1)]
    for helper in helpers:
        helper.start()
    serve()
    for helper in helpers:
        helper.join()
    if faults:
        raise faults[0]
