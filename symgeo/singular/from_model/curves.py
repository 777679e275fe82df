"""Simple generators for an ideal in which all directions but one are regular.

The regular generators cut out a smooth curve w = f(t). If the others vanish on it to order k at the least, the ideal is
(w - f(t), t**k), and so f may be cut off below that order.
"""

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.algebra.taylor import taylor_polynomial
from symgeo.simplify.domain import Point

_MAX_ORDER = 12
_T = sp.Dummy("t", real=True)


def curve_generators(generators: list[sp.Expr], point: Point, tangent: sp.Matrix) -> list[sp.Expr] | None:
    """Return those generators, or None if no order is found. ``tangent`` spans the kernel of the Jacobian."""
    along = next(w for w, entry in zip(point, tangent, strict=True) if sign_of(entry))
    across = [w for w in point if w != along]
    slopes = sp.Matrix(len(generators), len(across), lambda i, j: generators[i].diff(across[j]).xreplace(point))
    rows = list(slopes.T.rref(iszerofunc=lambda entry: sign_of(entry) == 0)[1])
    inverse = slopes.extract(rows, list(range(len(across)))).inv(iszerofunc=lambda entry: sign_of(entry) == 0)
    curve = {**point, along: point[along] + _T}
    for order in range(1, _MAX_ORDER):
        # Each generator vanishes on the curve below this order, and a step across it clears the regular ones.
        jets = (taylor_polynomial(generator.xreplace(curve), [_T], order) for generator in generators)
        leading = sp.Matrix([sp.expand(jet).coeff(_T, order) for jet in jets])
        step = (-inverse * leading.extract(rows, [0])).expand()
        signs = [sign_of(entry) for entry in (leading + slopes * step).expand()]
        if any(signs):
            offset = along - point[along]
            return [*(w - curve[w].xreplace({_T: offset}) for w in across), offset**order]
        if None in signs:
            return None
        curve |= {w: curve[w] + entry * _T**order for w, entry in zip(across, step, strict=True)}
    return None
