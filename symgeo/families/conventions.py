"""The places where a range ends by convention, although the formula may be a density beyond them too."""

import numpy as np
import sympy as sp

from symgeo.families.probing import Probe, as_values, floats, grid
from symgeo.integration.support import Space

_MAX_PARTNERS = 8


def is_scale(density: sp.Expr, space: Space, symbol: sp.Symbol) -> bool:
    """Tell whether a symbol multiplies or divides a function of the observations, and no bars allow for its sign."""
    bars = (node.args[0] for node in density.atoms(sp.Abs, sp.sign) if not node.has(*space))
    if any(inside.has(symbol) for inside in bars):
        return False
    products = (product.args for product in density.atoms(sp.Mul) if product.has(*space))
    return any(factor.as_base_exp()[0] == symbol for factors in products for factor in factors)


def is_mirrored(density: sp.Expr, space: Space, point: Probe, symbol: sp.Symbol, others: list[sp.Symbol]) -> bool:
    """Tell whether the other sign of a symbol gives the same law, perhaps with the other sign of a second one."""
    changes = [{}, *({other: -point[other]} for other in others[:_MAX_PARTNERS])]
    return any(_is_same(density, space, point, change | {symbol: -point[symbol]}) for change in changes)


def is_half_turn(density: sp.Expr, space: Space, point: Probe, symbol: sp.Symbol, others: list[sp.Symbol]) -> bool:
    """Tell whether the other sign of a concentration only repeats the family, with its direction turned by pi."""
    waves, flipped = density.atoms(sp.sin, sp.cos), {symbol: -point[symbol]}
    turns = [{angle: point[angle] + np.pi} for angle in others if any(wave.has(angle) for wave in waves)]
    is_turned = any(_is_same(density, space, point, flipped | turn) for turn in turns)
    return is_turned and not _is_same(density, space, point, flipped)


def _is_same(density: sp.Expr, space: Space, point: Probe, changes: Probe) -> bool:
    values = grid(density, space, as_values(point))
    return np.allclose(floats(density, values), floats(density, values | as_values(changes)), rtol=1e-9, atol=0)


def probabilities(density: sp.Expr, space: Space) -> set[sp.Symbol]:
    """Return the w of each mixture ``w*f + (1 - w)*g``, or of more components, and the p of each term ``p*(1 - p)``."""
    tables = {cases: sp.S.One for cases in density.atoms(sp.Piecewise) if not any(e.has(*space) for e, _ in cases.args)}
    is_table, found = not density.xreplace(tables).has(*space), set()
    for total in density.atoms(sp.Add):
        is_mixture = total is density and not total.is_polynomial(*space)
        factors = [set(sp.Mul.make_args(term)) for term in (_with_flat_component(total) if is_mixture else total.args)]
        for last in factors:
            others = set().union(*(own for own in factors if own is not last))
            for weights in (set(sp.Add.make_args(1 - f)) for f in last if f.is_Add and f.args[0] == 1):
                # Terms of a table with a symbol in common may be no components, as with inbreeding.
                common = sp.Tuple(*last).free_symbols & sp.Tuple(*others).free_symbols
                if last >= weights or (others >= weights and (not is_table or common <= weights)):
                    found |= weights if all(w.is_Symbol and w not in space for w in weights) else set()
    return found | (_complemented(density) if all(support.discrete for support in space.values()) else set())


def _complemented(density: sp.Expr) -> set[sp.Symbol]:
    """Return each p that stands only in even powers of ``1 - p``, as in pooled testing, where ``2 - p`` mirrors it."""
    evens = [e for e in density.atoms(sp.Pow, sp.Abs) if not e.is_Pow or e.exp.is_even]
    evens = [e for e in evens if (1 - e.args[0]).is_Symbol or (1 + e.args[0]).is_Symbol]
    return sp.Tuple(*evens).free_symbols - density.xreplace({e: sp.Dummy() for e in evens}).free_symbols


def _with_flat_component(total: sp.Expr) -> tuple[sp.Expr, ...]:
    """Return the terms of a sum, with ``1 - w`` for a uniform component ``(1 - w)/10`` that SymPy multiplied out."""
    height, terms = total.as_coeff_add()
    shares = [term for term in terms if height > 0 and (-term / height).is_Symbol]
    return (*(term for term in terms if term not in shares), 1 + sp.Add(*shares) / height) if shares else total.args


def positive_weights(density: sp.Expr, space: Space, point: Probe) -> set[sp.Symbol]:
    """Return the symbols that weight a sum of positive terms, such as hazards, or a peak over a background."""
    values, found = grid(density, space, as_values(point)), set()
    for total in (factor for factor in sp.Mul.make_args(density) if factor.is_Add and factor.has(*space)):
        constant, varying = total.as_independent(*space, as_Add=True)
        terms = [*sp.Add.make_args(varying), *[constant] * (constant != 0)]
        weights = [{f for f in sp.Mul.make_args(term) if f.free_symbols and not f.has(*space)} for term in terms]
        is_weighted = all(weights) or not total.is_polynomial(*space)
        if is_weighted and not any(np.any(floats(term, values) < 0) for term in terms):
            found |= {symbol for factors in weights for factor in factors for symbol in factor.free_symbols}
    return found
