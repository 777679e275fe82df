"""Valid rows that wait for others, since each call of a method has a fixed cost."""

import struct
from operator import length_hint

import numpy as np

_INDICES = list(range(4096))  # made once, since making an integer costs as much as storing a value


class Pending:
    """The values of rows, one after another.

    Any thread may take an index from ``free`` and store a value in ``slots`` there. All else needs the owner's lock.
    """

    def __init__(self) -> None:
        self.slots, self.free = [0.0] * len(_INDICES), iter(_INDICES[:0])
        self.values = bytearray()  # those that came before the ones in the slots
        self._first = self._end = 0  # of the slots that are offered, and not yet among the values

    def __len__(self) -> int:
        return len(self.values) // 8 + self._end - length_hint(self.free) - self._first

    def collect(self) -> None:
        filled = self._end - length_hint(self.free)
        packed = struct.Struct(f"{filled - self._first}d").pack(*self.slots[self._first : filled])
        self._first, self.values[len(self.values) :] = filled, packed

    def array(self) -> np.ndarray:
        self.collect()
        return np.frombuffer(bytes(self.values))

    def offer(self, count: int) -> None:
        """Free up to so many slots, if the earlier ones are used up."""
        if not length_hint(self.free):
            self.collect()
            indices = _INDICES[:count]
            self._first, self._end, self.free = 0, len(indices), iter(indices)
