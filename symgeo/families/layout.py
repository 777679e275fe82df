"""Vectors and matrices among a model's symbols. They are handled by entry, as ``a[0]``, ``S[0, 1]``."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Literal

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_expressions
from symgeo.reading.tokens import entry_name

Kind = Literal["array", "covariance", "simplex"]

_ROUNDING = 1e-6  # of probabilities that should add up to 1, as they are printed or stored in single precision


@dataclass(frozen=True)
class Block:
    """One array. A covariance matrix is symmetric and positive definite; a simplex is positive and adds up to 1.

    ``start`` has the first index along each axis, if that is not 0. ``base`` is the user's own SymPy array.
    """

    name: str
    shape: tuple[int, ...]
    kind: Kind = "array"
    start: tuple[int, ...] = ()
    base: sp.IndexedBase | sp.MatrixSymbol | None = field(default=None, compare=False)

    @property
    def indices(self) -> dict[str, tuple[int, ...]]:
        """The index of every entry, by name and in row-major order."""
        axes = (range(lo, lo + n) for lo, n in zip(self.start or [0] * len(self.shape), self.shape, strict=True))
        return {entry_name(self.name, index): index for index in product(*axes)}

    @property
    def names(self) -> tuple[str, ...]:
        """The entries that are free: the upper triangle of a covariance matrix, and all but the last of a simplex."""
        if self.kind == "covariance":
            return tuple(name for name, (i, j) in self.indices.items() if i <= j)
        return tuple(self.indices)[: -1 if self.kind == "simplex" else None]

    def packed(self, values: Mapping[str, Any], complete: bool) -> np.ndarray:
        array = np.array([values.get(name, np.nan) for name in self.indices], dtype=float)
        if self.kind == "simplex" and complete:
            array[-1] = 1 - array[:-1].sum()
        array = array.reshape(self.shape)
        return np.triu(array) + np.triu(array, 1).T if self.kind == "covariance" else array

    def unpacked(self, value: Any) -> dict[str, Any]:
        if isinstance(value, str):
            value = read_expressions(value, what=f"the value of {self.name}")
            value = np.reshape(value, self.shape) if len(value) == len(self.indices) else value
        array, size = np.asarray(value, dtype=None if hasattr(value, "dtype") else object), len(self.indices)
        squeezed = tuple(n for n in self.shape if n > 1)
        shape = next((s for s in (self.shape, squeezed) if array.shape[array.ndim - len(s) :] == s), None)
        if shape is None:
            raise SymgeoError(f"{self.name} has the shape {self.shape}, but was given one of {array.shape}.")
        rows = array.reshape(*array.shape[: array.ndim - len(shape)], size)
        self._check(rows)
        entries = dict(zip(self.indices, np.moveaxis(rows, -1, 0), strict=True))
        return {name: entries[name] for name in self.names}

    def _check(self, rows: np.ndarray) -> None:
        """The entries that are not free are dropped, so they must agree with the others."""
        if self.kind == "array":
            return
        try:
            numbers = rows.astype(float)
        except (TypeError, ValueError):
            raise SymgeoError(f"Give numbers for the entries of {self.name}.") from None
        if self.kind == "simplex" and np.any(np.abs(numbers.sum(axis=-1) - 1) > _ROUNDING):
            raise SymgeoError(f"The entries of {self.name} must add up to 1. Divide them by their sum.")
        matrices = numbers.reshape(-1, *self.shape)
        if self.kind == "covariance" and not np.allclose(matrices, matrices.swapaxes(1, 2), rtol=_ROUNDING, atol=0):
            raise SymgeoError(f"{self.name} is a covariance matrix, so it must be symmetric.")


@dataclass(frozen=True)
class Layout:
    """The arrays of a family.

    >>> layout = Layout((Block("w", (3,), "simplex"),))
    >>> layout.pack({"w[0]": 0.5, "w[1]": 0.25, "s": 2.0})
    {'w': array([0.5 , 0.25, 0.25]), 's': 2.0}
    >>> layout.unpack({"w": [0.5, 0.25, 0.25]})
    {'w[0]': 0.5, 'w[1]': 0.25}
    """

    blocks: tuple[Block, ...] = ()

    def pack(self, values: Mapping[str, Any], *, complete: bool = True) -> dict[str, Any]:
        """Gather entries into arrays, with nan for absent ones. ``complete`` adds the end of a simplex."""
        owners = {name: block for block in self.blocks for name in block.names}
        packed = {}
        for name, value in values.items():
            if name not in owners:
                packed[name] = value
            elif owners[name].name not in packed:
                packed[owners[name].name] = owners[name].packed(values, complete)
        return packed

    def unpack(self, values: Mapping[Any, Any]) -> dict[Any, Any]:
        """Take arrays apart into their free entries. Leading axes stay, so a table of rows gives columns."""
        blocks = {block.name: block for block in self.blocks}
        entries: dict[Any, Any] = {}
        for key, value in values.items():
            entries.update(blocks[str(key)].unpacked(value) if str(key) in blocks else {key: value})
        return entries

    def without(self, names: Set[str]) -> "Layout":
        """Return the layout once some entries are gone. What is left of a covariance or a simplex is a plain array."""
        blocks = (
            b if names.isdisjoint(b.names) else replace(b, kind="array") for b in self.blocks if not names >= {*b.names}
        )
        return Layout(tuple(blocks))

    def restore(self, expr: Any) -> Any:
        """Write an expression, a matrix or an array in the user's own ``IndexedBase`` and ``MatrixSymbol``."""
        own = {name: b.base[index] for b in self.blocks if b.base is not None for name, index in b.indices.items()}
        return expr.xreplace({s: own[s.name] for s in expr.free_symbols if s.name in own}) if own else expr
