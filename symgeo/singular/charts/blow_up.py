"""The blow-up of a point or of a coordinate subspace."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_expressions, read_point, read_symbols, sorted_symbols
from symgeo.reading.types import PointLike, SymbolsLike
from symgeo.singular.charts.chart import Chart, fresh_coordinates, plain_chart, within

MAX_VARIABLES = 500


def blow_up(
    variables: SymbolsLike, centre: PointLike | None = None, *, coordinates: SymbolsLike | None = None
) -> tuple[Chart, ...]:
    """Return the charts of the blow-up of a point or a coordinate subspace.

    In the chart of ``w_i``, ``w_i - c_i = u_i`` and ``w_j - c_j = u_i*u_j`` for the other variables of the centre; the
    rest are kept. With r variables in the centre the Jacobian is ``u_i**(r - 1)``. The domains ``|u_j| <= 1`` tile
    space.

    Parameters
    ----------
    variables : list of Symbol or str
    centre : optional
        The variables that vanish on it, ``{variable: value}`` for a shifted subspace, or a point as a list of numbers.
        The default is the origin.
    coordinates : list of Symbol or str, optional
        Names for the new coordinates, one for each variable. The default is u1, u2, ...

    Examples
    --------
    >>> [chart.substitution for chart in blow_up("x, y, z", centre="x, y")]
    [{x: u1, y: u1*u2, z: u3}, {x: u1*u2, y: u2, z: u3}]
    """
    old = read_symbols(variables)
    if not 1 <= len(old) <= MAX_VARIABLES:
        raise SymgeoError(f"blow_up got {len(old)} variables. Give between 1 and {MAX_VARIABLES}.")
    offsets = _read_centre(centre, old)
    constants = sorted_symbols(offsets.values())
    if coordinates is None:
        new = fresh_coordinates(len(old), [*old, *constants])
    else:
        new = read_symbols(coordinates, what="the coordinates")
    if len(new) != len(old) or set(new) & set(constants):
        raise SymgeoError(f"Give {len(old)} coordinates, one for each variable, and none that is in the centre.")
    renamed = dict(zip(old, new, strict=True))
    return tuple(_chart(renamed, offsets, pivot) for pivot in offsets)


def _read_centre(centre: Any, variables: tuple[sp.Symbol, ...]) -> dict[sp.Symbol, sp.Expr]:
    if centre is None:
        return dict.fromkeys(variables, sp.S.Zero)
    if not isinstance(centre, Mapping):
        listed = list(centre) if isinstance(centre, set | frozenset) else centre
        items = read_expressions(listed, variables, what="the centre")
        if set(items) <= set(variables):
            centre = dict.fromkeys(items, 0)
        elif any(item.free_symbols for item in items):
            raise SymgeoError(
                f"Cannot use {items} as the centre. Give some of the variables {variables}, a point, or "
                "{variable: value}; straighten any other centre first, with Chart.from_substitution."
            )
    offsets = read_point(centre, variables, partial=True, symbolic=True, what="the centre")
    if not offsets or set(sorted_symbols(offsets.values())) & set(variables):
        raise SymgeoError("The centre must fix at least one variable, at a value that holds no variable.")
    return offsets


def _chart(renamed: dict[sp.Symbol, sp.Symbol], offsets: dict[sp.Symbol, sp.Expr], pivot: sp.Symbol) -> Chart:
    scale = renamed[pivot]
    ratios = [variable for variable in offsets if variable != pivot]
    substitution: dict[sp.Symbol, sp.Expr] = dict(renamed)
    substitution[pivot] = offsets[pivot] + scale
    substitution.update({variable: offsets[variable] + scale * renamed[variable] for variable in ratios})
    domain = sp.And(*(within(renamed[variable], 1) for variable in ratios))
    return plain_chart(tuple(renamed.values()), substitution, scale ** len(ratios), domain)
