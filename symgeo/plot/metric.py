"""Plots of the Fisher metric of a model with two parameters."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from symgeo.compiling.lambdify import lambdify
from symgeo.errors import SymgeoError
from symgeo.model import Model
from symgeo.plot.canvas import Axes, axes_for, label_axes, require
from symgeo.reading.expressions import read_expression
from symgeo.reading.types import PointLike


def fisher_ellipses(model: Model, points: Iterable[PointLike], *, radius: float = 0.25, ax: Axes | None = None) -> Axes:
    """Draw the ellipse ``dθ' g dθ = radius^2`` about each of the points.

    Parameters
    ----------
    model : Model
        With two parameters and no other symbols.
    points : list of pairs or of ``{name: value}``
    radius : float
        ``1/sqrt(n)`` shows one standard error of the estimate from n observations.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> normal = Model("exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))")
    >>> ax = fisher_ellipses(normal, [(0, 1), (1, 2)])
    """
    centres = _coordinates(model, points)
    size = read_expression(radius, what="radius")
    if not (size.is_number and size.is_positive):
        raise SymgeoError("radius must be a positive number, such as 0.25.")
    metrics = lambdify(model.params, model.fisher())(*centres.T)
    angles = np.linspace(0, 2 * np.pi, 101)
    outlines = []
    for centre, metric in zip(centres, metrics, strict=True):
        values, directions = np.linalg.eigh(np.nan_to_num(metric))
        if not values[0] > 1e-12 * values[1]:
            raise SymgeoError(f"The Fisher matrix is singular or infinite at {centre.tolist()}. Leave that point out.")
        circle = float(size) * np.array([np.cos(angles), np.sin(angles)])
        outlines.append(centre[:, None] + directions / np.sqrt(values) @ circle)

    ax = axes_for(ax)
    for outline in outlines:
        ax.fill(*outline, facecolor=("C0", 0.2), edgecolor="C0")
    ax.plot(*centres.T, ".", color="C0", markersize=3)
    label_axes(ax, model.params)
    return ax


def geodesics(model: Model, start: PointLike, ends: Iterable[PointLike], *, ax: Axes | None = None) -> Axes:
    """Draw the Fisher-Rao geodesic from ``start`` to each of the ``ends``, and write its length beside it.

    Parameters
    ----------
    model, ax
        As for `fisher_ellipses`.
    start : pair or ``{name: value}``
    ends : list of such points

    Examples
    --------
    >>> normal = Model("exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))")
    >>> geodesics(normal, (0, 1), [(0, 2)]).texts[0].get_text()  # sqrt(2)*log(2)
    '0.98'
    """
    origin, *targets = np.concatenate([_coordinates(model, [start]), _coordinates(model, ends)]).tolist()
    curves = [model.geodesic(origin, target) for target in targets]

    ax = axes_for(ax)
    for curve in curves:
        ax.plot(*curve.points.T, color="C1", marker="o", markevery=[0, -1], markersize=4)
        ax.annotate(f"{curve.length:.3g}", curve.points[-1], xytext=(4, 4), textcoords="offset points")
    label_axes(ax, model.params)
    return ax


def _coordinates(model: Any, points: Any) -> np.ndarray:
    """Return points of the model's domain as rows."""
    family = require(model, Model, "model")._family
    if len(family.params) != 2 or family.constants:
        raise SymgeoError("This plot needs two parameters and no other symbols. Give the rest values with model.fix.")
    listed = list(points) if isinstance(points, Iterable) and not isinstance(points, str | Mapping) else []
    if not listed:
        raise SymgeoError("Give a list of points, such as [(0, 1), (1, 2)].")
    exact = [family.read_point(point) for point in listed]
    return np.array([[float(point[symbol]) for symbol in family.params] for point in exact])
