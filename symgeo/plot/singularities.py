"""Pictures of a singularity in two variables, and of what a blow-up does to it."""

from typing import Any

import numpy as np

from symgeo.algebra.newton import minimal_points, newton_threshold
from symgeo.algebra.polynomials import exponents, to_polynomial, to_rational
from symgeo.compiling.lambdify import lambdify
from symgeo.errors import SymgeoError
from symgeo.plot.canvas import Axes, axes_for, label_axes, matplotlib, read_range, require
from symgeo.reading.expressions import read_expression, read_symbols, sorted_symbols
from symgeo.reading.types import ExprLike, SymbolsLike
from symgeo.singular.charts.chart import Chart

_GRID = 400  # even, so that no grid line falls exactly on a divisor
_DECADES = 8


def blow_up(*, ax: Axes | None = None) -> Axes:
    """Draw the blow-up of the plane at the origin: the surface ``w2 = t*w1``, over the lines that it separates.


    Parameters
    ----------
    ax : Axes, optional
        Where to draw. It must have ``projection="3d"``.

    Examples
    --------
    >>> ax = blow_up()
    """
    surface: Any = ax
    if surface is None:
        surface = matplotlib("pyplot").figure(layout="constrained").add_subplot(projection="3d")
    if axes_for(surface).name != "3d":
        raise SymgeoError('This plot is three-dimensional. Make the axes with projection="3d".')
    reach, floor = 3.0, -5.0
    radius, angle = np.meshgrid([-1.0, 0.0, 1.0], np.arctan(np.linspace(-reach, reach, 61)))
    w1, w2, t = radius * np.cos(angle), radius * np.sin(angle), np.tan(angle)
    colours = matplotlib("pyplot").get_cmap("viridis")(angle / (2 * angle.max()) + 0.5)
    surface.plot_surface(w1, w2, t, facecolors=colours, alpha=0.6, linewidth=0, shade=False, rstride=1)
    for row in range(0, len(t), 5):
        for height in (t[row], floor):
            surface.plot(w1[row], w2[row], height, color=colours[row, 0], linewidth=1)
    surface.plot([0, 0], [0, 0], [-reach, reach], color="C3", linewidth=2.5, zorder=10, label="exceptional divisor")
    surface.plot([0], [0], [floor], "o", color="C3", zorder=10, label="its image, the origin")
    ticks = [-1, 0, 1]
    surface.set(xlabel="$w_1$", ylabel="$w_2$", zlabel="$t = w_2/w_1$", xticks=ticks, yticks=ticks, zlim=(floor, reach))
    surface.set_box_aspect((1, 1, 1.1), zoom=0.88)
    surface.view_init(elev=18, azim=-35)
    surface.legend(loc="upper left")
    return surface


