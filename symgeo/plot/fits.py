"""Plots of a fit beside its data."""

from typing import Literal

import numpy as np
from scipy.special import ndtri

from symgeo.errors import SymgeoError
from symgeo.estimation.batch.result import Fit
from symgeo.estimation.batch.samples import drawn_rows
from symgeo.estimation.likelihood.censoring import CensoredBatch
from symgeo.estimation.likelihood.distribution import Intervals, distribution_of, spread_of
from symgeo.estimation.likelihood.log_likelihood import Batch
from symgeo.plot.canvas import Axes, axes_for, label_axes, matplotlib, require

_POINTS = 400
_MOST_ROWS = 4000  # that are drawn one by one
_MOST_BARS = 60
_WHISKER = 6.0  # how far beyond its quartiles a histogram reaches, in their distance
_BAND = (0.05, 0.5, 0.95)


def fit(result: Fit, covariate: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the fitted model over the data.

    That is the density over a histogram, or for censored data the survival function beside Kaplan and Meier's. A
    regression is drawn against one covariate, with the others at their medians.

    Parameters
    ----------
    result : Fit
        Of a model with one observed variable.
    covariate : str, optional
        By default the first.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> import symgeo
    >>> fit(symgeo.fit("t*exp(-t*x)", [1, 2, 3])).get_ylabel()
    'density'
    """
    likelihood = require(result, Fit, "result").likelihood
    distribution_of(likelihood)  # refuses several observed variables
    names = likelihood.column_names
    if covariate is not None and str(covariate) not in names[1:]:
        raise SymgeoError(f"covariate is {covariate!r}, but the model's are: {', '.join(names[1:]) or 'none'}.")
    ax = axes_for(ax)
    with np.errstate(all="ignore"):
        if likelihood.covariates:
            _draw_regression(result, 1 if covariate is None else names.index(str(covariate)), ax)
        elif isinstance(result.batch, CensoredBatch):
            _draw_survival(result, result.batch, ax)
        else:
            _draw_density(result, ax)
    ax.legend()
    return ax


def qq(result: Fit, *, ax: Axes | None = None) -> Axes:
    """Draw the quantiles of the data against those of the fitted model.

    With covariates, censoring or a discrete variable, it draws Dunn and Smyth's quantile residuals against the normal
    law. A row that stands for a range is placed at random within it.

    Parameters
    ----------
    result, ax
        As for `symgeo.plot.fit`.

    Examples
    --------
    >>> import symgeo
    >>> qq(symgeo.fit("t*exp(-t*x)", [1, 2, 3])).get_xlabel()
    'quantile of the fitted x'
    """
    likelihood, point = require(result, Fit, "result").likelihood, result.inference.point
    distribution, batch = distribution_of(likelihood), _shown(result.batch)
    plain = not (likelihood.covariates or isinstance(batch, CensoredBatch) or distribution.is_discrete)
    if batch.weights is not None and not plain:  # each count of a row needs a residual of its own
        batch = batch.take(drawn_rows(batch, min(max(batch.n, len(batch.weights)), _MOST_ROWS)), None)
    with np.errstate(all="ignore"):
        values = _responses(result, batch) if plain else _quantile_residuals(result, batch)
        order = np.argsort(values)
        weights = _weights(batch)[order]
        levels = (np.cumsum(weights) - weights / 2) / weights.sum()
        row = np.median(batch.data, axis=1, keepdims=True)
        expected = distribution.outline(row, spread_of(values), point, levels)[1][0] if plain else ndtri(levels)
    ax, name = axes_for(ax), likelihood.column_names[0]
    ax.plot(expected, values[order], ".", markersize=4)
    ax.axline((expected[len(expected) // 2],) * 2, slope=1, color="black", linewidth=1)
    label_axes(ax, (f"quantile of the fitted {name}", name) if plain else ("normal quantile", "quantile residual"))
    return ax


def fit_and_qq(result: Fit) -> tuple[Axes, Axes]:
    """Draw `fit` and `qq` side by side, in a new figure.

    Parameters
    ----------
    result
        As for `symgeo.plot.fit`.

    Examples
    --------
    >>> import symgeo
    >>> left, right = fit_and_qq(symgeo.fit("t*exp(-t*x)", [1, 2, 3]))
    """
    distribution_of(require(result, Fit, "result").likelihood)
    left, right = matplotlib("pyplot").figure(layout="constrained", figsize=(9, 3.6)).subplots(1, 2)
    return fit(result, ax=left), qq(result, ax=right)


def _shown(batch: Batch) -> Batch:
    return batch if batch.data.shape[1] <= _MOST_ROWS else batch.take(drawn_rows(batch, _MOST_ROWS), None)


def _weights(batch: Batch) -> np.ndarray:
    return np.ones(batch.data.shape[1]) if batch.weights is None else batch.weights


def _responses(result: Fit, batch: Batch) -> np.ndarray:
    """Return the observed values, with angles turned into the support."""
    family = result.likelihood.family
    period, lo = family.period(family.variables[0]), family.supports[0].lo
    return batch.data[0] if period is None else float(lo) + (batch.data[0] - float(lo)) % float(period)


def _draw_density(result: Fit, ax: Axes) -> None:
    likelihood, values, weights = result.likelihood, _responses(result, result.batch), _weights(result.batch)
    lower, upper = np.quantile(values, [0.25, 0.75], weights=weights, method="inverted_cdf")
    reach = _WHISKER * (upper - lower or spread_of(values))
    lo, hi = max(values.min(), lower - reach), min(values.max(), upper + reach)
    if distribution_of(likelihood).is_discrete:
        x, which = np.unique(values, return_inverse=True)
        shown = (lo <= x) & (x <= hi)
        ax.bar(x[shown], np.bincount(which, weights)[shown] / weights.sum(), color="lightgrey", label="data")
        x, style = np.union1d(x[shown], np.round(np.linspace(lo, hi, _POINTS))), "o"
        x = x if likelihood.family.supports[0].points is None else np.unique(values)
    else:
        bars = int(np.clip(2 * len(values) ** 0.4, 5, _MOST_BARS))
        heights, edges = np.histogram(values, bars, (lo, hi), weights=weights)
        ax.stairs(heights / np.diff(edges) / weights.sum(), edges, fill=True, color="lightgrey", label="data")
        x, style = np.linspace(edges[0], edges[-1], _POINTS), "-"
    ax.plot(x, np.exp(likelihood.log_densities([x], result.inference.point)), style, markersize=3, label="fit")
    label_axes(ax, (likelihood.column_names[0], "probability" if style == "o" else "density"))


def _draw_survival(result: Fit, batch: CensoredBatch, ax: Axes) -> None:
    """Both curves are conditional on reaching the earliest entry."""
    ended, weights, start = batch.hi < np.inf, _weights(batch), batch.entry.min()
    times = np.where(ended, _responses(result, batch), batch.lo)
    steps, which = np.unique(times[ended], return_inverse=True)

    def weight_from(values: np.ndarray, side: Literal["left", "right"]) -> np.ndarray:
        order = np.argsort(values)
        return np.append(np.cumsum(weights[order][::-1])[::-1], 0.0)[np.searchsorted(values[order], steps, side)]

    at_risk = weight_from(times, "left") - weight_from(batch.entry, "right")
    survival = np.cumprod(np.append(1.0, 1 - np.bincount(which, weights[ended], len(steps)) / at_risk))
    x = np.linspace(times[np.isfinite(times)].min(), times[np.isfinite(times)].max(), _POINTS)
    label = "data, at the middle of each interval" if (ended & batch.censored).any() else "Kaplan-Meier"
    ax.step([x[0], *steps, x[-1]], [*survival, survival[-1]], where="post", color="grey", label=label)
    distribution = distribution_of(result.likelihood)
    lo = np.append(np.nextafter(x, np.inf), start)
    tails = Intervals(np.append(x, x[0])[None], lo, np.full(len(lo), np.inf), spread_of(x))
    logs = distribution.log_probabilities(tails, result.inference.point)
    ax.plot(x, np.exp(logs[:-1] - logs[-1]), label="fit")
    label_axes(ax, (result.likelihood.column_names[0], "probability of exceeding"))


def _draw_regression(result: Fit, index: int, ax: Axes) -> None:
    likelihood, batch = result.likelihood, _shown(result.batch)
    distribution, (t, y) = distribution_of(likelihood), batch.data[[index, 0]]
    order = np.argsort(t)
    rows = np.repeat(np.median(batch.data, axis=1, keepdims=True), _POINTS, axis=1)
    rows[index] = np.linspace(t.min(), t.max(), _POINTS)
    rows[0] = np.interp(rows[index], t[order], y[order])
    means, quantiles = distribution.outline(rows, spread_of(y), result.inference.point, np.array(_BAND))
    ax.plot(*batch.observed.data[[index, 0]], ".", color="grey", markersize=4, label="data")
    if isinstance(batch, CensoredBatch) and batch.censored.any():
        ends = np.where(batch.hi == np.inf, batch.lo, np.where(batch.lo == -np.inf, batch.hi, y))
        ax.plot(t[batch.censored], ends[batch.censored], "+", color="grey", markersize=4, label="censored")
    middle, label = (means, "mean") if distribution.is_discrete else (quantiles[:, 1], "median")
    (line,) = ax.plot(rows[index], middle, label=f"fitted {label}")
    band = f"{_BAND[0]:.0%} to {_BAND[-1]:.0%}"
    ax.fill_between(rows[index], quantiles[:, 0], quantiles[:, -1], color=line.get_color(), alpha=0.2, label=band)
    title = "other covariates at their medians" if len(likelihood.covariates) > 1 else None
    label_axes(ax, (likelihood.column_names[index], likelihood.column_names[0]), title)


def _quantile_residuals(result: Fit, batch: Batch) -> np.ndarray:
    distribution, values = distribution_of(result.likelihood), _responses(result, batch)
    top = np.full(len(values), np.inf)
    lo, hi, entry = (batch.lo, batch.hi, batch.entry) if isinstance(batch, CensoredBatch) else (values, values, -top)

    def probability(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        intervals = Intervals(batch.data, start, end, spread_of(values))
        return np.exp(distribution.log_probabilities(intervals, result.inference.point))

    below, above = probability(entry, np.nextafter(lo, -np.inf)), probability(np.nextafter(hi, np.inf), top)
    within, share = probability(lo, hi), np.random.default_rng(0).uniform(size=len(values))
    below, above = below + share * within, above + (1 - share) * within
    return np.where(below < above, ndtri(below / (below + above)), -ndtri(above / (below + above)))
