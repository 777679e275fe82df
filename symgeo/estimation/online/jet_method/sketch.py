"""Evaluate a summed log-likelihood far from its point of expansion, through a few kept observations.

The kept observations are reweighted until their derivatives add up to those of all the data. Their weighted
log-likelihood then agrees with the true one to third order, and has the model's own shape beyond. In an exponential
family the derivatives span the sufficient statistics, and the two agree everywhere.
"""

from typing import NamedTuple

import numpy as np

from symgeo.estimation.likelihood.jets import Jet, inverse_root
from symgeo.estimation.likelihood.log_likelihood import Batch, Likelihood

SKETCH_SIZE = 1024
_EXTREMES = 64
_DEPENDENT = 1e-7  # a term is a combination of the earlier ones if less than this share of it is new
_NEARLY_DEPENDENT = 2e-2


class Sketch(NamedTuple):
    """Kept observations, and how many of the data each stood for when it was kept."""

    data: np.ndarray
    shares: np.ndarray


def thinned(likelihood: Likelihood, sketch: Sketch, point: np.ndarray, covariance: np.ndarray) -> Sketch:
    """Keep the most influential observations, and an even selection of the rest."""
    if len(sketch.shares) <= SKETCH_SIZE:
        return sketch
    order = np.argsort(influences(likelihood.terms(sketch.data, point), likelihood, covariance), kind="stable")
    ordinary, extremes = order[:-_EXTREMES], order[-_EXTREMES:]
    cumulative = np.cumsum(sketch.shares[ordinary])
    size = SKETCH_SIZE - _EXTREMES
    share = cumulative[-1] / size
    chosen = ordinary[np.searchsorted(cumulative, (np.arange(size) + 0.5) * share)]
    shares = np.concatenate([np.full(size, share), sketch.shares[extremes]])
    return Sketch(sketch.data.take(np.concatenate([chosen, extremes]), axis=1), shares)


def influences(terms: np.ndarray, likelihood: Likelihood, covariance: np.ndarray) -> np.ndarray:
    """Return how far each observation moves the estimate, in squared standard errors."""
    scores = terms[:, : likelihood.layout.dimension]
    return np.where(np.isfinite(terms).all(axis=1), (scores.dot(covariance) * scores).sum(axis=1), np.inf)


class Surrogate:
    """Weighted observations that stand in for the data behind a jet."""

    def __init__(self, likelihood: Likelihood, sketch: Sketch, spare: np.ndarray, point: np.ndarray, jet: Jet) -> None:
        """``spare`` observations join in if the sketch is too uniform to match the gradient."""
        self._likelihood, self._point, self._jet = likelihood, point, jet
        self._calibrate(sketch.data, sketch.shares * (jet.n / sketch.shares.sum()))
        if spare.size and not (self._mismatch**2 <= 1e-6 * jet.scatter.diagonal()).all():
            self._calibrate(np.hstack([self.data, spare]), np.concatenate([self._shares, np.ones(spare.shape[1])]))

    def _calibrate(self, data: np.ndarray, shares: np.ndarray) -> None:
        terms = self._likelihood.terms(data, self._point)
        usable = np.isfinite(terms).all(axis=1)
        self.data, self._shares, self._terms = data.compress(usable, axis=1), shares[usable], terms[usable]
        self.weights = _matching_weights(self._terms, self._shares, self._jet)
        self._mismatch = self._jet.gradient - self.weights.dot(self._terms[:, : len(self._point)])

    def jet_at(self, point: np.ndarray) -> tuple[Jet, np.ndarray]:
        """Return the jet about another point, and the likely error of its gradient.

        The error is what changes when the observations start from other shares.
        """
        layout = self._jet.layout
        terms = self._likelihood.terms(self.data, point)
        sums = self.weights.dot(terms)
        before, after = (self._shares.dot(rows)[layout.scatter] for rows in (self._terms, terms))
        sums[layout.scatter] = _carried(self._jet.scatter, before, after)
        shaken = self._shares * np.random.default_rng(0).choice([0.1, 1.9], len(self._shares))
        change = _matching_weights(self._terms, shaken, self._jet) - self.weights
        return Jet(self._jet.n, sums, layout), change.dot(terms[:, : layout.dimension]) + self._mismatch


def combined(likelihood: Likelihood, surrogates: list[Surrogate], verbatim: np.ndarray) -> Batch:
    data = np.hstack([*(surrogate.data for surrogate in surrogates), verbatim])
    weights = np.concatenate([*(surrogate.weights for surrogate in surrogates), np.ones(verbatim.shape[1])])
    return Batch(likelihood, data, weights)


def _matching_weights(terms: np.ndarray, shares: np.ndarray, jet: Jet) -> np.ndarray:
    """Return the weights nearest to ``shares`` that give the jet's count and derivatives, lowest order first."""
    if not (len(shares) and jet.n):
        return np.zeros(len(shares))
    probabilities = shares / shares.sum()
    basis, means = np.ones((1, len(shares))), np.ones(1)  # orthonormal functions, and the means that they must have
    for index in range(len(jet.layout.derivatives)):
        column, mean = terms[:, index], jet.sums[index] / jet.n
        size = np.sqrt(probabilities.dot(column**2))
        spread = np.sqrt(probabilities.dot((column - probabilities.dot(column)) ** 2))
        for _ in range(2):  # once leaves rounding error
            overlap = basis.dot(probabilities * column)
            column, mean = column - overlap.dot(basis), mean - overlap.dot(means)
        novelty = np.sqrt(probabilities.dot(column**2))
        # Higher derivatives were summed at earlier points. If one is nearly dependent, matching it magnifies that
        # error, so the match is made only if it is a mild one.
        safe = index < jet.layout.dimension or novelty > _NEARLY_DEPENDENT * spread or abs(mean) < novelty / 2
        if safe and novelty > _DEPENDENT * size:
            basis, means = np.vstack([basis, column / novelty]), np.append(means, mean / novelty)
    weights = jet.n * probabilities * means.dot(basis)
    return weights if np.isfinite(weights).all() else shares


def _carried(scatter: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Change the data's scatter by the linear map that changes the sketch's from ``before`` to ``after``."""
    old, new = inverse_root(before), inverse_root(after)
    if old is None or new is None:
        return after
    change = np.linalg.solve(new, old)
    return change.dot(scatter).dot(change.T)
