"""Valid observations that wait until there are enough of them to be worth a call of the kernel."""

from operator import length_hint

import numpy as np

MOST_SAVED = 1024  # rows; more are summed before the state is saved
_CAPACITY = 1 << 18  # numbers
_SLOTS = list(range(8192))  # a range would allocate each index afresh


class Pending:
    """Up to ``room`` rows in a buffer. To add a number, store it in ``view`` at the next of the ``slots``.

    Drawing that index counts the number and tests for room in one bytecode, which is what makes ``update`` cheap. The
    view is a window, and may run out of slots before the buffer is full.
    """

    def __init__(self, buffer: np.ndarray, room: int, filled: int = 0) -> None:
        self._buffer, self._room = buffer, min(max(room, filled), len(buffer))
        window = min(self._room - filled, len(_SLOTS))
        self._end = filled + window
        self.view = buffer[filled : self._end].ravel().data
        self.slots = iter(_SLOTS if window == len(_SLOTS) else _SLOTS[:window])

    def __len__(self) -> int:
        return self._end - length_hint(self.slots)

    @property
    def free(self) -> int:
        return self._room - len(self)

    @property
    def data(self) -> np.ndarray:
        return np.ascontiguousarray(self._buffer[: len(self)].T)

    def next_window(self) -> "Pending | None":
        """Return None unless this window is full and the buffer is not."""
        return Pending(self._buffer, self._room, self._end) if len(self) == self._end < self._room else None

    def extended(self, data: np.ndarray) -> "Pending":
        """The result shares the memory of this buffer, which does not see the new rows."""
        filled = len(self) + data.shape[1]
        self._buffer[len(self) : filled] = data.T
        return Pending(self._buffer, self._room, filled)

    def emptied(self, room: int) -> "Pending":
        """The result shares the memory of this buffer, so it must take no rows until this one is given up."""
        return Pending(self._buffer, room)


def pending_of(data: np.ndarray, room: int) -> Pending:
    width = len(data)
    return Pending(np.empty((max(_CAPACITY // width, MOST_SAVED), width)), room).extended(data)
