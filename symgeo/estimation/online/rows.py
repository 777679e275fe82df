"""Observations with weights, as the methods take and keep them."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    """``data`` has the shape (columns, n). Without ``weights``, each row counts once."""

    data: np.ndarray
    weights: np.ndarray | None = None

    @property
    def n(self) -> int:
        return self.data.shape[1]

    @property
    def counts(self) -> np.ndarray:
        return np.ones(self.n) if self.weights is None else self.weights

    @property
    def total(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    def at(self, index: slice | np.ndarray) -> "Rows":
        return Rows(self.data[:, index], None if self.weights is None else self.weights[index])

    def cut(self, size: int) -> tuple["Rows", "Rows"]:
        return self.at(slice(size)), self.at(slice(size, None))

    def generator(self, salt: int) -> np.random.Generator:
        """Return random numbers that are the same in every run, and differ from shard to shard."""
        return np.random.default_rng([salt, zlib.crc32(self.data[:, :256].tobytes())])


def no_rows(columns: int) -> Rows:
    return Rows(np.empty((columns, 0)))


def joined(*pieces: Rows) -> Rows:
    """Return a copy of the pieces, one after another."""
    weighted = any(piece.weights is not None for piece in pieces)
    weights = np.concatenate([piece.counts for piece in pieces]) if weighted else None
    return Rows(np.ascontiguousarray(np.concatenate([piece.data for piece in pieces], axis=1)), weights)


class NotFinite(Exception):
    """Data that were taken on trust hold a NaN or an infinity."""


def require_finite(data: np.ndarray) -> None:
    if not np.isfinite(data).all():
        raise NotFinite


@dataclass(frozen=True)
class Start:
    """The first rows of a method that begins with their batch fit."""

    rows: Rows
    due: int  # the n at which to see whether the start can end
    point: np.ndarray | None = None  # the last fit, if the next is to go on from it

    drifted = False

    @property
    def n(self) -> int:
        return self.rows.n
