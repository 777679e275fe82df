"""Recognise the likelihood of censored data, which is no density: dividing it by its mass would give a wrong fit."""

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.declarations import Draft
from symgeo.families.probing import floats
from symgeo.simplify.calculus import differentiate

_TIMES = np.array([0.3, 0.7, 0.9])
_MAX_SYMBOLS = 40


def check_uncensored(draft: Draft, *, any_flag: bool) -> None:
    """Raise an error if the formula is a density at one value of a flag, and its tail probability at the other.

    The flag is a column of the data, or with ``any_flag`` also a symbol that was not declared to be one.
    """
    density, rows = draft.density, {*draft.variables, *draft.covariates}
    if len(density.free_symbols) > _MAX_SYMBOLS:
        return
    times = [x for x, is_discrete in zip(draft.variables, draft.discrete, strict=True) if not is_discrete]
    for flag in (flag for flag in _flags(density, rows) if any_flag or flag in rows):
        for x in (x for x in times if x != flag):
            if (observed := _uncensored_value(density, flag, x)) is not None:
                event = flag if observed else 1 - flag
                raise SymgeoError(
                    f"The formula is the likelihood of censored data, with {flag} as the flag, and not a density. Give "
                    f"the density of an uncensored {x} alone, and pass {event} to fit as event=."
                )


def _flags(density: sp.Expr, rows: set[sp.Symbol]) -> list[sp.Symbol]:
    """Return the symbols that stand only in exponents, conditions and weights, as ``d`` or ``1 - d``."""
    candidates = {power.exp for power in density.atoms(sp.Pow) if (power.base.free_symbols - rows)}
    candidates |= {side for relation in density.atoms(sp.Eq) for side in relation.args}
    candidates |= {e for term in density.atoms(sp.Mul) for e in term.args if e.is_Add and (1 - e).is_Symbol}
    return sorted({s for e in candidates for s in (e, 1 - e) if s.is_Symbol}, key=str)


def _uncensored_value(density: sp.Expr, flag: sp.Symbol, x: sp.Symbol) -> int | None:
    """Return the value of the flag at which the formula is the slope of what it is at the other."""
    symbols = sorted(density.free_symbols, key=str)
    values = {s: np.array([0.6 + 0.07 * k]) for k, s in enumerate(symbols)} | {x: _TIMES}
    heights, slopes = (
        [floats(e, values | {flag: np.array([value])}) for value in (0.0, 1.0)]
        for e in (density, differentiate(density, x))
    )
    for value, (height, slope) in enumerate(zip(heights, slopes[::-1], strict=True)):
        if np.all(height > 0) and np.allclose(height, np.abs(slope), rtol=1e-9, atol=0):
            return value
    return None
