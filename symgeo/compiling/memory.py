"""Memory for large results. The system hands out new memory page by page, which takes longer than most loops do."""

import weakref
from collections import deque

import numpy as np

# The allocator itself reuses smaller blocks, and a larger one is too much to hold on to.
_MIN_KEPT_BYTES, _MAX_KEPT_BYTES = 2**22, 2**27
_spare = deque[np.ndarray](maxlen=1)


def empty_table(lines: int, rows: int) -> np.ndarray:
    """Like ``np.empty((lines, rows))``, but in the memory of the last large table that was dropped, if that fits."""
    if not _MIN_KEPT_BYTES <= 8 * lines * rows <= _MAX_KEPT_BYTES:
        return np.empty((lines, rows))
    try:
        memory = _spare.pop()
    except IndexError:
        memory = np.empty(0)
    if len(memory) != lines * rows:
        memory = np.empty(lines * rows)
    # Behind a memoryview, `flat` is the base of every view, and so it lives as long as any of them.
    flat = np.frombuffer(memory.data)
    weakref.finalize(flat, _spare.append, memory).atexit = False
    return flat.reshape(lines, rows)
