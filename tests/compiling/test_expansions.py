"""Each expansion of the table is within its stated remainder of the function."""

import pytest
import sympy as sp

from symgeo import lambdify
from symgeo.functions.expansions import bounded
from symgeo.functions.table import FUNCTIONS

z = sp.Symbol("z", real=True)
SHAPE = sp.Rational(7, 5)
FIRST_ARGUMENTS = {
    "polygamma": [(0,), (1,)],
    "expint": [(1,), (2,), (SHAPE,)],
    "besselk": [(0,), (SHAPE,), (SHAPE - 1,)],
    "hurwitz_zeta": [(), (SHAPE,)],
    **{name: [(SHAPE,)] for name in ("lowergamma", "uppergamma", "besseli", "besselj", "polylog")},
    **{name: [(SHAPE, SHAPE + 1)] for name in ("beta_lower", "beta_upper")},
}
BESIDE = {sp.oo: 40.5, -sp.oo: -40.5, sp.S.Zero: 2.0**-6, sp.S.One: 1 - 2.0**-6, -sp.S.One: 2.0**-6 - 1}
LARGEST_CONSTANT = 100


@pytest.mark.parametrize("name", [name for name, entry in FUNCTIONS.items() if entry.expansion])
def test_the_remainder_bounds_the_error(name):
    entry, checked = FUNCTIONS[name], 0
    for first in FIRST_ARGUMENTS.get(name, [()]):
        args = (*map(sp.S, first), z)
        for at, place in BESIDE.items():
            if (expansion := entry.expansion(at, 4, *args)) is not None:
                main, upper = (expansion.replace(bounded, lambda rest, k=k: k * abs(rest)) for k in (0, 1))
                function = entry.sympy(*args, evaluate=False)
                true, low, high = lambdify(z, [function, main, upper], digits=40)(place)
                if true == true:
                    assert abs(true - low) <= LARGEST_CONSTANT * abs(high - low) + 1e-35 * abs(true), (first, at)
                    checked += 1
    assert checked
