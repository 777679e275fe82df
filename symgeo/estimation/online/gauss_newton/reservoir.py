"""A random sample of a stream, which favours unusual rows, such as those with a rare category."""

from typing import NamedTuple

import numpy as np

from symgeo.estimation.online.rows import Rows, joined

_CERTAIN = 0.95


class Reservoir(NamedTuple):
    """The rows with the least keys, in that order. A key is exponential, with a rate of at least the row's weight."""

    rows: Rows
    rates: np.ndarray
    keys: np.ndarray

    def plus(self, other: "Reservoir", size: int) -> "Reservoir":
        keys, rates = np.concatenate([self.keys, other.keys]), np.concatenate([self.rates, other.rates])
        order = np.argsort(keys)[:size]
        return Reservoir(joined(self.rows, other.rows).at(order), rates[order], keys[order])

    def extended(self, total: float, rows: Rows, size: int, generator: np.random.Generator) -> "Reservoir":
        """Let rows compete with the earlier ones, which weigh ``total``. A rate grows with the squared z-scores."""
        known = joined(self.standing_for(total), rows) if total else rows
        centre = known.data @ known.counts / known.total
        variances = (known.data - centre[:, None]) ** 2 @ known.counts / known.total
        squares = np.nan_to_num((rows.data - centre[:, None]) ** 2 / variances[:, None], posinf=0)
        rates = rows.counts * (1 + squares.mean(axis=0))
        keys = generator.exponential(size=rows.n) / rates
        best = np.argsort(keys)[:size]
        return self.plus(Reservoir(rows.at(best), rates[best], keys[best]), size)

    @property
    def typical(self) -> np.ndarray:
        """The columns of a smaller sample, in random order, that favours no row beyond its weight."""
        keys = self.keys * self.rates / self.rows.counts
        return self.rows.data[:, np.argsort(keys)[: max(1, np.count_nonzero(keys <= self.keys[-1]))]]

    def typical_weight(self, total: float) -> float:
        """Return the weight of a typical row. One with a large weight is still one draw."""
        return float(np.average(self.rows.counts, weights=self.standing_for(total).counts))

    def standing_for(self, total: float) -> Rows:
        """Return the rows, with weights that make up for their chances of being drawn from rows of this weight."""
        weights = self.rows.counts / self._chances(total)
        drawn = self._chances(total) < _CERTAIN
        if drawn.any() and (rest := total - weights[~drawn].sum()) > 0:
            weights[drawn] *= rest / weights[drawn].sum()
        return Rows(self.rows.data, weights)

    def halves(self, total: float) -> tuple[Rows, Rows]:
        """A row stays in its half for as long as it is kept. One that could hardly be missed is shared by both."""
        rows, shares = self.standing_for(total), np.where(self._chances(total) < _CERTAIN, self.keys.view(int) % 2, 0.5)
        first, second = (joined(Rows(rows.data, rows.counts * share).at(share > 0)) for share in (shares, 1 - shares))
        return first, second

    def _chances(self, total: float) -> np.ndarray:
        return -np.expm1(-self.rates * (self.keys[-1] if self.rows.total < total * (1 - 1e-12) else np.inf))