def before_and_after(
    K: ExprLike,
    chart: Chart,
    *,
    interval: tuple[ExprLike, ExprLike] = (-1, 1),
    ax: tuple[Axes, Axes] | list[Axes] | np.ndarray | None = None,
) -> tuple[Axes, Axes]:
    """Draw the level sets of K in its two variables, and beside them those of K in the chart's coordinates.

    Hatching marks what lies outside the chart's domain.

    Parameters
    ----------
    K : expression
    chart : Chart
        A chart in two variables.
    interval : pair of numbers, optional
        The range of each coordinate about the chart's origin.
    ax : pair of Axes, optional
        Where to draw. The pair is returned.

    Examples
    --------
    >>> import symgeo
    >>> before, after = before_and_after("x^2 + y^2", symgeo.blow_up("x, y")[0])
    """
    if len(require(chart, Chart, "chart").coordinates) != 2:
        raise SymgeoError("This plot needs a chart in two variables.")
    variables = tuple(chart.substitution)
    function = lambdify(variables, read_expression(K, variables, what="K"))
    mapping = lambdify(chart.coordinates, chart)
    grid = np.meshgrid(*[np.linspace(*read_range(interval, "interval"), _GRID)] * 2)
    plane = [centre + side for centre, side in zip(np.nan_to_num(mapping(0, 0).point), grid, strict=True)]
    mapped = mapping(*grid)
    with np.errstate(all="ignore"):
        heights = [np.log10(np.abs(function(*points))) for points in (plane, np.moveaxis(mapped.point, -1, 0))]
    if not np.isfinite(heights[0]).any():
        raise SymgeoError("K is zero or undefined all over the picture. Check K, or change interval.")
    top = np.ceil(heights[0][np.isfinite(heights[0])].max())

    if ax is None:
        ax = matplotlib("pyplot").figure(figsize=(9, 4), layout="constrained").subplots(1, 2)
    if np.array(ax, dtype=object).shape != (2,):
        raise SymgeoError("This plot has two panels. Give a pair of axes as ax.")
    before, after = map(axes_for, ax)
    levels = np.linspace(top - _DECADES, top, 2 * _DECADES + 1)
    for panel, points, height in zip((before, after), (plane, grid), heights, strict=True):
        filled = panel.contourf(*points, np.maximum(height, levels[0] - 1), levels, cmap="magma", extend="both")
        panel.set_aspect("equal")
    if not mapped.inside.all():
        after.contourf(*grid, mapped.inside, [-0.5, 0.5], colors=[(1, 1, 1, 0.35)], hatches=["/"])
    label_axes(before, variables, "K")
    label_axes(after, chart.coordinates, "K in the chart")
    after.figure.colorbar(filled, ax=[before, after], label=r"$\log_{10} |K|$", shrink=0.85)
    return before, after


def newton_polygon(K: ExprLike, variables: SymbolsLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the Newton polygon of a polynomial in two variables, and the point (d, d) where the diagonal meets it.

    ``1/d`` bounds the learning coefficient from above, and equals it when K is non-degenerate.

    Parameters
    ----------
    K : expression
        A polynomial that vanishes at the origin.
    variables : list of Symbol or str, optional
        By default the symbols of K, sorted by name.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> ax = newton_polygon("x^6 + x^2*y^2 + y^4")
    """
    names = () if variables is None else read_symbols(variables)
    function = read_expression(K, names, what="K")
    symbols = names or sorted_symbols(function)
    if len(symbols) != 2:
        raise SymgeoError(f"This plot needs two variables, and K has {len(symbols)}. Name two with variables=.")
    points = exponents(to_polynomial(function, symbols))
    threshold = newton_threshold([(points, 1)], [1, 1]) if len(points) else None
    if threshold is None:
        raise SymgeoError("K must vanish at the origin, but not everywhere. Shift the variables.")
    bound = to_rational(threshold.value)
    distance, edge = float(1 / bound), points.max() + 1
    corners = _lower_hull(minimal_points(points))
    outline = np.array([(corners[0][0], edge), *corners, (edge, corners[-1][1])])

    ax = axes_for(ax)
    ax.fill(*np.vstack([outline, (edge, edge)]).T, color="C0", alpha=0.15, linewidth=0)
    ax.plot(*outline.T, color="C0")
    ax.plot(*points.T, "o", color="C0", clip_on=False, label="terms of K")
    ax.plot([0, distance], [0, distance], "--o", color="C3", markevery=[1], label=rf"$\lambda \leq {bound}$")
    ax.set(xlim=(0, edge), ylim=(0, edge), aspect="equal")
    ax.locator_params(integer=True)
    label_axes(ax, (f"power of {symbol}" for symbol in symbols))
    ax.legend(loc="upper right")
    return ax


def _lower_hull(points: np.ndarray) -> list[tuple[int, int]]:
    hull: list[tuple[int, int]] = []
    for x, y in sorted(points.tolist()):
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0):
                break
            hull.pop()
        hull.append((x, y))
    return hull
