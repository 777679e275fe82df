"""Undo substitutions of the form x -> x + c*monomial, which make a short polynomial long."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.polynomials import exponents

_SEED_TERMS = 4
_CANDIDATES = 60
_PRIME = 2**31 - 1

_Shift = tuple[int, tuple[int, ...]]  # the variable that moves, and the exponents of the monomial added to it


def likely_shears(polys: Sequence[fmpq_mpoly]) -> list[dict[int, fmpq_mpoly]]:
    """Return substitutions that should cancel many terms, the most promising first.

    The shear x -> x + c*m adds ``c*m*df/dx`` to f, to first order. So each term of df/dx whose product with m is a
    term of f votes for the c that cancels it. Votes are counted modulo a prime, which lets NumPy do it.
    """
    tables = [_Terms(poly) for poly in polys if len(poly) > 1]
    if not tables:
        return []
    seen = Counter(shear for table in tables for shear in table.shears_between_terms())
    by_degree = sorted(seen, key=lambda shear: (-seen[shear], sum(shear[1])))
    size = polys[0].context().nvars()
    ballots = [ballot for shear in by_degree[: _CANDIDATES * size] for ballot in _ballots(tables, shear)]
    ballots.sort(key=lambda ballot: -ballot[0])
    context = polys[0].context()
    return [{i: context.gen(i) + context.term(c, monomial)} for _, (i, monomial), c in ballots[:_CANDIDATES]]


def _ballots(tables: list["_Terms"], shear: _Shift) -> Iterator[tuple[float, _Shift, fmpq]]:
    """Yield the two best coefficients for a shear, with their support. High powers break ties: they are undisturbed."""
    index = shear[0]
    votes = [table.votes(shear) for table in tables]
    residues, sources, targets = (np.concatenate(column) for column in zip(*votes, strict=True))
    owners = np.repeat(np.arange(len(tables)), [len(vote[0]) for vote in votes])
    heights = np.concatenate([table.powers[vote[1], index] for table, vote in zip(tables, votes, strict=True)])
    _, first, group, counts = np.unique(residues, return_index=True, return_inverse=True, return_counts=True)
    voters = sum(np.count_nonzero(table.powers[:, index]) for table in tables)
    for best in np.lexsort((-np.bincount(group, heights), -counts))[:2].tolist():
        k = int(first[best])
        coefficients = tables[owners[k]].coefficients
        yield counts[best] ** 2 / voters, shear, -coefficients[targets[k]] / coefficients[sources[k]] / int(heights[k])


class _Terms:
    """A polynomial's terms as arrays, with a linear hash of the exponents for finding shifted terms."""

    def __init__(self, poly: fmpq_mpoly) -> None:
        self.powers, self.coefficients = exponents(poly), poly.coeffs()
        self.salt: np.ndarray = np.random.default_rng(0).integers(1, 2**44, self.powers.shape[1:])
        self.hashes: np.ndarray = self.powers @ self.salt
        self.order = np.argsort(self.hashes)
        self.sorted_hashes = self.hashes[self.order]
        scale = np.lcm.reduce(np.array([int(c.q) for c in self.coefficients], object))
        residues = [int(c * scale) % _PRIME or 1 for c in self.coefficients]
        self.residues = np.array(residues)
        self.inverses = np.array([pow(residue, -1, _PRIME) for residue in residues])
        self.inverse_powers = np.array([0, *(pow(k, -1, _PRIME) for k in range(1, self.powers.max() + 1))])

    def shears_between_terms(self) -> list[_Shift]:
        """List the shears that carry a term with a high power of some variable to another term."""
        shears: list[_Shift] = []
        degrees = self.powers.sum(axis=1)
        for index, column in enumerate(self.powers.T):
            seeds = {*np.lexsort((degrees, -column))[:_SEED_TERMS], *np.lexsort((-column, degrees))[:_SEED_TERMS]}
            for seed in sorted(seeds):
                steps = self.powers[column == column[seed] - 1] - self.powers[seed]
                steps[:, index] = 0
                steps = steps[(steps >= 0).all(axis=1) & steps.any(axis=1)]
                shears.extend((index, tuple(step)) for step in steps[-_CANDIDATES:].tolist())
        return shears

    def votes(self, shear: _Shift) -> tuple[np.ndarray, ...]:
        """Return each vote as a residue, with the term that cast it and the term that it would cancel."""
        index, monomial = shear
        sources = np.flatnonzero(self.powers[:, index])
        wanted = self.hashes[sources] + (np.dot(monomial, self.salt) - self.salt[index])
        places = np.searchsorted(self.sorted_hashes, wanted) % len(self.order)
        found = self.sorted_hashes[places] == wanted
        sources, targets = sources[found], self.order[places[found]]
        ratios = self.residues[targets] * self.inverses[sources] % _PRIME
        return ratios * self.inverse_powers[self.powers[sources, index]] % _PRIME, sources, targets
