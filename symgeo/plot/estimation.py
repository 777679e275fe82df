"""Plots of an on-line estimator."""

import math
import numbers
from statistics import NormalDist
from typing import Any

import numpy as np
import sympy as sp

from symgeo.compiling.lambdify import lambdify
from symgeo.errors import SymgeoError
from symgeo.estimation.online.estimator import OnlineEstimator
from symgeo.estimation.online.path import Path
from symgeo.plot.canvas import Axes, axes_for, label_axes, read_range, require
from symgeo.reading.expressions import read_point, read_symbols
from symgeo.reading.types import ExprLike, PointLike

_POINTS = 601


def path(
    estimator: OnlineEstimator,
    parameter: str | sp.Symbol | None = None,
    *,
    truth: PointLike | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw one parameter's estimate against n, within a band of ``estimate ± z*stderr``.

    Parameters
    ----------
    estimator : OnlineEstimator
        Created with ``record=True``.
    parameter : str or Symbol, optional
        By default the first.
    truth : dict, optional
        ``{name: value}``, drawn as a dashed line.
    level : float
        The coverage of the band at each n.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> e = OnlineEstimator("t*exp(-t*x)", record=True)
    >>> e.update_many([1, 2, 3])
    >>> path(e, truth={"t": 0.5}).get_ylabel()
    't'
    """
    readings = _readings(estimator)
    params = estimator.model.params
    chosen = params[:1] if parameter is None else read_symbols(parameter, params, what="parameter")
    if len(chosen) != 1 or chosen[0] not in params:
        raise SymgeoError(f"parameter must be one of {', '.join(map(str, params))}.")
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise SymgeoError("level must lie between 0 and 1, such as 0.95.")
    true_values = {} if truth is None else read_point(truth, params, partial=True, what="truth")
    name = chosen[0].name
    estimate, margin = readings.estimate[name], NormalDist().inv_cdf((1 + level) / 2) * readings.stderr[name]
    margin = np.where(np.isfinite(margin), margin, np.nan)

    ax = axes_for(ax)
    (line,) = ax.semilogx(readings.n, estimate, label="estimate")
    band = f"{100 * level:g}% band"
    ax.fill_between(readings.n, estimate - margin, estimate + margin, color=line.get_color(), alpha=0.2, label=band)
    if chosen[0] in true_values:
        ax.axhline(float(true_values[chosen[0]]), color="black", linestyle="--", linewidth=1, label="truth")
    # The first few readings are wild, and would flatten the rest.
    settled = np.concatenate([(estimate + sign * margin)[readings.n >= 10] for sign in (-1, 1)])
    if np.isfinite(settled).any():
        ax.set_ylim(np.nanmin(settled), np.nanmax(settled))
    label_axes(ax, ("n", name))
    ax.legend()
    return ax


def auxiliary_density(
    estimator: OnlineEstimator, truth: PointLike, *, interval: tuple[ExprLike, ExprLike], ax: Axes | None = None
) -> Axes:
    """Draw the auxiliary density r of the ancillary method over ``interval``, and the density at ``truth``.

    This is the upper part of Figure 3 of Zhu and Rohwer (1996).

    Parameters
    ----------
    estimator : OnlineEstimator
        With ``method="ancillary"``, and one observed variable.
    truth : dict or list
        The true value of the parameter.
    interval : pair of numbers
        The range of the observed variable.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> e = OnlineEstimator("t*exp(-t*x)", method="ancillary")
    >>> e.update_many([1, 2, 3])
    >>> auxiliary_density(e, {"t": 1}, interval=(0, 5)).get_title()
    'n = 3'
    """
    model = require(estimator, OnlineEstimator, "estimator").model
    if len(model.x) != 1:
        raise SymgeoError("This plot needs a model with one observed variable.")
    lo, hi = read_range(interval, "interval")
    true_values = [float(value) for value in read_point(truth, model.params, what="truth").values()]
    is_discrete = model.discrete[0]
    places = np.linspace(lo, hi, _POINTS)
    if is_discrete:
        places = np.unique(np.round(places))
    auxiliary = estimator.auxiliary_density(places)
    density = lambdify([*model.x, *model.params], model.density)(places, *true_values)

    ax = axes_for(ax)
    marker = "o" if is_discrete else ""
    ax.plot(places, auxiliary, marker=marker, label="r")
    ax.plot(places, np.where(auxiliary > 0, density, 0), "k--", marker=marker, fillstyle="none", label="true")
    label_axes(ax, (model.x[0], "density"), f"n = {estimator.n:,}")
    ax.legend(loc="upper right", handlelength=1.2, frameon=False)
    return ax


def information_loss(
    estimators: OnlineEstimator | list[OnlineEstimator] | tuple[OnlineEstimator, ...], *, ax: Axes | None = None
) -> Axes:
    """Draw ``n - effective_n`` for one or several runs of the ancillary method, beside ``kappa3^2 log n``.

    Several runs give their median. The prediction holds up to a constant, so it is shifted to meet the last reading.
    This is Figure 4 of Zhu and Rohwer (1996).

    Parameters
    ----------
    estimators : OnlineEstimator or a list of them
        Of one model, with ``method="ancillary"`` and ``record=True``.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> e = OnlineEstimator("t*exp(-t*x)", method="ancillary", record=True)
    >>> e.update_many([1, 2, 3])
    >>> ax = information_loss(e)
    """
    given = estimators if isinstance(estimators, list | tuple) and estimators else [estimators]
    runs = [require(run, OnlineEstimator, "estimator") for run in given]
    paths = [_readings(run) for run in runs]
    if any(run.method != "ancillary" or run.model != runs[0].model for run in runs):
        raise SymgeoError('Information loss needs estimators of one model, with method="ancillary".')
    n = min((readings.n for readings in paths), key=lambda sizes: sizes[-1])
    loss = np.median([np.interp(n, readings.n, readings.n - readings.effective_n) for readings in paths], axis=0)
    torsion = float(runs[0].model.curvatures(at=runs[0].estimate).kappa3_sq)

    ax = axes_for(ax)
    ax.semilogx(n, loss, label="observed" if len(runs) == 1 else f"median of {len(runs)} runs")
    prediction = loss[-1] + torsion * (np.log(n) - math.log(n[-1]))
    ax.semilogx(n, prediction, "k--", label=rf"$\kappa_3^2 \log n$ + constant, $\kappa_3^2$ = {torsion:.3g}")
    label_axes(ax, ("n", "n − effective n"))
    ax.legend()
    return ax


def _readings(estimator: Any) -> Path:
    readings = require(estimator, OnlineEstimator, "estimator").path
    if not len(readings.n):
        raise SymgeoError("The estimator has seen no data yet. Call update_many first.")
    return readings
